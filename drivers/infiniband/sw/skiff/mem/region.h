/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Regions and windows.
 *
 * Each has a lock that covers its grant. Whoever touches the memory holds it
 * for reading, and whoever changes the grant takes it for writing. So when an
 * invalidation returns, no access is under way and none can start. A window's
 * lock comes before its region's. Both types are freed through RCU.
 */
#ifndef SKIFF_MEM_REGION_H
#define SKIFF_MEM_REGION_H

#include <linux/bvec.h>

#include "mem/gate.h"
#include "obj/qp.h"

/* Every region has this right, and no window does: a window has no L_Key. */
#define SKIFF_ACCESS_LOCAL_READ	BIT(30)

#define SKIFF_ACCESS_REMOTE	(IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE | \
				 IB_ACCESS_REMOTE_ATOMIC)
#define SKIFF_ACCESS_WRITES	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE | \
				 IB_ACCESS_REMOTE_ATOMIC)

enum skiff_key_state {
	SKIFF_KEY_INVALID,
	SKIFF_KEY_FREE,
	SKIFF_KEY_VALID,
};

/**
 * struct skiff_grant - what a key allows
 * @state: only a valid key allows anything
 * @key: the whole key
 * @access: enum ib_access_flags, and SKIFF_ACCESS_LOCAL_READ
 * @pd: who may use it
 * @qp_serial: the only QP that may use it, or 0 for all
 * @iova: its first byte, as requests name it
 * @length: exact to the byte
 * @origin: its first byte, as a position in the region's pages
 */
struct skiff_grant {
	enum skiff_key_state state;
	u32 key;
	u32 access;
	const struct ib_pd *pd;
	u64 qp_serial;
	u64 iova;
	u64 length;
	u64 origin;
};

struct skiff_region;

/**
 * struct skiff_region_ops - one kind of region
 * @find: give the bytes from @position to the end of their page, or fewer.
 *	Returns -EAGAIN if the page has to be faulted in, or -EFAULT.
 * @release: give up the memory, which nothing can reach any more; may be NULL
 * @stable: the pages stay put, and only their owner changes them
 */
struct skiff_region_ops {
	int (*find)(struct skiff_region *region, u64 position, bool write, struct bio_vec *piece);
	void (*release)(struct skiff_region *region);
	bool stable;
};

/**
 * struct skiff_region - a memory region
 * @ibmr: the core's part. Its consumer may change the keys and the IOVA in it.
 * @ops: its kind
 * @lock: covers @grant, and the pages that it leads to
 * @grant: what its key allows
 * @index: in the device's pool
 * @windows: how many are bound to it; rises under @lock
 * @refs: its consumer's, and one for each train that has its pages as fragments
 * @lent_at: jiffies when the latest such train was built
 * @start: its address in the process that registered it, if one did
 * @pinned: for a pinned region: its pages, by index, and what pins them
 * @odp: for an on-demand region
 * @fast: for a fast registration: the DMA address of each page, how many it has room
 *	for and has mapped, their size, and the offset and length of the bytes in them
 * @rcu: for freeing it
 */
struct skiff_region {
	struct ib_mr ibmr;
	const struct skiff_region_ops *ops;
	struct skiff_gate lock;
	struct skiff_grant grant;
	u32 index;
	atomic_t windows;
	refcount_t refs;
	unsigned long lent_at;
	u64 start;
	union {
		struct {
			struct page **pages;
			struct ib_umem *umem;
		} pinned;
		struct skiff_odp *odp;
		struct {
			u64 *addresses;
			u32 capacity;
			u32 count;
			u32 page_shift;
			u32 offset;
			u64 length;
		} fast;
	};
	struct rcu_head rcu;
};

struct skiff_window {
	struct skiff_gate lock;
	struct skiff_grant grant;
	struct skiff_region *region;
	enum ib_mw_type type;
	struct rcu_head rcu;
};

static inline struct skiff_region *to_skiff_region(struct ib_mr *ibmr)
{
	return container_of(ibmr, struct skiff_region, ibmr);
}

/* These two find by index alone, under RCU. The variant is checked under the lock. */
static inline struct skiff_region *skiff_region_find(struct skiff_device *dev, u32 key)
{
	return skiff_pool_find(&dev->regions, key >> SKIFF_KEY_SHIFT);
}

static inline struct skiff_window *skiff_window_find(struct skiff_device *dev, u32 key)
{
	return skiff_pool_find(&dev->windows, key >> SKIFF_KEY_SHIFT);
}

/* Do @length bytes at @iova lie within the grant? Nothing here can overflow. */
static inline bool skiff_grant_covers(const struct skiff_grant *grant, u64 iova, u64 length)
{
	return iova >= grant->iova && length <= grant->length &&
	       iova - grant->iova <= grant->length - length;
}

/* Writing from afar is only ever granted on top of the right to write at all. */
static inline bool skiff_access_is_backed(u32 access, u32 local_access)
{
	return !(access & SKIFF_ACCESS_WRITES) || local_access & IB_ACCESS_LOCAL_WRITE;
}

/* A train takes pages of a valid region, whose lock is held. skiff_region_put() ends that. */
static inline void skiff_region_lend(struct skiff_region *region)
{
	refcount_inc(&region->refs);
	WRITE_ONCE(region->lent_at, jiffies);
}

void skiff_region_put(struct skiff_region *region);
struct skiff_region *skiff_region_create(struct ib_pd *pd, const struct skiff_region_ops *ops);
void skiff_region_grant(struct skiff_region *region, u32 access, u64 iova, u64 length, u64 origin);
struct skiff_region *skiff_region_unless(struct skiff_region *region, int err);
struct ib_mr *skiff_region_finish(struct skiff_region *region, int err);
int skiff_region_regrant(struct skiff_region *region, const struct ib_pd *pd, u32 access);
int skiff_region_replace(struct skiff_region *old, struct skiff_region *new);
int skiff_region_destroy(struct skiff_region *region);

/* Like skiff_odp_create(), this leaves the region for the caller to publish. */
struct skiff_region *skiff_pinned_create(struct ib_pd *pd, u64 start, u64 length, u64 iova,
					 u32 access);

struct ib_mr *skiff_physical_create(struct ib_pd *pd, int access);
int skiff_physical_piece(u64 address, u32 limit, struct bio_vec *piece);

#endif /* SKIFF_MEM_REGION_H */
