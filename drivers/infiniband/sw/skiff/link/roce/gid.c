// SPDX-License-Identifier: GPL-2.0
/*
 * Which RoCE port owns an IP address.
 *
 * The core offers a port the addresses of its NIC and of every interface stacked
 * on it, in whichever namespace. The ports of a namespace share its UDP sockets,
 * and this index of all their GIDs takes a packet to its port.
 *
 * A packet names no port, so an interface's address can belong to only one:
 *
 * - skiff_gid_table_open() refuses a link that would share an interface with
 *   another link of its namespace.
 * - If interfaces are stacked later, the port that has an address keeps it and
 *   skiff_gid_add() declines it for the others. Its claim outlasts the GID, which
 *   the core deletes and offers again whenever the MAC address changes.
 * - A link of the interface's own namespace goes before one from outside, such as
 *   the host's under a container's macvlan. Opening it evicts the other's GIDs.
 *
 * When an address is free again, the ports that declined one have the core offer
 * them everything anew.
 */
#include <linux/hashtable.h>
#include <linux/if_arp.h>
#include <net/ipv6.h>

#include "link/roce/gid.h"
#include "link/roce/roce.h"

/* Containers can add addresses at will, and must leave room for each other and for the host. */
#define MAX_GIDS_PER_CONTAINER	32
#define MAX_CONTAINER_GIDS	224

/* Readers use RCU. A port's last entry goes a grace period before the port. */
static DEFINE_HASHTABLE(skiff_gids, 8);
static LIST_HEAD(skiff_gid_tables);
/* Covers changes to both. Nests inside the core's lock on a GID table, and RTNL. */
static DEFINE_MUTEX(skiff_gids_lock);

static u32 gid_key(u64 netns, const struct in6_addr *address)
{
	return ipv6_addr_hash(address) ^ (u32)netns;
}

static struct skiff_gid_table *gid_table_of(const struct skiff_port *port)
{
	return &((struct skiff_roce *)port->link)->gids;
}

/* Is @ndev the table's NIC, or stacked on it? */
static bool gid_table_covers(const struct skiff_gid_table *table, struct net_device *ndev)
{
	guard(rcu)();
	return table->nic->ndev == ndev || netdev_has_upper_dev_all_rcu(table->nic->ndev, ndev);
}

/* The table of a link in @net that covers @ndev, or NULL. */
static struct skiff_gid_table *gid_table_find(const struct net *net, struct net_device *ndev)
{
	struct skiff_gid_table *table;

	lockdep_assert_held(&skiff_gids_lock);
	list_for_each_entry(table, &skiff_gid_tables, node)
		if (net_eq(table->nic->net, net) && gid_table_covers(table, ndev))
			return table;
	return NULL;
}

static int gid_check_overlap(struct net_device *ndev, struct netdev_nested_priv *priv)
{
	const struct skiff_nic *nic = priv->data;
	const struct skiff_gid_table *other;

	/* Each NIC of a VRF has addresses of its own. */
	if (ndev != nic->ndev && netif_is_l3_master(ndev))
		return 0;

	other = gid_table_find(nic->net, ndev);
	if (!other)
		return 0;
	netdev_info(nic->ndev, "the skiff link on %s already has the addresses of %s\n",
		    netdev_name(other->nic->ndev), netdev_name(ndev));
	return -EEXIST;
}

/* Delete the GIDs of one interface that @table covers from an outside link. False if none. */
static bool gid_evict_one(const struct skiff_gid_table *table)
{
	struct ib_device *ibdev = NULL;
	struct net_device *ndev = NULL;
	const struct skiff_gid *gid;
	unsigned int bucket;

	mutex_lock(&skiff_gids_lock);
	hash_for_each(skiff_gids, bucket, gid, node) {
		if (net_eq(gid->net, table->nic->net) &&
		    !net_eq(gid->net, gid_table_of(gid->port)->nic->net) &&
		    gid_table_covers(table, gid->ndev) && ib_device_try_get(&gid->port->ibdev)) {
			gid_table_of(gid->port)->declined = true;
			ibdev = &gid->port->ibdev;
			ndev = gid->ndev;
			dev_hold(ndev);
			break;
		}
	}
	mutex_unlock(&skiff_gids_lock);
	if (!ibdev)
		return false;

	roce_del_all_netdev_gids(ibdev, SKIFF_PORT_NUM, ndev);
	dev_put(ndev);
	ib_device_put(ibdev);
	return true;
}

static void gid_rescan_work(struct work_struct *work)
{
	struct skiff_gid_table *table = container_of(work, struct skiff_gid_table, rescan_work);
	struct ib_device *ibdev = &table->nic->port->ibdev;

	if (!ib_device_try_get(ibdev))
		return;
	scoped_guard(mutex, &skiff_gids_lock)
		table->declined = false;
	rdma_roce_rescan_device(ibdev);
	ib_device_put(ibdev);
}

static void gid_offer_again(void)
{
	struct skiff_gid_table *table;

	lockdep_assert_held(&skiff_gids_lock);
	list_for_each_entry(table, &skiff_gid_tables, node)
		if (table->declined)
			queue_work(system_long_wq, &table->rescan_work);
}

/**
 * skiff_gid_table_open() - claim the addresses of a NIC and of what is stacked on it
 * @table: zeroed
 * @nic: attached, of a device that is not registered yet
 * @receive: takes the packets for its GIDs
 *
 * Context: sleeps, without RTNL.
 * Return: 0, or -EEXIST if another link of the namespace has some of them.
 */
int skiff_gid_table_open(struct skiff_gid_table *table, struct skiff_nic *nic,
			 skiff_udp_receive_t *receive)
{
	struct netdev_nested_priv priv = { .data = nic };
	int err;

	table->nic = nic;
	table->receive = receive;
	INIT_LIST_HEAD(&table->gids);
	xa_init(&table->claims);
	INIT_WORK(&table->rescan_work, gid_rescan_work);

	mutex_lock(&skiff_gids_lock);
	rcu_read_lock();
	err = gid_check_overlap(nic->ndev, &priv) ?:
	      netdev_walk_all_upper_dev_rcu(nic->ndev, gid_check_overlap, &priv);
	rcu_read_unlock();
	if (!err)
		list_add(&table->node, &skiff_gid_tables);
	mutex_unlock(&skiff_gids_lock);
	if (err)
		return err;

	while (gid_evict_one(table))
		cond_resched();
	return 0;
}

/**
 * skiff_gid_table_close() - undo skiff_gid_table_open()
 * @table: whose entries the core has deleted, and whose NIC is still attached
 *
 * Context: sleeps, without RTNL.
 */
void skiff_gid_table_close(struct skiff_gid_table *table)
{
	const struct skiff_nic *nic = table->nic;

	scoped_guard(mutex, &skiff_gids_lock) {
		list_del(&table->node);
		if (READ_ONCE(nic->ndev->reg_state) == NETREG_REGISTERED &&
		    net_eq(dev_net(nic->ndev), nic->net))
			gid_offer_again();
	}
	cancel_work_sync(&table->rescan_work);
	xa_destroy(&table->claims);
}

/**
 * skiff_gid_table_serves() - may a user send from a GID, and receive what is sent to it?
 * @table: the GID's
 * @gid_netns: the cookie of the GID's namespace
 * @user_netns: that of the user's; 0 for the kernel, where rdma_cm picks GIDs by namespace
 *
 * A container's GIDs are for it alone, and it keeps to them, so that its routes
 * and firewall apply. Those of the link's own namespace serve everyone else.
 *
 * Context: under RCU.
 * Return: true if so.
 */
bool skiff_gid_table_serves(const struct skiff_gid_table *table, u64 gid_netns, u64 user_netns)
{
	const struct skiff_gid *gid;

	if (likely(gid_netns == user_netns || !user_netns))
		return true;
	if (gid_netns != table->nic->net->net_cookie)
		return false;

	list_for_each_entry_rcu(gid, &table->gids, sibling)
		if (gid->netns == user_netns)
			return false;
	return true;
}

static int gid_check_container(struct skiff_gid_table *table, const struct skiff_gid *new)
{
	unsigned int same = 0, all = 0;
	const struct skiff_gid *gid;

	/* The core would not delete its GIDs as it leaves, and the namespace would hang. */
	if (new->ndev->type != ARPHRD_ETHER)
		return -EOPNOTSUPP;
	if (gid_table_find(new->net, new->ndev)) {
		table->declined = true;
		return -EADDRINUSE;
	}

	list_for_each_entry(gid, &table->gids, sibling) {
		same += net_eq(gid->net, new->net);
		all += !net_eq(gid->net, table->nic->net);
	}
	return same < MAX_GIDS_PER_CONTAINER && all < MAX_CONTAINER_GIDS ? 0 : -ENOSPC;
}

static bool gid_is_claimed(struct skiff_gid_table *table, struct net_device *ndev)
{
	struct skiff_gid_table *other;

	if (xa_load(&table->claims, (unsigned long)ndev))
		return false;

	/* The core moves a bond's addresses to its active slave. */
	list_for_each_entry(other, &skiff_gid_tables, node)
		if (xa_load(&other->claims, (unsigned long)ndev) &&
		    net_eq(other->nic->net, table->nic->net) &&
		    !netif_is_bond_slave(other->nic->ndev) && gid_table_covers(other, ndev))
			return true;
	return false;
}

static int gid_insert(struct skiff_gid_table *table, struct skiff_gid *new)
{
	u32 key = gid_key(new->netns, &new->address);
	struct skiff_gid *gid;
	int err;

	guard(mutex)(&skiff_gids_lock);
	if (!net_eq(new->net, table->nic->net)) {
		err = gid_check_container(table, new);
		if (err)
			return err;
	}

	hash_for_each_possible(skiff_gids, gid, node, key) {
		if (gid->port != new->port && gid->ndev == new->ndev && gid->netns == new->netns &&
		    ipv6_addr_equal(&gid->address, &new->address)) {
			table->declined = true;
			return xa_err(xa_store(&gid_table_of(gid->port)->claims,
					       (unsigned long)new->ndev, xa_mk_value(0),
					       GFP_KERNEL)) ?: -EADDRINUSE;
		}
	}
	if (gid_is_claimed(table, new->ndev)) {
		table->declined = true;
		return -EADDRINUSE;
	}

	new->udp = skiff_udp_get(new->net, new->ifindex, ROCE_V2_UDP_DPORT, table->receive);
	if (IS_ERR(new->udp))
		return PTR_ERR(new->udp);

	skiff_net_hold(new->net);
	hash_add_rcu(skiff_gids, &new->node, key);
	list_add_rcu(&new->sibling, &table->gids);
	return 0;
}

/**
 * skiff_gid_add() - the add_gid verb
 * @attr: the entry that the core offers
 * @context: set to ours
 *
 * Context: sleeps; RTNL may be held.
 * Return: 0, or why the port declines the address.
 */
int skiff_gid_add(const struct ib_gid_attr *attr, void **context)
{
	struct skiff_gid *gid __free(kfree) = kzalloc(sizeof(*gid), GFP_KERNEL);
	int err;

	if (!gid)
		return -ENOMEM;

	/* The core refuses an entry that has no netdev. */
	gid->ndev = rcu_dereference_protected(attr->ndev, true);
	/* If the interface is moving, the core's next work deletes this entry. */
	scoped_guard(rcu) {
		gid->net = maybe_get_net(dev_net(gid->ndev));
		gid->ifindex = READ_ONCE(gid->ndev->ifindex);
	}
	if (!gid->net)
		return -ENODEV;

	memcpy(&gid->address, attr->gid.raw, sizeof(gid->address));
	gid->netns = gid->net->net_cookie;
	gid->port = to_skiff_port(attr->device);
	err = gid_insert(gid_table_of(gid->port), gid);
	put_net(gid->net);
	if (!err)
		*context = no_free_ptr(gid);
	return err;
}

/**
 * skiff_gid_del() - the del_gid verb
 * @attr: the core's entry
 * @context: ours
 *
 * Context: sleeps; RTNL may be held.
 * Return: 0.
 */
int skiff_gid_del(const struct ib_gid_attr *attr, void **context)
{
	struct skiff_gid *gid = *context;
	struct skiff_gid_table *table = gid_table_of(gid->port);

	scoped_guard(mutex, &skiff_gids_lock) {
		hash_del_rcu(&gid->node);
		list_del_rcu(&gid->sibling);
		if (!gid_table_covers(table, gid->ndev) &&
		    xa_erase(&table->claims, (unsigned long)gid->ndev))
			gid_offer_again();
	}
	/* The last one in a namespace waits for a grace period, so readers may use gid->net. */
	skiff_udp_put(gid->udp);
	skiff_net_put(gid->net);
	kfree_rcu(gid, rcu);
	return 0;
}

/**
 * skiff_gid_by_address() - find the entry for a unicast address
 * @netns: the namespace's cookie
 * @address: the address
 * @ifindex: the interface to prefer. A link-local address counts on no other.
 *
 * Context: under RCU.
 * Return: the entry, or NULL.
 */
const struct skiff_gid *skiff_gid_by_address(u64 netns, const struct in6_addr *address,
					     int ifindex)
{
	const struct skiff_gid *gid, *elsewhere = NULL;

	hash_for_each_possible_rcu(skiff_gids, gid, node, gid_key(netns, address)) {
		if (gid->netns != netns || !ipv6_addr_equal(&gid->address, address))
			continue;
		if (gid->ifindex == ifindex)
			return gid;
		/* VRFs may each have this address. */
		if (!elsewhere || skiff_nic_accepts(gid->ndev, address, ifindex))
			elsewhere = gid;
	}
	return ipv6_addr_type(address) & IPV6_ADDR_LINKLOCAL ? NULL : elsewhere;
}

/**
 * skiff_gid_by_interface() - find an entry for multicast, whose destination is in no table
 * @netns: the namespace's cookie
 * @ifindex: the ingress interface
 *
 * Context: under RCU.
 * Return: any entry of that interface, or NULL.
 */
const struct skiff_gid *skiff_gid_by_interface(u64 netns, int ifindex)
{
	const struct skiff_gid *gid;
	unsigned int bucket;

	hash_for_each_rcu(skiff_gids, bucket, gid, node)
		if (gid->netns == netns && gid->ifindex == ifindex)
			return gid;
	return NULL;
}
