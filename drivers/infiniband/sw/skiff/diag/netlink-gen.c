// SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause)
/* Do not edit directly, auto-generated from: */
/*	Documentation/netlink/specs/skiff-diag.yaml */
/* YNL-GEN kernel source */
/* To regenerate run: tools/net/ynl/ynl-regen.sh */

#include <net/netlink.h>
#include <net/genetlink.h>

#include "netlink-gen.h"

#include <uapi/rdma/skiff_diag_netlink.h>

/* Integer value ranges */
static const struct netlink_range_validation skiff_a_rule_delay_ms_range = {
	.max	= SKIFF_DIAG_MAX_DELAY_MS,
};

static const struct netlink_range_validation skiff_a_rule_qpn_range = {
	.max	= 16777215ULL,
};

static const struct netlink_range_validation skiff_a_rule_lid_range = {
	.min	= 1ULL,
	.max	= 65535ULL,
};

static const struct netlink_range_validation skiff_a_rule_ppm_range = {
	.max	= SKIFF_DIAG_EVERY_OCCASION,
};

/* SKIFF_DIAG_CMD_REPORT_GET - dump */
static const struct nla_policy skiff_diag_report_get_nl_policy[SKIFF_A_REPORT_DEVICE + 1] = {
	[SKIFF_A_REPORT_DEVICE] = { .type = NLA_NUL_STRING, .len = 63, },
};

/* SKIFF_DIAG_CMD_RULE_ADD - do */
static const struct nla_policy skiff_diag_rule_add_nl_policy[SKIFF_A_RULE_COUNT + 1] = {
	[SKIFF_A_RULE_DEVICE] = { .type = NLA_NUL_STRING, .len = 63, },
	[SKIFF_A_RULE_ACTION] = NLA_POLICY_MAX(NLA_U32, 11),
	[SKIFF_A_RULE_DELAY_MS] = NLA_POLICY_FULL_RANGE(NLA_U32, &skiff_a_rule_delay_ms_range),
	[SKIFF_A_RULE_NAK] = NLA_POLICY_MAX(NLA_U32, 4),
	[SKIFF_A_RULE_STATUS] = { .type = NLA_U32, },
	[SKIFF_A_RULE_VERB] = { .type = NLA_U32, },
	[SKIFF_A_RULE_ERRNO] = NLA_POLICY_RANGE(NLA_U32, 1, 133),
	[SKIFF_A_RULE_QPN] = NLA_POLICY_FULL_RANGE(NLA_U32, &skiff_a_rule_qpn_range),
	[SKIFF_A_RULE_PID] = { .type = NLA_U32, },
	[SKIFF_A_RULE_PROCESS] = { .type = NLA_NUL_STRING, .len = 15, },
	[SKIFF_A_RULE_PEER] = NLA_POLICY_EXACT_LEN(16),
	[SKIFF_A_RULE_LID] = NLA_POLICY_FULL_RANGE(NLA_U32, &skiff_a_rule_lid_range),
	[SKIFF_A_RULE_CLASS] = NLA_POLICY_MAX(NLA_U32, 6),
	[SKIFF_A_RULE_PPM] = NLA_POLICY_FULL_RANGE(NLA_U32, &skiff_a_rule_ppm_range),
	[SKIFF_A_RULE_SEED] = { .type = NLA_U32, },
	[SKIFF_A_RULE_AFTER] = { .type = NLA_UINT, },
	[SKIFF_A_RULE_COUNT] = { .type = NLA_UINT, },
};

/* SKIFF_DIAG_CMD_RULE_GET - dump */
static const struct nla_policy skiff_diag_rule_get_nl_policy[SKIFF_A_RULE_DEVICE + 1] = {
	[SKIFF_A_RULE_DEVICE] = { .type = NLA_NUL_STRING, .len = 63, },
};

/* SKIFF_DIAG_CMD_RULE_CLEAR - do */
static const struct nla_policy skiff_diag_rule_clear_nl_policy[SKIFF_A_RULE_DEVICE + 1] = {
	[SKIFF_A_RULE_DEVICE] = { .type = NLA_NUL_STRING, .len = 63, },
};

/* Ops table for skiff_diag */
const struct genl_split_ops skiff_diag_nl_ops[4] = {
	{
		.cmd		= SKIFF_DIAG_CMD_REPORT_GET,
		.dumpit		= skiff_diag_nl_report_get_dumpit,
		.policy		= skiff_diag_report_get_nl_policy,
		.maxattr	= SKIFF_A_REPORT_DEVICE,
		.flags		= GENL_CMD_CAP_DUMP,
	},
	{
		.cmd		= SKIFF_DIAG_CMD_RULE_ADD,
		.doit		= skiff_diag_nl_rule_add_doit,
		.policy		= skiff_diag_rule_add_nl_policy,
		.maxattr	= SKIFF_A_RULE_COUNT,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
	{
		.cmd		= SKIFF_DIAG_CMD_RULE_GET,
		.dumpit		= skiff_diag_nl_rule_get_dumpit,
		.policy		= skiff_diag_rule_get_nl_policy,
		.maxattr	= SKIFF_A_RULE_DEVICE,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DUMP,
	},
	{
		.cmd		= SKIFF_DIAG_CMD_RULE_CLEAR,
		.doit		= skiff_diag_nl_rule_clear_doit,
		.policy		= skiff_diag_rule_clear_nl_policy,
		.maxattr	= SKIFF_A_RULE_DEVICE,
		.flags		= GENL_ADMIN_PERM | GENL_CMD_CAP_DO,
	},
};
