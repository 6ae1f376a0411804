// SPDX-License-Identifier: GPL-2.0
/* The life of a queue pair. One that lacks a queue, as XRC's do, has no ring for it. */
#include "provider.h"

#define INIT_ATTRS	(IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_XRCD | \
			 IBV_QP_INIT_ATTR_CREATE_FLAGS | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS)

static struct qp *alloc_qp(void)
{
	struct qp *qp = calloc(1, sizeof(*qp));

	if (qp) {
		pthread_spin_init(&qp->sq.lock, PTHREAD_PROCESS_PRIVATE);
		pthread_spin_init(&qp->rq.lock, PTHREAD_PROCESS_PRIVATE);
	}
	return qp;
}

static struct ibv_qp *create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
	WITH_DRIVER_PART(ib_uverbs_ex_create_qp_resp, rxe_create_qp_resp) response = {};
	bool builds = attr->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	struct ibv_create_qp_ex command = {};
	struct qp *qp;
	int err;

	if (!check_comp_mask(attr->comp_mask, INIT_ATTRS))
		return discard(NULL, EOPNOTSUPP);

	qp = alloc_qp();
	if (!qp)
		return NULL;

	err = builds ? builder_install(qp, attr->qp_type, attr->send_ops_flags) : 0;
	err = err ?: ibv_cmd_create_qp_ex2(context, &qp->verbs, attr, &command, sizeof(command),
					   &response.core, sizeof(response));
	if (err)
		return discard(qp, err);

	err = ring_map(&qp->sq.ring, context, &response.driver.sq_mi) ?:
	      ring_map(&qp->rq.ring, context, &response.driver.rq_mi);
	if (err) {
		ring_unmap(&qp->sq.ring);
		ibv_cmd_destroy_qp(&qp->verbs.qp);
		return discard(qp, err);
	}

	qp->sq.max_sge = attr->cap.max_send_sge;
	qp->sq.max_inline = attr->cap.max_inline_data;
	qp->rq.max_sge = attr->cap.max_recv_sge;
	if (builds && qp->sq.ring.shared)
		qp->verbs.comp_mask |= VERBS_QP_EX;
	return &qp->verbs.qp;
}

static struct ibv_qp *create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *init)
{
	struct ibv_qp_init_attr_ex attr = {
		.qp_context = init->qp_context,
		.send_cq = init->send_cq,
		.recv_cq = init->recv_cq,
		.srq = init->srq,
		.cap = init->cap,
		.qp_type = init->qp_type,
		.sq_sig_all = init->sq_sig_all,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = pd,
	};
	struct ibv_qp *qp = create_qp_ex(pd->context, &attr);

	init->cap = attr.cap;
	return qp;
}

static struct ibv_qp *open_qp(struct ibv_context *context, struct ibv_qp_open_attr *attr)
{
	struct ib_uverbs_create_qp_resp response;
	struct ibv_open_qp command = {};
	struct qp *qp = alloc_qp();
	int err;

	if (!qp)
		return NULL;

	err = ibv_cmd_open_qp(context, &qp->verbs, sizeof(qp->verbs), attr, &command,
			      sizeof(command), &response, sizeof(response));
	return err ? discard(qp, err) : &qp->verbs.qp;
}

/*
 * As on an adapter, a QP that is reset or destroyed takes its completions with it:
 * programs free what a wr_id points to along with the QP. An XRC target has no CQs.
 */
static void forget_completions(struct ibv_qp *qp)
{
	if (qp->qp_type == IBV_QPT_XRC_RECV)
		return;

	cq_forget_qp(qp->send_cq, qp->qp_num);
	if (qp->qp_type != IBV_QPT_XRC_SEND && qp->recv_cq != qp->send_cq)
		cq_forget_qp(qp->recv_cq, qp->qp_num);
}

static int modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	struct ibv_modify_qp command = {};
	int err;

	err = ibv_cmd_modify_qp(qp, attr, mask, &command, sizeof(command));
	if (!err && mask & IBV_QP_STATE && attr->qp_state == IBV_QPS_RESET)
		forget_completions(qp);
	return err;
}

static int query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
		    struct ibv_qp_init_attr *init)
{
	struct ibv_query_qp command;

	return ibv_cmd_query_qp(qp, attr, mask, init, &command, sizeof(command));
}

static int destroy_qp(struct ibv_qp *ibv)
{
	int err = ibv_cmd_destroy_qp(ibv);
	struct qp *qp = to_qp(ibv);

	if (!err) {
		forget_completions(ibv);
		ring_unmap(&qp->sq.ring);
		ring_unmap(&qp->rq.ring);
	}
	return free_unless(err, qp);
}

const struct verbs_context_ops qp_verbs = {
	.attach_mcast = ibv_cmd_attach_mcast,
	.create_qp = create_qp,
	.create_qp_ex = create_qp_ex,
	.destroy_qp = destroy_qp,
	.detach_mcast = ibv_cmd_detach_mcast,
	.modify_qp = modify_qp,
	.open_qp = open_qp,
	.query_qp = query_qp,
};
