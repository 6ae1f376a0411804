/* SPDX-License-Identifier: GPL-2.0 */
/* The RoCEv2 link. */
#ifndef SKIFF_LINK_ROCE_H
#define SKIFF_LINK_ROCE_H

#include "link/nic.h"
#include "link/packet/udp.h"
#include "link/roce/gid.h"
#include "link/roce/groups.h"
#include "link/roce/priority.h"

/**
 * struct skiff_roce - a RoCE port's side of the link. A TCP link's port is one too.
 * @nic: the NIC
 * @udp: the sockets of its namespace; NULL on a TCP link
 * @gids: its addresses
 * @groups: its multicast memberships
 * @priority: what puts the SL in a VLAN tag
 * @checksum: send UDP checksums, without which there are no trains
 */
struct skiff_roce {
	struct skiff_nic nic;
	struct skiff_udp *udp;
	struct skiff_gid_table gids;
	struct skiff_groups groups;
	struct skiff_priority priority;
	bool checksum;
};

static inline bool skiff_roce_has_ipv6(const struct skiff_roce *roce)
{
	return roce->udp ? skiff_udp_has_ipv6(roce->udp) : ipv6_mod_enabled();
}

extern const struct ib_device_ops skiff_roce_device_ops;
extern const struct skiff_link_ops skiff_roce_ops;

int skiff_roce_attach(struct skiff_port *port, struct net_device *ndev);
void skiff_roce_detach(struct skiff_roce *roce);
void skiff_roce_set_checksum(struct skiff_port *port, bool checksum);
void skiff_roce_nic_changed(struct skiff_nic *nic);

/* For struct skiff_link_ops. */
void skiff_roce_close(struct skiff_port *port);
int skiff_roce_resolve(struct skiff_port *port, const struct rdma_ah_attr *attr, u64 netns,
		       struct skiff_address *address, struct skiff_cause *why);
bool skiff_roce_reverse(struct skiff_port *port, const struct skiff_path *path,
			struct skiff_address *back);
bool skiff_roce_serves(struct skiff_port *port, u64 netns, u64 user_netns);
void skiff_roce_describe_whole(const struct skiff_address *from, u32 len, bool user,
			       struct ib_wc *wc, union rdma_network_hdr *grh);

#endif /* SKIFF_LINK_ROCE_H */
