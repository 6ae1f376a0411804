// SPDX-License-Identifier: GPL-2.0
#include <linux/random.h>
#include <linux/slab.h>

#include "base/pool.h"

/*
 * Numbers go round from a random start, so that one comes back as late as can
 * be, and is unlikely to on a device that replaces this one.
 */
void skiff_pool_init(struct skiff_pool *pool, u32 first, u32 last, u32 capacity)
{
	xa_init_flags(&pool->objects, XA_FLAGS_ALLOC | XA_FLAGS_ACCOUNT);
	pool->numbers = XA_LIMIT(first, last);
	pool->next = get_random_u32_inclusive(first, last);
	atomic_set(&pool->room, capacity);
}

void skiff_pool_destroy(struct skiff_pool *pool)
{
	WARN_ON(!xa_empty(&pool->objects));
	xa_destroy(&pool->objects);
}

/* Take a number, which finds nothing until it is published. */
int skiff_pool_reserve(struct skiff_pool *pool, u32 *number)
{
	if (atomic_dec_if_positive(&pool->room) < 0)
		return -ENOMEM;

	if (xa_alloc_cyclic(&pool->objects, number, NULL, pool->numbers, &pool->next,
			    GFP_KERNEL) < 0) {
		atomic_inc(&pool->room);
		return -ENOMEM;
	}
	return 0;
}

/* Take a well-known number: -EBUSY if someone has it. */
int skiff_pool_reserve_at(struct skiff_pool *pool, u32 number)
{
	int err;

	if (atomic_dec_if_positive(&pool->room) < 0)
		return -ENOMEM;

	err = xa_insert(&pool->objects, number, NULL, GFP_KERNEL);
	if (err)
		atomic_inc(&pool->room);
	return err;
}

/* Make @new the shortcut for its number, or with NULL remove that. The newest number wins. */
static void set_shortcut(struct skiff_pool *pool, u32 number, struct skiff_shortcut *new)
{
	struct skiff_shortcut __rcu **slot = &pool->shortcuts[number % SKIFF_POOL_SHORTCUTS];
	struct skiff_shortcut *old;

	xa_lock(&pool->objects);
	old = rcu_dereference_protected(*slot, lockdep_is_held(&pool->objects.xa_lock));
	if (new || (old && old->number == number)) {
		rcu_assign_pointer(*slot, new);
		kfree_rcu(old, rcu);
	}
	xa_unlock(&pool->objects);
}

void skiff_pool_publish(struct skiff_pool *pool, u32 number, void *object)
{
	struct skiff_shortcut *shortcut = kmalloc(sizeof(*shortcut), GFP_KERNEL);

	/* The slot exists, so this cannot fail. */
	xa_store(&pool->objects, number, object, GFP_KERNEL);
	if (shortcut)
		*shortcut = (struct skiff_shortcut) { .number = number, .object = object };
	set_shortcut(pool, number, shortcut);
}

void skiff_pool_remove(struct skiff_pool *pool, u32 number)
{
	set_shortcut(pool, number, NULL);
	xa_erase(&pool->objects, number);
	atomic_inc(&pool->room);
}
