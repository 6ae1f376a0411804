/* SPDX-License-Identifier: GPL-2.0 */
/* From a received train to checked packets. */
#ifndef SKIFF_TRANSPORT_RX_H
#define SKIFF_TRANSPORT_RX_H

#include "transport/run.h"
#include "wire/header.h"

/**
 * struct skiff_packet - a received packet whose ICRC is right
 * @header: its headers. On a connected QP the PSN is widened.
 * @traits: its opcode's
 * @count: 1, unless this stands for as many middle packets that were expected
 *	next. The payload and its length are then of them all.
 * @payload: pieces that begin with its payload, and are never written
 */
struct skiff_packet {
	struct skiff_header header;
	u32 traits;
	u32 count;
	const struct kvec *payload;
};

static inline u32 skiff_rx_packets(const struct sk_buff *skb)
{
	const struct skiff_arrival *arrival = skiff_arrival(skb);

	return DIV_ROUND_UP(arrival->end - arrival->offset, arrival->stride);
}

/* Make a train start @packets later. */
static inline void skiff_rx_narrow(struct sk_buff *skb, u32 packets)
{
	struct skiff_arrival *arrival = skiff_arrival(skb);

	arrival->offset = min(arrival->offset + packets * arrival->stride, arrival->end);
	arrival->ip_id += packets;
}

bool skiff_rx_train(struct skiff_run *run, struct sk_buff *skb);

#endif /* SKIFF_TRANSPORT_RX_H */
