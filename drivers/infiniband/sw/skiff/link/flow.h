/* SPDX-License-Identifier: GPL-2.0 */
/* Sending trains on a UDP flow. */
#ifndef SKIFF_LINK_FLOW_H
#define SKIFF_LINK_FLOW_H

#include <linux/netdevice.h>
#include <linux/udp.h>
#include <net/ipv6.h>

#include "link/link.h"

#define SKIFF_FLOW_HEADROOM	(LL_MAX_HEADER + sizeof(struct ipv6hdr) + sizeof(struct udphdr))

/* An IP header with no options, and the UDP header that follows it. */
union skiff_flow_headers {
	struct {
		struct iphdr ip;
		struct udphdr udp;
	} v4;
	struct {
		struct ipv6hdr ip;
		struct udphdr udp;
	} v6;
};

static inline bool skiff_flow_is_ipv4(const struct skiff_flow *flow)
{
	return ipv6_addr_v4mapped(&flow->dest);
}

void skiff_flow_headers(const struct skiff_flow *flow, u32 len, union skiff_flow_headers *headers);
void skiff_flow_send(struct skiff_port *port, struct skiff_flow *flow,
		     const struct skiff_departure *train, bool checksum);
u32 skiff_flow_room(struct skiff_flow *flow);

#endif /* SKIFF_LINK_FLOW_H */
