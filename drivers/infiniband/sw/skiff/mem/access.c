// SPDX-License-Identifier: GPL-2.0
/* The rarer parts of reaching a consumer's memory: another key, another page, a fault. */
#include "mem/access.h"
#include "mem/fast.h"
#include "mem/odp.h"
#include "mem/window.h"

void __skiff_cursor_release(struct skiff_cursor *cursor)
{
	if (cursor->region)
		skiff_gate_leave(&cursor->region->lock);
	if (cursor->window)
		skiff_gate_leave(&cursor->window->lock);
	cursor->grant = NULL;
}

/* Lock whatever has the key's index, in any state. */
static bool hold(struct skiff_cursor *cursor, u32 key)
{
	struct skiff_device *dev = cursor->qp->dev;

	skiff_cursor_release(cursor);
	if (key & SKIFF_KEY_WINDOW) {
		cursor->window = skiff_window_find(dev, key);
		if (!cursor->window)
			return false;
		skiff_gate_enter(&cursor->window->lock);
		cursor->region = cursor->window->region;
		cursor->grant = &cursor->window->grant;
	} else {
		cursor->window = NULL;
		cursor->region = skiff_region_find(dev, key);
		if (!cursor->region)
			return false;
		cursor->grant = &cursor->region->grant;
	}

	if (cursor->region)
		skiff_gate_enter(&cursor->region->lock);
	cursor->piece.bv_len = 0;
	cursor->position = 0;
	return true;
}

/* May this QP use the key for @access at all? */
bool skiff_mem_allows_key(struct skiff_cursor *cursor, u32 key, u32 access, const struct ib_pd *pd)
{
	if ((!cursor->grant || cursor->grant->key != key) && !hold(cursor, key))
		return false;
	return skiff_cursor_allows(cursor, key, access, pd);
}

/* A receive need only be good as far as it is filled: perftest's SRQ buffers rely on that. */
static bool is_receive(const struct skiff_qp *qp, const struct skiff_span *span)
{
	return qp->resp.receive && span->sge == qp->resp.receive->sge;
}

bool __skiff_mem_check(struct skiff_cursor *cursor, const struct skiff_span *span,
		       const struct ib_sge *sge, u64 reach)
{
	u32 length = is_receive(cursor->qp, span) ? min_t(u64, reach, sge->length) : sge->length;

	return skiff_mem_allows_key(cursor, sge->lkey, span->access, span->pd) &&
	       skiff_grant_covers(cursor->grant, sge->addr, length);
}

bool __skiff_mem_allows(struct skiff_cursor *cursor, const struct skiff_span *span, u32 offset,
			u32 len)
{
	u64 start = 0, end = (u64)offset + len;
	const struct ib_sge *sge;

	for (sge = span->sge; len && start < end; start += sge++->length) {
		if (sge == span->sge + span->count)
			return false;
		if (sge->length && start + sge->length > offset &&
		    !skiff_mem_check(cursor, span, sge, end - start))
			return false;
	}
	return true;
}

/* Ask for a missing page, unless that is what we did last and it could not be had. */
static int want_fault(struct skiff_cursor *cursor, u64 position, u32 length, bool write)
{
	struct skiff_fault *fault = &cursor->qp->fault;
	u32 key = cursor->region->grant.key;

	/* A receive's SGE may ask for more than there is. */
	length = min_t(u64, length, cursor->grant->length - (position - cursor->grant->origin));

	if (fault->state == SKIFF_FAULT_FAILED && fault->key == key &&
	    fault->position == position && fault->write == write) {
		WRITE_ONCE(fault->state, SKIFF_FAULT_NONE);
		return -EFAULT;
	}

	fault->odp = skiff_odp_hold(cursor->region);
	if (!fault->odp)
		return -EFAULT;

	fault->write = write;
	fault->key = key;
	fault->length = length;
	fault->position = position;
	WRITE_ONCE(fault->state, SKIFF_FAULT_WANTED);
	return -EAGAIN;
}

/* Make the cursor's piece start at @position. A fault would ask for @length bytes. */
int skiff_cursor_seek(struct skiff_cursor *cursor, u64 position, u32 length, bool write)
{
	int err = cursor->region->ops->find(cursor->region, position, write, &cursor->piece);

	if (unlikely(err))
		return err == -EAGAIN ? want_fault(cursor, position, length, write) : err;

	cursor->position = position;
	cursor->write = write;
	return 0;
}

/* Once this returns true, no request reaches memory through the key. */
bool skiff_mem_invalidate(struct skiff_cursor *cursor, u32 key)
{
	skiff_cursor_release(cursor);
	return key & SKIFF_KEY_WINDOW ? skiff_window_invalidate(cursor->qp, key) :
					skiff_fast_invalidate(cursor->qp, key);
}
