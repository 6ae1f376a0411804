/* SPDX-License-Identifier: GPL-2.0 */
/* The one way from a key to memory. */
#ifndef SKIFF_MEM_ACCESS_H
#define SKIFF_MEM_ACCESS_H

#include <linux/uio.h>

#include "mem/region.h"

/**
 * struct skiff_span - memory that a request names, and what it wants to do there
 * @sge: its parts, each with a local or a remote key
 * @count: how many
 * @access: the right that it needs
 * @pd: in whose name
 */
struct skiff_span {
	const struct ib_sge *sge;
	u32 count;
	u32 access;
	const struct ib_pd *pd;
};

/**
 * struct skiff_cursor - a QP's hold on the key that it used last
 * @qp: whose owner uses this, with bottom halves off and under RCU
 * @grant: what the key allows; NULL if none is held
 * @region: locked for reading, if @grant
 * @window: likewise, if the key is a window's
 * @xas: the place in the region's pages
 * @piece: the memory that was found last
 * @position: where in the region @piece starts
 * @write: @piece was found for writing
 *
 * Holding on makes one lookup, one lock and one walk serve a whole train.
 */
struct skiff_cursor {
	struct skiff_qp *qp;
	const struct skiff_grant *grant;
	struct skiff_region *region;
	struct skiff_window *window;
	struct xa_state xas;
	struct bio_vec piece;
	u64 position;
	bool write;
};

void __skiff_cursor_release(struct skiff_cursor *cursor);

static inline void skiff_cursor_release(struct skiff_cursor *cursor)
{
	if (cursor->grant)
		__skiff_cursor_release(cursor);
}

void *skiff_cursor_entry(struct skiff_cursor *cursor, unsigned long index);
bool skiff_mem_allows_key(struct skiff_cursor *cursor, u32 key, u32 access, const struct ib_pd *pd);
bool skiff_mem_allows(struct skiff_cursor *cursor, const struct skiff_span *span, u32 offset,
		      u32 len);
int skiff_mem_find(struct skiff_cursor *cursor, const struct skiff_span *span, u32 offset, u32 len,
		   struct bio_vec *piece);
bool skiff_mem_invalidate(struct skiff_cursor *cursor, u32 key);

#endif /* SKIFF_MEM_ACCESS_H */
