/* SPDX-License-Identifier: GPL-2.0 */
/* The congestion window and the round-trip time: a state machine that knows no QP and no clock. */
#ifndef SKIFF_TRANSPORT_CONGESTION_H
#define SKIFF_TRANSPORT_CONGESTION_H

#include <linux/ktime.h>

#include "base/limits.h"

#define SKIFF_MIN_CWND	4U

/* Windows are in PSNs, and times in nanoseconds. */
struct skiff_cc {
	/* private: */
	u32 cwnd;
	u32 ssthresh;
	u32 cwnd_cnt;		/* acknowledged PSNs that have not yet raised cwnd */
	u32 high_seq;		/* losses before this PSN have had their cut */
	bool cwnd_limited;	/* cwnd held something back since it last grew */

	u8 undo_next;		/* the entry of undo_psns to overwrite next */
	u32 undo_psns[8];	/* missing responses for which cwnd was cut; 0 for none */

	bool timing;		/* timed_psn is being timed */
	u8 backoff;		/* how often the probe time-out has doubled */
	u32 timed_psn;
	u32 srtt;		/* 0 before the first sample */
	u32 rttvar;
	ktime_t timed_at;
	ktime_t probed_at;
};

void skiff_cc_init(struct skiff_cc *cc, u32 psn, u32 mtu_shift);
void skiff_cc_acked(struct skiff_cc *cc, u32 snd_una, u32 psns, bool app_limited, ktime_t now);
void skiff_cc_cut(struct skiff_cc *cc, u32 snd_nxt);
bool skiff_cc_loss(struct skiff_cc *cc, u32 snd_una, u32 snd_nxt);
void skiff_cc_response_missing(struct skiff_cc *cc, u32 snd_una, u32 snd_nxt);
void skiff_cc_undo(struct skiff_cc *cc, u32 psn);
void skiff_cc_timeout(struct skiff_cc *cc, u32 snd_una, u32 snd_nxt);
void skiff_cc_probed(struct skiff_cc *cc, ktime_t now);
u64 skiff_cc_pto(const struct skiff_cc *cc);

static inline u32 skiff_cc_cwnd(const struct skiff_cc *cc)
{
	return cc->cwnd;
}

static inline u32 skiff_cc_ssthresh(const struct skiff_cc *cc)
{
	return cc->ssthresh;
}

static inline u32 skiff_cc_srtt(const struct skiff_cc *cc)
{
	return cc->srtt;
}

/* True until cwnd is first cut. */
static inline bool skiff_cc_is_lossless(const struct skiff_cc *cc)
{
	return cc->ssthresh == SKIFF_MAX_CWND;
}

/* cwnd has held a packet back. Only then does it grow (RFC 7661). */
static inline void skiff_cc_limited(struct skiff_cc *cc)
{
	cc->cwnd_limited = true;
}

/* @psn is sent for the first time, and will be answered. One PSN is timed at a time. */
static inline void skiff_cc_time(struct skiff_cc *cc, u32 psn, ktime_t now)
{
	if (cc->timing)
		return;

	cc->timing = true;
	cc->timed_psn = psn;
	cc->timed_at = now;
}

/* Karn's algorithm: after a retransmission, an ACK no longer says which copy it answers. */
static inline void skiff_cc_retransmitting(struct skiff_cc *cc)
{
	cc->timing = false;
}

/* The peer has answered, though it acknowledged nothing. */
static inline void skiff_cc_peer_alive(struct skiff_cc *cc)
{
	cc->backoff = 0;
}

#endif /* SKIFF_TRANSPORT_CONGESTION_H */
