// SPDX-License-Identifier: GPL-2.0
#include "base/compat.h"
#include "mem/fast.h"
#include "mem/odp.h"
#include "mem/window.h"
#include "verbs/verbs.h"

static struct skiff_region *create_region(struct ib_pd *pd, u64 start, u64 length, u64 iova,
					  u32 access)
{
	struct skiff_region *region;

	if (length && iova + (length - 1) < iova)
		return ERR_PTR(-EINVAL);

	if (access & IB_ACCESS_ON_DEMAND)
		region = skiff_odp_create(pd, start, length, iova, access);
	else
		region = skiff_pinned_create(pd, start, length, iova, access);
	if (!IS_ERR(region)) {
		region->start = start;
		region->ibmr.iova = iova;
		region->ibmr.length = length;
	}
	return region;
}

static struct ib_mr *reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova, int access,
				 SKIFF_REG_MR_TAIL)
{
	struct skiff_region *region;

	if (SKIFF_REG_MR_HAS_DMAH)
		return ERR_PTR(-EOPNOTSUPP);

	region = create_region(pd, start, length, iova, access);
	return IS_ERR(region) ? ERR_CAST(region) : skiff_region_finish(region, 0);
}

/* Pages that were pinned for reading may be shared, and must not be written. */
static bool same_pages_will_do(u32 old_access, u32 access)
{
	return !((old_access ^ access) & (IB_ACCESS_ON_DEMAND | IB_ZERO_BASED)) &&
	       (ib_access_writable(old_access) || !ib_access_writable(access));
}

/*
 * The keys stay, and a failure changes nothing. Returns NULL if the region was
 * changed in place, or else its successor; the core then destroys the old one.
 */
static struct ib_mr *rereg_user_mr(struct ib_mr *ibmr, int flags, u64 start, u64 length, u64 iova,
				   int access, struct ib_pd *pd, struct ib_udata *udata)
{
	struct skiff_region *new, *old = to_skiff_region(ibmr);
	int err;

	if (!(flags & IB_MR_REREG_ACCESS))
		access = old->grant.access & ~SKIFF_ACCESS_LOCAL_READ;

	if (!(flags & IB_MR_REREG_TRANS)) {
		if (same_pages_will_do(old->grant.access, access))
			return ERR_PTR(skiff_region_regrant(old, pd, access));
		start = old->start;
		length = ibmr->length;
		iova = ibmr->iova;
	}

	new = create_region(pd, start, length, iova, access);
	if (IS_ERR(new))
		return ERR_CAST(new);

	err = skiff_region_replace(old, new);
	return err ? skiff_region_finish(new, err) : &new->ibmr;
}

/* An empty SGE is passed over, which the provider relies on to check a PD's handle. */
static int advise_mr(struct ib_pd *pd, enum ib_uverbs_advise_mr_advice advice, u32 flags,
		     struct ib_sge *sge, u32 count, struct uverbs_attr_bundle *attrs)
{
	u64 total = 0;
	int err = 0;
	u32 i;

	if ((u32)advice > IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT)
		return -EOPNOTSUPP;

	for (i = 0; i < count; i++)
		total += sge[i].length;
	if (total > SKIFF_MAX_PREFETCH)
		return -EINVAL;

	for (i = 0; i < count && !err; i++)
		if (sge[i].length)
			err = skiff_odp_prefetch(pd, &sge[i], advice,
						 flags & IB_UVERBS_ADVISE_MR_FLAG_FLUSH, attrs);
	return err;
}

static int dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	return skiff_region_destroy(to_skiff_region(ibmr));
}

const struct ib_device_ops skiff_memory_verbs = {
	.advise_mr = advise_mr,
	.alloc_mr = skiff_fast_create,
	.alloc_mw = skiff_window_create,
	.dealloc_mw = skiff_window_destroy,
	.dereg_mr = dereg_mr,
	.get_dma_mr = skiff_physical_create,
	.map_mr_sg = skiff_fast_map,
	.reg_user_mr = reg_user_mr,
	.rereg_user_mr = rereg_user_mr,

	INIT_RDMA_OBJ_SIZE(ib_mw, skiff_window_handle, ibmw),
};
