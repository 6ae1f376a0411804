/* SPDX-License-Identifier: GPL-2.0 */
/* On-demand paging. */
#ifndef SKIFF_MEM_ODP_H
#define SKIFF_MEM_ODP_H

#include "mem/mr.h"

enum skiff_fault_state {
	SKIFF_FAULT_NONE,
	SKIFF_FAULT_FAILED,
	SKIFF_FAULT_REQUESTED,	/* by the QP's owner, who queues the worker next */
	SKIFF_FAULT_RUNNING,	/* the worker has the struct to itself */
};

/* The pages that a QP waits for. It touches no memory meanwhile. */
struct skiff_fault {
	/* private: */
	enum skiff_fault_state state;
	bool write;
	u32 key;
	u32 length;
	u64 position;
	struct skiff_odp *odp;
	struct workqueue_struct *wq;
};

static inline bool skiff_fault_is_pending(const struct skiff_fault *fault)
{
	/* Pairs with the release in skiff_fault_resolve(). */
	return smp_load_acquire(&fault->state) >= SKIFF_FAULT_REQUESTED;
}

/* Returns, once, the workqueue on which the owner has to have skiff_fault_resolve() called. */
static inline struct workqueue_struct *skiff_fault_start(struct skiff_fault *fault)
{
	if (likely(READ_ONCE(fault->state) != SKIFF_FAULT_REQUESTED))
		return NULL;

	WRITE_ONCE(fault->state, SKIFF_FAULT_RUNNING);
	return fault->wq;
}

/* Forget a failure. A fault that is under way cannot be ended. */
static inline void skiff_fault_reset(struct skiff_fault *fault)
{
	cmpxchg(&fault->state, SKIFF_FAULT_FAILED, SKIFF_FAULT_NONE);
}

#ifdef CONFIG_INFINIBAND_ON_DEMAND_PAGING
struct skiff_mr *skiff_odp_create(struct ib_pd *pd, u64 start, u64 length, u64 iova, u32 access,
				  bool successor);
int skiff_fault_request(struct skiff_fault *fault, struct skiff_mr *mr, u64 position, u32 length,
			bool write);
void skiff_fault_resolve(struct skiff_fault *fault);
int skiff_odp_prefetch(struct ib_pd *pd, const struct ib_sge *sge,
		       enum ib_uverbs_advise_mr_advice advice, bool must_succeed,
		       struct uverbs_attr_bundle *attrs);
#else
static inline struct skiff_mr *skiff_odp_create(struct ib_pd *pd, u64 start, u64 length, u64 iova,
						u32 access, bool successor)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static inline int skiff_fault_request(struct skiff_fault *fault, struct skiff_mr *mr, u64 position,
				      u32 length, bool write)
{
	return -EFAULT;
}

static inline void skiff_fault_resolve(struct skiff_fault *fault)
{
}

static inline int skiff_odp_prefetch(struct ib_pd *pd, const struct ib_sge *sge,
				     enum ib_uverbs_advise_mr_advice advice, bool must_succeed,
				     struct uverbs_attr_bundle *attrs)
{
	return -EOPNOTSUPP;
}
#endif

#endif /* SKIFF_MEM_ODP_H */
