// SPDX-License-Identifier: GPL-2.0
/*
 * The requester's side of responses.
 *
 * Any response shows that the responder has executed all that came before it.
 * That completes a SEND or a WRITE, but a READ or an atomic needs its own
 * responses. Those of the oldest request are placed in any order, so that only
 * what is lost has to be asked for again. Those of later requests are not: if
 * the lost part were read anew after them, a program could see a later READ
 * return older data than an earlier one.
 */
#include <trace/events/skiff.h>

#include "mem/copy.h"
#include "transport/ack.h"
#include "transport/complete.h"
#include "transport/congestion.h"
#include "transport/requester.h"
#include "transport/retransmit.h"
#include "wire/psn.h"

/* Move past as much of the oldest request as is done. Returns true if that is all of it. */
static bool pass(struct skiff_requester *req, const struct skiff_send *send)
{
	if (!(send->op->flags & SKIFF_OP_FETCHES)) {
		req->oldest = skiff_psn_min(req->executed, send->end_psn);
		return req->oldest == send->end_psn;
	}

	while (req->oldest != send->end_psn &&
	       __test_and_clear_bit(skiff_placed_bit(req->oldest), req->placed))
		req->oldest++;
	while (req->fetch_head != req->fetch_tail &&
	       !skiff_psn_before(req->oldest, req->fetches[req->fetch_head & req->fetch_mask].end))
		req->fetch_head++;
	return req->oldest == send->end_psn;
}

/* Complete every request that is done. */
void skiff_ack_advance(struct skiff_run *run)
{
	struct skiff_qp *qp = run->qp;
	struct skiff_requester *req = &qp->req;
	u32 before = req->oldest;

	while (qp->sq.head != qp->sq.started && skiff_requester_is_sending(qp)) {
		struct skiff_send *send = skiff_sq_at(&qp->sq, qp->sq.head);

		if (unlikely(send->status) || !pass(req, send))
			break;
		if (unlikely(send->opcode == IB_WR_RDMA_READ_WITH_INV) &&
		    !skiff_mem_invalidate(&run->cursor, send->sge[0].lkey))
			send->status = IB_WC_LOC_PROT_ERR;
		else
			skiff_complete_send(qp, IB_WC_SUCCESS);
	}

	if (req->oldest != before && skiff_requester_is_sending(qp)) {
		skiff_congestion_acked(run, req->oldest - before);
		skiff_retransmit_progress(run);
	}
}

static void executed_before(struct skiff_run *run, u32 psn)
{
	struct skiff_requester *req = &run->qp->req;

	if (skiff_psn_before(req->executed, psn)) {
		req->executed = psn;
		skiff_ack_advance(run);
	}
}

/* The request that holds an outstanding PSN. */
static u32 index_of(const struct skiff_sq *sq, u32 psn)
{
	u32 index = sq->head;

	while (!skiff_psn_before(psn, skiff_sq_at(sq, index)->end_psn))
		index++;
	return index;
}

static void bad_response(struct skiff_run *run, u32 psn)
{
	skiff_drop(run->port, SKIFF_RX_BAD_RESPONSE, 1);
	skiff_fail_send(run->qp, index_of(&run->qp->sq, psn), IB_WC_BAD_RESP_ERR);
}

static void count_nak(struct skiff_run *run, enum skiff_counter counter, u32 psn)
{
	skiff_count(run->port, counter);
	trace_skiff_nak(run->qp->ibqp, skiff_counter_names[counter].name, psn);
}

static void receive_nak(struct skiff_run *run, u8 syndrome, u32 psn)
{
	static const u8 statuses[] = {
		[SKIFF_NAK_INVALID & SKIFF_SYNDROME_CODE] = IB_WC_REM_INV_REQ_ERR,
		[SKIFF_NAK_ACCESS & SKIFF_SYNDROME_CODE] = IB_WC_REM_ACCESS_ERR,
		[SKIFF_NAK_OPERATION & SKIFF_SYNDROME_CODE] = IB_WC_REM_OP_ERR,
	};
	u8 code = syndrome & SKIFF_SYNDROME_CODE;
	struct skiff_qp *qp = run->qp;

	if (syndrome > SKIFF_NAK_SEQUENCE && syndrome <= SKIFF_NAK_OPERATION) {
		count_nak(run, SKIFF_RX_ERROR_NAKS, psn);
		skiff_fail_send(qp, index_of(&qp->sq, psn), statuses[code]);
	} else if (psn != qp->req.executed) {
		/* It was overtaken by better news. */
		skiff_drop(run->port, SKIFF_RX_STALE_RESPONSE, 1);
	} else if (syndrome == SKIFF_NAK_SEQUENCE) {
		count_nak(run, SKIFF_RX_SEQUENCE_NAKS, psn);
		skiff_retransmit_named(run, psn);
	} else if ((syndrome & SKIFF_SYNDROME_KIND) == SKIFF_KIND_RNR) {
		count_nak(run, SKIFF_RX_RNR_NAKS, psn);
		if (!skiff_retransmit_not_ready(run, code))
			skiff_fail_send(qp, index_of(&qp->sq, psn), IB_WC_RNR_RETRY_EXC_ERR);
	} else {
		bad_response(run, psn);
	}
}

static bool answers(const struct skiff_qp *qp, const struct skiff_send *send,
		    const struct skiff_packet *packet, u32 offset)
{
	u32 expected = 0;

	if (send->op->flags & SKIFF_OP_ATOMIC)
		return packet->traits & SKIFF_ATOMIC_ACK_ETH;
	if (send->op->flags & SKIFF_OP_SCATTERS)
		expected = min(send->length - offset, packet->count * skiff_qp_mtu(qp));
	return send->op->flags & SKIFF_OP_FETCHES && packet->traits & SKIFF_READ_RESPONSE &&
	       packet->header.payload_len == expected;
}

static int place(struct skiff_run *run, const struct skiff_send *send, struct skiff_packet *packet,
		 u32 offset)
{
	struct kvec original = { .iov_base = &packet->header.original, .iov_len = sizeof(u64) };
	struct skiff_span span = skiff_send_span(run->qp, send);

	if (packet->traits & SKIFF_ATOMIC_ACK_ETH)
		return skiff_mem_write(&run->cursor, &span, 0, &original, sizeof(u64));
	return skiff_mem_write(&run->cursor, &span, offset, packet->payload,
			       packet->header.payload_len);
}

static int receive_data(struct skiff_run *run, struct skiff_packet *packet, u32 psn)
{
	struct skiff_qp *qp = run->qp;
	struct skiff_requester *req = &qp->req;
	u32 i, index = index_of(&qp->sq, psn);
	const struct skiff_send *send = skiff_sq_at(&qp->sq, index);
	u32 offset = (psn - send->first_psn) << qp->attr.mtu_shift;
	int err;

	if (unlikely(!answers(qp, send, packet, offset))) {
		bad_response(run, psn);
		return 0;
	}

	if (unlikely(index != qp->sq.head)) {
		skiff_drop(run->port, SKIFF_RX_OUT_OF_SEQUENCE, 1);
	} else if (unlikely(test_bit(skiff_placed_bit(psn), req->placed))) {
		skiff_drop(run->port, SKIFF_RX_STALE_RESPONSE, 1);
	} else {
		err = place(run, send, packet, offset);
		if (unlikely(err == -EFAULT))
			skiff_fail_send(qp, index, IB_WC_LOC_PROT_ERR);
		if (unlikely(err))
			return err == -EAGAIN ? err : 0;
		for (i = 0; i < packet->count; i++)
			__set_bit(skiff_placed_bit(psn + i), req->placed);
	}

	req->executed = skiff_psn_max(req->executed, psn + packet->count);
	skiff_ack_advance(run);
	return 0;
}

/* Returns -EAGAIN if the packet has to be offered again later. */
int skiff_ack_receive(struct skiff_run *run, struct skiff_packet *packet)
{
	struct skiff_qp *qp = run->qp;
	struct skiff_requester *req = &qp->req;
	u32 psn = skiff_psn_widen(packet->header.psn, req->oldest);
	u8 syndrome = packet->traits & SKIFF_AETH ? packet->header.syndrome : SKIFF_ACK;
	bool nak = (syndrome & SKIFF_SYNDROME_KIND) != SKIFF_KIND_ACK;
	bool plain = !nak && skiff_operation(&packet->header) == IB_OPCODE_ACKNOWLEDGE;
	int err = 0;

	if (unlikely(!skiff_requester_is_sending(qp) ||
		     psn - req->oldest >= req->next - req->oldest)) {
		skiff_drop(run->port, SKIFF_RX_STALE_RESPONSE, 1);
		if (packet->traits & SKIFF_READ_RESPONSE) {
			skiff_congestion_late(qp, psn);
			skiff_retransmit_postpone(run);
		}
		return 0;
	}

	executed_before(run, psn + plain);
	if (unlikely(!skiff_requester_is_sending(qp)))
		return 0;

	if (unlikely(nak))
		receive_nak(run, syndrome, psn);
	else if (!plain)
		err = receive_data(run, packet, psn);

	if (likely(skiff_requester_is_sending(qp) && !err))
		skiff_retransmit_review(run, plain);
	return err;
}
