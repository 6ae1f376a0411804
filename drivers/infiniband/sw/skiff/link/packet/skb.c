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
#include "base/compat.h"
#include "link/packet/skb.h"

#define SCRATCH_ORDER	get_order(SZ_32K)

/* A link may append to an skb while the transport holds room that no skb refers to yet. */
DEFINE_PER_CPU(struct skiff_scratch, skiff_for_get);
static DEFINE_PER_CPU(struct skiff_scratch, skiff_for_append);

/**
 * skiff_scratch_skb() - allocate an skb for fragments, whose head init_on_alloc does not clear
 * @headroom: all that the head is for
 * @gfp: for when the NAPI caches are empty
 *
 * Context: bottom halves off.
 * Return: the skb, or NULL.
 */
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

static bool scratch_is_reusable(struct page *page)
{
	return page && page_ref_count(page) == 1 && compound_order(page) == SCRATCH_ORDER &&
	       !page_is_pfmemalloc(page);
}

static struct page *scratch_new_page(u32 len, gfp_t gfp)
{
	return alloc_pages(SKIFF_GFP | __GFP_COMP | __GFP_NOMEMALLOC, SCRATCH_ORDER) ?:
	       alloc_pages(gfp | __GFP_COMP, get_order(len));
}

/**
 * skiff_scratch_next_page() - move on to a page that nothing refers to
 * @scratch: this CPU's
 * @len: the least that the page must hold
 * @gfp: for a new page
 *
 * Context: bottom halves off.
 * Return: false if there is no memory.
 */
bool skiff_scratch_next_page(struct skiff_scratch *scratch, u32 len, gfp_t gfp)
{
	struct page **slot;

	/* Start over when we can: those pages are the likeliest to be in the cache. */
	scratch->index = scratch_is_reusable(scratch->pages[0]) ? 0 :
			 (scratch->index + 1) % SKIFF_SCRATCH_PAGES;
	slot = &scratch->pages[scratch->index];
	if (!scratch_is_reusable(*slot)) {
		if (*slot)
			put_page(*slot);
		*slot = scratch_new_page(len, gfp);
	}

	/* Whoever dropped the last other reference has finished reading. */
	smp_acquire__after_ctrl_dep();
	scratch->offset = 0;
	scratch->size = *slot ? page_size(*slot) : 0;
	return *slot;
}

/**
 * skiff_scratch_append() - copy bytes to the end of an skb
 * @skb: which the caller has to itself
 * @data: the bytes
 * @len: how many
 * @gfp: for a new page
 *
 * Context: bottom halves off.
 * Return: false, part-way, for want of memory or of fragments.
 */
bool skiff_scratch_append(struct sk_buff *skb, const void *data, u32 len, gfp_t gfp)
{
	struct skiff_scratch *scratch = this_cpu_ptr(&skiff_for_append);
	struct skb_shared_info *info = skb_shinfo(skb);
	u32 step;

	lockdep_assert_in_softirq();
	for (; len; len -= step, data += step) {
		struct page *page;

		if (scratch->offset == scratch->size && !skiff_scratch_next_page(scratch, 1, gfp))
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

static void scratch_release(struct skiff_scratch *scratch)
{
	unsigned int i;

	for (i = 0; i < SKIFF_SCRATCH_PAGES; i++)
		if (scratch->pages[i])
			put_page(scratch->pages[i]);
}

void skiff_scratch_exit(void)
{
	unsigned int cpu;

	for_each_possible_cpu(cpu) {
		scratch_release(per_cpu_ptr(&skiff_for_get, cpu));
		scratch_release(per_cpu_ptr(&skiff_for_append, cpu));
	}
}

/**
 * skiff_reader_advance() - move to the next piece that is not empty
 * @reader: the place
 *
 * Context: any.
 * Return: false at the end of the skb, or at device memory.
 */
bool skiff_reader_advance(struct skiff_reader *reader)
{
	do {
		const struct skb_shared_info *info = skb_shinfo(reader->skb);

		if (reader->next_frag < info->nr_frags) {
			const skb_frag_t *frag = &info->frags[reader->next_frag++];
			struct page *page = skb_frag_page(frag);

			if (unlikely(!page))
				return false;
			reader->at = page_address(page) + skb_frag_off(frag);
			reader->left = skb_frag_size(frag);
			continue;
		}

		if (!reader->next_skb || skb_has_frag_list(reader->next_skb))
			return false;
		reader->skb = reader->next_skb;
		reader->next_skb = reader->skb->next;
		reader->next_frag = 0;
		reader->at = reader->skb->data;
		reader->left = skb_headlen(reader->skb);
	} while (!reader->left);
	return true;
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_reader_advance);

bool __skiff_reader_peek(const struct skiff_reader *reader, void *to, u32 len)
{
	struct skiff_reader ahead = *reader;

	while (len > ahead.left) {
		memcpy(to, ahead.at, ahead.left);
		to += ahead.left;
		len -= ahead.left;
		if (!skiff_reader_advance(&ahead))
			return false;
	}
	memcpy(to, ahead.at, len);
	return true;
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(__skiff_reader_peek);
