/* SPDX-License-Identifier: GPL-2.0 */
/* How much a reliable requester may have in flight, and how long an answer takes. */
#ifndef SKIFF_TRANSPORT_CONGESTION_H
#define SKIFF_TRANSPORT_CONGESTION_H

#include "transport/run.h"

void skiff_congestion_start(struct skiff_qp *qp);
void skiff_congestion_acked(struct skiff_run *run, u32 packets);
void skiff_congestion_cut(struct skiff_qp *qp);
void skiff_congestion_loss(struct skiff_qp *qp);
void skiff_congestion_hole(struct skiff_qp *qp);
void skiff_congestion_late(struct skiff_qp *qp, u32 psn);
void skiff_congestion_collapse(struct skiff_qp *qp);
void skiff_congestion_notified(struct skiff_run *run);
void skiff_congestion_marked(struct skiff_run *run);
void skiff_congestion_back_off(struct skiff_run *run);
u64 skiff_congestion_probe_delay(const struct skiff_qp *qp);

/* Nothing has cut the window yet. */
static inline bool skiff_congestion_is_lossless(const struct skiff_congestion *congestion)
{
	return congestion->threshold == SKIFF_MAX_WINDOW;
}

/* @psn is sent for the first time, and will be answered. */
static inline void skiff_congestion_time(struct skiff_run *run, u32 psn)
{
	struct skiff_congestion *congestion = &run->qp->req.congestion;

	if (congestion->timing)
		return;

	congestion->timing = true;
	congestion->timed_psn = psn;
	congestion->timed_at = skiff_now(run);
}

#endif /* SKIFF_TRANSPORT_CONGESTION_H */
