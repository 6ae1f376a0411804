// SPDX-License-Identifier: GPL-2.0
/* A bad key, range, right, PD, length or opcode gets its status, and changes no memory. */
#include <sys/mman.h>

#include "harness/harness.h"

/* Several packets, so that a check made packet by packet would let the first ones through. */
#define LEN 9000

/* The operations that name the peer's memory. */
static const enum ibv_wr_opcode keyed_opcodes[] = {
	IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_RDMA_READ,
	IBV_WR_ATOMIC_CMP_AND_SWP, IBV_WR_ATOMIC_FETCH_AND_ADD,
};

enum fault {
	WRONG_VARIANT,
	UNKNOWN_KEY,
	DEREGISTERED,
	OTHER_PD,
	STARTS_BEFORE,
	ENDS_BEYOND,
	ADDRESS_WRAPS,
	NO_RIGHT,
	FAULTS
};

static const char *const fault_names[FAULTS] = {
	"a key with the wrong low byte", "an unknown key", "a deregistered region",
	"a region of another PD", "a start before the region", "an end beyond the region",
	"an address that wraps", "a region without the right",
};

/* A buffer that cannot be used at *@off, where the use takes @len bytes and @right. */
static struct buf *faulty_buf(struct end *end, enum fault fault, size_t len, unsigned int right,
			      size_t *off)
{
	struct ibv_pd *pd = fault == OTHER_PD ? must(ibv_alloc_pd(end->ctx)) : end->pd;
	struct buf *buf = buf_new_access(pd, len, ACCESS_ALL & ~(fault == NO_RIGHT ? right : 0));
	/* An atomic has to stay aligned. */
	size_t step = len == 8 ? 8 : 1;
	uint32_t flip = fault == WRONG_VARIANT ? 1 : fault == UNKNOWN_KEY ? 0x40000000 : 0;

	buf->lkey ^= flip;
	buf->rkey ^= flip;
	if (fault == DEREGISTERED)
		buf_deregister(buf);
	if (fault == ADDRESS_WRAPS)
		buf->iova = -8ULL;
	*off = fault == STARTS_BEFORE ? -step : fault == ENDS_BEYOND ? step : 0;
	return buf;
}

static unsigned int remote_right(enum ibv_wr_opcode opcode)
{
	if (opcode_is_atomic(opcode))
		return IBV_ACCESS_REMOTE_ATOMIC;
	return opcode_fetches(opcode) ? IBV_ACCESS_REMOTE_READ : IBV_ACCESS_REMOTE_WRITE;
}

static size_t length_for(enum ibv_wr_opcode opcode)
{
	return opcode_is_atomic(opcode) ? 8 : LEN;
}

TEST_CASE(errors, remote_memory, 0)
{
	struct buf *local = buf_new(end_a, LEN);
	struct qp *qp = pair_new(NULL);

	array_for_each(opcode, keyed_opcodes) {
		for (enum fault fault = 0; fault < FAULTS; fault++) {
			/* A longer READ may be asked for in parts, of which the first are right. */
			bool one_packet = *opcode == IBV_WR_RDMA_READ && fault == ENDS_BEYOND;
			size_t off, len = one_packet ? 256 : length_for(*opcode);
			struct buf *remote = faulty_buf(end_b, fault, len, remote_right(*opcode),
							&off);
			struct op op = op_make(*opcode, local, 0, remote, off, len);

			trying("%s with %s", opcode_name(*opcode), fault_names[fault]);
			qp_reconnect(qp);
			op_run_denied(qp, &op);
		}
	}
}

TEST_CASE(errors, bad_rkey, BASIC)
{
	array_for_each(opcode, keyed_opcodes) {
		struct qp *qp;
		struct op op;

		trying("%s", opcode_name(*opcode));
		qp = pair_open(NULL);
		op = op_fresh(qp, *opcode, LEN);
		op.rkey ^= 1;
		op_run_failing(qp, &op, IBV_WC_REM_ACCESS_ERR);
	}
}

TEST_CASE(errors, local_memory, 0)
{
	static const enum ibv_wr_opcode opcodes[] = {
		IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD,
	};
	struct buf *remote = buf_new(end_b, LEN);

	array_for_each(opcode, opcodes) {
		for (enum fault fault = 0; fault < FAULTS; fault++) {
			size_t off, len = length_for(*opcode);
			struct qp *qp;
			struct buf *local;
			struct op op;

			/* Reading local memory takes no right. */
			if (fault == NO_RIGHT && !opcode_fetches(*opcode))
				continue;
			trying("%s with %s", opcode_name(*opcode), fault_names[fault]);
			local = faulty_buf(end_a, fault, len, ACCESS_ALL, &off);
			op = op_make(*opcode, local, off, remote, 0, len);
			op.flags = 0;
			qp = pair_open(NULL);
			op_run_failing(qp, &op, IBV_WC_LOC_PROT_ERR);
			check_eq(qp_state(qp), IBV_QPS_ERR);
			check_eq(qp_state(qp->peer), IBV_QPS_RTS);
			expect_no_wc(qp->peer->ibv->recv_cq);
			bufs_check();
		}
	}
}

TEST_CASE(errors, bad_last_sge, 0)
{
	array_for_each(opcode, transfer_opcodes) {
		struct qp *qp = pair_open(NULL);
		struct op op = op_fresh(qp, *opcode, 100 * KiB);

		trying("%s", opcode_name(*opcode));
		op.local.at[0].len--;
		spans_add(&op.local, op.local.at[0].buf, 100 * KiB - 1, 1);
		op.local.at[1].lkey ^= 1;
		op_run_failing(qp, &op, IBV_WC_LOC_PROT_ERR);
	}
}

TEST_CASE(errors, receive_memory, 0)
{
	struct buf *local = buf_new(end_a, LEN);
	struct qp *qp = pair_new(NULL);

	for (enum fault fault = 0; fault < FAULTS; fault++) {
		/* A receive need only be good as far as it is filled, packet by packet. */
		size_t off, len = fault == ENDS_BEYOND ? 100 : LEN;
		struct buf *remote = faulty_buf(end_b, fault, len, ACCESS_ALL, &off);
		struct op op = op_make(IBV_WR_SEND, local, 0, remote, off, len);

		trying("a receive with %s", fault_names[fault]);
		qp_reconnect(qp);
		op_run_failing(qp, &op, IBV_WC_REM_OP_ERR);
		expect_wc(qp->peer->ibv->recv_cq, op.id, IBV_WC_LOC_PROT_ERR);
		wait_until(qp_state(qp->peer) == IBV_QPS_ERR);
		bufs_check();
	}
}

TEST_CASE(errors, receive_too_short, 0)
{
	static const size_t sizes[] = { 1, 200, LEN };

	array_for_each(len, sizes) {
		struct qp *qp = pair_open(NULL);
		struct op op = op_fresh(qp, IBV_WR_SEND, *len);

		trying("%zu bytes", *len);
		op.remote.at[0].len--;
		op_run_failing(qp, &op, IBV_WC_REM_INV_REQ_ERR);
		expect_wc(qp->peer->ibv->recv_cq, op.id, IBV_WC_LOC_LEN_ERR);
		wait_until(qp_state(qp->peer) == IBV_QPS_ERR);
		/* A SEND does not announce its length, so the packets that fit have landed. */
		if (*len == LEN)
			buf_accept(op.remote.at[0].buf, 0, LEN - 1);
	}
}

/* Adapters differ in which of the two NAKs they send. */
TEST_CASE(errors, qp_lacks_the_right, BASIC)
{
	array_for_each(opcode, keyed_opcodes) {
		struct qp *qp;
		struct op op;

		trying("%s", opcode_name(*opcode));
		qp = pair_new(NULL);
		qp->peer->attr.qp_access_flags &= ~remote_right(*opcode);
		qp_connect(qp, qp->peer);
		op = op_fresh(qp, *opcode, LEN);
		op_post(qp, &op);
		expect_wc_among(qp->ibv->send_cq, op.id,
				BIT(IBV_WC_REM_INV_REQ_ERR) | BIT(IBV_WC_REM_ACCESS_ERR));
		wait_until(qp_state(qp->peer) == IBV_QPS_ERR);
	}
}

TEST_CASE(errors, responder_has_no_read_resources, 0)
{
	struct qp *qp = pair_new(NULL);
	struct op op = op_fresh(qp, IBV_WR_ATOMIC_FETCH_AND_ADD, 8);

	qp->peer->attr.max_dest_rd_atomic = 0;
	qp_connect(qp, qp->peer);
	op_post(qp, &op);
	expect_wc_among(qp->ibv->send_cq, op.id,
			BIT(IBV_WC_REM_INV_REQ_ERR) | BIT(IBV_WC_REM_ACCESS_ERR));
}

TEST_CASE(errors, path_mtus_differ, 0)
{
	struct qp *qp = pair_new(NULL);
	struct op op = op_fresh(qp, IBV_WR_RDMA_WRITE, LEN);

	qp->attr.path_mtu = IBV_MTU_512;
	qp->peer->attr.path_mtu = IBV_MTU_256;
	qp_connect(qp, qp->peer);
	op_run_failing(qp, &op, IBV_WC_REM_INV_REQ_ERR);
	expect_event(end_b, IBV_EVENT_QP_REQ_ERR, qp->peer->ibv);
}

/* What came before the bad request is done, and nothing after it is. */
static void fail_in_the_middle(bool remote, enum ibv_wc_status status)
{
	struct qp *qp = pair_open(NULL);
	struct op ops[] = {
		op_fresh(qp, IBV_WR_RDMA_WRITE, 100 * KiB), op_fresh(qp, IBV_WR_SEND, LEN),
		op_fresh(qp, IBV_WR_RDMA_READ, 200), op_fresh(qp, IBV_WR_RDMA_WRITE, LEN),
		op_fresh(qp, IBV_WR_RDMA_WRITE, LEN), op_fresh(qp, IBV_WR_ATOMIC_FETCH_AND_ADD, 8),
	};
	struct op *bad = &ops[3];

	*(remote ? &bad->rkey : &bad->local.at[0].lkey) ^= 1;
	/* Held back, so that all are under way together. */
	qp_move(qp, IBV_QPS_SQD);
	array_for_each(op, ops)
		op_post(qp, op);
	qp_move(qp, IBV_QPS_RTS);
	array_for_each(op, ops) {
		if (op < bad)
			op_finish(qp, op);
		else
			expect_wc(qp->ibv->send_cq, op->id,
				  op == bad ? status : IBV_WC_WR_FLUSH_ERR);
	}
}

TEST_CASE(errors, local_error_in_the_middle, 0)
{
	fail_in_the_middle(false, IBV_WC_LOC_PROT_ERR);
}

TEST_CASE(errors, remote_error_in_the_middle, 0)
{
	fail_in_the_middle(true, IBV_WC_REM_ACCESS_ERR);
}

/* The good READ has to wait for a page, and the bad one behind it must wait too. */
TEST_CASE(errors, refusal_follows_earlier_reads, 0)
{
	struct buf *slow = buf_new_access(end_b->pd, 200, ACCESS_ALL | IBV_ACCESS_ON_DEMAND);
	struct op good = op_make(IBV_WR_RDMA_READ, buf_new(end_a, 200), 0, slow, 0, 200);
	struct qp *qp = pair_open(NULL);
	struct op bad = op_fresh(qp, IBV_WR_RDMA_READ, 200);

	bad.rkey ^= 1;
	qp_move(qp, IBV_QPS_SQD);
	op_post(qp, &good);
	op_post(qp, &bad);
	qp_move(qp, IBV_QPS_RTS);
	op_finish(qp, &good);
	expect_wc(qp->ibv->send_cq, bad.id, IBV_WC_REM_ACCESS_ERR);
}

/* The last sum is 4 GiB, which is nothing in 32 bits. */
TEST_CASE(errors, message_too_long, LOCAL)
{
	const size_t len = 4 * GiB / SPANS_MAX;
	void *zeros = mmap(NULL, len, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	const int counts[] = { end_a->port.max_msg_sz / len + 1, SPANS_MAX };
	struct buf source = { .mem = zeros };

	check(zeros != MAP_FAILED);
	buf_use_mr(&source, must(ibv_reg_mr(end_a->pd, zeros, len, 0)));
	array_for_each(n, counts) {
		struct qp *qp = pair_open(&(struct qp_opts){ .sges = SPANS_MAX });
		struct op op = op_empty();

		trying("%d SGEs of %zu bytes", *n, len);
		while (op.local.n < *n)
			spans_add(&op.local, &source, 0, len);
		op_run_failing(qp, &op, IBV_WC_LOC_LEN_ERR);
	}
}

/* The refusal may come from the post, or from a completion. */
static void expect_invalid(enum ibv_qp_type type, int opcode, unsigned int flags)
{
	struct qp *qp = pair_open_type(type);
	struct op op = op_fresh(qp, IBV_WR_RDMA_WRITE, 8);
	struct ibv_send_wr wr, *bad;
	struct ibv_sge sge;
	int error;

	trying("opcode %d with flags %#x on %s", opcode, flags, qp_type_name(type));
	op.flags |= flags;
	op_to_wr(qp, &op, &wr, &sge);
	wr.opcode = opcode;
	error = ibv_post_send(qp->ibv, &wr, &bad);
	if (error)
		check_eq(error, EINVAL);
	else
		expect_wc(qp->ibv->send_cq, op.id, IBV_WC_LOC_QP_OP_ERR);
}

TEST_CASE(errors, bad_opcode, LOCAL)
{
	/* 0x20 is the kernel's own REG_MR, which would carry a pointer. */
	static const int unknown[] = { IBV_WR_TSO, IBV_WR_DRIVER1, 0x20, 0xf0, 1000, -1 };

	array_for_each(opcode, unknown)
		expect_invalid(IBV_QPT_RC, *opcode, 0);
	array_for_each(opcode, rc_opcodes) {
		if (!opcode_allowed(*opcode, IBV_QPT_UC))
			expect_invalid(IBV_QPT_UC, *opcode, 0);
		if (!opcode_allowed(*opcode, IBV_QPT_UD))
			expect_invalid(IBV_QPT_UD, *opcode, 0);
	}
	expect_invalid(IBV_QPT_RC, IBV_WR_RDMA_READ, IBV_SEND_INLINE);
}

/* Only a message of one packet has taken its receive when its key is checked. */
TEST_CASE(errors, write_with_immediate_fails_its_receive, 0)
{
	struct qp *qp = pair_open(NULL);
	struct op op = op_fresh(qp, IBV_WR_RDMA_WRITE_WITH_IMM, 100);

	op.rkey ^= 1;
	op_run_failing(qp, &op, IBV_WC_REM_ACCESS_ERR);
	expect_wc(qp->peer->ibv->recv_cq, op.id, IBV_WC_LOC_ACCESS_ERR);
	expect_event(end_b, IBV_EVENT_QP_ACCESS_ERR, qp->peer->ibv);
}
