// SPDX-License-Identifier: GPL-2.0
/* PSNs and IOVAs, above all where they wrap. */
#include "mem/mr.h"
#include "tests/random.h"
#include "wire/psn.h"

static void psn_widens_to_the_nearest(struct kunit *test)
{
	struct rnd_state state = seeded();
	int round;

	KUNIT_EXPECT_EQ(test, skiff_psn_widen(0, 0xffffff), 0x1000000);
	KUNIT_EXPECT_EQ(test, skiff_psn_widen(0xffffff, 0), U32_MAX);
	KUNIT_EXPECT_EQ(test, skiff_psn_widen(0x7fffff, 0), 0x7fffff);
	KUNIT_EXPECT_EQ(test, skiff_psn_widen(0x800000, 0), 0xff800000);

	for (round = 0; round < ROUNDS; round++) {
		u32 near = prandom_u32_state(&state);
		s32 distance = (s32)below(&state, BIT(24)) - (s32)BIT(23);
		u32 psn = near + distance;

		KUNIT_ASSERT_EQ(test, skiff_psn_widen(psn & SKIFF_PSN_MASK, near), psn);
		KUNIT_ASSERT_EQ(test, skiff_psn_before(psn, near), distance < 0);
		KUNIT_ASSERT_EQ(test, skiff_psn_min(psn, near), distance < 0 ? psn : near);
		KUNIT_ASSERT_EQ(test, skiff_psn_max(psn, near), distance < 0 ? near : psn);
	}
}

static void messages_take_just_enough_psns(struct kunit *test)
{
	struct rnd_state state = seeded();
	int round;

	KUNIT_EXPECT_EQ(test, skiff_psn_count(0, 10), 1);
	KUNIT_EXPECT_EQ(test, skiff_psn_count(1024, 10), 1);
	KUNIT_EXPECT_EQ(test, skiff_psn_count(1025, 10), 2);
	KUNIT_EXPECT_EQ(test, skiff_psn_count(SKIFF_MAX_MESSAGE, 8), BIT(23));
	KUNIT_EXPECT_EQ(test, skiff_psn_count(U32_MAX, 12), BIT(20));

	for (round = 0; round < ROUNDS; round++) {
		u32 length = 1 + below(&state, SKIFF_MAX_MESSAGE), shift = 8 + below(&state, 5);
		u64 count = skiff_psn_count(length, shift);

		KUNIT_ASSERT_GE(test, count << shift, length);
		KUNIT_ASSERT_LT(test, (count - 1) << shift, length);
	}
}

/* Every range near a small grant, placed at the bottom, the middle and the top of the space. */
static void grants_are_exact_to_the_byte(struct kunit *test)
{
	static const u64 bases[] = { 0, 0xfffffff8, 1ULL << 63, U64_MAX - 15 };
	struct skiff_rights grant = { .length = 16 };
	int i, offset, len;

	for (i = 0; i < ARRAY_SIZE(bases); i++) {
		grant.iova = bases[i];
		for (offset = -20; offset < 40; offset++)
			for (len = 1; len < 40; len++)
				KUNIT_ASSERT_EQ(test, offset >= 0 && offset + len <= 16,
						skiff_rights_cover(&grant, bases[i] + offset, len));
	}
}

static void no_range_wraps_into_a_grant(struct kunit *test)
{
	struct rnd_state state = seeded();
	int round;

	for (round = 0; round < ROUNDS; round++) {
		struct skiff_rights grant = {
			.iova = any64(&state) >> 1,
			.length = any64(&state) >> 1,
		};
		u64 iova = grant.iova + (any64(&state) >> 1);
		u64 end, length = any64(&state) >> below(&state, 4);
		bool inside = !check_add_overflow(iova, length, &end) &&
			      end <= grant.iova + grant.length;

		KUNIT_ASSERT_EQ(test, skiff_rights_cover(&grant, iova, length), inside);
	}
}

static struct kunit_case cases[] = {
	KUNIT_CASE(psn_widens_to_the_nearest),
	KUNIT_CASE(messages_take_just_enough_psns),
	KUNIT_CASE(grants_are_exact_to_the_byte),
	KUNIT_CASE(no_range_wraps_into_a_grant),
	{}
};

static struct kunit_suite skiff_arithmetic = { .name = "skiff_arithmetic", .test_cases = cases };
kunit_test_suite(skiff_arithmetic);

MODULE_DESCRIPTION("KUnit tests for skiff");
MODULE_LICENSE("GPL");
