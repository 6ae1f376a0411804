// SPDX-License-Identifier: GPL-2.0
/*
 * The requester: starting work requests, and sending their packets for the
 * first time.
 *
 * The window counts PSNs, so it covers READ responses too: a large READ is asked
 * for in parts, each a request of its own, and no responder sends us more than
 * we have made room for.
 */
#include "mem/fast.h"
#include "mem/window.h"
#include "transport/ack.h"
#include "transport/complete.h"
#include "transport/congestion.h"
#include "transport/doorbell.h"
#include "transport/request.h"
#include "transport/requester.h"
#include "transport/retransmit.h"
#include "wire/psn.h"

/* For the move to RTS. */
void skiff_requester_start(struct skiff_qp *qp, u32 psn)
{
	struct skiff_requester *req = &qp->req;

	req->oldest = psn;
	req->executed = psn;
	req->next = psn;
	req->end = psn;
	req->asked = psn;
	req->retries = qp->attr.retry_count;
	req->rnr_retries = qp->attr.rnr_retry;
	req->repair = (struct skiff_repair) { .first = psn, .psn = psn, .end = psn };
	skiff_congestion_start(qp);
}

static u32 fetches_outstanding(const struct skiff_requester *req)
{
	return req->fetch_tail - req->fetch_head;
}

/* Could a request that is under way still need memory through this key? */
static bool key_is_in_use(const struct skiff_sq *sq, u32 key)
{
	u32 index, i;

	for (index = sq->head; index != sq->started; index++) {
		const struct skiff_send *send = skiff_sq_at(sq, index);

		for (i = 0; i < send->num_sge; i++)
			if (send->sge[i].lkey == key)
				return true;
	}
	return false;
}

static bool must_wait(const struct skiff_qp *qp, const struct skiff_send *send)
{
	const struct skiff_sq *sq = &qp->sq;

	if (send->opcode != IB_WR_LOCAL_INV)
		return send->flags & IB_SEND_FENCE && fetches_outstanding(&qp->req);
	return send->flags & IB_SEND_FENCE ? sq->head != sq->started :
					     key_is_in_use(sq, send->immediate);
}

static enum ib_wc_status execute_local(struct skiff_run *run, const struct skiff_send *send)
{
	bool done;

	skiff_cursor_release(&run->cursor);
	if (send->opcode == IB_WR_BIND_MW)
		done = skiff_window_bind(run->qp, &send->bind);
	else if (send->opcode == IB_WR_REG_MR)
		done = skiff_fast_register(run->qp, &send->reg);
	else
		done = skiff_mem_invalidate(&run->cursor, send->immediate);
	return done ? IB_WC_SUCCESS : IB_WC_MW_BIND_ERR;
}

/* All of a request's memory is checked first, so that a bad one has no effect at the peer. */
static enum ib_wc_status prepare(struct skiff_run *run, const struct skiff_send *send)
{
	struct skiff_span span = skiff_send_span(run->qp, send);

	if (send->op->flags & SKIFF_OP_LOCAL)
		return execute_local(run, send);
	if (skiff_qp_is_datagram(run->qp) && send->length > READ_ONCE(run->port->mtu))
		return IB_WC_LOC_LEN_ERR;
	if (send->num_sge && !skiff_mem_allows(&run->cursor, &span, 0, send->length))
		return IB_WC_LOC_PROT_ERR;
	return IB_WC_SUCCESS;
}

static u32 psns_of(const struct skiff_qp *qp, const struct skiff_send *send)
{
	if (send->op->flags & SKIFF_OP_LOCAL)
		return 0;
	return send->opcode == IB_WR_FLUSH ? 1 : skiff_psn_count(send->length, qp->attr.mtu_shift);
}

/* Give the next request its PSNs, or execute it if it is local. */
static bool start_next(struct skiff_run *run, u32 tail)
{
	struct skiff_qp *qp = run->qp;
	struct skiff_send *send = skiff_sq_at(&qp->sq, qp->sq.started);

	if (qp->sq.started == tail || qp->state != IB_QPS_RTS || send->status ||
	    must_wait(qp, send))
		return false;

	send->status = prepare(run, send);
	if (unlikely(send->status))
		return false;

	send->first_psn = qp->req.end;
	send->end_psn = send->first_psn + psns_of(qp, send);
	qp->req.end = send->end_psn;
	qp->sq.started++;
	return true;
}

/*
 * A hole in one READ's responses costs those of all later ones. Where losses keep
 * the window below the size of a READ, it is cheaper to let that finish first.
 */
static bool would_be_wasted(const struct skiff_qp *qp, const struct skiff_send *send)
{
	const struct skiff_send *oldest = skiff_sq_at(&qp->sq, qp->sq.head);
	const struct skiff_congestion *congestion = &qp->req.congestion;

	return !skiff_congestion_is_lossless(congestion) && oldest != send &&
	       oldest->op->flags & SKIFF_OP_FETCHES &&
	       oldest->end_psn - oldest->first_psn >= congestion->window;
}

/*
 * Parts of a READ overlap, to keep the responder busy and to show a lost tail.
 * Each costs a request and up to three trains, so a small window overlaps less.
 */
static u32 read_part(u32 window)
{
	return max(window / 2, min(window - window / 4, SKIFF_TRAIN_PACKETS / 2));
}

/* How many PSNs the next packet may take; 0 if it has to wait. */
static u32 allowance(struct skiff_qp *qp, const struct skiff_send *send)
{
	struct skiff_requester *req = &qp->req;
	u32 window = req->congestion.window, in_flight = req->next - req->oldest;
	u32 count = 1, depth = max_t(u32, qp->attr.max_rd_atomic, 1);

	if (send->op->flags & SKIFF_OP_FETCHES) {
		if (fetches_outstanding(req) >= depth || would_be_wasted(qp, send))
			return 0;

		count = min(req->end - req->next, depth > 1 ? read_part(window) : window);
		if (count != req->end - req->next)
			req->congestion.limited = true;
	}
	if (in_flight + count <= window)
		return count;

	req->congestion.limited = true;
	return 0;
}

/* Will the next request's first packet follow at once, and be no reason to delay an answer? */
static bool more_follows(const struct skiff_qp *qp, u32 tail)
{
	const struct skiff_send *next = skiff_sq_at(&qp->sq, qp->sq.started);

	return qp->sq.started != tail && qp->state == IB_QPS_RTS && !next->status &&
	       next->op->flags == SKIFF_OP_GATHERS && !(next->flags & IB_SEND_FENCE) &&
	       next->length <= SKIFF_BUDGET;
}

/* Acknowledgments cost as much as trains. Ask for two in a window, and at the end. */
static bool wants_ack(const struct skiff_qp *qp, u32 tail)
{
	const struct skiff_requester *req = &qp->req;
	u32 window = req->congestion.window, after = req->next + 1;

	if (after - req->asked >= window / 2)
		return true;
	if (after - req->oldest >= window && !skiff_psn_before(req->oldest, req->asked))
		return true;
	/* A QP that has been waiting for the NIC may not get to the next request soon. */
	return after == req->end && (qp->timer.frozen_at || !more_follows(qp, tail));
}

/* How many of the next packets are in the middle of their message and will ask for nothing. */
static u32 middles(const struct skiff_requester *req, const struct skiff_send *send)
{
	u32 window = req->congestion.window;
	u32 end = skiff_psn_min(req->oldest + window, req->asked + window / 2);

	if (req->next == send->first_psn)
		return 0;
	return clamp_t(int, skiff_psn_min(end, req->end) - 1 - req->next, 0, SKIFF_TRAIN_PACKETS);
}

static bool send_reliably(struct skiff_run *run, u32 index, u32 tail)
{
	struct skiff_qp *qp = run->qp;
	struct skiff_requester *req = &qp->req;
	const struct skiff_send *send = skiff_sq_at(&qp->sq, index);
	bool fetches = send->op->flags & SKIFF_OP_FETCHES, idle = req->next == req->oldest;
	u32 count = fetches ? 0 : middles(req, send);
	bool ask = false;

	if (!count) {
		count = allowance(qp, send);
		ask = fetches || wants_ack(qp, tail);
	}
	if (count)
		count = skiff_request_emit(run, index, req->next, count, ask);
	if (!count)
		return false;

	if (fetches)
		req->fetches[req->fetch_tail++ & req->fetch_mask] =
			(struct skiff_fetch) { .first = req->next, .end = req->next + count };
	req->next += count;
	if (ask) {
		req->asked = req->next;
		skiff_congestion_time(run, req->next - 1);
	}
	if (idle)
		skiff_retransmit_watch(run);
	else if (ask && !fetches && skiff_congestion_is_lossless(&req->congestion))
		skiff_retransmit_postpone(run);
	return !skiff_awaits_page(qp);
}

/* What nobody will acknowledge is complete once it is built. */
static bool send_unreliably(struct skiff_run *run, u32 index)
{
	struct skiff_requester *req = &run->qp->req;

	if (!skiff_request_emit(run, index, req->next, 1, false))
		return false;

	req->executed = ++req->next;
	req->oldest = req->next;
	if (req->next == req->end)
		skiff_complete_send(run->qp, IB_WC_SUCCESS);
	return true;
}

static bool send_next(struct skiff_run *run, u32 tail)
{
	struct skiff_qp *qp = run->qp;
	u32 index;

	if (qp->req.next == qp->req.end) {
		if (!start_next(run, tail))
			return false;
		if (qp->req.next == qp->req.end) {
			skiff_spend(run, 1, 0);
			skiff_ack_advance(run);
			return true;
		}
	}

	index = qp->sq.started - 1;
	if (unlikely(skiff_sq_at(&qp->sq, index)->status))
		return false;
	return skiff_qp_is_reliable(qp) ? send_reliably(run, index, tail) :
					  send_unreliably(run, index);
}

/* A request that has failed holds the queue up until those before it have completed. */
static void check_head(struct skiff_qp *qp, u32 tail)
{
	struct skiff_sq *sq = &qp->sq;
	enum ib_wc_status status = sq->head != tail ? skiff_sq_at(sq, sq->head)->status : 0;

	if (unlikely(status) && (qp->state == IB_QPS_RTS || sq->head != sq->started))
		skiff_fail_send(qp, sq->head, status);

	if (unlikely(qp->req.draining) && sq->done == sq->started) {
		qp->req.draining = false;
		if (qp->attr.notify_drained && qp->state == IB_QPS_SQD)
			skiff_events_raise(&qp->events, IB_EVENT_SQ_DRAINED);
	}
}

void skiff_requester_send(struct skiff_run *run)
{
	struct skiff_qp *qp = run->qp;
	u32 tail, fetched;

	if (!skiff_requester_is_sending(qp))
		return;

	skiff_sq_need_doorbells(&qp->sq);
	tail = skiff_sq_fetch(&qp->sq, qp->ibqp);
	skiff_doorbell_release(qp, tail);
	if (qp->sq.head == tail && !qp->req.draining)
		return;

	if (!qp->req.rnr_wait && skiff_retransmit(run)) {
		/* Completing a request makes room to fetch another. */
		do {
			while (skiff_requester_is_sending(qp) && skiff_has_budget(run) &&
			       send_next(run, tail))
				;
			fetched = tail;
			if (qp->sq.started == tail && qp->sq.head == tail)
				tail = skiff_sq_fetch(&qp->sq, qp->ibqp);
		} while (tail != fetched);
	}

	if (!skiff_requester_is_sending(qp))
		return;

	/* What frees a request that waits will find those behind it. A worker may be starved. */
	if (qp->sq.started != tail && !run->unfinished)
		skiff_sq_excuse_doorbells(&qp->sq, U32_MAX);
	check_head(qp, tail);
}
