/* SPDX-License-Identifier: GPL-2.0 */
/* Making a train of datagrams that arrived alone. */
#ifndef SKIFF_LINK_PACKET_MERGE_H
#define SKIFF_LINK_PACKET_MERGE_H

#include <linux/skbuff.h>

/**
 * struct skiff_merge - a train that may yet grow
 * @skb: all of it
 * @last: its last datagram, which is @skb itself at first
 * @room: how many more it may take; not set while @last is @skb
 */
struct skiff_merge {
	struct sk_buff *skb;
	struct sk_buff *last;
	u32 room;
};

bool skiff_merge_add(struct skiff_merge *train, struct sk_buff *skb);

#endif /* SKIFF_LINK_PACKET_MERGE_H */
