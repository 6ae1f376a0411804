// SPDX-License-Identifier: GPL-2.0
/* Copying payloads: at every alignment, and across the pages of an skb. */
#include "base/bulk.h"
#include "link/packet/skb.h"
#include "tests/random.h"

#define SPACE	SZ_64K
#define MAX_LEN	2048
#define GUARD	16

static u8 *random_bytes(struct kunit *test, struct rnd_state *state)
{
	u8 *bytes = kunit_kmalloc(test, SPACE, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, bytes);
	prandom_bytes_state(state, bytes, SPACE);
	return bytes;
}

static void copies_exactly_its_bytes(struct kunit *test)
{
	struct rnd_state state = seeded();
	u8 *from = random_bytes(test, &state), *got = random_bytes(test, &state);
	u8 *expected = random_bytes(test, &state);
	int round;

	memcpy(expected, got, SPACE);
	for (round = 0; round < ROUNDS; round++) {
		u32 source = below(&state, SPACE - MAX_LEN), at = below(&state, GUARD);
		u32 len = below(&state, MAX_LEN);

		skiff_bulk_copy(got + at, from + source, len);
		memcpy(expected + at, from + source, len);
		KUNIT_ASSERT_EQ(test, memcmp(got, expected, MAX_LEN + 2 * GUARD), 0);
	}
}

/* Two skbs take turns, so that neither lies in one piece. */
static void appends_what_it_is_given(struct kunit *test)
{
	struct rnd_state state = seeded();
	u8 *from = random_bytes(test, &state), *got = random_bytes(test, &state);
	struct sk_buff *skbs[2], *skb;
	int round, i;

	for (round = 0; round < ROUNDS / 20; round++) {
		local_bh_disable();
		for (i = 0; i < ARRAY_SIZE(skbs); i++)
			skbs[i] = skiff_scratch_skb(0, SKIFF_GFP);
		do {
			skb = skbs[!below(&state, 4)];
		} while (skb && skb->len <= SPACE - MAX_LEN &&
			 skiff_scratch_append(skb, from + skb->len, below(&state, MAX_LEN),
					      SKIFF_GFP));
		local_bh_enable();

		KUNIT_ASSERT_TRUE(test, skbs[0] && skbs[1]);
		KUNIT_EXPECT_TRUE(test, skb->len > SPACE - MAX_LEN ||
				  skb_shinfo(skb)->nr_frags == MAX_SKB_FRAGS);
		for (i = 0; i < ARRAY_SIZE(skbs); i++) {
			KUNIT_EXPECT_EQ(test, skb_copy_bits(skbs[i], 0, got, skbs[i]->len), 0);
			KUNIT_EXPECT_EQ(test, memcmp(got, from, skbs[i]->len), 0);
			consume_skb(skbs[i]);
		}
	}
}

static struct kunit_case cases[] = {
	KUNIT_CASE(copies_exactly_its_bytes),
	KUNIT_CASE(appends_what_it_is_given),
	{}
};

static struct kunit_suite skiff_scratch = { .name = "skiff_scratch", .test_cases = cases };
kunit_test_suite(skiff_scratch);
