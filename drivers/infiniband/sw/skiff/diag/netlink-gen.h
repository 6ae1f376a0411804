/* SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause) */
/* Do not edit directly, auto-generated from: */
/*	Documentation/netlink/specs/skiff-diag.yaml */
/* YNL-GEN kernel header */
/* To regenerate run: tools/net/ynl/ynl-regen.sh */

#ifndef _LINUX_SKIFF_DIAG_GEN_H
#define _LINUX_SKIFF_DIAG_GEN_H

#include <net/netlink.h>
#include <net/genetlink.h>

#include <uapi/rdma/skiff_diag_netlink.h>

/* Ops table for skiff_diag */
extern const struct genl_split_ops skiff_diag_nl_ops[4];

int skiff_diag_nl_report_get_dumpit(struct sk_buff *skb,
				    struct netlink_callback *cb);
int skiff_diag_nl_rule_add_doit(struct sk_buff *skb, struct genl_info *info);
int skiff_diag_nl_rule_get_dumpit(struct sk_buff *skb,
				  struct netlink_callback *cb);
int skiff_diag_nl_rule_clear_doit(struct sk_buff *skb, struct genl_info *info);

#endif /* _LINUX_SKIFF_DIAG_GEN_H */
