/* SPDX-License-Identifier: GPL-2.0 */
/* Routing a UDP flow, and sending trains on it. */
#ifndef SKIFF_LINK_PACKET_FLOW_H
#define SKIFF_LINK_PACKET_FLOW_H

#include <linux/ip.h>
#include <linux/netdevice.h>
#include <linux/udp.h>
#include <net/dst.h>
#include <net/ipv6.h>

struct skiff_port;
struct skiff_tx_desc;

#define SKIFF_FLOW_HEADROOM	(LL_MAX_HEADER + sizeof(struct ipv6hdr) + sizeof(struct udphdr))

/**
 * struct skiff_route - the routing state of a struct skiff_flow
 * @net: the namespace to route in; with NULL there is no route
 * @ifindex: the interface that holds the source address
 * @cookie: what validates an IPv6 @dst
 * @dst: the cached route, or NULL
 */
struct skiff_route {
	struct net *net;
	int ifindex;
	u32 cookie;
	struct dst_entry *dst;
};

/* A UDP flow and its cached route. IPv4 addresses are v4-mapped. */
struct skiff_flow {
	struct in6_addr source;
	struct in6_addr dest;
	u32 label;
	__be16 source_port;
	__be16 dest_port;
	u8 tos;
	u8 ttl;
	s8 priority;	/* for skb->priority */
	struct skiff_route route;
};

/* An IP header with no options, and the UDP header that follows it. */
union skiff_flow_headers {
	struct {
		struct iphdr ip;
		struct udphdr udp;
	} v4;
	struct {
		struct ipv6hdr ip;
		struct udphdr udp;
	} v6;
};

static inline bool skiff_flow_is_ipv4(const struct skiff_flow *flow)
{
	return ipv6_addr_v4mapped(&flow->dest);
}

void skiff_flow_headers(const struct skiff_flow *flow, u32 len, union skiff_flow_headers *headers);
void skiff_flow_send(struct skiff_port *port, struct skiff_flow *flow,
		     const struct skiff_tx_desc *train, bool checksum);
u32 skiff_flow_room(struct skiff_flow *flow);
void skiff_route_release(struct skiff_route *route);

#endif /* SKIFF_LINK_PACKET_FLOW_H */
