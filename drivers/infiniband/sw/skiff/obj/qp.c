// SPDX-License-Identifier: GPL-2.0
#include <trace/events/skiff.h>

#include "base/work.h"
#include "obj/qp.h"

void skiff_qp_set_state(struct skiff_qp *qp, enum ib_qp_state state)
{
	static const char * const names[] = {
		[IB_QPS_RESET] = "RESET", [IB_QPS_INIT] = "INIT", [IB_QPS_RTR] = "RTR",
		[IB_QPS_RTS] = "RTS", [IB_QPS_SQD] = "SQD", [IB_QPS_SQE] = "SQE",
		[IB_QPS_ERR] = "ERR",
	};

	if (state == qp->state)
		return;

	/* The new state may not come back for requests as the old one promised. */
	skiff_sq_need_doorbells(&qp->sq);

	/* Either a poster sees the error state, or our flush sees its receive. */
	smp_store_mb(qp->state, state);
	trace_skiff_state(qp->ibqp, names[state], qp->req.oldest);
}

/* Context: the owner, with bottom halves off, under RCU. No train may be open. */
void skiff_qp_connect(struct skiff_qp *qp, const struct skiff_address *address, u32 remote_qpn)
{
	struct skiff_port *port = &qp->dev->port;

	skiff_qp_disconnect(qp);
	qp->path.address = *address;
	qp->path.local_qpn = qp->qpn;
	qp->path.remote_qpn = remote_qpn;
	qp->path.txq = skiff_txq_get(&port->txqs, address);
	port->ops->connect(port, &qp->path);
	qp->connected = true;
}

void skiff_qp_disconnect(struct skiff_qp *qp)
{
	struct skiff_port *port = &qp->dev->port;

	if (!qp->connected)
		return;

	if (qp->throttled)
		skiff_txq_leave(qp->path.txq, &qp->waiter);
	WRITE_ONCE(qp->throttled, false);
	skiff_txq_put(qp->path.txq);
	port->ops->disconnect(port, &qp->path);
	qp->connected = false;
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

/*
 * Account for memory that is held for the QP's peer. Returns false past a limit.
 * What a peer or a process can make @lasting gets half of the device's share, so
 * that there is always room for trains that only wait for a busy QP.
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

void skiff_qp_uncharge(struct skiff_qp *qp, u32 bytes)
{
	atomic_sub(bytes, &qp->held_bytes);
	atomic_long_sub(bytes, &qp->dev->held_bytes);
}
