// SPDX-License-Identifier: GPL-2.0
/* The state of a RoCE port, which is its NIC's, and the verbs that report it. */
#include <linux/ethtool.h>
#include <linux/rtnetlink.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_sysfs.h>

#include "base/limits.h"
#include "link/roce/roce.h"

static struct skiff_roce *to_skiff_roce(struct ib_device *ibdev)
{
	return to_skiff_port(ibdev)->link;
}

static enum ib_mtu roce_active_mtu(const struct skiff_nic *nic)
{
	if (skiff_port_is_stream(nic->port))
		return IB_MTU_4096;
	return iboe_get_mtu(READ_ONCE(nic->ndev->mtu)) ?: IB_MTU_256;
}

/**
 * skiff_roce_nic_changed() - follow the NIC's carrier and MTU
 * @nic: the port's
 *
 * Context: under RTNL.
 */
void skiff_roce_nic_changed(struct skiff_nic *nic)
{
	struct skiff_port *port = nic->port;
	bool active = skiff_nic_is_up(nic);

	WRITE_ONCE(port->mtu, ib_mtu_enum_to_int(roce_active_mtu(nic)));
	if (active == !port->down)
		return;

	WRITE_ONCE(port->down, !active);
	if (!active)
		skiff_count(port, SKIFF_LINK_DOWNS);
	port->calls->event(port, active ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR);
}

/* ib_get_eth_speed() logs a warning each time that it is asked about a NIC without one. */
static bool roce_nic_has_speed(struct net_device *ndev)
{
	struct ethtool_link_ksettings settings;
	bool has_speed;

	rtnl_lock();
	has_speed = ndev->reg_state == NETREG_REGISTERED &&
		    !__ethtool_get_link_ksettings(ndev, &settings);
	rtnl_unlock();
	return has_speed;
}

static int roce_query_port(struct ib_device *ibdev, u32 port_num, struct ib_port_attr *attr)
{
	struct skiff_port *port = to_skiff_port(ibdev);
	const struct skiff_nic *nic = &to_skiff_roce(ibdev)->nic;

	if (skiff_nic_is_up(nic)) {
		attr->state = IB_PORT_ACTIVE;
		attr->phys_state = IB_PORT_PHYS_STATE_LINK_UP;
	} else {
		attr->state = IB_PORT_DOWN;
		attr->phys_state = netif_running(nic->ndev) ? IB_PORT_PHYS_STATE_POLLING :
							      IB_PORT_PHYS_STATE_DISABLED;
	}
	attr->max_mtu = IB_MTU_4096;
	attr->active_mtu = roce_active_mtu(nic);
	attr->phys_mtu = READ_ONCE(nic->ndev->mtu);
	attr->gid_tbl_len = SKIFF_GID_TABLE_LEN;
	attr->pkey_tbl_len = port->pkey_count;
	attr->ip_gids = true;
	attr->port_cap_flags = IB_PORT_CM_SUP;
	attr->max_msg_sz = SKIFF_MAX_MESSAGE;
	attr->max_vl_num = 1;
	attr->bad_pkey_cntr = skiff_counters_read(port->counters, SKIFF_RX_BAD_PKEY);
	attr->qkey_viol_cntr = skiff_counters_read(port->counters, SKIFF_RX_BAD_QKEY);

	if (!roce_nic_has_speed(nic->ndev) ||
	    ib_get_eth_speed(ibdev, port_num, &attr->active_speed, &attr->active_width)) {
		attr->active_speed = IB_SPEED_SDR;
		attr->active_width = IB_WIDTH_1X;
	}
	return 0;
}

static int roce_get_port_immutable(struct ib_device *ibdev, u32 port_num,
				   struct ib_port_immutable *immutable)
{
	immutable->core_cap_flags = RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP;
	immutable->gid_tbl_len = SKIFF_GID_TABLE_LEN;
	immutable->pkey_tbl_len = to_skiff_port(ibdev)->pkey_count;
	immutable->max_mad_size = IB_MGMT_MAD_SIZE;
	return 0;
}

static enum rdma_link_layer roce_get_link_layer(struct ib_device *ibdev, u32 port_num)
{
	return IB_LINK_LAYER_ETHERNET;
}

static struct net_device *roce_get_netdev(struct ib_device *ibdev, u32 port_num)
{
	struct net_device *ndev = to_skiff_roce(ibdev)->nic.ndev;

	dev_hold(ndev);
	return ndev;
}

/**
 * skiff_roce_set_checksum() - turn UDP checksums on or off, and trains with them
 * @port: a RoCE link's
 * @checksum: which
 *
 * Context: any.
 */
void skiff_roce_set_checksum(struct skiff_port *port, bool checksum)
{
	struct skiff_roce *roce = port->link;

	WRITE_ONCE(port->train_packets, checksum ? SKIFF_TRAIN_PACKETS : 1);
	WRITE_ONCE(roce->checksum, checksum);
}

/*
 * ports/1/counters, which monitoring tools expect of every RDMA device. The core makes
 * that directory only for a port with a PMA, which it would then also let any peer ask.
 * These files have the same names and units, and all have 64 bits.
 */
#define ROCE_COUNTER(name, counter)							\
static ssize_t name##_show(struct ib_device *ibdev, u32 port_num,			\
			   struct ib_port_attribute *attr, char *buf)			\
{											\
	return sysfs_emit(buf, "%llu\n",						\
			  skiff_counters_read_pma(to_skiff_port(ibdev)->counters, counter)); \
}											\
static IB_PORT_ATTR_RO(name)

ROCE_COUNTER(link_downed, SKIFF_PMA_LINK_DOWNED);
ROCE_COUNTER(port_rcv_errors, SKIFF_PMA_RCV_ERRORS);
ROCE_COUNTER(port_rcv_constraint_errors, SKIFF_PMA_RCV_CONSTRAINT);
ROCE_COUNTER(port_xmit_discards, SKIFF_PMA_XMIT_DISCARDS);
ROCE_COUNTER(port_xmit_data, SKIFF_PMA_XMIT_WORDS);
ROCE_COUNTER(port_rcv_data, SKIFF_PMA_RCV_WORDS);
ROCE_COUNTER(port_xmit_packets, SKIFF_PMA_XMIT_PACKETS);
ROCE_COUNTER(port_rcv_packets, SKIFF_PMA_RCV_PACKETS);
ROCE_COUNTER(unicast_xmit_packets, SKIFF_PMA_XMIT_UNICAST);
ROCE_COUNTER(unicast_rcv_packets, SKIFF_PMA_RCV_UNICAST);
ROCE_COUNTER(multicast_xmit_packets, SKIFF_PMA_XMIT_MULTICAST);
ROCE_COUNTER(multicast_rcv_packets, SKIFF_PMA_RCV_MULTICAST);

static struct attribute *roce_counters_attrs[] = {
	&ib_port_attr_link_downed.attr,
	&ib_port_attr_port_rcv_errors.attr,
	&ib_port_attr_port_rcv_constraint_errors.attr,
	&ib_port_attr_port_xmit_discards.attr,
	&ib_port_attr_port_xmit_data.attr,
	&ib_port_attr_port_rcv_data.attr,
	&ib_port_attr_port_xmit_packets.attr,
	&ib_port_attr_port_rcv_packets.attr,
	&ib_port_attr_unicast_xmit_packets.attr,
	&ib_port_attr_unicast_rcv_packets.attr,
	&ib_port_attr_multicast_xmit_packets.attr,
	&ib_port_attr_multicast_rcv_packets.attr,
	NULL
};

static const struct attribute_group roce_counters_group = {
	.name = "counters",
	.attrs = roce_counters_attrs,
};

static const struct attribute_group *roce_port_groups[] = {
	&roce_counters_group,
	NULL
};

const struct ib_device_ops skiff_roce_device_ops = {
	.port_groups = roce_port_groups,
	.add_gid = skiff_gid_add,
	.del_gid = skiff_gid_del,
	.get_link_layer = roce_get_link_layer,
	.get_netdev = roce_get_netdev,
	.get_port_immutable = roce_get_port_immutable,
	.query_port = roce_query_port,
};
