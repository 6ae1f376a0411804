// SPDX-License-Identifier: GPL-2.0
/*
 * Fast registration.
 *
 * A consumer maps a scatter list, posts REG_MR to make the region valid under a
 * new key, and invalidates it to make it free again. Its pages have a size of
 * its own choosing, which may be larger or smaller than PAGE_SIZE. So the region
 * holds the DMA address of each, and the struct page is found from that.
 */
#include "mem/fast.h"

static int fast_find(struct skiff_region *region, u64 position, bool write, struct bio_vec *piece)
{
	u32 shift = region->fast.page_shift;
	u32 offset = position & (BIT(shift) - 1);

	if (WARN_ON_ONCE(position >> shift >= region->fast.count))
		return -EFAULT;
	return skiff_physical_piece(region->fast.addresses[position >> shift] + offset,
				    BIT(shift) - offset, piece);
}

static void fast_release(struct skiff_region *region)
{
	kvfree(region->fast.addresses);
}

static const struct skiff_region_ops fast_ops = {
	.find = fast_find,
	.release = fast_release,
};

struct ib_mr *skiff_fast_create(struct ib_pd *pd, enum ib_mr_type type, u32 max_pages)
{
	struct skiff_region *region;

	if (type != IB_MR_TYPE_MEM_REG)
		return ERR_PTR(-EOPNOTSUPP);
	if (max_pages > SKIFF_MAX_FAST_PAGES)
		return ERR_PTR(-EINVAL);

	region = skiff_region_create(pd, &fast_ops);
	if (IS_ERR(region))
		return ERR_CAST(region);

	region->fast.capacity = max_pages;
	region->fast.addresses = kvmalloc_array(max_pages, sizeof(u64), GFP_KERNEL);
	return skiff_region_finish(region, region->fast.addresses ? 0 : -ENOMEM);
}

static int add_page(struct ib_mr *ibmr, u64 address)
{
	struct skiff_region *region = to_skiff_region(ibmr);

	if (region->fast.count == region->fast.capacity)
		return -ENOMEM;

	region->fast.addresses[region->fast.count++] = address;
	return 0;
}

/* Maps up to the first hole, and returns how many entries that took. */
int skiff_fast_map(struct ib_mr *ibmr, struct scatterlist *sg, int count, unsigned int *offset)
{
	struct skiff_region *region = to_skiff_region(ibmr);
	int mapped;

	if (region->ops != &fast_ops || !is_power_of_2(ibmr->page_size) ||
	    !(ibmr->page_size & SKIFF_FAST_PAGE_SIZES))
		return -EINVAL;

	guard(skiff_writer)(&region->lock);

	/* Consumers map before the old key's invalidation has run. It must not reach these. */
	region->grant.length = 0;
	region->fast.count = 0;
	mapped = ib_sg_to_pages(ibmr, sg, count, offset, add_page);
	region->fast.page_shift = ilog2(ibmr->page_size);
	region->fast.offset = ibmr->iova & (ibmr->page_size - 1);
	region->fast.length = mapped < 0 ? 0 : ibmr->length;
	return mapped;
}

static struct skiff_region *find_fast(struct skiff_qp *qp, u32 key)
{
	struct skiff_region *region = skiff_region_find(qp->dev, key);

	return region && region->ops == &fast_ops && region->grant.pd == qp->pd ? region : NULL;
}

/* Execute REG_MR. The caller holds no cursor. */
bool skiff_fast_register(struct skiff_qp *qp, const struct skiff_fast_reg *reg)
{
	struct skiff_region *region = find_fast(qp, reg->old_key);

	if (!region || reg->new_key >> SKIFF_KEY_SHIFT != region->index ||
	    !skiff_access_is_backed(reg->access, reg->access))
		return false;

	guard(skiff_writer)(&region->lock);
	if (region->grant.state != SKIFF_KEY_FREE || reg->length > region->fast.length)
		return false;

	/* Windows are for processes, which have no fast registrations. */
	region->grant.key = reg->new_key;
	skiff_region_grant(region, reg->access & ~IB_ACCESS_MW_BIND, reg->iova, reg->length,
			   region->fast.offset);
	return true;
}

/* Execute a local or remote invalidation. The caller holds no cursor. */
bool skiff_fast_invalidate(struct skiff_qp *qp, u32 key)
{
	struct skiff_region *region = find_fast(qp, key);

	if (!region)
		return false;

	guard(skiff_writer)(&region->lock);
	/* After a flushed registration the consumer cannot know the key that we have. */
	if (region->grant.state == SKIFF_KEY_FREE)
		return true;
	if (region->grant.state != SKIFF_KEY_VALID || region->grant.key != key)
		return false;

	region->grant.state = SKIFF_KEY_FREE;
	return true;
}
