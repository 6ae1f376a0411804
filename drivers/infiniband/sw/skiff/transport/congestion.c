// SPDX-License-Identifier: GPL-2.0
/*
 * The congestion window, and pacing.
 *
 * cwnd behaves as TCP's does, so that the two can share a link: slow start, which slows
 * when a queue builds (HyStart++, RFC 9406), and CUBIC (RFC 9438) with one cut for each
 * window. It differs in three ways.
 *
 * A path MTU is a power of two, so our packets are smaller than TCP's on the same path:
 * 1024 bytes against 1448. CUBIC's two constants are scaled up to make that good, for the
 * reason that RFC 4828 gives.
 *
 * Reno's growth keeps a window of a few packets at a loss rate of a quarter. That is right
 * for random losses, but not if the round trip shows a queue, which such a window cannot
 * have built alone. It then grows by 1/128 of itself for each PSN, and may fall to one.
 * transport/ensemble.c takes over from there.
 *
 * Only long paths are paced, and deep queues that have overflowed. Elsewhere the window is
 * a few trains, and cutting those up costs more than it gains.
 *
 * transport/recovery.c is the only caller. Nothing here locks or sleeps.
 */
#include <linux/math64.h>
#include <linux/minmax.h>

#include "base/compat.h"
#include "transport/congestion.h"

#define ONE			SKIFF_CWND_ONE
#define MIN_CWND		(SKIFF_TINY_CWND * ONE)
#define RESTART_CWND		(2 * ONE)

/* Without a long round trip, more would only wait in queues. That is 16 Gbit/s at the least. */
#define LAN_CWND		512U
#define CLAMP_NS_PER_PSN	512

/* CUBIC counts time in units of 2^20 ns. C is 0.6, and alpha 1.5 PSNs a round trip. */
#define CUBIC_TIME_SHIFT	20
#define CUBIC_MAX_TIME		65536
#define CUBIC_C			(3 * ONE / 4)
#define CUBIC_C_SHIFT		30
#define CUBIC_ALPHA		(3 * ONE / 2)

/* A window of this many PSNs and more grows as Reno's does, even behind a queue. */
#define SMALL_CWND		(12 * ONE)

/* A late response also costs those of later READs, so it must still limit cwnd. */
#define MAX_UNDONE_CWND		(48 * ONE)

#define HYSTART_LOW_CWND	(16 * ONE)
#define HYSTART_MIN_NS		(4 * NSEC_PER_MSEC)
#define HYSTART_MAX_NS		(16 * NSEC_PER_MSEC)

/*
 * Conservative slow start claims a share of a queue that others are filling. A large window
 * skips it: with one gap known at a time, an overshoot takes us longer to repair than TCP.
 */
#define CSS_DIVISOR		4
#define CSS_MAX_CWND		(192 * ONE)

/* A paced train lasts this long. After a pause, the first PSNs go at once, as fq lets them. */
#define QUANTUM_NS		NSEC_PER_MSEC
#define DEEP_QUEUE_NS		(32 * NSEC_PER_MSEC)
#define MAX_QUANTUM		64U
#define IDLE_BURST		8

/**
 * skiff_cc_init() - begin in slow start
 * @cc: the state
 * @psn: the first one to be sent
 * @cwnd: the initial window, in PSNs
 */
void skiff_cc_init(struct skiff_cc *cc, u32 psn, u32 cwnd)
{
	*cc = (struct skiff_cc) {
		.cwnd = cwnd * ONE,
		.ssthresh = SKIFF_MAX_CWND * ONE,
		.cwnd_clamp = LAN_CWND * ONE,
		.high_seq = psn,
	};
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_cc_init);

static bool cc_is_doubling(const struct skiff_cc *cc)
{
	return cc->cwnd < cc->ssthresh && !cc->conservative;
}

/* A window lasts half a round trip in slow start, and else four fifths: ACKs set the pace. */
static void cc_set_interval(struct skiff_cc *cc, const struct skiff_rtt *rtt)
{
	u32 srtt = skiff_rtt_srtt(rtt), period = cc_is_doubling(cc) ? srtt / 2 : srtt / 5 * 4;
	bool paced = skiff_rtt_is_long(rtt) || (cc->lossy && srtt >= DEEP_QUEUE_NS);

	cc->interval = paced ? period / skiff_cc_cwnd(cc) : 0;
}

static u64 cubic_curve(u32 time)
{
	return ((u64)time * time * time >> 14) * CUBIC_C >> (CUBIC_C_SHIFT - 14);
}

/* K is when the curve is back at W_max. */
static void cubic_begin_epoch(struct skiff_cc *cc, ktime_t now)
{
	cc->epoch_at = now;
	cc->w_est = cc->cwnd;
	cc->w_max = max(cc->w_max, cc->cwnd);
	cc->k = 0;
	for (u32 bit = CUBIC_MAX_TIME / 2; bit && cc->w_max > cc->cwnd; bit /= 2)
		if (cubic_curve(cc->k | bit) <= cc->w_max - cc->cwnd)
			cc->k |= bit;
}

static u32 cubic_increase(struct skiff_cc *cc, const struct skiff_rtt *rtt, u32 psns, ktime_t now)
{
	u32 cwnd = skiff_cc_cwnd(cc);
	s64 time, target;

	if (!cc->epoch_at)
		cubic_begin_epoch(cc, now);

	time = ((ktime_sub(now, cc->epoch_at) + skiff_rtt_min(rtt)) >> CUBIC_TIME_SHIFT) - cc->k;
	target = cubic_curve(min_t(s64, abs(time), CUBIC_MAX_TIME));
	target = time < 0 ? cc->w_max - target : cc->w_max + target;
	target = clamp_t(s64, target - cc->cwnd, 0, cc->cwnd / 2);

	psns = min(psns, cwnd);
	cc->w_est += CUBIC_ALPHA * psns / cwnd;
	return max_t(s64, div_u64(target * psns, cwnd), (s64)cc->w_est - cc->cwnd);
}

static bool cc_meets_queue(const struct skiff_rtt *rtt)
{
	return skiff_rtt_shows_queue(skiff_rtt_latest(rtt), skiff_rtt_min(rtt));
}

static u32 cc_small_increase(struct skiff_cc *cc, const struct skiff_rtt *rtt, u32 psns)
{
	u32 cwnd = skiff_cc_cwnd(cc);

	cc->epoch_at = 0;
	return min(psns, cwnd) * (cc_meets_queue(rtt) ? cc->cwnd / 128 : CUBIC_ALPHA / cwnd);
}

/**
 * skiff_cc_grow() - the rest of skiff_cc_acked(), for a window that is in use
 * @cc: the state
 * @rtt: the path's
 * @psns: how many have been acknowledged
 * @now: the time
 */
void skiff_cc_grow(struct skiff_cc *cc, const struct skiff_rtt *rtt, u32 psns, ktime_t now)
{
	if (cc->cwnd < cc->ssthresh)
		cc->cwnd += min(psns * (cc->conservative ? ONE / CSS_DIVISOR : ONE),
				cc->ssthresh - cc->cwnd);
	else if (cc->cwnd < SMALL_CWND)
		cc->cwnd += cc_small_increase(cc, rtt, psns);
	else
		cc->cwnd += min(cubic_increase(cc, rtt, psns, now), psns * ONE);
	cc->cwnd = min(cc->cwnd, cc->cwnd_clamp);
	cc_set_interval(cc, rtt);
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_cc_grow);

/**
 * skiff_cc_sampled() - the round trip has been measured
 * @cc: the state
 * @rtt: the path's
 * @app_limited: all that has been posted has been sent
 */
void skiff_cc_sampled(struct skiff_cc *cc, const struct skiff_rtt *rtt, bool app_limited)
{
	u32 min_rtt = skiff_rtt_min(rtt);

	if (cc->fixed)
		return;
	if (app_limited && !cc->cwnd_limited)
		cc->epoch_at = 0;
	if (app_limited)
		cc->cwnd_limited = false;
	if (likely(min_rtt <= LAN_CWND * CLAMP_NS_PER_PSN && !cc->interval &&
		   skiff_rtt_queueing(rtt) < HYSTART_MIN_NS)) {
		cc->cwnd_clamp = LAN_CWND * ONE;
		return;
	}

	cc->cwnd_clamp = clamp_t(u32, min_rtt / CLAMP_NS_PER_PSN, LAN_CWND, SKIFF_MAX_CWND) * ONE;
	if (min_rtt && cc->cwnd < cc->ssthresh && cc->cwnd >= HYSTART_LOW_CWND &&
	    cc->cwnd_limited && !cc->conservative &&
	    skiff_rtt_queueing(rtt) >= clamp_t(u32, min_rtt / 8, HYSTART_MIN_NS, HYSTART_MAX_NS)) {
		cc->conservative = true;
		cc->ssthresh = min(cc->ssthresh, max(cc->cwnd, CSS_MAX_CWND));
	}
	cc_set_interval(cc, rtt);
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_cc_sampled);

/**
 * skiff_cc_cut() - reduce cwnd, even if this window has had its cut
 * @cc: the state
 * @rtt: the path's
 * @snd_nxt: where the window ends
 */
void skiff_cc_cut(struct skiff_cc *cc, const struct skiff_rtt *rtt, u32 snd_nxt)
{
	u32 floor = cc_meets_queue(rtt) ? ONE : min(cc->cwnd, MIN_CWND);
	bool slow_start = cc_is_doubling(cc);

	if (cc->fixed)
		return;

	cc->prior_cwnd = cc->cwnd;
	cc->prior_ssthresh = cc->ssthresh;
	cc->prior_w_max = cc->w_max;

	/* Slow start has doubled past what the path holds. Else there is fast convergence. */
	if (slow_start)
		cc->w_max = cc->cwnd / 2;
	else
		cc->w_max = cc->cwnd < cc->w_max ? cc->cwnd / 20 * 17 : cc->cwnd;
	cc->cwnd = max(slow_start ? cc->cwnd / 2 : cc->cwnd / 10 * 7, floor);
	cc->ssthresh = cc->cwnd;
	cc->high_seq = snd_nxt;
	cc->epoch_at = 0;
	cc->lossy = true;
	cc->conservative = false;
	cc_set_interval(cc, rtt);
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_cc_cut);

/**
 * skiff_cc_loss() - a packet was lost, or marked: cut, unless this window has had its cut
 * @cc: the state
 * @rtt: the path's
 * @snd_una: where the window begins
 * @snd_nxt: where it ends
 *
 * Return: true if it has cut.
 */
bool skiff_cc_loss(struct skiff_cc *cc, const struct skiff_rtt *rtt, u32 snd_una, u32 snd_nxt)
{
	if (skiff_psn_before(snd_una, cc->high_seq)) {
		cc->prior_cwnd = 0;
		return false;
	}
	skiff_cc_cut(cc, rtt, snd_nxt);
	return !cc->fixed;
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_cc_loss);

/**
 * skiff_cc_restart() - probes too have been lost, so slow start begins again after the cut
 * @cc: the state
 * @rtt: the path's
 */
void skiff_cc_restart(struct skiff_cc *cc, const struct skiff_rtt *rtt)
{
	cc->cwnd = min(cc->cwnd, RESTART_CWND);
	cc_set_interval(cc, rtt);
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_cc_restart);

/**
 * skiff_cc_undo() - take back the latest cut, whose packet was only late
 * @cc: the state
 * @rtt: the path's
 * @snd_una: where the window begins
 */
void skiff_cc_undo(struct skiff_cc *cc, const struct skiff_rtt *rtt, u32 snd_una)
{
	if (!cc->prior_cwnd)
		return;

	cc->cwnd = max(cc->cwnd, cc->prior_cwnd);
	cc->ssthresh = cc->prior_ssthresh;
	cc->w_max = cc->prior_w_max;
	cc->prior_cwnd = 0;
	cc->high_seq = snd_una;
	cc->epoch_at = 0;
	cc_set_interval(cc, rtt);
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_cc_undo);

/**
 * skiff_cc_undo_earlier() - take back a cut that others have followed, as far as is safe
 * @cc: the state
 * @rtt: the path's
 */
void skiff_cc_undo_earlier(struct skiff_cc *cc, const struct skiff_rtt *rtt)
{
	cc->cwnd = max(cc->cwnd, min(cc->cwnd / 7 * 10, MAX_UNDONE_CWND));
	cc->ssthresh = max(cc->ssthresh, cc->cwnd);
	cc->epoch_at = 0;
	cc_set_interval(cc, rtt);
}

/**
 * skiff_cc_quantum() - how many PSNs to send in one go
 * @cc: which is paced
 *
 * Return: their number, which is at least 2.
 */
u32 skiff_cc_quantum(const struct skiff_cc *cc)
{
	return clamp_t(u32, (u32)QUANTUM_NS / cc->interval, 2, MAX_QUANTUM);
}

/**
 * skiff_cc_pace() - PSNs have been sent, or asked for
 * @cc: which is paced
 * @psns: how many
 * @now: the time
 */
void skiff_cc_pace(struct skiff_cc *cc, u32 psns, ktime_t now)
{
	u64 credit = min_t(u32, skiff_cc_cwnd(cc) / 4, IDLE_BURST) * (u64)cc->interval;

	/* A timer that was late is made up for, too. */
	credit = max_t(u64, credit, QUANTUM_NS);
	cc->pace_at = max_t(s64, cc->pace_at, now - credit) + (u64)psns * cc->interval;
}
