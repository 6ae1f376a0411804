/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_IB_CELL_H
#define SKIFF_IB_CELL_H

#include <uapi/rdma/skiff_ib.h>

#include "link/link.h"
#include "link/packet/skb.h"

#define SKIFF_IB_CELL_BUCKETS	16
#define SKIFF_IB_BUCKET_TRAINS	8

struct skiff_ib;

/* A train that is being reassembled. */
struct skiff_ib_assembly {
	/* private: */
	struct skiff_ib_cell next;	/* the header that should come next; zero if this is free */
	struct sk_buff *skb;		/* what has come of a packet that is not yet whole */
	unsigned long began;		/* jiffies */
};

/* Trains hash to buckets, so that CPUs which receive different ones seldom share a lock. */
struct skiff_ib_bucket {
	/* private: */
	spinlock_t lock;		/* covers the assemblies */
	struct skiff_ib_assembly assemblies[SKIFF_IB_BUCKET_TRAINS];
} ____cacheline_aligned_in_smp;

struct skiff_ib_cells {
	/* private: */
	atomic_t next_train;
	struct skiff_ib_bucket buckets[SKIFF_IB_CELL_BUCKETS];
};

/**
 * struct skiff_ib_iter - the datagrams that are left of an skb
 * @skb: which is the caller's to free
 * @reader: stands at @offset
 * @offset: where the next one starts
 * @end: where the last one ends
 * @stride: the length of each but the last
 */
struct skiff_ib_iter {
	struct sk_buff *skb;
	struct skiff_reader reader;
	u32 offset;
	u32 end;
	u32 stride;
};

static inline void skiff_ib_iter_init(struct skiff_ib_iter *iter, struct sk_buff *skb, u32 stride)
{
	iter->skb = skb;
	skiff_reader_init(&iter->reader, skb);
	iter->offset = 0;
	iter->end = skb->len;
	iter->stride = stride;
}

/* The length of the next datagram; 0 after the last. */
static inline u32 skiff_ib_iter_len(const struct skiff_ib_iter *iter)
{
	return min(iter->stride, iter->end - iter->offset);
}

/* Memory that cannot be read ends the walk. */
static inline void skiff_ib_iter_skip(struct skiff_ib_iter *iter, u32 len)
{
	iter->offset = skiff_reader_skip(&iter->reader, len) ? iter->offset + len : iter->end;
}

static inline void skiff_ib_iter_step(struct skiff_ib_iter *iter)
{
	skiff_ib_iter_skip(iter, skiff_ib_iter_len(iter));
}

void skiff_ib_cells_init(struct skiff_ib *ib);
void skiff_ib_cells_exit(struct skiff_ib *ib);
void skiff_ib_cells_expire(struct skiff_ib *ib);
void skiff_ib_cells_send(struct skiff_ib *ib, struct skiff_flow *flow,
			 const struct skiff_tx_desc *train, __be16 slid, u32 room);
struct sk_buff *skiff_ib_cells_receive(struct skiff_ib *ib, const struct skiff_ib_cell *cell,
				       struct skiff_ib_iter *iter);

#endif /* SKIFF_IB_CELL_H */
