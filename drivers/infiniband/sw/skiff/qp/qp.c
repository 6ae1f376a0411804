// SPDX-License-Identifier: GPL-2.0
/*
 * A queue pair's lifetime, its state (IBA 10.3.1), and the one way into the error state.
 *
 * Failing only changes the state. It may happen deep in the transport, which then finds
 * the state changed and returns. The engine flushes the queues at the end of the turn.
 */
#include "base/work.h"
#include "diag/trace.h"
#include "qp/qp.h"

/* kmalloc() would round a QP up to a page. */
static struct kmem_cache *qp_cache;

int __init skiff_qp_module_init(void)
{
	qp_cache = KMEM_CACHE(skiff_qp, SLAB_HWCACHE_ALIGN | SLAB_ACCOUNT);
	return qp_cache ? 0 : -ENOMEM;
}

/* This waits for kfree_rcu(). */
void skiff_qp_module_exit(void)
{
	kmem_cache_destroy(qp_cache);
}

/**
 * skiff_qp_alloc() - allocate a zeroed QP
 *
 * Context: process.
 * Return: a QP with one reference, or NULL.
 */
struct skiff_qp *skiff_qp_alloc(void)
{
	struct skiff_qp *qp = kmem_cache_zalloc(qp_cache, GFP_KERNEL);
	static struct lock_class_key owner_key;

	if (!qp)
		return NULL;

	skiff_unload_delay();
	refcount_set(&qp->refs, 1);
	lockdep_init_map(&qp->dep_map, "skiff_qp_owner", &owner_key, 0);
	return qp;
}

/**
 * skiff_qp_put() - drop a reference
 * @qp: whose last reference frees it, after a grace period
 *
 * Context: any.
 */
void skiff_qp_put(struct skiff_qp *qp)
{
	guard(rcu)();
	if (refcount_dec_and_test(&qp->refs)) {
		kfree_rcu(qp, rcu);
		skiff_unload_allow();
	}
}

/**
 * skiff_qp_set_state() - enter a state other than ERR
 * @qp: the QP
 * @state: the new state
 *
 * Context: the QP's owner.
 */
void skiff_qp_set_state(struct skiff_qp *qp, enum ib_qp_state state)
{
	lockdep_assert_held(qp);
	if (state == qp->state)
		return;

	/* The new state may not come back for WQEs as the old one promised. */
	skiff_sq_need_doorbells(&qp->sq);

	/* Either a poster sees the error state, or our flush sees its receive. */
	smp_store_mb(qp->state, state);
	trace_skiff_state(qp->ibqp, state,
			  skiff_recovery_snd_una(skiff_requester_recovery(&qp->requester)));
}

/**
 * skiff_qp_fail() - enter the error state
 * @qp: the QP
 * @event: for the ULP, which also counts the error; or SKIFF_NO_EVENT
 *
 * Context: the QP's owner.
 */
void skiff_qp_fail(struct skiff_qp *qp, int event)
{
	if (qp->state == IB_QPS_ERR)
		return;

	skiff_qp_set_state(qp, IB_QPS_ERR);
	skiff_timer_reset(&qp->timer);
	if (event != SKIFF_NO_EVENT) {
		skiff_count(&qp->dev->port, SKIFF_QP_ERRORS);
		skiff_events_raise(&qp->events, event);
	}
}

/**
 * skiff_qp_overrun() - a completion has found no room
 * @qp: which fails
 * @cq: its CQ
 *
 * Context: the QP's owner.
 */
void skiff_qp_overrun(struct skiff_qp *qp, const struct skiff_cq *cq)
{
	if (qp->state != IB_QPS_ERR)
		skiff_report_qp(qp, SKIFF_EVENT_QP,
				&SKIFF_CAUSE(CQ_OVERRUN, READ_ONCE(cq->ibcq.cqe)));
	skiff_qp_fail(qp, IB_EVENT_QP_FATAL);
}

/**
 * skiff_qp_fail_recv() - complete the receive that is taken with an error, which is the QP's too
 * @qp: the QP
 * @sink: where the receive came from
 * @status: the error
 * @reason: its vendor_err
 *
 * Context: the QP's owner.
 */
void skiff_qp_fail_recv(struct skiff_qp *qp, const struct skiff_sink *sink,
			enum ib_wc_status status, enum skiff_reason reason)
{
	struct ib_wc wc = { .status = status, .opcode = IB_WC_RECV, .vendor_err = reason };

	if (qp->state != IB_QPS_ERR)
		skiff_count(&qp->dev->port, SKIFF_QP_ERRORS);
	skiff_qp_fail(qp, SKIFF_NO_EVENT);
	skiff_qp_complete_recv(qp, sink, &wc, false);
}

/**
 * skiff_qp_charge() - account for memory that is held for the QP's peer
 * @qp: the QP
 * @bytes: how much
 * @lasting: a peer or a process can make it stay. That gets half of the device's share,
 *	so that there is always room for trains that only wait for a busy QP.
 *
 * Context: any.
 * Return: false past a limit.
 */
bool skiff_qp_charge(struct skiff_qp *qp, u32 bytes, bool lasting)
{
	long limit = lasting ? SKIFF_DEVICE_HELD_BYTES / 2 : SKIFF_DEVICE_HELD_BYTES;
	bool qp_has_room = atomic_add_return(bytes, &qp->held_bytes) <= SKIFF_QP_HELD_BYTES;

	if (atomic_long_add_return(bytes, &qp->dev->held_bytes) <= limit && qp_has_room)
		return true;

	skiff_qp_uncharge(qp, bytes);
	return false;
}

/**
 * skiff_qp_uncharge() - undo skiff_qp_charge()
 * @qp: the QP
 * @bytes: how much
 *
 * Context: any.
 */
void skiff_qp_uncharge(struct skiff_qp *qp, u32 bytes)
{
	atomic_sub(bytes, &qp->held_bytes);
	atomic_long_sub(bytes, &qp->dev->held_bytes);
}
