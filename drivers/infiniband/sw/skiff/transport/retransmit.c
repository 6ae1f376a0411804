// SPDX-License-Identifier: GPL-2.0
/*
 * Finding out what was lost, and sending it again.
 *
 * A repair is a range of PSNs, and it always begins at the oldest. As a packet
 * is a function of its PSN, nothing is rewound. We send as little as could be
 * enough, and learn from the answer:
 *
 * - A NAK names a hole. We send that one packet. A responder that keeps early
 *   packets then acknowledges past it or names its next hole. One that does not
 *   acknowledges just that packet, and we go back and send all the rest.
 * - Responses are missing, as later ones have come. We ask for those again.
 * - Nothing has come for two round trips. We send the oldest packet as a probe,
 *   and go back if just that is acknowledged. Probes spend none of the QP's
 *   retries, which only count its time-outs.
 *
 * The responses to a READ that was asked for again look just like late ones to
 * the first request. So they make us go back only if silence follows them.
 */
#include <trace/events/skiff.h>

#include "transport/ack.h"
#include "transport/complete.h"
#include "transport/congestion.h"
#include "transport/request.h"
#include "transport/retransmit.h"
#include "transport/timer.h"

#define RNR_RETRY_FOREVER	7
#define MAX_RNR_BACKOFF		10	/* 10 us, doubled this often */
#define MAX_BURST		32
#define GO_BACKS_REMEMBERED	16

static void begin(struct skiff_run *run, enum skiff_repair_cause cause, u32 end)
{
	static const char * const names[] = {
		[SKIFF_REPAIR_NAK] = "nak",
		[SKIFF_REPAIR_RESPONSE] = "response",
		[SKIFF_REPAIR_PROBE] = "probe",
		[SKIFF_REPAIR_RNR] = "rnr",
		[SKIFF_REPAIR_GO_BACK] = "go-back",
	};
	struct skiff_requester *req = &run->qp->req;
	struct skiff_repair *repair = &req->repair;

	repair->cause = cause;
	repair->first = req->oldest;
	repair->psn = req->oldest;
	repair->end = skiff_psn_min(end, req->next);
	repair->index = run->qp->sq.head;
	repair->horizon = req->next;
	req->congestion.timing = false;
	trace_skiff_retry(run->qp->ibqp, names[cause], req->oldest);
}

static const struct skiff_fetch *fetch_of(const struct skiff_requester *req, u32 psn)
{
	u32 index = req->fetch_head;

	while (!skiff_psn_before(psn, req->fetches[index & req->fetch_mask].end))
		index++;
	return &req->fetches[index & req->fetch_mask];
}

/* How many responses to ask for again from the repair's PSN on; 0 to wait. */
static u32 refetch_count(struct skiff_requester *req, u32 room)
{
	struct skiff_repair *repair = &req->repair;
	const struct skiff_fetch *fetch = fetch_of(req, repair->psn);
	u32 count, rest = fetch->end - repair->psn;

	/*
	 * A responder may forget the front of a READ when it is asked for a later
	 * part. So ask from the middle only when all before is here.
	 */
	if (repair->psn != req->oldest && (repair->psn != fetch->first || rest > room))
		return 0;

	/* If the request itself may be lost, it must take the same PSNs as before. */
	if (!skiff_psn_before(fetch->first, req->executed)) {
		repair->end = skiff_psn_max(repair->end, fetch->end);
		return rest;
	}

	if (repair->cause == SKIFF_REPAIR_RESPONSE)
		rest = min(rest, repair->end - repair->psn);
	for (count = 1; count < min(rest, room); count++)
		if (test_bit(skiff_placed_bit(repair->psn + count), req->placed))
			break;
	repair->end = skiff_psn_max(repair->end, repair->psn + count);
	return count;
}

/* Deal with the repair's next PSN. Returns false if it has to wait. */
static bool resend_next(struct skiff_run *run)
{
	struct skiff_qp *qp = run->qp;
	struct skiff_requester *req = &qp->req;
	struct skiff_repair *repair = &req->repair;
	int room = req->congestion.window - (repair->psn - req->oldest);
	const struct skiff_send *send;
	u32 count = 1;
	bool ask;

	while (send = skiff_sq_at(&qp->sq, repair->index),
	       !skiff_psn_before(repair->psn, send->end_psn))
		repair->index++;

	if (send->op->flags & SKIFF_OP_FETCHES ?
	    test_bit(skiff_placed_bit(repair->psn), req->placed) :
	    skiff_psn_before(repair->psn, req->executed)) {
		repair->psn++;
		return true;
	}

	if (room <= 0 || send->status)
		return false;
	if (send->op->flags & SKIFF_OP_FETCHES)
		count = refetch_count(req, room);

	ask = repair->psn + 1 == repair->end || room == 1 ||
	      (repair->psn + 1 - repair->first) % (req->congestion.window / 2) == 0;
	if (!count || !skiff_request_emit(run, repair->index, repair->psn, count, ask))
		return false;

	repair->psn += count;
	req->retransmits++;
	skiff_count(run->port, SKIFF_RETRANSMITS);
	return true;
}

bool __skiff_retransmit(struct skiff_run *run)
{
	struct skiff_qp *qp = run->qp;
	struct skiff_repair *repair = &qp->req.repair;

	repair->psn = skiff_psn_max(repair->psn, qp->req.oldest);
	if ((s32)(repair->index - qp->sq.head) < 0)
		repair->index = qp->sq.head;

	while (skiff_psn_before(repair->psn, repair->end))
		if (!skiff_has_budget(run) || !resend_next(run))
			return false;
	return true;
}

/* Was the answer to a repair just that, although more had been sent? */
static bool answered_alone(const struct skiff_requester *req)
{
	const struct skiff_repair *repair = &req->repair;

	if (req->oldest != repair->end || !skiff_psn_before(repair->end, repair->horizon))
		return false;
	return repair->cause == SKIFF_REPAIR_PROBE || repair->cause == SKIFF_REPAIR_RNR ||
	       repair->cause == SKIFF_REPAIR_NAK;
}

static void go_back(struct skiff_run *run)
{
	struct skiff_requester *req = &run->qp->req;
	struct skiff_repair *repair = &req->repair;

	if (repair->cause == SKIFF_REPAIR_PROBE)
		skiff_congestion_cut(run->qp);
	begin(run, SKIFF_REPAIR_GO_BACK, req->next);
}

static void fill_hole(struct skiff_run *run)
{
	struct skiff_requester *req = &run->qp->req;
	struct skiff_repair *repair = &req->repair;
	u32 burst = 1;

	/* A hole right after the last one suggests a burst, of unknown length. */
	if (repair->cause == SKIFF_REPAIR_NAK && repair->end == req->oldest)
		burst = min(2 * (repair->end - repair->first), MAX_BURST);

	skiff_congestion_loss(run->qp);
	if (repair->go_backs) {
		repair->go_backs--;
		begin(run, SKIFF_REPAIR_GO_BACK, req->next);
	} else {
		begin(run, SKIFF_REPAIR_NAK, req->oldest + burst);
	}
}

void __skiff_retransmit_review(struct skiff_run *run, bool plain_ack)
{
	struct skiff_requester *req = &run->qp->req;
	struct skiff_repair *repair = &req->repair;
	bool busy = repair->cause && skiff_psn_before(req->oldest, repair->end);

	if (repair->named_valid && skiff_psn_before(repair->named, req->executed))
		repair->named_valid = false;

	if (req->oldest != req->executed) {
		if (busy)
			return;
		skiff_congestion_hole(run->qp);
		begin(run, SKIFF_REPAIR_RESPONSE, req->executed);
	} else if (repair->named_valid) {
		/* If it is on its way again, leave it, unless the peer has dropped all after it. */
		repair->named_valid = false;
		if (!busy || (repair->go_backs && req->oldest != repair->first))
			fill_hole(run);
	} else if (plain_ack && answered_alone(req)) {
		if (repair->cause == SKIFF_REPAIR_NAK && repair->end - repair->first == 1)
			repair->go_backs = GO_BACKS_REMEMBERED;
		go_back(run);
	} else if (!busy && (plain_ack || req->oldest != repair->end || req->oldest == req->next)) {
		repair->cause = SKIFF_REPAIR_NONE;
	}
}

/* The responder expects @psn, and has seen something later. */
void skiff_retransmit_named(struct skiff_run *run, u32 psn)
{
	run->qp->req.repair.named = psn;
	run->qp->req.repair.named_valid = true;
}

static void watch_for_timeout(struct skiff_run *run)
{
	if (run->qp->attr.timeout)
		skiff_timer_set(run, SKIFF_WAIT_ACK, skiff_retransmit_timeout_ns(run->qp));
}

/* Start waiting for an answer, from now. */
void skiff_retransmit_watch(struct skiff_run *run)
{
	skiff_timer_set(run, SKIFF_WAIT_PROBE, skiff_congestion_probe_delay(run->qp));
	watch_for_timeout(run);
}

/*
 * The answer cannot come sooner than a round trip from now: it has only just been
 * asked for, or it is queued behind responses that are coming a second time.
 */
void skiff_retransmit_postpone(struct skiff_run *run)
{
	if (skiff_timer_is_set(run->qp, SKIFF_WAIT_PROBE))
		skiff_timer_set(run, SKIFF_WAIT_PROBE, skiff_congestion_probe_delay(run->qp));
}

static void stop_watching(struct skiff_qp *qp)
{
	skiff_timer_clear(qp, SKIFF_WAIT_PROBE);
	skiff_timer_clear(qp, SKIFF_WAIT_ACK);
}

/* The oldest PSN has moved. */
void skiff_retransmit_progress(struct skiff_run *run)
{
	struct skiff_qp *qp = run->qp;
	struct skiff_requester *req = &qp->req;

	req->retries = qp->attr.retry_count;
	req->rnr_retries = qp->attr.rnr_retry;
	req->rnr_streak = 0;
	if (req->oldest == req->next || req->rnr_wait) {
		stop_watching(qp);
	} else if (run->watched_at != skiff_now(run)) {
		run->watched_at = run->now;
		skiff_retransmit_watch(run);
	}
}

/* An RNR NAK has come. Returns false if that was one too many. */
bool skiff_retransmit_not_ready(struct skiff_run *run, u8 timer_code)
{
	struct skiff_qp *qp = run->qp;
	struct skiff_requester *req = &qp->req;
	u32 delay_us = skiff_rnr_delay_us(timer_code);

	if (req->rnr_wait)
		return true;

	if (qp->attr.rnr_retry == RNR_RETRY_FOREVER) {
		/* The timer is a minimum. At its shortest, for ever would occupy a CPU. */
		delay_us = max(delay_us, 10U << req->rnr_streak);
		req->rnr_streak = min(req->rnr_streak + 1, MAX_RNR_BACKOFF);
	} else if (!req->rnr_retries--) {
		return false;
	}

	req->rnr_wait = true;
	req->retries = qp->attr.retry_count;
	req->congestion.backoff = 0;
	stop_watching(qp);
	skiff_timer_set(run, SKIFF_WAIT_RNR, delay_us * NSEC_PER_USEC);
	return true;
}

void skiff_retransmit_after_rnr(struct skiff_run *run)
{
	struct skiff_requester *req = &run->qp->req;

	req->rnr_wait = false;
	if (req->oldest == req->next)
		return;

	begin(run, SKIFF_REPAIR_RNR, req->oldest + 1);
	skiff_retransmit_watch(run);
}

void skiff_retransmit_probe(struct skiff_run *run)
{
	struct skiff_qp *qp = run->qp;

	skiff_count(run->port, SKIFF_PROBES);
	skiff_congestion_back_off(run);
	if (answered_alone(&qp->req))
		go_back(run);
	else
		begin(run, SKIFF_REPAIR_PROBE, qp->req.oldest + 1);
	skiff_timer_set(run, SKIFF_WAIT_PROBE, skiff_congestion_probe_delay(qp));
}

void skiff_retransmit_timeout(struct skiff_run *run)
{
	struct skiff_qp *qp = run->qp;

	skiff_count(run->port, SKIFF_TIMEOUTS);
	if (!qp->req.retries--)
		return skiff_fail_send(qp, qp->sq.head, IB_WC_RETRY_EXC_ERR);

	skiff_congestion_collapse(qp);
	skiff_retransmit_probe(run);
	watch_for_timeout(run);
}
