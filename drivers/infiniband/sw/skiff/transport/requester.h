/* SPDX-License-Identifier: GPL-2.0 */
/* The sending half of a QP. All of it is for the QP's owner, unless it says otherwise. */
#ifndef SKIFF_TRANSPORT_REQUESTER_H
#define SKIFF_TRANSPORT_REQUESTER_H

#include "transport/recovery.h"
#include "transport/reorder.h"

struct skiff_address;
struct skiff_qp;
struct skiff_turn;

struct skiff_requester {
	/* private: */
	struct skiff_recovery recovery;
	struct skiff_reorder early;	/* responses that came while an earlier one was missing */
	u32 first_psn;		/* what snd_una began with */
	u32 rtx_wqe;		/* where the search for a PSN to retransmit ended last */
	u16 zerocopy_wait_ms;	/* SKIFF_TIMER_ZEROCOPY's interval; 0 if no completion waits */
	bool draining;		/* in SQD, with WQEs still under way */
	bool has_credits;	/* the peer counts its receives for us */
	u32 receives_started;	/* of our WQEs that take one */
	u32 receives_finished;
	u32 receive_limit;	/* what receives_started may reach */
	u32 asked_una;		/* snd_una, when a stream was first asked about asked_offset */
	u64 asked_offset;	/* 0 if it has not been since the latest retransmission */
	u64 retransmits;
};

void skiff_requester_reset(struct skiff_qp *qp);
void skiff_requester_connect(struct skiff_qp *qp, const struct skiff_address *address,
			     u32 remote_qpn);
void skiff_requester_start(struct skiff_qp *qp, u32 psn);
u32 skiff_requester_expects(const struct skiff_requester *req, u32 wire_psn);
int skiff_requester_receive(struct skiff_turn *turn, const struct skiff_segment *seg);
void skiff_requester_congested(struct skiff_turn *turn);
void skiff_requester_expire(struct skiff_turn *turn, unsigned long due);
void skiff_requester_send(struct skiff_turn *turn);
void skiff_requester_end_turn(struct skiff_turn *turn);

/* As skiff_recovery_configure(). */
static inline void skiff_requester_configure(struct skiff_requester *req,
					     const struct skiff_recovery_attr *attr,
					     struct skiff_rd_atomic **ring)
{
	skiff_recovery_configure(&req->recovery, attr, ring);
}

/* For the move to SQD. */
static inline void skiff_requester_drain(struct skiff_requester *req)
{
	req->draining = true;
}

/* A query may call these three at any time. */
static inline bool skiff_requester_is_draining(const struct skiff_requester *req)
{
	return req->draining;
}

static inline u64 skiff_requester_retransmits(const struct skiff_requester *req)
{
	return req->retransmits;
}

static inline const struct skiff_recovery *
skiff_requester_recovery(const struct skiff_requester *req)
{
	return &req->recovery;
}

#endif /* SKIFF_TRANSPORT_REQUESTER_H */
