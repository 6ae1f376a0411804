// SPDX-License-Identifier: GPL-2.0
#include "obj/rq.h"

int skiff_rq_create_ring(struct skiff_ring *ring, u32 max_wr, u32 max_sge,
			 struct ib_ucontext *context)
{
	return skiff_ring_create(ring, max_wr,
				 sizeof(struct rxe_recv_wqe) + max_sge * sizeof(struct rxe_sge),
				 context);
}

int skiff_rq_init(struct skiff_rq *rq, const struct ib_pd *pd, u32 max_wr, u32 max_sge,
		  struct ib_ucontext *context)
{
	spin_lock_init(&rq->lock);
	rq->max_sge = max_sge;
	rq->pd = pd;
	return skiff_rq_create_ring(&rq->ring, max_wr, max_sge, context);
}

static int post_one(struct skiff_rq *rq, const struct ib_recv_wr *wr)
{
	struct rxe_recv_wqe *entry;

	lockdep_assert_held(&rq->lock);
	if (rq->ring.map || (u32)wr->num_sge > rq->max_sge)
		return -EINVAL;
	if (skiff_ring_full(&rq->ring))
		return -ENOMEM;

	entry = skiff_ring_slot(&rq->ring, rq->ring.tail);
	entry->wr_id = wr->wr_id;
	entry->dma.num_sge = wr->num_sge;
	memcpy(entry->dma.sge, wr->sg_list, wr->num_sge * sizeof(*wr->sg_list));
	skiff_ring_produce(&rq->ring, 1);
	return 0;
}

/* For kernel consumers. A process writes to the ring by itself. */
int skiff_rq_post(struct skiff_rq *rq, const struct ib_recv_wr *wr,
		  const struct ib_recv_wr **bad_wr)
{
	guard(spinlock_irqsave)(&rq->lock);
	for (; wr; wr = wr->next) {
		int err = post_one(rq, wr);

		if (err) {
			*bad_wr = wr;
			return err;
		}
	}
	return 0;
}

/* As skiff_rq_take(), for any of the SRQ's QPs. */
int skiff_srq_take(struct skiff_srq *srq, struct skiff_receive *receive, u32 len)
{
	int err;

	guard(spinlock_irqsave)(&srq->rq.lock);
	err = skiff_rq_take(&srq->rq, receive, len);
	if (err)
		return err;

	if (srq->limit && skiff_ring_ready(&srq->rq.ring) < srq->limit) {
		srq->limit = 0;
		skiff_events_raise(&srq->events, IB_EVENT_SRQ_LIMIT_REACHED);
	}
	return 0;
}

/*
 * Move the requests to @ring, and exchange that with the old ring. There may be
 * a million, so they are copied without the lock, which then covers only what
 * was posted and consumed meanwhile.
 */
int skiff_srq_swap_ring(struct skiff_srq *srq, struct skiff_ring *ring, u32 max_wr)
{
	struct skiff_ring *old = &srq->rq.ring;
	u32 head, ready, taken;
	int err;

	guard(mutex)(&srq->resize_lock);
	scoped_guard(spinlock_irq, &srq->rq.lock) {
		head = old->head;
		ready = skiff_ring_ready(old);
	}
	if (ready > max_wr)
		return -EINVAL;

	err = skiff_ring_move_unlocked(ring, old, head, ready);
	if (err)
		return err;

	guard(spinlock_irq)(&srq->rq.lock);
	taken = min(old->head - head, ready);
	skiff_ring_consume(ring, taken);
	ready -= taken;
	/* librxe posts nothing meanwhile, and a process must not choose our work under the lock. */
	if (!old->map)
		err = skiff_ring_move(ring, old, old->head + ready, skiff_ring_ready(old) - ready);
	if (!err)
		swap(*old, *ring);
	return err;
}
