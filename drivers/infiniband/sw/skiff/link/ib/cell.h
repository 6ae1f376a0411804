/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_IB_CELL_H
#define SKIFF_IB_CELL_H

#include <uapi/rdma/skiff_ib.h>

#include "link/link.h"

#define SKIFF_IB_ASSEMBLIES 64

struct skiff_ib;

/**
 * struct skiff_ib_assembly - a train that is being put together
 * @skb: as long as the whole train; NULL if the assembly is free
 * @train: from its cells
 * @slid: likewise
 * @packet_len: likewise
 * @start: where the first packet begins that is neither passed on nor lost
 * @filled: where the last cell ended
 * @began: jiffies
 */
struct skiff_ib_assembly {
	struct sk_buff *skb;
	__be32 train;
	__be16 slid;
	u16 packet_len;
	u32 start;
	u32 filled;
	unsigned long began;
};

struct skiff_ib_cells {
	atomic_t next_train;
	spinlock_t lock;	/* covers the assemblies */
	struct skiff_ib_assembly assemblies[SKIFF_IB_ASSEMBLIES];
};

/* Whole packets of a train, from @offset to @end of an skb that is the caller's to free. */
struct skiff_ib_span {
	struct sk_buff *skb;
	u32 offset;
	u32 end;
	u32 stride;
};

void skiff_ib_cells_init(struct skiff_ib *ib);
void skiff_ib_cells_exit(struct skiff_ib *ib);
void skiff_ib_cells_expire(struct skiff_ib *ib);
void skiff_ib_cells_send(struct skiff_ib *ib, struct skiff_flow *flow,
			 const struct skiff_departure *train, __be16 slid, u32 room);
void skiff_ib_cell_receive(struct skiff_ib *ib, const struct skiff_ib_cell *cell,
			   const struct sk_buff *skb, u32 offset, u32 len,
			   struct skiff_ib_span *done);

#endif /* SKIFF_IB_CELL_H */
