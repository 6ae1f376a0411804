// SPDX-License-Identifier: GPL-2.0
/*
 * Letting back-to-back doorbells share a train.
 *
 * A trip through the network stack costs several times what a doorbell does, so
 * a consumer that posts a stream of small requests, one call each, is better
 * served if they wait for one another. One that waits for each answer is not.
 *
 * So requests are held back only after a streak of doorbells between which the
 * consumer did not catch up with its completions and heard nothing from the
 * peer. They go when they come to 256 KiB or half the queue, when anything
 * else runs the QP, or after a few microseconds. If that time passes with no
 * second doorbell, the guess was wrong, and the next streak must be twice as long.
 * A consumer that has just filled a train is expected to do so again, even if it
 * catches up in between.
 *
 * The other half of the queue is meant to be on its way meanwhile. But a peer on
 * this machine answers before the doorbell returns, and then nothing overlaps.
 * So where batches keep beginning with nothing in flight, most of them take the
 * whole queue, unless the consumer turns out not to fill it.
 *
 * A timer ends the wait, and not a worker, which a consumer that polls would
 * keep off its CPU for milliseconds. As the timer will come in any case, a
 * process that has our own provider need not ring again until the train is full.
 */
#include <linux/moduleparam.h>

#include "transport/doorbell.h"
#include "transport/timer.h"

#define MIN_PATIENCE	3
#define MAX_PATIENCE	1024
#define MIN_BURST	8U
#define MAX_HOLD_US	1000U
#define MAX_HOLD_BYTES	SZ_256K

/* Of each cycle of batches, the first few are halves, to see whether they overlap. */
#define CYCLE		128
#define TRIAL_HALVES	2
#define MAX_PENALTY	1024

static unsigned int doorbell_hold_us = 50;
module_param(doorbell_hold_us, uint, 0644);
MODULE_PARM_DESC(doorbell_hold_us,
		 "How long a stream of small sends may wait to share a train, up to 1000 (0: never)");

/* @depth is what the consumer asked for, and so what it is likely to keep in flight. */
void skiff_doorbell_init(struct skiff_qp *qp, u32 depth)
{
	qp->doorbell.half = min(depth / 2, SKIFF_TRAIN_PACKETS);
	qp->doorbell.whole = min(depth, SKIFF_TRAIN_PACKETS);
	qp->doorbell.patience = MIN_PATIENCE;
}

static bool consumer_caught_up(struct skiff_qp *qp)
{
	return qp->sq.head == qp->doorbell.seen && qp->doorbell.signalled &&
	       skiff_cq_is_empty(qp->send_cq);
}

/* Count the new requests in. Returns false once waiting would gain nothing. */
static bool has_room(struct skiff_qp *qp, u32 tail)
{
	struct skiff_doorbell *doorbell = &qp->doorbell;

	if (tail - qp->sq.started >= doorbell->batch)
		return false;

	for (; doorbell->seen != tail && doorbell->bytes < MAX_HOLD_BYTES; doorbell->seen++)
		doorbell->bytes += skiff_sq_at(&qp->sq, doorbell->seen)->length;
	return doorbell->bytes < MAX_HOLD_BYTES;
}

static void size_batch(struct skiff_qp *qp)
{
	struct skiff_doorbell *doorbell = &qp->doorbell;
	bool alone = doorbell->bursting && qp->sq.head == qp->sq.started;

	if (++doorbell->alone == CYCLE || (doorbell->alone > 0 && !alone))
		doorbell->alone = 0;
	doorbell->batch = doorbell->alone < TRIAL_HALVES ? doorbell->half : doorbell->whole;
}

static bool begin_holding(struct skiff_run *run, u32 tail)
{
	u32 hold_us = min(READ_ONCE(doorbell_hold_us), MAX_HOLD_US);
	struct skiff_qp *qp = run->qp;
	struct skiff_doorbell *doorbell = &qp->doorbell;

	if (!doorbell->bursting && consumer_caught_up(qp))
		doorbell->streak = 0;
	if (doorbell->streak < doorbell->patience) {
		doorbell->streak++;
		return false;
	}

	size_batch(qp);
	doorbell->seen = qp->sq.started;
	doorbell->bytes = 0;
	if (!hold_us || !has_room(qp, tail))
		return false;

	doorbell->holding = true;
	skiff_timer_set(run, SKIFF_WAIT_DOORBELLS, hold_us * NSEC_PER_USEC);
	return true;
}

/* Returns true if what has been posted should wait. */
bool skiff_doorbell_hold(struct skiff_run *run)
{
	struct skiff_qp *qp = run->qp;
	u32 tail = skiff_sq_fetch(&qp->sq, qp->ibqp);
	bool hold;

	/* The management QPs have many consumers, and none of them streams. */
	if (qp->state != IB_QPS_RTS || qp->qpn <= 1)
		return false;

	hold = qp->doorbell.holding ? has_room(qp, tail) : begin_holding(run, tail);
	qp->doorbell.seen = tail;
	if (hold)
		skiff_sq_excuse_doorbells(&qp->sq,
					  qp->sq.started - qp->sq.done + qp->doorbell.batch);
	return hold;
}

void __skiff_doorbell_release(struct skiff_qp *qp, u32 tail)
{
	struct skiff_doorbell *doorbell = &qp->doorbell;
	bool timed_out = !skiff_timer_is_set(qp, SKIFF_WAIT_DOORBELLS);
	u32 held = tail - qp->sq.started;

	doorbell->bursting = held >= max_t(u32, doorbell->half, MIN_BURST);
	if (held >= doorbell->whole) {
		doorbell->penalty = 0;
	} else if (timed_out && doorbell->batch > doorbell->half) {
		doorbell->penalty = clamp(2 * doorbell->penalty, 1, MAX_PENALTY);
		doorbell->alone = -doorbell->penalty;
	}
	if (held > 1) {
		doorbell->patience = MIN_PATIENCE;
	} else if (timed_out) {
		doorbell->patience = min(2 * doorbell->patience, MAX_PATIENCE);
		doorbell->streak = 0;
	}
	doorbell->holding = false;
	doorbell->seen = tail;
	skiff_timer_clear(qp, SKIFF_WAIT_DOORBELLS);
	/* It would fire in the middle of the batch. */
	if (!timed_out)
		skiff_timer_cancel_if_idle(&qp->timer);
}
