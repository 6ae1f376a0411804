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
 * The core finds the GID that a connection request came to by address and VLAN alone,
 * so within a port those belong to one namespace: the link's own, or else the first.
 *
 * When an address or a place in the table is free again, the ports that declined one
 * have the core offer them everything anew.
 */
#include <linux/hashtable.h>
#include <linux/if_arp.h>
#include <linux/user_namespace.h>
#include <net/ipv6.h>
#include <rdma/ib_cache.h>

#include "link/roce/gid.h"
#include "link/roce/roce.h"

/* Containers can add addresses at will, and must leave room for each other and for the host. */
#define MAX_GIDS_PER_CONTAINER	32
#define MAX_CONTAINER_INDEX	224

/* A rescan holds RTNL, and a container can ask for one with each address that it deletes. */
#define RESCAN_DELAY		HZ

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

static bool gid_must_yield(const struct skiff_gid *gid, const struct skiff_gid_table *table)
{
	if (gid->port == table->nic->port)
		return gid->displaced;
	return net_eq(gid->net, table->nic->net) &&
	       !net_eq(gid->net, gid_table_of(gid->port)->nic->net) &&
	       gid_table_covers(table, gid->ndev);
}

/* Delete the GIDs of one interface that has one which must yield to @table's. False if none. */
static bool gid_evict_one(const struct skiff_gid_table *table)
{
	struct ib_device *ibdev = NULL;
	struct net_device *ndev = NULL;
	const struct skiff_gid *gid;
	unsigned int bucket;

	mutex_lock(&skiff_gids_lock);
	hash_for_each(skiff_gids, bucket, gid, node) {
		if (gid_must_yield(gid, table) && ib_device_try_get(&gid->port->ibdev)) {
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
	struct skiff_gid_table *table = container_of(work, typeof(*table), rescan_work.work);
	struct ib_device *ibdev = &table->nic->port->ibdev;

	/* The core adds the first GIDs before the device is registered. */
	if (!ib_device_try_get(ibdev)) {
		queue_delayed_work(system_long_wq, &table->rescan_work, RESCAN_DELAY);
		return;
	}
	while (gid_evict_one(table))
		cond_resched();
	scoped_guard(mutex, &skiff_gids_lock) {
		table->declined = false;
		table->crowded = false;
	}
	rdma_roce_rescan_device(ibdev);
	ib_device_put(ibdev);
}

static void gid_offer_again(void)
{
	struct skiff_gid_table *table;

	lockdep_assert_held(&skiff_gids_lock);
	list_for_each_entry(table, &skiff_gid_tables, node)
		if (table->declined)
			mod_delayed_work(system_long_wq, &table->rescan_work, 0);
}

/**
 * skiff_gid_table_open() - claim the addresses of a NIC and of what is stacked on it
 * @table: zeroed
 * @nic: attached, of a device that is not registered yet
 * @ops: the link's
 *
 * Context: sleeps, without RTNL.
 * Return: 0, or -EEXIST if another link of the namespace has some of them.
 */
int skiff_gid_table_open(struct skiff_gid_table *table, struct skiff_nic *nic,
			 const struct skiff_gid_ops *ops)
{
	struct netdev_nested_priv priv = { .data = nic };
	int err;

	table->nic = nic;
	table->ops = ops;
	INIT_LIST_HEAD(&table->gids);
	xa_init(&table->claims);
	INIT_DELAYED_WORK(&table->rescan_work, gid_rescan_work);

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
	cancel_delayed_work_sync(&table->rescan_work);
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

/*
 * Whose quota a namespace's GIDs count against: its outermost user namespace below the
 * link's, in which it can make more namespaces of both kinds. Only to be compared.
 */
static const void *gid_owner(const struct skiff_gid_table *table, const struct net *net)
{
	const struct user_namespace *home = table->nic->net->user_ns, *user = net->user_ns;

	if (user == home || !user->parent)
		return net;
	while (user->parent != home && user->parent->parent)
		user = user->parent;
	return user;
}

/*
 * A deleted GID keeps its index while an address handle or a QP holds it, and we do not
 * hear when that ends. But the core offers the lowest free index: all below it are taken.
 */
static bool gid_has_room(const struct skiff_gid_table *table, const struct skiff_gid *new)
{
	const void *owner = gid_owner(table, new->net);
	const struct skiff_gid *gid;
	unsigned int taken = 0;

	for (unsigned int index = 0; index < new->index; index++)
		taken += table->owners[index] == owner;
	list_for_each_entry(gid, &table->gids, sibling)
		taken += gid->index > new->index && table->owners[gid->index] == owner;
	return taken < MAX_GIDS_PER_CONTAINER && new->index <= MAX_CONTAINER_INDEX;
}

/* The core takes a master's VLAN from its first port, which can change under the GID. */
static bool gid_vlan_may_change(const struct skiff_gid *gid)
{
	return netif_is_any_bridge_master(gid->ndev) || netif_is_l3_master(gid->ndev);
}

/* Could the core give one's connection requests to the other, in another namespace? */
static bool gid_is_rival(const struct skiff_gid *a, const struct skiff_gid *b)
{
	if (!ipv6_addr_equal(&a->address, &b->address) || a->netns == b->netns ||
	    a->ndev == b->ndev)
		return false;
	return gid_vlan_may_change(a) || gid_vlan_may_change(b) ||
	       skiff_gid_vlan(a) == skiff_gid_vlan(b);
}

static int gid_check_container(struct skiff_gid_table *table, const struct skiff_gid *new)
{
	const struct skiff_gid *gid;

	/*
	 * The core deletes the GIDs of an interface that leaves only if it is Ethernet
	 * then, and a bond or a team can change its type. The namespace would hang.
	 */
	if (new->ndev->type != ARPHRD_ETHER || netif_is_lag_master(new->ndev))
		return -EOPNOTSUPP;
	if (gid_table_find(new->net, new->ndev)) {
		table->declined = true;
		return -EADDRINUSE;
	}

	list_for_each_entry(gid, &table->gids, sibling) {
		if (gid_is_rival(gid, new)) {
			table->crowded = true;
			return -EADDRINUSE;
		}
	}
	if (!gid_has_room(table, new)) {
		table->crowded = true;
		return -ENOSPC;
	}
	return 0;
}

/* The core holds its table's lock while it adds a GID, so the eviction has to follow. */
static void gid_displace_rivals(struct skiff_gid_table *table, const struct skiff_gid *new)
{
	struct skiff_gid *gid;

	list_for_each_entry(gid, &table->gids, sibling) {
		if (gid_is_rival(gid, new)) {
			gid->displaced = true;
			mod_delayed_work(system_long_wq, &table->rescan_work, 0);
		}
	}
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

	new->sockets = table->ops->open(new);
	if (IS_ERR(new->sockets))
		return PTR_ERR(new->sockets);

	gid_displace_rivals(table, new);
	table->owners[new->index] = gid_owner(table, new->net);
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
	gid->index = attr->index;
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
		if (table->crowded)
			queue_delayed_work(system_long_wq, &table->rescan_work, RESCAN_DELAY);
	}
	/* A namespace outlives its sockets by a grace period, so readers may use gid->net. */
	table->ops->close(gid->sockets);
	skiff_net_put(gid->net);
	kfree_rcu(gid, rcu);
	return 0;
}

/**
 * skiff_gid_vlan() - the VLAN by which the core finds a GID
 * @gid: the entry
 *
 * The answer follows the devices below the GID's interface, so it cannot be kept.
 *
 * Context: any in which @gid stays.
 * Return: its ID, or SKIFF_NO_VLAN.
 */
u16 skiff_gid_vlan(const struct skiff_gid *gid)
{
	struct ib_gid_attr attr = {};
	u16 vlan = SKIFF_NO_VLAN;

	RCU_INIT_POINTER(attr.ndev, gid->ndev);
	rdma_read_gid_l2_fields(&attr, &vlan, NULL);
	return vlan;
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
