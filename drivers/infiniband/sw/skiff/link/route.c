// SPDX-License-Identifier: GPL-2.0
/* Looking up a flow's route, and caching it. */
#include <net/ip.h>
#include <net/ip6_route.h>
#include <net/ip_fib.h>
#include <net/l3mdev.h>
#include <net/route.h>

#include "link/flow.h"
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
	struct dst_entry *dst = route->net ? route_find(flow) : NULL;

	dst_release(route->dst);
	route->dst = IS_ERR(dst) ? NULL : dst;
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
