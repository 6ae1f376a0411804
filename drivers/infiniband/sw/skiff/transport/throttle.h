/* SPDX-License-Identifier: GPL-2.0 */
/* A QP's side of transmit back-pressure. */
#ifndef SKIFF_TRANSPORT_THROTTLE_H
#define SKIFF_TRANSPORT_THROTTLE_H

#include "transport/run.h"

int skiff_throttle_admit(struct skiff_run *run);
void skiff_throttle_expire(struct skiff_run *run);
void __skiff_throttle_end(struct skiff_run *run);

/* Requests get the quantum anew, so that replies and requests cannot starve each other. */
static inline void skiff_throttle_begin_requests(struct skiff_run *run)
{
	run->credit = max(run->credit, run->quantum);
	run->throttled = false;
}

/* After the requester's stage. */
static inline void skiff_throttle_end(struct skiff_run *run)
{
	run->quantum = 0;
	if (unlikely(run->qp->throttled || run->qp->timer.frozen_at))
		__skiff_throttle_end(run);
}

#endif /* SKIFF_TRANSPORT_THROTTLE_H */
