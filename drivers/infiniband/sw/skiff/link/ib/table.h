/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_IB_TABLE_H
#define SKIFF_IB_TABLE_H

#include "link/ib/port.h"

void skiff_ib_table_add(struct skiff_ib *ib);
void skiff_ib_table_remove(struct skiff_ib *ib);
struct skiff_ib *skiff_ib_by_address(const struct net *net, const struct in6_addr *address,
				     int ifindex);
struct skiff_ib *skiff_ib_get_next(const struct net *net, u32 index);

static inline void skiff_ib_put(struct skiff_ib *ib)
{
	ib_device_put(&ib->port->ibdev);
}

#endif /* SKIFF_IB_TABLE_H */
