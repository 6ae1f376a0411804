// SPDX-License-Identifier: GPL-2.0
#include <linux/wait_bit.h>
#include <uapi/rdma/skiff_verbs.h>

#include "device.h"
#include "queue/cq.h"

static void cq_call_handler(struct work_struct *work)
{
	struct skiff_cq *cq = container_of(work, struct skiff_cq, notify);
	u32 raised = READ_ONCE(cq->raised);

	cq->ibcq.comp_handler(&cq->ibcq, cq->ibcq.cq_context);
	smp_store_mb(cq->delivered, raised); /* pairs with the waiter's barrier */
	wake_up_var(&cq->delivered);
}

/**
 * skiff_cq_init() - make a CQ
 * @cq: zeroed but for the core's part. Even after a failure it needs skiff_cq_destroy().
 * @entries: its least capacity
 * @timed: its entries have timestamps
 * @context: the process's, or NULL for a kernel ULP
 * @mminfo: set to where the process finds the ring
 *
 * Context: process.
 * Return: 0 or a negative errno.
 */
int skiff_cq_init(struct skiff_cq *cq, u32 entries, bool timed, struct ib_ucontext *context,
		  struct mminfo *mminfo)
{
	struct ib_cq *ibcq = &cq->ibcq;
	int err;

	cq->timed = timed;
	spin_lock_init(&cq->lock);
	mutex_init(&cq->resize_lock);
	INIT_WORK(&cq->notify, cq_call_handler);
	skiff_events_init(&cq->events,
			  (struct ib_event) { .device = ibcq->device, .element.cq = ibcq },
			  ibcq->event_handler, ibcq->cq_context);
	err = skiff_ring_create(&cq->ring, entries,
				context ? sizeof(struct ib_uverbs_wc) : sizeof(struct ib_wc),
				context);
	ibcq->cqe = cq->ring.mask;
	*mminfo = skiff_ring_mminfo(&cq->ring);
	return err;
}

/**
 * skiff_cq_destroy() - stop a CQ's handlers, and free its ring
 * @cq: which no QP uses
 *
 * Context: sleeps.
 */
void skiff_cq_destroy(struct skiff_cq *cq)
{
	cancel_work_sync(&cq->notify);
	skiff_events_stop(&cq->events);
	skiff_ring_destroy(&cq->ring);
}

/* The times fit into what rounds a slot up to a power of two. */
static_assert(sizeof(struct ib_uverbs_wc) > 32 && sizeof(struct skiff_timed_wc) <= 64);

/**
 * skiff_cq_write_times() - stamp a completion
 * @slot: a struct skiff_timed_wc in the ring
 *
 * Context: under the CQ's lock.
 */
void skiff_cq_write_times(void *slot)
{
	struct skiff_timed_wc *entry = slot;
	ktime_t now = ktime_get();

	entry->timestamp = ktime_to_ns(now);
	entry->wallclock = ktime_to_ns(ktime_mono_to_real(now));
}

/**
 * skiff_cq_overrun() - a completion has found the CQ full
 * @cq: which raises IB_EVENT_CQ_ERR the first time
 *
 * Context: under the CQ's lock.
 */
void skiff_cq_overrun(struct skiff_cq *cq)
{
	lockdep_assert_held(&cq->lock);
	if (cq->overrun)
		return;

	WRITE_ONCE(cq->overrun, true);
	skiff_count(to_skiff_port(cq->ibcq.device), SKIFF_CQ_OVERRUNS);
	skiff_events_raise(&cq->events, IB_EVENT_CQ_ERR);
}

/**
 * skiff_cq_fail() - make a CQ fail as if it had overrun
 * @cq: the CQ
 *
 * Context: any; takes the CQ's lock.
 */
void skiff_cq_fail(struct skiff_cq *cq)
{
	guard(spinlock_irqsave)(&cq->lock);
	skiff_cq_overrun(cq);
}

/**
 * skiff_cq_progress() - count a CQ's completions
 * @cq: the CQ
 *
 * Context: any; takes the CQ's lock.
 * Return: counts that wrap.
 */
struct skiff_cq_progress skiff_cq_progress(struct skiff_cq *cq)
{
	u32 added;

	guard(spinlock_irqsave)(&cq->lock);
	added = cq->base + cq->ring.tail;
	return (struct skiff_cq_progress) { added, added - skiff_ring_used(&cq->ring) };
}

/**
 * skiff_cq_notify() - disarm a CQ, and have its completion handler called
 * @cq: which is armed
 *
 * Userspace's handler only queues an event. A kernel ULP's may call any verb, so it is
 * deferred.
 *
 * Context: under the CQ's lock.
 */
void skiff_cq_notify(struct skiff_cq *cq)
{
	lockdep_assert_held(&cq->lock);
	cq->armed = 0;
	if (cq->ring.map) {
		cq->ibcq.comp_handler(&cq->ibcq, cq->ibcq.cq_context);
	} else if (cq->ibcq.comp_handler) {
		WRITE_ONCE(cq->raised, cq->raised + 1);
		queue_work(system_bh_wq, &cq->notify);
	}
}

/**
 * skiff_cq_is_empty() - has every completion been polled?
 * @cq: the CQ
 *
 * Context: any; takes the CQ's lock.
 * Return: true if so.
 */
bool skiff_cq_is_empty(struct skiff_cq *cq)
{
	guard(spinlock_irqsave)(&cq->lock);
	return !skiff_ring_used(&cq->ring);
}

/* The poll_cq verb. */
int skiff_poll_cq(struct ib_cq *ibcq, int count, struct ib_wc *wc)
{
	struct skiff_cq *cq = to_skiff_cq(ibcq);
	int i;

	guard(spinlock_irqsave)(&cq->lock);
	if (cq->ring.map)
		return -EINVAL;

	count = clamp_t(int, count, 0, cq->ring.tail - cq->ring.head);
	for (i = 0; i < count; i++)
		wc[i] = *(struct ib_wc *)skiff_ring_slot(&cq->ring, cq->ring.head + i);
	skiff_ring_consume(&cq->ring, count);
	return count;
}

/* The req_notify_cq verb. */
int skiff_req_notify_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags flags)
{
	struct skiff_cq *cq = to_skiff_cq(ibcq);

	guard(spinlock_irqsave)(&cq->lock);
	if (cq->armed != IB_CQ_NEXT_COMP)
		cq->armed = flags & IB_CQ_SOLICITED_MASK;
	return flags & IB_CQ_REPORT_MISSED_EVENTS && skiff_ring_used(&cq->ring);
}

/**
 * skiff_cq_swap_ring() - resize a CQ of userspace
 * @cq: the CQ
 * @ring: gets its completions, and is exchanged with the old ring
 * @entries: what was asked for
 *
 * There may be millions, so only the latest arrivals are copied under the lock.
 *
 * Context: process.
 * Return: 0, or -EINVAL if they do not fit.
 */
int skiff_cq_swap_ring(struct skiff_cq *cq, struct skiff_ring *ring, u32 entries)
{
	u32 tail, used;
	int err;

	guard(mutex)(&cq->resize_lock);
	scoped_guard(spinlock_irq, &cq->lock) {
		tail = cq->ring.tail;
		used = skiff_ring_used(&cq->ring);
	}
	if (used > entries)
		return -EINVAL;

	err = skiff_ring_move_unlocked(ring, &cq->ring, tail - used, used);
	if (err)
		return err;

	guard(spinlock_irq)(&cq->lock);
	err = skiff_ring_move(ring, &cq->ring, tail, cq->ring.tail - tail);
	if (err)
		return err;

	cq->base += cq->ring.tail - ring->tail;
	swap(cq->ring, *ring);
	cq->ibcq.cqe = cq->ring.mask;
	return 0;
}

/**
 * skiff_cq_forget_qp() - remove a kernel ULP's completions that point to a QP
 * @cq: the CQ
 * @ibqp: which is being reset
 *
 * Context: interrupts on.
 */
void skiff_cq_forget_qp(struct skiff_cq *cq, const struct ib_qp *ibqp)
{
	struct skiff_ring *ring = &cq->ring;
	u32 from, to;

	if (cq->ibcq.uobject)
		return;

	guard(spinlock_irq)(&cq->lock);
	for (from = ring->tail, to = from; from != ring->head; from--) {
		const struct ib_wc *wc = skiff_ring_slot(ring, from - 1);

		if (wc->qp != ibqp)
			memmove(skiff_ring_slot(ring, --to), wc, sizeof(*wc));
	}
	skiff_ring_consume(ring, to - ring->head);
}

/**
 * skiff_cq_synchronize() - finish any notification
 * @cq: whose handler the core no longer expects to run once its QPs have gone
 *
 * Context: process.
 */
void skiff_cq_synchronize(struct skiff_cq *cq)
{
	u32 raised = READ_ONCE(cq->raised);

	/* Not flush_work(), which the workers that reclaim memory may not call on this. */
	wait_var_event(&cq->delivered, (s32)(READ_ONCE(cq->delivered) - raised) >= 0);
}
