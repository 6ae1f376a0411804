/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_IB_SUBNET_H
#define SKIFF_IB_SUBNET_H

#include <rdma/ib_smi.h>

#define SKIFF_IB_MAX_LMC 7

struct skiff_ib;

/*
 * What the subnet manager sets, under the port's lock. The data path reads the
 * first four fields without it.
 */
struct skiff_ib_subnet {
	enum ib_port_state state;
	u16 lid;
	u8 lmc;
	__be64 gid_prefix;

	u32 capabilities;
	u16 sm_lid;
	u8 sm_sl;
	u8 subnet_timeout;
	u8 error_thresholds;
	enum ib_mtu neighbour_mtu;

	__be64 mkey;
	u8 mkey_protection;
	u16 mkey_lease;		/* seconds, or zero for ever */
	u64 mkey_expires;	/* jiffies, or zero while the lease is not running */
};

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

void skiff_ib_subnet_init(struct skiff_ib_subnet *subnet);
void skiff_ib_set_state(struct skiff_ib *ib, enum ib_port_state state);
void skiff_ib_get_attr(struct skiff_ib *ib, struct ib_port_attr *attr);

#endif
