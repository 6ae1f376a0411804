// SPDX-License-Identifier: GPL-2.0
/*
 * ports/1/counters of a RoCE port: InfiniBand's port counters, which monitoring
 * tools expect of every RDMA device.
 *
 * The core makes that directory only for a port with a performance management agent,
 * which it would then also let any peer ask. These files have the same names and
 * units, and all have 64 bits.
 */
#include <rdma/ib_sysfs.h>

#include "link/ib/meter.h"
#include "link/roce_port.h"

#define ROCE_COUNTER(name, meter)							\
static ssize_t name##_show(struct ib_device *ibdev, u32 port_num,			\
			   struct ib_port_attribute *attr, char *buf)			\
{											\
	return sysfs_emit(buf, "%llu\n", skiff_ib_meter_total(to_skiff_port(ibdev), meter)); \
}											\
static IB_PORT_ATTR_RO(name)

ROCE_COUNTER(link_downed, SKIFF_IB_LINK_DOWNED);
ROCE_COUNTER(port_rcv_errors, SKIFF_IB_RCV_ERRORS);
ROCE_COUNTER(port_rcv_constraint_errors, SKIFF_IB_RCV_CONSTRAINT);
ROCE_COUNTER(port_xmit_discards, SKIFF_IB_XMIT_DISCARDS);
ROCE_COUNTER(port_xmit_data, SKIFF_IB_XMIT_WORDS);
ROCE_COUNTER(port_rcv_data, SKIFF_IB_RCV_WORDS);
ROCE_COUNTER(port_xmit_packets, SKIFF_IB_XMIT_PACKETS);
ROCE_COUNTER(port_rcv_packets, SKIFF_IB_RCV_PACKETS);
ROCE_COUNTER(unicast_xmit_packets, SKIFF_IB_XMIT_UNICAST);
ROCE_COUNTER(unicast_rcv_packets, SKIFF_IB_RCV_UNICAST);
ROCE_COUNTER(multicast_xmit_packets, SKIFF_IB_XMIT_MULTICAST);
ROCE_COUNTER(multicast_rcv_packets, SKIFF_IB_RCV_MULTICAST);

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

const struct attribute_group skiff_roce_counters_group = {
	.name = "counters",
	.attrs = roce_counters_attrs,
};
