/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The memory that a fuzzer aims at: some of it granted, the rest not.
 *
 * All that may leave in a packet holds only "public" bytes, and so does every
 * payload that a fuzzer makes. Everything else is random. So a byte of another
 * kind on the wire was read out of bounds, or was never initialised.
 */
#ifndef STRESS_ARENA_H
#define STRESS_ARENA_H

#include "script.h"

#define ARENA_LEN	10000UL

struct arena {
	struct buf *open;	/* anyone may read and write */
	struct buf *counters;	/* atomics only */
	struct buf *read_only;
	struct buf *private;	/* has no remote rights, and is not public */
	struct buf *foreign;	/* has all rights, in another PD */
	struct buf *stale;	/* has been deregistered */
};

struct arena arena_new(struct end *end);
/* What was not granted is as it was. */
void arena_check(const struct arena *arena);
/* One of the six, most often the open one. */
struct buf *arena_pick(const struct arena *arena);

const uint8_t *public_bytes(void);
bool all_public(const uint8_t *data, size_t len);

/* @value, pushed to where checks tend to be wrong. */
uint64_t nudge(uint64_t value);

#endif
