// SPDX-License-Identifier: GPL-2.0
/* Shared receive queues. */
#include "harness/harness.h"

static struct ibv_srq *srq_new(struct ibv_pd *pd, unsigned int depth)
{
	struct ibv_srq_init_attr init = { .attr = { .max_wr = depth, .max_sge = 4 } };

	return must(ibv_create_srq(pd, &init));
}

static struct ibv_srq_attr srq_query(struct ibv_srq *srq)
{
	struct ibv_srq_attr attr;

	check_ok(ibv_query_srq(srq, &attr));
	return attr;
}

/* A connection whose receiver takes from @srq. */
static struct qp *feed(struct ibv_srq *srq, enum ibv_qp_type type)
{
	struct qp *qp = qp_new(end_a, &(struct qp_opts){ .type = type });

	qp_connect(qp, qp_new(end_b, &(struct qp_opts){ .type = type, .srq = srq }));
	return qp;
}

static int set_limit(struct ibv_srq *srq, uint32_t limit)
{
	return ibv_modify_srq(srq, &(struct ibv_srq_attr){ .srq_limit = limit }, IBV_SRQ_LIMIT);
}

static int resize(struct ibv_srq *srq, uint32_t depth)
{
	return ibv_modify_srq(srq, &(struct ibv_srq_attr){ .max_wr = depth }, IBV_SRQ_MAX_WR);
}

/* Posts @n receives, for deliver() to fill in the same order. */
static struct op *stock(struct qp *qp, int n)
{
	struct op *ops = must(calloc(n, sizeof(*ops)));

	for (int i = 0; i < n; i++) {
		ops[i] = op_fresh(qp, IBV_WR_SEND, 100);
		op_post_recv(qp, &ops[i]);
	}
	return ops;
}

static void deliver(struct qp *qp, const struct op *ops, int n)
{
	for (int i = 0; i < n; i++) {
		op_post_send(qp, &ops[i]);
		op_finish(qp, &ops[i]);
	}
}

TEST_CASE(srq, serves_every_transport, BASIC)
{
	struct ibv_srq *srq = srq_new(end_b->pd, 4);
	struct qp *qps[] = { feed(srq, IBV_QPT_RC), feed(srq, IBV_QPT_UC), feed(srq, IBV_QPT_UD) };

	for (int round = 0; round < 2; round++)
		array_for_each(qp, qps)
			qp_exercise(*qp);
}

#define SENDERS		4
#define MESSAGES	32
#define MESSAGE_LEN	(40 * KiB)

/* The packets of long messages interleave, and each message still gets one receive, whole. */
TEST_CASE(srq, concurrent_senders, BASIC)
{
	struct buf *sent = buf_new(end_a, MESSAGES * MESSAGE_LEN);
	struct buf *received = buf_new(end_b, MESSAGES * MESSAGE_LEN);
	struct ibv_srq *srq = srq_new(end_b->pd, MESSAGES);
	bool used[MESSAGES] = {};
	struct qp *qps[SENDERS];
	struct op ops[MESSAGES];

	for (int i = 0; i < SENDERS; i++)
		qps[i] = feed(srq, IBV_QPT_RC);
	for (int i = 0; i < MESSAGES; i++) {
		ops[i] = op_make(IBV_WR_SEND, sent, i * MESSAGE_LEN, received, i * MESSAGE_LEN,
				 MESSAGE_LEN);
		ops[i].id = i;
		op_post_send(qps[i % SENDERS], &ops[i]);
	}
	array_for_each(op, ops)
		op_post_recv(qps[0], op);
	for (int i = 0; i < MESSAGES; i++) {
		struct qp *qp = qps[i % SENDERS];
		struct ibv_wc wc = next_wc(qp->peer->ibv->recv_cq);

		op_expect_send(qp, &ops[i]);
		check_eq(wc.status, IBV_WC_SUCCESS);
		check_eq(wc.byte_len, MESSAGE_LEN);
		check(wc.wr_id < MESSAGES && !used[wc.wr_id]);
		used[wc.wr_id] = true;
		ops[i].remote.at[0].off = wc.wr_id * MESSAGE_LEN;
		op_apply(&ops[i]);
	}
}

TEST_CASE(srq, limit_event, BASIC)
{
	struct ibv_srq *srq = srq_new(end_b->pd, 16);
	struct qp *qp = feed(srq, IBV_QPT_RC);

	for (int round = 0; round < 2; round++) {
		struct op *ops = stock(qp, 8);

		check_eq(set_limit(srq, 5), 0);
		check_eq(srq_query(srq).srq_limit, 5);
		deliver(qp, ops, 3);
		linger();
		expect_no_event(end_b);

		deliver(qp, ops + 3, 1);
		expect_event(end_b, IBV_EVENT_SRQ_LIMIT_REACHED, srq);
		check_eq(srq_query(srq).srq_limit, 0);
		deliver(qp, ops + 4, 4);
		expect_no_event(end_b);
	}
	check_eq(set_limit(srq, srq_query(srq).max_wr + 1), EINVAL);
}

/* The SRQ's receives belong to the other QPs too, so a failed QP flushes none. */
TEST_CASE(srq, last_wqe_event, LOCAL)
{
	struct ibv_srq *srq = srq_new(end_b->pd, 16);
	struct qp *failing = feed(srq, IBV_QPT_RC), *other = feed(srq, IBV_QPT_RC);

	for (int round = 0; round < 2; round++) {
		struct op *ops = stock(other, 3);

		qp_move(failing->peer, IBV_QPS_ERR);
		expect_event(end_b, IBV_EVENT_QP_LAST_WQE_REACHED, failing->peer->ibv);
		expect_no_wc(failing->peer->ibv->recv_cq);
		deliver(other, ops, 3);
		qp_move(failing->peer, IBV_QPS_ERR);
		linger();
		expect_no_event(end_b);
		qp_reconnect(failing);
	}
}

TEST_CASE(srq, last_wqe_event_after_an_error, 0)
{
	struct qp *qp = feed(srq_new(end_b->pd, 16), IBV_QPT_RC);
	struct op op = op_fresh(qp, IBV_WR_SEND, 100);

	op.remote.at[0].len--;
	op_run_failing(qp, &op, IBV_WC_REM_INV_REQ_ERR);
	expect_wc(qp->peer->ibv->recv_cq, op.id, IBV_WC_LOC_LEN_ERR);
	expect_event(end_b, IBV_EVENT_QP_LAST_WQE_REACHED, qp->peer->ibv);
}

/* The receive stays in the SRQ, for any of its QPs. */
TEST_CASE(srq, datagram_too_long, 0)
{
	uint64_t dropped = end_counter(end_b, "rx_bad_request");
	struct ibv_srq *srq = srq_new(end_b->pd, 4);
	struct qp *first = feed(srq, IBV_QPT_UD), *second = feed(srq, IBV_QPT_UD);
	struct op too_long = op_fresh(first, IBV_WR_SEND, 101);
	struct op fits = op_fresh(second, IBV_WR_SEND, 100);

	op_post_recv(second, &fits);
	op_post_send(first, &too_long);
	op_expect_send(first, &too_long);
	wait_until(end_counter(end_b, "rx_bad_request") == dropped + 1);
	op_post_send(second, &fits);
	op_finish(second, &fits);
	check_eq(qp_state(first->peer), IBV_QPS_RTS);
}

TEST_CASE(srq, resize_keeps_receives, LOCAL)
{
	struct ibv_srq *srq = srq_new(end_b->pd, 7);
	struct qp *qp = feed(srq, IBV_QPT_RC);
	struct op *first, *more;

	check(end_b->dev.orig_attr.device_cap_flags & IBV_DEVICE_SRQ_RESIZE);
	/* Across the end of the ring. */
	deliver(qp, stock(qp, 5), 5);
	first = stock(qp, 7);

	check_eq(resize(srq, 40), 0);
	check(srq_query(srq).max_wr >= 40);
	more = stock(qp, 33);
	deliver(qp, first, 7);
	deliver(qp, more, 23);

	check_eq(resize(srq, 9), EINVAL);
	check_eq(resize(srq, end_b->dev.orig_attr.max_srq_wr + 1), EINVAL);
	check_eq(resize(srq, 10), 0);
	deliver(qp, more + 23, 10);
	qp_exercise(qp);
}

TEST_CASE(srq, keys_belong_to_its_pd, 0)
{
	struct ibv_pd *pd = must(ibv_alloc_pd(end_b->ctx));
	struct buf *right = buf_new_access(pd, 100, ACCESS_ALL), *wrong = buf_new(end_b, 100);
	struct qp *qp = feed(srq_new(pd, 4), IBV_QPT_RC);
	struct buf *local = buf_new(end_a, 100);
	struct op op = op_make(IBV_WR_SEND, local, 0, right, 0, 100);

	op_run(qp, &op);
	op = op_make(IBV_WR_SEND, local, 0, wrong, 0, 100);
	op_run_failing(qp, &op, IBV_WC_REM_OP_ERR);
	expect_wc(qp->peer->ibv->recv_cq, op.id, IBV_WC_LOC_PROT_ERR);
}

TEST_CASE(srq, outlives_its_qps, LOCAL)
{
	struct ibv_srq *srq = srq_new(end_b->pd, 4);
	struct qp *qp = feed(srq, IBV_QPT_RC);
	struct op *ops = stock(qp, 2);

	check_eq(ibv_destroy_srq(srq), EBUSY);
	deliver(qp, ops, 1);
	qp_destroy(qp->peer);

	qp = feed(srq, IBV_QPT_RC);
	deliver(qp, ops + 1, 1);
	qp_destroy(qp->peer);
	check_eq(ibv_destroy_srq(srq), 0);
}
