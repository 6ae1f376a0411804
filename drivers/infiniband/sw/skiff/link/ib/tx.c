// SPDX-License-Identifier: GPL-2.0
/*
 * Finding the address for a LID, and sending there. That is done anew for each
 * train, so a connection outlives any change to the fabric that its LIDs do.
 */
#include <linux/inetdevice.h>
#include <net/addrconf.h>

#include "link/flow.h"
#include "link/ib/packet.h"
#include "link/ib/rx.h"
#include "link/ib/tx.h"

#define LOOP_LIMIT	1024	/* trains, beyond which those that no txq bounds are dropped */
#define LOOP_BUDGET	64

int skiff_ib_choose_source(struct skiff_ib *ib, const struct in6_addr *remote,
			   struct in6_addr *local)
{
	if (ipv6_addr_v4mapped(remote)) {
		__be32 v4 = inet_select_addr(ib->nic.ndev, remote->s6_addr32[3], RT_SCOPE_LINK);

		ipv6_addr_set_v4mapped(v4, local);
		return v4 ? 0 : -EADDRNOTAVAIL;
	}
	if (!IS_ENABLED(CONFIG_IPV6) || !skiff_udp_has_ipv6(ib->udp))
		return -EAFNOSUPPORT;
	if (ipv6_dev_get_saddr(ib->nic.net, ib->nic.ndev, remote, 0, local) ||
	    !skiff_ib_is_host_address(local))
		return -EADDRNOTAVAIL;
	return 0;
}

static void aim(struct skiff_ib *ib, struct skiff_flow *flow, const struct skiff_ib_hop *to)
{
	if (likely(flow->dest_port == to->udp_port && ipv6_addr_equal(&flow->dest, &to->remote) &&
		   ipv6_addr_equal(&flow->source, &to->local)))
		return;

	skiff_route_release(&flow->route);
	*flow = (struct skiff_flow){
		.source = to->local,
		.dest = to->remote,
		.source_port = htons(SKIFF_IB_HOST_PORT),
		.dest_port = to->udp_port,
		.ttl = IPDEFTTL,
		.route = { .net = ib->nic.net, .ifindex = ib->ifindex },
	};
}

void skiff_ib_send_control(struct skiff_ib *ib, const struct skiff_ib_hop *to, const void *data,
			   u32 len)
{
	struct skiff_departure message = { .stride = len, .packets = 1 };
	struct skiff_flow flow = {};

	message.skb = alloc_skb(SKIFF_FLOW_HEADROOM + len, GFP_NOIO | __GFP_MEMALLOC);
	if (!message.skb)
		return skiff_drop(ib->port, SKIFF_TX_NO_MEMORY, 1);
	skb_reserve(message.skb, SKIFF_FLOW_HEADROOM);
	skb_put_data(message.skb, data, len);

	aim(ib, &flow, to);
	/* Ahead of data in any queue that knows the class, or a busy link would look silent. */
	flow.tos = IPTOS_PREC_INTERNETCONTROL | IPTOS_LOWDELAY;
	local_bh_disable();
	rcu_read_lock();
	skiff_flow_send(ib->port, &flow, &message, true);
	rcu_read_unlock();
	local_bh_enable();
	skiff_route_release(&flow.route);
}

static void discard(struct skiff_ib *ib, const struct skiff_departure *train,
		    enum skiff_counter reason)
{
	skiff_drop(ib->port, reason, train->packets);
	kfree_skb(train->skb);
}

static void loop_work(struct work_struct *work)
{
	struct skiff_ib *ib = container_of(work, struct skiff_ib, loop_work);

	guard(rcu)();
	for (int budget = LOOP_BUDGET; budget; budget--) {
		struct sk_buff *skb = skb_dequeue(&ib->looped);

		if (!skb)
			return;
		skb_orphan(skb);
		skiff_ib_receive_own(ib, skb, skiff_arrival(skb)->stride);
	}
	queue_work(system_bh_wq, work);
}

static void loop_back(struct skiff_ib *ib, const struct skiff_departure *train)
{
	if (!train->txq && skb_queue_len_lockless(&ib->looped) >= LOOP_LIMIT)
		return discard(ib, train, SKIFF_TX_DROPPED);

	if (train->txq)
		skiff_txq_charge(train->txq, train->skb);
	skiff_arrival(train->skb)->stride = train->stride;
	skb_queue_tail(&ib->looped, train->skb);
	queue_work(system_bh_wq, &ib->loop_work);
}

static void send_to(struct skiff_ib *ib, struct skiff_path *path,
		    const struct skiff_departure *train, const struct skiff_ib_remote *remote)
{
	u32 room;

	aim(ib, &path->flow, &remote->hop);
	room = skiff_flow_room(&path->flow);
	if (unlikely(!room))
		return discard(ib, train, SKIFF_TX_NO_ROUTE);
	if (train->stride <= room)
		return skiff_flow_send(ib->port, &path->flow, train, true);

	skiff_ib_cells_send(ib, &path->flow, train,
			    cpu_to_be16(skiff_ib_source_lid(ib->port, path)), room);
	consume_skb(train->skb);
}

/* The copy shares the packets, and has headroom of its own. */
static bool copy_train(struct skiff_ib *ib, const struct skiff_departure *train,
		       struct skiff_departure *copy)
{
	*copy = *train;
	copy->skb = pskb_copy(train->skb, train->gfp);
	if (!copy->skb)
		skiff_drop(ib->port, SKIFF_TX_NO_MEMORY, train->packets);
	return copy->skb;
}

/* A peer gets every group, as over a real cable: it may have attached a moment ago. */
static bool wants_group(const struct skiff_ib_remote *remote, unsigned int seat, u32 bit)
{
	if (!skiff_ib_is_member(remote))
		return false;
	if (seat == SKIFF_IB_NEIGHBOUR)
		return remote->hop.udp_port == htons(SKIFF_IB_HOST_PORT);
	return skiff_ib_wants_group(remote->endport.groups, bit);
}

static void send_to_group(struct skiff_ib *ib, struct skiff_path *path,
			  const struct skiff_departure *train)
{
	u32 bit = skiff_ib_group_bit(&path->address.dest);
	struct skiff_departure copy;

	skiff_count_add(ib->port, SKIFF_TX_MULTICAST, train->packets);
	for (unsigned int seat = 0; seat < SKIFF_IB_SEATS; seat++) {
		const struct skiff_ib_remote *remote = skiff_ib_seat(ib, seat);

		if (wants_group(remote, seat, bit) && copy_train(ib, train, &copy))
			send_to(ib, path, &copy, remote);
	}
	if (skiff_ib_wants_group(ib->fabric.groups, bit))
		loop_back(ib, train);
	else
		consume_skb(train->skb);
}

void skiff_ib_transmit(struct skiff_port *port, struct skiff_path *path,
		       const struct skiff_departure *train)
{
	bool management = !path->local_qpn;
	const struct skiff_ib_remote *remote;
	struct skiff_ib *ib = port->link;
	u16 lid = path->address.dlid;

	if (unlikely(!management && !skiff_ib_carries_data(ib)))
		return discard(ib, train, SKIFF_TX_PORT_DOWN);
	if (skiff_ib_owns_lid(ib, lid))
		return loop_back(ib, train);
	if (!management && skiff_ib_is_multicast(lid))
		return send_to_group(ib, path, train);

	remote = management ? skiff_ib_seat(ib, SKIFF_IB_NEIGHBOUR) : skiff_ib_member(ib, lid);
	if (unlikely(!remote))
		return discard(ib, train, management ? SKIFF_TX_PORT_DOWN : SKIFF_TX_UNKNOWN_LID);
	send_to(ib, path, train, remote);
}

void skiff_ib_connect(struct skiff_port *port, struct skiff_path *path)
{
	path->flow = (struct skiff_flow){};
	path->prefix_len = skiff_ib_prefix_len(path->address.global);
	path->covers_ip_id = false;
}

void skiff_ib_disconnect(struct skiff_port *port, struct skiff_path *path)
{
	skiff_route_release(&path->flow.route);
}

void skiff_ib_tx_init(struct skiff_ib *ib)
{
	skb_queue_head_init(&ib->looped);
	INIT_WORK(&ib->loop_work, loop_work);
}

void skiff_ib_tx_exit(struct skiff_ib *ib)
{
	disable_work_sync(&ib->loop_work);
	skb_queue_purge(&ib->looped);
}
