// SPDX-License-Identifier: GPL-2.0
/* MRs and MWs. */
#include <linux/sched/signal.h>
#include <net/netlink.h>
#include <rdma/restrack.h>
#include <uapi/rdma/rdma_netlink.h>

#include "base/compat.h"
#include "verbs/verbs.h"

static struct ib_mr *memory_end(struct skiff_verb *verb, struct ib_mr *ibmr)
{
	return IS_ERR(ibmr) ? ERR_PTR(skiff_verb_end(verb, PTR_ERR(ibmr))) : ibmr;
}

static struct skiff_mr *memory_create_mr(struct skiff_verb *verb, struct ib_pd *pd, u64 start,
					 u64 length, u64 iova, u32 access)
{
	bool successor = verb->id == SKIFF_VERB_REREG_MR;
	bool on_demand = access & IB_ACCESS_ON_DEMAND;
	struct skiff_mr *mr;

	if (length && iova + (length - 1) < iova) {
		verb->why = SKIFF_CAUSE(RANGE_WRAPS, length);
		return ERR_PTR(-EINVAL);
	}
	/* An implicit MR has no size of its own. */
	if (!(on_demand && !start && length >= ULONG_MAX) &&
	    skiff_verb_check_size(verb, SKIFF_LIMIT_MR_SIZE, length))
		return ERR_PTR(-EINVAL);

	mr = on_demand ? skiff_odp_create(pd, start, length, iova, access, successor) :
			 skiff_pinned_create(pd, start, length, iova, access, successor);
	if (!IS_ERR(mr)) {
		mr->start = start;
		mr->ibmr.iova = iova;
		mr->ibmr.length = length;
	} else if (!on_demand && (PTR_ERR(mr) == -ENOMEM || PTR_ERR(mr) == -EPERM) &&
		   !ns_capable_noaudit(&init_user_ns, CAP_IPC_LOCK)) {
		verb->why = SKIFF_CAUSE(MEMLOCK, length, rlimit(RLIMIT_MEMLOCK));
	} else if (PTR_ERR(mr) == -EFAULT) {
		verb->why = SKIFF_CAUSE(NOT_MAPPED, length);
	} else if (PTR_ERR(mr) == -EINVAL) {
		verb->why = length ? SKIFF_CAUSE(RANGE_WRAPS, length) : SKIFF_CAUSE(EMPTY_REGION);
	} else if (PTR_ERR(mr) == -EOPNOTSUPP && on_demand) {
		verb->why = SKIFF_CAUSE(NO_PAGING);
	}
	return mr;
}

static struct ib_mr *skiff_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova,
				       int access,
				       SKIFF_REG_MR_TAIL)
{
	struct skiff_verb verb = SKIFF_VERB(REG_MR, pd->device, udata);
	int err = SKIFF_REG_MR_HAS_DMAH ? -EOPNOTSUPP : skiff_verb_begin(&verb);
	struct skiff_mr *mr;

	mr = err ? ERR_PTR(err) : memory_create_mr(&verb, pd, start, length, iova, access);
	return memory_end(&verb, skiff_mr_publish(mr));
}

static struct ib_mr *skiff_get_dma_mr(struct ib_pd *pd, int access)
{
	struct skiff_verb verb = SKIFF_VERB(ALLOC_MR, pd->device, NULL);

	return memory_end(&verb, skiff_dma_create(pd, access));
}

static struct ib_mr *skiff_alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 max_pages)
{
	struct skiff_verb verb = SKIFF_VERB(ALLOC_MR, pd->device, NULL);
	int err = skiff_verb_begin(&verb);

	if (!err && type != IB_MR_TYPE_MEM_REG)
		err = skiff_refuse(&verb.why, -EOPNOTSUPP, OBJECT_TYPE, type);
	if (!err && max_pages > SKIFF_MAX_FAST_PAGES)
		err = skiff_refuse(&verb.why, -EINVAL, TOO_MANY_PAGES, max_pages,
				   SKIFF_MAX_FAST_PAGES);
	return memory_end(&verb, err ? ERR_PTR(err) : skiff_fast_create(pd, max_pages));
}

static int skiff_map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int count,
			   unsigned int *offset)
{
	int mapped = skiff_fast_map(ibmr, sg, count, offset);

	if (unlikely(mapped < 0)) {
		struct skiff_verb verb = SKIFF_VERB(MAP_MR_SG, ibmr->device, NULL);

		verb.why = SKIFF_CAUSE(MAPPING, ibmr->page_size);
		return skiff_verb_end(&verb, mapped);
	}
	return mapped;
}

static int skiff_alloc_mw(struct ib_mw *ibmw, struct ib_udata *udata)
{
	struct skiff_verb verb = SKIFF_VERB(ALLOC_MW, ibmw->device, udata);

	return skiff_verb_end(&verb, skiff_verb_begin(&verb) ?: skiff_mw_create(ibmw));
}

/* Pages that were pinned for reading may be shared, and must not be written. */
static bool memory_same_pages_will_do(u32 old_access, u32 access)
{
	return !((old_access ^ access) & (IB_ACCESS_ON_DEMAND | IB_ZERO_BASED)) &&
	       (ib_access_writable(old_access) || !ib_access_writable(access));
}

/*
 * The keys stay, and a failure changes nothing. Returns NULL if the MR was
 * changed in place, or else its successor; the core then destroys the old one.
 */
static struct ib_mr *skiff_rereg_user_mr(struct ib_mr *ibmr, int flags, u64 start, u64 length,
					 u64 iova,
					 int access, struct ib_pd *pd, struct ib_udata *udata)
{
	struct skiff_verb verb = SKIFF_VERB(REREG_MR, ibmr->device, udata);
	struct skiff_mr *new, *old = to_skiff_mr(ibmr);
	int err = skiff_verb_begin(&verb);

	if (!(flags & IB_MR_REREG_ACCESS))
		access = skiff_mr_access(old);
	if (!(flags & IB_MR_REREG_TRANS)) {
		start = old->start;
		length = ibmr->length;
		iova = ibmr->iova;
	}

	if (err) {
		new = ERR_PTR(err);
	} else if (!(flags & IB_MR_REREG_TRANS) &&
		   memory_same_pages_will_do(skiff_mr_access(old), access)) {
		err = skiff_mr_change_rights(old, pd, access);
		if (!err)
			return NULL;
		new = ERR_PTR(err);
	} else {
		new = memory_create_mr(&verb, pd, start, length, iova, access);
		if (!IS_ERR(new))
			new = skiff_mr_or_error(new, skiff_mr_replace(old, new));
	}
	if (new == ERR_PTR(-EBUSY) && !verb.why.reason)
		verb.why = SKIFF_CAUSE(WINDOW_BOUND, ibmr->lkey);
	return memory_end(&verb, skiff_mr_publish(new));
}

/* An empty SGE is passed over, which the provider relies on to check a PD's handle. */
static int skiff_advise_mr(struct ib_pd *pd, enum ib_uverbs_advise_mr_advice advice, u32 flags,
			   struct ib_sge *sge, u32 count, struct uverbs_attr_bundle *attrs)
{
	struct skiff_verb verb = SKIFF_VERB(ADVISE_MR, pd->device, attrs);
	u64 total = 0;
	int err = 0;
	u32 i;

	for (i = 0; i < count; i++)
		total += sge[i].length;
	if ((u32)advice > IB_UVERBS_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT)
		err = skiff_refuse(&verb.why, -EOPNOTSUPP, OBJECT_TYPE, (u32)advice);
	else if (total > SKIFF_MAX_PREFETCH)
		err = skiff_refuse(&verb.why, -EINVAL, ADVICE_TOO_LONG, total, SKIFF_MAX_PREFETCH);
	else if (total)
		err = skiff_verb_begin(&verb);

	for (i = 0; i < count && !err; i++) {
		if (sge[i].length)
			err = skiff_odp_prefetch(pd, &sge[i], advice,
						 flags & IB_UVERBS_ADVISE_MR_FLAG_FLUSH, attrs);
		if (err == -ENOENT)
			verb.why = SKIFF_CAUSE(NOT_ON_DEMAND, sge[i].lkey);
		else if (err == -EPERM)
			verb.why = SKIFF_CAUSE(ADVICE_DENIED, sge[i].lkey);
		else if (err == -EFAULT)
			verb.why = SKIFF_CAUSE(ADVICE_RANGE, sge[i].length, sge[i].lkey);
	}
	return skiff_verb_end(&verb, err);
}

/* A peer that has stopped reading a stream would get whatever is written to the pages later. */
static void memory_recall(const struct skiff_mr *mr)
{
	struct skiff_device *dev = to_skiff_device(mr->ibmr.device);

	for (unsigned long qpn = 0;; qpn++, cond_resched()) {
		struct skiff_qp *qp;

		guard(rcu)();
		qp = skiff_pool_next(&dev->qps, &qpn);
		if (!qp)
			return;
		if (skiff_zerocopy_want_back(&qp->zerocopy, mr))
			skiff_engine_kick(qp);
	}
}

static int skiff_dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	struct skiff_verb verb = SKIFF_VERB(DEREG_MR, ibmr->device, udata);
	bool stream = skiff_port_is_stream(&verb.dev->port);

	verb.why = SKIFF_CAUSE(WINDOW_BOUND, ibmr->lkey);
	return skiff_verb_end(&verb,
			      skiff_mr_destroy(to_skiff_mr(ibmr), stream ? memory_recall : NULL));
}

/**
 * skiff_put_access() - add rights to what "rdma resource" shows of an object
 * @msg: within the driver's attributes
 * @access: enum ib_access_flags
 *
 * Context: any.
 * Return: 0 or -EMSGSIZE.
 */
int skiff_put_access(struct sk_buff *msg, u32 access)
{
	static const char *const names[] = {
		[ilog2(IB_ACCESS_LOCAL_WRITE)] = "local_write",
		[ilog2(IB_ACCESS_REMOTE_WRITE)] = "remote_write",
		[ilog2(IB_ACCESS_REMOTE_READ)] = "remote_read",
		[ilog2(IB_ACCESS_REMOTE_ATOMIC)] = "remote_atomic",
		[ilog2(IB_ACCESS_MW_BIND)] = "mw_bind",
		[ilog2(IB_ZERO_BASED)] = "zero_based",
		[ilog2(IB_ACCESS_ON_DEMAND)] = "on_demand",
		[ilog2(IB_ACCESS_FLUSH_GLOBAL)] = "flush_global",
		[ilog2(IB_ACCESS_RELAXED_ORDERING)] = "relaxed_ordering",
	};
	char text[128] = ",none";
	int len = 0;

	for (unsigned int bit = 0; bit < ARRAY_SIZE(names); bit++)
		if (access & BIT(bit) && names[bit])
			len += scnprintf(text + len, sizeof(text) - len, ",%s", names[bit]);
	return rdma_nl_put_driver_string(msg, "access", text + 1);
}

/* What "rdma resource show mr -dd" adds. Any user may ask, so it has no address. */
static int skiff_fill_res_mr_entry(struct sk_buff *msg, struct ib_mr *ibmr)
{
	struct nlattr *nest = nla_nest_start_noflag(msg, RDMA_NLDEV_ATTR_DRIVER);

	/* A fast MR's rights are of the moment. */
	if (!nest || skiff_put_access(msg, data_race(skiff_mr_access(to_skiff_mr(ibmr))))) {
		nla_nest_cancel(msg, nest);
		return -EMSGSIZE;
	}
	nla_nest_end(msg, nest);
	return 0;
}

const struct ib_device_ops skiff_memory_verbs = {
	.advise_mr = skiff_advise_mr,
	.alloc_mr = skiff_alloc_mr,
	.alloc_mw = skiff_alloc_mw,
	.dealloc_mw = skiff_dealloc_mw,
	.dereg_mr = skiff_dereg_mr,
	.fill_res_mr_entry = skiff_fill_res_mr_entry,
	.get_dma_mr = skiff_get_dma_mr,
	.map_mr_sg = skiff_map_mr_sg,
	.reg_user_mr = skiff_reg_user_mr,
	.rereg_user_mr = skiff_rereg_user_mr,

	INIT_RDMA_OBJ_SIZE(ib_mw, skiff_mw_handle, ibmw),
};
