// SPDX-License-Identifier: GPL-2.0
/*
 * Segments that arrive without having been cut into packets.
 *
 * Such a segment is only lent to its QP, which places the payload before the call returns.
 * So no page is referred to later, and nothing has to wait for a segment in flight. For a
 * QP that is busy or waits for a page, skiff_whole_save() makes a copy that its backlog can
 * hold like a train.
 */
#include "link/packet/skb.h"
#include "link/whole.h"

/* What an skb holds even if its pages are of the smallest size. */
#define MAX_SAVED	((u32)PAGE_SIZE * (MAX_SKB_FRAGS - 1))

/* The head of a saved segment's skb. The payload is in the fragments. */
struct whole_copy {
	struct skiff_whole whole;
	struct skiff_address from;
};

/**
 * skiff_whole_advance() - have done with the first packets of a segment
 * @whole: the segment
 * @psns: fewer than it has
 *
 * Context: any.
 */
void skiff_whole_advance(struct skiff_whole *whole, u32 psns)
{
	u32 len = psns * whole->mtu;

	skiff_segment_skip(&whole->seg, psns, whole->mtu);
	for (; len >= whole->pieces->iov_len; whole->pieces++)
		len -= whole->pieces->iov_len;
	whole->pieces->iov_base += len;
	whole->pieces->iov_len -= len;
}

/**
 * skiff_whole_save() - copy a segment, or the front of a long one, to an skb
 * @whole: the segment
 * @gfp: for the copy
 *
 * Context: bottom halves off.
 * Return: an skb for skiff_whole_load(), whose cb counts its packets; or NULL.
 */
struct sk_buff *skiff_whole_save(const struct skiff_whole *whole, gfp_t gfp)
{
	struct sk_buff *skb = skiff_scratch_skb(sizeof(struct whole_copy), gfp);
	struct whole_copy *copy;
	u32 len;

	if (!skb)
		return NULL;

	copy = (struct whole_copy *)skb->head;
	*copy = (struct whole_copy) { *whole, *whole->from };
	copy->whole.from = &copy->from;
	copy->whole.source = NULL;
	if (whole->seg.header.payload_len > MAX_SAVED)
		skiff_segment_truncate(&copy->whole.seg, MAX_SAVED / whole->mtu, whole->mtu);
	len = copy->whole.seg.header.payload_len;
	*skiff_skb_cb(skb) = (struct skiff_skb_cb) {
		.end = copy->whole.seg.psns,
		.stride = 1,
		.whole = true,
	};

	for (const struct kvec *piece = whole->pieces; skb->len < len; piece++) {
		/* As with DMA, the ULP may be changing the bytes. */
		if (!data_race(skiff_scratch_append(skb, piece->iov_base,
						    min(piece->iov_len, len - skb->len), gfp))) {
			kfree_skb_reason(skb, SKB_DROP_REASON_NOMEM);
			return NULL;
		}
	}
	return skb;
}

/**
 * skiff_whole_load() - find what is left of a saved segment
 * @skb: from skiff_whole_save()
 * @pieces: room for the payload's
 *
 * Context: any.
 * Return: the segment, which lives in @skb.
 */
struct skiff_whole *skiff_whole_load(struct sk_buff *skb, struct kvec pieces[MAX_SKB_FRAGS])
{
	struct skiff_whole *whole = &((struct whole_copy *)skb->head)->whole;
	u32 len = whole->seg.header.payload_len;
	struct skiff_reader reader;

	skiff_reader_init(&reader, skb);
	skiff_reader_skip(&reader, skb->len - len);
	skiff_reader_take(&reader, len, pieces, MAX_SKB_FRAGS);
	whole->pieces = pieces;
	return whole;
}
