// SPDX-License-Identifier: GPL-2.0
/*
 * An MR's pages that are sent as skb fragments, until the network stack releases them.
 *
 * An ACK does not show that a buffer has left: a retransmission may have overtaken the
 * first copy, or the peer may lie. So such a train has a ubuf_info, as with MSG_ZEROCOPY,
 * and a WQE completes only once that has been released. Success waits for as long as it
 * takes. A qdisc cannot be made to give an skb back, so a QP in error, a reset and a
 * deregistration give up after SKIFF_ZEROCOPY_PATIENCE. The txq then drops the train as
 * it leaves the qdisc, so that the buffer's later contents are not sent.
 *
 * Payloads are copied instead while the NIC's queue is not draining, and for a second
 * after attaching has proved a loss: the stack copied the pages anyway, as it does for
 * local delivery, or a QP with nothing else to do had to wait for them.
 */
#include <linux/wait_bit.h>

#include "qp/qp.h"

#define MAX_TRAIN_AGE	(HZ / 10)
#define PAUSE		HZ
/* The NIC has the rest of the patience to send a train that was let through. */
#define STALE_AGE	(SKIFF_ZEROCOPY_PATIENCE / 2)

static struct skiff_zerocopy_train *zerocopy_train(struct skiff_zerocopy *zerocopy, u32 index)
{
	return &zerocopy->trains[index % SKIFF_MAX_ZEROCOPY_TRAINS];
}

static bool zerocopy_is_released(const struct skiff_zerocopy_train *train)
{
	return !smp_load_acquire(&train->mr); /* pairs with zerocopy_complete() */
}

/* Called for each holder that lets go, in any context, and perhaps under a NIC's locks. */
static void zerocopy_complete(struct sk_buff *skb, struct ubuf_info *ubuf, bool uncopied)
{
	struct skiff_zerocopy_train *train = container_of(ubuf, struct skiff_zerocopy_train, ubuf);
	struct skiff_qp *qp = train->qp;

	if (!uncopied)
		WRITE_ONCE(train->copied, true);
	if (!refcount_dec_and_test(&ubuf->refcnt))
		return;

	/* Fully ordered: either the owner sees the release, or we see that it waits. */
	skiff_mr_put(xchg(&train->mr, NULL));
	if (READ_ONCE(qp->zerocopy.waiting))
		skiff_engine_kick_bh(&qp->engine);
	wake_up_var(&qp->zerocopy);
	skiff_qp_put(qp);
}

static bool zerocopy_is_stale(const struct ubuf_info *ubuf)
{
	const struct skiff_zerocopy_train *train =
		container_of(ubuf, struct skiff_zerocopy_train, ubuf);

	return time_after(jiffies, train->sent_at + STALE_AGE) &&
	       (READ_ONCE(train->abandoned) || skiff_mr_is_gone(train->mr));
}

static const struct skiff_ubuf_ops zerocopy_ops = {
	.ops.complete = zerocopy_complete,
	.is_stale = zerocopy_is_stale,
};

/**
 * skiff_zerocopy_pause() - have payloads copied for a while
 * @zerocopy: the QP's
 *
 * Context: the QP's owner.
 */
void skiff_zerocopy_pause(struct skiff_zerocopy *zerocopy)
{
	zerocopy->paused_until = (jiffies + PAUSE) | 1;
}

/* The oldest train that is not released, or NULL. */
static struct skiff_zerocopy_train *zerocopy_oldest(struct skiff_zerocopy *zerocopy)
{
	for (; zerocopy->head != zerocopy->tail; zerocopy->head++) {
		struct skiff_zerocopy_train *train = zerocopy_train(zerocopy, zerocopy->head);

		if (!zerocopy_is_released(train))
			return train;
		if (train->copied)
			skiff_zerocopy_pause(zerocopy);
	}
	return NULL;
}

/**
 * skiff_zerocopy_begin() - track a train that is to have pages of the latest WQE to start
 * @qp: the QP
 * @mr: the pages', which is valid and locked
 *
 * Context: the QP's owner.
 * Return: a ubuf_info with a reference for net_zcopy_put(); NULL if the payload has to be copied.
 */
struct ubuf_info *skiff_zerocopy_begin(struct skiff_qp *qp, struct skiff_mr *mr)
{
	struct skiff_zerocopy *zerocopy = &qp->zerocopy;
	struct skiff_zerocopy_train *train = zerocopy_oldest(zerocopy);

	if (zerocopy->paused_until && time_before(jiffies, zerocopy->paused_until))
		return NULL;
	zerocopy->paused_until = 0;

	/* netem and some drivers orphan an skb early, so the txq alone does not tell. */
	if ((train && time_after(jiffies, train->sent_at + MAX_TRAIN_AGE)) ||
	    skiff_txq_stalled_for(qp->path.txq) > MAX_TRAIN_AGE)
		return NULL;

	train = zerocopy_train(zerocopy, zerocopy->tail);
	if (zerocopy->tail - zerocopy->head == SKIFF_MAX_ZEROCOPY_TRAINS ||
	    !zerocopy_is_released(train))
		return NULL;

	skiff_qp_get(qp);
	skiff_mr_lend(mr);
	zerocopy->tail++;
	zerocopy->recalled = false;
	*train = (struct skiff_zerocopy_train) {
		.ubuf = {
			.ops = &zerocopy_ops.ops,
			.refcnt = REFCOUNT_INIT(1),
			.flags = SKBFL_ZEROCOPY_FRAG | SKBFL_DONT_ORPHAN,
		},
		.qp = qp,
		.mr = mr,
		.wqe = skiff_sq_started(&qp->sq) - 1,
		.sent_at = jiffies,
	};
	return &train->ubuf;
}

bool __skiff_zerocopy_holds(struct skiff_zerocopy *zerocopy, u32 wqe)
{
	const struct skiff_zerocopy_train *train;

	/* WQEs complete in order, so only the first one of the oldest train matters. */
	while ((train = zerocopy_oldest(zerocopy)) && (s32)(wqe - train->wqe) >= 0) {
		if (zerocopy->waiting)
			return true;
		smp_store_mb(zerocopy->waiting, true); /* pairs with zerocopy_complete() */
	}
	return false;
}

/**
 * skiff_zerocopy_patience() - for how long errors and resets still wait for the latest train
 * @zerocopy: the QP's
 *
 * Context: the QP's owner, or a verb that keeps it in RESET.
 * Return: jiffies.
 */
long skiff_zerocopy_patience(struct skiff_zerocopy *zerocopy)
{
	unsigned long age = jiffies - zerocopy_train(zerocopy, zerocopy->tail - 1)->sent_at;

	return SKIFF_ZEROCOPY_PATIENCE - min_t(unsigned long, age, SKIFF_ZEROCOPY_PATIENCE);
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
 * skiff_zerocopy_recall() - keep the later contents of a QP's pages from being sent
 * @qp: which has failed or is being reset; on a stream also one that has sent from an MR
 *	that is being deregistered
 *
 * A qdisc, or a stream whose peer stops reading, may keep them for longer than we wait.
 * A stream gives them back, and the wait begins anew so that it outlasts that.
 *
 * Context: the QP's owner.
 */
void skiff_zerocopy_recall(struct skiff_qp *qp)
{
	struct skiff_zerocopy *zerocopy = &qp->zerocopy;
	struct skiff_port *port = &qp->dev->port;

	if (!qp->reliable || zerocopy->recalled || zerocopy_all_released(zerocopy))
		return;

	zerocopy->recalled = true;
	if (!skiff_port_is_stream(port)) {
		for (unsigned int i = 0; i < ARRAY_SIZE(zerocopy->trains); i++)
			WRITE_ONCE(zerocopy->trains[i].abandoned, true);
		return;
	}

	zerocopy_train(zerocopy, zerocopy->tail - 1)->sent_at = jiffies;
	port->ops->recall(port, &qp->path);
}

/**
 * skiff_zerocopy_want_back() - ask a QP's owner for a recall, if it has sent an MR's pages
 * @zerocopy: any QP's
 * @mr: which is no longer valid, so that no further train takes its pages
 *
 * Context: any.
 * Return: true if a train still has them. The caller must then have the QP run.
 */
bool skiff_zerocopy_want_back(struct skiff_zerocopy *zerocopy, const struct skiff_mr *mr)
{
	for (unsigned int i = 0; i < ARRAY_SIZE(zerocopy->trains); i++) {
		/* The owner may be filling this entry, but with another MR. */
		if (data_race(zerocopy->trains[i].mr) == mr) {
			WRITE_ONCE(zerocopy->wanted_back, true);
			return true;
		}
	}
	return false;
}

/**
 * skiff_zerocopy_wait() - wait for the release of a QP's pages, for a bounded time
 * @zerocopy: of a QP that the caller keeps in RESET
 *
 * Context: process.
 */
void skiff_zerocopy_wait(struct skiff_zerocopy *zerocopy)
{
	wait_var_event_timeout(zerocopy, zerocopy_all_released(zerocopy),
			       skiff_zerocopy_patience(zerocopy));
}
