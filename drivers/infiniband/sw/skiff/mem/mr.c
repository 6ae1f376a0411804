// SPDX-License-Identifier: GPL-2.0
/*
 * Memory regions: their life, and the three kinds whose pages are always there.
 *
 * - A pinned MR holds a process's pages for as long as it is registered.
 * - A DMA MR lets a kernel PD reach any memory. We have no DMA device, so the core's
 *   "DMA address" of a buffer is its kernel address.
 * - A fast MR is mapped from a scatter list, made valid by REG_MR, and invalidated to
 *   be free again. Its pages have a size of the ULP's choosing, which may be larger or
 *   smaller than PAGE_SIZE, so it holds their DMA addresses.
 */
#include <linux/random.h>
#include <linux/vmalloc.h>
#include <linux/wait_bit.h>

#include "base/compat.h"
#include "mem/mr.h"

/**
 * skiff_rights_explain() - say why skiff_rights_allow() has said no
 * @rights: as passed there, like all the others; NULL if nothing has the key's index
 * @key: what the request names
 * @pd: in whose name
 * @qp_serial: the QP that asks
 * @access: what it needs
 * @iova: where it begins
 * @length: in bytes
 *
 * Of another PD's key it tells nothing more, not even whether the variant is right. It gives
 * only distances that are short, as a long one from a kernel ULP's MR would give its address away.
 *
 * Return: the reason.
 */
struct skiff_cause skiff_rights_explain(const struct skiff_rights *rights, u32 key,
					const struct ib_pd *pd, u64 qp_serial, u32 access, u64 iova,
					u64 length)
{
	u64 first;

	if (rights && rights->state != SKIFF_KEY_INVALID && rights->pd != pd)
		return SKIFF_CAUSE(WRONG_PD, key);
	if (!rights || rights->key != key || rights->state == SKIFF_KEY_INVALID)
		return SKIFF_CAUSE(NO_KEY, key);
	if (rights->state != SKIFF_KEY_VALID)
		return SKIFF_CAUSE(KEY_INVALID, key);
	if (key & SKIFF_KEY_MW && access & (SKIFF_ACCESS_LOCAL_READ | IB_ACCESS_LOCAL_WRITE))
		return SKIFF_CAUSE(WINDOW_AS_LKEY, key);
	if (access & ~rights->access)
		return SKIFF_CAUSE(KEY_ACCESS, key, access & ~rights->access);
	if (rights->qp_serial && rights->qp_serial != qp_serial)
		return SKIFF_CAUSE(WINDOW_QP, key);

	first = iova - rights->iova;
	if (iova < rights->iova && -first < SZ_2G)
		return SKIFF_CAUSE(BEFORE_START, -first, key);
	if (iova >= rights->iova && rights->length != U64_MAX &&
	    first - min(first, rights->length) < SZ_2G)
		return SKIFF_CAUSE(PAST_END, first, first + length - 1, key, rights->length);
	return SKIFF_CAUSE(FAR_OUTSIDE, key, rights->length);
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_rights_explain);

/**
 * skiff_mr_create() - make a free MR, which no key finds until skiff_mr_publish()
 * @pd: its PD
 * @ops: its kind
 * @successor: it is to replace another, so the limit on MRs does not stand in its way
 *
 * Context: process.
 * Return: the MR or an ERR_PTR(): -EDQUOT if the device may have no more.
 */
struct skiff_mr *skiff_mr_create(struct ib_pd *pd, const struct skiff_mr_ops *ops, bool successor)
{
	struct skiff_mr *mr __free(kfree) = kzalloc(sizeof(*mr), GFP_KERNEL_ACCOUNT);
	struct skiff_device *dev = to_skiff_device(pd->device);
	int err;

	if (!mr)
		return ERR_PTR(-ENOMEM);
	if (successor)
		skiff_quota_exceed(dev, SKIFF_LIMIT_MR, 1);
	else if (skiff_quota_take(dev, SKIFF_LIMIT_MR, 1))
		return ERR_PTR(-EDQUOT);

	err = skiff_pool_reserve(&dev->mrs, &mr->index);
	if (err) {
		skiff_quota_return(dev, SKIFF_LIMIT_MR, 1);
		return ERR_PTR(err);
	}

	mr->ops = ops;
	refcount_set(&mr->refs, 1);
	rwlock_init(&mr->lock.lock);
	mr->rights.state = SKIFF_KEY_FREE;
	mr->rights.key = mr->index << SKIFF_KEY_SHIFT | get_random_u8();
	mr->rights.pd = pd;
	mr->ibmr.device = pd->device;
	mr->ibmr.lkey = mr->rights.key;
	mr->ibmr.rkey = mr->rights.key;
	return_ptr(mr);
}

/**
 * skiff_mr_set_rights() - make an MR valid
 * @mr: not yet published, or locked for writing
 * @access: enum ib_access_flags
 * @iova: its first byte, as requests name it
 * @length: in bytes
 * @origin: its first byte, as a position for its find operation
 */
void skiff_mr_set_rights(struct skiff_mr *mr, u32 access, u64 iova, u64 length, u64 origin)
{
	struct skiff_rights *rights = &mr->rights;

	rights->state = SKIFF_KEY_VALID;
	rights->access = access | SKIFF_ACCESS_LOCAL_READ;
	rights->iova = access & IB_ZERO_BASED ? 0 : iova;
	rights->length = length;
	rights->origin = origin;
}

/**
 * skiff_mr_or_error() - end the set-up of an MR
 * @mr: not yet published
 * @err: how that went
 *
 * Context: process.
 * Return: @mr; or ERR_PTR(@err), having destroyed it.
 */
struct skiff_mr *skiff_mr_or_error(struct skiff_mr *mr, int err)
{
	if (!err)
		return mr;

	skiff_mr_destroy(mr, NULL);
	return ERR_PTR(err);
}

/**
 * skiff_mr_publish() - let its key find an MR
 * @mr: a new one, or an ERR_PTR()
 *
 * Context: process.
 * Return: the core's part of @mr, or the ERR_PTR().
 */
struct ib_mr *skiff_mr_publish(struct skiff_mr *mr)
{
	if (IS_ERR(mr))
		return ERR_CAST(mr);

	skiff_pool_publish(&to_skiff_device(mr->ibmr.device)->mrs, mr->index, mr);
	return &mr->ibmr;
}

/**
 * skiff_mr_change_rights() - change who may do what with the same memory
 * @mr: a valid MR
 * @pd: its new PD
 * @access: its new flags
 *
 * Context: process.
 * Return: 0, or -EBUSY if an MW rests on the old rights.
 */
int skiff_mr_change_rights(struct skiff_mr *mr, const struct ib_pd *pd, u32 access)
{
	guard(skiff_write)(&mr->lock);
	if (atomic_read(&mr->mw_count))
		return -EBUSY;

	mr->rights.pd = pd;
	mr->rights.access = access | SKIFF_ACCESS_LOCAL_READ;
	return 0;
}

static int mr_invalidate(struct skiff_mr *mr)
{
	guard(skiff_write)(&mr->lock);
	if (atomic_read(&mr->mw_count))
		return -EBUSY;

	WRITE_ONCE(mr->rights.state, SKIFF_KEY_INVALID); /* for skiff_mr_is_gone() */
	return 0;
}

/**
 * skiff_mr_replace() - give the key of an MR to a new one
 * @old: left invalid, to be destroyed
 * @new: for skiff_mr_publish()
 *
 * Context: process.
 * Return: 0, or -EBUSY if an MW is bound to @old.
 */
int skiff_mr_replace(struct skiff_mr *old, struct skiff_mr *new)
{
	int err = mr_invalidate(old);

	if (err)
		return err;

	new->rights.key = old->rights.key;
	new->ibmr.lkey = old->ibmr.lkey;
	new->ibmr.rkey = old->ibmr.rkey;
	swap(old->index, new->index);
	return 0;
}

/**
 * skiff_mr_put() - drop a reference
 * @mr: whose last reference frees it, after a grace period
 *
 * Context: any.
 */
void skiff_mr_put(struct skiff_mr *mr)
{
	if (refcount_dec_and_test(&mr->refs)) {
		kfree_rcu(mr, rcu);
		return;
	}

	smp_mb__after_atomic(); /* pairs with the waiter's barrier */
	wake_up_var(&mr->refs);
}

/**
 * skiff_mr_destroy() - deregister an MR
 * @mr: published or not
 * @recall: asks for the pages that trains still have; NULL where that cannot be done
 *
 * Context: process. Waits for trains that have its pages, for a bounded time.
 * Return: 0, or -EBUSY if an MW is bound to it.
 */
int skiff_mr_destroy(struct skiff_mr *mr, void (*recall)(const struct skiff_mr *mr))
{
	int err = mr_invalidate(mr);
	unsigned long age;

	if (err)
		return err;
	skiff_pool_remove(&to_skiff_device(mr->ibmr.device)->mrs, mr->index);
	skiff_quota_return(to_skiff_device(mr->ibmr.device), SKIFF_LIMIT_MR, 1);

	if (recall && refcount_read(&mr->refs) > 1) {
		recall(mr);
		mr->lent_at = jiffies; /* so that the wait outlasts the recall */
	}

	/* An skb that outlasts this wait has references to its pages. */
	age = min_t(unsigned long, jiffies - mr->lent_at, SKIFF_ZEROCOPY_PATIENCE);
	wait_var_event_timeout(&mr->refs, refcount_read(&mr->refs) == 1,
			       SKIFF_ZEROCOPY_PATIENCE - age);

	if (mr->ops->release)
		mr->ops->release(mr);
	skiff_mr_put(mr);
	return 0;
}

static void pinned_release(struct skiff_mr *mr)
{
	kvfree(mr->pinned.pages);
	ib_umem_release(mr->pinned.umem);
}

static const struct skiff_mr_ops pinned_ops = {
	.release = pinned_release,
	.stable = true,
};

static int pinned_pin(struct skiff_mr *mr, u64 start, u64 length, u32 access)
{
	const gfp_t gfp = GFP_KERNEL_ACCOUNT | __GFP_NOWARN;
	struct sg_page_iter iter;
	struct ib_umem *umem;
	struct page **pages;
	size_t size;

	if (start != (unsigned long)start || length != (size_t)length)
		return -EINVAL;

	umem = ib_umem_get_va(mr->ibmr.device, start, length, access);
	if (IS_ERR(umem))
		return PTR_ERR(umem);
	mr->pinned.umem = umem;

	/* kvmalloc() stops at INT_MAX, which would limit an MR to 1 TiB. */
	size = array_size(ib_umem_num_pages(umem), sizeof(*pages));
	pages = size > INT_MAX ? __vmalloc(size, gfp) : kvmalloc(size, gfp);
	if (!pages)
		return -ENOMEM;
	mr->pinned.pages = pages;

	for_each_sgtable_page(&umem->sgt_append.sgt, &iter, 0) {
		*pages++ = sg_page_iter_page(&iter);
		cond_resched();
	}
	return 0;
}

/**
 * skiff_pinned_create() - make an MR of the calling process's pages
 * @pd: its PD
 * @start: their address
 * @length: in bytes
 * @iova: how requests name @start
 * @access: enum ib_access_flags
 * @successor: as for skiff_mr_create()
 *
 * Context: process.
 * Return: an MR that is not yet published, or an ERR_PTR().
 */
struct skiff_mr *skiff_pinned_create(struct ib_pd *pd, u64 start, u64 length, u64 iova, u32 access,
				     bool successor)
{
	struct skiff_mr *mr = skiff_mr_create(pd, &pinned_ops, successor);

	if (IS_ERR(mr))
		return mr;

	skiff_mr_set_rights(mr, access, iova, length, offset_in_page(start));
	return skiff_mr_or_error(mr, pinned_pin(mr, start, length, access));
}

static int dma_find(struct skiff_mr *mr, u64 address, bool write, struct bio_vec *piece)
{
	u32 offset = offset_in_page(address);

	if (address != (uintptr_t)address || !virt_addr_valid(ib_virt_dma_to_ptr(address)))
		return -EFAULT;

	bvec_set_page(piece, ib_virt_dma_to_page(address), PAGE_SIZE - offset, offset);
	return 0;
}

static const struct skiff_mr_ops dma_ops = {
	.find = dma_find,
};

/* Make an MR of all memory, for a kernel PD. */
struct ib_mr *skiff_dma_create(struct ib_pd *pd, int access)
{
	struct skiff_mr *mr = skiff_mr_create(pd, &dma_ops, false);

	if (!IS_ERR(mr))
		skiff_mr_set_rights(mr, access, 0, U64_MAX, 0);
	return skiff_mr_publish(mr);
}

static int fast_find(struct skiff_mr *mr, u64 position, bool write, struct bio_vec *piece)
{
	u32 shift = mr->fast.page_shift, offset = position & (BIT(shift) - 1);
	int err;

	if (WARN_ON_ONCE(position >> shift >= mr->fast.count))
		return -EFAULT;

	err = dma_find(mr, mr->fast.addresses[position >> shift] + offset, write, piece);
	if (!err)
		piece->bv_len = min_t(u32, piece->bv_len, BIT(shift) - offset);
	return err;
}

static void fast_release(struct skiff_mr *mr)
{
	kvfree(mr->fast.addresses);
}

static const struct skiff_mr_ops fast_ops = {
	.find = fast_find,
	.release = fast_release,
};

/* Make an MR for fast registration, of up to SKIFF_MAX_FAST_PAGES. */
struct ib_mr *skiff_fast_create(struct ib_pd *pd, u32 max_pages)
{
	struct skiff_mr *mr = skiff_mr_create(pd, &fast_ops, false);

	if (IS_ERR(mr))
		return ERR_CAST(mr);

	mr->fast.capacity = max_pages;
	mr->fast.addresses = kvmalloc_array(max_pages, sizeof(u64), GFP_KERNEL);
	return skiff_mr_publish(skiff_mr_or_error(mr, mr->fast.addresses ? 0 : -ENOMEM));
}

static int fast_add_page(struct ib_mr *ibmr, u64 address)
{
	struct skiff_mr *mr = to_skiff_mr(ibmr);

	if (mr->fast.count == mr->fast.capacity)
		return -ENOMEM;

	mr->fast.addresses[mr->fast.count++] = address;
	return 0;
}

/* Map a scatter list up to its first gap, and return how many entries that took. */
int skiff_fast_map(struct ib_mr *ibmr, struct scatterlist *sg, int count, unsigned int *offset)
{
	struct skiff_mr *mr = to_skiff_mr(ibmr);
	int mapped;

	if (mr->ops != &fast_ops || !is_power_of_2(ibmr->page_size) ||
	    !(ibmr->page_size & SKIFF_FAST_PAGE_SIZES))
		return -EINVAL;

	guard(skiff_write)(&mr->lock);

	/* ULPs map before the old key's invalidation has run. It must not reach these pages. */
	mr->rights.length = 0;
	mr->fast.count = 0;
	mapped = ib_sg_to_pages(ibmr, sg, count, offset, fast_add_page);
	mr->fast.page_shift = ilog2(ibmr->page_size);
	mr->fast.offset = ibmr->iova & (ibmr->page_size - 1);
	mr->fast.length = mapped < 0 ? 0 : ibmr->length;
	return mapped;
}

static struct skiff_mr *fast_lookup(const struct ib_pd *pd, u32 key)
{
	struct skiff_mr *mr = skiff_mr_find(to_skiff_device(pd->device), key);

	return mr && mr->ops == &fast_ops && mr->rights.pd == pd ? mr : NULL;
}

/**
 * skiff_fast_register() - execute REG_MR
 * @pd: the QP's
 * @reg: the operands
 * @why: set if it fails
 *
 * Context: under RCU, with no MR's lock held.
 * Return: false if that is not allowed.
 */
bool skiff_fast_register(const struct ib_pd *pd, const struct skiff_reg_wr *reg,
			 struct skiff_cause *why)
{
	struct skiff_mr *mr = fast_lookup(pd, reg->key);

	if (!mr || mr->index != reg->index)
		return skiff_refuse(why, false, NO_KEY, reg->key);
	if (!skiff_access_is_backed(reg->access, reg->access))
		return skiff_refuse(why, false, NOT_WRITABLE, reg->key);

	guard(skiff_write)(&mr->lock);
	if (mr->rights.state != SKIFF_KEY_FREE)
		return skiff_refuse(why, false, REGISTERED_TWICE, mr->rights.key);
	if (reg->length > mr->fast.length)
		return skiff_refuse(why, false, REGISTRATION_LENGTH, reg->length, mr->fast.length);

	/* MWs are for userspace, which has no fast registration. */
	mr->rights.key = reg->key;
	skiff_mr_set_rights(mr, reg->access & ~IB_ACCESS_MW_BIND, reg->iova, reg->length,
			    mr->fast.offset);
	return true;
}

/**
 * skiff_fast_invalidate() - execute a local or remote invalidation
 * @pd: the QP's
 * @key: a fast MR's
 * @why: set if it fails
 *
 * Context: under RCU, with no MR's lock held.
 * Return: false if that is not allowed.
 */
bool skiff_fast_invalidate(const struct ib_pd *pd, u32 key, struct skiff_cause *why)
{
	struct skiff_mr *mr = fast_lookup(pd, key);

	if (!mr)
		return skiff_refuse(why, false, NOT_INVALIDATABLE, key);

	guard(skiff_write)(&mr->lock);
	/* After a flushed registration the ULP cannot know the key that we have. */
	if (mr->rights.state == SKIFF_KEY_FREE)
		return true;
	if (mr->rights.state != SKIFF_KEY_VALID || mr->rights.key != key)
		return skiff_refuse(why, false, NO_KEY, key);

	mr->rights.state = SKIFF_KEY_FREE;
	return true;
}
