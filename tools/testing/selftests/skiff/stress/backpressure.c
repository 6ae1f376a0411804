// SPDX-License-Identifier: GPL-2.0
/* The sender's own NIC is the bottleneck. backpressure.sh makes it slow, or stops it. */
#include "stream.h"

/* Each send is posted as soon as the one before has completed, and all must arrive. */
static void send_unreliably(enum ibv_qp_type type, size_t len, unsigned int count)
{
	struct qp *qp = pair_open(&(struct qp_opts){ .type = type, .depth = count });
	struct op op = op_fresh(qp, IBV_WR_SEND, len);

	for (op.id = 0; op.id < count; op.id++)
		op_post_recv(qp, &op);
	for (op.id = 0; op.id < count; op.id++) {
		op_post_send(qp, &op);
		op_expect_send(qp, &op);
	}
	for (op.id = 0; op.id < count; op.id++)
		op_expect_recv(qp, &op);
	op_apply(&op);
}

TEST_CASE(backpressure, uc, 0)
{
	send_unreliably(IBV_QPT_UC, 64 * KiB, scaled(60, 400));
}

TEST_CASE(backpressure, ud, 0)
{
	send_unreliably(IBV_QPT_UD, KiB, scaled(2000, 8000));
}

static struct qp *connection(struct end *requester, struct end *responder)
{
	struct qp *qp = qp_new(requester, NULL);

	qp->attr.timeout = TIMEOUT_67MS;
	qp_connect(qp, qp_new(responder, NULL));
	return qp;
}

/* More is posted than the NIC sends in all of a QP's retries. Each QP gets its share. */
static void take_turns(enum ibv_wr_opcode opcode, struct end *requester, struct end *responder,
		       int count, size_t len)
{
	struct stream **streams = must(calloc(count, sizeof(*streams)));
	const int mean = 3;

	for (int i = 0; i < count; i++) {
		streams[i] = stream_of(connection(requester, responder), opcode, len);
		streams[i]->depth = 2;
	}
	streams_run(streams, count, mean * count);
	for (int i = 0; i < count; i++) {
		trying("QP %d", i);
		check(streams[i]->completed);
	}
	for (int i = 0; i < count; i++)
		stream_drain(streams[i]);
}

TEST_CASE(backpressure, writers, 0)
{
	take_turns(IBV_WR_RDMA_WRITE, end_a, end_b, 32, 64 * KiB);
}

TEST_CASE(backpressure, many_writers, 0)
{
	take_turns(IBV_WR_RDMA_WRITE, end_a, end_b, 256, 8 * KiB);
}

/* The responses are what leaves end_a. */
TEST_CASE(backpressure, readers, 0)
{
	take_turns(IBV_WR_RDMA_READ, end_b, end_a, 32, 64 * KiB);
}

/* A QP's requests and responses share the NIC, and wait for each other's ACKs. */
TEST_CASE(backpressure, both_ways, 0)
{
	struct qp *qp = connection(end_a, end_b);
	struct stream *streams[] = { stream_new(qp, 64 * KiB), stream_new(qp->peer, 64 * KiB) };

	streams_run(streams, ARRAY_SIZE(streams), scaled(200, 400));
	array_for_each(stream, streams)
		stream_drain(*stream);
}

/* The second QP finds the NIC's queue full, and never gets to send a packet. */
TEST_CASE(backpressure, stopped_rc, 0)
{
	struct qp *qps[] = { connection(end_a, end_b), connection(end_a, end_b) };

	act("stop_nic");
	array_for_each(qp, qps) {
		struct op op = op_fresh(*qp, IBV_WR_RDMA_WRITE, MiB);

		op_run_failing(*qp, &op, IBV_WC_RETRY_EXC_ERR);
	}
}

/* Nothing could make a UD request fail for that, so it completes and its packet is counted. */
TEST_CASE(backpressure, stopped_ud, 0)
{
	uint64_t dropped = end_counter(end_a, "tx_dropped");
	struct qp *qp = pair_open_type(IBV_QPT_UD);
	struct op op = op_fresh(qp, IBV_WR_SEND, KiB);

	act("stop_nic");
	for (op.id = 0; op.id < 200; op.id++) {
		op_post_send(qp, &op);
		op_expect_send(qp, &op);
	}
	check(end_counter(end_a, "tx_dropped") >= dropped + 100);
}

TEST_CASE(backpressure, destroyed_in_line, 0)
{
	struct stream *survivor = stream_of(pair_open(NULL), IBV_WR_RDMA_WRITE, 64 * KiB);

	for (int round = 0; round < 8; round++) {
		struct stream *doomed = stream_of(pair_open(NULL), IBV_WR_RDMA_WRITE, 64 * KiB);

		stream_fill(survivor);
		stream_fill(doomed);
		if (round % 2)
			qp_move(doomed->qp, IBV_QPS_RESET);
		qp_destroy(doomed->qp);
		buf_forget(doomed->remote);
		streams_run(&survivor, 1, 2);
	}
	stream_drain(survivor);
}
