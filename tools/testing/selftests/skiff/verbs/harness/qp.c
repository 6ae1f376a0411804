// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>

#include "harness.h"

#define ACK_TIMEOUT_1S		18
#define RNR_TIMER_640US		12
#define RD_ATOMIC		16

struct ibv_cq *cq_new(struct end *end, int entries)
{
	return must(ibv_create_cq(end->ctx, entries, NULL, NULL, 0));
}

struct qp *qp_adopt(struct end *end, struct ibv_qp *ibv)
{
	struct qp *qp = must(calloc(1, sizeof(*qp)));

	qp->end = end;
	qp->ibv = ibv;
	qp->attr = (struct ibv_qp_attr){
		.port_num = PORT,
		.qp_access_flags = ACCESS_REMOTE,
		.qkey = QKEY,
		.path_mtu = ends_mtu(),
		.sq_psn = rnd() & PSN_MASK,
		.max_rd_atomic = RD_ATOMIC,
		.max_dest_rd_atomic = RD_ATOMIC,
		.min_rnr_timer = RNR_TIMER_640US,
		.timeout = ACK_TIMEOUT_1S,
		.retry_cnt = 7,
		.rnr_retry = RETRY_FOREVER,
	};
	if (ibv->qp_type == IBV_QPT_UD)
		qp->grh = must(ibv_reg_mr(ibv->srq ? ibv->srq->pd : ibv->pd,
					  must(calloc(1, GRH_LEN)), GRH_LEN,
					  IBV_ACCESS_LOCAL_WRITE));
	return qp;
}

struct qp *qp_new(struct end *end, const struct qp_opts *opts)
{
	const struct qp_opts o = opts ? *opts : (struct qp_opts){};
	unsigned int depth = o.depth ?: 64, sges = o.sges ?: 4;
	struct ibv_qp_init_attr_ex init = {
		.qp_type = o.type ?: IBV_QPT_RC,
		.send_cq = o.send_cq ?: cq_new(end, 2 * depth),
		.recv_cq = o.recv_cq ?: cq_new(end, 2 * depth),
		.srq = o.srq,
		.cap = {
			.max_send_wr = depth,
			.max_recv_wr = depth,
			.max_send_sge = sges,
			.max_recv_sge = sges,
			.max_inline_data = o.max_inline ?: 64,
		},
		.sq_sig_all = o.signal_all,
		.comp_mask = IBV_QP_INIT_ATTR_PD,
		.pd = o.pd ?: end->pd,
		.send_ops_flags = o.send_ops,
	};
	struct qp *qp;

	if (o.send_ops)
		init.comp_mask |= IBV_QP_INIT_ATTR_SEND_OPS_FLAGS;
	qp = qp_adopt(end, must(ibv_create_qp_ex(end->ctx, &init)));
	qp->cap = init.cap;
	if (o.send_ops)
		qp->ex = must(ibv_qp_to_qp_ex(qp->ibv));
	return qp;
}

void qp_destroy(struct qp *qp)
{
	check_ok(ibv_destroy_qp(qp->ibv));
	if (qp->ah)
		check_ok(ibv_destroy_ah(qp->ah));
	if (qp->grh) {
		void *mem = qp->grh->addr;

		check_ok(ibv_dereg_mr(qp->grh));
		free(mem);
	}
	if (qp->peer && qp->peer->peer == qp)
		qp->peer->peer = NULL;
	free(qp);
}

static void aim_at(struct qp *qp, struct qp *peer)
{
	qp->peer = peer;
	qp->attr.ah_attr = end_path(qp->end, peer->end);
	qp->attr.dest_qp_num = peer->ibv->qp_num;
	qp->attr.rq_psn = peer->attr.sq_psn;
	if (qp->ibv->qp_type != IBV_QPT_UD)
		return;
	if (qp->ah)
		check_ok(ibv_destroy_ah(qp->ah));
	qp->ah = must(ibv_create_ah(qp->ibv->pd, &qp->attr.ah_attr));
}

void qp_introduce(struct qp *qp, struct qp *peer)
{
	aim_at(qp, peer);
	aim_at(peer, qp);
}

int qp_required_mask(enum ibv_qp_type type, enum ibv_qp_state state)
{
	bool rc = type == IBV_QPT_RC, ud = type == IBV_QPT_UD;
	int mask = IBV_QP_STATE;

	if (state == IBV_QPS_INIT)
		mask |= IBV_QP_PKEY_INDEX | IBV_QP_PORT | (ud ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
	if (state == IBV_QPS_RTR && !ud)
		mask |= IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	if (state == IBV_QPS_RTR && (rc || type == IBV_QPT_XRC_RECV))
		mask |= IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER;
	if (state == IBV_QPS_RTS)
		mask |= IBV_QP_SQ_PSN;
	if (state == IBV_QPS_RTS && type == IBV_QPT_XRC_RECV)
		mask |= IBV_QP_TIMEOUT;
	if (state == IBV_QPS_RTS && (rc || type == IBV_QPT_XRC_SEND))
		mask |= IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			IBV_QP_MAX_QP_RD_ATOMIC;
	return mask;
}

void qp_move(struct qp *qp, enum ibv_qp_state state)
{
	int mask = qp_required_mask(qp->ibv->qp_type, state);
	int error;

	if (state == IBV_QPS_RTS && qp->ibv->state != IBV_QPS_RTR)
		mask = IBV_QP_STATE;
	qp->attr.qp_state = state;
	error = ibv_modify_qp(qp->ibv, &qp->attr, mask);
	if (error)
		fail("%s QP from state %d to %d: %s", qp_type_name(qp->ibv->qp_type),
		     qp->ibv->state, state, strerror(error));
}

void qp_bring_up(struct qp *qp, enum ibv_qp_state state)
{
	for (enum ibv_qp_state next = IBV_QPS_INIT; next <= state; next++)
		qp_move(qp, next);
}

void qp_connect(struct qp *qp, struct qp *peer)
{
	qp_introduce(qp, peer);
	qp_bring_up(qp, IBV_QPS_RTS);
	if (peer != qp)
		qp_bring_up(peer, IBV_QPS_RTS);
}

static void reset(struct qp *qp)
{
	qp_move(qp, IBV_QPS_RESET);
	/* Behind every old packet, which would otherwise pass for an early one. */
	qp->attr.sq_psn = (qp->attr.sq_psn + (1 << 22)) & PSN_MASK;
}

void qp_reconnect(struct qp *qp)
{
	reset(qp);
	reset(qp->peer);
	qp_connect(qp, qp->peer);
}

struct qp *pair_new(const struct qp_opts *opts)
{
	struct qp *qp = qp_new(end_a, opts);

	qp_introduce(qp, qp_new(end_b, opts));
	return qp;
}

struct qp *pair_open(const struct qp_opts *opts)
{
	struct qp *qp = qp_new(end_a, opts);

	qp_connect(qp, qp_new(end_b, opts));
	return qp;
}

struct qp *pair_open_type(enum ibv_qp_type type)
{
	return pair_open(&(struct qp_opts){ .type = type });
}

struct ibv_qp_attr qp_query(struct qp *qp)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	/* Every attribute up to IBV_QP_DEST_QPN. */
	check_ok(ibv_query_qp(qp->ibv, &attr, 2 * IBV_QP_DEST_QPN - 1, &init));
	return attr;
}

enum ibv_qp_state qp_state(struct qp *qp)
{
	return qp_query(qp).qp_state;
}

const char *qp_type_name(enum ibv_qp_type type)
{
	if (type == IBV_QPT_XRC_SEND || type == IBV_QPT_XRC_RECV)
		return "XRC";
	return type == IBV_QPT_RC ? "RC" : type == IBV_QPT_UC ? "UC" : "UD";
}

static bool poll_one(struct ibv_cq *cq, struct ibv_wc *wc)
{
	int n = ibv_poll_cq(cq, 1, wc);

	check(n >= 0);
	return n;
}

struct ibv_wc next_wc(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	wait_until(poll_one(cq, &wc));
	return wc;
}

struct ibv_wc expect_wc_among(struct ibv_cq *cq, uint64_t wr_id, unsigned int statuses)
{
	struct ibv_wc wc = next_wc(cq);

	if (wc.wr_id != wr_id || !(BIT(wc.status) & statuses))
		fail("request %#" PRIx64 " completed with '%s', expected %#" PRIx64 " with '%s'",
		     wc.wr_id, ibv_wc_status_str(wc.status), wr_id,
		     ibv_wc_status_str(ffs(statuses) - 1));
	return wc;
}

struct ibv_wc expect_wc(struct ibv_cq *cq, uint64_t wr_id, enum ibv_wc_status status)
{
	return expect_wc_among(cq, wr_id, BIT(status));
}

void expect_no_wc(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	if (poll_one(cq, &wc))
		fail("request %#" PRIx64 " completed unexpectedly, with '%s'", wc.wr_id,
		     ibv_wc_status_str(wc.status));
}
