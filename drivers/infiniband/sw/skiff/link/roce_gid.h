/* SPDX-License-Identifier: GPL-2.0 */
/* Which RoCE port owns an IP address. */
#ifndef SKIFF_LINK_ROCE_GID_H
#define SKIFF_LINK_ROCE_GID_H

#include "link/link.h"

/* One entry of one port's GID table. */
struct skiff_gid {
	struct hlist_node node;
	struct in6_addr address;
	struct net *net;
	int ifindex;
	u16 vlan;
	struct skiff_port *port;
	struct rcu_head rcu;
};

int skiff_gid_add(const struct ib_gid_attr *attr, void **context);
int skiff_gid_del(const struct ib_gid_attr *attr, void **context);
const struct skiff_gid *skiff_gid_by_address(struct net *net, const struct in6_addr *address,
					     int ifindex);
const struct skiff_gid *skiff_gid_by_interface(struct net *net, int ifindex);

#endif /* SKIFF_LINK_ROCE_GID_H */
