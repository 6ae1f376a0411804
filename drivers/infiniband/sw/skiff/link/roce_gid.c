// SPDX-License-Identifier: GPL-2.0
/*
 * Which RoCE port owns an IP address.
 *
 * The ports of a namespace share its UDP sockets. The core fills each port's
 * GID table from its NIC and the VLANs on top; this index of all those tables
 * takes a packet to its port, also when it came in through loopback.
 */
#include <linux/hashtable.h>
#include <linux/if_vlan.h>
#include <net/ipv6.h>
#include <net/netns/hash.h>

#include "link/roce_gid.h"
#include "link/roce_port.h"

/* Readers use RCU. A port's last entry goes a grace period before the port. */
static DEFINE_HASHTABLE(skiff_gids, 8);
static DEFINE_SPINLOCK(skiff_gids_lock);

static u32 gid_key(const struct net *net, const struct in6_addr *address)
{
	return ipv6_addr_hash(address) ^ net_hash_mix(net);
}

int skiff_gid_add(const struct ib_gid_attr *attr, void **context)
{
	/* The core refuses an entry that has no netdev. */
	struct net_device *ndev = rcu_dereference_protected(attr->ndev, true);
	struct skiff_port *port = to_skiff_port(attr->device);
	const struct skiff_roce *roce = port->link;
	struct skiff_gid *gid;

	/*
	 * A container's macvlan is out of our sockets' reach. If we took its
	 * address, rdma_cm would choose us over the container's own link.
	 */
	if (!net_eq(dev_net(ndev), roce->nic.net))
		return -ENETUNREACH;

	gid = kzalloc(sizeof(*gid), GFP_KERNEL);
	if (!gid)
		return -ENOMEM;

	memcpy(&gid->address, attr->gid.raw, sizeof(gid->address));
	gid->net = dev_net(ndev);
	gid->ifindex = ndev->ifindex;
	gid->vlan = is_vlan_dev(ndev) ? vlan_dev_vlan_id(ndev) : SKIFF_NO_VLAN;
	gid->port = port;
	*context = gid;

	guard(spinlock)(&skiff_gids_lock);
	hash_add_rcu(skiff_gids, &gid->node, gid_key(gid->net, &gid->address));
	return 0;
}

int skiff_gid_del(const struct ib_gid_attr *attr, void **context)
{
	struct skiff_gid *gid = *context;

	scoped_guard(spinlock, &skiff_gids_lock)
		hash_del_rcu(&gid->node);
	kfree_rcu(gid, rcu);
	return 0;
}

/* A link-local address counts only on its own interface; any other prefers it. */
const struct skiff_gid *skiff_gid_by_address(struct net *net, const struct in6_addr *address,
					     int ifindex)
{
	const struct skiff_gid *gid, *elsewhere = NULL;

	hash_for_each_possible_rcu(skiff_gids, gid, node, gid_key(net, address)) {
		if (gid->net != net || !ipv6_addr_equal(&gid->address, address))
			continue;
		if (gid->ifindex == ifindex)
			return gid;
		elsewhere = gid;
	}
	return ipv6_addr_type(address) & IPV6_ADDR_LINKLOCAL ? NULL : elsewhere;
}

/* For multicast, whose destination is in no table. */
const struct skiff_gid *skiff_gid_by_interface(struct net *net, int ifindex)
{
	const struct skiff_gid *gid;
	unsigned int bucket;

	hash_for_each_rcu(skiff_gids, bucket, gid, node)
		if (gid->net == net && gid->ifindex == ifindex)
			return gid;
	return NULL;
}
