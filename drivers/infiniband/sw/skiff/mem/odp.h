/* SPDX-License-Identifier: GPL-2.0 */
/* On-demand paging. */
#ifndef SKIFF_MEM_ODP_H
#define SKIFF_MEM_ODP_H

#include "mem/region.h"

#ifdef CONFIG_INFINIBAND_ON_DEMAND_PAGING
struct skiff_region *skiff_odp_create(struct ib_pd *pd, u64 start, u64 length, u64 iova,
				      u32 access);
struct skiff_odp *skiff_odp_hold(struct skiff_region *region);
int skiff_odp_fault(const struct skiff_fault *fault);
int skiff_odp_prefetch(struct ib_pd *pd, const struct ib_sge *sge,
		       enum ib_uverbs_advise_mr_advice advice, bool must_succeed,
		       struct uverbs_attr_bundle *attrs);
#else
static inline struct skiff_region *skiff_odp_create(struct ib_pd *pd, u64 start, u64 length,
						    u64 iova, u32 access)
{
	return ERR_PTR(-EOPNOTSUPP);
}

static inline struct skiff_odp *skiff_odp_hold(struct skiff_region *region)
{
	return NULL;
}

static inline int skiff_odp_fault(const struct skiff_fault *fault)
{
	return -EOPNOTSUPP;
}

static inline int skiff_odp_prefetch(struct ib_pd *pd, const struct ib_sge *sge,
				     enum ib_uverbs_advise_mr_advice advice, bool must_succeed,
				     struct uverbs_attr_bundle *attrs)
{
	return -EOPNOTSUPP;
}
#endif

#endif /* SKIFF_MEM_ODP_H */
