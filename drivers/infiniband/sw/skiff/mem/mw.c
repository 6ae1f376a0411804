// SPDX-License-Identifier: GPL-2.0
/* Memory windows, of types 1 and 2B (IBA 10.6.7). */
#include <linux/random.h>

#include "mem/mw.h"

#define KEY_VARIANT	GENMASK(SKIFF_KEY_SHIFT - 1, 0)

/* The alloc_mw verb. */
int skiff_alloc_mw(struct ib_mw *ibmw, struct ib_udata *udata)
{
	struct skiff_mw *mw __free(kfree) = kzalloc(sizeof(*mw), GFP_KERNEL_ACCOUNT);
	struct skiff_pool *pool = &to_skiff_device(ibmw->device)->mws;
	u32 index;
	int err;

	if (!mw)
		return -ENOMEM;

	err = skiff_pool_reserve(pool, &index);
	if (err)
		return err;

	rwlock_init(&mw->lock.lock);
	mw->type = ibmw->type;
	mw->rights.state = SKIFF_KEY_FREE;
	mw->rights.key = index << SKIFF_KEY_SHIFT | get_random_u8();
	mw->rights.pd = ibmw->pd;
	ibmw->rkey = mw->rights.key;
	container_of(ibmw, struct skiff_mw_handle, ibmw)->mw = mw;
	skiff_pool_publish(pool, index, no_free_ptr(mw));
	return 0;
}

static void mw_unbind(struct skiff_mw *mw, enum skiff_key_state state)
{
	lockdep_assert_held_write(&mw->lock.lock);
	if (mw->mr)
		atomic_dec(&mw->mr->mw_count);
	mw->mr = NULL;
	mw->rights.state = state;
}

/* The dealloc_mw verb. */
int skiff_dealloc_mw(struct ib_mw *ibmw)
{
	struct skiff_mw *mw = container_of(ibmw, struct skiff_mw_handle, ibmw)->mw;

	scoped_guard(skiff_write, &mw->lock)
		mw_unbind(mw, SKIFF_KEY_INVALID);

	skiff_pool_remove(&to_skiff_device(ibmw->device)->mws, ibmw->rkey >> SKIFF_KEY_SHIFT);
	kfree_rcu(mw, rcu);
	return 0;
}

/**
 * skiff_mw_bind() - execute BIND_MW
 * @pd: the QP's
 * @qp_serial: the QP's identity
 * @bind: the operands
 *
 * Context: bottom halves off, under RCU, with no MR's lock held.
 * Return: false if that is not allowed. The MW then stays as it was.
 */
bool skiff_mw_bind(const struct ib_pd *pd, u64 qp_serial, const struct skiff_bind_wr *bind)
{
	struct skiff_device *dev = to_skiff_device(pd->device);
	struct skiff_mw *mw = skiff_mw_find(dev, bind->mw_key);
	u32 access = bind->access & SKIFF_ACCESS_REMOTE;
	struct skiff_rights *rights;
	struct skiff_mr *mr = NULL;

	if (!mw || bind->access & ~(SKIFF_ACCESS_REMOTE | IB_ACCESS_LOCAL_WRITE | IB_ZERO_BASED))
		return false;

	guard(skiff_write)(&mw->lock);
	rights = &mw->rights;
	if (rights->state == SKIFF_KEY_INVALID || rights->pd != pd)
		return false;
	/* Type 1 is rebound at will. Type 2 is bound to something, and then invalidated. */
	if (mw->type == IB_MW_TYPE_1 ? bind->access & IB_ZERO_BASED :
				       rights->state != SKIFF_KEY_FREE || !bind->length)
		return false;

	if (bind->length) {
		mr = skiff_mr_find(dev, bind->mr_key);
		if (!mr)
			return false;

		guard(skiff_read)(&mr->lock);
		if (!skiff_rights_allow(&mr->rights, bind->mr_key, pd, qp_serial, IB_ACCESS_MW_BIND,
					bind->iova, bind->length) ||
		    !skiff_access_is_backed(access, mr->rights.access))
			return false;
		rights->origin = skiff_rights_position(&mr->rights, bind->iova);
		/* This keeps the MR valid. */
		atomic_inc(&mr->mw_count);
	}

	mw_unbind(mw, mr ? SKIFF_KEY_VALID : SKIFF_KEY_FREE);
	mw->mr = mr;
	rights->key = (rights->key & ~KEY_VARIANT) | (bind->new_key & KEY_VARIANT);
	rights->access = access;
	rights->qp_serial = mw->type == IB_MW_TYPE_2 ? qp_serial : 0;
	rights->iova = bind->access & IB_ZERO_BASED ? 0 : bind->iova;
	rights->length = bind->length;
	return true;
}

/**
 * skiff_mw_invalidate() - execute a local or remote invalidation
 * @pd: the QP's
 * @qp_serial: the QP's identity
 * @key: a type 2 MW's
 *
 * Context: under RCU, with no MR's lock held.
 * Return: false if that is not allowed.
 */
bool skiff_mw_invalidate(const struct ib_pd *pd, u64 qp_serial, u32 key)
{
	struct skiff_mw *mw = skiff_mw_find(to_skiff_device(pd->device), key);
	const struct skiff_rights *rights;

	if (!mw || mw->type != IB_MW_TYPE_2)
		return false;

	guard(skiff_write)(&mw->lock);
	rights = &mw->rights;
	if (rights->state == SKIFF_KEY_INVALID || rights->key != key || rights->pd != pd ||
	    (rights->state == SKIFF_KEY_VALID && rights->qp_serial != qp_serial))
		return false;

	mw_unbind(mw, SKIFF_KEY_FREE);
	return true;
}
