/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/* The generic netlink family through which skiffctl cables skiff_ib ports. */
#ifndef _UAPI_RDMA_SKIFF_NETLINK_H
#define _UAPI_RDMA_SKIFF_NETLINK_H

#define SKIFF_GENL_NAME		"skiff"
#define SKIFF_GENL_VERSION	1

enum skiff_command {
	SKIFF_CMD_GET = 1,	/* DEVICE, or a dump; answers with all attributes */
	SKIFF_CMD_CONNECT,	/* DEVICE, ADDRESS, [TIMEOUT]; CAP_NET_ADMIN */
	SKIFF_CMD_DISCONNECT,	/* DEVICE; CAP_NET_ADMIN */
};

enum skiff_cable_state {
	SKIFF_CABLE_DISCONNECTED,
	SKIFF_CABLE_POLLING,
	SKIFF_CABLE_DISABLED,	/* by subnet management */
	SKIFF_CABLE_TO_PEER,
	SKIFF_CABLE_TO_SWITCH,
};

enum skiff_attribute {
	SKIFF_A_DEVICE = 1,	/* string */
	SKIFF_A_ADDRESS,	/* 16 bytes: IPv6, or IPv4-mapped */
	SKIFF_A_TIMEOUT,	/* u32, seconds */
	SKIFF_A_CABLE,		/* u32, enum skiff_cable_state */
	SKIFF_A_REASON,		/* u32, enum skiff_ib_reason; only while polling */
	SKIFF_A_SWITCH_PORT,	/* u32 */
	SKIFF_A_MEMBERS,	/* u32: other ports that data can reach */
	SKIFF_A_PORT_STATE,	/* u32, InfiniBand's PortState */
	SKIFF_A_LID,		/* u32 */
	SKIFF_A_SM_LID,		/* u32 */
	SKIFF_A_SA,		/* nest of SKIFF_A_SA_*; only while the cache is valid */

	__SKIFF_A_MAX,
	SKIFF_A_MAX = __SKIFF_A_MAX - 1
};

/* The subnet administrator's ClassPortInfo. */
enum skiff_sa_attribute {
	SKIFF_A_SA_AGE_MS = 1,		/* uint */
	SKIFF_A_SA_BASE_VERSION,	/* u32, as are the rest */
	SKIFF_A_SA_CLASS_VERSION,
	SKIFF_A_SA_CAP_MASK,
	SKIFF_A_SA_CAP_MASK2,
	SKIFF_A_SA_RESP_TIME_VALUE,	/* the time is 4.096 us << this */

	__SKIFF_A_SA_MAX,
	SKIFF_A_SA_MAX = __SKIFF_A_SA_MAX - 1
};

#endif
