/* SPDX-License-Identifier: GPL-2.0 */
/* What the transport and a link exchange. */
#ifndef SKIFF_WIRE_SEGMENT_H
#define SKIFF_WIRE_SEGMENT_H

#include <linux/uio.h>

#include "wire/header.h"

/**
 * struct skiff_segment - one message, or a stretch of one
 * @header: as if it were one large packet. The opcode says whether it begins or ends its
 *	message, the PSN is the first, and the payload length is of all of it.
 * @psns: how many packets of the path MTU it stands for
 * @payload: pieces that hold at least the payload, and are never written. Those of an
 *	MR are each within a page. The RDMA core's virtual DMA rules out HIGHMEM, so
 *	pages, skb heads and inline data can all be named by address.
 */
struct skiff_segment {
	struct skiff_header header;
	u32 psns;
	const struct kvec *payload;
};

static inline u32 skiff_segment_traits(const struct skiff_segment *seg)
{
	return skiff_traits(&seg->header);
}

/* Keep only the first @psns packets, which must be fewer than it has. */
static inline void skiff_segment_truncate(struct skiff_segment *seg, u32 psns, u32 mtu)
{
	seg->header.opcode = skiff_opcodes[seg->header.opcode].without_last;
	seg->header.payload_len = psns * mtu;
	seg->header.solicited = false;
	seg->header.ack_request = false;
	seg->psns = psns;
}

/* Leave out the first @psns packets, which must be fewer than it has. The payload is not moved. */
static inline void skiff_segment_skip(struct skiff_segment *seg, u32 psns, u32 mtu)
{
	seg->header.opcode = skiff_opcodes[seg->header.opcode].without_first;
	seg->header.psn += psns;
	seg->header.payload_len -= psns * mtu;
	seg->psns -= psns;
}

/* The size of the packets that it stands for, each from its BTH to the end of its ICRC. */
static inline u32 skiff_segment_bytes(const struct skiff_segment *seg)
{
	const struct skiff_opcode *op = &skiff_opcodes[seg->header.opcode], *front;
	u32 bytes = ALIGN(seg->header.payload_len, 4) + seg->psns * SKIFF_ICRC_LEN;

	if (seg->psns == 1)
		return bytes + op->header_len;

	front = &skiff_opcodes[op->without_last];
	return bytes + front->header_len + skiff_opcodes[op->without_first].header_len +
	       (seg->psns - 2) * skiff_opcodes[front->without_first].header_len;
}

#endif /* SKIFF_WIRE_SEGMENT_H */
