/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_IB_PACKET_H
#define SKIFF_IB_PACKET_H

#include <uapi/rdma/skiff_ib.h>

#include "link/link.h"

/* What precedes the BTH. The GRH is there only if the LRH says so. */
struct skiff_ib_prefix {
	struct skiff_ib_packet link;
	struct ib_grh grh;
} __packed __aligned(4);

/**
 * struct skiff_ib_cb - what we keep about a received train
 * @lrh: that of its first packet. The others' differ in their length at most.
 * @grh_offset: where that packet's GRH is in the skb, if it has one
 * @path_bits: what the DLID adds to the port's base LID
 */
struct skiff_ib_cb {
	struct skiff_ib_lrh lrh;
	u32 grh_offset;
	u8 path_bits;
};

static inline struct skiff_ib_cb *skiff_ib_cb(const struct sk_buff *skb)
{
	BUILD_BUG_ON(sizeof(struct skiff_ib_cb) > sizeof_field(struct skiff_skb_cb, link));
	return (struct skiff_ib_cb *)skiff_skb_cb(skb)->link;
}

static inline bool skiff_ib_is_global(const struct skiff_ib_lrh *lrh)
{
	return (lrh->sl_lnh & SKIFF_IB_LRH_LNH) == SKIFF_IB_LNH_GRH;
}

/* Subnet management has virtual lane 15 to itself. */
static inline bool skiff_ib_is_management(const struct skiff_ib_lrh *lrh)
{
	return (lrh->vl_version & SKIFF_IB_LRH_VL) == SKIFF_IB_LRH_VL;
}

static inline u32 skiff_ib_prefix_len(bool global)
{
	return global ? sizeof(struct skiff_ib_prefix) : sizeof(struct skiff_ib_packet);
}

bool skiff_ib_prefix_is_valid(const struct skiff_ib_prefix *prefix, u32 packet_len);
bool skiff_ib_prefixes_match(const struct skiff_ib_prefix *a, const struct skiff_ib_prefix *b);
u16 skiff_ib_source_lid(const struct skiff_port *port, const struct skiff_path *path);

/* For struct skiff_link_ops. */
int skiff_ib_resolve(struct skiff_port *port, const struct rdma_ah_attr *attr, u64 netns,
		     struct skiff_address *address, struct skiff_cause *why);
bool skiff_ib_reverse(struct skiff_port *port, const struct skiff_path *path,
		      struct skiff_address *back);
u32 skiff_ib_frame(struct skiff_port *port, const struct skiff_path *path, u32 len, u8 *bytes);
u32 skiff_ib_seed(const struct sk_buff *skb, u32 len, struct skiff_path *path);
bool skiff_ib_from_peer(const struct sk_buff *skb, const struct skiff_address *address);
void skiff_ib_sender(const struct sk_buff *skb, struct skiff_address *from);
void skiff_ib_describe(const struct sk_buff *skb, u32 len, bool user, struct ib_wc *wc,
		       union rdma_network_hdr *grh);
void skiff_ib_describe_whole(const struct skiff_address *from, u32 len, bool user, struct ib_wc *wc,
			     union rdma_network_hdr *grh);
bool skiff_ib_group(const struct sk_buff *skb, union ib_gid *group);

#endif /* SKIFF_IB_PACKET_H */
