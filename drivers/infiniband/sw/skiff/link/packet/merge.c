// SPDX-License-Identifier: GPL-2.0
/*
 * Making a train of datagrams that arrived alone.
 *
 * GRO passes over datagrams that have no UDP checksum, as an adapter's have, and
 * many virtual NICs have no GRO. What we merge looks like its work, except that
 * IPv4 IDs always count up.
 */
#include <linux/ip.h>
#include <linux/udp.h>
#include <net/ipv6.h>

#include "link/link.h"
#include "link/packet/merge.h"

/* A checksum that is still to be verified has to stay with its own datagram. */
static bool merge_is_plain(const struct sk_buff *skb)
{
	return skb->len && !skb_is_gso(skb) && !skb_has_frag_list(skb) &&
	       skb_csum_unnecessary(skb);
}

static bool merge_follows_ipv4(const struct iphdr *ip, const struct iphdr *before)
{
	return ip->saddr == before->saddr && ip->daddr == before->daddr &&
	       ntohs(ip->id) == (u16)(ntohs(before->id) + 1) && ip->tos == before->tos &&
	       ip->ttl == before->ttl && ip->frag_off == before->frag_off;
}

static bool merge_follows_ipv6(const struct ipv6hdr *ip, const struct ipv6hdr *before)
{
	return ipv6_addr_equal(&ip->saddr, &before->saddr) &&
	       ipv6_addr_equal(&ip->daddr, &before->daddr) &&
	       ip6_flowinfo(ip) == ip6_flowinfo(before) && ip->hop_limit == before->hop_limit;
}

static bool merge_follows(const struct sk_buff *skb, const struct sk_buff *before)
{
	if (udp_hdr(skb)->source != udp_hdr(before)->source || skb->skb_iif != before->skb_iif ||
	    skb_network_header_len(skb) != skb_network_header_len(before))
		return false;
	return skb->protocol == htons(ETH_P_IP) ? merge_follows_ipv4(ip_hdr(skb), ip_hdr(before)) :
						  merge_follows_ipv6(ipv6_hdr(skb),
								     ipv6_hdr(before));
}

static bool merge_begin(struct skiff_merge *train, struct sk_buff *second)
{
	struct sk_buff *head = train->skb;
	struct skb_shared_info *info = skb_shinfo(head);

	if (!merge_is_plain(head) || skb_cloned(head) || second->len > head->len ||
	    2 * head->len > SKIFF_TRAIN_BYTES)
		return false;

	train->room = min(SKIFF_TRAIN_BYTES / head->len, SKIFF_TRAIN_PACKETS) - 1;
	info->frag_list = second;
	info->gso_type = SKB_GSO_UDP_L4;
	info->gso_size = head->len;
	return true;
}

/**
 * skiff_merge_add() - append a datagram to a train
 * @train: which has its first
 * @skb: the next from the same socket
 *
 * Context: any.
 * Return: true if the train has taken it; false if it does not belong.
 */
bool skiff_merge_add(struct skiff_merge *train, struct sk_buff *skb)
{
	struct sk_buff *head = train->skb, *last = train->last;

	if (!merge_is_plain(skb) || !merge_follows(skb, last))
		return false;

	if (last == head) {
		if (!merge_begin(train, skb))
			return false;
	} else if (train->room && skb->len <= last->len) {
		last->next = skb;
	} else {
		return false;
	}

	/* Only the last may be short. */
	train->room = skb->len == skb_shinfo(head)->gso_size ? train->room - 1 : 0;
	train->last = skb;
	head->len += skb->len;
	head->data_len += skb->len;
	head->truesize += skb->truesize;
	return true;
}
