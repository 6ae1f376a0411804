// SPDX-License-Identifier: GPL-2.0
/* All InfiniBand ports, for packets and netlink requests to find theirs. */
#include <linux/hashtable.h>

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

struct skiff_ib *skiff_ib_by_nic(const struct net *net, int ifindex)
{
	struct skiff_ib *ib;

	hash_for_each_possible_rcu(table, ib, node, key_of(net, ifindex))
		if (ib->ifindex == ifindex && net_eq(ib->nic.net, net))
			return ib;
	return NULL;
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
