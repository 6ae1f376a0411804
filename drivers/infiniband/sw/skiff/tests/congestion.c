// SPDX-License-Identifier: GPL-2.0
/* The congestion window and the round-trip time. */
#include "tests/random.h"
#include "transport/congestion.h"

#define MS	((ktime_t)NSEC_PER_MSEC)

enum cc_event { END, ACKED, ACKED_LIMITED, LOSS, MISSING, UNDO, TIMEOUT };

/* An event, with snd_una and snd_nxt after it, and the cwnd that it must leave. */
struct cc_step {
	enum cc_event event;
	u32 snd_una;
	u32 snd_nxt;
	u32 cwnd;
};

/* Each begins at PSN 0 with an MTU of 4096, and so with a cwnd of 32. */
static const struct cc_script {
	const char *name;
	struct cc_step steps[6];
} cc_scripts[] = {
	{ "slow start doubles", { { ACKED_LIMITED, 32, 32, 64 }, { ACKED_LIMITED, 96, 96, 128 } } },
	{ "an idle window stays", { { ACKED, 32, 32, 32 }, { ACKED, 64, 64, 32 } } },
	{ "up to the limit", { { ACKED_LIMITED, 400, 400, 432 }, { ACKED_LIMITED, 800, 800, 512 },
			       { ACKED_LIMITED, 1400, 1400, 512 } } },
	{ "one cut for each window", { { LOSS, 0, 32, 22 }, { LOSS, 31, 50, 22 },
				       { LOSS, 32, 50, 15 } } },
	{ "no growth in recovery, then one a window", {
		{ LOSS, 0, 32, 22 }, { ACKED_LIMITED, 31, 50, 22 }, { ACKED_LIMITED, 52, 60, 22 },
		{ ACKED_LIMITED, 53, 60, 23 } } },
	{ "a time-out restarts slow start", {
		{ TIMEOUT, 0, 32, 4 }, { ACKED_LIMITED, 32, 32, 22 },
		{ ACKED_LIMITED, 40, 40, 22 } } },
	{ "reordering is undone, once", {
		{ MISSING, 5, 32, 22 }, { UNDO, 6, 32, 22 }, { UNDO, 5, 32, 32 },
		{ UNDO, 5, 32, 32 } } },
	{ "a loss is not undone", { { LOSS, 5, 32, 22 }, { UNDO, 5, 32, 22 } } },
};

KUNIT_ARRAY_PARAM_DESC(cc, cc_scripts, name);

static void cc_apply(struct skiff_cc *cc, const struct cc_step *step, u32 acked, ktime_t now)
{
	if (step->event == ACKED_LIMITED)
		skiff_cc_limited(cc);
	if (step->event == ACKED || step->event == ACKED_LIMITED)
		skiff_cc_acked(cc, step->snd_una, acked, false, now);
	else if (step->event == LOSS)
		skiff_cc_loss(cc, step->snd_una, step->snd_nxt);
	else if (step->event == MISSING)
		skiff_cc_response_missing(cc, step->snd_una, step->snd_nxt);
	else if (step->event == UNDO)
		skiff_cc_undo(cc, step->snd_una);
	else
		skiff_cc_timeout(cc, step->snd_una, step->snd_nxt);
}

static void cwnd_follows_its_script(struct kunit *test)
{
	const struct cc_script *script = test->param_value;
	const struct cc_step *step;
	struct skiff_cc cc;
	u32 snd_una = 0;

	skiff_cc_init(&cc, 0, 12);
	for (step = script->steps; step->event; snd_una = step++->snd_una) {
		cc_apply(&cc, step, step->snd_una - snd_una, MS);
		KUNIT_ASSERT_EQ_MSG(test, skiff_cc_cwnd(&cc), step->cwnd, "step %td",
				    step - script->steps);
	}
}

static void cwnd_stays_within_its_bounds(struct kunit *test)
{
	struct rnd_state state = seeded();
	struct cc_step step = { .snd_una = U32_MAX - 5000 };
	struct skiff_cc cc;
	int round;

	skiff_cc_init(&cc, step.snd_una, 8);
	for (round = 0; round < 10 * ROUNDS; round++) {
		u32 before = skiff_cc_cwnd(&cc), acked = 0;

		step.event = below(&state, 8) ? ACKED_LIMITED : 1 + below(&state, TIMEOUT);
		if (step.event <= ACKED_LIMITED)
			acked = 1 + below(&state, before);
		step.snd_una += acked;
		step.snd_nxt = step.snd_una + before;
		cc_apply(&cc, &step, acked, round * MS);

		KUNIT_ASSERT_GE(test, skiff_cc_cwnd(&cc), SKIFF_MIN_CWND);
		KUNIT_ASSERT_LE(test, skiff_cc_cwnd(&cc), SKIFF_MAX_CWND);
		if (acked)
			KUNIT_ASSERT_LE(test, skiff_cc_cwnd(&cc) - before, acked);
		else if (step.event != UNDO)
			KUNIT_ASSERT_LE(test, skiff_cc_cwnd(&cc), before);
	}
}

static void pto_follows_the_round_trip(struct kunit *test)
{
	ktime_t now = MS;
	struct skiff_cc cc;
	u32 psn;

	skiff_cc_init(&cc, 0, 10);
	KUNIT_EXPECT_EQ(test, skiff_cc_pto(&cc), 20 * MS);
	for (psn = 0; psn < 100; psn++) {
		skiff_cc_time(&cc, psn, now);
		now += 8 * MS;
		skiff_cc_acked(&cc, psn + 1, 1, true, now);
	}
	KUNIT_EXPECT_EQ(test, skiff_cc_srtt(&cc), 8 * MS);
	KUNIT_EXPECT_EQ(test, skiff_cc_pto(&cc) / MS, 16);

	/* The answer to a retransmission is no sample. */
	skiff_cc_time(&cc, psn, now);
	skiff_cc_retransmitting(&cc);
	skiff_cc_probed(&cc, now);
	skiff_cc_acked(&cc, psn + 1, 1, true, now + 500 * MS);
	KUNIT_EXPECT_EQ(test, skiff_cc_srtt(&cc), 8 * MS);
	KUNIT_EXPECT_EQ(test, skiff_cc_pto(&cc) / MS, 32);

	for (psn = 0; psn < 100; psn++)
		skiff_cc_probed(&cc, now);
	KUNIT_EXPECT_EQ(test, skiff_cc_pto(&cc), NSEC_PER_SEC);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(cwnd_follows_its_script, cc_gen_params),
	KUNIT_CASE(cwnd_stays_within_its_bounds),
	KUNIT_CASE(pto_follows_the_round_trip),
	{}
};

static struct kunit_suite skiff_congestion = { .name = "skiff_congestion", .test_cases = cases };
kunit_test_suite(skiff_congestion);
