/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A pipeline of random operations on one RC QP, checked against the buffers'
 * models as each completes.
 *
 * Every operation in flight has a slot of both buffers to itself, so the result
 * does not depend on how operations overlap. The exception is one word that all
 * atomics share: one that ran twice, or out of turn, shows in the next.
 */
#ifndef STRESS_STREAM_H
#define STRESS_STREAM_H

#include "script.h"

#define STREAM_DEPTH 16

struct stream {
	/* A case may change these while nothing is in flight. */
	const enum ibv_wr_opcode *opcodes;
	int n_opcodes;
	size_t min_len, max_len;
	unsigned int depth;

	struct qp *qp;
	struct buf *local, *remote;
	size_t slot_size;
	struct op ops[STREAM_DEPTH];
	uint64_t posted, completed, bytes;
	/* Of the first request that failed. Nothing more is posted then. */
	enum ibv_wc_status status;
};

/* Every RC operation, of up to @max_len bytes, from @qp to its peer. */
struct stream *stream_new(struct qp *qp, size_t max_len);
/* Only @opcode, and always of the largest size. */
struct stream *stream_of(struct qp *qp, enum ibv_wr_opcode opcode, size_t len);
/* Checks the buffers a last time. Leaves the QPs. */
void stream_free(struct stream *stream);

/* Neither waits. stream_reap() returns whether anything completed. */
void stream_fill(struct stream *stream);
bool stream_reap(struct stream *stream);

/* Keeps @n streams full until @count more operations have succeeded among them. */
void streams_run(struct stream **streams, int n, uint64_t count);
/* Waits for all that is in flight, which must succeed, and checks the buffers. */
void stream_drain(struct stream *stream);
/* Runs and drains. */
void stream_run(struct stream *stream, uint64_t count);

/* Folds a queue's completions: none succeeds after a failure, and only one is not a flush. */
enum ibv_wc_status status_after(enum ibv_wc_status so_far, enum ibv_wc_status next);
/* Keeps the stream full until a request fails, and accounts for all the others. */
enum ibv_wc_status stream_run_to_failure(struct stream *stream);
/* Stops checking the memory that unfinished requests may have changed. */
void stream_excuse(struct stream *stream);
/* After a failure: accounts for the peer's receives, and makes the stream usable again. */
void stream_recover(struct stream *stream);

#endif
