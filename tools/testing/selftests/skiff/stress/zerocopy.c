// SPDX-License-Identifier: GPL-2.0
/* A qdisc holds a packet whose payload is the sender's own page. backpressure.sh has the qdisc. */
#include "script.h"

#define LEN		4096
#define TIMEOUT_73MIN	30
#define FOR_EVER_MS	1000000
/* Well within the 2 s for which errors wait. */
#define A_WHILE_MS	700

static uint64_t attached(void)
{
	return end_counter(end_a, "tx_attached_bytes");
}

static struct qp *patient_pair(void)
{
	struct qp *qp = pair_new(NULL);

	qp->attr.timeout = TIMEOUT_73MIN;
	qp_connect(qp, qp->peer);
	return qp;
}

static struct op post_attached(struct qp *qp)
{
	struct op op = op_fresh(qp, IBV_WR_RDMA_WRITE, LEN);
	uint64_t before = attached();

	op_post(qp, &op);
	wait_until(attached() == before + LEN);
	return op;
}

static struct op post_held(struct qp *qp, unsigned int delay_ms)
{
	act("delay %u", delay_ms);
	return post_attached(qp);
}

/* Let a retransmission overtake the first copy, and be acknowledged. */
static void overtake(const struct op *op)
{
	uint64_t received = end_counter(end_a, "rx_packets");

	act("bypass");
	wait_until(end_counter(end_a, "rx_packets") > received);
	op_apply(op);
	linger();
}

TEST_CASE(zerocopy, success_waits, 0)
{
	struct qp *qp = patient_pair();
	struct op op = post_held(qp, FOR_EVER_MS);

	overtake(&op);
	expect_no_wc(qp->ibv->send_cq);
	act("discard_held");
	op_expect_send(qp, &op);
	qp_exercise(qp);
}

TEST_CASE(zerocopy, stuck_queue_gets_copies, 0)
{
	struct qp *qp = patient_pair();
	struct op first = post_held(qp, FOR_EVER_MS), second = op_fresh(qp, IBV_WR_RDMA_WRITE, LEN);
	uint64_t before = attached();
	double start = now();

	wait_until(now() > start + 0.2);
	op_post(qp, &second);
	overtake(&first);
	act("discard_held");
	op_expect_send(qp, &first);
	op_finish(qp, &second);
	check_eq(attached(), before);
}

/* The request was acknowledged, but it may not claim that its buffer is free. */
TEST_CASE(zerocopy, waits_are_bounded, 0)
{
	struct qp *qp = patient_pair();
	struct op op = post_held(qp, FOR_EVER_MS);

	overtake(&op);
	qp_move(qp, IBV_QPS_ERR);
	expect_wc(qp->ibv->send_cq, op.id, IBV_WC_WR_FLUSH_ERR);
	buf_deregister(op.local.at->buf);
	qp_destroy(qp);
	act("expect_held");
}

static void waits_for_the_packet(void (*verb)(struct qp *qp, struct op *op))
{
	struct qp *qp = patient_pair();
	struct op op = post_held(qp, A_WHILE_MS);

	buf_forget(op.remote.at->buf);
	verb(qp, &op);
	act("expect_sent");
}

static void flush(struct qp *qp, struct op *op)
{
	qp_move(qp, IBV_QPS_ERR);
	check_eq(next_wc(qp->ibv->send_cq).wr_id, op->id);
}

static void deregister(struct qp *, struct op *op)
{
	buf_deregister(op->local.at->buf);
}

static void destroy(struct qp *qp, struct op *)
{
	qp_destroy(qp);
}

TEST_CASE(zerocopy, flush_waits, 0)
{
	waits_for_the_packet(flush);
}

TEST_CASE(zerocopy, deregistration_waits, 0)
{
	waits_for_the_packet(deregister);
}

TEST_CASE(zerocopy, destruction_waits, 0)
{
	waits_for_the_packet(destroy);
}

/*
 * The ICRC was taken before, so the peer would count later contents as a bad one. The request
 * is acknowledged first, or its retransmission would fail the QP after a deregistration.
 */
static void outlasts_the_wait(void (*verb)(struct qp *qp, struct op *op))
{
	uint64_t bad = end_counter(end_b, "rx_bad_icrc");
	struct qp *qp = patient_pair();
	struct op op;

	act("plug");
	op = post_attached(qp);
	overtake(&op);
	verb(qp, &op);
	buf_randomize(op.local.at->buf, 0, op.local.at->buf->len);
	act("unplug 1");
	linger();
	check_eq(end_counter(end_b, "rx_bad_icrc"), bad);
}

TEST_CASE(zerocopy, stale_after_flush, 0)
{
	outlasts_the_wait(flush);
}

TEST_CASE(zerocopy, stale_after_deregistration, 0)
{
	outlasts_the_wait(deregister);
}

TEST_CASE(zerocopy, stale_after_destruction, 0)
{
	outlasts_the_wait(destroy);
}

/* While the QP and the region stand, a packet is good however long it was held. */
TEST_CASE(zerocopy, late_but_wanted, 0)
{
	struct qp *qp = patient_pair();
	double start;
	struct op op;

	act("plug");
	op = post_attached(qp);
	start = now();
	wait_until(now() > start + 2);
	act("unplug 0");
	op_finish(qp, &op);
}

/* The train outlives its QP, its region and its device. */
TEST_CASE(zerocopy, removal, 0)
{
	struct op op = post_held(patient_pair(), FOR_EVER_MS);

	buf_forget(op.remote.at->buf);
	act("delete_link");
	act("expect_held");
	act("discard_held");
}
