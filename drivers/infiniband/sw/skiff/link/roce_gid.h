/* SPDX-License-Identifier: GPL-2.0 */
/* Which RoCE port owns an IP address. */
#ifndef SKIFF_LINK_ROCE_GID_H
#define SKIFF_LINK_ROCE_GID_H

#include "link/nic.h"
#include "link/udp.h"

/**
 * struct skiff_gid_table - a port's GIDs
 * @nic: the port's NIC
 * @receive: for the sockets of its GIDs
 * @rescan_work: has the core offer all addresses again
 * @node: in the list of all tables
 * @gids: its entries; RCU for readers
 * @claims: the interfaces whose addresses it had first, when another port was offered them
 * @declined: it has declined an address that another port had
 *
 * skiff_gids_lock covers the last four.
 */
struct skiff_gid_table {
	struct skiff_nic *nic;
	skiff_udp_receive_t *receive;
	struct work_struct rescan_work;
	struct list_head node;
	struct list_head gids;
	struct xarray claims;
	bool declined;
};

/**
 * struct skiff_gid - one entry of one port's GID table
 * @node: in the hash table of all ports' entries
 * @address: the GID
 * @netns: the cookie of @net
 * @ifindex: the index of @ndev in @net
 * @port: the port
 * @ndev: the interface that has the address. The core holds it until a grace
 *	period after the entry is deleted.
 * @net: the namespace that @ndev was in when the entry was added
 * @udp: keeps the UDP port open in that namespace, and in the VRF of @ndev
 * @sibling: in its table's list
 * @rcu: for freeing it
 */
struct skiff_gid {
	struct hlist_node node;
	struct in6_addr address;
	u64 netns;
	int ifindex;
	struct skiff_port *port;
	struct net_device *ndev;
	struct net *net;
	struct skiff_udp *udp;
	struct list_head sibling;
	struct rcu_head rcu;
};

int skiff_gid_table_open(struct skiff_gid_table *table, struct skiff_nic *nic,
			 skiff_udp_receive_t *receive);
void skiff_gid_table_close(struct skiff_gid_table *table);
bool skiff_gid_table_serves(const struct skiff_gid_table *table, u64 gid_netns, u64 user_netns);

int skiff_gid_add(const struct ib_gid_attr *attr, void **context);
int skiff_gid_del(const struct ib_gid_attr *attr, void **context);
const struct skiff_gid *skiff_gid_by_address(u64 netns, const struct in6_addr *address,
					     int ifindex);
const struct skiff_gid *skiff_gid_by_interface(u64 netns, int ifindex);

#endif /* SKIFF_LINK_ROCE_GID_H */
