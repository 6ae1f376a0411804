/* SPDX-License-Identifier: GPL-2.0 */
/* The sending half of a QP. All of it is for the QP's owner, unless it says otherwise. */
#ifndef SKIFF_TRANSPORT_REQUESTER_H
#define SKIFF_TRANSPORT_REQUESTER_H

#include "transport/recovery.h"
#include "wire/segment.h"

struct skiff_qp;
struct skiff_turn;

struct skiff_requester {
	/* private: */
	struct skiff_recovery recovery;
	u32 rtx_wqe;		/* where the search for a PSN to retransmit ended last */
	u16 zerocopy_wait_ms;	/* SKIFF_TIMER_ZEROCOPY's interval; 0 if no completion waits */
	bool draining;		/* in SQD, with WQEs still under way */
	u64 retransmits;
};

void skiff_requester_reset(struct skiff_requester *req);
u32 skiff_requester_expects(const struct skiff_requester *req, u32 wire_psn);
int skiff_requester_receive(struct skiff_turn *turn, const struct skiff_segment *seg);
void skiff_requester_congested(struct skiff_qp *qp);
void skiff_requester_expire(struct skiff_turn *turn, unsigned long due);
void skiff_requester_send(struct skiff_turn *turn);
void skiff_requester_set_timers(struct skiff_turn *turn, bool input_stalled);

/* For the move to RTS. */
static inline void skiff_requester_start(struct skiff_requester *req, u32 psn, u32 mtu_shift)
{
	skiff_recovery_init(&req->recovery, psn, mtu_shift);
}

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
