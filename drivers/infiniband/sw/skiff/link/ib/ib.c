// SPDX-License-Identifier: GPL-2.0
/* The InfiniBand link: making a port, taking it away, and the verbs that differ on it. */
#include <linux/if_arp.h>
#include <linux/if_vlan.h>
#include <linux/pci.h>
#include <linux/unaligned.h>
#include <net/addrconf.h>
#include <net/genetlink.h>

#include "link/ib/ib.h"
#include "link/ib/packet.h"
#include "link/ib/port.h"
#include "link/ib/sa.h"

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

static void ib_link_nic_changed(struct skiff_nic *nic)
{
	skiff_ib_cable_kick(container_of(nic, struct skiff_ib, nic));
}

/* The MAC address, around two bytes that tell it from a RoCE link's and its VLANs'. */
static __be64 ib_link_make_guid(const struct net_device *ndev)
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

static void ib_link_init_port(struct skiff_port *port, struct net_device *ndev)
{
	port->ibdev.node_guid = ib_link_make_guid(ndev);
	port->ibdev.dev.parent = &ib_parent.dev;
	port->mtu = ib_mtu_enum_to_int(IB_MTU_4096);
	port->headroom = SKIFF_FLOW_HEADROOM;
	port->train_packets = SKIFF_TRAIN_PACKETS;
	port->train_bytes = TRAIN_BYTES;
	port->pkey_count = SKIFF_MAX_PKEYS;
	port->pkeys[0] = IB_DEFAULT_PKEY_FULL;
}

static int ib_link_open(struct skiff_port *port, struct net_device *ndev)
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

	ib_link_init_port(port, ndev);
	port->link = ib;
	ib->port = port;
	ib->ifindex = ndev->ifindex;
	ib->nic.port = port;
	ib->nic.changed = ib_link_nic_changed;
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

static void ib_link_close(struct skiff_port *port)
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

/* What the software above a port can truthfully say of itself. */
#define SETTABLE_CAPABILITIES	(IB_PORT_SM | IB_PORT_SM_DISABLED | IB_PORT_CM_SUP |	\
				 IB_PORT_SNMP_TUNNEL_SUP | IB_PORT_DEVICE_MGMT_SUP |	\
				 IB_PORT_VENDOR_CLASS_SUP | IB_PORT_BOOT_MGMT_SUP)

static int ib_link_query_port(struct ib_device *ibdev, u32 port_num, struct ib_port_attr *attr)
{
	struct skiff_ib *ib = to_skiff_ib(ibdev);

	guard(mutex)(&ib->lock);
	skiff_ib_get_attr(ib, attr);
	return 0;
}

static int ib_link_modify_port(struct ib_device *ibdev, u32 port_num, int mask,
			       struct ib_port_modify *change)
{
	struct skiff_ib *ib = to_skiff_ib(ibdev);

	if (mask & ~IB_PORT_RESET_QKEY_CNTR ||
	    (change->set_port_cap_mask | change->clr_port_cap_mask) & ~SETTABLE_CAPABILITIES)
		return -EOPNOTSUPP;

	guard(mutex)(&ib->lock);
	ib->subnet.capabilities |= change->set_port_cap_mask;
	ib->subnet.capabilities &= ~change->clr_port_cap_mask;
	if (mask & IB_PORT_RESET_QKEY_CNTR)
		skiff_ib_counter_clear(ib, SKIFF_PMA_QKEY_VIOLATIONS);
	return 0;
}

static int ib_link_query_gid(struct ib_device *ibdev, u32 port_num, int index, union ib_gid *gid)
{
	if (index)
		return -EINVAL;
	gid->global.subnet_prefix = READ_ONCE(to_skiff_ib(ibdev)->subnet.gid_prefix);
	gid->global.interface_id = ibdev->node_guid;
	return 0;
}

static int ib_link_get_port_immutable(struct ib_device *ibdev, u32 port_num,
				      struct ib_port_immutable *immutable)
{
	immutable->core_cap_flags = RDMA_CORE_PORT_IBA_IB;
	immutable->gid_tbl_len = 1;
	immutable->pkey_tbl_len = SKIFF_MAX_PKEYS;
	immutable->max_mad_size = IB_MGMT_MAD_SIZE;
	return 0;
}

static const struct attribute_group *port_groups[] = {
	&skiff_sa_port_group,
	NULL
};

static const struct ib_device_ops skiff_ib_device_ops = {
	.port_groups = port_groups,
	.get_port_immutable = ib_link_get_port_immutable,
	.modify_port = ib_link_modify_port,
	.process_mad = skiff_ib_process_mad,
	.query_gid = ib_link_query_gid,
	.query_port = ib_link_query_port,
};

static void ib_link_connect(struct skiff_port *port, struct skiff_path *path)
{
	path->flow = (struct skiff_flow){};
	path->prefix_len = skiff_ib_prefix_len(path->address.global);
	path->covers_ip_id = false;
}

static void ib_link_disconnect(struct skiff_port *port, struct skiff_path *path)
{
	skiff_route_release(&path->flow.route);
}

static void ib_link_change_group(struct skiff_ib *ib, const union ib_gid *group, int change)
{
	guard(mutex)(&ib->lock);
	if (skiff_ib_fabric_change_group(ib, group, change))
		skiff_ib_cable_announce(ib);
}

static int ib_link_join(struct skiff_port *port, const union ib_gid *group)
{
	ib_link_change_group(port->link, group, 1);
	return 0;
}

static void ib_link_leave(struct skiff_port *port, const union ib_gid *group)
{
	ib_link_change_group(port->link, group, -1);
}

/* A LID belongs to no namespace. */
static bool ib_link_serves(struct skiff_port *port, u64 netns, u64 user_netns)
{
	return true;
}

static struct lock_class_key groups_class;

const struct skiff_link_ops skiff_ib_ops = {
	.name = "skiff_ib",
	.device_ops = &skiff_ib_device_ops,
	.open = ib_link_open,
	.close = ib_link_close,
	.resolve = skiff_ib_resolve,
	.join = ib_link_join,
	.leave = ib_link_leave,
	.groups_class = &groups_class,
	.connect = ib_link_connect,
	.disconnect = ib_link_disconnect,
	.reverse = skiff_ib_reverse,
	.frame = skiff_ib_frame,
	.transmit = skiff_ib_transmit,
	.seed = skiff_ib_seed,
	.from_peer = skiff_ib_from_peer,
	.sender = skiff_ib_sender,
	.serves = ib_link_serves,
	.describe = skiff_ib_describe,
	.describe_whole = skiff_ib_describe_whole,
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
	err = genl_register_family(&skiff_nl_family);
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
	genl_unregister_family(&skiff_nl_family);
	skiff_sa_exit();
	device_del(&ib_parent.dev);
	ib_parent_put();
}
