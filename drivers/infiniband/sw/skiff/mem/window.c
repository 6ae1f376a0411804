// SPDX-License-Identifier: GPL-2.0
#include <linux/random.h>

#include "mem/window.h"

#define VARIANT	GENMASK(SKIFF_KEY_SHIFT - 1, 0)

static struct skiff_window_handle *to_handle(struct ib_mw *ibmw)
{
	return container_of(ibmw, struct skiff_window_handle, ibmw);
}

int skiff_window_create(struct ib_mw *ibmw, struct ib_udata *udata)
{
	struct skiff_window *window __free(kfree) = kzalloc(sizeof(*window), GFP_KERNEL_ACCOUNT);
	struct skiff_pool *pool = &to_skiff_device(ibmw->device)->windows;
	u32 index;
	int err;

	if (!window)
		return -ENOMEM;

	err = skiff_pool_reserve(pool, &index);
	if (err)
		return err;

	skiff_gate_init(&window->lock);
	window->type = ibmw->type;
	window->grant.state = SKIFF_KEY_FREE;
	window->grant.key = index << SKIFF_KEY_SHIFT | get_random_u8();
	window->grant.pd = ibmw->pd;
	ibmw->rkey = window->grant.key;
	to_handle(ibmw)->window = window;
	skiff_pool_publish(pool, index, no_free_ptr(window));
	return 0;
}

static void unbind(struct skiff_window *window, enum skiff_key_state state)
{
	lockdep_assert_held_write(&window->lock.lock);
	if (window->region)
		atomic_dec(&window->region->windows);
	window->region = NULL;
	window->grant.state = state;
}

int skiff_window_destroy(struct ib_mw *ibmw)
{
	struct skiff_window *window = to_handle(ibmw)->window;

	scoped_guard(skiff_writer, &window->lock)
		unbind(window, SKIFF_KEY_INVALID);

	skiff_pool_remove(&to_skiff_device(ibmw->device)->windows, ibmw->rkey >> SKIFF_KEY_SHIFT);
	kfree_rcu(window, rcu);
	return 0;
}

static bool may_bind(const struct skiff_window *window, const struct skiff_qp *qp,
		     const struct skiff_bind *bind)
{
	if (window->grant.state == SKIFF_KEY_INVALID || window->grant.pd != qp->pd ||
	    bind->access & ~(SKIFF_ACCESS_REMOTE | IB_ACCESS_LOCAL_WRITE | IB_ZERO_BASED))
		return false;

	/* Type 1 is rebound at will. Type 2 is bound to something, and then invalidated. */
	if (window->type == IB_MW_TYPE_1)
		return !(bind->access & IB_ZERO_BASED);
	return window->grant.state == SKIFF_KEY_FREE && bind->length;
}

/* Check the region and count the window in, which keeps the region valid. */
static struct skiff_region *hold_region(struct skiff_qp *qp, const struct skiff_bind *bind,
					u64 *origin)
{
	struct skiff_region *region = skiff_region_find(qp->dev, bind->region_key);
	const struct skiff_grant *grant;

	if (!region)
		return NULL;

	guard(skiff_reader)(&region->lock);
	grant = &region->grant;
	if (grant->state != SKIFF_KEY_VALID || grant->key != bind->region_key ||
	    grant->pd != qp->pd || !(grant->access & IB_ACCESS_MW_BIND) ||
	    !skiff_access_is_backed(bind->access & SKIFF_ACCESS_REMOTE, grant->access) ||
	    !skiff_grant_covers(grant, bind->iova, bind->length))
		return NULL;

	*origin = grant->origin + (bind->iova - grant->iova);
	atomic_inc(&region->windows);
	return region;
}

/* Execute BIND_MW. A failure leaves the window as it was. The caller holds no cursor. */
bool skiff_window_bind(struct skiff_qp *qp, const struct skiff_bind *bind)
{
	struct skiff_window *window = skiff_window_find(qp->dev, bind->window_key);
	struct skiff_region *region = NULL;
	struct skiff_grant *grant;
	u64 origin = 0;

	if (!window)
		return false;

	guard(skiff_writer)(&window->lock);
	if (!may_bind(window, qp, bind))
		return false;
	if (bind->length) {
		region = hold_region(qp, bind, &origin);
		if (!region)
			return false;
	}

	unbind(window, region ? SKIFF_KEY_VALID : SKIFF_KEY_FREE);
	window->region = region;
	grant = &window->grant;
	grant->key = (grant->key & ~VARIANT) | (bind->new_key & VARIANT);
	grant->access = bind->access & SKIFF_ACCESS_REMOTE;
	grant->qp_serial = window->type == IB_MW_TYPE_2 ? qp->serial : 0;
	grant->iova = bind->access & IB_ZERO_BASED ? 0 : bind->iova;
	grant->length = bind->length;
	grant->origin = origin;
	return true;
}

/* Execute a local or remote invalidation. The caller holds no cursor. */
bool skiff_window_invalidate(struct skiff_qp *qp, u32 key)
{
	struct skiff_window *window = skiff_window_find(qp->dev, key);
	const struct skiff_grant *grant;

	if (!window || window->type != IB_MW_TYPE_2)
		return false;

	guard(skiff_writer)(&window->lock);
	grant = &window->grant;
	if (grant->state == SKIFF_KEY_INVALID || grant->key != key || grant->pd != qp->pd ||
	    (grant->state == SKIFF_KEY_VALID && grant->qp_serial != qp->serial))
		return false;

	unbind(window, SKIFF_KEY_FREE);
	return true;
}
