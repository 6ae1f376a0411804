// SPDX-License-Identifier: GPL-2.0
/* The ibv_wr_*() calls, which build a batch of send requests in place. */
#include "batch.h"

#define UD_OPERATIONS	(IBV_QP_EX_WITH_SEND | IBV_QP_EX_WITH_SEND_WITH_IMM)
#define UC_OPERATIONS	(UD_OPERATIONS | IBV_QP_EX_WITH_RDMA_WRITE |			\
			 IBV_QP_EX_WITH_RDMA_WRITE_WITH_IMM | IBV_QP_EX_WITH_BIND_MW |	\
			 IBV_QP_EX_WITH_LOCAL_INV)
#define XRC_OPERATIONS	(UC_OPERATIONS | IBV_QP_EX_WITH_RDMA_READ |			\
			 IBV_QP_EX_WITH_SEND_WITH_INV | IBV_QP_EX_WITH_ATOMIC_CMP_AND_SWP | \
			 IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD)
#define RC_OPERATIONS	(XRC_OPERATIONS | IBV_QP_EX_WITH_FLUSH | IBV_QP_EX_WITH_ATOMIC_WRITE)

static struct send_queue *sq_of(struct ibv_qp_ex *ex)
{
	return &to_qp(&ex->qp_base)->sq;
}

static struct rxe_send_wr *add(struct ibv_qp_ex *ex, enum ibv_wr_opcode opcode)
{
	return batch_add(sq_of(ex), ex->wr_id, opcode, ex->wr_flags);
}

static void add_transfer(struct ibv_qp_ex *ex, enum ibv_wr_opcode opcode, uint32_t rkey,
			 uint64_t address, uint32_t immediate_or_key)
{
	struct rxe_send_wr *wr = add(ex, opcode);

	if (wr) {
		set_remote(wr, rkey, address);
		wr->ex.invalidate_rkey = immediate_or_key;
	}
}

static void wr_send(struct ibv_qp_ex *ex)
{
	add(ex, IBV_WR_SEND);
}

static void wr_send_imm(struct ibv_qp_ex *ex, __be32 immediate)
{
	add_transfer(ex, IBV_WR_SEND_WITH_IMM, 0, 0, immediate);
}

static void wr_send_inv(struct ibv_qp_ex *ex, uint32_t rkey)
{
	add_transfer(ex, IBV_WR_SEND_WITH_INV, 0, 0, rkey);
}

static void wr_local_inv(struct ibv_qp_ex *ex, uint32_t rkey)
{
	add_transfer(ex, IBV_WR_LOCAL_INV, 0, 0, rkey);
}

static void wr_rdma_read(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address)
{
	add_transfer(ex, IBV_WR_RDMA_READ, rkey, address, 0);
}

static void wr_rdma_write(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address)
{
	add_transfer(ex, IBV_WR_RDMA_WRITE, rkey, address, 0);
}

static void wr_rdma_write_imm(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address,
			      __be32 immediate)
{
	add_transfer(ex, IBV_WR_RDMA_WRITE_WITH_IMM, rkey, address, immediate);
}

static void wr_atomic_write(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address,
			    const void *value)
{
	add_transfer(ex, IBV_WR_ATOMIC_WRITE, rkey, address, 0);
	batch_append_inline(sq_of(ex), value, sizeof(uint64_t));
}

static void wr_atomic_cmp_swp(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address,
			      uint64_t compare, uint64_t swap)
{
	struct rxe_send_wr *wr = add(ex, IBV_WR_ATOMIC_CMP_AND_SWP);

	if (wr)
		set_atomic(wr, rkey, address, compare, swap);
}

static void wr_atomic_fetch_add(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address,
				uint64_t addend)
{
	struct rxe_send_wr *wr = add(ex, IBV_WR_ATOMIC_FETCH_AND_ADD);

	if (wr)
		set_atomic(wr, rkey, address, addend, 0);
}

static void wr_bind_mw(struct ibv_qp_ex *ex, struct ibv_mw *mw, uint32_t rkey,
		       const struct ibv_mw_bind_info *info)
{
	struct rxe_send_wr *wr = add(ex, IBV_WR_BIND_MW);

	if (wr)
		set_bind(wr, mw, rkey, info);
}

static void wr_flush(struct ibv_qp_ex *ex, uint32_t rkey, uint64_t address, size_t length,
		     uint8_t type, uint8_t level)
{
	struct rxe_send_wr *wr = add(ex, IBV_WR_FLUSH);

	if (!wr || length > UINT32_MAX)
		return batch_fail(sq_of(ex), EINVAL);

	wr->wr.flush.remote_addr = address;
	wr->wr.flush.rkey = rkey;
	wr->wr.flush.type = type;
	wr->wr.flush.level = level;
	sq_of(ex)->last->dma.length = length;
}

static void wr_set_ud_addr(struct ibv_qp_ex *ex, struct ibv_ah *ah, uint32_t qpn, uint32_t qkey)
{
	batch_set_ud(sq_of(ex), ah, qpn, qkey);
}

static void wr_set_xrc_srqn(struct ibv_qp_ex *ex, uint32_t srqn)
{
	batch_set_srqn(sq_of(ex), srqn);
}

static void wr_set_inline_data_list(struct ibv_qp_ex *ex, size_t count,
				    const struct ibv_data_buf *list)
{
	struct send_queue *sq = sq_of(ex);

	if (sq->last)
		sq->last->dma.length = 0;
	for (size_t i = 0; i < count; i++)
		batch_append_inline(sq, list[i].addr, list[i].length);
}

static void wr_set_inline_data(struct ibv_qp_ex *ex, void *data, size_t length)
{
	wr_set_inline_data_list(ex, 1, &(struct ibv_data_buf){ data, length });
}

static void wr_set_sge_list(struct ibv_qp_ex *ex, size_t count, const struct ibv_sge *list)
{
	batch_set_sges(sq_of(ex), list, count);
}

static void wr_set_sge(struct ibv_qp_ex *ex, uint32_t lkey, uint64_t address, uint32_t length)
{
	wr_set_sge_list(ex, 1, &(struct ibv_sge){ address, length, lkey });
}

static void wr_start(struct ibv_qp_ex *ex)
{
	batch_start(sq_of(ex));
}

static void wr_abort(struct ibv_qp_ex *ex)
{
	batch_abort(sq_of(ex));
}

static int wr_complete(struct ibv_qp_ex *ex)
{
	int err = sq_of(ex)->error;

	if (!err)
		return batch_post(to_qp(&ex->qp_base));

	wr_abort(ex);
	return err;
}

static uint64_t operations_of(enum ibv_qp_type type)
{
	switch (type) {
	case IBV_QPT_RC:
		return RC_OPERATIONS;
	case IBV_QPT_XRC_SEND:
		return XRC_OPERATIONS;
	case IBV_QPT_UC:
		return UC_OPERATIONS;
	case IBV_QPT_UD:
		return UD_OPERATIONS;
	default:
		return 0;
	}
}

int builder_install(struct qp *qp, enum ibv_qp_type type, uint64_t operations)
{
	struct ibv_qp_ex *ex = &qp->verbs.qp_ex;

	/* An XRC target sends nothing, whatever is asked for. */
	if (type != IBV_QPT_XRC_RECV && !check_comp_mask(operations, operations_of(type)))
		return EOPNOTSUPP;

	ex->wr_start = wr_start;
	ex->wr_complete = wr_complete;
	ex->wr_abort = wr_abort;
	ex->wr_atomic_cmp_swp = wr_atomic_cmp_swp;
	ex->wr_atomic_fetch_add = wr_atomic_fetch_add;
	ex->wr_atomic_write = wr_atomic_write;
	ex->wr_bind_mw = wr_bind_mw;
	ex->wr_flush = wr_flush;
	ex->wr_local_inv = wr_local_inv;
	ex->wr_rdma_read = wr_rdma_read;
	ex->wr_rdma_write = wr_rdma_write;
	ex->wr_rdma_write_imm = wr_rdma_write_imm;
	ex->wr_send = wr_send;
	ex->wr_send_imm = wr_send_imm;
	ex->wr_send_inv = wr_send_inv;
	ex->wr_set_inline_data = wr_set_inline_data;
	ex->wr_set_inline_data_list = wr_set_inline_data_list;
	ex->wr_set_sge = wr_set_sge;
	ex->wr_set_sge_list = wr_set_sge_list;
	ex->wr_set_ud_addr = wr_set_ud_addr;
	ex->wr_set_xrc_srqn = wr_set_xrc_srqn;
	return 0;
}
