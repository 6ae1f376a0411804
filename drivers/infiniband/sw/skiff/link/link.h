/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The boundary between the transport and a link.
 *
 * The transport sends and receives segments (wire/segment.h). link/packet/ cuts them
 * into packets with an ICRC, and checks and joins those that arrive. Below it, both
 * directions move trains. A train is a GSO skb that holds packets back to back, all of
 * one size except that the last may be shorter:
 *
 *	| prefix | BTH | other headers | payload | pad | ICRC | prefix | BTH ...
 *
 * The prefix is the link's own header (RoCE has none), and the packets of one
 * train share their source, destination and prefix length. The ICRC also covers
 * what the link puts in front, so the link supplies the value that the CRC has on
 * reaching the BTH.
 *
 * Two ways leave a segment whole (link/whole.h). Within a port it goes straight to the
 * other QP. On a stream, a train holds records in place of packets (link/tcp/record.h).
 */
#ifndef SKIFF_LINK_LINK_H
#define SKIFF_LINK_LINK_H

#include <linux/in6.h>
#include <linux/skbuff.h>
#include <rdma/ib_verbs.h>

#include "base/limits.h"
#include "diag/rules.h"
#include "link/packet/flow.h"
#include "link/txq.h"

#define SKIFF_MAX_PREFIX	64
#define SKIFF_MAX_PKEYS		64
#define SKIFF_NO_VLAN		0xffff

/* What GRO merges at most, and what fits a 64 KiB frame with all its headers. */
#define SKIFF_TRAIN_PACKETS	64
#define SKIFF_TRAIN_BYTES	65400

struct skiff_port;
struct skiff_whole;

/* An address vector as plain data, which is copied and compared bytewise. @netns is a cookie. */
struct skiff_address {
	struct in6_addr source;
	struct in6_addr dest;
	u64 netns;
	int ifindex;
	u32 flow_label;
	u16 dlid;
	u8 sl;
	u8 path_bits;
	u8 traffic_class;
	u8 hop_limit;
	bool global;
	s8 priority;	/* RoCE's skb->priority */
};

/* Do two addresses of one port lead to the same place? A LID says it all, if there is one. */
static inline bool skiff_address_same_peer(const struct skiff_address *a,
					   const struct skiff_address *b)
{
	if (a->dlid || b->dlid)
		return a->dlid == b->dlid;
	return a->netns == b->netns && a->ifindex == b->ifindex &&
	       ipv6_addr_equal(&a->dest, &b->dest) && ipv6_addr_equal(&a->source, &b->source);
}

/**
 * struct skiff_path - the way from one QP to one destination
 * @address: set by the transport
 * @local_qpn: set by the transport
 * @remote_qpn: set by the transport
 * @txq: set by the transport
 * @local: set by the transport: the destination was this port when the path was connected
 * @flow: the link's
 * @stream_offset: set by the link: where in its stream the path's latest train ends; or 0
 * @seeds: the link's: what it remembers of the CRC up to the BTH, in each direction
 * @prefix_len: set by the link: the bytes in front of each BTH
 * @covers_ip_id: set by the link: the ICRC covers an IPv4 ID
 *
 * Only the context that owns the QP touches its path.
 */
struct skiff_path {
	struct skiff_address address;
	u32 local_qpn;
	u32 remote_qpn;
	struct skiff_txq *txq;
	bool local;
	struct skiff_flow flow;
	u64 stream_offset;
	struct {
		u32 sent;
		u32 received;
		u64 received_key;
	} seeds;
	u8 prefix_len;
	bool covers_ip_id;
};

/**
 * struct skiff_tx_desc - a train on its way out
 * @skb: the packets, all in fragments, behind the port's headroom
 * @stride: the size of each packet but the last, prefix and ICRC included
 * @packets: how many there are
 * @ip_id: the IPv4 ID that the first one's ICRC assumes; the others count up
 * @txq: what the link charges the skb to, and any that it makes of it; NULL for none
 * @datagram: its sender has other destinations, and must not wait for this one's neighbour
 * @gfp: for any memory that the link needs to send it
 */
struct skiff_tx_desc {
	struct sk_buff *skb;
	u16 stride;
	u16 packets;
	u16 ip_id;
	struct skiff_txq *txq;
	bool datagram;
	gfp_t gfp;
};

/**
 * struct skiff_skb_cb - a received train, described in its skb->cb
 * @offset: where in the skb its first packet starts
 * @end: where its last packet ends
 * @stride: the size of each packet but the last, prefix and ICRC included
 * @ip_id: the IPv4 ID of the packet at @offset, if @covers_ip_id
 * @prefix_len: the bytes in front of each BTH
 * @covers_ip_id: the ICRC covers an IPv4 ID
 * @congested: a router marked the train
 * @whole: it holds no packets, but the copy of a whole segment
 * @netns: the cookie of the namespace that it came to, if the link has any
 * @link: the link's own
 *
 * A train may be cloned, and each clone narrowed to whole packets.
 */
struct skiff_skb_cb {
	u32 offset;
	u32 end;
	u16 stride;
	u16 ip_id;
	u8 prefix_len;
	bool covers_ip_id;
	bool congested;
	bool whole;
	u64 netns;
	u8 link[24] __aligned(8);
};

static inline struct skiff_skb_cb *skiff_skb_cb(const struct sk_buff *skb)
{
	BUILD_BUG_ON(sizeof(struct skiff_skb_cb) > sizeof(skb->cb));
	return (struct skiff_skb_cb *)skb->cb;
}

/* What a stream knows of bytes that it was given. */
enum skiff_fate {
	SKIFF_IN_TRANSIT,	/* some is on its way, and the stream is moving */
	SKIFF_DELIVERED,
	SKIFF_MAYBE_LOST,	/* the stream has broken lately, or has long stood still */
};

/**
 * struct skiff_link_ops - one kind of link
 * @name: its type, for "rdma link add"
 * @stream: it is a reliable stream of records
 * @device_ops: the port's own verbs: query_port, get_port_immutable and so on
 * @open: attach to a NIC and fill in the port, before the device is registered
 * @close: undo @open, after it is unregistered. No callback follows the return.
 * @resolve: check an address vector and fill in a zeroed address; cannot sleep.
 *	@netns is the cookie of the user's network namespace, or 0 for the kernel.
 *	@why is set if it fails.
 * @prepare: set up what sending to a resolved address needs; may sleep, and may be NULL.
 *	It is left out for a kernel ULP's address handle that is made in atomic context.
 * @join: start receiving a multicast group; NULL if the link has none
 * @leave: undo @join
 * @groups_class: lockdep's class for the lock that those two run under. One link
 *	takes RTNL in them, and IPoIB holds RTNL as it calls the other's.
 * @connect: complete a path whose address and QP numbers are set
 * @disconnect: release what a connected path holds
 * @reverse: if the path leads to this very port, fill in the address that leads back
 * @fate: for a stream only: of what the path had sent when its stream_offset was @offset
 * @recall: for a stream only: let go of the path's pages within a second, at any price
 * @frame: write the prefix of a packet that has @len bytes from its BTH to the
 *	end of its ICRC, and return the CRC up to its BTH, for IPv4 ID 0
 * @transmit: send a train, or drop and count it
 * @seed: like @frame's result, for a received packet whose headers are well formed.
 *	Its path is NULL unless @from_peer has matched the train to it.
 * @from_peer: did this train come from that address, and go to its source?
 * @sender: set where a train came from, as the destination of a zeroed address
 * @serves: may a datagram QP that was made in @user_netns receive what came to @netns?
 * @describe: for a datagram of @len bytes, set the completion's addressing
 *	fields and, if it sets IB_WC_GRH, fill in the zeroed @grh
 * @describe_whole: likewise, for a whole segment to which @from is the way back
 * @group: the multicast group to which a train was sent; false if to none
 *
 * @connect and those after it run with bottom halves off, under RCU. A stream has no
 * packets, and so no @frame, @seed, @from_peer, @sender, @describe or @group.
 */
struct skiff_link_ops {
	const char *name;
	bool stream;
	const struct ib_device_ops *device_ops;

	int (*open)(struct skiff_port *port, struct net_device *ndev);
	void (*close)(struct skiff_port *port);
	int (*resolve)(struct skiff_port *port, const struct rdma_ah_attr *attr, u64 netns,
		       struct skiff_address *address, struct skiff_cause *why);
	int (*prepare)(struct skiff_port *port, const struct skiff_address *address);
	int (*join)(struct skiff_port *port, const union ib_gid *group);
	void (*leave)(struct skiff_port *port, const union ib_gid *group);
	struct lock_class_key *groups_class;

	void (*connect)(struct skiff_port *port, struct skiff_path *path);
	void (*disconnect)(struct skiff_port *port, struct skiff_path *path);
	bool (*reverse)(struct skiff_port *port, const struct skiff_path *path,
			struct skiff_address *back);
	enum skiff_fate (*fate)(struct skiff_port *port, const struct skiff_path *path, u64 offset);
	void (*recall)(struct skiff_port *port, const struct skiff_path *path);
	u32 (*frame)(struct skiff_port *port, const struct skiff_path *path, u32 len, u8 *prefix);
	void (*transmit)(struct skiff_port *port, struct skiff_path *path,
			 const struct skiff_tx_desc *train);

	u32 (*seed)(const struct sk_buff *skb, u32 len, struct skiff_path *path);
	bool (*from_peer)(const struct sk_buff *skb, const struct skiff_address *address);
	void (*sender)(const struct sk_buff *skb, struct skiff_address *from);
	bool (*serves)(struct skiff_port *port, u64 netns, u64 user_netns);
	void (*describe)(const struct sk_buff *skb, u32 len, bool user, struct ib_wc *wc,
			 union rdma_network_hdr *grh);
	void (*describe_whole)(const struct skiff_address *from, u32 len, bool user,
			       struct ib_wc *wc, union rdma_network_hdr *grh);
	bool (*group)(const struct sk_buff *skb, union ib_gid *group);
};

/**
 * struct skiff_link_calls - all that a link may ask of the layers above
 * @receive: take a train whose packets all name one QP; bottom halves off, under RCU
 * @receive_multicast: likewise, for a group
 * @receive_whole: likewise, for a whole segment, which lasts only for the call
 * @end_batch: follows a batch of those, before bottom halves are on again or the link
 *	enters the network stack. A sender within the port leaves it to the end of its turn.
 * @event: report a port event; any context, and ignored unless registered
 * @remove: unregister the device soon; any context, any number of times
 */
struct skiff_link_calls {
	void (*receive)(struct skiff_port *port, struct sk_buff *skb, u32 qpn);
	void (*receive_multicast)(struct skiff_port *port, struct sk_buff *skb,
				  const union ib_gid *group);
	void (*receive_whole)(struct skiff_port *port, struct skiff_whole *whole);
	void (*end_batch)(void);
	void (*event)(struct skiff_port *port, enum ib_event_type type);
	void (*remove)(struct skiff_port *port);
};

/**
 * struct skiff_port - a device's only port, as the link and the transport share it
 * @ibdev: the device. The link sets its node GUID.
 * @ops: the kind of link
 * @calls: the way up
 * @counters: ready before the link is opened
 * @txqs: likewise
 * @why: its latest failures
 * @rules: for injecting faults
 * @unplugged: a rule keeps the port down, as if its NIC had no carrier
 * @down: on RoCE and TCP, the port is down; set by the link, under RTNL
 * @loopback_wire: traffic within the port goes through the link like any other
 * @tls: a TCP link speaks only TLS
 * @link: the link's own state
 * @ndev: the NIC
 * @mtu: the largest payload of a datagram
 * @headroom: what the link needs in front of a train
 * @train_packets: the most packets in one train, up to SKIFF_TRAIN_PACKETS
 * @train_bytes: the most bytes in one train of packets, up to SKIFF_TRAIN_BYTES
 * @pkey_count: the length of @pkeys, which is fixed
 * @pkeys: the partition table
 *
 * The link writes @link and what follows, with WRITE_ONCE() once it is open.
 */
struct skiff_port {
	struct ib_device ibdev;
	const struct skiff_link_ops *ops;
	const struct skiff_link_calls *calls;
	struct skiff_counters __percpu *counters;
	struct skiff_txq_table txqs;
	struct skiff_why why;
	struct skiff_rules rules;
	bool unplugged;
	bool down;
	bool loopback_wire;
	bool tls;

	void *link;
	struct net_device *ndev;
	u32 mtu;
	u32 headroom;
	u32 train_packets;
	u32 train_bytes;
	u16 pkey_count;
	u16 pkeys[SKIFF_MAX_PKEYS];
};

static inline struct skiff_port *to_skiff_port(struct ib_device *ibdev)
{
	return container_of(ibdev, struct skiff_port, ibdev);
}

static inline bool skiff_port_is_stream(const struct skiff_port *port)
{
	return IS_ENABLED(CONFIG_RDMA_SKIFF_TCP) && port->ops->stream;
}

static inline void skiff_count_add(struct skiff_port *port, enum skiff_counter counter, u64 n)
{
	this_cpu_add(port->counters->value[counter], n);
}

static inline void skiff_count(struct skiff_port *port, enum skiff_counter counter)
{
	skiff_count_add(port, counter, 1);
}

/* Count, trace and report packets that go no further, and that no QP answers for. */
static inline void skiff_drop(struct skiff_port *port, enum skiff_counter reason, u32 packets)
{
	skiff_counters_drop(&port->ibdev, port->counters, reason, packets);
	skiff_why_add_drop(&port->why, &port->ibdev, reason);
}

#endif /* SKIFF_LINK_LINK_H */
