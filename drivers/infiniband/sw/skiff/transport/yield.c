// SPDX-License-Identifier: GPL-2.0
/*
 * Keeping bulk out of a real-time process's way.
 *
 * A turn cannot be preempted, and a softirq runs on the time of whichever task
 * it interrupts. So a QP that moves long trains gives up its budget when it runs
 * on such a process's time, or when one may be waiting for the CPU. A worker
 * carries on, as after any turn that runs out of budget.
 *
 * We cannot see who waits, so we go by who has lately been on the CPU. Giving way
 * to everyone costs bulk 2%, and other tasks wait for whole time slices anyway.
 *
 * The process may poll, and so keep the worker off the CPU. So the timer ends the
 * wait, and the turn that comes then gives way to nobody.
 */
#include "transport/yield.h"

#define MAX_WAIT_NS	(300 * NSEC_PER_USEC)

DEFINE_PER_CPU(unsigned long, skiff_real_time_seen);

static bool cpu_is_wanted(void)
{
	unsigned long seen = this_cpu_read(skiff_real_time_seen);

	if (in_serving_softirq() && skiff_in_real_time())
		return true;
	return need_resched() && time_in_range(jiffies, seen, seen + HZ);
}

/* Only held doorbells can wait longer. The other deadlines judge by what has been received. */
static bool a_deadline_has_come(struct skiff_run *run)
{
	unsigned int which;

	for (which = 0; which < SKIFF_DEADLINES; which++)
		if (which != SKIFF_WAIT_DOORBELLS && skiff_timer_is_due(run, which))
			return true;
	return false;
}

void skiff_yield_if_wanted(struct skiff_run *run)
{
	enum ib_qp_state state = run->qp->state;

	/* After an error, the consumer expects the flush at once. */
	if (likely(!cpu_is_wanted()) || run->urgent || !run->stage_budget ||
	    state == IB_QPS_ERR || state == IB_QPS_SQE)
		return;

	run->urgent = a_deadline_has_come(run);
	if (!run->urgent) {
		skiff_count(run->port, SKIFF_YIELDS);
		run->stage_budget = 0;
		run->budget = 0;
	}
}

/* From the time that a QP gives way until it has caught up, the timer backs the worker. */
void __skiff_yield_end(struct skiff_run *run)
{
	struct skiff_qp *qp = run->qp;
	bool waiting = skiff_timer_is_set(qp, SKIFF_WAIT_CPU);

	if (likely(!run->unfinished)) {
		qp->bulk_turns--;
		skiff_timer_clear(qp, SKIFF_WAIT_CPU);
	} else if (run->stage_budget ? waiting || run->urgent : !waiting) {
		/* Only a turn that did some work may push the deadline back. */
		skiff_timer_set(run, SKIFF_WAIT_CPU, MAX_WAIT_NS);
	}
}
