// SPDX-License-Identifier: GPL-2.0
/* Loss recovery: scripts of events, and a simulated peer on a random network. */
#include "tests/random.h"
#include "transport/recovery.h"

#define US		((ktime_t)NSEC_PER_USEC)
#define MS		((ktime_t)NSEC_PER_MSEC)
#define RD_ATOMICS	4

/* Time-out 14 lasts 134 ms. PSNs begin just before they wrap. */
#define FIRST_PSN	(U32_MAX - 4)

static void recovery_set_up(struct skiff_recovery *rec, struct skiff_rd_atomic *ring, u8 retry_cnt)
{
	const struct skiff_recovery_attr attr = { 14, retry_cnt, 1, RD_ATOMICS };

	*rec = (struct skiff_recovery) {};
	skiff_recovery_configure(rec, &attr, &ring);
	skiff_recovery_init(rec, FIRST_PSN, 10);
}

enum event {
	END,
	SEND,		/* a packets */
	RD,		/* a READ, for a responses */
	ACK,		/* of PSN a, counted from FIRST_PSN */
	NAK,		/* likewise; b is the result */
	RNR,		/* likewise, for 1 ms */
	RESPONSE,	/* likewise */
	WAIT,		/* a milliseconds; b is what then expires */
	FREEZE,		/* or, if a is 0, thaw */
	RESENDS,	/* check: b PSNs from a on, and nothing else; b may be 0 */
	BLOCKED,	/* check: nothing may be sent */
	UNA,		/* check: snd_una is a */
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
		{ SEND, 20 }, { NAK, 3 }, { RESENDS, 3, 1 }, { NAK, 4 }, { RESENDS, 4, 2 },
		{ NAK, 6 }, { RESENDS, 6, 4 } } },
	{ "duplicate and stale NAKs resend nothing", {
		{ SEND, 10 }, { NAK, 3 }, { RESENDS, 3, 1 }, { NAK, 3 }, { RESENDS }, { RD, 2 },
		{ SEND, 4 }, { ACK, 13 }, { RESENDS, 10, 2 }, { NAK, 12, -ESTALE }, { RESENDS } } },
	{ "a lost ACK costs one probe", {
		{ SEND, 5 }, { WAIT, 19, SKIFF_EXPIRED_NOTHING }, { WAIT, 1, SKIFF_EXPIRED_PROBE },
		{ RESENDS, 0, 1 }, { ACK, 4 }, { RESENDS }, { UNA, 5 } } },
	{ "a lost tail is probed for, and resent", {
		{ SEND, 5 }, { ACK, 1 }, { WAIT, 20, SKIFF_EXPIRED_PROBE }, { RESENDS, 2, 1 },
		{ ACK, 2 }, { RESENDS, 3, 2 } } },
	{ "only time-outs spend retries", {
		{ SEND, 1 }, { WAIT, 20, SKIFF_EXPIRED_PROBE }, { WAIT, 40, SKIFF_EXPIRED_PROBE },
		{ WAIT, 75, SKIFF_EXPIRED_TIMEOUT }, { RESENDS, 0, 1 },
		{ WAIT, 135, SKIFF_EXPIRED_RETRIES } } },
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
	{ "an ACK does not finish a READ", {
		{ RD, 2 }, { SEND, 1 }, { ACK, 2 }, { UNA, 0 }, { RESENDS, 0, 2 },
		{ RESPONSE, 0 }, { RESPONSE, 1 }, { UNA, 3 } } },
	{ "a READ that may be lost is asked for whole", {
		{ RD, 6 }, { WAIT, 20, SKIFF_EXPIRED_PROBE }, { RESENDS, 0, 6 } } },
};

KUNIT_ARRAY_PARAM_DESC(script, scripts, name);

/* Returns what the step's b is compared with. */
static int recovery_step(struct kunit *test, struct skiff_recovery *rec, const struct step *step,
			 ktime_t *now)
{
	u32 psn = FIRST_PSN + step->a;
	struct skiff_rtx rtx;

	if (step->event >= NAK && step->event <= RESPONSE)
		skiff_recovery_executed(rec, psn, *now);

	switch (step->event) {
	case SEND:
		skiff_recovery_queue(rec, step->a);
		skiff_recovery_sent(rec, step->a, true, *now);
		return 0;
	case RD:
		skiff_recovery_queue(rec, step->a);
		skiff_recovery_rd_sent(rec, step->a, *now);
		return 0;
	case ACK:
		skiff_recovery_ack(rec, psn, *now);
		return 0;
	case NAK:
		return skiff_recovery_seq_nak(rec, psn);
	case RNR:
		return skiff_recovery_rnr_nak(rec, psn, 1000, *now);
	case RESPONSE:
		skiff_recovery_response(rec, psn, 1, true, *now);
		return 0;
	case WAIT:
		*now += step->a * MS;
		return skiff_recovery_expire(rec, *now);
	case FREEZE:
		skiff_recovery_freeze(rec, step->a, *now);
		return 0;
	case RESENDS:
		for (; !skiff_recovery_next_rtx(rec, &rtx); psn += rtx.psns) {
			KUNIT_ASSERT_EQ(test, rtx.psn, psn);
			skiff_recovery_resent(rec, &rtx);
		}
		return psn - FIRST_PSN - step->a;
	case BLOCKED:
		return skiff_recovery_next_rtx(rec, &rtx) + EBUSY;
	default:
		return skiff_recovery_snd_una(rec) - psn;
	}
}

static void recovery_follows_its_script(struct kunit *test)
{
	const struct script *script = test->param_value;
	struct skiff_rd_atomic ring[RD_ATOMICS];
	struct skiff_recovery rec;
	const struct step *step;
	ktime_t now = MS;

	recovery_set_up(&rec, ring, 1);
	for (step = script->steps; step->event; step++)
		KUNIT_ASSERT_EQ_MSG(test, recovery_step(test, &rec, step, &now), step->b,
				    "step %td", step - script->steps);
}

#define SIM_PSNS	3000
#define SIM_PACKETS	4096

/* PSNs are counted from FIRST_PSN. */
struct sim_packet {
	enum event event;	/* SEND or RD to the responder; ACK, NAK or RESPONSE from it */
	u32 psn;
	u32 psns;		/* for a SEND, whether it asks for an ACK */
};

static const struct network {
	const char *name;
	u32 loss, duplication, reordering;	/* in thousandths */
	bool go_back_n;
} networks[] = {
	{ "clean" },
	{ "loss", 30 },
	{ "loss, with a go-back-N peer", 30, .go_back_n = true },
	{ "duplication", 0, 100 },
	{ "reordering", 0, 0, 100 },
	{ "everything", 80, 50, 50 },
	{ "everything, with a go-back-N peer", 50, 50, 50, true },
};

KUNIT_ARRAY_PARAM_DESC(network, networks, name);

struct sim {
	struct kunit *test;
	const struct network *network;
	struct rnd_state random;
	ktime_t now;
	struct sim_packet wire[SIM_PACKETS];
	u32 wire_head, wire_tail;

	struct skiff_recovery rec;
	struct skiff_rd_atomic ring[RD_ATOMICS];
	u16 wqe_end[SIM_PSNS];		/* of the WQE that has each PSN */
	bool is_read[SIM_PSNS];
	bool placed[SIM_PSNS];
	u32 retransmits;

	u32 epsn;
	bool nak_sent;
	struct sim_packet kept[SIM_PSNS];
};

static void sim_transmit(struct sim *sim, enum event event, u32 psn, u32 psns)
{
	int copies = 1 + (below(&sim->random, 1000) < sim->network->duplication);

	if (below(&sim->random, 1000) < sim->network->loss)
		return;

	while (copies-- && sim->wire_tail - sim->wire_head < SIM_PACKETS) {
		u32 at = sim->wire_tail++, ahead = at - below(&sim->random,
							      at - sim->wire_head + 1);

		sim->wire[at % SIM_PACKETS] = (struct sim_packet) { event, psn, psns };
		if (below(&sim->random, 1000) < sim->network->reordering)
			swap(sim->wire[at % SIM_PACKETS], sim->wire[ahead % SIM_PACKETS]);
	}
}

static void sim_send(struct sim *sim)
{
	struct skiff_recovery *rec = &sim->rec;
	struct skiff_rtx rtx;
	u32 psn, psns, i;
	bool ack_req;
	int err;

	for (; !(err = skiff_recovery_next_rtx(rec, &rtx)); sim->retransmits++) {
		KUNIT_ASSERT_TRUE(sim->test,
				  skiff_recovery_is_outstanding(rec, rtx.psn + rtx.psns - 1));
		psn = rtx.psn - FIRST_PSN;
		sim_transmit(sim, sim->is_read[psn] ? RD : SEND, psn,
			     sim->is_read[psn] ? rtx.psns : rtx.ack_req);
		skiff_recovery_resent(rec, &rtx);
	}

	while (err == -ENOENT && (psn = skiff_recovery_snd_nxt(rec) - FIRST_PSN) < SIM_PSNS) {
		if (!skiff_recovery_unsent(rec))
			skiff_recovery_queue(rec, sim->wqe_end[psn] - psn);
		psns = sim->is_read[psn] ? skiff_recovery_rd_quota(rec) :
					   skiff_recovery_quota(rec, &ack_req);
		if (!psns)
			return;

		if (sim->is_read[psn]) {
			sim_transmit(sim, RD, psn, psns);
			skiff_recovery_rd_sent(rec, psns, sim->now);
		} else {
			ack_req |= psn + psns == sim->wqe_end[psn];
			for (i = 1; i <= psns; i++)
				sim_transmit(sim, SEND, psn + i - 1, ack_req && i == psns);
			skiff_recovery_sent(rec, psns, ack_req, sim->now);
		}
		KUNIT_ASSERT_LE(sim->test,
				skiff_recovery_snd_nxt(rec) - skiff_recovery_snd_una(rec),
				skiff_cc_cwnd(skiff_recovery_cc(rec)));
		KUNIT_ASSERT_LE(sim->test, skiff_recovery_rd_outstanding(rec), RD_ATOMICS);
	}
}

static void sim_answer(struct sim *sim, struct sim_packet request)
{
	u32 i;

	if (request.event == SEND && request.psns)
		sim_transmit(sim, ACK, sim->epsn - 1, 1);
	for (i = 0; request.event == RD && i < request.psns; i++)
		sim_transmit(sim, RESPONSE, request.psn + i, 1);
}

static void sim_respond(struct sim *sim, struct sim_packet request)
{
	bool gap = request.psn > sim->epsn;
	u32 psn;

	if (request.psn < sim->epsn)
		return sim_answer(sim, request);
	if (!gap || !sim->network->go_back_n)
		sim->kept[request.psn] = request;

	while (sim->epsn < SIM_PSNS && sim->kept[sim->epsn].event) {
		request = sim->kept[sim->epsn];
		sim->epsn += request.event == RD ? request.psns : 1;
		sim->nak_sent = false;
		sim_answer(sim, request);
	}
	for (psn = sim->epsn; psn < min(sim->epsn + SKIFF_MAX_CWND, SIM_PSNS) && !gap; psn++)
		gap = sim->kept[psn].event;
	if (gap && !sim->nak_sent)
		sim_transmit(sim, NAK, sim->epsn, 1);
	sim->nak_sent |= gap;
}

static void sim_receive(struct sim *sim, struct sim_packet answer)
{
	struct skiff_recovery *rec = &sim->rec;
	u32 psn = FIRST_PSN + answer.psn;
	bool placed;

	if (!skiff_recovery_is_outstanding(rec, psn)) {
		if (answer.event == RESPONSE)
			skiff_recovery_old_response(rec, psn, sim->now);
		return;
	}
	if (answer.event == ACK)
		return skiff_recovery_ack(rec, psn, sim->now);

	skiff_recovery_executed(rec, psn, sim->now);
	if (answer.event == NAK) {
		skiff_recovery_seq_nak(rec, psn);
		return;
	}

	/* As the requester does: only for the oldest WQE, and only once. */
	KUNIT_ASSERT_EQ(sim->test, skiff_recovery_is_placed(rec, psn), sim->placed[answer.psn]);
	placed = !sim->placed[answer.psn] &&
		 sim->wqe_end[answer.psn] == sim->wqe_end[skiff_recovery_snd_una(rec) - FIRST_PSN];
	sim->placed[answer.psn] |= placed;
	skiff_recovery_response(rec, psn, 1, placed, sim->now);
}

/* All is done in the end, and nothing is taken for done before it is. */
static void recovery_delivers(struct kunit *test)
{
	struct sim *sim = kunit_kzalloc(test, sizeof(*sim), GFP_KERNEL);
	u32 psn, end, done = 0;

	KUNIT_ASSERT_NOT_NULL(test, sim);
	sim->test = test;
	sim->network = test->param_value;
	sim->random = seeded();
	sim->now = MS;
	recovery_set_up(&sim->rec, sim->ring, 7);
	for (psn = 0; psn < SIM_PSNS;) {
		bool is_read = below(&sim->random, 2);

		end = psn + 1 + below(&sim->random, below(&sim->random, 4) ? 4 : 150);
		for (end = min(end, SIM_PSNS); psn < end; psn++) {
			sim->wqe_end[psn] = end;
			sim->is_read[psn] = is_read;
		}
	}

	while (done < SIM_PSNS) {
		sim_send(sim);
		if (sim->wire_head != sim->wire_tail) {
			struct sim_packet packet = sim->wire[sim->wire_head++ % SIM_PACKETS];

			sim->now += US;
			(packet.event <= RD ? sim_respond : sim_receive)(sim, packet);
		} else {
			/* Whatever is outstanding is being watched. */
			sim->now = skiff_recovery_deadline(&sim->rec);
			KUNIT_ASSERT_NE(test, sim->now, 0);
		}
		KUNIT_ASSERT_NE(test, skiff_recovery_expire(&sim->rec, sim->now),
				SKIFF_EXPIRED_RETRIES);

		end = skiff_recovery_snd_una(&sim->rec) - FIRST_PSN;
		KUNIT_ASSERT_GE(test, end, done);
		KUNIT_ASSERT_LE(test, end, sim->epsn);
		for (; done < end; done++)
			KUNIT_ASSERT_EQ(test, sim->placed[done], sim->is_read[done]);
	}

	KUNIT_EXPECT_EQ(test, skiff_recovery_deadline(&sim->rec), 0);
	if (sim->network->loss)
		KUNIT_EXPECT_GT(test, sim->retransmits, 0);
	else if (!sim->network->reordering && !sim->network->duplication)
		KUNIT_EXPECT_EQ(test, sim->retransmits, 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(recovery_follows_its_script, script_gen_params),
	KUNIT_CASE_PARAM(recovery_delivers, network_gen_params),
	{}
};

static struct kunit_suite skiff_recovery = { .name = "skiff_recovery", .test_cases = cases };
kunit_test_suite(skiff_recovery);
