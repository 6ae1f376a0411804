/* SPDX-License-Identifier: GPL-2.0 */
/* From segments to packets with an ICRC, in GSO skbs. */
#ifndef SKIFF_LINK_PACKET_BUILDER_H
#define SKIFF_LINK_PACKET_BUILDER_H

#include "link/link.h"
#include "wire/segment.h"

/* One sender's open train. All calls need bottom halves off and RCU. */
struct skiff_builder {
	/* private: */
	struct skiff_tx_desc desc;	/* its skb is NULL if no train is open */
	struct skiff_port *port;
	struct skiff_path *path;
	u32 next_psn;			/* the only PSN that may join the train */
	u32 room;			/* the bytes that may join it */
	u32 attached;			/* the payload that is in an MR's pages */
	u32 frame_len;			/* the packet length that seed and prefix are for */
	u32 seed;
	u8 prefix[SKIFF_MAX_PREFIX];
};

/* What a train came to. */
struct skiff_train_size {
	u32 packets;
	u32 bytes;
	u32 truesize;
};

/* Count a train, which may be empty, and give it to the link. @desc is left without an skb. */
static inline void skiff_train_transmit(struct skiff_port *port, struct skiff_path *path,
					struct skiff_tx_desc *desc, struct skiff_train_size size,
					u32 attached_bytes)
{
	if (likely(size.packets)) {
		skiff_count(port, SKIFF_TX_TRAINS);
		skiff_count_add(port, SKIFF_TX_PACKETS, size.packets);
		skiff_count_add(port, SKIFF_TX_BYTES, size.bytes);
		if (attached_bytes)
			skiff_count_add(port, SKIFF_TX_ATTACHED_BYTES, attached_bytes);
		port->ops->transmit(port, path, desc);
	} else {
		consume_skb(desc->skb);
	}
	desc->skb = NULL;
}

static inline void skiff_builder_init(struct skiff_builder *builder, struct skiff_port *port,
				      struct skiff_path *path, gfp_t gfp, bool datagram)
{
	builder->desc.skb = NULL;
	builder->desc.gfp = gfp;
	builder->desc.datagram = datagram;
	builder->port = port;
	builder->path = path;
}

static inline bool skiff_builder_is_open(const struct skiff_builder *builder)
{
	return builder->desc.skb;
}

/* The size of a segment's first packet. */
static __always_inline u32 skiff_builder_size(const struct skiff_builder *builder,
					      const struct skiff_segment *seg, u32 mtu)
{
	u32 opcode = seg->header.opcode, len = ALIGN(seg->header.payload_len, 4);

	if (seg->psns > 1) {
		opcode = skiff_opcodes[opcode].without_last;
		len = mtu;
	}
	return builder->path->prefix_len + skiff_opcodes[opcode].header_len + len + SKIFF_ICRC_LEN;
}

/* Only the middle packets of a message are alike. */
static __always_inline u32 skiff_builder_alike(const struct skiff_builder *builder,
					       const struct skiff_segment *seg, u32 size)
{
	u32 traits = skiff_segment_traits(seg);

	if (seg->psns == 1 || traits & SKIFF_FIRST || size < builder->desc.stride)
		return 1;
	return min(seg->psns - !!(traits & SKIFF_LAST), builder->room / size);
}

/**
 * skiff_builder_fit() - how much of a segment the open train takes in one go
 * @builder: which has an open train
 * @seg: whose payload is not looked at
 * @mtu: the path MTU
 *
 * Return: a number of PSNs; 0 if the segment needs a new train.
 */
static inline u32 skiff_builder_fit(const struct skiff_builder *builder,
				    const struct skiff_segment *seg, u32 mtu)
{
	u32 size = skiff_builder_size(builder, seg, mtu);

	if (seg->header.psn != builder->next_psn || size > builder->desc.stride ||
	    size > builder->room)
		return 0;
	return skiff_builder_alike(builder, seg, size);
}

extern unsigned int skiff_attach_min;

/* Is it worth passing a ubuf_info to skiff_builder_add(), for packets with this payload? */
static inline bool skiff_builder_would_attach(u32 packet_payload)
{
	return packet_payload >= READ_ONCE(skiff_attach_min);
}

u32 skiff_builder_open(struct skiff_builder *builder, const struct skiff_segment *seg, u32 mtu,
		       u32 max_bytes, struct skiff_txq *txq);
u32 skiff_builder_add(struct skiff_builder *builder, struct skiff_segment *seg,
		      struct ubuf_info *ubuf);
void skiff_builder_corrupt(struct skiff_builder *builder);
struct skiff_train_size skiff_builder_send(struct skiff_builder *builder);

#endif /* SKIFF_LINK_PACKET_BUILDER_H */
