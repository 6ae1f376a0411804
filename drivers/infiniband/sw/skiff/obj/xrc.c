// SPDX-License-Identifier: GPL-2.0
/*
 * An XRC target QP has no receive queue, CQ or PD. Each request packet names an
 * SRQ of the QP's domain, and the QP borrows that SRQ's three for as long as it
 * executes the packet. So the responder works as it does for RC.
 *
 * The SRQ may belong to another process, which may destroy it at any moment.
 * That waits for the packets that are being executed, and for nothing else.
 */
#include "obj/xrc.h"

/**
 * struct skiff_xrc_entry - what a packet finds; it outlives its SRQ by a grace period
 * @srq: may be touched only by a user
 * @xrcd: its domain, only to be compared
 * @pd: its PD, likewise
 * @users: the SRQ, and each QP that has borrowed it
 * @unused: completed by the last of them
 * @rcu: for freeing it
 */
struct skiff_xrc_entry {
	struct skiff_srq *srq;
	const struct ib_xrcd *xrcd;
	const struct ib_pd *pd;
	refcount_t users;
	struct completion unused;
	struct rcu_head rcu;
};

/* Give an SRQ that is ready for use its number. */
int skiff_xrc_publish(struct skiff_srq *srq)
{
	struct skiff_xrc_entry *entry __free(kfree) = kzalloc(sizeof(*entry), GFP_KERNEL_ACCOUNT);
	struct skiff_pool *pool = &to_skiff_device(srq->ibsrq.device)->xrc_srqs;
	u32 *number = &srq->ibsrq.ext.xrc.srq_num;
	int err;

	if (!entry)
		return -ENOMEM;

	err = skiff_pool_reserve(pool, number);
	if (err)
		return err;

	entry->srq = srq;
	entry->xrcd = srq->ibsrq.ext.xrc.xrcd;
	entry->pd = srq->rq.pd;
	refcount_set(&entry->users, 1);
	init_completion(&entry->unused);
	srq->xrc = no_free_ptr(entry);
	skiff_pool_publish(pool, *number, srq->xrc);
	return 0;
}

static void put_entry(struct skiff_xrc_entry *entry)
{
	if (refcount_dec_and_test(&entry->users))
		complete(&entry->unused);
}

/* Once this returns, no QP touches the SRQ or its CQ. */
void skiff_xrc_withdraw(struct skiff_srq *srq)
{
	struct skiff_xrc_entry *entry = srq->xrc;

	skiff_pool_remove(&to_skiff_device(srq->ibsrq.device)->xrc_srqs,
			  srq->ibsrq.ext.xrc.srq_num);
	put_entry(entry);
	wait_for_completion(&entry->unused);
	kfree_rcu(entry, rcu);
}

static struct skiff_xrc_entry *find_entry(const struct skiff_qp *qp, u32 srqn)
{
	struct skiff_xrc_entry *entry = skiff_pool_find(&qp->dev->xrc_srqs, srqn);

	return entry && entry->xrcd == qp->xrcd ? entry : NULL;
}

/* Returns false if the QP's domain has no such SRQ. */
bool skiff_xrc_borrow(struct skiff_qp *qp, u32 srqn)
{
	struct skiff_xrc_entry *entry = find_entry(qp, srqn);

	if (!entry || !refcount_inc_not_zero(&entry->users))
		return false;

	qp->srq = entry->srq;
	qp->recv_cq = to_skiff_cq(entry->srq->ibsrq.ext.cq);
	qp->pd = entry->pd;
	return true;
}

void skiff_xrc_return(struct skiff_qp *qp)
{
	struct skiff_xrc_entry *entry = qp->srq->xrc;

	qp->srq = NULL;
	qp->recv_cq = NULL;
	qp->pd = NULL;
	put_entry(entry);
}

/* The PD in whose name a READ is answered; NULL, which no key has, if its SRQ has gone. */
const struct ib_pd *skiff_xrc_pd(const struct skiff_qp *qp, u32 srqn)
{
	const struct skiff_xrc_entry *entry = find_entry(qp, srqn);

	return entry ? entry->pd : NULL;
}
