/* SPDX-License-Identifier: GPL-2.0 */
/* Memory windows, of types 1 and 2B (IBA 10.6.7). */
#ifndef SKIFF_MEM_MW_H
#define SKIFF_MEM_MW_H

#include "mem/mr.h"

struct skiff_mw {
	/* private: mem/ */
	struct skiff_rwlock lock;	/* covers rights and mr */
	struct skiff_rights rights;
	struct skiff_mr *mr;		/* NULL unless it is bound */
	enum ib_mw_type type;
	struct rcu_head rcu;
};

/* The core frees this as soon as dealloc_mw returns, so the MW is allocated apart. */
struct skiff_mw_handle {
	struct ib_mw ibmw;
	struct skiff_mw *mw;
};

/* The operands of BIND_MW. */
struct skiff_bind_wr {
	u64 iova;
	u64 length;
	u32 mr_key;
	u32 mw_key;
	u32 new_key;
	u32 access;
};

/* As skiff_mr_find(). */
static inline struct skiff_mw *skiff_mw_find(struct skiff_device *dev, u32 key)
{
	return skiff_pool_find(&dev->mws, key >> SKIFF_KEY_SHIFT);
}

int skiff_mw_create(struct ib_mw *ibmw);
int skiff_dealloc_mw(struct ib_mw *ibmw);
bool skiff_mw_bind(const struct ib_pd *pd, u64 qp_serial, const struct skiff_bind_wr *bind,
		   struct skiff_cause *why);
bool skiff_mw_invalidate(const struct ib_pd *pd, u64 qp_serial, u32 key, struct skiff_cause *why);

#endif /* SKIFF_MEM_MW_H */
