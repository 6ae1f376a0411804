// SPDX-License-Identifier: GPL-2.0
/* A QP's attributes and states. A change is checked whole, and then cannot fail. */
#include "transport/complete.h"
#include "transport/engine.h"
#include "transport/requester.h"
#include "verbs/verbs.h"
#include "wire/header.h"
#include "wire/psn.h"

#define MAX_TIMER_CODE	31
#define MAX_RETRIES	7

/* What a change needs that can fail to be had. */
struct resources {
	struct skiff_address address;
	struct skiff_fetch *fetches;
	struct skiff_reply *replies;
	struct skiff_result *results;
};

static u32 ring_size(u8 depth)
{
	return roundup_pow_of_two(max_t(u8, depth, 1));
}

static bool values_are_valid(const struct skiff_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	const struct {
		int bit;
		bool valid;
	} checks[] = {
		{ IB_QP_CUR_STATE, attr->cur_qp_state == qp->state },
		{ IB_QP_PORT, attr->port_num == SKIFF_PORT_NUM },
		{ IB_QP_PKEY_INDEX, attr->pkey_index < qp->dev->port.pkey_count },
		{ IB_QP_PATH_MTU, attr->path_mtu >= IB_MTU_256 && attr->path_mtu <= IB_MTU_4096 },
		{ IB_QP_DEST_QPN, attr->dest_qp_num <= SKIFF_QPN_MASK },
		{ IB_QP_TIMEOUT, attr->timeout <= MAX_TIMER_CODE },
		{ IB_QP_MIN_RNR_TIMER, attr->min_rnr_timer <= MAX_TIMER_CODE },
		{ IB_QP_RETRY_CNT, attr->retry_cnt <= MAX_RETRIES },
		{ IB_QP_RNR_RETRY, attr->rnr_retry <= MAX_RETRIES },
		{ IB_QP_MAX_QP_RD_ATOMIC, attr->max_rd_atomic <= SKIFF_MAX_RD_ATOMIC },
		/* A responder that is at work cannot be given a longer queue. */
		{ IB_QP_MAX_DEST_RD_ATOMIC, attr->max_dest_rd_atomic <=
			(qp->state == IB_QPS_INIT ? SKIFF_MAX_RD_ATOMIC : qp->resp.depth) },
		{ IB_QP_PATH_MIG_STATE, attr->path_mig_state == IB_MIG_MIGRATED },
	};
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(checks); i++)
		if (mask & checks[i].bit && !checks[i].valid)
			return false;
	return true;
}

static int check(const struct skiff_qp *qp, const struct ib_qp_attr *attr, int mask,
		 enum ib_qp_state state)
{
	if (mask & ~IB_QP_ATTR_STANDARD_BITS || mask & IB_QP_ALT_PATH)
		return -EOPNOTSUPP;
	if (state > IB_QPS_ERR || !ib_modify_qp_is_ok(qp->state, state, qp->type, mask) ||
	    !values_are_valid(qp, attr, mask))
		return -EINVAL;

	/* Attributes change in SQD once it has drained. */
	if (qp->req.draining && qp->state == IB_QPS_SQD && state == IB_QPS_SQD &&
	    mask & ~IB_QP_STATE)
		return -EINVAL;
	return 0;
}

static int acquire(struct skiff_qp *qp, const struct ib_qp_attr *attr, int mask,
		   struct resources *new)
{
	struct skiff_port *port = &qp->dev->port;
	u32 count;

	if (mask & IB_QP_MAX_QP_RD_ATOMIC) {
		count = ring_size(attr->max_rd_atomic);
		new->fetches = kcalloc(count, sizeof(*new->fetches), GFP_KERNEL_ACCOUNT);
		if (!new->fetches)
			return -ENOMEM;
	}
	if (mask & IB_QP_MAX_DEST_RD_ATOMIC && attr->max_dest_rd_atomic && !qp->resp.depth) {
		count = ring_size(attr->max_dest_rd_atomic);
		new->replies = kcalloc(count, sizeof(*new->replies), GFP_KERNEL_ACCOUNT);
		new->results = kcalloc(count, sizeof(*new->results), GFP_KERNEL_ACCOUNT);
		if (!new->replies || !new->results)
			return -ENOMEM;
	}
	if (!(mask & IB_QP_AV))
		return 0;
	return port->ops->resolve(port, &attr->ah_attr, qp->netns, &new->address);
}

static void set_values(struct skiff_qp_attr *to, const struct ib_qp_attr *attr, int mask)
{
	if (mask & IB_QP_ACCESS_FLAGS)
		to->access = attr->qp_access_flags;
	if (mask & IB_QP_QKEY)
		to->qkey = attr->qkey;
	if (mask & IB_QP_PKEY_INDEX)
		to->pkey_index = attr->pkey_index;
	if (mask & IB_QP_PATH_MTU)
		to->mtu_shift = ilog2(ib_mtu_enum_to_int(attr->path_mtu));
	if (mask & IB_QP_TIMEOUT)
		to->timeout = attr->timeout;
	if (mask & IB_QP_RETRY_CNT)
		to->retry_count = attr->retry_cnt;
	if (mask & IB_QP_RNR_RETRY)
		to->rnr_retry = attr->rnr_retry;
	if (mask & IB_QP_MIN_RNR_TIMER)
		to->min_rnr_timer = attr->min_rnr_timer;
	if (mask & IB_QP_MAX_QP_RD_ATOMIC)
		to->max_rd_atomic = attr->max_rd_atomic;
	if (mask & IB_QP_MAX_DEST_RD_ATOMIC)
		to->max_dest_rd_atomic = attr->max_dest_rd_atomic;
	if (mask & IB_QP_AV) {
		/* Kept only to be queried. The reference to the GID stays the core's. */
		to->ah = attr->ah_attr;
		to->ah.grh.sgid_attr = NULL;
	}
}

/* Leaves in @new what is to be freed. */
static void apply(struct skiff_qp *qp, const struct ib_qp_attr *attr, int mask,
		  struct resources *new)
{
	set_values(&qp->attr, attr, mask);
	if (new->fetches) {
		swap(qp->req.fetches, new->fetches);
		qp->req.fetch_mask = ring_size(attr->max_rd_atomic) - 1;
	}
	if (new->replies) {
		swap(qp->resp.replies, new->replies);
		swap(qp->resp.results, new->results);
		qp->resp.depth = ring_size(attr->max_dest_rd_atomic);
	}
	if (mask & IB_QP_AV)
		skiff_qp_connect(qp, &new->address,
				 mask & IB_QP_DEST_QPN ? attr->dest_qp_num : qp->path.remote_qpn);
	if (mask & IB_QP_RQ_PSN)
		qp->resp.psn = attr->rq_psn;
	if (mask & IB_QP_SQ_PSN)
		skiff_requester_start(qp, attr->sq_psn);
	if (mask & IB_QP_RETRY_CNT)
		qp->req.retries = attr->retry_cnt;
	if (mask & IB_QP_RNR_RETRY)
		qp->req.rnr_retries = attr->rnr_retry;
}

static void enter(struct skiff_qp *qp, enum ib_qp_state state, bool notify_drained)
{
	if (state == IB_QPS_RESET)
		return skiff_qp_reset(qp);
	if (state == IB_QPS_ERR)
		return skiff_qp_fail(qp, SKIFF_NO_EVENT);

	if (state == IB_QPS_SQD && qp->state == IB_QPS_RTS) {
		qp->req.draining = true;
		qp->attr.notify_drained = notify_drained;
	}
	skiff_qp_set_state(qp, state);
}

static int modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
{
	struct skiff_qp *qp = to_skiff_qp(ibqp);
	struct resources new = {};
	enum ib_qp_state state;
	int err;

	/* What was posted before this call must not find itself held back by it. */
	skiff_engine_hurry(qp);

	guard(mutex)(&qp->pause_lock);
	err = acquire(qp, attr, mask, &new);

	skiff_engine_pause(qp);
	state = mask & IB_QP_STATE ? attr->qp_state : qp->state;
	err = check(qp, attr, mask, state) ?: err;
	if (!err) {
		guard(spinlock)(&to_skiff_qp_handle(ibqp)->query_lock);
		apply(qp, attr, mask, &new);
		enter(qp, state, mask & IB_QP_EN_SQD_ASYNC_NOTIFY && attr->en_sqd_async_notify);
	}
	skiff_engine_resume(qp);

	if (!err && state == IB_QPS_RESET)
		skiff_qp_settle(qp);
	kfree(new.fetches);
	kfree(new.replies);
	kfree(new.results);
	return err;
}

static int query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		    struct ib_qp_init_attr *init)
{
	struct skiff_qp_handle *handle = to_skiff_qp_handle(ibqp);
	const struct skiff_qp *qp = handle->qp;
	enum ib_qp_state state;

	guard(spinlock_bh)(&handle->query_lock);
	if (handle->dying)
		return -EAGAIN; /* which leaves it out of a listing */

	state = READ_ONCE(qp->state);
	*attr = (struct ib_qp_attr) {
		.qp_state = state,
		.cur_qp_state = state,
		.path_mtu = ib_mtu_int_to_enum(skiff_qp_is_datagram(qp) ?
					       READ_ONCE(qp->dev->port.mtu) : skiff_qp_mtu(qp)),
		.path_mig_state = IB_MIG_MIGRATED,
		.qkey = qp->attr.qkey,
		.rq_psn = data_race(qp->resp.psn) & SKIFF_PSN_MASK,
		.sq_psn = data_race(qp->req.next) & SKIFF_PSN_MASK,
		.dest_qp_num = skiff_qp_is_datagram(qp) ? 0 : qp->path.remote_qpn,
		.qp_access_flags = qp->attr.access,
		.cap = qp->cap,
		.ah_attr = qp->attr.ah,
		.pkey_index = qp->attr.pkey_index,
		.en_sqd_async_notify = qp->attr.notify_drained,
		.sq_draining = data_race(qp->req.draining) && state == IB_QPS_SQD,
		.max_rd_atomic = qp->attr.max_rd_atomic,
		.max_dest_rd_atomic = qp->attr.max_dest_rd_atomic,
		.min_rnr_timer = qp->attr.min_rnr_timer,
		.port_num = SKIFF_PORT_NUM,
		.timeout = qp->attr.timeout,
		.retry_cnt = qp->attr.retry_count,
		.rnr_retry = qp->attr.rnr_retry,
	};

	*init = (struct ib_qp_init_attr) {
		.event_handler = ibqp->event_handler,
		.qp_context = ibqp->qp_context,
		.send_cq = ibqp->send_cq,
		.recv_cq = ibqp->recv_cq,
		.srq = ibqp->srq,
		.cap = qp->cap,
		.sq_sig_type = qp->signal_all ? IB_SIGNAL_ALL_WR : IB_SIGNAL_REQ_WR,
		.qp_type = qp->type,
		.port_num = SKIFF_PORT_NUM,
	};
	return 0;
}

const struct ib_device_ops skiff_modify_verbs = {
	.modify_qp = modify_qp,
	.query_qp = query_qp,
};
