// SPDX-License-Identifier: GPL-2.0
/* The QP state machine: transitions, what each state allows, flushing and draining. */
#include "harness/harness.h"

static const enum ibv_qp_type types[] = { IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD };

static const enum ibv_qp_state states[] = {
	IBV_QPS_RESET, IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS, IBV_QPS_SQD, IBV_QPS_ERR,
};

static void enter(struct qp *qp, enum ibv_qp_state state)
{
	qp_move(qp, IBV_QPS_RESET);
	qp_bring_up(qp, state < IBV_QPS_RTS ? state : IBV_QPS_RTS);
	if (state > IBV_QPS_RTS)
		qp_move(qp, state);
}

static int modify(struct qp *qp, enum ibv_qp_state state, int mask)
{
	qp->attr.qp_state = state;
	return ibv_modify_qp(qp->ibv, &qp->attr, IBV_QP_STATE | mask);
}

static bool is_legal(enum ibv_qp_state from, enum ibv_qp_state to)
{
	switch (to) {
	case IBV_QPS_RESET:
		return true;
	case IBV_QPS_INIT:
		return from == IBV_QPS_RESET || from == IBV_QPS_INIT;
	case IBV_QPS_RTR:
		return from == IBV_QPS_INIT;
	case IBV_QPS_RTS:
		return from == IBV_QPS_RTR || from == IBV_QPS_RTS || from == IBV_QPS_SQD;
	case IBV_QPS_SQD:
		return from == IBV_QPS_RTS || from == IBV_QPS_SQD;
	case IBV_QPS_ERR:
		return from != IBV_QPS_RESET;
	default:
		return false;
	}
}

static void try_transition(struct qp *qp, enum ibv_qp_state from, enum ibv_qp_state to)
{
	int mask = from < to ? qp_required_mask(qp->ibv->qp_type, to) : 0;
	bool legal = is_legal(from, to);

	trying("%s from state %d to %d", qp_type_name(qp->ibv->qp_type), from, to);
	enter(qp, from);
	wait_until(!qp_query(qp).sq_draining);
	check_eq(modify(qp, to, mask), legal ? 0 : EINVAL);
	check_eq(qp_state(qp), legal ? to : from);
}

TEST_CASE(state, transitions, LOCAL)
{
	array_for_each(type, types) {
		struct qp *qp = pair_new(&(struct qp_opts){ .type = *type });

		array_for_each(from, states) {
			array_for_each(to, states)
				try_transition(qp, *from, *to);
			try_transition(qp, *from, IBV_QPS_SQE);
		}
	}
}

TEST_CASE(state, required_attributes, LOCAL)
{
	array_for_each(type, types) {
		struct qp *qp = pair_new(&(struct qp_opts){ .type = *type });

		for (enum ibv_qp_state to = IBV_QPS_INIT; to <= IBV_QPS_RTS; to++) {
			int mask = qp_required_mask(*type, to) & ~IBV_QP_STATE;

			for (int bit = 1; bit <= mask; bit <<= 1) {
				trying("%s to state %d without %#x", qp_type_name(*type), to, bit);
				if (mask & bit)
					check_eq(modify(qp, to, mask & ~bit), EINVAL);
			}
			check_eq(qp_state(qp), to - 1);
			qp_move(qp, to);
		}
	}
}

/* @change makes the transition to @to invalid, and the refusal leaves the QP as it was. */
#define check_bad_attribute(qp, to, change)						\
	do {										\
		struct ibv_qp_attr attr = (qp)->attr;					\
											\
		trying("%s", #change);							\
		attr.qp_state = to;							\
		attr.change;								\
		check(ibv_modify_qp((qp)->ibv, &attr, qp_required_mask(IBV_QPT_RC, to)));	\
		check_eq(qp_state(qp), (to) - 1);					\
	} while (0)

TEST_CASE(state, bad_attributes, LOCAL)
{
	const struct ibv_device_attr *dev = &end_a->dev.orig_attr;
	struct qp *qp = pair_new(NULL);

	check_bad_attribute(qp, IBV_QPS_INIT, port_num = 0);
	check_bad_attribute(qp, IBV_QPS_INIT, port_num = dev->phys_port_cnt + 1);
	check_bad_attribute(qp, IBV_QPS_INIT, pkey_index = end_a->port.pkey_tbl_len);
	qp_move(qp, IBV_QPS_INIT);

	check_bad_attribute(qp, IBV_QPS_RTR, path_mtu = 0);
	check_bad_attribute(qp, IBV_QPS_RTR, path_mtu = IBV_MTU_4096 + 1);
	check_bad_attribute(qp, IBV_QPS_RTR, max_dest_rd_atomic = dev->max_qp_rd_atom + 1);
	check_bad_attribute(qp, IBV_QPS_RTR, min_rnr_timer = 32);
	if (end_is_roce(end_a)) {
		check_bad_attribute(qp, IBV_QPS_RTR, ah_attr.is_global = 0);
		check_bad_attribute(qp, IBV_QPS_RTR, ah_attr.grh.sgid_index = 255);
	}
	qp_move(qp, IBV_QPS_RTR);

	check_bad_attribute(qp, IBV_QPS_RTS, max_rd_atomic = dev->max_qp_init_rd_atom + 1);
	check_bad_attribute(qp, IBV_QPS_RTS, timeout = 32);
	check_bad_attribute(qp, IBV_QPS_RTS, retry_cnt = 8);
	check_bad_attribute(qp, IBV_QPS_RTS, rnr_retry = 8);
	qp_move(qp, IBV_QPS_RTS);

	qp_bring_up(qp->peer, IBV_QPS_RTS);
	qp_exercise(qp);
}

/* A send that was refused must not go out later, when the QP is ready. */
TEST_CASE(state, no_send_before_rts, 0)
{
	array_for_each(type, types) {
		struct qp *qp = pair_new(&(struct qp_opts){ .type = *type });
		struct op op = op_empty();
		struct ibv_send_wr wr, *bad;

		qp_bring_up(qp->peer, IBV_QPS_RTS);
		op_to_wr(qp, &op, &wr, NULL);
		for (enum ibv_qp_state next = IBV_QPS_INIT; next <= IBV_QPS_RTS; next++) {
			trying("%s in state %d", qp_type_name(*type), next - 1);
			check_eq(ibv_post_send(qp->ibv, &wr, &bad), EINVAL);
			qp_move(qp, next);
		}
		qp_sync(qp);
	}
}

TEST_CASE(state, responds_in_rtr, BASIC)
{
	array_for_each(type, types) {
		struct qp *qp = pair_new(&(struct qp_opts){ .type = *type });
		struct op early = op_fresh(qp, IBV_WR_SEND, 100);

		trying("%s", qp_type_name(*type));
		qp_bring_up(qp, IBV_QPS_RTS);
		qp_move(qp->peer, IBV_QPS_INIT);
		op_post_recv(qp, &early);
		qp_move(qp->peer, IBV_QPS_RTR);
		op_post_send(qp, &early);
		op_finish(qp, &early);
		qp_exercise(qp);
	}
}

TEST_CASE(state, error_flushes_in_order, BASIC)
{
	struct qp *qp = pair_open(NULL);
	struct op sends[20], recvs[20];

	/* The peer has no receive, so the first SEND holds up the rest. */
	array_for_each(op, sends) {
		*op = op_fresh(qp, op == sends ? IBV_WR_SEND : rc_opcodes[rnd() % 7], 100);
		op->flags = rnd() % 2 ? IBV_SEND_SIGNALED : 0;
		op_post_send(qp, op);
	}
	array_for_each(op, recvs) {
		*op = op_fresh(qp->peer, IBV_WR_SEND, 100);
		op_post_recv(qp->peer, op);
	}
	qp_move(qp, IBV_QPS_ERR);
	array_for_each(op, sends)
		check_eq(expect_wc(qp->ibv->send_cq, op->id, IBV_WC_WR_FLUSH_ERR).qp_num,
			 qp->ibv->qp_num);
	array_for_each(op, recvs)
		check_eq(expect_wc(qp->ibv->recv_cq, op->id, IBV_WC_WR_FLUSH_ERR).qp_num,
			 qp->ibv->qp_num);
	expect_no_wc(qp->ibv->send_cq);
	expect_no_wc(qp->ibv->recv_cq);
	expect_no_event(end_a);
}

/* This is how programs drain a QP. Posting the receive makes no system call. */
TEST_CASE(state, error_flushes_late_posts, LOCAL)
{
	array_for_each(type, types) {
		struct qp *qp = pair_open_type(*type);

		trying("%s", qp_type_name(*type));
		qp_move(qp, IBV_QPS_ERR);
		for (int round = 0; round < 2; round++) {
			struct op op = op_empty();

			op_post_recv(qp->peer, &op);
			expect_wc(qp->ibv->recv_cq, op.id, IBV_WC_WR_FLUSH_ERR);
			op.flags = 0;
			op_post_send(qp, &op);
			expect_wc(qp->ibv->send_cq, op.id, IBV_WC_WR_FLUSH_ERR);
			linger();
		}
	}
}

TEST_CASE(state, reset_forgets_requests, 0)
{
	struct qp *qp = pair_open(&(struct qp_opts){ .depth = 7 });

	for (int round = 0; round < 5; round++) {
		struct op send = op_fresh(qp, IBV_WR_SEND, 100);
		struct op recv = op_fresh(qp->peer, IBV_WR_SEND, 100);

		for (int i = 0; i < 5; i++) {
			op_post_send(qp, &send);
			op_post_recv(qp->peer, &recv);
		}
		qp_reconnect(qp);
		qp_exercise(qp);
		qp_exercise(qp->peer);
	}
}

TEST_CASE(state, reuse_after_error, BASIC)
{
	array_for_each(type, types) {
		struct qp *qp = pair_open_type(*type);

		trying("%s", qp_type_name(*type));
		qp_exercise(qp);
		qp_move(qp, IBV_QPS_ERR);
		qp_move(qp, IBV_QPS_RESET);
		qp_connect(qp, qp_new(end_b, &(struct qp_opts){ .type = *type }));
		qp_exercise(qp);
		qp_exercise(qp->peer);
	}
}

TEST_CASE(state, sqd_holds_new_sends, 0)
{
	array_for_each(type, types) {
		struct qp *qp = pair_open_type(*type);
		struct op held = op_fresh(qp, IBV_WR_SEND, 100);

		trying("%s", qp_type_name(*type));
		qp->attr.en_sqd_async_notify = 1;
		check_eq(modify(qp, IBV_QPS_SQD, IBV_QP_EN_SQD_ASYNC_NOTIFY), 0);
		expect_event(end_a, IBV_EVENT_SQ_DRAINED, qp->ibv);
		op_post(qp, &held);
		qp_exercise(qp->peer);
		expect_no_wc(qp->ibv->send_cq);
		expect_no_wc(qp->peer->ibv->recv_cq);
		buf_check(held.remote.at[0].buf);

		qp_move(qp, IBV_QPS_RTS);
		op_finish(qp, &held);
		expect_no_event(end_a);
	}
}

TEST_CASE(state, sqd_finishes_what_has_started, 0)
{
	struct qp *qp = pair_open(NULL);
	struct op started = op_fresh(qp, IBV_WR_RDMA_WRITE_WITH_IMM, 20 * KiB);
	struct op held = op_fresh(qp, IBV_WR_RDMA_WRITE, 100);
	struct buf *target = started.remote.at[0].buf;

	/* Only its last packet needs a receive, so the first ones show that it is under way. */
	op_post_send(qp, &started);
	op_apply(&started);
	wait_until(!memcmp(target->mem, target->model, 64));
	qp->attr.en_sqd_async_notify = 1;
	check_eq(modify(qp, IBV_QPS_SQD, IBV_QP_EN_SQD_ASYNC_NOTIFY), 0);
	op_post(qp, &held);
	linger();
	check(qp_query(qp).sq_draining);
	expect_no_event(end_a);

	op_post_recv(qp, &started);
	expect_event(end_a, IBV_EVENT_SQ_DRAINED, qp->ibv);
	op_finish(qp, &started);
	check(!qp_query(qp).sq_draining);
	bufs_check();

	qp->attr.timeout++;
	check_eq(modify(qp, IBV_QPS_SQD, IBV_QP_TIMEOUT), 0);
	check_eq(qp_query(qp).timeout, qp->attr.timeout);
	qp_move(qp, IBV_QPS_RTS);
	op_finish(qp, &held);
}

TEST_CASE(state, sqd_event_only_on_request, LOCAL)
{
	struct qp *qp = pair_open(NULL);

	qp_move(qp, IBV_QPS_SQD);
	wait_until(!qp_query(qp).sq_draining);
	linger();
	expect_no_event(end_a);
}

/* A local error stops only the send queue of an unreliable QP, and it can be restarted. */
TEST_CASE(state, sqe, 0)
{
	static const enum ibv_qp_type unreliable[] = { IBV_QPT_UC, IBV_QPT_UD };

	array_for_each(type, unreliable) {
		struct qp *qp = pair_open_type(*type);
		struct op bad = op_fresh(qp, IBV_WR_SEND, 100), next = op_empty();

		trying("%s", qp_type_name(*type));
		bad.local.at[0].lkey ^= 1;
		op_post_send(qp, &bad);
		op_post_send(qp, &next);
		expect_wc(qp->ibv->send_cq, bad.id, IBV_WC_LOC_PROT_ERR);
		expect_wc(qp->ibv->send_cq, next.id, IBV_WC_WR_FLUSH_ERR);
		check_eq(qp_state(qp), IBV_QPS_SQE);
		qp_exercise(qp->peer);

		qp_move(qp, IBV_QPS_RTS);
		qp_exercise(qp);
	}
}

TEST_CASE(state, rights_change_in_rts, 0)
{
	struct qp *qp = pair_open(NULL);
	struct op op = op_fresh(qp, IBV_WR_RDMA_WRITE, 100);

	op_run(qp, &op);
	qp->peer->attr.qp_access_flags = IBV_ACCESS_REMOTE_READ;
	check_eq(ibv_modify_qp(qp->peer->ibv, &qp->peer->attr, IBV_QP_ACCESS_FLAGS), 0);
	buf_randomize(op.local.at[0].buf, 0, 100);
	op_post(qp, &op);
	expect_wc_among(qp->ibv->send_cq, op.id,
			BIT(IBV_WC_REM_INV_REQ_ERR) | BIT(IBV_WC_REM_ACCESS_ERR));
}
