/* SPDX-License-Identifier: GPL-2.0 */
/* Property tests draw from a fixed seed, so that a failure repeats. */
#ifndef SKIFF_TESTS_RANDOM_H
#define SKIFF_TESTS_RANDOM_H

#include <kunit/test.h>
#include <linux/prandom.h>

#define ROUNDS	2000

static inline struct rnd_state seeded(void)
{
	struct rnd_state state;

	prandom_seed_state(&state, 4791);
	return state;
}

static inline u32 below(struct rnd_state *state, u32 limit)
{
	return prandom_u32_state(state) % limit;
}

static inline u64 any64(struct rnd_state *state)
{
	return (u64)prandom_u32_state(state) << 32 | prandom_u32_state(state);
}

#endif /* SKIFF_TESTS_RANDOM_H */
