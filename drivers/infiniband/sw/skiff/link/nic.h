/* SPDX-License-Identifier: GPL-2.0 */
/* A link's hold on its NIC. */
#ifndef SKIFF_LINK_NIC_H
#define SKIFF_LINK_NIC_H

#include <linux/netdevice.h>

#include "link/link.h"

/**
 * struct skiff_nic - the NIC beneath one port
 * @port: set by the link
 * @changed: set by the link. Runs under RTNL, once on attaching and whenever
 *	the carrier or the MTU may have changed.
 * @leaving: set by the link, or NULL. Runs under RTNL, before the NIC leaves.
 * @restacked: set by the link, or NULL. Runs under RTNL when an interface of the NIC's
 *	namespace is @leaving it; or, with NULL, when one has come or has been stacked anew.
 * @ndev: the NIC, held until detached
 * @net: its namespace on attaching, which outlives the attachment
 * @tracker: for the hold on @ndev
 * @node: in the list of all, under RTNL
 *
 * When the NIC leaves its namespace or the system, the device is removed.
 */
struct skiff_nic {
	struct skiff_port *port;
	void (*changed)(struct skiff_nic *nic);
	void (*leaving)(struct skiff_nic *nic);
	void (*restacked)(struct skiff_nic *nic, struct net_device *leaving);

	struct net_device *ndev;
	struct net *net;
	netdevice_tracker tracker;
	struct list_head node;
};

static inline bool skiff_nic_is_up(const struct skiff_nic *nic)
{
	return netif_running(nic->ndev) && netif_carrier_ok(nic->ndev) &&
	       !READ_ONCE(nic->port->unplugged);
}

int skiff_nic_attach(struct skiff_nic *nic, struct net_device *ndev);
void skiff_nic_detach(struct skiff_nic *nic);
void skiff_nic_review(struct skiff_port *port);

bool skiff_nic_is_dummy(const struct net_device *ndev);
bool skiff_nic_accepts(struct net_device *ndev, const struct in6_addr *address, int ifindex);

void skiff_net_hold(struct net *net);
void skiff_net_put(struct net *net);

int skiff_nic_init(void);
void skiff_nic_exit(void);

#endif /* SKIFF_LINK_NIC_H */
