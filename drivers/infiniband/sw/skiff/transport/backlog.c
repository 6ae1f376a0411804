// SPDX-License-Identifier: GPL-2.0
#include "transport/backlog.h"
#include "transport/reorder.h"
#include "transport/rx.h"

static void refuse(struct skiff_port *port, struct sk_buff *skb, enum skiff_counter reason)
{
	skiff_drop(port, reason, skiff_rx_packets(skb));
	kfree_skb_reason(skb, SKB_DROP_REASON_SOCKET_BACKLOG);
}

/* Could trains stay in the backlog for longer than a turn? */
static bool backlog_may_last(const struct skiff_qp *qp)
{
	return skiff_awaits_page(qp) || (READ_ONCE(qp->throttled) && READ_ONCE(qp->stalled));
}

/* A page fault may be waiting for memory, so no train from the reserves waits for one. */
static bool backlog_charge(struct skiff_qp *qp, const struct sk_buff *skb, bool may_last)
{
	return !(skb_pfmemalloc(skb) && skiff_awaits_page(qp)) &&
	       skiff_qp_charge(qp, skb->truesize, may_last);
}

/* For anyone who found the QP. */
void skiff_backlog_add(struct skiff_qp *qp, struct sk_buff *skb)
{
	guard(spinlock)(&qp->backlog.lock);
	if (qp->dead)
		return refuse(&qp->dev->port, skb, SKIFF_RX_NO_QP);
	if (!backlog_charge(qp, skb, backlog_may_last(qp)))
		return refuse(&qp->dev->port, skb, SKIFF_RX_OVERFLOW);
	__skb_queue_tail(&qp->backlog, skb);
}

/* Put back the rest of a train that the owner could not finish. */
void skiff_backlog_keep(struct skiff_run *run, struct sk_buff *skb)
{
	if (backlog_charge(run->qp, skb, skiff_awaits_page(run->qp) || run->qp->throttled))
		WRITE_ONCE(run->qp->stalled, skb);
	else
		refuse(run->port, skb, SKIFF_RX_OVERFLOW);
}

static struct sk_buff *take_next(struct skiff_qp *qp)
{
	struct sk_buff *skb = qp->stalled;

	if (skb) {
		WRITE_ONCE(qp->stalled, NULL);
	} else {
		spin_lock_bh(&qp->backlog.lock);
		skb = __skb_dequeue(&qp->backlog);
		spin_unlock_bh(&qp->backlog.lock);
	}
	if (skb)
		skiff_qp_uncharge(qp, skb->truesize);
	return skb;
}

void skiff_backlog_drain(struct skiff_run *run)
{
	struct skiff_qp *qp = run->qp;

	if (qp->stalled && run->unfinished)
		return;
	if (unlikely(!list_empty(&qp->resp.early)) && skiff_reorder_drain(run))
		return;

	while (!skiff_backlog_is_empty(qp) && skiff_has_budget(run)) {
		struct sk_buff *skb = take_next(qp);

		if (!skiff_rx_train(run, skb))
			return skiff_backlog_keep(run, skb);
		if (skiff_awaits_page(qp))
			return;
	}
}

/* For the owner. */
void skiff_backlog_discard(struct skiff_qp *qp)
{
	u32 count = skb_queue_len_lockless(&qp->backlog) + !!qp->stalled;

	while (count--)
		refuse(&qp->dev->port, take_next(qp), SKIFF_RX_WRONG_STATE);
}

void skiff_backlog_close(struct skiff_qp *qp)
{
	spin_lock_bh(&qp->backlog.lock);
	qp->dead = true;
	spin_unlock_bh(&qp->backlog.lock);
	skiff_backlog_discard(qp);
}
