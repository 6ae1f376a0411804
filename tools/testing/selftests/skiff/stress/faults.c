// SPDX-License-Identifier: GPL-2.0
/* Connections stay exact and alive on a bad network. faults.sh supplies the network. */
#include <pthread.h>
#include <stdatomic.h>

#include "stream.h"

/* The local ACK time-out is 4.096 us << exponent. */
#define TIMEOUT_268MS	16
#define TIMEOUT_73MIN	30

static double timeout_seconds(int exponent)
{
	return (4096UL << exponent) / 1e9;
}

static struct qp *pair_with_timeout(int exponent, int retries)
{
	struct qp *qp = pair_new(NULL);

	qp->attr.timeout = exponent;
	qp->attr.retry_cnt = retries;
	qp_connect(qp, qp->peer);
	return qp;
}

/* Both ends of one connection make requests, so that requests and responses mingle. */
TEST_CASE(faults, mixed, 0)
{
	struct qp *qp = pair_open(NULL);
	struct stream *streams[] = { stream_new(qp, 64 * KiB), stream_new(qp->peer, 64 * KiB) };

	streams_run(streams, ARRAY_SIZE(streams), scaled(250, 400));
	array_for_each(stream, streams)
		stream_drain(*stream);
}

TEST_CASE(faults, atomics, 0)
{
	stream_run(stream_of(pair_open(NULL), IBV_WR_ATOMIC_FETCH_AND_ADD, 8), scaled(100, 200));
}

/* A peer that recovers by its time-out alone needs a short one, and many rounds of it. */
TEST_CASE(faults, foreign_peer, 0)
{
	/* rxe ends a READ early, and as a success, if a late ACK comes between its responses. */
	static const enum ibv_wr_opcode all_but_read[] = {
		IBV_WR_SEND, IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM,
		IBV_WR_ATOMIC_CMP_AND_SWP, IBV_WR_ATOMIC_FETCH_AND_ADD,
	};
	struct qp *qp = pair_new(NULL);
	struct stream *ours, *theirs;

	qp->peer->attr.timeout = TIMEOUT_268MS;
	qp_connect(qp, qp->peer);

	/* After an empty request, rxe refuses to answer an earlier READ again. */
	ours = stream_new(qp, 16 * KiB);
	ours->min_len = 1;
	stream_run(ours, scaled(60, 120));

	theirs = stream_new(qp->peer, 16 * KiB);
	theirs->opcodes = all_but_read;
	theirs->n_opcodes = ARRAY_SIZE(all_but_read);
	stream_run(theirs, scaled(60, 120));
}

/* With such a time-out and no retries, only the measured round trip can recover these. */
TEST_CASE(faults, lost_last_packet, 0)
{
	static const struct {
		enum ibv_wr_opcode opcode;
		unsigned int packets;
		const char *toward;
	} losses[] = {
		{ IBV_WR_RDMA_WRITE, 5, "b" }, { IBV_WR_RDMA_WRITE, 5, "a" },
		{ IBV_WR_SEND, 1, "b" }, { IBV_WR_SEND, 1, "a" },
		{ IBV_WR_RDMA_READ, 1, "b" }, { IBV_WR_RDMA_READ, 5, "a" },
		{ IBV_WR_ATOMIC_FETCH_AND_ADD, 1, "b" }, { IBV_WR_ATOMIC_FETCH_AND_ADD, 1, "a" },
	};
	struct qp *qp = pair_with_timeout(TIMEOUT_73MIN, 0);

	qp_exercise(qp);
	array_for_each(loss, losses) {
		struct op op = op_fresh(qp, loss->opcode, loss->packets * mtu_bytes(ends_mtu()));

		trying("%s, losing the last packet to %s", opcode_name(op.opcode), loss->toward);
		act("lose_once %s %u", loss->toward,
		    (qp_query(qp).sq_psn + loss->packets - 1) & PSN_MASK);
		op_run(qp, &op);
	}
	act("expect_lost %zu", ARRAY_SIZE(losses));
}

TEST_CASE(faults, short_outage, 0)
{
	struct stream *stream = stream_new(pair_with_timeout(TIMEOUT_2S, 7), 64 * KiB);
	uint64_t timeouts;

	streams_run(&stream, 1, 50);
	timeouts = end_counter(end_a, "timeouts");
	act("cut");
	stream_reap(stream);
	stream_fill(stream);
	wait_until(end_counter(end_a, "timeouts") > timeouts);
	act("mend");
	stream_run(stream, 50);
}

TEST_CASE(faults, long_outage, 0)
{
	const int retries = 3;
	const double allowed = (retries + 1) * timeout_seconds(TIMEOUT_67MS);
	struct stream *stream = stream_new(pair_with_timeout(TIMEOUT_67MS, retries), 4 * KiB);
	double took;

	act("cut");
	took = -now();
	check_eq(stream_run_to_failure(stream), IBV_WC_RETRY_EXC_ERR);
	took += now();
	note("gave up after %.0f ms; the QP allows %.0f", 1e3 * took, 1e3 * allowed);
	check(took >= allowed);
	check_eq(qp_state(stream->qp), IBV_QPS_ERR);

	act("mend");
	stream->qp->attr.timeout = TIMEOUT_2S;
	stream_recover(stream);
	stream_run(stream, 20);
}

static atomic_bool reading_is_over;

static void *keep_rewriting(void *arg)
{
	struct buf *buf = arg;

	for (uint8_t value = 0; !reading_is_over; value++)
		memset(buf->mem, value | 0x80, buf->len);
	return NULL;
}

TEST_CASE(faults, read_of_changing_memory, 0)
{
	const size_t len = 64 * KiB;
	struct buf *local = buf_new(end_a, len), *remote = buf_new(end_b, len);
	struct op op = op_make(IBV_WR_RDMA_READ, local, 0, remote, 0, len);
	struct qp *qp = pair_open(NULL);
	pthread_t owner;

	memset(remote->mem, 0x80, len);
	check_ok(pthread_create(&owner, NULL, keep_rewriting, remote));
	for (int round = scaled(40, 100); round; round--) {
		memset(local->mem, 0, len);
		op_post(qp, &op);
		op_expect_send(qp, &op);
		check(!memchr(local->mem, 0, len));
	}
	reading_is_over = true;
	check_ok(pthread_join(owner, NULL));
	buf_accept(local, 0, len);
	buf_accept(remote, 0, len);
}
