/* SPDX-License-Identifier: GPL-2.0 */
/* The SL as an Ethernet priority. */
#ifndef SKIFF_LINK_ROCE_PRIORITY_H
#define SKIFF_LINK_ROCE_PRIORITY_H

#include <linux/netfilter.h>

#include "link/nic.h"

/* A port's hook on its NIC. RTNL covers the last three fields. */
struct skiff_priority {
	/* private: */
	struct skiff_nic *nic;
	struct work_struct work;	/* registers the hook */
#ifdef CONFIG_NETFILTER_EGRESS
	struct nf_hook_ops hook;
#endif
	bool hooked;
	bool stopped;			/* the NIC is leaving, or the link is */
};

void skiff_priority_init(struct skiff_priority *priority, struct skiff_nic *nic);
void skiff_priority_stop(struct skiff_priority *priority);
void skiff_priority_exit(struct skiff_priority *priority);
s8 skiff_priority_choose(struct skiff_priority *priority, struct net_device *ndev, u8 sl,
			 u8 traffic_class);

#endif /* SKIFF_LINK_ROCE_PRIORITY_H */
