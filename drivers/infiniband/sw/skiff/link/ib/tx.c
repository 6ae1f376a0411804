// SPDX-License-Identifier: GPL-2.0
/*
 * Finding the address for a LID, and sending there. That is done anew for each
 * train, so a connection outlives any change to the fabric that its LIDs do.
 */
#include "link/ib/packet.h"
#include "link/ib/port.h"

#define LOOP_LIMIT	1024	/* trains, beyond which those that no txq bounds are dropped */
#define LOOP_BUDGET	64

static void ib_tx_drop(struct skiff_ib *ib, const struct skiff_tx_desc *train,
		       enum skiff_counter reason)
{
	skiff_drop(ib->port, reason, train->packets);
	kfree_skb(train->skb);
}

static void ib_tx_loop_work(struct work_struct *work)
{
	struct skiff_ib *ib = container_of(work, struct skiff_ib, loop_work);

	guard(rcu)();
	for (int budget = LOOP_BUDGET; budget; budget--) {
		struct sk_buff *skb = skb_dequeue(&ib->looped);

		if (!skb)
			return;
		skb_orphan(skb);
		skiff_ib_receive_own(ib, skb, skiff_skb_cb(skb)->stride);
	}
	queue_work(system_bh_wq, work);
}

static void ib_tx_loop_back(struct skiff_ib *ib, const struct skiff_tx_desc *train)
{
	if (!train->txq && skb_queue_len_lockless(&ib->looped) >= LOOP_LIMIT)
		return ib_tx_drop(ib, train, SKIFF_TX_DROPPED);

	if (train->txq)
		skiff_txq_charge(train->txq, train->skb);
	skiff_skb_cb(train->skb)->stride = train->stride;
	skb_queue_tail(&ib->looped, train->skb);
	queue_work(system_bh_wq, &ib->loop_work);
}

static void ib_tx_unicast(struct skiff_ib *ib, struct skiff_path *path,
			  const struct skiff_tx_desc *train, const struct skiff_ib_remote *remote)
{
	u32 room;

	skiff_ib_set_flow(ib, &path->flow, &remote->hop);
	room = skiff_flow_room(&path->flow);
	if (unlikely(!room))
		return ib_tx_drop(ib, train, SKIFF_TX_NO_ROUTE);
	if (train->stride <= room)
		return skiff_flow_send(ib->port, &path->flow, train, true);

	skiff_ib_cells_send(ib, &path->flow, train,
			    cpu_to_be16(skiff_ib_source_lid(ib->port, path)), room);
	consume_skb(train->skb);
}

/* The copy shares the packets, and has headroom of its own. */
static bool ib_tx_copy(struct skiff_ib *ib, const struct skiff_tx_desc *train,
		       struct skiff_tx_desc *copy)
{
	*copy = *train;
	copy->skb = pskb_copy(train->skb, train->gfp);
	if (!copy->skb)
		skiff_drop(ib->port, SKIFF_TX_NO_MEMORY, train->packets);
	return copy->skb;
}

/* A peer gets every group, as over a real cable: it may have attached a moment ago. */
static bool ib_tx_wants_group(const struct skiff_ib_remote *remote, unsigned int port_num, u32 bit)
{
	if (!skiff_ib_is_member(remote))
		return false;
	if (port_num == SKIFF_IB_NEIGHBOUR)
		return remote->hop.udp_port == htons(SKIFF_IB_HOST_PORT);
	return skiff_ib_wants_group(remote->endport.groups, bit);
}

static void ib_tx_multicast(struct skiff_ib *ib, struct skiff_path *path,
			    const struct skiff_tx_desc *train)
{
	u32 bit = skiff_ib_group_bit(&path->address.dest);
	struct skiff_tx_desc copy;

	skiff_count_add(ib->port, SKIFF_TX_MULTICAST, train->packets);
	for (unsigned int port_num = 0; port_num < SKIFF_IB_REMOTES; port_num++) {
		const struct skiff_ib_remote *remote = skiff_ib_remote(ib, port_num);

		if (ib_tx_wants_group(remote, port_num, bit) && ib_tx_copy(ib, train, &copy))
			ib_tx_unicast(ib, path, &copy, remote);
	}
	if (skiff_ib_wants_group(skiff_ib_fabric_groups(&ib->fabric), bit))
		ib_tx_loop_back(ib, train);
	else
		consume_skb(train->skb);
}

/**
 * skiff_ib_transmit() - send a train to whoever has its DLID now
 * @port: the port
 * @path: the sender's
 * @train: consumed
 *
 * Context: bottom halves off, under RCU.
 */
void skiff_ib_transmit(struct skiff_port *port, struct skiff_path *path,
		       const struct skiff_tx_desc *train)
{
	bool management = !path->local_qpn;
	const struct skiff_ib_remote *remote;
	struct skiff_ib *ib = port->link;
	u16 lid = path->address.dlid;

	if (unlikely(!management && !skiff_ib_carries_data(ib)))
		return ib_tx_drop(ib, train, SKIFF_TX_PORT_DOWN);
	if (skiff_ib_owns_lid(ib, lid))
		return ib_tx_loop_back(ib, train);
	if (!management && skiff_ib_is_multicast(lid))
		return ib_tx_multicast(ib, path, train);

	remote = management ? skiff_ib_remote(ib, SKIFF_IB_NEIGHBOUR) : skiff_ib_member(ib, lid);
	if (unlikely(!remote))
		return ib_tx_drop(ib, train,
				  management ? SKIFF_TX_PORT_DOWN : SKIFF_TX_UNKNOWN_LID);
	ib_tx_unicast(ib, path, train, remote);
}

/**
 * skiff_ib_tx_init() - set loopback up
 * @ib: the port
 *
 * Context: any.
 */
void skiff_ib_tx_init(struct skiff_ib *ib)
{
	skb_queue_head_init(&ib->looped);
	INIT_WORK(&ib->loop_work, ib_tx_loop_work);
}

/**
 * skiff_ib_tx_exit() - stop loopback, and drop what it holds
 * @ib: which has no QP left
 *
 * Context: sleeps.
 */
void skiff_ib_tx_exit(struct skiff_ib *ib)
{
	disable_work_sync(&ib->loop_work);
	skb_queue_purge(&ib->looped);
}
