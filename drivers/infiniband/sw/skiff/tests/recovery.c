// SPDX-License-Identifier: GPL-2.0
/* Loss recovery: scripts of events. paths.c has whole networks. */
#include "tests/random.h"
#include "transport/recovery.h"

#define MS		((ktime_t)NSEC_PER_MSEC)
#define RD_ATOMICS	4
#define INITIAL_CWND	64

/* Time-out 14 lasts 134 ms. PSNs begin just before they wrap. */
#define FIRST_PSN	(U32_MAX - 4)

enum event {
	END,
	SEND,		/* a packets */
	RD,		/* a READ, for a responses */
	ACK,		/* of PSN a, counted from FIRST_PSN */
	NAK,		/* likewise; b is the result */
	RNR,		/* likewise, for 1 ms */
	RESPONSE,	/* likewise; an early one is held until it is due */
	DUPLICATE,	/* a response that has come before */
	WAIT,		/* a milliseconds; b is what then expires */
	FREEZE,		/* or, if a is 0, thaw */
	RESENDS,	/* check: b PSNs from a on, and nothing else; b may be 0 */
	PROBES,		/* check: PSN a, and then b PSNs on another, and nothing else */
	BLOCKED,	/* check: nothing may be sent */
	UNA,		/* check: snd_una is a */
	CWND,		/* check: cwnd is a */
	LEARN,		/* a lone packet before PSN 0 takes a milliseconds */
};

static const struct script {
	const char *name;
	struct step {
		enum event event;
		int a, b;
	} steps[16];
} scripts[] = {
	{ "one loss resends one packet", {
		{ SEND, 10 }, { NAK, 3 }, { RESENDS, 3, 1 }, { ACK, 9 }, { RESENDS }, { UNA, 10 },
		{ WAIT, 5000, SKIFF_EXPIRED_NOTHING } } },
	{ "a go-back-N peer is recognised, and remembered", {
		{ SEND, 10 }, { NAK, 3 }, { RESENDS, 3, 1 }, { ACK, 3 }, { RESENDS, 4, 6 },
		{ ACK, 9 }, { SEND, 10 }, { NAK, 12 }, { RESENDS, 12, 8 } } },
	{ "a burst of losses is resent ever faster", {
		{ SEND, 30 }, { NAK, 3 }, { RESENDS, 3, 1 }, { NAK, 4 }, { RESENDS, 4, 4 },
		{ NAK, 8 }, { RESENDS, 8, 16 } } },
	{ "a repeated NAK shows that the retransmission is lost", {
		{ LEARN, 1 }, { SEND, 10 }, { NAK, 3 }, { RESENDS, 3, 1 }, { NAK, 3 }, { RESENDS },
		{ WAIT, 1 }, { NAK, 3 }, { RESENDS, 3, 1 } } },
	{ "a gap that closes too soon was reordering, and the next one gets time", {
		{ LEARN, 1 }, { SEND, 10 }, { NAK, 3 }, { RESENDS, 3, 1 }, { CWND, 32 }, { ACK, 9 },
		{ CWND, 64 }, { SEND, 10 }, { NAK, 12 }, { RESENDS }, { WAIT, 1 },
		{ RESENDS, 12, 1 } } },
	{ "duplicate and stale NAKs resend nothing", {
		{ LEARN, 1 }, { SEND, 10 }, { NAK, 3 }, { RESENDS, 3, 1 }, { NAK, 3 }, { RESENDS },
		{ WAIT, 1 }, { RD, 2 }, { SEND, 4 }, { ACK, 13 }, { RESENDS, 10, 2 },
		{ NAK, 12, -ESTALE }, { RESENDS } } },
	{ "a lost ACK costs one probe", {
		{ SEND, 5 }, { WAIT, 19, SKIFF_EXPIRED_NOTHING }, { WAIT, 1, SKIFF_EXPIRED_PROBE },
		{ PROBES, 0, 4 }, { ACK, 4 }, { RESENDS }, { UNA, 5 }, { CWND, 64 } } },
	{ "a lost tail is probed for, and resent", {
		{ SEND, 9 }, { ACK, 1 }, { WAIT, 20, SKIFF_EXPIRED_PROBE }, { PROBES, 2, 6 },
		{ ACK, 2 }, { RESENDS }, { NAK, 3 }, { RESENDS, 3, 6 } } },
	{ "late ACKs after a probe cost nothing more", {
		{ LEARN, 1 }, { SEND, 32 }, { WAIT, 3, SKIFF_EXPIRED_PROBE }, { PROBES, 0, 31 },
		{ WAIT, 1 }, { ACK, 0 }, { RESENDS }, { ACK, 1 }, { RESENDS }, { ACK, 31 },
		{ CWND, 64 } } },
	{ "a backed-off probe time-out lasts until there is a sample", {
		{ SEND, 1 }, { WAIT, 20, SKIFF_EXPIRED_PROBE }, { RESENDS, 0, 1 }, { WAIT, 10 },
		{ ACK, 0 }, { SEND, 1 }, { WAIT, 30, SKIFF_EXPIRED_NOTHING }, { ACK, 1 },
		{ SEND, 1 }, { WAIT, 60, SKIFF_EXPIRED_NOTHING } } },
	{ "only time-outs spend retries", {
		{ SEND, 1 }, { WAIT, 20, SKIFF_EXPIRED_PROBE }, { WAIT, 60, SKIFF_EXPIRED_PROBE },
		{ WAIT, 122, SKIFF_EXPIRED_TIMEOUT }, { RESENDS, 0, 1 },
		{ WAIT, 202, SKIFF_EXPIRED_RETRIES } } },
	{ "progress restores retries", {
		{ SEND, 2 }, { WAIT, 135, SKIFF_EXPIRED_TIMEOUT }, { ACK, 0 },
		{ WAIT, 135, SKIFF_EXPIRED_TIMEOUT } } },
	{ "waiting for the NIC does not count", {
		{ SEND, 1 }, { WAIT, 15 }, { FREEZE, 1 }, { WAIT, 5000, SKIFF_EXPIRED_NOTHING },
		{ FREEZE, 0 }, { WAIT, 4, SKIFF_EXPIRED_NOTHING },
		{ WAIT, 1, SKIFF_EXPIRED_PROBE } } },
	{ "an RNR NAK stops everything for its delay", {
		{ SEND, 4 }, { RNR, 1 }, { BLOCKED }, { RNR, 1 }, { WAIT, 1, SKIFF_EXPIRED_RNR },
		{ RESENDS, 1, 1 }, { ACK, 1 }, { RESENDS, 2, 2 } } },
	{ "RNR retries run out", {
		{ SEND, 1 }, { RNR, 0 }, { WAIT, 1, SKIFF_EXPIRED_RNR }, { RESENDS, 0, 1 },
		{ RNR, 0, -ETIMEDOUT } } },
	{ "only a missing response is asked for again", {
		{ RD, 4 }, { RESPONSE, 0 }, { RESPONSE, 2 }, { RESENDS, 1, 1 }, { RESPONSE, 3 },
		{ RESENDS }, { UNA, 1 }, { RESPONSE, 1 }, { UNA, 4 } } },
	{ "a peer that ignores such a READ is asked for all the rest, from then on", {
		{ LEARN, 1 }, { RD, 4 }, { RESPONSE, 1 }, { RESENDS, 0, 1 },
		{ WAIT, 4, SKIFF_EXPIRED_PROBE }, { RESENDS, 0, 4 }, { WAIT, 1 }, { RESPONSE, 0 },
		{ RESPONSE, 2 }, { RESPONSE, 3 }, { RD, 4 }, { RESPONSE, 5 }, { RESENDS, 4, 4 } } },
	{ "a response that comes late takes its cut back, after another", {
		{ LEARN, 1 }, { RD, 4 }, { RESPONSE, 1 }, { RESENDS, 0, 1 }, { WAIT, 1 },
		{ RESPONSE, 0 }, { RESPONSE, 2 }, { RESPONSE, 3 }, { RD, 4 }, { RESPONSE, 5 },
		{ CWND, 22 }, { DUPLICATE, 0 }, { CWND, 31 } } },
	{ "an ACK does not finish a READ", {
		{ RD, 2 }, { SEND, 1 }, { ACK, 2 }, { UNA, 0 }, { RESENDS, 0, 2 },
		{ RESPONSE, 0 }, { RESPONSE, 1 }, { UNA, 3 } } },
	{ "a READ that may be lost is asked for whole", {
		{ RD, 6 }, { WAIT, 20, SKIFF_EXPIRED_PROBE }, { RESENDS, 0, 6 } } },
};

KUNIT_ARRAY_PARAM_DESC(script, scripts, name);

struct player {
	struct skiff_recovery rec;
	struct skiff_rd_atomic ring[RD_ATOMICS];
	struct skiff_peer peer;
	u64 held;	/* a bit for each early response */
	ktime_t now;
};

static void recovery_respond(struct player *player, u32 index)
{
	struct skiff_recovery *rec = &player->rec;

	if (FIRST_PSN + index == skiff_recovery_snd_una(rec) ||
	    skiff_recovery_early_response(rec, FIRST_PSN + index, true, player->now))
		player->held |= BIT_ULL(index);
	while (player->held & BIT_ULL(skiff_recovery_snd_una(rec) - FIRST_PSN)) {
		player->held &= player->held - 1;
		skiff_recovery_response(rec, 1, player->now);
	}
	skiff_recovery_holding(rec, player->held,
			       player->held ? FIRST_PSN + __ffs64(player->held) : 0, player->now);
}

/* Returns what the step's b is compared with. */
static int recovery_step(struct kunit *test, struct player *player, const struct step *step)
{
	struct skiff_recovery *rec = &player->rec;
	u32 psn = FIRST_PSN + step->a;
	ktime_t now = player->now;
	struct skiff_rtx rtx;

	if (step->event >= NAK && step->event <= RESPONSE)
		skiff_recovery_executed(rec, psn, now);

	switch (step->event) {
	case LEARN:
		skiff_recovery_init(rec, FIRST_PSN - 1, INITIAL_CWND);
		skiff_recovery_queue(rec, 1);
		skiff_recovery_sent(rec, 1, true, now);
		player->now += step->a * MS;
		skiff_recovery_ack(rec, FIRST_PSN - 1, player->now);
		return 0;
	case SEND:
		skiff_recovery_queue(rec, step->a);
		skiff_recovery_sent(rec, step->a, true, now);
		return 0;
	case RD:
		skiff_recovery_queue(rec, step->a);
		skiff_recovery_rd_sent(rec, step->a, now);
		return 0;
	case ACK:
		skiff_recovery_ack(rec, psn, now);
		return 0;
	case NAK:
		return skiff_recovery_seq_nak(rec, psn, now);
	case RNR:
		return skiff_recovery_rnr_nak(rec, psn, 1000, now);
	case RESPONSE:
		recovery_respond(player, step->a);
		return 0;
	case DUPLICATE:
		skiff_recovery_duplicate(rec, psn, true, now);
		return 0;
	case WAIT:
		player->now += step->a * MS;
		return skiff_recovery_expire(rec, player->now);
	case FREEZE:
		skiff_recovery_freeze(rec, step->a, now);
		return 0;
	case RESENDS:
	case PROBES:
		for (; !skiff_recovery_next_rtx(rec, &rtx, now); psn = rtx.psn + rtx.psns) {
			if (step->event == RESENDS || rtx.begins)
				KUNIT_ASSERT_EQ(test, rtx.psn, psn);
			skiff_recovery_resent(rec, &rtx, now);
		}
		return psn - FIRST_PSN - step->a - (step->event == PROBES);
	case BLOCKED:
		return skiff_recovery_next_rtx(rec, &rtx, now) + EBUSY;
	case CWND:
		return skiff_cc_cwnd(skiff_recovery_cc(rec)) - step->a;
	default:
		return skiff_recovery_snd_una(rec) - psn;
	}
}

static void player_init(struct player *player, u8 retry_cnt)
{
	const struct skiff_recovery_attr attr = { 14, retry_cnt, 1, RD_ATOMICS };
	struct skiff_rd_atomic *ring = player->ring;

	*player = (struct player) { .now = MS };
	skiff_peer_init(&player->peer);
	skiff_recovery_configure(&player->rec, &attr, &ring);
	skiff_recovery_init(&player->rec, FIRST_PSN, INITIAL_CWND);
	skiff_recovery_join(&player->rec, &player->peer, NULL);
}

static void recovery_follows_its_script(struct kunit *test)
{
	const struct script *script = test->param_value;
	const struct step *step;
	struct player player;

	player_init(&player, 1);
	for (step = script->steps; step->event; step++)
		KUNIT_ASSERT_EQ_MSG(test, recovery_step(test, &player, step), step->b, "step %td",
				    step - script->steps);
}

/* Returns how often it is sent again before its ACK comes. */
static u32 player_send_alone(struct player *player, ktime_t round_trip)
{
	struct skiff_recovery *rec = &player->rec;
	ktime_t ack_at = player->now + round_trip;
	u32 psn = skiff_recovery_queue(rec, 1), resent = 0;
	struct skiff_rtx rtx;

	skiff_recovery_sent(rec, 1, true, player->now);
	while ((player->now = min(skiff_recovery_deadline(rec), ack_at)) < ack_at) {
		if (skiff_recovery_expire(rec, player->now) == SKIFF_EXPIRED_RETRIES)
			return U8_MAX;
		for (; !skiff_recovery_next_rtx(rec, &rtx, player->now); resent++)
			skiff_recovery_resent(rec, &rtx, player->now);
	}
	skiff_recovery_ack(rec, psn, ack_at);
	return resent;
}

static void lone_sends_learn_a_round_trip_below_the_timeout(struct kunit *test)
{
	struct player player;

	for (int ms = 1; ms * MS < 2 * (4096LL << 14); ms++) {
		u32 resent = 0;

		player_init(&player, 7);
		for (int i = 0; i < 50; i++)
			resent += player_send_alone(&player, ms * MS);
		KUNIT_EXPECT_LE_MSG(test, resent, 3, "%d ms", ms);
	}
}

/* The peer's CPU is away for the time of several probes, again and again. */
static void late_acks_make_no_crowd(struct kunit *test)
{
	struct player player;
	struct skiff_recovery *rec = &player.rec;

	player_init(&player, 7);
	for (int i = 0; i < 8; i++) {
		for (int quick = 0; quick < 8; quick++)
			player_send_alone(&player, 3 * MS);
		KUNIT_ASSERT_GE(test, player_send_alone(&player, 60 * MS), 2);
		skiff_recovery_duplicate(rec, skiff_recovery_snd_una(rec) - 1, false, player.now);
		KUNIT_ASSERT_EQ(test, player.peer.ensemble.cwnd, 0);
	}
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(recovery_follows_its_script, script_gen_params),
	KUNIT_CASE(lone_sends_learn_a_round_trip_below_the_timeout),
	KUNIT_CASE(late_acks_make_no_crowd),
	{}
};

static struct kunit_suite skiff_recovery = { .name = "skiff_recovery", .test_cases = cases };
kunit_test_suite(skiff_recovery);
