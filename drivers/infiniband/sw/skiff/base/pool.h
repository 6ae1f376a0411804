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

struct skiff_pool {
	/* private: */
	struct xarray objects;
	struct xa_limit numbers;
	u32 next;
};

void skiff_pool_init(struct skiff_pool *pool, u32 first, u32 last);
void skiff_pool_destroy(struct skiff_pool *pool);
int skiff_pool_reserve(struct skiff_pool *pool, u32 *number);
int skiff_pool_reserve_at(struct skiff_pool *pool, u32 number);
void skiff_pool_remove(struct skiff_pool *pool, u32 number);

/* The number is reserved, so this cannot fail. Context: process. */
static inline void skiff_pool_publish(struct skiff_pool *pool, u32 number, void *object)
{
	xa_store(&pool->objects, number, object, GFP_KERNEL);
}

/* The first object from *@number on, which is set to its number; or NULL. Under RCU. */
static inline void *skiff_pool_next(struct skiff_pool *pool, unsigned long *number)
{
	return xa_find(&pool->objects, number, U32_MAX, XA_PRESENT);
}

static inline void *skiff_pool_find(struct skiff_pool *pool, u32 number)
{
	return xa_load(&pool->objects, number);
}

#endif /* SKIFF_BASE_POOL_H */
