// SPDX-License-Identifier: GPL-2.0
/*
 * Injecting faults into one QP.
 *
 * While the device has a rule for packets, segments go to the link one packet at a time, through
 * skiff_inject_output(). That is above GSO, records and the way within a port, so a rule acts
 * alike on all of them. The other hooks are where a request starts, and where one arrives. Each
 * fault then takes the path that the real one would, and leaves the state that it would.
 */
#include "qp/qp.h"

struct inject_packet {
	struct list_head node;
	ktime_t due;
	struct skiff_address address;
	struct skiff_header header;
	u8 payload[];
};

static u8 inject_class(u32 traits)
{
	if (traits & SKIFF_SEND)
		return SKIFF_CLASS_SEND;
	if (traits & SKIFF_WRITE)
		return SKIFF_CLASS_WRITE;
	if (traits & SKIFF_READ)
		return SKIFF_CLASS_READ;
	if (traits & (SKIFF_ATOMIC | SKIFF_ATOMIC_WRITE))
		return SKIFF_CLASS_ATOMIC;
	if (traits & (SKIFF_READ_RESPONSE | SKIFF_ATOMIC_ACK_ETH))
		return SKIFF_CLASS_RESPONSE;
	return traits & SKIFF_ACKNOWLEDGE ? SKIFF_CLASS_ACK : SKIFF_CLASS_OTHER;
}

static struct skiff_occasion inject_occasion(const struct skiff_qp *qp, u32 actions, u32 traits,
					     const struct skiff_address *peer)
{
	if (!qp->sink.srq)
		actions &= ~SKIFF_ACTS(SRQ_ERROR);
	/* ib_drain_qp() would wait for ever for a completion, and the core reuses its CQs. */
	if (!qp->send_cq || qp->kernel)
		actions &= ~SKIFF_ACTS(CQ_ERROR);

	return (struct skiff_occasion) {
		.actions = actions,
		.creator = &qp->creator,
		.peer = peer ? &peer->dest : NULL,
		.qpn = qp->qpn,
		.lid = peer ? peer->dlid : 0,
		.class = inject_class(traits),
	};
}

static struct skiff_verdict inject_decide(struct skiff_qp *qp, struct skiff_memo *memo, u32 actions,
					  const struct skiff_header *header)
{
	struct skiff_occasion occasion;

	if (memo->valid && memo->psn == header->psn && memo->opcode == header->opcode)
		return memo->verdict;

	occasion = inject_occasion(qp, actions, skiff_traits(header), &qp->path.address);
	*memo = (struct skiff_memo) {
		.verdict = skiff_rules_decide(&qp->dev->port.rules, &occasion),
		.psn = header->psn,
		.opcode = header->opcode,
		.valid = true,
	};
	return memo->verdict;
}

static void inject_fail_qp(struct skiff_qp *qp, const struct skiff_cause *cause)
{
	if (qp->state == IB_QPS_ERR)
		return;

	skiff_report_qp(qp, SKIFF_EVENT_QP, cause);
	skiff_qp_fail(qp, IB_EVENT_QP_FATAL);
}

/* The other QPs of a CQ, an SRQ or the device find out in skiff_inject_turn(). */
static void inject_error(struct skiff_qp *qp, struct skiff_verdict verdict)
{
	if (verdict.action == SKIFF_ACTION_CQ_ERROR)
		skiff_cq_fail(qp->send_cq);
	else if (verdict.action == SKIFF_ACTION_SRQ_ERROR)
		skiff_srq_fail(qp->sink.srq);
	else
		skiff_device_inject(qp->dev, verdict.action);

	if (verdict.action != SKIFF_ACTION_QP_ERROR)
		skiff_device_spread_fault(qp->dev);
	if (verdict.action != SKIFF_ACTION_PORT_DOWN)
		inject_fail_qp(qp, &SKIFF_CAUSE(INJECTED, verdict.rule));
}

/* Nothing would bring QP 0 or QP 1 back, and with them would go all management. */
static bool inject_spares(const struct skiff_qp *qp)
{
	return qp->qpn <= 1;
}

/**
 * skiff_inject_turn() - act on new rules, and on the failures of what the QP depends on
 * @turn: before its stages for sending
 */
void skiff_inject_turn(struct skiff_turn *turn)
{
	struct skiff_qp *qp = turn->qp;
	bool alive = !inject_spares(qp) && qp->state != IB_QPS_RESET && qp->state != IB_QPS_ERR;
	struct skiff_occasion occasion = inject_occasion(qp, alive ? SKIFF_QP_ACTIONS : 0, 0,
							 &qp->path.address);
	struct skiff_verdict verdict;

	for (;;) {
		verdict = skiff_rules_catch_up(&turn->port->rules, &occasion,
					       &qp->inject.seen_rule);
		if (!verdict.rule)
			break;
		inject_error(qp, verdict);
	}

	if (!alive)
		return;
	if (READ_ONCE(qp->dev->failed))
		inject_fail_qp(qp, &SKIFF_CAUSE(DEVICE_FAILED));
	else if ((qp->send_cq && skiff_cq_has_failed(qp->send_cq)) ||
		 (qp->sink.cq && skiff_cq_has_failed(qp->sink.cq)) ||
		 (qp->sink.srq && skiff_srq_has_failed(qp->sink.srq)))
		inject_fail_qp(qp, &SKIFF_CAUSE(QUEUE_FAILED));
}

/**
 * skiff_inject_request() - a send request is about to start
 * @turn: the turn
 * @wqe: the request
 *
 * Return: true if it, or the QP, has failed instead.
 */
bool skiff_inject_request(struct skiff_turn *turn, struct skiff_send_wqe *wqe)
{
	bool local = wqe->op->flags & SKIFF_OP_LOCAL;
	struct skiff_qp *qp = turn->qp;
	struct skiff_occasion occasion;
	struct skiff_verdict verdict;

	if (inject_spares(qp))
		return false;

	occasion = inject_occasion(qp, SKIFF_REQUEST_ACTIONS,
				   local ? 0 : skiff_opcodes[wqe->op->wire].traits,
				   skiff_qp_is_datagram(qp) ? &wqe->ud.address : &qp->path.address);
	occasion.statuses = SKIFF_INJECTED_STATUSES;
	if (local || !qp->reliable)
		occasion.statuses &= ~SKIFF_REMOTE_STATUSES;
	if (!local)
		occasion.statuses &= ~BIT(IB_WC_MW_BIND_ERR);

	verdict = skiff_rules_decide(&turn->port->rules, &occasion);
	if (!verdict.rule)
		return false;
	if (verdict.action == SKIFF_ACTION_COMPLETE)
		wqe->status = skiff_refuse(&wqe->cause, verdict.argument, INJECTED, verdict.rule);
	else
		inject_error(qp, verdict);
	return verdict.action != SKIFF_ACTION_PORT_DOWN;
}

/**
 * skiff_inject_nak() - a reliable QP is about to execute the first packet of a request
 * @qp: the QP
 * @header: the packet's
 *
 * Return: the verdict, whose argument is an enum skiff_diag_nak.
 */
struct skiff_verdict skiff_inject_nak(struct skiff_qp *qp, const struct skiff_header *header)
{
	return inject_decide(qp, &qp->inject.receiving, SKIFF_ACTS(NAK), header);
}

static void inject_free(struct skiff_qp *qp, struct inject_packet *packet)
{
	list_del(&packet->node);
	skiff_qp_uncharge(qp, struct_size(packet, payload, packet->header.payload_len));
	kfree(packet);
}

static void inject_arm(struct skiff_qp *qp)
{
	const struct inject_packet *first;

	first = list_first_entry_or_null(&qp->inject.delayed, struct inject_packet, node);
	skiff_timer_set(&qp->timer, SKIFF_TIMER_DELAY, first ? first->due : 0);
}

/* Returns NULL, and counts a drop, if there is no room. */
static struct inject_packet *inject_copy(struct skiff_turn *turn, const struct skiff_header *header,
					 const void *data)
{
	struct inject_packet *packet = NULL;
	u32 size = struct_size(packet, payload, header->payload_len);
	struct skiff_qp *qp = turn->qp;

	if (skiff_qp_charge(qp, size, true)) {
		packet = kmalloc(size, GFP_ATOMIC | __GFP_NOWARN | __GFP_NOMEMALLOC);
		if (!packet)
			skiff_qp_uncharge(qp, size);
	}
	if (!packet) {
		skiff_drop(turn->port, SKIFF_TX_NO_MEMORY, 1);
		return NULL;
	}

	INIT_LIST_HEAD(&packet->node);
	packet->address = qp->path.address;
	packet->header = *header;
	if (header->payload_len)
		memcpy(packet->payload, data, header->payload_len);
	return packet;
}

static void inject_delay(struct skiff_turn *turn, const struct skiff_header *header,
			 const void *data, u32 ms)
{
	struct inject_packet *earlier, *packet = inject_copy(turn, header, data);
	struct skiff_qp *qp = turn->qp;

	if (!packet)
		return;

	packet->due = ktime_add_ms(skiff_now(turn), ms);
	list_for_each_entry_reverse(earlier, &qp->inject.delayed, node)
		if (!ktime_after(earlier->due, packet->due))
			break;
	list_add(&packet->node, &earlier->node);
	inject_arm(qp);
}

/* Like an ACK, a packet that a rule has hit passes the txq by. */
static void inject_send(struct skiff_turn *turn, const struct skiff_header *header,
			const void *data, bool corrupt)
{
	struct kvec piece = { (void *)data, header->payload_len };
	struct skiff_segment seg = { *header, 1, &piece };

	if (corrupt)
		skiff_output_corrupt(turn, &seg);
	else
		skiff_output_control(turn, &seg);
}

/* Within a device the receiver runs at once, and may need the CPU's buffer that @data is in. */
static void inject_duplicate(struct skiff_turn *turn, const struct skiff_header *header,
			     const void *data)
{
	struct inject_packet *packet = inject_copy(turn, header, data);

	if (!packet)
		return;

	inject_send(turn, header, packet->payload, false);
	inject_send(turn, header, packet->payload, false);
	inject_free(turn->qp, packet);
}

/* Subnet management still answers for a port that is down. */
static bool inject_is_unplugged(const struct skiff_qp *qp)
{
	return READ_ONCE(qp->dev->port.unplugged) && qp->qpn;
}

/**
 * skiff_inject_send_delayed() - send the packets whose delay is over
 * @turn: the turn
 */
void skiff_inject_send_delayed(struct skiff_turn *turn)
{
	struct inject_packet *packet, *next;
	struct skiff_qp *qp = turn->qp;

	list_for_each_entry_safe(packet, next, &qp->inject.delayed, node) {
		if (ktime_after(packet->due, skiff_now(turn)) || turn->budget <= 0)
			break;

		if (skiff_qp_is_datagram(qp))
			skiff_output_redirect(turn, &packet->address, packet->header.qpn);
		if (inject_is_unplugged(qp))
			skiff_drop(turn->port, SKIFF_TX_PORT_DOWN, 1);
		else
			inject_send(turn, &packet->header, packet->payload, false);
		skiff_spend(turn, 0, packet->header.payload_len);
		inject_free(qp, packet);
	}
	inject_arm(qp);
}

/**
 * skiff_inject_end_delays() - make all delayed packets due
 * @qp: the QP
 *
 * Return: true if there are any.
 */
bool skiff_inject_end_delays(struct skiff_qp *qp)
{
	struct inject_packet *packet;

	list_for_each_entry(packet, &qp->inject.delayed, node)
		packet->due = 0;
	return !list_empty(&qp->inject.delayed);
}

/* Deal with a packet that a rule has hit, or that cannot leave the port. */
static void inject_packet(struct skiff_turn *turn, const struct skiff_header *header,
			  const void *data, struct skiff_verdict verdict)
{
	struct skiff_qp *qp = turn->qp;

	skiff_spend(turn, 1, header->payload_len);
	if (!verdict.rule)
		return skiff_qp_drop_unsent(qp, SKIFF_TX_PORT_DOWN, header,
					    &SKIFF_CAUSE(PORT_DOWN));

	switch (verdict.action) {
	case SKIFF_ACTION_DUPLICATE:
		inject_duplicate(turn, header, data);
		break;
	case SKIFF_ACTION_DELAY:
		inject_delay(turn, header, data, verdict.argument);
		break;
	case SKIFF_ACTION_CORRUPT:
		inject_send(turn, header, data, true);
		fallthrough;
	default:
		skiff_report_packet(qp, SKIFF_EVENT_UNSENT, header, &qp->path.address,
				    &SKIFF_CAUSE(INJECTED, verdict.rule));
	}
}

/* Returns true if the packet is for inject_packet(). */
static bool inject_intercepts(struct skiff_qp *qp, const struct skiff_header *header,
			      struct skiff_verdict *verdict)
{
	if (inject_is_unplugged(qp)) {
		*verdict = (struct skiff_verdict) {};
		return true;
	}
	*verdict = inject_decide(qp, &qp->inject.sending, qp->qpn ? SKIFF_PACKET_ACTIONS : 0,
				 header);
	return verdict->rule;
}

/**
 * skiff_inject_output() - as skiff_output(), but for one packet, to which the rules apply
 * @turn: the turn
 * @seg: without its payload. It is changed.
 * @payload: where that is
 * @limited: the limiter applies
 *
 * Return: as skiff_output().
 */
int skiff_inject_output(struct skiff_turn *turn, struct skiff_segment *seg,
			const struct skiff_payload *payload, bool limited)
{
	struct skiff_qp *qp = turn->qp;
	struct skiff_verdict verdict;
	const void *data;
	int sent = 1;

	if (seg->psns > 1)
		skiff_segment_truncate(seg, 1, skiff_qp_mtu(qp));

	if (inject_intercepts(qp, &seg->header, &verdict)) {
		data = payload->data ? payload->data + payload->offset :
		       skiff_output_gather(turn, payload, seg->header.payload_len, 0);
		if (IS_ERR(data))
			return PTR_ERR(data);
		inject_packet(turn, &seg->header, data, verdict);
	} else {
		sent = limited ? skiff_output_limited(turn, seg, payload) :
				 skiff_output(turn, seg, payload);
	}
	qp->inject.sending.valid &= sent < 0;
	return sent;
}

/**
 * skiff_inject_control() - as skiff_output_control(), and the rules apply
 * @turn: the turn
 * @seg: one packet, with its payload in one piece
 */
void skiff_inject_control(struct skiff_turn *turn, struct skiff_segment *seg)
{
	struct skiff_qp *qp = turn->qp;
	struct skiff_memo waiting = qp->inject.sending;
	struct skiff_verdict verdict;

	if (inject_intercepts(qp, &seg->header, &verdict))
		inject_packet(turn, &seg->header,
			      seg->header.payload_len ? seg->payload->iov_base : NULL, verdict);
	else
		skiff_output_control(turn, seg);
	qp->inject.sending = waiting;
}

/**
 * skiff_inject_reset() - lose the packets that are still delayed
 * @qp: the QP
 */
void skiff_inject_reset(struct skiff_qp *qp)
{
	struct inject_packet *packet, *next;

	list_for_each_entry_safe(packet, next, &qp->inject.delayed, node)
		inject_free(qp, packet);
	inject_arm(qp);
	qp->inject.sending.valid = false;
	qp->inject.receiving.valid = false;
}
