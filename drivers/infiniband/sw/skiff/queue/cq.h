/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_QUEUE_CQ_H
#define SKIFF_QUEUE_CQ_H

#include "queue/event.h"
#include "queue/ring.h"

/* librxe hands our entries to the program as they are, and libibverbs numbers this apart. */
#define SKIFF_USER_WC_WITH_INVALIDATE	BIT(3)

/**
 * struct skiff_cq - a completion queue
 * @ibcq: the core's part
 */
struct skiff_cq {
	struct ib_cq ibcq;

	/* private: */
	spinlock_t lock;		/* covers ring, armed, overrun, base and raised */
	struct skiff_ring ring;		/* of struct ib_uverbs_wc for userspace, else of ib_wc */
	u8 armed;			/* IB_CQ_NEXT_COMP, IB_CQ_SOLICITED or neither */
	bool overrun;			/* a completion was lost, and no more are added */
	bool timed;			/* the entries are struct skiff_timed_wc */
	struct mutex resize_lock;	/* held by whoever replaces the ring */
	struct work_struct notify;	/* calls a kernel ULP's handler, in a softirq */
	u32 base;			/* completions that were added to earlier rings */
	u32 raised;			/* how often that was queued */
	u32 delivered;			/* the value of raised that the handler has answered */
	struct skiff_events events;
};

static inline struct skiff_cq *to_skiff_cq(struct ib_cq *ibcq)
{
	return container_of(ibcq, struct skiff_cq, ibcq);
}

/* How many completions a CQ has ever had, and how many of those have been polled. */
struct skiff_cq_progress {
	u32 added;
	u32 polled;
};

static inline bool skiff_cq_has_failed(const struct skiff_cq *cq)
{
	return READ_ONCE(cq->overrun);
}

int skiff_cq_init(struct skiff_cq *cq, u32 entries, bool timed, struct ib_ucontext *context,
		  struct mminfo *mminfo);
void skiff_cq_destroy(struct skiff_cq *cq);
void skiff_cq_write_times(void *slot);
void skiff_cq_overrun(struct skiff_cq *cq);
void skiff_cq_fail(struct skiff_cq *cq);
struct skiff_cq_progress skiff_cq_progress(struct skiff_cq *cq);
void skiff_cq_notify(struct skiff_cq *cq);
bool skiff_cq_is_empty(struct skiff_cq *cq);
int skiff_poll_cq(struct ib_cq *ibcq, int count, struct ib_wc *wc);
int skiff_req_notify_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags flags);
int skiff_cq_swap_ring(struct skiff_cq *cq, struct skiff_ring *ring, u32 entries);
void skiff_cq_forget_qp(struct skiff_cq *cq, const struct ib_qp *ibqp);
void skiff_cq_synchronize(struct skiff_cq *cq);

static __always_inline void skiff_cq_write_user(struct ib_uverbs_wc *entry, const struct ib_wc *wc)
{
	*entry = (struct ib_uverbs_wc) {
		.wr_id = wc->wr_id,
		.status = wc->status,
		.opcode = wc->opcode,
		.vendor_err = wc->vendor_err,
		.byte_len = wc->byte_len,
		.ex.imm_data = wc->ex.imm_data,
		.qp_num = wc->qp->qp_num,
		.src_qp = wc->src_qp,
		.wc_flags = (wc->wc_flags & (IB_WC_GRH | IB_WC_WITH_IMM)) |
			    (wc->wc_flags & IB_WC_WITH_INVALIDATE ?
			     SKIFF_USER_WC_WITH_INVALIDATE : 0),
		.pkey_index = wc->pkey_index,
		.slid = wc->slid,
		.sl = wc->sl,
		.dlid_path_bits = wc->dlid_path_bits,
	};
}

/*
 * Add a completion. Returns false if the queue has overrun. This is inline so
 * that the caller's fields go straight to the slot, and @wc is never built.
 */
static __always_inline bool skiff_cq_push(struct skiff_cq *cq, const struct ib_wc *wc,
					  bool solicited)
{
	void *slot;

	guard(spinlock_irqsave)(&cq->lock);
	if (unlikely(cq->overrun || skiff_ring_full(&cq->ring))) {
		skiff_cq_overrun(cq);
		return false;
	}

	slot = skiff_ring_slot(&cq->ring, cq->ring.tail);
	if (cq->ring.map)
		skiff_cq_write_user(slot, wc);
	else
		*(struct ib_wc *)slot = *wc;
	if (unlikely(cq->timed))
		skiff_cq_write_times(slot);
	skiff_ring_produce(&cq->ring, 1);

	if (cq->armed && (cq->armed != IB_CQ_SOLICITED || solicited || wc->status))
		skiff_cq_notify(cq);
	return true;
}

#endif /* SKIFF_QUEUE_CQ_H */
