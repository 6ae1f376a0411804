// SPDX-License-Identifier: GPL-2.0
/*
 * A send queue: the one place that reads what a ULP posts.
 *
 * A kernel ULP's work request is copied as it is posted, and a bad one is refused then.
 * Userspace writes to a ring, and skiff_sq_fetch() copies as many WQEs as can be in
 * flight. Each field is copied once and the copy is checked; a bad WQE gets a status,
 * with which it completes in its turn. An entry also has room for progress, PSNs and an
 * address vector, all of which we ignore.
 */
#include <linux/nospec.h>
#include <rdma/ib_pack.h>

#include "queue/sq.h"
#include "wire/header.h"

static_assert(offsetof(struct skiff_send_ring, doorbell_threshold) ==
	      offsetofend(struct rxe_queue_buf, consumer_index));
static_assert(offsetof(struct skiff_xrc_wr, opcode) == offsetof(struct rxe_send_wr, opcode));

#define RC		BIT(IB_QPT_RC)
#define RELIABLE	(RC | BIT(IB_QPT_XRC_INI))
#define CONNECTED	(RELIABLE | BIT(IB_QPT_UC))
#define ALL		(CONNECTED | BIT(IB_QPT_UD) | BIT(IB_QPT_GSI) | BIT(IB_QPT_SMI))
#define READS		(SKIFF_OP_RD_ATOMIC | SKIFF_OP_SCATTERS)

#define OP(wr, flags, types, wc, wire) \
	[IB_WR_##wr] = { flags, types, IB_WC_##wc, IB_OPCODE_##wire }

static const struct skiff_op sq_ops[] = {
	OP(SEND, SKIFF_OP_GATHERS, ALL, SEND, SEND_ONLY),
	OP(SEND_WITH_IMM, SKIFF_OP_GATHERS, ALL, SEND, SEND_ONLY_WITH_IMMEDIATE),
	OP(SEND_WITH_INV, SKIFF_OP_GATHERS, RELIABLE, SEND, SEND_ONLY_WITH_INVALIDATE),
	/* On RC it is a SEND: IPoIB keeps the opcode when it changes to connected mode. */
	OP(LSO, SKIFF_OP_GATHERS | SKIFF_OP_KERNEL, BIT(IB_QPT_UD) | RC, LSO, SEND_ONLY),
	OP(RDMA_WRITE, SKIFF_OP_GATHERS, CONNECTED, RDMA_WRITE, RDMA_WRITE_ONLY),
	OP(RDMA_WRITE_WITH_IMM, SKIFF_OP_GATHERS, CONNECTED, RDMA_WRITE,
	   RDMA_WRITE_ONLY_WITH_IMMEDIATE),
	OP(RDMA_READ, READS, RELIABLE, RDMA_READ, RDMA_READ_REQUEST),
	OP(RDMA_READ_WITH_INV, READS | SKIFF_OP_KERNEL, RC, RDMA_READ, RDMA_READ_REQUEST),
	OP(ATOMIC_CMP_AND_SWP, READS | SKIFF_OP_ATOMIC, RELIABLE, COMP_SWAP, COMPARE_SWAP),
	OP(ATOMIC_FETCH_AND_ADD, READS | SKIFF_OP_ATOMIC, RELIABLE, FETCH_ADD, FETCH_ADD),
	OP(ATOMIC_WRITE, SKIFF_OP_GATHERS | SKIFF_OP_RD_ATOMIC, RC, ATOMIC_WRITE, ATOMIC_WRITE),
	OP(FLUSH, SKIFF_OP_RD_ATOMIC, RC, FLUSH, FLUSH),
	[IB_WR_LOCAL_INV] = { SKIFF_OP_LOCAL, CONNECTED, IB_WC_LOCAL_INV },
	[IB_WR_BIND_MW] = { SKIFF_OP_LOCAL, CONNECTED, IB_WC_BIND_MW },
	[IB_WR_REG_MR] = { SKIFF_OP_LOCAL | SKIFF_OP_KERNEL, CONNECTED, IB_WC_REG_MR },
};

/**
 * skiff_sq_init() - make a send queue
 * @sq: zeroed. Even after a failure it needs skiff_sq_destroy().
 * @cap: what is asked for; set to what was granted
 * @max_sge_rd: the device's limit on the SGEs of a READ
 * @context: the process's, or NULL for a kernel ULP
 * @has_threshold: its provider has SKIFF_FEATURE_DOORBELL_THRESHOLD
 * @mminfo: set to where the process finds the ring
 *
 * Context: process.
 * Return: 0 or a negative errno.
 */
int skiff_sq_init(struct skiff_sq *sq, struct ib_qp_cap *cap, u32 max_sge_rd,
		  struct ib_ucontext *context, bool has_threshold, struct mminfo *mminfo)
{
	u32 slots = roundup_pow_of_two(max(cap->max_send_wr, 1));
	int err;

	spin_lock_init(&sq->lock);
	sq->has_threshold = has_threshold;
	sq->max_sge = max(cap->max_send_sge, 1);
	sq->max_sge_rd = min(sq->max_sge, max_sge_rd);
	sq->max_inline = max_t(u32, ALIGN(cap->max_inline_data, sizeof(struct ib_sge)),
			       sq->max_sge * sizeof(struct ib_sge));
	sq->stride = sizeof(struct skiff_send_wqe) + sq->max_inline;
	if (context) {
		err = skiff_ring_create(&sq->ring, cap->max_send_wr,
					sizeof(struct rxe_send_wqe) + sq->max_inline, context);
		if (err)
			return err;
		slots = min(slots, SKIFF_MAX_CWND);
	}

	sq->mask = slots - 1;
	sq->wqes = kvcalloc(slots, sq->stride, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!sq->wqes)
		return -ENOMEM;

	cap->max_send_wr = min(context ? sq->ring.mask : slots, SKIFF_MAX_WR);
	cap->max_send_sge = sq->max_sge;
	cap->max_inline_data = sq->max_inline;
	*mminfo = skiff_ring_mminfo(&sq->ring);
	return 0;
}

/**
 * skiff_sq_destroy() - free a send queue
 * @sq: which may be zeroed
 *
 * Context: process.
 */
void skiff_sq_destroy(struct skiff_sq *sq)
{
	kvfree(sq->wqes);
	skiff_ring_destroy(&sq->ring);
}

/**
 * skiff_sq_reset() - forget every WQE
 * @sq: the queue
 *
 * Context: the QP's owner.
 */
void skiff_sq_reset(struct skiff_sq *sq)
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

/* Note why a WQE is bad, and yield its status. */
#define wqe_refuse(wqe, status, ...)	skiff_refuse(&(wqe)->cause, IB_WC_##status, __VA_ARGS__)

/* Set what every WQE has. Returns false if this type of QP has no such opcode. */
static __always_inline bool wqe_begin(struct skiff_send_wqe *wqe, enum ib_qp_type type, u64 wr_id,
				      u32 opcode, u32 flags, __be32 immediate)
{
	bool known = opcode < ARRAY_SIZE(sq_ops) && sq_ops[opcode].qp_types & BIT(type);

	wqe->wr_id = wr_id;
	wqe->opcode = known ? array_index_nospec(opcode, ARRAY_SIZE(sq_ops)) : IB_WR_SEND;
	wqe->op = &sq_ops[wqe->opcode];
	wqe->flags = flags;
	wqe->status = IB_WC_SUCCESS;
	wqe->num_sge = 0;
	wqe->length = 0;

	/* A key to invalidate shares its place with immediate data, but is in host order. */
	if (opcode == IB_WR_SEND_WITH_INV || opcode == IB_WR_LOCAL_INV)
		wqe->immediate = (__force u32)immediate;
	else
		wqe->immediate = be32_to_cpu(immediate);
	return known;
}

static __always_inline enum ib_wc_status wqe_set_sges(const struct skiff_sq *sq,
						      struct skiff_send_wqe *wqe, const void *sge,
						      u32 count)
{
	u32 max_sge = wqe->op->flags & SKIFF_OP_SCATTERS ? sq->max_sge_rd : sq->max_sge;
	bool atomic = wqe->op->flags & SKIFF_OP_ATOMIC;
	u64 length;

	if (unlikely(count > max_sge))
		return wqe_refuse(wqe, LOC_QP_OP_ERR, TOO_MANY_SGES, count, max_sge);
	length = skiff_sges_copy(wqe->sge, sge, count);
	if (unlikely(length > SKIFF_MAX_MESSAGE))
		return wqe_refuse(wqe, LOC_LEN_ERR, MESSAGE_TOO_LONG, length);
	if (unlikely(atomic && length < sizeof(u64)))
		return wqe_refuse(wqe, LOC_LEN_ERR, ATOMIC_LENGTH, length);

	wqe->num_sge = count;
	wqe->length = atomic ? sizeof(u64) : length;
	return IB_WC_SUCCESS;
}

static void wqe_set_atomic(struct skiff_send_wqe *wqe, u64 iova, u32 rkey, u64 compare_add,
			   u64 swap)
{
	bool swaps = wqe->opcode == IB_WR_ATOMIC_CMP_AND_SWP;

	wqe->remote.iova = iova;
	wqe->remote.rkey = rkey;
	wqe->remote.swap_add = swaps ? swap : compare_add;
	wqe->remote.compare = swaps ? compare_add : 0;
}

static int wqe_operands_from_kernel(struct skiff_send_wqe *wqe, const struct ib_qp *ibqp,
				    const struct ib_send_wr *wr)
{
	if (ibqp->qp_type != IB_QPT_RC && ibqp->qp_type != IB_QPT_UC) {
		const struct ib_ud_wr *ud = ud_wr(wr);

		if (!ud->ah)
			return skiff_refuse(&wqe->cause, -EINVAL, ADDRESS_HANDLE);
		if (ibqp->qp_type == IB_QPT_GSI &&
		    ud->pkey_index >= to_skiff_port(ibqp->device)->pkey_count)
			return skiff_refuse(&wqe->cause, -EINVAL, OPERANDS);
		wqe->ud.address = to_skiff_ah(ud->ah)->address;
		wqe->ud.qpn = ud->remote_qpn;
		wqe->ud.qkey = ud->remote_qkey;
		wqe->ud.pkey_index = ud->pkey_index;
		if (wr->opcode != IB_WR_LSO)
			return 0;

		/* Like the payload, the header is the ULP's until the completion. */
		wqe->ud.header = ud->header;
		wqe->ud.header_len = ud->hlen;
		wqe->ud.mss = ud->mss;
		return in_range(ud->hlen, 1, SKIFF_MAX_MTU) && in_range(ud->mss, 1, SKIFF_MAX_MTU) ?
		       0 : skiff_refuse(&wqe->cause, -EINVAL, OPERANDS);
	}

	switch (wr->opcode) {
	case IB_WR_RDMA_READ_WITH_INV:
		if (!wr->num_sge)
			return skiff_refuse(&wqe->cause, -EINVAL, OPERANDS);
		fallthrough;
	case IB_WR_RDMA_READ:
	case IB_WR_RDMA_WRITE:
	case IB_WR_RDMA_WRITE_WITH_IMM:
		wqe->remote.iova = rdma_wr(wr)->remote_addr;
		wqe->remote.rkey = rdma_wr(wr)->rkey;
		return 0;
	case IB_WR_ATOMIC_CMP_AND_SWP:
	case IB_WR_ATOMIC_FETCH_AND_ADD:
		wqe_set_atomic(wqe, atomic_wr(wr)->remote_addr, atomic_wr(wr)->rkey,
			       atomic_wr(wr)->compare_add, atomic_wr(wr)->swap);
		return 0;
	case IB_WR_REG_MR:
		wqe->reg = skiff_mr_reg_wr(reg_wr(wr));
		return 0;
	case IB_WR_SEND:
	case IB_WR_SEND_WITH_IMM:
	case IB_WR_SEND_WITH_INV:
	case IB_WR_LOCAL_INV:
		return 0;
	default:
		/* The kernel's verbs have no way to say the rest. */
		return skiff_refuse(&wqe->cause, -EINVAL, OPCODE, ibqp->qp_type, wr->opcode);
	}
}

static int wqe_from_kernel(const struct skiff_sq *sq, struct skiff_send_wqe *wqe,
			   const struct ib_qp *ibqp, const struct ib_send_wr *wr, bool flush)
{
	bool known = wqe_begin(wqe, ibqp->qp_type, wr->wr_id, wr->opcode, wr->send_flags,
			       wr->ex.imm_data);
	int i;

	/* ib_drain_sq() posts a WRITE to any type of QP. All that will be flushed may pass. */
	if (flush) {
		wqe->status = IB_WC_WR_FLUSH_ERR;
		return 0;
	}
	if (!known)
		return skiff_refuse(&wqe->cause, -EINVAL, OPCODE, ibqp->qp_type, wr->opcode);
	if (wqe_operands_from_kernel(wqe, ibqp, wr))
		return -EINVAL;
	if (wqe->op->flags & SKIFF_OP_LOCAL)
		return 0;
	if (!(wqe->flags & IB_SEND_INLINE))
		return wqe_set_sges(sq, wqe, wr->sg_list, wr->num_sge) ? -EINVAL : 0;
	if (!(wqe->op->flags & SKIFF_OP_GATHERS))
		return skiff_refuse(&wqe->cause, -EINVAL, INLINE_OPCODE);

	/* The addresses are the kernel's own, and the keys do not count. */
	for (i = 0; i < wr->num_sge; i++) {
		const struct ib_sge *sge = &wr->sg_list[i];

		if (sge->length > sq->max_inline - wqe->length)
			return skiff_refuse(&wqe->cause, -EINVAL, INLINE_TOO_LONG,
					    (u64)wqe->length + sge->length, sq->max_inline);
		memcpy(wqe->data + wqe->length, ib_virt_dma_to_ptr(sge->addr), sge->length);
		wqe->length += sge->length;
	}
	return 0;
}

/**
 * skiff_sq_post() - post a kernel ULP's work requests
 * @sq: the queue
 * @ibqp: its QP
 * @state: the QP's, which is read under the lock that a reset takes
 * @wr: the list; left at the first that was not posted
 * @why: set to the reason for that
 *
 * Context: any.
 * Return: 0, -ENOMEM if the queue is full, or -EINVAL.
 */
int skiff_sq_post(struct skiff_sq *sq, const struct ib_qp *ibqp, const enum ib_qp_state *state,
		  const struct ib_send_wr **wr, struct skiff_cause *why)
{
	struct skiff_send_wqe *wqe;
	int err;

	guard(spinlock_irqsave)(&sq->lock);
	if (READ_ONCE(*state) < IB_QPS_RTS)
		return skiff_refuse(why, -EINVAL, POST_STATE, READ_ONCE(*state));

	for (; *wr; *wr = (*wr)->next) {
		/* Pairs with skiff_sq_pop(): the owner is done with the place. */
		if (sq->tail - smp_load_acquire(&sq->done) > sq->mask)
			return skiff_refuse(why, -ENOMEM, QUEUE_FULL);

		wqe = skiff_sq_at(sq, sq->tail);
		err = wqe_from_kernel(sq, wqe, ibqp, *wr, READ_ONCE(*state) == IB_QPS_ERR);
		if (unlikely(err)) {
			*why = wqe->cause;
			return err;
		}
		smp_store_release(&sq->tail, sq->tail + 1); /* pairs with skiff_sq_fetch() */
	}
	return 0;
}

/* Keys and addresses are not checked until they are used, from the copy. */
static enum ib_wc_status wqe_operands_from_user(struct skiff_send_wqe *wqe,
						const struct ib_qp *ibqp,
						const struct rxe_send_wr *wr)
{
	const struct skiff_ah_entry *ah;

	wqe->srqn = ((const struct skiff_xrc_wr *)wr)->remote_srqn & SKIFF_SRQN_MASK;
	if (ibqp->qp_type == IB_QPT_UD) {
		ah = skiff_pool_find(&to_skiff_device(ibqp->device)->ahs,
				     READ_ONCE(wr->wr.ud.ah_num));
		if (!ah || ah->pd != ibqp->pd)
			return wqe_refuse(wqe, LOC_QP_OP_ERR, ADDRESS_HANDLE);
		wqe->ud.address = ah->address;
		wqe->ud.qpn = wr->wr.ud.remote_qpn;
		wqe->ud.qkey = wr->wr.ud.remote_qkey;
	} else if (wqe->opcode == IB_WR_BIND_MW) {
		wqe->bind = (struct skiff_bind_wr) {
			.iova = wr->wr.mw.addr,
			.length = wr->wr.mw.length,
			.mr_key = wr->wr.mw.mr_lkey,
			.mw_key = wr->wr.mw.mw_rkey,
			.new_key = wr->wr.mw.rkey,
			.access = wr->wr.mw.access,
		};
	} else if (wqe->opcode == IB_WR_FLUSH) {
		wqe->remote.iova = wr->wr.flush.remote_addr;
		wqe->remote.rkey = wr->wr.flush.rkey;
		wqe->remote.flush_type = wr->wr.flush.type;
		wqe->remote.flush_level = wr->wr.flush.level;
	} else if (wqe->op->flags & SKIFF_OP_ATOMIC) {
		wqe_set_atomic(wqe, wr->wr.atomic.remote_addr, wr->wr.atomic.rkey,
			       wr->wr.atomic.compare_add, wr->wr.atomic.swap);
	} else {
		wqe->remote.iova = wr->wr.rdma.remote_addr;
		wqe->remote.rkey = wr->wr.rdma.rkey;
	}
	return IB_WC_SUCCESS;
}

static enum ib_wc_status wqe_from_user(const struct skiff_sq *sq, struct skiff_send_wqe *wqe,
				       const struct ib_qp *ibqp, const struct rxe_send_wqe *entry)
{
	u32 num_sge = READ_ONCE(entry->dma.num_sge), length = READ_ONCE(entry->dma.length);
	const struct rxe_send_wr *wr = &entry->wr;
	u32 opcode = READ_ONCE(wr->opcode);
	enum ib_wc_status status;

	if (!wqe_begin(wqe, ibqp->qp_type, wr->wr_id, opcode, READ_ONCE(wr->send_flags),
		       READ_ONCE(wr->ex.imm_data)) ||
	    wqe->op->flags & SKIFF_OP_KERNEL)
		return wqe_refuse(wqe, LOC_QP_OP_ERR, OPCODE, ibqp->qp_type, opcode);

	status = wqe_operands_from_user(wqe, ibqp, wr);
	if (status || wqe->op->flags & SKIFF_OP_LOCAL)
		return status;
	if (wqe->opcode == IB_WR_FLUSH) {
		wqe->length = length;
		return IB_WC_SUCCESS;
	}
	if (wqe->opcode == IB_WR_ATOMIC_WRITE && (num_sge || length != sizeof(u64)))
		return wqe_refuse(wqe, LOC_LEN_ERR, ATOMIC_LENGTH, length);

	/*
	 * librxe's ibv_wr_*() calls leave a wrong total beside a list of SGEs, and set
	 * no flag for inline data. So the total counts only where there are no SGEs.
	 */
	if (!(wqe->flags & IB_SEND_INLINE) && (num_sge || !length))
		return wqe_set_sges(sq, wqe, entry->dma.sge, num_sge);

	if (!(wqe->op->flags & SKIFF_OP_GATHERS))
		return wqe_refuse(wqe, LOC_QP_OP_ERR, INLINE_OPCODE);
	if (length > sq->max_inline)
		return wqe_refuse(wqe, LOC_LEN_ERR, INLINE_TOO_LONG, length, sq->max_inline);
	memcpy(wqe->data, entry->dma.inline_data, length);
	wqe->length = length;
	wqe->flags |= IB_SEND_INLINE;
	return IB_WC_SUCCESS;
}

/**
 * skiff_sq_fetch() - take in what has been posted
 * @sq: the queue
 * @ibqp: its QP
 *
 * Context: the QP's owner.
 * Return: the index after the last WQE.
 */
u32 skiff_sq_fetch(struct skiff_sq *sq, const struct ib_qp *ibqp)
{
	u32 wanted;

	if (!sq->ring.map)
		return smp_load_acquire(&sq->tail); /* pairs with skiff_sq_post() */

	wanted = min(skiff_ring_ready(&sq->ring), sq->mask + 1);
	for (; sq->tail - sq->done < wanted; sq->tail++) {
		struct skiff_send_wqe *wqe = skiff_sq_at(sq, sq->tail);

		wqe->status = wqe_from_user(sq, wqe, ibqp, skiff_ring_slot(&sq->ring, sq->tail));
	}
	return sq->tail;
}
