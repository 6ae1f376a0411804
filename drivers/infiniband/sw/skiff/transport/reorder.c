// SPDX-License-Identifier: GPL-2.0
/*
 * Copies of packets that came before they could be used, in PSN order: requests after a
 * gap or behind queued responses, and responses after a gap. They are copies because a
 * train's pages may be the sender's own, and are charged to the QP and its device.
 */
#include "base/bulk.h"
#include "qp/qp.h"

struct reorder_packet {
	struct rb_node node;
	struct skiff_segment seg;
	struct kvec piece;
	u32 size;
	u8 payload[];
};

#define to_reorder_packet(link)	rb_entry_safe(link, struct reorder_packet, node)

static int reorder_compare(const void *psn, const struct rb_node *node)
{
	return *(const u32 *)psn - to_reorder_packet(node)->seg.header.psn;
}

static bool reorder_less(struct rb_node *a, const struct rb_node *b)
{
	return reorder_compare(&to_reorder_packet(a)->seg.header.psn, b) < 0;
}

/**
 * skiff_reorder_add() - keep a copy of a packet, or drop and count it
 * @qp: the QP
 * @queue: one of its queues
 * @seg: one packet
 * @psn: its PSN, widened, and within SKIFF_MAX_CWND of the others
 *
 * Context: the QP's owner.
 * Return: 0, -EEXIST for a duplicate, or -ENOBUFS.
 */
int skiff_reorder_add(struct skiff_qp *qp, struct skiff_reorder *queue,
		      const struct skiff_segment *seg, u32 psn)
{
	struct skiff_port *port = &qp->dev->port;
	struct reorder_packet *packet = NULL;
	u32 len = seg->header.payload_len;
	u32 size = kmalloc_size_roundup(struct_size(packet, payload, len));

	if (rb_find(&psn, &queue->packets.rb_root, reorder_compare)) {
		skiff_drop(port, skiff_segment_traits(seg) & SKIFF_RESPONSE ?
				 SKIFF_RX_STALE_RESPONSE : SKIFF_RX_DUPLICATE, 1);
		return -EEXIST;
	}

	if (skiff_qp_charge(qp, size, true)) {
		packet = kmalloc(size, GFP_ATOMIC | __GFP_NOWARN | __GFP_NOMEMALLOC);
		if (!packet)
			skiff_qp_uncharge(qp, size);
	}
	if (!packet) {
		skiff_drop(port, SKIFF_RX_OVERFLOW, 1);
		return -ENOBUFS;
	}

	packet->size = size;
	packet->piece = (struct kvec) { .iov_base = packet->payload, .iov_len = len };
	packet->seg = *seg;
	packet->seg.header.psn = psn;
	packet->seg.payload = &packet->piece;
	skiff_kvec_gather(packet->payload, seg->payload, len);
	rb_add_cached(&packet->node, &queue->packets, reorder_less);
	skiff_count(port, SKIFF_RX_KEPT_EARLY);
	return 0;
}

/**
 * skiff_reorder_first() - the packet with the lowest PSN
 * @queue: the queue
 *
 * Context: the QP's owner.
 * Return: a segment with a widened PSN, which lasts until it is popped; or NULL.
 */
struct skiff_segment *skiff_reorder_first(const struct skiff_reorder *queue)
{
	struct reorder_packet *packet = to_reorder_packet(rb_first_cached(&queue->packets));

	return packet ? &packet->seg : NULL;
}

static void reorder_free(struct skiff_qp *qp, struct skiff_reorder *queue,
			 struct reorder_packet *packet)
{
	rb_erase_cached(&packet->node, &queue->packets);
	skiff_qp_uncharge(qp, packet->size);
	kfree(packet);
}

/**
 * skiff_reorder_pop() - free the first packet
 * @qp: the QP
 * @queue: not empty
 *
 * Context: the QP's owner.
 */
void skiff_reorder_pop(struct skiff_qp *qp, struct skiff_reorder *queue)
{
	reorder_free(qp, queue, to_reorder_packet(rb_first_cached(&queue->packets)));
}

/**
 * skiff_reorder_drop_from() - drop and count the packets from a PSN on
 * @qp: the QP
 * @queue: the queue
 * @psn: widened
 *
 * Context: the QP's owner.
 */
void skiff_reorder_drop_from(struct skiff_qp *qp, struct skiff_reorder *queue, u32 psn)
{
	struct reorder_packet *last;

	while ((last = to_reorder_packet(rb_last(&queue->packets.rb_root))) &&
	       !skiff_psn_before(last->seg.header.psn, psn)) {
		skiff_drop(&qp->dev->port, SKIFF_RX_OUT_OF_SEQUENCE, 1);
		reorder_free(qp, queue, last);
	}
}

/**
 * skiff_reorder_purge() - drop and count all packets
 * @qp: the QP
 * @queue: the queue
 *
 * Context: the QP's owner.
 */
void skiff_reorder_purge(struct skiff_qp *qp, struct skiff_reorder *queue)
{
	if (!skiff_reorder_is_empty(queue))
		skiff_reorder_drop_from(qp, queue, skiff_reorder_first(queue)->header.psn);
}
