// SPDX-License-Identifier: GPL-2.0
/*
 * Loss recovery and congestion control, on simulated paths with a simulated responder.
 *
 * On every path, nothing may be taken for done before it is, and no connection may break.
 * The table also says how much of the bottleneck must carry new data. Time is simulated and
 * the faults are seeded, so each figure repeats.
 */
#include <linux/hash.h>
#include <linux/math64.h>
#include <linux/vmalloc.h>

#include "tests/random.h"
#include "transport/recovery.h"

#define US		((ktime_t)NSEC_PER_USEC)
#define MS		((ktime_t)NSEC_PER_MSEC)
#define PACKET_BYTES	1100
#define CONTROL_BYTES	70
#define RD_ATOMICS	16
#define MAX_FLOWS	256
#define SLOTS		SZ_256K		/* PSNs that are remembered, of all flows together */
#define MAX_EVENTS	SZ_64K

/* PSNs begin just before they wrap. The simulation counts them from there. */
#define FIRST_PSN	(U32_MAX - 1000)

enum responder { KEEPS, GO_BACK_N, WHOLE_READS };
enum traffic { WRITES, READS, MIXED };

static const struct sim_path {
	const char *name;
	u32 mbit;
	u32 rtt_us;
	u32 queue_kb;
	u32 run_ms;		/* the last three quarters count */
	u32 goodput;		/* the least, in percent of the bottleneck */
	u32 waste;		/* the most packets that are sent again, in percent */
	u32 loss, duplication;	/* in thousandths */
	u32 jitter_us;
	bool policer;		/* @queue_kb is its burst */
	enum responder responder;
	u32 flows;
	u32 wqe_psns;
	u32 hosts;		/* among which the flows are divided */
} paths[] = {
	{ "a LAN", 1000, 50, 4096, 100, 95 },
	{ "50 ms", 100, 50000, 640, 5000, 90, 5 },
	{ "200 ms, which is longer than the time-out", 100, 200000, 2560, 12000, 90, 5 },
	{ "10 Gbit/s at 10 ms", 10000, 10000, 8192, 400, 70, 5, .wqe_psns = 2048 },
	{ "a short queue", 20, 50000, 32, 20000, 80, 5 },
	{ "a short queue, go-back-N", 20, 50000, 32, 20000, 75, 10, .responder = GO_BACK_N },
	{ "a policer", 20, 50000, 32, 20000, 65, 10, .policer = true },
	{ "rare losses", 100, 10000, 640, 10000, 35, 5, 1 },
	{ "rare losses, whole READs", 100, 10000, 640, 5000, 30, 10, 1, .responder = WHOLE_READS },
	{ "reordering", 500, 10000, 4096, 1000, 80, 5, .jitter_us = 200 },
	{ "duplication", 100, 1000, 640, 500, 80, 10, 0, 50 },
	{ "loss on a LAN", 1000, 50, 640, 100, 30, 50, 50, .wqe_psns = 64 },
	{ "everything", 100, 1000, 64, 2000, 1, 90, 80, 50, 300, .wqe_psns = 7 },
	{ "everything, go-back-N", 100, 1000, 64, 2000, 1, 90, 50, 50, 300, .wqe_psns = 7,
	  .responder = GO_BACK_N },
	{ "16 QPs", 50, 100, 64, 5000, 90, 10, .flows = 16 },
	{ "an incast", 50, 100, 64, 10000, 85, 10, .flows = MAX_FLOWS },
	{ "an incast from 16 hosts", 50, 100, 64, 20000, 85, 10, .flows = MAX_FLOWS,
	  .hosts = 16 },
	{ "an incast from 256 hosts", 50, 100, 64, 30000, 85, 30, .flows = MAX_FLOWS,
	  .hosts = MAX_FLOWS },
	{ "8 hosts", 50, 100, 64, 5000, 85, 10, .flows = 8, .hosts = 8 },
	{ "5% loss at 20 ms", 100, 20000, 640, 10000, 1, 20, 50 },
	{ "5% loss at 20 ms, 16 QPs", 100, 20000, 640, 10000, 1, 20, 50, .flows = 16 },
	{ "an incast, go-back-N", 50, 100, 64, 10000, 85, 10, .flows = MAX_FLOWS,
	  .responder = GO_BACK_N },
};

KUNIT_ARRAY_PARAM_DESC(path, paths, name);

enum event_kind { WRITE_REQ, READ_REQ, ACK, NAK, RESPONSE, TIMER };

struct event {
	ktime_t at;
	u32 psn;
	u16 psns;		/* of a READ; for a WRITE, whether it asks for an ACK */
	u8 kind;
	u8 flow;
};

struct flow {
	struct sim *sim;
	struct skiff_recovery rec;
	struct skiff_rd_atomic ring[RD_ATOMICS];
	struct skiff_peer peer;
	ktime_t timer_at;
	u32 done;		/* all before this is acknowledged, or placed */
	u32 held;		/* early responses */
	u32 held_from;		/* none of them is before this */

	u32 epsn;
	u32 kept;		/* early requests */
	u32 last_early;
	bool nak_sent;
};

/* What is known of one PSN. */
struct slot {
	u16 psns;		/* of the early request that is kept */
	bool kept;
	bool held;
	bool placed;
	bool ends_read;
};

struct sim {
	struct kunit *test;
	const struct sim_path *path;
	enum traffic traffic;
	u32 flow_count;
	u32 wqe_psns;
	struct rnd_state random;
	ktime_t now;
	ktime_t busy_until[2];
	u64 packets;		/* with a payload */
	u32 event_count;
	struct event heap[MAX_EVENTS];
	struct flow flows[MAX_FLOWS];
	struct slot slots[SLOTS];
};

static struct slot *sim_slot(struct sim *sim, const struct flow *flow, u32 psn)
{
	u32 each = SLOTS / sim->flow_count;

	return &sim->slots[(flow - sim->flows) * each + psn % each];
}

static bool sim_is_read(const struct sim *sim, u32 psn)
{
	return sim->traffic == MIXED ? hash_32(psn / sim->wqe_psns, 1) : sim->traffic == READS;
}

static u32 sim_wqe_end(const struct sim *sim, u32 psn)
{
	return roundup(psn + 1, sim->wqe_psns);
}

static u32 sim_una(const struct flow *flow)
{
	return skiff_recovery_snd_una(&flow->rec) - FIRST_PSN;
}

static void sim_schedule(struct sim *sim, struct event event)
{
	u32 at = sim->event_count++;

	KUNIT_ASSERT_LT(sim->test, at, MAX_EVENTS);
	for (; at && event.at < sim->heap[(at - 1) / 2].at; at = (at - 1) / 2)
		sim->heap[at] = sim->heap[(at - 1) / 2];
	sim->heap[at] = event;
}

static struct event sim_next_event(struct sim *sim)
{
	struct event first = sim->heap[0], last = sim->heap[--sim->event_count];
	u32 at = 0, child;

	for (; (child = 2 * at + 1) < sim->event_count; at = child) {
		child += child + 1 < sim->event_count &&
			 sim->heap[child + 1].at < sim->heap[child].at;
		if (last.at <= sim->heap[child].at)
			break;
		sim->heap[at] = sim->heap[child];
	}
	sim->heap[at] = last;
	return first;
}

static void sim_transmit(struct sim *sim, struct flow *flow, u8 kind, u32 psn, u32 psns)
{
	const struct sim_path *path = sim->path;
	bool payload = kind == WRITE_REQ || kind == RESPONSE;
	int copies = 1 + (below(&sim->random, 1000) < path->duplication);
	ktime_t *busy_until = &sim->busy_until[kind >= ACK];

	sim->packets += payload;
	if (below(&sim->random, 1000) < path->loss ||
	    (*busy_until - sim->now) * path->mbit > path->queue_kb * 8000LL * SZ_1K)
		return;

	while (copies--) {
		*busy_until = max(*busy_until, sim->now) +
			      (payload ? PACKET_BYTES : CONTROL_BYTES) * 8000 / path->mbit;
		sim_schedule(sim, (struct event) {
			.at = (path->policer ? sim->now + div_s64(*busy_until - sim->now, 64) :
					       *busy_until) +
			      path->rtt_us * (US / 2) +
			      below(&sim->random, path->jitter_us * US + 1),
			.psn = psn, .psns = psns, .kind = kind, .flow = flow - sim->flows,
		});
	}
}

static void responder_answer(struct sim *sim, struct flow *flow, u32 psn, u32 psns)
{
	if (!sim_is_read(sim, psn) && psns)
		sim_transmit(sim, flow, ACK, flow->epsn - 1, 1);
	for (u32 i = 0; sim_is_read(sim, psn) && i < psns; i++)
		sim_transmit(sim, flow, RESPONSE, psn + i, 1);
}

/* Returns true if the request wants an ACK. */
static bool responder_execute(struct sim *sim, struct flow *flow, u32 psns)
{
	u32 psn = flow->epsn, count = sim_is_read(sim, psn) ? psns : 1;

	for (u32 i = 0; i < count; i++) {
		struct slot *slot = sim_slot(sim, flow, flow->epsn++);

		flow->kept -= slot->kept;
		slot->kept = false;
		slot->ends_read = i + 1 == count;
	}
	flow->nak_sent = false;
	if (sim_is_read(sim, psn))
		responder_answer(sim, flow, psn, psns);
	return !sim_is_read(sim, psn) && psns;
}

static void responder_receive(struct sim *sim, struct flow *flow, const struct event *request)
{
	struct slot *slot = sim_slot(sim, flow, request->psn);
	bool gap = request->psn > flow->epsn, ack = false;

	if (request->psn < flow->epsn) {
		if (request->kind == WRITE_REQ || sim->path->responder != WHOLE_READS ||
		    sim_slot(sim, flow, request->psn + request->psns - 1)->ends_read)
			responder_answer(sim, flow, request->psn, request->psns);
		return;
	}

	if (!gap) {
		ack = flow->kept && request->kind == WRITE_REQ;
		ack |= responder_execute(sim, flow, request->psns);
		while ((slot = sim_slot(sim, flow, flow->epsn))->kept)
			ack |= responder_execute(sim, flow, slot->psns);
		gap = flow->kept;
		flow->last_early = U32_MAX;
	} else if (sim->path->responder == KEEPS) {
		if (slot->kept && request->psn < flow->last_early)
			flow->nak_sent = false;
		flow->last_early = request->psn;
		flow->kept += !slot->kept;
		slot->kept = true;
		slot->psns = request->psns;
	}

	if (gap && !flow->nak_sent)
		sim_transmit(sim, flow, NAK, flow->epsn, 1);
	else if (ack && !sim_is_read(sim, flow->epsn - 1))
		sim_transmit(sim, flow, ACK, flow->epsn - 1, 1);
	flow->nak_sent |= gap;
}

/* As the requester does: place what is held and due, and report what is left. */
static void requester_place_held(struct sim *sim, struct flow *flow)
{
	struct slot *slot;

	while (flow->held && (slot = sim_slot(sim, flow, sim_una(flow)))->held) {
		slot->held = false;
		slot->placed = true;
		flow->held--;
		skiff_recovery_response(&flow->rec, 1, sim->now);
	}
	flow->held_from = max(flow->held_from, sim_una(flow));
	while (flow->held && !sim_slot(sim, flow, flow->held_from)->held)
		flow->held_from++;
	skiff_recovery_holding(&flow->rec, flow->held, FIRST_PSN + flow->held_from, sim->now);
}

static void requester_drop_held(struct sim *sim, struct flow *flow, u32 from)
{
	for (; flow->held && from < skiff_recovery_snd_nxt(&flow->rec) - FIRST_PSN; from++) {
		flow->held -= sim_slot(sim, flow, from)->held;
		sim_slot(sim, flow, from)->held = false;
	}
}

static void requester_receive(struct sim *sim, struct flow *flow, const struct event *answer)
{
	struct slot *slot = sim_slot(sim, flow, answer->psn);
	struct skiff_recovery *rec = &flow->rec;
	u32 psn = FIRST_PSN + answer->psn;

	if (!skiff_recovery_is_outstanding(rec, psn)) {
		if (answer->kind != NAK)
			skiff_recovery_duplicate(rec, psn, answer->kind == RESPONSE, sim->now);
		return;
	}
	if (answer->kind == ACK)
		return skiff_recovery_ack(rec, psn, sim->now);

	skiff_recovery_executed(rec, psn, sim->now);
	if (answer->kind == NAK) {
		skiff_recovery_seq_nak(rec, psn, sim->now);
		return;
	}

	if (answer->psn == sim_una(flow)) {
		slot->placed = true;
		skiff_recovery_response(rec, 1, sim->now);
	} else if (skiff_recovery_early_response(rec, psn,
						 answer->psn < sim_wqe_end(sim, sim_una(flow)),
						 sim->now)) {
		flow->held_from = flow->held ? min(flow->held_from, answer->psn) : answer->psn;
		flow->held += !slot->held;
		slot->held = true;
	}
	if (skiff_recovery_is_troubled(rec))
		requester_place_held(sim, flow);
}

static void requester_send(struct sim *sim, struct flow *flow)
{
	struct skiff_recovery *rec = &flow->rec;
	struct skiff_rtx rtx;
	bool ack_req;
	u32 psn, psns;
	int err;

	while (!(err = skiff_recovery_next_rtx(rec, &rtx, sim->now))) {
		KUNIT_ASSERT_TRUE(sim->test,
				  skiff_recovery_is_outstanding(rec, rtx.psn + rtx.psns - 1));
		psn = rtx.psn - FIRST_PSN;
		if (sim_is_read(sim, psn))
			sim_transmit(sim, flow, READ_REQ, psn, rtx.psns);
		else
			sim_transmit(sim, flow, WRITE_REQ, psn, rtx.ack_req);
		skiff_recovery_resent(rec, &rtx, sim->now);
		if (sim_is_read(sim, psn) && flow->held) {
			requester_drop_held(sim, flow, sim_wqe_end(sim, psn));
			requester_place_held(sim, flow);
		}
	}

	while (err == -ENOENT) {
		psn = skiff_recovery_snd_nxt(rec) - FIRST_PSN;
		if (!skiff_recovery_unsent(rec))
			skiff_recovery_queue(rec, sim->wqe_psns);
		psns = sim_is_read(sim, psn) ? skiff_recovery_rd_quota(rec, sim->now) :
					       skiff_recovery_quota(rec, &ack_req, sim->now);
		if (!psns)
			return;

		if (sim_is_read(sim, psn)) {
			sim_transmit(sim, flow, READ_REQ, psn, psns);
			skiff_recovery_rd_sent(rec, psns, sim->now);
		} else {
			ack_req |= psn + psns == sim_wqe_end(sim, psn) &&
				   sim_is_read(sim, psn + psns);
			for (u32 i = 1; i <= psns; i++)
				sim_transmit(sim, flow, WRITE_REQ, psn + i - 1,
					     ack_req && i == psns);
			skiff_recovery_sent(rec, psns, ack_req, sim->now);
		}
		KUNIT_ASSERT_LE(sim->test, psn + psns - sim_una(flow), SKIFF_MAX_CWND);
		KUNIT_ASSERT_LE(sim->test, skiff_recovery_rd_outstanding(rec), RD_ATOMICS);
	}
}

static void flow_run_at(struct flow *flow, ktime_t at)
{
	struct event event = { .at = at, .kind = TIMER, .flow = flow - flow->sim->flows };

	sim_schedule(flow->sim, event);
}

static void requester_wake(struct skiff_member *member)
{
	struct flow *flow = container_of(skiff_recovery_of_member(member), struct flow, rec);

	flow_run_at(flow, flow->sim->now + US);
}

/* Returns how many PSNs have been done with. */
static u32 requester_take_turn(struct sim *sim, struct flow *flow, const struct event *event)
{
	u32 before = flow->done;
	ktime_t deadline;

	if (event->kind != TIMER) {
		requester_receive(sim, flow, event);
	} else if (event->at == flow->timer_at) {
		flow->timer_at = 0;
		KUNIT_ASSERT_NE(sim->test, skiff_recovery_expire(&flow->rec, sim->now),
				SKIFF_EXPIRED_RETRIES);
	}
	requester_send(sim, flow);
	if (skiff_recovery_is_in_ensemble(&flow->rec))
		skiff_recovery_settle(&flow->rec, false, sim->now);

	KUNIT_ASSERT_GE(sim->test, sim_una(flow), flow->done);
	KUNIT_ASSERT_LE(sim->test, sim_una(flow), flow->epsn);
	for (; flow->done < sim_una(flow); flow->done++) {
		struct slot *slot = sim_slot(sim, flow, flow->done);

		KUNIT_ASSERT_EQ(sim->test, slot->placed, sim_is_read(sim, flow->done));
		slot->placed = false;
	}

	/* There is always more to send, so something has to be awaited. */
	deadline = skiff_recovery_deadline(&flow->rec);
	KUNIT_ASSERT_TRUE(sim->test, deadline || skiff_recovery_is_in_ensemble(&flow->rec));
	if (deadline && (!flow->timer_at || deadline < flow->timer_at)) {
		flow->timer_at = max(deadline, sim->now + US);
		flow_run_at(flow, flow->timer_at);
	}
	return flow->done - before;
}

static void sim_run(struct sim *sim, struct kunit *test, enum traffic traffic)
{
	const struct skiff_recovery_attr attr = { 14, 7, 7, RD_ATOMICS };
	const struct sim_path *path = test->param_value;
	u64 done = 0, counted = 0;
	u32 hosts = path->hosts ?: 1, goodput, waste;

	memset(sim, 0, sizeof(*sim));
	sim->test = test;
	sim->path = path;
	sim->traffic = traffic;
	sim->flow_count = path->flows ?: 1;
	sim->wqe_psns = path->wqe_psns ?: 256;
	sim->random = seeded();
	for (u32 i = 0; i < sim->flow_count; i++) {
		struct flow *flow = &sim->flows[i];
		struct skiff_rd_atomic *ring = flow->ring;

		skiff_recovery_configure(&flow->rec, &attr, &ring);
		skiff_recovery_init(&flow->rec, FIRST_PSN, max(32 * hosts / sim->flow_count, 2));
		skiff_peer_init(&flow->peer);
		skiff_recovery_join(&flow->rec, &sim->flows[i % hosts].peer, requester_wake);
		flow->sim = sim;
		flow_run_at(flow, US + below(&sim->random, 2 * MS));
	}

	while (sim->now < path->run_ms * MS) {
		struct event event;
		struct flow *flow;
		u32 more;

		KUNIT_ASSERT_TRUE(test, sim->event_count);
		event = sim_next_event(sim);
		flow = &sim->flows[event.flow];
		sim->now = event.at;
		if (event.kind <= READ_REQ) {
			responder_receive(sim, flow, &event);
			continue;
		}
		more = requester_take_turn(sim, flow, &event);
		done += more;
		counted += sim->now >= path->run_ms * (MS / 4) ? more : 0;
	}

	/* What is on its way is no waste. */
	for (u32 i = 0; i < sim->flow_count; i++)
		done += skiff_recovery_snd_nxt(&sim->flows[i].rec) - FIRST_PSN - sim->flows[i].done;
	goodput = div64_u64(counted * PACKET_BYTES * 8 * 100, path->mbit * 750ULL * path->run_ms);
	waste = 100 - div64_u64(100 * min(done, sim->packets), sim->packets);
	if (traffic == MIXED) {
		KUNIT_EXPECT_GT(test, counted, 0);
		return;
	}
	KUNIT_EXPECT_GE_MSG(test, goodput, path->goodput, "traffic %d", traffic);
	KUNIT_EXPECT_LE_MSG(test, waste, path->waste, "traffic %d", traffic);
}

KUNIT_DEFINE_ACTION_WRAPPER(sim_free, vfree, const void *);

static void path_is_used_well(struct kunit *test)
{
	struct sim *sim = vmalloc(sizeof(*sim));

	KUNIT_ASSERT_NOT_NULL(test, sim);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, sim_free, sim), 0);
	for (enum traffic traffic = WRITES; traffic <= MIXED; traffic++)
		sim_run(sim, test, traffic);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(path_is_used_well, path_gen_params),
	{}
};

static struct kunit_suite skiff_paths = { .name = "skiff_paths", .test_cases = cases };
kunit_test_suite(skiff_paths);
