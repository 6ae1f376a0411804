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

void skiff_yield_if_wanted(struct skiff_run *run)
{
	/* A QP in error moves nothing, and its consumer expects the flush at once. */
	if (likely(!cpu_is_wanted()) || run->overdue || run->qp->state == IB_QPS_ERR)
		return;

	run->overdue = skiff_timer_is_due(run, SKIFF_WAIT_CPU);
	if (!run->overdue) {
		run->stage_budget = 0;
		run->budget = 0;
	}
}

void __skiff_yield_end(struct skiff_run *run)
{
	struct skiff_qp *qp = run->qp;

	if (likely(run->stage_budget)) {
		qp->bulk_turns--;
		skiff_timer_clear(qp, SKIFF_WAIT_CPU);
		if (likely(!run->overdue))
			return;
	}

	if (run->unfinished && !skiff_timer_is_set(qp, SKIFF_WAIT_CPU)) {
		skiff_count(run->port, SKIFF_YIELDS);
		skiff_timer_set(run, SKIFF_WAIT_CPU, MAX_WAIT_NS);
	}
}
