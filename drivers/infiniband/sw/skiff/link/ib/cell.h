/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_IB_CELL_H
#define SKIFF_IB_CELL_H

#include <uapi/rdma/skiff_ib.h>

#include "link/ib/span.h"
#include "link/link.h"

#define SKIFF_IB_ASSEMBLIES 64

struct skiff_ib;

/**
 * struct skiff_ib_assembly - a train that is being put together
 * @next: the header of the cell that should come next; all zero if the assembly is free
 * @skb: what has come of a packet that is not yet whole, or NULL
 * @began: jiffies
 */
struct skiff_ib_assembly {
	struct skiff_ib_cell next;
	struct sk_buff *skb;
	unsigned long began;
};

struct skiff_ib_cells {
	atomic_t next_train;
	spinlock_t lock;	/* covers the assemblies */
	struct skiff_ib_assembly assemblies[SKIFF_IB_ASSEMBLIES];
};

void skiff_ib_cells_init(struct skiff_ib *ib);
void skiff_ib_cells_exit(struct skiff_ib *ib);
void skiff_ib_cells_expire(struct skiff_ib *ib);
void skiff_ib_cells_send(struct skiff_ib *ib, struct skiff_flow *flow,
			 const struct skiff_departure *train, __be16 slid, u32 room);
struct sk_buff *skiff_ib_cells_receive(struct skiff_ib *ib, const struct skiff_ib_cell *cell,
				       struct skiff_ib_span *span);

#endif /* SKIFF_IB_CELL_H */
