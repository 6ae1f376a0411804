// SPDX-License-Identifier: GPL-2.0
/* Posting: a kernel consumer's work requests, and a process's doorbell. */
#include "mem/region.h"
#include "obj/ah.h"
#include "transport/engine.h"
#include "verbs/verbs.h"

static bool takes_sends(const struct skiff_qp *qp)
{
	return READ_ONCE(qp->state) >= IB_QPS_RTS;
}

static int copy_datagram(const struct skiff_qp *qp, struct skiff_send *send,
			 const struct ib_ud_wr *wr)
{
	if (!wr->ah || (qp->type == IB_QPT_GSI && wr->pkey_index >= qp->dev->port.pkey_count))
		return -EINVAL;

	send->ud.address = to_skiff_ah(wr->ah)->address;
	send->ud.qpn = wr->remote_qpn;
	send->ud.qkey = wr->remote_qkey;
	send->ud.pkey_index = wr->pkey_index;
	return 0;
}

static int copy_operands(struct skiff_send *send, const struct ib_send_wr *wr)
{
	switch (wr->opcode) {
	case IB_WR_RDMA_READ_WITH_INV:
		if (!wr->num_sge)
			return -EINVAL;
		fallthrough;
	case IB_WR_RDMA_READ:
	case IB_WR_RDMA_WRITE:
	case IB_WR_RDMA_WRITE_WITH_IMM:
		send->remote.iova = rdma_wr(wr)->remote_addr;
		send->remote.rkey = rdma_wr(wr)->rkey;
		return 0;
	case IB_WR_ATOMIC_CMP_AND_SWP:
	case IB_WR_ATOMIC_FETCH_AND_ADD:
		send->remote.iova = atomic_wr(wr)->remote_addr;
		send->remote.rkey = atomic_wr(wr)->rkey;
		skiff_send_set_atomic(send, atomic_wr(wr)->compare_add, atomic_wr(wr)->swap);
		return 0;
	case IB_WR_REG_MR:
		send->reg = (struct skiff_fast_reg) {
			.iova = reg_wr(wr)->mr->iova,
			.length = reg_wr(wr)->mr->length,
			.old_key = to_skiff_region(reg_wr(wr)->mr)->index << SKIFF_KEY_SHIFT,
			.new_key = reg_wr(wr)->key,
			.access = reg_wr(wr)->access,
		};
		return 0;
	case IB_WR_SEND:
	case IB_WR_SEND_WITH_IMM:
	case IB_WR_SEND_WITH_INV:
	case IB_WR_LOCAL_INV:
		return 0;
	default:
		/* The kernel's verbs have no way to say the rest. */
		return -EINVAL;
	}
}

/* The addresses are the kernel's own, and the keys do not count. */
static int copy_inline(const struct skiff_sq *sq, struct skiff_send *send,
		       const struct ib_send_wr *wr)
{
	int i;

	if (!(send->op->flags & SKIFF_OP_GATHERS))
		return -EINVAL;

	for (i = 0; i < wr->num_sge; i++) {
		const struct ib_sge *sge = &wr->sg_list[i];

		if (sge->length > sq->max_inline - send->length)
			return -EINVAL;
		memcpy(send->data + send->length, ib_virt_dma_to_ptr(sge->addr), sge->length);
		send->length += sge->length;
	}
	return 0;
}

static int copy_request(struct skiff_qp *qp, struct skiff_send *send, const struct ib_send_wr *wr)
{
	bool known = skiff_send_begin(send, qp->type, wr->wr_id, wr->opcode, wr->send_flags,
				      wr->ex.imm_data);
	int err;

	/* ib_drain_sq() posts a WRITE to any type of QP. All that will be flushed may pass. */
	if (READ_ONCE(qp->state) == IB_QPS_ERR) {
		send->status = IB_WC_WR_FLUSH_ERR;
		return 0;
	}
	if (!known)
		return -EINVAL;

	err = skiff_qp_is_datagram(qp) ? copy_datagram(qp, send, ud_wr(wr)) :
					 copy_operands(send, wr);
	if (err || send->op->flags & SKIFF_OP_LOCAL)
		return err;
	if (send->flags & IB_SEND_INLINE)
		return copy_inline(&qp->sq, send, wr);
	if ((u32)wr->num_sge > qp->sq.max_sge)
		return -EINVAL;
	return skiff_send_set_sges(send, wr->sg_list, wr->num_sge) ? -EINVAL : 0;
}

static int post_list(struct skiff_qp *qp, const struct ib_send_wr **wr)
{
	struct skiff_sq *sq = &qp->sq;
	int err;

	guard(spinlock_irqsave)(&sq->lock);
	if (!takes_sends(qp))
		return -EINVAL;

	for (; *wr; *wr = (*wr)->next) {
		/* Pairs with the owner's release: it is done with the place. */
		if (sq->tail - smp_load_acquire(&sq->done) > sq->mask)
			return -ENOMEM;

		err = copy_request(qp, skiff_sq_at(sq, sq->tail), *wr);
		if (err)
			return err;
		/* Pairs with skiff_sq_fetch(). */
		smp_store_release(&sq->tail, sq->tail + 1);
	}
	return 0;
}

/* The requests are in the ring already. If they are refused, they must not be sent later. */
static int ring_doorbell(struct skiff_qp *qp)
{
	bool refused;

	if (likely(takes_sends(qp))) {
		skiff_engine_doorbell(qp);
		return 0;
	}

	guard(mutex)(&qp->pause_lock);
	skiff_engine_pause(qp);
	refused = !takes_sends(qp);
	if (refused)
		skiff_sq_discard(&qp->sq);
	skiff_engine_resume(qp);
	return refused ? -EINVAL : 0;
}

static int post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
		     const struct ib_send_wr **bad_wr)
{
	struct skiff_qp *qp = to_skiff_qp(ibqp);
	int err;

	/* A process's requests count only if they come through its ring. */
	if (qp->sq.ring.map) {
		err = wr ? -EINVAL : ring_doorbell(qp);
	} else if (unlikely(qp->xrcd)) {
		/* An XRC target has no ring, and yet it is a process that calls. */
		err = -EINVAL;
	} else {
		err = post_list(qp, &wr);
		skiff_engine_doorbell(qp);
	}

	if (unlikely(err))
		*bad_wr = wr;
	return err;
}

static int post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
		     const struct ib_recv_wr **bad_wr)
{
	struct skiff_qp *qp = to_skiff_qp(ibqp);
	int err;

	if (unlikely(qp->srq || READ_ONCE(qp->state) == IB_QPS_RESET)) {
		*bad_wr = wr;
		return -EINVAL;
	}

	err = skiff_rq_post(&qp->rq, wr, bad_wr);
	smp_mb(); /* pairs with skiff_qp_set_state() */
	if (unlikely(READ_ONCE(qp->state) == IB_QPS_ERR))
		skiff_engine_kick(qp);
	return err;
}

const struct ib_device_ops skiff_post_verbs = {
	.post_recv = post_recv,
	.post_send = post_send,
};
