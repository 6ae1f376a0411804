/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An InfiniBand port whose packets travel in UDP.
 *
 * Its cable leads to one neighbour, a peer or a switch, and subnet management
 * goes only that way. The neighbour names the fabric's other members, and all
 * other packets go straight to those.
 *
 * One mutex covers the control state. Packets never take it: they find members
 * under RCU, and leave control messages for the cable's work.
 */
#ifndef SKIFF_IB_PORT_H
#define SKIFF_IB_PORT_H

#include <linux/mutex.h>

#include "link/ib/cable.h"
#include "link/ib/cell.h"
#include "link/ib/fabric.h"
#include "link/ib/meter.h"
#include "link/ib/subnet.h"
#include "link/nic.h"
#include "link/udp.h"

/**
 * struct skiff_ib - an InfiniBand port's side of the link
 * @port: the side that the transport sees
 * @nic: the NIC
 * @ifindex: the NIC's, as it was on attaching
 * @udp: the sockets of its namespace
 * @node: in the table of all
 * @looped: trains that the port has sent to itself
 * @loop_work: delivers them
 * @cells: trains that are being put together
 * @lock: covers what follows
 * @subnet: what the subnet manager has set
 * @cable: the way to the neighbour
 * @cleared: what each meter stood at when it was last cleared
 * @fabric: the other ports
 */
struct skiff_ib {
	struct skiff_port *port;
	struct skiff_nic nic;
	int ifindex;
	struct skiff_udp *udp;
	struct hlist_node node;
	struct sk_buff_head looped;
	struct work_struct loop_work;
	struct skiff_ib_cells cells;

	struct mutex lock; /* see above */
	struct skiff_ib_subnet subnet;
	struct skiff_ib_cable cable;
	u64 cleared[SKIFF_IB_METERS];
	struct skiff_ib_fabric fabric;
};

#define SKIFF_IB_HEADER(kind) { .version = SKIFF_IB_VERSION, .type = SKIFF_IB_##kind }

extern const struct ib_device_ops skiff_ib_device_ops;

static inline void skiff_ib_event(struct skiff_ib *ib, enum ib_event_type type)
{
	ib->port->calls->event(ib->port, type);
}

static inline bool skiff_ib_owns_lid(const struct skiff_ib *ib, u16 lid)
{
	return skiff_ib_lid_matches(lid, READ_ONCE(ib->subnet.lid), READ_ONCE(ib->subnet.lmc));
}

static inline bool skiff_ib_carries_data(const struct skiff_ib *ib)
{
	return READ_ONCE(ib->subnet.state) >= IB_PORT_ARMED;
}

#endif /* SKIFF_IB_PORT_H */
