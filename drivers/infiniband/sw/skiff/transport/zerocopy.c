// SPDX-License-Identifier: GPL-2.0
/*
 * Region pages that are sent as skb fragments, until the network stack releases them.
 *
 * An ACK does not show that a buffer has left: a retransmission may have overtaken
 * the first copy, or the peer may lie. So such a train has a ubuf_info, as with
 * MSG_ZEROCOPY, and a request completes only once that has been released. Success
 * waits for as long as it takes. A qdisc cannot be made to give an skb back, so a QP
 * in error, a reset and a deregistration give up after SKIFF_ZEROCOPY_PATIENCE; the
 * requests that were waiting are then flushed.
 *
 * Payloads are copied instead while the NIC's queue is not draining, and for a second
 * after attaching has proved a loss: the stack copied the pages anyway, as it does for
 * local delivery, or a QP with nothing else to do had to wait for them.
 */
#include <linux/wait_bit.h>

#include "transport/reply.h"
#include "transport/timer.h"
#include "transport/zerocopy.h"

#define MAX_TRAIN_AGE	(HZ / 10)
#define PAUSE		HZ
#define MAX_INTERVAL_MS	512

static struct skiff_zerocopy_train *zerocopy_train(struct skiff_zerocopy *zerocopy, u32 index)
{
	return &zerocopy->trains[index % SKIFF_MAX_ZEROCOPY_TRAINS];
}

static bool zerocopy_is_released(const struct skiff_zerocopy_train *train)
{
	return !smp_load_acquire(&train->region); /* pairs with zerocopy_complete() */
}

/* Called for each skb that lets go, in any context, and perhaps under a NIC's locks. */
static void zerocopy_complete(struct sk_buff *skb, struct ubuf_info *ubuf, bool uncopied)
{
	struct skiff_zerocopy_train *train = container_of(ubuf, struct skiff_zerocopy_train, ubuf);
	struct skiff_qp *qp = train->qp;

	if (!uncopied)
		WRITE_ONCE(train->copied, true);
	if (!refcount_dec_and_test(&ubuf->refcnt))
		return;

	/* Fully ordered: either the owner sees the release, or we see that it waits. */
	skiff_region_put(xchg(&train->region, NULL));
	if (READ_ONCE(qp->zerocopy.waiting))
		queue_work(system_bh_wq, &qp->zerocopy.work);
	wake_up_var(&qp->zerocopy);
	skiff_qp_put(qp);
}

static const struct ubuf_info_ops zerocopy_ops = {
	.complete = zerocopy_complete,
};

static void zerocopy_pause(struct skiff_zerocopy *zerocopy)
{
	zerocopy->paused_until = (jiffies + PAUSE) | 1;
}

/* Return the oldest train that is not released, or NULL. */
static struct skiff_zerocopy_train *zerocopy_oldest(struct skiff_zerocopy *zerocopy)
{
	for (; zerocopy->head != zerocopy->tail; zerocopy->head++) {
		struct skiff_zerocopy_train *train = zerocopy_train(zerocopy, zerocopy->head);

		if (!zerocopy_is_released(train))
			return train;
		if (train->copied)
			zerocopy_pause(zerocopy);
	}
	return NULL;
}

/**
 * skiff_zerocopy_is_ready() - may the next packet's payload be attached?
 * @run: whose open train, if any, will take the packet
 *
 * Context: the QP's owner.
 * Return: false if it has to be copied.
 */
bool skiff_zerocopy_is_ready(struct skiff_run *run)
{
	struct skiff_zerocopy *zerocopy = &run->qp->zerocopy;
	const struct skiff_zerocopy_train *oldest;

	if (skb_zcopy(run->train.out.skb))
		return true;

	oldest = zerocopy_oldest(zerocopy);
	if (zerocopy->paused_until && time_before(jiffies, zerocopy->paused_until))
		return false;
	zerocopy->paused_until = 0;

	/* netem and some drivers orphan an skb early, so the txq alone does not tell. */
	if (oldest && time_after(jiffies, oldest->sent_at + MAX_TRAIN_AGE))
		return false;
	return zerocopy_is_released(zerocopy_train(zerocopy, zerocopy->tail)) &&
	       zerocopy->tail - zerocopy->head < SKIFF_MAX_ZEROCOPY_TRAINS &&
	       skiff_txq_stalled_for(run->qp->path.txq) <= MAX_TRAIN_AGE;
}

/**
 * skiff_zerocopy_accepts() - may a train carry a region's pages?
 * @skb: the open train, or NULL
 * @region: the region
 *
 * Context: the QP's owner.
 * Return: false if it has another region's already.
 */
bool skiff_zerocopy_accepts(struct sk_buff *skb, const struct skiff_region *region)
{
	struct ubuf_info *ubuf = skb_zcopy(skb);

	return !ubuf || container_of(ubuf, struct skiff_zerocopy_train, ubuf)->region == region;
}

/**
 * skiff_zerocopy_attach() - track a train that has pages of the request that is being sent
 * @qp: which was ready for that
 * @skb: the open train
 * @region: the pages', locked and accepted
 *
 * Context: the QP's owner.
 */
void skiff_zerocopy_attach(struct skiff_qp *qp, struct sk_buff *skb, struct skiff_region *region)
{
	struct skiff_zerocopy_train *train;

	if (skb_zcopy(skb))
		return;

	skiff_qp_get(qp);
	skiff_region_lend(region);
	train = zerocopy_train(&qp->zerocopy, qp->zerocopy.tail++);
	*train = (struct skiff_zerocopy_train) {
		.ubuf = {
			.ops = &zerocopy_ops,
			.refcnt = REFCOUNT_INIT(1),
			.flags = SKBFL_ZEROCOPY_FRAG | SKBFL_DONT_ORPHAN,
		},
		.qp = qp,
		.region = region,
		.wqe = qp->sq.started - 1,
		.sent_at = jiffies,
	};
	skb_zcopy_init(skb, &train->ubuf);
}

bool __skiff_zerocopy_holds(struct skiff_qp *qp, u32 wqe)
{
	struct skiff_zerocopy *zerocopy = &qp->zerocopy;
	const struct skiff_zerocopy_train *train;

	/* Requests complete in order, so only the first one of the oldest train matters. */
	while ((train = zerocopy_oldest(zerocopy)) && (s32)(wqe - train->wqe) >= 0) {
		if (zerocopy->waiting)
			return true;
		smp_store_mb(zerocopy->waiting, true); /* pairs with zerocopy_complete() */
	}
	return false;
}

/* A completion has had to wait in this turn, or before it. */
void __skiff_zerocopy_end(struct skiff_run *run)
{
	struct skiff_qp *qp = run->qp;
	struct skiff_zerocopy *zerocopy = &qp->zerocopy;

	if (qp->sq.done == qp->sq.head) {
		WRITE_ONCE(zerocopy->waiting, false);
		zerocopy->interval = 0;
		skiff_timer_clear(qp, SKIFF_WAIT_PAGES);
		return;
	}

	if (qp->sq.head == qp->sq.started)
		zerocopy_pause(zerocopy);
	if (!skiff_timer_is_set(qp, SKIFF_WAIT_PAGES)) {
		zerocopy->interval = clamp(2 * zerocopy->interval, 2, MAX_INTERVAL_MS);
		skiff_timer_set(run, SKIFF_WAIT_PAGES, zerocopy->interval * NSEC_PER_MSEC);
	}
}

/* The jiffies for which errors and resets still wait for the latest train. */
static long zerocopy_patience_left(struct skiff_zerocopy *zerocopy)
{
	unsigned long age = jiffies - zerocopy_train(zerocopy, zerocopy->tail - 1)->sent_at;

	return SKIFF_ZEROCOPY_PATIENCE - min_t(unsigned long, age, SKIFF_ZEROCOPY_PATIENCE);
}

/**
 * skiff_zerocopy_expire() - handle SKIFF_WAIT_PAGES
 * @run: whose end sets the deadline again, if completions still wait
 *
 * Context: the QP's owner.
 */
void skiff_zerocopy_expire(struct skiff_run *run)
{
	struct skiff_qp *qp = run->qp;
	u32 wqe;

	if (qp->sq.done == qp->sq.head || !skiff_zerocopy_holds(qp, qp->sq.done))
		return;

	if (qp->state != IB_QPS_ERR) {
		/* Some drivers free an skb only when they send the next. Peers ignore this one. */
		if (!qp->resp.ack_due)
			skiff_reply_schedule(qp, SKIFF_ACK);
	} else if (!zerocopy_patience_left(&qp->zerocopy)) {
		for (wqe = qp->sq.done; wqe != qp->sq.head; wqe++)
			if (!skiff_sq_at(&qp->sq, wqe)->status)
				skiff_sq_at(&qp->sq, wqe)->status = IB_WC_WR_FLUSH_ERR;
		skiff_zerocopy_forget(qp);
	}
}

static bool zerocopy_all_released(const struct skiff_zerocopy *zerocopy)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(zerocopy->trains); i++)
		if (!zerocopy_is_released(&zerocopy->trains[i]))
			return false;
	return true;
}

/**
 * skiff_zerocopy_wait() - wait for the release of a QP's pages, for a bounded time
 * @qp: in RESET, and kept there by the caller
 *
 * Context: process.
 */
void skiff_zerocopy_wait(struct skiff_qp *qp)
{
	wait_var_event_timeout(&qp->zerocopy, zerocopy_all_released(&qp->zerocopy),
			       zerocopy_patience_left(&qp->zerocopy));
}
