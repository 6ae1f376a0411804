/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_TRANSPORT_REQUESTER_H
#define SKIFF_TRANSPORT_REQUESTER_H

#include "transport/run.h"

static inline bool skiff_requester_is_sending(const struct skiff_qp *qp)
{
	return qp->state == IB_QPS_RTS || qp->state == IB_QPS_SQD;
}

void skiff_requester_start(struct skiff_qp *qp, u32 psn);
void skiff_requester_send(struct skiff_run *run);

#endif /* SKIFF_TRANSPORT_REQUESTER_H */
