// SPDX-License-Identifier: GPL-2.0
/* Completion queues: notification, sharing, resizing and overrun. */
#include "harness/harness.h"

/* A connection whose receiver completes into a CQ with a channel. */
struct watched {
	struct qp *qp;
	struct ibv_cq *cq;
	struct ibv_comp_channel *channel;
};

static struct watched watch(enum ibv_qp_type type, int vector)
{
	struct watched w = { .qp = qp_new(end_a, &(struct qp_opts){ .type = type }) };

	w.channel = must(ibv_create_comp_channel(end_b->ctx));
	w.cq = must(ibv_create_cq(end_b->ctx, 128, w.channel, w.channel, vector));
	qp_connect(w.qp, qp_new(end_b, &(struct qp_opts){
		.type = type, .send_cq = w.cq, .recv_cq = w.cq }));
	return w;
}

static void expect_notified(const struct watched *w)
{
	struct ibv_cq *cq;
	void *context;

	wait_readable(w->channel->fd);
	check_ok(ibv_get_cq_event(w->channel, &cq, &context));
	check(cq == w->cq && context == w->channel);
	ibv_ack_cq_events(cq, 1);
}

static void expect_not_notified(const struct watched *w)
{
	linger();
	check(!is_readable(w->channel->fd));
}

TEST_CASE(cq, one_event_for_each_request, BASIC)
{
	struct watched w = watch(IBV_QPT_RC, 0);

	qp_sync(w.qp);
	expect_not_notified(&w);
	for (int i = 0; i < 4; i++) {
		struct qp *sender = i % 2 ? w.qp : w.qp->peer;

		check_ok(ibv_req_notify_cq(w.cq, 0));
		check_ok(ibv_req_notify_cq(w.cq, 0));
		expect_not_notified(&w);
		qp_sync(sender);
		qp_sync(sender);
		expect_notified(&w);
		expect_not_notified(&w);
	}
}

/* The usual loop: wait, arm again, poll. A lost wake-up leaves it waiting. */
TEST_CASE(cq, event_loop, BASIC)
{
	struct watched w = watch(IBV_QPT_RC, 0);
	struct op op = op_empty();
	struct ibv_wc wc;

	check_ok(ibv_req_notify_cq(w.cq, 0));
	for (int round = 0; round < 100; round++) {
		int due = rnd_range(1, 8);

		for (int i = 0; i < due; i++) {
			op.flags = i == due - 1 ? IBV_SEND_SIGNALED : 0;
			op_post(w.qp, &op);
		}
		while (due) {
			expect_notified(&w);
			check_ok(ibv_req_notify_cq(w.cq, 0));
			for (; ibv_poll_cq(w.cq, 1, &wc) == 1; due--)
				check_eq(wc.status, IBV_WC_SUCCESS);
		}
		op_expect_send(w.qp, &op);
	}
}

TEST_CASE(cq, solicited_only, BASIC)
{
	static const enum ibv_qp_type types[] = { IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD };

	array_for_each(type, types) {
		struct watched w = watch(*type, 0);

		array_for_each(opcode, transfer_opcodes) {
			struct op op;

			if (!opcode_needs_recv(*opcode) || !opcode_allowed(*opcode, *type))
				continue;
			trying("%s on %s", opcode_name(*opcode), qp_type_name(*type));
			op = op_fresh(w.qp, *opcode, *type == IBV_QPT_UD ? 100 : 9000);
			check_ok(ibv_req_notify_cq(w.cq, 1));
			op_run(w.qp, &op);
			qp_sync(w.qp->peer);
			expect_not_notified(&w);
			op.flags |= IBV_SEND_SOLICITED;
			op_run(w.qp, &op);
			expect_notified(&w);
		}
	}
}

TEST_CASE(cq, error_counts_as_solicited, LOCAL)
{
	struct watched w = watch(IBV_QPT_RC, 0);
	struct op op = op_empty();

	op_post_recv(w.qp, &op);
	check_ok(ibv_req_notify_cq(w.cq, 1));
	qp_move(w.qp->peer, IBV_QPS_ERR);
	expect_notified(&w);
	expect_wc(w.cq, op.id, IBV_WC_WR_FLUSH_ERR);
}

TEST_CASE(cq, any_completion_outranks_solicited, LOCAL)
{
	struct watched w = watch(IBV_QPT_RC, 0);

	for (int first = 0; first <= 1; first++) {
		check_ok(ibv_req_notify_cq(w.cq, first));
		check_ok(ibv_req_notify_cq(w.cq, !first));
		qp_sync(w.qp);
		expect_notified(&w);
	}
}

TEST_CASE(cq, completion_vectors, LOCAL)
{
	int vectors = end_b->ctx->num_comp_vectors;

	check(vectors >= (sysconf(_SC_NPROCESSORS_ONLN) > 1 ? 2 : 1));
	for (int vector = 0; vector < vectors; vector++) {
		struct watched w = watch(IBV_QPT_RC, vector);

		trying("vector %d", vector);
		check_ok(ibv_req_notify_cq(w.cq, 0));
		qp_sync(w.qp);
		expect_notified(&w);
	}
	check_refused(ibv_create_cq(end_b->ctx, 1, NULL, NULL, vectors), EINVAL);
}

#define SHARERS		8
#define SHARER_OPS	30

TEST_CASE(cq, shared_by_many_qps, BASIC)
{
	struct ibv_cq *cq = cq_new(end_a, SHARERS * SHARER_OPS);
	struct qp *qps[SHARERS];
	int done[SHARERS] = {};

	array_for_each(qp, qps) {
		*qp = qp_new(end_a, &(struct qp_opts){ .send_cq = cq, .recv_cq = cq });
		qp_connect(*qp, qp_new(end_b, NULL));
	}
	for (int i = 0; i < SHARERS * SHARER_OPS; i++) {
		struct op op = op_empty();

		op.id = i;
		op_post(qps[i % SHARERS], &op);
	}
	for (int i = 0; i < SHARERS * SHARER_OPS; i++) {
		struct ibv_wc wc = next_wc(cq);
		int owner = wc.wr_id % SHARERS;

		check_eq(wc.status, IBV_WC_SUCCESS);
		check_eq(wc.qp_num, qps[owner]->ibv->qp_num);
		check_eq(wc.wr_id / SHARERS, done[owner]++);
	}
}

/* A connection whose receiver completes into @cq. */
static struct qp *feed(struct ibv_cq *cq)
{
	struct qp *qp = qp_new(end_a, NULL);

	qp_connect(qp, qp_new(end_b, &(struct qp_opts){ .recv_cq = cq }));
	return qp;
}

/* Leaves @n receive completions unpolled, numbered from *@next. */
static void produce(struct qp *qp, int n, uint64_t *next)
{
	while (n--) {
		struct op op = op_empty();

		op.id = (*next)++;
		op_post(qp, &op);
		op_expect_send(qp, &op);
	}
	/* The responder gets to this only when it has finished the last receive. */
	op_post_send(qp, &(struct op){ .opcode = IBV_WR_RDMA_READ, .flags = IBV_SEND_SIGNALED });
	expect_wc(qp->ibv->send_cq, 0, IBV_WC_SUCCESS);
}

static void consume(struct ibv_cq *cq, int n, uint64_t *next)
{
	while (n--)
		expect_wc(cq, (*next)++, IBV_WC_SUCCESS);
}

TEST_CASE(cq, holds_what_it_says, LOCAL)
{
	static const int sizes[] = { 1, 2, 15, 16, 17 };

	array_for_each(size, sizes) {
		struct ibv_cq *cq = cq_new(end_b, *size);
		struct qp *qp = feed(cq);
		uint64_t in = 0, out = 0;

		trying("%d entries", *size);
		check(cq->cqe >= *size);
		for (int round = 0; round < 2; round++) {
			produce(qp, cq->cqe, &in);
			consume(cq, cq->cqe, &out);
		}
	}
	expect_no_event(end_b);
}

TEST_CASE(cq, resize_keeps_completions, LOCAL)
{
	struct ibv_cq *cq = cq_new(end_b, 15);
	struct qp *qp = feed(cq);
	uint64_t in = 0, out = 0;

	/* Across the end of the ring. */
	produce(qp, 10, &in);
	consume(cq, 10, &out);
	produce(qp, 15, &in);

	check_eq(ibv_resize_cq(cq, 100), 0);
	check(cq->cqe >= 100);
	produce(qp, 85, &in);
	consume(cq, 80, &out);

	check_eq(ibv_resize_cq(cq, 19), EINVAL);
	check_eq(ibv_resize_cq(cq, 0), EINVAL);
	check_eq(ibv_resize_cq(cq, end_b->dev.orig_attr.max_cqe + 1), EINVAL);
	check_eq(ibv_resize_cq(cq, 20), 0);
	consume(cq, 20, &out);
	expect_no_wc(cq);
	qp_exercise(qp);
	expect_no_event(end_b);
}

#define STREAM 600

static void stream(void *qp)
{
	uint64_t next = 0;

	produce(qp, STREAM, &next);
}

TEST_CASE(cq, resize_under_traffic, LOCAL)
{
	struct ibv_cq *cq = cq_new(end_b, STREAM);
	pthread_t thread = thread_start(stream, feed(cq));

	for (uint64_t out = 0; out < STREAM;) {
		check_eq(ibv_resize_cq(cq, rnd_range(STREAM, 4 * STREAM)), 0);
		consume(cq, 10, &out);
	}
	thread_join(thread);
	expect_no_wc(cq);
}

TEST_CASE(cq, overrun, LOCAL)
{
	struct ibv_cq *cq = cq_new(end_b, 3);
	struct qp *qp = feed(cq);
	uint64_t in = 0, out = 0;
	struct op op = op_empty();
	struct ibv_async_event first;

	produce(qp, cq->cqe, &in);
	op_post(qp, &op);
	/* The events of different objects come in any order. */
	first = next_event(end_b);
	if (first.event_type == IBV_EVENT_CQ_ERR) {
		check(first.element.cq == cq);
		expect_event(end_b, IBV_EVENT_QP_FATAL, qp->peer->ibv);
	} else {
		check_eq(first.event_type, IBV_EVENT_QP_FATAL);
		check(first.element.qp == qp->peer->ibv);
		expect_event(end_b, IBV_EVENT_CQ_ERR, cq);
	}
	wait_until(qp_state(qp->peer) == IBV_QPS_ERR);
	consume(cq, cq->cqe, &out);

	qp_destroy(qp->peer);
	check_ok(ibv_destroy_cq(cq));
	qp_exercise(pair_open(NULL));
}
