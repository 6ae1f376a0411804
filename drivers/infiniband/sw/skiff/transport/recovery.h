/* SPDX-License-Identifier: GPL-2.0 */
/* A requester's PSNs and loss recovery: a state machine that knows no QP and no clock. */
#ifndef SKIFF_TRANSPORT_RECOVERY_H
#define SKIFF_TRANSPORT_RECOVERY_H

#include <linux/bitops.h>

#include "transport/congestion.h"
#include "wire/psn.h"

/* Why packets are retransmitted. */
enum skiff_rtx_cause {
	SKIFF_RTX_NONE,
	SKIFF_RTX_NAK,		/* a sequence NAK named a gap */
	SKIFF_RTX_RESPONSE,	/* responses are missing, as later ones have come */
	SKIFF_RTX_PROBE,	/* nothing has come for a probe time-out */
	SKIFF_RTX_RNR,		/* the RNR timer has expired */
	SKIFF_RTX_GO_BACK,	/* the peer has dropped everything after a point */
};

enum skiff_expiry {
	SKIFF_EXPIRED_NOTHING,
	SKIFF_EXPIRED_RNR,
	SKIFF_EXPIRED_PROBE,
	SKIFF_EXPIRED_TIMEOUT,	/* which also sends a probe */
	SKIFF_EXPIRED_RETRIES,	/* the last time-out: the QP has to fail */
};

/* The PSNs of one outstanding READ, atomic or FLUSH request. */
struct skiff_rd_atomic {
	u32 first;
	u32 end;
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
	u8 go_backs;		/* further NAKs to answer with go-back-N */

	/* A ring of outstanding READs and atomics. The indices are not masked. */
	struct skiff_rd_atomic *rd_atomics;
	u32 rd_head;
	u32 rd_tail;
	u32 rd_mask;

	/* The range that is being retransmitted. It begins at what snd_una was. */
	enum skiff_rtx_cause cause;
	u32 rtx_first;
	u32 rtx_nxt;
	u32 rtx_end;
	u32 rtx_high;		/* snd_nxt when it began */
	bool rtx_begun;		/* something has been sent for it */
	bool nak_pending;	/* nak_psn has yet to be acted on */
	u32 nak_psn;

	/* Deadlines; 0 for none. */
	ktime_t timeout_at;
	ktime_t probe_at;
	ktime_t rnr_at;
	ktime_t frozen_at;	/* since when timeout_at and probe_at stand still */

	struct skiff_cc cc;
	DECLARE_BITMAP(placed, SKIFF_MAX_CWND);	/* responses after snd_una that have come */
};

void skiff_recovery_init(struct skiff_recovery *rec, u32 psn, u32 mtu_shift);
void skiff_recovery_configure(struct skiff_recovery *rec, const struct skiff_recovery_attr *attr,
			      struct skiff_rd_atomic **ring);
struct skiff_rd_atomic *skiff_recovery_reset(struct skiff_recovery *rec);

/* Sending. */
u32 skiff_recovery_quota(struct skiff_recovery *rec, bool *ack_req);
u32 skiff_recovery_rd_quota(struct skiff_recovery *rec);
void skiff_recovery_sent(struct skiff_recovery *rec, u32 psns, bool ack_req, ktime_t now);
void skiff_recovery_rd_sent(struct skiff_recovery *rec, u32 psns, ktime_t now);
int skiff_recovery_next_rtx(struct skiff_recovery *rec, struct skiff_rtx *rtx);
void skiff_recovery_resent(struct skiff_recovery *rec, const struct skiff_rtx *rtx);

/* What comes from the peer. */
void skiff_recovery_executed(struct skiff_recovery *rec, u32 psn, ktime_t now);
void skiff_recovery_ack(struct skiff_recovery *rec, u32 psn, ktime_t now);
int skiff_recovery_seq_nak(struct skiff_recovery *rec, u32 psn);
int skiff_recovery_rnr_nak(struct skiff_recovery *rec, u32 psn, u32 delay_us, ktime_t now);
u32 skiff_recovery_expects(const struct skiff_recovery *rec, u32 psn);
void skiff_recovery_response(struct skiff_recovery *rec, u32 psn, u32 psns, bool placed,
			     ktime_t now);
void skiff_recovery_old_response(struct skiff_recovery *rec, u32 psn, ktime_t now);
void skiff_recovery_congested(struct skiff_recovery *rec);

/* Time. */
u64 skiff_recovery_timeout_ns(const struct skiff_recovery *rec);
enum skiff_expiry skiff_recovery_expire(struct skiff_recovery *rec, ktime_t now);
void skiff_recovery_freeze(struct skiff_recovery *rec, bool frozen, ktime_t now);

/* When to call skiff_recovery_expire(); 0 for never. Any other call may change it. */
static inline ktime_t skiff_recovery_deadline(const struct skiff_recovery *rec)
{
	if (unlikely(rec->rnr_at || rec->frozen_at))
		return rec->rnr_at;
	return min_not_zero(rec->timeout_at, rec->probe_at);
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

/* Has the response with this outstanding PSN been placed already? */
static inline bool skiff_recovery_is_placed(const struct skiff_recovery *rec, u32 psn)
{
	return test_bit(psn % SKIFF_MAX_CWND, rec->placed);
}

/* If not, skiff_recovery_next_rtx() has to be asked before new packets are sent. */
static inline bool skiff_recovery_is_open(const struct skiff_recovery *rec)
{
	return !rec->cause && !rec->rnr_at;
}

static inline const struct skiff_cc *skiff_recovery_cc(const struct skiff_recovery *rec)
{
	return &rec->cc;
}

#endif /* SKIFF_TRANSPORT_RECOVERY_H */
