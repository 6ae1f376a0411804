// SPDX-License-Identifier: GPL-2.0
#include "arena.h"

#define PUBLIC		0xa0
#define PUBLIC_MASK	0xfc
/* Neither end of a region lies on a page boundary, so the guards share its pages. */
#define OFFSET		1000

const uint8_t *public_bytes(void)
{
	static uint8_t bytes[ARENA_LEN];

	for (size_t i = 0; !bytes[ARENA_LEN - 1]; i++)
		bytes[i] = PUBLIC | (rnd() & ~PUBLIC_MASK);
	return bytes;
}

bool all_public(const uint8_t *data, size_t len)
{
	while (len--)
		if ((*data++ & PUBLIC_MASK) != PUBLIC)
			return false;
	return true;
}

static struct buf *region(struct ibv_pd *pd, unsigned int access)
{
	struct buf *buf = buf_alloc(ARENA_LEN, OFFSET);

	buf_register(buf, pd, access);
	return buf;
}

struct arena arena_new(struct end *end)
{
	const unsigned int write = IBV_ACCESS_LOCAL_WRITE;
	struct arena arena = {
		.open = region(end->pd, write | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE),
		.counters = region(end->pd, write | IBV_ACCESS_REMOTE_ATOMIC),
		.read_only = region(end->pd, IBV_ACCESS_REMOTE_READ),
		.private = region(end->pd, 0),
		.foreign = region(must(ibv_alloc_pd(end->ctx)), ACCESS_ALL),
		.stale = region(end->pd, ACCESS_ALL),
	};

	buf_deregister(arena.stale);
	buf_store(arena.open, 0, public_bytes(), ARENA_LEN);
	buf_store(arena.read_only, 0, public_bytes(), ARENA_LEN);
	return arena;
}

void arena_check(const struct arena *arena)
{
	buf_accept(arena->open, 0, ARENA_LEN);
	buf_accept(arena->counters, 0, ARENA_LEN);
	bufs_check();
}

struct buf *arena_pick(const struct arena *arena)
{
	struct buf *const others[] = {
		arena->counters, arena->read_only, arena->private, arena->foreign, arena->stale,
	};

	return one_in(2) ? arena->open : pick(others);
}

uint64_t nudge(uint64_t value)
{
	static const uint64_t edges[] = {
		0, 1, INT32_MAX, 1U << 31, UINT32_MAX, 1ULL << 32, INT64_MAX, UINT64_MAX - 7,
		UINT64_MAX,
	};

	switch (rnd() % 6) {
	case 0:
		return pick(edges);
	case 1:
		return value ^ 1ULL << rnd() % 32;
	case 2:
		return value + rnd_range(0, 2 * ARENA_LEN) - ARENA_LEN;
	case 3:
		return value + pick(edges);
	default:
		return value + rnd_range(0, 16) - 8;
	}
}
