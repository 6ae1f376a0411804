// SPDX-License-Identifier: GPL-2.0
/*
 * Changing and querying a QP's attributes. A change is checked whole, and then cannot fail.
 *
 * A query never owns the QP: anyone may list QPs, and be preempted. It holds query_lock,
 * under which the attributes change, and reads the protocol's counters as they run.
 */
#include <linux/inet.h>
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
	u8 rd_resources;
};

/* The attributes that a move to each state needs, on one type of QP or another (IBA 11.2.4.2). */
static const int modify_candidates[IB_QPS_ERR + 1] = {
	[IB_QPS_INIT] = IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_ACCESS_FLAGS | IB_QP_QKEY,
	[IB_QPS_RTR] = IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN |
		       IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER,
	[IB_QPS_RTS] = IB_QP_SQ_PSN | IB_QP_TIMEOUT | IB_QP_RETRY_CNT | IB_QP_RNR_RETRY |
		       IB_QP_MAX_QP_RD_ATOMIC,
};

/* The core says only yes or no. The least mask that it accepts is the one that it requires. */
static struct skiff_cause modify_explain_mask(const struct skiff_qp *qp, enum ib_qp_state state,
					      u32 mask)
{
	u32 required = 0, extra = 0, candidates;

	if ((u32)state > IB_QPS_ERR)
		return SKIFF_CAUSE(TRANSITION, qp->state, (u32)state);

	candidates = modify_candidates[state];
	while (!ib_modify_qp_is_ok(qp->state, state, qp->type, required)) {
		required = (required - candidates) & candidates;
		if (!required)
			return SKIFF_CAUSE(TRANSITION, qp->state, state);
	}
	if (required & ~mask)
		return SKIFF_CAUSE(MASK_MISSING, required & ~mask);

	for (u32 bit = 1; bit; bit <<= 1)
		if (mask & bit && !ib_modify_qp_is_ok(qp->state, state, qp->type, required | bit))
			extra |= bit;
	return SKIFF_CAUSE(MASK_EXTRA, extra, qp->type);
}

static int modify_check(struct skiff_qp *qp, const struct ib_qp_attr *attr, int mask,
			enum ib_qp_state state, struct skiff_cause *why)
{
	u32 depth = skiff_responses_depth(skiff_responder_responses(&qp->responder));
	u32 unsupported = mask & (~IB_QP_ATTR_STANDARD_BITS | IB_QP_ALT_PATH);
	u32 active_mtu = READ_ONCE(qp->dev->port.mtu);
	const struct {
		u32 bit;
		u32 value;
		u32 least;
		u32 most;
	} ranges[] = {
		{ IB_QP_CUR_STATE, attr->cur_qp_state, qp->state, qp->state },
		{ IB_QP_PORT, attr->port_num, SKIFF_PORT_NUM, SKIFF_PORT_NUM },
		{ IB_QP_PKEY_INDEX, attr->pkey_index, 0, qp->dev->port.pkey_count - 1 },
		{ IB_QP_PATH_MTU, attr->path_mtu, IB_MTU_256, IB_MTU_4096 },
		{ IB_QP_DEST_QPN, attr->dest_qp_num, 0, SKIFF_QPN_MASK },
		{ IB_QP_TIMEOUT, attr->timeout, 0, MAX_TIMER_CODE },
		{ IB_QP_MIN_RNR_TIMER, attr->min_rnr_timer, 0, MAX_TIMER_CODE },
		{ IB_QP_RETRY_CNT, attr->retry_cnt, 0, MAX_RETRIES },
		{ IB_QP_RNR_RETRY, attr->rnr_retry, 0, MAX_RETRIES },
		{ IB_QP_MAX_QP_RD_ATOMIC, attr->max_rd_atomic, 0,
		  skiff_limit(qp->dev, SKIFF_LIMIT_QP_INIT_RD_ATOM) },
		/* A responder that is at work cannot be given a longer queue. */
		{ IB_QP_MAX_DEST_RD_ATOMIC, attr->max_dest_rd_atomic, 0,
		  qp->state == IB_QPS_INIT ? skiff_limit(qp->dev, SKIFF_LIMIT_QP_RD_ATOM) : depth },
		{ IB_QP_PATH_MIG_STATE, attr->path_mig_state, IB_MIG_MIGRATED, IB_MIG_MIGRATED },
	};
	unsigned int i;

	if (unsupported)
		return skiff_refuse(why, -EOPNOTSUPP, MASK_UNSUPPORTED, unsupported);
	if ((u32)state > IB_QPS_ERR || !ib_modify_qp_is_ok(qp->state, state, qp->type, mask)) {
		*why = modify_explain_mask(qp, state, mask);
		return -EINVAL;
	}
	for (i = 0; i < ARRAY_SIZE(ranges); i++)
		if (mask & ranges[i].bit &&
		    (ranges[i].value < ranges[i].least || ranges[i].value > ranges[i].most))
			return skiff_refuse(why, -EINVAL, ATTRIBUTE, ranges[i].bit, ranges[i].value,
					    ranges[i].least, ranges[i].most);

	if (qp->strict && mask & IB_QP_PATH_MTU && ib_mtu_enum_to_int(attr->path_mtu) > active_mtu)
		return skiff_refuse(why, -EINVAL, STRICT_MTU, ib_mtu_enum_to_int(attr->path_mtu),
				    active_mtu);

	/* Attributes change in SQD once it has drained. */
	if (skiff_requester_is_draining(&qp->requester) && qp->state == IB_QPS_SQD &&
	    state == IB_QPS_SQD && mask & ~IB_QP_STATE)
		return skiff_refuse(why, -EINVAL, DRAINING);
	return 0;
}

static int modify_acquire(struct skiff_qp *qp, const struct ib_qp_attr *attr, int mask,
			  struct ib_udata *udata, struct modify_resources *new,
			  struct skiff_cause *why)
{
	struct skiff_port *port = &qp->dev->port;
	int err;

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
		if (skiff_quota_take(qp->dev, SKIFF_LIMIT_RES_RD_ATOM, attr->max_dest_rd_atomic))
			return -EDQUOT;
		new->rd_resources = attr->max_dest_rd_atomic;
	}
	if (!(mask & IB_QP_AV))
		return 0;

	/* The core creates an XRC target with no udata, as if it were the kernel's. */
	err = port->ops->resolve(port, &attr->ah_attr, qp->netns ?: skiff_caller_netns(udata),
				 &new->address, why);
	return err || !port->ops->prepare ? err : port->ops->prepare(port, &new->address);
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
	if (new->responses) {
		skiff_responses_init(skiff_responder_responses(&qp->responder), &new->responses,
				     attr->max_dest_rd_atomic);
		swap(to->rd_resources, new->rd_resources);
	}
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
	struct skiff_verb verb = SKIFF_QP_VERB(MODIFY_QP, qp);
	struct modify_resources new = {};
	enum ib_qp_state state;
	int err;

	/* What was posted before this call must not find itself held back by it. */
	skiff_engine_kick(qp);

	guard(mutex)(&handle->pause_lock);
	verb.state = mask & IB_QP_STATE ? attr->qp_state : READ_ONCE(qp->state);
	err = skiff_verb_begin(&verb) ?: modify_acquire(qp, attr, mask, udata, &new, &verb.why);

	skiff_engine_pause(qp);
	state = mask & IB_QP_STATE ? attr->qp_state : qp->state;
	err = modify_check(qp, attr, mask, state, &verb.why) ?: err;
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
	skiff_quota_return(qp->dev, SKIFF_LIMIT_RES_RD_ATOM, new.rd_resources);
	return skiff_verb_end(&verb, err);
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

/* What modify_qp has set. Returns true if the message is full. */
static bool query_put_connection(struct sk_buff *msg, const struct skiff_qp *qp)
{
	const struct skiff_address *address = &qp->path.address;
	const struct skiff_qp_attr *attr = &qp->attr;
	char peer[INET6_ADDRSTRLEN];

	if (qp->strict && rdma_nl_put_driver_u32(msg, "strict", 1))
		return true;
	if (skiff_qp_is_datagram(qp) || !qp->path.remote_qpn)
		return false;

	if (ipv6_addr_v4mapped(&address->dest))
		snprintf(peer, sizeof(peer), "%pI4", &address->dest.s6_addr32[3]);
	else
		snprintf(peer, sizeof(peer), "%pI6c", &address->dest);
	if ((address->global && rdma_nl_put_driver_string(msg, "peer", peer)) ||
	    (address->dlid && rdma_nl_put_driver_u32(msg, "peer_lid", address->dlid)) ||
	    rdma_nl_put_driver_u32(msg, "path_mtu", skiff_qp_mtu(qp)) ||
	    skiff_put_access(msg, attr->access))
		return true;
	return qp->reliable &&
	       (rdma_nl_put_driver_u32(msg, "timeout", attr->recovery.timeout) ||
		rdma_nl_put_driver_u32(msg, "retry_cnt", attr->recovery.retry_cnt) ||
		rdma_nl_put_driver_u32(msg, "rnr_retry", attr->recovery.rnr_retry) ||
		rdma_nl_put_driver_u32(msg, "min_rnr_timer", attr->min_rnr_timer) ||
		rdma_nl_put_driver_u32(msg, "max_rd_atomic", attr->recovery.max_rd_atomic) ||
		rdma_nl_put_driver_u32(msg, "max_dest_rd_atomic", attr->max_dest_rd_atomic));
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
	if (!nest || query_put_connection(msg, handle->qp) ||
	    /* The figures are statistics, and need not be of one moment. */
	    data_race(query_put_details(msg, handle->qp))) {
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
