// SPDX-License-Identifier: GPL-2.0
#include <rdma/ib_mad.h>

#include "transport/complete.h"
#include "transport/request.h"
#include "transport/train.h"

/* In a work request, a Q_Key with this bit stands for the QP's own. */
#define QKEY_CONTROLLED	BIT(31)

static void address_datagram(struct skiff_run *run, const struct skiff_send *send,
			     struct skiff_header *header)
{
	u32 qpn = send->ud.qpn & SKIFF_QPN_MASK;
	struct skiff_qp *qp = run->qp;

	if (!qp->connected || qp->path.remote_qpn != qpn ||
	    memcmp(&qp->path.address, &send->ud.address, sizeof(send->ud.address))) {
		skiff_train_send(run);
		run->train.frame_len = 0;
		run->credit = 0;
		skiff_qp_connect(qp, &send->ud.address, qpn);
	}

	header->qpn = qp->path.remote_qpn;
	header->source_qpn = qp->qpn;
	header->qkey = send->ud.qkey & QKEY_CONTROLLED ? qp->attr.qkey : send->ud.qkey;
	if (qp->type == IB_QPT_GSI) {
		header->qkey = IB_QP1_QKEY;
		header->pkey = READ_ONCE(run->port->pkeys[send->ud.pkey_index]);
	} else if (qp->type == IB_QPT_SMI) {
		header->pkey = IB_DEFAULT_PKEY_FULL;
	}
}

static void address_memory(const struct skiff_send *send, u32 offset, struct skiff_header *header)
{
	header->iova = send->remote.iova + offset;
	header->rkey = send->remote.rkey;
	header->length = send->length - offset;
	header->swap_add = send->remote.swap_add;
	header->compare = send->remote.compare;
	header->flush_type = send->remote.flush_type;
	header->flush_level = send->remote.flush_level;
}

/**
 * skiff_request_emit() - send packets of a request that has started
 * @run: the turn
 * @index: the request's place in the send queue
 * @psn: the first one's PSN
 * @count: the PSNs to cover: by one READ request, by middle packets, or else 1
 * @ack_request: whether to ask for an acknowledgment
 *
 * Return: the PSNs covered, which may be fewer than @count. None means that the
 * QP has to wait for a page or for the NIC, or that the request has failed.
 */
u32 skiff_request_emit(struct skiff_run *run, u32 index, u32 psn, u32 count, bool ack_request)
{
	struct skiff_qp *qp = run->qp;
	struct skiff_send *send = skiff_sq_at(&qp->sq, index);
	bool whole = send->op->flags & SKIFF_OP_FETCHES;
	bool first = whole || psn == send->first_psn, last = whole || psn + 1 == send->end_psn;
	u8 opcode = qp->transport | send->op->wire[first][last];
	struct skiff_header header = skiff_header_for(run, opcode, psn);
	u32 offset = (psn - send->first_psn) << qp->attr.mtu_shift, traits = skiff_traits(&header);
	struct skiff_payload payload = {
		.data = send->flags & IB_SEND_INLINE ? send->data : NULL,
		.span = skiff_send_span(qp, send),
		.offset = offset,
		/* Only a first transmission is in the order that completions follow. */
		.unchanging = skiff_qp_is_reliable(qp) && psn == qp->req.next && send->num_sge &&
			      !(send->flags & IB_SEND_INLINE),
	};
	int added;

	header.ack_request = ack_request;
	header.immediate = send->immediate;
	header.solicited = send->flags & IB_SEND_SOLICITED && last &&
			   traits & (SKIFF_SEND | SKIFF_IMMEDIATE);
	if (traits & SKIFF_PAYLOAD)
		header.payload_len = min(send->length - offset, skiff_qp_mtu(qp));
	if (traits & SKIFF_DETH)
		address_datagram(run, send, &header);
	else if (traits & (SKIFF_RETH | SKIFF_ATOMIC_ETH))
		address_memory(send, offset, &header);
	if (traits & SKIFF_READ)
		header.length = min(header.length, count << qp->attr.mtu_shift);

	if (unlikely(traits & SKIFF_XRCETH)) {
		header.srqn = send->srqn;
		/* Middle packets are built in batches only where they have nothing but a BTH. */
		count = whole ? count : 1;
	}

	added = skiff_train_add(run, &header, &payload, whole ? 1 : count);
	if (likely(added > 0))
		return whole ? count : added;

	if (added == -EFAULT)
		send->status = IB_WC_LOC_PROT_ERR;
	return 0;
}
