// SPDX-License-Identifier: GPL-2.0
/* The RoCEv2 link: the BTH follows the UDP header, and GIDs are IP addresses. */
#include <linux/if_arp.h>
#include <linux/if_vlan.h>
#include <linux/rtnetlink.h>
#include <net/addrconf.h>
#include <net/inet_ecn.h>
#include <net/l3mdev.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_mad.h>

#include "link/packet/icrc.h"
#include "link/packet/verifier.h"
#include "link/roce/roce.h"

/* What adapters report in the SL of a user's receive completion, and UCX relies on. */
#define PACKET_TYPE_IPV6	1
#define PACKET_TYPE_IPV4	2

/* Of a received train: the interface of the GID that it came to. */
struct roce_skb_cb {
	int ifindex;
};

static struct roce_skb_cb *roce_skb_cb(const struct sk_buff *skb)
{
	return (struct roce_skb_cb *)skiff_skb_cb(skb)->link;
}

static bool roce_is_ipv4(const struct sk_buff *skb)
{
	return skb->protocol == htons(ETH_P_IP);
}

static void roce_get_dest(const struct sk_buff *skb, struct in6_addr *dest)
{
	if (roce_is_ipv4(skb))
		ipv6_addr_set_v4mapped(ip_hdr(skb)->daddr, dest);
	else
		*dest = ipv6_hdr(skb)->daddr;
}

/* The headers that one packet of a train had on the wire, but for ID and checksums. */
static void roce_get_headers(const struct sk_buff *skb, u32 len, union skiff_flow_headers *headers)
{
	__be16 udp_len = htons(sizeof(struct udphdr) + len);

	if (roce_is_ipv4(skb)) {
		memcpy(&headers->v4, ip_hdr(skb), sizeof(headers->v4));
		headers->v4.ip.tot_len = htons(sizeof(headers->v4) + len);
		headers->v4.udp.len = udp_len;
	} else {
		memcpy(&headers->v6, ipv6_hdr(skb), sizeof(headers->v6));
		headers->v6.ip.payload_len = udp_len;
		headers->v6.udp.len = udp_len;
	}
}

static u32 roce_headers_seed(union skiff_flow_headers *headers, bool ipv4)
{
	return ipv4 ? skiff_icrc_seed_ipv4(&headers->v4.ip) : skiff_icrc_seed_ipv6(&headers->v6.ip);
}

static u32 roce_received_seed(const struct sk_buff *skb, u32 len)
{
	union skiff_flow_headers headers;

	roce_get_headers(skb, len, &headers);
	return roce_headers_seed(&headers, roce_is_ipv4(skb));
}

/* What the ICRC covers and a peer may still vary, besides lengths and the ID. It is never 0. */
static u64 roce_seed_key(const struct sk_buff *skb)
{
	return BIT_ULL(32) | (__force u32)udp_hdr(skb)->source << 16 |
	       (roce_is_ipv4(skb) ? (__force u16)ip_hdr(skb)->frag_off : 0);
}

static u32 roce_seed(const struct sk_buff *skb, u32 len, struct skiff_path *path)
{
	if (!path)
		return roce_received_seed(skb, len);

	if (unlikely(path->seeds.received_key != roce_seed_key(skb))) {
		path->seeds.received_key = roce_seed_key(skb);
		path->seeds.received = roce_received_seed(skb, 0);
	}
	return skiff_icrc_resize(path->seeds.received, roce_is_ipv4(skb), len);
}

static bool roce_from_peer(const struct sk_buff *skb, const struct skiff_address *address)
{
	/* Containers and VRFs on one link may use the same addresses. */
	if (skiff_skb_cb(skb)->netns != address->netns ||
	    roce_skb_cb(skb)->ifindex != address->ifindex)
		return false;

	if (roce_is_ipv4(skb))
		return ipv6_addr_v4mapped(&address->dest) &&
		       ip_hdr(skb)->saddr == address->dest.s6_addr32[3] &&
		       ip_hdr(skb)->daddr == address->source.s6_addr32[3];

	return ipv6_addr_equal(&ipv6_hdr(skb)->saddr, &address->dest) &&
	       ipv6_addr_equal(&ipv6_hdr(skb)->daddr, &address->source);
}

static void roce_sender(const struct sk_buff *skb, struct skiff_address *from)
{
	if (roce_is_ipv4(skb))
		ipv6_addr_set_v4mapped(ip_hdr(skb)->saddr, &from->dest);
	else
		from->dest = ipv6_hdr(skb)->saddr;
}

/* struct skiff_link_ops documents this, and all others here that have no kernel-doc. */
bool skiff_roce_serves(struct skiff_port *port, u64 netns, u64 user_netns)
{
	const struct skiff_roce *roce = port->link;

	return skiff_gid_table_serves(&roce->gids, netns, user_netns);
}

static const struct skiff_gid *roce_find_gid(u64 netns, struct in6_addr *dest, int ifindex)
{
	return rdma_is_multicast_addr(dest) ? skiff_gid_by_interface(netns, ifindex) :
					      skiff_gid_by_address(netns, dest, ifindex);
}

/* ECT(1) would promise L4S's response to marks, and CE is for routers to set. */
static u8 roce_tos(u8 traffic_class)
{
	return traffic_class & INET_ECN_ECT_1 ? (traffic_class & ~INET_ECN_MASK) | INET_ECN_ECT_0 :
						traffic_class;
}

/* Describe a datagram that has these headers, and came to that GID's namespace and interface. */
static void roce_describe_headers(union skiff_flow_headers *headers, struct in6_addr dest,
				  u64 netns, int ifindex, bool user, struct ib_wc *wc,
				  union rdma_network_hdr *grh)
{
	bool ipv4 = headers->v4.ip.version == 4;
	const struct skiff_gid *gid;

	if (ipv4) {
		ip_send_check(&headers->v4.ip);
		grh->roce4grh = headers->v4.ip;
	} else {
		memcpy(&grh->ibgrh, &headers->v6.ip, sizeof(grh->ibgrh));
	}

	wc->wc_flags |= IB_WC_GRH;
	if (user) {
		wc->sl = ipv4 ? PACKET_TYPE_IPV4 : PACKET_TYPE_IPV6;
		return;
	}

	/* The core finds the GID that a request came to by its address and VLAN. */
	gid = roce_find_gid(netns, &dest, ifindex);
	wc->wc_flags |= IB_WC_WITH_NETWORK_HDR_TYPE;
	wc->network_hdr_type = ipv4 ? RDMA_NETWORK_IPV4 : RDMA_NETWORK_IPV6;
	wc->vlan_id = gid ? skiff_gid_vlan(gid) : SKIFF_NO_VLAN;
	if (wc->vlan_id != SKIFF_NO_VLAN)
		wc->wc_flags |= IB_WC_WITH_VLAN;
}

static void roce_describe(const struct sk_buff *skb, u32 len, bool user, struct ib_wc *wc,
			  union rdma_network_hdr *grh)
{
	union skiff_flow_headers headers;
	struct in6_addr dest;

	roce_get_dest(skb, &dest);
	roce_get_headers(skb, len, &headers);
	if (roce_is_ipv4(skb))
		headers.v4.ip.id = htons(skiff_skb_cb(skb)->ip_id);
	roce_describe_headers(&headers, dest, skiff_skb_cb(skb)->netns, roce_skb_cb(skb)->ifindex,
			      user, wc, grh);
}

void skiff_roce_describe_whole(const struct skiff_address *from, u32 len, bool user,
			       struct ib_wc *wc, union rdma_network_hdr *grh)
{
	union skiff_flow_headers headers;
	struct skiff_flow flow = {
		.source = from->dest,
		.dest = from->source,
		.label = from->flow_label,
		.tos = roce_tos(from->traffic_class),
		.ttl = from->hop_limit,
	};

	skiff_flow_headers(&flow, len, &headers);
	roce_describe_headers(&headers, flow.dest, from->netns, from->ifindex, user, wc, grh);
}

bool skiff_roce_reverse(struct skiff_port *port, const struct skiff_path *path,
			struct skiff_address *back)
{
	const struct skiff_address *address = &path->address;
	const struct skiff_gid *source, *gid;

	gid = skiff_gid_by_address(address->netns, &address->dest, address->ifindex);
	if (!gid || gid->port != port)
		return false;

	source = skiff_gid_of_source(port, address);
	if (!source || (source->ndev != gid->ndev && l3mdev_master_ifindex_rcu(source->ndev) !=
						     l3mdev_master_ifindex_rcu(gid->ndev)))
		return false;

	*back = *address;
	swap(back->source, back->dest);
	back->ifindex = gid->ifindex;
	return true;
}

static bool roce_group(const struct sk_buff *skb, union ib_gid *group)
{
	struct in6_addr dest;

	roce_get_dest(skb, &dest);
	memcpy(group, &dest, sizeof(*group));
	return rdma_is_multicast_addr(&dest);
}

static void roce_receive(struct net *net, struct sk_buff *skb, int ifindex)
{
	bool ipv4 = roce_is_ipv4(skb);
	const struct skiff_gid *gid;
	struct in6_addr dest;
	u8 tos;

	roce_get_dest(skb, &dest);
	gid = roce_find_gid(net->net_cookie, &dest, ifindex);
	if (unlikely(!gid || skiff_port_is_stream(gid->port)))
		return skiff_udp_refuse(net, skb);

	if (gid->ifindex != ifindex && !skiff_nic_accepts(gid->ndev, &dest, ifindex))
		return skiff_udp_refuse_interface(gid->port, skb);

	/* RoCEv2 allows neither IPv4 options nor IPv6 extension headers. */
	if (unlikely(!skb->len || skb_network_header_len(skb) !=
				  (ipv4 ? sizeof(struct iphdr) : sizeof(struct ipv6hdr)))) {
		skiff_drop(gid->port, SKIFF_RX_MALFORMED, 1);
		kfree_skb_reason(skb, SKB_DROP_REASON_IP_INHDR);
		return;
	}

	tos = ipv4 ? ip_hdr(skb)->tos : ipv6_get_dsfield(ipv6_hdr(skb));
	*skiff_skb_cb(skb) = (struct skiff_skb_cb) {
		.end = skb->len,
		.stride = skiff_udp_stride(skb),
		.ip_id = ipv4 ? ntohs(ip_hdr(skb)->id) : 0,
		.covers_ip_id = ipv4,
		.congested = INET_ECN_is_ce(tos),
		.netns = gid->netns,
	};
	roce_skb_cb(skb)->ifindex = gid->ifindex;
	if (unlikely(rdma_is_multicast_addr(&dest)))
		skiff_count_add(gid->port, SKIFF_RX_MULTICAST,
				DIV_ROUND_UP(skb->len, skiff_skb_cb(skb)->stride));
	skiff_train_receive(gid->port, skb);
}

int skiff_roce_resolve(struct skiff_port *port, const struct rdma_ah_attr *attr, u64 netns,
		       struct skiff_address *address, struct skiff_cause *why)
{
	const struct ib_global_route *grh = rdma_ah_read_grh(attr);
	struct skiff_roce *roce = port->link;
	struct net_device *ndev;

	if (!(rdma_ah_get_ah_flags(attr) & IB_AH_GRH) || !grh->sgid_attr)
		return skiff_refuse(why, -EINVAL, NO_GRH);

	memcpy(&address->source, grh->sgid_attr->gid.raw, sizeof(address->source));
	memcpy(&address->dest, grh->dgid.raw, sizeof(address->dest));
	if (ipv6_addr_v4mapped(&address->source) != ipv6_addr_v4mapped(&address->dest))
		return skiff_refuse(why, -EINVAL, GID_FAMILIES);
	if (!ipv6_addr_v4mapped(&address->dest) && !skiff_roce_has_ipv6(roce))
		return skiff_refuse(why, -EAFNOSUPPORT, NO_IPV6);

	guard(rcu)();
	ndev = rcu_dereference(grh->sgid_attr->ndev);
	if (!ndev)
		return skiff_refuse(why, -ENODEV, GID_GONE, grh->sgid_attr->index);
	address->netns = dev_net(ndev)->net_cookie;
	if (!skiff_gid_table_serves(&roce->gids, address->netns, netns))
		return skiff_refuse(why, -EADDRNOTAVAIL, GID_FOREIGN, grh->sgid_attr->index);

	address->ifindex = ndev->ifindex;
	address->flow_label = grh->flow_label & IB_GRH_FLOWLABEL_MASK;
	address->traffic_class = grh->traffic_class;
	address->sl = rdma_ah_get_sl(attr);
	address->priority = skiff_priority_choose(ndev, address->sl, grh->traffic_class);
	address->hop_limit = grh->hop_limit ?: IPDEFTTL;
	address->global = true;
	return 0;
}

static int roce_prepare(struct skiff_port *port, const struct skiff_address *address)
{
	struct skiff_roce *roce = port->link;

	return skiff_priority_prepare(&roce->priority, address->priority);
}

static int roce_join(struct skiff_port *port, const union ib_gid *group)
{
	const struct in6_addr *address = (const struct in6_addr *)group->raw;
	struct skiff_roce *roce = port->link;
	int err;

	if (!ipv6_addr_v4mapped(address) && !skiff_roce_has_ipv6(roce))
		return -EAFNOSUPPORT;

	rtnl_lock();
	err = skiff_groups_join(&roce->groups, address);
	rtnl_unlock();
	return err;
}

static void roce_leave(struct skiff_port *port, const union ib_gid *group)
{
	struct skiff_roce *roce = port->link;

	rtnl_lock();
	skiff_groups_leave(&roce->groups, (const struct in6_addr *)group->raw);
	rtnl_unlock();
}

static void roce_connect(struct skiff_port *port, struct skiff_path *path)
{
	const struct skiff_address *address = &path->address;
	const struct skiff_roce *roce = port->link;
	union skiff_flow_headers headers;

	path->flow = (struct skiff_flow) {
		.source = address->source,
		.dest = address->dest,
		.label = address->flow_label,
		.source_port = htons(rdma_get_udp_sport(address->flow_label, path->local_qpn,
							path->remote_qpn)),
		.dest_port = htons(ROCE_V2_UDP_DPORT),
		.tos = roce_tos(address->traffic_class),
		.priority = address->priority,
		.ttl = address->hop_limit,
		.route.ifindex = address->ifindex,
	};
	/* A container's namespace is left to roce_transmit(). */
	if (likely(address->netns == roce->nic.net->net_cookie))
		path->flow.route.net = roce->nic.net;
	/* Cache the route now: the first packet may be sent to free memory. */
	skiff_flow_room(&path->flow);
	path->prefix_len = 0;
	path->covers_ip_id = skiff_flow_is_ipv4(&path->flow);

	skiff_flow_headers(&path->flow, 0, &headers);
	path->seeds.sent = roce_headers_seed(&headers, path->covers_ip_id);
	path->seeds.received_key = 0;
}

static void roce_disconnect(struct skiff_port *port, struct skiff_path *path)
{
	const struct skiff_roce *roce = port->link;
	struct skiff_route *route = &path->flow.route;

	skiff_route_release(route);
	if (unlikely(route->net && route->net != roce->nic.net)) {
		put_net(route->net);
		route->net = NULL;
	}
}

static u32 roce_frame(struct skiff_port *port, const struct skiff_path *path, u32 len, u8 *prefix)
{
	return skiff_icrc_resize(path->seeds.sent, path->covers_ip_id, len);
}

/*
 * A route must not outlive its namespace, and the link does outlive a container's.
 * So a path holds a reference to that, as a socket does. QP 1 belongs to no
 * container and would never let go, so it keeps neither route nor reference.
 */
static void roce_transmit_for_container(struct skiff_port *port, struct skiff_path *path,
					const struct skiff_tx_desc *train, bool checksum)
{
	const struct skiff_address *address = &path->address;
	const struct skiff_gid *gid;

	if (!path->flow.route.net) {
		gid = skiff_gid_by_address(address->netns, &address->source, address->ifindex);
		if (gid)
			path->flow.route.net = maybe_get_net(gid->net);
	}
	skiff_flow_send(port, &path->flow, train, checksum);
	if (path->local_qpn == 1)
		roce_disconnect(port, path);
}

static void roce_transmit(struct skiff_port *port, struct skiff_path *path,
			  const struct skiff_tx_desc *train)
{
	const struct skiff_roce *roce = port->link;
	bool checksum = READ_ONCE(roce->checksum);

	if (unlikely(rdma_is_multicast_addr(&path->flow.dest)))
		skiff_count_add(port, SKIFF_TX_MULTICAST, train->packets);
	if (likely(path->flow.route.net == roce->nic.net))
		skiff_flow_send(port, &path->flow, train, checksum);
	else
		roce_transmit_for_container(port, path, train, checksum);
}

/* From the MAC address, unless there is none, or the NIC shares its lower device's (ipvlan). */
static __be64 roce_node_guid(const struct net_device *ndev)
{
	u8 mac[ETH_ALEN];
	__be64 guid;

	if (ndev->addr_len == ETH_ALEN && !is_zero_ether_addr(ndev->dev_addr) &&
	    !(ndev->dev_id && ndev->rtnl_link_ops))
		memcpy(mac, ndev->dev_addr, ETH_ALEN);
	else
		eth_random_addr(mac);
	addrconf_addr_eui48((u8 *)&guid, mac);
	return guid;
}

static void roce_nic_leaving(struct skiff_nic *nic)
{
	skiff_priority_stop(&container_of(nic, struct skiff_roce, nic)->priority);
}

static void roce_nic_restacked(struct skiff_nic *nic, struct net_device *leaving)
{
	struct skiff_groups *groups = &container_of(nic, struct skiff_roce, nic)->groups;

	if (leaving)
		skiff_groups_forget(groups, leaving);
	else
		skiff_groups_restacked(groups);
}

/**
 * skiff_roce_attach() - make a port that has IP addresses for GIDs, all but its GID table
 * @port: whose link becomes a struct skiff_roce
 * @ndev: the NIC
 *
 * Context: process; takes RTNL.
 * Return: 0, or a negative errno.
 */
int skiff_roce_attach(struct skiff_port *port, struct net_device *ndev)
{
	struct skiff_roce *roce;
	int err;

	if (is_vlan_dev(ndev)) {
		netdev_err(ndev, "add the skiff link to this VLAN's NIC: it serves all its VLANs\n");
		return -EINVAL;
	}

	roce = kzalloc(sizeof(*roce), GFP_KERNEL);
	if (!roce)
		return -ENOMEM;

	roce->nic.port = port;
	roce->nic.changed = skiff_roce_nic_changed;
	roce->nic.leaving = roce_nic_leaving;
	roce->nic.restacked = roce_nic_restacked;
	skiff_groups_init(&roce->groups, &roce->nic);
	skiff_priority_init(&roce->priority, &roce->nic);
	port->link = roce;
	port->down = true;
	port->pkey_count = 1;
	port->pkeys[0] = IB_DEFAULT_PKEY_FULL;
	port->ibdev.node_guid = roce_node_guid(ndev);

	err = skiff_nic_attach(&roce->nic, ndev);
	if (err)
		kfree(roce);
	else
		port->txqs.home = roce->nic.net->net_cookie;
	return err;
}

/**
 * skiff_roce_detach() - undo skiff_roce_attach()
 * @roce: which is freed. Its GID table was never opened, or is closed.
 *
 * Context: process; takes RTNL.
 */
void skiff_roce_detach(struct skiff_roce *roce)
{
	if (roce->udp)
		skiff_udp_put(roce->udp);
	skiff_nic_detach(&roce->nic);
	skiff_groups_exit(&roce->groups);
	kfree(roce);
}

void skiff_roce_close(struct skiff_port *port)
{
	struct skiff_roce *roce = port->link;

	/* The core has deleted our GIDs. Wait for the packets that found one. */
	synchronize_net();
	skiff_priority_stop(&roce->priority);
	skiff_gid_table_close(&roce->gids);
	skiff_roce_detach(roce);
}

static void *roce_open_sockets(const struct skiff_gid *gid)
{
	return skiff_udp_get_lazy(gid->net, gid->ifindex, ROCE_V2_UDP_DPORT, roce_receive);
}

static void roce_close_sockets(void *udp)
{
	skiff_udp_put_lazy(udp);
}

static const struct skiff_gid_ops roce_gid_ops = {
	.open = roce_open_sockets,
	.close = roce_close_sockets,
};

static int roce_open(struct skiff_port *port, struct net_device *ndev)
{
	int err = skiff_roce_attach(port, ndev);
	struct skiff_roce *roce = port->link;
	struct skiff_udp *udp;

	if (err)
		return err;

	roce->checksum = true;
	port->headroom = SKIFF_FLOW_HEADROOM;
	port->train_packets = SKIFF_TRAIN_PACKETS;
	port->train_bytes = SKIFF_TRAIN_BYTES;
	udp = skiff_udp_get(roce->nic.net, ndev->ifindex, ROCE_V2_UDP_DPORT, roce_receive);
	roce->udp = IS_ERR(udp) ? NULL : udp;
	err = PTR_ERR_OR_ZERO(udp) ?: skiff_gid_table_open(&roce->gids, &roce->nic, &roce_gid_ops);
	if (err)
		skiff_roce_detach(roce);
	return err;
}

static struct lock_class_key groups_class;

const struct skiff_link_ops skiff_roce_ops = {
	.name = "skiff",
	.device_ops = &skiff_roce_device_ops,
	.open = roce_open,
	.close = skiff_roce_close,
	.resolve = skiff_roce_resolve,
	.prepare = roce_prepare,
	.join = roce_join,
	.leave = roce_leave,
	.groups_class = &groups_class,
	.connect = roce_connect,
	.disconnect = roce_disconnect,
	.reverse = skiff_roce_reverse,
	.frame = roce_frame,
	.transmit = roce_transmit,
	.seed = roce_seed,
	.from_peer = roce_from_peer,
	.sender = roce_sender,
	.serves = skiff_roce_serves,
	.describe = roce_describe,
	.describe_whole = skiff_roce_describe_whole,
	.group = roce_group,
};
