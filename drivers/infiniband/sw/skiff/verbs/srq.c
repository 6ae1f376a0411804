// SPDX-License-Identifier: GPL-2.0
/* Shared receive queues, and the XRC domains that some belong to. */
#include "base/limits.h"
#include "obj/device.h"
#include "obj/xrc.h"
#include "verbs/verbs.h"

struct skiff_xrcd {
	struct ib_xrcd ibxrcd;
};

static int destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata)
{
	struct skiff_srq *srq = to_skiff_srq(ibsrq);

	if (srq->xrc)
		skiff_xrc_withdraw(srq);
	skiff_events_stop(&srq->events);
	skiff_ring_destroy(&srq->rq.ring);
	skiff_quota_return(to_skiff_device(ibsrq->device), SKIFF_QUOTA_SRQ);
	return 0;
}

static int create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init, struct ib_udata *udata)
{
	struct skiff_srq *srq = to_skiff_srq(ibsrq);
	struct rxe_create_srq_resp response = {};
	bool xrc = init->srq_type == IB_SRQT_XRC;
	struct ib_srq_attr *attr = &init->attr;
	int err;

	if (xrc ? !skiff_caller_has(udata, SKIFF_FEATURE_XRC) : init->srq_type != IB_SRQT_BASIC)
		return -EOPNOTSUPP;
	if (!attr->max_wr || attr->max_wr > SKIFF_MAX_WR || attr->max_sge > SKIFF_MAX_SGE)
		return -EINVAL;

	err = skiff_quota_take(to_skiff_device(ibsrq->device), SKIFF_QUOTA_SRQ);
	if (err)
		return err;

	mutex_init(&srq->resize_lock);
	skiff_events_init(&srq->events,
			  (struct ib_event) { .device = ibsrq->device, .element.srq = ibsrq },
			  ibsrq->event_handler, ibsrq->srq_context);
	err = skiff_rq_init(&srq->rq, ibsrq->pd, attr->max_wr, max(attr->max_sge, 1),
			    skiff_caller(udata));
	response.mi = skiff_ring_mminfo(&srq->rq.ring);
	err = err ?: skiff_respond(udata, &response, sizeof(response));
	if (!err && xrc)
		err = skiff_xrc_publish(srq);
	if (err) {
		destroy_srq(ibsrq, udata);
		return err;
	}

	attr->max_wr = srq->rq.ring.mask;
	attr->max_sge = srq->rq.max_sge;
	return 0;
}

/* This verb has no response, so librxe passes the address at which it wants one. */
static int announce(const struct skiff_ring *ring, struct ib_udata *udata)
{
	struct mminfo info = skiff_ring_mminfo(ring);
	struct rxe_modify_srq_cmd command;

	if (!udata)
		return 0;
	if (udata->inlen < sizeof(command))
		return -EINVAL;
	if (ib_copy_from_udata(&command, udata, sizeof(command)) ||
	    copy_to_user(u64_to_user_ptr(command.mmap_info_addr), &info, sizeof(info)))
		return -EFAULT;
	return 0;
}

static int resize(struct skiff_srq *srq, u32 max_wr, struct ib_udata *udata)
{
	struct skiff_ring ring;
	int err;

	err = skiff_rq_create_ring(&ring, max_wr, srq->rq.max_sge, skiff_caller(udata));
	if (err)
		return err;

	err = announce(&ring, udata) ?: skiff_srq_swap_ring(srq, &ring, max_wr);
	skiff_ring_destroy(&ring);
	return err;
}

static int query_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr)
{
	struct skiff_srq *srq = to_skiff_srq(ibsrq);

	guard(spinlock_irq)(&srq->rq.lock);
	attr->max_wr = srq->rq.ring.mask;
	attr->max_sge = srq->rq.max_sge;
	attr->srq_limit = srq->limit;
	return 0;
}

static int modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr, enum ib_srq_attr_mask mask,
		      struct ib_udata *udata)
{
	struct skiff_srq *srq = to_skiff_srq(ibsrq);
	struct ib_srq_attr new;
	int err;

	query_srq(ibsrq, &new);
	if (mask & IB_SRQ_MAX_WR)
		new.max_wr = attr->max_wr;
	if (mask & IB_SRQ_LIMIT)
		new.srq_limit = attr->srq_limit;
	if (mask & ~(IB_SRQ_MAX_WR | IB_SRQ_LIMIT) || !new.max_wr || new.max_wr > SKIFF_MAX_WR ||
	    new.srq_limit > new.max_wr)
		return -EINVAL;

	err = mask & IB_SRQ_MAX_WR ? resize(srq, new.max_wr, udata) : 0;
	if (!err && mask & IB_SRQ_LIMIT) {
		guard(spinlock_irq)(&srq->rq.lock);
		srq->limit = new.srq_limit;
	}
	return err;
}

static int post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
			 const struct ib_recv_wr **bad_wr)
{
	return skiff_rq_post(&to_skiff_srq(ibsrq)->rq, wr, bad_wr);
}

/* The core shares a domain between the processes that open it through one file. */
static int alloc_xrcd(struct ib_xrcd *xrcd, struct ib_udata *udata)
{
	if (!skiff_caller_has(udata, SKIFF_FEATURE_XRC))
		return -EOPNOTSUPP;
	return skiff_quota_take(to_skiff_device(xrcd->device), SKIFF_QUOTA_XRCD);
}

static int dealloc_xrcd(struct ib_xrcd *xrcd, struct ib_udata *udata)
{
	skiff_quota_return(to_skiff_device(xrcd->device), SKIFF_QUOTA_XRCD);
	return 0;
}

const struct ib_device_ops skiff_srq_verbs = {
	.alloc_xrcd = alloc_xrcd,
	.create_srq = create_srq,
	.dealloc_xrcd = dealloc_xrcd,
	.destroy_srq = destroy_srq,
	.modify_srq = modify_srq,
	.post_srq_recv = post_srq_recv,
	.query_srq = query_srq,

	INIT_RDMA_OBJ_SIZE(ib_srq, skiff_srq, ibsrq),
	INIT_RDMA_OBJ_SIZE(ib_xrcd, skiff_xrcd, ibxrcd),
};
