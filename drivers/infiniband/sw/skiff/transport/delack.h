/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Delayed ACKs: a state machine that knows no QP and no clock.
 *
 * A kernel ULP answers each message with one of its own, so half of an RPC's trips through
 * the network stack are for ACKs. As in TCP's ping-pong mode, an ACK waits for the reply
 * once a streak of replies has come promptly. It then covers more, leaves in the reply's
 * record on a stream, and wakes the peer once and not twice.
 *
 * A peer may be waiting for that ACK, so each delay that runs out doubles the streak that
 * is needed. A process's QP never delays: programs time their completions.
 */
#ifndef SKIFF_TRANSPORT_DELACK_H
#define SKIFF_TRANSPORT_DELACK_H

#include <linux/ktime.h>
#include <linux/minmax.h>

/* Half of the least probe time-out that our requester has on a path without losses. */
#define SKIFF_DELACK_NS		(500 * NSEC_PER_USEC)
/* Half of an initial window. */
#define SKIFF_DELACK_PSNS	16
#define SKIFF_DELACK_STREAK	8
#define SKIFF_DELACK_MISSES	7

struct skiff_delack {
	/* private: */
	ktime_t deadline;	/* for a reply to count; 0 if none is awaited */
	u32 snd_nxt;		/* the requester's, when the latest ACK became due */
	u16 streak;		/* prompt replies in a row */
	u8 misses;		/* how often the streak that is needed has doubled */
};

/* An ACK has become due. */
static inline void skiff_delack_begin(struct skiff_delack *delack, u32 snd_nxt, ktime_t now)
{
	delack->snd_nxt = snd_nxt;
	delack->deadline = ktime_add_ns(now, SKIFF_DELACK_NS);
}

/* Until when it should wait; 0 for not at all. */
static inline ktime_t skiff_delack_deadline(const struct skiff_delack *delack)
{
	return delack->streak >= SKIFF_DELACK_STREAK << delack->misses ? delack->deadline : 0;
}

/* Has the ULP sent its first request since then? If so, skiff_delack_reply() is due. */
static inline bool skiff_delack_has_reply(const struct skiff_delack *delack, u32 snd_nxt)
{
	return delack->deadline && snd_nxt != delack->snd_nxt;
}

static inline void skiff_delack_reply(struct skiff_delack *delack, ktime_t now)
{
	if (ktime_after(now, delack->deadline))
		delack->streak = 0;
	else if (delack->streak < U16_MAX)
		delack->streak++;
	delack->deadline = 0;
}

/* An ACK has waited in vain. After a long run of replies that is no reason for caution. */
static inline void skiff_delack_miss(struct skiff_delack *delack)
{
	bool rare = delack->streak >= 2 * SKIFF_DELACK_STREAK << delack->misses;

	delack->misses = rare ? 0 : min(delack->misses + 1, SKIFF_DELACK_MISSES);
	delack->streak = 0;
}

#endif /* SKIFF_TRANSPORT_DELACK_H */
