/* SPDX-License-Identifier: GPL-2.0 */
/* Which RoCE port owns an IP address. */
#ifndef SKIFF_LINK_ROCE_GID_H
#define SKIFF_LINK_ROCE_GID_H

#include "link/nic.h"

/*
 * An address handle names its GID in eight bits. More entries would only slow
 * the core, which gives each three sysfs files in every network namespace.
 */
#define SKIFF_GID_TABLE_LEN	256

struct skiff_gid;

/**
 * struct skiff_gid_ops - how a link receives for one GID. Both may sleep, and RTNL may be held.
 * @open: returns the GID's sockets, or an ERR_PTR()
 * @close: undoes that. Readers may still find the sockets until a grace period has passed.
 */
struct skiff_gid_ops {
	void *(*open)(const struct skiff_gid *gid);
	void (*close)(void *sockets);
};

/* A port's GIDs. skiff_gids_lock covers the fields from @node on. */
struct skiff_gid_table {
	/* private: */
	struct skiff_nic *nic;
	const struct skiff_gid_ops *ops;
	struct delayed_work rescan_work; /* has the core offer all addresses again */
	struct list_head node;		/* in the list of all tables */
	struct list_head gids;		/* RCU for readers */
	struct xarray claims;		/* interfaces that it had before another port */
	bool declined;			/* it has declined an address that another port had */
	bool crowded;			/* or one that the deletion of its own GIDs may let in */
	const void *owners[SKIFF_GID_TABLE_LEN]; /* gid_owner() of each index's latest GID */
};

/**
 * struct skiff_gid - one entry of one port's GID table
 * @node: in the hash table of all ports' entries
 * @address: the GID
 * @netns: the cookie of @net
 * @ifindex: the index of @ndev in @net
 * @index: its place in the core's table
 * @displaced: the link's own namespace has its address too, so it is to be evicted
 * @port: the port
 * @ndev: the interface that has the address. The core holds it until a grace
 *	period after the entry is deleted.
 * @net: the namespace that @ndev was in when the entry was added
 * @sockets: the link's, in that namespace and in the VRF of @ndev
 * @sibling: in its table's list
 * @rcu: for freeing it
 */
struct skiff_gid {
	struct hlist_node node;
	struct in6_addr address;
	u64 netns;
	int ifindex;
	u16 index;
	bool displaced;
	struct skiff_port *port;
	struct net_device *ndev;
	struct net *net;
	void *sockets;
	struct list_head sibling;
	struct rcu_head rcu;
};

int skiff_gid_table_open(struct skiff_gid_table *table, struct skiff_nic *nic,
			 const struct skiff_gid_ops *ops);
void skiff_gid_table_close(struct skiff_gid_table *table);
bool skiff_gid_table_serves(const struct skiff_gid_table *table, u64 gid_netns, u64 user_netns);

int skiff_gid_add(const struct ib_gid_attr *attr, void **context);
int skiff_gid_del(const struct ib_gid_attr *attr, void **context);
u16 skiff_gid_vlan(const struct skiff_gid *gid);
const struct skiff_gid *skiff_gid_by_address(u64 netns, const struct in6_addr *address,
					     int ifindex);
const struct skiff_gid *skiff_gid_by_interface(u64 netns, int ifindex);

/* The entry that an address of this port sends from, unless that has gone. Under RCU. */
static inline const struct skiff_gid *skiff_gid_of_source(const struct skiff_port *port,
							  const struct skiff_address *address)
{
	const struct skiff_gid *gid = skiff_gid_by_address(address->netns, &address->source,
							   address->ifindex);

	return gid && gid->port == port && gid->ifindex == address->ifindex ? gid : NULL;
}

#endif /* SKIFF_LINK_ROCE_GID_H */
