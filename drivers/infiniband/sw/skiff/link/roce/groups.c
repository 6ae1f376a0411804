// SPDX-License-Identifier: GPL-2.0
/*
 * A RoCE port's IP multicast memberships.
 *
 * Attaching a QP to a group names no interface, and an adapter then delivers the group
 * from every VLAN. IP delivers it only on an interface that has joined it. So a group is
 * joined on the NIC and on the VLANs, bridges and bonds above it. That also programs the
 * NIC's filter and tells the switches, by IGMP or MLD. A socket could hold only a few groups.
 */
#include <linux/if_vlan.h>
#include <linux/igmp.h>
#include <linux/inetdevice.h>
#include <linux/rtnetlink.h>
#include <net/addrconf.h>

#include "base/limits.h"
#include "link/roce/groups.h"

struct groups_entry {
	struct list_head node;
	struct in6_addr address;
	bool on_uppers;		/* false if it came past the limit */
};

static int groups_change(struct net_device *ndev, const struct in6_addr *address, bool join)
{
	struct in_device *ipv4 = __in_dev_get_rtnl(ndev);

	if (!ipv6_addr_v4mapped(address)) {
		if (!IS_ENABLED(CONFIG_IPV6))
			return -EAFNOSUPPORT;
		return join ? ipv6_dev_mc_inc(ndev, address) : ipv6_dev_mc_dec(ndev, address);
	}

	if (!ipv4)
		return -ENODEV;
	if (join)
		ip_mc_inc_group(ipv4, address->s6_addr32[3]);
	else
		ip_mc_dec_group(ipv4, address->s6_addr32[3]);
	return 0;
}

/* One of them may lack IPv6, which must not keep a group from the others. */
static void groups_change_uppers(struct skiff_groups *groups, const struct in6_addr *address,
				 bool join)
{
	struct net_device *ndev;
	unsigned long ifindex;

	xa_for_each(&groups->uppers, ifindex, ndev)
		groups_change(ndev, address, join);
}

/* A macvlan or an ipvlan gets a copy of what its lower device gets, so it is not among these. */
static bool groups_is_wanted_on(const struct skiff_groups *groups, struct net_device *ndev)
{
	struct net_device *nic = groups->nic->ndev, *lower;
	struct list_head *iter;

	if (!is_vlan_dev(ndev) && !netif_is_bridge_master(ndev) && !netif_is_lag_master(ndev))
		return false;

	netdev_for_each_lower_dev(ndev, lower, iter)
		if (lower == nic || groups_is_wanted_on(groups, lower))
			return true;
	return false;
}

static bool groups_fit(unsigned int groups, unsigned int uppers)
{
	return groups * uppers <= SKIFF_MAX_UPPER_JOINS;
}

static void groups_report_limit(const struct skiff_groups *groups)
{
	net_info_ratelimited("%s: too many RDMA multicast groups to join on all upper devices\n",
			     netdev_name(groups->nic->ndev));
}

static void groups_change_all(struct skiff_groups *groups, struct net_device *ndev, bool join)
{
	const struct groups_entry *entry;

	list_for_each_entry(entry, &groups->groups, node)
		if (entry->on_uppers)
			groups_change(ndev, &entry->address, join);
}

static void groups_update_uppers(struct skiff_groups *groups)
{
	struct net_device *ndev;

	for_each_netdev(groups->nic->net, ndev) {
		bool wanted = groups_is_wanted_on(groups, ndev);

		if (wanted == !!xa_load(&groups->uppers, ndev->ifindex))
			continue;

		if (!wanted) {
			groups_change_all(groups, ndev, false);
			skiff_groups_forget(groups, ndev);
		} else if (groups_fit(groups->count, groups->upper_count + 1) &&
			   !xa_insert(&groups->uppers, ndev->ifindex, ndev, GFP_KERNEL)) {
			groups->upper_count++;
			groups_change_all(groups, ndev, true);
		} else {
			groups_report_limit(groups);
		}
	}
}

/**
 * skiff_groups_restacked() - follow a change in how the interfaces are stacked
 * @groups: the port's
 *
 * Context: under RTNL.
 */
void skiff_groups_restacked(struct skiff_groups *groups)
{
	if (groups->count)
		groups_update_uppers(groups);
}

/**
 * skiff_groups_forget() - stop following an interface, whose memberships end with it
 * @groups: the port's
 * @ndev: any interface that is leaving the NIC's namespace
 *
 * Context: under RTNL.
 */
void skiff_groups_forget(struct skiff_groups *groups, struct net_device *ndev)
{
	/* NETDEV_UNREGISTER can come again after another interface has taken the index. */
	if (xa_cmpxchg(&groups->uppers, ndev->ifindex, ndev, NULL, 0) == ndev)
		groups->upper_count--;
}

/**
 * skiff_groups_join() - start receiving a multicast group
 * @groups: the port's
 * @address: of a group that it has not joined, v4-mapped if IPv4
 *
 * Context: under RTNL.
 * Return: 0, -ENOMEM, or why the NIC cannot join.
 */
int skiff_groups_join(struct skiff_groups *groups, const struct in6_addr *address)
{
	struct groups_entry *entry __free(kfree) = kzalloc(sizeof(*entry), GFP_KERNEL_ACCOUNT);
	int err;

	if (!entry)
		return -ENOMEM;

	err = groups_change(groups->nic->ndev, address, true);
	if (err)
		return err;

	groups_update_uppers(groups);
	entry->address = *address;
	entry->on_uppers = groups_fit(groups->count + 1, groups->upper_count);
	if (entry->on_uppers) {
		groups_change_uppers(groups, address, true);
		groups->count++;
	} else {
		groups_report_limit(groups);
	}
	list_add_tail(&no_free_ptr(entry)->node, &groups->groups);
	return 0;
}

/**
 * skiff_groups_leave() - undo skiff_groups_join()
 * @groups: the port's
 * @address: the group's
 *
 * Context: under RTNL.
 */
void skiff_groups_leave(struct skiff_groups *groups, const struct in6_addr *address)
{
	struct groups_entry *entry;

	groups_change(groups->nic->ndev, address, false);
	list_for_each_entry(entry, &groups->groups, node) {
		if (!ipv6_addr_equal(&entry->address, address))
			continue;

		if (entry->on_uppers) {
			groups_change_uppers(groups, address, false);
			groups->count--;
		}
		list_del(&entry->node);
		kfree(entry);
		return;
	}
}

/**
 * skiff_groups_init() - start with no groups
 * @groups: zeroed
 * @nic: the port's, which need not be attached yet
 *
 * Context: any.
 */
void skiff_groups_init(struct skiff_groups *groups, struct skiff_nic *nic)
{
	groups->nic = nic;
	INIT_LIST_HEAD(&groups->groups);
	xa_init(&groups->uppers);
}

/**
 * skiff_groups_exit() - undo skiff_groups_init()
 * @groups: of a port that has left them all, and whose NIC is detached
 *
 * Context: process.
 */
void skiff_groups_exit(struct skiff_groups *groups)
{
	xa_destroy(&groups->uppers);
}
