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
#include "link/ib/rx.h"
#include "link/ib/table.h"
#include "wire/header.h"

#define ADMITTED	SKIFF_COUNTER_COUNT

/* As far into a packet as we look. */
union head {
	struct skiff_ib_header header;
	struct skiff_ib_cell cell;
	struct skiff_ib_prefix prefix;
	u8 bytes[sizeof(struct skiff_ib_prefix) + SKIFF_BTH_LEN];
};

/* One skb on its way through. A NULL @from is this port itself. */
struct intake {
	struct skiff_ib *ib;
	const struct skiff_ib_hop *from;
	struct skiff_ib_span span;
};

/* Read the start of the span's next datagram. What a short one lacks reads as zeros. */
static void read_head(struct skiff_ib_span *span, union head *head)
{
	u32 len = skiff_ib_span_len(span);

	if (likely(len >= sizeof(*head) && skiff_reader_peek(&span->reader, head, sizeof(*head))))
		return;

	memset(head, 0, sizeof(*head));
	if (len < sizeof(*head))
		skiff_reader_peek(&span->reader, head, len);
}

static bool packet_is_valid(const union head *head, u32 len)
{
	const struct skiff_ib_lrh *lrh = &head->prefix.link.lrh;
	u32 prefix_len = skiff_ib_prefix_len(skiff_ib_is_global(lrh));
	bool to_qp0 = !get_unaligned_be24(head->bytes + prefix_len + SKIFF_BTH_QPN_AT + 1);

	return len >= prefix_len + SKIFF_BTH_LEN && skiff_ib_prefix_is_valid(&head->prefix, len) &&
	       to_qp0 == skiff_ib_is_management(lrh);
}

static bool is_from_member(const struct intake *in, __be16 slid)
{
	return !in->from || skiff_ib_is_at(skiff_ib_member(in->ib, be16_to_cpu(slid)), in->from);
}

static enum skiff_counter judge_management(const struct intake *in, const struct skiff_ib_lrh *lrh)
{
	if (in->from && !skiff_ib_is_at(skiff_ib_seat(in->ib, SKIFF_IB_NEIGHBOUR), in->from))
		return SKIFF_RX_STRANGER;
	if (skiff_ib_is_global(lrh) || skiff_ib_is_multicast(be16_to_cpu(lrh->slid)))
		return SKIFF_RX_MALFORMED;
	if (lrh->dlid != IB_LID_PERMISSIVE && !skiff_ib_owns_lid(in->ib, be16_to_cpu(lrh->dlid)))
		return SKIFF_RX_WRONG_LID;
	return ADMITTED;
}

static bool is_own_gid(const struct skiff_ib *ib, union ib_gid gid)
{
	return gid.global.subnet_prefix == READ_ONCE(ib->subnet.gid_prefix) &&
	       gid.global.interface_id == ib->port->ibdev.node_guid;
}

/* Returns ADMITTED, or the counter of the drop. */
static enum skiff_counter judge(const struct intake *in, const struct skiff_ib_prefix *prefix)
{
	const struct skiff_ib_lrh *lrh = &prefix->link.lrh;
	u16 dlid = be16_to_cpu(lrh->dlid);

	if (unlikely(skiff_ib_is_management(lrh)))
		return judge_management(in, lrh);
	if (unlikely(!is_from_member(in, lrh->slid)))
		return SKIFF_RX_NOT_MEMBER;
	if (unlikely(!skiff_ib_carries_data(in->ib)))
		return SKIFF_RX_PORT_DOWN;
	if (skiff_ib_is_multicast(dlid))
		return skiff_ib_is_global(lrh) ? ADMITTED : SKIFF_RX_MALFORMED;
	if (unlikely(!skiff_ib_owns_lid(in->ib, dlid) ||
		     (skiff_ib_is_global(lrh) && !is_own_gid(in->ib, prefix->grh.dgid))))
		return SKIFF_RX_WRONG_LID;
	return ADMITTED;
}

/* Pass on the packets from @offset to where the span stands. The last run takes the skb itself. */
static void deliver(struct intake *in, const struct skiff_ib_lrh *lrh, u32 offset, u32 packets)
{
	struct skiff_port *port = in->ib->port;
	struct sk_buff *skb = in->span.skb;
	u16 dlid = be16_to_cpu(lrh->dlid);

	if (in->span.offset == in->span.end)
		in->span.skb = NULL;
	else
		skb = skb_clone(skb, GFP_ATOMIC);
	if (!skb)
		return skiff_drop(port, SKIFF_RX_OVERFLOW, packets);

	*skiff_arrival(skb) = (struct skiff_arrival){
		.offset = offset,
		.end = in->span.offset,
		.stride = in->span.stride,
		.prefix_len = skiff_ib_prefix_len(skiff_ib_is_global(lrh)),
	};
	*skiff_ib_notes(skb) = (struct skiff_ib_notes){
		.lrh = *lrh,
		.grh_offset = offset + sizeof(struct skiff_ib_packet),
		.path_bits = skiff_ib_is_unicast(dlid) ?
			     dlid & (BIT(READ_ONCE(in->ib->subnet.lmc)) - 1) : 0,
	};
	if (skiff_ib_is_multicast(dlid))
		skiff_count_add(port, SKIFF_RX_MULTICAST, packets);
	port->calls->receive(port, skb);
}

static bool continues(struct skiff_ib_span *span, const union head *first)
{
	union head next;

	if (span->offset == span->end)
		return false;

	read_head(span, &next);
	return packet_is_valid(&next, skiff_ib_span_len(span)) &&
	       skiff_ib_prefixes_match(&first->prefix, &next.prefix);
}

/* Drop the next datagram. */
static void refuse(struct intake *in, enum skiff_counter reason)
{
	skiff_drop(in->ib->port, reason, 1);
	skiff_ib_span_step(&in->span);
}

/* Take the run of packets that opens with @first. */
static void take_packets(struct intake *in, const union head *first)
{
	u32 packets = 0, start = in->span.offset;
	enum skiff_counter verdict;

	if (unlikely(!packet_is_valid(first, skiff_ib_span_len(&in->span))))
		return refuse(in, SKIFF_RX_MALFORMED);
	do {
		skiff_ib_span_step(&in->span);
		packets++;
	} while (continues(&in->span, first));

	verdict = judge(in, &first->prefix);
	if (likely(verdict == ADMITTED))
		deliver(in, &first->prefix.link.lrh, start, packets);
	else
		skiff_drop(in->ib->port, verdict, packets);
}

/* Consumes an skb that is meant to hold nothing but packets. */
static void take_train(struct skiff_ib *ib, const struct skiff_ib_hop *from, struct sk_buff *skb,
		       u32 stride)
{
	struct intake in = { .ib = ib, .from = from };
	union head head;

	skiff_ib_span_init(&in.span, skb, stride);
	while (in.span.offset < in.span.end) {
		read_head(&in.span, &head);
		take_packets(&in, &head);
	}
	kfree_skb(in.span.skb);
}

static void take_cells(struct intake *in, const struct skiff_ib_cell *cell)
{
	struct sk_buff *whole;

	if (skiff_ib_span_len(&in->span) < sizeof(*cell))
		return refuse(in, SKIFF_RX_MALFORMED);
	if (!is_from_member(in, cell->slid))
		return refuse(in, SKIFF_RX_NOT_MEMBER);

	whole = skiff_ib_cells_receive(in->ib, cell, &in->span);
	if (whole)
		take_train(in->ib, in->from, whole, be16_to_cpu(cell->packet_len));
}

static void take_control(struct intake *in)
{
	struct skiff_ib_span *span = &in->span;

	skiff_ib_cable_receive(in->ib, in->from, span->skb, span->offset, skiff_ib_span_len(span));
	skiff_ib_span_step(span);
}

/* Take the next datagram, and any that go with it. */
static void take(struct intake *in, bool intact)
{
	union head head;

	read_head(&in->span, &head);
	if (unlikely(head.header.version != SKIFF_IB_VERSION))
		refuse(in, SKIFF_RX_BAD_VERSION);
	else if (head.header.type == SKIFF_IB_PACKET)
		take_packets(in, &head);
	else if (head.header.type == SKIFF_IB_CELL)
		take_cells(in, &head.cell);
	else if (!intact)
		refuse(in, SKIFF_RX_MALFORMED);
	else
		take_control(in);
}

/* Packets have their ICRC, so only control messages are worth a UDP checksum. */
static bool control_is_intact(struct sk_buff *skb)
{
	struct skiff_ib_header header;

	if (likely(skb_csum_unnecessary(skb)))
		return true;
	return !skb_copy_bits(skb, 0, &header, sizeof(header)) && header.type != SKIFF_IB_PACKET &&
	       header.type != SKIFF_IB_CELL && !udp_lib_checksum_complete(skb);
}

/* No program on a member can send from the host port, since the kernel there has bound it. */
static bool hop_is_valid(const struct skiff_ib_hop *hop, bool ipv4)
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
	struct intake in = { .from = &from };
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

	in.ib = ib;
	intact = control_is_intact(skb);
	skiff_ib_span_init(&in.span, skb, skiff_udp_stride(skb));
	if (unlikely(!hop_is_valid(&from, ipv4)))
		skiff_drop(ib->port, SKIFF_RX_STRANGER, 1);
	else if (unlikely(!skb->len))
		skiff_drop(ib->port, SKIFF_RX_MALFORMED, 1);
	else
		while (in.span.offset < in.span.end)
			take(&in, intact);
	consume_skb(in.span.skb);
}

/* Consumes a train that the port has sent to itself. */
void skiff_ib_receive_own(struct skiff_ib *ib, struct sk_buff *skb, u32 stride)
{
	take_train(ib, NULL, skb, stride);
}

/**
 * skiff_ib_serves() - the link's @serves
 * @port: any
 * @skb: any
 * @netns: any
 *
 * Context: any.
 * Return: true, as a LID belongs to no namespace.
 */
bool skiff_ib_serves(struct skiff_port *port, const struct sk_buff *skb, u64 netns)
{
	return true;
}
