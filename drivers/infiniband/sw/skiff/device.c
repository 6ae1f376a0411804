// SPDX-License-Identifier: GPL-2.0
#include "base/limits.h"
#include "device.h"
#include "wire/header.h"

/* QP0 and QP1 are special, and adapters keep a few more back. */
#define FIRST_QPN	16
#define FIRST_MW	(SKIFF_KEY_MW >> SKIFF_KEY_SHIFT)

/**
 * skiff_device_init() - set up a device's counters and pools
 * @dev: zeroed, with its link ops set
 *
 * Context: process.
 * Return: 0 or -ENOMEM.
 */
int skiff_device_init(struct skiff_device *dev)
{
	dev->port.counters = alloc_percpu(struct skiff_counters);
	if (!dev->port.counters)
		return -ENOMEM;
	if (skiff_txq_table_init(&dev->port.txqs)) {
		free_percpu(dev->port.counters);
		return -ENOMEM;
	}

	skiff_pool_init(&dev->qps, FIRST_QPN, SKIFF_MULTICAST_QPN - 1, SKIFF_MAX_OBJECTS);
	skiff_pool_init(&dev->mrs, 1, FIRST_MW - 1, SKIFF_MAX_OBJECTS);
	skiff_pool_init(&dev->mws, FIRST_MW, 2 * FIRST_MW - 2, SKIFF_MAX_OBJECTS);
	skiff_pool_init(&dev->ahs, 1, 2 * SKIFF_MAX_OBJECTS, SKIFF_MAX_OBJECTS);
	skiff_pool_init(&dev->xrc_srqs, 1, SKIFF_SRQN_MASK, SKIFF_MAX_OBJECTS);
	hash_init(dev->groups);
	mutex_init(&dev->groups_lock);
	lockdep_set_class(&dev->groups_lock, dev->port.ops->groups_class);
	return 0;
}

/**
 * skiff_device_destroy() - undo skiff_device_init()
 * @dev: which has no object left, and whose link is closed
 *
 * Context: process.
 */
void skiff_device_destroy(struct skiff_device *dev)
{
	WARN_ON(dev->group_count || atomic_long_read(&dev->held_bytes));
	skiff_pool_destroy(&dev->xrc_srqs);
	skiff_pool_destroy(&dev->ahs);
	skiff_pool_destroy(&dev->mws);
	skiff_pool_destroy(&dev->mrs);
	skiff_pool_destroy(&dev->qps);
	skiff_txq_table_destroy(&dev->port.txqs);
	free_percpu(dev->port.counters);
}

/**
 * skiff_quota_take() - count one more object
 * @dev: its device
 * @quota: its kind
 *
 * Context: any.
 * Return: 0, or -ENOMEM at SKIFF_MAX_OBJECTS.
 */
int skiff_quota_take(struct skiff_device *dev, enum skiff_quota quota)
{
	return atomic_add_unless(&dev->in_use[quota], 1, SKIFF_MAX_OBJECTS) ? 0 : -ENOMEM;
}

/**
 * skiff_quota_return() - undo skiff_quota_take()
 * @dev: its device
 * @quota: its kind
 *
 * Context: any.
 */
void skiff_quota_return(struct skiff_device *dev, enum skiff_quota quota)
{
	atomic_dec(&dev->in_use[quota]);
}
