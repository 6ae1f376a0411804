// SPDX-License-Identifier: GPL-2.0
/* Regions whose pages are pinned for as long as they are registered. */
#include <linux/vmalloc.h>
#include <rdma/ib_umem.h>

#include "base/compat.h"
#include "mem/region.h"

static int pinned_find(struct skiff_region *region, u64 position, bool write,
		       struct bio_vec *piece)
{
	u32 offset = offset_in_page(position);

	bvec_set_page(piece, region->pinned.pages[position >> PAGE_SHIFT], PAGE_SIZE - offset,
		      offset);
	return 0;
}

static void pinned_release(struct skiff_region *region)
{
	kvfree(region->pinned.pages);
	ib_umem_release(region->pinned.umem);
}

static const struct skiff_region_ops pinned_ops = {
	.find = pinned_find,
	.release = pinned_release,
	.stable = true,
};

static int pin(struct skiff_region *region, u64 start, u64 length, u32 access)
{
	const gfp_t gfp = GFP_KERNEL_ACCOUNT | __GFP_NOWARN;
	struct sg_page_iter iter;
	struct ib_umem *umem;
	struct page **pages;
	size_t size;

	if (start != (unsigned long)start || length != (size_t)length)
		return -EINVAL;

	umem = ib_umem_get_va(region->ibmr.device, start, length, access);
	if (IS_ERR(umem))
		return PTR_ERR(umem);
	region->pinned.umem = umem;

	/* kvmalloc() stops at INT_MAX, which would limit a region to 1 TiB. */
	size = array_size(ib_umem_num_pages(umem), sizeof(*pages));
	pages = size > INT_MAX ? __vmalloc(size, gfp) : kvmalloc(size, gfp);
	if (!pages)
		return -ENOMEM;
	region->pinned.pages = pages;

	for_each_sgtable_page(&umem->sgt_append.sgt, &iter, 0) {
		*pages++ = sg_page_iter_page(&iter);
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
