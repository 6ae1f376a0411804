// SPDX-License-Identifier: GPL-2.0
/*
 * All-physical regions, through which a kernel PD reaches any memory. We have no
 * DMA device, so the core's "DMA address" of a buffer is its kernel address.
 */
#include "mem/region.h"

/* The memory at a DMA address: up to the end of its page, and at most @limit bytes. */
int skiff_physical_piece(u64 address, u32 limit, struct bio_vec *piece)
{
	u32 offset = offset_in_page(address);

	if (address != (uintptr_t)address || !virt_addr_valid(ib_virt_dma_to_ptr(address)))
		return -EFAULT;

	bvec_set_page(piece, ib_virt_dma_to_page(address), min_t(u32, PAGE_SIZE - offset, limit),
		      offset);
	return 0;
}

static int physical_find(struct skiff_region *region, u64 position, bool write,
			 struct bio_vec *piece)
{
	return skiff_physical_piece(position, PAGE_SIZE, piece);
}

static const struct skiff_region_ops physical_ops = {
	.find = physical_find,
};

struct ib_mr *skiff_physical_create(struct ib_pd *pd, int access)
{
	struct skiff_region *region = skiff_region_create(pd, &physical_ops);

	if (IS_ERR(region))
		return ERR_CAST(region);

	skiff_region_grant(region, access, 0, U64_MAX, 0);
	return skiff_region_finish(region, 0);
}
