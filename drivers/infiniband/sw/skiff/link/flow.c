// SPDX-License-Identifier: GPL-2.0
/*
 * Sending trains on a UDP flow.
 *
 * We write the IP header ourselves, because the ICRC covers it and was computed
 * before the packet got here. A train becomes one UDP GSO skb. Whoever splits
 * it, the stack or the NIC, counts the IPv4 ID up from ours.
 */
#include <linux/hash.h>
#include <net/ip.h>
#include <net/ip6_checksum.h>
#include <net/route.h>
#include <net/udp.h>

#include "link/flow.h"

static u32 header_len_of(const struct skiff_flow *flow)
{
	return skiff_flow_is_ipv4(flow) ? sizeof_field(union skiff_flow_headers, v4) :
					  sizeof_field(union skiff_flow_headers, v6);
}

/* The longest UDP payload that the flow's route takes; zero if it has none. */
u32 skiff_flow_room(struct skiff_flow *flow)
{
	struct dst_entry *dst = skiff_route_dst(&flow->route);

	return dst ? max(dst_mtu(dst), header_len_of(flow)) - header_len_of(flow) : 0;
}

/* The headers for @len bytes of UDP payload, with a zero ID and zero checksums. */
void skiff_flow_headers(const struct skiff_flow *flow, u32 len, union skiff_flow_headers *headers)
{
	struct udphdr udp = {
		.source = flow->source_port,
		.dest = flow->dest_port,
		.len = htons(sizeof(udp) + len),
	};

	if (skiff_flow_is_ipv4(flow)) {
		headers->v4.ip = (struct iphdr) {
			.version = 4,
			.ihl = sizeof(struct iphdr) / 4,
			.tos = flow->tos,
			.tot_len = htons(sizeof(headers->v4) + len),
			.frag_off = htons(IP_DF),
			.ttl = flow->ttl,
			.protocol = IPPROTO_UDP,
			.saddr = flow->source.s6_addr32[3],
			.daddr = flow->dest.s6_addr32[3],
		};
		headers->v4.udp = udp;
	} else {
		ip6_flow_hdr(&headers->v6.ip, flow->tos, htonl(flow->label));
		headers->v6.ip.payload_len = udp.len;
		headers->v6.ip.nexthdr = IPPROTO_UDP;
		headers->v6.ip.hop_limit = flow->ttl;
		headers->v6.ip.saddr = flow->source;
		headers->v6.ip.daddr = flow->dest;
		headers->v6.udp = udp;
	}
}

static void offload_checksum(const struct skiff_flow *flow, struct sk_buff *skb)
{
	u32 len = skb->len - skb_transport_offset(skb);

	skb->ip_summed = CHECKSUM_PARTIAL;
	skb->csum_start = skb_transport_header(skb) - skb->head;
	skb->csum_offset = offsetof(struct udphdr, check);
	if (skiff_flow_is_ipv4(flow))
		udp_hdr(skb)->check = ~udp_v4_check(len, flow->source.s6_addr32[3],
						    flow->dest.s6_addr32[3], 0);
	else
		udp_hdr(skb)->check = ~udp_v6_check(len, &flow->source, &flow->dest, 0);
}

static void push_headers(const struct skiff_flow *flow, const struct skiff_departure *train,
			 u32 header_len)
{
	struct sk_buff *skb = train->skb;
	u32 len = skb->len;

	skiff_flow_headers(flow, len, __skb_push(skb, header_len));
	skb_reset_network_header(skb);
	skb_set_transport_header(skb, header_len - sizeof(struct udphdr));
	skb_set_hash(skb, hash_32((__force u32)flow->dest.s6_addr32[3] ^
				  (__force u16)flow->source_port, 32), PKT_HASH_TYPE_L4);
#ifdef CONFIG_XPS
	/* Any CPU may run a QP. Its packets must keep to one transmit queue, to stay in order. */
	skb->sender_cpu = 1 + reciprocal_scale(skb->hash, nr_cpu_ids);
#endif
	skb->priority = rt_tos2priority(flow->tos);

	if (train->packets > 1) {
		skb_shinfo(skb)->gso_type = SKB_GSO_UDP_L4;
		skb_shinfo(skb)->gso_size = train->stride;
		skb_shinfo(skb)->gso_segs = train->packets;
	}
}

/* Does the stack know where to send this skb, or would it keep it for seconds while it asks? */
static bool flow_neighbour_is_known(const struct dst_entry *dst, struct sk_buff *skb)
{
	struct neighbour *neighbour = dst_neigh_lookup_skb(dst, skb);
	bool known;

	if (!neighbour)
		return false;

	known = READ_ONCE(neighbour->nud_state) & NUD_VALID;
	neigh_release(neighbour);
	return known;
}

/**
 * skiff_flow_send() - send a train, or drop and count it
 * @port: for its counters
 * @flow: which the caller has to itself
 * @train: whose skb is consumed
 * @checksum: whether a lone packet gets a UDP checksum; longer trains always do
 *
 * Context: bottom halves off, under RCU.
 */
void skiff_flow_send(struct skiff_port *port, struct skiff_flow *flow,
		     const struct skiff_departure *train, bool checksum)
{
	struct dst_entry *dst = skiff_route_dst(&flow->route);
	bool ipv4 = skiff_flow_is_ipv4(flow);
	u32 header_len = header_len_of(flow);
	struct sk_buff *skb = train->skb;
	int err = 0;

	if (unlikely(!dst || header_len + train->stride > dst_mtu(dst))) {
		skiff_drop(port, dst ? SKIFF_TX_TOO_BIG : SKIFF_TX_NO_ROUTE, train->packets);
		kfree_skb_reason(skb, dst ? SKB_DROP_REASON_PKT_TOO_BIG :
					    SKB_DROP_REASON_IP_OUTNOROUTES);
		return;
	}

	push_headers(flow, train, header_len);
	if (checksum || train->packets > 1)
		offload_checksum(flow, skb);
	skb_dst_set_noref(skb, dst);
	if (train->txq && !(train->datagram && skiff_txq_would_fill(train->txq, skb) &&
			    !flow_neighbour_is_known(dst, skb)))
		skiff_txq_charge(train->txq, skb);

	if (ipv4) {
		ip_hdr(skb)->id = htons(train->ip_id);
		err = ip_local_out(skiff_route_net(&flow->route), NULL, skb);
	} else if (IS_ENABLED(CONFIG_IPV6)) {
		err = ip6_local_out(skiff_route_net(&flow->route), NULL, skb);
	}
	if (unlikely(net_xmit_eval(err)))
		skiff_drop(port, SKIFF_TX_DROPPED, train->packets);
	if (unlikely(err == NET_XMIT_DROP) && train->txq)
		skiff_txq_dropped(train->txq);
}
