/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Memory regions.
 *
 * An MR, like an MW, has a lock that covers its rights. Whoever touches the memory
 * holds it for reading, and whoever changes the rights takes it for writing. So when
 * an invalidation returns, no access is under way and none can start. An MW's lock
 * comes before its MR's, and nobody waits for one MR's lock while holding another's.
 * Both types are freed through RCU.
 */
#ifndef SKIFF_MEM_MR_H
#define SKIFF_MEM_MR_H

#include <linux/bvec.h>
#include <linux/cleanup.h>

#include "device.h"

/* Every MR has this right, and no MW does: an MW has no L_Key. */
#define SKIFF_ACCESS_LOCAL_READ	BIT(30)

#define SKIFF_ACCESS_REMOTE	(IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE | \
				 IB_ACCESS_REMOTE_ATOMIC)
#define SKIFF_ACCESS_WRITES	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE | \
				 IB_ACCESS_REMOTE_ATOMIC)

/* For fast registration: every power of two from 4 KiB to 1 GiB, whatever PAGE_SIZE is. */
#define SKIFF_FAST_PAGE_SIZES	GENMASK(30, 12)

/*
 * An rwlock that is fair to writers. A plain one lets readers with bottom halves off
 * pass a waiting writer, so CPUs that stream through one MR could keep its invalidation
 * spinning for ever.
 */
struct skiff_rwlock {
	/* private: mem/ */
	rwlock_t lock;
	atomic_t writers;
};

/* Context: bottom halves off. Readers of one lock do not nest. */
static inline void skiff_read_lock(struct skiff_rwlock *rw)
	__acquires(&rw->lock)
{
	while (unlikely(atomic_read(&rw->writers)))
		cpu_relax();
	read_lock(&rw->lock);
}

/* For a reader that holds another such lock, and so must not wait. */
static inline bool skiff_read_trylock(struct skiff_rwlock *rw)
{
	return !atomic_read(&rw->writers) && read_trylock(&rw->lock);
}

static inline void skiff_read_unlock(struct skiff_rwlock *rw)
	__releases(&rw->lock)
{
	read_unlock(&rw->lock);
}

/* Context: any but a hard interrupt. */
static inline unsigned long skiff_write_lock(struct skiff_rwlock *rw)
	__acquires(&rw->lock)
{
	unsigned long flags;

	local_irq_save(flags);
	atomic_inc(&rw->writers);
	write_lock(&rw->lock);
	atomic_dec(&rw->writers);
	return flags;
}

static inline void skiff_write_unlock(struct skiff_rwlock *rw, unsigned long flags)
	__releases(&rw->lock)
{
	write_unlock(&rw->lock);
	local_irq_restore(flags);
}

DEFINE_LOCK_GUARD_1(skiff_read, struct skiff_rwlock, skiff_read_lock(_T->lock),
		    skiff_read_unlock(_T->lock))
DEFINE_LOCK_GUARD_1(skiff_write, struct skiff_rwlock, _T->flags = skiff_write_lock(_T->lock),
		    skiff_write_unlock(_T->lock, _T->flags), unsigned long flags)

/* IBA 10.6.3 */
enum skiff_key_state {
	SKIFF_KEY_INVALID,
	SKIFF_KEY_FREE,
	SKIFF_KEY_VALID,
};

/* What a key allows. */
struct skiff_rights {
	/* private: mem/ */
	enum skiff_key_state state;
	u32 key;
	u32 access;		/* enum ib_access_flags, and SKIFF_ACCESS_LOCAL_READ */
	const struct ib_pd *pd;
	u64 qp_serial;		/* the only QP that may use it, or 0 for all */
	u64 iova;		/* its first byte, as requests name it */
	u64 length;
	u64 origin;		/* its first byte, as a position in the MR's pages */
};

/* Do @length bytes at @iova lie within the key's range? Nothing here can overflow. */
static inline bool skiff_rights_cover(const struct skiff_rights *rights, u64 iova, u64 length)
{
	return iova >= rights->iova && length <= rights->length &&
	       iova - rights->iova <= rights->length - length;
}

/* The one check of every access to memory (IBA 10.6.3). An empty range may lie anywhere. */
static __always_inline bool skiff_rights_allow(const struct skiff_rights *rights, u32 key,
					       const struct ib_pd *pd, u64 qp_serial, u32 access,
					       u64 iova, u64 length)
{
	return rights->key == key && rights->state == SKIFF_KEY_VALID && rights->pd == pd &&
	       (rights->access & access) == access &&
	       (!rights->qp_serial || rights->qp_serial == qp_serial) &&
	       (skiff_rights_cover(rights, iova, length) || !length);
}

/* Where a byte that is allowed lies in its MR. */
static inline u64 skiff_rights_position(const struct skiff_rights *rights, u64 iova)
{
	return rights->origin + (iova - rights->iova);
}

/* Remote writes are only ever granted on top of local ones. */
static inline bool skiff_access_is_backed(u32 access, u32 local_access)
{
	return !(access & SKIFF_ACCESS_WRITES) || local_access & IB_ACCESS_LOCAL_WRITE;
}

struct skiff_mr;

/**
 * struct skiff_mr_ops - one kind of MR
 * @find: give the bytes from @position to the end of their page, or fewer.
 *	Returns -EAGAIN if the page has to be faulted in, or -EFAULT. NULL for a pinned MR.
 * @release: give up the memory, which nothing can reach any more; may be NULL
 * @stable: the pages stay put, and only their owner changes them
 */
struct skiff_mr_ops {
	int (*find)(struct skiff_mr *mr, u64 position, bool write, struct bio_vec *piece);
	void (*release)(struct skiff_mr *mr);
	bool stable;
};

/**
 * struct skiff_mr - a memory region
 * @ibmr: the core's part. A ULP may change the keys and the IOVA in it.
 * @start: its address in the process that registered it, if one did
 */
struct skiff_mr {
	struct ib_mr ibmr;
	u64 start;

	/* private: mem/ */
	const struct skiff_mr_ops *ops;
	struct skiff_rwlock lock;	/* covers rights, and the pages that they lead to */
	struct skiff_rights rights;
	u32 index;			/* in the device's pool */
	atomic_t mw_count;		/* MWs that are bound to it; rises under lock */
	refcount_t refs;		/* the ULP's, and one for each train that has its pages */
	unsigned long lent_at;		/* jiffies when the latest such train was built */
	union {
		struct {
			struct page **pages;
			struct ib_umem *umem;
		} pinned;
		struct skiff_odp *odp;
		struct {
			u64 *addresses;	/* the DMA address of each page */
			u32 capacity;
			u32 count;
			u32 page_shift;
			u32 offset;	/* of the first byte, in its page */
			u64 length;
		} fast;
	};
	struct rcu_head rcu;
};

/* The operands of REG_MR. */
struct skiff_reg_wr {
	u64 iova;
	u64 length;
	u32 index;
	u32 key;
	u32 access;
};

static inline struct skiff_mr *to_skiff_mr(struct ib_mr *ibmr)
{
	return container_of(ibmr, struct skiff_mr, ibmr);
}

/* This finds by index alone, under RCU. The rest of the key is checked under the lock. */
static inline struct skiff_mr *skiff_mr_find(struct skiff_device *dev, u32 key)
{
	return skiff_pool_find(&dev->mrs, key >> SKIFF_KEY_SHIFT);
}

static inline bool skiff_mr_had_key(const struct skiff_mr *mr, u32 key)
{
	/* Would a lookup have found it, a moment ago? */
	return data_race(mr->rights.key == key && mr->rights.state == SKIFF_KEY_VALID);
}

/* As the find operation, which for a pinned MR is not worth an indirect call for each page. */
static __always_inline int skiff_mr_find_page(struct skiff_mr *mr, u64 position, bool write,
					      struct bio_vec *piece)
{
	u32 offset = offset_in_page(position);

	if (mr->ops->find)
		return mr->ops->find(mr, position, write, piece);

	bvec_set_page(piece, mr->pinned.pages[position >> PAGE_SHIFT], PAGE_SIZE - offset, offset);
	return 0;
}

/* The flags with which it was registered. For verbs on the MR, which the core serialises. */
static inline u32 skiff_mr_access(const struct skiff_mr *mr)
{
	return mr->rights.access & ~SKIFF_ACCESS_LOCAL_READ;
}

static inline struct skiff_reg_wr skiff_mr_reg_wr(const struct ib_reg_wr *wr)
{
	return (struct skiff_reg_wr) { wr->mr->iova, wr->mr->length, to_skiff_mr(wr->mr)->index,
				       wr->key, wr->access };
}

/* Has the deregistration of a user's MR begun? For a holder of a reference, without the lock. */
static inline bool skiff_mr_is_gone(const struct skiff_mr *mr)
{
	return READ_ONCE(mr->rights.state) == SKIFF_KEY_INVALID;
}

/* A train takes pages of a valid MR, whose lock is held. skiff_mr_put() ends that. */
static inline void skiff_mr_lend(struct skiff_mr *mr)
{
	refcount_inc(&mr->refs);
	WRITE_ONCE(mr->lent_at, jiffies);
}

struct skiff_cause skiff_rights_explain(const struct skiff_rights *rights, u32 key,
					const struct ib_pd *pd, u64 qp_serial, u32 access, u64 iova,
					u64 length);
struct skiff_mr *skiff_mr_create(struct ib_pd *pd, const struct skiff_mr_ops *ops, bool successor);
void skiff_mr_set_rights(struct skiff_mr *mr, u32 access, u64 iova, u64 length, u64 origin);
struct skiff_mr *skiff_mr_or_error(struct skiff_mr *mr, int err);
struct ib_mr *skiff_mr_publish(struct skiff_mr *mr);
int skiff_mr_change_rights(struct skiff_mr *mr, const struct ib_pd *pd, u32 access);
int skiff_mr_replace(struct skiff_mr *old, struct skiff_mr *new);
void skiff_mr_put(struct skiff_mr *mr);
int skiff_mr_destroy(struct skiff_mr *mr, void (*recall)(const struct skiff_mr *mr));

struct skiff_mr *skiff_pinned_create(struct ib_pd *pd, u64 start, u64 length, u64 iova, u32 access,
				     bool successor);
struct ib_mr *skiff_dma_create(struct ib_pd *pd, int access);
struct ib_mr *skiff_fast_create(struct ib_pd *pd, u32 max_pages);
int skiff_fast_map(struct ib_mr *ibmr, struct scatterlist *sg, int count, unsigned int *offset);
bool skiff_fast_register(const struct ib_pd *pd, const struct skiff_reg_wr *reg,
			 struct skiff_cause *why);
bool skiff_fast_invalidate(const struct ib_pd *pd, u32 key, struct skiff_cause *why);

#endif /* SKIFF_MEM_MR_H */
