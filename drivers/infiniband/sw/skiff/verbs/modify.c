// SPDX-License-Identifier: GPL-2.0
/*
 * Changing and querying a QP's attributes. A change is checked whole, and then cannot fail.
 *
 * A query never owns the QP: anyone may list QPs, and be preempted. It holds query_lock,
 * under which the attributes change, and reads the protocol's counters as they run.
 */
#include <net/netlink.h>
#include <rdma/restrack.h>
#include <uapi/rdma/rdma_netlink.h>

#include "verbs/verbs.h"

#define MAX_TIMER_CODE	31
#define MAX_RETRIES	7

/* What a change needs that can fail to be had. Afterwards it holds what is to be freed. */
struct modify_resources {
	struct skiff_address address;
	struct skiff_rd_atomic *rd_atomics;
	struct skiff_response_slot *responses;
};

static int modify_check(struct skiff_qp *qp, const struct ib_qp_attr *attr, int mask,
			enum ib_qp_state state)
{
	u32 depth = skiff_responses_depth(skiff_responder_responses(&qp->responder));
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
			(qp->state == IB_QPS_INIT ? SKIFF_MAX_RD_ATOMIC : depth) },
		{ IB_QP_PATH_MIG_STATE, attr->path_mig_state == IB_MIG_MIGRATED },
	};
	unsigned int i;

	if (mask & ~IB_QP_ATTR_STANDARD_BITS || mask & IB_QP_ALT_PATH)
		return -EOPNOTSUPP;
	if (state > IB_QPS_ERR || !ib_modify_qp_is_ok(qp->state, state, qp->type, mask))
		return -EINVAL;
	for (i = 0; i < ARRAY_SIZE(checks); i++)
		if (mask & checks[i].bit && !checks[i].valid)
			return -EINVAL;

	/* Attributes change in SQD once it has drained. */
	if (skiff_requester_is_draining(&qp->requester) && qp->state == IB_QPS_SQD &&
	    state == IB_QPS_SQD && mask & ~IB_QP_STATE)
		return -EINVAL;
	return 0;
}

static int modify_acquire(struct skiff_qp *qp, const struct ib_qp_attr *attr, int mask,
			  struct ib_udata *udata, struct modify_resources *new)
{
	struct skiff_port *port = &qp->dev->port;

	if (mask & IB_QP_MAX_QP_RD_ATOMIC) {
		new->rd_atomics = kcalloc(roundup_pow_of_two(attr->max_rd_atomic ?: 1),
					  sizeof(*new->rd_atomics), GFP_KERNEL_ACCOUNT);
		if (!new->rd_atomics)
			return -ENOMEM;
	}
	if (mask & IB_QP_MAX_DEST_RD_ATOMIC && attr->max_dest_rd_atomic &&
	    !skiff_responses_depth(skiff_responder_responses(&qp->responder))) {
		new->responses = skiff_responses_alloc(attr->max_dest_rd_atomic);
		if (!new->responses)
			return -ENOMEM;
	}
	if (!(mask & IB_QP_AV))
		return 0;

	/* The core creates an XRC target with no udata, as if it were the kernel's. */
	return port->ops->resolve(port, &attr->ah_attr, qp->netns ?: skiff_caller_netns(udata),
				  &new->address);
}

static void modify_apply(struct skiff_qp *qp, const struct ib_qp_attr *attr, int mask,
			 struct modify_resources *new)
{
	struct skiff_qp_attr *to = &qp->attr;

	if (mask & IB_QP_ACCESS_FLAGS)
		to->access = attr->qp_access_flags;
	if (mask & IB_QP_QKEY)
		to->qkey = attr->qkey;
	if (mask & IB_QP_PKEY_INDEX)
		to->pkey_index = attr->pkey_index;
	if (mask & IB_QP_PATH_MTU)
		to->mtu_shift = ilog2(ib_mtu_enum_to_int(attr->path_mtu));
	if (mask & IB_QP_TIMEOUT)
		to->recovery.timeout = attr->timeout;
	if (mask & IB_QP_RETRY_CNT)
		to->recovery.retry_cnt = attr->retry_cnt;
	if (mask & IB_QP_RNR_RETRY)
		to->recovery.rnr_retry = attr->rnr_retry;
	if (mask & IB_QP_MAX_QP_RD_ATOMIC)
		to->recovery.max_rd_atomic = attr->max_rd_atomic;
	if (mask & IB_QP_MIN_RNR_TIMER)
		to->min_rnr_timer = attr->min_rnr_timer;
	if (mask & IB_QP_MAX_DEST_RD_ATOMIC)
		to->max_dest_rd_atomic = attr->max_dest_rd_atomic;

	if (mask & IB_QP_AV) {
		/* Kept only to be queried. The reference to the GID stays the core's. */
		to->ah = attr->ah_attr;
		to->ah.grh.sgid_attr = NULL;
		skiff_requester_connect(qp, &new->address, mask & IB_QP_DEST_QPN ?
					attr->dest_qp_num : qp->path.remote_qpn);
	}
	if (mask & IB_QP_RQ_PSN)
		skiff_responder_start(&qp->responder, attr->rq_psn);
	if (new->responses)
		skiff_responses_init(skiff_responder_responses(&qp->responder), &new->responses,
				     attr->max_dest_rd_atomic);
	if (mask & IB_QP_SQ_PSN)
		skiff_requester_start(qp, attr->sq_psn);
	if (mask & (IB_QP_TIMEOUT | IB_QP_RETRY_CNT | IB_QP_RNR_RETRY | IB_QP_MAX_QP_RD_ATOMIC))
		skiff_requester_configure(&qp->requester, &to->recovery, &new->rd_atomics);
}

static int skiff_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			   struct ib_udata *udata)
{
	struct skiff_qp_handle *handle = to_skiff_qp_handle(ibqp);
	struct skiff_qp *qp = handle->qp;
	struct modify_resources new = {};
	enum ib_qp_state state;
	int err;

	/* What was posted before this call must not find itself held back by it. */
	skiff_engine_kick(qp);

	guard(mutex)(&handle->pause_lock);
	err = modify_acquire(qp, attr, mask, udata, &new);

	skiff_engine_pause(qp);
	state = mask & IB_QP_STATE ? attr->qp_state : qp->state;
	err = modify_check(qp, attr, mask, state) ?: err;
	if (!err) {
		guard(spinlock)(&handle->query_lock);
		modify_apply(qp, attr, mask, &new);
		if (state == IB_QPS_SQD && qp->state == IB_QPS_RTS) {
			skiff_requester_drain(&qp->requester);
			qp->attr.notify_drained = mask & IB_QP_EN_SQD_ASYNC_NOTIFY &&
						  attr->en_sqd_async_notify;
		}
		if (state == IB_QPS_RESET)
			skiff_qp_reset(qp);
		else if (state == IB_QPS_ERR)
			skiff_qp_fail(qp, SKIFF_NO_EVENT);
		else
			skiff_qp_set_state(qp, state);
	}
	skiff_engine_resume(qp);

	if (!err && state == IB_QPS_RESET)
		skiff_qp_settle(qp);
	kfree(new.rd_atomics);
	kfree(new.responses);
	return err;
}

static int skiff_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			  struct ib_qp_init_attr *init)
{
	struct skiff_qp_handle *handle = to_skiff_qp_handle(ibqp);
	const struct skiff_qp *qp = handle->qp;
	const struct skiff_recovery *rec;
	enum ib_qp_state state;
	u32 rq_psn, sq_psn;
	bool draining;

	guard(spinlock_bh)(&handle->query_lock);
	if (handle->dying)
		return -EAGAIN; /* which leaves it out of a listing */

	state = READ_ONCE(qp->state);
	rec = skiff_requester_recovery(&qp->requester);
	rq_psn = data_race(skiff_responder_epsn(&qp->responder)); /* a snapshot */
	sq_psn = data_race(skiff_recovery_snd_nxt(rec)); /* likewise */
	draining = data_race(skiff_requester_is_draining(&qp->requester)); /* likewise */
	*attr = (struct ib_qp_attr) {
		.qp_state = state,
		.cur_qp_state = state,
		.path_mtu = ib_mtu_int_to_enum(skiff_qp_is_datagram(qp) ?
					       READ_ONCE(qp->dev->port.mtu) : skiff_qp_mtu(qp)),
		.path_mig_state = IB_MIG_MIGRATED,
		.qkey = qp->attr.qkey,
		.rq_psn = rq_psn & SKIFF_PSN_MASK,
		.sq_psn = sq_psn & SKIFF_PSN_MASK,
		.dest_qp_num = skiff_qp_is_datagram(qp) ? 0 : qp->path.remote_qpn,
		.qp_access_flags = qp->attr.access,
		.cap = qp->cap,
		.ah_attr = qp->attr.ah,
		.pkey_index = qp->attr.pkey_index,
		.en_sqd_async_notify = qp->attr.notify_drained,
		.sq_draining = state == IB_QPS_SQD && draining,
		.max_rd_atomic = qp->attr.recovery.max_rd_atomic,
		.max_dest_rd_atomic = qp->attr.max_dest_rd_atomic,
		.min_rnr_timer = qp->attr.min_rnr_timer,
		.port_num = SKIFF_PORT_NUM,
		.timeout = qp->attr.recovery.timeout,
		.retry_cnt = qp->attr.recovery.retry_cnt,
		.rnr_retry = qp->attr.recovery.rnr_retry,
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

/* The core shows the next PSN to send, and the next that is expected. Returns true if full. */
static bool query_put_details(struct sk_buff *msg, struct skiff_qp *qp)
{
	const struct skiff_recovery *rec = skiff_requester_recovery(&qp->requester);
	const struct skiff_cc *cc = skiff_recovery_cc(rec);
	const struct rdma_ah_attr *ah = &qp->attr.ah;
	u32 snd_una = skiff_recovery_snd_una(rec);
	int in_flight = skiff_recovery_snd_nxt(rec) - snd_una;

	if (rdma_nl_put_driver_u64(msg, "tx_packets", qp->stats.tx_packets) ||
	    rdma_nl_put_driver_u64(msg, "tx_bytes", qp->stats.tx_bytes) ||
	    rdma_nl_put_driver_u64(msg, "rx_packets", qp->stats.rx_packets) ||
	    rdma_nl_put_driver_u64(msg, "rx_bytes", qp->stats.rx_bytes) ||
	    rdma_nl_put_driver_u64(msg, "limit_kbps",
				   skiff_limiter_kbits(skiff_output_limiter(&qp->output))))
		return true;
	if (rdma_ah_get_ah_flags(ah) & IB_AH_GRH &&
	    rdma_nl_put_driver_u32(msg, "gid_index", rdma_ah_read_grh(ah)->sgid_index))
		return true;
	return qp->reliable &&
	       (rdma_nl_put_driver_u32(msg, "unacked_psn", snd_una & SKIFF_PSN_MASK) ||
		rdma_nl_put_driver_u32(msg, "in_flight", clamp(in_flight, 0, SKIFF_MAX_CWND)) ||
		rdma_nl_put_driver_u32(msg, "window", skiff_cc_cwnd(cc)) ||
		rdma_nl_put_driver_u32(msg, "rtt_ns", skiff_rtt_srtt(skiff_recovery_rtt(rec))) ||
		rdma_nl_put_driver_u64(msg, "retransmits",
				       skiff_requester_retransmits(&qp->requester)));
}

/* What "rdma resource show qp -dd" adds to the core's account of a QP. Any user may ask. */
static int skiff_fill_res_qp_entry(struct sk_buff *msg, struct ib_qp *ibqp)
{
	struct skiff_qp_handle *handle = to_skiff_qp_handle(ibqp);
	struct nlattr *nest;

	guard(spinlock_bh)(&handle->query_lock);
	if (handle->dying)
		return -EAGAIN;

	nest = nla_nest_start_noflag(msg, RDMA_NLDEV_ATTR_DRIVER);
	/* The figures are statistics, and need not be of one moment. */
	if (!nest || data_race(query_put_details(msg, handle->qp))) {
		nla_nest_cancel(msg, nest);
		return -EMSGSIZE;
	}
	nla_nest_end(msg, nest);
	return 0;
}

const struct ib_device_ops skiff_modify_verbs = {
	.fill_res_qp_entry = skiff_fill_res_qp_entry,
	.modify_qp = skiff_modify_qp,
	.query_qp = skiff_query_qp,
};
