// SPDX-License-Identifier: GPL-2.0
/*
 * From segments to the records of a stream, and back.
 *
 * A record is one segment. It has no pad and no ICRC (Documentation/tcp.rst):
 *
 *	| prefix | BTH | other headers | payload |
 *
 * The framer gathers records in a train, which is an skb of fragments that the link feeds to
 * its socket. Large payloads that come with a ubuf_info are attached, and others copied.
 *
 * The deframer passes on as many packets' worth of a record as has arrived, so a long one is
 * placed piece by piece, and its last piece completes it. Between two calls it keeps less
 * than one packet, whatever the peer sends.
 */
#include <linux/net.h>

#include "base/bulk.h"
#include "base/compat.h"
#include "link/packet/skb.h"
#include "link/tcp/record.h"

#define PREFIX0_MTU_SHIFT	GENMASK(31, 28)
#define PREFIX0_LENGTH		GENMASK(27, 8)
#define PREFIX0_TRAFFIC_CLASS	GENMASK(7, 0)
#define PREFIX1_RESERVED	GENMASK(31, 28)
#define PREFIX1_FLOW_LABEL	GENMASK(27, 8)
#define PREFIX1_HOP_LIMIT	GENMASK(7, 0)

#define MIN_MTU			256
#define MAX_HEAD		(SKIFF_RECORD_PREFIX + SKIFF_MAX_HEADERS)

/* The longest train. Its copies fill no more than the fragments of one skb. */
#define MAX_TRAIN_BYTES		(SKIFF_MAX_RECORD_PAYLOAD + SZ_4K)

/* A segment's copy may begin at the end of one scratch page, and fill three more. */
#define FRAGS_PER_RECORD	4

/**
 * skiff_framer_open() - start a train
 * @framer: which has none
 * @max_bytes: how long the train may be, though one packet always fits
 * @txq: what to charge it to; NULL for none
 * @gfp: for its memory
 * @datagram: as in struct skiff_tx_desc
 *
 * Return: false if there is no memory.
 */
bool skiff_framer_open(struct skiff_framer *framer, u32 max_bytes, struct skiff_txq *txq, gfp_t gfp,
		       bool datagram)
{
	*framer = (struct skiff_framer) {
		.desc = {
			.skb = skiff_scratch_skb(0, gfp),
			.txq = txq,
			.datagram = datagram,
			.gfp = gfp,
		},
		.room = min(max_bytes, MAX_TRAIN_BYTES),
	};
	return framer->desc.skb;
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_framer_open);

/**
 * skiff_framer_fit() - how much of a segment the open train takes
 * @framer: which has an open train
 * @seg: whose payload is not looked at
 * @mtu: the path MTU
 *
 * Return: a number of PSNs; 0 if the segment needs a new train, which takes at least one.
 */
u32 skiff_framer_fit(const struct skiff_framer *framer, const struct skiff_segment *seg, u32 mtu)
{
	const struct sk_buff *skb = framer->desc.skb;
	int room = min_t(int, framer->room - skb->len - MAX_HEAD, SKIFF_MAX_RECORD_PAYLOAD);

	if (skb_shinfo(skb)->nr_frags > MAX_SKB_FRAGS - FRAGS_PER_RECORD ||
	    framer->desc.packets > S16_MAX)
		return 0;
	if ((int)min(seg->header.payload_len, INT_MAX) <= room)
		return seg->psns;
	return max_t(int, room / (int)mtu, !skb->len);
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_framer_fit);

/* Append @len bytes for the caller to fill in; or return NULL. */
static __always_inline u8 *framer_put(struct skiff_framer *framer, u32 len)
{
	struct sk_buff *skb = framer->desc.skb;
	struct bio_vec room __uninitialized;
	u8 *at;

	if (unlikely(skb_shinfo(skb)->nr_frags == MAX_SKB_FRAGS))
		return NULL;
	at = skiff_scratch_get(len, &room, framer->desc.gfp);
	if (likely(at)) {
		skiff_skb_append_page(skb, room.bv_page, room.bv_offset, len);
		skb_len_add(skb, len);
	}
	return at;
}

/* Append a record's head, and room for the first @len bytes of its payload, which is returned. */
static __always_inline u8 *framer_put_head(struct skiff_framer *framer,
					   const struct skiff_header *header, u32 mtu,
					   const struct skiff_address *address, u32 len)
{
	u32 head_len = SKIFF_RECORD_PREFIX + skiff_header_len(header);
	u8 *at = framer_put(framer, head_len + len);

	if (unlikely(!at))
		return NULL;

	put_unaligned_be32(FIELD_PREP(PREFIX0_MTU_SHIFT, __ffs(mtu)) |
			   FIELD_PREP(PREFIX0_LENGTH, header->payload_len) | address->traffic_class,
			   at);
	put_unaligned_be32(FIELD_PREP(PREFIX1_FLOW_LABEL, address->flow_label) | address->hop_limit,
			   at + sizeof(u32));
	skiff_header_write(header, at + SKIFF_RECORD_PREFIX);
	return at + head_len;
}

static bool framer_copy(struct skiff_framer *framer, const struct skiff_segment *seg, u32 mtu,
			const struct skiff_address *address)
{
	const struct kvec *piece = seg->payload;
	u32 left = seg->header.payload_len, step = left ? min(left, piece->iov_len) : 0;
	u8 *at = framer_put_head(framer, &seg->header, mtu, address, step);

	while (at && left) {
		/* As with DMA, the ULP may be changing the bytes. */
		kcsan_disable_current();
		skiff_bulk_copy(at, piece++->iov_base, step);
		kcsan_enable_current();
		left -= step;
		if (left) {
			step = min(left, piece->iov_len);
			at = framer_put(framer, step);
		}
	}
	return at;
}

/* This takes as many packets as there are fragments for, and fails if that is none. */
static bool framer_attach(struct skiff_framer *framer, struct skiff_segment *seg, u32 mtu,
			  const struct skiff_address *address, struct ubuf_info *ubuf)
{
	struct sk_buff *skb = framer->desc.skb;
	u32 frags = MAX_SKB_FRAGS - skb_shinfo(skb)->nr_frags - 1, len = 0, step;
	const struct kvec *piece;

	for (piece = seg->payload; len < seg->header.payload_len && frags--; piece++) {
		if (!sendpage_ok(virt_to_page(piece->iov_base)))
			return false;
		len += piece->iov_len;
	}
	if (len < seg->header.payload_len) {
		if (len < mtu)
			return false;
		skiff_segment_truncate(seg, len / mtu, mtu);
	}
	if (!framer_put_head(framer, &seg->header, mtu, address, 0))
		return false;

	for (piece = seg->payload, len = seg->header.payload_len; len; piece++, len -= step) {
		step = min(len, piece->iov_len);
		skiff_skb_append_page(skb, virt_to_page(piece->iov_base),
				      offset_in_page(piece->iov_base), step);
	}
	skb_len_add(skb, seg->header.payload_len);
	skb_zcopy_set(skb, ubuf, NULL);
	framer->attached += seg->header.payload_len;
	return true;
}

/**
 * skiff_framer_add() - append a segment's record to the open train
 * @framer: which has an open train
 * @seg: no longer than fits, in pieces of at most a page. It is cut short if memory or
 *	fragments run out.
 * @mtu: the path MTU
 * @address: its destination
 * @ubuf: lets the payload's pages be attached, and tracks them; NULL to have it copied
 *
 * Return: false if there is no memory even for one packet.
 */
bool skiff_framer_add(struct skiff_framer *framer, struct skiff_segment *seg, u32 mtu,
		      const struct skiff_address *address, struct ubuf_info *ubuf)
{
	struct sk_buff *skb = framer->desc.skb;
	u32 before = skb->len;

	if (!ubuf || !framer_attach(framer, seg, mtu, address, ubuf)) {
		while (unlikely(!framer_copy(framer, seg, mtu, address))) {
			/* This fails only for a clone. */
			WARN_ON_ONCE(pskb_trim(skb, before));
			if (seg->psns == 1)
				return false;
			skiff_segment_truncate(seg, seg->psns / 2, mtu);
		}
	}
	framer->desc.packets += seg->psns;
	framer->bytes += skiff_segment_bytes(seg);
	return true;
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_framer_add);

/**
 * skiff_framer_send() - hand the open train to the link
 * @framer: which has an open train, perhaps an empty one
 * @port: the sender's
 * @path: likewise
 *
 * Return: its size.
 */
struct skiff_train_size skiff_framer_send(struct skiff_framer *framer, struct skiff_port *port,
					  struct skiff_path *path)
{
	struct skiff_train_size size = {
		framer->desc.packets, framer->bytes, framer->desc.skb->truesize
	};

	skiff_train_transmit(port, path, &framer->desc, size, framer->attached);
	return size;
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_framer_send);

/* Begin the record that has this prefix and these headers. Returns false if it is malformed. */
static bool deframer_parse(struct skiff_deframer *deframer, const u8 *head, u32 header_len)
{
	u32 word0 = get_unaligned_be32(head), word1 = get_unaligned_be32(head + sizeof(u32));
	u32 shift = FIELD_GET(PREFIX0_MTU_SHIFT, word0), len = FIELD_GET(PREFIX0_LENGTH, word0);
	struct skiff_segment *seg = &deframer->rest;
	u32 traits, mtu = 1U << shift;

	/* The BTH's pad count is that of the last packet, which the length implies. */
	if (word1 & PREFIX1_RESERVED || mtu < MIN_MTU || mtu > SKIFF_MAX_MTU ||
	    len > SKIFF_MAX_RECORD_PAYLOAD ||
	    !skiff_header_parse(&seg->header, head + SKIFF_RECORD_PREFIX,
				header_len + ALIGN(len % 4, 4) + SKIFF_ICRC_LEN) ||
	    seg->header.payload_len != len % 4)
		return false;

	traits = skiff_segment_traits(seg);
	if (len && !(traits & SKIFF_PAYLOAD))
		return false;
	if (len > mtu && (!(traits & (SKIFF_SEND | SKIFF_WRITE | SKIFF_READ_RESPONSE)) ||
			  traits & SKIFF_DETH || (!(traits & SKIFF_LAST) && len & (mtu - 1))))
		return false;

	seg->header.payload_len = len;
	seg->psns = skiff_psn_count(len, shift);
	deframer->mtu = mtu;
	deframer->from.traffic_class = FIELD_GET(PREFIX0_TRAFFIC_CLASS, word0);
	deframer->from.flow_label = FIELD_GET(PREFIX1_FLOW_LABEL, word1);
	deframer->from.hop_limit = FIELD_GET(PREFIX1_HOP_LIMIT, word1);
	return true;
}

/* Returns the length of the head that it has taken; 0 if that is not all there; or -EPROTO. */
static int deframer_take_head(struct skiff_deframer *deframer, const struct kvec *piece, u32 len)
{
	u8 head[MAX_HEAD] __uninitialized;
	u32 header_len;

	if (len < SKIFF_RECORD_PREFIX + SKIFF_BTH_LEN)
		return 0;

	/* The bytes may be in a local sender's pages, so each is read once. */
	if (likely(piece->iov_len >= sizeof(head)))
		memcpy(head, piece->iov_base, sizeof(head));
	else
		skiff_kvec_gather(head, piece, min_t(u32, len, sizeof(head)));
	header_len = skiff_opcodes[head[SKIFF_RECORD_PREFIX]].header_len;
	if (len < SKIFF_RECORD_PREFIX + header_len)
		return 0;
	if (unlikely(!deframer_parse(deframer, head, header_len)))
		return -EPROTO;
	return SKIFF_RECORD_PREFIX + header_len;
}

/* Find the piece that has the byte at *@offset, which is made an offset into that. */
static __always_inline struct kvec *deframer_seek(struct kvec *piece, u32 *offset)
{
	for (; *offset >= piece->iov_len; piece++)
		*offset -= piece->iov_len;
	return piece;
}

/**
 * skiff_deframe() - take the next bytes of a stream, and pass up what segments they make
 * @deframer: the stream's
 * @port: where it leads
 * @pieces: the bytes, from the second entry on. None is empty, and all entries are changed.
 * @len: their sum; not 0
 *
 * Context: bottom halves off, under RCU. The port's end_batch call must follow.
 * Return: false if the stream is malformed, and has to end.
 */
bool skiff_deframe(struct skiff_deframer *deframer, struct skiff_port *port, struct kvec *pieces,
		   u32 len)
{
	struct skiff_segment *rest = &deframer->rest;
	struct skiff_whole whole __uninitialized;
	struct kvec *next, after;
	int step;

	*pieces = (struct kvec) { deframer->keep, deframer->kept };
	pieces += !deframer->kept;
	for (len += deframer->kept; len; pieces = next, *pieces = after) {
		u32 offset, psns = 0;

		if (!rest->psns) {
			step = deframer_take_head(deframer, pieces, len);
			if (unlikely(step < 0))
				return false;
			if (step && !rest->header.payload_len)
				psns = 1;
		} else if (len >= rest->header.payload_len) {
			step = rest->header.payload_len;
			psns = rest->psns;
		} else {
			psns = len / deframer->mtu;
			step = psns * deframer->mtu;
		}
		if (!step)
			break;

		/* Whoever takes the segment may change its pieces, so look past it first. */
		len -= step;
		offset = len ? step : 0;
		next = deframer_seek(pieces, &offset);
		after = (struct kvec) { next->iov_base + offset, next->iov_len - offset };
		if (!psns)
			continue;

		whole = (struct skiff_whole) { *rest, pieces, deframer->mtu, &deframer->from };
		if (psns < rest->psns) {
			skiff_segment_truncate(&whole.seg, psns, deframer->mtu);
			skiff_segment_skip(rest, psns, deframer->mtu);
		} else {
			rest->psns = 0;
		}
		skiff_whole_receive(port, &whole);
	}

	/* The first of these pieces may be in the buffer itself. */
	for (deframer->kept = 0; deframer->kept < len; deframer->kept += pieces++->iov_len)
		memmove(deframer->keep + deframer->kept, pieces->iov_base, pieces->iov_len);
	return true;
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_deframe);
