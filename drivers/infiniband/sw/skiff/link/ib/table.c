// SPDX-License-Identifier: GPL-2.0
/* All InfiniBand ports, for packets and netlink requests to find theirs. */
#include <linux/hashtable.h>
#include <linux/inetdevice.h>
#include <net/addrconf.h>

#include "link/ib/table.h"

/* The lock is for writers. Readers use RCU. */
static DEFINE_SPINLOCK(table_lock);
static DEFINE_HASHTABLE(table, 6);

static u32 key_of(const struct net *net, int ifindex)
{
	return net_hash_mix(net) ^ ifindex;
}

void skiff_ib_table_add(struct skiff_ib *ib)
{
	guard(spinlock)(&table_lock);
	hash_add_rcu(table, &ib->node, key_of(ib->nic.net, ib->ifindex));
}

/* Returns when no packet is left that found the port. */
void skiff_ib_table_remove(struct skiff_ib *ib)
{
	scoped_guard(spinlock, &table_lock)
		hash_del_rcu(&ib->node);
	synchronize_net();
}

static struct skiff_ib *table_find_nic(const struct net *net, int ifindex)
{
	struct skiff_ib *ib;

	hash_for_each_possible_rcu(table, ib, node, key_of(net, ifindex))
		if (ib->ifindex == ifindex && net_eq(ib->nic.net, net))
			return ib;
	return NULL;
}

static bool table_has_address(const struct skiff_ib *ib, const struct in6_addr *address)
{
	const struct in_ifaddr *ifa;
	struct in_device *ipv4;

	if (!ipv6_addr_v4mapped(address))
		return IS_ENABLED(CONFIG_IPV6) &&
		       ipv6_chk_addr(ib->nic.net, address, ib->nic.ndev, 1);

	ipv4 = __in_dev_get_rcu(ib->nic.ndev);
	if (!ipv4)
		return false;
	in_dev_for_each_ifa_rcu(ifa, ipv4)
		if (ifa->ifa_local == address->s6_addr32[3])
			return true;
	return false;
}

/**
 * skiff_ib_by_address() - find the port that a packet is for
 * @net: where it came in
 * @address: its destination, v4-mapped if IPv4
 * @ifindex: the ingress interface
 *
 * Context: under RCU.
 * Return: the port whose NIC has the address, or else that of the ingress interface, or NULL.
 */
struct skiff_ib *skiff_ib_by_address(const struct net *net, const struct in6_addr *address,
				     int ifindex)
{
	struct skiff_ib *ib, *found = table_find_nic(net, ifindex);
	unsigned int bucket;

	if (likely(found && table_has_address(found, address)))
		return found;

	hash_for_each_rcu(table, bucket, ib, node) {
		if (!net_eq(ib->nic.net, net) || !table_has_address(ib, address))
			continue;
		/* VRFs may each have this address. */
		if (skiff_nic_accepts(ib->nic.ndev, address, ifindex))
			return ib;
		found = ib;
	}
	return found;
}

/*
 * Of the registered devices that @net can see, the one with the lowest index
 * that is at least @index. It stays registered until skiff_ib_put().
 */
struct skiff_ib *skiff_ib_get_next(const struct net *net, u32 index)
{
	struct skiff_ib *ib, *best = NULL;
	unsigned int bucket;

	guard(rcu)();
	hash_for_each_rcu(table, bucket, ib, node) {
		struct ib_device *ibdev = &ib->port->ibdev;

		if (!ib_device_try_get(ibdev))
			continue;
		if (ibdev->index >= index && (!best || ibdev->index < best->port->ibdev.index) &&
		    rdma_dev_access_netns(ibdev, net)) {
			if (best)
				skiff_ib_put(best);
			best = ib;
		} else {
			skiff_ib_put(ib);
		}
	}
	return best;
}
