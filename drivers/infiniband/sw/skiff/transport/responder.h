/* SPDX-License-Identifier: GPL-2.0 */
/* The responder of a connected QP: putting requests in order. */
#ifndef SKIFF_TRANSPORT_RESPONDER_H
#define SKIFF_TRANSPORT_RESPONDER_H

#include "transport/rx.h"

/* How many packets from @psn on would be executed just as they come. */
static inline u32 skiff_responder_expects(const struct skiff_qp *qp, u32 psn)
{
	return (psn - qp->resp.psn) & SKIFF_PSN_MASK || !list_empty(&qp->resp.early) ? 0 : U32_MAX;
}

int skiff_responder_receive(struct skiff_run *run, struct skiff_packet *packet);
int skiff_responder_next(struct skiff_run *run, const struct skiff_packet *packet);

#endif /* SKIFF_TRANSPORT_RESPONDER_H */
