/* SPDX-License-Identifier: GPL-2.0 */
/* Completions, and the one way into the error states. */
#ifndef SKIFF_TRANSPORT_COMPLETE_H
#define SKIFF_TRANSPORT_COMPLETE_H

#include "transport/run.h"

/* For skiff_qp_fail(), where a completion tells the consumer. */
#define SKIFF_NO_EVENT	(-1)

void skiff_complete_released(struct skiff_qp *qp);
void skiff_complete_send(struct skiff_qp *qp, enum ib_wc_status status);
void skiff_fail_receive(struct skiff_qp *qp, enum ib_wc_status status);
void skiff_fail_send(struct skiff_qp *qp, u32 index, enum ib_wc_status status);
void skiff_qp_fail(struct skiff_qp *qp, int event);
void skiff_complete_flush(struct skiff_run *run);

static __always_inline void skiff_complete(struct skiff_qp *qp, struct skiff_cq *cq,
					   struct ib_wc *wc, bool solicited)
{
	wc->qp = qp->ibqp;
	wc->port_num = SKIFF_PORT_NUM;
	if (unlikely(!skiff_cq_push(cq, wc, solicited)))
		skiff_qp_fail(qp, IB_EVENT_QP_FATAL);
}

/* Make sure that the responder has a receive for @len bytes in hand. Fails as skiff_rq_take(). */
static inline int skiff_receive_take_for(struct skiff_qp *qp, u32 len)
{
	struct skiff_responder *resp = &qp->resp;
	int err;

	if (resp->has_receive)
		return len > resp->receive->capacity ? -EMSGSIZE : 0;

	err = qp->srq ? skiff_srq_take(qp->srq, resp->receive, len) :
			skiff_rq_take(&qp->rq, resp->receive, len);
	resp->has_receive = !err;
	return err;
}

/* The same for a receive of any size. Returns false if none is posted. */
static inline bool skiff_receive_take(struct skiff_qp *qp)
{
	return !skiff_receive_take_for(qp, 0);
}

/* Complete the receive request in hand. */
static __always_inline void skiff_complete_receive(struct skiff_qp *qp, struct ib_wc *wc,
						   bool solicited)
{
	qp->resp.has_receive = false;
	wc->wr_id = qp->resp.receive->wr_id;
	skiff_complete(qp, qp->recv_cq, wc, solicited);
}

/* The memory of the receive request in use. */
static inline struct skiff_span skiff_receive_span(const struct skiff_qp *qp)
{
	return (struct skiff_span) {
		.sge = qp->resp.receive->sge,
		.count = qp->resp.receive->num_sge,
		.access = IB_ACCESS_LOCAL_WRITE,
		.pd = qp->srq ? qp->srq->rq.pd : qp->rq.pd,
	};
}

/* The memory of a send request. */
static inline struct skiff_span skiff_send_span(const struct skiff_qp *qp,
						const struct skiff_send *send)
{
	return (struct skiff_span) {
		.sge = send->sge,
		.count = send->num_sge,
		.access = send->op->flags & SKIFF_OP_SCATTERS ? IB_ACCESS_LOCAL_WRITE :
								SKIFF_ACCESS_LOCAL_READ,
		.pd = qp->pd,
	};
}

#endif /* SKIFF_TRANSPORT_COMPLETE_H */
