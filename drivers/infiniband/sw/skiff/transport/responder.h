/* SPDX-License-Identifier: GPL-2.0 */
/* The receiving half of a QP. All of it is for the QP's owner, unless it says otherwise. */
#ifndef SKIFF_TRANSPORT_RESPONDER_H
#define SKIFF_TRANSPORT_RESPONDER_H

#include <rdma/ib_verbs.h>

#include "transport/delack.h"
#include "transport/reorder.h"
#include "transport/response.h"

struct skiff_responder {
	/* private: */
	u32 epsn;		/* the expected PSN, widened */
	u32 msn;		/* messages completed */
	u32 rd_psns;		/* PSNs just before epsn that READs and atomics took */

	u32 message;		/* SKIFF_SEND or SKIFF_WRITE in the middle of one, else 0 */
	u32 offset;		/* how much of it has been placed */
	u32 srqn;		/* the XRC SRQ that it, and the QP's receive, belong to */
	struct ib_sge target;	/* the memory of a WRITE */

	u32 first_psn;		/* what epsn began with */
	bool established;	/* a packet has arrived */
	bool ack_due;
	u8 syndrome;		/* of that ACK or NAK */
	bool ack_delayed;	/* it waits for the ULP's reply */
	bool ack_urgent;	/* it may not */
	bool seq_nak_sent;	/* for epsn */
	bool rnr_nak_sent;	/* for epsn */
	u8 dup_acks;		/* how often the latest ACK has been repeated unasked */
	u16 flush_wait_ms;	/* SKIFF_TIMER_FLUSH's interval */
	bool last_wqe_reached;
	u32 dup_ack_epsn;	/* epsn, when the requester was last seen to be behind it */
	u32 acked_epsn;		/* epsn, as of the latest ACK */

	struct skiff_delack delack;
	struct skiff_responses responses;
	struct skiff_reorder early;	/* packets after a gap, or behind the responses */
	u32 last_early;			/* the PSN of the latest to come */
	ktime_t next_cnp_at;
};

void skiff_responder_reset(struct skiff_qp *qp);
int skiff_responder_receive(struct skiff_turn *turn, struct skiff_segment *seg);
bool skiff_responder_send_cnp(struct skiff_turn *turn);
void skiff_responder_expire(struct skiff_turn *turn, unsigned long due);
void skiff_responder_send(struct skiff_turn *turn);
void skiff_responder_join_reply(struct skiff_turn *turn);
void skiff_responder_flush(struct skiff_turn *turn);

/* For the move to RTR. */
static inline void skiff_responder_start(struct skiff_responder *resp, u32 psn)
{
	resp->epsn = psn;
	resp->first_psn = psn;
}

static inline struct skiff_responses *skiff_responder_responses(struct skiff_responder *resp)
{
	return &resp->responses;
}

/* A query may call this at any time. */
static inline u32 skiff_responder_epsn(const struct skiff_responder *resp)
{
	return resp->epsn;
}

/* How long a segment from this PSN on may be; 0 if its packets have to come one by one. */
static inline u32 skiff_responder_expects(const struct skiff_responder *resp, u32 wire_psn)
{
	bool next = !((wire_psn - resp->epsn) & SKIFF_PSN_MASK);

	return next && skiff_reorder_is_empty(&resp->early) &&
	       skiff_responses_are_empty(&resp->responses) ? U32_MAX : 0;
}

/* Have the turn end with an ACK of all that was executed, unless it ends with a NAK. */
static inline void skiff_responder_repeat_ack(struct skiff_responder *resp)
{
	if (!resp->ack_due)
		resp->syndrome = SKIFF_ACK;
	resp->ack_due = true;
	resp->ack_urgent = true;
}

static inline bool skiff_responder_delays_ack(const struct skiff_responder *resp)
{
	return resp->ack_delayed;
}

#endif /* SKIFF_TRANSPORT_RESPONDER_H */
