// SPDX-License-Identifier: GPL-2.0
/*
 * From a received train or a whole segment to the half of the QP that each segment is for,
 * after the checks that all have in common (IBA 9.6). A datagram needs no more than those
 * and a receive, so it is delivered here (IBA 9.8.3).
 *
 * Only what is next in sequence is taken many packets at a time. All else goes one by one,
 * however it came, so that duplicates, gaps and errors have one treatment.
 */
#include <rdma/ib_mad.h>

#include "link/packet/verifier.h"
#include "transport/input.h"

#define PKEY_FULL_MEMBER	0x8000
#define ADMITTED		SKIFF_COUNTER_COUNT

/* Every UD receive begins with room for a GRH, whether or not there is one. */
#define GRH_LEN			sizeof(union rdma_network_hdr)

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

/* Count and report packets that came in the train @skb, or else whole and @from there. */
static noinline void input_refuse(struct skiff_turn *turn, const struct skiff_header *header,
				  u32 packets, const struct sk_buff *skb,
				  const struct skiff_address *from, enum skiff_counter counter)
{
	struct skiff_address sender = {};

	if (skb)
		turn->port->ops->sender(skb, &sender);
	skiff_qp_drop(turn->qp, counter, packets);
	skiff_report_packet(turn->qp, SKIFF_EVENT_DROPPED, header, skb ? &sender : from,
			    &turn->why);
}

/* Likewise, for a segment whose reason is the turn's. */
static int input_drop(struct skiff_turn *turn, const struct skiff_segment *seg,
		      const struct sk_buff *skb, const struct skiff_address *from,
		      enum skiff_counter counter)
{
	input_refuse(turn, &seg->header, seg->psns, skb, from, counter);
	return 0;
}

/* Note the reason for a drop, and yield its counter. */
#define input_because(turn, counter, ...) \
	skiff_refuse(&(turn)->why, SKIFF_##counter, __VA_ARGS__)

/* A connected QP has been sent something by another than its peer, or at another of its GIDs. */
static noinline enum skiff_counter input_wrong_peer(struct skiff_turn *turn,
						    const struct sk_buff *skb,
						    const struct skiff_address *from)
{
	const struct skiff_address *peer = &turn->qp->path.address;
	struct skiff_address sender = {};
	u64 gid[2];

	if (skb) {
		turn->port->ops->sender(skb, &sender);
		from = &sender;
	}
	memcpy(gid, &peer->dest, sizeof(gid));
	if (peer->dlid || from->dlid)
		return input_because(turn, RX_WRONG_PEER, WRONG_LID, peer->dlid);
	if (ipv6_addr_v4mapped(&from->dest) != ipv6_addr_v4mapped(&peer->dest))
		return input_because(turn, RX_WRONG_PEER, WRONG_FAMILY, gid[0], gid[1]);
	if (!ipv6_addr_equal(&from->dest, &peer->dest))
		return input_because(turn, RX_WRONG_PEER, WRONG_PEER, gid[0], gid[1]);
	return input_because(turn, RX_WRONG_PEER, WRONG_GID,
			     rdma_ah_read_grh(&turn->qp->attr.ah)->sgid_index);
}

/*
 * May the QP take anything of the train @skb, or else of a segment that came whole and @from
 * there? If not, this returns the counter, and the reason is the turn's.
 */
static __always_inline enum skiff_counter input_admit(struct skiff_turn *turn,
						      const struct sk_buff *skb,
						      const struct skiff_address *from)
{
	struct skiff_port *port = turn->port;
	const struct skiff_qp *qp = turn->qp;

	if (unlikely(!skiff_qp_is_receiving(qp)))
		return input_because(turn, RX_WRONG_STATE, NOT_RECEIVING, qp->state);
	if (unlikely(READ_ONCE(port->unplugged)) && qp->qpn)
		return input_because(turn, RX_PORT_DOWN, PORT_DOWN);

	if (skiff_qp_is_datagram(qp)) {
		if (!port->ops->serves(port, skb ? skiff_skb_cb(skb)->netns : from->netns,
				       qp->netns))
			return input_because(turn, RX_NO_QP, WRONG_NAMESPACE);
	} else if (unlikely(skb ? !port->ops->from_peer(skb, &qp->path.address) :
				  !skiff_address_same_peer(from, &qp->path.address))) {
		return input_wrong_peer(turn, skb, from);
	}
	return ADMITTED;
}

/* The receive that is next is too short for a datagram. */
static noinline void input_too_long(struct skiff_turn *turn, const struct skiff_segment *seg,
				    const struct sk_buff *skb, const struct skiff_address *from)
{
	struct skiff_qp *qp = turn->qp;
	u32 len = seg->header.payload_len, room = qp->recv->capacity;
	bool fails = qp->strict && !skiff_recv_take(qp->recv, &qp->sink, 0);

	turn->why = len <= room ? SKIFF_CAUSE(NO_ROOM_FOR_GRH, room, len) :
				  SKIFF_CAUSE(RECEIVE_TOO_SHORT, GRH_LEN + len, room);
	input_drop(turn, seg, skb, from, SKIFF_RX_BAD_REQUEST);
	if (fails)
		skiff_qp_fail_recv(qp, &qp->sink, IB_WC_LOC_LEN_ERR, turn->why.reason);
}

/* It came in the train @skb, or else whole and @from there. */
static int input_datagram(struct skiff_turn *turn, const struct skiff_segment *seg, u16 pkey_index,
			  const struct sk_buff *skb, const struct skiff_address *from)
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
	u32 qkey = qp->type == IB_QPT_GSI ? IB_QP1_QKEY : qp->attr.qkey;
	int err;

	if (unlikely(qp->type != IB_QPT_SMI && header->qkey != qkey))
		return input_drop(turn, seg, skb, from,
				  input_because(turn, RX_BAD_QKEY, QKEY, header->qkey, qkey));

	/* The core logs each MAD of a version that it does not know, and anyone may send us one. */
	if (unlikely(qp->qpn <= 1) && (header->payload_len != sizeof(struct ib_mad) ||
				       *(const u8 *)seg->payload->iov_base != IB_MGMT_BASE_VERSION))
		return input_drop(turn, seg, skb, from, input_because(turn, RX_MALFORMED, MAD));

	/* Anyone may send to a UD QP, so a datagram that is too long must cost it nothing. */
	err = skiff_recv_take(qp->recv, &qp->sink, wc.byte_len);
	if (unlikely(err == -ENOENT))
		return input_drop(turn, seg, skb, from,
				  input_because(turn, RX_NO_RECEIVE, NO_RECEIVE));
	if (unlikely(err)) {
		input_too_long(turn, seg, skb, from);
		return 0;
	}
	if (unlikely(qp->recv->malformed)) {
		input_drop(turn, seg, skb, from, input_because(turn, RX_BAD_REQUEST, RECEIVE_SGES));
		skiff_qp_fail_recv(qp, &qp->sink, IB_WC_LOC_QP_OP_ERR, turn->why.reason);
		return 0;
	}

	if (skb)
		turn->port->ops->describe(skb, skiff_segment_bytes(seg), qp->ibqp->uobject, &wc,
					  &grh);
	else
		turn->port->ops->describe_whole(from, skiff_segment_bytes(seg), qp->ibqp->uobject,
						&wc, &grh);
	if (!skiff_mem_allows(&turn->cursor, sgl, 0, wc.byte_len))
		err = skiff_cursor_error(&turn->cursor);
	else if (wc.wc_flags & IB_WC_GRH)
		err = skiff_mem_write(&turn->cursor, sgl, 0, &grh_piece, GRH_LEN);
	err = err ?: skiff_mem_write(&turn->cursor, sgl, GRH_LEN, seg->payload,
				     header->payload_len);
	if (unlikely(err == -EFAULT)) {
		input_drop(turn, seg, skb, from, SKIFF_RX_BAD_ACCESS);
		skiff_qp_fail_recv(qp, &qp->sink, IB_WC_LOC_PROT_ERR, turn->why.reason);
		return 0;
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
	    (qp->type != IB_QPT_UD || !skb ||
	     !turn->port->ops->from_peer(skb, &qp->path.address)))
		return;

	skiff_limiter_congested(skiff_output_limiter(&qp->output), skiff_now(turn));
	skiff_requester_congested(turn);
}

/* How many PSNs from this packet on a connected QP takes in one go; 0 if only one by one. */
static __always_inline u32 input_expects(const struct skiff_qp *qp,
					 const struct skiff_header *header)
{
	return skiff_traits(header) & SKIFF_RESPONSE ?
	       skiff_requester_expects(&qp->requester, header->psn) :
	       skiff_responder_expects(&qp->responder, header->psn);
}

/*
 * Take a segment that @verifier has found in the train @skb; or, if those are NULL, one that
 * came whole and @from there. Returns -EAGAIN if it has to be offered again later.
 */
static __always_inline int input_segment(struct skiff_turn *turn, struct skiff_segment *seg,
					 const struct sk_buff *skb, struct skiff_verifier *verifier,
					 const struct skiff_address *from)
{
	const struct skiff_header *header = &seg->header;
	u32 traits = skiff_traits(header), expected;
	struct skiff_qp *qp = turn->qp;
	int pkey_index;

	if (unlikely(!skiff_qp_is_receiving(qp)))
		return input_drop(turn, seg, skb, from,
				  input_because(turn, RX_WRONG_STATE, NOT_RECEIVING, qp->state));
	if (unlikely(header->qpn != qp->qpn) &&
	    !(header->qpn == SKIFF_MULTICAST_QPN && qp->type == IB_QPT_UD))
		return input_drop(turn, seg, skb, from, input_because(turn, RX_NO_QP, NO_QP));
	if (unlikely(((header->opcode & SKIFF_TRANSPORT_MASK) != qp->transport &&
		      !(traits & SKIFF_CNP)) || (traits & SKIFF_XRCETH && !qp->xrcd)))
		return input_drop(turn, seg, skb, from,
				  input_because(turn, RX_WRONG_TRANSPORT, WRONG_TRANSPORT,
						qp->type));
	pkey_index = input_find_pkey(turn, header->pkey);
	if (unlikely(pkey_index < 0))
		return input_drop(turn, seg, skb, from,
				  input_because(turn, RX_BAD_PKEY, PKEY, header->pkey,
						qp->attr.pkey_index));

	if (unlikely(traits & SKIFF_CNP)) {
		skiff_count(turn->port, SKIFF_RX_CNPS);
		input_cnp(turn, skb);
		return 0;
	}
	if (skiff_qp_is_datagram(qp))
		return input_datagram(turn, seg, pkey_index, skb, from);

	if (verifier && !(traits & (SKIFF_ONLY | SKIFF_XRCETH)) &&
	    header->payload_len == skiff_qp_mtu(qp)) {
		expected = input_expects(qp, header);
		if (expected > 1)
			skiff_verifier_extend(verifier, expected);
	}

	if (verifier && unlikely(skiff_train_is_ce(skb))) {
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
 * skiff_input_is_ready() - may a whole segment be taken while its source MR is locked?
 * @qp: the QP
 * @whole: the segment
 *
 * Anything out of sequence could make the QP turn to other memory first.
 *
 * Context: the QP's owner.
 * Return: true if so.
 */
bool skiff_input_is_ready(const struct skiff_qp *qp, const struct skiff_whole *whole)
{
	return !qp->reliable || input_expects(qp, &whole->seg.header) >= whole->seg.psns;
}

/* How many of the segment's packets to take next. */
static u32 input_whole_psns(const struct skiff_qp *qp, const struct skiff_whole *whole)
{
	const struct skiff_segment *seg = &whole->seg;
	u32 traits = skiff_segment_traits(seg);

	if (seg->psns == 1 || !skiff_qp_is_receiving(qp) || whole->mtu != skiff_qp_mtu(qp) ||
	    input_expects(qp, &seg->header) < seg->psns)
		return 1;

	/* Only the last packet of a WRITE takes a receive, or fails one. */
	return seg->psns - (traits & SKIFF_WRITE && traits & SKIFF_IMMEDIATE);
}

/**
 * skiff_input_whole() - process a whole segment
 * @turn: which is not charged for the payload, as whoever brings that has a budget too
 * @whole: which names the QP
 *
 * Context: the QP's owner.
 * Return: true if it is done with; false if what is left of it has to be offered again.
 */
bool skiff_input_whole(struct skiff_turn *turn, struct skiff_whole *whole)
{
	enum skiff_counter refusal = input_admit(turn, NULL, whole->from);
	struct skiff_qp *qp = turn->qp;

	lockdep_assert_held(qp);
	if (unlikely(refusal != ADMITTED)) {
		input_drop(turn, &whole->seg, NULL, whole->from, refusal);
		return true;
	}

	for (;;) {
		struct skiff_segment front __uninitialized, *seg = &whole->seg;
		u32 psns = input_whole_psns(qp, whole);

		seg->payload = whole->pieces;
		if (unlikely(psns < seg->psns)) {
			front = *seg;
			seg = &front;
			skiff_segment_truncate(seg, psns, whole->mtu);
		}
		if (unlikely(skiff_fault_is_pending(&qp->fault) ||
			     input_segment(turn, seg, NULL, NULL, whole->from)))
			return false;

		qp->stats.rx_packets += psns;
		qp->stats.rx_bytes += skiff_segment_bytes(seg);
		if (likely(seg == &whole->seg))
			return true;
		skiff_whole_advance(whole, psns);
	}
}

static noinline bool input_saved(struct skiff_turn *turn, struct sk_buff *skb)
{
	struct kvec pieces[MAX_SKB_FRAGS] __uninitialized;
	struct skiff_whole *whole = skiff_whole_load(skb, pieces);

	skiff_spend(turn, whole->seg.psns, whole->seg.header.payload_len);
	if (!skiff_input_whole(turn, whole)) {
		skiff_skb_cb(skb)->end = whole->seg.psns;
		return false;
	}
	consume_skb(skb);
	skiff_check_resched(turn);
	return true;
}

/**
 * skiff_input() - process a train
 * @turn: the turn
 * @skb: a train whose packets all name the QP, or a multicast group of its; or a saved segment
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
	enum skiff_counter refusal;
	struct skiff_segment *seg;

	lockdep_assert_held(qp);
	if (skiff_skb_cb(skb)->whole)
		return input_saved(turn, skb);
	refusal = input_admit(turn, skb, NULL);
	if (unlikely(refusal != ADMITTED)) {
		input_refuse(turn, NULL, packets, skb, NULL, refusal);
		kfree_skb_reason(skb, SKB_DROP_REASON_NO_SOCKET);
		return true;
	}

	for (seg = skiff_verifier_first(&verifier, port, datagram ? NULL : &qp->path, skb); seg;
	     seg = skiff_verifier_next(&verifier))
		if (unlikely(skiff_fault_is_pending(&qp->fault) ||
			     input_segment(turn, seg, skb, &verifier, NULL)))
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
