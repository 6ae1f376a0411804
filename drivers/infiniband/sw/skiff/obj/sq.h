/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_OBJ_SQ_H
#define SKIFF_OBJ_SQ_H

#include <uapi/rdma/skiff_verbs.h>

#include "base/ring.h"
#include "obj/send.h"

/**
 * struct skiff_sq - a send queue
 * @ring: what a process posts to; unused by kernel consumers
 * @sends: the private requests. A kernel consumer posts straight to these; a
 *	process's are copied here from @ring, as many as can be in flight.
 * @mask: the number of @sends less one
 * @stride: the size of each
 * @max_sge: fixed
 * @max_inline: fixed
 * @done: the oldest request that is not complete
 * @head: the oldest that the protocol has not finished. Those from @done up to it
 *	wait for the network stack to release their pages.
 * @started: the oldest that has no PSNs yet
 * @tail: the first free place
 * @has_threshold: fixed: the process heeds the doorbell threshold of @ring
 * @excused: that is not 0
 * @lock: serialises those that post from the kernel
 *
 * The indices are not masked. The QP's owner writes them, except that kernel
 * consumers advance @tail.
 */
struct skiff_sq {
	struct skiff_ring ring;
	void *sends;
	u32 mask;
	u32 stride;
	u32 max_sge;
	u32 max_inline;
	u32 done;
	u32 head;
	u32 started;
	u32 tail;
	bool has_threshold;
	bool excused;
	spinlock_t lock; /* see above */
};

static inline struct skiff_send *skiff_sq_at(const struct skiff_sq *sq, u32 index)
{
	return sq->sends + (size_t)(index & sq->mask) * sq->stride;
}

static inline u32 *skiff_sq_threshold(const struct skiff_sq *sq)
{
	return &((struct skiff_send_ring *)sq->ring.shared)->doorbell_threshold;
}

/* The protocol has finished the request at the head. */
static inline void skiff_sq_finish(struct skiff_sq *sq, enum ib_wc_status status)
{
	skiff_sq_at(sq, sq->head)->status = status;
	if (sq->started == sq->head)
		sq->started++;
	sq->head++;
}

/* Free the oldest request's place. That must show before its completion does. */
static inline void skiff_sq_pop(struct skiff_sq *sq)
{
	smp_store_release(&sq->done, sq->done + 1); /* pairs with posting */
	if (sq->ring.map)
		skiff_ring_consume(&sq->ring, 1);
}

/*
 * Let the process post without a doorbell until its ring holds @threshold
 * requests. The owner must know that skiff_requester_send() will run again.
 */
static inline void skiff_sq_excuse_doorbells(struct skiff_sq *sq, u32 threshold)
{
	if (sq->has_threshold) {
		WRITE_ONCE(*skiff_sq_threshold(sq), threshold);
		sq->excused = true;
	}
}

/* End that. The next fetch finds every request for which no doorbell will come. */
static inline void skiff_sq_need_doorbells(struct skiff_sq *sq)
{
	if (sq->excused) {
		smp_store_mb(*skiff_sq_threshold(sq), 0); /* pairs with the process's barrier */
		sq->excused = false;
	}
}

int skiff_sq_init(struct skiff_sq *sq, struct ib_qp_cap *cap, struct ib_ucontext *context);
void skiff_sq_destroy(struct skiff_sq *sq);
u32 skiff_sq_fetch(struct skiff_sq *sq, const struct ib_qp *ibqp);
void skiff_sq_discard(struct skiff_sq *sq);

#endif /* SKIFF_OBJ_SQ_H */
