// SPDX-License-Identifier: GPL-2.0
/* MRs and MWs. */
#include "base/compat.h"
#include "verbs/verbs.h"

static struct skiff_mr *memory_create_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova,
					 u32 access)
{
	struct skiff_mr *mr;

	if (length && iova + (length - 1) < iova)
		return ERR_PTR(-EINVAL);

	if (access & IB_ACCESS_ON_DEMAND)
		mr = skiff_odp_create(pd, start, length, iova, access);
	else
		mr = skiff_pinned_create(pd, start, length, iova, access);
	if (!IS_ERR(mr)) {
		mr->start = start;
		mr->ibmr.iova = iova;
		mr->ibmr.length = length;
	}
	return mr;
}

static struct ib_mr *skiff_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova,
				       int access,
				       SKIFF_REG_MR_TAIL)
{
	struct skiff_mr *mr;

	if (SKIFF_REG_MR_HAS_DMAH)
		return ERR_PTR(-EOPNOTSUPP);

	mr = memory_create_mr(pd, start, length, iova, access);
	return skiff_mr_publish(mr);
}

/* Pages that were pinned for reading may be shared, and must not be written. */
static bool memory_same_pages_will_do(u32 old_access, u32 access)
{
	return !((old_access ^ access) & (IB_ACCESS_ON_DEMAND | IB_ZERO_BASED)) &&
	       (ib_access_writable(old_access) || !ib_access_writable(access));
}

/*
 * The keys stay, and a failure changes nothing. Returns NULL if the MR was
 * changed in place, or else its successor; the core then destroys the old one.
 */
static struct ib_mr *skiff_rereg_user_mr(struct ib_mr *ibmr, int flags, u64 start, u64 length,
					 u64 iova,
					 int access, struct ib_pd *pd, struct ib_udata *udata)
{
	struct skiff_mr *new, *old = to_skiff_mr(ibmr);

	if (!(flags & IB_MR_REREG_ACCESS))
		access = skiff_mr_access(old);

	if (!(flags & IB_MR_REREG_TRANS)) {
		if (memory_same_pages_will_do(skiff_mr_access(old), access))
			return ERR_PTR(skiff_mr_change_rights(old, pd, access));
		start = old->start;
		length = ibmr->length;
		iova = ibmr->iova;
	}

	new = memory_create_mr(pd, start, length, iova, access);
	if (IS_ERR(new))
		return ERR_CAST(new);

	return skiff_mr_publish(skiff_mr_or_error(new, skiff_mr_replace(old, new)));
}

/* An empty SGE is passed over, which the provider relies on to check a PD's handle. */
static int skiff_advise_mr(struct ib_pd *pd, enum ib_uverbs_advise_mr_advice advice, u32 flags,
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

static int skiff_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	return skiff_mr_destroy(to_skiff_mr(ibmr));
}

const struct ib_device_ops skiff_memory_verbs = {
	.advise_mr = skiff_advise_mr,
	.alloc_mr = skiff_alloc_mr,
	.alloc_mw = skiff_alloc_mw,
	.dealloc_mw = skiff_dealloc_mw,
	.dereg_mr = skiff_dereg_mr,
	.get_dma_mr = skiff_get_dma_mr,
	.map_mr_sg = skiff_map_mr_sg,
	.reg_user_mr = skiff_reg_user_mr,
	.rereg_user_mr = skiff_rereg_user_mr,

	INIT_RDMA_OBJ_SIZE(ib_mw, skiff_mw_handle, ibmw),
};
