/* SPDX-License-Identifier: GPL-2.0 */
/* A flow's route. */
#ifndef SKIFF_LINK_ROUTE_H
#define SKIFF_LINK_ROUTE_H

#include <net/dst.h>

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

struct dst_entry *skiff_route_lookup(struct skiff_route *route);
void skiff_route_release(struct skiff_route *route);

/* The flow's dst, or NULL if it has no route. Bottom halves off, under RCU. */
static inline struct dst_entry *skiff_route_dst(struct skiff_route *route)
{
	if (likely(route->dst && dst_check(route->dst, route->cookie)))
		return route->dst;
	return skiff_route_lookup(route);
}

/* The namespace to send in. Valid only in the RCU section in which skiff_route_dst() gave a dst. */
static inline struct net *skiff_route_net(const struct skiff_route *route)
{
	return route->net;
}

#endif /* SKIFF_LINK_ROUTE_H */
