// SPDX-License-Identifier: GPL-2.0
/* Regions whose pages are pinned for as long as they are registered. */
#include <rdma/ib_umem.h>

#include "base/compat.h"
#include "mem/access.h"

static int pinned_find(struct skiff_cursor *cursor, u64 position, bool write,
		       struct bio_vec *piece)
{
	struct page *page = skiff_cursor_entry(cursor, position >> PAGE_SHIFT);
	u32 offset = offset_in_page(position);

	if (WARN_ON_ONCE(!page))
		return -EFAULT;

	bvec_set_page(piece, page, PAGE_SIZE - offset, offset);
	return 0;
}

static void pinned_release(struct skiff_region *region)
{
	ib_umem_release(region->umem);
}

static const struct skiff_region_ops pinned_ops = {
	.find = pinned_find,
	.release = pinned_release,
	.stable = true,
};

static int pin(struct skiff_region *region, u64 start, u64 length, u32 access)
{
	struct sg_page_iter iter;
	unsigned long index = 0;
	struct ib_umem *umem;

	if (start != (unsigned long)start || length != (size_t)length)
		return -EINVAL;

	umem = ib_umem_get_va(region->ibmr.device, start, length, access);
	if (IS_ERR(umem))
		return PTR_ERR(umem);

	region->umem = umem;
	for_each_sgtable_page(&umem->sgt_append.sgt, &iter, 0) {
		int err = xa_err(xa_store(&region->pages, index++, sg_page_iter_page(&iter),
					  GFP_KERNEL));

		if (err)
			return err;
		cond_resched();
	}
	return 0;
}

struct skiff_region *skiff_pinned_create(struct ib_pd *pd, u64 start, u64 length, u64 iova,
					 u32 access)
{
	struct skiff_region *region = skiff_region_create(pd, &pinned_ops);

	if (IS_ERR(region))
		return region;

	skiff_region_grant(region, access, iova, length, offset_in_page(start));
	return skiff_region_unless(region, pin(region, start, length, access));
}
