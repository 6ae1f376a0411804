/* SPDX-License-Identifier: GPL-2.0 */
/* From received trains to segments whose ICRCs are right. */
#ifndef SKIFF_LINK_PACKET_VERIFIER_H
#define SKIFF_LINK_PACKET_VERIFIER_H

#include "link/link.h"
#include "link/packet/skb.h"
#include "wire/segment.h"

/* More pieces than a NIC or the stack makes of one packet. */
#define SKIFF_VERIFIER_PIECES	32

/* A walk through one train. All calls need bottom halves off and RCU. */
struct skiff_verifier {
	/* private: */
	struct skiff_segment segment;
	struct skiff_port *port;
	struct skiff_path *path;
	struct sk_buff *skb;
	struct skiff_reader reader;	/* stands after the segment */
	u32 seed_len;			/* the packet length that seed is for */
	u32 seed;
	u8 id_rule;			/* what gave the IPv4 ID of the latest right ICRC */
	u8 bth[SKIFF_BTH_LEN];		/* of the segment's last packet */
	u32 count;			/* of pieces */
	struct kvec pieces[SKIFF_VERIFIER_PIECES];
};

/* What is left of a received train. */
static inline u32 skiff_train_bytes(const struct sk_buff *skb)
{
	return skiff_skb_cb(skb)->end - skiff_skb_cb(skb)->offset;
}

static inline u32 skiff_train_packets(const struct sk_buff *skb)
{
	return DIV_ROUND_UP(skiff_train_bytes(skb), skiff_skb_cb(skb)->stride);
}

static inline bool skiff_train_is_ce(const struct sk_buff *skb)
{
	return skiff_skb_cb(skb)->congested;
}

void skiff_train_receive(struct skiff_port *port, struct sk_buff *skb);
void skiff_train_drop(struct skiff_port *port, struct sk_buff *skb, enum skiff_counter reason);

struct skiff_segment *skiff_verifier_first(struct skiff_verifier *verifier, struct skiff_port *port,
					   struct skiff_path *path, struct sk_buff *skb);
struct skiff_segment *skiff_verifier_next(struct skiff_verifier *verifier);
void skiff_verifier_extend(struct skiff_verifier *verifier, u32 max_psns);

#endif /* SKIFF_LINK_PACKET_VERIFIER_H */
