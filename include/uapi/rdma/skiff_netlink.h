/* SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause) */
/* Do not edit directly, auto-generated from: */
/*	Documentation/netlink/specs/skiff.yaml */
/* YNL-GEN uapi header */
/* To regenerate run: tools/net/ynl/ynl-regen.sh */

#ifndef _UAPI_LINUX_SKIFF_H
#define _UAPI_LINUX_SKIFF_H

#define SKIFF_GENL_NAME		"skiff"
#define SKIFF_GENL_VERSION	1

/**
 * enum skiff_cable_state
 * @SKIFF_CABLE_DISCONNECTED: The port has no neighbour's address.
 * @SKIFF_CABLE_POLLING: It has one, and the cable is down.
 * @SKIFF_CABLE_DISABLED: Subnet management keeps the cable down.
 * @SKIFF_CABLE_TO_PEER: The cable is up, and leads to another port.
 * @SKIFF_CABLE_TO_SWITCH: The cable is up, and leads to skiff-switch.
 */
enum skiff_cable_state {
	SKIFF_CABLE_DISCONNECTED,
	SKIFF_CABLE_POLLING,
	SKIFF_CABLE_DISABLED,
	SKIFF_CABLE_TO_PEER,
	SKIFF_CABLE_TO_SWITCH,
};

enum skiff_attribute {
	SKIFF_A_DEVICE = 1,
	SKIFF_A_ADDRESS,
	SKIFF_A_TIMEOUT,
	SKIFF_A_CABLE,
	SKIFF_A_REASON,
	SKIFF_A_SWITCH_PORT,
	SKIFF_A_MEMBERS,
	SKIFF_A_PORT_STATE,
	SKIFF_A_LID,
	SKIFF_A_SM_LID,
	SKIFF_A_SA,

	__SKIFF_A_MAX,
	SKIFF_A_MAX = (__SKIFF_A_MAX - 1)
};

enum skiff_sa_attribute {
	SKIFF_A_SA_AGE_MS = 1,
	SKIFF_A_SA_BASE_VERSION,
	SKIFF_A_SA_CLASS_VERSION,
	SKIFF_A_SA_CAP_MASK,
	SKIFF_A_SA_CAP_MASK2,
	SKIFF_A_SA_RESP_TIME_VALUE,

	__SKIFF_A_SA_MAX,
	SKIFF_A_SA_MAX = (__SKIFF_A_SA_MAX - 1)
};

enum skiff_command {
	SKIFF_CMD_GET = 1,
	SKIFF_CMD_CONNECT,
	SKIFF_CMD_DISCONNECT,

	__SKIFF_CMD_MAX,
	SKIFF_CMD_MAX = (__SKIFF_CMD_MAX - 1)
};

#endif /* _UAPI_LINUX_SKIFF_H */
