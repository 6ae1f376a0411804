// SPDX-License-Identifier: GPL-2.0
/* Shared receive queues. */
#include "provider.h"

struct srq {
	struct verbs_srq verbs;
	struct receive_queue rq;
};

static struct srq *to_srq(struct ibv_srq *srq)
{
	return container_of(srq, struct srq, verbs.srq);
}

static struct ibv_srq *create_srq_ex(struct ibv_context *context, struct ibv_srq_init_attr_ex *attr)
{
	WITH_DRIVER_PART(ib_uverbs_create_srq_resp, rxe_create_srq_resp) response = {};
	struct srq *srq = calloc(1, sizeof(*srq));
	struct ibv_create_xsrq command = {};
	int err;

	if (!srq)
		return NULL;

	err = ibv_cmd_create_srq_ex(context, &srq->verbs, attr, &command, sizeof(command),
				    &response.core, sizeof(response));
	if (err)
		return discard(srq, err);

	err = ring_map(&srq->rq.ring, context, &response.driver.mi);
	if (err) {
		ibv_cmd_destroy_srq(&srq->verbs.srq);
		return discard(srq, err);
	}

	pthread_spin_init(&srq->rq.lock, PTHREAD_PROCESS_PRIVATE);
	srq->rq.max_sge = attr->attr.max_sge;
	srq->verbs.srq.srq_context = attr->srq_context;
	srq->verbs.srq.pd = attr->pd;
	return &srq->verbs.srq;
}

static struct ibv_srq *create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *init)
{
	struct ibv_srq_init_attr_ex attr = {
		.srq_context = init->srq_context,
		.attr = init->attr,
		.comp_mask = IBV_SRQ_INIT_ATTR_PD,
		.pd = pd,
	};
	struct ibv_srq *srq = create_srq_ex(pd->context, &attr);

	init->attr = attr.attr;
	return srq;
}

/* A resize moves the posted requests to a new ring, which the kernel describes in @info. */
static int modify_srq(struct ibv_srq *ibv, struct ibv_srq_attr *attr, int mask)
{
	WITH_DRIVER_PART(ibv_modify_srq, rxe_modify_srq_cmd) command = {};
	struct receive_queue *rq = &to_srq(ibv)->rq;
	struct mminfo info = {};
	int err;

	command.driver.mmap_info_addr = (uintptr_t)&info;
	pthread_spin_lock(&rq->lock);
	err = ibv_cmd_modify_srq(ibv, attr, mask, &command.core, sizeof(command)) ?:
	      ring_map(&rq->ring, ibv->context, &info);
	rq->ring.next = rq->ring.shared->producer_index;
	pthread_spin_unlock(&rq->lock);
	return err;
}

static int query_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr)
{
	struct ibv_query_srq command;

	return ibv_cmd_query_srq(srq, attr, &command, sizeof(command));
}

static int get_srq_num(struct ibv_srq *ibv, uint32_t *number)
{
	const struct verbs_srq *srq = &to_srq(ibv)->verbs;

	if (srq->srq_type != IBV_SRQT_XRC)
		return EOPNOTSUPP;

	*number = srq->srq_num;
	return 0;
}

static int post_srq_recv(struct ibv_srq *srq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	return post_receives(&to_srq(srq)->rq, wr, bad_wr);
}

static int destroy_srq(struct ibv_srq *ibv)
{
	int err = ibv_cmd_destroy_srq(ibv);
	struct srq *srq = to_srq(ibv);

	if (!err)
		ring_unmap(&srq->rq.ring);
	return free_unless(err, srq);
}

const struct verbs_context_ops srq_verbs = {
	.create_srq = create_srq,
	.create_srq_ex = create_srq_ex,
	.destroy_srq = destroy_srq,
	.get_srq_num = get_srq_num,
	.modify_srq = modify_srq,
	.post_srq_recv = post_srq_recv,
	.query_srq = query_srq,
};
