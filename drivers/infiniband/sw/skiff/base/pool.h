/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Objects that packets and work requests name by number.
 *
 * Lookups take no lock and no reference. They run under RCU, so whatever is in
 * a pool must be freed through RCU, and must say by itself whether it is alive.
 */
#ifndef SKIFF_BASE_POOL_H
#define SKIFF_BASE_POOL_H

#include <linux/xarray.h>

#define SKIFF_POOL_SHORTCUTS	256

/* Numbers are random, so the xarray is four levels deep. Most lookups can skip it. */
struct skiff_shortcut {
	u32 number;
	void *object;
	struct rcu_head rcu;
};

struct skiff_pool {
	struct skiff_shortcut __rcu *shortcuts[SKIFF_POOL_SHORTCUTS];
	struct xarray objects;
	struct xa_limit numbers;
	u32 next;
	atomic_t room;
};

void skiff_pool_init(struct skiff_pool *pool, u32 first, u32 last, u32 capacity);
void skiff_pool_destroy(struct skiff_pool *pool);
int skiff_pool_reserve(struct skiff_pool *pool, u32 *number);
int skiff_pool_reserve_at(struct skiff_pool *pool, u32 number);
void skiff_pool_publish(struct skiff_pool *pool, u32 number, void *object);
void skiff_pool_remove(struct skiff_pool *pool, u32 number);

static inline void *skiff_pool_find(struct skiff_pool *pool, u32 number)
{
	struct skiff_shortcut *shortcut;

	shortcut = rcu_dereference(pool->shortcuts[number % SKIFF_POOL_SHORTCUTS]);
	if (shortcut && shortcut->number == number)
		return shortcut->object;
	return xa_load(&pool->objects, number);
}

#endif /* SKIFF_BASE_POOL_H */
