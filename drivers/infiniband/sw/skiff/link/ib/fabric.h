/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_IB_FABRIC_H
#define SKIFF_IB_FABRIC_H

#include <linux/crc32.h>
#include <net/ipv6.h>
#include <rdma/ib_smi.h>
#include <uapi/rdma/skiff_ib.h>

#include "link/link.h"

struct skiff_ib;

/* Remote ports are indexed by switch port. 0 is the switch's own, and stands for any neighbour. */
#define SKIFF_IB_NEIGHBOUR	0
#define SKIFF_IB_REMOTES		(SKIFF_IB_MAX_PORTS + 1)
#define SKIFF_IB_UNICAST_LIDS	0xc000
#define SKIFF_IB_MAX_LMC	7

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

/* Who else is there, and which groups we want. Written under the port's lock, read under RCU. */
struct skiff_ib_fabric {
	/* private: */
	struct skiff_ib_remote __rcu *remotes[SKIFF_IB_REMOTES];
	u32 group_users[SKIFF_IB_GROUP_BITS];	/* the attachments behind each bit of groups */
	u8 groups[SKIFF_IB_GROUP_BITS / 8];	/* as in struct skiff_ib_endport */
	u8 port_of_lid[SKIFF_IB_UNICAST_LIDS];	/* a hint, to be checked against remotes */
};

static inline const u8 *skiff_ib_fabric_groups(const struct skiff_ib_fabric *fabric)
{
	return fabric->groups;
}

static inline bool skiff_ib_is_unicast(u32 lid)
{
	return lid && lid < be16_to_cpu(IB_MULTICAST_LID_BASE);
}

static inline bool skiff_ib_is_multicast(u16 lid)
{
	return lid >= be16_to_cpu(IB_MULTICAST_LID_BASE) && lid != be16_to_cpu(IB_LID_PERMISSIVE);
}

/* A port has the LIDs that differ from its base LID only in the low @lmc bits. */
static inline bool skiff_ib_lid_matches(u16 lid, u16 base, u8 lmc)
{
	return base && !((lid ^ base) >> lmc);
}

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

const struct skiff_ib_remote *skiff_ib_remote(const struct skiff_ib *ib, unsigned int port_num);
const struct skiff_ib_remote *skiff_ib_member(const struct skiff_ib *ib, u16 lid);
unsigned int skiff_ib_count_members(const struct skiff_ib *ib);
bool skiff_ib_endport_is_valid(const struct skiff_ib_endport *endport);
void skiff_ib_fabric_set(struct skiff_ib *ib, unsigned int port_num, const struct skiff_ib_hop *hop,
			 const struct skiff_ib_endport *endport);
void skiff_ib_fabric_clear(struct skiff_ib *ib);
bool skiff_ib_fabric_change_group(struct skiff_ib *ib, const union ib_gid *group, int change);
void skiff_ib_set_flow(struct skiff_ib *ib, struct skiff_flow *flow, const struct skiff_ib_hop *to);

#endif /* SKIFF_IB_FABRIC_H */
