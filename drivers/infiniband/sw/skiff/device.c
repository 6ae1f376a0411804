// SPDX-License-Identifier: GPL-2.0
/* A device's pools and limits, and the list of all devices. */
#include "base/limits.h"
#include "base/work.h"
#include "device.h"
#include "wire/header.h"

/* QP0 and QP1 are special, and adapters keep a few more back. */
#define FIRST_QPN	16
#define FIRST_MW	(SKIFF_KEY_MW >> SKIFF_KEY_SHIFT)

DEFINE_MUTEX(skiff_devices_lock);	/* covers the list */
LIST_HEAD(skiff_devices);

/* ULPs divide by the limits that cannot be 0, or size their queues by them. */
static const struct {
	u64 least;
	u64 most;
} limit_ranges[SKIFF_LIMIT_COUNT] = {
	[SKIFF_LIMIT_QP] = { 1, SKIFF_MAX_OBJECTS },
	[SKIFF_LIMIT_QP_WR] = { 1, SKIFF_MAX_WR },
	[SKIFF_LIMIT_SGE] = { 1, SKIFF_MAX_SGE },
	[SKIFF_LIMIT_SGE_RD] = { 1, SKIFF_MAX_SGE },
	[SKIFF_LIMIT_INLINE_DATA] = { 0, SKIFF_MAX_INLINE },
	[SKIFF_LIMIT_CQ] = { 1, SKIFF_MAX_OBJECTS },
	[SKIFF_LIMIT_CQE] = { 1, SKIFF_MAX_CQE },
	[SKIFF_LIMIT_MR] = { 1, SKIFF_MAX_OBJECTS },
	[SKIFF_LIMIT_MR_SIZE] = { SZ_4K, U64_MAX },
	[SKIFF_LIMIT_PD] = { 1, SKIFF_MAX_OBJECTS },
	[SKIFF_LIMIT_MW] = { 0, SKIFF_MAX_OBJECTS },
	[SKIFF_LIMIT_AH] = { 1, SKIFF_MAX_OBJECTS },
	[SKIFF_LIMIT_SRQ] = { 0, SKIFF_MAX_OBJECTS },
	[SKIFF_LIMIT_SRQ_WR] = { 1, SKIFF_MAX_WR },
	[SKIFF_LIMIT_SRQ_SGE] = { 1, SKIFF_MAX_SGE },
	[SKIFF_LIMIT_QP_RD_ATOM] = { 1, SKIFF_MAX_RD_ATOMIC },
	[SKIFF_LIMIT_QP_INIT_RD_ATOM] = { 1, SKIFF_MAX_RD_ATOMIC },
	[SKIFF_LIMIT_RES_RD_ATOM] = { 1, SKIFF_MAX_OBJECTS * SKIFF_MAX_RD_ATOMIC },
	[SKIFF_LIMIT_MCAST_GRP] = { 0, SKIFF_MAX_GROUPS },
	[SKIFF_LIMIT_MCAST_QP_ATTACH] = { 0, SKIFF_MAX_GROUP_QPS },
	[SKIFF_LIMIT_TOTAL_MCAST_QP_ATTACH] = { 0, SKIFF_MAX_GROUPS * SKIFF_MAX_GROUP_QPS },
};

/**
 * skiff_device_init() - set up a device's counters, limits and pools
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

	for (unsigned int limit = 0; limit < SKIFF_LIMIT_COUNT; limit++)
		dev->limits[limit] = skiff_limit_default(dev, limit);
	skiff_pool_init(&dev->qps, FIRST_QPN, SKIFF_MULTICAST_QPN - 1);
	skiff_pool_init(&dev->mrs, 1, FIRST_MW - 1);
	skiff_pool_init(&dev->mws, FIRST_MW, 2 * FIRST_MW - 2);
	skiff_pool_init(&dev->ahs, 1, 2 * SKIFF_MAX_OBJECTS);
	skiff_pool_init(&dev->xrc_srqs, 1, SKIFF_SRQN_MASK);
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
	skiff_why_destroy(&dev->port.why);
	free_percpu(dev->port.counters);
}

/**
 * skiff_device_get() - find a registered device
 * @net: which has to see it
 * @name: its name
 *
 * Context: process.
 * Return: the device, for ib_device_put(); or NULL.
 */
struct skiff_device *skiff_device_get(const struct net *net, const char *name)
{
	struct skiff_device *dev;

	guard(mutex)(&skiff_devices_lock);
	list_for_each_entry(dev, &skiff_devices, node) {
		struct ib_device *ibdev = &dev->port.ibdev;

		if (!ib_device_try_get(ibdev))
			continue;
		if (!strncmp(ibdev->name, name, sizeof(ibdev->name)) &&
		    rdma_dev_access_netns(ibdev, net))
			return dev;
		ib_device_put(ibdev);
	}
	return NULL;
}

/**
 * skiff_device_spread_fault() - have the port and every QP follow a fault that has been injected
 * @dev: the device
 *
 * Context: any.
 */
void skiff_device_spread_fault(struct skiff_device *dev)
{
	queue_work(skiff_slow_wq, &dev->spread_work);
}

/**
 * skiff_limit_default() - what a limit is until it is lowered
 * @dev: the device
 * @limit: which
 *
 * Context: any.
 * Return: its greatest value.
 */
u64 skiff_limit_default(const struct skiff_device *dev, enum skiff_limit limit)
{
	bool multicast = limit == SKIFF_LIMIT_MCAST_GRP || limit == SKIFF_LIMIT_MCAST_QP_ATTACH ||
			 limit == SKIFF_LIMIT_TOTAL_MCAST_QP_ATTACH;

	return multicast && !dev->port.ops->join ? 0 : limit_ranges[limit].most;
}

/**
 * skiff_limits_describe() - fill in the attributes that an administrator can lower
 * @dev: the device
 * @attr: the result
 *
 * Context: any.
 */
void skiff_limits_describe(const struct skiff_device *dev, struct ib_device_attr *attr)
{
#define DESCRIBE(field, limit)	WRITE_ONCE(attr->max_##field, skiff_limit(dev, SKIFF_LIMIT_##limit))
	DESCRIBE(qp, QP);
	DESCRIBE(qp_wr, QP_WR);
	DESCRIBE(send_sge, SGE);
	DESCRIBE(recv_sge, SGE);
	DESCRIBE(cq, CQ);
	DESCRIBE(cqe, CQE);
	DESCRIBE(mr, MR);
	DESCRIBE(mr_size, MR_SIZE);
	DESCRIBE(pd, PD);
	DESCRIBE(mw, MW);
	DESCRIBE(ah, AH);
	DESCRIBE(srq, SRQ);
	DESCRIBE(srq_wr, SRQ_WR);
	DESCRIBE(srq_sge, SRQ_SGE);
	DESCRIBE(qp_rd_atom, QP_RD_ATOM);
	DESCRIBE(qp_init_rd_atom, QP_INIT_RD_ATOM);
	DESCRIBE(res_rd_atom, RES_RD_ATOM);
	DESCRIBE(mcast_grp, MCAST_GRP);
	DESCRIBE(mcast_qp_attach, MCAST_QP_ATTACH);
	DESCRIBE(total_mcast_qp_attach, TOTAL_MCAST_QP_ATTACH);
#undef DESCRIBE
	WRITE_ONCE(attr->max_sge_rd,
		   min(skiff_limit(dev, SKIFF_LIMIT_SGE_RD), skiff_limit(dev, SKIFF_LIMIT_SGE)));
}

/**
 * skiff_limit_set() - change a limit, for the objects that are made from now on
 * @dev: the device
 * @limit: which
 * @value: no more than its default
 *
 * Context: process.
 * Return: 0 or -ERANGE.
 */
int skiff_limit_set(struct skiff_device *dev, enum skiff_limit limit, u64 value)
{
	static DEFINE_MUTEX(lock);

	if (value < limit_ranges[limit].least || value > skiff_limit_default(dev, limit))
		return -ERANGE;

	/* Kernel ULPs, and ibv_query_device() in part, read the core's copy. */
	guard(mutex)(&lock);
	WRITE_ONCE(dev->limits[limit], value);
	skiff_limits_describe(dev, &dev->port.ibdev.attrs);
	return 0;
}

/**
 * skiff_quota_take() - count objects against a limit
 * @dev: their device
 * @limit: which
 * @amount: how many
 *
 * Context: any.
 * Return: 0 or -EDQUOT.
 */
int skiff_quota_take(struct skiff_device *dev, enum skiff_limit limit, u32 amount)
{
	int used = atomic_read(&dev->in_use[limit]);

	do {
		if (amount && used + amount > skiff_limit(dev, limit))
			return -EDQUOT;
	} while (!atomic_try_cmpxchg(&dev->in_use[limit], &used, used + amount));
	return 0;
}
