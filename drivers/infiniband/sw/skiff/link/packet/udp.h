/* SPDX-License-Identifier: GPL-2.0 */
/* The sockets that receive on one UDP port in one network namespace. */
#ifndef SKIFF_LINK_PACKET_UDP_H
#define SKIFF_LINK_PACKET_UDP_H

#include <linux/skbuff.h>

struct skiff_port;
struct skiff_udp;

/*
 * Takes one datagram, or a train of them, with bottom halves off and under RCU.
 * skb->data is the UDP payload, the IP and UDP headers are in the linear part,
 * and skb->dev is NULL. The UDP checksum may not have been verified. @ifindex
 * is the interface that it came in through.
 */
typedef void skiff_udp_receive_t(struct net *net, struct sk_buff *skb, int ifindex);

struct skiff_udp *skiff_udp_get(struct net *net, int ifindex, u16 port,
				skiff_udp_receive_t *receive);
void skiff_udp_put(struct skiff_udp *udp);
struct skiff_udp *skiff_udp_get_lazy(struct net *net, int ifindex, u16 port,
				     skiff_udp_receive_t *receive);
void skiff_udp_put_lazy(struct skiff_udp *udp);
void skiff_udp_flush(void);
void skiff_udp_exit(void);
void skiff_udp_vrf_changed(struct net_device *ndev);
bool skiff_udp_has_ipv6(const struct skiff_udp *udp);
void skiff_udp_refuse(struct net *net, struct sk_buff *skb);
void skiff_udp_refuse_interface(struct skiff_port *port, struct sk_buff *skb);

/* The size of each datagram but the last in a received skb. */
static inline u32 skiff_udp_stride(const struct sk_buff *skb)
{
	return skb_shinfo(skb)->gso_size ?: skb->len;
}

#endif /* SKIFF_LINK_PACKET_UDP_H */
