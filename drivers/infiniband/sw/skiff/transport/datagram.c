// SPDX-License-Identifier: GPL-2.0
/* Receiving on a UD QP, QP0 and QP1 included. */
#include <rdma/ib_mad.h>

#include "mem/copy.h"
#include "transport/complete.h"
#include "transport/datagram.h"
#include "transport/doorbell.h"

/* Every receive buffer begins with room for a GRH, whether or not there is one. */
#define GRH_LEN	sizeof(union rdma_network_hdr)

static bool qkey_matches(const struct skiff_qp *qp, u32 qkey)
{
	return qp->type == IB_QPT_SMI ||
	       qkey == (qp->type == IB_QPT_GSI ? IB_QP1_QKEY : qp->attr.qkey);
}

/* The core logs each MAD of a version that it does not know, and anyone may send us one. */
static bool is_bad_mad(const struct skiff_qp *qp, const struct skiff_packet *packet)
{
	return qp->qpn <= 1 && (packet->header.payload_len != sizeof(struct ib_mad) ||
				*(const u8 *)packet->payload->iov_base != IB_MGMT_BASE_VERSION);
}

static int place(struct skiff_run *run, const struct skiff_packet *packet,
		 union rdma_network_hdr *grh)
{
	struct kvec piece = { .iov_base = grh, .iov_len = GRH_LEN };
	struct skiff_span span = skiff_receive_span(run->qp);
	u32 len = packet->header.payload_len;
	int err = 0;

	if (!skiff_mem_allows(&run->cursor, &span, 0, GRH_LEN + len))
		return -EFAULT;
	if (grh)
		err = skiff_mem_write(&run->cursor, &span, 0, &piece, GRH_LEN);
	return err ?: skiff_mem_write(&run->cursor, &span, GRH_LEN, packet->payload, len);
}

static int deliver(struct skiff_run *run, const struct skiff_packet *packet,
		   const struct sk_buff *skb, u32 len, u16 pkey_index)
{
	const struct skiff_header *header = &packet->header;
	union rdma_network_hdr grh = {};
	struct skiff_qp *qp = run->qp;
	struct ib_wc wc = {
		.opcode = IB_WC_RECV,
		.byte_len = GRH_LEN + header->payload_len,
		.src_qp = header->source_qpn,
		.pkey_index = pkey_index,
	};
	int err;

	run->port->ops->describe(skb, len, qp->ibqp->uobject, &wc, &grh);
	err = place(run, packet, wc.wc_flags & IB_WC_GRH ? &grh : NULL);
	if (unlikely(err == -EFAULT)) {
		skiff_drop(run->port, SKIFF_RX_BAD_ACCESS, 1);
		skiff_fail_receive(qp, IB_WC_LOC_PROT_ERR);
	}
	if (unlikely(err))
		return err == -EAGAIN ? err : 0;

	if (packet->traits & SKIFF_IMMEDIATE) {
		wc.wc_flags |= IB_WC_WITH_IMM;
		wc.ex.imm_data = cpu_to_be32(header->immediate);
	}
	skiff_complete_receive(qp, &wc, header->solicited);
	skiff_doorbell_interrupt(qp);
	return 0;
}

/* Returns -EAGAIN if the packet has to be offered again later. */
int skiff_datagram_receive(struct skiff_run *run, const struct skiff_packet *packet,
			   const struct sk_buff *skb, u32 len, u16 pkey_index)
{
	struct skiff_qp *qp = run->qp;
	int err;

	if (unlikely(!qkey_matches(qp, packet->header.qkey))) {
		skiff_drop(run->port, SKIFF_RX_BAD_QKEY, 1);
		return 0;
	}
	if (unlikely(is_bad_mad(qp, packet))) {
		skiff_drop(run->port, SKIFF_RX_MALFORMED, 1);
		return 0;
	}

	/* Anyone may send to a UD QP, so a datagram that is too long must cost it nothing. */
	err = skiff_receive_take_for(qp, GRH_LEN + packet->header.payload_len);
	if (unlikely(err)) {
		skiff_drop(run->port, err == -ENOENT ? SKIFF_RX_NO_RECEIVE : SKIFF_RX_BAD_REQUEST,
			   1);
		return 0;
	}
	if (unlikely(qp->resp.receive->malformed)) {
		skiff_drop(run->port, SKIFF_RX_BAD_REQUEST, 1);
		skiff_fail_receive(qp, IB_WC_LOC_QP_OP_ERR);
		return 0;
	}
	return deliver(run, packet, skb, len, pkey_index);
}
