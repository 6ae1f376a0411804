// SPDX-License-Identifier: GPL-2.0
/*
 * From segments to packets with an ICRC, in GSO skbs.
 *
 * The cost of the network stack is per skb, so packets share a train where they can:
 * while they have the same size and consecutive PSNs. The second rule is for IPv4,
 * whose ID the ICRC covers. Segmentation counts the ID up and GRO forgets it, so we
 * make it the PSN's low bits, which a receiver can try.
 *
 * A sender asks skiff_builder_fit() how much of a segment the open train takes, and
 * passes that much to skiff_builder_add(). If that is nothing, it sends the train and
 * opens another. Only skiff_builder_send() enters the network stack, so the sender
 * can hold its MR's lock for the rest.
 *
 * A payload is copied, and the ICRC taken over the copy, unless it is large and comes
 * with a ubuf_info. Then its pages become fragments of the skb, for as long as that
 * leaves enough of them to fill the train with copies: a second trip through the
 * stack costs more than the copies that it would save.
 */
#include <linux/moduleparam.h>
#include <linux/net.h>

#include "base/bulk.h"
#include "link/packet/builder.h"
#include "link/packet/icrc.h"
#include "link/packet/skb.h"

unsigned int skiff_attach_min = 4096;
module_param_named(attach_min, skiff_attach_min, uint, 0644);
MODULE_PARM_DESC(attach_min, "The smallest packet payload whose pages are sent without a copy");

/* An attached packet takes up to four fragments: headers, two pages and the ICRC. */
#define MAX_FRAGS_TO_ATTACH	(MAX_SKB_FRAGS - 4)

/* A place in a segment's payload. */
struct builder_source {
	const struct kvec *piece;
	u32 used;
};

/**
 * skiff_builder_open() - start a train
 * @builder: which has none
 * @seg: what is to be added first; its payload is not looked at
 * @mtu: the path MTU
 * @max_bytes: how long the train may be, though one packet always fits
 * @txq: what to charge it to; NULL for none
 *
 * Return: as skiff_builder_fit(); 0 if there is no memory.
 */
u32 skiff_builder_open(struct skiff_builder *builder, const struct skiff_segment *seg, u32 mtu,
		       u32 max_bytes, struct skiff_txq *txq)
{
	u32 size = skiff_builder_size(builder, seg, mtu);
	struct skiff_tx_desc *desc = &builder->desc;
	const struct skiff_port *port = builder->port;

	desc->skb = skiff_scratch_skb(port->headroom, desc->gfp);
	if (unlikely(!desc->skb))
		return 0;

	desc->stride = size;
	desc->packets = 0;
	desc->ip_id = seg->header.psn;
	desc->txq = txq;
	builder->next_psn = seg->header.psn;
	builder->room = clamp(min(max_bytes, READ_ONCE(port->train_bytes)), size,
			      READ_ONCE(port->train_packets) * size);
	builder->attached = 0;
	builder->frame_len = 0;
	return skiff_builder_alike(builder, seg, size);
}

/* Take up to *@len contiguous bytes, and set that to how many. */
static __always_inline const void *builder_pull(struct builder_source *source, u32 *len)
{
	if (source->used == source->piece->iov_len) {
		source->piece++;
		source->used = 0;
	}
	*len = min_t(u32, *len, source->piece->iov_len - source->used);
	source->used += *len;
	return source->piece->iov_base + source->used - *len;
}

/* A payload may straddle two pages. More SGEs than that are not worth fragments. */
static bool builder_can_attach(const struct sk_buff *skb, struct builder_source source, u32 len)
{
	u32 pieces, step;

	if (skb_shinfo(skb)->nr_frags > MAX_FRAGS_TO_ATTACH)
		return false;

	for (pieces = 0; len; pieces++, len -= step) {
		step = len;
		if (pieces == 2 || !sendpage_ok(virt_to_page(builder_pull(&source, &step))))
			return false;
	}
	return true;
}

/* Append one packet, of @size bytes with its prefix and ICRC. Returns false for want of memory. */
static __always_inline bool builder_packet(struct skiff_builder *builder,
					   const struct skiff_header *header,
					   struct builder_source *source, u32 size, bool attach)
{
	u32 prefix_len = builder->path->prefix_len, len = header->payload_len, crc, step;
	struct sk_buff *skb = builder->desc.skb;
	struct bio_vec room __uninitialized;
	u8 *start, *bth, *at;

	start = skiff_scratch_get(attach ? size - len : size, &room, builder->desc.gfp);
	if (unlikely(!start))
		return false;

	if (prefix_len)
		memcpy(start, builder->prefix, prefix_len);
	bth = start + prefix_len;
	skiff_header_write(header, bth);
	crc = skiff_icrc_start(builder->seed, builder->path->covers_ip_id ? header->psn : 0,
			       bth[SKIFF_BTH_FLAGS_AT]);

	at = bth + skiff_header_len(header);
	if (attach) {
		/* The ICRC follows the headers, so that the next headers continue it. */
		builder->attached += len;
		skiff_skb_append_page(skb, room.bv_page, room.bv_offset, at - start);
		room.bv_offset += at - start;
		room.bv_len -= at - start;
		crc = skiff_icrc_update(crc, bth, at - bth);
		bth = at;
	}
	for (; len; len -= step) {
		const void *from;

		step = len;
		from = builder_pull(source, &step);
		if (attach) {
			skiff_skb_append_page(skb, virt_to_page(from), offset_in_page(from), step);
			crc = skiff_icrc_update(crc, from, step);
		} else {
			/* As with DMA, the ULP may be changing the bytes. */
			kcsan_disable_current();
			skiff_bulk_copy(at, from, step);
			kcsan_enable_current();
			at += step;
		}
	}

	/* This zeroes the pad. The ICRC overwrites what is not pad. */
	put_unaligned(0, (u32 *)at);
	at += skiff_pad_len(header);
	if (!attach || at != bth)
		crc = skiff_icrc_update(crc, bth, at - bth);
	put_unaligned(skiff_icrc_finish(crc), (__le32 *)at);
	skiff_skb_append_page(skb, room.bv_page, room.bv_offset, room.bv_len);
	return true;
}

static noinline bool builder_attach_packet(struct skiff_builder *builder,
					   const struct skiff_header *header,
					   struct builder_source *source, u32 size,
					   struct ubuf_info *ubuf)
{
	if (!builder_can_attach(builder->desc.skb, *source, header->payload_len) ||
	    !builder_packet(builder, header, source, size, true))
		return false;

	skb_zcopy_set(builder->desc.skb, ubuf, NULL);
	return true;
}

/**
 * skiff_builder_add() - build a segment's packets in the open train
 * @builder: which has an open train
 * @seg: no longer than fits. Its header is changed.
 * @ubuf: lets the payload's pages be attached, and tracks them; NULL to have it copied
 *
 * Return: how many PSNs were added. That is fewer if the skb runs out of fragments, and
 * may be none if there is no memory.
 */
u32 skiff_builder_add(struct skiff_builder *builder, struct skiff_segment *seg,
		      struct ubuf_info *ubuf)
{
	struct builder_source source = { .piece = seg->payload };
	struct skiff_header *header = &seg->header;
	struct sk_buff *skb = builder->desc.skb;
	bool ack_request = header->ack_request;
	u32 frame_len, size, added = 0;

	if (seg->psns > 1)
		header->payload_len /= seg->psns;
	frame_len = skiff_header_len(header) + ALIGN(header->payload_len, 4) + SKIFF_ICRC_LEN;
	size = builder->path->prefix_len + frame_len;
	if (builder->frame_len != frame_len) {
		builder->frame_len = frame_len;
		builder->seed = builder->port->ops->frame(builder->port, builder->path, frame_len,
							  builder->prefix);
	}

	/* An skb that has no fragment left has no room either, so the first packet has one. */
	do {
		header->ack_request = ack_request && added + 1 == seg->psns;
		if (!(ubuf && builder_attach_packet(builder, header, &source, size, ubuf)) &&
		    !builder_packet(builder, header, &source, size, false))
			break;
		header->psn++;
	} while (++added < seg->psns && skb_shinfo(skb)->nr_frags < MAX_SKB_FRAGS);

	skb_len_add(skb, added * size);
	builder->desc.packets += added;
	builder->next_psn += added;
	builder->room -= added * size;
	if (size < builder->desc.stride || skb_shinfo(skb)->nr_frags == MAX_SKB_FRAGS)
		builder->room = 0;
	return added;
}

/**
 * skiff_builder_corrupt() - spoil the ICRC of the packet that was added last
 * @builder: which has an open train
 */
void skiff_builder_corrupt(struct skiff_builder *builder)
{
	const struct skb_shared_info *info = skb_shinfo(builder->desc.skb);
	const skb_frag_t *last;

	if (!builder->desc.packets)
		return;

	last = &info->frags[info->nr_frags - 1];
	((u8 *)skb_frag_address(last))[skb_frag_size(last) - 1] ^= 1;
}

/**
 * skiff_builder_send() - hand the open train to the link
 * @builder: which has an open train, perhaps an empty one
 *
 * Return: its size.
 */
struct skiff_train_size skiff_builder_send(struct skiff_builder *builder)
{
	struct skiff_tx_desc *desc = &builder->desc;
	struct skiff_train_size size = { desc->packets, desc->skb->len, desc->skb->truesize };

	skiff_train_transmit(builder->port, builder->path, desc, size, builder->attached);
	return size;
}
