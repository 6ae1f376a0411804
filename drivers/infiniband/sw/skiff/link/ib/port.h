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
#include "link/nic.h"
#include "link/packet/udp.h"

/*
 * What the subnet manager sets, under the port's lock. The data path reads the
 * first four fields without it.
 */
struct skiff_ib_subnet {
	/* private: link/ib/ */
	enum ib_port_state state;
	u16 lid;
	u8 lmc;
	__be64 gid_prefix;

	u32 capabilities;
	u16 sm_lid;
	u8 sm_sl;
	u8 subnet_timeout;
	u8 error_thresholds;
	enum ib_mtu neighbour_mtu;

	__be64 mkey;
	u8 mkey_protection;
	u16 mkey_lease;		/* seconds, or zero for ever */
	u64 mkey_expires;	/* jiffies, or zero while the lease is not running */
};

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
 * @cleared: what each PMA counter stood at when it was last cleared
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

	struct mutex lock; /* of the control state */
	struct skiff_ib_subnet subnet;
	struct skiff_ib_cable cable;
	u64 cleared[SKIFF_PMA_COUNTERS];
	struct skiff_ib_fabric fabric;
};

#define SKIFF_IB_HEADER(kind) { .version = SKIFF_IB_VERSION, .type = SKIFF_IB_##kind }

/* port.c */
void skiff_ib_table_add(struct skiff_ib *ib);
void skiff_ib_table_remove(struct skiff_ib *ib);
struct skiff_ib *skiff_ib_by_address(const struct net *net, const struct in6_addr *address,
				     int ifindex);
struct skiff_ib *skiff_ib_get_next(const struct net *net, u32 index);
void skiff_ib_subnet_init(struct skiff_ib_subnet *subnet);
void skiff_ib_set_state(struct skiff_ib *ib, enum ib_port_state state);
void skiff_ib_get_attr(struct skiff_ib *ib, struct ib_port_attr *attr);
u64 skiff_ib_counter(struct skiff_ib *ib, enum skiff_pma_counter counter, u64 limit);
void skiff_ib_counter_clear(struct skiff_ib *ib, enum skiff_pma_counter counter);

/* mad.c */
int skiff_ib_process_mad(struct ib_device *ibdev, int flags, u32 port_num, const struct ib_wc *wc,
			 const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *out,
			 size_t *out_size, u16 *out_pkey_index);

/* netlink.c */
extern struct genl_family skiff_nl_family;

/* rx.c */
void skiff_ib_receive(struct net *net, struct sk_buff *skb, int ifindex);
void skiff_ib_receive_own(struct skiff_ib *ib, struct sk_buff *skb, u32 stride);

/* tx.c */
void skiff_ib_tx_init(struct skiff_ib *ib);
void skiff_ib_tx_exit(struct skiff_ib *ib);
void skiff_ib_transmit(struct skiff_port *port, struct skiff_path *path,
		       const struct skiff_tx_desc *train);

static inline struct skiff_ib *to_skiff_ib(struct ib_device *ibdev)
{
	return to_skiff_port(ibdev)->link;
}

/* Undo skiff_ib_get_next(). */
static inline void skiff_ib_put(struct skiff_ib *ib)
{
	ib_device_put(&ib->port->ibdev);
}

static inline void skiff_ib_event(struct skiff_ib *ib, enum ib_event_type type)
{
	ib->port->calls->event(ib->port, type);
}

static inline bool skiff_ib_owns_lid(const struct skiff_ib *ib, u16 lid)
{
	return skiff_ib_lid_matches(lid, READ_ONCE(ib->subnet.lid), READ_ONCE(ib->subnet.lmc));
}

/* @gid need not be aligned. */
static inline bool skiff_ib_owns_gid(const struct skiff_ib *ib, const void *gid)
{
	const __be64 own[] = { READ_ONCE(ib->subnet.gid_prefix), ib->port->ibdev.node_guid };

	return !memcmp(gid, own, sizeof(own));
}

static inline bool skiff_ib_carries_data(const struct skiff_ib *ib)
{
	return READ_ONCE(ib->subnet.state) >= IB_PORT_ARMED;
}

#endif /* SKIFF_IB_PORT_H */
