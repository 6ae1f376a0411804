// SPDX-License-Identifier: GPL-2.0
/*
 * Checksum and large-send offload for IPoIB's datagrams (RFC 4391), which IPoIB asks for
 * only with IPv4. A large send spares the stack and IPoIB their work for each TCP segment.
 *
 * The wire is as it is without them: each datagram has its finished checksums. A receiver
 * leaves those to the stack, as checking them here would cost the same.
 */
#include <linux/if_ether.h>
#include <net/ip.h>
#include <net/tcp.h>

#include "transport/offload.h"

/* An EtherType, and two bytes that are reserved. */
#define IPOIB_HEADER_LEN	4

/* The TCP or UDP header of a datagram that has room for it, and is no fragment; else NULL. */
static void *offload_transport(const u8 *datagram, u32 len)
{
	const struct iphdr *ip = (const struct iphdr *)(datagram + IPOIB_HEADER_LEN);
	u32 offset;

	if (len < IPOIB_HEADER_LEN + sizeof(*ip) || *(const __be16 *)datagram != htons(ETH_P_IP) ||
	    ip->ihl < sizeof(*ip) / 4 || ip_is_fragment(ip))
		return NULL;

	offset = IPOIB_HEADER_LEN + 4 * ip->ihl;
	if (ip->protocol == IPPROTO_TCP ? len < offset + sizeof(struct tcphdr) :
	    ip->protocol != IPPROTO_UDP || len < offset + sizeof(struct udphdr))
		return NULL;
	return (void *)datagram + offset;
}

/* Make the large send's headers those of its segment number @index. */
static void offload_segment(const struct skiff_send_wqe *wqe, u32 index, struct iphdr *ip,
			    struct tcphdr *tcp, u32 len)
{
	ip->tot_len = htons(len - IPOIB_HEADER_LEN);
	be16_add_cpu(&ip->id, index);
	be32_add_cpu(&tcp->seq, index * wqe->ud.mss);
	if (index)
		tcp->cwr = 0;
	if (wqe->first_psn + index + 1 != wqe->end_psn) {
		tcp->fin = 0;
		tcp->psh = 0;
	}
}

static void offload_checksums(struct iphdr *ip, void *transport, u32 len)
{
	bool tcp = ip->protocol == IPPROTO_TCP;
	__sum16 *check = tcp ? &((struct tcphdr *)transport)->check :
			       &((struct udphdr *)transport)->check;

	ip_send_check(ip);
	*check = 0;
	*check = csum_tcpudp_magic(ip->saddr, ip->daddr, len, ip->protocol,
				   csum_partial(transport, len, 0));
	if (!tcp && !*check)
		*check = CSUM_MANGLED_0;
}

/**
 * skiff_offload() - make one datagram of a WQE that asks for an offload
 * @turn: the turn
 * @wqe: whose datagrams fit the port's MTU. One that is not TCP or UDP is left as it is.
 * @index: which of them
 * @payload: the WQE's. It is made to point to the datagram, which lasts until that is sent.
 *
 * Context: the QP's owner.
 * Return: the datagram's length, -EAGAIN for a missing page, or -EFAULT.
 */
int skiff_offload(struct skiff_turn *turn, const struct skiff_send_wqe *wqe, u32 index,
		  struct skiff_payload *payload)
{
	bool large = wqe->opcode == IB_WR_LSO;
	u32 head = large ? wqe->ud.header_len : 0, len = wqe->length;
	struct iphdr *ip;
	void *transport;
	u8 *datagram;

	payload->offset = large ? index * wqe->ud.mss : 0;
	if (large)
		len = min_t(u32, len - payload->offset, wqe->ud.mss);
	datagram = skiff_output_gather(turn, payload, len, head);
	if (IS_ERR(datagram))
		return PTR_ERR(datagram);

	if (large)
		memcpy(datagram, wqe->ud.header, head);
	len += head;
	payload->data = datagram;
	payload->offset = 0;

	ip = (struct iphdr *)(datagram + IPOIB_HEADER_LEN);
	transport = offload_transport(datagram, len);
	if (transport && large && ip->protocol == IPPROTO_TCP)
		offload_segment(wqe, index, ip, transport, len);
	if (transport)
		offload_checksums(ip, transport, datagram + len - (u8 *)transport);
	return len;
}
