// SPDX-License-Identifier: GPL-2.0
/*
 * From a received train to the half of the QP that each segment is for, after the checks
 * that all have in common (IBA 9.6). A datagram needs no more than those and a receive,
 * so it is delivered here (IBA 9.8.3).
 */
#include <rdma/ib_mad.h>

#include "link/packet/verifier.h"
#include "transport/input.h"

#define PKEY_FULL_MEMBER	0x8000

/* Every UD receive begins with room for a GRH, whether or not there is one. */
#define GRH_LEN			sizeof(union rdma_network_hdr)

static bool input_is_open(const struct skiff_qp *qp)
{
	return BIT(qp->state) & (BIT(IB_QPS_RTR) | BIT(IB_QPS_RTS) | BIT(IB_QPS_SQD) |
				 BIT(IB_QPS_SQE));
}

/* Two keys match if they name the same partition, and one is a full member (IBA 10.9.3). */
static bool input_pkeys_match(u16 a, u16 b)
{
	return !((a ^ b) & ~PKEY_FULL_MEMBER) && a & ~PKEY_FULL_MEMBER &&
	       (a | b) & PKEY_FULL_MEMBER;
}

/* The entry of the partition table under which the QP accepts a key, or -1. */
static int input_find_pkey(const struct skiff_turn *turn, u16 pkey)
{
	const struct skiff_port *port = turn->port;
	int index = turn->qp->attr.pkey_index;

	if (turn->qp->type == IB_QPT_SMI)
		return 0;
	if (turn->qp->type != IB_QPT_GSI)
		return input_pkeys_match(pkey, READ_ONCE(port->pkeys[index])) ? index : -1;

	for (index = 0; index < port->pkey_count; index++)
		if (input_pkeys_match(pkey, READ_ONCE(port->pkeys[index])))
			return index;
	return -1;
}

static int input_drop(struct skiff_turn *turn, enum skiff_counter reason)
{
	skiff_drop(turn->port, reason, 1);
	return 0;
}

static int input_datagram(struct skiff_turn *turn, const struct sk_buff *skb,
			  const struct skiff_segment *seg, u16 pkey_index)
{
	const struct skiff_header *header = &seg->header;
	union rdma_network_hdr grh = {};
	struct kvec grh_piece = { &grh, GRH_LEN };
	struct skiff_qp *qp = turn->qp;
	const struct skiff_sgl *sgl = &qp->recv->sgl;
	struct ib_wc wc = {
		.opcode = IB_WC_RECV,
		.byte_len = GRH_LEN + header->payload_len,
		.src_qp = header->source_qpn,
		.pkey_index = pkey_index,
	};
	int err;

	if (unlikely(qp->type != IB_QPT_SMI &&
		     header->qkey != (qp->type == IB_QPT_GSI ? IB_QP1_QKEY : qp->attr.qkey)))
		return input_drop(turn, SKIFF_RX_BAD_QKEY);

	/* The core logs each MAD of a version that it does not know, and anyone may send us one. */
	if (unlikely(qp->qpn <= 1) && (header->payload_len != sizeof(struct ib_mad) ||
				       *(const u8 *)seg->payload->iov_base != IB_MGMT_BASE_VERSION))
		return input_drop(turn, SKIFF_RX_MALFORMED);

	/* Anyone may send to a UD QP, so a datagram that is too long must cost it nothing. */
	err = skiff_recv_take(qp->recv, &qp->sink, wc.byte_len);
	if (unlikely(err))
		return input_drop(turn,
				  err == -ENOENT ? SKIFF_RX_NO_RECEIVE : SKIFF_RX_BAD_REQUEST);
	if (unlikely(qp->recv->malformed)) {
		skiff_qp_fail_recv(qp, &qp->sink, IB_WC_LOC_QP_OP_ERR);
		return input_drop(turn, SKIFF_RX_BAD_REQUEST);
	}

	skiff_train_describe(turn->port, skb, seg, qp->ibqp->uobject, &wc, &grh);
	if (!skiff_mem_allows(&turn->cursor, sgl, 0, wc.byte_len))
		err = -EFAULT;
	else if (wc.wc_flags & IB_WC_GRH)
		err = skiff_mem_write(&turn->cursor, sgl, 0, &grh_piece, GRH_LEN);
	err = err ?: skiff_mem_write(&turn->cursor, sgl, GRH_LEN, seg->payload,
				     header->payload_len);
	if (unlikely(err == -EFAULT)) {
		skiff_qp_fail_recv(qp, &qp->sink, IB_WC_LOC_PROT_ERR);
		return input_drop(turn, SKIFF_RX_BAD_ACCESS);
	}
	if (unlikely(err))
		return err;

	if (skiff_traits(header) & SKIFF_IMMEDIATE) {
		wc.wc_flags |= IB_WC_WITH_IMM;
		wc.ex.imm_data = cpu_to_be32(header->immediate);
	}
	skiff_qp_complete_recv(qp, &qp->sink, &wc, header->solicited);
	skiff_doorbell_interrupt(&qp->doorbell);
	return 0;
}

/* Slow whatever the QP is sending. Anyone can reach a UD QP, so only its destination counts. */
static void input_cnp(struct skiff_turn *turn, const struct sk_buff *skb)
{
	struct skiff_qp *qp = turn->qp;

	if (skiff_qp_is_datagram(qp) &&
	    (qp->type != IB_QPT_UD || !turn->port->ops->from_peer(skb, &qp->path.address)))
		return;

	skiff_limiter_congested(skiff_output_limiter(&qp->output), skiff_now(turn));
	skiff_requester_congested(turn);
}

/* Returns -EAGAIN if the segment has to be offered again later. */
static int input_segment(struct skiff_turn *turn, const struct sk_buff *skb,
			 struct skiff_verifier *verifier, struct skiff_segment *seg)
{
	const struct skiff_header *header = &seg->header;
	u32 traits = skiff_traits(header), expected;
	struct skiff_qp *qp = turn->qp;
	int pkey_index;

	if (unlikely(!input_is_open(qp)))
		return input_drop(turn, SKIFF_RX_WRONG_STATE);
	if (unlikely(header->qpn != qp->qpn) &&
	    !(header->qpn == SKIFF_MULTICAST_QPN && qp->type == IB_QPT_UD))
		return input_drop(turn, SKIFF_RX_NO_QP);
	if (unlikely(((header->opcode & SKIFF_TRANSPORT_MASK) != qp->transport &&
		      !(traits & SKIFF_CNP)) || (traits & SKIFF_XRCETH && !qp->xrcd)))
		return input_drop(turn, SKIFF_RX_WRONG_TRANSPORT);
	pkey_index = input_find_pkey(turn, header->pkey);
	if (unlikely(pkey_index < 0))
		return input_drop(turn, SKIFF_RX_BAD_PKEY);

	if (unlikely(traits & SKIFF_CNP)) {
		skiff_count(turn->port, SKIFF_RX_CNPS);
		input_cnp(turn, skb);
		return 0;
	}
	if (skiff_qp_is_datagram(qp))
		return input_datagram(turn, skb, seg, pkey_index);

	if (!(traits & (SKIFF_ONLY | SKIFF_XRCETH)) && header->payload_len == skiff_qp_mtu(qp)) {
		expected = traits & SKIFF_RESPONSE ?
			   skiff_requester_expects(&qp->requester, header->psn) :
			   skiff_responder_expects(&qp->responder, header->psn);
		if (expected > 1)
			skiff_verifier_extend(verifier, expected);
	}

	if (unlikely(skiff_train_is_ce(skb))) {
		skiff_count_add(turn->port, SKIFF_RX_CE_MARKS, seg->psns);
		/* If these are responses to our READs, it is our cwnd that drives them. */
		if (skiff_responder_send_cnp(turn) &&
		    skiff_recovery_rd_outstanding(skiff_requester_recovery(&qp->requester)))
			skiff_requester_congested(turn);
	}

	if (traits & SKIFF_RESPONSE)
		return skiff_requester_receive(turn, seg);
	if (traits & SKIFF_LAST)
		skiff_doorbell_interrupt(&qp->doorbell);
	return skiff_responder_receive(turn, seg);
}

/**
 * skiff_input() - process a train
 * @turn: the turn
 * @skb: a train whose packets all name the QP, or a multicast group of its
 *
 * Context: the QP's owner.
 * Return: true if the train is consumed; false if the QP has to wait for a page, with
 * the train narrowed to what is left of it.
 */
bool skiff_input(struct skiff_turn *turn, struct sk_buff *skb)
{
	u32 packets = skiff_train_packets(skb), bytes = skiff_train_bytes(skb);
	struct skiff_verifier verifier __uninitialized;
	struct skiff_port *port = turn->port;
	struct skiff_qp *qp = turn->qp;
	bool datagram = skiff_qp_is_datagram(qp);
	struct skiff_segment *seg;

	lockdep_assert_held(qp);
	if (unlikely(!input_is_open(qp))) {
		skiff_train_drop(port, skb, SKIFF_RX_WRONG_STATE);
		return true;
	}
	if (unlikely(datagram ? !port->ops->serves(port, skb, qp->netns) :
				!port->ops->from_peer(skb, &qp->path.address))) {
		skiff_train_drop(port, skb, datagram ? SKIFF_RX_NO_QP : SKIFF_RX_WRONG_PEER);
		return true;
	}

	for (seg = skiff_verifier_first(&verifier, port, datagram ? NULL : &qp->path, skb); seg;
	     seg = skiff_verifier_next(&verifier))
		if (unlikely(skiff_fault_is_pending(&qp->fault) ||
			     input_segment(turn, skb, &verifier, seg)))
			break;

	if (unlikely(seg)) {
		packets -= skiff_train_packets(skb);
		bytes -= skiff_train_bytes(skb);
	} else {
		consume_skb(skb);
	}
	qp->stats.rx_packets += packets;
	qp->stats.rx_bytes += bytes;
	skiff_spend(turn, packets, bytes);
	skiff_check_resched(turn);
	return !seg;
}
