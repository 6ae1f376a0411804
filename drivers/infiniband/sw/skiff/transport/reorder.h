/* SPDX-License-Identifier: GPL-2.0 */
/* Copies of packets that came before they could be used. All of it is for the QP's owner. */
#ifndef SKIFF_TRANSPORT_REORDER_H
#define SKIFF_TRANSPORT_REORDER_H

#include <linux/rbtree.h>

#include "wire/segment.h"

struct skiff_qp;

/* Zeroed, it is empty. */
struct skiff_reorder {
	/* private: */
	struct rb_root_cached packets;
};

int skiff_reorder_add(struct skiff_qp *qp, struct skiff_reorder *queue,
		      const struct skiff_segment *seg, u32 psn);
struct skiff_segment *skiff_reorder_first(const struct skiff_reorder *queue);
void skiff_reorder_pop(struct skiff_qp *qp, struct skiff_reorder *queue);
void skiff_reorder_drop_from(struct skiff_qp *qp, struct skiff_reorder *queue, u32 psn);
void skiff_reorder_purge(struct skiff_qp *qp, struct skiff_reorder *queue);

static inline bool skiff_reorder_is_empty(const struct skiff_reorder *queue)
{
	return RB_EMPTY_ROOT(&queue->packets.rb_root);
}

#endif /* SKIFF_TRANSPORT_REORDER_H */
