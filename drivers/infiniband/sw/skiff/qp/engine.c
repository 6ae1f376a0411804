// SPDX-License-Identifier: GPL-2.0
/*
 * Who runs a QP.
 *
 * One context at a time owns a QP's protocol state, so none of it needs a lock.
 * Whoever brings work (a doorbell, a train, the timer) takes the QP if it is free, and
 * does all that can be done in engine_turn(), within a budget. If it is not free, the
 * newcomer leaves any train in the backlog and sets ENGINE_AGAIN, which keeps the owner
 * from letting go before it has looked once more. What a budget leaves over goes to a
 * worker. Lockdep knows ownership as qp->dep_map.
 *
 * A whole segment cannot wait in a backlog without being copied. So whoever brings one
 * borrows the QP if it is free, even in the middle of another QP's turn, and places the
 * payload at once. The borrowed QP stays owned, and has its own turn when that other turn or
 * the link's batch has ended. So turns never nest, and one ACK covers the batch.
 *
 * A verb that changes the QP pauses it: it becomes the owner. Like any owner it keeps
 * bottom halves off, so that it cannot be preempted while packets wait. Destroying a QP
 * is a pause without end. The QP's memory outlasts those who found it through RCU or
 * hold a reference, and as they can no longer own it, they touch nothing but the flags,
 * the backlog's lock and disabled work.
 */
#include "base/work.h"
#include "diag/trace.h"
#include "link/packet/verifier.h"
#include "qp/qp.h"
#include "transport/input.h"

#define ENGINE_OWNED	BIT(0)
#define ENGINE_AGAIN	BIT(1)
#define ENGINE_WANTED	BIT(2)	/* a verb spins until the owner clears this, and then owns it */

/* How often an owner goes round for others before it calls the worker. */
#define MAX_TURNS	4

/* With this much waiting for it, a QP is the bottleneck, and says so before it has to drop. */
#define CONGESTED_BYTES	(SKIFF_QP_HELD_BYTES / 4)

/*
 * The QPs that one CPU has borrowed at a time, and the work that they may do between them in
 * one batch. Each turn counts for some, as two QPs of a device could answer each other for ever.
 */
#define MAX_BORROWED	16
#define BATCH_BUDGET	(4 * SKIFF_BUDGET)
#define TURN_COST	(SKIFF_BUDGET / 32)

struct engine_cpu {
	bool running;	/* our packets may cross an interface that is itself on skiff */
	bool placing;	/* a borrowed QP is taking a segment */
	u8 count;
	int spent;	/* of BATCH_BUDGET */
	struct skiff_qp *borrowed[MAX_BORROWED];
	struct skiff_turn turn;	/* of the one that took the latest segment, while it is borrowed */
};

static DEFINE_PER_CPU(struct engine_cpu, engine_cpu);

static void engine_defer(struct skiff_qp *qp)
{
	queue_work(skiff_engine_wq, &qp->engine.work);
}

static bool engine_try_take(struct skiff_qp *qp)
{
	if (atomic_cmpxchg(&qp->engine.owner, 0, ENGINE_OWNED))
		return false;

	lock_map_acquire_try(&qp->dep_map);
	return true;
}

/* Take the QP, or have its owner look once more. */
static bool engine_take_or_tell(struct skiff_qp *qp)
{
	if (atomic_fetch_or(ENGINE_OWNED | ENGINE_AGAIN, &qp->engine.owner) & ENGINE_OWNED)
		return false;

	lock_map_acquire_try(&qp->dep_map);
	return true;
}

/* Take the QP, or make sure that someone else will look at it. */
static bool engine_take(struct skiff_qp *qp)
{
	if (unlikely(this_cpu_read(engine_cpu.running))) {
		engine_defer(qp);
		return false;
	}
	return engine_try_take(qp) || engine_take_or_tell(qp);
}

/* Let go, unless there is more to look at and @willing. A waiting verb comes first. */
static bool engine_release(struct skiff_qp *qp, bool willing, bool unfinished)
{
	int new, old = ENGINE_OWNED;

	do {
		new = old & ENGINE_WANTED || (old & ENGINE_AGAIN && willing) ? ENGINE_OWNED : 0;
	} while (!atomic_try_cmpxchg(&qp->engine.owner, &old, new));

	if (new && !(old & ENGINE_WANTED))
		return false;

	lock_map_release(&qp->dep_map);
	if (!new && (unfinished || old & ENGINE_AGAIN))
		engine_defer(qp);
	return true;
}

/* For the owner. A train that is added after this look comes with ENGINE_AGAIN. */
static bool backlog_is_empty(const struct skiff_engine *engine)
{
	return !engine->stalled && skb_queue_empty_lockless(&engine->backlog);
}

static bool backlog_charge(struct skiff_qp *qp, struct sk_buff *skb)
{
	bool faulting = skiff_fault_is_pending(&qp->fault);

	/* A page fault may be waiting for memory, so no train from the reserves waits for one. */
	if (!(faulting && skb_pfmemalloc(skb)) && skiff_qp_charge(qp, skb->truesize, faulting))
		return true;

	skiff_train_drop(&qp->dev->port, skb, SKIFF_RX_OVERFLOW);
	return false;
}

/* For anyone who found the QP. */
static void backlog_add(struct skiff_qp *qp, struct sk_buff *skb)
{
	struct skiff_engine *engine = &qp->engine;

	guard(spinlock)(&engine->backlog.lock);
	if (engine->dead) {
		skiff_train_drop(&qp->dev->port, skb, SKIFF_RX_NO_QP);
	} else if (backlog_charge(qp, skb)) {
		__skb_queue_tail(&engine->backlog, skb);
		WRITE_ONCE(engine->backlog_bytes, engine->backlog_bytes + skb->truesize);
	}
}

static struct sk_buff *backlog_take(struct skiff_qp *qp)
{
	struct sk_buff *skb = qp->engine.stalled;

	if (skb) {
		qp->engine.stalled = NULL;
	} else {
		guard(spinlock)(&qp->engine.backlog.lock);
		skb = __skb_dequeue(&qp->engine.backlog);
		WRITE_ONCE(qp->engine.backlog_bytes, qp->engine.backlog_bytes - skb->truesize);
	}
	skiff_qp_uncharge(qp, skb->truesize);
	return skb;
}

/* Returns false if the QP has to wait for a page. The rest of the train is then put back. */
static bool engine_input(struct skiff_turn *turn, struct sk_buff *skb)
{
	if (likely(skiff_input(turn, skb)))
		return true;

	if (backlog_charge(turn->qp, skb))
		turn->qp->engine.stalled = skb;
	return false;
}

static void engine_drain_backlog(struct skiff_turn *turn)
{
	struct skiff_qp *qp = turn->qp;

	if (READ_ONCE(qp->engine.backlog_bytes) > CONGESTED_BYTES && !skiff_qp_is_datagram(qp) &&
	    skiff_qp_is_receiving(qp))
		skiff_responder_send_cnp(turn);

	while (!backlog_is_empty(&qp->engine) && !skiff_fault_is_pending(&qp->fault) &&
	       skiff_has_budget(turn) && engine_input(turn, backlog_take(qp)))
		;
}

static void engine_expire(struct skiff_turn *turn)
{
	unsigned long due = skiff_timer_collect(&turn->qp->timer, &turn->now);

	if (!due)
		return;

	trace_skiff_timer(turn->qp->ibqp, due);
	skiff_requester_expire(turn, due);
	skiff_responder_expire(turn, due);
	if (due & BIT(SKIFF_TIMER_DELAY))
		skiff_inject_send_delayed(turn);
}

/*
 * Packets come before deadlines: an answer that has arrived is not late. Even with no @budget
 * for its stages, a turn sends the ACK that is due. Returns what they have spent.
 */
static int engine_turn(struct skiff_turn *turn, int budget)
{
	struct skiff_qp *qp = turn->qp;
	struct skiff_engine *engine = &qp->engine;
	struct workqueue_struct *fault_wq;
	int left;

	if (unlikely(!backlog_is_empty(engine)))
		engine_drain_backlog(turn);
	if (unlikely(skiff_timer_has_fired(&qp->timer)) &&
	    (!skiff_fault_is_pending(&qp->fault) || qp->state == IB_QPS_ERR))
		engine_expire(turn);
	if (skiff_rules_have(&turn->port->rules, SKIFF_QP_ACTIONS | SKIFF_DEVICE_ACTIONS))
		skiff_inject_turn(turn);

	left = turn->budget;
	turn->budget = budget;
	skiff_responder_send(turn);

	left += turn->budget;
	turn->budget = budget;
	skiff_requester_send(turn);
	if (qp->kernel)
		skiff_responder_join_reply(turn);
	if (unlikely(qp->state == IB_QPS_ERR))
		skiff_responder_flush(turn);

	skiff_output_flush(turn);
	skiff_cursor_release(&turn->cursor);
	skiff_requester_end_turn(turn);
	if (unlikely(qp->strict))
		skiff_strict_end_turn(turn);
	fault_wq = skiff_fault_start(&qp->fault);
	if (unlikely(fault_wq)) {
		skiff_count(turn->port, SKIFF_PAGE_FAULTS);
		skiff_qp_get(qp);
		queue_work(fault_wq, &engine->fault_work);
	}
	return 3 * budget - left - turn->budget;
}

static __always_inline void engine_begin_turn(struct skiff_turn *turn, struct skiff_qp *qp)
{
	turn->port = &qp->dev->port;
	turn->unfinished = false;
	skiff_cursor_init(&turn->cursor, qp->dev, qp->serial, &qp->fault, &turn->why);
	skiff_output_begin(turn);
}

/*
 * Run a QP that the caller has taken, and let it go. What a @doorbell brings may be held back.
 * Returns what it has spent.
 */
static int engine_run_one(struct skiff_qp *qp, struct sk_buff *skb, bool doorbell, int budget)
{
	struct skiff_turn turn __uninitialized;
	unsigned int turns = 0;
	int spent = 0;

	lockdep_assert_held(qp);
	turn.qp = qp;
	turn.now = 0;
	if (doorbell && skiff_doorbell_hold(&turn) && engine_release(qp, true, false))
		return 0;

	engine_begin_turn(&turn, qp);
	turn.budget = budget;
	this_cpu_write(engine_cpu.running, true);
	if (skb)
		engine_input(&turn, skb);
	do {
		spent += engine_turn(&turn, budget);
		turn.now = 0;
		turn.budget = budget;
	} while (!engine_release(qp, !turn.unfinished && ++turns < MAX_TURNS, turn.unfinished));
	this_cpu_write(engine_cpu.running, false);
	return spent;
}

static int engine_batch_budget(const struct engine_cpu *cpu)
{
	return clamp(BATCH_BUDGET - cpu->spent, 0, SKIFF_BUDGET);
}

/* Each gets a turn, however little is left for it: it may have a completion to acknowledge. */
static void engine_run_borrowed(struct engine_cpu *cpu)
{
	while (cpu->count) {
		struct skiff_qp *qp = cpu->borrowed[0];
		int spent;

		cpu->turn.qp = NULL;
		for (unsigned int i = 1; i < cpu->count; i++)
			cpu->borrowed[i - 1] = cpu->borrowed[i];
		cpu->count--;
		spent = engine_run_one(qp, NULL, false, engine_batch_budget(cpu));
		cpu->spent = min(cpu->spent + spent + TURN_COST, BATCH_BUDGET);
	}
}

/**
 * skiff_engine_end_batch() - run the QPs that this CPU has borrowed, and let them go
 *
 * Context: bottom halves off and under RCU, as since they were borrowed; in no turn.
 */
void skiff_engine_end_batch(void)
{
	struct engine_cpu *cpu = this_cpu_ptr(&engine_cpu);

	engine_run_borrowed(cpu);
	cpu->spent = 0;
}

static void engine_run(struct skiff_qp *qp, struct sk_buff *skb, bool doorbell)
{
	engine_run_one(qp, skb, doorbell, SKIFF_BUDGET);
	if (this_cpu_read(engine_cpu.count))
		skiff_engine_end_batch();
}

static void engine_kick(struct skiff_qp *qp, bool doorbell)
{
	/* Kernel ULPs may post from anywhere, but the network stack is not so open. */
	if (unlikely(in_hardirq() || irqs_disabled()))
		return engine_defer(qp);

	local_bh_disable();
	rcu_read_lock();
	if (engine_take(qp))
		engine_run(qp, NULL, doorbell);
	rcu_read_unlock();
	local_bh_enable();
}

/**
 * skiff_engine_kick() - have a QP look for work, including what a doorbell has held back
 * @qp: which may have been stopped
 *
 * Context: any.
 */
void skiff_engine_kick(struct skiff_qp *qp)
{
	engine_kick(qp, false);
}

/**
 * skiff_engine_doorbell() - sends have been posted, which may wait a moment for more
 * @qp: the QP
 *
 * Context: any.
 */
void skiff_engine_doorbell(struct skiff_qp *qp)
{
	engine_kick(qp, true);
}

/**
 * skiff_engine_deliver() - give a QP a train
 * @qp: which may have been stopped
 * @skb: consumed
 *
 * Context: bottom halves off, under RCU.
 */
void skiff_engine_deliver(struct skiff_qp *qp, struct sk_buff *skb)
{
	bool taken = !this_cpu_read(engine_cpu.running) && engine_try_take(qp);

	if (likely(taken && backlog_is_empty(&qp->engine) && !skiff_fault_is_pending(&qp->fault)))
		return engine_run(qp, skb, false);

	backlog_add(qp, skb);
	if (taken || engine_take(qp))
		engine_run(qp, NULL, false);
}

/* Only root sees this report, as there is no QP whose creator could. */
static noinline void engine_report_no_qp(struct skiff_port *port, u32 qpn, u32 packets,
					 const struct skiff_address *from)
{
	skiff_counters_drop(&port->ibdev, port->counters, SKIFF_RX_NO_QP, packets);
	skiff_why_add(&port->why, &port->ibdev, &(struct skiff_report) {
		.cause.reason = SKIFF_WHY_NO_QP,
		.peer = from->dest,
		.qpn = qpn,
		.lid = from->dlid,
		.event = SKIFF_EVENT_DROPPED,
		.operation = SKIFF_NO_OPERATION,
	});
}

static noinline void engine_drop_no_qp(struct skiff_port *port, struct sk_buff *skb, u32 qpn)
{
	struct skiff_address from = {};

	port->ops->sender(skb, &from);
	engine_report_no_qp(port, qpn, skiff_train_packets(skb), &from);
	kfree_skb_reason(skb, SKB_DROP_REASON_NO_SOCKET);
}

/**
 * skiff_engine_receive() - a link's receive callback
 * @port: where the train came
 * @skb: consumed
 * @qpn: the QP that all its packets name
 *
 * Context: bottom halves off, under RCU.
 */
void skiff_engine_receive(struct skiff_port *port, struct sk_buff *skb, u32 qpn)
{
	struct skiff_qp *qp = skiff_pool_find(&to_skiff_device(&port->ibdev)->qps, qpn);

	if (likely(qp))
		skiff_engine_deliver(qp, skb);
	else
		engine_drop_no_qp(port, skb, qpn);
}

static struct skiff_qp *engine_find_borrowed(const struct engine_cpu *cpu,
					     const struct skiff_port *port, u32 qpn)
{
	for (unsigned int i = 0; i < cpu->count; i++)
		if (cpu->borrowed[i]->qpn == qpn && &cpu->borrowed[i]->dev->port == port)
			return cpu->borrowed[i];
	return NULL;
}

static bool engine_borrow(struct engine_cpu *cpu, struct skiff_qp *qp)
{
	if (unlikely(cpu->count == MAX_BORROWED)) {
		if (cpu->running)
			return false;
		engine_run_borrowed(cpu);
	}
	if (!engine_try_take(qp))
		return false;

	cpu->borrowed[cpu->count++] = qp;
	return true;
}

static noinline void backlog_add_whole(struct skiff_qp *qp, struct skiff_whole *whole)
{
	struct skiff_port *port = &qp->dev->port;
	u32 psns;

	skiff_count_add(port, SKIFF_RX_COPIED_BYTES, whole->seg.header.payload_len);
	for (;; skiff_whole_advance(whole, psns)) {
		struct sk_buff *skb = skiff_whole_save(whole, qp->gfp);

		if (!skb)
			return skiff_drop(port, SKIFF_RX_OVERFLOW, whole->seg.psns);

		psns = skiff_train_packets(skb);
		backlog_add(qp, skb);
		if (psns == whole->seg.psns)
			return;
	}
}

/* Have a borrowed QP take a segment, and save what it cannot take yet. */
static void engine_place(struct engine_cpu *cpu, struct skiff_qp *qp, struct skiff_whole *whole)
{
	struct skiff_turn *turn = &cpu->turn;
	int budget = engine_batch_budget(cpu);
	bool running = cpu->running;

	if (turn->qp != qp) {
		turn->qp = qp;
		turn->now = 0;
		engine_begin_turn(turn, qp);
	}
	turn->budget = budget;
	skiff_cursor_copy_from(&turn->cursor, whole->source);
	cpu->running = true;
	cpu->placing = true;
	if (unlikely(!skiff_input_whole(turn, whole)))
		backlog_add_whole(qp, whole);

	skiff_cursor_release(&turn->cursor);
	if (unlikely(skiff_output_is_open(&turn->tx))) {
		if (whole->source)
			skiff_cursor_release(whole->source);
		skiff_output_flush(turn);
	}
	cpu->spent += budget - turn->budget;
	cpu->placing = false;
	cpu->running = running;
}

/**
 * skiff_engine_receive_whole() - a link's receive_whole callback
 * @port: where the segment came
 * @whole: which is changed, and whose source may be released
 *
 * Context: bottom halves off, under RCU. Outside a turn, skiff_engine_end_batch() must follow.
 */
void skiff_engine_receive_whole(struct skiff_port *port, struct skiff_whole *whole)
{
	struct engine_cpu *cpu = this_cpu_ptr(&engine_cpu);
	struct skiff_qp *qp = engine_find_borrowed(cpu, port, whole->seg.header.qpn);
	bool borrowed = qp;

	if (!borrowed) {
		qp = skiff_pool_find(&to_skiff_device(&port->ibdev)->qps, whole->seg.header.qpn);
		if (unlikely(!qp))
			return engine_report_no_qp(port, whole->seg.header.qpn, whole->seg.psns,
						   whole->from);
		borrowed = engine_borrow(cpu, qp);
	}
	if (likely(borrowed && !cpu->placing && backlog_is_empty(&qp->engine) &&
		   (!whole->source || skiff_input_is_ready(qp, whole))))
		return engine_place(cpu, qp, whole);

	backlog_add_whole(qp, whole);
	if (borrowed || !engine_take_or_tell(qp))
		return;
	if (cpu->count < MAX_BORROWED)
		cpu->borrowed[cpu->count++] = qp;
	else
		engine_release(qp, false, true);
}

/* A turn of one stage, by a verb that has paused the QP. */
static noinline void engine_run_stage(struct skiff_qp *qp, void (*stage)(struct skiff_turn *turn))
{
	struct skiff_turn turn = { .qp = qp, .budget = SKIFF_BUDGET };

	engine_begin_turn(&turn, qp);
	this_cpu_write(engine_cpu.running, true);
	stage(&turn);
	skiff_output_flush(&turn);
	skiff_cursor_release(&turn.cursor);
	this_cpu_write(engine_cpu.running, false);
	skiff_engine_end_batch();
}

/**
 * skiff_engine_pause() - become the owner, after at most one turn of the present one
 * @qp: which no other verb is pausing
 *
 * Context: process. Returns with bottom halves off and under RCU.
 */
void skiff_engine_pause(struct skiff_qp *qp)
	__acquires(RCU)
{
	atomic_t *owner = &qp->engine.owner;
	int old = 0;

	might_sleep();
	local_bh_disable();
	rcu_read_lock();
	lock_map_acquire(&qp->dep_map);
	while (!atomic_try_cmpxchg(owner, &old, old ? old | ENGINE_WANTED : ENGINE_OWNED))
		;
	atomic_cond_read_acquire(owner, !(VAL & ENGINE_WANTED));

	/* The verb may end the connection, whose peer must still learn what has arrived. */
	if (skiff_responder_delays_ack(&qp->responder)) {
		skiff_responder_repeat_ack(&qp->responder);
		engine_run_stage(qp, skiff_responder_send);
	}
}

/**
 * skiff_engine_send_delayed() - send what rules have delayed, as far as one turn's budget goes
 * @qp: which the caller has paused, and is about to reset
 *
 * Packets that were slow on a real path would outlast their QP.
 */
void skiff_engine_send_delayed(struct skiff_qp *qp)
{
	if (skiff_inject_end_delays(qp))
		engine_run_stage(qp, skiff_inject_send_delayed);
}

/**
 * skiff_engine_resume() - take a turn for whatever came during a pause, and end that
 * @qp: which the caller has paused
 */
void skiff_engine_resume(struct skiff_qp *qp)
	__releases(RCU)
{
	engine_run(qp, NULL, false);
	rcu_read_unlock();
	local_bh_enable();
}

/**
 * skiff_engine_reset() - drop the trains that are in the backlog
 * @qp: the QP
 *
 * Context: the QP's owner.
 */
void skiff_engine_reset(struct skiff_qp *qp)
{
	u32 count = skb_queue_len_lockless(&qp->engine.backlog) + !!qp->engine.stalled;

	lockdep_assert_held(qp);
	while (count--)
		skiff_train_drop(&qp->dev->port, backlog_take(qp), SKIFF_RX_WRONG_STATE);
}

/**
 * skiff_engine_stop() - make a pause last for ever
 * @qp: which the caller has paused. A page fault that is under way is not waited for.
 *
 * Context: ends the pause's RCU section, turns bottom halves on, and sleeps.
 */
void skiff_engine_stop(struct skiff_qp *qp)
	__releases(RCU)
{
	scoped_guard(spinlock, &qp->engine.backlog.lock)
		qp->engine.dead = true;
	skiff_engine_reset(qp);
	lock_map_release(&qp->dep_map);
	rcu_read_unlock();
	local_bh_enable();

	skiff_timer_stop(&qp->timer);
	disable_work_sync(&qp->engine.bh_work);
	disable_work_sync(&qp->engine.work);
}

static void engine_work(struct work_struct *work)
{
	skiff_engine_kick(container_of(work, struct skiff_qp, engine.work));
}

static void engine_bh_work(struct work_struct *work)
{
	skiff_engine_kick(container_of(work, struct skiff_qp, engine.bh_work));
}

static void engine_fault_work(struct work_struct *work)
{
	struct skiff_qp *qp = container_of(work, struct skiff_qp, engine.fault_work);

	skiff_fault_resolve(&qp->fault);
	skiff_engine_kick(qp);
	skiff_qp_put(qp);
}

static enum hrtimer_restart engine_timer(struct hrtimer *hrtimer)
{
	skiff_engine_kick(container_of(skiff_timer_fire(hrtimer), struct skiff_qp, timer));
	return HRTIMER_NORESTART;
}

static void engine_txq_wake(struct skiff_txq_waiter *waiter)
{
	skiff_engine_kick(container_of(skiff_output_of_waiter(waiter), struct skiff_qp, output));
}

/**
 * skiff_engine_init() - set up all that can run a QP
 * @qp: zeroed
 *
 * Context: any.
 */
void skiff_engine_init(struct skiff_qp *qp)
{
	skb_queue_head_init(&qp->engine.backlog);
	INIT_WORK(&qp->engine.work, engine_work);
	INIT_WORK(&qp->engine.bh_work, engine_bh_work);
	INIT_WORK(&qp->engine.fault_work, engine_fault_work);
	skiff_timer_init(&qp->timer, engine_timer);
	skiff_output_init(&qp->output, engine_txq_wake);
}
