/* SPDX-License-Identifier: GPL-2.0 */
/* Multicast groups. */
#ifndef SKIFF_OBJ_GROUP_H
#define SKIFF_OBJ_GROUP_H

#include "obj/qp.h"

/* The core holds a QP once for each attachment, until we accept as many detachments. */
struct skiff_member {
	struct list_head node;
	struct skiff_qp *qp;
	unsigned int attachments;
	struct rcu_head rcu;
};

/* Changed under the device's groups_lock, and read under RCU. */
struct skiff_group {
	struct hlist_node node;
	union ib_gid gid;
	unsigned int member_count;
	struct list_head members;
	struct rcu_head rcu;
};

struct skiff_group *skiff_group_find(struct skiff_device *dev, const union ib_gid *gid);
int skiff_group_attach(struct ib_qp *ibqp, union ib_gid *gid, u16 lid);
int skiff_group_detach(struct ib_qp *ibqp, union ib_gid *gid, u16 lid);
void skiff_group_detach_all(struct skiff_qp *qp);

#endif /* SKIFF_OBJ_GROUP_H */
