/* SPDX-License-Identifier: GPL-2.0 */
/* From segments to the records of a stream, and back. */
#ifndef SKIFF_LINK_TCP_RECORD_H
#define SKIFF_LINK_TCP_RECORD_H

#include "link/packet/builder.h"
#include "link/whole.h"

#define SKIFF_RECORD_PREFIX		8
#define SKIFF_MAX_RECORD_PAYLOAD	SZ_256K

/* One sender's open train of records. All calls need bottom halves off and RCU. */
struct skiff_framer {
	/* private: */
	struct skiff_tx_desc desc;	/* its skb is NULL if no train is open */
	int room;			/* the bytes that may join it */
	u32 bytes;			/* of the packets that it stands for */
	u32 attached;			/* the payload that is in an MR's pages */
};

static inline void skiff_framer_init(struct skiff_framer *framer)
{
	framer->desc.skb = NULL;
}

static inline bool skiff_framer_is_open(const struct skiff_framer *framer)
{
	return framer->desc.skb;
}

/* TCP needs an skb for each ubuf_info, so attaching pays only for several pages. */
static inline bool skiff_framer_would_attach(u32 payload_len)
{
	return skiff_builder_would_attach(payload_len / 4);
}

bool skiff_framer_open(struct skiff_framer *framer, u32 max_bytes, struct skiff_txq *txq, gfp_t gfp,
		       bool datagram);
u32 skiff_framer_fit(const struct skiff_framer *framer, const struct skiff_segment *seg, u32 mtu);
bool skiff_framer_add(struct skiff_framer *framer, struct skiff_segment *seg, u32 mtu,
		      const struct skiff_address *address, struct ubuf_info *ubuf);
struct skiff_train_size skiff_framer_send(struct skiff_framer *framer, struct skiff_port *port,
					  struct skiff_path *path);

/* Where a stream stands between two stretches of its bytes. */
struct skiff_deframer {
	/* private: */
	struct skiff_address from;
	struct skiff_segment rest;	/* of the record that has begun; of no PSNs if none has */
	u32 mtu;
	u32 kept;
	u8 keep[SKIFF_MAX_MTU];		/* the start of a header, or of one packet's payload */
};

static inline void skiff_deframer_init(struct skiff_deframer *deframer,
				       const struct skiff_address *from)
{
	deframer->from = *from;
	deframer->rest.psns = 0;
	deframer->kept = 0;
}

bool skiff_deframe(struct skiff_deframer *deframer, struct skiff_port *port, struct kvec *pieces,
		   u32 len);

#endif /* SKIFF_LINK_TCP_RECORD_H */
