// SPDX-License-Identifier: GPL-2.0
#include "transport/timer.h"

/* Several times the usual deadline, after which a busy QP sets its timer anew. */
#define RARE_NS		(4 * NSEC_PER_MSEC)

/* What does not count while the QP waits for its own NIC. */
static const unsigned long waits_for_peer = BIT(SKIFF_WAIT_ACK) | BIT(SKIFF_WAIT_PROBE);

static void start(struct skiff_timer *timer, ktime_t when)
{
	timer->expires = when;
	hrtimer_start(&timer->hrtimer, when, HRTIMER_MODE_ABS_SOFT);
}

void __skiff_timer_arm(struct skiff_timer *timer, ktime_t now, ktime_t when)
{
	timer->rare = ktime_sub(now, timer->armed_at) > RARE_NS;
	timer->armed_at = now;
	start(timer, when);
}

void skiff_timer_cancel_if_idle(struct skiff_timer *timer)
{
	unsigned int which;

	for (which = 0; which < SKIFF_DEADLINES; which++)
		if (timer->deadlines[which])
			return;

	/* Otherwise it has fired, and skiff_timer_collect() will follow. */
	if (hrtimer_try_to_cancel(&timer->hrtimer) > 0)
		timer->expires = 0;
	timer->rare = false;
}

/**
 * skiff_timer_freeze() - stop the waits for the peer
 * @run: the turn
 *
 * If they stand still already, this moves them on by the time that has passed. So a
 * turn that may set them starts with it.
 *
 * Context: the QP's owner.
 */
void skiff_timer_freeze(struct skiff_run *run)
{
	struct skiff_timer *timer = &run->qp->timer;
	ktime_t now = skiff_now(run);
	unsigned int which;

	for_each_set_bit(which, &waits_for_peer, SKIFF_DEADLINES)
		if (timer->frozen_at && timer->deadlines[which])
			timer->deadlines[which] += ktime_sub(now, timer->frozen_at);
	timer->frozen_at = now;
}

/**
 * skiff_timer_thaw() - let the waits for the peer run again, if they were frozen
 * @run: the turn
 *
 * Context: the QP's owner.
 */
void skiff_timer_thaw(struct skiff_run *run)
{
	struct skiff_timer *timer = &run->qp->timer;
	unsigned int which;

	if (!timer->frozen_at)
		return;

	skiff_timer_freeze(run);
	timer->frozen_at = 0;
	for_each_set_bit(which, &waits_for_peer, SKIFF_DEADLINES)
		if (timer->deadlines[which])
			skiff_timer_set(run, which,
					max_t(s64, ktime_sub(timer->deadlines[which], run->now), 0));
}

/* After the timer has fired: clear the deadlines that have come, and return a bit for each. */
unsigned long skiff_timer_collect(struct skiff_run *run)
{
	struct skiff_timer *timer = &run->qp->timer;
	ktime_t earliest = KTIME_MAX;
	unsigned long due = 0;
	unsigned int which;

	/* The clock is read after the flag, so it is no earlier than any expiry that set it. */
	smp_store_mb(timer->fired, false);
	run->now = ktime_get();

	for (which = 0; which < SKIFF_DEADLINES; which++) {
		ktime_t when = timer->deadlines[which];

		if (timer->frozen_at && waits_for_peer & BIT(which))
			continue;
		if (when && ktime_after(when, run->now)) {
			earliest = min(earliest, when);
		} else if (when) {
			timer->deadlines[which] = 0;
			due |= BIT(which);
		}
	}

	timer->expires = 0;
	if (earliest != KTIME_MAX)
		start(timer, earliest);
	return due;
}
