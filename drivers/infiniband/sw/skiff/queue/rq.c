// SPDX-License-Identifier: GPL-2.0
/*
 * Receive queues: a QP's own, shared ones, and XRC's.
 *
 * An XRC target QP has no receive queue, CQ or PD. Each request packet names an SRQ
 * of the QP's domain, which supplies all three. That SRQ may belong to another process,
 * which may destroy it at any moment. So a QP holds it from skiff_xrc_get() for as long
 * as it executes one packet, and destroying it waits for that and for nothing else.
 */
#include "queue/rq.h"

/**
 * struct skiff_xrc_entry - what a packet finds; it outlives its SRQ by a grace period
 * @sink: whose objects may be touched only by a user
 * @xrcd: its domain, only to be compared
 * @users: the SRQ, and each QP that holds it
 * @unused: completed by the last of them
 * @rcu: for freeing it
 */
struct skiff_xrc_entry {
	struct skiff_sink sink;
	const struct ib_xrcd *xrcd;
	refcount_t users;
	struct completion unused;
	struct rcu_head rcu;
};

static int rq_create_ring(struct skiff_ring *ring, u32 max_wr, u32 max_sge,
			  struct ib_ucontext *context)
{
	return skiff_ring_create(ring, max_wr,
				 sizeof(struct rxe_recv_wqe) + max_sge * sizeof(struct rxe_sge),
				 context);
}

/**
 * skiff_rq_init() - make a receive queue
 * @rq: zeroed
 * @pd: against which its keys are checked
 * @max_wr: what is asked for; set to what was granted
 * @max_sge: likewise
 * @context: the process's, or NULL for a kernel ULP
 * @mminfo: set to where the process finds the ring
 *
 * Context: process.
 * Return: 0 or a negative errno.
 */
int skiff_rq_init(struct skiff_rq *rq, const struct ib_pd *pd, u32 *max_wr, u32 *max_sge,
		  struct ib_ucontext *context, struct mminfo *mminfo)
{
	int err;

	spin_lock_init(&rq->lock);
	rq->pd = pd;
	rq->max_sge = max(*max_sge, 1);
	err = rq_create_ring(&rq->ring, *max_wr, rq->max_sge, context);
	*max_wr = rq->ring.mask;
	*max_sge = rq->max_sge;
	*mminfo = skiff_ring_mminfo(&rq->ring);
	return err;
}

/**
 * skiff_rq_destroy() - free a receive queue
 * @rq: which may be zeroed
 *
 * Context: process.
 */
void skiff_rq_destroy(struct skiff_rq *rq)
{
	skiff_ring_destroy(&rq->ring);
}

/**
 * skiff_rq_reset() - forget every WQE
 * @rq: a QP's own queue, which may be zeroed
 *
 * Context: the QP's owner.
 */
void skiff_rq_reset(struct skiff_rq *rq)
{
	if (rq->ring.shared)
		skiff_ring_consume(&rq->ring, skiff_ring_ready(&rq->ring));
}

/**
 * skiff_rq_post() - post a kernel ULP's work requests; userspace writes to the ring itself
 * @rq: the queue
 * @wr: the list
 * @bad_wr: set to the first that was not posted
 * @why: set to the reason for that
 *
 * Context: any.
 * Return: 0, -ENOMEM if the queue is full, or -EINVAL.
 */
int skiff_rq_post(struct skiff_rq *rq, const struct ib_recv_wr *wr,
		  const struct ib_recv_wr **bad_wr, struct skiff_cause *why)
{
	guard(spinlock_irqsave)(&rq->lock);
	for (; wr; wr = wr->next) {
		struct rxe_recv_wqe *entry = skiff_ring_slot(&rq->ring, rq->ring.tail);
		bool invalid = rq->ring.map || (u32)wr->num_sge > rq->max_sge;

		if (invalid || skiff_ring_full(&rq->ring)) {
			*bad_wr = wr;
			if (!invalid)
				return skiff_refuse(why, -ENOMEM, QUEUE_FULL);
			if (rq->ring.map)
				return skiff_refuse(why, -EINVAL, NO_QUEUE);
			return skiff_refuse(why, -EINVAL, TOO_MANY_SGES, wr->num_sge, rq->max_sge);
		}

		entry->wr_id = wr->wr_id;
		entry->dma.num_sge = wr->num_sge;
		memcpy(entry->dma.sge, wr->sg_list, wr->num_sge * sizeof(*wr->sg_list));
		skiff_ring_produce(&rq->ring, 1);
	}
	return 0;
}

static __always_inline int rq_take(struct skiff_rq *rq, struct skiff_recv_wqe *wqe, u32 len)
{
	const struct rxe_recv_wqe *entry = skiff_ring_slot(&rq->ring, rq->ring.head);
	u64 capacity;
	u32 num_sge;

	if (!skiff_ring_ready(&rq->ring))
		return -ENOENT;

	num_sge = READ_ONCE(entry->dma.num_sge);
	wqe->wr_id = entry->wr_id;
	wqe->malformed = num_sge > rq->max_sge;
	wqe->sgl = (struct skiff_sgl) {
		.sge = wqe->sge,
		.count = wqe->malformed ? 0 : num_sge,
		.access = IB_ACCESS_LOCAL_WRITE,
		.pd = rq->pd,
		.receive = true,
	};
	capacity = skiff_sges_copy(wqe->sge, entry->dma.sge, wqe->sgl.count);
	/* On adapters a length of 0 stands for 2 GiB; nothing relies on that. */
	wqe->capacity = min_t(u64, capacity, SZ_2G);
	if (unlikely(capacity < len) && !wqe->malformed)
		return -EMSGSIZE;

	skiff_ring_consume(&rq->ring, 1);
	wqe->taken = true;
	return 0;
}

/**
 * skiff_recv_take() - make sure that a QP has taken a receive
 * @wqe: the QP's
 * @sink: where to take one, if it has none
 * @len: what that has to hold, unless it is malformed
 *
 * Context: the QP's owner.
 * Return: 0, -ENOENT if none is posted, or -EMSGSIZE if it is too short and stays where it is.
 * Its capacity is then set all the same.
 */
int skiff_recv_take(struct skiff_recv_wqe *wqe, const struct skiff_sink *sink, u32 len)
{
	struct skiff_srq *srq = sink->srq;
	int err;

	if (wqe->taken)
		return len > wqe->capacity ? -EMSGSIZE : 0;
	if (!srq)
		return rq_take(sink->rq, wqe, len);

	guard(spinlock_irqsave)(&srq->rq.lock);
	err = rq_take(&srq->rq, wqe, len);
	if (!err && srq->limit && skiff_ring_ready(&srq->rq.ring) < srq->limit) {
		srq->limit = 0;
		skiff_events_raise(&srq->events, IB_EVENT_SRQ_LIMIT_REACHED);
	}
	return err;
}

/**
 * skiff_srq_init() - make an SRQ
 * @srq: zeroed but for the core's part. Even after a failure it needs skiff_srq_destroy().
 * @attr: what is asked for; set to what was granted
 * @context: the process's, or NULL for a kernel ULP
 * @mminfo: set to where the process finds the ring
 *
 * Context: process.
 * Return: 0 or a negative errno.
 */
int skiff_srq_init(struct skiff_srq *srq, struct ib_srq_attr *attr, struct ib_ucontext *context,
		   struct mminfo *mminfo)
{
	struct ib_srq *ibsrq = &srq->ibsrq;

	mutex_init(&srq->resize_lock);
	skiff_events_init(&srq->events,
			  (struct ib_event) { .device = ibsrq->device, .element.srq = ibsrq },
			  ibsrq->event_handler, ibsrq->srq_context);
	return skiff_rq_init(&srq->rq, ibsrq->pd, &attr->max_wr, &attr->max_sge, context, mminfo);
}

/**
 * skiff_srq_destroy() - free an SRQ
 * @srq: which no QP touches once this returns, nor an XRC SRQ's CQ
 *
 * Context: process.
 */
void skiff_srq_destroy(struct skiff_srq *srq)
{
	struct skiff_xrc_entry *entry = srq->xrc;

	if (entry) {
		skiff_pool_remove(&to_skiff_device(srq->ibsrq.device)->xrc_srqs,
				  srq->ibsrq.ext.xrc.srq_num);
		skiff_xrc_put(&entry->sink);
		wait_for_completion(&entry->unused);
		kfree_rcu(entry, rcu);
	}
	skiff_events_stop(&srq->events);
	skiff_rq_destroy(&srq->rq);
}

/**
 * skiff_srq_create_ring() - make a ring for skiff_srq_swap_ring()
 * @srq: the SRQ
 * @ring: the result
 * @max_wr: its least capacity
 * @context: the process's, or NULL for a kernel ULP
 *
 * Context: process.
 * Return: 0 or a negative errno.
 */
int skiff_srq_create_ring(const struct skiff_srq *srq, struct skiff_ring *ring, u32 max_wr,
			  struct ib_ucontext *context)
{
	return rq_create_ring(ring, max_wr, srq->rq.max_sge, context);
}

/**
 * skiff_srq_swap_ring() - resize an SRQ
 * @srq: the SRQ
 * @ring: gets its WQEs, and is exchanged with the old ring
 * @max_wr: what was asked for
 *
 * There may be a million WQEs, so they are copied without the lock, which then covers
 * only what was posted and consumed meanwhile.
 *
 * Context: process.
 * Return: 0, or -EINVAL if they do not fit.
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
	/* librxe posts nothing meanwhile, and userspace must not choose our work under the lock. */
	if (!old->map)
		err = skiff_ring_move(ring, old, old->head + ready, skiff_ring_ready(old) - ready);
	if (!err)
		swap(*old, *ring);
	return err;
}

/**
 * skiff_srq_set_limit() - arm the limit event (IBA 10.2.9.3)
 * @srq: the SRQ
 * @limit: raise it when fewer WQEs are left; 0 for never
 *
 * Context: process.
 */
void skiff_srq_set_limit(struct skiff_srq *srq, u32 limit)
{
	guard(spinlock_irq)(&srq->rq.lock);
	srq->limit = limit;
}

/* The query_srq verb. */
int skiff_query_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr)
{
	struct skiff_srq *srq = to_skiff_srq(ibsrq);

	guard(spinlock_irq)(&srq->rq.lock);
	attr->max_wr = srq->rq.ring.mask;
	attr->max_sge = srq->rq.max_sge;
	attr->srq_limit = srq->limit;
	return 0;
}

/**
 * skiff_srq_fail() - put an SRQ into its error state (IBA 10.2.9.5)
 * @srq: which raises IB_EVENT_SRQ_ERR the first time. It is for the caller to stop its QPs.
 *
 * Context: any.
 */
void skiff_srq_fail(struct skiff_srq *srq)
{
	guard(spinlock_irqsave)(&srq->rq.lock);
	if (!srq->failed)
		skiff_events_raise(&srq->events, IB_EVENT_SRQ_ERR);
	WRITE_ONCE(srq->failed, true);
}

/**
 * skiff_xrc_publish() - give an XRC SRQ its number
 * @srq: ready for use
 *
 * Context: process.
 * Return: 0 or -ENOMEM.
 */
int skiff_xrc_publish(struct skiff_srq *srq)
{
	struct skiff_xrc_entry *entry __free(kfree) = kzalloc(sizeof(*entry), GFP_KERNEL_ACCOUNT);
	struct skiff_pool *pool = &to_skiff_device(srq->ibsrq.device)->xrc_srqs;
	u32 *number = &srq->ibsrq.ext.xrc.srq_num;

	if (!entry || skiff_pool_reserve(pool, number))
		return -ENOMEM;

	entry->sink.pd = srq->rq.pd;
	entry->sink.srq = srq;
	entry->sink.cq = to_skiff_cq(srq->ibsrq.ext.cq);
	entry->xrcd = srq->ibsrq.ext.xrc.xrcd;
	refcount_set(&entry->users, 1);
	init_completion(&entry->unused);
	srq->xrc = no_free_ptr(entry);
	skiff_pool_publish(pool, *number, srq->xrc);
	return 0;
}

static struct skiff_xrc_entry *xrc_find(const struct ib_xrcd *xrcd, u32 srqn)
{
	struct skiff_xrc_entry *entry;

	entry = skiff_pool_find(&to_skiff_device(xrcd->device)->xrc_srqs, srqn);
	return entry && entry->xrcd == xrcd ? entry : NULL;
}

/**
 * skiff_xrc_get() - hold an XRC SRQ
 * @xrcd: the target QP's domain
 * @srqn: the number that a packet names
 *
 * Context: under RCU.
 * Return: its objects, for skiff_xrc_put(); NULL if the domain has no such SRQ.
 */
const struct skiff_sink *skiff_xrc_get(const struct ib_xrcd *xrcd, u32 srqn)
{
	struct skiff_xrc_entry *entry = xrc_find(xrcd, srqn);

	return entry && refcount_inc_not_zero(&entry->users) ? &entry->sink : NULL;
}

/**
 * skiff_xrc_put() - undo skiff_xrc_get()
 * @sink: its result
 *
 * Context: any.
 */
void skiff_xrc_put(const struct skiff_sink *sink)
{
	struct skiff_xrc_entry *entry = container_of(sink, struct skiff_xrc_entry, sink);

	if (refcount_dec_and_test(&entry->users))
		complete(&entry->unused);
}

/**
 * skiff_xrc_pd() - the PD in whose name a READ is answered
 * @xrcd: the target QP's domain
 * @srqn: the number that the READ named
 *
 * Context: under RCU.
 * Return: a PD that may only be compared; NULL, which no key has, if the SRQ has gone.
 */
const struct ib_pd *skiff_xrc_pd(const struct ib_xrcd *xrcd, u32 srqn)
{
	const struct skiff_xrc_entry *entry = xrc_find(xrcd, srqn);

	return entry ? entry->sink.pd : NULL;
}
