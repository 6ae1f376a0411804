/* SPDX-License-Identifier: GPL-2.0 */
/* The RoCEv2 link. */
#ifndef SKIFF_LINK_ROCE_H
#define SKIFF_LINK_ROCE_H

#include "link/nic.h"
#include "link/packet/udp.h"
#include "link/roce/gid.h"
#include "link/roce/priority.h"

/**
 * struct skiff_roce - a RoCE port's side of the link
 * @nic: the NIC
 * @udp: the sockets of its namespace
 * @gids: its addresses
 * @priority: what puts the SL in a VLAN tag
 * @active: the state last reported, under RTNL
 * @checksum: send UDP checksums, without which there are no trains
 */
struct skiff_roce {
	struct skiff_nic nic;
	struct skiff_udp *udp;
	struct skiff_gid_table gids;
	struct skiff_priority priority;
	bool active;
	bool checksum;
};

extern const struct ib_device_ops skiff_roce_device_ops;
extern const struct skiff_link_ops skiff_roce_ops;

void skiff_roce_nic_changed(struct skiff_nic *nic);
int skiff_roce_join(struct skiff_port *port, const union ib_gid *group);
void skiff_roce_leave(struct skiff_port *port, const union ib_gid *group);

#endif /* SKIFF_LINK_ROCE_H */
