/* SPDX-License-Identifier: GPL-2.0 */
/* Region pages that are sent as skb fragments, until the network stack releases them. */
#ifndef SKIFF_TRANSPORT_ZEROCOPY_H
#define SKIFF_TRANSPORT_ZEROCOPY_H

#include "transport/run.h"

bool skiff_zerocopy_is_ready(struct skiff_run *run);
bool skiff_zerocopy_accepts(struct sk_buff *skb, const struct skiff_region *region);
void skiff_zerocopy_attach(struct skiff_qp *qp, struct sk_buff *skb, struct skiff_region *region);
bool __skiff_zerocopy_holds(struct skiff_qp *qp, u32 wqe);
void __skiff_zerocopy_end(struct skiff_run *run);
void skiff_zerocopy_expire(struct skiff_run *run);
void skiff_zerocopy_wait(struct skiff_qp *qp);

/* Must the completion of this request wait? If so, the QP is run when that may have changed. */
static inline bool skiff_zerocopy_holds(struct skiff_qp *qp, u32 wqe)
{
	return qp->zerocopy.head != qp->zerocopy.tail && __skiff_zerocopy_holds(qp, wqe);
}

/* At the end of a turn. */
static inline void skiff_zerocopy_end(struct skiff_run *run)
{
	if (unlikely(run->qp->zerocopy.waiting))
		__skiff_zerocopy_end(run);
}

/* No completion waits for the trains that have been sent so far. For the QP's owner. */
static inline void skiff_zerocopy_forget(struct skiff_qp *qp)
{
	qp->zerocopy.head = qp->zerocopy.tail;
}

#endif /* SKIFF_TRANSPORT_ZEROCOPY_H */
