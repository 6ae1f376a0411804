/* SPDX-License-Identifier: GPL-2.0 */
/* Receive queues: a QP's own, and shared ones. */
#ifndef SKIFF_OBJ_RQ_H
#define SKIFF_OBJ_RQ_H

#include "base/ring.h"
#include "obj/event.h"
#include "obj/sge.h"

/* A receive work request, copied out of its ring and checked. */
struct skiff_receive {
	u64 wr_id;
	u32 capacity;
	u32 num_sge;
	bool malformed;
	struct ib_sge sge[];
};

/**
 * struct skiff_rq - a receive queue
 * @ring: of struct rxe_recv_wqe, for kernel consumers too
 * @lock: serialises those that post from the kernel. In a shared queue it also
 *	covers consuming and replacing @ring; otherwise the QP's owner consumes.
 * @max_sge: fixed
 * @pd: against which its keys are checked
 */
struct skiff_rq {
	struct skiff_ring ring;
	spinlock_t lock; /* see above */
	u32 max_sge;
	const struct ib_pd *pd;
};

/**
 * struct skiff_srq - a shared receive queue
 * @ibsrq: the core's part
 * @rq: the queue
 * @limit: raise an event when fewer requests are left; under the queue's lock
 * @resize_lock: held by whoever replaces the ring
 * @events: its asynchronous events
 * @xrc: how packets find it, if it is an XRC SRQ
 */
struct skiff_srq {
	struct ib_srq ibsrq;
	struct skiff_rq rq;
	u32 limit;
	struct mutex resize_lock; /* see above */
	struct skiff_events events;
	struct skiff_xrc_entry *xrc;
};

static inline struct skiff_srq *to_skiff_srq(struct ib_srq *ibsrq)
{
	return container_of(ibsrq, struct skiff_srq, ibsrq);
}

int skiff_rq_create_ring(struct skiff_ring *ring, u32 max_wr, u32 max_sge,
			 struct ib_ucontext *context);
int skiff_rq_init(struct skiff_rq *rq, const struct ib_pd *pd, u32 max_wr, u32 max_sge,
		  struct ib_ucontext *context);
int skiff_rq_post(struct skiff_rq *rq, const struct ib_recv_wr *wr,
		  const struct ib_recv_wr **bad_wr);
int skiff_srq_take(struct skiff_srq *srq, struct skiff_receive *receive, u32 len);
int skiff_srq_swap_ring(struct skiff_srq *srq, struct skiff_ring *ring, u32 max_wr);

/*
 * Take the oldest request. Returns -ENOENT if there is none. If it is well formed
 * but cannot hold @len bytes, it stays in the queue and the result is -EMSGSIZE.
 */
static inline int skiff_rq_take(struct skiff_rq *rq, struct skiff_receive *receive, u32 len)
{
	const struct rxe_recv_wqe *entry = skiff_ring_slot(&rq->ring, rq->ring.head);
	u64 capacity;
	u32 num_sge;

	if (!skiff_ring_ready(&rq->ring))
		return -ENOENT;

	num_sge = READ_ONCE(entry->dma.num_sge);
	receive->wr_id = entry->wr_id;
	receive->malformed = num_sge > rq->max_sge;
	receive->num_sge = receive->malformed ? 0 : num_sge;
	capacity = skiff_sges_copy(receive->sge, entry->dma.sge, receive->num_sge);
	if (unlikely(capacity < len) && !receive->malformed)
		return -EMSGSIZE;
	skiff_ring_consume(&rq->ring, 1);

	/* On adapters a length of 0 stands for 2 GiB; nothing relies on that. */
	receive->capacity = min_t(u64, capacity, SZ_2G);
	return 0;
}

#endif /* SKIFF_OBJ_RQ_H */
