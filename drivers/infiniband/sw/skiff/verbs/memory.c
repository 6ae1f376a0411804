// SPDX-License-Identifier: GPL-2.0
#include "base/compat.h"
#include "mem/fast.h"
#include "mem/odp.h"
#include "mem/window.h"
#include "verbs/verbs.h"

static struct ib_mr *reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova, int access,
				 SKIFF_REG_MR_TAIL)
{
	if (SKIFF_REG_MR_HAS_DMAH)
		return ERR_PTR(-EOPNOTSUPP);
	if (length && iova + (length - 1) < iova)
		return ERR_PTR(-EINVAL);

	if (access & IB_ACCESS_ON_DEMAND)
		return skiff_odp_create(pd, start, length, iova, access);
	return skiff_pinned_create(pd, start, length, iova, access);
}

static int dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	return skiff_region_destroy(to_skiff_region(ibmr));
}

const struct ib_device_ops skiff_memory_verbs = {
	.alloc_mr = skiff_fast_create,
	.alloc_mw = skiff_window_create,
	.dealloc_mw = skiff_window_destroy,
	.dereg_mr = dereg_mr,
	.get_dma_mr = skiff_physical_create,
	.map_mr_sg = skiff_fast_map,
	.reg_user_mr = reg_user_mr,

	INIT_RDMA_OBJ_SIZE(ib_mw, skiff_window_handle, ibmw),
};
