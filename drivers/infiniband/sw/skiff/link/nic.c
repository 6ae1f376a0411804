// SPDX-License-Identifier: GPL-2.0
/*
 * Following a NIC.
 *
 * The core would do part of this after ib_device_set_netdev(), but rxe finds
 * "its" devices by netdev and driver id, and we share its driver id: it would
 * take our device for one of its own. So the core is never told.
 */
#include <linux/rtnetlink.h>
#include <linux/wait_bit.h>
#include <net/net_namespace.h>
#include <net/netns/generic.h>

#include "link/nic.h"

static LIST_HEAD(skiff_nics);
static unsigned int skiff_net_id __read_mostly;
static DECLARE_WAIT_QUEUE_HEAD(skiff_net_wait);

/* How many NICs were attached in this namespace and are not yet detached. */
static atomic_t *net_users(struct net *net)
{
	return net_generic(net, skiff_net_id);
}

static int check_nic(const struct skiff_nic *nic, struct net_device *ndev)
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

int skiff_nic_attach(struct skiff_nic *nic, struct net_device *ndev)
{
	int err;

	rtnl_lock();
	err = check_nic(nic, ndev);
	if (!err) {
		netdev_hold(ndev, &nic->tracker, GFP_KERNEL);
		nic->ndev = ndev;
		nic->net = dev_net(ndev);
		atomic_inc(net_users(nic->net));
		list_add(&nic->node, &skiff_nics);
		nic->changed(nic);
	}
	rtnl_unlock();
	return err;
}

/* The last step of closing a link: its namespace may go at once. */
void skiff_nic_detach(struct skiff_nic *nic)
{
	rtnl_lock();
	list_del(&nic->node);
	netdev_put(nic->ndev, &nic->tracker);
	atomic_dec(net_users(nic->net));
	rtnl_unlock();
	wake_up_all(&skiff_net_wait);
}

static int nic_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct net_device *ndev = netdev_notifier_info_to_dev(info);
	struct skiff_nic *nic;

	/* Other events may come without the global RTNL. */
	if (event != NETDEV_UNREGISTER && event != NETDEV_UP && event != NETDEV_DOWN &&
	    event != NETDEV_CHANGE && event != NETDEV_CHANGEMTU)
		return NOTIFY_DONE;

	list_for_each_entry(nic, &skiff_nics, node) {
		if (nic->ndev != ndev)
			continue;
		if (event == NETDEV_UNREGISTER)
			nic->port->calls->remove(nic->port);
		else
			nic->changed(nic);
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
static void __net_exit net_wait_for_links(struct net *net)
{
	wait_event(skiff_net_wait, !atomic_read(net_users(net)));
}

static struct pernet_operations skiff_net_ops = {
	.exit = net_wait_for_links,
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
}
