// SPDX-License-Identifier: GPL-2.0
/*
 * A send queue, and the one place that reads a process's send ring. Each field
 * is copied once and the copy is checked. An entry also has room for progress,
 * PSNs and an address vector, all of which we ignore.
 */
#include "base/limits.h"
#include "obj/ah.h"
#include "obj/device.h"
#include "obj/sq.h"

static_assert(offsetof(struct skiff_send_ring, doorbell_threshold) ==
	      offsetofend(struct rxe_queue_buf, consumer_index));
static_assert(offsetof(struct skiff_xrc_wr, opcode) == offsetof(struct rxe_send_wr, opcode));

/* Sets @cap to what was granted. */
int skiff_sq_init(struct skiff_sq *sq, struct ib_qp_cap *cap, struct ib_ucontext *context)
{
	u32 slots = roundup_pow_of_two(max(cap->max_send_wr, 1));
	int err;

	spin_lock_init(&sq->lock);
	sq->max_sge = max(cap->max_send_sge, 1);
	sq->max_inline = max_t(u32, ALIGN(cap->max_inline_data, sizeof(struct ib_sge)),
			       sq->max_sge * sizeof(struct ib_sge));
	sq->stride = sizeof(struct skiff_send) + sq->max_inline;
	if (context) {
		err = skiff_ring_create(&sq->ring, cap->max_send_wr,
					sizeof(struct rxe_send_wqe) + sq->max_inline, context);
		if (err)
			return err;
		slots = min(slots, SKIFF_MAX_WINDOW);
	}

	sq->mask = slots - 1;
	sq->sends = kvcalloc(slots, sq->stride, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!sq->sends)
		return -ENOMEM;

	cap->max_send_wr = min(context ? sq->ring.mask : slots, SKIFF_MAX_WR);
	cap->max_send_sge = sq->max_sge;
	cap->max_inline_data = sq->max_inline;
	return 0;
}

/* Also takes a queue whose initialisation failed. */
void skiff_sq_destroy(struct skiff_sq *sq)
{
	kvfree(sq->sends);
	skiff_ring_destroy(&sq->ring);
}

static enum ib_wc_status fetch_datagram(struct skiff_send *send, const struct rxe_send_wr *wr,
					const struct ib_qp *ibqp)
{
	const struct skiff_ah_entry *ah;

	ah = skiff_pool_find(&to_skiff_device(ibqp->device)->ahs, READ_ONCE(wr->wr.ud.ah_num));
	if (!ah || ah->pd != ibqp->pd)
		return IB_WC_LOC_QP_OP_ERR;

	send->ud.address = ah->address;
	send->ud.qpn = wr->wr.ud.remote_qpn;
	send->ud.qkey = wr->wr.ud.remote_qkey;
	return IB_WC_SUCCESS;
}

/* Nothing here is checked until it is used, from the copy. */
static void fetch_operands(struct skiff_send *send, const struct rxe_send_wr *wr)
{
	if (send->opcode == IB_WR_BIND_MW) {
		send->bind = (struct skiff_bind) {
			.iova = wr->wr.mw.addr,
			.length = wr->wr.mw.length,
			.region_key = wr->wr.mw.mr_lkey,
			.window_key = wr->wr.mw.mw_rkey,
			.new_key = wr->wr.mw.rkey,
			.access = wr->wr.mw.access,
		};
	} else if (send->opcode == IB_WR_FLUSH) {
		send->remote.iova = wr->wr.flush.remote_addr;
		send->remote.rkey = wr->wr.flush.rkey;
		send->remote.flush_type = wr->wr.flush.type;
		send->remote.flush_level = wr->wr.flush.level;
	} else if (send->op->flags & SKIFF_OP_ATOMIC) {
		send->remote.iova = wr->wr.atomic.remote_addr;
		send->remote.rkey = wr->wr.atomic.rkey;
		skiff_send_set_atomic(send, wr->wr.atomic.compare_add, wr->wr.atomic.swap);
	} else {
		send->remote.iova = wr->wr.rdma.remote_addr;
		send->remote.rkey = wr->wr.rdma.rkey;
	}
}

/*
 * librxe's ibv_wr_*() calls leave a wrong total beside a list of SGEs, and set
 * no flag for inline data. So the total counts only where there are no SGEs.
 */
static enum ib_wc_status fetch_payload(const struct skiff_sq *sq, struct skiff_send *send,
				       const struct rxe_dma_info *dma)
{
	u32 num_sge = READ_ONCE(dma->num_sge);
	u32 length = READ_ONCE(dma->length);

	if (send->op->flags & SKIFF_OP_LOCAL)
		return IB_WC_SUCCESS;
	if (send->opcode == IB_WR_FLUSH) {
		send->length = length;
		return IB_WC_SUCCESS;
	}
	if (send->opcode == IB_WR_ATOMIC_WRITE && (num_sge || length != sizeof(u64)))
		return IB_WC_LOC_LEN_ERR;

	if (!(send->flags & IB_SEND_INLINE) && (num_sge || !length)) {
		if (num_sge > sq->max_sge)
			return IB_WC_LOC_QP_OP_ERR;
		return skiff_send_set_sges(send, dma->sge, num_sge);
	}

	if (!(send->op->flags & SKIFF_OP_GATHERS))
		return IB_WC_LOC_QP_OP_ERR;
	if (length > sq->max_inline)
		return IB_WC_LOC_LEN_ERR;
	memcpy(send->data, dma->inline_data, length);
	send->length = length;
	send->flags |= IB_SEND_INLINE;
	return IB_WC_SUCCESS;
}

static enum ib_wc_status fetch_one(const struct skiff_sq *sq, struct skiff_send *send,
				   const struct rxe_send_wqe *entry, const struct ib_qp *ibqp)
{
	const struct rxe_send_wr *wr = &entry->wr;
	enum ib_wc_status status = IB_WC_SUCCESS;

	if (!skiff_send_begin(send, ibqp->qp_type, wr->wr_id, READ_ONCE(wr->opcode),
			      READ_ONCE(wr->send_flags), READ_ONCE(wr->ex.imm_data)) ||
	    send->op->flags & SKIFF_OP_KERNEL)
		return IB_WC_LOC_QP_OP_ERR;

	send->srqn = ((const struct skiff_xrc_wr *)wr)->remote_srqn;
	if (ibqp->qp_type == IB_QPT_UD)
		status = fetch_datagram(send, wr, ibqp);
	else
		fetch_operands(send, wr);
	return status ?: fetch_payload(sq, send, &entry->dma);
}

/* Take in what has been posted, and return the tail. For the QP's owner, under RCU. */
u32 skiff_sq_fetch(struct skiff_sq *sq, const struct ib_qp *ibqp)
{
	u32 wanted;

	if (!sq->ring.map)
		return smp_load_acquire(&sq->tail); /* pairs with posting */

	wanted = min(skiff_ring_ready(&sq->ring), sq->mask + 1);
	while (sq->tail - sq->done < wanted) {
		struct skiff_send *send = skiff_sq_at(sq, sq->tail);

		send->status = fetch_one(sq, send, skiff_ring_slot(&sq->ring, sq->tail), ibqp);
		sq->tail++;
	}
	return sq->tail;
}

/* Forget every request. For the QP's owner. */
void skiff_sq_discard(struct skiff_sq *sq)
{
	guard(spinlock_irqsave)(&sq->lock);
	if (sq->ring.map) {
		skiff_ring_consume(&sq->ring, skiff_ring_ready(&sq->ring));
		sq->tail = sq->ring.head;
	}
	sq->done = sq->tail;
	sq->head = sq->tail;
	sq->started = sq->tail;
}
