// SPDX-License-Identifier: GPL-2.0
/*
 * The responder of a connected QP: putting requests in order, and answering for
 * what comes of executing them. RC and XRC tell the requester. UC drops the
 * message and waits for the start of another.
 */
#include "obj/xrc.h"
#include "transport/complete.h"
#include "transport/doorbell.h"
#include "transport/execute.h"
#include "transport/reorder.h"
#include "transport/reply.h"
#include "transport/responder.h"
#include "wire/psn.h"

/* What each way of going wrong does. The status is for the receive; 0 stands for none. */
static const struct {
	u8 counter;
	u8 syndrome;
	u8 status;
	u8 event;
} failures[] = {
	[SKIFF_INVALID_REQUEST] = {
		SKIFF_RX_BAD_REQUEST, SKIFF_NAK_INVALID, 0, IB_EVENT_QP_REQ_ERR },
	[SKIFF_INVALID_XRCETH] = {
		SKIFF_RX_BAD_REQUEST, SKIFF_NAK_INVALID, 0, IB_EVENT_QP_ACCESS_ERR },
	[SKIFF_ACCESS_DENIED] = {
		SKIFF_RX_BAD_ACCESS, SKIFF_NAK_ACCESS, 0, IB_EVENT_QP_ACCESS_ERR },
	[SKIFF_IMMEDIATE_DENIED] = {
		SKIFF_RX_BAD_ACCESS, SKIFF_NAK_ACCESS, IB_WC_LOC_ACCESS_ERR,
		IB_EVENT_QP_ACCESS_ERR },
	[SKIFF_RECEIVE_TOO_SHORT] = {
		SKIFF_RX_BAD_REQUEST, SKIFF_NAK_INVALID, IB_WC_LOC_LEN_ERR },
	[SKIFF_RECEIVE_DENIED] = {
		SKIFF_RX_BAD_ACCESS, SKIFF_NAK_OPERATION, IB_WC_LOC_PROT_ERR },
	[SKIFF_RECEIVE_MALFORMED] = {
		SKIFF_RX_BAD_ACCESS, SKIFF_NAK_OPERATION, IB_WC_LOC_QP_OP_ERR },
	[SKIFF_INVALIDATE_DENIED] = {
		SKIFF_RX_BAD_ACCESS, SKIFF_NAK_ACCESS, IB_WC_LOC_ACCESS_ERR },
};

static void fail(struct skiff_run *run, enum skiff_outcome outcome)
{
	struct skiff_qp *qp = run->qp;

	skiff_drop(run->port, failures[outcome].counter, 1);
	qp->resp.message = 0;
	if (skiff_qp_is_reliable(qp))
		skiff_reply_fatal(run, failures[outcome].syndrome);

	if (failures[outcome].event && skiff_qp_is_reliable(qp))
		skiff_qp_fail(qp, failures[outcome].event);
	if (failures[outcome].status)
		skiff_fail_receive(qp, failures[outcome].status);
}

static void not_ready(struct skiff_run *run)
{
	struct skiff_qp *qp = run->qp;

	skiff_drop(run->port, SKIFF_RX_NO_RECEIVE, 1);
	if (!skiff_qp_is_reliable(qp)) {
		qp->resp.message = 0;
		return;
	}

	/* The requester will send all that follows again. */
	qp->resp.not_ready = true;
	skiff_reply_schedule(qp, SKIFF_KIND_RNR | qp->attr.min_rnr_timer);
}

static __always_inline int conclude(struct skiff_run *run, const struct skiff_packet *packet,
				    enum skiff_outcome outcome)
{
	struct skiff_responder *resp = &run->qp->resp;

	if (likely(outcome == SKIFF_EXECUTED)) {
		resp->hole_named = false;
		resp->not_ready = false;
		/* A NAK that has not left yet is out of date. */
		resp->syndrome = SKIFF_ACK;
		if (packet->traits & (SKIFF_SEND | SKIFF_WRITE))
			resp->ack_due |= packet->header.ack_request &&
					 skiff_qp_is_reliable(run->qp);
		else
			resp->ack_due = false;
	} else if (outcome == SKIFF_PAGE_MISSING) {
		return -EAGAIN;
	} else if (outcome == SKIFF_NOT_READY) {
		not_ready(run);
	} else {
		/* A refusal that overtook them would cost earlier READs their responses. */
		if (!skiff_reply_make_way(run, 0))
			return -EAGAIN;
		fail(run, outcome);
	}
	return 0;
}

/* Every packet must name an SRQ of the QP's domain, and those of one message the same. */
static noinline int execute_xrc(struct skiff_run *run, const struct skiff_packet *packet)
{
	struct skiff_qp *qp = run->qp;
	u32 srqn = packet->header.srqn;
	int err;

	if (((qp->resp.message || qp->resp.has_receive) && srqn != qp->resp.srqn) ||
	    !skiff_xrc_borrow(qp, srqn))
		return conclude(run, packet, SKIFF_INVALID_XRCETH);

	qp->resp.srqn = srqn;
	err = conclude(run, packet, skiff_execute(run, packet));
	skiff_xrc_return(qp);
	return err;
}

static __always_inline int execute_next(struct skiff_run *run, const struct skiff_packet *packet)
{
	if (unlikely(!skiff_reply_make_way(run, packet->traits)))
		return -EAGAIN;
	if (unlikely(run->qp->state == IB_QPS_ERR))
		return 0;
	if (unlikely(packet->traits & SKIFF_XRCETH))
		return execute_xrc(run, packet);
	return conclude(run, packet, skiff_execute(run, packet));
}

/* Execute the packet that is expected. Returns -EAGAIN if it has to be offered again. */
int skiff_responder_next(struct skiff_run *run, const struct skiff_packet *packet)
{
	return execute_next(run, packet);
}

static int receive_unreliably(struct skiff_run *run, const struct skiff_packet *packet)
{
	struct skiff_responder *resp = &run->qp->resp;

	if (packet->traits & SKIFF_FIRST) {
		resp->psn = packet->header.psn;
		resp->message = 0;
	} else if (packet->header.psn != resp->psn || !resp->message) {
		resp->message = 0;
		skiff_drop(run->port, SKIFF_RX_OUT_OF_SEQUENCE, 1);
		return 0;
	}
	return skiff_responder_next(run, packet);
}

static void receive_duplicate(struct skiff_run *run, const struct skiff_packet *packet)
{
	struct skiff_responder *resp = &run->qp->resp;

	skiff_drop(run->port, SKIFF_RX_DUPLICATE, 1);
	if (!(packet->traits & (SKIFF_SEND | SKIFF_WRITE)))
		return skiff_reply_again(run->qp, packet);

	if (packet->header.ack_request && !resp->ack_due &&
	    resp->psn - packet->header.psn > resp->fetched)
		skiff_reply_schedule(run->qp, SKIFF_ACK);
	skiff_reply_ahead(run);
}

/* Returns -EAGAIN if the packet has to be offered again later. */
int skiff_responder_receive(struct skiff_run *run, struct skiff_packet *packet)
{
	struct skiff_qp *qp = run->qp;
	struct skiff_responder *resp = &qp->resp;
	u32 psn = skiff_psn_widen(packet->header.psn, resp->psn);
	int err;

	if (unlikely(!resp->established)) {
		resp->established = true;
		if (qp->state == IB_QPS_RTR)
			skiff_events_raise(&qp->events, IB_EVENT_COMM_EST);
	}

	packet->header.psn = psn;
	if (packet->traits & SKIFF_LAST)
		skiff_doorbell_interrupt(qp);
	if (!skiff_qp_is_reliable(qp))
		return receive_unreliably(run, packet);

	if (unlikely(psn != resp->psn)) {
		if (skiff_psn_before(psn, resp->psn))
			receive_duplicate(run, packet);
		else
			skiff_reorder_keep(run, packet);
		return 0;
	}

	err = execute_next(run, packet);
	if (unlikely(!list_empty(&resp->early)) && !err)
		skiff_reorder_drain(run);
	return err;
}
