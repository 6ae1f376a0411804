// SPDX-License-Identifier: GPL-2.0
/*
 * Letting the kernel's InfiniBand clients leave a port promptly.
 *
 * Two of them wait for the fabric as they go, although it may never answer. These
 * verbs stand in front of the common ones, on InfiniBand ports only.
 *
 * ib_ipoib stops polling its CQs as an interface goes down. It moves its UD QP to
 * the error state, drains the CQs one last time, and leaves its connected-mode QPs
 * to a worker. If one of those has a send in flight, the worker waits 5 s for a
 * completion that nobody polls, while the interface's CQs, SRQ and PD are destroyed
 * beneath it: the core warns, and they leak. So teardown_modify_qp() flushes those
 * QPs in time for the last drain, and teardown_destroy_qp() waits for the worker.
 *
 * The core's multicast client waits until the SA has confirmed each leave, which
 * takes 12 s to time out. The SM drops the memberships of a port that has gone, so
 * teardown_post_send() refuses requests to the SA once the device is being
 * unregistered. That also ends those in flight, at their next retry.
 */
#include <linux/iopoll.h>
#include <rdma/ib_mad.h>

#include "qp/qp.h"
#include "verbs/verbs.h"

#define TEARDOWN_POLL_US	USEC_PER_MSEC
/* Longer than ib_ipoib's worker waits for a send. */
#define TEARDOWN_TIMEOUT_US	(10 * USEC_PER_SEC)

/* Keeps ib_ipoib's RC QPs from being destroyed while they are flushed. */
static DEFINE_MUTEX(teardown_lock);

static bool teardown_is_ipoib(const struct ib_qp *ibqp, enum ib_qp_type type)
{
	const char *owner = ibqp->qp_type == type ? ibqp->pd->res.kern_name : NULL;

	return owner && !strcmp(owner, "ib_ipoib");
}

/* The next QP from *@qpn on that sends for the same interface as @ud, or NULL. */
static struct skiff_qp *teardown_next_sender(const struct skiff_qp *ud, unsigned long *qpn)
{
	struct skiff_qp *qp;

	lockdep_assert_held(&teardown_lock);
	guard(rcu)();
	for (; (qp = skiff_pool_next(&ud->dev->qps, qpn)); ++*qpn)
		if (qp != ud && qp->send_cq == ud->send_cq && READ_ONCE(qp->state) == IB_QPS_RTS)
			return qp;
	return NULL;
}

static int teardown_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
			      struct ib_udata *udata)
{
	if (mask & IB_QP_STATE && attr->qp_state == IB_QPS_ERR &&
	    teardown_is_ipoib(ibqp, IB_QPT_UD)) {
		struct skiff_qp *qp;
		unsigned long qpn;
		bool flushed;

		guard(mutex)(&teardown_lock);
		for (qpn = 0; (qp = teardown_next_sender(to_skiff_qp(ibqp), &qpn)); qpn++) {
			skiff_modify_verbs.modify_qp(qp->ibqp, attr, IB_QP_STATE, NULL);
			/* A long queue takes more than one turn. */
			read_poll_timeout(skiff_sq_is_empty, flushed, flushed, TEARDOWN_POLL_US,
					  TEARDOWN_TIMEOUT_US, false, &qp->sq);
		}
	}
	return skiff_modify_verbs.modify_qp(ibqp, attr, mask, udata);
}

static int teardown_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	int users;

	if (teardown_is_ipoib(ibqp, IB_QPT_RC)) {
		guard(mutex)(&teardown_lock);
		return skiff_qp_verbs.destroy_qp(ibqp, udata);
	}

	/* The CQs are destroyed next. The core counts a QP off after its driver has returned. */
	if (teardown_is_ipoib(ibqp, IB_QPT_UD))
		read_poll_timeout(atomic_read, users, users <= 1, TEARDOWN_POLL_US,
				  TEARDOWN_TIMEOUT_US, false, &ibqp->recv_cq->usecnt);
	return skiff_qp_verbs.destroy_qp(ibqp, udata);
}

/* Only the MAD layer has a GSI QP. It posts one MAD at a time, with the header first. */
static bool teardown_is_sa_request(const struct ib_send_wr *wr)
{
	const struct ib_mad_hdr *hdr = ib_virt_dma_to_ptr(wr->sg_list[0].addr);

	return hdr->mgmt_class == IB_MGMT_CLASS_SUBN_ADM && !ib_response_mad(hdr);
}

static int teardown_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
			      const struct ib_send_wr **bad_wr)
{
	if (unlikely(ibqp->qp_type == IB_QPT_GSI) &&
	    READ_ONCE(to_skiff_device(ibqp->device)->unregistering) && teardown_is_sa_request(wr)) {
		*bad_wr = wr;
		return -ENETDOWN;
	}
	return skiff_qp_verbs.post_send(ibqp, wr, bad_wr);
}

/* To be installed before the common verbs: the core keeps the first that it is given. */
const struct ib_device_ops skiff_teardown_verbs = {
	.destroy_qp = teardown_destroy_qp,
	.modify_qp = teardown_modify_qp,
	.post_send = teardown_post_send,
};

/* A device that changes namespace loses its clients, and gets them again. */
static int teardown_client_add(struct ib_device *ibdev)
{
	if (ibdev->ops.post_send != teardown_post_send)
		return -EOPNOTSUPP;

	WRITE_ONCE(to_skiff_device(ibdev)->unregistering, false);
	return 0;
}

static void teardown_client_remove(struct ib_device *ibdev, void *data)
{
	WRITE_ONCE(to_skiff_device(ibdev)->unregistering, true);
}

/*
 * "rdma link delete" tells a driver nothing until all clients have gone. But they go
 * in the reverse order of their registration, so this one goes before the core's own.
 */
static struct ib_client teardown_client = {
	.name = "skiff_teardown",
	.add = teardown_client_add,
	.remove = teardown_client_remove,
};

int __init skiff_teardown_init(void)
{
	return ib_register_client(&teardown_client);
}

void skiff_teardown_exit(void)
{
	ib_unregister_client(&teardown_client);
}
