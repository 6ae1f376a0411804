/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One hrtimer for all of a QP's deadlines. Most are pushed back or cleared long before
 * they come, so the hrtimer is only ever moved forward, and is left to expire for nothing.
 * Everything here is for the QP's owner, but skiff_timer_fire().
 */
#ifndef SKIFF_QP_TIMER_H
#define SKIFF_QP_TIMER_H

#include "base/compat.h"

enum skiff_deadline {
	SKIFF_TIMER_RECOVERY,	/* an RNR wait, pacing, a probe or the QP's time-out */
	SKIFF_TIMER_LIMITER,	/* responses or datagrams wait for their rate limit */
	SKIFF_TIMER_NIC,	/* the requester is throttled: has the NIC stopped? */
	SKIFF_TIMER_ZEROCOPY,	/* completions wait for the stack to release pages */
	SKIFF_TIMER_DOORBELL,	/* WQEs wait for more, to share a train */
	SKIFF_TIMER_ACK,	/* an ACK waits for the ULP's reply, to share its train */
	SKIFF_TIMER_GAP,	/* out-of-order packets wait for a missing one */
	SKIFF_TIMER_DUP_ACK,	/* a requester that has gone back has not caught up */
	SKIFF_TIMER_FLUSH,	/* userspace may have posted receives to a QP in error */
	SKIFF_TIMER_STRICT,	/* strict mode holds something back */
	SKIFF_TIMER_DELAY,	/* a rule has delayed a packet; this one comes last */
	SKIFF_DEADLINES
};

struct skiff_timer {
	/* private: */
	struct hrtimer hrtimer;
	bool fired;				/* set by the hrtimer, cleared by the owner */
	ktime_t expires;			/* the hrtimer's; 0 if it is not started */
	ktime_t deadlines[SKIFF_DEADLINES];	/* 0 for none */
};

static inline void skiff_timer_init(struct skiff_timer *timer,
				    enum hrtimer_restart (*function)(struct hrtimer *))
{
	hrtimer_setup(&timer->hrtimer, function, CLOCK_MONOTONIC, HRTIMER_MODE_ABS_SOFT);
}

/* A packet that is delayed counts as sent, whatever becomes of its QP. */
static inline void skiff_timer_reset(struct skiff_timer *timer)
{
	memset(timer->deadlines, 0, SKIFF_TIMER_DELAY * sizeof(*timer->deadlines));
}

/* Context: process. */
static inline void skiff_timer_stop(struct skiff_timer *timer)
{
	hrtimer_cancel(&timer->hrtimer);
}

/* @when may be 0, for never. */
static inline void skiff_timer_set(struct skiff_timer *timer, enum skiff_deadline which,
				   ktime_t when)
{
	timer->deadlines[which] = when;
	if (when && (!timer->expires || ktime_before(when, timer->expires))) {
		timer->expires = when;
		hrtimer_start(&timer->hrtimer, when, HRTIMER_MODE_ABS_SOFT);
	}
}

static inline bool skiff_timer_is_set(const struct skiff_timer *timer, enum skiff_deadline which)
{
	return timer->deadlines[which];
}

/* Clear a deadline that is too near to let the hrtimer expire for nothing. */
static inline void skiff_timer_cancel(struct skiff_timer *timer, enum skiff_deadline which)
{
	timer->deadlines[which] = 0;
	if (!memchr_inv(timer->deadlines, 0, sizeof(timer->deadlines)) &&
	    hrtimer_try_to_cancel(&timer->hrtimer) > 0)
		timer->expires = 0;
}

/* For the hrtimer's function, which must then run the QP. */
static inline struct skiff_timer *skiff_timer_fire(struct hrtimer *hrtimer)
{
	struct skiff_timer *timer = container_of(hrtimer, struct skiff_timer, hrtimer);

	WRITE_ONCE(timer->fired, true);
	return timer;
}

static inline bool skiff_timer_has_fired(const struct skiff_timer *timer)
{
	return READ_ONCE(timer->fired);
}

/* After it has fired: set *@now, clear the deadlines that have come, and return a bit for each. */
static inline unsigned long skiff_timer_collect(struct skiff_timer *timer, ktime_t *now)
{
	unsigned int which, earliest = 0;
	ktime_t *deadlines = timer->deadlines;
	unsigned long due = 0;

	/* The clock is read after the flag, so it is no earlier than any expiry that set it. */
	smp_store_mb(timer->fired, false);
	*now = ktime_get();

	for (which = 0; which < SKIFF_DEADLINES; which++) {
		if (deadlines[which] && !ktime_after(deadlines[which], *now)) {
			deadlines[which] = 0;
			due |= BIT(which);
		}
		if (deadlines[which] == min_not_zero(deadlines[which], deadlines[earliest]))
			earliest = which;
	}

	timer->expires = 0;
	skiff_timer_set(timer, earliest, deadlines[earliest]);
	return due;
}

#endif /* SKIFF_QP_TIMER_H */
