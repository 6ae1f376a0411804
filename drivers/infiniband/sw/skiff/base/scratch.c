// SPDX-License-Identifier: GPL-2.0
/*
 * The memory in which packets are built.
 *
 * Each CPU fills a few large pages in turn, so that packets which follow one
 * another lie together and make one skb fragment. A page is used again once the
 * stack has dropped its references. The kernel's page_frag does the same with a
 * single page, which a train that is still queued nearly always pins. Every new
 * page costs an allocation and, with init_on_alloc, as much again as the copy.
 *
 * A page from the memory reserves is as small as can be, and is never used again.
 */
#include <linux/mm.h>
#include <linux/percpu.h>

#include "base/bulk.h"
#include "base/export.h"
#include "base/scratch.h"

#define SCRATCH_PAGES	16
#define SCRATCH_ORDER	get_order(SZ_32K)

struct scratch {
	struct page *pages[SCRATCH_PAGES];
	unsigned int index;
	u32 offset;
	u32 size;
};

/* A link may append to an skb while the transport holds room that no skb refers to yet. */
static DEFINE_PER_CPU(struct scratch, skiff_for_get);
static DEFINE_PER_CPU(struct scratch, skiff_for_append);

/* An skb for fragments. Unlike alloc_skb()'s, its head is not cleared by init_on_alloc. */
struct sk_buff *skiff_scratch_skb(u32 headroom, gfp_t gfp)
{
	unsigned int size = SKB_HEAD_ALIGN(headroom);
	void *head = napi_alloc_frag(size);
	struct sk_buff *skb = head ? napi_build_skb(head, size) : NULL;

	if (unlikely(!skb)) {
		if (head)
			skb_free_frag(head);
		/* The NAPI caches take no flags, and with BHs off PF_MEMALLOC does not count. */
		skb = alloc_skb(headroom, gfp);
		if (!skb)
			return NULL;
	}
	skb_reserve(skb, headroom);
	return skb;
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_scratch_skb);

static bool is_reusable(struct page *page)
{
	return page && page_ref_count(page) == 1 && compound_order(page) == SCRATCH_ORDER &&
	       !page_is_pfmemalloc(page);
}

static struct page *new_page(u32 len, gfp_t gfp)
{
	return alloc_pages(SKIFF_GFP | __GFP_COMP | __GFP_NOMEMALLOC, SCRATCH_ORDER) ?:
	       alloc_pages(gfp | __GFP_COMP, get_order(len));
}

static bool next_page(struct scratch *scratch, u32 len, gfp_t gfp)
{
	struct page **slot;

	/* Start over when we can: those pages are the likeliest to be in the cache. */
	scratch->index = is_reusable(scratch->pages[0]) ? 0 : (scratch->index + 1) % SCRATCH_PAGES;
	slot = &scratch->pages[scratch->index];
	if (!is_reusable(*slot)) {
		if (*slot)
			put_page(*slot);
		*slot = new_page(len, gfp);
	}

	/* Whoever dropped the last other reference has finished reading. */
	smp_acquire__after_ctrl_dep();
	scratch->offset = 0;
	scratch->size = *slot ? page_size(*slot) : 0;
	return *slot;
}

/*
 * Take contiguous room for up to @count things of @len bytes, or return NULL.
 * It is the caller's until its next call, and after that for as long as it holds
 * a reference to the page.
 */
void *skiff_scratch_get(u32 len, u32 count, struct bio_vec *piece, gfp_t gfp)
{
	struct scratch *scratch = this_cpu_ptr(&skiff_for_get);

	lockdep_assert_in_softirq();
	if (len > scratch->size - scratch->offset && !next_page(scratch, len, gfp))
		return NULL;

	if (count > 1)
		count = min(count, (scratch->size - scratch->offset) / len);
	bvec_set_page(piece, scratch->pages[scratch->index], count * len, scratch->offset);
	scratch->offset += piece->bv_len;
	return page_address(piece->bv_page) + piece->bv_offset;
}

/* Copy bytes to the end of an skb. Returns false, part-way, for want of memory or of fragments. */
bool skiff_scratch_append(struct sk_buff *skb, const void *data, u32 len, gfp_t gfp)
{
	struct scratch *scratch = this_cpu_ptr(&skiff_for_append);
	struct skb_shared_info *info = skb_shinfo(skb);
	u32 step;

	lockdep_assert_in_softirq();
	for (; len; len -= step, data += step) {
		struct page *page;

		if (scratch->offset == scratch->size && !next_page(scratch, 1, gfp))
			return false;

		page = scratch->pages[scratch->index];
		step = min(len, scratch->size - scratch->offset);
		if (skb_can_coalesce(skb, info->nr_frags, page, scratch->offset)) {
			skb_frag_size_add(&info->frags[info->nr_frags - 1], step);
		} else if (info->nr_frags < MAX_SKB_FRAGS) {
			get_page(page);
			__skb_fill_page_desc_noacc(info, info->nr_frags++, page, scratch->offset,
						   step);
		} else {
			return false;
		}
		skb_len_add(skb, step);
		skiff_bulk_copy(page_address(page) + scratch->offset, data, step);
		scratch->offset += step;
	}
	return true;
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_scratch_append);

static void release(struct scratch *scratch)
{
	unsigned int i;

	for (i = 0; i < SCRATCH_PAGES; i++)
		if (scratch->pages[i])
			put_page(scratch->pages[i]);
}

void skiff_scratch_exit(void)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		release(per_cpu_ptr(&skiff_for_get, cpu));
		release(per_cpu_ptr(&skiff_for_append, cpu));
	}
}
