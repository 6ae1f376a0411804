/* SPDX-License-Identifier: GPL-2.0 */
/* Segments that arrive without having been cut into packets. */
#ifndef SKIFF_LINK_WHOLE_H
#define SKIFF_LINK_WHOLE_H

#include "link/link.h"
#include "wire/segment.h"

struct skiff_cursor;

/**
 * struct skiff_whole - a whole segment on its way in
 * @seg: narrowed to what has not been dealt with
 * @pieces: its payload, of which the first piece is not empty. They are changed too.
 * @mtu: the sender's path MTU
 * @from: the way back to the sender, with the traffic class, flow label and hop limit that it used
 * @source: if the payload is in an MR of this device, what holds that MR's lock; else NULL
 */
struct skiff_whole {
	struct skiff_segment seg;
	struct kvec *pieces;
	u32 mtu;
	const struct skiff_address *from;
	struct skiff_cursor *source;
};

/* Count a whole segment as the packets that it stands for, and pass it up. */
static inline void skiff_whole_receive(struct skiff_port *port, struct skiff_whole *whole)
{
	skiff_count_add(port, SKIFF_RX_PACKETS, whole->seg.psns);
	skiff_count_add(port, SKIFF_RX_BYTES, skiff_segment_bytes(&whole->seg));
	port->calls->receive_whole(port, whole);
}

void skiff_whole_advance(struct skiff_whole *whole, u32 psns);
struct sk_buff *skiff_whole_save(const struct skiff_whole *whole, gfp_t gfp);
struct skiff_whole *skiff_whole_load(struct sk_buff *skb, struct kvec pieces[MAX_SKB_FRAGS]);

#endif /* SKIFF_LINK_WHOLE_H */
