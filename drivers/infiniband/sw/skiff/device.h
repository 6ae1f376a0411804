/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_DEVICE_H
#define SKIFF_DEVICE_H

#include <linux/hashtable.h>
#include <linux/mutex.h>

#include "base/pool.h"
#include "link/link.h"

/* What is only counted, as nothing finds it by number. */
enum skiff_quota {
	SKIFF_QUOTA_PD,
	SKIFF_QUOTA_CQ,
	SKIFF_QUOTA_SRQ,
	SKIFF_QUOTA_XRCD,
	SKIFF_QUOTAS
};

/**
 * struct skiff_device - an adapter
 * @port: its port, which holds the ib_device
 * @qps: QPs by number
 * @mrs: MRs by the index in their keys
 * @mws: MWs, likewise. The two pools have no index in common.
 * @ahs: address handles of userspace, by number
 * @xrc_srqs: XRC SRQs, by number
 * @in_use: objects of each kind that is only counted
 * @qp_serial: the source of QP identities, which unlike numbers never recur
 * @groups: multicast groups, read under RCU
 * @groups_lock: covers changes to @groups and their members, and @group_count
 * @group_count: how many groups there are
 * @node: in the module's list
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
	atomic_t in_use[SKIFF_QUOTAS];
	atomic64_t qp_serial;

	DECLARE_HASHTABLE(groups, 8);
	struct mutex groups_lock; /* see above */
	unsigned int group_count;

	struct list_head node;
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

int skiff_device_init(struct skiff_device *dev);
void skiff_device_destroy(struct skiff_device *dev);
int skiff_quota_take(struct skiff_device *dev, enum skiff_quota quota);
void skiff_quota_return(struct skiff_device *dev, enum skiff_quota quota);

#endif /* SKIFF_DEVICE_H */
