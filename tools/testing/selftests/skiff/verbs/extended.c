// SPDX-License-Identifier: GPL-2.0
/* The ibv_wr_*() and extended CQ interfaces, and ATOMIC_WRITE and FLUSH, which need them. */
#include "harness/harness.h"

#define UD_OPS	(IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM)
#define UC_OPS	(UD_OPS | IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM)
#define RC_OPS	(UC_OPS | IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | \
		 IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD | IBV_QP_EX_WITH_ATOMIC_WRITE | \
		 IBV_QP_EX_WITH_FLUSH)

static const struct qp_opts rc_opts = { .send_ops = RC_OPS };

static const struct qp_opts all_opts[] = {
	{ .type = IBV_QPT_RC, .send_ops = RC_OPS },
	{ .type = IBV_QPT_UC, .send_ops = UC_OPS },
	{ .type = IBV_QPT_UD, .send_ops = UD_OPS },
};

TEST_CASE(extended, every_operation, 0)
{
	array_for_each(opts, all_opts) {
		trying("%s", qp_type_name(opts->type));
		qp_exercise(pair_open(opts));
	}
}

/* librxe totals such a list wrongly, and marks no request as inline. */
TEST_CASE(extended, lists_and_inline_data, 0)
{
	struct buf *local = buf_new(end_a, 256), *remote = buf_new(end_b, 256);

	array_for_each(opts, all_opts) {
		struct qp *qp = pair_open(opts);

		array_for_each(opcode, transfer_opcodes) {
			struct op op = op_make(*opcode, local, 100, remote, 1, 60);

			if (!opcode_allowed(*opcode, opts->type))
				continue;
			trying("%s on %s", opcode_name(*opcode), qp_type_name(opts->type));
			if (!opcode_fetches(*opcode)) {
				buf_randomize(local, 0, local->len);
				op.flags |= IBV_SEND_INLINE;
				op_run(qp, &op);
				op.flags &= ~IBV_SEND_INLINE;
			}
			buf_randomize(local, 0, local->len);
			op.local.at[0].len = 3;
			spans_add(&op.local, local, 0, 50);
			spans_add(&op.local, local, 200, 7);
			op_run(qp, &op);
			op = op_make(*opcode, local, 0, remote, 0, 0);
			op_run(qp, &op);
		}
	}
}

TEST_CASE(extended, batch_and_abort, 0)
{
	struct qp *qp = pair_open(&rc_opts);
	struct op aborted = op_fresh(qp, IBV_WR_RDMA_WRITE, 100), ops[21];

	ibv_wr_start(qp->ex);
	op_build(qp, &aborted);
	ibv_wr_abort(qp->ex);

	ibv_wr_start(qp->ex);
	array_for_each(op, ops) {
		*op = op_fresh(qp, rc_opcodes[(op - ops) % ARRAY_SIZE(rc_opcodes)], 5000);
		op_post_recv(qp, op);
		op_build(qp, op);
	}
	check_eq(ibv_wr_complete(qp->ex), 0);
	array_for_each(op, ops)
		op_finish(qp, op);
}

static struct ibv_cq_ex *extended_cq(struct end *end)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = 16, .wc_flags = IBV_WC_STANDARD_FLAGS };

	return must(ibv_create_cq_ex(end->ctx, &attr));
}

static void start_poll(struct ibv_cq_ex *cq, const struct op *op, const struct qp *qp)
{
	struct ibv_poll_cq_attr attr = {};

	wait_until(ibv_start_poll(cq, &attr) != ENOENT);
	check_eq(cq->wr_id, op->id);
	check_eq(cq->status, IBV_WC_SUCCESS);
	check_eq(ibv_wc_read_qp_num(cq), qp->ibv->qp_num);
}

TEST_CASE(extended, cq, BASIC)
{
	struct ibv_cq_ex *sent = extended_cq(end_a), *received = extended_cq(end_b);
	const struct qp_opts sender = { .type = IBV_QPT_UD, .send_cq = ibv_cq_ex_to_cq(sent) };
	const struct qp_opts taker = { .type = IBV_QPT_UD, .recv_cq = ibv_cq_ex_to_cq(received) };
	struct qp *qp = qp_new(end_a, &sender);

	qp_connect(qp, qp_new(end_b, &taker));
	for (int len = 0; len < 40; len++) {
		struct op op = op_fresh(qp, IBV_WR_SEND_WITH_IMM, len);

		op_post(qp, &op);
		start_poll(sent, &op, qp);
		check_eq(ibv_wc_read_opcode(sent), IBV_WC_SEND);
		ibv_end_poll(sent);

		start_poll(received, &op, qp->peer);
		check_eq(ibv_wc_read_opcode(received), IBV_WC_RECV);
		check_eq(ibv_wc_read_byte_len(received), GRH_LEN + len);
		check(ibv_wc_read_wc_flags(received) & IBV_WC_WITH_IMM);
		check_eq(ibv_wc_read_imm_data(received), op.imm);
		check_eq(ibv_wc_read_src_qp(received), qp->ibv->qp_num);
		ibv_end_poll(received);
		op_apply(&op);
	}
}

static struct ibv_wc complete(struct qp *qp, enum ibv_wc_status status)
{
	check_eq(ibv_wr_complete(qp->ex), 0);
	return expect_wc(qp->ibv->send_cq, qp->ex->wr_id, status);
}

static void start(struct qp *qp)
{
	ibv_wr_start(qp->ex);
	qp->ex->wr_id = rnd();
	qp->ex->wr_flags = IBV_SEND_SIGNALED;
}

static void atomic_write(struct qp *qp, struct buf *target, size_t off, enum ibv_wc_status status)
{
	uint64_t value = rnd();
	struct ibv_wc wc;

	start(qp);
	ibv_wr_atomic_write(qp->ex, target->rkey, target->iova + off, &value);
	wc = complete(qp, status);
	if (status == IBV_WC_SUCCESS) {
		check_eq(wc.opcode, IBV_WC_ATOMIC_WRITE);
		memcpy(target->model + off, &value, sizeof(value));
	}
	buf_check(target);
}

TEST_CASE(extended, atomic_write, BASIC)
{
	const unsigned int access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE;
	struct buf *target = buf_new_access(end_b->pd, 2 * PAGE, access);
	const size_t offsets[] = { 0, 8, PAGE - 8, PAGE, 2 * PAGE - 8 };
	struct qp *qp = pair_open(&rc_opts);

	array_for_each(off, offsets)
		atomic_write(qp, target, *off, IBV_WC_SUCCESS);
	qp_exercise(qp);
}

TEST_CASE(extended, bad_atomic_write, 0)
{
	struct buf *target = buf_new(end_b, 16);
	struct buf *unwritable = buf_new_access(end_b->pd, 8,
						ACCESS_ALL & ~IBV_ACCESS_REMOTE_WRITE);

	atomic_write(pair_open(&rc_opts), target, 4, IBV_WC_REM_INV_REQ_ERR);
	atomic_write(pair_open(&rc_opts), target, 16, IBV_WC_REM_ACCESS_ERR);
	atomic_write(pair_open(&rc_opts), unwritable, 0, IBV_WC_REM_ACCESS_ERR);
}

static struct qp *flush_pair(void)
{
	struct qp *qp = pair_new(&rc_opts);

	qp->peer->attr.qp_access_flags |= IBV_ACCESS_FLUSH_GLOBAL | IBV_ACCESS_FLUSH_PERSISTENT;
	qp_connect(qp, qp->peer);
	return qp;
}

static void flush(struct qp *qp, struct buf *target, size_t len, uint8_t type, uint8_t level,
		  enum ibv_wc_status status)
{
	struct ibv_wc wc;

	start(qp);
	ibv_wr_flush(qp->ex, target->rkey, target->iova, len, type, level);
	wc = complete(qp, status);
	if (status == IBV_WC_SUCCESS)
		check_eq(wc.opcode, IBV_WC_FLUSH);
}

TEST_CASE(extended, flush, 0)
{
	const size_t len = 100 * KiB;
	struct buf *target = buf_new_access(end_b->pd, len, ACCESS_ALL | IBV_ACCESS_FLUSH_GLOBAL);
	static const uint8_t levels[] = { IBV_FLUSH_RANGE, IBV_FLUSH_MR };
	struct buf *local = buf_new(end_a, len);
	struct qp *qp = flush_pair();

	array_for_each(level, levels) {
		struct op write = op_make(IBV_WR_RDMA_WRITE, local, 0, target, 0, len);

		buf_randomize(local, 0, len);
		write.flags = 0;
		op_post(qp, &write);
		flush(qp, target, len, IBV_FLUSH_GLOBAL, *level, IBV_WC_SUCCESS);
		op_apply(&write);
		buf_check(target);
	}
	qp_exercise(qp);
}

TEST_CASE(extended, bad_flush, 0)
{
	struct buf *target = buf_new_access(end_b->pd, 64, ACCESS_ALL | IBV_ACCESS_FLUSH_GLOBAL);
	struct buf *plain = buf_new(end_b, 64);

	flush(flush_pair(), plain, 64, IBV_FLUSH_GLOBAL, IBV_FLUSH_RANGE, IBV_WC_REM_ACCESS_ERR);
	flush(flush_pair(), plain, 0, IBV_FLUSH_GLOBAL, IBV_FLUSH_MR, IBV_WC_REM_ACCESS_ERR);
	flush(flush_pair(), target, 65, IBV_FLUSH_GLOBAL, IBV_FLUSH_RANGE, IBV_WC_REM_ACCESS_ERR);
	flush(flush_pair(), target, 64, IBV_FLUSH_PERSISTENT, IBV_FLUSH_RANGE,
	      IBV_WC_REM_ACCESS_ERR);
	/* Ordinary memory cannot be made to last. */
	check(!ibv_reg_mr(end_b->pd, plain->mem, 64, ACCESS_ALL | IBV_ACCESS_FLUSH_PERSISTENT));
}
