/* SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause) */
/* Do not edit directly, auto-generated from: */
/*	Documentation/netlink/specs/skiff.yaml */
/* YNL-GEN kernel header */
/* To regenerate run: tools/net/ynl/ynl-regen.sh */

#ifndef _LINUX_SKIFF_GEN_H
#define _LINUX_SKIFF_GEN_H

#include <net/netlink.h>
#include <net/genetlink.h>

#include <uapi/rdma/skiff_netlink.h>
#include <uapi/rdma/skiff_ib.h>

/* Ops table for skiff */
extern const struct genl_split_ops skiff_nl_ops[4];

int skiff_nl_pre_doit(const struct genl_split_ops *ops, struct sk_buff *skb,
		      struct genl_info *info);
void
skiff_nl_post_doit(const struct genl_split_ops *ops, struct sk_buff *skb,
		   struct genl_info *info);

int skiff_nl_get_doit(struct sk_buff *skb, struct genl_info *info);
int skiff_nl_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb);
int skiff_nl_connect_doit(struct sk_buff *skb, struct genl_info *info);
int skiff_nl_disconnect_doit(struct sk_buff *skb, struct genl_info *info);

#endif /* _LINUX_SKIFF_GEN_H */
