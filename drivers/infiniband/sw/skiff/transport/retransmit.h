/* SPDX-License-Identifier: GPL-2.0 */
/* Finding out what was lost, and sending it again. */
#ifndef SKIFF_TRANSPORT_RETRANSMIT_H
#define SKIFF_TRANSPORT_RETRANSMIT_H

#include "transport/run.h"
#include "wire/psn.h"

bool __skiff_retransmit(struct skiff_run *run);
void __skiff_retransmit_review(struct skiff_run *run, bool plain_ack);
void skiff_retransmit_watch(struct skiff_run *run);
void skiff_retransmit_postpone(struct skiff_run *run);
void skiff_retransmit_progress(struct skiff_run *run);
void skiff_retransmit_named(struct skiff_run *run, u32 psn);
bool skiff_retransmit_not_ready(struct skiff_run *run, u8 timer_code);
void skiff_retransmit_after_rnr(struct skiff_run *run);
void skiff_retransmit_probe(struct skiff_run *run);
void skiff_retransmit_timeout(struct skiff_run *run);

/*
 * The specification lets the time-out take up to four times what the attribute says.
 * No software answers sooner than in 8 ms with any certainty.
 */
static inline u64 skiff_retransmit_timeout_ns(const struct skiff_qp *qp)
{
	return max_t(u64, 2 * 4096ULL << qp->attr.timeout, 8 * NSEC_PER_MSEC);
}

/* Send what is due again. Returns true if new packets may follow. */
static inline bool skiff_retransmit(struct skiff_run *run)
{
	return likely(!run->qp->req.repair.cause) || __skiff_retransmit(run);
}

/* Draw the conclusions from a response. */
static inline void skiff_retransmit_review(struct skiff_run *run, bool plain_ack)
{
	const struct skiff_requester *req = &run->qp->req;

	if (unlikely(req->repair.cause || req->repair.named_valid || req->oldest != req->executed))
		__skiff_retransmit_review(run, plain_ack);
}

#endif /* SKIFF_TRANSPORT_RETRANSMIT_H */
