// SPDX-License-Identifier: GPL-2.0
/* When an ACK waits for its ULP's reply. */
#include <kunit/test.h>

#include "transport/delack.h"

#define PROMPT	(SKIFF_DELACK_NS / 4)
#define SLOW	(SKIFF_DELACK_NS * 2)

struct ulp {
	struct skiff_delack delack;
	ktime_t now;
	u32 snd_nxt;
	u32 shared;	/* ACKs that have left with a reply */
	u32 missed;	/* ACKs that have waited in vain */
};

/* Take messages, and answer each after @delay_ns; or only after its ACK, if @needs_ack. */
static void ulp_serve(struct kunit *test, struct ulp *ulp, u32 count, u32 delay_ns, bool needs_ack)
{
	while (count--) {
		ktime_t deadline;

		skiff_delack_begin(&ulp->delack, ulp->snd_nxt, ulp->now);
		deadline = skiff_delack_deadline(&ulp->delack);
		if (deadline && (needs_ack || ulp->now + delay_ns > deadline)) {
			skiff_delack_miss(&ulp->delack);
			ulp->missed++;
			ulp->now = needs_ack ? deadline : ulp->now;
		} else if (deadline) {
			ulp->shared++;
		}
		ulp->now += delay_ns;
		KUNIT_ASSERT_FALSE(test, skiff_delack_has_reply(&ulp->delack, ulp->snd_nxt));
		KUNIT_ASSERT_TRUE(test, skiff_delack_has_reply(&ulp->delack, ++ulp->snd_nxt));
		skiff_delack_reply(&ulp->delack, ulp->now);
	}
}

static void prompt_replies_take_their_acks_along(struct kunit *test)
{
	struct ulp ulp = {};

	ulp_serve(test, &ulp, 100000, PROMPT, false);
	KUNIT_EXPECT_EQ(test, ulp.shared, 100000 - SKIFF_DELACK_STREAK);
}

static void slow_replies_delay_nothing(struct kunit *test)
{
	struct ulp ulp = {};

	ulp_serve(test, &ulp, 1000, SLOW, false);
	KUNIT_EXPECT_EQ(test, ulp.shared + ulp.missed, 0);
}

static void a_peer_that_needs_each_ack_seldom_waits(struct kunit *test)
{
	struct ulp ulp = {};

	ulp_serve(test, &ulp, 100000, PROMPT, true);
	KUNIT_EXPECT_LE(test, ulp.missed, 110);
}

static void pauses_between_long_runs_cost_little(struct kunit *test)
{
	struct ulp ulp = {};

	for (int run = 0; run < 100; run++) {
		ulp_serve(test, &ulp, 100, PROMPT, false);
		ulp_serve(test, &ulp, 1, SLOW, false);
	}
	KUNIT_EXPECT_EQ(test, ulp.shared, 100 * (100 - SKIFF_DELACK_STREAK));
}

static struct kunit_case cases[] = {
	KUNIT_CASE(prompt_replies_take_their_acks_along),
	KUNIT_CASE(slow_replies_delay_nothing),
	KUNIT_CASE(a_peer_that_needs_each_ack_seldom_waits),
	KUNIT_CASE(pauses_between_long_runs_cost_little),
	{}
};

static struct kunit_suite skiff_delack = { .name = "skiff_delack", .test_cases = cases };
kunit_test_suite(skiff_delack);
