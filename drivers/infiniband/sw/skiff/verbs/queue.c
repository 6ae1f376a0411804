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
	skiff_quota_return(to_skiff_device(ibcq->device), SKIFF_LIMIT_CQ, 1);
	return 0;
}

static int queue_check_entries(struct skiff_verb *verb, enum skiff_limit limit, u32 entries)
{
	if (!entries)
		return skiff_refuse(&verb->why, -EINVAL, EMPTY_QUEUE);
	return skiff_verb_check_size(verb, limit, entries);
}

/* Any vector will do: a handler runs on the CPU that made the completion. */
static int skiff_create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
			   struct uverbs_attr_bundle *attrs)
{
	struct ib_udata *udata = attrs ? &attrs->driver_udata : NULL;
	bool timed = attr->flags == IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION &&
		     skiff_caller_has(udata, SKIFF_FEATURE_TIMESTAMPS);
	struct skiff_verb verb = SKIFF_VERB(CREATE_CQ, ibcq->device, udata);
	struct rxe_create_cq_resp response;
	int err;

	if (attr->flags == IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION && !timed)
		err = skiff_refuse(&verb.why, -EOPNOTSUPP, NEEDS_PROVIDER);
	else if (attr->flags && !timed)
		err = skiff_refuse(&verb.why, -EOPNOTSUPP, FLAGS, attr->flags);
	else
		err = queue_check_entries(&verb, SKIFF_LIMIT_CQE, attr->cqe) ?:
		      skiff_verb_begin(&verb) ?: skiff_quota_take(verb.dev, SKIFF_LIMIT_CQ, 1);
	if (err)
		return skiff_verb_end(&verb, err);

	err = skiff_cq_init(to_skiff_cq(ibcq), attr->cqe, timed, skiff_caller(udata),
			    &response.mi) ?:
	      skiff_respond(udata, &response, sizeof(response));
	if (err)
		skiff_destroy_cq(ibcq, udata);
	return skiff_verb_end(&verb, err);
}

static int skiff_resize_cq(struct ib_cq *ibcq, skiff_cqe_count_t entries, struct ib_udata *udata)
{
	struct skiff_verb verb = SKIFF_VERB(RESIZE_CQ, ibcq->device, udata);
	struct rxe_resize_cq_resp response;
	struct skiff_ring ring;
	int err;

	if (!udata)
		return skiff_verb_end(&verb, skiff_refuse(&verb.why, -EOPNOTSUPP, KERNEL_RESIZE));

	err = queue_check_entries(&verb, SKIFF_LIMIT_CQE, entries) ?: skiff_verb_begin(&verb) ?:
	      skiff_ring_create(&ring, entries, sizeof(struct ib_uverbs_wc), skiff_caller(udata));
	if (err)
		return skiff_verb_end(&verb, err);

	response.mi = skiff_ring_mminfo(&ring);
	err = skiff_respond(udata, &response, sizeof(response));
	if (!err && skiff_cq_swap_ring(to_skiff_cq(ibcq), &ring, entries))
		err = skiff_refuse(&verb.why, -EINVAL, RESIZE_TOO_SMALL, entries);
	skiff_ring_destroy(&ring);
	return skiff_verb_end(&verb, err);
}

static int skiff_destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata)
{
	skiff_srq_destroy(to_skiff_srq(ibsrq));
	skiff_quota_return(to_skiff_device(ibsrq->device), SKIFF_LIMIT_SRQ, 1);
	return 0;
}

static int skiff_create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init,
			    struct ib_udata *udata)
{
	struct skiff_verb verb = SKIFF_VERB(CREATE_SRQ, ibsrq->device, udata);
	struct skiff_srq *srq = to_skiff_srq(ibsrq);
	struct rxe_create_srq_resp response = {};
	bool xrc = init->srq_type == IB_SRQT_XRC;
	struct ib_srq_attr *attr = &init->attr;
	int err;

	if (xrc && !skiff_caller_has(udata, SKIFF_FEATURE_XRC))
		err = skiff_refuse(&verb.why, -EOPNOTSUPP, NEEDS_PROVIDER);
	else if (!xrc && init->srq_type != IB_SRQT_BASIC)
		err = skiff_refuse(&verb.why, -EOPNOTSUPP, OBJECT_TYPE, init->srq_type);
	else
		err = queue_check_entries(&verb, SKIFF_LIMIT_SRQ_WR, attr->max_wr) ?:
		      skiff_verb_check_size(&verb, SKIFF_LIMIT_SRQ_SGE, attr->max_sge) ?:
		      skiff_verb_begin(&verb) ?: skiff_quota_take(verb.dev, SKIFF_LIMIT_SRQ, 1);
	if (err)
		return skiff_verb_end(&verb, err);

	err = skiff_srq_init(srq, attr, skiff_caller(udata), &response.mi) ?:
	      skiff_respond(udata, &response, sizeof(response));
	if (!err && xrc)
		err = skiff_xrc_publish(srq);
	if (err)
		skiff_destroy_srq(ibsrq, udata);
	return skiff_verb_end(&verb, err);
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

static int srq_resize(struct skiff_verb *verb, struct skiff_srq *srq, u32 max_wr,
		      struct ib_udata *udata)
{
	struct skiff_ring ring;
	int err = skiff_srq_create_ring(srq, &ring, max_wr, skiff_caller(udata));

	if (err)
		return err;

	err = srq_announce(&ring, udata);
	if (!err && skiff_srq_swap_ring(srq, &ring, max_wr))
		err = skiff_refuse(&verb->why, -EINVAL, RESIZE_TOO_SMALL, max_wr);
	skiff_ring_destroy(&ring);
	return err;
}

static int skiff_modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr,
			    enum ib_srq_attr_mask mask, struct ib_udata *udata)
{
	struct skiff_verb verb = SKIFF_VERB(MODIFY_SRQ, ibsrq->device, udata);
	u32 unknown = mask & ~(IB_SRQ_MAX_WR | IB_SRQ_LIMIT);
	struct skiff_srq *srq = to_skiff_srq(ibsrq);
	struct ib_srq_attr new;
	int err = 0;

	skiff_query_srq(ibsrq, &new);
	if (mask & IB_SRQ_LIMIT)
		new.srq_limit = attr->srq_limit;
	if (mask & IB_SRQ_MAX_WR) {
		new.max_wr = attr->max_wr;
		err = queue_check_entries(&verb, SKIFF_LIMIT_SRQ_WR, new.max_wr);
	}
	if (unknown)
		err = skiff_refuse(&verb.why, -EINVAL, FLAGS, unknown);
	else if (!err && new.srq_limit > new.max_wr)
		err = skiff_refuse(&verb.why, -EINVAL, SRQ_LIMIT, new.srq_limit, new.max_wr);

	err = err ?: skiff_verb_begin(&verb);
	if (!err && mask & IB_SRQ_MAX_WR)
		err = srq_resize(&verb, srq, new.max_wr, udata);
	if (!err && mask & IB_SRQ_LIMIT)
		skiff_srq_set_limit(srq, new.srq_limit);
	return skiff_verb_end(&verb, err);
}

static int skiff_post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
			       const struct ib_recv_wr **bad_wr)
{
	struct skiff_cause why __uninitialized;
	int err = skiff_rq_post(skiff_srq_rq(to_skiff_srq(ibsrq)), wr, bad_wr, &why);

	if (unlikely(err)) {
		struct skiff_verb verb = SKIFF_VERB(POST_SRQ_RECV, ibsrq->device, ibsrq->uobject);

		verb.why = why;
		skiff_verb_end(&verb, err);
	}
	return err;
}

/* The core shares a domain between processes that open it by one file. It counts as a PD. */
static int skiff_alloc_xrcd(struct ib_xrcd *xrcd, struct ib_udata *udata)
{
	struct skiff_verb verb = SKIFF_VERB(OPEN_XRCD, xrcd->device, udata);

	if (!skiff_caller_has(udata, SKIFF_FEATURE_XRC))
		return skiff_verb_end(&verb, skiff_refuse(&verb.why, -EOPNOTSUPP, NEEDS_PROVIDER));
	return skiff_verb_end(&verb, skiff_verb_begin(&verb) ?:
				     skiff_quota_take(verb.dev, SKIFF_LIMIT_PD, 1));
}

static int skiff_dealloc_xrcd(struct ib_xrcd *xrcd, struct ib_udata *udata)
{
	skiff_quota_return(to_skiff_device(xrcd->device), SKIFF_LIMIT_PD, 1);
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
