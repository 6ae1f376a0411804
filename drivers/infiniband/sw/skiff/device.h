/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_DEVICE_H
#define SKIFF_DEVICE_H

#include <linux/hashtable.h>
#include <linux/mutex.h>

#include "base/pool.h"
#include "link/link.h"

/**
 * struct skiff_device - an adapter
 * @port: its port, which holds the ib_device
 * @qps: QPs by number
 * @mrs: MRs by the index in their keys
 * @mws: MWs, likewise. The two pools have no index in common.
 * @ahs: address handles of userspace, by number
 * @xrc_srqs: XRC SRQs, by number
 * @limits: what an administrator allows
 * @in_use: for each limit that is on a count, how much is taken
 * @strict: new QPs are in strict mode
 * @failed: a rule has made it fail
 * @failure_reported: @spread_work has raised the event for that
 * @spread_work: see inject.c
 * @qp_serial: the source of QP identities, which unlike numbers never recur
 * @groups: multicast groups, read under RCU
 * @groups_lock: covers changes to @groups and their members, and the next two
 * @group_count: how many groups there are
 * @member_count: how many members they have
 * @node: in skiff_devices
 * @as_rxe: it was added as type rxe, and goes when skiff-as-rxe unloads
 * @remove_work: unregisters the device and drops the module's reference
 * @removing: @remove_work has been queued
 * @unregistering: its clients are being removed
 * @nic_device: the NIC's own device, or NULL. It lasts as long as the link is open.
 * @held_bytes: memory held for peers
 */
struct skiff_device {
	struct skiff_port port;
	struct skiff_pool qps;
	struct skiff_pool mrs;
	struct skiff_pool mws;
	struct skiff_pool ahs;
	struct skiff_pool xrc_srqs;
	u64 limits[SKIFF_LIMIT_COUNT];
	atomic_t in_use[SKIFF_LIMIT_COUNT];
	bool strict;
	bool failed;
	bool failure_reported;
	struct work_struct spread_work;
	atomic64_t qp_serial;

	DECLARE_HASHTABLE(groups, 8);
	struct mutex groups_lock; /* see above */
	unsigned int group_count;
	unsigned int member_count;

	struct list_head node;
	bool as_rxe;
	struct work_struct remove_work;
	bool removing;
	bool unregistering;
	struct device *nic_device;

	atomic_long_t held_bytes ____cacheline_aligned_in_smp;
};

/* A key is an index and a variant byte. MW indices have the top bit set. */
#define SKIFF_KEY_SHIFT		8
#define SKIFF_KEY_MW	BIT(31)

static inline struct skiff_device *to_skiff_device(struct ib_device *ibdev)
{
	return container_of(ibdev, struct skiff_device, port.ibdev);
}

static inline u64 skiff_limit(const struct skiff_device *dev, enum skiff_limit limit)
{
	return READ_ONCE(dev->limits[limit]);
}

/* As skiff_quota_take(), whatever the limit. */
static inline void skiff_quota_exceed(struct skiff_device *dev, enum skiff_limit limit, u32 amount)
{
	atomic_add(amount, &dev->in_use[limit]);
}

/* Undo either. */
static inline void skiff_quota_return(struct skiff_device *dev, enum skiff_limit limit, u32 amount)
{
	atomic_sub(amount, &dev->in_use[limit]);
}

/* Take an action that is for the whole device. skiff_device_spread_fault() must follow. */
static inline void skiff_device_inject(struct skiff_device *dev, enum skiff_diag_action action)
{
	if (action == SKIFF_ACTION_DEVICE_ERROR)
		WRITE_ONCE(dev->failed, true);
	else if (action == SKIFF_ACTION_PORT_DOWN)
		WRITE_ONCE(dev->port.unplugged, true);
}

/* The lock covers the list, and is held while a device is being added. */
extern struct mutex skiff_devices_lock;
extern struct list_head skiff_devices;

int skiff_device_init(struct skiff_device *dev);
void skiff_device_destroy(struct skiff_device *dev);
struct skiff_device *skiff_device_get(const struct net *net, const char *name);
void skiff_device_spread_fault(struct skiff_device *dev);
u64 skiff_limit_default(const struct skiff_device *dev, enum skiff_limit limit);
int skiff_limit_set(struct skiff_device *dev, enum skiff_limit limit, u64 value);
void skiff_limits_describe(const struct skiff_device *dev, struct ib_device_attr *attr);
int skiff_quota_take(struct skiff_device *dev, enum skiff_limit limit, u32 amount);

#endif /* SKIFF_DEVICE_H */
