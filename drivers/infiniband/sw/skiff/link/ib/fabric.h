/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_IB_FABRIC_H
#define SKIFF_IB_FABRIC_H

#include <linux/crc32.h>
#include <net/ipv6.h>
#include <uapi/rdma/skiff_ib.h>

#include "link/ib/subnet.h"
#include "link/link.h"

/* Seats are the switch's port numbers, so its own is free for any neighbour. */
#define SKIFF_IB_NEIGHBOUR	0
#define SKIFF_IB_SEATS		(SKIFF_IB_MAX_PORTS + 1)
#define SKIFF_IB_UNICAST_LIDS	0xc000

/* Where a datagram goes, or came from. IPv4 addresses are v4-mapped. */
struct skiff_ib_hop {
	struct in6_addr remote;
	struct in6_addr local;
	__be16 udp_port;
};

/* Another port of the fabric. It is replaced, never changed. */
struct skiff_ib_remote {
	struct skiff_ib_hop hop;
	struct skiff_ib_endport endport;
	struct rcu_head rcu;
};

/**
 * struct skiff_ib_fabric - who else is there, and which groups we want of them
 * @seats: the other ports
 * @group_users: how many attachments each bit of @groups stands for
 * @groups: as in struct skiff_ib_endport
 * @seat_of_lid: a hint, to be checked against whoever is in that seat now
 *
 * Written under the port's lock, and read under RCU.
 */
struct skiff_ib_fabric {
	struct skiff_ib_remote __rcu *seats[SKIFF_IB_SEATS];
	u32 group_users[SKIFF_IB_GROUP_BITS];
	u8 groups[SKIFF_IB_GROUP_BITS / 8];
	u8 seat_of_lid[SKIFF_IB_UNICAST_LIDS];
};

/* Could another host have this address? */
static inline bool skiff_ib_is_host_address(const struct in6_addr *address)
{
	__be32 v4 = address->s6_addr32[3];

	if (ipv6_addr_v4mapped(address))
		return !ipv4_is_zeronet(v4) && !ipv4_is_loopback(v4) && !ipv4_is_multicast(v4) &&
		       !ipv4_is_lbcast(v4);
	return !ipv6_addr_any(address) && !ipv6_addr_loopback(address) &&
	       !ipv6_addr_is_multicast(address);
}

/* By GID, since a new subnet manager may give a group another LID. */
static inline u32 skiff_ib_group_bit(const void *gid)
{
	return ~crc32_le(~0, gid, sizeof(union ib_gid)) % SKIFF_IB_GROUP_BITS;
}

static inline bool skiff_ib_wants_group(const u8 *groups, u32 bit)
{
	return READ_ONCE(groups[bit / 8]) & BIT(bit % 8);
}

/* Until the subnet manager has armed a port, its LID may be left over from elsewhere. */
static inline bool skiff_ib_is_member(const struct skiff_ib_remote *remote)
{
	return remote && remote->endport.state >= IB_PORT_ARMED && remote->endport.lid;
}

static inline bool skiff_ib_is_at(const struct skiff_ib_remote *remote,
				  const struct skiff_ib_hop *hop)
{
	return remote && remote->hop.udp_port == hop->udp_port &&
	       ipv6_addr_equal(&remote->hop.remote, &hop->remote);
}

const struct skiff_ib_remote *skiff_ib_seat(const struct skiff_ib *ib, unsigned int seat);
const struct skiff_ib_remote *skiff_ib_member(const struct skiff_ib *ib, u16 lid);
unsigned int skiff_ib_count_members(const struct skiff_ib *ib);
bool skiff_ib_endport_is_valid(const struct skiff_ib_endport *endport);
void skiff_ib_fabric_set(struct skiff_ib *ib, unsigned int seat, const struct skiff_ib_hop *hop,
			 const struct skiff_ib_endport *endport);
void skiff_ib_fabric_clear(struct skiff_ib *ib);
int skiff_ib_join(struct skiff_port *port, const union ib_gid *group);
void skiff_ib_leave(struct skiff_port *port, const union ib_gid *group);

#endif /* SKIFF_IB_FABRIC_H */
