// SPDX-License-Identifier: GPL-2.0
/*
 * The fabric's members: which address has which LIDs and wants which groups.
 * This is all that data needs, so it flows without the switch or the manager.
 */
#include "link/ib/port.h"

/**
 * skiff_ib_remote() - who is on a switch port
 * @ib: the port
 * @port_num: the switch port, or SKIFF_IB_NEIGHBOUR
 *
 * Context: under RCU or the port's lock.
 * Return: that remote port, or NULL.
 */
const struct skiff_ib_remote *skiff_ib_remote(const struct skiff_ib *ib, unsigned int port_num)
{
	return rcu_dereference_check(ib->fabric.remotes[port_num], lockdep_is_held(&ib->lock));
}

/**
 * skiff_ib_member() - who has a LID
 * @ib: the port
 * @lid: any
 *
 * Context: under RCU or the port's lock.
 * Return: a remote port that carries data, or NULL.
 */
const struct skiff_ib_remote *skiff_ib_member(const struct skiff_ib *ib, u16 lid)
{
	const struct skiff_ib_remote *remote;

	if (!skiff_ib_is_unicast(lid))
		return NULL;
	remote = skiff_ib_remote(ib, READ_ONCE(ib->fabric.port_of_lid[lid]));
	if (!skiff_ib_is_member(remote) ||
	    !skiff_ib_lid_matches(lid, be16_to_cpu(remote->endport.lid), remote->endport.lmc))
		return NULL;
	return remote;
}

/**
 * skiff_ib_count_members() - count the remote ports that carry data
 * @ib: the port
 *
 * Context: under RCU or the port's lock.
 * Return: their number.
 */
unsigned int skiff_ib_count_members(const struct skiff_ib *ib)
{
	unsigned int port_num, count = 0;

	for (port_num = 0; port_num < SKIFF_IB_REMOTES; port_num++)
		count += skiff_ib_is_member(skiff_ib_remote(ib, port_num));
	return count;
}

/**
 * skiff_ib_endport_is_valid() - check what a control message says of a port
 * @endport: from the network
 *
 * Context: any.
 * Return: true if all fields are in range.
 */
bool skiff_ib_endport_is_valid(const struct skiff_ib_endport *endport)
{
	return be16_to_cpu(endport->lid) < SKIFF_IB_UNICAST_LIDS &&
	       endport->lmc <= SKIFF_IB_MAX_LMC && endport->state <= IB_PORT_ACTIVE;
}

/* From all members, as two may have claimed one LID while the manager was moving it. */
static void fabric_index_lids(struct skiff_ib *ib)
{
	for (unsigned int port_num = 0; port_num < SKIFF_IB_REMOTES; port_num++) {
		const struct skiff_ib_remote *remote = skiff_ib_remote(ib, port_num);
		unsigned int count, base;

		if (!skiff_ib_is_member(remote))
			continue;
		count = 1U << remote->endport.lmc;
		base = round_down(be16_to_cpu(remote->endport.lid), count);
		while (count--)
			WRITE_ONCE(ib->fabric.port_of_lid[base + count], port_num);
	}
}

static void fabric_replace(struct skiff_ib *ib, unsigned int port_num,
			   struct skiff_ib_remote *remote)
{
	struct skiff_ib_remote *old = rcu_replace_pointer(ib->fabric.remotes[port_num], remote,
							  lockdep_is_held(&ib->lock));

	if (old)
		kfree_rcu(old, rcu);
}

/**
 * skiff_ib_fabric_set() - record who is on a switch port
 * @ib: the port
 * @port_num: the switch port, or SKIFF_IB_NEIGHBOUR
 * @hop: how to reach it
 * @endport: valid; a serial of 0 stands for nobody
 *
 * If memory is short, the next hello brings it again.
 *
 * Context: under the port's lock.
 */
void skiff_ib_fabric_set(struct skiff_ib *ib, unsigned int port_num, const struct skiff_ib_hop *hop,
			 const struct skiff_ib_endport *endport)
{
	const struct skiff_ib_remote *old = skiff_ib_remote(ib, port_num);
	struct skiff_ib_remote *remote = NULL;

	if (skiff_ib_is_at(old, hop) && old->endport.serial == endport->serial &&
	    ipv6_addr_equal(&old->hop.local, &hop->local))
		return;

	if (endport->serial) {
		remote = kmalloc(sizeof(*remote), GFP_NOIO);
		if (!remote)
			return;
		remote->hop = *hop;
		remote->endport = *endport;
	}
	fabric_replace(ib, port_num, remote);
	fabric_index_lids(ib);
}

/**
 * skiff_ib_fabric_clear() - forget all remote ports
 * @ib: the port
 *
 * Context: under the port's lock.
 */
void skiff_ib_fabric_clear(struct skiff_ib *ib)
{
	for (unsigned int port_num = 0; port_num < SKIFF_IB_REMOTES; port_num++)
		fabric_replace(ib, port_num, NULL);
}

/**
 * skiff_ib_fabric_change_group() - count an attachment to a multicast group
 * @ib: the port
 * @group: its GID
 * @change: 1 or -1
 *
 * Context: under the port's lock.
 * Return: true if the fabric has to be told.
 */
bool skiff_ib_fabric_change_group(struct skiff_ib *ib, const union ib_gid *group, int change)
{
	u32 bit = skiff_ib_group_bit(group), *users = &ib->fabric.group_users[bit];
	u8 *bits = &ib->fabric.groups[bit / 8];

	lockdep_assert_held(&ib->lock);
	*users += change;
	if (!!*users == skiff_ib_wants_group(ib->fabric.groups, bit))
		return false;

	WRITE_ONCE(*bits, *bits ^ BIT(bit % 8));
	return true;
}

/**
 * skiff_ib_set_flow() - point a flow at a hop, keeping its route if that is no change
 * @ib: the port
 * @flow: zeroed or set before, which the caller has to itself
 * @to: the hop
 *
 * Context: any.
 */
void skiff_ib_set_flow(struct skiff_ib *ib, struct skiff_flow *flow, const struct skiff_ib_hop *to)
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
