/* SPDX-License-Identifier: GPL-2.0 */
/* The congestion window and pacing: a state machine that knows no QP and no clock. */
#ifndef SKIFF_TRANSPORT_CONGESTION_H
#define SKIFF_TRANSPORT_CONGESTION_H

#include "base/limits.h"
#include "transport/rtt.h"

/* Windows count fractions of a PSN, so that they can grow by little. */
#define SKIFF_CWND_ONE		65536U

/* In a window of so few PSNs, a loss is likely to draw no NAK. */
#define SKIFF_TINY_CWND		4U

struct skiff_cc {
	/* private: */
	u32 cwnd;
	u32 ssthresh;
	u32 cwnd_clamp;		/* the most that this path's round trip calls for */
	u32 high_seq;		/* losses before this PSN have had their cut */
	bool cwnd_limited;	/* cwnd has held something back since the QP was last idle */
	bool conservative;	/* slow start has met a queue */
	bool lossy;		/* cwnd has been cut */
	bool fixed;		/* cwnd never changes, and nothing is paced */

	/* CUBIC's, under the names of RFC 9438. */
	u32 w_max;
	u32 w_est;
	u32 k;
	ktime_t epoch_at;	/* 0 if congestion avoidance has yet to begin or resume */

	/* As they were before the latest cut; prior_cwnd is 0 if that cannot be undone. */
	u32 prior_cwnd;
	u32 prior_ssthresh;
	u32 prior_w_max;

	u32 interval;		/* nanoseconds between PSNs; 0 if they are not paced */
	ktime_t pace_at;	/* when the next may be sent */
};

void skiff_cc_init(struct skiff_cc *cc, u32 psn, u32 cwnd);
void skiff_cc_grow(struct skiff_cc *cc, const struct skiff_rtt *rtt, u32 psns, ktime_t now);
void skiff_cc_sampled(struct skiff_cc *cc, const struct skiff_rtt *rtt, bool app_limited);
void skiff_cc_cut(struct skiff_cc *cc, const struct skiff_rtt *rtt, u32 snd_nxt);
bool skiff_cc_loss(struct skiff_cc *cc, const struct skiff_rtt *rtt, u32 snd_una, u32 snd_nxt);
void skiff_cc_restart(struct skiff_cc *cc, const struct skiff_rtt *rtt);
void skiff_cc_undo(struct skiff_cc *cc, const struct skiff_rtt *rtt, u32 snd_una);
void skiff_cc_undo_earlier(struct skiff_cc *cc, const struct skiff_rtt *rtt);
u32 skiff_cc_quantum(const struct skiff_cc *cc);
void skiff_cc_pace(struct skiff_cc *cc, u32 psns, ktime_t now);

/* Leave congestion control to the link. */
static inline void skiff_cc_fix(struct skiff_cc *cc, u32 cwnd)
{
	cc->fixed = true;
	cc->cwnd = cwnd * SKIFF_CWND_ONE;
	cc->cwnd_clamp = cc->cwnd;
}

static inline bool skiff_cc_is_fixed(const struct skiff_cc *cc)
{
	return cc->fixed;
}

/* snd_una has advanced by @psns. */
static inline void skiff_cc_acked(struct skiff_cc *cc, const struct skiff_rtt *rtt, u32 snd_una,
				  u32 psns, ktime_t now)
{
	if (unlikely(skiff_psn_before(snd_una, cc->high_seq)))
		return;

	/* This keeps it within reach of the comparison, however long nothing is lost. */
	cc->high_seq = snd_una;
	if (cc->cwnd_limited && cc->cwnd < cc->cwnd_clamp)
		skiff_cc_grow(cc, rtt, psns, now);
}

/* In whole PSNs, and at least one. */
static inline u32 skiff_cc_cwnd(const struct skiff_cc *cc)
{
	return cc->cwnd / SKIFF_CWND_ONE;
}

static inline u32 skiff_cc_ssthresh(const struct skiff_cc *cc)
{
	return cc->ssthresh / SKIFF_CWND_ONE;
}

static inline bool skiff_cc_is_lossless(const struct skiff_cc *cc)
{
	return !cc->lossy;
}

/* cwnd has held a packet back. Only then does it grow (RFC 7661). */
static inline void skiff_cc_limited(struct skiff_cc *cc)
{
	cc->cwnd_limited = true;
}

/* If so, nothing is sent before skiff_cc_pace_at(), and skiff_cc_pace() is told of all. */
static inline bool skiff_cc_is_paced(const struct skiff_cc *cc)
{
	return cc->interval;
}

static inline ktime_t skiff_cc_pace_at(const struct skiff_cc *cc)
{
	return cc->pace_at;
}

#endif /* SKIFF_TRANSPORT_CONGESTION_H */
