/* SPDX-License-Identifier: GPL-2.0 */
/* The one way from a key to memory. skiff_mem_check() decides every access. */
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
 * @piece: the memory that was found last
 * @position: where in the region @piece starts
 * @write: @piece was found for writing
 *
 * Holding on makes one lookup and one lock serve a whole train.
 */
struct skiff_cursor {
	struct skiff_qp *qp;
	const struct skiff_grant *grant;
	struct skiff_region *region;
	struct skiff_window *window;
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

bool skiff_mem_allows_key(struct skiff_cursor *cursor, u32 key, u32 access, const struct ib_pd *pd);
bool __skiff_mem_allows(struct skiff_cursor *cursor, const struct skiff_span *span, u32 offset,
			u32 len);
bool __skiff_mem_check(struct skiff_cursor *cursor, const struct skiff_span *span,
		       const struct ib_sge *sge, u64 reach);
int skiff_cursor_seek(struct skiff_cursor *cursor, u64 position, u32 length, bool write);
bool skiff_mem_invalidate(struct skiff_cursor *cursor, u32 key);

/* Does the cursor hold this key, and may its QP use that for @access? */
static __always_inline bool skiff_cursor_allows(const struct skiff_cursor *cursor, u32 key,
						u32 access, const struct ib_pd *pd)
{
	const struct skiff_grant *grant = cursor->grant;

	return grant && grant->key == key && grant->state == SKIFF_KEY_VALID && grant->pd == pd &&
	       (grant->access & access) == access &&
	       (!grant->qp_serial || grant->qp_serial == cursor->qp->serial);
}

/* Does the key that the cursor holds allow all of an SGE? */
static __always_inline bool skiff_cursor_covers(const struct skiff_cursor *cursor,
						const struct skiff_span *span,
						const struct ib_sge *sge)
{
	return skiff_cursor_allows(cursor, sge->lkey, span->access, span->pd) &&
	       skiff_grant_covers(cursor->grant, sge->addr, sge->length);
}

/* The access ends @reach bytes after the start of the SGE, or with it. */
static __always_inline bool skiff_mem_check(struct skiff_cursor *cursor,
					    const struct skiff_span *span,
					    const struct ib_sge *sge, u64 reach)
{
	return likely(skiff_cursor_covers(cursor, span, sge)) ||
	       __skiff_mem_check(cursor, span, sge, reach);
}

/* Check each SGE that has any of @len bytes from @offset on. */
static __always_inline bool skiff_mem_allows(struct skiff_cursor *cursor,
					     const struct skiff_span *span, u32 offset, u32 len)
{
	return (span->count && (u64)offset + len <= span->sge->length &&
		skiff_cursor_covers(cursor, span, span->sge)) ||
	       __skiff_mem_allows(cursor, span, offset, len);
}

/* Where a byte of an SGE that has been checked is in its region. */
static __always_inline u64 skiff_cursor_position(const struct skiff_cursor *cursor,
						 const struct ib_sge *sge, u32 offset)
{
	return cursor->grant->origin + (sge->addr - cursor->grant->iova) + offset;
}

/*
 * Small messages in a row mostly share a key and a page. If all of @len bytes are
 * in the piece that was found last, do as skiff_mem_find() would, and return true.
 */
static __always_inline bool skiff_mem_at_hand(const struct skiff_cursor *cursor,
					      const struct skiff_span *span, u32 offset, u32 len,
					      struct bio_vec *piece)
{
	bool write = span->access & SKIFF_ACCESS_WRITES;
	const struct ib_sge *sge = span->sge;
	u64 skip;

	if (!span->count || (u64)offset + len > sge->length ||
	    !skiff_cursor_covers(cursor, span, sge))
		return false;

	skip = skiff_cursor_position(cursor, sge, offset) - cursor->position;
	if (skip >= cursor->piece.bv_len || skip + len > cursor->piece.bv_len ||
	    write > cursor->write)
		return false;

	bvec_set_page(piece, cursor->piece.bv_page, len, cursor->piece.bv_offset + skip);
	return true;
}

/**
 * skiff_mem_find() - find the memory at one place in a span
 * @cursor: keeps the memory accessible until it is next used or released
 * @span: the memory of a request
 * @offset: the place
 * @len: how much is wanted; not 0
 * @piece: the result: at least a byte, and within one page
 *
 * Return: 0, -EFAULT if the access is not allowed, or -EAGAIN if the QP has to
 * wait for a page fault.
 */
static __always_inline int skiff_mem_find(struct skiff_cursor *cursor,
					  const struct skiff_span *span, u32 offset, u32 len,
					  struct bio_vec *piece)
{
	const struct ib_sge *sge = span->sge, *end = sge + span->count;
	bool write = span->access & SKIFF_ACCESS_WRITES;
	u64 position, skip;
	int err;

	while (sge != end && offset >= sge->length)
		offset -= sge++->length;
	if (unlikely(sge == end || !skiff_mem_check(cursor, span, sge, (u64)offset + len)))
		return -EFAULT;

	position = skiff_cursor_position(cursor, sge, offset);
	skip = position - cursor->position;
	if (skip >= cursor->piece.bv_len || write > cursor->write) {
		err = skiff_cursor_seek(cursor, position, sge->length - offset, write);
		if (unlikely(err))
			return err;
		skip = 0;
	}

	bvec_set_page(piece, cursor->piece.bv_page,
		      min3(len, sge->length - offset, cursor->piece.bv_len - (u32)skip),
		      cursor->piece.bv_offset + skip);
	return 0;
}

#endif /* SKIFF_MEM_ACCESS_H */
