// SPDX-License-Identifier: GPL-2.0
/*
 * The pages in which packets are built.
 *
 * Each CPU fills a few large pages in turn, so that packets which follow one
 * another lie together and make one skb fragment. A page is used again once the
 * stack has dropped its references. The kernel's page_frag does the same with a
 * single page, which a train that is still queued nearly always pins. Every new
 * page costs an allocation and, with init_on_alloc, as much again as the copy.
 */
#include <linux/local_lock.h>
#include <linux/mm.h>
#include <linux/percpu.h>

#include "transport/scratch.h"

#define SCRATCH_PAGES	16
#define SCRATCH_ORDER	get_order(SZ_32K)

struct scratch {
	local_lock_t lock;
	struct page *pages[SCRATCH_PAGES];
	unsigned int index;
	u32 offset;
	u32 size;
};

static DEFINE_PER_CPU(struct scratch, skiff_scratch) = {
	.lock = INIT_LOCAL_LOCK(lock),
};

void skiff_scratch_lock(void)
	__acquires(&skiff_scratch.lock)
{
	local_lock_nested_bh(&skiff_scratch.lock);
}

void skiff_scratch_unlock(void)
	__releases(&skiff_scratch.lock)
{
	local_unlock_nested_bh(&skiff_scratch.lock);
}

static bool is_reusable(struct page *page)
{
	return page && page_ref_count(page) == 1 && compound_order(page) == SCRATCH_ORDER &&
	       !page_is_pfmemalloc(page);
}

static struct page *new_page(u32 len)
{
	gfp_t gfp = GFP_ATOMIC | __GFP_COMP | __GFP_NOWARN;

	return alloc_pages(gfp | __GFP_NOMEMALLOC, SCRATCH_ORDER) ?:
	       alloc_pages(gfp, get_order(len));
}

static bool next_page(struct scratch *scratch, u32 len)
{
	struct page **slot;

	/* Start over when we can: those pages are the likeliest to be in the cache. */
	scratch->index = is_reusable(scratch->pages[0]) ? 0 : (scratch->index + 1) % SCRATCH_PAGES;
	slot = &scratch->pages[scratch->index];
	if (!is_reusable(*slot)) {
		if (*slot)
			put_page(*slot);
		*slot = new_page(len);
	}

	/* Whoever dropped the last other reference has finished reading. */
	smp_acquire__after_ctrl_dep();
	scratch->offset = 0;
	scratch->size = *slot ? page_size(*slot) : 0;
	return *slot;
}

/*
 * Take contiguous room for up to @count things of @len bytes, and say for how
 * many; or return NULL. It is the caller's until its next call, and after that
 * for as long as it holds a reference to the page.
 */
void *skiff_scratch_get(u32 len, u32 *count, struct bio_vec *piece)
{
	struct scratch *scratch = this_cpu_ptr(&skiff_scratch);

	lockdep_assert_held(&scratch->lock);
	if (len > scratch->size - scratch->offset && !next_page(scratch, len))
		return NULL;

	if (*count > 1)
		*count = min(*count, (scratch->size - scratch->offset) / len);
	bvec_set_page(piece, scratch->pages[scratch->index], *count * len, scratch->offset);
	scratch->offset += piece->bv_len;
	return page_address(piece->bv_page) + piece->bv_offset;
}

void skiff_scratch_exit(void)
{
	unsigned int cpu, i;

	for_each_possible_cpu(cpu) {
		struct page **pages = per_cpu(skiff_scratch, cpu).pages;

		for (i = 0; i < SCRATCH_PAGES; i++)
			if (pages[i])
				put_page(pages[i]);
	}
}
