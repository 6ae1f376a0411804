// SPDX-License-Identifier: GPL-2.0
/* CQs, SRQs, and the XRC domains that some SRQs belong to. */
#include "base/compat.h"
#include "verbs/verbs.h"

struct skiff_xrcd {
	struct ib_xrcd ibxrcd;
};

static int skiff_destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	skiff_cq_destroy(to_skiff_cq(ibcq));
	skiff_quota_return(to_skiff_device(ibcq->device), SKIFF_QUOTA_CQ);
	return 0;
}

/* Any vector will do: a handler runs on the CPU that made the completion. */
static int skiff_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
			   struct uverbs_attr_bundle *attrs)
{
	struct ib_udata *udata = attrs ? &attrs->driver_udata : NULL;
	bool timed = attr->flags == IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION &&
		     skiff_caller_has(udata, SKIFF_FEATURE_TIMESTAMPS);
	struct rxe_create_cq_resp response;
	int err;

	if (attr->flags && !timed)
		return -EOPNOTSUPP;
	if (!attr->cqe || attr->cqe > SKIFF_MAX_CQE)
		return -EINVAL;

	err = skiff_quota_take(to_skiff_device(ibcq->device), SKIFF_QUOTA_CQ);
	if (err)
		return err;

	err = skiff_cq_init(to_skiff_cq(ibcq), attr->cqe, timed, skiff_caller(udata),
			    &response.mi) ?:
	      skiff_respond(udata, &response, sizeof(response));
	if (err)
		skiff_destroy_cq(ibcq, udata);
	return err;
}

static int skiff_resize_cq(struct ib_cq *ibcq, skiff_cqe_count_t entries, struct ib_udata *udata)
{
	struct rxe_resize_cq_resp response;
	struct skiff_ring ring;
	int err;

	if (!udata)
		return -EOPNOTSUPP;
	if (entries < 1 || entries > SKIFF_MAX_CQE)
		return -EINVAL;

	err = skiff_ring_create(&ring, entries, sizeof(struct ib_uverbs_wc), skiff_caller(udata));
	if (err)
		return err;

	response.mi = skiff_ring_mminfo(&ring);
	err = skiff_respond(udata, &response, sizeof(response)) ?:
	      skiff_cq_swap_ring(to_skiff_cq(ibcq), &ring, entries);
	skiff_ring_destroy(&ring);
	return err;
}

static int skiff_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata)
{
	skiff_srq_destroy(to_skiff_srq(ibsrq));
	skiff_quota_return(to_skiff_device(ibsrq->device), SKIFF_QUOTA_SRQ);
	return 0;
}

static int skiff_create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init,
			    struct ib_udata *udata)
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

	err = skiff_srq_init(srq, attr, skiff_caller(udata), &response.mi) ?:
	      skiff_respond(udata, &response, sizeof(response));
	if (!err && xrc)
		err = skiff_xrc_publish(srq);
	if (err)
		skiff_destroy_srq(ibsrq, udata);
	return err;
}

/* modify_srq has no response, so librxe passes the address at which it wants one. */
static int srq_announce(const struct skiff_ring *ring, struct ib_udata *udata)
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

static int skiff_modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr,
			    enum ib_srq_attr_mask mask, struct ib_udata *udata)
{
	struct skiff_srq *srq = to_skiff_srq(ibsrq);
	struct ib_srq_attr new;
	struct skiff_ring ring;
	int err = 0;

	skiff_query_srq(ibsrq, &new);
	if (mask & IB_SRQ_MAX_WR)
		new.max_wr = attr->max_wr;
	if (mask & IB_SRQ_LIMIT)
		new.srq_limit = attr->srq_limit;
	if (mask & ~(IB_SRQ_MAX_WR | IB_SRQ_LIMIT) || !new.max_wr || new.max_wr > SKIFF_MAX_WR ||
	    new.srq_limit > new.max_wr)
		return -EINVAL;

	if (mask & IB_SRQ_MAX_WR) {
		err = skiff_srq_create_ring(srq, &ring, new.max_wr, skiff_caller(udata));
		if (err)
			return err;
		err = srq_announce(&ring, udata) ?: skiff_srq_swap_ring(srq, &ring, new.max_wr);
		skiff_ring_destroy(&ring);
	}
	if (!err && mask & IB_SRQ_LIMIT)
		skiff_srq_set_limit(srq, new.srq_limit);
	return err;
}

/* The core shares a domain between the processes that open it through one file. */
static int skiff_alloc_xrcd(struct ib_xrcd *xrcd, struct ib_udata *udata)
{
	if (!skiff_caller_has(udata, SKIFF_FEATURE_XRC))
		return -EOPNOTSUPP;
	return skiff_quota_take(to_skiff_device(xrcd->device), SKIFF_QUOTA_XRCD);
}

static int skiff_dealloc_xrcd(struct ib_xrcd *xrcd, struct ib_udata *udata)
{
	skiff_quota_return(to_skiff_device(xrcd->device), SKIFF_QUOTA_XRCD);
	return 0;
}

const struct ib_device_ops skiff_queue_verbs = {
	.alloc_xrcd = skiff_alloc_xrcd,
	.create_cq = skiff_create_cq,
	.create_srq = skiff_create_srq,
	.dealloc_xrcd = skiff_dealloc_xrcd,
	.destroy_cq = skiff_destroy_cq,
	.destroy_srq = skiff_destroy_srq,
	.modify_srq = skiff_modify_srq,
	.poll_cq = skiff_poll_cq,
	.post_srq_recv = skiff_post_srq_recv,
	.query_srq = skiff_query_srq,
	.req_notify_cq = skiff_req_notify_cq,
	.resize_user_cq = skiff_resize_cq,

	INIT_RDMA_OBJ_SIZE(ib_cq, skiff_cq, ibcq),
	INIT_RDMA_OBJ_SIZE(ib_srq, skiff_srq, ibsrq),
	INIT_RDMA_OBJ_SIZE(ib_xrcd, skiff_xrcd, ibxrcd),
};
