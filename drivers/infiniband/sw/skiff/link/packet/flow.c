// SPDX-License-Identifier: GPL-2.0
/*
 * Routing a UDP flow, and sending trains on it.
 *
 * We write the IP header ourselves, because the ICRC covers it and was computed
 * before the packet got here. A train becomes one UDP GSO skb. Whoever splits
 * it, the stack or the NIC, counts the IPv4 ID up from ours.
 */
#include <linux/hash.h>
#include <net/ip.h>
#include <net/ip6_checksum.h>
#include <net/ip6_route.h>
#include <net/ip_fib.h>
#include <net/l3mdev.h>
#include <net/route.h>
#include <net/udp.h>

#include "link/nic.h"

static void route_ipv4_key(struct flowi4 *key, const struct skiff_flow *flow, int ifindex)
{
	flowi4_init_output(key, ifindex, 0, flow->tos & INET_DSCP_MASK, RT_SCOPE_UNIVERSE,
			   IPPROTO_UDP, 0, flow->dest.s6_addr32[3], flow->source.s6_addr32[3],
			   flow->dest_port, flow->source_port, sock_net_uid(flow->route.net, NULL));
}

static struct dst_entry *route_ipv4(const struct skiff_flow *flow, int ifindex)
{
	struct rtable *route;
	struct flowi4 key;

	route_ipv4_key(&key, flow, ifindex);
	route = ip_route_output_key(flow->route.net, &key);
	return IS_ERR(route) ? ERR_CAST(route) : &route->dst;
}

static struct dst_entry *route_ipv6(const struct skiff_flow *flow, int ifindex)
{
	struct flowi6 key = {
		.flowi6_oif = ifindex,
		.flowi6_proto = IPPROTO_UDP,
		.saddr = flow->source,
		.daddr = flow->dest,
		.flowlabel = ip6_make_flowinfo(flow->tos, htonl(flow->label)),
		.fl6_sport = flow->source_port,
		.fl6_dport = flow->dest_port,
	};

	if (!IS_ENABLED(CONFIG_IPV6))
		return ERR_PTR(-EAFNOSUPPORT);
	return ip6_dst_lookup_flow(flow->route.net, NULL, &key, NULL);
}

static struct dst_entry *route_output(const struct skiff_flow *flow, int ifindex)
{
	return skiff_flow_is_ipv4(flow) ? route_ipv4(flow, ifindex) : route_ipv6(flow, ifindex);
}

static bool route_needs_interface(const struct skiff_flow *flow)
{
	if (skiff_flow_is_ipv4(flow))
		return ipv4_is_multicast(flow->dest.s6_addr32[3]);
	return ipv6_addr_type(&flow->dest) & (IPV6_ADDR_LINKLOCAL | IPV6_ADDR_MULTICAST);
}

/* When an IPv4 lookup that is bound to an interface fails, it takes the peer to be on-link. */
static bool route_would_be_guessed(const struct skiff_flow *flow)
{
	struct fib_result result;
	struct flowi4 key;

	if (!skiff_flow_is_ipv4(flow))
		return false;
	route_ipv4_key(&key, flow, flow->route.ifindex);
	return fib_lookup(flow->route.net, &key, &result, 0);
}

/*
 * A lookup that is bound to nothing but the VRF says whether the peer may be
 * reached, as it does for a socket. Packets then leave through the flow's own
 * interface, as they would from an adapter, unless they are for this host or that
 * interface is a dummy.
 */
static struct dst_entry *route_find(const struct skiff_flow *flow)
{
	struct net_device *own = dev_get_by_index_rcu(flow->route.net, flow->route.ifindex);
	const struct net_device *egress;
	struct dst_entry *dst;

	if (!own)
		return ERR_PTR(-ENODEV);
	if (route_needs_interface(flow))
		return route_output(flow, own->ifindex);

	dst = route_output(flow, l3mdev_master_ifindex_rcu(own));
	if (IS_ERR(dst)) {
		/* An "oif" rule may lead to a route that is only for this interface. */
		if (PTR_ERR(dst) != -ENETUNREACH || route_would_be_guessed(flow))
			return dst;
		return route_output(flow, own->ifindex);
	}

	egress = READ_ONCE(dst->dev);
	if (egress == own || READ_ONCE(egress->flags) & IFF_LOOPBACK ||
	    netif_is_l3_master(egress) || (skiff_nic_is_dummy(own) && netif_running(own)))
		return dst;
	dst_release(dst);
	return route_output(flow, own->ifindex);
}

static noinline struct dst_entry *route_lookup(struct skiff_flow *flow)
{
	struct skiff_route *route = &flow->route;
	struct dst_entry *dst = route->net ? route_find(flow) : NULL;

	dst_release(route->dst);
	route->dst = IS_ERR(dst) ? NULL : dst;
	if (IS_ENABLED(CONFIG_IPV6) && route->dst && !skiff_flow_is_ipv4(flow))
		route->cookie = rt6_get_cookie(dst_rt6_info(route->dst));
	return route->dst;
}

/* The flow's dst, or NULL if it has no route. */
static struct dst_entry *route_dst(struct skiff_flow *flow)
{
	if (likely(flow->route.dst && dst_check(flow->route.dst, flow->route.cookie)))
		return flow->route.dst;
	return route_lookup(flow);
}

/**
 * skiff_route_release() - drop the cached dst, before a flow changes and at its end
 * @route: which the caller has to itself
 *
 * Context: any.
 */
void skiff_route_release(struct skiff_route *route)
{
	dst_release(route->dst);
	route->dst = NULL;
}

static u32 flow_header_len(const struct skiff_flow *flow)
{
	return skiff_flow_is_ipv4(flow) ? sizeof_field(union skiff_flow_headers, v4) :
					  sizeof_field(union skiff_flow_headers, v6);
}

/**
 * skiff_flow_room() - the longest UDP payload that a flow's route takes
 * @flow: which the caller has to itself
 *
 * Context: bottom halves off, under RCU.
 * Return: bytes; 0 if it has no route.
 */
u32 skiff_flow_room(struct skiff_flow *flow)
{
	struct dst_entry *dst = route_dst(flow);

	return dst ? max(dst_mtu(dst), flow_header_len(flow)) - flow_header_len(flow) : 0;
}

/**
 * skiff_flow_headers() - write the IP and UDP headers, with a zero ID and zero checksums
 * @flow: the flow
 * @len: of the UDP payload
 * @headers: the result
 *
 * Context: any.
 */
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

static void flow_offload_checksum(const struct skiff_flow *flow, struct sk_buff *skb)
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

static void flow_push_headers(const struct skiff_flow *flow, const struct skiff_tx_desc *train,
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
	skb->priority = flow->priority;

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
		     const struct skiff_tx_desc *train, bool checksum)
{
	struct dst_entry *dst = route_dst(flow);
	bool ipv4 = skiff_flow_is_ipv4(flow);
	u32 header_len = flow_header_len(flow);
	struct sk_buff *skb = train->skb;
	int err = 0;

	if (unlikely(!dst || header_len + train->stride > dst_mtu(dst))) {
		skiff_drop(port, dst ? SKIFF_TX_TOO_BIG : SKIFF_TX_NO_ROUTE, train->packets);
		kfree_skb_reason(skb, dst ? SKB_DROP_REASON_PKT_TOO_BIG :
					    SKB_DROP_REASON_IP_OUTNOROUTES);
		return;
	}

	flow_push_headers(flow, train, header_len);
	if (checksum || train->packets > 1)
		flow_offload_checksum(flow, skb);
	skb_dst_set_noref(skb, dst);
	if (train->txq && !(train->datagram && skiff_txq_would_fill(train->txq, skb) &&
			    !flow_neighbour_is_known(dst, skb)))
		skiff_txq_charge(train->txq, skb);

	if (ipv4) {
		ip_hdr(skb)->id = htons(train->ip_id);
		err = ip_local_out(flow->route.net, NULL, skb);
	} else if (IS_ENABLED(CONFIG_IPV6)) {
		err = ip6_local_out(flow->route.net, NULL, skb);
	}
	if (unlikely(net_xmit_eval(err)))
		skiff_drop(port, SKIFF_TX_DROPPED, train->packets);
	if (unlikely(err == NET_XMIT_DROP) && train->txq)
		skiff_txq_dropped(train->txq);
}
