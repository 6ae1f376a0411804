/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A QP's deadlines. Most are pushed back or cleared long before they come, so
 * the timer is only ever moved forward, and is left to expire for nothing.
 * It is cancelled only where no later wait would share the cost of that.
 */
#ifndef SKIFF_TRANSPORT_TIMER_H
#define SKIFF_TRANSPORT_TIMER_H

#include "transport/run.h"

void __skiff_timer_arm(struct skiff_timer *timer, ktime_t now, ktime_t when);
void skiff_timer_cancel_if_idle(struct skiff_timer *timer);
void skiff_timer_freeze(struct skiff_run *run);
void skiff_timer_thaw(struct skiff_run *run);
unsigned long skiff_timer_collect(struct skiff_run *run);

static inline void skiff_timer_set(struct skiff_run *run, enum skiff_deadline which, u64 delay_ns)
{
	struct skiff_timer *timer = &run->qp->timer;
	ktime_t when = ktime_add_ns(skiff_now(run), delay_ns);

	timer->deadlines[which] = when;
	if (!timer->expires || ktime_before(when, timer->expires))
		__skiff_timer_arm(timer, run->now, when);
}

static inline void skiff_timer_clear(struct skiff_qp *qp, enum skiff_deadline which)
{
	qp->timer.deadlines[which] = 0;
}

static inline bool skiff_timer_is_set(const struct skiff_qp *qp, enum skiff_deadline which)
{
	return qp->timer.deadlines[which];
}

static inline bool skiff_timer_is_due(struct skiff_run *run, enum skiff_deadline which)
{
	ktime_t when = run->qp->timer.deadlines[which];

	return when && !ktime_before(skiff_now(run), when);
}

/* At the end of a turn. */
static inline void skiff_timer_rest(struct skiff_qp *qp)
{
	if (qp->timer.rare)
		skiff_timer_cancel_if_idle(&qp->timer);
}

#endif /* SKIFF_TRANSPORT_TIMER_H */
