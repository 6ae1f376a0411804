/* SPDX-License-Identifier: GPL-2.0 */
/* A RoCE port's IP multicast memberships. */
#ifndef SKIFF_LINK_ROCE_GROUPS_H
#define SKIFF_LINK_ROCE_GROUPS_H

#include "link/nic.h"

/* A group is joined on the NIC and, within a limit, on each upper. RTNL covers all of it. */
struct skiff_groups {
	/* private: */
	struct skiff_nic *nic;
	struct list_head groups;
	unsigned int count;		/* of those that are joined on the uppers too */
	struct xarray uppers;		/* by ifindex; may be out of date while @count is 0 */
	unsigned int upper_count;
};

void skiff_groups_init(struct skiff_groups *groups, struct skiff_nic *nic);
void skiff_groups_exit(struct skiff_groups *groups);
int skiff_groups_join(struct skiff_groups *groups, const struct in6_addr *address);
void skiff_groups_leave(struct skiff_groups *groups, const struct in6_addr *address);
void skiff_groups_restacked(struct skiff_groups *groups);
void skiff_groups_forget(struct skiff_groups *groups, struct net_device *ndev);

#endif /* SKIFF_LINK_ROCE_GROUPS_H */
