// SPDX-License-Identifier: GPL-2.0
/*
 * The fabric's members: which address has which LIDs and wants which groups.
 * This is all that data needs, so it flows without the switch or the manager.
 */
#include "link/ib/port.h"

const struct skiff_ib_remote *skiff_ib_seat(const struct skiff_ib *ib, unsigned int seat)
{
	return rcu_dereference_check(ib->fabric.seats[seat], lockdep_is_held(&ib->lock));
}

const struct skiff_ib_remote *skiff_ib_member(const struct skiff_ib *ib, u16 lid)
{
	const struct skiff_ib_remote *remote;

	if (!skiff_ib_is_unicast(lid))
		return NULL;
	remote = skiff_ib_seat(ib, READ_ONCE(ib->fabric.seat_of_lid[lid]));
	if (!skiff_ib_is_member(remote) ||
	    !skiff_ib_lid_matches(lid, be16_to_cpu(remote->endport.lid), remote->endport.lmc))
		return NULL;
	return remote;
}

unsigned int skiff_ib_count_members(const struct skiff_ib *ib)
{
	unsigned int seat, count = 0;

	for (seat = 0; seat < SKIFF_IB_SEATS; seat++)
		count += skiff_ib_is_member(skiff_ib_seat(ib, seat));
	return count;
}

bool skiff_ib_endport_is_valid(const struct skiff_ib_endport *endport)
{
	return be16_to_cpu(endport->lid) < SKIFF_IB_UNICAST_LIDS &&
	       endport->lmc <= SKIFF_IB_MAX_LMC && endport->state <= IB_PORT_ACTIVE;
}

/* From all members, as two may have claimed one LID while the manager was moving it. */
static void index_lids(struct skiff_ib *ib)
{
	for (unsigned int seat = 0; seat < SKIFF_IB_SEATS; seat++) {
		const struct skiff_ib_remote *remote = skiff_ib_seat(ib, seat);
		unsigned int count, base;

		if (!skiff_ib_is_member(remote))
			continue;
		count = 1U << remote->endport.lmc;
		base = round_down(be16_to_cpu(remote->endport.lid), count);
		while (count--)
			WRITE_ONCE(ib->fabric.seat_of_lid[base + count], seat);
	}
}

static void replace(struct skiff_ib *ib, unsigned int seat, struct skiff_ib_remote *remote)
{
	struct skiff_ib_remote *old = rcu_replace_pointer(ib->fabric.seats[seat], remote,
							  lockdep_is_held(&ib->lock));

	if (old)
		kfree_rcu(old, rcu);
}

/* @endport must be valid. If memory is short, the next hello brings it again. */
void skiff_ib_fabric_set(struct skiff_ib *ib, unsigned int seat, const struct skiff_ib_hop *hop,
			 const struct skiff_ib_endport *endport)
{
	const struct skiff_ib_remote *old = skiff_ib_seat(ib, seat);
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
	replace(ib, seat, remote);
	index_lids(ib);
}

void skiff_ib_fabric_clear(struct skiff_ib *ib)
{
	for (unsigned int seat = 0; seat < SKIFF_IB_SEATS; seat++)
		replace(ib, seat, NULL);
}

static void change_group(struct skiff_ib *ib, u32 bit, int change)
{
	u32 *users = &ib->fabric.group_users[bit];
	u8 *bits = &ib->fabric.groups[bit / 8];

	guard(mutex)(&ib->lock);
	*users += change;
	if (!!*users == skiff_ib_wants_group(ib->fabric.groups, bit))
		return;
	WRITE_ONCE(*bits, *bits ^ BIT(bit % 8));
	skiff_ib_cable_announce(ib);
}

int skiff_ib_join(struct skiff_port *port, const union ib_gid *group)
{
	change_group(port->link, skiff_ib_group_bit(group), 1);
	return 0;
}

void skiff_ib_leave(struct skiff_port *port, const union ib_gid *group)
{
	change_group(port->link, skiff_ib_group_bit(group), -1);
}
