// SPDX-License-Identifier: GPL-2.0
/*
 * Completions, and the one way into the error states.
 *
 * Failing only changes the state and completes the request that is to blame.
 * It may happen deep in the transport, which then finds the state changed and
 * returns. The engine flushes the queues at the end of the turn.
 */
#include "obj/xrc.h"
#include "transport/complete.h"
#include "transport/reorder.h"
#include "transport/timer.h"
#include "transport/zerocopy.h"

#define MAX_FLUSH_INTERVAL_MS	512

/* Enter the error state. @event is for the consumer, if no completion will say why. */
void skiff_qp_fail(struct skiff_qp *qp, int event)
{
	if (qp->state == IB_QPS_ERR)
		return;

	skiff_qp_set_state(qp, IB_QPS_ERR);
	memset(qp->timer.deadlines, 0, sizeof(qp->timer.deadlines));
	qp->flush_interval = 0;
	if (event != SKIFF_NO_EVENT) {
		skiff_count(&qp->dev->port, SKIFF_QP_ERRORS);
		skiff_events_raise(&qp->events, event);
	}
}

/* For an error that a completion reports. */
static void fail(struct skiff_qp *qp)
{
	if (qp->state != IB_QPS_ERR)
		skiff_count(&qp->dev->port, SKIFF_QP_ERRORS);
	skiff_qp_fail(qp, SKIFF_NO_EVENT);
}

/* Complete the receive request in hand with an error, which is the QP's too. */
void skiff_fail_receive(struct skiff_qp *qp, enum ib_wc_status status)
{
	struct ib_wc wc = { .status = status, .opcode = IB_WC_RECV };

	fail(qp);
	skiff_complete_receive(qp, &wc, false);
}

static void report_send(struct skiff_qp *qp, const struct skiff_send *send)
{
	struct ib_wc wc = {
		.wr_id = send->wr_id,
		.status = send->status,
		.opcode = send->op->wc_opcode,
		.byte_len = send->length,
	};

	skiff_sq_pop(&qp->sq);
	skiff_complete(qp, qp->send_cq, &wc, false);
}

/**
 * skiff_complete_released() - complete the finished requests whose pages are free
 * @qp: the QP
 *
 * Context: its owner.
 */
void skiff_complete_released(struct skiff_qp *qp)
{
	struct skiff_sq *sq = &qp->sq;

	while (sq->done != sq->head && !skiff_zerocopy_holds(qp, sq->done)) {
		const struct skiff_send *send = skiff_sq_at(sq, sq->done);

		qp->doorbell.signalled = send->status || qp->signal_all ||
					 send->flags & IB_SEND_SIGNALED;
		if (qp->doorbell.signalled)
			report_send(qp, send);
		else
			skiff_sq_pop(sq);
	}
}

/* Finish the oldest send request. Its completion may have to wait for its pages. */
void skiff_complete_send(struct skiff_qp *qp, enum ib_wc_status status)
{
	skiff_sq_finish(&qp->sq, status);
	skiff_complete_released(qp);
}

/* Complete a send request with an error. Only a reliable QP stops receiving for that. */
void skiff_fail_send(struct skiff_qp *qp, u32 index, enum ib_wc_status status)
{
	struct skiff_requester *req = &qp->req;

	if (skiff_qp_is_reliable(qp)) {
		fail(qp);
	} else if (qp->state != IB_QPS_ERR) {
		skiff_count(&qp->dev->port, SKIFF_QP_ERRORS);
		skiff_qp_set_state(qp, IB_QPS_SQE);
		req->end = req->next;
	}

	while (qp->sq.head != index)
		skiff_complete_send(qp, IB_WC_WR_FLUSH_ERR);
	skiff_complete_send(qp, status);
}

/*
 * A process posts receives without a system call, so we have to come and look:
 * soon after the error or the last one found, and then ever more rarely.
 */
static void look_again(struct skiff_run *run, bool found)
{
	struct skiff_qp *qp = run->qp;

	if (!found && skiff_timer_is_set(qp, SKIFF_WAIT_RECEIVES))
		return;

	qp->flush_interval = found ? 1 : clamp(2 * qp->flush_interval, 1, MAX_FLUSH_INTERVAL_MS);
	skiff_timer_set(run, SKIFF_WAIT_RECEIVES, qp->flush_interval * NSEC_PER_MSEC);
}

static void flush_receives(struct skiff_run *run)
{
	struct skiff_qp *qp = run->qp;
	bool found = false;

	/* A shared queue's requests are left to its other QPs. */
	while (skiff_has_budget(run) && (qp->srq ? qp->resp.has_receive : skiff_receive_take(qp))) {
		skiff_fail_receive(qp, IB_WC_WR_FLUSH_ERR);
		skiff_spend(run, 1, 0);
		found = true;
	}

	if (qp->rq.ring.map) {
		look_again(run, found);
	} else if (qp->srq && !qp->resp.has_receive && !qp->flush_interval) {
		qp->flush_interval = 1;
		skiff_events_raise(&qp->events, IB_EVENT_QP_LAST_WQE_REACHED);
	}
}

/* The request in hand goes back through the CQ of its SRQ, unless that has gone. */
static void flush_xrc_receive(struct skiff_qp *qp)
{
	if (qp->resp.has_receive && skiff_xrc_borrow(qp, qp->resp.srqn)) {
		skiff_fail_receive(qp, IB_WC_WR_FLUSH_ERR);
		skiff_xrc_return(qp);
	}
	qp->resp.has_receive = false;
}

/* In SQE or ERR, complete whatever is queued. */
void skiff_complete_flush(struct skiff_run *run)
{
	struct skiff_qp *qp = run->qp;

	while (qp->sq.head != skiff_sq_fetch(&qp->sq, qp->ibqp) && skiff_has_budget(run)) {
		skiff_complete_send(qp, IB_WC_WR_FLUSH_ERR);
		skiff_spend(run, 1, 0);
	}

	if (qp->state == IB_QPS_ERR) {
		skiff_reorder_discard(qp);
		if (qp->xrcd)
			flush_xrc_receive(qp);
		else
			flush_receives(run);
	}
}
