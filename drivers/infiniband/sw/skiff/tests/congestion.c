// SPDX-License-Identifier: GPL-2.0
/* The congestion window and the round-trip time. */
#include "tests/random.h"
#include "transport/congestion.h"

#define MS	((ktime_t)NSEC_PER_MSEC)

enum cc_event { END, ACKED, ACKED_LIMITED, LOSS, UNDO, RESTART, SAMPLE, WAIT };

/*
 * An event, with snd_una and snd_nxt after it, and the cwnd that it must leave. For SAMPLE
 * and WAIT, snd_nxt is a number of milliseconds.
 */
struct cc_step {
	enum cc_event event;
	u32 snd_una;
	u32 snd_nxt;
	u32 cwnd;
};

/* Each begins at PSN 0, with a cwnd of 32. */
static const struct cc_script {
	const char *name;
	struct cc_step steps[10];
} cc_scripts[] = {
	{ "slow start doubles", { { ACKED_LIMITED, 32, 32, 64 }, { ACKED_LIMITED, 96, 96, 128 } } },
	{ "an idle window stays", { { ACKED, 32, 32, 32 }, { ACKED, 64, 64, 32 } } },
	{ "a short path has a limit", {
		{ ACKED_LIMITED, 400, 400, 432 }, { ACKED_LIMITED, 800, 800, 512 },
		{ ACKED_LIMITED, 1400, 1400, 512 } } },
	{ "a long one has a higher", {
		{ SAMPLE, 0, 10, 32 }, { ACKED_LIMITED, 9000, 9000, 9032 },
		{ ACKED_LIMITED, 18000, 18000, SKIFF_MAX_CWND } } },
	{ "a queue slows slow start, and soon ends it", {
		{ SAMPLE, 0, 10, 32 }, { ACKED_LIMITED, 32, 32, 64 }, { SAMPLE, 32, 14, 64 },
		{ ACKED_LIMITED, 96, 96, 80 }, { ACKED_LIMITED, 999, 999, 192 },
		{ ACKED_LIMITED, 1191, 1191, 193 } } },
	{ "one cut for each window, by half in slow start", {
		{ LOSS, 0, 32, 16 }, { LOSS, 31, 50, 16 }, { LOSS, 32, 50, 11 } } },
	{ "no growth in recovery, then Reno's", {
		{ LOSS, 0, 32, 16 }, { ACKED_LIMITED, 31, 50, 16 },
		{ ACKED_LIMITED, 47, 60, 17 } } },
	{ "in time, CUBIC's", {
		{ LOSS, 0, 32, 16 }, { ACKED_LIMITED, 32, 50, 17 }, { WAIT, 32, 5000, 17 },
		{ ACKED_LIMITED, 49, 70, 26 } } },
	{ "random losses leave four PSNs", {
		{ LOSS, 0, 0, 16 }, { LOSS, 0, 0, 11 }, { LOSS, 0, 0, 7 }, { LOSS, 0, 0, 5 },
		{ LOSS, 0, 0, 4 }, { LOSS, 0, 0, 4 } } },
	{ "those behind a queue leave fewer", {
		{ SAMPLE, 0, 1, 32 }, { SAMPLE, 0, 3, 32 }, { LOSS, 0, 0, 16 }, { LOSS, 0, 0, 11 },
		{ LOSS, 0, 0, 7 }, { LOSS, 0, 0, 5 }, { LOSS, 0, 0, 3 }, { LOSS, 0, 0, 2 },
		{ LOSS, 0, 0, 1 } } },
	{ "lost probes restart slow start", {
		{ LOSS, 0, 32, 16 }, { RESTART, 0, 32, 2 }, { ACKED_LIMITED, 32, 32, 16 } } },
	{ "a cut is undone, and slow start goes on", {
		{ LOSS, 5, 32, 16 }, { UNDO, 6, 32, 32 }, { ACKED_LIMITED, 16, 32, 42 } } },
	{ "but not after a second loss", {
		{ LOSS, 5, 32, 16 }, { LOSS, 6, 32, 16 }, { UNDO, 7, 32, 16 } } },
};

KUNIT_ARRAY_PARAM_DESC(cc, cc_scripts, name);

struct cc_state {
	struct skiff_cc cc;
	struct skiff_rtt rtt;
	ktime_t now;
};

static void rtt_measure(struct skiff_rtt *rtt, ktime_t *now, ktime_t sample)
{
	skiff_rtt_time(rtt, 0, 0, *now);
	*now += sample;
	skiff_rtt_sample(rtt, 1, true, *now);
}

static void cc_apply(struct cc_state *state, const struct cc_step *step, u32 acked)
{
	struct skiff_rtt *rtt = &state->rtt;
	struct skiff_cc *cc = &state->cc;

	if (step->event == ACKED_LIMITED)
		skiff_cc_limited(cc);
	if (step->event == ACKED || step->event == ACKED_LIMITED) {
		skiff_cc_acked(cc, rtt, step->snd_una, acked, state->now);
	} else if (step->event == LOSS) {
		skiff_cc_loss(cc, rtt, step->snd_una, step->snd_nxt);
	} else if (step->event == UNDO) {
		skiff_cc_undo(cc, rtt, step->snd_una);
	} else if (step->event == RESTART) {
		skiff_cc_restart(cc, rtt);
	} else if (step->event == SAMPLE) {
		rtt_measure(rtt, &state->now, step->snd_nxt * MS);
		skiff_cc_sampled(cc, rtt, false);
	} else {
		state->now += step->snd_nxt * MS;
	}
}

static void cwnd_follows_its_script(struct kunit *test)
{
	const struct cc_script *script = test->param_value;
	struct cc_state state = { .now = MS };
	const struct cc_step *step;
	u32 snd_una = 0;

	skiff_cc_init(&state.cc, 0, 32);
	for (step = script->steps; step->event; snd_una = step++->snd_una) {
		cc_apply(&state, step, step->snd_una - snd_una);
		KUNIT_ASSERT_EQ_MSG(test, skiff_cc_cwnd(&state.cc), step->cwnd, "step %td",
				    step - script->steps);
	}
}

static void cwnd_stays_within_its_bounds(struct kunit *test)
{
	struct cc_step step = { .snd_una = U32_MAX - 5000 };
	struct cc_state state = { .now = MS };
	struct rnd_state random = seeded();
	int round;

	skiff_cc_init(&state.cc, step.snd_una, 128);
	for (round = 0; round < 10 * ROUNDS; round++) {
		u32 before = skiff_cc_cwnd(&state.cc), acked = 0, after;

		step.event = below(&random, 8) ? ACKED_LIMITED : 1 + below(&random, WAIT);
		if (step.event <= ACKED_LIMITED)
			acked = 1 + below(&random, before);
		step.snd_una += acked;
		step.snd_nxt = step.snd_una + before;
		if (step.event >= SAMPLE)
			step.snd_nxt = 1 + below(&random, step.event == WAIT ? 200000 : 300);
		cc_apply(&state, &step, acked);

		after = skiff_cc_cwnd(&state.cc);
		KUNIT_ASSERT_GE(test, after, 1);
		KUNIT_ASSERT_LE(test, after, SKIFF_MAX_CWND);
		if (acked)
			KUNIT_ASSERT_LE(test, after - before, acked + 1);
		else if (step.event != UNDO)
			KUNIT_ASSERT_LE(test, after, before);
	}
}

static void pto_follows_the_round_trip(struct kunit *test)
{
	struct skiff_rtt rtt = {};
	ktime_t now = MS;
	int i;

	KUNIT_EXPECT_EQ(test, skiff_rtt_pto(&rtt, true), 20 * MS);
	for (i = 0; i < 100; i++)
		rtt_measure(&rtt, &now, 8 * MS);
	KUNIT_EXPECT_EQ(test, skiff_rtt_srtt(&rtt), 8 * MS);
	KUNIT_EXPECT_EQ(test, (u32)skiff_rtt_pto(&rtt, true) / (u32)MS, 16);

	/* The answer to a retransmission is no sample. */
	skiff_rtt_time(&rtt, 0, 0, now);
	skiff_rtt_forget(&rtt, 1);
	skiff_rtt_back_off(&rtt);
	KUNIT_EXPECT_EQ(test, skiff_rtt_has_sample(&rtt, 1), false);
	KUNIT_EXPECT_EQ(test, (u32)skiff_rtt_pto(&rtt, true) / (u32)MS, 32);

	for (i = 0; i < 100; i++)
		skiff_rtt_back_off(&rtt);
	KUNIT_EXPECT_EQ(test, skiff_rtt_pto(&rtt, true), 2 * NSEC_PER_SEC);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(cwnd_follows_its_script, cc_gen_params),
	KUNIT_CASE(cwnd_stays_within_its_bounds),
	KUNIT_CASE(pto_follows_the_round_trip),
	{}
};

static struct kunit_suite skiff_congestion = { .name = "skiff_congestion", .test_cases = cases };
kunit_test_suite(skiff_congestion);
