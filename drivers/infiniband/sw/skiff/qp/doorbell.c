// SPDX-License-Identifier: GPL-2.0
/*
 * Letting back-to-back doorbells share a train.
 *
 * A trip through the network stack costs several times what a doorbell does, so a ULP
 * that posts a stream of small WQEs, one call each, is better served if they wait for
 * one another. One that waits for each answer is not.
 *
 * The rule: a stream's WQEs are held until they fill a batch. A stream is a streak of
 * doorbells between which the ULP neither caught up with its completions nor heard from
 * the peer, and it lasts for as long as it fills its batches. Each hold that gathers
 * nothing doubles the streak that is needed.
 *
 * A hold also ends when anything else runs the QP, or after doorbell_hold_us. A timer
 * sees to that, and not a worker, which a ULP that polls would keep off its CPU for
 * milliseconds. As the timer will come in any case, our own provider need not ring again
 * until the batch is full.
 */
#include <linux/moduleparam.h>

#include "diag/trace.h"
#include "qp/qp.h"

#define MIN_STREAK	3
#define MAX_STREAK	1024
#define MAX_HOLD_US	1000U
#define MAX_BATCH_BYTES	SZ_256K

/* A ULP that waits after each few WQEs must not pass for a stream. */
#define MIN_STREAM_WQES	8U

static unsigned int doorbell_hold_us = 50;
module_param(doorbell_hold_us, uint, 0644);
MODULE_PARM_DESC(doorbell_hold_us,
		 "How long a stream of small sends may wait to share a train, up to 1000 (0: never)");

/**
 * skiff_doorbell_init() - set a QP's batch: a train, or all that its ULP can post
 * @doorbell: zeroed
 * @depth: what the ULP asked for, and so what it is likely to keep posted
 */
void skiff_doorbell_init(struct skiff_doorbell *doorbell, u32 depth)
{
	doorbell->batch = min(depth, SKIFF_TRAIN_PACKETS);
	doorbell->min_streak = MIN_STREAK;
}

/* Count the new WQEs in. Returns false once the batch is full. */
static bool doorbell_has_room(struct skiff_qp *qp, u32 tail)
{
	struct skiff_doorbell *doorbell = &qp->doorbell;
	u32 max_bytes = MAX_BATCH_BYTES;

	if (skiff_port_is_stream(&qp->dev->port) && !qp->path.local)
		max_bytes *= SKIFF_STREAM_DISCOUNT;
	if (tail - skiff_sq_started(&qp->sq) >= doorbell->batch)
		return false;

	for (; doorbell->seen != tail && doorbell->bytes < max_bytes; doorbell->seen++)
		doorbell->bytes += skiff_sq_at(&qp->sq, doorbell->seen)->length;
	return doorbell->bytes < max_bytes;
}

static bool doorbell_begin_hold(struct skiff_turn *turn, u32 tail)
{
	u32 hold_us = min(READ_ONCE(doorbell_hold_us), MAX_HOLD_US);
	struct skiff_qp *qp = turn->qp;
	struct skiff_doorbell *doorbell = &qp->doorbell;

	if (!doorbell->streaming && skiff_sq_done(&qp->sq) == doorbell->seen &&
	    doorbell->signalled && skiff_cq_is_empty(qp->send_cq))
		doorbell->streak = 0;
	if (doorbell->streak < doorbell->min_streak) {
		doorbell->streak++;
		return false;
	}

	doorbell->seen = skiff_sq_started(&qp->sq);
	doorbell->bytes = 0;
	if (!hold_us || !doorbell_has_room(qp, tail))
		return false;

	doorbell->holding = true;
	skiff_turn_set_timer(turn, SKIFF_TIMER_DOORBELL, hold_us * NSEC_PER_USEC);
	return true;
}

/**
 * skiff_doorbell_hold() - a doorbell has rung
 * @turn: of which only the QP and the time are used
 *
 * Context: the QP's owner.
 * Return: true if what has been posted should wait.
 */
bool skiff_doorbell_hold(struct skiff_turn *turn)
{
	struct skiff_qp *qp = turn->qp;
	struct skiff_sq *sq = &qp->sq;
	u32 tail = skiff_sq_fetch(sq, qp->ibqp);
	bool hold;

	/* The management QPs have many users, and none of them streams. */
	if (qp->state != IB_QPS_RTS || qp->qpn <= 1 || qp->strict)
		return false;

	hold = qp->doorbell.holding ? doorbell_has_room(qp, tail) : doorbell_begin_hold(turn, tail);
	qp->doorbell.seen = tail;
	if (hold)
		skiff_sq_excuse_doorbells(sq, skiff_sq_started(sq) - skiff_sq_done(sq) +
					      qp->doorbell.batch);
	trace_skiff_doorbell(qp->ibqp, tail - skiff_sq_started(sq), hold);
	return hold;
}

/**
 * skiff_doorbell_release() - the requester is about to send what was held
 * @qp: whose doorbell is holding
 * @tail: its SQ's
 *
 * Context: the QP's owner.
 */
void skiff_doorbell_release(struct skiff_qp *qp, u32 tail)
{
	struct skiff_doorbell *doorbell = &qp->doorbell;
	u32 held = tail - skiff_sq_started(&qp->sq);

	doorbell->streaming = held >= max_t(u32, doorbell->batch, MIN_STREAM_WQES);
	if (held > 1) {
		doorbell->min_streak = MIN_STREAK;
	} else if (!skiff_timer_is_set(&qp->timer, SKIFF_TIMER_DOORBELL)) {
		doorbell->min_streak = min(2 * doorbell->min_streak, MAX_STREAK);
		doorbell->streak = 0;
	}
	doorbell->holding = false;
	doorbell->seen = tail;
	skiff_timer_cancel(&qp->timer, SKIFF_TIMER_DOORBELL);
}
