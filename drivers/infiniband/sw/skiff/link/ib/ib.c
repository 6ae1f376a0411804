// SPDX-License-Identifier: GPL-2.0
/* The InfiniBand link: making a port, and taking it away. */
#include <linux/if_arp.h>
#include <linux/if_vlan.h>
#include <linux/pci.h>
#include <linux/unaligned.h>
#include <net/addrconf.h>

#include "link/flow.h"
#include "link/ib/ib.h"
#include "link/ib/netlink.h"
#include "link/ib/packet.h"
#include "link/ib/rx.h"
#include "link/ib/table.h"
#include "link/ib/tx.h"
#include "sa/cache.h"

/* So that a train, once cut into the cells of a 1500-byte path, is still one skb. */
#define TRAIN_BYTES	64000
#define GUID_MIDDLE	0x1b00

/*
 * /sys/devices/skiff, the parent of all our InfiniBand devices. IPoIB takes for granted
 * that there is one, and makes it the parent of its interfaces too, which udev would
 * rename after a NIC's slot. net/smc/smc_ib.c reads any parent as a struct pci_dev. So
 * it is one, all zero and on no bus.
 */
static struct pci_dev ib_parent;
static DECLARE_COMPLETION(ib_parent_released);

static void nic_changed(struct skiff_nic *nic)
{
	skiff_ib_cable_kick(container_of(nic, struct skiff_ib, nic));
}

/* The MAC address, around two bytes that tell it from a RoCE link's and its VLANs'. */
static __be64 make_guid(const struct net_device *ndev)
{
	u16 middle = GUID_MIDDLE + ndev->dev_id + (is_vlan_dev(ndev) ? vlan_dev_vlan_id(ndev) : 0);
	u8 mac[ETH_ALEN], bytes[sizeof(__be64)];

	if (ndev->addr_len == ETH_ALEN && !is_zero_ether_addr(ndev->dev_addr))
		memcpy(mac, ndev->dev_addr, ETH_ALEN);
	else
		eth_random_addr(mac);
	addrconf_addr_eui48(bytes, mac);
	put_unaligned_be16(middle, bytes + 3);
	return get_unaligned((__be64 *)bytes);
}

static void init_port(struct skiff_port *port, struct net_device *ndev)
{
	port->ibdev.node_guid = make_guid(ndev);
	port->ibdev.dev.parent = &ib_parent.dev;
	port->mtu = ib_mtu_enum_to_int(IB_MTU_4096);
	port->headroom = SKIFF_FLOW_HEADROOM;
	port->train_packets = SKIFF_TRAIN_PACKETS;
	port->train_bytes = TRAIN_BYTES;
	port->pkey_count = SKIFF_MAX_PKEYS;
	port->pkeys[0] = IB_DEFAULT_PKEY_FULL;
}

static int ib_open(struct skiff_port *port, struct net_device *ndev)
{
	struct skiff_ib *ib;
	int err;

	if (ndev->type == ARPHRD_INFINIBAND) {
		netdev_err(ndev, "a skiff_ib link cannot run over IPoIB\n");
		return -EINVAL;
	}

	/* There, SMC also follows a pointer in the parent. */
	if (IS_ENABLED(CONFIG_S390) && IS_ENABLED(CONFIG_SMC))
		return -EOPNOTSUPP;

	ib = kvzalloc(sizeof(*ib), GFP_KERNEL);
	if (!ib)
		return -ENOMEM;

	init_port(port, ndev);
	port->link = ib;
	ib->port = port;
	ib->ifindex = ndev->ifindex;
	ib->nic.port = port;
	ib->nic.changed = nic_changed;
	mutex_init(&ib->lock);
	skiff_ib_subnet_init(&ib->subnet);
	skiff_ib_cells_init(ib);
	skiff_ib_cable_init(ib);
	skiff_ib_tx_init(ib);

	err = skiff_nic_attach(&ib->nic, ndev);
	if (err)
		goto free;

	ib->udp = skiff_udp_get(ib->nic.net, ib->ifindex, SKIFF_IB_HOST_PORT, skiff_ib_receive);
	err = PTR_ERR_OR_ZERO(ib->udp);
	if (err)
		goto detach;

	skiff_ib_table_add(ib);
	return 0;

detach:
	skiff_ib_cable_exit(ib);
	skiff_nic_detach(&ib->nic);
free:
	kvfree(ib);
	return err;
}

static void ib_close(struct skiff_port *port)
{
	struct skiff_ib *ib = port->link;

	skiff_ib_table_remove(ib);
	skiff_ib_cable_exit(ib);
	skiff_ib_tx_exit(ib);

	skiff_ib_cells_exit(ib);
	skiff_udp_put(ib->udp);
	skiff_nic_detach(&ib->nic);
	mutex_destroy(&ib->lock);
	kvfree(ib);
}

static struct lock_class_key groups_class;

const struct skiff_link_ops skiff_ib_ops = {
	.device_ops = &skiff_ib_device_ops,
	.open = ib_open,
	.close = ib_close,
	.resolve = skiff_ib_resolve,
	.join = skiff_ib_join,
	.leave = skiff_ib_leave,
	.groups_class = &groups_class,
	.connect = skiff_ib_connect,
	.disconnect = skiff_ib_disconnect,
	.frame = skiff_ib_frame,
	.transmit = skiff_ib_transmit,
	.seed = skiff_ib_seed,
	.from_peer = skiff_ib_from_peer,
	.serves = skiff_ib_serves,
	.describe = skiff_ib_describe,
	.group = skiff_ib_group,
};

static void ib_parent_release(struct device *parent)
{
	complete(&ib_parent_released);
}

/* A SCSI host keeps its parent until its last disk is closed. */
static void ib_parent_put(void)
{
	put_device(&ib_parent.dev);
	wait_for_completion(&ib_parent_released);
}

int __init skiff_ib_init(void)
{
	int err;

	ib_parent.dev.init_name = "skiff";
	ib_parent.dev.release = ib_parent_release;
	err = device_register(&ib_parent.dev);
	if (err)
		goto put_parent;

	err = skiff_sa_init();
	if (err)
		goto delete_parent;
	err = skiff_ib_netlink_init();
	if (err)
		goto exit_sa;
	return 0;

exit_sa:
	skiff_sa_exit();
delete_parent:
	device_del(&ib_parent.dev);
put_parent:
	ib_parent_put();
	return err;
}

/* After the last device is gone. */
void skiff_ib_exit(void)
{
	skiff_ib_netlink_exit();
	skiff_sa_exit();
	device_del(&ib_parent.dev);
	ib_parent_put();
}
