/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_TRANSPORT_DOORBELL_H
#define SKIFF_TRANSPORT_DOORBELL_H

#include "transport/run.h"

void skiff_doorbell_init(struct skiff_qp *qp, u32 depth);
bool skiff_doorbell_hold(struct skiff_run *run);
void __skiff_doorbell_release(struct skiff_qp *qp, u32 tail);

/* The requester is about to send whatever was held back. */
static inline void skiff_doorbell_release(struct skiff_qp *qp, u32 tail)
{
	if (qp->doorbell.holding)
		__skiff_doorbell_release(qp, tail);
}

/* The peer sent a request: the next doorbell may be the answer that it waits for. */
static inline void skiff_doorbell_interrupt(struct skiff_qp *qp)
{
	qp->doorbell.streak = 0;
}

#endif /* SKIFF_TRANSPORT_DOORBELL_H */
