// SPDX-License-Identifier: GPL-2.0
#include "base/compat.h"
#include "base/limits.h"
#include "obj/cq.h"
#include "obj/device.h"
#include "verbs/verbs.h"

static int destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	skiff_cq_destroy(to_skiff_cq(ibcq));
	skiff_quota_return(to_skiff_device(ibcq->device), SKIFF_QUOTA_CQ);
	return 0;
}

/* Any vector will do: a handler runs on the CPU that made the completion. */
static int create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
		     struct uverbs_attr_bundle *attrs)
{
	struct ib_udata *udata = attrs ? &attrs->driver_udata : NULL;
	struct skiff_device *dev = to_skiff_device(ibcq->device);
	struct skiff_cq *cq = to_skiff_cq(ibcq);
	struct rxe_create_cq_resp response;
	int err;

	cq->timed = attr->flags == IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION &&
		    skiff_caller_has(udata, SKIFF_FEATURE_TIMESTAMPS);
	if (attr->flags && !cq->timed)
		return -EOPNOTSUPP;
	if (!attr->cqe || attr->cqe > SKIFF_MAX_CQE)
		return -EINVAL;

	err = skiff_quota_take(dev, SKIFF_QUOTA_CQ);
	if (err)
		return err;

	err = skiff_cq_init(cq, attr->cqe, skiff_caller(udata));
	if (err) {
		skiff_quota_return(dev, SKIFF_QUOTA_CQ);
		return err;
	}

	response.mi = skiff_ring_mminfo(&cq->ring);
	err = skiff_respond(udata, &response, sizeof(response));
	if (err)
		destroy_cq(ibcq, udata);
	return err;
}

static int resize_user_cq(struct ib_cq *ibcq, skiff_cqe_count_t entries, struct ib_udata *udata)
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

const struct ib_device_ops skiff_cq_verbs = {
	.create_cq = create_cq,
	.destroy_cq = destroy_cq,
	.poll_cq = skiff_cq_poll,
	.req_notify_cq = skiff_cq_arm,
	.resize_user_cq = resize_user_cq,

	INIT_RDMA_OBJ_SIZE(ib_cq, skiff_cq, ibcq),
};
