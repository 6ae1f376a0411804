// SPDX-License-Identifier: GPL-2.0
/*
 * Following a NIC.
 *
 * The core would do part of this after ib_device_set_netdev(), but rxe finds
 * "its" devices by netdev and driver id, and we share its driver id: it would
 * take our device for one of its own. So the core is never told.
 */
#include <linux/if_macvlan.h>
#include <linux/inetdevice.h>
#include <linux/rtnetlink.h>
#include <linux/wait_bit.h>
#include <net/addrconf.h>
#include <net/l3mdev.h>
#include <net/net_namespace.h>
#include <net/netns/generic.h>

#include "link/nic.h"
#include "link/packet/udp.h"

static LIST_HEAD(skiff_nics);
static unsigned int skiff_net_id __read_mostly;
static DECLARE_WAIT_QUEUE_HEAD(skiff_net_wait);

static atomic_t *nic_net_users(struct net *net)
{
	return net_generic(net, skiff_net_id);
}

/**
 * skiff_net_hold() - keep a namespace's memory, without keeping it from being deleted
 * @net: whose deletion has not begun, or is held up by RTNL
 *
 * Its deletion waits for skiff_net_put(), which the loss of an interface must bring about.
 *
 * Context: any.
 */
void skiff_net_hold(struct net *net)
{
	atomic_inc(nic_net_users(net));
}

/**
 * skiff_net_put() - undo skiff_net_hold()
 * @net: which may go at once
 *
 * Context: any.
 */
void skiff_net_put(struct net *net)
{
	atomic_dec(nic_net_users(net));
	wake_up_all(&skiff_net_wait);
}

/**
 * skiff_nic_is_dummy() - does this interface only hold addresses?
 * @ndev: any interface
 *
 * Context: any.
 * Return: true for a dummy, a VRF or the loopback, whose packets use other interfaces.
 */
bool skiff_nic_is_dummy(const struct net_device *ndev)
{
	return READ_ONCE(ndev->flags) & IFF_LOOPBACK || netif_is_l3_master(ndev) ||
	       (ndev->rtnl_link_ops && !strcmp(ndev->rtnl_link_ops->kind, "dummy"));
}

/* A macvlan is on the same Ethernet segment as its lower device and its siblings. */
static const struct net_device *nic_segment(const struct net_device *ndev)
{
	return IS_ENABLED(CONFIG_MACVLAN) && netif_is_macvlan(ndev) ? macvlan_dev_real_dev(ndev) :
								      ndev;
}

static bool nic_has_subnet_of(struct net_device *ndev, const struct in6_addr *address)
{
	const struct in_ifaddr *ifa;
	struct in_device *ipv4;

	if (!ipv6_addr_v4mapped(address))
		return IS_ENABLED(CONFIG_IPV6) && ipv6_chk_prefix(address, ndev);

	ipv4 = __in_dev_get_rcu(ndev);
	if (!ipv4)
		return false;
	in_dev_for_each_ifa_rcu(ifa, ipv4)
		if (inet_ifa_match(address->s6_addr32[3], ifa))
			return true;
	return false;
}

/**
 * skiff_nic_accepts() - may a packet for one interface's address come in through another?
 * @ndev: the interface that has the address
 * @address: the packet's destination, v4-mapped if IPv4
 * @ifindex: the ingress interface, in the same namespace
 *
 * IP takes a packet for any local address from any interface, which would open a
 * link on a private NIC to every network that the host is on.
 *
 * Context: under RCU.
 * Return: true if the two interfaces are related.
 */
bool skiff_nic_accepts(struct net_device *ndev, const struct in6_addr *address, int ifindex)
{
	struct net_device *ingress = dev_get_by_index_rcu(dev_net(ndev), ifindex);

	if (!ingress)
		return false;
	if (ingress == ndev || ingress == netdev_master_upper_dev_get_rcu(ndev))
		return true;
	if (l3mdev_master_ifindex_rcu(ingress) != l3mdev_master_ifindex_rcu(ndev))
		return false;
	if (READ_ONCE(ingress->flags) & IFF_LOOPBACK || skiff_nic_is_dummy(ndev))
		return true;
	/* Every interface that hears an ARP request answers it, for any address of the host. */
	return nic_segment(ingress) == nic_segment(ndev) || nic_has_subnet_of(ingress, address);
}

static int nic_check(const struct skiff_nic *nic, struct net_device *ndev)
{
	const struct skiff_nic *other;

	ASSERT_RTNL();
	if (ndev->reg_state != NETREG_REGISTERED || !check_net(dev_net(ndev)))
		return -ENODEV;

	list_for_each_entry(other, &skiff_nics, node) {
		if (other->ndev == ndev && other->port->ops == nic->port->ops) {
			netdev_info(ndev, "already has a skiff link of this type\n");
			return -EEXIST;
		}
	}
	return 0;
}

/**
 * skiff_nic_attach() - hold a NIC and follow its events
 * @nic: whose port and callback are set
 * @ndev: the NIC
 *
 * Context: process; takes RTNL.
 * Return: 0, -ENODEV if the NIC is going, or -EEXIST if it has a link of this type.
 */
int skiff_nic_attach(struct skiff_nic *nic, struct net_device *ndev)
{
	int err;

	rtnl_lock();
	err = nic_check(nic, ndev);
	if (!err) {
		netdev_hold(ndev, &nic->tracker, GFP_KERNEL);
		nic->ndev = ndev;
		nic->port->ndev = ndev;
		nic->net = dev_net(ndev);
		skiff_net_hold(nic->net);
		list_add(&nic->node, &skiff_nics);
		nic->changed(nic);
	}
	rtnl_unlock();
	return err;
}

/**
 * skiff_nic_detach() - the last step of closing a link: its namespace may go at once
 * @nic: attached
 *
 * Context: process; takes RTNL.
 */
void skiff_nic_detach(struct skiff_nic *nic)
{
	rtnl_lock();
	list_del(&nic->node);
	netdev_put(nic->ndev, &nic->tracker);
	skiff_net_put(nic->net);
	rtnl_unlock();
}

/**
 * skiff_nic_review() - have a link look again at whether its NIC is up
 * @port: whose link is open
 *
 * Context: process; takes RTNL.
 */
void skiff_nic_review(struct skiff_port *port)
{
	struct skiff_nic *nic;

	rtnl_lock();
	list_for_each_entry(nic, &skiff_nics, node)
		if (nic->port == port)
			nic->changed(nic);
	rtnl_unlock();
}

static int nic_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct net_device *ndev = netdev_notifier_info_to_dev(info);
	struct skiff_nic *nic;

	if (event == NETDEV_CHANGEUPPER) {
		const struct netdev_notifier_changeupper_info *change = info;

		if (netif_is_l3_master(change->upper_dev))
			skiff_udp_vrf_changed(ndev);
	}

	if (event == NETDEV_CHANGEUPPER || event == NETDEV_REGISTER || event == NETDEV_UNREGISTER)
		list_for_each_entry(nic, &skiff_nics, node)
			if (nic->restacked && net_eq(dev_net(ndev), nic->net))
				nic->restacked(nic, event == NETDEV_UNREGISTER ? ndev : NULL);

	/* Other events may come without the global RTNL. */
	if (event != NETDEV_UNREGISTER && event != NETDEV_UP && event != NETDEV_DOWN &&
	    event != NETDEV_CHANGE && event != NETDEV_CHANGEMTU)
		return NOTIFY_DONE;

	list_for_each_entry(nic, &skiff_nics, node) {
		if (nic->ndev != ndev)
			continue;
		if (event != NETDEV_UNREGISTER) {
			nic->changed(nic);
			continue;
		}
		if (nic->leaving)
			nic->leaving(nic);
		nic->port->calls->remove(nic->port);
	}
	return NOTIFY_DONE;
}

static struct notifier_block skiff_nic_notifier = {
	.notifier_call = nic_event,
};

/*
 * The namespace's NICs have left it, so their devices are being removed. Their
 * sockets and routes point into the namespace until that is done.
 */
static void __net_exit nic_net_exit(struct net *net)
{
	wait_event(skiff_net_wait, !atomic_read(nic_net_users(net)));
	skiff_udp_flush();
}

static struct pernet_operations skiff_net_ops = {
	.exit = nic_net_exit,
	.id = &skiff_net_id,
	.size = sizeof(atomic_t),
};

int __init skiff_nic_init(void)
{
	int err;

	err = register_pernet_subsys(&skiff_net_ops);
	if (err)
		return err;

	err = register_netdevice_notifier(&skiff_nic_notifier);
	if (err)
		unregister_pernet_subsys(&skiff_net_ops);
	return err;
}

void skiff_nic_exit(void)
{
	unregister_netdevice_notifier(&skiff_nic_notifier);
	unregister_pernet_subsys(&skiff_net_ops);
	skiff_udp_exit();
}
