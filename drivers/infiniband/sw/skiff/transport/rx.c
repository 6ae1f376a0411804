// SPDX-License-Identifier: GPL-2.0
/*
 * From a received train to checked packets.
 *
 * A packet is read where it lies, and twice: for the ICRC, and only then to
 * place its payload. The fragments may be the sender's own pages, so they are
 * never written, and each header field is read once.
 *
 * Most packets are in the middle of a message, and differ from the one before
 * only by their PSN. Once one of those has passed all the checks, the BTH of the
 * next is known in advance. Those that match need only their ICRC checked, and
 * go on as one large packet.
 */
#include "base/reader.h"
#include "transport/ack.h"
#include "transport/congestion.h"
#include "transport/datagram.h"
#include "transport/responder.h"
#include "transport/rx.h"
#include "transport/yield.h"
#include "wire/icrc.h"

/* More pieces than a NIC or the stack makes of one packet. */
#define MAX_PIECES	20

#define PKEY_MEMBER	0x8000

/* What holds for a whole train, or for as long as its packets keep their length. */
struct train_state {
	struct skiff_reader reader;
	u32 seed_len;
	u32 seed;
	u16 id_less_psn;
	struct kvec pieces[MAX_PIECES];
	u32 count;
	struct skiff_packet packet;
	bool in_the_middle;
};

static __always_inline bool crc_matches(const struct train_state *train, u16 ip_id, u8 bth_flags)
{
	u32 i, crc = skiff_icrc_start(train->seed, ip_id, bth_flags);

	for (i = 0; i < train->count; i++)
		crc = skiff_icrc_update(crc, train->pieces[i].iov_base, train->pieces[i].iov_len);
	return crc == SKIFF_ICRC_RESIDUE;
}

static bool icrc_is_right(struct skiff_run *run, const struct sk_buff *skb,
			  struct train_state *train, u32 len, u16 psn, u8 bth_flags)
{
	const struct skiff_arrival *arrival = skiff_arrival(skb);

	if (train->seed_len != len) {
		train->seed_len = len;
		train->seed = run->port->ops->seed(skb, len, skiff_qp_is_datagram(run->qp) ?
							     NULL : &run->qp->path);
	}
	if (!arrival->covers_ip_id)
		return crc_matches(train, 0, bth_flags);

	train->id_less_psn = arrival->ip_id - psn;
	if (crc_matches(train, arrival->ip_id, bth_flags))
		return true;

	/* GRO may have lost the ID. If skiff sent the packet, the PSN has it. */
	train->id_less_psn = 0;
	return psn != arrival->ip_id && crc_matches(train, psn, bth_flags);
}

/* Step over the headers. A packet always goes on: it has its ICRC. */
static const struct kvec *find_payload(struct kvec *piece, u32 header_len)
{
	while (header_len >= piece->iov_len)
		header_len -= piece++->iov_len;
	piece->iov_base += header_len;
	piece->iov_len -= header_len;
	return piece;
}

/* These return the reason to drop a packet, or 0. */
static_assert(SKIFF_TX_PACKETS == 0);

static enum skiff_counter read_packet(struct skiff_run *run, const struct sk_buff *skb,
				      struct train_state *train, u32 len)
{
	struct skiff_packet *packet = &train->packet;
	const u8 *head = train->pieces[0].iov_base;
	struct skiff_header *header = &packet->header;
	u8 copy[SKIFF_MAX_HEADERS] __uninitialized;

	/* A BTH alone in its piece is usual, and enough if the opcode needs no more. */
	if (train->pieces[0].iov_len < min(len, SKIFF_MAX_HEADERS)) {
		if (train->pieces[0].iov_len >= SKIFF_BTH_LEN)
			memcpy(copy, head, SKIFF_BTH_LEN);
		if (train->pieces[0].iov_len < SKIFF_BTH_LEN ||
		    skiff_opcodes[copy[0]].header_len > SKIFF_BTH_LEN)
			skiff_kvec_gather(copy, train->pieces, min(len, SKIFF_MAX_HEADERS));
		head = copy;
	}

	if (unlikely(!skiff_header_parse(header, head, len)))
		return SKIFF_RX_MALFORMED;
	if (unlikely(!icrc_is_right(run, skb, train, len, header->psn, head[SKIFF_BTH_FLAGS_AT])))
		return SKIFF_RX_BAD_ICRC;

	packet->traits = skiff_traits(header);
	packet->count = 1;
	packet->payload = find_payload(train->pieces, skiff_header_len(header));
	return 0;
}

/* Two keys match if they name the same partition, and one of them is a full member. */
static bool pkeys_match(u16 a, u16 b)
{
	return !((a ^ b) & ~PKEY_MEMBER) && a & ~PKEY_MEMBER && (a | b) & PKEY_MEMBER;
}

/* The entry of the partition table under which the QP accepts a key, or -1. */
static int find_pkey(const struct skiff_run *run, u16 pkey)
{
	const struct skiff_port *port = run->port;
	int index = run->qp->attr.pkey_index;

	if (run->qp->type == IB_QPT_SMI)
		return 0;
	if (run->qp->type != IB_QPT_GSI)
		return pkeys_match(pkey, READ_ONCE(port->pkeys[index])) ? index : -1;

	for (index = 0; index < port->pkey_count; index++)
		if (pkeys_match(pkey, READ_ONCE(port->pkeys[index])))
			return index;
	return -1;
}

static bool is_receiving(const struct skiff_qp *qp)
{
	return BIT(qp->state) & (BIT(IB_QPS_RTR) | BIT(IB_QPS_RTS) | BIT(IB_QPS_SQD) |
				 BIT(IB_QPS_SQE));
}

static enum skiff_counter check_packet(const struct skiff_qp *qp, const struct skiff_packet *packet)
{
	const struct skiff_header *header = &packet->header;

	if (unlikely(!is_receiving(qp)))
		return SKIFF_RX_WRONG_STATE;
	if (unlikely(header->qpn != qp->qpn) &&
	    !(header->qpn == SKIFF_MULTICAST_QPN && qp->type == IB_QPT_UD))
		return SKIFF_RX_NO_QP;
	if (unlikely((header->opcode & SKIFF_TRANSPORT_MASK) != qp->transport) &&
	    !(packet->traits & SKIFF_CNP))
		return SKIFF_RX_WRONG_TRANSPORT;
	if (unlikely(packet->traits & SKIFF_XRCETH) && !qp->xrcd)
		return SKIFF_RX_WRONG_TRANSPORT;
	return 0;
}

static int receive_connected(struct skiff_run *run, struct skiff_packet *packet)
{
	return packet->traits & SKIFF_RESPONSE ? skiff_ack_receive(run, packet) :
						 skiff_responder_receive(run, packet);
}

/* Returns -EAGAIN if the packet has to be offered again later. */
static int accept(struct skiff_run *run, const struct sk_buff *skb, struct train_state *train,
		  u32 len)
{
	struct skiff_packet *packet = &train->packet;
	struct skiff_qp *qp = run->qp;
	enum skiff_counter reason;
	int pkey_index = 0;

	train->in_the_middle = false;
	reason = read_packet(run, skb, train, len) ?: check_packet(qp, packet);
	if (likely(!reason)) {
		pkey_index = find_pkey(run, packet->header.pkey);
		if (unlikely(pkey_index < 0))
			reason = SKIFF_RX_BAD_PKEY;
	}
	if (unlikely(reason)) {
		skiff_drop(run->port, reason, 1);
		return 0;
	}

	if (unlikely(packet->traits & SKIFF_CNP)) {
		skiff_congestion_notified(run);
		return 0;
	}
	if (skiff_qp_is_datagram(qp))
		return skiff_datagram_receive(run, packet, skb, len, pkey_index);
	if (unlikely(skiff_arrival(skb)->congested))
		skiff_congestion_marked(run);

	train->in_the_middle = !(packet->traits & (SKIFF_ONLY | SKIFF_XRCETH)) &&
			       skiff_qp_is_reliable(qp) &&
			       packet->header.payload_len == skiff_qp_mtu(qp);
	return receive_connected(run, packet);
}

/* If the next packet has this BTH and a right ICRC, add its payload to the pieces. */
static bool merge_next(const struct skiff_arrival *arrival, struct train_state *train,
		       const u8 *expected, u32 len)
{
	struct kvec *piece = train->pieces + train->count;
	struct skiff_reader reader = train->reader;
	const u8 *bth, *icrc;
	u32 i, crc, count;
	u16 ip_id;

	bth = skiff_reader_skip(&reader, arrival->prefix_len) ?
	      skiff_reader_pull(&reader, SKIFF_BTH_LEN) : NULL;
	if (!bth || get_unaligned((u64 *)bth) != get_unaligned((u64 *)expected) ||
	    get_unaligned((u32 *)bth + 2) != get_unaligned((u32 *)expected + 2))
		return false;

	count = skiff_reader_take(&reader, len, piece, MAX_PIECES - train->count);
	icrc = count ? skiff_reader_pull(&reader, SKIFF_ICRC_LEN) : NULL;
	if (!icrc)
		return false;

	ip_id = get_unaligned_be32(expected + SKIFF_BTH_PSN_AT) + train->id_less_psn;
	crc = skiff_icrc_start(train->seed, arrival->covers_ip_id ? ip_id : 0, 0);
	i = piece->iov_base == bth + SKIFF_BTH_LEN;
	crc = skiff_icrc_update(crc, bth, SKIFF_BTH_LEN + (i ? piece->iov_len : 0));
	for (; i < count; i++)
		crc = skiff_icrc_update(crc, piece[i].iov_base, piece[i].iov_len);
	if (skiff_icrc_finish(crc) != get_unaligned((__le32 *)icrc))
		return false;

	train->reader = reader;
	train->count += count;
	return true;
}

/* Turn the middle packet that was just accepted into those that follow it. Returns how many. */
static u32 merge(struct skiff_qp *qp, const struct skiff_arrival *arrival,
		 struct train_state *train)
{
	struct skiff_packet *packet = &train->packet;
	struct skiff_header *header = &packet->header;
	u32 count, limit, len = skiff_qp_mtu(qp);
	u8 expected[SKIFF_BTH_LEN];

	header->psn += packet->count;
	header->ack_request = false;
	limit = packet->traits & SKIFF_RESPONSE ? skiff_ack_expects(qp, header->psn) :
						  skiff_responder_expects(qp, header->psn);
	limit = min(limit, (arrival->end - arrival->offset) / arrival->stride);
	if (!limit || !is_receiving(qp))
		return 0;

	skiff_header_write(header, expected);
	train->count = 0;
	for (count = 0; count < limit && merge_next(arrival, train, expected, len); count++)
		skiff_bth_write_next(expected, expected);

	header->payload_len = count * len;
	packet->count = count;
	packet->payload = train->pieces;
	return count;
}

/* Returns the number of packets that were dealt with, -EAGAIN, or -EINVAL for a broken skb. */
static int receive_some(struct skiff_run *run, const struct sk_buff *skb, struct train_state *train)
{
	const struct skiff_arrival *arrival = skiff_arrival(skb);
	u32 size = min_t(u32, arrival->stride, arrival->end - arrival->offset);
	u32 len = size - arrival->prefix_len;

	if (unlikely(skiff_awaits_page(run->qp)))
		return -EAGAIN;
	if (train->in_the_middle && merge(run->qp, arrival, train))
		return receive_connected(run, &train->packet) ?: train->packet.count;

	if (unlikely(size <= arrival->prefix_len ||
		     !skiff_reader_skip(&train->reader, arrival->prefix_len)))
		return -EINVAL;
	train->count = skiff_reader_take(&train->reader, len, train->pieces, MAX_PIECES);
	if (unlikely(!train->count))
		return -EINVAL;
	return accept(run, skb, train, len) ?: 1;
}

static enum skiff_counter check_train(const struct skiff_run *run, const struct sk_buff *skb)
{
	const struct skiff_qp *qp = run->qp;

	if (unlikely(!is_receiving(qp)))
		return SKIFF_RX_WRONG_STATE;
	if (skiff_qp_is_datagram(qp))
		return run->port->ops->serves(run->port, skb, qp->netns) ? 0 : SKIFF_RX_NO_QP;
	return run->port->ops->from_peer(skb, &qp->path.address) ? 0 : SKIFF_RX_WRONG_PEER;
}

/* Count what is left of a train in, or with a @sign of -1, out again. */
static __always_inline void count_train(struct skiff_qp *qp, const struct sk_buff *skb, s64 sign)
{
	const struct skiff_arrival *arrival = skiff_arrival(skb);

	qp->traffic.rx_packets += sign * skiff_rx_packets(skb);
	qp->traffic.rx_bytes += sign * (arrival->end - arrival->offset);
}

/*
 * Process a train and free it. If the QP has to wait for something, return false
 * instead, with the train narrowed to what is left of it.
 */
bool skiff_rx_train(struct skiff_run *run, struct sk_buff *skb)
{
	const struct skiff_arrival *arrival = skiff_arrival(skb);
	enum skiff_counter reason = check_train(run, skb);
	u32 bytes = arrival->end - arrival->offset;
	struct train_state train __uninitialized;

	train.seed_len = 0;
	train.id_less_psn = 0;
	train.in_the_middle = false;
	skiff_reader_init(&train.reader, skb);
	if (unlikely(!skiff_reader_skip(&train.reader, arrival->offset)))
		reason = SKIFF_RX_MALFORMED;

	if (likely(!reason))
		count_train(run->qp, skb, 1);
	while (!reason && arrival->offset != arrival->end) {
		int packets = receive_some(run, skb, &train);

		if (unlikely(packets == -EAGAIN)) {
			count_train(run->qp, skb, -1);
			return false;
		}
		if (unlikely(packets < 0)) {
			reason = SKIFF_RX_MALFORMED;
			break;
		}
		skiff_spend(run, packets, arrival->stride);
		skiff_rx_narrow(skb, packets);
	}

	if (unlikely(reason))
		skiff_drop(run->port, reason, skiff_rx_packets(skb));
	else
		skiff_yield_after(run, bytes);
	consume_skb(skb);
	return true;
}
