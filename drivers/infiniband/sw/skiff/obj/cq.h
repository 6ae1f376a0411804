/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_OBJ_CQ_H
#define SKIFF_OBJ_CQ_H

#include "base/ring.h"
#include "obj/event.h"

/**
 * struct skiff_cq - a completion queue
 * @ibcq: the core's part
 * @lock: covers @ring, @armed and @overrun
 * @ring: of struct ib_uverbs_wc for a process, else of struct ib_wc
 * @armed: IB_CQ_NEXT_COMP, IB_CQ_SOLICITED or neither
 * @overrun: a completion was lost, and no more are added
 * @timed: fixed: the entries are struct skiff_timed_wc
 * @resize_lock: held by whoever replaces @ring
 * @notify: calls a kernel consumer's handler, in a softirq
 * @raised: how often @notify was queued; under @lock
 * @delivered: the value of @raised that the handler has answered
 * @events: its asynchronous events
 */
struct skiff_cq {
	struct ib_cq ibcq;
	spinlock_t lock; /* see above */
	struct skiff_ring ring;
	u8 armed;
	bool overrun;
	bool timed;
	struct mutex resize_lock; /* see above */
	struct work_struct notify;
	u32 raised;
	u32 delivered;
	struct skiff_events events;
};

static inline struct skiff_cq *to_skiff_cq(struct ib_cq *ibcq)
{
	return container_of(ibcq, struct skiff_cq, ibcq);
}

int skiff_cq_init(struct skiff_cq *cq, u32 entries, struct ib_ucontext *context);
void skiff_cq_destroy(struct skiff_cq *cq);
bool skiff_cq_push(struct skiff_cq *cq, const struct ib_wc *wc, bool solicited);
bool skiff_cq_is_empty(struct skiff_cq *cq);
int skiff_cq_poll(struct ib_cq *ibcq, int count, struct ib_wc *wc);
int skiff_cq_arm(struct ib_cq *ibcq, enum ib_cq_notify_flags flags);
int skiff_cq_swap_ring(struct skiff_cq *cq, struct skiff_ring *ring, u32 entries);
void skiff_cq_forget_qp(struct skiff_cq *cq, const struct ib_qp *ibqp);

#endif /* SKIFF_OBJ_CQ_H */
