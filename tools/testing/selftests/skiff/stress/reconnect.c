// SPDX-License-Identifier: GPL-2.0
/* QPs that share the connections of a skiff_tcp link. tcp.sh breaks those. */
#include "stream.h"

#define PAIRS	4

/* The streams' models find any request that is lost, or runs twice. */
TEST_CASE(reconnect, under_load, 0)
{
	struct stream *streams[2 * PAIRS];

	for (int i = 0; i < PAIRS; i++) {
		struct qp *qp = pair_open(NULL);

		streams[2 * i] = stream_new(qp, 128 * KiB);
		streams[2 * i + 1] = stream_new(qp->peer, 8 * KiB);
	}
	for (int round = scaled(6, 30); round; round--) {
		streams_run(streams, ARRAY_SIZE(streams), 40);
		act_start("reset %s", round % 2 ? "a" : "b");
		while (!act_is_done())
			streams_run(streams, ARRAY_SIZE(streams), 1);
	}
	array_for_each(stream, streams)
		stream_drain(*stream);
}

/* No time-out is needed to find what a reset took. */
TEST_CASE(reconnect, lost_request, 0)
{
	struct qp *qp = pair_new(NULL);

	qp->attr.timeout = 0;
	qp_connect(qp, qp->peer);
	array_for_each(opcode, rc_opcodes) {
		struct op op = op_fresh(qp, *opcode, 20 * KiB);

		trying("%s", opcode_name(*opcode));
		qp_sync(qp);
		act("cut");
		op_post(qp, &op);
		act("reset a");
		act("mend");
		op_finish(qp, &op);
	}
}

/* While the connection stands, TCP alone repairs what the network loses. */
TEST_CASE(reconnect, not_for_losses, 0)
{
	struct stream *stream = stream_new(pair_open(NULL), 64 * KiB);

	stream_run(stream, 5);
	act("netem loss 2%% delay 1ms reorder 90%%");
	stream_run(stream, scaled(100, 400));
	act("mend");
}

/* More QPs than there are connections wait for a receive, so some share one with the stream. */
TEST_CASE(reconnect, waiting_qps_block_no_other, 0)
{
	struct qp *waiting[8 * PAIRS];
	struct op ops[8 * PAIRS];

	for (size_t i = 0; i < ARRAY_SIZE(waiting); i++) {
		waiting[i] = pair_new(NULL);
		waiting[i]->attr.rnr_retry = RETRY_FOREVER;
		waiting[i]->peer->attr.min_rnr_timer = 28;
		qp_connect(waiting[i], waiting[i]->peer);
		ops[i] = op_fresh(waiting[i], IBV_WR_SEND, 32 * KiB);
		op_post_send(waiting[i], &ops[i]);
	}
	stream_run(stream_new(pair_open(NULL), 64 * KiB), 50);
	for (size_t i = 0; i < ARRAY_SIZE(waiting); i++)
		op_post_recv(waiting[i], &ops[i]);
	for (size_t i = 0; i < ARRAY_SIZE(waiting); i++)
		op_finish(waiting[i], &ops[i]);
}

/* Five round trips take less than a quarter of the bulk that was posted before the first. */
TEST_CASE(reconnect, small_messages_pass, 0)
{
	struct stream *small = stream_of(pair_open(NULL), IBV_WR_SEND, 64), *bulk[2 * PAIRS];
	unsigned int completed = 0;

	small->depth = 1;
	stream_run(small, 1);
	for (size_t i = 0; i < ARRAY_SIZE(bulk); i++)
		bulk[i] = stream_of(pair_open(NULL), IBV_WR_RDMA_WRITE, 128 * KiB);
	array_for_each(stream, bulk)
		stream_fill(*stream);
	stream_run(small, 5);
	array_for_each(stream, bulk) {
		while (stream_reap(*stream))
			;
		completed += (*stream)->completed;
		qp_destroy((*stream)->qp->peer);
		stream_excuse(*stream);
	}
	note("%u bulk requests have completed meanwhile", completed);
	check(completed < ARRAY_SIZE(bulk) * STREAM_DEPTH / 4);
}

/* Both ends call at the same moment, and neither's first datagram is lost. */
TEST_CASE(reconnect, from_both_ends, 0)
{
	for (int round = 0; round < 4; round++) {
		struct qp *qp = pair_open_type(IBV_QPT_UD);
		struct op there = op_fresh(qp, IBV_WR_SEND, 100);
		struct op back = op_fresh(qp->peer, IBV_WR_SEND, 100);

		act("reset a");
		act("wait_for_no_connection");
		op_post_recv(qp, &there);
		op_post_recv(qp->peer, &back);
		op_post_send(qp, &there);
		op_post_send(qp->peer, &back);
		op_finish(qp, &there);
		op_finish(qp->peer, &back);
	}
}

/* The QP is waiting for room, not for an answer, and its retries outlast the link's patience. */
TEST_CASE(reconnect, peer_stays_away, 0)
{
	struct qp *qp = pair_new(NULL);
	struct stream *stream;

	qp->attr.timeout = 18;
	qp->attr.retry_cnt = 3;
	qp_connect(qp, qp->peer);
	stream = stream_of(qp, IBV_WR_RDMA_WRITE, 256 * KiB);
	act("delete_link");
	check_eq(stream_run_to_failure(stream), IBV_WC_RETRY_EXC_ERR);
	stream_excuse(stream);
}
