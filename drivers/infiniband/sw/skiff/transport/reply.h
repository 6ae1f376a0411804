/* SPDX-License-Identifier: GPL-2.0 */
/* What a reliable responder sends. */
#ifndef SKIFF_TRANSPORT_REPLY_H
#define SKIFF_TRANSPORT_REPLY_H

#include "transport/rx.h"

/* Have the turn end with an ACK of all that was executed, or a NAK of what is expected. */
static inline void skiff_reply_schedule(struct skiff_qp *qp, u8 syndrome)
{
	qp->resp.ack_due = true;
	qp->resp.syndrome = syndrome;
}

void skiff_reply_queue(struct skiff_qp *qp, const struct skiff_packet *packet, u64 original);
void skiff_reply_again(struct skiff_qp *qp, const struct skiff_packet *packet);
void skiff_reply_ahead(struct skiff_run *run);
void skiff_reply_remind(struct skiff_run *run);
bool __skiff_reply_make_way(struct skiff_run *run, u32 traits);
void skiff_reply_fatal(struct skiff_run *run, u8 syndrome);
void __skiff_reply_send(struct skiff_run *run);

/* Returns false if a request with these traits has to wait for earlier replies. */
static inline bool skiff_reply_make_way(struct skiff_run *run, u32 traits)
{
	const struct skiff_responder *resp = &run->qp->resp;

	return resp->reply_head == resp->reply_tail || __skiff_reply_make_way(run, traits);
}

static inline void skiff_reply_send(struct skiff_run *run)
{
	const struct skiff_responder *resp = &run->qp->resp;

	if (resp->ack_due || resp->reply_head != resp->reply_tail)
		__skiff_reply_send(run);
}

#endif /* SKIFF_TRANSPORT_REPLY_H */
