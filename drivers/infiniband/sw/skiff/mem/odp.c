// SPDX-License-Identifier: GPL-2.0
/*
 * On-demand regions.
 *
 * The xarray mirrors the process's page tables: its index is the virtual page
 * number, and a tag says that the page may be written. We hold no references.
 * Instead the MMU notifier erases the entries, and then takes the region's lock
 * to wait out whoever is still using one, before the kernel may move the page.
 *
 * The data path never faults. It reports the missing page and its QP waits for
 * a worker. An implicit region is simply one that spans the address space.
 */
#include <linux/highmem.h>
#include <linux/hmm.h>
#include <linux/mmu_notifier.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>

#include "mem/access.h"
#include "mem/odp.h"

#define WRITABLE	1

/* How far a fault reaches into the rest of its request. */
#define FAULT_PAGES	64

/* How often a prefetch tries pages that keep changing under it. */
#define PREFETCH_TRIES	16

/**
 * struct skiff_odp - the tie between a region and an address space
 * @notifier: tells us when the page tables change
 * @region: the region
 * @lock: covers changes to the region's pages. Reclaim takes it.
 * @users: the region, and each fault in progress
 * @unused: completed by the last of them
 */
struct skiff_odp {
	struct mmu_interval_notifier notifier;
	struct skiff_region *region;
	struct mutex lock; /* see above */
	refcount_t users;
	struct completion unused;
};

static int odp_find(struct skiff_cursor *cursor, u64 position, bool write, struct bio_vec *piece)
{
	u32 offset = offset_in_page(position);
	void *entry;

	if (position != (unsigned long)position)
		return -EFAULT;

	entry = skiff_cursor_entry(cursor, position >> PAGE_SHIFT);
	if (!entry || (write && xa_pointer_tag(entry) != WRITABLE))
		return -EAGAIN;

	bvec_set_page(piece, xa_untag_pointer(entry), PAGE_SIZE - offset, offset);
	return 0;
}

/* We write without the page tables noticing, so a writable page counts as written. */
static void forget_pages(struct skiff_region *region, unsigned long first, unsigned long last,
			 bool may_sleep)
{
	unsigned long index;
	void *entry;

	xa_for_each_range(&region->pages, index, entry, first, last) {
		if (xa_pointer_tag(entry) == WRITABLE)
			folio_mark_dirty(page_folio((struct page *)xa_untag_pointer(entry)));
		xa_erase(&region->pages, index);
		if (may_sleep)
			cond_resched();
	}
}

static bool invalidate(struct mmu_interval_notifier *notifier,
		       const struct mmu_notifier_range *range, unsigned long sequence)
{
	struct skiff_odp *odp = container_of(notifier, struct skiff_odp, notifier);

	if (mmu_notifier_range_blockable(range))
		mutex_lock(&odp->lock);
	else if (!mutex_trylock(&odp->lock))
		return false;

	mmu_interval_set_seq(notifier, sequence);
	forget_pages(odp->region, range->start >> PAGE_SHIFT, (range->end - 1) >> PAGE_SHIFT,
		     mmu_notifier_range_blockable(range));
	skiff_gate_open(&odp->region->lock, skiff_gate_close(&odp->region->lock));
	mutex_unlock(&odp->lock);
	return true;
}

static const struct mmu_interval_notifier_ops notifier_ops = {
	.invalidate = invalidate,
};

static void put_odp(struct skiff_odp *odp)
{
	if (refcount_dec_and_test(&odp->users))
		complete(&odp->unused);
}

static void odp_release(struct skiff_region *region)
{
	struct skiff_odp *odp = region->odp;

	if (!odp)
		return;

	put_odp(odp);
	wait_for_completion(&odp->unused);
	scoped_guard(mutex, &odp->lock)
		forget_pages(region, 0, ULONG_MAX, true);
	mmu_interval_notifier_remove(&odp->notifier);
	kfree(odp);
}

static const struct skiff_region_ops odp_ops = {
	.find = odp_find,
	.release = odp_release,
};

/* Unlike pinning, HMM also finds pages that the kernel has unmapped, such as secret memory. */
static bool is_accessible(struct page *page)
{
	void *memory = kmap_local_page(page);
	bool mapped;
	u8 byte;

	mapped = !copy_from_kernel_nofault(&byte, memory, sizeof(byte));
	kunmap_local(memory);
	return mapped;
}

/*
 * Returns how many pages it got through, or -EBUSY if they have changed again or
 * it had to wait for memory.
 */
static int install(struct skiff_odp *odp, const struct hmm_range *range)
{
	unsigned long first = range->start >> PAGE_SHIFT;
	unsigned long i, count = (range->end - range->start) >> PAGE_SHIFT;
	struct xarray *pages = &odp->region->pages;

	scoped_guard(mutex, &odp->lock) {
		if (mmu_interval_read_retry(&odp->notifier, range->notifier_seq))
			return -EBUSY;

		for (i = 0; i < count; i++) {
			unsigned long pfn = range->hmm_pfns[i];
			void *entry;

			if (!(pfn & HMM_PFN_VALID))
				continue;
			entry = xa_tag_pointer(hmm_pfn_to_page(pfn),
					       pfn & HMM_PFN_WRITE ? WRITABLE : 0);
			if (!is_accessible(xa_untag_pointer(entry)))
				return -EFAULT;
			if (xa_is_err(xa_store(pages, first + i, entry, GFP_NOWAIT)))
				break;
		}
	}
	return i ?: xa_reserve(pages, first, GFP_KERNEL) ?: -EBUSY;
}

static unsigned long hmm_flags(bool write)
{
	return HMM_PFN_REQ_FAULT | (write ? HMM_PFN_REQ_WRITE : 0);
}

/* Returns as install() does. With no @flags, only the pages that are present are mirrored. */
static int fault_pages(struct skiff_odp *odp, unsigned long start, unsigned int count,
		       unsigned long flags)
{
	const struct interval_tree_node *watched = &odp->notifier.interval_tree;
	struct mm_struct *mm = odp->notifier.mm;
	unsigned long pfns[FAULT_PAGES];
	struct hmm_range range = {
		.notifier = &odp->notifier,
		.start = start,
		.end = start + count * PAGE_SIZE,
		.hmm_pfns = pfns,
		.default_flags = flags,
	};
	int err;

	/* A fault may have been asked for before its key passed to other memory. */
	if (range.end <= start || start < watched->start || range.end - 1 > watched->last ||
	    !mmget_not_zero(mm))
		return -EFAULT;

	range.notifier_seq = mmu_interval_read_begin(&odp->notifier);
	mmap_read_lock(mm);
	err = hmm_range_fault(&range);
	mmap_read_unlock(mm);
	err = err ?: install(odp, &range);

	/* The last put closes files, which could wait for the very worker that we are. */
	mmput_async(mm);
	return err;
}

/* Also copies what the key allows now. */
static struct skiff_odp *get_odp(struct skiff_device *dev, u32 key, struct skiff_grant *grant)
{
	struct skiff_region *region;

	guard(rcu)();
	region = skiff_region_find(dev, key);
	if (!region || region->ops != &odp_ops)
		return NULL;

	guard(skiff_writer)(&region->lock);
	if (region->grant.state != SKIFF_KEY_VALID || region->grant.key != key)
		return NULL;

	*grant = region->grant;
	refcount_inc(&region->odp->users);
	return region->odp;
}

/* Returns 0 if the access is worth trying again, which is not to say that it will work. */
int skiff_odp_fault(struct skiff_device *dev, const struct skiff_fault *fault)
{
	u64 count = DIV_ROUND_UP_ULL((u64)offset_in_page(fault->position) + fault->length,
				     PAGE_SIZE);
	unsigned long start = fault->position & PAGE_MASK;
	struct skiff_grant grant;
	struct skiff_odp *odp;
	int err;

	odp = get_odp(dev, fault->key, &grant);
	if (!odp)
		return -EFAULT;

	/* Only the first page is known to be needed, and a later one may be unmapped. */
	err = fault_pages(odp, start, min_t(u64, count, FAULT_PAGES), hmm_flags(fault->write));
	if (err < 0 && count > 1)
		err = fault_pages(odp, start, 1, hmm_flags(fault->write));
	put_odp(odp);
	return err > 0 || err == -EBUSY ? 0 : err;
}

static int fault_range(struct skiff_odp *odp, u64 position, u32 length, unsigned long flags)
{
	u64 left = DIV_ROUND_UP_ULL((u64)offset_in_page(position) + length, PAGE_SIZE);
	unsigned long start = position & PAGE_MASK;
	unsigned int tries = 0;

	if (position != (unsigned long)position)
		return -EFAULT;

	while (left) {
		int done = fault_pages(odp, start, min_t(u64, left, FAULT_PAGES), flags);

		if (done > 0) {
			start += done * PAGE_SIZE;
			left -= done;
			tries = 0;
		} else if (done != -EBUSY || ++tries == PREFETCH_TRIES) {
			return done;
		}
		if (fatal_signal_pending(current))
			return -EINTR;
		cond_resched();
	}
	return 0;
}

/* Fetch pages in the caller's time. Unless it @must_succeed, only a bad request is an error. */
int skiff_odp_prefetch(struct ib_pd *pd, const struct ib_sge *sge,
		       enum ib_uverbs_advise_mr_advice advice, bool must_succeed)
{
	bool write = advice == IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_WRITE;
	bool fault = advice != IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT;
	struct skiff_grant grant;
	struct skiff_odp *odp;
	int err;

	odp = get_odp(to_skiff_device(pd->device), sge->lkey, &grant);
	if (!odp)
		return -ENOENT;

	if (grant.pd != pd || (write && !(grant.access & IB_ACCESS_LOCAL_WRITE))) {
		err = -EPERM;
	} else if (!skiff_grant_covers(&grant, sge->addr, sge->length)) {
		err = -EFAULT;
	} else {
		err = fault_range(odp, grant.origin + (sge->addr - grant.iova), sge->length,
				  fault ? hmm_flags(write) : 0);
		err = must_succeed ? err : 0;
	}
	put_odp(odp);
	return err;
}

static int watch(struct skiff_region *region, u64 start, u64 length)
{
	struct skiff_odp *odp __free(kfree) = kzalloc(sizeof(*odp), GFP_KERNEL_ACCOUNT);
	unsigned long end;
	int err;

	if (!odp)
		return -ENOMEM;

	if (!start && length >= ULONG_MAX)
		end = PAGE_MASK;
	else if (!length || check_add_overflow(start, length, &end) || end > PAGE_MASK)
		return -EINVAL;

	odp->region = region;
	mutex_init(&odp->lock);
	refcount_set(&odp->users, 1);
	init_completion(&odp->unused);
	start &= PAGE_MASK;
	err = mmu_interval_notifier_insert(&odp->notifier, current->mm, start,
					   PAGE_ALIGN(end) - start, &notifier_ops);
	if (!err)
		region->odp = no_free_ptr(odp);
	return err;
}

struct skiff_region *skiff_odp_create(struct ib_pd *pd, u64 start, u64 length, u64 iova,
				      u32 access)
{
	struct skiff_region *region = skiff_region_create(pd, &odp_ops);

	if (IS_ERR(region))
		return region;

	skiff_region_grant(region, access, iova, length, start);
	return skiff_region_unless(region, watch(region, start, length));
}
