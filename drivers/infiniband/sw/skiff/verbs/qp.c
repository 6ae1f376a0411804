// SPDX-License-Identifier: GPL-2.0
/* The beginning and the end of a QP, and posting to it. */
#include "link/packet/skb.h"
#include "qp/mcast.h"
#include "verbs/verbs.h"

/* Of the two halves of an XRC connection, one only sends and the other only responds. */
static bool qp_type_is_xrc(enum ib_qp_type type)
{
	return type == IB_QPT_XRC_INI || type == IB_QPT_XRC_TGT;
}

static int qp_check_init_attr(struct skiff_verb *verb, const struct ib_qp_init_attr *init,
			      struct ib_udata *udata)
{
	const struct ib_qp_cap *cap = &init->cap;
	bool supported, has_objects;

	has_objects = init->send_cq && init->recv_cq &&
		      (!init->srq || init->srq->srq_type == IB_SRQT_BASIC);
	switch (init->qp_type) {
	case IB_QPT_SMI:
		supported = rdma_protocol_ib(&verb->dev->port.ibdev, SKIFF_PORT_NUM);
		break;
	case IB_QPT_XRC_INI:
		if (!skiff_caller_has(udata, SKIFF_FEATURE_XRC))
			return skiff_refuse(&verb->why, -EOPNOTSUPP, NEEDS_PROVIDER);
		supported = true;
		has_objects = init->send_cq && !init->srq;
		break;
	case IB_QPT_XRC_TGT:
		/* The core makes it in its own name, as processes may share it. */
		supported = true;
		has_objects = init->xrcd && !init->send_cq && !init->recv_cq && !init->srq;
		break;
	default:
		supported = init->qp_type <= IB_QPT_UD;
	}
	if (!supported || init->rwq_ind_tbl)
		return skiff_refuse(&verb->why, -EOPNOTSUPP, QP_TYPE, init->qp_type);
	if (init->create_flags & ~IB_QP_CREATE_IPOIB_UD_LSO)
		return skiff_refuse(&verb->why, -EOPNOTSUPP, FLAGS, init->create_flags);
	if (!has_objects)
		return skiff_refuse(&verb->why, -EINVAL, QP_OBJECTS, init->qp_type);
	if (init->qp_type == IB_QPT_XRC_TGT)
		return 0;

	return skiff_verb_check_size(verb, SKIFF_LIMIT_QP_WR,
				     max(cap->max_send_wr, init->srq ? 0 : cap->max_recv_wr)) ?:
	       skiff_verb_check_size(verb, SKIFF_LIMIT_SGE,
				     max(cap->max_send_sge, init->srq ? 0 : cap->max_recv_sge)) ?:
	       skiff_verb_check_size(verb, SKIFF_LIMIT_INLINE_DATA, cap->max_inline_data);
}

/* The core gives an XRC target its real handler only after we have made it. */
static void qp_relay_event(struct ib_event *event, void *context)
{
	struct ib_qp *ibqp = context;

	ibqp->event_handler(event, ibqp->qp_context);
}

static void qp_init(struct skiff_qp *qp, struct ib_qp *ibqp, const struct ib_qp_init_attr *init,
		    struct ib_udata *udata)
{
	enum ib_qp_type type = init->qp_type;

	qp->ibqp = ibqp;
	qp->dev = to_skiff_device(ibqp->device);
	qp->type = type;
	qp->transport = qp_type_is_xrc(type) ? SKIFF_OPCODE_XRC :
			type == IB_QPT_RC ? IB_OPCODE_RC :
			type == IB_QPT_UC ? IB_OPCODE_UC : IB_OPCODE_UD;
	qp->reliable = type == IB_QPT_RC || qp_type_is_xrc(type);
	qp->signal_all = init->sq_sig_type == IB_SIGNAL_ALL_WR;
	qp->serial = atomic64_inc_return(&qp->dev->qp_serial);
	qp->netns = skiff_caller_netns(udata);
	qp->gfp = SKIFF_GFP;
	if (type == IB_QPT_XRC_TGT) {
		qp->xrcd = init->xrcd;
	} else {
		qp->cap = init->cap;
		qp->send_cq = to_skiff_cq(init->send_cq);
		qp->sink.pd = ibqp->pd;
		qp->kernel = !ibqp->pd->uobject;
		if (qp->kernel)
			qp->gfp |= __GFP_MEMALLOC;
	}
	if (!qp_type_is_xrc(type)) {
		qp->sink.cq = to_skiff_cq(init->recv_cq);
		qp->sink.srq = init->srq ? to_skiff_srq(init->srq) : NULL;
		qp->sink.rq = init->srq ? NULL : &qp->rq;
	}

	if (qp->kernel)
		skiff_creator_kernel(&qp->creator, ibqp->pd->res.kern_name);
	else
		skiff_creator_current(&qp->creator);

	qp->attr.mtu_shift = ilog2(SKIFF_MAX_MTU);
	skiff_engine_init(qp);
	skiff_inject_init_qp(&qp->inject, skiff_rules_last_id(&qp->dev->port.rules));
	skiff_doorbell_init(&qp->doorbell, qp->cap.max_send_wr);
	skiff_events_init(&qp->events,
			  (struct ib_event) { .device = ibqp->device, .element.qp = ibqp },
			  qp_relay_event, ibqp);
}

/* Leaves in the QP's capacities what was granted. An XRC target's SQ stays empty. */
static int qp_create_queues(struct skiff_qp *qp, struct ib_udata *udata)
{
	struct ib_ucontext *context = skiff_caller(udata);
	struct rxe_create_qp_resp response = {};
	struct ib_qp_cap none = {}, *cap = &qp->cap;
	bool strict = READ_ONCE(qp->dev->strict) && qp->type > IB_QPT_GSI;
	u32 max_wr = skiff_limit(qp->dev, SKIFF_LIMIT_QP_WR), recv_sges = SKIFF_MAX_SGE;
	int err;

	/* Strict mode has to see all that the ring holds. */
	if (strict && context)
		cap->max_send_wr = roundup_pow_of_two(cap->max_send_wr + 1) - 1;
	err = skiff_sq_init(&qp->sq, qp->xrcd ? &none : cap,
			    skiff_limit(qp->dev, SKIFF_LIMIT_SGE_RD), context,
			    skiff_caller_has(udata, SKIFF_FEATURE_DOORBELL_THRESHOLD),
			    &response.sq_mi);
	if (err)
		return err;

	if (qp->sink.rq) {
		err = skiff_rq_init(&qp->rq, qp->sink.pd, &cap->max_recv_wr, &cap->max_recv_sge,
				    context, &response.rq_mi);
		if (err)
			return err;
		recv_sges = cap->max_recv_sge;
	} else {
		cap->max_recv_wr = 0;
		cap->max_recv_sge = 0;
		if (qp->sink.srq)
			recv_sges = skiff_srq_max_sge(qp->sink.srq);
	}

	if (strict) {
		qp->strict = skiff_strict_alloc(cap->max_send_wr);
		if (!qp->strict)
			return -ENOMEM;
	}
	/* Rounding up must not show more than the device allows. */
	cap->max_send_wr = min(cap->max_send_wr, max_wr);
	cap->max_recv_wr = min(cap->max_recv_wr, max_wr);
	cap->max_inline_data = min_t(u32, cap->max_inline_data,
				     skiff_limit(qp->dev, SKIFF_LIMIT_INLINE_DATA));

	if (qp->type != IB_QPT_XRC_INI) {
		qp->recv = kzalloc(struct_size(qp->recv, sge, recv_sges), GFP_KERNEL_ACCOUNT);
		if (!qp->recv)
			return -ENOMEM;
	}
	return skiff_respond(udata, &response, sizeof(response));
}

static void qp_free(struct skiff_qp *qp)
{
	skiff_sq_destroy(&qp->sq);
	skiff_rq_destroy(&qp->rq);
	kfree(qp->recv);
	kvfree(qp->strict);
	skiff_qp_put(qp);
}

static int skiff_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init, struct ib_udata *udata)
{
	struct skiff_qp_handle *handle = to_skiff_qp_handle(ibqp);
	struct skiff_verb verb = SKIFF_VERB(CREATE_QP, ibqp->device, udata);
	struct skiff_qp *qp;
	int err;

	verb.user |= init->qp_type == IB_QPT_XRC_TGT;
	err = qp_check_init_attr(&verb, init, udata) ?: skiff_verb_begin(&verb) ?:
	      skiff_quota_take(verb.dev, SKIFF_LIMIT_QP, 1);
	if (err)
		return skiff_verb_end(&verb, err);

	qp = skiff_qp_alloc();
	if (!qp) {
		err = -ENOMEM;
		goto return_quota;
	}

	qp_init(qp, ibqp, init, udata);
	qp->qpn = qp->type == IB_QPT_GSI;
	err = qp_create_queues(qp, udata);
	if (!err)
		err = qp->type == IB_QPT_SMI || qp->type == IB_QPT_GSI ?
		      skiff_pool_reserve_at(&qp->dev->qps, qp->qpn) :
		      skiff_pool_reserve(&qp->dev->qps, &qp->qpn);
	if (err) {
		qp_free(qp);
		goto return_quota;
	}

	init->cap = qp->cap;
	ibqp->qp_num = qp->qpn;
	handle->qp = qp;
	mutex_init(&handle->pause_lock);
	spin_lock_init(&handle->query_lock);
	skiff_pool_publish(&qp->dev->qps, qp->qpn, qp);
	return 0;

return_quota:
	skiff_quota_return(verb.dev, SKIFF_LIMIT_QP, 1);
	return skiff_verb_end(&verb, err);
}

/**
 * skiff_qp_reset() - take a QP back to how it was created
 * @qp: whose WQEs vanish without completions
 *
 * Context: a verb that has paused the QP. skiff_qp_settle() must follow the pause.
 */
void skiff_qp_reset(struct skiff_qp *qp)
{
	skiff_engine_send_delayed(qp);
	skiff_qp_set_state(qp, IB_QPS_RESET);
	skiff_quota_return(qp->dev, SKIFF_LIMIT_RES_RD_ATOM, qp->attr.rd_resources);
	qp->attr = (struct skiff_qp_attr) { .mtu_shift = ilog2(SKIFF_MAX_MTU) };
	skiff_engine_reset(qp);
	skiff_timer_reset(&qp->timer);
	skiff_sq_reset(&qp->sq);
	skiff_rq_reset(&qp->rq);
	skiff_doorbell_reset(&qp->doorbell);
	skiff_requester_reset(qp);
	skiff_responder_reset(qp);
	skiff_output_reset(qp);
	*skiff_output_limiter(&qp->output) = (struct skiff_limiter) {};
	skiff_zerocopy_reset(&qp->zerocopy);
	skiff_fault_reset(&qp->fault);
	skiff_inject_reset(qp);
	if (qp->strict)
		skiff_strict_reset(qp);

	/* Only userspace has XRC, and it keeps its completions. */
	if (!qp_type_is_xrc(qp->type)) {
		skiff_cq_forget_qp(qp->send_cq, qp->ibqp);
		skiff_cq_forget_qp(qp->sink.cq, qp->ibqp);
	}
}

/**
 * skiff_qp_settle() - wait until nothing is left of a QP's life before its reset
 * @qp: which the caller keeps in RESET
 *
 * Context: process.
 */
void skiff_qp_settle(struct skiff_qp *qp)
{
	skiff_zerocopy_wait(&qp->zerocopy);
	if (!qp_type_is_xrc(qp->type)) {
		skiff_cq_synchronize(qp->send_cq);
		skiff_cq_synchronize(qp->sink.cq);
	}
}

static int skiff_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct skiff_qp_handle *handle = to_skiff_qp_handle(ibqp);
	struct skiff_qp *qp = handle->qp;

	/* Unreachable. */
	scoped_guard(spinlock_bh, &handle->query_lock)
		handle->dying = true;
	skiff_pool_remove(&qp->dev->qps, qp->qpn);
	if (qp->type == IB_QPT_UD)
		skiff_mcast_detach_all(qp);

	/* Quiet. */
	scoped_guard(mutex, &handle->pause_lock) {
		skiff_engine_pause(qp);
		skiff_qp_reset(qp);
		skiff_engine_stop(qp);
	}
	skiff_events_stop(&qp->events);
	skiff_qp_settle(qp);

	/* Freed. */
	skiff_quota_return(qp->dev, SKIFF_LIMIT_QP, 1);
	qp_free(qp);
	return 0;
}

/* The WQEs are in the ring already. If they are refused, they must not be sent later. */
static int qp_refuse_doorbell(struct skiff_qp *qp, struct skiff_cause *why)
{
	enum ib_qp_state state;

	guard(mutex)(&to_skiff_qp_handle(qp->ibqp)->pause_lock);
	skiff_engine_pause(qp);
	state = qp->state;
	if (state < IB_QPS_RTS) {
		skiff_sq_reset(&qp->sq);
		if (qp->strict)
			skiff_strict_reset(qp);
	}
	skiff_engine_resume(qp);
	return state < IB_QPS_RTS ? skiff_refuse(why, -EINVAL, POST_STATE, state) : 0;
}

static noinline int qp_report_post(struct skiff_qp *qp, enum skiff_verb_id id,
				   const struct skiff_cause *why, int err)
{
	struct skiff_verb verb = { .dev = qp->dev, .qp = qp, .id = id, .why = *why };

	return skiff_verb_end(&verb, err);
}

/* For userspace this is only a doorbell: its requests count only if they come through its ring. */
static int skiff_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			   const struct ib_send_wr **bad_wr)
{
	struct skiff_qp *qp = to_skiff_qp(ibqp);
	bool user = skiff_sq_is_user(&qp->sq);
	struct skiff_cause why __uninitialized;
	int err = 0;

	/* An XRC target has no ring, and yet it is userspace that calls. */
	if (unlikely((user && wr) || qp->xrcd)) {
		err = skiff_refuse(&why, -EINVAL, NO_QUEUE);
	} else if (user && unlikely(READ_ONCE(qp->state) < IB_QPS_RTS)) {
		err = qp_refuse_doorbell(qp, &why);
	} else if (unlikely(qp->strict) && skiff_strict_is_jammed(qp->strict) &&
		   READ_ONCE(qp->state) == IB_QPS_RTS) {
		err = skiff_refuse(&why, -ENOMEM, QUEUE_FULL);
	} else {
		if (!user)
			err = skiff_sq_post(&qp->sq, ibqp, &qp->state, &wr, &why);
		skiff_engine_doorbell(qp);
	}
	if (likely(!err))
		return 0;

	*bad_wr = wr;
	return qp_report_post(qp, SKIFF_VERB_POST_SEND, &why, err);
}

static int skiff_post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
			   const struct ib_recv_wr **bad_wr)
{
	struct skiff_qp *qp = to_skiff_qp(ibqp);
	struct skiff_cause why __uninitialized;
	int err;

	if (unlikely(!qp->sink.rq || READ_ONCE(qp->state) == IB_QPS_RESET)) {
		*bad_wr = wr;
		why = qp->sink.rq ? SKIFF_CAUSE(POST_STATE, IB_QPS_RESET) : SKIFF_CAUSE(NO_QUEUE);
		return qp_report_post(qp, SKIFF_VERB_POST_RECV, &why, -EINVAL);
	}

	err = skiff_rq_post(&qp->rq, wr, bad_wr, &why);
	smp_mb(); /* pairs with skiff_qp_set_state() */
	if (unlikely(READ_ONCE(qp->state) == IB_QPS_ERR))
		skiff_engine_kick(qp);
	return unlikely(err) ? qp_report_post(qp, SKIFF_VERB_POST_RECV, &why, err) : 0;
}

static int skiff_attach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	struct skiff_qp *qp = to_skiff_qp(ibqp);
	struct skiff_verb verb = SKIFF_QP_VERB(ATTACH_MCAST, qp);

	return skiff_verb_end(&verb,
			      skiff_verb_begin(&verb) ?: skiff_mcast_attach(qp, gid, &verb.why));
}

static int skiff_detach_mcast(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	struct skiff_qp *qp = to_skiff_qp(ibqp);
	struct skiff_verb verb = SKIFF_QP_VERB(DETACH_MCAST, qp);

	verb.why = SKIFF_CAUSE(NOT_ATTACHED);
	return skiff_verb_end(&verb, skiff_mcast_detach(qp, gid));
}

const struct ib_device_ops skiff_qp_verbs = {
	.attach_mcast = skiff_attach_mcast,
	.create_qp = skiff_create_qp,
	.destroy_qp = skiff_destroy_qp,
	.detach_mcast = skiff_detach_mcast,
	.post_recv = skiff_post_recv,
	.post_send = skiff_post_send,

	INIT_RDMA_OBJ_SIZE(ib_qp, skiff_qp_handle, ibqp),
};
