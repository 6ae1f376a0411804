// SPDX-License-Identifier: GPL-2.0
/*
 * Deciding what to let in.
 *
 * GRO merges any datagrams of one size between two hosts, so one skb may hold
 * packets of several trains, and cells and control messages too. Each is looked
 * at, and the transport gets runs of packets that have their route in common.
 *
 * All of this runs with bottom halves off, under RCU.
 */
#include <linux/unaligned.h>
#include <net/udp.h>

#include "link/ib/packet.h"
#include "link/ib/port.h"
#include "link/packet/verifier.h"

#define ADMITTED	SKIFF_COUNTER_COUNT

/* As far into a packet as we look. */
union ib_rx_head {
	struct skiff_ib_header header;
	struct skiff_ib_cell cell;
	struct skiff_ib_prefix prefix;
	u8 bytes[sizeof(struct skiff_ib_prefix) + SKIFF_BTH_LEN];
};

/* One skb on its way through. A NULL @from is this port itself. */
struct ib_rx {
	struct skiff_ib *ib;
	const struct skiff_ib_hop *from;
	struct skiff_ib_iter iter;
};

/* Read the start of the next datagram. What a short one lacks reads as zeros. */
static void ib_rx_read_head(struct skiff_ib_iter *iter, union ib_rx_head *head)
{
	u32 len = skiff_ib_iter_len(iter);

	if (likely(len >= sizeof(*head) && skiff_reader_peek(&iter->reader, head, sizeof(*head))))
		return;

	memset(head, 0, sizeof(*head));
	if (len < sizeof(*head))
		skiff_reader_peek(&iter->reader, head, len);
}

static bool ib_rx_packet_is_valid(const union ib_rx_head *head, u32 len)
{
	const struct skiff_ib_lrh *lrh = &head->prefix.link.lrh;
	u32 prefix_len = skiff_ib_prefix_len(skiff_ib_is_global(lrh));
	bool to_qp0 = !get_unaligned_be24(head->bytes + prefix_len + SKIFF_BTH_QPN_AT + 1);

	return len >= prefix_len + SKIFF_BTH_LEN && skiff_ib_prefix_is_valid(&head->prefix, len) &&
	       to_qp0 == skiff_ib_is_management(lrh);
}

static bool ib_rx_is_from_member(const struct ib_rx *rx, __be16 slid)
{
	return !rx->from || skiff_ib_is_at(skiff_ib_member(rx->ib, be16_to_cpu(slid)), rx->from);
}

static enum skiff_counter ib_rx_check_smp(const struct ib_rx *rx, const struct skiff_ib_lrh *lrh)
{
	if (rx->from && !skiff_ib_is_at(skiff_ib_remote(rx->ib, SKIFF_IB_NEIGHBOUR), rx->from))
		return SKIFF_RX_STRANGER;
	if (skiff_ib_is_global(lrh) || skiff_ib_is_multicast(be16_to_cpu(lrh->slid)))
		return SKIFF_RX_MALFORMED;
	if (lrh->dlid != IB_LID_PERMISSIVE && !skiff_ib_owns_lid(rx->ib, be16_to_cpu(lrh->dlid)))
		return SKIFF_RX_WRONG_LID;
	return ADMITTED;
}

/* Returns ADMITTED, or the counter of the drop. */
static enum skiff_counter ib_rx_check(const struct ib_rx *rx, const struct skiff_ib_prefix *prefix)
{
	const struct skiff_ib_lrh *lrh = &prefix->link.lrh;
	u16 dlid = be16_to_cpu(lrh->dlid);

	if (unlikely(skiff_ib_is_management(lrh)))
		return ib_rx_check_smp(rx, lrh);
	if (unlikely(!ib_rx_is_from_member(rx, lrh->slid)))
		return SKIFF_RX_NOT_MEMBER;
	if (unlikely(!skiff_ib_carries_data(rx->ib)))
		return SKIFF_RX_PORT_DOWN;
	if (skiff_ib_is_multicast(dlid))
		return skiff_ib_is_global(lrh) ? ADMITTED : SKIFF_RX_MALFORMED;
	if (unlikely(!skiff_ib_owns_lid(rx->ib, dlid) ||
		     (skiff_ib_is_global(lrh) && !skiff_ib_owns_gid(rx->ib, &prefix->grh.dgid))))
		return SKIFF_RX_WRONG_LID;
	return ADMITTED;
}

/* Pass on the packets from @offset up to the iterator. The last run takes the skb itself. */
static void ib_rx_deliver(struct ib_rx *rx, const struct skiff_ib_lrh *lrh, u32 offset, u32 packets)
{
	struct skiff_port *port = rx->ib->port;
	struct sk_buff *skb = rx->iter.skb;
	u16 dlid = be16_to_cpu(lrh->dlid);

	if (rx->iter.offset == rx->iter.end)
		rx->iter.skb = NULL;
	else
		skb = skb_clone(skb, GFP_ATOMIC);
	if (!skb)
		return skiff_drop(port, SKIFF_RX_OVERFLOW, packets);

	*skiff_skb_cb(skb) = (struct skiff_skb_cb){
		.offset = offset,
		.end = rx->iter.offset,
		.stride = rx->iter.stride,
		.prefix_len = skiff_ib_prefix_len(skiff_ib_is_global(lrh)),
	};
	*skiff_ib_cb(skb) = (struct skiff_ib_cb){
		.lrh = *lrh,
		.grh_offset = offset + sizeof(struct skiff_ib_packet),
		.path_bits = skiff_ib_is_unicast(dlid) ?
			     dlid & (BIT(READ_ONCE(rx->ib->subnet.lmc)) - 1) : 0,
	};
	if (skiff_ib_is_multicast(dlid))
		skiff_count_add(port, SKIFF_RX_MULTICAST, packets);
	skiff_train_receive(port, skb);
}

static bool ib_rx_continues(struct skiff_ib_iter *iter, const union ib_rx_head *first)
{
	union ib_rx_head next;

	if (iter->offset == iter->end)
		return false;

	ib_rx_read_head(iter, &next);
	return ib_rx_packet_is_valid(&next, skiff_ib_iter_len(iter)) &&
	       skiff_ib_prefixes_match(&first->prefix, &next.prefix);
}

/* Drop the next datagram. */
static void ib_rx_drop(struct ib_rx *rx, enum skiff_counter reason)
{
	skiff_drop(rx->ib->port, reason, 1);
	skiff_ib_iter_step(&rx->iter);
}

/* Take the run of packets that opens with @first. */
static void ib_rx_packets(struct ib_rx *rx, const union ib_rx_head *first)
{
	u32 packets = 0, start = rx->iter.offset;
	enum skiff_counter verdict;

	if (unlikely(!ib_rx_packet_is_valid(first, skiff_ib_iter_len(&rx->iter))))
		return ib_rx_drop(rx, SKIFF_RX_MALFORMED);
	do {
		skiff_ib_iter_step(&rx->iter);
		packets++;
	} while (ib_rx_continues(&rx->iter, first));

	verdict = ib_rx_check(rx, &first->prefix);
	if (likely(verdict == ADMITTED))
		ib_rx_deliver(rx, &first->prefix.link.lrh, start, packets);
	else
		skiff_drop(rx->ib->port, verdict, packets);
}

/* Consumes an skb that is meant to hold nothing but packets. */
static void ib_rx_train(struct skiff_ib *ib, const struct skiff_ib_hop *from, struct sk_buff *skb,
			u32 stride)
{
	struct ib_rx rx = { .ib = ib, .from = from };
	union ib_rx_head head;

	skiff_ib_iter_init(&rx.iter, skb, stride);
	while (rx.iter.offset < rx.iter.end) {
		ib_rx_read_head(&rx.iter, &head);
		ib_rx_packets(&rx, &head);
	}
	kfree_skb(rx.iter.skb);
}

static void ib_rx_cells(struct ib_rx *rx, const struct skiff_ib_cell *cell)
{
	struct sk_buff *whole;

	if (skiff_ib_iter_len(&rx->iter) < sizeof(*cell))
		return ib_rx_drop(rx, SKIFF_RX_MALFORMED);
	if (!ib_rx_is_from_member(rx, cell->slid))
		return ib_rx_drop(rx, SKIFF_RX_NOT_MEMBER);

	whole = skiff_ib_cells_receive(rx->ib, cell, &rx->iter);
	if (whole)
		ib_rx_train(rx->ib, rx->from, whole, be16_to_cpu(cell->packet_len));
}

static void ib_rx_control(struct ib_rx *rx)
{
	struct skiff_ib_iter *iter = &rx->iter;

	skiff_ib_cable_receive(rx->ib, rx->from, iter->skb, iter->offset, skiff_ib_iter_len(iter));
	skiff_ib_iter_step(iter);
}

/* Take the next datagram, and any that go with it. */
static void ib_rx_datagram(struct ib_rx *rx, bool intact)
{
	union ib_rx_head head;

	ib_rx_read_head(&rx->iter, &head);
	if (unlikely(head.header.version != SKIFF_IB_VERSION))
		ib_rx_drop(rx, SKIFF_RX_BAD_VERSION);
	else if (head.header.type == SKIFF_IB_PACKET)
		ib_rx_packets(rx, &head);
	else if (head.header.type == SKIFF_IB_CELL)
		ib_rx_cells(rx, &head.cell);
	else if (!intact)
		ib_rx_drop(rx, SKIFF_RX_MALFORMED);
	else
		ib_rx_control(rx);
}

/* Packets have their ICRC, so only control messages are worth a UDP checksum. */
static bool ib_rx_control_is_intact(struct sk_buff *skb)
{
	struct skiff_ib_header header;

	if (likely(skb_csum_unnecessary(skb)))
		return true;
	return !skb_copy_bits(skb, 0, &header, sizeof(header)) && header.type != SKIFF_IB_PACKET &&
	       header.type != SKIFF_IB_CELL && !udp_lib_checksum_complete(skb);
}

/* No program on a member can send from the host port, since the kernel there has bound it. */
static bool ib_rx_hop_is_valid(const struct skiff_ib_hop *hop, bool ipv4)
{
	return (hop->udp_port == htons(SKIFF_IB_HOST_PORT) ||
		hop->udp_port == htons(SKIFF_IB_SWITCH_PORT)) &&
	       ipv6_addr_v4mapped(&hop->remote) == ipv4 &&
	       ipv6_addr_v4mapped(&hop->local) == ipv4 && skiff_ib_is_host_address(&hop->local);
}

/**
 * skiff_ib_receive() - take what the sockets pass on to its port
 * @net: the sockets' namespace
 * @skb: consumed
 * @ifindex: the ingress interface
 *
 * Context: bottom halves off, under RCU.
 */
void skiff_ib_receive(struct net *net, struct sk_buff *skb, int ifindex)
{
	struct skiff_ib_hop from = { .udp_port = udp_hdr(skb)->source };
	bool ipv4 = skb->protocol == htons(ETH_P_IP);
	struct ib_rx rx = { .from = &from };
	struct skiff_ib *ib;
	bool intact;

	if (ipv4) {
		ipv6_addr_set_v4mapped(ip_hdr(skb)->saddr, &from.remote);
		ipv6_addr_set_v4mapped(ip_hdr(skb)->daddr, &from.local);
	} else {
		from.remote = ipv6_hdr(skb)->saddr;
		from.local = ipv6_hdr(skb)->daddr;
	}

	ib = skiff_ib_by_address(net, &from.local, ifindex);
	if (unlikely(!ib))
		return skiff_udp_refuse(net, skb);
	if (ib->ifindex != ifindex && !skiff_nic_accepts(ib->nic.ndev, &from.local, ifindex))
		return skiff_udp_refuse_interface(ib->port, skb);

	rx.ib = ib;
	intact = ib_rx_control_is_intact(skb);
	skiff_ib_iter_init(&rx.iter, skb, skiff_udp_stride(skb));
	if (unlikely(!ib_rx_hop_is_valid(&from, ipv4)))
		skiff_drop(ib->port, SKIFF_RX_STRANGER, 1);
	else if (unlikely(!skb->len))
		skiff_drop(ib->port, SKIFF_RX_MALFORMED, 1);
	else
		while (rx.iter.offset < rx.iter.end)
			ib_rx_datagram(&rx, intact);
	consume_skb(rx.iter.skb);
}

/**
 * skiff_ib_receive_own() - take a train that the port has sent to itself
 * @ib: the port
 * @skb: consumed
 * @stride: the size of each packet but the last
 *
 * Context: bottom halves off, under RCU.
 */
void skiff_ib_receive_own(struct skiff_ib *ib, struct sk_buff *skb, u32 stride)
{
	ib_rx_train(ib, NULL, skb, stride);
}
