// SPDX-License-Identifier: GPL-2.0
/*
 * A requester's PSNs, and loss recovery (IBA 9.7.6), after RACK-TLP (RFC 8985).
 *
 * Every response shows that the responder has executed all that came before it. That
 * is enough for a SEND or a WRITE. A READ or an atomic also needs its own responses,
 * so snd_una stays behind @executed while some of those are missing.
 *
 * RC has no selective ACK, so only the gap at snd_una is ever known: from a sequence NAK,
 * or from a later response. recovery_review() looks at each. Once the path has been seen to
 * reorder, the gap first gets a reordering window to close by itself. Then
 * recovery_fill_gap() retransmits a range from snd_una on, as short as could be enough:
 *
 * - For the first gap of an episode, one packet, or the responses that are missing. A peer
 *   that keeps early packets then acknowledges past it, or names its next gap. One that
 *   does not acknowledges just that packet: we go back N, and remember to.
 * - For a gap right after the last, four times as much.
 * - All that is outstanding, once the gaps lie so close that a round trip for each would
 *   take longer.
 *
 * After a probe time-out of silence, the oldest packet is sent again, and the newest. The
 * first fills a gap whose NAK was lost. The second draws a NAK if the tail was lost. An
 * ACK alone proves no loss, as it may be a late one. So it cuts cwnd only where too little
 * was outstanding to draw a NAK. A cut is undone if the gap closes before the retransmission
 * can have closed it. Only the QP's own time-out spends a retry.
 *
 * On a stream, the window is fixed and the link does the rest of congestion control. There
 * are losses only when the stream breaks, or when the peer's QP drops what it gets.
 *
 * Each function is an event, and the caller then asks skiff_recovery_next_rtx() what
 * to send and skiff_recovery_deadline() when to come back. Nothing here locks or sleeps.
 */
#include <linux/hash.h>
#include <linux/log2.h>
#include <linux/minmax.h>

#include "base/compat.h"
#include "transport/recovery.h"

#define RNR_RETRY_FOREVER	7
#define MAX_RNR_BACKOFF		10	/* 10 us, doubled this often */
#define HABIT_REMEMBERED	16	/* losses */
#define MAX_REO_STEPS		8
#define REO_PERSIST		16
#define MAX_SHORT_PATH_GAPS	8
#define OVERDUE_RTTS		8

/* Half of the longest train: a READ in smaller parts pays for more trains. */
#define GOOD_READ_PART		32U
#define MAX_PACED_ACK_INTERVAL	64U

/* No software answers sooner than this with any certainty. */
#define MIN_TIMEOUT_NS		(8 * NSEC_PER_MSEC)

/* An answer may be held up by TCP's retransmissions, whose time-out is at least 200 ms. */
#define MIN_STREAM_PTO_NS	(200 * NSEC_PER_MSEC)
#define MIN_STREAM_TIMEOUT_NS	(500 * NSEC_PER_MSEC)

/**
 * skiff_recovery_init() - set the first PSN and the initial window, before anything is queued
 * @rec: zeroed or reset, and perhaps configured
 * @psn: the first one to be sent
 * @cwnd: in PSNs
 */
void skiff_recovery_init(struct skiff_recovery *rec, u32 psn, u32 cwnd)
{
	rec->snd_una = psn;
	rec->executed = psn;
	rec->snd_nxt = psn;
	rec->write_seq = psn;
	rec->ack_req_seq = psn;
	skiff_cc_init(&rec->cc, psn, cwnd);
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

	skiff_recovery_leave(rec);
	*rec = (struct skiff_recovery) {};
	return ring;
}

static struct skiff_rd_atomic *recovery_rd_at(const struct skiff_recovery *rec, u32 index)
{
	return &rec->rd_atomics[index & rec->rd_mask];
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

	if (!timeout)
		return 0;
	return max_t(u64, 2 * 4096ULL << timeout,
		     skiff_cc_is_fixed(&rec->cc) ? MIN_STREAM_TIMEOUT_NS : MIN_TIMEOUT_NS);
}

/* Start both time-outs anew, or stop them if @now is 0. */
static void recovery_arm(struct skiff_recovery *rec, ktime_t now)
{
	if (unlikely(rec->frozen_at) && now)
		now = rec->frozen_at;
	rec->progress_at = now;
	rec->quiet_at = now;
}

static void recovery_arm_probe(struct skiff_recovery *rec, ktime_t now)
{
	if (rec->quiet_at)
		rec->quiet_at = rec->frozen_at ?: now;
}

/* How many PSNs pacing lets go now; U32_MAX if there is none. */
static u32 recovery_pace(struct skiff_recovery *rec, ktime_t now)
{
	if (likely(!skiff_cc_is_paced(&rec->cc)))
		return U32_MAX;
	if (!ktime_before(now, skiff_cc_pace_at(&rec->cc)))
		return skiff_cc_quantum(&rec->cc);

	rec->resume_at = skiff_cc_pace_at(&rec->cc);
	skiff_cc_limited(&rec->cc);
	return 0;
}

/* An ACK costs as much as a train, so there are two in a window, unless it is paced out. */
static u32 recovery_ack_interval(const struct skiff_recovery *rec)
{
	u32 cwnd = skiff_cc_cwnd(&rec->cc);

	if (skiff_cc_is_fixed(&rec->cc))
		return cwnd / 16;
	if (likely(!skiff_cc_is_paced(&rec->cc)))
		return cwnd / 2 ?: 1;
	return clamp(cwnd / 16, min(cwnd, 2), MAX_PACED_ACK_INTERVAL);
}

/*
 * How far past snd_una we may send. While a gap is being filled, what was sent a round
 * trip ago has left the network, though no ACK can say so. Pacing keeps to cwnd then.
 */
static u32 recovery_window(const struct skiff_recovery *rec)
{
	u32 cwnd = skiff_cc_cwnd(&rec->cc);

	if (unlikely(rec->troubled) && skiff_cc_is_paced(&rec->cc) && cwnd > SKIFF_TINY_CWND &&
	    (rec->cause == SKIFF_RTX_RESPONSE ||
	     (rec->cause == SKIFF_RTX_NAK && READ_ONCE(rec->peer->keeps))))
		return min_t(u32, rec->rtx_high - rec->snd_una + cwnd, SKIFF_MAX_CWND);
	return cwnd;
}

/**
 * skiff_recovery_quota() - how much of a SEND or a WRITE may be sent now
 * @rec: which has unsent PSNs
 * @ack_req: set if the last of those packets has to ask for an ACK
 * @now: the time; may be 0 unless skiff_recovery_is_paced()
 *
 * Return: a number of PSNs; 0 if cwnd is full, or it is too soon.
 */
u32 skiff_recovery_quota(struct skiff_recovery *rec, bool *ack_req, ktime_t now)
{
	int until_ack_req = rec->ack_req_seq + recovery_ack_interval(rec) - rec->snd_nxt;
	int room = recovery_window(rec) - (rec->snd_nxt - rec->snd_una);
	u32 psns;

	if (room <= 0) {
		skiff_cc_limited(&rec->cc);
		return 0;
	}

	psns = min3(skiff_recovery_unsent(rec), (u32)room, (u32)max(until_ack_req, 1));
	psns = min(psns, recovery_pace(rec, now));
	*ack_req = (int)psns >= until_ack_req ||
		   (psns == room && !skiff_psn_before(rec->snd_una, rec->ack_req_seq));
	if (likely(!skiff_member_is_in_crowd(&rec->member)) || !psns)
		return psns;

	*ack_req = true;
	return skiff_member_ask(&rec->member, psns, now, &rec->resume_at);
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_recovery_quota);

/* The responses to each part come in one burst, so paced parts are as small as can fill cwnd. */
static u32 recovery_paced_part(struct skiff_recovery *rec, ktime_t now)
{
	u32 cwnd = skiff_cc_cwnd(&rec->cc), quantum = recovery_pace(rec, now);

	if (!quantum)
		return 0;
	return min(max(quantum, DIV_ROUND_UP(4 * cwnd, 3 * rec->attr.max_rd_atomic)),
		   rec->attr.max_rd_atomic > 1 ? DIV_ROUND_UP(cwnd, 2) : cwnd);
}

/**
 * skiff_recovery_rd_quota() - how many responses a READ or an atomic may ask for now
 * @rec: which has unsent PSNs
 * @now: the time; may be 0 unless skiff_recovery_is_paced()
 *
 * cwnd covers responses too, so a large READ is asked for in parts. They overlap, to
 * keep the responder busy and to show a lost tail.
 *
 * Return: a number of PSNs; 0 if the request has to wait.
 */
u32 skiff_recovery_rd_quota(struct skiff_recovery *rec, ktime_t now)
{
	u32 cwnd = skiff_cc_cwnd(&rec->cc), psns = cwnd;

	if (skiff_recovery_rd_outstanding(rec) >= rec->attr.max_rd_atomic)
		return 0;

	if (unlikely(skiff_cc_is_paced(&rec->cc)))
		psns = recovery_paced_part(rec, now);
	else if (rec->attr.max_rd_atomic > 1)
		psns = max(cwnd / 2, min(cwnd - cwnd / 4, GOOD_READ_PART));
	if (psns < skiff_recovery_unsent(rec))
		skiff_cc_limited(&rec->cc);
	else
		psns = skiff_recovery_unsent(rec);

	if (rec->snd_nxt - rec->snd_una + psns > recovery_window(rec)) {
		skiff_cc_limited(&rec->cc);
		return 0;
	}
	if (likely(!skiff_member_is_in_crowd(&rec->member)) || !psns)
		return psns;
	return skiff_member_ask(&rec->member, psns, now, &rec->resume_at);
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_recovery_rd_quota);

static __always_inline void recovery_sent(struct skiff_recovery *rec, u32 psns, ktime_t now)
{
	if (rec->snd_nxt == rec->snd_una) {
		recovery_arm(rec, now);
		/* The first answer may be a NAK, and only the round trip can tell its worth. */
		if (unlikely(!skiff_rtt_min(&rec->rtt)))
			skiff_rtt_time(&rec->rtt, rec->snd_una, 0, now);
	}
	rec->snd_nxt += psns;
	if (unlikely(skiff_cc_is_paced(&rec->cc)))
		skiff_cc_pace(&rec->cc, psns, now);
}

static __always_inline void recovery_await(struct skiff_recovery *rec, u32 psn, ktime_t now)
{
	rec->ack_req_seq = rec->snd_nxt;
	skiff_rtt_time(&rec->rtt, psn, max(skiff_cc_cwnd(&rec->cc) / SKIFF_RTT_TIMED, 8), now);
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
	recovery_sent(rec, psns, now);
	if (!ack_req)
		return;

	/* No ACK can come sooner than a round trip after it was asked for. */
	if (skiff_cc_is_lossless(&rec->cc))
		recovery_arm_probe(rec, now);
	recovery_await(rec, rec->snd_nxt - 1, now);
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
	u32 first = rec->snd_nxt;

	*recovery_rd_at(rec, rec->rd_tail++) =
		(struct skiff_rd_atomic) { first, first + psns, first + psns == rec->write_seq };
	recovery_sent(rec, psns, now);
	recovery_await(rec, first, now);
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_recovery_rd_sent);

static void recovery_begin(struct skiff_recovery *rec, enum skiff_rtx_cause cause, u32 end)
{
	rec->troubled = true;
	rec->cause = cause;
	rec->rtx_first = rec->snd_una;
	rec->rtx_nxt = rec->snd_una;
	rec->rtx_end = skiff_psn_min(end, rec->snd_nxt);
	rec->rtx_high = rec->snd_nxt;
	rec->rtx_tail = false;
	rec->rtx_partial = false;
	rec->rtx_at = 0;
	rec->reo_at = 0;

	/* A round trip that is longer than the time-out could else never be measured. */
	rec->timing_past_probe = cause == SKIFF_RTX_PROBE && !skiff_rtt_min(&rec->rtt);
	if (!rec->timing_past_probe)
		skiff_rtt_forget(&rec->rtt, rec->snd_nxt);
}

/* How many responses to ask for again from rtx_nxt on; 0 to wait. */
static u32 recovery_rd_rtx_psns(const struct skiff_recovery *rec, const struct skiff_rd_atomic *rd,
				u32 room)
{
	u32 psn = rec->rtx_nxt, rest = rd->end - psn;

	/*
	 * A responder may forget the front of a READ when it is asked for a later
	 * part. So ask from the middle only when all before is here.
	 */
	if (psn != rec->snd_una && (psn != rd->first || rest > room))
		return 0;

	/* The request itself may be lost, so it must take the same PSNs as before. */
	if (!skiff_psn_before(rd->first, rec->executed))
		return rest;

	/* hfi1 and qib ignore a duplicate that does not end where the original did. */
	if (READ_ONCE(rec->peer->whole_reads) && !READ_ONCE(rec->peer->partial_reads))
		return rest;
	return min3(rest, room, rec->cause == SKIFF_RTX_RESPONSE ? rec->rtx_end - psn : rest);
}

/**
 * skiff_recovery_next_rtx() - what to retransmit next
 * @rec: the state
 * @rtx: the result, for skiff_recovery_resent() once it has been sent
 * @now: the time
 *
 * Return: 0; -ENOENT if nothing is due, and new packets may be sent; or -EBUSY if
 * nothing at all may be sent before the next event.
 */
int skiff_recovery_next_rtx(struct skiff_recovery *rec, struct skiff_rtx *rtx, ktime_t now)
{
	const struct skiff_rd_atomic *rd;
	int room;

	if (rec->rnr_at)
		return -EBUSY;
	if (!rec->cause)
		return -ENOENT;

	rtx->begins = rec->rtx_at ? SKIFF_RTX_NONE : rec->cause;
	for (rec->rtx_nxt = skiff_psn_max(rec->rtx_nxt, rec->snd_una);; rec->rtx_nxt++) {
		if (!skiff_psn_before(rec->rtx_nxt, rec->rtx_end)) {
			if (!rec->rtx_tail || !skiff_psn_before(rec->executed, rec->rtx_high))
				return -ENOENT;
			*rtx = (struct skiff_rtx) { rec->rtx_high - 1, 1, true };
			return 0;
		}
		rd = recovery_find_rd(rec, rec->rtx_nxt);
		if (rd || !skiff_psn_before(rec->rtx_nxt, rec->executed))
			break;
	}

	/* A probe has waited long enough. */
	room = skiff_cc_cwnd(&rec->cc) - (rec->rtx_nxt - rec->snd_una);
	if (room <= 0 || (rec->cause != SKIFF_RTX_PROBE && !recovery_pace(rec, now)))
		return -EBUSY;

	rtx->psn = rec->rtx_nxt;
	rtx->psns = rd ? recovery_rd_rtx_psns(rec, rd, room) : 1;
	rtx->ack_req = rtx->psn + 1 == rec->rtx_end || room == 1 ||
		       (rtx->psn + 1 - rec->rtx_first) % recovery_ack_interval(rec) == 0;
	return rtx->psns ? 0 : -EBUSY;
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_recovery_next_rtx);

/**
 * skiff_recovery_resent() - a retransmission has been sent
 * @rec: the state
 * @rtx: from skiff_recovery_next_rtx(), with no event since
 * @now: the time
 */
void skiff_recovery_resent(struct skiff_recovery *rec, const struct skiff_rtx *rtx, ktime_t now)
{
	const struct skiff_rd_atomic *rd = recovery_find_rd(rec, rtx->psn);

	if (skiff_cc_is_paced(&rec->cc))
		skiff_cc_pace(&rec->cc, rtx->psns, now);
	if (!skiff_psn_before(rec->rtx_nxt, rec->rtx_end)) {
		rec->rtx_tail = false;
		return;
	}

	if (!rec->rtx_at)
		rec->rtx_at = now;
	if (rtx->psn == rec->snd_una)
		recovery_arm_probe(rec, now);
	rec->rtx_nxt += rtx->psns;
	rec->rtx_end = skiff_psn_max(rec->rtx_end, rec->rtx_nxt);
	rec->rtx_partial |= rd && rec->rtx_nxt != rd->end;
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_recovery_resent);

/* True if the answers cover only the retransmitted PSNs: the peer has dropped the rest. */
static bool recovery_peer_dropped_rest(const struct skiff_recovery *rec)
{
	return rec->snd_una == rec->rtx_end && skiff_psn_before(rec->rtx_end, rec->rtx_high) &&
	       (rec->cause == SKIFF_RTX_PROBE || rec->cause == SKIFF_RTX_RNR ||
		rec->cause == SKIFF_RTX_NAK);
}

static bool recovery_rtx_is_unanswered(const struct skiff_recovery *rec)
{
	return rec->cause && rec->snd_una == rec->rtx_first;
}

/* Has the retransmission been out for so long that an answer can be for it? */
static bool recovery_rtx_is_due(const struct skiff_recovery *rec, ktime_t now)
{
	return rec->rtx_at && ktime_sub(now, rec->rtx_at) >= skiff_rtt_min(&rec->rtt) / 2;
}

/* It took @probes to find the loss. */
static void recovery_after_cut(struct skiff_recovery *rec, u32 probes, ktime_t now)
{
	if (skiff_cc_is_fixed(&rec->cc))
		return;
	if (probes > 1)
		skiff_cc_restart(&rec->cc, &rec->rtt);

	/* A probe that is sent before the round trip is known may well have been needless. */
	if (skiff_rtt_min(&rec->rtt) || rec->gaps)
		skiff_member_loss(&rec->member, skiff_cc_cwnd(&rec->cc) <= SKIFF_TINY_CWND,
				  &rec->rtt, now);
}

/* Count a gap at snd_una in, and cut cwnd. */
static void recovery_note_loss(struct skiff_recovery *rec, ktime_t now)
{
	bool again = rec->gaps && rec->cause != SKIFF_RTX_PROBE && rec->rtx_at &&
		     skiff_psn_before(rec->snd_una, rec->rtx_nxt);

	if (!rec->gaps) {
		rec->episode_first = rec->snd_una;
		rec->recover = rec->snd_nxt;
		if (rec->reo_persist && !--rec->reo_persist)
			rec->reo_steps = 0;
	}
	rec->gaps += rec->gaps < U8_MAX;
	rec->can_undo = rec->gaps == 1 && !rec->probes && !rec->probes_lost &&
			rec->reo_steps < MAX_REO_STEPS;
	rec->undo_psn = rec->snd_una;

	if (again)
		skiff_cc_cut(&rec->cc, &rec->rtt, rec->snd_nxt);
	else if (skiff_cc_loss(&rec->cc, &rec->rtt, rec->snd_una, rec->snd_nxt) &&
		 rec->snd_una != rec->executed)
		rec->cut_psns[rec->cut_count++ % ARRAY_SIZE(rec->cut_psns)] = rec->snd_una;
	recovery_after_cut(rec, max(rec->probes, rec->probes_lost), now);
	rec->probes_lost = 0;
}

/* Is there less between two gaps than the path holds? Then it is quicker to send that again. */
static bool recovery_gaps_are_dense(const struct skiff_recovery *rec)
{
	return rec->gaps > (skiff_rtt_is_long(&rec->rtt) ? 2 : MAX_SHORT_PATH_GAPS) &&
	       (u64)(rec->snd_una - rec->episode_first) * skiff_rtt_srtt(&rec->rtt) <
	       (u64)(rec->gaps - 1) * skiff_cc_cwnd(&rec->cc) * skiff_rtt_min(&rec->rtt);
}

/* Does a READ or an atomic of a later WQE wait behind the oldest? It will have to be repeated. */
static bool recovery_spans_wqes(const struct skiff_recovery *rec)
{
	for (u32 index = rec->rd_head; index + 1 != rec->rd_tail; index++)
		if (recovery_rd_at(rec, index)->ends_wqe)
			return true;
	return false;
}

static void recovery_fill_gap(struct skiff_recovery *rec, ktime_t now)
{
	bool adjacent = rec->cause && rec->rtx_end == rec->snd_una;
	u8 go_backs = READ_ONCE(rec->peer->go_backs);
	bool go_back = rec->tail_probed && (adjacent || !rec->gaps);
	u32 burst = adjacent ? 4 * (rec->rtx_end - rec->rtx_first) : 1;

	recovery_note_loss(rec, now);
	rec->tail_probed = false;
	if (skiff_rtt_min(&rec->rtt))
		skiff_rtt_end_backoff(&rec->rtt);
	go_back |= recovery_gaps_are_dense(rec);
	if (rec->snd_una != rec->executed) {
		u8 whole_reads = READ_ONCE(rec->peer->whole_reads);

		if (whole_reads)
			WRITE_ONCE(rec->peer->whole_reads, whole_reads - 1);
		if (!go_back && !recovery_spans_wqes(rec))
			return recovery_begin(rec, SKIFF_RTX_RESPONSE,
					      rec->holding ? rec->held_psn : rec->executed);
	} else if (go_backs) {
		WRITE_ONCE(rec->peer->go_backs, go_backs - 1);
	} else if (!go_back) {
		return recovery_begin(rec, SKIFF_RTX_NAK, rec->snd_una + burst);
	}
	recovery_begin(rec, SKIFF_RTX_GO_BACK, rec->snd_nxt);
}

/* Returns true while the gap at snd_una may yet close by itself. */
static bool recovery_awaits_reordering(struct skiff_recovery *rec, ktime_t now)
{
	if (!rec->reo_steps || rec->gaps)
		return false;

	if (!rec->reo_at || rec->reo_psn != rec->snd_una) {
		rec->reo_psn = rec->snd_una;
		rec->reo_at = ktime_add_ns(now, min_t(u64, skiff_rtt_srtt(&rec->rtt),
						      (u64)skiff_rtt_min(&rec->rtt) / 4 *
						      rec->reo_steps));
	}
	return ktime_before(now, rec->reo_at);
}

/* A sign of a gap at @psn shows that a later packet has made the round trip. */
static void recovery_first_sample(struct skiff_recovery *rec, u32 psn, ktime_t now)
{
	if (!skiff_rtt_min(&rec->rtt) && !rec->timing_past_probe &&
	    skiff_rtt_has_sample(&rec->rtt, psn + 1))
		skiff_rtt_sample(&rec->rtt, psn + 1, true, now);
}

/* Draw the conclusions from a packet of the peer's, or from the reordering window's end. */
static void recovery_review(struct skiff_recovery *rec, bool plain_ack, ktime_t now)
{
	bool busy = rec->cause && skiff_psn_before(rec->snd_una, rec->rtx_end);
	bool missing = rec->snd_una != rec->executed;

	if (rec->nak_pending && skiff_psn_before(rec->nak_psn, rec->executed))
		rec->nak_pending = false;
	/* What is held and due waits for a page. */
	if (rec->holding && !skiff_psn_before(rec->snd_una, rec->held_psn))
		return;

	if (missing || rec->nak_pending) {
		if (!busy && recovery_awaits_reordering(rec, now)) {
			rec->troubled = true;
			return;
		}
		if (!missing)
			rec->nak_pending = false;
		if (!busy)
			recovery_fill_gap(rec, now);
		return;
	}

	rec->reo_at = 0;
	if (plain_ack && recovery_peer_dropped_rest(rec) &&
	    (rec->cause != SKIFF_RTX_PROBE || rec->rtx_high - rec->rtx_first <= SKIFF_TINY_CWND)) {
		if (rec->cause == SKIFF_RTX_NAK && rec->rtx_end - rec->rtx_first == 1) {
			WRITE_ONCE(rec->peer->go_backs, HABIT_REMEMBERED);
			WRITE_ONCE(rec->peer->keeps, false);
		}
		recovery_begin(rec, SKIFF_RTX_GO_BACK, rec->snd_nxt);
	} else if (!busy && !recovery_peer_dropped_rest(rec) &&
		   (rec->snd_una != rec->rtx_end || plain_ack || rec->snd_una == rec->snd_nxt)) {
		rec->cause = SKIFF_RTX_NONE;
	}
	rec->troubled = rec->cause || rec->gaps || rec->tail_probed ||
			rec->timing_past_probe || rec->holding;
}

/* The latest cut was for a packet that was only late. */
static void recovery_undo(struct skiff_recovery *rec)
{
	skiff_cc_undo(&rec->cc, &rec->rtt, rec->snd_una);
	skiff_member_undo(&rec->member);
	rec->can_undo = false;
}

/* snd_una has just passed the start of the retransmission. */
static void recovery_judge_rtx(struct skiff_recovery *rec, ktime_t now)
{
	if (rec->cause == SKIFF_RTX_PROBE) {
		bool persistent = rec->probes > 1 && skiff_rtt_min(&rec->rtt);

		if (rec->rtx_high - rec->rtx_first > SKIFF_TINY_CWND ||
		    !recovery_rtx_is_due(rec, now) ||
		    (skiff_cc_cwnd(&rec->cc) > SKIFF_TINY_CWND && !persistent &&
		     !skiff_member_is_in_crowd(&rec->member)))
			return;

		/* No NAK may confirm these losses, and a duplicate ACK can still refute them. */
		skiff_cc_cut(&rec->cc, &rec->rtt, rec->snd_nxt);
		recovery_after_cut(rec, rec->probes, now);
		rec->probes = 0;
		rec->can_undo = true;
		rec->undo_psn = rec->snd_una - 1;
	} else if (rec->cause == SKIFF_RTX_RNR) {
		return;
	} else if (rec->can_undo && rec->undo_psn == rec->rtx_first &&
		   !recovery_rtx_is_due(rec, now) &&
		   (rec->cause != SKIFF_RTX_GO_BACK || !READ_ONCE(rec->peer->go_backs))) {
		recovery_undo(rec);
		rec->reo_steps = min(rec->reo_steps + 1, MAX_REO_STEPS);
		rec->reo_persist = REO_PERSIST;
		rec->gaps = 0;
		if (rec->cause != SKIFF_RTX_GO_BACK || !rec->rtx_at)
			rec->cause = SKIFF_RTX_NONE;
	} else if (rec->cause == SKIFF_RTX_NAK && skiff_psn_before(rec->rtx_end, rec->snd_una) &&
		   !READ_ONCE(rec->peer->keeps)) {
		WRITE_ONCE(rec->peer->keeps, true);
	}
}

static noinline void recovery_advanced_in_trouble(struct skiff_recovery *rec, u32 before,
						  ktime_t now)
{
	if (rec->cause && before == rec->rtx_first) {
		if (rec->rtx_partial && recovery_rtx_is_due(rec, now))
			WRITE_ONCE(rec->peer->partial_reads, true);
		/* Where every window has a loss, Karn's algorithm would never yield a sample. */
		if (!skiff_rtt_min(&rec->rtt) && rec->gaps && rec->cause != SKIFF_RTX_PROBE &&
		    rec->rtx_at)
			skiff_rtt_guess(&rec->rtt, ktime_sub(now, rec->rtx_at));
		recovery_judge_rtx(rec, now);
	}
	/* The probe and the tail draw answers of their own. Only those between them count. */
	if (rec->timing_past_probe && (!skiff_psn_before(rec->rtx_end, rec->snd_una) ||
				       !skiff_psn_before(rec->snd_una, rec->probe_high)))
		skiff_rtt_forget(&rec->rtt, skiff_psn_min(rec->snd_una, rec->probe_high));
	if (rec->probes)
		rec->probes_lost = rec->probes;
	rec->probes = 0;
	if (!skiff_psn_before(rec->snd_una, rec->recover))
		rec->gaps = 0;
	if (!skiff_psn_before(rec->snd_una, rec->probe_high)) {
		rec->tail_probed = false;
		rec->timing_past_probe = false;
		rec->probes_lost = 0;
	}
}

/* Move snd_una to @una or beyond, up to @executed, but not past a response that is missing. */
static void recovery_advance(struct skiff_recovery *rec, u32 una, ktime_t now)
{
	u32 before = rec->snd_una, limit = rec->executed;

	for (; rec->rd_head != rec->rd_tail; rec->rd_head++) {
		const struct skiff_rd_atomic *rd = recovery_rd_at(rec, rec->rd_head);

		if (skiff_psn_before(una, rd->end)) {
			limit = skiff_psn_min(limit, skiff_psn_max(rd->first, una));
			break;
		}
	}
	if (limit == before)
		return;

	rec->snd_una = limit;
	if (likely(!rec->probes))
		skiff_cc_acked(&rec->cc, &rec->rtt, limit, limit - before, now);
	skiff_member_acked(&rec->member, limit - before);
	if (unlikely(rec->troubled))
		recovery_advanced_in_trouble(rec, before, now);
	if (skiff_rtt_has_sample(&rec->rtt, limit)) {
		skiff_rtt_sample(&rec->rtt, limit, !rec->timing_past_probe, now);
		skiff_cc_sampled(&rec->cc, &rec->rtt, !skiff_recovery_unsent(rec));
	}

	rec->retries = rec->attr.retry_cnt;
	rec->rnr_retries = rec->attr.rnr_retry;
	rec->rnr_backoff = 0;
	recovery_arm(rec, limit == rec->snd_nxt || rec->rnr_at ? 0 : now);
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
		recovery_advance(rec, rec->snd_una, now);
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
	if (unlikely(skiff_recovery_is_troubled(rec)))
		recovery_review(rec, true, now);
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_recovery_ack);

/* Does a sign of the gap at snd_una show that its retransmission too is lost? */
static bool recovery_rtx_is_lost(const struct skiff_recovery *rec, ktime_t now)
{
	return rec->cause && rec->cause != SKIFF_RTX_RNR && recovery_rtx_is_due(rec, now) &&
	       skiff_psn_before(rec->snd_una, rec->rtx_nxt);
}

/**
 * skiff_recovery_seq_nak() - the responder expects a PSN, and has seen a later one
 * @rec: the state
 * @psn: the one that it expects
 * @now: the time
 *
 * Return: 0, or -ESTALE if a later answer has overtaken the NAK.
 */
int skiff_recovery_seq_nak(struct skiff_recovery *rec, u32 psn, ktime_t now)
{
	bool repeated = psn == rec->nak_psn && rec->gaps;

	if (psn != rec->executed)
		return -ESTALE;

	recovery_first_sample(rec, psn, now);
	rec->nak_psn = psn;
	rec->nak_pending = true;
	rec->troubled = true;

	/*
	 * A peer that keeps early packets names a gap as soon as the one before is filled,
	 * when our retransmission may still be on its way. One that keeps none has seen it pass.
	 */
	if (psn == rec->snd_una && recovery_rtx_is_lost(rec, now) &&
	    (repeated || rec->cause == SKIFF_RTX_PROBE ||
	     (psn != rec->rtx_first && READ_ONCE(rec->peer->go_backs)))) {
		rec->nak_pending = false;
		recovery_fill_gap(rec, now);
	} else {
		recovery_review(rec, false, now);
	}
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
		rec->probes = 0;
		rec->tail_probed = false;
		skiff_rtt_end_backoff(&rec->rtt);
		recovery_arm(rec, 0);
	}
	recovery_review(rec, false, now);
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
 * skiff_recovery_response() - the responses from snd_una on have come, and have been placed
 * @rec: the state
 * @psns: 1, or no more than skiff_recovery_expects()
 * @now: the time
 */
void skiff_recovery_response(struct skiff_recovery *rec, u32 psns, ktime_t now)
{
	u32 end = rec->snd_una + psns;

	rec->executed = skiff_psn_max(rec->executed, end);
	recovery_advance(rec, end, now);
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_recovery_response);

/**
 * skiff_recovery_early_response() - a response has come while an earlier one is missing
 * @rec: the state
 * @psn: its PSN, which is outstanding
 * @same_wqe: both belong to one WQE
 * @now: the time
 *
 * A later READ must not return older data than an earlier one. So when a READ is
 * retransmitted, the caller drops the responses that it holds for later WQEs, and those
 * that are still on their way are refused here until all that was asked for again is in.
 *
 * Return: true if the response may be held until it is due.
 */
bool skiff_recovery_early_response(struct skiff_recovery *rec, u32 psn, bool same_wqe, ktime_t now)
{
	bool unanswered = recovery_rtx_is_unanswered(rec);

	recovery_first_sample(rec, psn, now);
	rec->executed = skiff_psn_max(rec->executed, psn + 1);

	/* Once the answers to the retransmission flow, no original is left on the path. */
	if (recovery_rtx_is_lost(rec, now) && skiff_psn_before(psn, rec->rtx_nxt) &&
	    (unanswered ? ktime_sub(now, rec->rtx_at) > skiff_rtt_srtt(&rec->rtt) * 3LL / 2 :
			  !rec->reo_steps)) {
		rec->held_psn = rec->holding ? skiff_psn_min(rec->held_psn, psn) : psn;
		rec->holding = true;
		recovery_fill_gap(rec, now);
		return same_wqe;
	}
	return same_wqe || !skiff_psn_before(psn, rec->rtx_high) ||
	       !(unanswered || (rec->cause && skiff_psn_before(rec->snd_una, rec->rtx_nxt)));
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_recovery_early_response);

/**
 * skiff_recovery_holding() - the caller has placed all the responses that it can
 * @rec: the state
 * @holding: it holds early ones
 * @psn: the first of those
 * @now: the time
 */
void skiff_recovery_holding(struct skiff_recovery *rec, bool holding, u32 psn, ktime_t now)
{
	rec->holding = holding;
	rec->held_psn = psn;
	rec->troubled = true;
	recovery_review(rec, false, now);
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_recovery_holding);

/**
 * skiff_recovery_duplicate() - an ACK or a response has come that is not outstanding
 * @rec: the state
 * @psn: its PSN
 * @response: it is no ACK. The answer that we wait for is queued behind such duplicates.
 * @now: the time
 */
void skiff_recovery_duplicate(struct skiff_recovery *rec, u32 psn, bool response, ktime_t now)
{
	bool latest = rec->can_undo && psn == rec->undo_psn;

	if (latest)
		recovery_undo(rec);
	if (!response)
		return;

	recovery_arm_probe(rec, now);
	for (u32 i = 0; i < ARRAY_SIZE(rec->cut_psns) && psn; i++) {
		if (rec->cut_psns[i] != psn)
			continue;
		rec->cut_psns[i] = 0;
		if (!latest)
			skiff_cc_undo_earlier(&rec->cc, &rec->rtt);
	}
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_recovery_duplicate);

/**
 * skiff_recovery_congested() - a CNP has come, or a response with a CE mark
 * @rec: the state
 * @now: the time
 */
void skiff_recovery_congested(struct skiff_recovery *rec, ktime_t now)
{
	skiff_cc_loss(&rec->cc, &rec->rtt, rec->snd_una, rec->snd_nxt);
	recovery_after_cut(rec, 0, now);
	rec->can_undo = false;
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_recovery_congested);

/* QPs that lost their packets together must not repeat them together: wait up to half more. */
static u64 recovery_spread(const struct skiff_recovery *rec, u64 wait)
{
	return likely(!rec->probes) ? wait : wait + (wait >> 9) * rec->jitter;
}

/* A QP that has spent half of its retries tries harder. Few get that far. */
static bool recovery_is_urgent(const struct skiff_recovery *rec)
{
	return 2 * rec->retries < rec->attr.retry_cnt;
}

static ktime_t recovery_timeout_at(const struct skiff_recovery *rec)
{
	u64 timeout = skiff_recovery_timeout_ns(rec);

	return timeout ? ktime_add_ns(rec->progress_at, recovery_spread(rec, timeout)) : KTIME_MAX;
}

/* The silence that pacing keeps, or a reordering window, is no sign of a loss. */
static ktime_t recovery_probe_at(const struct skiff_recovery *rec)
{
	u64 pto = skiff_rtt_pto(&rec->rtt, skiff_cc_is_lossless(&rec->cc));
	ktime_t from = rec->quiet_at;

	if (skiff_cc_is_fixed(&rec->cc))
		pto = max_t(u64, pto, MIN_STREAM_PTO_NS);
	if (unlikely(skiff_member_is_active(&rec->member)))
		pto = max(pto, 3ULL * skiff_member_srtt(&rec->member));
	if (likely(!rec->troubled))
		return ktime_add_ns(from, pto);

	if (recovery_is_urgent(rec))
		pto = min(pto, max(skiff_recovery_timeout_ns(rec) / 4,
				   2ULL * skiff_rtt_min(&rec->rtt)));
	from = max3(from, rec->reo_at, rec->cause && !rec->rtx_at ? rec->resume_at : 0);
	return ktime_add_ns(from, recovery_spread(rec, pto));
}

/* When a QP whose peer is slow, rather than the path, stops holding room in its ensemble. */
static ktime_t recovery_overdue_at(const struct skiff_recovery *rec)
{
	return ktime_add_ns(rec->quiet_at, OVERDUE_RTTS * (u64)skiff_member_srtt(&rec->member));
}

/**
 * skiff_recovery_settle() - tell the ensemble what is in flight, after sending all that may be
 * @rec: for which skiff_recovery_is_in_ensemble() is true
 * @stuck: the caller may not look at answers or deadlines for a while
 * @now: the time
 */
void skiff_recovery_settle(struct skiff_recovery *rec, bool stuck, ktime_t now)
{
	rec->charged = !stuck && !rec->probes && !rec->rnr_at &&
		       (rec->frozen_at || ktime_before(now, recovery_overdue_at(rec)));
	skiff_member_settle(&rec->member, rec->charged ? rec->snd_nxt - rec->snd_una : 0,
			    &rec->rtt, now);
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_recovery_settle);

/**
 * skiff_recovery_deadline() - when to call skiff_recovery_expire()
 * @rec: the state. Any other call may change the answer.
 *
 * Return: the time; 0 for never.
 */
ktime_t skiff_recovery_deadline(const struct skiff_recovery *rec)
{
	ktime_t deadline = min_not_zero(rec->resume_at, rec->reo_at);

	if (unlikely(rec->rnr_at))
		return rec->rnr_at;
	if (!rec->quiet_at || unlikely(rec->frozen_at))
		return deadline;
	if (unlikely(skiff_member_is_active(&rec->member)) && rec->charged)
		deadline = min_not_zero(deadline, recovery_overdue_at(rec));
	return min_not_zero(deadline, min(recovery_timeout_at(rec), recovery_probe_at(rec)));
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_recovery_deadline);

static void recovery_probe(struct skiff_recovery *rec, ktime_t now)
{
	bool unanswered = recovery_rtx_is_unanswered(rec);

	skiff_rtt_back_off(&rec->rtt);
	rec->probes += rec->probes < U8_MAX;
	if (unanswered && rec->rtx_partial && !READ_ONCE(rec->peer->partial_reads))
		WRITE_ONCE(rec->peer->whole_reads, HABIT_REMEMBERED);

	/* The last probe was answered, and then nothing more. */
	if (recovery_peer_dropped_rest(rec)) {
		if (rec->cause == SKIFF_RTX_PROBE)
			recovery_note_loss(rec, now);
		rec->tail_probed = false;
		return recovery_begin(rec, SKIFF_RTX_GO_BACK, rec->snd_nxt);
	}

	/* A retransmission is lost, or the end of what a probe asked for. */
	if (rec->rtx_at && skiff_psn_before(rec->snd_una, rec->rtx_nxt) &&
	    (rec->cause == SKIFF_RTX_PROBE ? !unanswered : rec->cause && rec->gaps))
		recovery_note_loss(rec, now);

	/* A responder may forget the front of a READ when it is asked for its end. */
	recovery_begin(rec, SKIFF_RTX_PROBE, rec->snd_una + 1);
	rec->rtx_tail = rec->rtx_end != rec->snd_nxt && skiff_cc_cwnd(&rec->cc) > SKIFF_TINY_CWND &&
			!recovery_find_rd(rec, rec->snd_nxt - 1);
	rec->tail_probed = rec->rtx_tail;
	rec->probe_high = rec->snd_nxt;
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
	bool running, timed_out, silent;

	if (rec->rnr_at) {
		if (ktime_before(now, rec->rnr_at))
			return SKIFF_EXPIRED_NOTHING;
		rec->rnr_at = 0;
		if (rec->snd_una != rec->snd_nxt) {
			recovery_begin(rec, SKIFF_RTX_RNR, rec->snd_una + 1);
			recovery_arm(rec, now);
		}
		return SKIFF_EXPIRED_RNR;
	}

	if (rec->reo_at && !ktime_before(now, rec->reo_at)) {
		recovery_review(rec, false, now);
		rec->reo_at = ktime_before(now, rec->reo_at) ? rec->reo_at : 0;
		recovery_arm_probe(rec, now);
	}
	running = rec->quiet_at && !rec->frozen_at;
	silent = running && !ktime_before(now, recovery_probe_at(rec));
	timed_out = running && !ktime_before(now, recovery_timeout_at(rec));
	if (!ktime_before(now, rec->resume_at))
		rec->resume_at = 0;
	if (!silent && !timed_out)
		return SKIFF_EXPIRED_NOTHING;

	if (timed_out) {
		if (!rec->retries--)
			return SKIFF_EXPIRED_RETRIES;
		rec->progress_at = now;
		if (skiff_rtt_srtt(&rec->rtt) > skiff_recovery_timeout_ns(rec) / 2 && !silent &&
		    rec->retries && !recovery_is_urgent(rec) &&
		    ktime_sub(now, rec->quiet_at) < skiff_rtt_srtt(&rec->rtt) * 3LL / 2)
			return SKIFF_EXPIRED_SHORT_TIMEOUT;
	}

	recovery_probe(rec, now);
	rec->jitter = hash_64(now, 8);
	rec->quiet_at = now;
	return timed_out ? SKIFF_EXPIRED_TIMEOUT : SKIFF_EXPIRED_PROBE;
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_recovery_expire);

/**
 * skiff_recovery_nothing_lost() - the link vouches for all that was sent, so do not probe
 * @rec: the state
 * @in_transit: some has yet to arrive, so the time-out begins anew too
 * @now: the time
 */
void skiff_recovery_nothing_lost(struct skiff_recovery *rec, bool in_transit, ktime_t now)
{
	if (in_transit && rec->quiet_at)
		recovery_arm(rec, now);
	else
		recovery_arm_probe(rec, now);
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_recovery_nothing_lost);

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
		if (rec->quiet_at) {
			rec->progress_at = ktime_add(rec->progress_at, waited);
			rec->quiet_at = ktime_add(rec->quiet_at, waited);
		}
	}
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_recovery_freeze);
