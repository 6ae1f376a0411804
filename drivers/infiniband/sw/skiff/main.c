// SPDX-License-Identifier: GPL-2.0
/*
 * The module, its link types, and the life of a device.
 *
 * Several parties may unregister a device: "rdma link delete", and we ourselves
 * when the NIC or the module goes. The core lets one of them do it, and ends with
 * skiff_device_release_link(). The module keeps the ib_device itself until a worker has seen
 * that caller leave our code.
 */
#include <linux/module.h>
#include <linux/pci.h>
#include <rdma/ib_cache.h>
#include <rdma/rdma_netlink.h>
#include <rdma/skiff_as_rxe.h>

#include "base/compat.h"
#include "base/rxe_pin.h"
#include "base/work.h"
#include "device.h"
#include "inject.h"
#include "link/ib/ib.h"
#include "link/nic.h"
#include "link/packet/icrc.h"
#include "link/packet/skb.h"
#include "link/roce/roce.h"
#include "link/tcp/tcp.h"
#include "netlink.h"
#include "qp/mcast.h"
#include "qp/qp.h"
#include "sysfs.h"
#include "verbs/verbs.h"
#include "wire/header.h"

/* Options of skiff_device_add_link(). */
#define ADD_TLS		BIT(0)
#define ADD_AS_RXE	BIT(1)

/* Once any call of skiff_device_remove_soon() has returned, a flush finds the work. */
static DEFINE_SPINLOCK(skiff_removing_lock);

static void skiff_device_remove_work(struct work_struct *work)
{
	struct skiff_device *dev = container_of(work, struct skiff_device, remove_work);
	bool registered;

	scoped_guard(mutex, &skiff_devices_lock) {
		registered = !list_empty(&dev->node);
		list_del(&dev->node);
	}
	WRITE_ONCE(dev->unregistering, true);
	if (registered)
		ib_unregister_device(&dev->port.ibdev);
	put_device(&dev->port.ibdev.dev);
}

static void skiff_device_remove_soon(struct skiff_port *port)
{
	struct skiff_device *dev = to_skiff_device(&port->ibdev);

	guard(spinlock_irqsave)(&skiff_removing_lock);
	if (dev->removing)
		return;

	dev->removing = true;
	queue_work(skiff_slow_wq, &dev->remove_work);
}

static void skiff_device_release_link(struct ib_device *ibdev)
{
	struct skiff_device *dev = to_skiff_device(ibdev);

	/* The struct device can outlast the module. */
	ibdev->dev.type = NULL;
	skiff_inject_exit(dev);
	dev->port.ops->close(&dev->port);
	skiff_device_destroy(dev);
	skiff_rxe_unpin();
	skiff_device_remove_soon(&dev->port);
}

static void skiff_device_report_event(struct skiff_port *port, enum ib_event_type type)
{
	struct ib_event event = {
		.device = &port->ibdev,
		.element.port_num = SKIFF_PORT_NUM,
		.event = type,
	};

	if (ib_device_try_get(&port->ibdev)) {
		ib_dispatch_event(&event);
		ib_device_put(&port->ibdev);
	}
}

/* While it was being registered, or moved to another namespace, the port could report nothing. */
static void skiff_device_report_missed_event(struct ib_device *ibdev)
{
	enum ib_port_state cached;
	struct ib_port_attr attr;

	if (ib_get_cached_port_state(ibdev, SKIFF_PORT_NUM, &cached) ||
	    ib_query_port(ibdev, SKIFF_PORT_NUM, &attr) || attr.state == cached)
		return;

	skiff_device_report_event(&to_skiff_device(ibdev)->port,
				  attr.state == IB_PORT_ACTIVE ? IB_EVENT_PORT_ACTIVE :
								 IB_EVENT_PORT_ERR);
}

/* Runs before udev hears of the device, and again after each move to another namespace. */
static int skiff_device_enable(struct ib_device *ibdev)
{
	struct device *nic_device = to_skiff_device(ibdev)->nic_device;

	skiff_device_report_missed_event(ibdev);
	if (!nic_device || nic_device == ibdev->dev.parent)
		return 0;

	/* It cannot be our parent, but is what programs are looking for. */
	sysfs_remove_link(&ibdev->dev.kobj, "device");
	return sysfs_create_link(&ibdev->dev.kobj, &nic_device->kobj, "device");
}

/*
 * The PCI function that the NIC is, or sits directly on as virtio's do; or NULL. No other
 * device may be our parent: net/smc/smc_ib.c reads any parent as a struct pci_dev.
 */
static struct device *skiff_device_pci_function(struct device *nic_device)
{
	if (nic_device && !dev_is_pci(nic_device))
		nic_device = nic_device->parent;
	return nic_device && dev_is_pci(nic_device) ? nic_device : NULL;
}

/* DEVTYPE, by which our udev rule knows the device. */
static const struct device_type skiff_device_type = {
	.name = "skiff",
};

static const struct skiff_link_calls link_calls = {
	.receive = skiff_engine_receive,
	.receive_multicast = skiff_mcast_receive,
	.receive_whole = skiff_engine_receive_whole,
	.end_batch = skiff_engine_end_batch,
	.event = skiff_device_report_event,
	.remove = skiff_device_remove_soon,
};

static int skiff_device_set_up(struct skiff_device *dev, const char *name, struct net_device *ndev)
{
	struct ib_device *ibdev = &dev->port.ibdev;
	int err;

	ib_set_device_ops(ibdev, dev->port.ops->device_ops);
	if (IS_ENABLED(CONFIG_RDMA_SKIFF_IB) && dev->port.ops == &skiff_ib_ops)
		ib_set_device_ops(ibdev, &skiff_teardown_verbs);
	skiff_verbs_install(ibdev);
	ib_mark_name_assigned_by_user(ibdev);
	err = skiff_rxe_pin();
	if (err)
		return err;

	err = skiff_device_init(dev);
	if (err)
		goto unpin;

	err = dev->port.ops->open(&dev->port, ndev);
	if (err)
		goto destroy;

	dev->nic_device = ndev->dev.parent;
	ibdev->dev.parent = ibdev->dev.parent ?: skiff_device_pci_function(dev->nic_device);
	ibdev->dev.type = &skiff_device_type;
	ibdev->ops.device_group = &skiff_sysfs_group;
	ibdev->ops.enable_driver = skiff_device_enable;
	ibdev->ops.dealloc_driver = skiff_device_release_link;
	return ib_register_device(ibdev, name, NULL);

destroy:
	skiff_device_destroy(dev);
unpin:
	skiff_rxe_unpin();
	return err;
}

static int skiff_device_add_link(const char *name, struct net_device *ndev,
				 const struct skiff_link_ops *ops, unsigned int flags)
{
	struct skiff_device *dev;
	int err;

	dev = ib_alloc_device_with_net(skiff_device, port.ibdev, dev_net(ndev));
	if (!dev)
		return -ENOMEM;

	dev->port.ops = ops;
	dev->port.tls = flags & ADD_TLS;
	dev->port.calls = &link_calls;
	dev->as_rxe = flags & ADD_AS_RXE;
	skiff_inject_init(dev);
	INIT_LIST_HEAD(&dev->node);
	INIT_WORK(&dev->remove_work, skiff_device_remove_work);
	get_device(&dev->port.ibdev.dev);

	guard(mutex)(&skiff_devices_lock);
	err = skiff_device_set_up(dev, name, ndev);
	if (err) {
		ib_dealloc_device(&dev->port.ibdev);
		skiff_device_remove_soon(&dev->port);
		return err;
	}

	list_add(&dev->node, &skiff_devices);
	return 0;
}

static int skiff_device_add_roce(const char *name, struct net_device *ndev)
{
	return skiff_device_add_link(name, ndev, &skiff_roce_ops, 0);
}

static int skiff_device_add_as_rxe(const char *name, struct net_device *ndev)
{
	return skiff_device_add_link(name, ndev, &skiff_roce_ops, ADD_AS_RXE);
}

static void skiff_devices_remove_as_rxe(void)
{
	struct skiff_device *dev;

	scoped_guard(mutex, &skiff_devices_lock)
		list_for_each_entry(dev, &skiff_devices, node)
			if (dev->as_rxe)
				skiff_device_remove_soon(&dev->port);

	flush_workqueue(skiff_slow_wq);
}

const struct skiff_as_rxe_ops skiff_as_rxe = {
	.attach = skiff_rxe_exempt,
	.add_link = skiff_device_add_as_rxe,
	.remove_links = skiff_devices_remove_as_rxe,
};
EXPORT_SYMBOL_GPL(skiff_as_rxe);

#ifdef CONFIG_RDMA_SKIFF_IB
static int skiff_device_add_ib(const char *name, struct net_device *ndev)
{
	return skiff_device_add_link(name, ndev, &skiff_ib_ops, 0);
}

static int __init skiff_infiniband_init(void)
{
	int err = skiff_ib_init();

	if (err)
		return err;

	err = skiff_teardown_init();
	if (err)
		skiff_ib_exit();
	return err;
}

static void skiff_infiniband_exit(void)
{
	skiff_teardown_exit();
	skiff_ib_exit();
}

MODULE_ALIAS_RDMA_LINK("skiff_ib");
#else
static int __init skiff_infiniband_init(void) { return 0; }
static void skiff_infiniband_exit(void) { }
#endif

#ifdef CONFIG_RDMA_SKIFF_TCP
static int skiff_device_add_tcp(const char *name, struct net_device *ndev)
{
	return skiff_device_add_link(name, ndev, &skiff_tcp_ops, 0);
}

static int skiff_device_add_tls(const char *name, struct net_device *ndev)
{
	return skiff_device_add_link(name, ndev, &skiff_tcp_ops, ADD_TLS);
}

MODULE_ALIAS_RDMA_LINK("skiff_tcp");
MODULE_ALIAS_RDMA_LINK("skiff_tls");
#endif

static struct rdma_link_ops link_types[] = {
	{ .type = "skiff", .newlink = skiff_device_add_roce },
#ifdef CONFIG_RDMA_SKIFF_IB
	{ .type = "skiff_ib", .newlink = skiff_device_add_ib },
#endif
#ifdef CONFIG_RDMA_SKIFF_TCP
	{ .type = "skiff_tcp", .newlink = skiff_device_add_tcp },
	{ .type = "skiff_tls", .newlink = skiff_device_add_tls },
#endif
};

static int __init skiff_init(void)
{
	unsigned int i;
	int err;

	skiff_opcodes_init();
	err = skiff_icrc_init();
	if (err)
		return err;

	err = skiff_output_module_init();
	if (err)
		goto exit_icrc;

	err = skiff_qp_module_init();
	if (err)
		goto exit_output;

	err = skiff_work_init();
	if (err)
		goto exit_qp;

	err = skiff_nic_init();
	if (err)
		goto exit_work;

	err = skiff_tcp_init();
	if (err)
		goto exit_nic;

	err = skiff_infiniband_init();
	if (err)
		goto exit_tcp;

	err = genl_register_family(&skiff_diag_family);
	if (err)
		goto exit_infiniband;

	err = skiff_rxe_pin_init();
	if (err)
		goto exit_netlink;

	for (i = 0; i < ARRAY_SIZE(link_types); i++)
		rdma_link_register(&link_types[i]);
	return 0;

exit_netlink:
	genl_unregister_family(&skiff_diag_family);
exit_infiniband:
	skiff_infiniband_exit();
exit_tcp:
	skiff_tcp_exit();
exit_nic:
	skiff_nic_exit();
exit_work:
	skiff_work_exit();
exit_qp:
	skiff_qp_module_exit();
exit_output:
	skiff_output_module_exit();
exit_icrc:
	skiff_icrc_exit();
	return err;
}

static void __exit skiff_exit(void)
{
	struct skiff_device *dev;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(link_types); i++)
		rdma_link_unregister(&link_types[i]);

	scoped_guard(mutex, &skiff_devices_lock)
		list_for_each_entry(dev, &skiff_devices, node)
			skiff_device_remove_soon(&dev->port);

	flush_workqueue(skiff_slow_wq);
	skiff_rxe_pin_exit();
	genl_unregister_family(&skiff_diag_family);
	skiff_infiniband_exit();
	skiff_tcp_exit();
	skiff_nic_exit();
	skiff_work_exit();
	skiff_qp_module_exit();
	skiff_output_module_exit();
	skiff_scratch_exit();
	skiff_icrc_exit();
}

/* Built in, this must come after the RDMA core and the network stack. */
late_initcall(skiff_init);
module_exit(skiff_exit);

MODULE_DESCRIPTION("RDMA over any Ethernet NIC");
MODULE_LICENSE("GPL");
MODULE_ALIAS_RDMA_LINK("skiff");
