/* SPDX-License-Identifier: GPL-2.0 */
/* The round-trip time: a state machine that knows no QP and no clock. */
#ifndef SKIFF_TRANSPORT_RTT_H
#define SKIFF_TRANSPORT_RTT_H

#include <linux/ktime.h>

#include "wire/psn.h"

#define SKIFF_RTT_TIMED	8

/* From this round trip up, a path holds more than a queue can be trusted to absorb. */
#define SKIFF_LONG_RTT_NS	(2 * NSEC_PER_MSEC)

/* Times are in nanoseconds. */
struct skiff_rtt {
	/* private: */
	u32 srtt;		/* 0 before the first sample */
	u32 rttvar;
	u32 latest;
	u32 min;		/* 0 before the first that is certain */
	ktime_t min_at;
	u8 backoff;		/* how often the probe time-out has doubled */

	/* The PSNs that are being timed. The indices are not masked. */
	u8 head;
	u8 tail;
	u32 timed_psn[SKIFF_RTT_TIMED];
	ktime_t timed_at[SKIFF_RTT_TIMED];
};

void skiff_rtt_guess(struct skiff_rtt *rtt, s64 ns);
void skiff_rtt_sample(struct skiff_rtt *rtt, u32 snd_una, bool certain, ktime_t now);
u64 skiff_rtt_pto(const struct skiff_rtt *rtt, bool lossless);

/* @psn is sent for the first time, and will be answered. Timed PSNs lie @spacing apart. */
static inline void skiff_rtt_time(struct skiff_rtt *rtt, u32 psn, u32 spacing, ktime_t now)
{
	u8 count = rtt->tail - rtt->head;

	if (count && (count == SKIFF_RTT_TIMED ||
		      psn - rtt->timed_psn[(u8)(rtt->tail - 1) % SKIFF_RTT_TIMED] < spacing))
		return;

	rtt->timed_psn[rtt->tail % SKIFF_RTT_TIMED] = psn;
	rtt->timed_at[rtt->tail++ % SKIFF_RTT_TIMED] = now;
}

/* Has snd_una passed a timed PSN? Then skiff_rtt_sample() is due. */
static inline bool skiff_rtt_has_sample(const struct skiff_rtt *rtt, u32 snd_una)
{
	return rtt->head != rtt->tail &&
	       skiff_psn_before(rtt->timed_psn[rtt->head % SKIFF_RTT_TIMED], snd_una);
}

/* Stop timing the PSNs before @psn, as an answer will not say which copy it is for. */
static inline void skiff_rtt_forget(struct skiff_rtt *rtt, u32 psn)
{
	while (skiff_rtt_has_sample(rtt, psn))
		rtt->head++;
}

static inline u32 skiff_rtt_srtt(const struct skiff_rtt *rtt)
{
	return rtt->srtt;
}

/* 0 if it is not known. */
static inline u32 skiff_rtt_min(const struct skiff_rtt *rtt)
{
	return rtt->min;
}

static inline u32 skiff_rtt_latest(const struct skiff_rtt *rtt)
{
	return rtt->latest;
}

/* How long the latest timed packet waited in queues. */
static inline u32 skiff_rtt_queueing(const struct skiff_rtt *rtt)
{
	return rtt->latest - rtt->min;
}

/* Is a round trip so far above the least that it has waited in a queue? */
static inline bool skiff_rtt_shows_queue(u32 rtt, u32 min)
{
	return rtt > min + min / 6 + 250 * NSEC_PER_USEC;
}

static inline bool skiff_rtt_is_long(const struct skiff_rtt *rtt)
{
	return rtt->min >= SKIFF_LONG_RTT_NS;
}

/* A probe is sent. The wait for the next is twice as long, until there is a sample. */
static inline void skiff_rtt_back_off(struct skiff_rtt *rtt)
{
	rtt->backoff += rtt->backoff < 15;
}

/* The silence has proved to have another cause than a round trip that has grown. */
static inline void skiff_rtt_end_backoff(struct skiff_rtt *rtt)
{
	rtt->backoff = 0;
}

#endif /* SKIFF_TRANSPORT_RTT_H */
