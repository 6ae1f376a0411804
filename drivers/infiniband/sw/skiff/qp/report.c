// SPDX-License-Identifier: GPL-2.0
/* Telling a QP's creator what has gone wrong with it. All of it is for the QP's owner. */
#include "qp/qp.h"

static void report_add(struct skiff_qp *qp, struct skiff_report *report,
		       const struct skiff_cause *cause, const struct skiff_address *peer)
{
	report->cause = *cause;
	report->creator = qp->creator;
	report->qpn = qp->qpn;
	if (qp->kernel) {
		report->has_wr_id = false;
		report->wr_id = 0;
	}
	if (peer) {
		report->peer = peer->dest;
		report->lid = peer->dlid;
	}
	skiff_why_add(&qp->dev->port.why, &qp->dev->port.ibdev, report);
}

/**
 * skiff_report_request() - report on a send request
 * @qp: its QP
 * @wqe: the request
 * @event: SKIFF_EVENT_REQUEST if it has failed, or SKIFF_EVENT_WARNING
 * @cause: the reason
 */
void skiff_report_request(struct skiff_qp *qp, const struct skiff_send_wqe *wqe,
			  enum skiff_diag_event event, const struct skiff_cause *cause)
{
	bool remote = !skiff_qp_is_datagram(qp) && !(wqe->op->flags & SKIFF_OP_LOCAL);
	struct skiff_report report = {
		.event = event,
		.operation = cause->reason == SKIFF_WHY_OPCODE ? SKIFF_NO_OPERATION : wqe->opcode,
		.wr_id = wqe->wr_id,
		.has_wr_id = true,
	};

	report_add(qp, &report, cause, remote ? &qp->path.address : NULL);
}

/**
 * skiff_report_packet() - report on packets
 * @qp: their QP
 * @event: SKIFF_EVENT_REFUSED, SKIFF_EVENT_DROPPED or SKIFF_EVENT_UNSENT
 * @header: the first one's; NULL if it has not been read
 * @peer: the way to their sender or their destination
 * @cause: the reason
 */
void skiff_report_packet(struct skiff_qp *qp, enum skiff_diag_event event,
			 const struct skiff_header *header, const struct skiff_address *peer,
			 const struct skiff_cause *cause)
{
	struct skiff_report report = {
		.event = event,
		.operation = header ? header->opcode : SKIFF_NO_OPERATION,
	};

	if (event != SKIFF_EVENT_UNSENT && header && qp->recv && qp->recv->taken &&
	    skiff_traits(header) & (SKIFF_SEND | SKIFF_IMMEDIATE)) {
		report.wr_id = qp->recv->wr_id;
		report.has_wr_id = true;
	}
	report_add(qp, &report, cause, peer);
}

/**
 * skiff_report_qp() - report on a QP as a whole
 * @qp: the QP
 * @event: SKIFF_EVENT_QP if it fails, or SKIFF_EVENT_WARNING
 * @cause: the reason
 */
void skiff_report_qp(struct skiff_qp *qp, enum skiff_diag_event event,
		     const struct skiff_cause *cause)
{
	struct skiff_report report = { .event = event, .operation = SKIFF_NO_OPERATION };

	report_add(qp, &report, cause, NULL);
}

/**
 * skiff_qp_drop_unsent() - count and report a packet that has not left
 * @qp: its QP
 * @counter: that is to rise
 * @header: the packet's; or NULL
 * @cause: the reason
 */
void skiff_qp_drop_unsent(struct skiff_qp *qp, enum skiff_counter counter,
			  const struct skiff_header *header, const struct skiff_cause *cause)
{
	skiff_qp_drop(qp, counter, 1);
	skiff_report_packet(qp, SKIFF_EVENT_UNSENT, header, &qp->path.address, cause);
}
