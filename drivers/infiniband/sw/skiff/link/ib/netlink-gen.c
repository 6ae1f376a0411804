// SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause)
/* Do not edit directly, auto-generated from: */
/*	Documentation/netlink/specs/skiff.yaml */
/* YNL-GEN kernel source */
/* To regenerate run: tools/net/ynl/ynl-regen.sh */

#include <net/netlink.h>
#include <net/genetlink.h>

#include "netlink-gen.h"

#include <uapi/rdma/skiff_netlink.h>
#include <uapi/rdma/skiff_ib.h>

/* SKIFF_CMD_GET - do */
static const struct nla_policy skiff_get_nl_policy[SKIFF_A_DEVICE + 1] = {
	[SKIFF_A_DEVICE] = { .type = NLA_NUL_STRING, .len = 63, },
};

/* SKIFF_CMD_CONNECT - do */
static const struct nla_policy skiff_connect_nl_policy[SKIFF_A_TIMEOUT + 1] = {
	[SKIFF_A_DEVICE] = { .type = NLA_NUL_STRING, .len = 63, },
	[SKIFF_A_ADDRESS] = NLA_POLICY_EXACT_LEN(16),
	[SKIFF_A_TIMEOUT] = NLA_POLICY_RANGE(NLA_U32, SKIFF_IB_MIN_TIMEOUT, SKIFF_IB_MAX_TIMEOUT),
};

/* SKIFF_CMD_DISCONNECT - do */
static const struct nla_policy skiff_disconnect_nl_policy[SKIFF_A_DEVICE + 1] = {
	[SKIFF_A_DEVICE] = { .type = NLA_NUL_STRING, .len = 63, },
};

/* Ops table for skiff */
const struct genl_split_ops skiff_nl_ops[4] = {
	{
		.cmd		= SKIFF_CMD_GET,
		.pre_doit	= skiff_nl_pre_doit,
		.doit		= skiff_nl_get_doit,
		.post_doit	= skiff_nl_post_doit,
		.policy		= skiff_get_nl_policy,
		.maxattr	= SKIFF_A_DEVICE,
		.flags		= GENL_CMD_CAP_DO,
	},
	{
		.cmd	= SKIFF_CMD_GET,
		.dumpit	= skiff_nl_get_dumpit,
		.flags	= GENL_CMD_CAP_DUMP,
	},
	{
		.cmd		= SKIFF_CMD_CONNECT,
		.pre_doit	= skiff_nl_pre_doit,
		.doit		= skiff_nl_connect_doit,
		.post_doit	= skiff_nl_post_doit,
		.policy		= skiff_connect_nl_policy,
		.maxattr	= SKIFF_A_TIMEOUT,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
	{
		.cmd		= SKIFF_CMD_DISCONNECT,
		.pre_doit	= skiff_nl_pre_doit,
		.doit		= skiff_nl_disconnect_doit,
		.post_doit	= skiff_nl_post_doit,
		.policy		= skiff_disconnect_nl_policy,
		.maxattr	= SKIFF_A_DEVICE,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
};
