// SPDX-License-Identifier: GPL-2.0
/*
 * Strict mode: taking the liberties that the verbs leave to an adapter.
 *
 * An adapter reads a buffer some time after the doorbell, and we would read it within the call.
 * So WQEs wait until the doorbells pause, and then start together. A buffer that was changed
 * meanwhile is sent as changed, and a SEND behind a READ leaves before the response has come.
 * The responder's responses wait too, so that it sees how many READs are outstanding.
 *
 * An adapter frees a WQE's place when a completion that covers it is polled. librxe polls with
 * no system call, and refuses to post to a full ring, so we have to free places earlier than
 * that. Instead a WQE does not start while an adapter would have had no place for it. It is not
 * refused: ibv_next_poll() shows its progress only at ibv_end_poll(), so its program may be
 * right. The ring of one that is wrong soon fills, and then librxe refuses for us.
 */
#include <linux/crc32.h>

#include "qp/qp.h"

/* Long enough for a program to go on after its call, on an emulated CPU too. */
#define DELAY_NS		(250 * NSEC_PER_USEC)
#define MAX_DELAY_NS		(4 * DELAY_NS)
/* No loop over ibv_next_poll() takes this long. */
#define UNPOLLED_NS		(100 * NSEC_PER_MSEC)

#define DIGEST_BYTES		SZ_4K
#define FENCE_LOOKBACK		32
#define MIN_REORDERED_BYTES	16
#define MAX_TAIL_BYTES		64

/* One entry of each of two rings that have the same length. */
struct strict_slot {
	struct {
		u32 digest;
		bool watched;
	} wqe;
	struct {
		u32 position;	/* in the CQ */
		u32 covers;	/* the WQEs before this index */
	} completion;
};

/**
 * struct skiff_strict - a QP's strict mode. Indices are the SQ's, or likewise not masked.
 * @wake_at: when this turn wants the next; or 0
 * @inspected: the first WQE that skiff_strict_inspect() has not seen
 * @released: the first that still has to wait
 * @posted_at: when that was seen
 * @release_at: when it and all that have followed it may start
 * @signalled: the WQE after the latest that is signalled
 * @jammed: unsignalled WQEs fill the queue for good. Those who post read this.
 * @covered: the first WQE that no polled completion has covered
 * @has_polled: a completion has been polled
 * @full_since: when a WQE began to wait for that; or 0
 * @warned: that wait has been reported
 * @head: the oldest completion that is not known to be polled
 * @tail: after the latest
 * @respond_at: when the queued responses may leave; 0 if there are none
 * @rest_at: when the rest of a WRITE may follow its tail
 * @tail_psn: the last PSN of that WRITE
 * @tail_bytes: the length of its tail; 0 if no WRITE waits
 * @mask: for @slots
 * @slots: for WQEs and for completions
 */
struct skiff_strict {
	ktime_t wake_at;
	u32 inspected;
	u32 released;
	ktime_t posted_at;
	ktime_t release_at;
	u32 signalled;
	bool jammed;

	u32 covered;
	bool has_polled;
	ktime_t full_since;
	bool warned;
	u32 head;
	u32 tail;

	ktime_t respond_at;
	ktime_t rest_at;
	u32 tail_psn;
	u32 tail_bytes;

	u32 mask;
	struct strict_slot slots[];
};

/**
 * skiff_strict_alloc() - allocate a new QP's strict mode
 * @depth: what its send queue is said to hold
 *
 * Context: process.
 * Return: memory for kvfree(), or NULL.
 */
struct skiff_strict *skiff_strict_alloc(u32 depth)
{
	u32 count = roundup_pow_of_two(depth + 1);
	struct skiff_strict *strict;

	strict = kvzalloc(struct_size(strict, slots, count), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (strict)
		strict->mask = count - 1;
	return strict;
}

static struct strict_slot *strict_slot(struct skiff_strict *strict, u32 index)
{
	return &strict->slots[index & strict->mask];
}

/* Returns true, and has the QP run then, if it is not yet @when. */
static bool strict_waits(struct skiff_turn *turn, ktime_t when)
{
	struct skiff_strict *strict = turn->qp->strict;

	if (!ktime_before(skiff_now(turn), when))
		return false;

	strict->wake_at = min_not_zero(strict->wake_at, when);
	return true;
}

/**
 * skiff_strict_end_turn() - set the deadline for whatever has had to wait in this turn
 * @turn: the turn
 */
void skiff_strict_end_turn(struct skiff_turn *turn)
{
	struct skiff_qp *qp = turn->qp;

	skiff_timer_set(&qp->timer, SKIFF_TIMER_STRICT, qp->strict->wake_at);
	qp->strict->wake_at = 0;
}

/* Would an adapter's send queue be full for ever? From anywhere. */
bool skiff_strict_is_jammed(const struct skiff_strict *strict)
{
	return READ_ONCE(strict->jammed);
}

/* The CRC of a payload's first bytes. Returns false unless they can be read without a fault. */
static bool strict_digest(struct skiff_turn *turn, const struct skiff_send_wqe *wqe, u32 *digest)
{
	struct skiff_sgl sgl = {
		wqe->sge, wqe->num_sge, SKIFF_ACCESS_LOCAL_READ, turn->qp->sink.pd
	};
	u32 len = min(wqe->length, DIGEST_BYTES);
	struct kvec piece;

	*digest = ~0;
	skiff_spend(turn, 1, len);
	for (u32 done = 0; done < len; done += piece.iov_len) {
		if (!skiff_mem_allows(&turn->cursor, &sgl, done, 1) ||
		    !skiff_cursor_stable_mr(&turn->cursor) ||
		    skiff_mem_map(&turn->cursor, &sgl, done, len - done, &piece, 1) < 0)
			return false;
		/* A change is what we are looking for. */
		*digest = data_race(crc32_le(*digest, piece.iov_base, piece.iov_len));
	}
	return true;
}

static bool strict_overlap(const struct skiff_send_wqe *a, const struct skiff_send_wqe *b)
{
	for (const struct ib_sge *x = a->sge; x < a->sge + a->num_sge; x++)
		for (const struct ib_sge *y = b->sge; y < b->sge + b->num_sge; y++)
			if (x->lkey == y->lkey && x->length && y->length &&
			    (x->addr - y->addr < y->length || y->addr - x->addr < x->length))
				return true;
	return false;
}

/* Does an earlier READ or atomic fill this WQE's buffer? That takes a fence between them. */
static bool strict_sends_fetched(struct skiff_turn *turn, u32 index)
{
	struct skiff_qp *qp = turn->qp;
	const struct skiff_send_wqe *wqe = skiff_sq_at(&qp->sq, index), *earlier = wqe;
	u32 count = min(index - skiff_sq_head(&qp->sq), FENCE_LOOKBACK);
	bool fenced = false;

	while (count--) {
		fenced |= earlier->flags & IB_SEND_FENCE;
		earlier = skiff_sq_at(&qp->sq, --index);
		if (!(earlier->op->flags & SKIFF_OP_SCATTERS))
			continue;

		skiff_spend(turn, 0, wqe->num_sge * earlier->num_sge * sizeof(struct ib_sge));
		if (!strict_overlap(wqe, earlier))
			continue;
		if (!fenced)
			skiff_report_request(qp, wqe, SKIFF_EVENT_WARNING,
					     &SKIFF_CAUSE(NO_FENCE,
							  qp->kernel ? 0 : earlier->wr_id));
		return true;
	}
	return false;
}

static void strict_inspect_wqe(struct skiff_turn *turn, u32 index)
{
	struct skiff_qp *qp = turn->qp;
	const struct skiff_send_wqe *wqe = skiff_sq_at(&qp->sq, index);
	struct skiff_strict *strict = qp->strict;
	struct strict_slot *slot = strict_slot(strict, index);

	if (wqe->status || qp->signal_all || wqe->flags & IB_SEND_SIGNALED) {
		strict->signalled = index + 1;
	} else if (index + 1 - strict->signalled == qp->cap.max_send_wr) {
		WRITE_ONCE(strict->jammed, true);
		skiff_report_request(qp, wqe, SKIFF_EVENT_WARNING,
				     &SKIFF_CAUSE(UNSIGNALLED, qp->cap.max_send_wr));
	}

	/* Kernel ULPs send from the page cache, which may change at any time. */
	slot->wqe.watched = !wqe->status && wqe->op->flags == SKIFF_OP_GATHERS && wqe->num_sge &&
			    !strict_sends_fetched(turn, index) && !qp->kernel &&
			    strict_digest(turn, wqe, &slot->wqe.digest);
}

/**
 * skiff_strict_inspect() - look at the WQEs that have been posted, and release those that are due
 * @turn: in which the QP may send
 * @tail: the SQ's
 */
void skiff_strict_inspect(struct skiff_turn *turn, u32 tail)
{
	struct skiff_qp *qp = turn->qp;
	struct skiff_strict *strict = qp->strict;
	u32 head = skiff_sq_head(&qp->sq);

	/* Those that an error has flushed have had their completions. */
	if ((s32)(head - strict->released) > 0) {
		strict->inspected = head;
		strict->released = head;
		strict->signalled = head;
		WRITE_ONCE(strict->jammed, false);
	}

	if (strict->inspected != tail) {
		bool first = strict->inspected == strict->released;

		while (strict->inspected != tail && skiff_has_budget(turn))
			strict_inspect_wqe(turn, strict->inspected++);
		turn->now = 0;
		if (first)
			strict->posted_at = skiff_now(turn);
		strict->release_at = min(ktime_add_ns(skiff_now(turn), DELAY_NS),
					 ktime_add_ns(strict->posted_at, MAX_DELAY_NS));
	}
	if (strict->released != strict->inspected && !strict_waits(turn, strict->release_at))
		strict->released = strict->inspected;
}

static void strict_cover(struct skiff_strict *strict)
{
	strict->covered = strict_slot(strict, strict->head++)->completion.covers;
	strict->has_polled = true;
}

/* Would an adapter's send queue have had no place for this WQE? */
static bool strict_is_full(struct skiff_qp *qp, u32 index)
{
	struct skiff_strict *strict = qp->strict;
	u32 polled;

	if (index - strict->covered < qp->cap.max_send_wr)
		return false;

	polled = skiff_cq_progress(qp->send_cq).polled;
	while (strict->head != strict->tail &&
	       (s32)(polled - strict_slot(strict, strict->head)->completion.position) > 0)
		strict_cover(strict);
	return index - strict->covered >= qp->cap.max_send_wr;
}

/**
 * skiff_strict_may_start() - may the next WQE start?
 * @turn: the turn
 * @wqe: which is given an error status if an adapter would not take it
 *
 * Return: true if so.
 */
bool skiff_strict_may_start(struct skiff_turn *turn, struct skiff_send_wqe *wqe)
{
	struct skiff_qp *qp = turn->qp;
	struct skiff_strict *strict = qp->strict;
	u32 index = skiff_sq_started(&qp->sq);
	u64 waited;

	if (index == strict->released)
		return false;

	if (strict_is_full(qp, index)) {
		strict->full_since = strict->full_since ?: skiff_now(turn);
		waited = ktime_sub(skiff_now(turn), strict->full_since);
		if (waited >= UNPOLLED_NS && !strict->warned && strict->head != strict->tail) {
			strict->warned = true;
			skiff_report_request(qp, wqe, SKIFF_EVENT_WARNING,
					     &SKIFF_CAUSE(UNPOLLED, qp->cap.max_send_wr));
		}
		strict_waits(turn, ktime_add_ns(skiff_now(turn),
						clamp_t(u64, waited / 4, DELAY_NS, UNPOLLED_NS)));
		return false;
	}
	strict->full_since = 0;
	strict->warned = false;

	if (wqe->op->flags & SKIFF_OP_RD_ATOMIC && !qp->attr.recovery.max_rd_atomic)
		wqe->status = skiff_refuse(&wqe->cause, IB_WC_LOC_QP_OP_ERR, NO_INITIATOR_DEPTH);
	else if (wqe->op->flags & SKIFF_OP_ATOMIC && wqe->sge->length != sizeof(u64))
		wqe->status = skiff_refuse(&wqe->cause, IB_WC_LOC_LEN_ERR, ATOMIC_LENGTH,
					   wqe->sge->length);
	return !wqe->status;
}

/**
 * skiff_strict_finish() - a WQE has succeeded: has its buffer stayed as it was posted?
 * @turn: the turn
 * @index: the WQE's
 */
void skiff_strict_finish(struct skiff_turn *turn, u32 index)
{
	struct skiff_qp *qp = turn->qp;
	const struct skiff_send_wqe *wqe = skiff_sq_at(&qp->sq, index);
	const struct strict_slot *slot = strict_slot(qp->strict, index);
	u32 digest;

	if (slot->wqe.watched && strict_digest(turn, wqe, &digest) && digest != slot->wqe.digest)
		skiff_report_request(qp, wqe, SKIFF_EVENT_WARNING, &SKIFF_CAUSE(BUFFER_CHANGED));
}

/**
 * skiff_strict_complete() - a WQE's completion is about to be added to the CQ
 * @qp: the QP
 * @index: the WQE's
 *
 * Another QP's may get there first. That only makes this one count as polled too soon.
 */
void skiff_strict_complete(struct skiff_qp *qp, u32 index)
{
	struct skiff_strict *strict = qp->strict;
	struct strict_slot *slot;

	/* Flushing does not wait for room. */
	if (strict->tail - strict->head > strict->mask)
		strict_cover(strict);

	slot = strict_slot(strict, strict->tail++);
	slot->completion.position = skiff_cq_progress(qp->send_cq).added;
	slot->completion.covers = index + 1;
}

/**
 * skiff_strict_holds_responses() - do the queued responses have to wait?
 * @turn: the turn
 *
 * Return: true if so.
 */
bool skiff_strict_holds_responses(struct skiff_turn *turn)
{
	struct skiff_strict *strict = turn->qp->strict;

	if (!strict->respond_at)
		strict->respond_at = ktime_add_ns(skiff_now(turn), DELAY_NS);
	return strict_waits(turn, strict->respond_at);
}

/* The responder has no response queued, so the next one waits again. */
void skiff_strict_responded(struct skiff_strict *strict)
{
	strict->respond_at = 0;
}

/* Copy the last @len bytes of a segment's payload. */
static void strict_copy_tail(u8 *to, const struct skiff_segment *seg, u32 len)
{
	u32 step, skip = seg->header.payload_len - len;

	for (const struct kvec *piece = seg->payload; len; piece++, to += step, len -= step) {
		u32 from = min_t(size_t, skip, piece->iov_len);

		skip -= from;
		step = min_t(size_t, len, piece->iov_len - from);
		memcpy(to, piece->iov_base + from, step);
	}
}

/**
 * skiff_strict_write_last() - place the last segment of a WRITE
 * @turn: the turn
 * @sgl: its target
 * @offset: into that
 * @seg: the segment
 *
 * If the MR allows relaxed ordering, its tail is placed some time before the rest. That holds
 * the QP up, so it is done to one WRITE in a while.
 *
 * Return: as skiff_mem_write(). With -EAGAIN, the QP is run when the segment is due again.
 */
int skiff_strict_write_last(struct skiff_turn *turn, const struct skiff_sgl *sgl, u32 offset,
			    const struct skiff_segment *seg)
{
	u32 len = seg->header.payload_len, last_psn = seg->header.psn + seg->psns - 1;
	struct skiff_strict *strict = turn->qp->strict;
	u8 bytes[MAX_TAIL_BYTES];
	struct kvec tail = { bytes, round_down(min(len / 2, MAX_TAIL_BYTES), sizeof(u64)) };
	int err;

	if (!strict->tail_bytes || strict->tail_psn != last_psn) {
		strict->tail_bytes = 0;
		if (len < MIN_REORDERED_BYTES ||
		    ktime_before(skiff_now(turn), ktime_add_ns(strict->rest_at, MAX_DELAY_NS)) ||
		    !skiff_mem_allows(&turn->cursor, sgl, offset, len) ||
		    !skiff_cursor_is_relaxed(&turn->cursor))
			return skiff_mem_write(&turn->cursor, sgl, offset, seg->payload, len);

		strict_copy_tail(bytes, seg, tail.iov_len);
		err = skiff_mem_write(&turn->cursor, sgl, offset + len - tail.iov_len, &tail,
				      tail.iov_len);
		if (err)
			return err;
		strict->tail_bytes = tail.iov_len;
		strict->tail_psn = last_psn;
		turn->now = 0;
		strict->rest_at = ktime_add_ns(skiff_now(turn), DELAY_NS);
	}
	if (strict_waits(turn, strict->rest_at))
		return -EAGAIN;

	err = skiff_mem_write(&turn->cursor, sgl, offset, seg->payload,
			      len - min(len, strict->tail_bytes));
	if (err != -EAGAIN)
		strict->tail_bytes = 0;
	return err;
}

/**
 * skiff_strict_reset() - forget everything
 * @qp: whose SQ has been reset
 *
 * A program that librxe has refused a post may end at once, so this is our last chance to say why.
 */
void skiff_strict_reset(struct skiff_qp *qp)
{
	struct skiff_strict *strict = qp->strict;
	u32 next = skiff_sq_head(&qp->sq);

	if (qp->send_cq && qp->cap.max_send_wr && strict_is_full(qp, strict->inspected) &&
	    !strict->has_polled && !strict->jammed && !strict->warned)
		skiff_report_qp(qp, SKIFF_EVENT_WARNING,
				&SKIFF_CAUSE(UNPOLLED, qp->cap.max_send_wr));

	WRITE_ONCE(strict->jammed, false);
	strict->inspected = next;
	strict->released = next;
	strict->signalled = next;
	strict->covered = next;
	strict->has_polled = false;
	strict->full_since = 0;
	strict->warned = false;
	strict->head = strict->tail;
	strict->respond_at = 0;
	strict->tail_bytes = 0;
}
