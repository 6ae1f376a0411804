// SPDX-License-Identifier: GPL-2.0
#include "harness.h"

#define ATOMIC_LEN sizeof(uint64_t)

enum {
	OP_SEND		= 1 << 0,
	OP_IMM		= 1 << 1,
	OP_FETCH	= 1 << 2,
	OP_ATOMIC	= 1 << 3,
	OP_UC		= 1 << 4,
	OP_UD		= 1 << 5,
};

static const struct {
	const char *name;
	enum ibv_wc_opcode completion;
	unsigned int is;
} opcodes[] = {
	[IBV_WR_SEND]			= { "SEND", IBV_WC_SEND, OP_SEND | OP_UC | OP_UD },
	[IBV_WR_SEND_WITH_IMM]		= { "SEND with immediate", IBV_WC_SEND,
					    OP_SEND | OP_IMM | OP_UC | OP_UD },
	[IBV_WR_SEND_WITH_INV]		= { "SEND with invalidate", IBV_WC_SEND, OP_SEND },
	[IBV_WR_RDMA_WRITE]		= { "WRITE", IBV_WC_RDMA_WRITE, OP_UC },
	[IBV_WR_RDMA_WRITE_WITH_IMM]	= { "WRITE with immediate", IBV_WC_RDMA_WRITE,
					    OP_IMM | OP_UC },
	[IBV_WR_RDMA_READ]		= { "READ", IBV_WC_RDMA_READ, OP_FETCH },
	[IBV_WR_ATOMIC_CMP_AND_SWP]	= { "compare and swap", IBV_WC_COMP_SWAP,
					    OP_FETCH | OP_ATOMIC },
	[IBV_WR_ATOMIC_FETCH_AND_ADD]	= { "fetch and add", IBV_WC_FETCH_ADD,
					    OP_FETCH | OP_ATOMIC },
};

const enum ibv_wr_opcode transfer_opcodes[] = {
	IBV_WR_SEND, IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM,
	IBV_WR_RDMA_READ,
};

const enum ibv_wr_opcode rc_opcodes[] = {
	IBV_WR_SEND, IBV_WR_SEND_WITH_IMM, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM,
	IBV_WR_RDMA_READ, IBV_WR_ATOMIC_CMP_AND_SWP, IBV_WR_ATOMIC_FETCH_AND_ADD,
};

const char *opcode_name(enum ibv_wr_opcode opcode)
{
	return opcodes[opcode].name;
}

bool opcode_is_send(enum ibv_wr_opcode opcode)
{
	return opcodes[opcode].is & OP_SEND;
}

bool opcode_is_atomic(enum ibv_wr_opcode opcode)
{
	return opcodes[opcode].is & OP_ATOMIC;
}

bool opcode_fetches(enum ibv_wr_opcode opcode)
{
	return opcodes[opcode].is & OP_FETCH;
}

bool opcode_needs_recv(enum ibv_wr_opcode opcode)
{
	return opcodes[opcode].is & (OP_SEND | OP_IMM);
}

bool opcode_allowed(enum ibv_wr_opcode opcode, enum ibv_qp_type type)
{
	return type == IBV_QPT_RC || type == IBV_QPT_XRC_SEND ||
	       opcodes[opcode].is & (type == IBV_QPT_UC ? OP_UC : OP_UD);
}

void spans_add(struct spans *spans, struct buf *buf, size_t off, size_t len)
{
	check(spans->n < SPANS_MAX);
	spans->at[spans->n++] = (struct span){ buf, off, len, buf->lkey };
}

size_t spans_len(const struct spans *spans)
{
	size_t len = 0;

	for (int i = 0; i < spans->n; i++)
		len += spans->at[i].len;
	return len;
}

static int spans_to_sges(const struct spans *spans, struct ibv_sge *sges)
{
	for (int i = 0; i < spans->n; i++) {
		const struct span *span = &spans->at[i];

		sges[i] = (struct ibv_sge){ span->buf->iova + span->off, span->len, span->lkey };
	}
	return spans->n;
}

static uint8_t *span_model(const struct span *span)
{
	return span->buf->model + span->off;
}

/* Copies between the models, until either list ends. */
static void spans_copy(const struct spans *to, const struct spans *from)
{
	const struct span *dst = to->at, *src = from->at;
	size_t dst_done = 0, src_done = 0;

	while (dst < to->at + to->n && src < from->at + from->n) {
		size_t len = src->len - src_done;

		if (len > dst->len - dst_done)
			len = dst->len - dst_done;
		memcpy(span_model(dst) + dst_done, span_model(src) + src_done, len);
		dst_done += len;
		src_done += len;
		if (dst_done == dst->len) {
			dst++;
			dst_done = 0;
		}
		if (src_done == src->len) {
			src++;
			src_done = 0;
		}
	}
}

static void spans_check(const struct spans *spans)
{
	for (int i = 0; i < spans->n; i++)
		if (!i || spans->at[i].buf != spans->at[i - 1].buf)
			buf_check(spans->at[i].buf);
}

struct op op_make(enum ibv_wr_opcode opcode, struct buf *local, size_t local_off,
		  struct buf *remote, size_t remote_off, size_t len)
{
	struct op op = {
		.opcode = opcode,
		.flags = IBV_SEND_SIGNALED,
		.id = rnd(),
		.raddr = remote->iova + remote_off,
		.rkey = remote->rkey,
		.imm = rnd(),
		.compare_add = rnd(),
		.swap = rnd(),
		.qkey = QKEY,
	};

	if (opcode_is_atomic(opcode))
		len = ATOMIC_LEN;
	if (opcode == IBV_WR_ATOMIC_CMP_AND_SWP && remote_off <= remote->len)
		memcpy(&op.compare_add, remote->model + remote_off, ATOMIC_LEN);
	/* Some adapters take an SGE of no bytes for one of 2 GiB. */
	if (len) {
		spans_add(&op.local, local, local_off, len);
		spans_add(&op.remote, remote, remote_off, len);
	}
	return op;
}

struct op op_fresh(struct qp *qp, enum ibv_wr_opcode opcode, size_t len)
{
	size_t size = !len || opcode_is_atomic(opcode) ? ATOMIC_LEN : len;
	struct buf *local = buf_new_access(qp->ibv->pd, size, ACCESS_ALL);
	struct buf *remote = buf_new_access(qp->peer->ibv->pd, size, ACCESS_ALL);

	return op_make(opcode, local, 0, remote, 0, len);
}

void op_to_wr(struct qp *qp, const struct op *op, struct ibv_send_wr *wr, struct ibv_sge *sges)
{
	*wr = (struct ibv_send_wr){
		.wr_id = op->id,
		.opcode = op->opcode,
		.send_flags = op->flags,
		.sg_list = sges,
		.num_sge = spans_to_sges(&op->local, sges),
		.imm_data = op->imm,
	};
	if (qp->ibv->qp_type == IBV_QPT_XRC_SEND)
		wr->qp_type.xrc.remote_srqn = qp->peer->srqn;
	if (qp->ibv->qp_type == IBV_QPT_UD) {
		wr->wr.ud.ah = qp->ah;
		wr->wr.ud.remote_qpn = qp->attr.dest_qp_num;
		wr->wr.ud.remote_qkey = op->qkey;
	} else if (opcode_is_atomic(op->opcode)) {
		wr->wr.atomic.remote_addr = op->raddr;
		wr->wr.atomic.rkey = op->rkey;
		wr->wr.atomic.compare_add = op->compare_add;
		wr->wr.atomic.swap = op->swap;
	} else {
		wr->wr.rdma.remote_addr = op->raddr;
		wr->wr.rdma.rkey = op->rkey;
	}
}

static void build_opcode(struct ibv_qp_ex *ex, const struct op *op)
{
	switch (op->opcode) {
	case IBV_WR_SEND:
		return ibv_wr_send(ex);
	case IBV_WR_SEND_WITH_IMM:
		return ibv_wr_send_imm(ex, op->imm);
	case IBV_WR_SEND_WITH_INV:
		return ibv_wr_send_inv(ex, op->imm);
	case IBV_WR_RDMA_WRITE:
		return ibv_wr_rdma_write(ex, op->rkey, op->raddr);
	case IBV_WR_RDMA_WRITE_WITH_IMM:
		return ibv_wr_rdma_write_imm(ex, op->rkey, op->raddr, op->imm);
	case IBV_WR_RDMA_READ:
		return ibv_wr_rdma_read(ex, op->rkey, op->raddr);
	case IBV_WR_ATOMIC_CMP_AND_SWP:
		return ibv_wr_atomic_cmp_swp(ex, op->rkey, op->raddr, op->compare_add, op->swap);
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		return ibv_wr_atomic_fetch_add(ex, op->rkey, op->raddr, op->compare_add);
	default:
		fail("an operation cannot have opcode %d", op->opcode);
	}
}

void op_build(struct qp *qp, const struct op *op)
{
	const struct span *first = op->local.at;
	struct ibv_sge sges[SPANS_MAX];
	int n = spans_to_sges(&op->local, sges);

	qp->ex->wr_id = op->id;
	qp->ex->wr_flags = op->flags & ~IBV_SEND_INLINE;
	build_opcode(qp->ex, op);
	if (qp->ibv->qp_type == IBV_QPT_UD)
		ibv_wr_set_ud_addr(qp->ex, qp->ah, qp->attr.dest_qp_num, op->qkey);
	if (qp->ibv->qp_type == IBV_QPT_XRC_SEND)
		ibv_wr_set_xrc_srqn(qp->ex, qp->peer->srqn);

	/* librxe's ibv_wr_set_inline_data_list() loses the length: lists go by SGE. */
	if (n != 1)
		ibv_wr_set_sge_list(qp->ex, n, sges);
	else if (op->flags & IBV_SEND_INLINE)
		ibv_wr_set_inline_data(qp->ex, first->buf->mem + first->off, first->len);
	else
		ibv_wr_set_sge(qp->ex, sges->lkey, sges->addr, sges->length);
}

void op_post_recv(struct qp *qp, const struct op *op)
{
	struct ibv_sge sges[1 + SPANS_MAX];
	struct ibv_recv_wr *bad, wr = { .wr_id = op->id, .sg_list = sges };
	struct qp *peer = qp->peer;

	if (!opcode_needs_recv(op->opcode))
		return;
	if (peer->grh)
		sges[wr.num_sge++] =
			(struct ibv_sge){ (uintptr_t)peer->grh->addr, GRH_LEN, peer->grh->lkey };
	if (opcode_is_send(op->opcode))
		wr.num_sge += spans_to_sges(&op->remote, sges + wr.num_sge);
	if (peer->ibv->srq)
		check_eq(ibv_post_srq_recv(peer->ibv->srq, &wr, &bad), 0);
	else
		check_eq(ibv_post_recv(peer->ibv, &wr, &bad), 0);
}

void op_post_send(struct qp *qp, const struct op *op)
{
	struct ibv_sge sges[SPANS_MAX];
	struct ibv_send_wr wr, *bad;

	if (qp->ex) {
		ibv_wr_start(qp->ex);
		op_build(qp, op);
		check_eq(ibv_wr_complete(qp->ex), 0);
	} else {
		op_to_wr(qp, op, &wr, sges);
		check_eq(ibv_post_send(qp->ibv, &wr, &bad), 0);
	}
}

void op_post(struct qp *qp, const struct op *op)
{
	op_post_recv(qp, op);
	op_post_send(qp, op);
}

void op_expect_send(struct qp *qp, const struct op *op)
{
	struct ibv_wc wc = expect_wc(qp->ibv->send_cq, op->id, IBV_WC_SUCCESS);

	check_eq(wc.opcode, opcodes[op->opcode].completion);
	check_eq(wc.qp_num, qp->ibv->qp_num);
	if (opcode_fetches(op->opcode))
		check_eq(wc.byte_len, spans_len(&op->local));
}

struct ibv_wc op_expect_recv(struct qp *qp, const struct op *op)
{
	bool ud = qp->ibv->qp_type == IBV_QPT_UD;
	bool imm = opcodes[op->opcode].is & OP_IMM;
	bool inv = op->opcode == IBV_WR_SEND_WITH_INV;
	struct ibv_wc wc = {};

	if (!opcode_needs_recv(op->opcode))
		return wc;
	wc = expect_wc(qp->peer->ibv->recv_cq, op->id, IBV_WC_SUCCESS);
	check_eq(wc.opcode, opcode_is_send(op->opcode) ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM);
	check_eq(wc.qp_num, qp->peer->ibv->qp_num);
	check_eq(wc.byte_len, spans_len(&op->local) + (ud ? GRH_LEN : 0));
	check_eq(!!(wc.wc_flags & IBV_WC_WITH_IMM), imm);
	check_eq(!!(wc.wc_flags & IBV_WC_WITH_INV), inv);
	if (imm || inv)
		check_eq(wc.imm_data, op->imm);
	if (qp->ibv->qp_type == IBV_QPT_XRC_SEND)
		check_eq(wc.src_qp, qp->peer->srqn);
	if (ud) {
		check_eq(wc.src_qp, qp->ibv->qp_num);
		check_eq(!!(wc.wc_flags & IBV_WC_GRH), qp->attr.ah_attr.is_global);
	}
	return wc;
}

void op_apply(const struct op *op)
{
	uint64_t value;

	if (!opcode_fetches(op->opcode))
		return spans_copy(&op->remote, &op->local);
	spans_copy(&op->local, &op->remote);
	if (!opcode_is_atomic(op->opcode))
		return;

	memcpy(&value, span_model(op->remote.at), ATOMIC_LEN);
	if (op->opcode == IBV_WR_ATOMIC_FETCH_AND_ADD)
		value += op->compare_add;
	else if (value == op->compare_add)
		value = op->swap;
	memcpy(span_model(op->remote.at), &value, ATOMIC_LEN);
}

void op_finish(struct qp *qp, const struct op *op)
{
	if (op->flags & IBV_SEND_SIGNALED)
		op_expect_send(qp, op);
	op_expect_recv(qp, op);
	op_apply(op);
}

void op_run(struct qp *qp, const struct op *op)
{
	op_post(qp, op);
	op_finish(qp, op);
	/* Nothing tells either end that a plain UC WRITE has arrived. */
	if (qp->ibv->qp_type == IBV_QPT_UC && !opcode_needs_recv(op->opcode))
		qp_sync(qp);
	spans_check(&op->local);
	spans_check(&op->remote);
}

void op_run_failing(struct qp *qp, const struct op *op, enum ibv_wc_status status)
{
	op_post(qp, op);
	check_eq(expect_wc(qp->ibv->send_cq, op->id, status).qp_num, qp->ibv->qp_num);
}

void op_run_denied(struct qp *qp, const struct op *op)
{
	struct qp *peer = qp->peer;
	bool reported = false;

	op_run_failing(qp, op, IBV_WC_REM_ACCESS_ERR);
	/* The responder reports through a receive if it had taken one, else by an event. */
	if (opcode_needs_recv(op->opcode)) {
		unsigned int statuses = BIT(IBV_WC_LOC_ACCESS_ERR) | BIT(IBV_WC_WR_FLUSH_ERR);
		struct ibv_wc wc = expect_wc_among(peer->ibv->recv_cq, op->id, statuses);

		reported = wc.status == IBV_WC_LOC_ACCESS_ERR;
	}
	if (!reported)
		expect_event(peer->end, IBV_EVENT_QP_ACCESS_ERR, peer->ibv);
	wait_until(qp_state(qp) == IBV_QPS_ERR);
	wait_until(qp_state(peer) == IBV_QPS_ERR);
	spans_check(&op->local);
	spans_check(&op->remote);
}

struct op op_empty(void)
{
	return (struct op){
		.opcode = IBV_WR_SEND,
		.flags = IBV_SEND_SIGNALED,
		.id = rnd(),
		.qkey = QKEY,
	};
}

void qp_sync(struct qp *qp)
{
	struct op op = op_empty();

	op.qkey = qp->peer->attr.qkey;
	op_post(qp, &op);
	op_finish(qp, &op);
}

void qp_exercise(struct qp *qp)
{
	size_t mtu = mtu_bytes(qp->attr.path_mtu);
	size_t len = qp->ibv->qp_type == IBV_QPT_UD ? mtu - 3 : 2 * mtu + 3;
	struct buf *local = buf_new_access(qp->ibv->pd, len, ACCESS_ALL);
	struct buf *remote = buf_new_access(qp->peer->ibv->pd, len, ACCESS_ALL);

	array_for_each(opcode, rc_opcodes) {
		struct op op;

		if (!opcode_allowed(*opcode, qp->ibv->qp_type))
			continue;
		buf_randomize(local, 0, len);
		op = op_make(*opcode, local, 0, remote, 0, len);
		op.qkey = qp->peer->attr.qkey;
		op_run(qp, &op);
	}
	buf_deregister(local);
	buf_deregister(remote);
}
