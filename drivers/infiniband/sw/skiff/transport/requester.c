// SPDX-License-Identifier: GPL-2.0
/*
 * The requester: from WQEs to segments, and from the peer's answers to completions.
 *
 * requester_start() gives a WQE its PSNs. From then on a segment is a function of the
 * WQE and a PSN, so a retransmission rewinds nothing. transport/recovery.c decides what
 * may be sent and what was lost; this file feeds it events and does as it says. A WQE is
 * finished when snd_una has passed it, and completes when the network stack has also
 * released its pages. For UC and UD, snd_una moves as packets are built.
 *
 * Responses are placed in order, and those after a gap are held until it is filled. When a
 * READ is retransmitted, what is held for later ones is dropped: else a program could see a
 * later READ return older data than an earlier one.
 */
#include <rdma/ib_mad.h>

#include "diag/trace.h"
#include "qp/qp.h"
#include "transport/offload.h"

/* In a work request, a Q_Key with this bit stands for the QP's own (IBA 10.2.5). */
#define QKEY_CONTROLLED		BIT(31)

#define INITIAL_CWND		32U
#define MIN_INITIAL_CWND	2U

/* A slow link takes its time over one train, and a short time-out is no reason to doubt it. */
#define MIN_NIC_PATIENCE_NS	NSEC_PER_SEC
#define MIN_NIC_CHECK_NS	(100 * NSEC_PER_MSEC)
#define MAX_ZEROCOPY_WAIT_MS	512

/* A peer that falls silent must not keep the device's share of memory for ever. */
#define MAX_PROBES_HOLDING	4

/**
 * skiff_requester_reset() - forget everything, and free what was allocated
 * @qp: whose path has not been released yet
 *
 * Context: the QP's owner.
 */
void skiff_requester_reset(struct skiff_qp *qp)
{
	struct skiff_requester *req = &qp->requester;

	skiff_reorder_purge(qp, &req->early);
	kfree(skiff_recovery_reset(&req->recovery));
	memset_after(req, 0, recovery);
}

static void requester_wake(struct skiff_member *member)
{
	struct skiff_recovery *rec = skiff_recovery_of_member(member);

	skiff_engine_kick_bh(&container_of(rec, struct skiff_qp, requester.recovery)->engine);
}

/**
 * skiff_requester_connect() - set the path of a connected QP
 * @qp: with nothing outstanding
 * @address: the destination
 * @remote_qpn: the QP there
 *
 * Context: the QP's owner.
 */
void skiff_requester_connect(struct skiff_qp *qp, const struct skiff_address *address,
			     u32 remote_qpn)
{
	struct skiff_recovery *rec = &qp->requester.recovery;

	skiff_recovery_leave(rec);
	skiff_output_connect(qp, address, remote_qpn);
	skiff_recovery_join(rec, skiff_txq_peer(qp->path.txq), requester_wake);
}

/**
 * skiff_requester_start() - prepare for the move to RTS
 * @qp: the QP
 * @psn: its first
 *
 * The QPs of one peer may all start at once, so each gets less of an initial window.
 *
 * Context: the QP's owner.
 */
void skiff_requester_start(struct skiff_qp *qp, u32 psn)
{
	u32 paths = qp->reliable ? skiff_txq_paths(qp->path.txq) : 1;

	qp->requester.first_psn = psn;
	skiff_recovery_init(&qp->requester.recovery, psn,
			    max(INITIAL_CWND / paths, MIN_INITIAL_CWND));
	if (skiff_port_is_stream(&qp->dev->port))
		skiff_recovery_use_stream(&qp->requester.recovery,
					  min(SKIFF_STREAM_WINDOW >> qp->attr.mtu_shift,
					      SKIFF_MAX_CWND));
}

static struct skiff_sgl requester_sgl(const struct skiff_qp *qp, const struct skiff_send_wqe *wqe)
{
	return (struct skiff_sgl) {
		.sge = wqe->sge,
		.count = wqe->num_sge,
		.access = wqe->op->flags & SKIFF_OP_SCATTERS ? IB_ACCESS_LOCAL_WRITE :
							       SKIFF_ACCESS_LOCAL_READ,
		.pd = qp->sink.pd,
	};
}

static bool requester_takes_receive(const struct skiff_send_wqe *wqe)
{
	return wqe->op->flags == SKIFF_OP_GATHERS &&
	       skiff_opcodes[wqe->op->wire].traits & (SKIFF_SEND | SKIFF_IMMEDIATE);
}

/* Are there WQEs that have started, and are not finished? */
static bool requester_is_busy(const struct skiff_qp *qp)
{
	return skiff_qp_is_sending(qp) && skiff_sq_head(&qp->sq) != skiff_sq_started(&qp->sq);
}

/* Complete the finished WQEs whose pages are free. */
static void requester_complete(struct skiff_qp *qp)
{
	struct skiff_sq *sq = &qp->sq;

	while (skiff_sq_done(sq) != skiff_sq_head(sq) &&
	       !skiff_zerocopy_holds(&qp->zerocopy, skiff_sq_done(sq))) {
		const struct skiff_send_wqe *wqe = skiff_sq_at(sq, skiff_sq_done(sq));
		bool signalled = wqe->status || qp->signal_all || wqe->flags & IB_SEND_SIGNALED;
		struct ib_wc wc = {
			.wr_id = wqe->wr_id,
			.status = wqe->status,
			.opcode = wqe->op->wc_opcode,
			.byte_len = wqe->length,
		};

		if (unlikely(wqe->status))
			wc.vendor_err = wqe->status == IB_WC_WR_FLUSH_ERR ? SKIFF_WHY_FLUSHED :
									    wqe->cause.reason;
		if (unlikely(qp->strict) && signalled) {
			skiff_strict_complete(qp, skiff_sq_done(sq));
			/* Adapters count only the bytes that come in. */
			if (!(wqe->op->flags & SKIFF_OP_SCATTERS) && !qp->kernel)
				wc.byte_len = 0;
		}
		skiff_sq_pop(sq);
		skiff_doorbell_completed(&qp->doorbell, signalled);
		if (signalled)
			skiff_qp_complete(qp, qp->send_cq, &wc, false);
	}
}

/* Have a WQE fail when its turn comes, for the reason that is the turn's. */
static noinline void requester_spoil(const struct skiff_turn *turn, struct skiff_send_wqe *wqe,
				     enum ib_wc_status status)
{
	wqe->status = status;
	wqe->cause = turn->why;
}

/* Finish the WQEs that snd_una has passed. */
static void requester_finish(struct skiff_turn *turn)
{
	struct skiff_qp *qp = turn->qp;
	u32 snd_una = skiff_recovery_snd_una(&qp->requester.recovery);
	struct skiff_sq *sq = &qp->sq;

	while (skiff_sq_head(sq) != skiff_sq_started(sq)) {
		struct skiff_send_wqe *wqe = skiff_sq_at(sq, skiff_sq_head(sq));

		if (skiff_psn_before(snd_una, wqe->end_psn) || unlikely(wqe->status))
			break;
		if (unlikely(qp->strict))
			skiff_strict_finish(turn, skiff_sq_head(sq));
		if (unlikely(wqe->opcode == IB_WR_RDMA_READ_WITH_INV) &&
		    !skiff_mem_invalidate(&turn->cursor, qp->sink.pd, wqe->sge[0].lkey))
			requester_spoil(turn, wqe, IB_WC_LOC_PROT_ERR);
		else
			skiff_sq_finish(sq, IB_WC_SUCCESS);
		if (unlikely(qp->requester.has_credits))
			qp->requester.receives_finished += requester_takes_receive(wqe);
	}
	requester_complete(qp);
}

/* Finish a WQE with an error. Only a reliable QP stops receiving for that (IBA 10.3.1.6). */
static noinline void requester_fail(struct skiff_qp *qp, u32 index, enum ib_wc_status status,
				    const struct skiff_cause *cause)
{
	struct skiff_send_wqe *wqe = skiff_sq_at(&qp->sq, index);

	skiff_report_request(qp, wqe, SKIFF_EVENT_REQUEST, cause);
	wqe->cause = *cause;
	if (qp->state != IB_QPS_ERR)
		skiff_count(&qp->dev->port, SKIFF_QP_ERRORS);
	if (qp->reliable) {
		skiff_qp_fail(qp, SKIFF_NO_EVENT);
	} else if (qp->state != IB_QPS_ERR) {
		skiff_qp_set_state(qp, IB_QPS_SQE);
		skiff_recovery_unqueue(&qp->requester.recovery);
	}

	while (skiff_sq_head(&qp->sq) != index)
		skiff_sq_finish(&qp->sq, IB_WC_WR_FLUSH_ERR);
	skiff_sq_finish(&qp->sq, status);
	requester_complete(qp);
}

/* The WQE from @index on that has an outstanding PSN. */
static u32 requester_find(const struct skiff_sq *sq, u32 index, u32 psn)
{
	while (!skiff_psn_before(psn, skiff_sq_at(sq, index)->end_psn))
		index++;
	return index;
}

static void requester_receive_nak(struct skiff_turn *turn, u8 syndrome, u32 psn)
{
	struct skiff_qp *qp = turn->qp;
	struct skiff_recovery *rec = &qp->requester.recovery;
	enum ib_wc_status status = IB_WC_SUCCESS;
	u8 code = syndrome & SKIFF_SYNDROME_CODE;
	enum skiff_counter counter;
	int err = 0;

	if (syndrome == SKIFF_NAK_SEQUENCE) {
		counter = SKIFF_RX_SEQUENCE_NAKS;
		err = skiff_recovery_seq_nak(rec, psn, skiff_now(turn));
	} else if ((syndrome & SKIFF_SYNDROME_KIND) == SKIFF_KIND_RNR) {
		counter = SKIFF_RX_RNR_NAKS;
		err = skiff_recovery_rnr_nak(rec, psn, skiff_rnr_delay_us(code), skiff_now(turn));
		if (err == -ETIMEDOUT)
			status = skiff_refuse(&turn->why, IB_WC_RNR_RETRY_EXC_ERR, RNR_RETRIES,
					      qp->attr.recovery.rnr_retry);
	} else {
		counter = SKIFF_RX_ERROR_NAKS;
		if (syndrome == SKIFF_NAK_INVALID)
			status = skiff_refuse(&turn->why, IB_WC_REM_INV_REQ_ERR, REMOTE_INVALID);
		else if (syndrome == SKIFF_NAK_ACCESS)
			status = skiff_refuse(&turn->why, IB_WC_REM_ACCESS_ERR, REMOTE_ACCESS);
		else
			status = skiff_refuse(&turn->why, IB_WC_REM_OP_ERR, REMOTE_OPERATION);
	}
	if (err == -ESTALE)
		return skiff_drop(turn->port, SKIFF_RX_STALE_RESPONSE, 1);

	skiff_count(turn->port, counter);
	trace_skiff_nak(qp->ibqp, counter, psn);
	if (status)
		requester_fail(qp, requester_find(&qp->sq, skiff_sq_head(&qp->sq), psn), status,
			       &turn->why);
}

/* Is the segment what the WQE at @index awaits at @offset? If not, that fails. */
static __always_inline bool requester_check_answer(struct skiff_turn *turn, u32 index,
						   const struct skiff_segment *seg, u32 offset)
{
	struct skiff_qp *qp = turn->qp;
	const struct skiff_send_wqe *wqe = skiff_sq_at(&qp->sq, index);
	u32 traits = skiff_segment_traits(seg), len = seg->header.payload_len, due = 0;
	bool atomic = wqe->op->flags & SKIFF_OP_ATOMIC;

	if (wqe->op->flags & SKIFF_OP_SCATTERS && !atomic)
		due = min(wqe->length - offset, seg->psns * skiff_qp_mtu(qp));
	if (unlikely(!(wqe->op->flags & SKIFF_OP_RD_ATOMIC) ||
		     !(traits & (atomic ? SKIFF_ATOMIC_ACK_ETH : SKIFF_READ_RESPONSE))))
		turn->why = SKIFF_CAUSE(WRONG_RESPONSE);
	else if (unlikely(len != due))
		turn->why = SKIFF_CAUSE(RESPONSE_LENGTH, len, due, skiff_qp_mtu(qp));
	else
		return true;

	skiff_qp_drop(qp, SKIFF_RX_BAD_RESPONSE, 1);
	requester_fail(qp, index, IB_WC_BAD_RESP_ERR, &turn->why);
	return false;
}

/* Place the responses at snd_una. Returns -EAGAIN for a missing page, or -EFAULT. */
static __always_inline int requester_place(struct skiff_turn *turn,
					   const struct skiff_segment *seg, u32 psn)
{
	struct kvec original = { (void *)&seg->header.original, sizeof(u64) };
	struct skiff_qp *qp = turn->qp;
	u32 index = requester_find(&qp->sq, skiff_sq_head(&qp->sq), psn);
	const struct skiff_send_wqe *wqe = skiff_sq_at(&qp->sq, index);
	u32 offset = (psn - wqe->first_psn) << qp->attr.mtu_shift;
	bool atomic = wqe->op->flags & SKIFF_OP_ATOMIC;
	struct skiff_sgl sgl = requester_sgl(qp, wqe);
	int err;

	if (!requester_check_answer(turn, index, seg, offset))
		return -EFAULT;

	err = skiff_mem_write(&turn->cursor, &sgl, offset, atomic ? &original : seg->payload,
			      atomic ? sizeof(u64) : seg->header.payload_len);
	if (likely(!err)) {
		skiff_recovery_response(&qp->requester.recovery, seg->psns, skiff_now(turn));
		requester_finish(turn);
	} else if (err == -EFAULT) {
		requester_fail(qp, index, IB_WC_LOC_PROT_ERR, &turn->why);
	}
	return err;
}

/* Place the held responses that are due, and report on the rest. */
static noinline void requester_place_early(struct skiff_turn *turn)
{
	struct skiff_qp *qp = turn->qp;
	struct skiff_requester *req = &qp->requester;
	const struct skiff_segment *seg;

	while ((seg = skiff_reorder_first(&req->early)) && skiff_qp_is_sending(qp)) {
		u32 psn = seg->header.psn, snd_una = skiff_recovery_snd_una(&req->recovery);

		if (skiff_psn_before(snd_una, psn) || skiff_fault_is_pending(&qp->fault) ||
		    !skiff_has_budget(turn) || (psn == snd_una && requester_place(turn, seg, psn)))
			break;
		skiff_spend(turn, 1, seg->header.payload_len);
		skiff_reorder_pop(qp, &req->early);
	}
	if (skiff_qp_is_sending(qp))
		skiff_recovery_holding(&req->recovery, seg, seg ? seg->header.psn : 0,
				       skiff_now(turn));
}

static noinline void requester_hold(struct skiff_turn *turn, const struct skiff_segment *seg,
				    u32 psn)
{
	struct skiff_qp *qp = turn->qp;
	struct skiff_recovery *rec = &qp->requester.recovery;
	const struct skiff_sq *sq = &qp->sq;
	u32 index = requester_find(sq, skiff_sq_head(sq), psn);
	const struct skiff_send_wqe *wqe = skiff_sq_at(sq, index);

	if (!requester_check_answer(turn, index, seg, (psn - wqe->first_psn) << qp->attr.mtu_shift))
		return;

	if (skiff_recovery_early_response(rec, psn, index == skiff_sq_head(sq), skiff_now(turn)))
		skiff_reorder_add(qp, &qp->requester.early, seg, psn);
	else
		skiff_drop(turn->port, SKIFF_RX_OUT_OF_SEQUENCE, 1);
}

static int requester_receive_data(struct skiff_turn *turn, const struct skiff_segment *seg, u32 psn)
{
	struct skiff_recovery *rec = &turn->qp->requester.recovery;

	if (unlikely(psn != skiff_recovery_snd_una(rec)))
		requester_hold(turn, seg, psn);
	else if (unlikely(requester_place(turn, seg, psn) == -EAGAIN))
		return -EAGAIN;

	if (unlikely(skiff_recovery_is_troubled(rec)))
		requester_place_early(turn);
	return 0;
}

/* An AETH says how many receives the peer had left when it sent that (IBA 9.7.7.2). */
static noinline void requester_take_credits(struct skiff_qp *qp, u8 code)
{
	struct skiff_requester *req = &qp->requester;
	const struct skiff_sq *sq = &qp->sq;

	if (!req->has_credits) {
		req->receives_started = req->receives_finished;
		for (u32 index = skiff_sq_head(sq); index != skiff_sq_started(sq); index++)
			req->receives_started += requester_takes_receive(skiff_sq_at(sq, index));
	}
	req->has_credits = code != SKIFF_ACK;
	req->receive_limit = req->receives_finished + skiff_credits(code);
}

/**
 * skiff_requester_expects() - how long a segment of READ responses may be
 * @req: the QP's
 * @wire_psn: its first PSN
 *
 * Context: the QP's owner.
 * Return: a number of PSNs; 0 if its packets have to come one by one.
 */
u32 skiff_requester_expects(const struct skiff_requester *req, u32 wire_psn)
{
	const struct skiff_recovery *rec = &req->recovery;

	return skiff_recovery_expects(rec, skiff_psn_widen(wire_psn, skiff_recovery_snd_una(rec)));
}

/* Has the peer ever acknowledged anything? Once in 2^32 PSNs this says no by mistake. */
static bool requester_was_answered(const struct skiff_requester *req)
{
	return skiff_recovery_snd_una(&req->recovery) != req->first_psn;
}

/**
 * skiff_requester_receive() - take an ACK, a NAK or responses (IBA 9.7.6)
 * @turn: the turn
 * @seg: which has passed the QP's checks
 *
 * Context: the QP's owner.
 * Return: 0, or -EAGAIN if the segment has to be offered again later.
 */
int skiff_requester_receive(struct skiff_turn *turn, const struct skiff_segment *seg)
{
	struct skiff_qp *qp = turn->qp;
	struct skiff_recovery *rec = &qp->requester.recovery;
	u32 snd_una = skiff_recovery_snd_una(rec), psn = skiff_psn_widen(seg->header.psn, snd_una);
	u32 traits = skiff_segment_traits(seg), cwnd = skiff_cc_cwnd(skiff_recovery_cc(rec));
	u8 syndrome = traits & SKIFF_AETH ? seg->header.syndrome : SKIFF_ACK;
	bool nak = syndrome & SKIFF_SYNDROME_KIND;
	int err = 0;

	if (unlikely(nak && skiff_syndrome_is_reserved(syndrome))) {
		skiff_qp_drop(qp, SKIFF_RX_BAD_RESPONSE, 1);
		skiff_report_packet(qp, SKIFF_EVENT_DROPPED, &seg->header, &qp->path.address,
				    &SKIFF_CAUSE(RESERVED_NAK, syndrome));
		return 0;
	}

	if (unlikely(!skiff_qp_is_sending(qp) || !skiff_recovery_is_outstanding(rec, psn))) {
		skiff_drop(turn->port, SKIFF_RX_STALE_RESPONSE, seg->psns);
		/* An adapter tells of its receives with an ACK for the PSN before the first. */
		if (requester_is_busy(qp) && !requester_was_answered(&qp->requester) &&
		    psn != snd_una - 1)
			skiff_report_packet(qp, SKIFF_EVENT_DROPPED, &seg->header,
					    &qp->path.address,
					    &SKIFF_CAUSE(UNSENT_PSN,
							 seg->header.psn & SKIFF_PSN_MASK,
							 snd_una & SKIFF_PSN_MASK));
		if (nak || !skiff_qp_is_sending(qp))
			return 0;
		skiff_recovery_duplicate(rec, psn, traits & SKIFF_READ_RESPONSE, skiff_now(turn));
	} else if (!nak && skiff_operation(&seg->header) == IB_OPCODE_ACKNOWLEDGE) {
		skiff_recovery_ack(rec, psn, skiff_now(turn));
		requester_finish(turn);
	} else {
		if (psn != snd_una) {
			skiff_recovery_executed(rec, psn, skiff_now(turn));
			requester_finish(turn);
			/* A completion may have overrun the CQ. */
			if (unlikely(!skiff_qp_is_sending(qp)))
				return 0;
		}
		if (unlikely(nak))
			requester_receive_nak(turn, syndrome, psn);
		else
			err = requester_receive_data(turn, seg, psn);
	}

	/* An ACK that repeats the latest is how a peer tells of new receives. */
	if (unlikely(syndrome != SKIFF_ACK || qp->requester.has_credits) && !nak &&
	    traits & SKIFF_AETH && psn + 1 == skiff_recovery_snd_una(rec))
		requester_take_credits(qp, syndrome);
	if (trace_skiff_cwnd_enabled() && cwnd != skiff_cc_cwnd(skiff_recovery_cc(rec)))
		trace_skiff_cwnd(qp->ibqp, rec);
	return err;
}

/**
 * skiff_requester_congested() - a CNP has come, or a response with a CE mark
 * @turn: the turn. Only a reliable QP that has something outstanding has a cwnd to cut.
 *
 * Context: the QP's owner.
 */
void skiff_requester_congested(struct skiff_turn *turn)
{
	struct skiff_qp *qp = turn->qp;

	if (!qp->reliable || !requester_is_busy(qp))
		return;

	skiff_recovery_congested(&qp->requester.recovery, skiff_now(turn));
	trace_skiff_cwnd(qp->ibqp, &qp->requester.recovery);
}

/* A large send has a PSN for each of its datagrams. */
static u32 requester_datagrams(const struct skiff_send_wqe *wqe)
{
	return wqe->opcode == IB_WR_LSO ? DIV_ROUND_UP(wqe->length, wqe->ud.mss) ?: 1 : 1;
}

static u32 requester_longest_datagram(const struct skiff_send_wqe *wqe)
{
	return wqe->opcode == IB_WR_LSO ? wqe->ud.header_len + wqe->ud.mss : wqe->length;
}

/*
 * Send from @psn on: one READ or atomic that covers @psns, or up to that many packets of
 * a message. Returns the PSNs covered; 0 if the QP has to wait, or the WQE has failed.
 */
static u32 requester_emit(struct skiff_turn *turn, struct skiff_send_wqe *wqe, u32 psn, u32 psns,
			  bool ack_req)
{
	struct skiff_qp *qp = turn->qp;
	u32 offset = (psn - wqe->first_psn) << qp->attr.mtu_shift, traits;
	bool rd_atomic = wqe->op->flags & SKIFF_OP_RD_ATOMIC;
	struct skiff_segment seg __uninitialized;
	struct skiff_header *header = &seg.header;
	struct skiff_payload payload = {
		.data = wqe->flags & IB_SEND_INLINE ? wqe->data : NULL,
		.sgl = requester_sgl(qp, wqe),
		.offset = offset,
		.zerocopy = qp->reliable && psn == skiff_recovery_snd_nxt(&qp->requester.recovery),
	};
	int sent = 0;

	if (skiff_qp_is_datagram(qp))
		skiff_output_redirect(turn, &wqe->ud.address, wqe->ud.qpn & SKIFF_QPN_MASK);

	skiff_qp_header(qp, header, qp->transport | wqe->op->wire, psn);
	if (offset && !rd_atomic && !skiff_qp_is_datagram(qp))
		header->opcode = skiff_opcodes[header->opcode].without_first;
	traits = skiff_traits(header);
	header->immediate = wqe->immediate;
	header->srqn = wqe->srqn;
	header->solicited = wqe->flags & IB_SEND_SOLICITED &&
			    traits & (SKIFF_SEND | SKIFF_IMMEDIATE);
	if (traits & SKIFF_PAYLOAD)
		header->payload_len = wqe->length - offset;

	if (traits & SKIFF_DETH) {
		header->source_qpn = qp->qpn;
		header->qkey = wqe->ud.qkey & QKEY_CONTROLLED ? qp->attr.qkey : wqe->ud.qkey;
		if (qp->type == IB_QPT_GSI) {
			header->qkey = IB_QP1_QKEY;
			header->pkey = READ_ONCE(turn->port->pkeys[wqe->ud.pkey_index]);
		} else if (qp->type == IB_QPT_SMI) {
			header->pkey = IB_DEFAULT_PKEY_FULL;
		}
	} else if (traits & (SKIFF_RETH | SKIFF_ATOMIC_ETH)) {
		header->iova = wqe->remote.iova + offset;
		header->rkey = wqe->remote.rkey;
		header->length = wqe->length - offset;
		if (traits & SKIFF_READ) {
			header->length = min(header->length, psns << qp->attr.mtu_shift);
		} else if (unlikely(rd_atomic)) {
			header->swap_add = wqe->remote.swap_add;
			header->compare = wqe->remote.compare;
			header->flush_type = wqe->remote.flush_type;
			header->flush_level = wqe->remote.flush_level;
		}
	}

	seg.psns = rd_atomic || traits & SKIFF_DETH ? 1 : wqe->end_psn - psn;
	if (psns < seg.psns)
		skiff_segment_truncate(&seg, psns, skiff_qp_mtu(qp));
	header->ack_request = ack_req;

	if (traits & SKIFF_DETH && skiff_offload_is_wanted(wqe)) {
		sent = skiff_offload(turn, wqe, psn - wqe->first_psn, &payload);
		header->payload_len = sent;
	}
	if (likely(sent >= 0))
		sent = skiff_send(turn, &seg, &payload,
				  !qp->reliable && skiff_output_is_limited(&qp->output));
	if (likely(sent > 0))
		return rd_atomic ? psns : sent;
	if (sent == -EFAULT)
		requester_spoil(turn, wqe, IB_WC_LOC_PROT_ERR);
	return 0;
}

/* Send what is due again. Returns true if new packets may follow. */
static bool requester_retransmit(struct skiff_turn *turn)
{
	struct skiff_qp *qp = turn->qp;
	struct skiff_requester *req = &qp->requester;
	const struct skiff_sq *sq = &qp->sq;
	struct skiff_send_wqe *wqe;
	struct skiff_rtx rtx;
	int err;

	while (!(err = skiff_recovery_next_rtx(&req->recovery, &rtx, skiff_now(turn)))) {
		if (rtx.begins || (s32)(req->rtx_wqe - skiff_sq_head(sq)) < 0 ||
		    skiff_psn_before(rtx.psn, skiff_sq_at(sq, req->rtx_wqe)->first_psn))
			req->rtx_wqe = skiff_sq_head(sq);
		req->rtx_wqe = requester_find(sq, req->rtx_wqe, rtx.psn);
		wqe = skiff_sq_at(sq, req->rtx_wqe);
		if (wqe->status || !skiff_has_budget(turn) ||
		    !requester_emit(turn, wqe, rtx.psn, rtx.psns, rtx.ack_req))
			return false;

		if (rtx.begins)
			trace_skiff_retry(qp->ibqp, rtx.begins, rtx.psn);
		skiff_recovery_resent(&req->recovery, &rtx, skiff_now(turn));
		skiff_count(turn->port, SKIFF_RETRANSMITS);
		req->retransmits++;
		req->asked_offset = 0;
		if (wqe->op->flags & SKIFF_OP_RD_ATOMIC && !skiff_reorder_is_empty(&req->early)) {
			skiff_reorder_drop_from(qp, &req->early, wqe->end_psn);
			requester_place_early(turn);
			if (!skiff_qp_is_sending(qp) || skiff_fault_is_pending(&qp->fault))
				return false;
		}
	}
	return err == -ENOENT;
}

/* Past the peer's credits, one message at a time goes to find out whether it has more. */
static bool requester_lacks_credit(const struct skiff_requester *req,
				   const struct skiff_send_wqe *wqe)
{
	return unlikely(req->has_credits) && requester_takes_receive(wqe) &&
	       (s32)(req->receives_started - req->receive_limit) >= 0 &&
	       req->receives_started != req->receives_finished;
}

/* A fence (IBA 10.8.3.3), or an invalidation of a key that earlier WQEs may still need. */
static bool requester_must_wait(const struct skiff_qp *qp, const struct skiff_send_wqe *wqe)
{
	const struct skiff_sq *sq = &qp->sq;
	u32 index, i;

	if (wqe->opcode != IB_WR_LOCAL_INV)
		return wqe->flags & IB_SEND_FENCE &&
		       skiff_recovery_rd_outstanding(&qp->requester.recovery);

	for (index = skiff_sq_head(sq); index != skiff_sq_started(sq); index++) {
		const struct skiff_send_wqe *earlier = skiff_sq_at(sq, index);

		if (wqe->flags & IB_SEND_FENCE)
			return true;
		for (i = 0; i < earlier->num_sge; i++)
			if (earlier->sge[i].lkey == wqe->immediate)
				return true;
	}
	return false;
}

/*
 * Execute a local WQE. Of any other, check all memory, so that a bad one has no effect. The reason
 * for an error is the turn's.
 */
static enum ib_wc_status requester_prepare(struct skiff_turn *turn,
					   const struct skiff_send_wqe *wqe)
{
	struct skiff_qp *qp = turn->qp;
	struct skiff_sgl sgl = requester_sgl(qp, wqe);
	bool done;

	if (likely(!(wqe->op->flags & SKIFF_OP_LOCAL))) {
		if (skiff_qp_is_datagram(qp) &&
		    requester_longest_datagram(wqe) > READ_ONCE(turn->port->mtu))
			return skiff_refuse(&turn->why, IB_WC_LOC_LEN_ERR, DATAGRAM_TOO_LONG,
					    requester_longest_datagram(wqe),
					    READ_ONCE(turn->port->mtu));
		/* A lone SGE is checked whole as the first packet is built. */
		if (!wqe->num_sge || (wqe->num_sge == 1 && wqe->op->flags == SKIFF_OP_GATHERS))
			return IB_WC_SUCCESS;
		if (!skiff_mem_allows(&turn->cursor, &sgl, 0, wqe->length))
			return IB_WC_LOC_PROT_ERR;
		return IB_WC_SUCCESS;
	}

	skiff_cursor_release(&turn->cursor);
	if (wqe->opcode == IB_WR_BIND_MW)
		done = skiff_mw_bind(sgl.pd, qp->serial, &wqe->bind, &turn->why);
	else if (wqe->opcode == IB_WR_REG_MR)
		done = skiff_fast_register(sgl.pd, &wqe->reg, &turn->why);
	else
		done = skiff_mem_invalidate(&turn->cursor, sgl.pd, wqe->immediate);
	return done ? IB_WC_SUCCESS : IB_WC_MW_BIND_ERR;
}

/* Give the next WQE its PSNs. Returns false if it has to wait, or has failed. */
static bool requester_start(struct skiff_turn *turn)
{
	struct skiff_qp *qp = turn->qp;
	struct skiff_send_wqe *wqe = skiff_sq_at(&qp->sq, skiff_sq_started(&qp->sq));
	u32 psns = skiff_psn_count(wqe->length, qp->attr.mtu_shift);
	enum ib_wc_status status;

	if (qp->state != IB_QPS_RTS || wqe->status || requester_must_wait(qp, wqe) ||
	    requester_lacks_credit(&qp->requester, wqe))
		return false;

	if ((unlikely(qp->strict) && !skiff_strict_may_start(turn, wqe)) ||
	    (skiff_rules_have(&turn->port->rules, SKIFF_REQUEST_ACTIONS) &&
	     skiff_inject_request(turn, wqe)))
		return false;

	status = requester_prepare(turn, wqe);
	if (unlikely(status)) {
		requester_spoil(turn, wqe, status);
		return false;
	}

	if (wqe->op->flags & SKIFF_OP_LOCAL)
		psns = 0;
	else if (wqe->opcode == IB_WR_FLUSH)
		psns = 1;
	else if (skiff_qp_is_datagram(qp))
		psns = requester_datagrams(wqe);
	wqe->first_psn = skiff_recovery_queue(&qp->requester.recovery, psns);
	wqe->end_psn = wqe->first_psn + psns;
	skiff_sq_start(&qp->sq);
	if (unlikely(qp->requester.has_credits))
		qp->requester.receives_started += requester_takes_receive(wqe);
	return true;
}

/* Will the next WQE's first packet follow at once, and be no reason to delay an ACK? */
static bool requester_more_follows(const struct skiff_qp *qp, u32 tail)
{
	const struct skiff_send_wqe *next = skiff_sq_at(&qp->sq, skiff_sq_started(&qp->sq));

	return skiff_sq_started(&qp->sq) != tail && qp->state == IB_QPS_RTS && !next->status &&
	       next->op->flags == SKIFF_OP_GATHERS && !(next->flags & IB_SEND_FENCE) &&
	       next->length <= SKIFF_BUDGET && !skiff_recovery_is_frozen(&qp->requester.recovery) &&
	       !requester_lacks_credit(&qp->requester, next) && !qp->strict &&
	       !skiff_rules_have(&qp->dev->port.rules, SKIFF_REQUEST_ACTIONS);
}

/*
 * A gap in one READ's responses costs those of all later ones. Where losses keep cwnd
 * below the size of a READ, it is cheaper on a short path to let that finish first.
 */
static bool requester_read_would_be_wasted(const struct skiff_qp *qp,
					   const struct skiff_send_wqe *wqe)
{
	const struct skiff_send_wqe *oldest = skiff_sq_at(&qp->sq, skiff_sq_head(&qp->sq));
	const struct skiff_cc *cc = skiff_recovery_cc(&qp->requester.recovery);

	return !skiff_cc_is_lossless(cc) && !skiff_cc_is_paced(cc) && oldest != wqe &&
	       oldest->op->flags & SKIFF_OP_RD_ATOMIC &&
	       oldest->end_psn - oldest->first_psn >= skiff_cc_cwnd(cc);
}

/* The clock is read only if the quota depends on it. */
static ktime_t requester_pacing_time(struct skiff_turn *turn)
{
	const struct skiff_recovery *rec = &turn->qp->requester.recovery;

	return unlikely(skiff_recovery_is_paced(rec)) ? skiff_now(turn) : 0;
}

/* Send one segment for the first time, or execute a local WQE. Returns false to stop. */
static bool requester_send_next(struct skiff_turn *turn, u32 tail)
{
	struct skiff_qp *qp = turn->qp;
	struct skiff_recovery *rec = &qp->requester.recovery;
	u32 psn = skiff_recovery_snd_nxt(rec), psns, quota;
	struct skiff_send_wqe *wqe;
	bool ack_req;

	if (!skiff_recovery_unsent(rec) && !requester_start(turn))
		return false;

	wqe = skiff_sq_at(&qp->sq, skiff_sq_started(&qp->sq) - 1);
	if (unlikely(wqe->status))
		return false;

	if (wqe->op->flags & SKIFF_OP_LOCAL) {
		skiff_spend(turn, 1, 0);
		requester_finish(turn);
		return true;
	}

	if (!qp->reliable) {
		psns = requester_emit(turn, wqe, psn, wqe->end_psn - psn, false);
		skiff_recovery_skip(rec, psns);
		requester_finish(turn);
		return psns;
	}

	if (wqe->op->flags & SKIFF_OP_RD_ATOMIC) {
		if (requester_read_would_be_wasted(qp, wqe))
			return false;
		quota = skiff_recovery_rd_quota(rec, requester_pacing_time(turn));
		psns = quota ? requester_emit(turn, wqe, psn, quota, true) : 0;
		if (psns)
			skiff_recovery_rd_sent(rec, psns, skiff_now(turn));
	} else {
		quota = skiff_recovery_quota(rec, &ack_req, requester_pacing_time(turn));
		if (!quota)
			return false;
		ack_req |= psn + quota == wqe->end_psn && !requester_more_follows(qp, tail);
		psns = requester_emit(turn, wqe, psn, quota, ack_req);
		if (psns)
			skiff_recovery_sent(rec, psns, ack_req && psns == quota, skiff_now(turn));
	}
	if (unlikely(!psns) && quota && skiff_output_is_blocked(&turn->tx))
		skiff_recovery_postpone(rec, quota);
	return psns;
}

/* In SQE or ERR, finish whatever is posted. */
static void requester_flush(struct skiff_turn *turn)
{
	struct skiff_qp *qp = turn->qp;

	skiff_reorder_purge(qp, &qp->requester.early);
	skiff_recovery_leave(&qp->requester.recovery);
	while (skiff_sq_head(&qp->sq) != skiff_sq_fetch(&qp->sq, qp->ibqp) &&
	       skiff_has_budget(turn)) {
		skiff_sq_finish(&qp->sq, IB_WC_WR_FLUSH_ERR);
		requester_complete(qp);
		skiff_spend(turn, 1, 0);
	}
}

static void requester_send_posted(struct skiff_turn *turn)
{
	struct skiff_qp *qp = turn->qp;
	struct skiff_requester *req = &qp->requester;
	struct skiff_sq *sq = &qp->sq;
	enum ib_wc_status status;
	u32 tail, fetched;

	skiff_sq_need_doorbells(sq);
	tail = skiff_sq_fetch(sq, qp->ibqp);
	if (skiff_doorbell_is_holding(&qp->doorbell))
		skiff_doorbell_release(qp, tail);
	if (unlikely(qp->strict))
		skiff_strict_inspect(turn, tail);
	if (skiff_sq_head(sq) == tail && !req->draining)
		return;

	if (likely(skiff_recovery_is_open(&req->recovery)) || requester_retransmit(turn)) {
		/* Completing a WQE makes room to fetch another. */
		do {
			while ((skiff_sq_started(sq) != tail ||
				skiff_recovery_unsent(&req->recovery)) &&
			       skiff_qp_is_sending(qp) && skiff_has_budget(turn) &&
			       requester_send_next(turn, tail))
				;
			fetched = tail;
			if (skiff_sq_head(sq) == tail && !qp->strict)
				tail = skiff_sq_fetch(sq, qp->ibqp);
		} while (tail != fetched);
	}
	if (!skiff_qp_is_sending(qp))
		return;

	/*
	 * The SQ is blocked on cwnd, a fence or the NIC. Whatever unblocks it rescans it, so
	 * userspace may skip doorbells. That does not go for a worker, which may be starved.
	 */
	if (skiff_sq_started(sq) != tail && !turn->unfinished && !qp->strict)
		skiff_sq_excuse_doorbells(sq, U32_MAX);

	/* A WQE that has failed holds the queue up until those before it have finished. */
	status = skiff_sq_head(sq) != tail ? skiff_sq_at(sq, skiff_sq_head(sq))->status : 0;
	if (unlikely(status) && (qp->state == IB_QPS_RTS || requester_is_busy(qp)))
		requester_fail(qp, skiff_sq_head(sq), status,
			       &skiff_sq_at(sq, skiff_sq_head(sq))->cause);

	if (unlikely(req->draining) && skiff_sq_done(sq) == skiff_sq_started(sq)) {
		req->draining = false;
		if (qp->attr.notify_drained && qp->state == IB_QPS_SQD)
			skiff_events_raise(&qp->events, IB_EVENT_SQ_DRAINED);
	}
}

/**
 * skiff_requester_send() - the requester's stage of a turn
 * @turn: the turn
 *
 * Context: the QP's owner.
 */
void skiff_requester_send(struct skiff_turn *turn)
{
	struct skiff_qp *qp = turn->qp;

	lockdep_assert_held(qp);
	skiff_output_begin_requests(&turn->tx);
	if (unlikely(skiff_sq_done(&qp->sq) != skiff_sq_head(&qp->sq)))
		requester_complete(qp);
	if (unlikely(!skiff_reorder_is_empty(&qp->requester.early)))
		requester_place_early(turn);
	if (skiff_qp_is_sending(qp) && !skiff_fault_is_pending(&qp->fault))
		requester_send_posted(turn);
	if (unlikely(qp->state == IB_QPS_ERR || qp->state == IB_QPS_SQE))
		requester_flush(turn);
}

/* How much longer the NIC may stand still: 0 if it has for too long, U64_MAX if for ever. */
static u64 requester_nic_patience(const struct skiff_qp *qp)
{
	u64 timeout = skiff_recovery_timeout_ns(&qp->requester.recovery);
	u64 patience = SKIFF_UNRELIABLE_PATIENCE_NS;

	if (qp->reliable && !timeout)
		return U64_MAX;
	if (qp->reliable)
		patience = max_t(u64, timeout * (qp->attr.recovery.retry_cnt + 1),
				 skiff_port_is_stream(&qp->dev->port) ?
				 jiffies_to_nsecs(SKIFF_STREAM_PATIENCE) : MIN_NIC_PATIENCE_NS);
	return patience - min(skiff_output_stalled_ns(qp), patience);
}

/*
 * The peer cannot answer what we have not sent, so its time-out stands still while we wait
 * for the NIC. SKIFF_TIMER_NIC runs in its place, and finds a NIC that has stopped.
 */
static void requester_watch_nic(struct skiff_turn *turn)
{
	struct skiff_qp *qp = turn->qp;
	bool waits = requester_is_busy(qp) && skiff_output_is_blocked(&turn->tx);
	u64 patience;

	skiff_recovery_freeze(&qp->requester.recovery, waits, skiff_now(turn));
	if (!waits) {
		skiff_timer_set(&qp->timer, SKIFF_TIMER_NIC, 0);
	} else if (!skiff_timer_is_set(&qp->timer, SKIFF_TIMER_NIC)) {
		/* Even after a long stall, see it last for a moment: this QP has just tried. */
		patience = max_t(u64, requester_nic_patience(qp), MIN_NIC_CHECK_NS);
		if (patience != U64_MAX)
			skiff_turn_set_timer(turn, SKIFF_TIMER_NIC, patience);
	}
}

static void requester_watch_zerocopy(struct skiff_turn *turn)
{
	struct skiff_qp *qp = turn->qp;
	struct skiff_requester *req = &qp->requester;

	if (skiff_sq_done(&qp->sq) == skiff_sq_head(&qp->sq)) {
		skiff_zerocopy_idle(&qp->zerocopy);
		skiff_timer_set(&qp->timer, SKIFF_TIMER_ZEROCOPY, 0);
		req->zerocopy_wait_ms = 0;
		return;
	}

	if (!requester_is_busy(qp))
		skiff_zerocopy_pause(&qp->zerocopy);
	if (!skiff_timer_is_set(&qp->timer, SKIFF_TIMER_ZEROCOPY)) {
		req->zerocopy_wait_ms = clamp(2 * req->zerocopy_wait_ms, 2, MAX_ZEROCOPY_WAIT_MS);
		skiff_turn_set_timer(turn, SKIFF_TIMER_ZEROCOPY,
				     req->zerocopy_wait_ms * NSEC_PER_MSEC);
	}
}

/**
 * skiff_requester_end_turn() - set the requester's deadlines, and settle with its ensemble
 * @turn: the turn
 *
 * Context: the QP's owner.
 */
void skiff_requester_end_turn(struct skiff_turn *turn)
{
	struct skiff_qp *qp = turn->qp;
	struct skiff_recovery *rec = &qp->requester.recovery;

	if (unlikely(skiff_recovery_is_in_ensemble(rec)))
		skiff_recovery_settle(rec, skiff_fault_is_pending(&qp->fault), skiff_now(turn));
	if (unlikely(skiff_output_is_throttled(&qp->output) || skiff_recovery_is_frozen(rec)))
		requester_watch_nic(turn);
	if (unlikely(skiff_sq_done(&qp->sq) != skiff_sq_head(&qp->sq) ||
		     qp->requester.zerocopy_wait_ms || skiff_zerocopy_is_waiting(&qp->zerocopy)))
		requester_watch_zerocopy(turn);
	if (skiff_zerocopy_test_and_clear_wanted(&qp->zerocopy))
		skiff_zerocopy_recall(qp);
	skiff_timer_set(&qp->timer, SKIFF_TIMER_RECOVERY,
			skiff_qp_is_sending(qp) ? skiff_recovery_deadline(rec) : 0);
}

static void requester_expire_zerocopy(struct skiff_qp *qp)
{
	struct skiff_sq *sq = &qp->sq;
	u32 index = skiff_sq_done(sq);

	if (index == skiff_sq_head(sq) || !skiff_zerocopy_holds(&qp->zerocopy, index))
		return;

	/* Some drivers free an skb only when they send the next. Peers ignore this one. */
	if (qp->state != IB_QPS_ERR)
		return skiff_responder_repeat_ack(&qp->responder);
	skiff_zerocopy_recall(qp);
	if (skiff_zerocopy_patience(&qp->zerocopy))
		return;

	/* These were acknowledged, but may not claim that their buffers are free. */
	for (; index != skiff_sq_head(sq); index++)
		if (!skiff_sq_at(sq, index)->status)
			skiff_sq_at(sq, index)->status = IB_WC_WR_FLUSH_ERR;
	skiff_zerocopy_reset(&qp->zerocopy);
}

/*
 * A stream loses nothing while it stands, and a peer cannot answer what is still on its way.
 * The question stays the same until something moves: the QP's own ACKs are always on their way.
 */
static void requester_ask_stream(struct skiff_turn *turn)
{
	struct skiff_requester *req = &turn->qp->requester;
	u32 snd_una = skiff_recovery_snd_una(&req->recovery);
	enum skiff_fate fate;

	if (!req->asked_offset || req->asked_una != snd_una) {
		req->asked_offset = turn->qp->path.stream_offset;
		req->asked_una = snd_una;
	}
	fate = turn->port->ops->fate(turn->port, &turn->qp->path, req->asked_offset);
	if (fate != SKIFF_MAYBE_LOST)
		skiff_recovery_nothing_lost(&req->recovery, fate == SKIFF_IN_TRANSIT,
					    skiff_now(turn));
}

/* The likeliest reason why the peer has not answered. */
static struct skiff_cause requester_explain_silence(struct skiff_qp *qp)
{
	const struct skiff_port *port = &qp->dev->port;
	u32 mtu = skiff_qp_mtu(qp), room = U32_MAX;

	/* Only RoCE sends its packets as they are. */
	if (!skiff_port_is_stream(port) && !qp->path.prefix_len && !qp->path.local)
		room = skiff_flow_room(&qp->path.flow);

	if (READ_ONCE(port->unplugged) ||
	    (READ_ONCE(port->down) && (!qp->path.local || qp->strict)))
		return SKIFF_CAUSE(PORT_DOWN);
	if (!room)
		return SKIFF_CAUSE(NO_ROUTE);
	if (room < mtu + SKIFF_BTH_LEN + SKIFF_ICRC_LEN &&
	    skiff_sq_at(&qp->sq, skiff_sq_head(&qp->sq))->length > room - SKIFF_BTH_LEN)
		return SKIFF_CAUSE(ROUTE_MTU, mtu, room);
	if (!requester_was_answered(&qp->requester))
		return SKIFF_CAUSE(NEVER_ANSWERED, qp->path.remote_qpn);
	return SKIFF_CAUSE(STOPPED_ANSWERING, qp->path.remote_qpn, qp->attr.recovery.retry_cnt);
}

/**
 * skiff_requester_expire() - act on the requester's deadlines
 * @turn: whose end sets them again
 * @due: a bit for each deadline that has come
 *
 * Context: the QP's owner.
 */
void skiff_requester_expire(struct skiff_turn *turn, unsigned long due)
{
	enum skiff_expiry expiry = SKIFF_EXPIRED_NOTHING;
	struct skiff_qp *qp = turn->qp;
	bool stalled;

	if (due & BIT(SKIFF_TIMER_ZEROCOPY))
		requester_expire_zerocopy(qp);
	if (!qp->reliable || !skiff_qp_is_sending(qp))
		return;

	if (due & BIT(SKIFF_TIMER_RECOVERY) && skiff_port_is_stream(turn->port) &&
	    requester_is_busy(qp))
		requester_ask_stream(turn);
	stalled = due & BIT(SKIFF_TIMER_NIC) && requester_is_busy(qp) &&
		  !requester_nic_patience(qp);
	if (stalled)
		expiry = SKIFF_EXPIRED_RETRIES;
	else if (due & BIT(SKIFF_TIMER_RECOVERY))
		expiry = skiff_recovery_expire(&qp->requester.recovery, skiff_now(turn));

	if (expiry == SKIFF_EXPIRED_PROBE || expiry == SKIFF_EXPIRED_TIMEOUT) {
		skiff_count(turn->port, SKIFF_PROBES);
		trace_skiff_cwnd(qp->ibqp, &qp->requester.recovery);
	}
	if (skiff_recovery_probes(&qp->requester.recovery) > MAX_PROBES_HOLDING &&
	    !skiff_reorder_is_empty(&qp->requester.early)) {
		skiff_reorder_purge(qp, &qp->requester.early);
		requester_place_early(turn);
	}
	if (expiry >= SKIFF_EXPIRED_TIMEOUT)
		skiff_count(turn->port, SKIFF_TIMEOUTS);
	if (expiry == SKIFF_EXPIRED_RETRIES) {
		turn->why = stalled ? SKIFF_CAUSE(NIC_STALLED) : requester_explain_silence(qp);
		requester_fail(qp, skiff_sq_head(&qp->sq), IB_WC_RETRY_EXC_ERR, &turn->why);
	}
}
