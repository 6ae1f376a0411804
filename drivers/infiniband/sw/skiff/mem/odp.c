// SPDX-License-Identifier: GPL-2.0
/*
 * On-demand MRs.
 *
 * The xarray mirrors the process's page tables: its index is the virtual page
 * number, and a tag says that the page may be written. We hold no references.
 * Instead the MMU notifier erases the entries, and then takes the MR's lock
 * to wait out whoever is still using one, before the kernel may move the page.
 *
 * The data path never faults. It reports the missing page and its QP waits for
 * a worker. An implicit MR is simply one that spans the address space.
 *
 * A fault can take for ever, on a frozen file system or with userfaultfd, and
 * cannot be cancelled. So only workers fault, and nothing that removes an object
 * waits for them. A worker holds the struct skiff_odp and the module, and knows
 * neither the device nor the MR.
 */
#include <linux/highmem.h>
#include <linux/hmm.h>
#include <linux/memcontrol.h>
#include <linux/mmu_notifier.h>
#include <linux/module.h>
#include <linux/sched/mm.h>
#include <linux/uaccess.h>
#include <rdma/uverbs_ioctl.h>

#include "base/work.h"
#include "mem/odp.h"

#define WRITABLE	1

/* How far a fault reaches into the rest of its request. */
#define FAULT_PAGES	64

/* How often a prefetch tries pages that keep changing under it. */
#define PREFETCH_TRIES	16

/* How often a caller that waits for a prefetch checks whether its device has gone. */
#define PREFETCH_POLL	(HZ / 10)

/**
 * struct skiff_odp - the tie between an MR and an address space
 * @notifier: tells us when the page tables change
 * @pages: the mirror of the page tables, read under the MR's lock
 * @lock: covers @mr, and changes to @pages. Reclaim takes it.
 * @mr: NULL once it is deregistered; @pages then stays empty
 * @users: the MR, and each fault in progress
 * @wq: runs its faults
 */
struct skiff_odp {
	struct mmu_interval_notifier notifier;
	struct xarray pages;
	struct mutex lock; /* taken in MMU notifiers: allocate nothing under it */
	struct skiff_mr *mr;
	refcount_t users;
	struct workqueue_struct *wq;
};

/**
 * struct skiff_prefetch - one SGE of ibv_advise_mr()
 * @work: fetches the pages
 * @odp: held until it has
 * @position: of the first byte, in the address space
 * @length: in bytes
 * @flags: for hmm_range_fault()
 * @err: the result
 * @done: completed when @err is set
 * @users: the worker, and the caller for as long as it waits
 */
struct skiff_prefetch {
	struct work_struct work;
	struct skiff_odp *odp;
	u64 position;
	u32 length;
	unsigned long flags;
	int err;
	struct completion done;
	refcount_t users;
};

static int odp_find(struct skiff_mr *mr, u64 position, bool write, struct bio_vec *piece)
{
	u32 offset = offset_in_page(position);
	void *entry;

	if (position != (unsigned long)position)
		return -EFAULT;

	entry = xa_load(&mr->odp->pages, position >> PAGE_SHIFT);
	if (!entry || (write && xa_pointer_tag(entry) != WRITABLE))
		return -EAGAIN;

	bvec_set_page(piece, xa_untag_pointer(entry), PAGE_SIZE - offset, offset);
	return 0;
}

/* We write without the page tables noticing, so a writable page counts as written. */
static void odp_forget(struct skiff_odp *odp, unsigned long first, unsigned long last,
		       bool may_sleep)
{
	unsigned long index;
	void *entry;

	xa_for_each_range(&odp->pages, index, entry, first, last) {
		if (xa_pointer_tag(entry) == WRITABLE)
			folio_mark_dirty(page_folio((struct page *)xa_untag_pointer(entry)));
		xa_erase(&odp->pages, index);
		if (may_sleep)
			cond_resched();
	}
}

static bool odp_invalidate(struct mmu_interval_notifier *notifier,
			   const struct mmu_notifier_range *range, unsigned long sequence)
{
	struct skiff_odp *odp = container_of(notifier, struct skiff_odp, notifier);

	if (mmu_notifier_range_blockable(range))
		mutex_lock(&odp->lock);
	else if (!mutex_trylock(&odp->lock))
		return false;

	mmu_interval_set_seq(notifier, sequence);
	odp_forget(odp, range->start >> PAGE_SHIFT, (range->end - 1) >> PAGE_SHIFT,
		   mmu_notifier_range_blockable(range));
	if (odp->mr)
		skiff_write_unlock(&odp->mr->lock, skiff_write_lock(&odp->mr->lock));
	mutex_unlock(&odp->lock);
	return true;
}

static const struct mmu_interval_notifier_ops notifier_ops = {
	.invalidate = odp_invalidate,
};

static void odp_put(struct skiff_odp *odp)
{
	if (!refcount_dec_and_test(&odp->users))
		return;

	mmu_interval_notifier_remove(&odp->notifier);
	xa_destroy(&odp->pages);
	kfree(odp);
}

static void odp_release(struct skiff_mr *mr)
{
	struct skiff_odp *odp = mr->odp;

	if (!odp)
		return;

	scoped_guard(mutex, &odp->lock) {
		odp->mr = NULL;
		odp_forget(odp, 0, ULONG_MAX, true);
	}
	odp_put(odp);
}

static const struct skiff_mr_ops odp_ops = {
	.find = odp_find,
	.release = odp_release,
};

/* Unlike pinning, HMM also finds pages that the kernel has unmapped, such as secret memory. */
static bool odp_is_accessible(struct page *page)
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
static int odp_install(struct skiff_odp *odp, const struct hmm_range *range)
{
	unsigned long first = range->start >> PAGE_SHIFT;
	unsigned long i, count = (range->end - range->start) >> PAGE_SHIFT;
	struct xarray *pages = &odp->pages;

	scoped_guard(mutex, &odp->lock) {
		if (!odp->mr)
			return -EFAULT;
		if (mmu_interval_read_retry(&odp->notifier, range->notifier_seq))
			return -EBUSY;

		for (i = 0; i < count; i++) {
			unsigned long pfn = range->hmm_pfns[i];
			void *entry;

			if (!(pfn & HMM_PFN_VALID))
				continue;
			entry = xa_tag_pointer(hmm_pfn_to_page(pfn),
					       pfn & HMM_PFN_WRITE ? WRITABLE : 0);
			if (!odp_is_accessible(xa_untag_pointer(entry)))
				return -EFAULT;
			if (xa_is_err(xa_store(pages, first + i, entry, GFP_NOWAIT)))
				break;
		}
	}
	return i ?: xa_reserve(pages, first, GFP_KERNEL) ?: -EBUSY;
}

static unsigned long odp_hmm_flags(bool write)
{
	return HMM_PFN_REQ_FAULT | (write ? HMM_PFN_REQ_WRITE : 0);
}

/* Returns as odp_install() does. With no @flags, only the pages that are present are mirrored. */
static int odp_fault(struct skiff_odp *odp, unsigned long start, unsigned int count,
		     unsigned long flags)
{
	const struct interval_tree_node *watched = &odp->notifier.interval_tree;
	struct mm_struct *mm = odp->notifier.mm;
	struct mem_cgroup *memcg, *worker_memcg;
	unsigned long pfns[FAULT_PAGES];
	struct hmm_range range = {
		.notifier = &odp->notifier,
		.start = start,
		.end = start + count * PAGE_SIZE,
		.hmm_pfns = pfns,
		.default_flags = flags,
	};
	int err;

	/* An implicit MR's key covers the last page too, which nobody can watch. */
	if (range.end <= start || start < watched->start || range.end - 1 > watched->last ||
	    !mmget_not_zero(mm))
		return -EFAULT;

	/* The page tables and our mirror of them are the process's to pay for. */
	memcg = get_mem_cgroup_from_mm(mm);
	worker_memcg = set_active_memcg(memcg);
	range.notifier_seq = mmu_interval_read_begin(&odp->notifier);
	mmap_read_lock(mm);
	err = hmm_range_fault(&range);
	mmap_read_unlock(mm);
	err = err ?: odp_install(odp, &range);
	set_active_memcg(worker_memcg);
	mem_cgroup_put(memcg);

	/* The last put closes files, which could wait for the very worker that we are. */
	mmput_async(mm);
	return err;
}

/* Keep a valid, locked MR's tie to its address space for a worker. NULL if we are unloading. */
static struct skiff_odp *odp_hold(struct skiff_mr *mr)
{
	if (!try_module_get(THIS_MODULE))
		return NULL;

	refcount_inc(&mr->odp->users);
	return mr->odp;
}

/* Only for a worker on the MR's workqueue, which the module's exit waits for. */
static void odp_unhold(struct skiff_odp *odp)
{
	odp_put(odp);
	module_put(THIS_MODULE);
}

/**
 * skiff_fault_request() - ask for a missing page, unless that was done last and failed
 * @fault: the QP's, which is not pending
 * @mr: an on-demand MR, valid and locked
 * @position: the address of the byte that is missing
 * @length: how much is wanted from there
 * @write: for writing
 *
 * Context: the QP's owner.
 * Return: -EAGAIN if the QP is to wait; else -EFAULT.
 */
int skiff_fault_request(struct skiff_fault *fault, struct skiff_mr *mr, u64 position, u32 length,
			bool write)
{
	if (fault->state == SKIFF_FAULT_FAILED && fault->key == mr->rights.key &&
	    fault->position == position && fault->write == write) {
		WRITE_ONCE(fault->state, SKIFF_FAULT_NONE);
		return -EFAULT;
	}

	fault->odp = odp_hold(mr);
	if (!fault->odp)
		return -EFAULT;

	fault->wq = fault->odp->wq;
	fault->write = write;
	fault->key = mr->rights.key;
	fault->length = length;
	fault->position = position;
	WRITE_ONCE(fault->state, SKIFF_FAULT_REQUESTED);
	return -EAGAIN;
}

/**
 * skiff_fault_resolve() - fetch the pages that a QP waits for, and let it try again
 * @fault: which has been started
 *
 * Context: a worker on the fault's workqueue. May sleep for ever.
 */
void skiff_fault_resolve(struct skiff_fault *fault)
{
	u64 count = DIV_ROUND_UP_ULL((u64)offset_in_page(fault->position) + fault->length,
				     PAGE_SIZE);
	unsigned long start = fault->position & PAGE_MASK;
	int err;

	/* Only the first page is known to be needed, and a later one may be unmapped. */
	err = odp_fault(fault->odp, start, min_t(u64, count, FAULT_PAGES),
			odp_hmm_flags(fault->write));
	if (err < 0 && count > 1)
		err = odp_fault(fault->odp, start, 1, odp_hmm_flags(fault->write));
	odp_unhold(fault->odp);
	/* Hand the struct back to the QP's owner. Pages that have changed are worth another try. */
	smp_store_release(&fault->state,
			  err > 0 || err == -EBUSY ? SKIFF_FAULT_NONE : SKIFF_FAULT_FAILED);
}

static int prefetch_pages(const struct skiff_prefetch *prefetch)
{
	u64 position = prefetch->position;
	u64 left = DIV_ROUND_UP_ULL((u64)offset_in_page(position) + prefetch->length, PAGE_SIZE);
	unsigned long start = position & PAGE_MASK;
	unsigned int tries = 0;

	if (position != (unsigned long)position)
		return -EFAULT;

	while (left) {
		int done = odp_fault(prefetch->odp, start, min_t(u64, left, FAULT_PAGES),
				       prefetch->flags);

		if (done > 0) {
			start += done * PAGE_SIZE;
			left -= done;
			tries = 0;
		} else if (done != -EBUSY || ++tries == PREFETCH_TRIES) {
			return done;
		}
		/* The caller has stopped waiting. */
		if (refcount_read(&prefetch->users) == 1)
			return -EINTR;
		cond_resched();
	}
	return 0;
}

static void prefetch_put(struct skiff_prefetch *prefetch)
{
	if (refcount_dec_and_test(&prefetch->users))
		kfree(prefetch);
}

static void prefetch_work(struct work_struct *work)
{
	struct skiff_prefetch *prefetch = container_of(work, struct skiff_prefetch, work);

	prefetch->err = prefetch_pages(prefetch);
	odp_unhold(prefetch->odp);
	complete(&prefetch->done);
	prefetch_put(prefetch);
}

/* Check the SGE, and hold its region. */
static int prefetch_locate(struct skiff_prefetch *prefetch, const struct ib_pd *pd,
			   const struct ib_sge *sge, bool write)
{
	u32 access = write ? IB_ACCESS_LOCAL_WRITE : 0;
	const struct skiff_rights *rights;
	struct skiff_mr *mr;

	guard(rcu)();
	mr = skiff_mr_find(to_skiff_device(pd->device), sge->lkey);
	if (!mr || mr->ops != &odp_ops)
		return -ENOENT;

	guard(skiff_write)(&mr->lock);
	rights = &mr->rights;
	if (!skiff_rights_allow(rights, sge->lkey, rights->pd, 0, 0, 0, 0))
		return -ENOENT;
	if (!skiff_rights_allow(rights, sge->lkey, pd, 0, access, 0, 0))
		return -EPERM;
	if (!skiff_rights_allow(rights, sge->lkey, pd, 0, access, sge->addr, sge->length))
		return -EFAULT;

	prefetch->position = skiff_rights_position(rights, sge->addr);
	prefetch->length = sge->length;
	prefetch->odp = odp_hold(mr);
	return prefetch->odp ? 0 : -EIO;
}

/* Removing a device waits for every verb that is under way, and does not wake them. */
static int prefetch_wait(struct skiff_prefetch *prefetch, struct uverbs_attr_bundle *attrs)
{
	long left;

	while (!(left = wait_for_completion_killable_timeout(&prefetch->done, PREFETCH_POLL)))
		if (IS_ERR(ib_uverbs_get_ucontext(attrs)))
			return -EIO;
	return left < 0 ? -EINTR : 0;
}

/**
 * skiff_odp_prefetch() - fetch the pages of an SGE, and wait for them
 * @pd: the MR's
 * @sge: not empty
 * @advice: one of the three kinds of prefetch
 * @must_succeed: a page that cannot be had is an error
 * @attrs: the caller's command
 *
 * Context: a process's verb. The wait ends if the process is killed or the device removed.
 * Return: 0 or a negative errno.
 */
int skiff_odp_prefetch(struct ib_pd *pd, const struct ib_sge *sge,
		       enum ib_uverbs_advise_mr_advice advice, bool must_succeed,
		       struct uverbs_attr_bundle *attrs)
{
	struct skiff_prefetch *prefetch = kzalloc(sizeof(*prefetch), GFP_KERNEL_ACCOUNT);
	bool write = advice == IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_WRITE;
	int err;

	if (!prefetch)
		return -ENOMEM;

	err = prefetch_locate(prefetch, pd, sge, write);
	if (err) {
		kfree(prefetch);
		return err;
	}

	if (advice != IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT)
		prefetch->flags = odp_hmm_flags(write);
	refcount_set(&prefetch->users, 2);
	init_completion(&prefetch->done);
	INIT_WORK(&prefetch->work, prefetch_work);
	queue_work(prefetch->odp->wq, &prefetch->work);

	err = prefetch_wait(prefetch, attrs);
	if (!err && must_succeed)
		err = prefetch->err;
	prefetch_put(prefetch);
	return err;
}

static int odp_watch(struct skiff_mr *mr, u64 start, u64 length)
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

	odp->wq = skiff_fault_wq();
	if (!odp->wq)
		return -ENOMEM;

	odp->mr = mr;
	mutex_init(&odp->lock);
	refcount_set(&odp->users, 1);
	xa_init_flags(&odp->pages, XA_FLAGS_ACCOUNT);
	start &= PAGE_MASK;
	err = mmu_interval_notifier_insert(&odp->notifier, current->mm, start,
					   PAGE_ALIGN(end) - start, &notifier_ops);
	if (!err)
		mr->odp = no_free_ptr(odp);
	return err;
}

/**
 * skiff_odp_create() - make an on-demand MR in the calling process
 * @pd: its PD
 * @start: its address; 0 with the greatest length for an implicit MR
 * @length: in bytes
 * @iova: how requests name @start
 * @access: enum ib_access_flags
 * @successor: as for skiff_mr_create()
 *
 * Context: process.
 * Return: an MR that is not yet published, or an ERR_PTR().
 */
struct skiff_mr *skiff_odp_create(struct ib_pd *pd, u64 start, u64 length, u64 iova, u32 access,
				  bool successor)
{
	struct skiff_mr *mr = skiff_mr_create(pd, &odp_ops, successor);

	if (IS_ERR(mr))
		return mr;

	skiff_mr_set_rights(mr, access, iova, length, start);
	return skiff_mr_or_error(mr, odp_watch(mr, start, length));
}
