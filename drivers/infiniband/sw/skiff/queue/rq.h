/* SPDX-License-Identifier: GPL-2.0 */
/* Receive queues: a QP's own, shared ones, and XRC's. */
#ifndef SKIFF_QUEUE_RQ_H
#define SKIFF_QUEUE_RQ_H

#include "mem/access.h"
#include "queue/cq.h"

/* The receive WQE that a QP is filling, copied out of its ring and checked. */
struct skiff_recv_wqe {
	u64 wr_id;
	bool taken;		/* the other fields are valid */
	bool malformed;
	u32 capacity;
	struct skiff_sgl sgl;
	struct ib_sge sge[];
};

struct skiff_rq {
	/* private: */
	struct skiff_ring ring;	/* of struct rxe_recv_wqe, for kernel ULPs too */
	u32 max_sge;
	const struct ib_pd *pd;
	/* Serialises kernel ULPs that post. In an SRQ it also covers consuming, and the ring. */
	spinlock_t lock;
};

/**
 * struct skiff_sink - where a request goes: the QP's own objects, or those of an XRC SRQ
 * @pd: against which its R_Key is checked
 * @rq: where a receive is taken, unless there is an @srq
 * @srq: or NULL
 * @cq: where that completes
 */
struct skiff_sink {
	const struct ib_pd *pd;
	struct skiff_rq *rq;
	struct skiff_srq *srq;
	struct skiff_cq *cq;
};

/**
 * struct skiff_srq - a shared receive queue
 * @ibsrq: the core's part
 */
struct skiff_srq {
	struct ib_srq ibsrq;

	/* private: */
	struct skiff_rq rq;
	u32 limit;			/* an event is raised below this; under rq.lock */
	bool failed;			/* a rule has made it fail */
	struct mutex resize_lock;	/* held by whoever replaces the ring */
	struct skiff_events events;
	struct skiff_xrc_entry *xrc;	/* how packets find an XRC SRQ */
};

static inline struct skiff_srq *to_skiff_srq(struct ib_srq *ibsrq)
{
	return container_of(ibsrq, struct skiff_srq, ibsrq);
}

static inline struct skiff_rq *skiff_srq_rq(struct skiff_srq *srq)
{
	return &srq->rq;
}

static inline u32 skiff_srq_max_sge(const struct skiff_srq *srq)
{
	return srq->rq.max_sge;
}

static inline bool skiff_srq_has_failed(const struct skiff_srq *srq)
{
	return READ_ONCE(srq->failed);
}

static inline bool skiff_rq_is_user(const struct skiff_rq *rq)
{
	return rq->ring.map;
}

int skiff_rq_init(struct skiff_rq *rq, const struct ib_pd *pd, u32 *max_wr, u32 *max_sge,
		  struct ib_ucontext *context, struct mminfo *mminfo);
void skiff_rq_destroy(struct skiff_rq *rq);
void skiff_rq_reset(struct skiff_rq *rq);
int skiff_rq_post(struct skiff_rq *rq, const struct ib_recv_wr *wr,
		  const struct ib_recv_wr **bad_wr, struct skiff_cause *why);
int skiff_recv_take(struct skiff_recv_wqe *wqe, const struct skiff_sink *sink, u32 len);

int skiff_srq_init(struct skiff_srq *srq, struct ib_srq_attr *attr, struct ib_ucontext *context,
		   struct mminfo *mminfo);
void skiff_srq_destroy(struct skiff_srq *srq);
int skiff_srq_create_ring(const struct skiff_srq *srq, struct skiff_ring *ring, u32 max_wr,
			  struct ib_ucontext *context);
int skiff_srq_swap_ring(struct skiff_srq *srq, struct skiff_ring *ring, u32 max_wr);
void skiff_srq_set_limit(struct skiff_srq *srq, u32 limit);
int skiff_query_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr);
void skiff_srq_fail(struct skiff_srq *srq);

int skiff_xrc_publish(struct skiff_srq *srq);
const struct skiff_sink *skiff_xrc_get(const struct ib_xrcd *xrcd, u32 srqn);
void skiff_xrc_put(const struct skiff_sink *sink);
const struct ib_pd *skiff_xrc_pd(const struct ib_xrcd *xrcd, u32 srqn);

#endif /* SKIFF_QUEUE_RQ_H */
