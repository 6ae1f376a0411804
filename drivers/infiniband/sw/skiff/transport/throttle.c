// SPDX-License-Identifier: GPL-2.0
/*
 * A QP's side of transmit back-pressure; link/txq.c has the other.
 *
 * Each train of requests or responses is admitted before it is built. If the txq
 * is not open, the QP joins its line and sends nothing more until it is woken with
 * a quantum. ACKs, NAKs and CNPs are not throttled.
 *
 * The peer cannot answer what we have not sent, so the waits for it are frozen
 * while the requester is throttled. SKIFF_WAIT_NIC runs in their place, and finds
 * a NIC that has stopped. A reliable QP then fails as if its retries had run out.
 * An unreliable one drops its packets, as its requests have to complete some day.
 */
#include "transport/complete.h"
#include "transport/requester.h"
#include "transport/retransmit.h"
#include "transport/throttle.h"
#include "transport/timer.h"

/* A slow link takes its time over one train, and a short time-out is no reason to doubt it. */
#define MIN_PATIENCE_NS		NSEC_PER_SEC
#define UNRELIABLE_PATIENCE_NS	(2 * NSEC_PER_SEC)

/* How much longer the NIC may stand still: 0 if it has for too long, U64_MAX if for ever. */
static u64 throttle_patience_left(const struct skiff_qp *qp)
{
	u64 stalled = jiffies_to_nsecs(skiff_txq_stalled_for(qp->path.txq));
	u64 patience = UNRELIABLE_PATIENCE_NS;

	if (skiff_qp_is_reliable(qp)) {
		if (!qp->attr.timeout)
			return U64_MAX;
		patience = max_t(u64, skiff_retransmit_timeout_ns(qp) * (qp->attr.retry_count + 1),
				 MIN_PATIENCE_NS);
	}
	return patience - min(stalled, patience);
}

/**
 * skiff_throttle_admit() - ask to start a train
 * @run: which has no open train
 *
 * Context: the QP's owner.
 * Return: how many bytes the train may have, though one packet always fits; -EBUSY if
 * the QP will be run again when it may send; or -ENOBUFS if the packet is to be dropped.
 */
int skiff_throttle_admit(struct skiff_run *run)
{
	struct skiff_qp *qp = run->qp;
	struct skiff_txq *txq = qp->path.txq;

	/* Pairs with the txq's release: the waiter is out of the line. */
	if (unlikely(qp->throttled) && run->credit <= 0 && smp_load_acquire(&qp->waiter.quantum)) {
		run->quantum = qp->waiter.quantum;
		run->credit = run->quantum;
		qp->waiter.quantum = 0;
		WRITE_ONCE(qp->throttled, false);
	}
	if (run->credit > 0)
		return min_t(u32, run->credit, skiff_txq_max_train(txq));

	if (likely(!qp->throttled)) {
		if (likely(skiff_txq_is_open(txq)))
			return skiff_txq_max_train(txq);
		WRITE_ONCE(qp->throttled, true);
		skiff_txq_wait(txq, &qp->waiter);
	}
	if (!skiff_qp_is_reliable(qp) && !throttle_patience_left(qp))
		return -ENOBUFS;

	run->throttled = true;
	return -EBUSY;
}

static bool throttle_has_requests(const struct skiff_qp *qp)
{
	return skiff_requester_is_sending(qp) && qp->sq.head != qp->sq.started;
}

/* Freeze the waits for the peer, or let them run again. */
void __skiff_throttle_end(struct skiff_run *run)
{
	struct skiff_qp *qp = run->qp;
	u64 left;

	/* A request that waits for throttled replies keeps the peer's ACKs in the backlog. */
	if (!throttle_has_requests(qp) || !(run->throttled || (qp->throttled && qp->stalled))) {
		skiff_timer_thaw(run);
		skiff_timer_clear(qp, SKIFF_WAIT_NIC);
		return;
	}

	skiff_timer_freeze(run);
	if (skiff_timer_is_set(qp, SKIFF_WAIT_NIC))
		return;

	/* Even after a long stall, see it last for a moment: this QP has only just tried. */
	left = throttle_patience_left(qp);
	if (left != U64_MAX)
		skiff_timer_set(run, SKIFF_WAIT_NIC, max_t(u64, left, 100 * NSEC_PER_MSEC));
}

/**
 * skiff_throttle_expire() - handle SKIFF_WAIT_NIC
 * @run: whose end sets the deadline again, if the QP is still throttled
 *
 * Context: the QP's owner.
 */
void skiff_throttle_expire(struct skiff_run *run)
{
	struct skiff_qp *qp = run->qp;

	if (!skiff_qp_is_reliable(qp) || !throttle_has_requests(qp) || throttle_patience_left(qp))
		return;

	skiff_count(run->port, SKIFF_TIMEOUTS);
	skiff_fail_send(qp, qp->sq.head, IB_WC_RETRY_EXC_ERR);
}
