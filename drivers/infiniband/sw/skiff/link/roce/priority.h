/* SPDX-License-Identifier: GPL-2.0 */
/* The SL as an Ethernet priority. */
#ifndef SKIFF_LINK_ROCE_PRIORITY_H
#define SKIFF_LINK_ROCE_PRIORITY_H

#include <linux/netfilter.h>

#include "link/nic.h"

/* A port's hook on its NIC. @lock covers the fields after it, and nests in RTNL. */
struct skiff_priority {
	/* private: */
	struct skiff_nic *nic;
	struct mutex lock; /* a verb takes it with its QP locked, so it cannot be RTNL */
#ifdef CONFIG_NETFILTER_EGRESS
	struct nf_hook_ops hook;
#endif
	bool hooked;
	bool stopped;			/* the NIC is leaving, or the link is */
};

void skiff_priority_init(struct skiff_priority *priority, struct skiff_nic *nic);
void skiff_priority_stop(struct skiff_priority *priority);
s8 skiff_priority_choose(struct net_device *ndev, u8 sl, u8 traffic_class);
int skiff_priority_prepare(struct skiff_priority *priority, s8 chosen);

#endif /* SKIFF_LINK_ROCE_PRIORITY_H */
