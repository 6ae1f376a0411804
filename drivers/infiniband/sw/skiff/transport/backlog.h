/* SPDX-License-Identifier: GPL-2.0 */
/* Trains that wait for their QP's owner. */
#ifndef SKIFF_TRANSPORT_BACKLOG_H
#define SKIFF_TRANSPORT_BACKLOG_H

#include "transport/run.h"

/* For the owner. A train that is added after this look comes with AGAIN. */
static inline bool skiff_backlog_is_empty(const struct skiff_qp *qp)
{
	return !qp->stalled && skb_queue_empty_lockless(&qp->backlog);
}

void skiff_backlog_add(struct skiff_qp *qp, struct sk_buff *skb);
void skiff_backlog_keep(struct skiff_run *run, struct sk_buff *skb);
void skiff_backlog_drain(struct skiff_run *run);
void skiff_backlog_discard(struct skiff_qp *qp);
void skiff_backlog_close(struct skiff_qp *qp);

#endif /* SKIFF_TRANSPORT_BACKLOG_H */
