// SPDX-License-Identifier: GPL-2.0
#include <linux/jhash.h>

#include "obj/group.h"

static u32 group_key(const union ib_gid *gid)
{
	return jhash(gid, sizeof(*gid), 0);
}

struct skiff_group *skiff_group_find(struct skiff_device *dev, const union ib_gid *gid)
{
	struct skiff_group *group;

	hash_for_each_possible_rcu(dev->groups, group, node, group_key(gid),
				   lockdep_is_held(&dev->groups_lock))
		if (!memcmp(&group->gid, gid, sizeof(*gid)))
			return group;
	return NULL;
}

static struct skiff_member *find_member(struct skiff_group *group, const struct skiff_qp *qp)
{
	struct skiff_member *member;

	list_for_each_entry(member, &group->members, node)
		if (member->qp == qp)
			return member;
	return NULL;
}

static struct skiff_group *create_group(struct skiff_device *dev, const union ib_gid *gid)
{
	struct skiff_group *group __free(kfree) = kzalloc(sizeof(*group), GFP_KERNEL_ACCOUNT);
	int err;

	if (!group || dev->group_count == SKIFF_MAX_GROUPS)
		return ERR_PTR(-ENOMEM);

	err = dev->port.ops->join(&dev->port, gid);
	if (err)
		return ERR_PTR(err);

	group->gid = *gid;
	INIT_LIST_HEAD(&group->members);
	hash_add_rcu(dev->groups, &group->node, group_key(gid));
	dev->group_count++;
	return_ptr(group);
}

int skiff_group_attach(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	struct skiff_member *new __free(kfree) = kzalloc(sizeof(*new), GFP_KERNEL_ACCOUNT);
	struct skiff_qp *qp = to_skiff_qp(ibqp);
	struct skiff_member *member;
	struct skiff_group *group;

	if (!new)
		return -ENOMEM;

	guard(mutex)(&qp->dev->groups_lock);
	group = skiff_group_find(qp->dev, gid) ?: create_group(qp->dev, gid);
	if (IS_ERR(group))
		return PTR_ERR(group);

	member = find_member(group, qp);
	if (!member) {
		if (group->member_count == SKIFF_MAX_GROUP_QPS)
			return -ENOMEM;
		member = no_free_ptr(new);
		member->qp = qp;
		list_add_tail_rcu(&member->node, &group->members);
		group->member_count++;
	}
	member->attachments++;
	return 0;
}

static void leave(struct skiff_group *group, struct skiff_member *member)
{
	struct skiff_device *dev = member->qp->dev;

	lockdep_assert_held(&dev->groups_lock);
	list_del_rcu(&member->node);
	kfree_rcu(member, rcu);
	if (--group->member_count)
		return;

	hash_del_rcu(&group->node);
	dev->group_count--;
	dev->port.ops->leave(&dev->port, &group->gid);
	kfree_rcu(group, rcu);
}

int skiff_group_detach(struct ib_qp *ibqp, union ib_gid *gid, u16 lid)
{
	struct skiff_qp *qp = to_skiff_qp(ibqp);
	struct skiff_member *member;
	struct skiff_group *group;

	guard(mutex)(&qp->dev->groups_lock);
	group = skiff_group_find(qp->dev, gid);
	member = group ? find_member(group, qp) : NULL;
	if (!member)
		return -EINVAL;

	if (!--member->attachments)
		leave(group, member);
	return 0;
}

/* The core detaches a QP before it destroys it. Do not stake the kernel on that. */
void skiff_group_detach_all(struct skiff_qp *qp)
{
	struct skiff_group *group;
	struct hlist_node *next;
	unsigned int bucket;

	guard(mutex)(&qp->dev->groups_lock);
	hash_for_each_safe(qp->dev->groups, bucket, next, group, node) {
		struct skiff_member *member = find_member(group, qp);

		if (member)
			leave(group, member);
	}
}
