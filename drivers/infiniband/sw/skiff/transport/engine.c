// SPDX-License-Identifier: GPL-2.0
/*
 * Who runs a QP.
 *
 * One context at a time owns a QP's protocol state, so none of it needs a lock.
 * Whoever brings work (a doorbell, a train, the timer) takes the QP if it is
 * free, and does all that can be done, within a budget. If it is not free, the
 * newcomer only sets AGAIN, which keeps the owner from letting go before it has
 * looked once more. What a budget leaves over goes to a worker.
 *
 * A verb that changes the QP pauses it: it becomes the owner. Like any owner it
 * keeps bottom halves off, so that it cannot be preempted while packets wait.
 * Destroying a QP is a pause without end. The QP's memory outlasts those who found
 * it through RCU or hold a reference, and as they can no longer own it, they touch
 * nothing but the flags, the backlog's lock and disabled work.
 */
#include "base/compat.h"
#include "base/work.h"
#include "mem/odp.h"
#include "transport/backlog.h"
#include "transport/complete.h"
#include "transport/doorbell.h"
#include "transport/engine.h"
#include "transport/reorder.h"
#include "transport/reply.h"
#include "transport/requester.h"
#include "transport/retransmit.h"
#include "transport/rx.h"
#include "transport/throttle.h"
#include "transport/timer.h"
#include "transport/train.h"
#include "transport/yield.h"
#include "transport/zerocopy.h"

#define OWNED	BIT(0)
#define AGAIN	BIT(1)
#define WANTED	BIT(2)	/* a verb spins until the owner clears this, and is the owner then */

/* How often an owner goes round for others before it calls the worker. */
#define MAX_TURNS	4

enum reason {
	FOR_WORK,
	FOR_DOORBELL,	/* what was posted may wait for more */
	FOR_VERB,	/* nothing may wait */
};

/* Our packets may cross an interface that is itself on skiff. That must not nest. */
static DEFINE_PER_CPU(bool, skiff_running);

static void call_worker(struct skiff_qp *qp)
{
	queue_work(skiff_engine_wq, &qp->work);
}

static bool take_if_free(struct skiff_qp *qp)
{
	return !this_cpu_read(skiff_running) && !atomic_cmpxchg(&qp->owner, 0, OWNED);
}

/* Take the QP, or make sure that someone else will look at it. */
static bool take(struct skiff_qp *qp)
{
	if (likely(take_if_free(qp)))
		return true;

	if (this_cpu_read(skiff_running)) {
		call_worker(qp);
		return false;
	}
	return !(atomic_fetch_or(OWNED | AGAIN, &qp->owner) & OWNED);
}

/* Let go, unless there is more to look at and @willing. A waiting verb comes first. */
static bool let_go(struct skiff_qp *qp, bool willing, bool unfinished)
{
	int new, old = OWNED;

	do {
		new = old & WANTED || (old & AGAIN && willing) ? OWNED : 0;
	} while (!atomic_try_cmpxchg(&qp->owner, &old, new));

	if (old & WANTED)
		return true;
	if (!new && (unfinished || old & AGAIN))
		call_worker(qp);
	return !new;
}

static void expire_deadlines(struct skiff_run *run)
{
	unsigned long due = skiff_timer_collect(run);

	if (due & BIT(SKIFF_WAIT_RNR))
		skiff_retransmit_after_rnr(run);
	if (due & BIT(SKIFF_WAIT_ACK))
		skiff_retransmit_timeout(run);
	else if (due & BIT(SKIFF_WAIT_PROBE))
		skiff_retransmit_probe(run);
	if (due & BIT(SKIFF_WAIT_NIC))
		skiff_throttle_expire(run);
	if (due & BIT(SKIFF_WAIT_PAGES))
		skiff_zerocopy_expire(run);
	if (due & BIT(SKIFF_WAIT_HOLE))
		skiff_reorder_discard(run->qp);
	if (due & BIT(SKIFF_WAIT_REQUESTER))
		skiff_reply_remind(run);
}

/* Packets come before deadlines: an answer that has arrived is not late. */
static void work_through(struct skiff_run *run)
{
	struct skiff_qp *qp = run->qp;

	if (unlikely(!skiff_backlog_is_empty(qp) || !list_empty(&qp->resp.early)) &&
	    !skiff_awaits_page(qp))
		skiff_backlog_drain(run);
	if (unlikely(READ_ONCE(qp->timer.fired)) &&
	    (!skiff_awaits_page(qp) || qp->state == IB_QPS_ERR))
		expire_deadlines(run);

	run->budget = run->stage_budget;
	skiff_reply_send(run);

	if (unlikely(qp->sq.done != qp->sq.head))
		skiff_complete_released(qp);

	run->budget = run->stage_budget;
	skiff_throttle_begin_requests(run);
	if (!skiff_awaits_page(qp))
		skiff_requester_send(run);
	if (unlikely(qp->state == IB_QPS_ERR || qp->state == IB_QPS_SQE))
		skiff_complete_flush(run);

	skiff_train_send(run);
	skiff_cursor_release(&run->cursor);
	skiff_throttle_end(run);
	skiff_zerocopy_end(run);
	skiff_yield_end(run);
	skiff_timer_rest(qp);
	if (unlikely(READ_ONCE(qp->fault.state) == SKIFF_FAULT_WANTED)) {
		WRITE_ONCE(qp->fault.state, SKIFF_FAULT_RUNNING);
		skiff_count(run->port, SKIFF_PAGE_FAULTS);
		skiff_qp_get(qp);
		queue_work(skiff_fault_wq, &qp->fault_work);
	}
}

/*
 * Run a QP that the caller has taken, and let it go.
 * Context: bottom halves off, under RCU.
 */
static void run_qp(struct skiff_qp *qp, struct sk_buff *skb, enum reason reason)
{
	struct skiff_run run __uninitialized;
	unsigned int turns = 0;
	bool willing;

	skiff_run_init(&run, qp);
	run.urgent = reason == FOR_VERB;
	if (reason == FOR_DOORBELL && skiff_doorbell_hold(&run) && let_go(qp, true, false))
		return;

	this_cpu_write(skiff_running, true);
	if (unlikely(qp->timer.frozen_at))
		skiff_timer_freeze(&run);
	skiff_yield_begin(&run);
	if (skb && (unlikely(!run.budget) || !skiff_rx_train(&run, skb)))
		skiff_backlog_keep(&run, skb);

	do {
		work_through(&run);
		run.now = 0;
		run.budget = run.stage_budget;
		/* A turn without a budget costs little, and sets a timer that has fired again. */
		willing = (!run.unfinished || !run.stage_budget) && ++turns < MAX_TURNS;
	} while (!let_go(qp, willing, run.unfinished));
	this_cpu_write(skiff_running, false);
}

static void kick(struct skiff_qp *qp, enum reason reason)
{
	/* Kernel consumers may post from anywhere, but the network stack is not so open. */
	if (unlikely(in_hardirq() || irqs_disabled()))
		return call_worker(qp);

	local_bh_disable();
	rcu_read_lock();
	if (take(qp))
		run_qp(qp, NULL, reason);
	rcu_read_unlock();
	local_bh_enable();
}

/* Have the QP look for work. Any context. */
void skiff_engine_kick(struct skiff_qp *qp)
{
	kick(qp, FOR_WORK);
}

/* The same after posting sends, which may wait a moment for more. */
void skiff_engine_doorbell(struct skiff_qp *qp)
{
	kick(qp, FOR_DOORBELL);
}

/* The same before a change of state: whatever has been held back goes now. */
void skiff_engine_hurry(struct skiff_qp *qp)
{
	kick(qp, FOR_VERB);
}

/* Give a QP a train. Context: bottom halves off, under RCU. */
void skiff_engine_deliver(struct skiff_qp *qp, struct sk_buff *skb)
{
	if (likely(take_if_free(qp))) {
		if (likely(skiff_backlog_is_empty(qp) && !skiff_awaits_page(qp)))
			return run_qp(qp, skb, FOR_WORK);
		skiff_backlog_add(qp, skb);
		return run_qp(qp, NULL, FOR_WORK);
	}

	skiff_backlog_add(qp, skb);
	if (take(qp))
		run_qp(qp, NULL, FOR_WORK);
}

/**
 * skiff_engine_pause() - become the owner, after at most one turn of the present one
 * @qp: whose pause_lock is held
 *
 * Context: process. Returns with bottom halves off and under RCU.
 */
void skiff_engine_pause(struct skiff_qp *qp)
	__acquires(RCU)
{
	int old = 0;

	lockdep_assert_held(&qp->pause_lock);
	local_bh_disable();
	rcu_read_lock();
	while (!atomic_try_cmpxchg(&qp->owner, &old, old ? old | WANTED : OWNED))
		;
	atomic_cond_read_acquire(&qp->owner, !(VAL & WANTED));
}

/**
 * skiff_engine_resume() - take a turn for whatever came during a pause, and end that
 * @qp: which the caller has paused
 */
void skiff_engine_resume(struct skiff_qp *qp)
	__releases(RCU)
{
	run_qp(qp, NULL, FOR_VERB);
	rcu_read_unlock();
	local_bh_enable();
}

/**
 * skiff_engine_stop() - make a QP quiet for good
 * @qp: of which the caller stays the owner
 *
 * A page fault that is under way is not waited for.
 *
 * Context: process.
 */
void skiff_engine_stop(struct skiff_qp *qp)
{
	guard(mutex)(&qp->pause_lock);
	skiff_engine_pause(qp);
	rcu_read_unlock();
	local_bh_enable();

	skiff_backlog_close(qp);
	hrtimer_cancel(&qp->timer.hrtimer);
	disable_work_sync(&qp->zerocopy.work);
	disable_work_sync(&qp->work);
}

static void engine_work(struct work_struct *work)
{
	skiff_engine_kick(container_of(work, struct skiff_qp, work));
}

static void engine_pages_released(struct work_struct *work)
{
	skiff_engine_kick(container_of(work, struct skiff_qp, zerocopy.work));
}

static void engine_txq_wake(struct skiff_txq_waiter *waiter)
{
	skiff_engine_kick(container_of(waiter, struct skiff_qp, waiter));
}

static void fault_work(struct work_struct *work)
{
	struct skiff_qp *qp = container_of(work, struct skiff_qp, fault_work);
	int err = skiff_odp_fault(&qp->fault);

	/* Hand the struct back to the QP's owner. */
	smp_store_release(&qp->fault.state, err ? SKIFF_FAULT_FAILED : SKIFF_FAULT_NONE);
	skiff_engine_kick(qp);
	skiff_qp_put(qp);
}

static enum hrtimer_restart timer_fired(struct hrtimer *hrtimer)
{
	struct skiff_qp *qp = container_of(hrtimer, struct skiff_qp, timer.hrtimer);

	WRITE_ONCE(qp->timer.fired, true);
	skiff_engine_kick(qp);
	return HRTIMER_NORESTART;
}

void skiff_engine_init(struct skiff_qp *qp)
{
	INIT_WORK(&qp->work, engine_work);
	INIT_WORK(&qp->fault_work, fault_work);
	INIT_WORK(&qp->zerocopy.work, engine_pages_released);
	qp->waiter.wake = engine_txq_wake;
	hrtimer_setup(&qp->timer.hrtimer, timer_fired, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_SOFT);
	mutex_init(&qp->pause_lock);
	skb_queue_head_init(&qp->backlog);
	INIT_LIST_HEAD(&qp->resp.early);
}
