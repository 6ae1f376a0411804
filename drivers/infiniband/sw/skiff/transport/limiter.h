/* SPDX-License-Identifier: GPL-2.0 */
/* A rate limit for packets that nothing acknowledges: a state machine with no QP and no clock. */
#ifndef SKIFF_TRANSPORT_LIMITER_H
#define SKIFF_TRANSPORT_LIMITER_H

#include <linux/ktime.h>

/* The rate of a limiter that only measures. */
#define SKIFF_LIMITER_WATCHING	U32_MAX

/* What a packet has on the wire besides its payload, roughly. */
#define SKIFF_LIMITER_OVERHEAD	64

/* Zeroed, it is off. Rates are in bytes a millisecond. */
struct skiff_limiter {
	/* private: */
	u32 rate;		/* 0 while it is off */
	u32 steps;		/* by which it has risen since cut_at */
	u64 step_bytes;		/* sent since step_at */
	u64 waste;		/* bytes that a loss costs, if the requester is late; else 0 */
	u32 queue;		/* the fewest bytes that have passed before such a loss */
	u64 bytes;		/* sent since cut_at */
	u64 busy_ns;		/* how long that took, but for pauses */
	u64 lost;		/* bytes that have been asked for again since the last were sent */
	ktime_t sent_at;
	ktime_t next_at;	/* when more may be sent */
	ktime_t cut_at;
	ktime_t step_at;
};

void skiff_limiter_watch(struct skiff_limiter *limiter, ktime_t now);
u32 skiff_limiter_quota(struct skiff_limiter *limiter, ktime_t now);
void skiff_limiter_sent(struct skiff_limiter *limiter, u32 bytes, ktime_t now);
void skiff_limiter_congested(struct skiff_limiter *limiter, ktime_t now);
bool skiff_limiter_lost(struct skiff_limiter *limiter, u32 asked, u32 behind, u32 mtu, ktime_t now);

/* If so, each segment needs skiff_limiter_quota() and skiff_limiter_sent(). */
static inline bool skiff_limiter_is_on(const struct skiff_limiter *limiter)
{
	return limiter->rate;
}

/* In kbit/s; 0 if nothing is held back. A query may call this at any time. */
static inline u64 skiff_limiter_kbits(const struct skiff_limiter *limiter)
{
	return limiter->rate == SKIFF_LIMITER_WATCHING ? 0 : 8ULL * limiter->rate;
}

static inline ktime_t skiff_limiter_next_at(const struct skiff_limiter *limiter)
{
	return limiter->next_at;
}

#endif /* SKIFF_TRANSPORT_LIMITER_H */
