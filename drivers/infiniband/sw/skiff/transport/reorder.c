// SPDX-License-Identifier: GPL-2.0
/*
 * Packets of a reliable QP that arrive after a hole.
 *
 * The specification has the responder drop them. We keep copies, within limits,
 * and execute them in order once the hole is filled. Any requester may ignore
 * that and send everything again; ours notices, and sends only what is missing.
 * A hole is named just once, as adapters spend a retry on each NAK.
 */
#include "base/reader.h"
#include "transport/reorder.h"
#include "transport/reply.h"
#include "transport/responder.h"
#include "transport/timer.h"
#include "wire/psn.h"

/* A peer that falls silent must not keep the device's share for ever. */
#define HOLE_PATIENCE_NS	(2 * NSEC_PER_SEC)

struct early {
	struct list_head node;
	struct skiff_packet packet;
	struct kvec piece;
	u32 size;
	u8 payload[];
};

static void name_hole(struct skiff_run *run)
{
	struct skiff_responder *resp = &run->qp->resp;

	if (resp->hole_named)
		return;

	resp->hole_named = true;
	skiff_reply_schedule(run->qp, SKIFF_NAK_SEQUENCE);
	skiff_timer_set(run, SKIFF_WAIT_HOLE, HOLE_PATIENCE_NS);
}

static struct early *copy_packet(struct skiff_qp *qp, const struct skiff_packet *packet)
{
	u32 len = packet->header.payload_len;
	u32 size = kmalloc_size_roundup(sizeof(struct early) + len);
	struct early *early;

	if (!skiff_qp_charge(qp, size, true))
		return NULL;

	early = kmalloc(size, GFP_ATOMIC | __GFP_NOWARN | __GFP_NOMEMALLOC);
	if (!early) {
		skiff_qp_uncharge(qp, size);
		return NULL;
	}

	early->size = size;
	early->piece = (struct kvec) { .iov_base = early->payload, .iov_len = len };
	early->packet = *packet;
	early->packet.payload = &early->piece;
	skiff_kvec_gather(early->payload, packet->payload, len);
	return early;
}

static void free_packet(struct skiff_qp *qp, struct early *early)
{
	list_del(&early->node);
	skiff_qp_uncharge(qp, early->size);
	kfree(early);
}

void skiff_reorder_keep(struct skiff_run *run, const struct skiff_packet *packet)
{
	struct skiff_responder *resp = &run->qp->resp;
	u32 psn = packet->header.psn;
	struct early *before, *early;

	if (resp->not_ready)
		return skiff_drop(run->port, SKIFF_RX_OUT_OF_SEQUENCE, 1);

	name_hole(run);
	if (psn - resp->psn >= SKIFF_MAX_WINDOW || !skiff_timer_is_set(run->qp, SKIFF_WAIT_HOLE))
		return skiff_drop(run->port, SKIFF_RX_OUT_OF_SEQUENCE, 1);

	list_for_each_entry_reverse(before, &resp->early, node) {
		if (before->packet.header.psn == psn)
			return skiff_drop(run->port, SKIFF_RX_DUPLICATE, 1);
		if (skiff_psn_before(before->packet.header.psn, psn))
			break;
	}

	early = copy_packet(run->qp, packet);
	if (!early)
		return skiff_drop(run->port, SKIFF_RX_OVERFLOW, 1);

	list_add(&early->node, &before->node);
	skiff_count(run->port, SKIFF_RX_KEPT_EARLY);
}

/* Execute what is no longer early. Returns -EAGAIN if the QP has to wait first. */
int skiff_reorder_drain(struct skiff_run *run)
{
	struct skiff_qp *qp = run->qp;
	struct skiff_responder *resp = &qp->resp;
	struct early *early, *next;

	list_for_each_entry_safe(early, next, &resp->early, node) {
		u32 psn = early->packet.header.psn;

		if (resp->not_ready || qp->state == IB_QPS_ERR)
			break;
		if (skiff_psn_before(resp->psn, psn)) {
			name_hole(run);
			return 0;
		}
		if (psn == resp->psn && skiff_responder_next(run, &early->packet))
			return -EAGAIN;
		free_packet(qp, early);
	}

	skiff_reorder_discard(qp);
	skiff_reply_ahead(run);
	return 0;
}

void skiff_reorder_discard(struct skiff_qp *qp)
{
	struct early *early, *next;

	skiff_timer_clear(qp, SKIFF_WAIT_HOLE);
	list_for_each_entry_safe(early, next, &qp->resp.early, node) {
		skiff_drop(&qp->dev->port, SKIFF_RX_OUT_OF_SEQUENCE, 1);
		free_packet(qp, early);
	}
}
