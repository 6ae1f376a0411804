// SPDX-License-Identifier: GPL-2.0
/* XRC: one connection reaches every SRQ of a domain, and nothing else. */
#include <fcntl.h>
#include <rdma/ib_user_verbs.h>
#include <sys/mman.h>

#include "harness/harness.h"

#define DEPTH	64
#define XRC_OPS	(IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM |			\
		 IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM |	\
		 IBV_QP_EX_WITH_RDMA_READ | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP |		\
		 IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD)

/* An SRQ, with a PD and a CQ of its own. */
struct inbox {
	struct ibv_srq *srq;
	struct ibv_cq *cq;
	uint32_t number;
};

static struct inbox inbox_new(struct ibv_xrcd *xrcd)
{
	struct ibv_cq *cq = must(ibv_create_cq(xrcd->context, 2 * DEPTH, NULL, NULL, 0));
	struct ibv_srq *srq = xrc_srq_new(xrcd, must(ibv_alloc_pd(xrcd->context)), cq, DEPTH);

	return (struct inbox){ srq, cq, xrc_srq_number(srq) };
}

/* Make the harness take the SRQ's objects for those of the target, and name it. */
static void aim(struct qp *qp, const struct inbox *inbox)
{
	qp->peer->srqn = inbox->number;
	qp->peer->ibv->srq = inbox->srq;
	qp->peer->ibv->recv_cq = inbox->cq;
	qp->peer->ibv->pd = inbox->srq->pd;
}

static struct qp *xrc_open(struct ibv_xrcd *xrcd, const struct inbox *inbox, uint64_t send_ops)
{
	struct qp *qp = qp_new(end_a, &(struct qp_opts){ IBV_QPT_XRC_SEND, .send_ops = send_ops });

	qp_connect(qp, xrc_target_new(end_b, xrcd));
	aim(qp, inbox);
	return qp;
}

static void expect_invalid(struct qp *qp, const struct op *op)
{
	uint64_t errors = end_counter(end_b, "qp_errors");

	op_post_send(qp, op);
	expect_wc(qp->ibv->send_cq, op->id, IBV_WC_REM_INV_REQ_ERR);
	expect_event(end_b, IBV_EVENT_QP_ACCESS_ERR, qp->peer->ibv);
	wait_until(end_counter(end_b, "qp_errors") > errors);
	check_eq(qp_state(qp->peer), IBV_QPS_ERR);
}

TEST_CASE(xrc, every_operation, PROVIDER)
{
	struct ibv_xrcd *xrcd = xrcd_new(end_b);
	struct inbox inbox = inbox_new(xrcd);

	check(end_b->dev.orig_attr.device_cap_flags & IBV_DEVICE_XRC);
	qp_exercise(xrc_open(xrcd, &inbox, 0));
	qp_exercise(xrc_open(xrcd, &inbox, XRC_OPS));
}

/* Many requests in flight, each for another SRQ, some of them with pages to fault in. */
TEST_CASE(xrc, stream, PROVIDER)
{
	struct ibv_xrcd *xrcd = xrcd_new(end_b);
	struct inbox inboxes[] = { inbox_new(xrcd), inbox_new(xrcd), inbox_new(xrcd) };
	struct qp *qp = xrc_open(xrcd, inboxes, 0);
	struct op ops[DEPTH];

	for (int round = 0; round < 6; round++) {
		array_for_each(op, ops) {
			size_t len = rnd_range(8, 20000);
			struct buf *remote = buf_alloc(len, 0);

			aim(qp, &inboxes[(op - ops) % ARRAY_SIZE(inboxes)]);
			buf_register(remote, qp->peer->ibv->pd,
				     ACCESS_ALL | (rnd() % 4 ? 0 : IBV_ACCESS_ON_DEMAND));
			*op = op_make(rc_opcodes[rnd() % ARRAY_SIZE(rc_opcodes)],
				      buf_new(end_a, len), 0, remote, 0, len);
			op_post(qp, op);
		}
		array_for_each(op, ops) {
			aim(qp, &inboxes[(op - ops) % ARRAY_SIZE(inboxes)]);
			op_finish(qp, op);
		}
	}
}

TEST_CASE(xrc, keys_are_those_of_the_named_srq, PROVIDER)
{
	static const enum ibv_wr_opcode opcodes[] = {
		IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, IBV_WR_ATOMIC_FETCH_AND_ADD,
	};
	struct ibv_xrcd *xrcd = xrcd_new(end_b);
	struct inbox mine = inbox_new(xrcd), other = inbox_new(xrcd);

	array_for_each(opcode, opcodes) {
		struct qp *qp = xrc_open(xrcd, &mine, 0);
		struct op op = op_fresh(qp, *opcode, 100);

		aim(qp, &other);
		op_run_denied(qp, &op);
	}
}

TEST_CASE(xrc, srq_of_another_domain_or_none, PROVIDER)
{
	struct ibv_xrcd *xrcd = xrcd_new(end_b);
	struct inbox foreign = inbox_new(xrcd_new(end_b)), gone = inbox_new(xrcd);
	struct qp *qp;
	struct op op;

	array_for_each(opcode, rc_opcodes) {
		trying("%s", opcode_name(*opcode));
		qp = xrc_open(xrcd, &foreign, 0);
		op = op_fresh(qp, *opcode, 100);
		op_post_recv(qp, &op);
		expect_invalid(qp, &op);
	}
	expect_no_wc(foreign.cq);

	qp = xrc_open(xrcd, &gone, 0);
	op = op_fresh(qp, IBV_WR_RDMA_WRITE, 100);
	check_ok(ibv_destroy_srq(gone.srq));
	expect_invalid(qp, &op);
}

TEST_CASE(xrc, waits_for_a_receive_and_fails_a_short_one, PROVIDER)
{
	struct ibv_xrcd *xrcd = xrcd_new(end_b);
	struct inbox inbox = inbox_new(xrcd);
	struct qp *qp = xrc_open(xrcd, &inbox, 0);
	struct op op = op_fresh(qp, IBV_WR_SEND, 100);

	op_post_send(qp, &op);
	linger();
	expect_no_wc(qp->ibv->send_cq);
	op_post_recv(qp, &op);
	op_finish(qp, &op);

	op.remote.at[0].len--;
	op_run_failing(qp, &op, IBV_WC_REM_INV_REQ_ERR);
	expect_wc(inbox.cq, op.id, IBV_WC_LOC_LEN_ERR);
	/* The SRQ serves its other connections on. */
	qp_exercise(xrc_open(xrcd, &inbox, 0));
}

/* A second context stands for another process: the kernel sees no difference. */
TEST_CASE(xrc, domain_shared_through_a_file, PROVIDER)
{
	int fd = memfd_create("domain", 0);
	struct ibv_context *second = must(ibv_open_device(end_b->device));
	struct ibv_xrcd *xrcd = must(xrcd_open(end_b->ctx, fd, O_CREAT));
	struct ibv_xrcd *again = must(xrcd_open(second, fd, 0));
	struct inbox inbox = inbox_new(again);
	struct qp *qp = xrc_open(xrcd, &inbox, 0);
	struct ibv_qp_open_attr attr = {
		.comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE,
		.qp_num = qp->peer->ibv->qp_num,
		.xrcd = again,
		.qp_type = IBV_QPT_XRC_RECV,
	};
	struct ibv_qp *opened = must(ibv_open_qp(second, &attr));

	check(!xrcd_open(second, fd, O_CREAT | O_EXCL));
	qp_exercise(qp);

	/* The target outlives its creator's context. */
	check_ok(ibv_close_device(end_b->ctx));
	qp->peer->ibv = opened;
	aim(qp, &inbox);
	qp_exercise(qp);
	check_eq(ibv_close_xrcd(again), EBUSY);
	check_ok(ibv_destroy_qp(opened));
	check(!ibv_open_qp(second, &attr));
	check_ok(ibv_destroy_srq(inbox.srq));
	check_ok(ibv_close_xrcd(again));
}

static void destroy_inbox(void *arg)
{
	struct inbox *inbox = arg;

	usleep(rnd_range(0, 3000));
	check_ok(ibv_destroy_srq(inbox->srq));
	check_ok(ibv_destroy_cq(inbox->cq));
}

TEST_CASE(xrc, srq_destroyed_under_traffic, PROVIDER)
{
	struct ibv_xrcd *xrcd = xrcd_new(end_b);

	for (int round = 0; round < 10; round++) {
		struct inbox inbox = inbox_new(xrcd);
		struct qp *qp = xrc_open(xrcd, &inbox, 0);
		struct op op = op_fresh(qp, round % 2 ? IBV_WR_SEND : IBV_WR_RDMA_READ, 100 * KiB);
		enum ibv_wc_status status;
		pthread_t thread;

		/* Both look the same however far the last transfer gets. */
		buf_store(op.remote.at[0].buf, 0, op.local.at[0].buf->mem, 100 * KiB);
		for (int i = 0; i < DEPTH; i++)
			op_post_recv(qp, &op);
		thread = thread_start(destroy_inbox, &inbox);
		do {
			op_post_send(qp, &op);
			status = next_wc(qp->ibv->send_cq).status;
		} while (!status);
		thread_join(thread);
		check(status == IBV_WC_REM_INV_REQ_ERR || status == IBV_WC_REM_ACCESS_ERR);
	}
}

TEST_CASE(xrc, each_half_refuses_the_work_of_the_other, PROVIDER)
{
	struct ibv_xrcd *xrcd = xrcd_new(end_b);
	struct inbox inbox = inbox_new(xrcd);
	struct qp *qp = xrc_open(xrcd, &inbox, 0);
	struct ibv_send_wr *bad_send, send = { .opcode = IBV_WR_SEND };
	struct ibv_recv_wr *bad_receive, receive = {};
	struct ib_uverbs_post_send_resp response;
	struct {
		struct ib_uverbs_cmd_hdr header;
		uint64_t response;
		uint32_t qp_handle, wr_count, sge_count, wqe_size;
		struct ib_uverbs_send_wr wr;
	} command = {
		{ IB_USER_VERBS_CMD_POST_SEND, sizeof(command) / 4, sizeof(response) / 4 },
		(uintptr_t)&response, qp->peer->ibv->handle, 1, 0, sizeof(command.wr),
		{ .opcode = IBV_WR_SEND, .send_flags = IBV_SEND_SIGNALED },
	};

	check_eq(ibv_post_recv(qp->ibv, &receive, &bad_receive), EINVAL);
	check_eq(ibv_post_recv(qp->peer->ibv, &receive, &bad_receive), EINVAL);
	check_eq(ibv_post_send(qp->peer->ibv, &send, &bad_send), EINVAL);
	send.qp_type.xrc.remote_srqn = BIT(24) | inbox.number;
	check_eq(ibv_post_send(qp->ibv, &send, &bad_send), EINVAL);
	qp_exercise(qp);

	/* In error a kernel consumer's QP takes anything, to flush it. A target has no CQ. */
	qp_move(qp->peer, IBV_QPS_ERR);
	check_refused(write(end_b->ctx->cmd_fd, &command, sizeof(command)) >= 0, EINVAL);
	qp_reconnect(qp);
	qp_exercise(qp);
}
