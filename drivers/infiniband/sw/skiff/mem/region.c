// SPDX-License-Identifier: GPL-2.0
/* What the kinds of region have in common: a key, and a beginning and an end. */
#include <linux/random.h>
#include <linux/wait_bit.h>

#include "mem/region.h"

/* Make a free region, which no key finds until skiff_region_finish(). */
struct skiff_region *skiff_region_create(struct ib_pd *pd, const struct skiff_region_ops *ops)
{
	struct skiff_region *region __free(kfree) = kzalloc(sizeof(*region), GFP_KERNEL_ACCOUNT);
	int err;

	if (!region)
		return ERR_PTR(-ENOMEM);

	err = skiff_pool_reserve(&to_skiff_device(pd->device)->regions, &region->index);
	if (err)
		return ERR_PTR(err);

	region->ops = ops;
	refcount_set(&region->refs, 1);
	skiff_gate_init(&region->lock);
	region->grant.state = SKIFF_KEY_FREE;
	region->grant.key = region->index << SKIFF_KEY_SHIFT | get_random_u8();
	region->grant.pd = pd;
	region->ibmr.device = pd->device;
	region->ibmr.lkey = region->grant.key;
	region->ibmr.rkey = region->grant.key;
	return_ptr(region);
}

/* Make a region valid: before it is finished, or under its lock. */
void skiff_region_grant(struct skiff_region *region, u32 access, u64 iova, u64 length, u64 origin)
{
	struct skiff_grant *grant = &region->grant;

	grant->state = SKIFF_KEY_VALID;
	grant->access = access | SKIFF_ACCESS_LOCAL_READ;
	grant->iova = access & IB_ZERO_BASED ? 0 : iova;
	grant->length = length;
	grant->origin = origin;
}

/* Return a new region, or destroy it if @err says that setting it up failed. */
struct skiff_region *skiff_region_unless(struct skiff_region *region, int err)
{
	if (!err)
		return region;

	skiff_region_destroy(region);
	return ERR_PTR(err);
}

/* The same, and publish it. */
struct ib_mr *skiff_region_finish(struct skiff_region *region, int err)
{
	if (err)
		return ERR_CAST(skiff_region_unless(region, err));

	skiff_pool_publish(&to_skiff_device(region->ibmr.device)->regions, region->index, region);
	return &region->ibmr;
}

/* Change who may do what with the same memory. No window may rest on the old rights. */
int skiff_region_regrant(struct skiff_region *region, const struct ib_pd *pd, u32 access)
{
	guard(skiff_writer)(&region->lock);
	if (atomic_read(&region->windows))
		return -EBUSY;

	region->grant.pd = pd;
	region->grant.access = access | SKIFF_ACCESS_LOCAL_READ;
	return 0;
}

/* Publish a new region under the key of an old one, which is left invalid, to be destroyed. */
int skiff_region_replace(struct skiff_region *old, struct skiff_region *new)
{
	struct skiff_pool *pool = &to_skiff_device(old->ibmr.device)->regions;

	scoped_guard(skiff_writer, &old->lock) {
		if (atomic_read(&old->windows))
			return -EBUSY;
		old->grant.state = SKIFF_KEY_INVALID;
	}

	new->grant.key = old->grant.key;
	new->ibmr.lkey = old->ibmr.lkey;
	new->ibmr.rkey = old->ibmr.rkey;
	swap(old->index, new->index);
	skiff_pool_publish(pool, new->index, new);
	return 0;
}

/**
 * skiff_region_put() - drop a reference
 * @region: whose last reference frees it, after a grace period
 *
 * Context: any.
 */
void skiff_region_put(struct skiff_region *region)
{
	if (refcount_dec_and_test(&region->refs)) {
		kfree_rcu(region, rcu);
		return;
	}

	smp_mb__after_atomic(); /* pairs with the waiter's barrier */
	wake_up_var(&region->refs);
}

int skiff_region_destroy(struct skiff_region *region)
{
	unsigned long age;

	/* Invalid, and so quiet. */
	scoped_guard(skiff_writer, &region->lock) {
		if (atomic_read(&region->windows))
			return -EBUSY;
		region->grant.state = SKIFF_KEY_INVALID;
	}

	/* Unreachable. */
	skiff_pool_remove(&to_skiff_device(region->ibmr.device)->regions, region->index);

	/* An skb that outlasts this wait has references to its pages. */
	age = min_t(unsigned long, jiffies - region->lent_at, SKIFF_ZEROCOPY_PATIENCE);
	wait_var_event_timeout(&region->refs, refcount_read(&region->refs) == 1,
			       SKIFF_ZEROCOPY_PATIENCE - age);

	/* Freed. */
	if (region->ops->release)
		region->ops->release(region);
	skiff_region_put(region);
	return 0;
}
