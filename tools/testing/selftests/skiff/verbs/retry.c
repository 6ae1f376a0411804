// SPDX-License-Identifier: GPL-2.0
/* A responder that is not ready, or not there. */
#include "harness/harness.h"

#define ACK_TIMEOUT_4MS		10
#define ACK_TIMEOUT_268MS	16
#define RNR_TIMER_491MS		31

static const enum ibv_wr_opcode receiving_opcodes[] = {
	IBV_WR_SEND, IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_WRITE_WITH_IMM,
};

TEST_CASE(retry, rnr_until_a_receive_comes, BASIC)
{
	struct qp *qp = pair_open(NULL);
	static const size_t sizes[] = { 10, 20000 };

	array_for_each(opcode, receiving_opcodes) {
		array_for_each(len, sizes) {
			struct op before = op_fresh(qp, IBV_WR_ATOMIC_FETCH_AND_ADD, 8);
			struct op op = op_fresh(qp, *opcode, *len);
			struct op after = op_fresh(qp, IBV_WR_RDMA_WRITE, 5000);

			trying("%s of %zu bytes", opcode_name(*opcode), *len);
			op_post(qp, &before);
			op_post_send(qp, &op);
			op_post(qp, &after);
			op_finish(qp, &before);
			linger();
			expect_no_wc(qp->ibv->send_cq);
			buf_check(after.remote.at[0].buf);

			op_post_recv(qp, &op);
			op_finish(qp, &op);
			op_finish(qp, &after);
		}
	}
}

TEST_CASE(retry, rnr_limit, BASIC)
{
	static const uint8_t limits[] = { 0, 1, 6 };

	array_for_each(limit, limits) {
		struct qp *qp = pair_new(NULL);
		struct op op = op_fresh(qp, IBV_WR_SEND, 100);
		struct op next = op_fresh(qp, IBV_WR_RDMA_WRITE, 100);

		trying("rnr_retry %d", *limit);
		qp->attr.rnr_retry = *limit;
		qp_connect(qp, qp->peer);
		op_post_send(qp, &op);
		op_post_send(qp, &next);
		expect_wc(qp->ibv->send_cq, op.id, IBV_WC_RNR_RETRY_EXC_ERR);
		expect_wc(qp->ibv->send_cq, next.id, IBV_WC_WR_FLUSH_ERR);
		check_eq(qp_state(qp), IBV_QPS_ERR);
		check_eq(qp_state(qp->peer), IBV_QPS_RTS);
	}
}

/* No load can make a wait shorter, so this lower bound is safe to assert. */
TEST_CASE(retry, rnr_waits_as_long_as_told, 0)
{
	struct qp *qp = pair_new(NULL);
	struct op op = op_empty();
	double start;

	qp->attr.rnr_retry = 1;
	qp->peer->attr.min_rnr_timer = RNR_TIMER_491MS;
	qp_connect(qp, qp->peer);
	start = now();
	op_post_send(qp, &op);
	expect_wc(qp->ibv->send_cq, op.id, IBV_WC_RNR_RETRY_EXC_ERR);
	check(now() - start >= 0.49);
}

TEST_CASE(retry, exceeded, BASIC)
{
	static const enum ibv_qp_state deaf[] = { IBV_QPS_RESET, IBV_QPS_INIT, IBV_QPS_ERR };

	array_for_each(opcode, rc_opcodes) {
		struct qp *qp = pair_new(NULL);
		struct op op = op_fresh(qp, *opcode, 5000), next = op_empty();
		enum ibv_qp_state state = deaf[(opcode - rc_opcodes) % ARRAY_SIZE(deaf)];

		trying("%s to a QP in state %d", opcode_name(*opcode), state);
		qp->attr.timeout = ACK_TIMEOUT_4MS;
		qp->attr.retry_cnt = rnd_range(0, 2);
		qp_bring_up(qp, IBV_QPS_RTS);
		if (state != IBV_QPS_RESET)
			qp_move(qp->peer, IBV_QPS_INIT);
		qp_move(qp->peer, state);

		op.flags = 0;
		op_post_send(qp, &op);
		op_post_send(qp, &next);
		expect_wc(qp->ibv->send_cq, op.id, IBV_WC_RETRY_EXC_ERR);
		expect_wc(qp->ibv->send_cq, next.id, IBV_WC_WR_FLUSH_ERR);
		check_eq(qp_state(qp), IBV_QPS_ERR);
	}
}

/* Early probes for a lost tail must not use up the retries that the user asked for. */
TEST_CASE(retry, waits_out_every_timeout, 0)
{
	struct qp *qp = pair_new(NULL);
	struct op op = op_empty();
	double start;

	qp->attr.timeout = ACK_TIMEOUT_268MS;
	qp->attr.retry_cnt = 1;
	qp_bring_up(qp, IBV_QPS_RTS);
	start = now();
	op_post_send(qp, &op);
	expect_wc(qp->ibv->send_cq, op.id, IBV_WC_RETRY_EXC_ERR);
	check(now() - start >= 0.5);
}

TEST_CASE(retry, peer_comes_late, BASIC)
{
	struct qp *qp = pair_new(NULL);
	struct op ops[ARRAY_SIZE(rc_opcodes)];

	qp_bring_up(qp, IBV_QPS_RTS);
	qp_move(qp->peer, IBV_QPS_INIT);
	for (int i = 0; i < ARRAY_SIZE(ops); i++)
		ops[i] = op_fresh(qp, rc_opcodes[i], 9000);
	array_for_each(op, ops)
		op_post(qp, op);
	linger();
	qp_move(qp->peer, IBV_QPS_RTR);
	array_for_each(op, ops)
		op_finish(qp, op);
}

TEST_CASE(retry, timeout_zero_never_gives_up, 0)
{
	struct qp *qp = pair_new(NULL);
	struct op op = op_empty();

	qp->attr.timeout = 0;
	qp->attr.retry_cnt = 0;
	qp_bring_up(qp, IBV_QPS_RTS);
	op_post_send(qp, &op);
	linger();
	expect_no_wc(qp->ibv->send_cq);
	qp_move(qp, IBV_QPS_ERR);
	expect_wc(qp->ibv->send_cq, op.id, IBV_WC_WR_FLUSH_ERR);
}
