// SPDX-License-Identifier: GPL-2.0
/*
 * Flows share a bottleneck, which faults.sh supplies. Each must get a tenth of an
 * even share, and TCP a tenth of the whole: how even they are depends on the machine.
 */
#include "stream.h"
#include "tcp.h"

#define SENDERS		16
#define ROUNDS		8
#define MESSAGE		(8 * KiB)
#define CROWD		256

static void many_into_one(enum ibv_wr_opcode opcode, struct end *requester, struct end *responder)
{
	const uint64_t round = scaled(24, 48);
	uint64_t mean = 0, least, most = 0;
	struct stream *streams[SENDERS];

	array_for_each(stream, streams) {
		struct qp *qp = qp_new(requester, NULL);

		qp_connect(qp, qp_new(responder, NULL));
		*stream = stream_of(qp, opcode, MESSAGE);
		(*stream)->depth = 4;
	}
	/* A short run may be unlucky for a flow, so it may catch up. The bound grows meanwhile. */
	do {
		check(mean < ROUNDS * round);
		streams_run(streams, SENDERS, SENDERS * round);
		mean += round;
		least = UINT64_MAX;
		array_for_each(stream, streams) {
			if ((*stream)->completed < least)
				least = (*stream)->completed;
			if ((*stream)->completed > most)
				most = (*stream)->completed;
		}
		note("%d flows got from %.0f%% to %.0f%% of an even share", SENDERS,
		     100.0 * least / mean, 100.0 * most / mean);
	} while (10 * least < mean);
	array_for_each(stream, streams)
		stream_drain(*stream);
}

TEST_CASE(sharing, many_writers, 0)
{
	many_into_one(IBV_WR_RDMA_WRITE, end_a, end_b);
}

TEST_CASE(sharing, many_readers, 0)
{
	many_into_one(IBV_WR_RDMA_READ, end_b, end_a);
}

/* The queue holds fewer packets than there are QPs. */
static void incast(enum ibv_wr_opcode opcode)
{
	struct stream *streams[CROWD];

	array_for_each(stream, streams) {
		struct qp *qp = pair_new(NULL);

		/* Under the checkers, a packet for each QP takes the CPU longer than 8 x 67 ms. */
		qp->attr.timeout = soaking() ? TIMEOUT_2S : TIMEOUT_67MS;
		qp_connect(qp, qp->peer);
		*stream = stream_of(qp, opcode, 2 * KiB);
		(*stream)->depth = 4;
	}
	streams_run(streams, CROWD, CROWD * scaled(8, 16));
	array_for_each(stream, streams)
		stream_drain(*stream);
}

TEST_CASE(sharing, incast_of_writes, 0)
{
	incast(IBV_WR_RDMA_WRITE);
}

TEST_CASE(sharing, incast_of_reads, 0)
{
	incast(IBV_WR_RDMA_READ);
}

TEST_CASE(sharing, with_tcp, 0)
{
	struct stream *stream = stream_of(pair_open(NULL), IBV_WR_RDMA_WRITE, MESSAGE);
	const uint64_t total = scaled(4, 6) * MiB;
	int sender, receiver;
	uint64_t tcp = 0;

	tcp_connect(&sender, &receiver);
	while (tcp + stream->bytes < total || tcp < total / 10 || stream->bytes < total / 10) {
		size_t more;

		stream_fill(stream);
		wait_until((more = tcp_step(sender, receiver)) || stream_reap(stream));
		stream_reap(stream);
		check_eq(stream->status, IBV_WC_SUCCESS);
		tcp += more;
		check(tcp + stream->bytes < 10 * total);
	}
	note("TCP got %.0f%% of the bottleneck", 100.0 * tcp / (tcp + stream->bytes));
	stream_drain(stream);
}
