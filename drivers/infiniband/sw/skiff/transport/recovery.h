/* SPDX-License-Identifier: GPL-2.0 */
/* A requester's PSNs and loss recovery: a state machine that knows no QP and no clock. */
#ifndef SKIFF_TRANSPORT_RECOVERY_H
#define SKIFF_TRANSPORT_RECOVERY_H

#include "transport/congestion.h"
#include "transport/ensemble.h"

/* Why packets are retransmitted. */
enum skiff_rtx_cause {
	SKIFF_RTX_NONE,
	SKIFF_RTX_NAK,		/* a sequence NAK named a gap */
	SKIFF_RTX_RESPONSE,	/* responses are missing, as later ones have come */
	SKIFF_RTX_PROBE,	/* nothing has come for a probe time-out */
	SKIFF_RTX_RNR,		/* the RNR timer has expired */
	SKIFF_RTX_GO_BACK,	/* all after a point is lost, or not worth picking from */
};

enum skiff_expiry {
	SKIFF_EXPIRED_NOTHING,		/* that the caller has to know of */
	SKIFF_EXPIRED_RNR,
	SKIFF_EXPIRED_PROBE,
	SKIFF_EXPIRED_TIMEOUT,		/* which also sends a probe */
	SKIFF_EXPIRED_SHORT_TIMEOUT,	/* which does not, as no answer can be back yet */
	SKIFF_EXPIRED_RETRIES,		/* the last time-out: the QP has to fail */
};

/* The PSNs of one outstanding READ, atomic or FLUSH request. */
struct skiff_rd_atomic {
	u32 first;
	u32 end;
	bool ends_wqe;
};

/* The QP's attributes of the same names. */
struct skiff_recovery_attr {
	u8 timeout;
	u8 retry_cnt;
	u8 rnr_retry;
	u8 max_rd_atomic;
};

/**
 * struct skiff_rtx - a request to retransmit
 * @psn: its PSN
 * @psns: 1, or the number of responses that a READ is to ask for
 * @ack_req: it is to ask for an ACK
 * @begins: the cause, if it is the first retransmission for that; else SKIFF_RTX_NONE
 */
struct skiff_rtx {
	u32 psn;
	u32 psns;
	bool ack_req;
	enum skiff_rtx_cause begins;
};

/* PSNs are widened to 32 bits: snd_una <= executed <= snd_nxt <= write_seq. */
struct skiff_recovery {
	/* private: */
	u32 snd_una;		/* the first PSN that is not done with */
	u32 executed;		/* the responder has executed all before this */
	u32 snd_nxt;		/* the first PSN that was never sent */
	u32 write_seq;		/* the first PSN that no WQE has */
	u32 ack_req_seq;	/* the PSN after the latest one that will be answered */

	struct skiff_recovery_attr attr;
	u8 retries;		/* time-outs left */
	u8 rnr_retries;		/* RNR NAKs left */
	u8 rnr_backoff;		/* RNR NAKs since snd_una last moved */
	u8 probes;		/* since snd_una last moved */
	u8 jitter;		/* drawn at each of those */

	/* A ring of outstanding READs and atomics. The indices are not masked. */
	struct skiff_rd_atomic *rd_atomics;
	u32 rd_head;
	u32 rd_tail;
	u32 rd_mask;

	/* What is known of a gap at snd_una, before it is acted on. */
	bool troubled;		/* any of this block or the next two is in use */
	bool nak_pending;	/* nak_psn has yet to be acted on */
	bool holding;		/* the caller holds early responses, from held_psn on */
	u32 nak_psn;
	u32 held_psn;
	u32 reo_psn;		/* the gap that is given until reo_at to close by itself */
	ktime_t reo_at;
	u8 reo_steps;		/* the reordering window, in quarters of the least round trip */
	u8 reo_persist;		/* episodes until that is forgotten */

	/* The range that is being retransmitted. It begins at what snd_una was. */
	enum skiff_rtx_cause cause;
	u32 rtx_first;
	u32 rtx_nxt;
	u32 rtx_end;
	u32 rtx_high;		/* snd_nxt when it began */
	bool rtx_tail;		/* the PSN before rtx_high is to follow it */
	bool rtx_partial;	/* a READ has been asked for to short of its end */
	ktime_t rtx_at;		/* when its first packet was sent; 0 before */

	/* An episode: the losses among the PSNs that were outstanding at the first. */
	u32 episode_first;
	u32 recover;		/* where they end (RFC 6582) */
	u8 gaps;		/* how many have been found; 0 outside an episode */
	bool tail_probed;	/* a NAK before probe_high shows that all from there is lost */
	bool timing_past_probe;	/* PSNs before probe_high are still being timed */
	u8 probes_lost;		/* probes that it took to get snd_una to where it is */
	u32 probe_high;
	bool can_undo;		/* a second answer for undo_psn would show the cut needless */
	u32 undo_psn;

	/* A ring of the missing responses that cwnd was last cut for; 0 for none. */
	u32 cut_psns[4];
	u8 cut_count;

	/* Times; 0 for none. */
	ktime_t progress_at;	/* from which the time-out runs */
	ktime_t quiet_at;	/* from which the probe time-out runs */
	ktime_t rnr_at;
	ktime_t resume_at;	/* when pacing lets a packet go that is waiting */
	ktime_t frozen_at;	/* since when the first two stand still */

	struct skiff_peer *peer;
	struct skiff_member member;
	bool charged;		/* the ensemble counts what is outstanding */
	struct skiff_rtt rtt;
	struct skiff_cc cc;
};

void skiff_recovery_init(struct skiff_recovery *rec, u32 psn, u32 cwnd);
void skiff_recovery_configure(struct skiff_recovery *rec, const struct skiff_recovery_attr *attr,
			      struct skiff_rd_atomic **ring);
struct skiff_rd_atomic *skiff_recovery_reset(struct skiff_recovery *rec);

/* Sending. */
u32 skiff_recovery_quota(struct skiff_recovery *rec, bool *ack_req, ktime_t now);
u32 skiff_recovery_rd_quota(struct skiff_recovery *rec, ktime_t now);
void skiff_recovery_sent(struct skiff_recovery *rec, u32 psns, bool ack_req, ktime_t now);
void skiff_recovery_rd_sent(struct skiff_recovery *rec, u32 psns, ktime_t now);
int skiff_recovery_next_rtx(struct skiff_recovery *rec, struct skiff_rtx *rtx, ktime_t now);
void skiff_recovery_resent(struct skiff_recovery *rec, const struct skiff_rtx *rtx, ktime_t now);

/* What comes from the peer. */
void skiff_recovery_executed(struct skiff_recovery *rec, u32 psn, ktime_t now);
void skiff_recovery_ack(struct skiff_recovery *rec, u32 psn, ktime_t now);
int skiff_recovery_seq_nak(struct skiff_recovery *rec, u32 psn, ktime_t now);
int skiff_recovery_rnr_nak(struct skiff_recovery *rec, u32 psn, u32 delay_us, ktime_t now);
u32 skiff_recovery_expects(const struct skiff_recovery *rec, u32 psn);
void skiff_recovery_response(struct skiff_recovery *rec, u32 psns, ktime_t now);
bool skiff_recovery_early_response(struct skiff_recovery *rec, u32 psn, bool same_wqe,
				   ktime_t now);
void skiff_recovery_holding(struct skiff_recovery *rec, bool holding, u32 psn, ktime_t now);
void skiff_recovery_duplicate(struct skiff_recovery *rec, u32 psn, bool response, ktime_t now);
void skiff_recovery_congested(struct skiff_recovery *rec, ktime_t now);

/* Time. */
u64 skiff_recovery_timeout_ns(const struct skiff_recovery *rec);
void skiff_recovery_settle(struct skiff_recovery *rec, bool stuck, ktime_t now);
ktime_t skiff_recovery_deadline(const struct skiff_recovery *rec);
enum skiff_expiry skiff_recovery_expire(struct skiff_recovery *rec, ktime_t now);
void skiff_recovery_nothing_lost(struct skiff_recovery *rec, bool in_transit, ktime_t now);
void skiff_recovery_freeze(struct skiff_recovery *rec, bool frozen, ktime_t now);

/* After skiff_recovery_init(): the link is a stream, and the window is always @psns. */
static inline void skiff_recovery_use_stream(struct skiff_recovery *rec, u32 psns)
{
	skiff_cc_fix(&rec->cc, psns);
}

/* Before anything is sent. The peer must last until skiff_recovery_leave(). */
static inline void skiff_recovery_join(struct skiff_recovery *rec, struct skiff_peer *peer,
				       void (*wake)(struct skiff_member *member))
{
	rec->peer = peer;
	skiff_member_join(&rec->member, &peer->ensemble, wake);
}

static inline void skiff_recovery_leave(struct skiff_recovery *rec)
{
	skiff_member_leave(&rec->member);
}

static inline struct skiff_recovery *skiff_recovery_of_member(struct skiff_member *member)
{
	return container_of(member, struct skiff_recovery, member);
}

static inline bool skiff_recovery_is_in_ensemble(const struct skiff_recovery *rec)
{
	return skiff_member_is_active(&rec->member);
}

/* None of a quota could be sent, as the NIC is full. */
static inline void skiff_recovery_postpone(struct skiff_recovery *rec, u32 quota)
{
	if (skiff_member_is_active(&rec->member) && skiff_member_is_in_crowd(&rec->member))
		skiff_member_postpone(&rec->member, quota);
}

/* How many have been sent since snd_una last moved. */
static inline u32 skiff_recovery_probes(const struct skiff_recovery *rec)
{
	return rec->probes;
}

/* If so, the quotas depend on the time. */
static inline bool skiff_recovery_is_paced(const struct skiff_recovery *rec)
{
	return skiff_cc_is_paced(&rec->cc) || skiff_member_is_in_crowd(&rec->member);
}

static inline bool skiff_recovery_is_frozen(const struct skiff_recovery *rec)
{
	return rec->frozen_at;
}

/* Give the next WQE its PSNs, and return the first. */
static inline u32 skiff_recovery_queue(struct skiff_recovery *rec, u32 psns)
{
	rec->write_seq += psns;
	return rec->write_seq - psns;
}

/* Take back the PSNs that were queued and not sent. */
static inline void skiff_recovery_unqueue(struct skiff_recovery *rec)
{
	rec->write_seq = rec->snd_nxt;
}

/* Packets of an unreliable QP have been sent, and so are done with. */
static inline void skiff_recovery_skip(struct skiff_recovery *rec, u32 psns)
{
	rec->snd_nxt += psns;
	rec->executed = rec->snd_nxt;
	rec->snd_una = rec->snd_nxt;
}

static inline u32 skiff_recovery_snd_una(const struct skiff_recovery *rec)
{
	return rec->snd_una;
}

static inline u32 skiff_recovery_snd_nxt(const struct skiff_recovery *rec)
{
	return rec->snd_nxt;
}

static inline u32 skiff_recovery_unsent(const struct skiff_recovery *rec)
{
	return rec->write_seq - rec->snd_nxt;
}

static inline bool skiff_recovery_is_outstanding(const struct skiff_recovery *rec, u32 psn)
{
	return psn - rec->snd_una < rec->snd_nxt - rec->snd_una;
}

static inline u32 skiff_recovery_rd_outstanding(const struct skiff_recovery *rec)
{
	return rec->rd_tail - rec->rd_head;
}

/* If not, skiff_recovery_next_rtx() has to be asked before new packets are sent. */
static inline bool skiff_recovery_is_open(const struct skiff_recovery *rec)
{
	return !rec->cause && !rec->rnr_at;
}

/* If so, skiff_recovery_holding() has to follow each response. */
static inline bool skiff_recovery_is_troubled(const struct skiff_recovery *rec)
{
	return rec->troubled || rec->snd_una != rec->executed;
}

static inline const struct skiff_cc *skiff_recovery_cc(const struct skiff_recovery *rec)
{
	return &rec->cc;
}

static inline const struct skiff_rtt *skiff_recovery_rtt(const struct skiff_recovery *rec)
{
	return &rec->rtt;
}

#endif /* SKIFF_TRANSPORT_RECOVERY_H */
