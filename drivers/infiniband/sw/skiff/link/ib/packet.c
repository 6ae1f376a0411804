// SPDX-License-Identifier: GPL-2.0
/* InfiniBand's route headers: from address vectors, into completions, and under the ICRC. */
#include <linux/bitfield.h>

#include "link/ib/packet.h"
#include "link/ib/port.h"
#include "link/packet/icrc.h"

#define GRH_VERSION		GENMASK(31, 28)
#define GRH_TRAFFIC_CLASS	GENMASK(27, 20)
#define GRH_FLOW_LABEL		GENMASK(19, 0)
#define GRH_NEXT_IS_BTH		0x1b

/* struct skiff_link_ops documents this, and all others here that have no kernel-doc. */
int skiff_ib_resolve(struct skiff_port *port, const struct rdma_ah_attr *attr, u64 netns,
		     struct skiff_address *address, struct skiff_cause *why)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(attr);

	/* A LID of zero leads nowhere, but the core makes such AHs while there is no manager. */
	address->dlid = rdma_ah_get_dlid(attr);
	address->sl = rdma_ah_get_sl(attr);
	address->path_bits = rdma_ah_get_path_bits(attr);
	address->global = rdma_ah_get_ah_flags(attr) & IB_AH_GRH;
	if (address->sl > FIELD_MAX(SKIFF_IB_LRH_SL))
		return skiff_refuse(why, -EINVAL, SL, address->sl);
	if (address->global ? !grh->sgid_attr : skiff_ib_is_multicast(address->dlid))
		return skiff_refuse(why, -EINVAL, NO_GRH);
	if (!address->global)
		return 0;

	memcpy(&address->source, grh->sgid_attr->gid.raw, sizeof(address->source));
	memcpy(&address->dest, grh->dgid.raw, sizeof(address->dest));
	address->flow_label = grh->flow_label & GRH_FLOW_LABEL;
	address->traffic_class = grh->traffic_class;
	address->hop_limit = grh->hop_limit;
	return 0;
}

/* @len counts from the BTH to the end of the ICRC. */
static void prefix_set_lengths(struct skiff_ib_prefix *prefix, u32 len)
{
	bool global = skiff_ib_is_global(&prefix->link.lrh);

	prefix->link.lrh.words = cpu_to_be16((skiff_ib_prefix_len(global) + len -
					      sizeof(struct skiff_ib_header)) / 4);
	if (global)
		prefix->grh.paylen = cpu_to_be16(len);
}

/* Mask what switches and routers may change, in place, and return the CRC up to the BTH. */
static u32 prefix_seed(struct skiff_ib_prefix *prefix)
{
	if (!skiff_ib_is_global(&prefix->link.lrh)) {
		prefix->link.lrh.vl_version |= SKIFF_IB_LRH_VL;
		return crc32_le(~0, (u8 *)&prefix->link.lrh, sizeof(prefix->link.lrh));
	}
	prefix->grh.version_tclass_flow |= cpu_to_be32(GRH_TRAFFIC_CLASS | GRH_FLOW_LABEL);
	prefix->grh.hop_limit = 0xff;
	return crc32_le(SKIFF_ICRC_AFTER_LRH, (u8 *)&prefix->grh, sizeof(prefix->grh));
}

/**
 * skiff_ib_source_lid() - the SLID of a path's packets
 * @port: the port
 * @path: a connected one
 *
 * Context: any.
 * Return: the LID.
 */
u16 skiff_ib_source_lid(const struct skiff_port *port, const struct skiff_path *path)
{
	const struct skiff_ib *ib = port->link;
	u16 mask = BIT(READ_ONCE(ib->subnet.lmc)) - 1;

	if (path->address.dlid == be16_to_cpu(IB_LID_PERMISSIVE))
		return path->address.dlid;
	return READ_ONCE(ib->subnet.lid) | (path->address.path_bits & mask);
}

/* Fill in all but the length. */
static void grh_build(struct ib_grh *grh, const struct skiff_address *address,
		      const struct in6_addr *source, const struct in6_addr *dest)
{
	grh->version_tclass_flow = cpu_to_be32(FIELD_PREP(GRH_VERSION, 6) | address->flow_label |
					       FIELD_PREP(GRH_TRAFFIC_CLASS,
							  address->traffic_class));
	grh->next_hdr = GRH_NEXT_IS_BTH;
	grh->hop_limit = address->hop_limit;
	memcpy(&grh->sgid, source, sizeof(grh->sgid));
	memcpy(&grh->dgid, dest, sizeof(grh->dgid));
}

/* What the port would refuse, and subnet management, are left to go the way of packets. */
bool skiff_ib_reverse(struct skiff_port *port, const struct skiff_path *path,
		      struct skiff_address *back)
{
	const struct skiff_address *address = &path->address;
	const struct skiff_ib *ib = port->link;

	if (!skiff_ib_owns_lid(ib, address->dlid) || !skiff_ib_carries_data(ib) ||
	    !path->local_qpn || !path->remote_qpn ||
	    (address->global && !skiff_ib_owns_gid(ib, &address->dest)))
		return false;

	*back = *address;
	swap(back->source, back->dest);
	back->dlid = skiff_ib_source_lid(port, path);
	back->path_bits = address->dlid & (BIT(READ_ONCE(ib->subnet.lmc)) - 1);
	return true;
}

u32 skiff_ib_frame(struct skiff_port *port, const struct skiff_path *path, u32 len, u8 *bytes)
{
	const struct skiff_address *address = &path->address;
	struct skiff_ib_prefix prefix;

	prefix.link = (struct skiff_ib_packet){
		.header = SKIFF_IB_HEADER(PACKET),
		.lrh = {
			.vl_version = path->local_qpn ? 0 : SKIFF_IB_LRH_VL,
			.sl_lnh = FIELD_PREP(SKIFF_IB_LRH_SL, address->sl) |
				  (address->global ? SKIFF_IB_LNH_GRH : SKIFF_IB_LNH_BTH),
			.dlid = cpu_to_be16(address->dlid),
			.slid = cpu_to_be16(skiff_ib_source_lid(port, path)),
		},
	};
	if (address->global)
		grh_build(&prefix.grh, address, &address->source, &address->dest);
	prefix_set_lengths(&prefix, len);
	memcpy(bytes, &prefix, skiff_ib_prefix_len(address->global));
	return prefix_seed(&prefix);
}

/**
 * skiff_ib_prefix_is_valid() - check the route headers (IBA 7.7, 8.3)
 * @prefix: from the network
 * @packet_len: of the datagram, which covers the prefix
 *
 * Context: any.
 * Return: true if they are well formed.
 */
bool skiff_ib_prefix_is_valid(const struct skiff_ib_prefix *prefix, u32 packet_len)
{
	const struct skiff_ib_lrh *lrh = &prefix->link.lrh;

	if (prefix->link.header.version != SKIFF_IB_VERSION ||
	    prefix->link.header.type != SKIFF_IB_PACKET || lrh->vl_version & ~SKIFF_IB_LRH_VL ||
	    be16_to_cpu(lrh->words) * 4 != packet_len - sizeof(struct skiff_ib_header))
		return false;
	if (!skiff_ib_is_global(lrh))
		return (lrh->sl_lnh & SKIFF_IB_LRH_LNH) == SKIFF_IB_LNH_BTH;
	return FIELD_GET(GRH_VERSION, be32_to_cpu(prefix->grh.version_tclass_flow)) == 6 &&
	       prefix->grh.next_hdr == GRH_NEXT_IS_BTH &&
	       be16_to_cpu(prefix->grh.paylen) == packet_len - sizeof(*prefix);
}

/**
 * skiff_ib_prefixes_match() - could two packets be of one train?
 * @a: a valid prefix
 * @b: another
 *
 * Context: any.
 * Return: true if they differ only in their lengths.
 */
bool skiff_ib_prefixes_match(const struct skiff_ib_prefix *a, const struct skiff_ib_prefix *b)
{
	const struct skiff_ib_lrh *lrh = &a->link.lrh, *other = &b->link.lrh;

	if (lrh->vl_version != other->vl_version || lrh->sl_lnh != other->sl_lnh ||
	    lrh->dlid != other->dlid || lrh->slid != other->slid)
		return false;
	return !skiff_ib_is_global(lrh) ||
	       (a->grh.version_tclass_flow == b->grh.version_tclass_flow &&
		a->grh.hop_limit == b->grh.hop_limit &&
		!memcmp(&a->grh.sgid, &b->grh.sgid, sizeof(a->grh.sgid)) &&
		!memcmp(&a->grh.dgid, &b->grh.dgid, sizeof(a->grh.dgid)));
}

/* The route headers of one packet of a received train. */
static void prefix_of_train(const struct sk_buff *skb, u32 len, struct skiff_ib_prefix *prefix)
{
	const struct skiff_ib_cb *cb = skiff_ib_cb(skb);

	prefix->link.lrh = cb->lrh;
	if (skiff_ib_is_global(&cb->lrh) &&
	    skb_copy_bits(skb, cb->grh_offset, &prefix->grh, sizeof(prefix->grh)))
		memset(&prefix->grh, 0, sizeof(prefix->grh));
	prefix_set_lengths(prefix, len);
}

u32 skiff_ib_seed(const struct sk_buff *skb, u32 len, struct skiff_path *path)
{
	struct skiff_ib_prefix prefix;

	prefix_of_train(skb, len, &prefix);
	return prefix_seed(&prefix);
}

bool skiff_ib_from_peer(const struct sk_buff *skb, const struct skiff_address *address)
{
	return be16_to_cpu(skiff_ib_cb(skb)->lrh.slid) == address->dlid;
}

void skiff_ib_sender(const struct sk_buff *skb, struct skiff_address *from)
{
	from->dlid = be16_to_cpu(skiff_ib_cb(skb)->lrh.slid);
}

void skiff_ib_describe(const struct sk_buff *skb, u32 len, bool user, struct ib_wc *wc,
		       union rdma_network_hdr *grh)
{
	const struct skiff_ib_cb *cb = skiff_ib_cb(skb);
	struct skiff_ib_prefix prefix;

	wc->slid = be16_to_cpu(cb->lrh.slid);
	wc->sl = FIELD_GET(SKIFF_IB_LRH_SL, cb->lrh.sl_lnh);
	wc->dlid_path_bits = cb->path_bits;
	if (!skiff_ib_is_global(&cb->lrh))
		return;

	prefix_of_train(skb, len, &prefix);
	grh->ibgrh = prefix.grh;
	wc->wc_flags |= IB_WC_GRH;
}

void skiff_ib_describe_whole(const struct skiff_address *from, u32 len, bool user, struct ib_wc *wc,
			     union rdma_network_hdr *grh)
{
	wc->slid = from->dlid;
	wc->sl = from->sl;
	wc->dlid_path_bits = from->path_bits;
	if (!from->global)
		return;

	grh_build(&grh->ibgrh, from, &from->dest, &from->source);
	grh->ibgrh.paylen = cpu_to_be16(len);
	wc->wc_flags |= IB_WC_GRH;
}

bool skiff_ib_group(const struct sk_buff *skb, union ib_gid *group)
{
	const struct skiff_ib_cb *cb = skiff_ib_cb(skb);

	return skiff_ib_is_multicast(be16_to_cpu(cb->lrh.dlid)) &&
	       !skb_copy_bits(skb, cb->grh_offset + offsetof(struct ib_grh, dgid), group,
			      sizeof(*group));
}
