// SPDX-License-Identifier: GPL-2.0
/*
 * A requester's PSNs, and loss recovery (IBA 9.7.6).
 *
 * Every response shows that the responder has executed all that came before it. That
 * is enough for a SEND or a WRITE. A READ or an atomic also needs its own responses,
 * so snd_una stays behind @executed while some of those are missing.
 *
 * A retransmission is a range of PSNs that begins at snd_una. We send as little as
 * could be enough, and recovery_review() learns from the answer:
 *
 * - A sequence NAK names a gap. We send that one packet. A responder that keeps
 *   out-of-order packets then acknowledges past it, or names its next gap. One that
 *   does not acknowledges just that packet: we go back N, and remember to.
 * - Responses are missing, as later ones have come. We ask for those again.
 * - Nothing has come for a probe time-out. We send snd_una as a probe, and go back N
 *   if just that is acknowledged. Only the QP's own time-out spends a retry.
 *
 * The responses to a READ that was asked for again look just like late ones to the
 * first request. So they make us go back only if silence follows them.
 *
 * Each function is an event, and the caller then asks skiff_recovery_next_rtx() what
 * to send and skiff_recovery_deadline() when to come back. Nothing here locks or sleeps.
 */
#include <linux/log2.h>
#include <linux/minmax.h>

#include "base/compat.h"
#include "transport/recovery.h"

#define RNR_RETRY_FOREVER	7
#define MAX_RNR_BACKOFF		10	/* 10 us, doubled this often */
#define MAX_NAK_BURST		32
#define GO_BACKS_REMEMBERED	16

/* Half of the longest train: a READ in smaller parts pays for more trains. */
#define GOOD_READ_PART		32U

/* No software answers sooner than this with any certainty. */
#define MIN_TIMEOUT_NS		(8 * NSEC_PER_MSEC)

/**
 * skiff_recovery_init() - set the first PSN
 * @rec: zeroed or reset, and perhaps configured
 * @psn: the first one to be sent
 * @mtu_shift: log2 of the path MTU
 */
void skiff_recovery_init(struct skiff_recovery *rec, u32 psn, u32 mtu_shift)
{
	rec->snd_una = psn;
	rec->executed = psn;
	rec->snd_nxt = psn;
	rec->write_seq = psn;
	rec->ack_req_seq = psn;
	skiff_cc_init(&rec->cc, psn, mtu_shift);
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_recovery_init);

/**
 * skiff_recovery_configure() - set the attributes, while nothing is outstanding
 * @rec: the state
 * @attr: the new attributes
 * @ring: points to NULL, or to a ring for max_rd_atomic requests and at least one, rounded
 *	up to a power of two. That is exchanged with the old ring.
 */
void skiff_recovery_configure(struct skiff_recovery *rec, const struct skiff_recovery_attr *attr,
			      struct skiff_rd_atomic **ring)
{
	rec->attr = *attr;
	rec->attr.max_rd_atomic = max_t(u8, attr->max_rd_atomic, 1);
	rec->retries = attr->retry_cnt;
	rec->rnr_retries = attr->rnr_retry;
	if (*ring) {
		swap(rec->rd_atomics, *ring);
		rec->rd_mask = roundup_pow_of_two(rec->attr.max_rd_atomic) - 1;
	}
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_recovery_configure);

/**
 * skiff_recovery_reset() - forget everything
 * @rec: the state
 *
 * Return: the ring, for the caller to free.
 */
struct skiff_rd_atomic *skiff_recovery_reset(struct skiff_recovery *rec)
{
	struct skiff_rd_atomic *ring = rec->rd_atomics;

	*rec = (struct skiff_recovery) {};
	return ring;
}

static struct skiff_rd_atomic *recovery_rd_at(const struct skiff_recovery *rec, u32 index)
{
	return &rec->rd_atomics[index & rec->rd_mask];
}

/**
 * skiff_recovery_timeout_ns() - how long one time-out lasts
 * @rec: the state
 *
 * IBA 9.7.6.1.3 allows from one to four times what the attribute says.
 *
 * Return: nanoseconds; 0 if the QP waits for ever.
 */
u64 skiff_recovery_timeout_ns(const struct skiff_recovery *rec)
{
	u8 timeout = rec->attr.timeout;

	return timeout ? max_t(u64, 2 * 4096ULL << timeout, MIN_TIMEOUT_NS) : 0;
}

static void recovery_arm_probe(struct skiff_recovery *rec, ktime_t now)
{
	rec->probe_at = ktime_add_ns(rec->frozen_at ?: now, skiff_cc_pto(&rec->cc));
}

static void recovery_arm(struct skiff_recovery *rec, ktime_t now)
{
	u64 timeout = skiff_recovery_timeout_ns(rec);

	recovery_arm_probe(rec, now);
	rec->timeout_at = timeout ? ktime_add_ns(rec->frozen_at ?: now, timeout) : 0;
}

static void recovery_disarm(struct skiff_recovery *rec)
{
	rec->probe_at = 0;
	rec->timeout_at = 0;
}

/**
 * skiff_recovery_quota() - how much of a SEND or a WRITE may be sent now
 * @rec: which has unsent PSNs
 * @ack_req: set if the last of those packets has to ask for an ACK. An ACK costs as
 *	much as a train, so that is twice in a window.
 *
 * Return: a number of PSNs; 0 if cwnd is full.
 */
u32 skiff_recovery_quota(struct skiff_recovery *rec, bool *ack_req)
{
	u32 cwnd = skiff_cc_cwnd(&rec->cc), in_flight = rec->snd_nxt - rec->snd_una;
	int until_ack_req = rec->ack_req_seq + cwnd / 2 - rec->snd_nxt;
	u32 psns;

	if (in_flight >= cwnd) {
		skiff_cc_limited(&rec->cc);
		return 0;
	}

	psns = min3(skiff_recovery_unsent(rec), cwnd - in_flight, (u32)max(until_ack_req, 1));
	*ack_req = (int)psns >= until_ack_req ||
		   (in_flight + psns == cwnd && !skiff_psn_before(rec->snd_una, rec->ack_req_seq));
	return psns;
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_recovery_quota);

/**
 * skiff_recovery_rd_quota() - how many responses a READ or an atomic may ask for now
 * @rec: which has unsent PSNs
 *
 * cwnd covers responses too, so a large READ is asked for in parts. They overlap, to
 * keep the responder busy and to show a lost tail.
 *
 * Return: a number of PSNs; 0 if the request has to wait.
 */
u32 skiff_recovery_rd_quota(struct skiff_recovery *rec)
{
	u32 cwnd = skiff_cc_cwnd(&rec->cc), psns = cwnd;

	if (skiff_recovery_rd_outstanding(rec) >= rec->attr.max_rd_atomic)
		return 0;

	if (rec->attr.max_rd_atomic > 1)
		psns = max(cwnd / 2, min(cwnd - cwnd / 4, GOOD_READ_PART));
	if (psns < skiff_recovery_unsent(rec))
		skiff_cc_limited(&rec->cc);
	else
		psns = skiff_recovery_unsent(rec);

	if (rec->snd_nxt - rec->snd_una + psns <= cwnd)
		return psns;
	skiff_cc_limited(&rec->cc);
	return 0;
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_recovery_rd_quota);

static void recovery_sent(struct skiff_recovery *rec, u32 psns, bool answered, ktime_t now)
{
	if (rec->snd_nxt == rec->snd_una)
		recovery_arm(rec, now);
	rec->snd_nxt += psns;
	if (answered) {
		rec->ack_req_seq = rec->snd_nxt;
		skiff_cc_time(&rec->cc, rec->snd_nxt - 1, now);
	}
}

/**
 * skiff_recovery_sent() - packets of a SEND or a WRITE have been sent for the first time
 * @rec: the state
 * @psns: how many, within the quota
 * @ack_req: the last one asked for an ACK
 * @now: the time
 */
void skiff_recovery_sent(struct skiff_recovery *rec, u32 psns, bool ack_req, ktime_t now)
{
	/* No ACK can come sooner than a round trip after it was asked for. */
	if (ack_req && rec->probe_at && skiff_cc_is_lossless(&rec->cc))
		recovery_arm_probe(rec, now);
	recovery_sent(rec, psns, ack_req, now);
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_recovery_sent);

/**
 * skiff_recovery_rd_sent() - a READ or an atomic has been sent for the first time
 * @rec: the state
 * @psns: the quota, for which it asked
 * @now: the time
 */
void skiff_recovery_rd_sent(struct skiff_recovery *rec, u32 psns, ktime_t now)
{
	*recovery_rd_at(rec, rec->rd_tail++) =
		(struct skiff_rd_atomic) { .first = rec->snd_nxt, .end = rec->snd_nxt + psns };
	recovery_sent(rec, psns, true, now);
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_recovery_rd_sent);

static void recovery_begin(struct skiff_recovery *rec, enum skiff_rtx_cause cause, u32 end)
{
	rec->cause = cause;
	rec->rtx_first = rec->snd_una;
	rec->rtx_nxt = rec->snd_una;
	rec->rtx_end = skiff_psn_min(end, rec->snd_nxt);
	rec->rtx_high = rec->snd_nxt;
	rec->rtx_begun = false;
	skiff_cc_retransmitting(&rec->cc);
}

/* The outstanding READ or atomic that has @psn, or NULL. */
static const struct skiff_rd_atomic *recovery_find_rd(const struct skiff_recovery *rec, u32 psn)
{
	u32 index;

	for (index = rec->rd_head; index != rec->rd_tail; index++) {
		const struct skiff_rd_atomic *rd = recovery_rd_at(rec, index);

		if (skiff_psn_before(psn, rd->end))
			return skiff_psn_before(psn, rd->first) ? NULL : rd;
	}
	return NULL;
}

/* How many responses to ask for again from rtx_nxt on; 0 to wait. */
static u32 recovery_rd_rtx_psns(struct skiff_recovery *rec, const struct skiff_rd_atomic *rd,
				u32 room)
{
	u32 psns, psn = rec->rtx_nxt, rest = rd->end - psn;

	/*
	 * A responder may forget the front of a READ when it is asked for a later
	 * part. So ask from the middle only when all before is here.
	 */
	if (psn != rec->snd_una && (psn != rd->first || rest > room))
		return 0;

	if (!skiff_psn_before(rd->first, rec->executed)) {
		/* The request itself may be lost, so it must take the same PSNs as before. */
		psns = rest;
	} else {
		if (rec->cause == SKIFF_RTX_RESPONSE)
			rest = min(rest, rec->rtx_end - psn);
		for (psns = 1; psns < min(rest, room); psns++)
			if (skiff_recovery_is_placed(rec, psn + psns))
				break;
	}
	rec->rtx_end = skiff_psn_max(rec->rtx_end, psn + psns);
	return psns;
}

/**
 * skiff_recovery_next_rtx() - what to retransmit next
 * @rec: the state
 * @rtx: the result, for skiff_recovery_resent() once it has been sent
 *
 * Return: 0; -ENOENT if nothing is due, and new packets may be sent; or -EBUSY if
 * nothing at all may be sent before the next event.
 */
int skiff_recovery_next_rtx(struct skiff_recovery *rec, struct skiff_rtx *rtx)
{
	u32 cwnd = skiff_cc_cwnd(&rec->cc);
	const struct skiff_rd_atomic *rd;
	int room;

	if (rec->rnr_at)
		return -EBUSY;
	if (!rec->cause)
		return -ENOENT;

	for (rec->rtx_nxt = skiff_psn_max(rec->rtx_nxt, rec->snd_una);; rec->rtx_nxt++) {
		if (!skiff_psn_before(rec->rtx_nxt, rec->rtx_end))
			return -ENOENT;
		rd = recovery_find_rd(rec, rec->rtx_nxt);
		if (rd ? !skiff_recovery_is_placed(rec, rec->rtx_nxt) :
			 !skiff_psn_before(rec->rtx_nxt, rec->executed))
			break;
	}

	room = cwnd - (rec->rtx_nxt - rec->snd_una);
	if (room <= 0)
		return -EBUSY;

	rtx->psn = rec->rtx_nxt;
	rtx->psns = rd ? recovery_rd_rtx_psns(rec, rd, room) : 1;
	rtx->ack_req = rtx->psn + 1 == rec->rtx_end || room == 1 ||
		       (rtx->psn + 1 - rec->rtx_first) % (cwnd / 2) == 0;
	rtx->begins = rec->rtx_begun ? SKIFF_RTX_NONE : rec->cause;
	return rtx->psns ? 0 : -EBUSY;
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_recovery_next_rtx);

/**
 * skiff_recovery_resent() - a retransmission has been sent
 * @rec: the state
 * @rtx: from skiff_recovery_next_rtx(), with no event since
 */
void skiff_recovery_resent(struct skiff_recovery *rec, const struct skiff_rtx *rtx)
{
	rec->rtx_nxt += rtx->psns;
	rec->rtx_begun = true;
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_recovery_resent);

/* True if the ACKs cover only the retransmitted PSNs: the peer dropped the rest. */
static bool recovery_peer_dropped_rest(const struct skiff_recovery *rec)
{
	return rec->snd_una == rec->rtx_end && skiff_psn_before(rec->rtx_end, rec->rtx_high) &&
	       (rec->cause == SKIFF_RTX_PROBE || rec->cause == SKIFF_RTX_RNR ||
		rec->cause == SKIFF_RTX_NAK);
}

static void recovery_go_back(struct skiff_recovery *rec)
{
	if (rec->cause == SKIFF_RTX_PROBE)
		skiff_cc_cut(&rec->cc, rec->snd_nxt);
	recovery_begin(rec, SKIFF_RTX_GO_BACK, rec->snd_nxt);
}

static void recovery_fill_gap(struct skiff_recovery *rec)
{
	u32 burst = 1;

	/* A gap right after the last one suggests a burst of losses, of unknown length. */
	if (rec->cause == SKIFF_RTX_NAK && rec->rtx_end == rec->snd_una)
		burst = min(2 * (rec->rtx_end - rec->rtx_first), MAX_NAK_BURST);

	skiff_cc_loss(&rec->cc, rec->snd_una, rec->snd_nxt);
	if (rec->go_backs) {
		rec->go_backs--;
		recovery_begin(rec, SKIFF_RTX_GO_BACK, rec->snd_nxt);
	} else {
		recovery_begin(rec, SKIFF_RTX_NAK, rec->snd_una + burst);
	}
}

/* Draw the conclusions from a packet of the peer's. */
static void recovery_review(struct skiff_recovery *rec, bool plain_ack)
{
	bool busy = rec->cause && skiff_psn_before(rec->snd_una, rec->rtx_end);

	if (likely(!rec->cause && !rec->nak_pending && rec->snd_una == rec->executed))
		return;
	if (rec->nak_pending && skiff_psn_before(rec->nak_psn, rec->executed))
		rec->nak_pending = false;

	if (rec->snd_una != rec->executed) {
		if (busy)
			return;
		skiff_cc_response_missing(&rec->cc, rec->snd_una, rec->snd_nxt);
		recovery_begin(rec, SKIFF_RTX_RESPONSE, rec->executed);
	} else if (rec->nak_pending) {
		/* If it is on its way again, leave it, unless the peer has dropped all after it. */
		rec->nak_pending = false;
		if (!busy || (rec->go_backs && rec->snd_una != rec->rtx_first))
			recovery_fill_gap(rec);
	} else if (plain_ack && recovery_peer_dropped_rest(rec)) {
		if (rec->cause == SKIFF_RTX_NAK && rec->rtx_end - rec->rtx_first == 1)
			rec->go_backs = GO_BACKS_REMEMBERED;
		recovery_go_back(rec);
	} else if (!busy &&
		   (plain_ack || rec->snd_una != rec->rtx_end || rec->snd_una == rec->snd_nxt)) {
		rec->cause = SKIFF_RTX_NONE;
	}
}

/* Move snd_una up to @executed, but not past a response that is missing. */
static void recovery_advance(struct skiff_recovery *rec, ktime_t now)
{
	u32 before = rec->snd_una, una = rec->executed;

	for (; rec->rd_head != rec->rd_tail; rec->rd_head++) {
		const struct skiff_rd_atomic *rd = recovery_rd_at(rec, rec->rd_head);
		u32 psn = skiff_psn_max(rd->first, before);

		if (!skiff_psn_before(psn, una))
			break;
		while (psn != rd->end && __test_and_clear_bit(psn % SKIFF_MAX_CWND, rec->placed))
			psn++;
		if (psn != rd->end) {
			una = psn;
			break;
		}
	}
	if (una == before)
		return;

	rec->snd_una = una;
	skiff_cc_acked(&rec->cc, una, una - before, !skiff_recovery_unsent(rec), now);
	rec->retries = rec->attr.retry_cnt;
	rec->rnr_retries = rec->attr.rnr_retry;
	rec->rnr_backoff = 0;
	if (una == rec->snd_nxt || rec->rnr_at)
		recovery_disarm(rec);
	else
		recovery_arm(rec, now);
}

/**
 * skiff_recovery_executed() - a NAK or a response has come, which acknowledges all before it
 * @rec: the state
 * @psn: its PSN, which is outstanding. The event for the packet itself follows.
 * @now: the time
 */
void skiff_recovery_executed(struct skiff_recovery *rec, u32 psn, ktime_t now)
{
	if (skiff_psn_before(rec->executed, psn)) {
		rec->executed = psn;
		recovery_advance(rec, now);
	}
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_recovery_executed);

/**
 * skiff_recovery_ack() - an ACK has come
 * @rec: the state
 * @psn: its PSN, which is outstanding
 * @now: the time
 */
void skiff_recovery_ack(struct skiff_recovery *rec, u32 psn, ktime_t now)
{
	skiff_recovery_executed(rec, psn + 1, now);
	recovery_review(rec, true);
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_recovery_ack);

/**
 * skiff_recovery_seq_nak() - the responder expects a PSN, and has seen a later one
 * @rec: the state
 * @psn: the one that it expects
 *
 * Return: 0, or -ESTALE if a later answer has overtaken the NAK.
 */
int skiff_recovery_seq_nak(struct skiff_recovery *rec, u32 psn)
{
	if (psn != rec->executed)
		return -ESTALE;

	rec->nak_psn = psn;
	rec->nak_pending = true;
	recovery_review(rec, false);
	return 0;
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_recovery_seq_nak);

/**
 * skiff_recovery_rnr_nak() - the responder has no receive for a PSN (IBA 9.7.5.2.8)
 * @rec: the state
 * @psn: that PSN
 * @delay_us: the least that we have to wait
 * @now: the time
 *
 * Return: 0, -ESTALE as skiff_recovery_seq_nak(), or -ETIMEDOUT if no RNR retry is left.
 */
int skiff_recovery_rnr_nak(struct skiff_recovery *rec, u32 psn, u32 delay_us, ktime_t now)
{
	if (psn != rec->executed)
		return -ESTALE;

	if (!rec->rnr_at) {
		if (rec->attr.rnr_retry == RNR_RETRY_FOREVER) {
			/* At the shortest delay, for ever would occupy a CPU. */
			delay_us = max(delay_us, 10U << rec->rnr_backoff);
			rec->rnr_backoff = min(rec->rnr_backoff + 1, MAX_RNR_BACKOFF);
		} else if (!rec->rnr_retries--) {
			return -ETIMEDOUT;
		}
		rec->rnr_at = ktime_add_us(now, delay_us);
		rec->retries = rec->attr.retry_cnt;
		skiff_cc_peer_alive(&rec->cc);
		recovery_disarm(rec);
	}
	recovery_review(rec, false);
	return 0;
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_recovery_rnr_nak);

/**
 * skiff_recovery_expects() - how many responses are wanted in order from a PSN on
 * @rec: the state
 * @psn: a widened PSN
 *
 * Return: the rest of the oldest READ, if @psn is its next and none is missing; else 0.
 */
u32 skiff_recovery_expects(const struct skiff_recovery *rec, u32 psn)
{
	const struct skiff_rd_atomic *rd;

	if (psn != rec->snd_una || psn != rec->executed)
		return 0;
	rd = recovery_find_rd(rec, psn);
	return rd ? rd->end - psn : 0;
}

/**
 * skiff_recovery_response() - responses to a READ or an atomic have come
 * @rec: the state
 * @psn: the first one's PSN, which is outstanding
 * @psns: 1, or no more than skiff_recovery_expects()
 * @placed: the caller has placed their data, and does not need them again
 * @now: the time
 */
void skiff_recovery_response(struct skiff_recovery *rec, u32 psn, u32 psns, bool placed,
			     ktime_t now)
{
	u32 i;

	for (i = 0; i < psns && placed; i++)
		__set_bit((psn + i) % SKIFF_MAX_CWND, rec->placed);
	rec->executed = skiff_psn_max(rec->executed, psn + psns);
	recovery_advance(rec, now);
	recovery_review(rec, false);
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_recovery_response);

/**
 * skiff_recovery_old_response() - a READ response has come that is not outstanding
 * @rec: the state
 * @psn: its PSN
 * @now: the time. The answer that we wait for is queued behind such duplicates.
 */
void skiff_recovery_old_response(struct skiff_recovery *rec, u32 psn, ktime_t now)
{
	skiff_cc_undo(&rec->cc, psn);
	if (rec->probe_at)
		recovery_arm_probe(rec, now);
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_recovery_old_response);

/**
 * skiff_recovery_congested() - a CNP has come, or a response with a CE mark
 * @rec: the state
 */
void skiff_recovery_congested(struct skiff_recovery *rec)
{
	skiff_cc_loss(&rec->cc, rec->snd_una, rec->snd_nxt);
}

/**
 * skiff_recovery_expire() - act on the deadline, if it has come
 * @rec: the state
 * @now: the time
 *
 * Return: what has expired.
 */
enum skiff_expiry skiff_recovery_expire(struct skiff_recovery *rec, ktime_t now)
{
	ktime_t deadline = skiff_recovery_deadline(rec);
	bool timed_out = rec->timeout_at && !ktime_before(now, rec->timeout_at);

	if (!deadline || ktime_before(now, deadline))
		return SKIFF_EXPIRED_NOTHING;

	if (rec->rnr_at) {
		rec->rnr_at = 0;
		if (rec->snd_una != rec->snd_nxt) {
			recovery_begin(rec, SKIFF_RTX_RNR, rec->snd_una + 1);
			recovery_arm(rec, now);
		}
		return SKIFF_EXPIRED_RNR;
	}

	if (timed_out) {
		if (!rec->retries--)
			return SKIFF_EXPIRED_RETRIES;
		skiff_cc_timeout(&rec->cc, rec->snd_una, rec->snd_nxt);
	}

	skiff_cc_probed(&rec->cc, now);
	if (recovery_peer_dropped_rest(rec))
		recovery_go_back(rec);
	else
		recovery_begin(rec, SKIFF_RTX_PROBE, rec->snd_una + 1);

	if (timed_out)
		recovery_arm(rec, now);
	else
		recovery_arm_probe(rec, now);
	return timed_out ? SKIFF_EXPIRED_TIMEOUT : SKIFF_EXPIRED_PROBE;
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_recovery_expire);

/**
 * skiff_recovery_freeze() - stop or restart the time-outs
 * @rec: the state
 * @frozen: we are waiting for our own NIC. The peer cannot answer what has not been sent.
 * @now: the time
 */
void skiff_recovery_freeze(struct skiff_recovery *rec, bool frozen, ktime_t now)
{
	ktime_t waited = ktime_sub(now, rec->frozen_at);

	if (frozen) {
		rec->frozen_at = rec->frozen_at ?: now;
	} else if (rec->frozen_at) {
		rec->frozen_at = 0;
		if (rec->timeout_at)
			rec->timeout_at = ktime_add(rec->timeout_at, waited);
		if (rec->probe_at)
			rec->probe_at = ktime_add(rec->probe_at, waited);
	}
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_recovery_freeze);
