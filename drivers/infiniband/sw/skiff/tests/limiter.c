// SPDX-License-Identifier: GPL-2.0
/* The rate limit for packets that nothing acknowledges. */
#include <linux/sizes.h>

#include "tests/random.h"
#include "transport/limiter.h"

#define US	((ktime_t)NSEC_PER_USEC)
#define MS	((ktime_t)NSEC_PER_MSEC)
#define MTU	1024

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
			skiff_limiter_sent(&sender->limiter, MTU, sender->now);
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
		KUNIT_EXPECT_EQ(test,
				skiff_limiter_lost(&sender.limiter, 30 * MTU, MTU, sender.now),
				false);
	}
	KUNIT_EXPECT_TRUE(test, skiff_limiter_lost(&sender.limiter, 900 * MTU, MTU, sender.now));
	KUNIT_EXPECT_LT(test, limiter_send(&sender, 20), 2000 / 6);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(cnps_slow_a_sender_until_they_end),
	KUNIT_CASE(no_flood_of_cnps_stops_it),
	KUNIT_CASE(only_a_large_waste_is_a_sign),
	{}
};

static struct kunit_suite skiff_limiter = { .name = "skiff_limiter", .test_cases = cases };
kunit_test_suite(skiff_limiter);
