// SPDX-License-Identifier: GPL-2.0
/* Memory windows, of types 1 and 2B (IBA 10.6.7). */
#include <linux/random.h>

#include "mem/mw.h"

#define KEY_VARIANT	GENMASK(SKIFF_KEY_SHIFT - 1, 0)

/* Make a free MW. Returns -EDQUOT if the device may have no more. */
int skiff_mw_create(struct ib_mw *ibmw)
{
	struct skiff_mw *mw __free(kfree) = kzalloc(sizeof(*mw), GFP_KERNEL_ACCOUNT);
	struct skiff_device *dev = to_skiff_device(ibmw->device);
	int err = mw ? skiff_quota_take(dev, SKIFF_LIMIT_MW, 1) : -ENOMEM;
	u32 index;

	if (err)
		return err;

	err = skiff_pool_reserve(&dev->mws, &index);
	if (err) {
		skiff_quota_return(dev, SKIFF_LIMIT_MW, 1);
		return err;
	}

	rwlock_init(&mw->lock.lock);
	mw->type = ibmw->type;
	mw->rights.state = SKIFF_KEY_FREE;
	mw->rights.key = index << SKIFF_KEY_SHIFT | get_random_u8();
	mw->rights.pd = ibmw->pd;
	ibmw->rkey = mw->rights.key;
	container_of(ibmw, struct skiff_mw_handle, ibmw)->mw = mw;
	skiff_pool_publish(&dev->mws, index, no_free_ptr(mw));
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
	skiff_quota_return(to_skiff_device(ibmw->device), SKIFF_LIMIT_MW, 1);
	kfree_rcu(mw, rcu);
	return 0;
}

/**
 * skiff_mw_bind() - execute BIND_MW
 * @pd: the QP's
 * @qp_serial: the QP's identity
 * @bind: the operands
 * @why: set if it fails
 *
 * Context: bottom halves off, under RCU, with no MR's lock held.
 * Return: false if that is not allowed. The MW then stays as it was.
 */
bool skiff_mw_bind(const struct ib_pd *pd, u64 qp_serial, const struct skiff_bind_wr *bind,
		   struct skiff_cause *why)
{
	struct skiff_device *dev = to_skiff_device(pd->device);
	struct skiff_mw *mw = skiff_mw_find(dev, bind->mw_key);
	u32 access = bind->access & SKIFF_ACCESS_REMOTE;
	struct skiff_rights *rights;
	struct skiff_mr *mr = NULL;

	if (!mw)
		return skiff_refuse(why, false, NO_KEY, bind->mw_key);

	guard(skiff_write)(&mw->lock);
	rights = &mw->rights;
	if (rights->state == SKIFF_KEY_INVALID)
		return skiff_refuse(why, false, NO_KEY, bind->mw_key);
	if (rights->pd != pd)
		return skiff_refuse(why, false, WRONG_PD, bind->mw_key);
	if (bind->access & ~(SKIFF_ACCESS_REMOTE | IB_ACCESS_LOCAL_WRITE |
			     (mw->type == IB_MW_TYPE_1 ? 0 : IB_ZERO_BASED)))
		return skiff_refuse(why, false, BIND_FLAGS, bind->access);
	/* Type 1 is rebound at will. Type 2 is bound to something, and then invalidated. */
	if (mw->type != IB_MW_TYPE_1 && rights->state != SKIFF_KEY_FREE)
		return skiff_refuse(why, false, BIND_TWICE, rights->key);
	if (mw->type != IB_MW_TYPE_1 && !bind->length)
		return skiff_refuse(why, false, BIND_EMPTY);

	if (bind->length) {
		mr = skiff_mr_find(dev, bind->mr_key);
		if (!mr)
			return skiff_refuse(why, false, NO_KEY, bind->mr_key);

		guard(skiff_read)(&mr->lock);
		if (!skiff_rights_allow(&mr->rights, bind->mr_key, pd, qp_serial, IB_ACCESS_MW_BIND,
					bind->iova, bind->length)) {
			*why = skiff_rights_explain(&mr->rights, bind->mr_key, pd, qp_serial,
						    IB_ACCESS_MW_BIND, bind->iova, bind->length);
			return false;
		}
		if (!skiff_access_is_backed(access, mr->rights.access))
			return skiff_refuse(why, false, NOT_WRITABLE, bind->mr_key);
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
 * @why: set if it fails
 *
 * Context: under RCU, with no MR's lock held.
 * Return: false if that is not allowed.
 */
bool skiff_mw_invalidate(const struct ib_pd *pd, u64 qp_serial, u32 key, struct skiff_cause *why)
{
	struct skiff_mw *mw = skiff_mw_find(to_skiff_device(pd->device), key);
	const struct skiff_rights *rights;

	if (!mw || mw->type != IB_MW_TYPE_2)
		return skiff_refuse(why, false, NOT_INVALIDATABLE, key);

	guard(skiff_write)(&mw->lock);
	rights = &mw->rights;
	if (rights->state == SKIFF_KEY_INVALID || rights->key != key || rights->pd != pd ||
	    (rights->state == SKIFF_KEY_VALID && rights->qp_serial != qp_serial)) {
		*why = skiff_rights_explain(rights, key, pd, qp_serial, 0, 0, 0);
		return false;
	}

	mw_unbind(mw, SKIFF_KEY_FREE);
	return true;
}
