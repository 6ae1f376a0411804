/* SPDX-License-Identifier: GPL-2.0 */
/* The one way from a key to memory. */
#ifndef SKIFF_MEM_ACCESS_H
#define SKIFF_MEM_ACCESS_H

#include <linux/uio.h>

#include "mem/mw.h"
#include "mem/odp.h"

/**
 * struct skiff_sgl - memory that a request names, and what it wants to do there
 * @sge: its parts, each with a local or a remote key
 * @count: how many
 * @access: the right that it needs
 * @pd: in whose name
 * @receive: it need only be good as far as it is filled. perftest's SRQs rely on that.
 */
struct skiff_sgl {
	const struct ib_sge *sge;
	u32 count;
	u32 access;
	const struct ib_pd *pd;
	bool receive;
};

/*
 * A hold on the key that was used last, so that one lookup and one lock serve a whole
 * train. All calls need bottom halves off, and one RCU section for all of its life.
 */
struct skiff_cursor {
	/* private: */
	struct skiff_device *dev;
	u64 qp_serial;
	struct skiff_fault *fault;
	struct skiff_cause *why;
	const struct skiff_rights *rights;	/* NULL if no key is held */
	struct skiff_mr *mr;			/* locked for reading if rights; else a hint */
	struct skiff_mw *mw;			/* likewise, if the key is an MW's */
	struct bio_vec piece;			/* the memory that was found last */
	u64 position;				/* where in the MR that starts */
	bool writable;				/* it was found for writing */
	struct skiff_cursor *source;		/* holds the bytes that are being placed; or NULL */
	bool contended;				/* a lock could not be had beside that one's */
};

enum skiff_atomic_op {
	SKIFF_COMPARE_SWAP,
	SKIFF_FETCH_ADD,
	SKIFF_STORE,
};

/*
 * @qp_serial is the identity of the QP that asks, @fault where it notes a missing page, and @why
 * where it notes the reason for refusing an access.
 */
static inline void skiff_cursor_init(struct skiff_cursor *cursor, struct skiff_device *dev,
				     u64 qp_serial, struct skiff_fault *fault,
				     struct skiff_cause *why)
{
	cursor->dev = dev;
	cursor->qp_serial = qp_serial;
	cursor->fault = fault;
	cursor->why = why;
	cursor->rights = NULL;
	cursor->mr = NULL;
	cursor->source = NULL;
	cursor->contended = false;
}

/*
 * What is to be placed is in an MR that @source holds. An access that would have to wait for
 * a lock, or that overlaps those bytes, then fails with -EAGAIN. An invalidation releases @source.
 */
static inline void skiff_cursor_copy_from(struct skiff_cursor *cursor, struct skiff_cursor *source)
{
	cursor->source = source;
	cursor->contended = false;
}

/* Why a check has failed. */
static inline int skiff_cursor_error(const struct skiff_cursor *cursor)
{
	return cursor->contended ? -EAGAIN : -EFAULT;
}

static inline void skiff_cursor_release(struct skiff_cursor *cursor)
{
	if (!cursor->rights)
		return;

	if (cursor->mr)
		skiff_read_unlock(&cursor->mr->lock);
	if (cursor->mw)
		skiff_read_unlock(&cursor->mw->lock);
	cursor->rights = NULL;
}

/* After skiff_mem_map(): the MR, if its pages may be sent without a copy; else NULL. */
static inline struct skiff_mr *skiff_cursor_stable_mr(const struct skiff_cursor *cursor)
{
	return cursor->mr->ops->stable ? cursor->mr : NULL;
}

/* After a check that has passed: may the bytes of a message be placed there in any order? */
static inline bool skiff_cursor_is_relaxed(const struct skiff_cursor *cursor)
{
	return cursor->mr->rights.access & IB_ACCESS_RELAXED_ORDERING;
}

bool skiff_mem_allows_sge(struct skiff_cursor *cursor, const struct skiff_sgl *sgl);
bool skiff_mem_allows(struct skiff_cursor *cursor, const struct skiff_sgl *sgl, u32 offset,
		      u32 len);
int skiff_mem_map(struct skiff_cursor *cursor, const struct skiff_sgl *sgl, u32 offset, u32 len,
		  struct kvec *pieces, u32 max_pieces);
int skiff_mem_write(struct skiff_cursor *cursor, const struct skiff_sgl *sgl, u32 offset,
		    const struct kvec *from, u32 len);
int skiff_mem_atomic(struct skiff_cursor *cursor, const struct skiff_sgl *sgl,
		     enum skiff_atomic_op op, u64 operand, u64 compare, u64 *original);
bool skiff_mem_invalidate(struct skiff_cursor *cursor, const struct ib_pd *pd, u32 key);

#endif /* SKIFF_MEM_ACCESS_H */
