// SPDX-License-Identifier: GPL-2.0
/* The rate limit for packets that nothing acknowledges. */
#include <linux/math64.h>
#include <linux/sizes.h>

#include "tests/random.h"
#include "transport/limiter.h"

#define US	((ktime_t)NSEC_PER_USEC)
#define MS	((ktime_t)NSEC_PER_MSEC)
#define MTU	1024
#define SIZE	(MTU + SKIFF_LIMITER_OVERHEAD)

struct sender {
	struct skiff_limiter limiter;
	ktime_t now;
};

/* Send for a while, from a CPU that can build a packet each 10 us. Returns how many. */
static u32 limiter_send(struct sender *sender, u32 ms)
{
	ktime_t end = sender->now + ms * MS;
	u32 packets = 0;

	for (; sender->now < end; sender->now += 10 * US) {
		if (skiff_limiter_is_on(&sender->limiter)) {
			if (!skiff_limiter_quota(&sender->limiter, sender->now))
				continue;
			skiff_limiter_sent(&sender->limiter, SIZE, sender->now);
		}
		packets++;
	}
	return packets;
}

static void cnps_slow_a_sender_until_they_end(struct kunit *test)
{
	struct sender sender = { .now = MS };
	u32 packets = 0;

	for (int i = 0; i < 10; i++) {
		skiff_limiter_congested(&sender.limiter, sender.now);
		packets = limiter_send(&sender, 3);
	}
	KUNIT_EXPECT_LT(test, packets, 300 / 4);
	KUNIT_EXPECT_GT(test, packets, 0);

	limiter_send(&sender, 2000);
	KUNIT_EXPECT_EQ(test, skiff_limiter_is_on(&sender.limiter), false);
}

static void no_flood_of_cnps_stops_it(struct kunit *test)
{
	struct sender sender = { .now = MS };
	u32 packets = 0;

	for (int i = 0; i < 2000; i++) {
		skiff_limiter_congested(&sender.limiter, sender.now);
		packets = (i == 1000 ? 0 : packets) + limiter_send(&sender, 1);
	}
	KUNIT_EXPECT_GT(test, packets, 100);
	KUNIT_EXPECT_LT(test, packets, 200);
}

static void only_a_large_waste_is_a_sign(struct kunit *test)
{
	struct sender sender = { .now = MS };

	skiff_limiter_watch(&sender.limiter, sender.now);
	for (int i = 0; i < 10; i++) {
		KUNIT_EXPECT_EQ(test, limiter_send(&sender, 1), 100);
		KUNIT_EXPECT_EQ(test, skiff_limiter_lost(&sender.limiter, 30, 30, MTU, sender.now),
				false);
	}
	KUNIT_EXPECT_TRUE(test, skiff_limiter_lost(&sender.limiter, 900, 900, MTU, sender.now));
	KUNIT_EXPECT_LT(test, limiter_send(&sender, 20), 2000 / 6);
}

struct bottleneck {
	u32 mbit;
	u32 queue_kb;
};

/* One READ by a requester that takes nothing after a gap, and asks again after its time-out. */
static void limiter_serve_late(struct sender *sender, const struct bottleneck *path, u32 psns)
{
	struct skiff_limiter *limiter = &sender->limiter;
	ktime_t busy_until = 0;

	while (psns) {
		u32 passed = 0, quota, train;

		for (u32 sent = 0; sent < psns; sender->now += US) {
			skiff_limiter_watch(limiter, sender->now);
			quota = skiff_limiter_quota(limiter, sender->now);
			if (!quota) {
				sender->now = skiff_limiter_next_at(limiter);
				continue;
			}
			train = min(clamp(quota / MTU, 1, 64), psns - sent);
			skiff_limiter_sent(limiter, train * SIZE, sender->now);
			for (; train; train--, sent++, sender->now += 4 * US) {
				if ((busy_until - sender->now) * path->mbit >
				    path->queue_kb * 8000LL * SZ_1K)
					continue;
				busy_until = max(busy_until, sender->now) +
					     SIZE * 8000 / path->mbit;
				passed += passed == sent;
			}
		}
		psns -= passed;
		sender->now = max(sender->now, busy_until) + (psns ? 67 * MS : 0);
		if (psns)
			skiff_limiter_lost(limiter, psns, psns, MTU, sender->now);
	}
}

static void a_late_requester_gets_half_of_the_bottleneck(struct kunit *test)
{
	static const struct bottleneck paths[] = {
		{ 10, 64 }, { 40, 32 }, { 40, 64 }, { 40, 512 }, { 100, 128 }, { 500, 256 },
	};

	for (int i = 0; i < ARRAY_SIZE(paths); i++) {
		struct sender sender = { .now = MS };
		u64 used;

		for (int read = 0; read < 16; read++)
			limiter_serve_late(&sender, &paths[i], SZ_8K);
		used = div64_u64(100 * 16ULL * SZ_8K * SIZE * 8000, sender.now * paths[i].mbit);
		KUNIT_EXPECT_GE_MSG(test, used, 50, "path %d", i);
	}
}

static struct kunit_case cases[] = {
	KUNIT_CASE(cnps_slow_a_sender_until_they_end),
	KUNIT_CASE(no_flood_of_cnps_stops_it),
	KUNIT_CASE(only_a_large_waste_is_a_sign),
	KUNIT_CASE(a_late_requester_gets_half_of_the_bottleneck),
	{}
};

static struct kunit_suite skiff_limiter = { .name = "skiff_limiter", .test_cases = cases };
kunit_test_suite(skiff_limiter);
