// SPDX-License-Identifier: GPL-2.0
/* Looking up a flow's route, and caching it. */
#include <net/ip.h>
#include <net/ip6_route.h>
#include <net/route.h>

#include "link/flow.h"

static struct dst_entry *route_ipv4(struct net *net, const struct skiff_flow *flow, int ifindex)
{
	struct flowi4 key;
	struct rtable *route;

	flowi4_init_output(&key, ifindex, 0, flow->tos & INET_DSCP_MASK, RT_SCOPE_UNIVERSE,
			   IPPROTO_UDP, 0, flow->dest.s6_addr32[3], flow->source.s6_addr32[3],
			   flow->dest_port, flow->source_port, sock_net_uid(net, NULL));
	route = ip_route_output_key(net, &key);
	return IS_ERR(route) ? NULL : &route->dst;
}

static struct dst_entry *route_ipv6(struct net *net, const struct skiff_flow *flow, int ifindex)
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
	struct dst_entry *dst;

	if (!IS_ENABLED(CONFIG_IPV6))
		return NULL;

	dst = ip6_dst_lookup_flow(net, NULL, &key, NULL);
	return IS_ERR(dst) ? NULL : dst;
}

static struct dst_entry *route(struct net *net, const struct skiff_flow *flow, int ifindex)
{
	return skiff_flow_is_ipv4(flow) ? route_ipv4(net, flow, ifindex) :
					  route_ipv6(net, flow, ifindex);
}

static bool needs_interface(const struct skiff_flow *flow)
{
	if (skiff_flow_is_ipv4(flow))
		return ipv4_is_multicast(flow->dest.s6_addr32[3]);
	return ipv6_addr_type(&flow->dest) & (IPV6_ADDR_LINKLOCAL | IPV6_ADDR_MULTICAST);
}

/*
 * Packets leave through the flow's own interface, as they would from an
 * adapter. The exception is another address of this host, which a lookup that
 * is bound to the interface would not find.
 */
static struct dst_entry *find_route(struct net *net, const struct skiff_flow *flow)
{
	struct dst_entry *dst = needs_interface(flow) ? NULL : route(net, flow, 0);

	if (dst) {
		const struct net_device *ndev = READ_ONCE(dst->dev);

		if (ndev->ifindex == flow->route.ifindex || READ_ONCE(ndev->flags) & IFF_LOOPBACK)
			return dst;
		dst_release(dst);
	}
	return route(net, flow, flow->route.ifindex);
}

/**
 * skiff_route_lookup() - the slow path of skiff_route_dst()
 * @route: embedded in a flow, which the caller has to itself
 *
 * Context: bottom halves off, under RCU.
 * Return: the flow's new dst, or NULL if it has no route.
 */
struct dst_entry *skiff_route_lookup(struct skiff_route *route)
{
	const struct skiff_flow *flow = container_of(route, struct skiff_flow, route);

	dst_release(route->dst);
	route->dst = find_route(route->net, flow);
	if (IS_ENABLED(CONFIG_IPV6) && route->dst && !skiff_flow_is_ipv4(flow))
		route->cookie = rt6_get_cookie(dst_rt6_info(route->dst));
	return route->dst;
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
