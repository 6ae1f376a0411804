// SPDX-License-Identifier: GPL-2.0
/*
 * The responder of a connected QP: putting requests in order, executing them, and
 * answering for what comes of that (IBA 9.7.4, 9.8.2). RC and XRC tell the requester.
 * UC drops the message and waits for the start of another.
 *
 * All but a key to invalidate is checked before a byte is placed, and the state moves
 * only once a segment is done. So one that met a missing page or no receive can simply
 * be executed again.
 *
 * The specification has us drop the packets that arrive after a gap. We keep copies,
 * within limits, and execute them once the gap is filled. Any requester may ignore that
 * and send everything again; ours notices, and sends only what is missing. A gap gets
 * one sequence NAK for each time that the requester passes it, as adapters spend a retry
 * on each.
 *
 * A request that has to wait for the responses before it is kept in the same way, so that
 * it holds up no ACK, CNP or duplicate that comes after it.
 *
 * One ACK at the end of a turn covers all that was executed in it. It follows the queued
 * responses: to a requester, an ACK that passes them says that they were lost. A kernel
 * ULP's may wait for that ULP's reply (transport/delack.h).
 */
#include "base/bulk.h"
#include "qp/qp.h"

/* A peer that falls silent must not keep the device's share of memory for ever. */
#define GAP_PATIENCE_NS		(2 * NSEC_PER_SEC)

#define DUP_ACK_NS		(10 * NSEC_PER_MSEC)	/* and four times as long for each more */
#define MAX_DUP_ACKS		4
#define CNP_INTERVAL_NS		(50 * NSEC_PER_USEC)
#define MAX_FLUSH_WAIT_MS	512

enum responder_outcome {
	DONE,
	PAGE_MISSING,
	NOT_READY,
	INVALID_REQUEST,
	INVALID_XRCETH,
	ACCESS_DENIED,
	IMMEDIATE_DENIED,
	RECEIVE_TOO_SHORT,
	RECEIVE_DENIED,
	RECEIVE_MALFORMED,
	INVALIDATE_DENIED,
	OPERATION_FAILED,
	OUT_OF_SEQUENCE,
};

/* Note the reason for an outcome, and yield that. */
#define responder_because(turn, outcome, ...)	skiff_refuse(&(turn)->why, outcome, __VA_ARGS__)

/* What each error does (IBA 9.9.3). The status is for the receive; 0 stands for none. */
static const struct {
	u8 counter;
	u8 syndrome;
	u8 status;
	u8 event;
} responder_errors[] = {
	[INVALID_REQUEST] = { SKIFF_RX_BAD_REQUEST, SKIFF_NAK_INVALID, 0, IB_EVENT_QP_REQ_ERR },
	[INVALID_XRCETH] = { SKIFF_RX_BAD_REQUEST, SKIFF_NAK_INVALID, 0, IB_EVENT_QP_ACCESS_ERR },
	[ACCESS_DENIED] = { SKIFF_RX_BAD_ACCESS, SKIFF_NAK_ACCESS, 0, IB_EVENT_QP_ACCESS_ERR },
	[IMMEDIATE_DENIED] = { SKIFF_RX_BAD_ACCESS, SKIFF_NAK_ACCESS, IB_WC_LOC_ACCESS_ERR,
			       IB_EVENT_QP_ACCESS_ERR },
	[RECEIVE_TOO_SHORT] = { SKIFF_RX_BAD_REQUEST, SKIFF_NAK_INVALID, IB_WC_LOC_LEN_ERR },
	[RECEIVE_DENIED] = { SKIFF_RX_BAD_ACCESS, SKIFF_NAK_OPERATION, IB_WC_LOC_PROT_ERR },
	[RECEIVE_MALFORMED] = { SKIFF_RX_BAD_ACCESS, SKIFF_NAK_OPERATION, IB_WC_LOC_QP_OP_ERR },
	[INVALIDATE_DENIED] = { SKIFF_RX_BAD_ACCESS, SKIFF_NAK_ACCESS, IB_WC_LOC_ACCESS_ERR },
	[OPERATION_FAILED] = { SKIFF_RX_BAD_REQUEST, SKIFF_NAK_OPERATION, 0, IB_EVENT_QP_FATAL },
};

static void responder_purge_early(struct skiff_qp *qp)
{
	skiff_timer_set(&qp->timer, SKIFF_TIMER_GAP, 0);
	skiff_reorder_purge(qp, &qp->responder.early);
}

/**
 * skiff_responder_reset() - forget everything, and free what was allocated
 * @qp: the QP
 *
 * Context: the QP's owner.
 */
void skiff_responder_reset(struct skiff_qp *qp)
{
	responder_purge_early(qp);
	skiff_responses_reset(&qp->responder.responses);
	qp->responder = (struct skiff_responder) {};
	if (qp->recv)
		qp->recv->taken = false;
}

static enum responder_outcome responder_outcome_of(int err, enum responder_outcome denied)
{
	if (likely(!err))
		return DONE;
	if (err == -EAGAIN)
		return PAGE_MISSING;
	return err == -EINVAL ? INVALID_REQUEST : denied;
}

static void responder_complete(struct skiff_qp *qp, const struct skiff_sink *sink,
			       const struct skiff_header *header, u32 length)
{
	u32 traits = skiff_traits(header);
	struct ib_wc wc = {
		.opcode = traits & SKIFF_WRITE ? IB_WC_RECV_RDMA_WITH_IMM : IB_WC_RECV,
		.byte_len = length,
		.src_qp = unlikely(qp->xrcd) ? qp->responder.srqn : qp->path.remote_qpn,
		.slid = qp->path.address.dlid,
		.sl = qp->path.address.sl,
	};

	if (traits & SKIFF_IMMEDIATE) {
		wc.wc_flags = IB_WC_WITH_IMM;
		wc.ex.imm_data = cpu_to_be32(header->immediate);
	} else if (traits & SKIFF_IETH) {
		wc.wc_flags = IB_WC_WITH_INVALIDATE;
		wc.ex.invalidate_rkey = header->immediate;
	}
	skiff_qp_complete_recv(qp, sink, &wc, header->solicited);
}

static enum responder_outcome responder_do_send(struct skiff_turn *turn,
						const struct skiff_sink *sink,
						const struct skiff_segment *seg, u32 offset)
{
	u32 traits = skiff_segment_traits(seg), len = seg->header.payload_len;
	struct skiff_recv_wqe *recv = turn->qp->recv;
	int err;

	if (unlikely(skiff_recv_take(recv, sink, 0)))
		return responder_because(turn, NOT_READY, NO_RECEIVE);
	if (unlikely(recv->malformed))
		return responder_because(turn, RECEIVE_MALFORMED, RECEIVE_SGES);
	if (unlikely(len > recv->capacity - offset))
		return responder_because(turn, RECEIVE_TOO_SHORT, RECEIVE_TOO_SHORT,
					 (u64)offset + len, recv->capacity);

	err = skiff_mem_write(&turn->cursor, &recv->sgl, offset, seg->payload, len);
	if (unlikely(err))
		return responder_outcome_of(err, RECEIVE_DENIED);

	if (traits & SKIFF_IETH &&
	    !skiff_mem_invalidate(&turn->cursor, sink->pd, seg->header.immediate))
		return INVALIDATE_DENIED;
	if (traits & SKIFF_LAST)
		responder_complete(turn->qp, sink, &seg->header, offset + len);
	return DONE;
}

/* Each segment checks the whole of the target. An empty WRITE needs no key. */
static enum responder_outcome responder_do_write(struct skiff_turn *turn,
						 const struct skiff_sink *sink,
						 const struct skiff_segment *seg, u32 offset)
{
	const struct skiff_header *header = &seg->header;
	u32 traits = skiff_traits(header), left;
	struct skiff_qp *qp = turn->qp;
	struct ib_sge *target = &qp->responder.target;
	struct skiff_sgl sgl = { target, 1, IB_ACCESS_REMOTE_WRITE, sink->pd };
	int err;

	if (traits & SKIFF_FIRST)
		*target = (struct ib_sge) { header->iova, header->length, header->rkey };
	left = target->length - offset;
	if (unlikely(target->length > SKIFF_MAX_MESSAGE))
		return responder_because(turn, INVALID_REQUEST, MESSAGE_TOO_LONG, target->length);
	if (unlikely(traits & SKIFF_LAST ? header->payload_len != left :
					   header->payload_len >= left))
		return responder_because(turn, INVALID_REQUEST, WRITE_LENGTH, target->length);
	if (unlikely(!(qp->attr.access & IB_ACCESS_REMOTE_WRITE)))
		return responder_because(turn, ACCESS_DENIED, QP_ACCESS, IB_ACCESS_REMOTE_WRITE);
	if (traits & SKIFF_IMMEDIATE && skiff_recv_take(qp->recv, sink, 0))
		return responder_because(turn, NOT_READY, NO_RECEIVE);

	if (unlikely(qp->strict) && traits & SKIFF_LAST)
		err = skiff_strict_write_last(turn, &sgl, offset, seg);
	else
		err = skiff_mem_write(&turn->cursor, &sgl, offset, seg->payload,
				      header->payload_len);
	if (!(traits & SKIFF_IMMEDIATE))
		return responder_outcome_of(err, ACCESS_DENIED);

	if (!err)
		responder_complete(qp, sink, header, target->length);
	/* UC drops the message silently, and keeps the receive for the next. */
	return responder_outcome_of(err, qp->reliable ? IMMEDIATE_DENIED : ACCESS_DENIED);
}

static enum responder_outcome responder_do_atomic(struct skiff_turn *turn, struct skiff_sgl *sgl,
						  const struct skiff_segment *seg, u64 *original)
{
	const struct skiff_header *header = &seg->header;
	bool stores = skiff_traits(header) & SKIFF_ATOMIC_WRITE;
	enum skiff_atomic_op op = SKIFF_STORE;
	u64 operand = 0, compare = 0;

	sgl->access = stores ? IB_ACCESS_REMOTE_WRITE : IB_ACCESS_REMOTE_ATOMIC;
	if (!IS_ALIGNED(header->iova, sizeof(u64)))
		return responder_because(turn, INVALID_REQUEST, ATOMIC_ALIGNMENT,
					 header->iova % sizeof(u64));
	if (stores && (header->length != sizeof(u64) || header->payload_len != sizeof(u64)))
		return responder_because(turn, INVALID_REQUEST, ATOMIC_LENGTH,
					 header->length == sizeof(u64) ? header->payload_len :
									 header->length);
	if (!(turn->qp->attr.access & sgl->access))
		return responder_because(turn, ACCESS_DENIED, QP_ACCESS, sgl->access);

	if (stores) {
		skiff_kvec_gather(&operand, seg->payload, sizeof(operand));
	} else {
		op = skiff_operation(header) == IB_OPCODE_FETCH_ADD ? SKIFF_FETCH_ADD :
								      SKIFF_COMPARE_SWAP;
		operand = header->swap_add;
		compare = header->compare;
	}
	return responder_outcome_of(skiff_mem_atomic(&turn->cursor, sgl, op, operand, compare,
						     original), ACCESS_DENIED);
}

/* A READ, an atomic or a FLUSH: a request that has responses of its own. */
static enum responder_outcome responder_do_rd_atomic(struct skiff_turn *turn,
						     const struct skiff_sink *sink,
						     const struct skiff_segment *seg)
{
	const struct skiff_header *header = &seg->header;
	struct ib_sge target = { header->iova, sizeof(u64), header->rkey };
	struct skiff_sgl sgl = { &target, 1, IB_ACCESS_REMOTE_READ, sink->pd };
	struct skiff_qp *qp = turn->qp;
	enum responder_outcome outcome;
	u64 original = 0;

	if (!skiff_responses_depth(&qp->responder.responses))
		return responder_because(turn, INVALID_REQUEST, NO_RESOURCES);

	if (skiff_traits(header) & SKIFF_READ) {
		target.length = header->length;
		if (header->length > SKIFF_MAX_MESSAGE)
			return responder_because(turn, INVALID_REQUEST, MESSAGE_TOO_LONG,
						 header->length);
		if (!(qp->attr.access & IB_ACCESS_REMOTE_READ))
			return responder_because(turn, ACCESS_DENIED, QP_ACCESS, sgl.access);
		if (!skiff_mem_allows(&turn->cursor, &sgl, 0, header->length))
			return ACCESS_DENIED;
	} else if (skiff_traits(header) & SKIFF_FLUSH) {
		target.length = header->flush_level == IB_FLUSH_RANGE ? header->length : 0;
		sgl.access = IB_ACCESS_FLUSH_GLOBAL;
		if (!header->flush_type || header->flush_level > IB_FLUSH_MR ||
		    header->flush_type & ~(IB_FLUSH_GLOBAL | IB_FLUSH_PERSISTENT))
			return responder_because(turn, INVALID_REQUEST, FLUSH_TYPE,
						 header->flush_type, header->flush_level);
		/* No MR is persistent, so only global visibility can be granted. */
		if (header->flush_type & IB_FLUSH_PERSISTENT)
			return responder_because(turn, ACCESS_DENIED, NOT_PERSISTENT);
		if (!skiff_mem_allows_sge(&turn->cursor, &sgl))
			return ACCESS_DENIED;
		/* We place data with a CPU, so this makes it visible to all the others. */
		smp_mb();
	} else {
		outcome = responder_do_atomic(turn, &sgl, seg, &original);
		if (outcome != DONE)
			return outcome;
	}

	skiff_responses_queue(&qp->responder.responses, header, original);
	return DONE;
}

/* Execute the segment that is expected, and expect the next if that went well. */
static enum responder_outcome responder_execute(struct skiff_turn *turn,
						const struct skiff_sink *sink,
						const struct skiff_segment *seg)
{
	struct skiff_qp *qp = turn->qp;
	struct skiff_responder *resp = &qp->responder;
	u32 traits = skiff_segment_traits(seg), message = traits & (SKIFF_SEND | SKIFF_WRITE);
	u32 len = seg->header.payload_len, psns = seg->psns;
	u32 offset = traits & SKIFF_FIRST ? 0 : resp->offset;
	enum responder_outcome outcome;

	if (unlikely(resp->message != (traits & SKIFF_FIRST ? 0 : message)))
		return responder_because(turn, INVALID_REQUEST, OPCODE_SEQUENCE);
	/* Only a message's last packet may be short, and only its only one empty. */
	if (unlikely(traits & SKIFF_LAST ?
		     len > psns * skiff_qp_mtu(qp) || !(len || traits & SKIFF_FIRST) :
		     len != psns * skiff_qp_mtu(qp)))
		return responder_because(turn, INVALID_REQUEST, PATH_MTU, len / psns,
					 skiff_qp_mtu(qp));

	if (traits & SKIFF_SEND)
		outcome = responder_do_send(turn, sink, seg, offset);
	else if (traits & SKIFF_WRITE)
		outcome = responder_do_write(turn, sink, seg, offset);
	else
		outcome = responder_do_rd_atomic(turn, sink, seg);
	if (unlikely(outcome != DONE))
		return outcome;

	if (traits & SKIFF_READ)
		psns = skiff_psn_count(seg->header.length, qp->attr.mtu_shift);
	resp->epsn += psns;
	resp->rd_psns = message ? 0 : min(resp->rd_psns + psns, SKIFF_PSN_MASK);
	resp->offset = offset + len;
	resp->message = traits & SKIFF_LAST ? 0 : message;
	resp->msn += !!(traits & SKIFF_LAST);

	resp->seq_nak_sent = false;
	resp->rnr_nak_sent = false;
	/* A NAK that has not left yet is out of date, and a response stands for an ACK. */
	resp->syndrome = SKIFF_ACK;
	resp->ack_due = message && qp->reliable && (resp->ack_due || seg->header.ack_request);
	resp->ack_delayed &= resp->ack_due;
	return DONE;
}

/* Send the queued responses. Returns false if the QP has to wait for something first. */
static bool responder_drain_responses(struct skiff_turn *turn)
{
	struct skiff_responder *resp = &turn->qp->responder;

	if (skiff_responses_are_empty(&resp->responses))
		return true;
	if (!skiff_responses_send(turn, &resp->responses, resp->msn))
		return false;

	if (unlikely(turn->qp->strict))
		skiff_strict_responded(turn->qp->strict);
	return true;
}

static void responder_nak_gap(struct skiff_turn *turn)
{
	struct skiff_responder *resp = &turn->qp->responder;

	if (resp->seq_nak_sent)
		return;

	resp->seq_nak_sent = true;
	resp->ack_due = true;
	resp->syndrome = SKIFF_NAK_SEQUENCE;
	resp->last_early = resp->epsn + SKIFF_MAX_CWND;
	skiff_turn_set_timer(turn, SKIFF_TIMER_GAP, GAP_PATIENCE_NS);
}

/* Act on an outcome, whose reason is the turn's. Returns as responder_accept() does. */
static noinline int responder_refuse(struct skiff_turn *turn, const struct skiff_sink *sink,
				     const struct skiff_header *header,
				     enum responder_outcome outcome)
{
	struct skiff_qp *qp = turn->qp;
	struct skiff_responder *resp = &qp->responder;
	const struct skiff_cause cause = turn->why;

	if (outcome == PAGE_MISSING)
		return -EAGAIN;
	/* A NAK that overtook them would cost earlier READs their responses. */
	if (outcome != NOT_READY && !responder_drain_responses(turn))
		return -EBUSY;

	skiff_report_packet(qp, qp->reliable ? SKIFF_EVENT_REFUSED : SKIFF_EVENT_DROPPED, header,
			    &qp->path.address, &cause);
	if (outcome == OUT_OF_SEQUENCE) {
		skiff_qp_drop(qp, SKIFF_RX_OUT_OF_SEQUENCE, 1);
		resp->seq_nak_sent = false;
		responder_nak_gap(turn);
		return 0;
	}
	if (outcome == NOT_READY) {
		skiff_qp_drop(qp, SKIFF_RX_NO_RECEIVE, 1);
		if (qp->reliable) {
			/* The requester will send all that follows again. */
			resp->rnr_nak_sent = true;
			resp->ack_due = true;
			resp->syndrome = SKIFF_KIND_RNR | qp->attr.min_rnr_timer;
		} else {
			resp->message = 0;
		}
		return 0;
	}

	skiff_qp_drop(qp, responder_errors[outcome].counter, 1);
	resp->message = 0;
	if (qp->reliable) {
		resp->ack_due = false;
		resp->ack_delayed = false;
		skiff_send_ack(turn, responder_errors[outcome].syndrome, resp->epsn, resp->msn);
		if (responder_errors[outcome].event)
			skiff_qp_fail(qp, responder_errors[outcome].event);
	}
	if (responder_errors[outcome].status)
		skiff_qp_fail_recv(qp, sink, responder_errors[outcome].status, cause.reason);
	return 0;
}

/* Refuse the first packet of a request if a rule says so. Returns as responder_accept(), or 1. */
static noinline int responder_inject(struct skiff_turn *turn, const struct skiff_header *header)
{
	static const u8 outcomes[] = {
		[SKIFF_INJECT_NAK_RNR] = NOT_READY,
		[SKIFF_INJECT_NAK_SEQUENCE] = OUT_OF_SEQUENCE,
		[SKIFF_INJECT_NAK_INVALID] = INVALID_REQUEST,
		[SKIFF_INJECT_NAK_ACCESS] = ACCESS_DENIED,
		[SKIFF_INJECT_NAK_OPERATION] = OPERATION_FAILED,
	};
	struct skiff_verdict verdict = skiff_inject_nak(turn->qp, header);
	int err;

	if (!verdict.rule)
		return 1;

	err = responder_refuse(turn, NULL, header,
			       responder_because(turn, outcomes[verdict.argument], INJECTED,
						 verdict.rule));
	if (!err)
		skiff_inject_received(&turn->qp->inject);
	return err;
}

/* In strict mode: is this one more than the responder has resources for? */
static bool responder_is_overrun(const struct skiff_qp *qp, const struct skiff_segment *seg)
{
	return !(skiff_segment_traits(seg) & (SKIFF_SEND | SKIFF_WRITE)) &&
	       qp->attr.max_dest_rd_atomic &&
	       skiff_responses_outstanding(&qp->responder.responses) >= qp->attr.max_dest_rd_atomic;
}

/* Take the segment that is expected, unless it has to wait: -EAGAIN for a page, -EBUSY to send. */
static int responder_accept(struct skiff_turn *turn, const struct skiff_segment *seg)
{
	struct skiff_qp *qp = turn->qp;
	struct skiff_responder *resp = &qp->responder;
	const struct skiff_sink *sink = &qp->sink;
	enum responder_outcome outcome;
	int err = 0;

	if (unlikely(qp->strict) && responder_is_overrun(qp, seg))
		return responder_refuse(turn, NULL, &seg->header,
					responder_because(turn, INVALID_REQUEST, READ_DEPTH,
							  qp->attr.max_dest_rd_atomic));

	/* READs may queue up. Anything else could change the memory that they have yet to read. */
	if ((!(skiff_segment_traits(seg) & SKIFF_READ) ||
	     skiff_responses_are_full(&resp->responses)) &&
	    !responder_drain_responses(turn))
		return -EBUSY;
	if (unlikely(qp->state == IB_QPS_ERR))
		return 0;
	if (skiff_rules_have(&turn->port->rules, SKIFF_ACTS(NAK)) && qp->reliable &&
	    skiff_segment_traits(seg) & SKIFF_FIRST) {
		err = responder_inject(turn, &seg->header);
		if (err <= 0)
			return err;
		err = 0;
	}

	/* XRC packets must name an SRQ of the QP's domain, and those of one message the same. */
	if (unlikely(qp->xrcd)) {
		bool changes = (resp->message || qp->recv->taken) && seg->header.srqn != resp->srqn;

		sink = changes ? NULL : skiff_xrc_get(qp->xrcd, seg->header.srqn);
		if (!sink)
			return responder_refuse(turn, NULL, &seg->header,
						responder_because(turn, INVALID_XRCETH, XRC_SRQ,
								  seg->header.srqn));
		resp->srqn = seg->header.srqn;
	}

	outcome = responder_execute(turn, sink, seg);
	if (unlikely(outcome != DONE))
		err = responder_refuse(turn, sink, &seg->header, outcome);
	if (unlikely(qp->xrcd))
		skiff_xrc_put(sink);
	return err;
}

/*
 * We have executed packets that the requester may be about to send again. rxe does not
 * complete a request for an ACK that comes that early, yet stops retrying. If the next
 * ACK or its cause is lost, only one that is sent unasked gets it going.
 */
static void responder_arm_dup_ack(struct skiff_turn *turn)
{
	struct skiff_responder *resp = &turn->qp->responder;

	resp->dup_ack_epsn = resp->epsn;
	resp->dup_acks = 0;
	skiff_turn_set_timer(turn, SKIFF_TIMER_DUP_ACK, DUP_ACK_NS);
}

static void responder_duplicate(struct skiff_turn *turn, const struct skiff_header *header)
{
	struct skiff_qp *qp = turn->qp;
	struct skiff_responder *resp = &qp->responder;
	u32 traits = skiff_traits(header), shift = qp->attr.mtu_shift;

	skiff_drop(turn->port, SKIFF_RX_DUPLICATE, 1);
	if (traits & (SKIFF_SEND | SKIFF_WRITE)) {
		if (header->ack_request && resp->epsn - header->psn > resp->rd_psns)
			skiff_responder_repeat_ack(resp);
		responder_arm_dup_ack(turn);
	} else if (!(traits & SKIFF_READ) ||
		   (qp->attr.access & IB_ACCESS_REMOTE_READ &&
		    header->length <= SKIFF_MAX_MESSAGE &&
		    skiff_psn_count(header->length, shift) <= resp->epsn - header->psn)) {
		skiff_responses_replay(turn, &resp->responses, header);
	}
}

/* Take a packet that is ahead of the expected one. */
static void responder_keep_early(struct skiff_turn *turn, const struct skiff_segment *seg)
{
	struct skiff_qp *qp = turn->qp;
	struct skiff_responder *resp = &qp->responder;
	const struct skiff_segment *first = skiff_reorder_first(&resp->early);
	bool gap = !first || skiff_psn_before(resp->epsn, first->header.psn);
	u32 psn = seg->header.psn;
	bool again;

	if (resp->rnr_nak_sent)
		return skiff_drop(turn->port, SKIFF_RX_OUT_OF_SEQUENCE, 1);

	if (gap)
		responder_nak_gap(turn);
	if (psn - resp->epsn >= SKIFF_MAX_CWND ||
	    (gap && !skiff_timer_is_set(&qp->timer, SKIFF_TIMER_GAP))) {
		skiff_drop(turn->port, SKIFF_RX_OUT_OF_SEQUENCE, 1);
		again = psn - resp->epsn < SKIFF_MAX_CWND;
	} else {
		again = skiff_reorder_add(qp, &resp->early, seg, psn) == -EEXIST;
	}

	/* The requester has gone back, and the packet that we expect was lost once more. */
	if (gap && again && skiff_psn_before(psn, resp->last_early)) {
		resp->ack_due = true;
		resp->syndrome = SKIFF_NAK_SEQUENCE;
	}
	resp->last_early = psn;
}

/* Execute the kept packets that are due, for as long as none has to wait. */
static void responder_resume(struct skiff_turn *turn)
{
	struct skiff_qp *qp = turn->qp;
	struct skiff_responder *resp = &qp->responder;
	const struct skiff_segment *seg;

	while (!resp->rnr_nak_sent && qp->state != IB_QPS_ERR &&
	       (seg = skiff_reorder_first(&resp->early))) {
		if (skiff_psn_before(resp->epsn, seg->header.psn))
			return responder_nak_gap(turn);

		/* Nothing is missing, so the packets are kept for as long as they have to wait. */
		skiff_timer_set(&qp->timer, SKIFF_TIMER_GAP, 0);
		if (skiff_fault_is_pending(&qp->fault) || !skiff_has_budget(turn) ||
		    (seg->header.psn == resp->epsn && responder_accept(turn, seg)))
			return;
		skiff_spend(turn, 1, seg->header.payload_len);
		skiff_reorder_pop(qp, &resp->early);
	}

	/* The requester is waiting to hear that the gap is filled. */
	if (!resp->rnr_nak_sent && !resp->rd_psns)
		skiff_responder_repeat_ack(resp);
	responder_purge_early(qp);
	responder_arm_dup_ack(turn);
}

/**
 * skiff_responder_receive() - take a request
 * @turn: the turn
 * @seg: which has passed the QP's checks, and is no longer than is expected. Its PSN is widened.
 *
 * Context: the QP's owner.
 * Return: 0, or -EAGAIN if the segment has to be offered again later.
 */
int skiff_responder_receive(struct skiff_turn *turn, struct skiff_segment *seg)
{
	struct skiff_qp *qp = turn->qp;
	struct skiff_responder *resp = &qp->responder;
	u32 psn = skiff_psn_widen(seg->header.psn, resp->epsn);
	int err;

	if (unlikely(!resp->established)) {
		resp->established = true;
		if (qp->state == IB_QPS_RTR)
			skiff_events_raise(&qp->events, IB_EVENT_COMM_EST);
	}

	seg->header.psn = psn;
	if (!qp->reliable) {
		if (skiff_segment_traits(seg) & SKIFF_FIRST) {
			resp->epsn = psn;
			resp->message = 0;
		} else if (psn != resp->epsn || !resp->message) {
			skiff_report_packet(qp, SKIFF_EVENT_DROPPED, &seg->header,
					    &qp->path.address, &SKIFF_CAUSE(INCOMPLETE));
			resp->message = 0;
			skiff_drop(turn->port, SKIFF_RX_OUT_OF_SEQUENCE, seg->psns);
			return 0;
		}
	} else if (unlikely(psn != resp->epsn)) {
		/* Unless the first packet was lost, the two ends disagree on it. */
		if (resp->epsn == resp->first_psn && !resp->msn && !resp->seq_nak_sent &&
		    !resp->rnr_nak_sent && skiff_reorder_is_empty(&resp->early))
			skiff_report_packet(qp, SKIFF_EVENT_REFUSED, &seg->header,
					    &qp->path.address,
					    &SKIFF_CAUSE(FIRST_PSN, psn & SKIFF_PSN_MASK,
							 resp->epsn & SKIFF_PSN_MASK));
		if (skiff_psn_before(psn, resp->epsn))
			responder_duplicate(turn, &seg->header);
		else
			responder_keep_early(turn, seg);
		return 0;
	}

	err = responder_accept(turn, seg);
	if (unlikely(err == -EBUSY)) {
		/* If there is no room for it, the requester will send it again. */
		skiff_reorder_add(qp, &resp->early, seg, psn);
		return 0;
	}
	if (unlikely(!skiff_reorder_is_empty(&resp->early)) && !err)
		responder_resume(turn);
	return err;
}

/**
 * skiff_responder_send_cnp() - ask the peer to slow down (IBA A17.9.3)
 * @turn: the turn
 *
 * Context: the QP's owner.
 * Return: false if it is too soon for another.
 */
bool skiff_responder_send_cnp(struct skiff_turn *turn)
{
	static const u8 reserved[SKIFF_CNP_PAYLOAD];
	struct skiff_responder *resp = &turn->qp->responder;
	struct skiff_segment seg = {
		.psns = 1,
		.payload = &(struct kvec) { (void *)reserved, sizeof(reserved) },
	};

	if (ktime_before(skiff_now(turn), resp->next_cnp_at))
		return false;

	resp->next_cnp_at = ktime_add_ns(skiff_now(turn), CNP_INTERVAL_NS);
	skiff_qp_header(turn->qp, &seg.header, SKIFF_OPCODE_CNP, 0);
	seg.header.payload_len = sizeof(reserved);
	skiff_send_control(turn, &seg);
	skiff_count(turn->port, SKIFF_TX_CNPS);
	return true;
}

/**
 * skiff_responder_expire() - act on the responder's deadlines
 * @turn: the turn
 * @due: a bit for each deadline that has come
 *
 * Context: the QP's owner.
 */
void skiff_responder_expire(struct skiff_turn *turn, unsigned long due)
{
	struct skiff_responder *resp = &turn->qp->responder;

	if (due & BIT(SKIFF_TIMER_GAP))
		responder_purge_early(turn->qp);

	if (due & BIT(SKIFF_TIMER_ACK) && resp->ack_delayed)
		skiff_delack_miss(&resp->delack);

	/* Repeat the ACK of a SEND or a WRITE, if its end is still the last that we have seen. */
	if (due & BIT(SKIFF_TIMER_DUP_ACK) && resp->epsn == resp->dup_ack_epsn && !resp->rd_psns &&
	    !resp->message && !resp->seq_nak_sent && !resp->rnr_nak_sent) {
		skiff_responder_repeat_ack(resp);
		if (++resp->dup_acks < MAX_DUP_ACKS)
			skiff_turn_set_timer(turn, SKIFF_TIMER_DUP_ACK,
					     DUP_ACK_NS << 2 * resp->dup_acks);
	}
}

static void responder_send_ack(struct skiff_turn *turn)
{
	struct skiff_responder *resp = &turn->qp->responder;
	bool wanted = turn->qp->state != IB_QPS_ERR || resp->ack_delayed;
	u32 psn;

	/*
	 * An ACK names the latest SEND or WRITE. Given one with the PSN of a READ or an
	 * atomic whose response was lost, rxe would complete that without its data.
	 */
	psn = resp->syndrome == SKIFF_ACK ? resp->epsn - resp->rd_psns - 1 : resp->epsn;
	resp->ack_due = false;
	resp->ack_urgent = false;
	resp->ack_delayed = false;
	resp->acked_epsn = resp->epsn;
	skiff_timer_set(&turn->qp->timer, SKIFF_TIMER_ACK, 0);
	if (wanted)
		skiff_send_ack(turn, resp->syndrome, psn, resp->msn);
}

static u32 responder_snd_nxt(const struct skiff_qp *qp)
{
	return skiff_recovery_snd_nxt(skiff_requester_recovery(&qp->requester));
}

/* Returns true if the ACK that is due is to wait. Within a port it costs too little for that. */
static noinline bool responder_delay_ack(struct skiff_turn *turn)
{
	struct skiff_qp *qp = turn->qp;
	struct skiff_responder *resp = &qp->responder;
	ktime_t deadline;

	if (qp->path.local && !READ_ONCE(turn->port->loopback_wire))
		return false;
	if (!resp->ack_delayed)
		skiff_delack_begin(&resp->delack, responder_snd_nxt(qp), skiff_now(turn));
	deadline = skiff_delack_deadline(&resp->delack);
	if (!deadline || resp->ack_urgent || resp->syndrome != SKIFF_ACK || resp->message ||
	    qp->state != IB_QPS_RTS || resp->epsn - resp->acked_epsn > SKIFF_DELACK_PSNS)
		return false;

	resp->ack_delayed = true;
	skiff_timer_set(&qp->timer, SKIFF_TIMER_ACK, deadline);
	return true;
}

/**
 * skiff_responder_join_reply() - if a kernel ULP has replied, let a delayed ACK go with that
 * @turn: after the requester's stage
 *
 * Context: the QP's owner.
 */
void skiff_responder_join_reply(struct skiff_turn *turn)
{
	struct skiff_responder *resp = &turn->qp->responder;

	if (!skiff_delack_has_reply(&resp->delack, responder_snd_nxt(turn->qp)))
		return;

	skiff_delack_reply(&resp->delack, skiff_now(turn));
	if (resp->ack_delayed && skiff_responses_are_empty(&resp->responses))
		responder_send_ack(turn);
}

/**
 * skiff_responder_send() - the responder's stage of a turn
 * @turn: the turn
 *
 * Context: the QP's owner.
 */
void skiff_responder_send(struct skiff_turn *turn)
{
	struct skiff_responder *resp = &turn->qp->responder;

	lockdep_assert_held(turn->qp);
	if (unlikely(!skiff_reorder_is_empty(&resp->early)))
		responder_resume(turn);
	if (unlikely(turn->qp->strict) && !skiff_responses_are_empty(&resp->responses) &&
	    skiff_strict_holds_responses(turn))
		return;
	if (responder_drain_responses(turn) && resp->ack_due &&
	    !(turn->qp->kernel && responder_delay_ack(turn)))
		responder_send_ack(turn);
}

/**
 * skiff_responder_flush() - complete the receives of a QP in error (IBA 10.3.1.7)
 * @turn: the turn
 *
 * Context: the QP's owner.
 */
void skiff_responder_flush(struct skiff_turn *turn)
{
	struct skiff_qp *qp = turn->qp;
	struct skiff_responder *resp = &qp->responder;
	const struct skiff_sink *sink = &qp->sink;
	bool found = false;

	responder_purge_early(qp);
	if (!qp->recv)
		return;

	/* A receive that is taken goes back through its XRC SRQ's CQ, unless that has gone. */
	if (qp->xrcd) {
		sink = qp->recv->taken ? skiff_xrc_get(qp->xrcd, resp->srqn) : NULL;
		if (sink) {
			skiff_qp_fail_recv(qp, sink, IB_WC_WR_FLUSH_ERR, SKIFF_WHY_FLUSHED);
			skiff_xrc_put(sink);
		}
		qp->recv->taken = false;
		return;
	}

	/* An SRQ's other receives are left to its other QPs. */
	if (sink->srq) {
		if (qp->recv->taken)
			skiff_qp_fail_recv(qp, sink, IB_WC_WR_FLUSH_ERR, SKIFF_WHY_FLUSHED);
		if (!resp->last_wqe_reached)
			skiff_events_raise(&qp->events, IB_EVENT_QP_LAST_WQE_REACHED);
		resp->last_wqe_reached = true;
		return;
	}

	while (skiff_has_budget(turn) && !skiff_recv_take(qp->recv, sink, 0)) {
		skiff_qp_fail_recv(qp, sink, IB_WC_WR_FLUSH_ERR, SKIFF_WHY_FLUSHED);
		skiff_spend(turn, 1, 0);
		found = true;
	}

	/*
	 * Userspace posts receives without a system call, so we have to come and look:
	 * soon after the error or the last one found, and then ever more rarely.
	 */
	if (skiff_rq_is_user(&qp->rq) &&
	    (found || !skiff_timer_is_set(&qp->timer, SKIFF_TIMER_FLUSH))) {
		resp->flush_wait_ms = found ? 1 : clamp(2 * resp->flush_wait_ms, 1,
							MAX_FLUSH_WAIT_MS);
		skiff_turn_set_timer(turn, SKIFF_TIMER_FLUSH, resp->flush_wait_ms * NSEC_PER_MSEC);
	}
}
