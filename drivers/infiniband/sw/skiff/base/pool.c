// SPDX-License-Identifier: GPL-2.0
#include <linux/random.h>
#include <linux/slab.h>

#include "base/pool.h"

/**
 * skiff_pool_init() - make an empty pool
 * @pool: the pool
 * @first: its least number
 * @last: its greatest
 *
 * Numbers go round from a random start, so that one comes back as late as can be, and is
 * unlikely to on a device that replaces this one.
 */
void skiff_pool_init(struct skiff_pool *pool, u32 first, u32 last)
{
	xa_init_flags(&pool->objects, XA_FLAGS_ALLOC | XA_FLAGS_ACCOUNT);
	pool->numbers = XA_LIMIT(first, last);
	pool->next = get_random_u32_inclusive(first, last);
}

/**
 * skiff_pool_destroy() - free a pool
 * @pool: which is empty
 *
 * Context: process.
 */
void skiff_pool_destroy(struct skiff_pool *pool)
{
	WARN_ON(!xa_empty(&pool->objects));
	xa_destroy(&pool->objects);
}

/**
 * skiff_pool_reserve() - take a number, which finds nothing until it is published
 * @pool: the pool
 * @number: the result
 *
 * Context: process.
 * Return: 0 or -ENOMEM.
 */
int skiff_pool_reserve(struct skiff_pool *pool, u32 *number)
{
	return xa_alloc_cyclic(&pool->objects, number, NULL, pool->numbers, &pool->next,
			       GFP_KERNEL) < 0 ? -ENOMEM : 0;
}

/**
 * skiff_pool_reserve_at() - take a well-known number
 * @pool: the pool
 * @number: which
 *
 * Context: process.
 * Return: 0, -ENOMEM, or -EBUSY if someone has it.
 */
int skiff_pool_reserve_at(struct skiff_pool *pool, u32 number)
{
	return xa_insert(&pool->objects, number, NULL, GFP_KERNEL);
}

/**
 * skiff_pool_remove() - give a number back
 * @pool: the pool
 * @number: reserved or published. Readers may have its object until a grace period has passed.
 *
 * Context: process.
 */
void skiff_pool_remove(struct skiff_pool *pool, u32 number)
{
	xa_erase(&pool->objects, number);
}
