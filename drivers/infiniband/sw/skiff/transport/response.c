// SPDX-License-Identifier: GPL-2.0
/*
 * What a reliable responder sends (IBA 9.7.5).
 *
 * The responses to READs and atomics wait in a ring, in PSN order, until the trains at
 * hand have been executed, so that they leave in trains too. The results of the latest
 * atomics are kept, so that a duplicate is answered and not executed.
 */
#include "diag/trace.h"
#include "qp/qp.h"

/* The first loss in a READ of this size should find the limiter ready to cut. */
#define WATCHED_READ	SZ_256K

/* What is left to send of the answer to a READ, an atomic or a FLUSH. */
struct skiff_response {
	union {
		u64 iova;
		u64 original;
	};
	u32 psn;
	u32 rkey;
	u32 length;
	u32 srqn;
	bool atomic;
	bool started;
	bool duplicate;
};

/* One entry of each of two rings that have the same length. */
struct skiff_response_slot {
	struct skiff_response response;
	struct {
		u64 original;
		u32 psn;
		bool valid;
	} result;
};

/**
 * skiff_responses_alloc() - allocate for skiff_responses_init()
 * @max_dest_rd_atomic: the QP's attribute; not 0
 *
 * Context: process.
 * Return: memory for kfree(), or NULL.
 */
struct skiff_response_slot *skiff_responses_alloc(u8 max_dest_rd_atomic)
{
	return kcalloc(roundup_pow_of_two(max_dest_rd_atomic), sizeof(struct skiff_response_slot),
		       GFP_KERNEL_ACCOUNT);
}

/**
 * skiff_responses_init() - give a responder its resources
 * @responses: which has none
 * @slots: from skiff_responses_alloc(); set to NULL
 * @max_dest_rd_atomic: as passed there
 *
 * Context: the QP's owner.
 */
void skiff_responses_init(struct skiff_responses *responses, struct skiff_response_slot **slots,
			  u8 max_dest_rd_atomic)
{
	swap(responses->slots, *slots);
	responses->depth = roundup_pow_of_two(max_dest_rd_atomic);
}

/**
 * skiff_responses_reset() - forget everything, and free the resources
 * @responses: the QP's
 *
 * Context: the QP's owner.
 */
void skiff_responses_reset(struct skiff_responses *responses)
{
	kfree(responses->slots);
	*responses = (struct skiff_responses) {};
}

static struct skiff_response_slot *responses_slot(const struct skiff_responses *responses,
						  u32 index)
{
	return &responses->slots[index & (responses->depth - 1)];
}

/* An ATOMIC_WRITE or a FLUSH is answered as an empty READ is. */
static void responses_append(struct skiff_responses *responses, const struct skiff_header *request,
			     u64 original, bool duplicate)
{
	struct skiff_response *response = &responses_slot(responses, responses->tail++)->response;
	u32 traits = skiff_traits(request);

	*response = (struct skiff_response) { .psn = request->psn, .duplicate = duplicate };
	if (traits & SKIFF_ATOMIC) {
		response->atomic = true;
		response->original = original;
	} else if (traits & SKIFF_READ) {
		response->iova = request->iova;
		response->rkey = request->rkey;
		response->length = request->length;
		if (traits & SKIFF_XRCETH)
			response->srqn = request->srqn;
	}
}

/**
 * skiff_responses_queue() - answer a request that has just been executed
 * @responses: not full
 * @request: with a widened PSN
 * @original: an atomic's result
 *
 * Context: the QP's owner.
 */
void skiff_responses_queue(struct skiff_responses *responses, const struct skiff_header *request,
			   u64 original)
{
	struct skiff_response_slot *slot;

	responses_append(responses, request, original, false);
	if (skiff_traits(request) & SKIFF_ATOMIC) {
		slot = responses_slot(responses, responses->result_tail++);
		slot->result.original = original;
		slot->result.psn = request->psn;
		slot->result.valid = true;
	}
}

/**
 * skiff_responses_replay() - answer a duplicate (IBA 9.7.5.1.4)
 * @turn: the turn
 * @responses: the QP's
 * @request: with a widened PSN. A READ is executed again, with every check; nothing else is.
 *
 * Context: the QP's owner.
 */
void skiff_responses_replay(struct skiff_turn *turn, struct skiff_responses *responses,
			    const struct skiff_header *request)
{
	u32 mtu_shift = turn->qp->attr.mtu_shift, behind = responses->sent_psn - request->psn;
	bool duplicate = true;
	u64 original = 0;
	u32 i;

	if (skiff_traits(request) & SKIFF_ATOMIC) {
		for (i = 0; i < responses->depth; i++)
			if (responses->slots[i].result.valid &&
			    responses->slots[i].result.psn == request->psn)
				break;
		if (i == responses->depth)
			return;
		original = responses->slots[i].result.original;
	}

	if (skiff_traits(request) & SKIFF_READ &&
	    skiff_psn_before(request->psn, responses->sent_psn) &&
	    skiff_limiter_lost(skiff_output_limiter(&turn->qp->output),
			       min(skiff_psn_count(request->length, mtu_shift), behind), behind,
			       BIT(mtu_shift), skiff_now(turn)))
		responses->sent_psn = request->psn;

	/* The requester has gone back, and will ask again for whatever follows. */
	for (; !skiff_responses_are_empty(responses); responses->tail--) {
		const struct skiff_response *last =
			&responses_slot(responses, responses->tail - 1)->response;

		if (!skiff_psn_before(request->psn,
				      last->psn + skiff_psn_count(last->length, mtu_shift)))
			break;
		/* This duplicate replaces a queued original, so an access error is still fatal. */
		if (last->psn == request->psn)
			duplicate = last->duplicate;
	}

	if (!skiff_responses_are_full(responses))
		responses_append(responses, request, original, duplicate);
}

/**
 * skiff_responses_outstanding() - how many requests are still to get their first answer
 * @responses: the QP's
 *
 * Context: the QP's owner.
 * Return: the count.
 */
u32 skiff_responses_outstanding(const struct skiff_responses *responses)
{
	u32 count = 0;

	for (u32 index = responses->head; index != responses->tail; index++)
		count += !responses_slot(responses, index)->response.duplicate;
	return count;
}

/**
 * skiff_send_ack() - send an ACK or a NAK
 * @turn: the turn
 * @syndrome: the AETH's
 * @psn: the one that it names
 * @msn: the messages completed
 *
 * Context: the QP's owner.
 */
void skiff_send_ack(struct skiff_turn *turn, u8 syndrome, u32 psn, u32 msn)
{
	struct skiff_qp *qp = turn->qp;
	enum skiff_counter counter = SKIFF_TX_ERROR_NAKS;
	struct skiff_segment seg = { .psns = 1 };

	skiff_qp_header(qp, &seg.header, qp->transport | IB_OPCODE_ACKNOWLEDGE, psn);
	seg.header.syndrome = syndrome;
	seg.header.msn = msn;
	skiff_send_control(turn, &seg);
	if (likely(syndrome == SKIFF_ACK))
		return;

	if (syndrome == SKIFF_NAK_SEQUENCE)
		counter = SKIFF_TX_SEQUENCE_NAKS;
	else if ((syndrome & SKIFF_SYNDROME_KIND) == SKIFF_KIND_RNR)
		counter = SKIFF_TX_RNR_NAKS;
	skiff_count(turn->port, counter);
	trace_skiff_nak(qp->ibqp, counter, psn);
}

/* Send a response's next packets. Its owner may change the memory, so it is always copied. */
static int response_emit(struct skiff_turn *turn, struct skiff_response *response, u32 msn)
{
	struct skiff_qp *qp = turn->qp;
	u8 opcode = response->atomic ? IB_OPCODE_ATOMIC_ACKNOWLEDGE :
		    response->started ? IB_OPCODE_RDMA_READ_RESPONSE_LAST :
					IB_OPCODE_RDMA_READ_RESPONSE_ONLY;
	struct ib_sge rest = { response->iova, response->length, response->rkey };
	struct skiff_payload payload = {
		.sgl = { .sge = &rest, .count = 1, .access = IB_ACCESS_REMOTE_READ,
			 .pd = qp->xrcd ? skiff_xrc_pd(qp->xrcd, response->srqn) : qp->sink.pd },
	};
	struct skiff_segment seg __uninitialized;
	u32 len;
	int sent;

	skiff_qp_header(qp, &seg.header, qp->transport | opcode, response->psn);
	seg.psns = skiff_psn_count(response->length, qp->attr.mtu_shift);
	seg.header.syndrome = SKIFF_ACK;
	seg.header.msn = msn;
	seg.header.original = response->original;
	seg.header.payload_len = response->length;
	if (unlikely(response->length >= WATCHED_READ))
		skiff_limiter_watch(skiff_output_limiter(&qp->output), skiff_now(turn));
	sent = skiff_send(turn, &seg, &payload, skiff_output_is_limited(&qp->output));
	if (unlikely(sent < 0))
		return sent;

	len = min(response->length, (u32)sent << qp->attr.mtu_shift);
	response->started = true;
	response->psn += sent;
	response->iova += len;
	response->length -= len;
	return 0;
}

/**
 * skiff_responses_send() - send what is queued
 * @turn: the turn
 * @responses: the QP's
 * @msn: the messages completed
 *
 * Context: the QP's owner.
 * Return: true if the queue is now empty; false if the QP has to wait for something.
 */
bool skiff_responses_send(struct skiff_turn *turn, struct skiff_responses *responses, u32 msn)
{
	static const struct skiff_header read = { .opcode = IB_OPCODE_RC_RDMA_READ_REQUEST };
	struct skiff_qp *qp = turn->qp;

	while (!skiff_responses_are_empty(responses) && qp->state != IB_QPS_ERR) {
		struct skiff_response *next = &responses_slot(responses, responses->head)->response;
		int err;

		if (skiff_fault_is_pending(&qp->fault) || !skiff_has_budget(turn))
			return false;

		err = response_emit(turn, next, msn);
		if (unlikely(err == -EFAULT)) {
			/* The key has gone. A duplicate may just be late, and harmless. */
			skiff_qp_drop(qp, SKIFF_RX_BAD_ACCESS, 1);
			skiff_report_packet(qp, SKIFF_EVENT_REFUSED, &read, &qp->path.address,
					    &turn->why);
			skiff_send_ack(turn, SKIFF_NAK_ACCESS, next->psn, msn);
			if (!next->duplicate)
				skiff_qp_fail(qp, IB_EVENT_QP_ACCESS_ERR);
		} else if (unlikely(err)) {
			return false;
		}
		responses->sent_psn = next->psn;
		if (err || !next->length)
			responses->head++;
	}
	responses->head = responses->tail;
	return true;
}
