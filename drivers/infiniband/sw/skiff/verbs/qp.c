// SPDX-License-Identifier: GPL-2.0
/* The beginning and the end of a QP. */
#include "base/scratch.h"
#include "base/work.h"
#include "obj/group.h"
#include "transport/backlog.h"
#include "transport/doorbell.h"
#include "transport/engine.h"
#include "transport/reorder.h"
#include "transport/zerocopy.h"
#include "verbs/verbs.h"

/* Of the two halves of an XRC connection, one only sends and the other only responds. */
static bool is_xrc(enum ib_qp_type type)
{
	return type == IB_QPT_XRC_INI || type == IB_QPT_XRC_TGT;
}

static bool has_type(struct ib_device *ibdev, enum ib_qp_type type, struct ib_udata *udata)
{
	if (type == IB_QPT_SMI)
		return rdma_protocol_ib(ibdev, SKIFF_PORT_NUM);
	if (type == IB_QPT_XRC_INI)
		return skiff_caller_has(udata, SKIFF_FEATURE_XRC);
	/* The core makes an XRC target in its own name, as processes may share it. */
	return type <= IB_QPT_UD || type == IB_QPT_XRC_TGT;
}

static bool has_its_objects(const struct ib_qp_init_attr *init)
{
	if (init->qp_type == IB_QPT_XRC_TGT)
		return init->xrcd && !init->send_cq && !init->recv_cq && !init->srq;
	if (init->qp_type == IB_QPT_XRC_INI)
		return init->send_cq && !init->srq;
	return init->send_cq && init->recv_cq &&
	       (!init->srq || init->srq->srq_type == IB_SRQT_BASIC);
}

static int check_init_attr(struct ib_device *ibdev, const struct ib_qp_init_attr *init,
			   struct ib_udata *udata)
{
	const struct ib_qp_cap *cap = &init->cap;

	if (!has_type(ibdev, init->qp_type, udata) || init->create_flags || init->rwq_ind_tbl)
		return -EOPNOTSUPP;
	if (!has_its_objects(init))
		return -EINVAL;
	if (init->qp_type == IB_QPT_XRC_TGT)
		return 0;
	if (cap->max_send_wr > SKIFF_MAX_WR || cap->max_send_sge > SKIFF_MAX_SGE ||
	    cap->max_inline_data > SKIFF_MAX_INLINE)
		return -EINVAL;
	if (!init->srq && (cap->max_recv_wr > SKIFF_MAX_WR || cap->max_recv_sge > SKIFF_MAX_SGE))
		return -EINVAL;
	return 0;
}

static int create_queues(struct skiff_qp *qp, struct ib_qp_cap *cap, struct ib_ucontext *context)
{
	u32 max_sge = qp->srq ? qp->srq->rq.max_sge : max(cap->max_recv_sge, 1);
	int err;

	qp->resp.receive = kzalloc(struct_size(qp->resp.receive, sge, max_sge), GFP_KERNEL_ACCOUNT);
	if (!qp->resp.receive)
		return -ENOMEM;

	skiff_doorbell_init(qp, cap->max_send_wr);
	err = skiff_sq_init(&qp->sq, cap, context);
	if (!err && !qp->srq)
		err = skiff_rq_init(&qp->rq, qp->ibqp->pd, cap->max_recv_wr, max_sge, context);
	cap->max_recv_wr = qp->rq.ring.mask;
	cap->max_recv_sge = qp->rq.max_sge;
	return err;
}

/* A queue that an XRC QP lacks is a private one that stays empty. */
static int create_xrc_queues(struct skiff_qp *qp, struct ib_qp_cap *cap,
			     struct ib_ucontext *context)
{
	struct ib_qp_cap none = {};

	if (qp->xrcd) {
		*cap = none;
		qp->resp.receive = kzalloc(struct_size(qp->resp.receive, sge, SKIFF_MAX_SGE),
					   GFP_KERNEL_ACCOUNT);
		if (!qp->resp.receive)
			return -ENOMEM;
	}

	cap->max_recv_wr = 0;
	cap->max_recv_sge = 0;
	skiff_doorbell_init(qp, cap->max_send_wr);
	return skiff_sq_init(&qp->sq, qp->xrcd ? &none : cap, context) ?:
	       skiff_rq_init(&qp->rq, NULL, 0, 0, NULL);
}

static void free_qp(struct skiff_qp *qp)
{
	skiff_sq_destroy(&qp->sq);
	skiff_ring_destroy(&qp->rq.ring);
	kfree(qp->resp.receive);
	skiff_qp_put(qp);
}

/* The core gives an XRC target its real handler only after we have made it. */
static void relay_event(struct ib_event *event, void *context)
{
	struct ib_qp *ibqp = context;

	ibqp->event_handler(event, ibqp->qp_context);
}

static u8 transport_of(enum ib_qp_type type)
{
	if (is_xrc(type))
		return SKIFF_OPCODE_XRC;
	return type == IB_QPT_RC ? IB_OPCODE_RC : type == IB_QPT_UC ? IB_OPCODE_UC : IB_OPCODE_UD;
}

static struct skiff_qp *alloc_qp(struct ib_qp *ibqp, const struct ib_qp_init_attr *init)
{
	struct skiff_qp *qp = kzalloc(sizeof(*qp), GFP_KERNEL_ACCOUNT);

	if (!qp)
		return NULL;

	skiff_unload_delay();
	refcount_set(&qp->refs, 1);
	qp->ibqp = ibqp;
	qp->dev = to_skiff_device(ibqp->device);
	qp->type = init->qp_type;
	qp->transport = transport_of(qp->type);
	qp->reliable = qp->type == IB_QPT_RC || is_xrc(qp->type);
	qp->serial = atomic64_inc_return(&qp->dev->qp_serial);
	qp->xrcd = qp->type == IB_QPT_XRC_TGT ? init->xrcd : NULL;
	qp->pd = qp->xrcd ? NULL : ibqp->pd;
	qp->send_cq = qp->xrcd ? NULL : to_skiff_cq(init->send_cq);
	qp->recv_cq = is_xrc(qp->type) ? NULL : to_skiff_cq(init->recv_cq);
	qp->srq = init->srq ? to_skiff_srq(init->srq) : NULL;
	qp->signal_all = init->sq_sig_type == IB_SIGNAL_ALL_WR;
	qp->cap = init->cap;
	qp->gfp = SKIFF_GFP | (qp->pd && !qp->pd->uobject ? __GFP_MEMALLOC : 0);
	qp->attr.mtu_shift = ilog2(SKIFF_MAX_MTU);
	skiff_engine_init(qp);
	skiff_events_init(&qp->events,
			  (struct ib_event) { .device = ibqp->device, .element.qp = ibqp },
			  relay_event, ibqp);
	return qp;
}

static int take_number(struct skiff_qp *qp)
{
	if (qp->type != IB_QPT_SMI && qp->type != IB_QPT_GSI)
		return skiff_pool_reserve(&qp->dev->qps, &qp->qpn);

	qp->qpn = qp->type == IB_QPT_GSI;
	return skiff_pool_reserve_at(&qp->dev->qps, qp->qpn);
}

static int announce(const struct skiff_qp *qp, struct ib_udata *udata)
{
	struct rxe_create_qp_resp response = {
		.rq_mi = skiff_ring_mminfo(&qp->rq.ring),
		.sq_mi = skiff_ring_mminfo(&qp->sq.ring),
	};

	return skiff_respond(udata, &response, sizeof(response));
}

static int create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init, struct ib_udata *udata)
{
	struct skiff_qp *qp;
	int err;

	err = check_init_attr(ibqp->device, init, udata);
	if (err)
		return err;

	qp = alloc_qp(ibqp, init);
	if (!qp)
		return -ENOMEM;

	qp->netns = skiff_caller_netns(udata);
	qp->sq.has_threshold = skiff_caller_has(udata, SKIFF_FEATURE_DOORBELL_THRESHOLD);
	err = is_xrc(qp->type) ? create_xrc_queues(qp, &qp->cap, skiff_caller(udata)) :
				 create_queues(qp, &qp->cap, skiff_caller(udata));
	err = err ?: announce(qp, udata) ?: take_number(qp);
	if (err) {
		free_qp(qp);
		return err;
	}

	init->cap = qp->cap;
	ibqp->qp_num = qp->qpn;
	to_skiff_qp_handle(ibqp)->qp = qp;
	spin_lock_init(&to_skiff_qp_handle(ibqp)->query_lock);
	skiff_pool_publish(&qp->dev->qps, qp->qpn, qp);
	return 0;
}

/**
 * skiff_qp_reset() - take a QP back to how it was created
 * @qp: paused or stopped. Its requests vanish without completions.
 *
 * Context: does not sleep. skiff_qp_settle() must follow.
 */
void skiff_qp_reset(struct skiff_qp *qp)
{
	struct skiff_receive *receive = qp->resp.receive;

	skiff_qp_set_state(qp, IB_QPS_RESET);
	skiff_backlog_discard(qp);
	skiff_reorder_discard(qp);
	skiff_sq_discard(&qp->sq);
	skiff_zerocopy_forget(qp);
	if (!qp->srq)
		skiff_ring_consume(&qp->rq.ring, skiff_ring_ready(&qp->rq.ring));
	/* Only processes have XRC, and they keep their completions. */
	if (!is_xrc(qp->type)) {
		skiff_cq_forget_qp(qp->send_cq, qp->ibqp);
		skiff_cq_forget_qp(qp->recv_cq, qp->ibqp);
	}

	local_bh_disable();
	scoped_guard(rcu)
		skiff_qp_disconnect(qp);
	local_bh_enable();

	kfree(qp->req.fetches);
	kfree(qp->resp.replies);
	kfree(qp->resp.results);
	qp->req = (struct skiff_requester) {};
	qp->resp = (struct skiff_responder) { .receive = receive };
	INIT_LIST_HEAD(&qp->resp.early);
	qp->attr = (struct skiff_qp_attr) { .mtu_shift = ilog2(SKIFF_MAX_MTU) };
	qp->path = (struct skiff_path) {};
	qp->doorbell.holding = false;
	cmpxchg(&qp->fault.state, SKIFF_FAULT_FAILED, SKIFF_FAULT_NONE);
	memset(qp->timer.deadlines, 0, sizeof(qp->timer.deadlines));
}

/**
 * skiff_qp_settle() - wait until nothing is left of a QP's life before its reset
 * @qp: not paused
 *
 * Context: process.
 */
void skiff_qp_settle(struct skiff_qp *qp)
{
	skiff_zerocopy_wait(qp);
	if (!is_xrc(qp->type)) {
		skiff_cq_synchronize(qp->send_cq);
		skiff_cq_synchronize(qp->recv_cq);
	}
}

static int destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct skiff_qp_handle *handle = to_skiff_qp_handle(ibqp);
	struct skiff_qp *qp = handle->qp;

	/* Unreachable. */
	scoped_guard(spinlock_bh, &handle->query_lock)
		handle->dying = true;
	skiff_pool_remove(&qp->dev->qps, qp->qpn);
	if (qp->type == IB_QPT_UD)
		skiff_group_detach_all(qp);

	/* Quiet. */
	skiff_engine_stop(qp);
	skiff_events_stop(&qp->events);

	/* Freed. */
	skiff_qp_reset(qp);
	skiff_qp_settle(qp);
	free_qp(qp);
	return 0;
}

const struct ib_device_ops skiff_qp_verbs = {
	.attach_mcast = skiff_group_attach,
	.create_qp = create_qp,
	.destroy_qp = destroy_qp,
	.detach_mcast = skiff_group_detach,

	INIT_RDMA_OBJ_SIZE(ib_qp, skiff_qp_handle, ibqp),
};
