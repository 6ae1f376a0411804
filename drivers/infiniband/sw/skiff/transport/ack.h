/* SPDX-License-Identifier: GPL-2.0 */
/* The requester's side of responses. */
#ifndef SKIFF_TRANSPORT_ACK_H
#define SKIFF_TRANSPORT_ACK_H

#include "transport/rx.h"

/* The bit of the requester's placed responses that stands for a PSN. */
static inline unsigned int skiff_placed_bit(u32 psn)
{
	return psn % SKIFF_MAX_WINDOW;
}

/* How many responses from @psn on would be placed just as they come. */
static inline u32 skiff_ack_expects(const struct skiff_qp *qp, u32 psn)
{
	const struct skiff_requester *req = &qp->req;

	if ((psn - req->oldest) & SKIFF_PSN_MASK || req->executed != req->oldest ||
	    req->oldest == req->next)
		return 0;
	return skiff_psn_min(skiff_sq_at(&qp->sq, qp->sq.head)->end_psn, req->next) - req->oldest;
}

void skiff_ack_advance(struct skiff_run *run);
int skiff_ack_receive(struct skiff_run *run, struct skiff_packet *packet);

#endif /* SKIFF_TRANSPORT_ACK_H */
