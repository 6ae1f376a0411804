// SPDX-License-Identifier: GPL-2.0
/* Multicast groups. They change under the device's groups_lock, and are read under RCU. */
#include <linux/jhash.h>

#include "link/packet/verifier.h"
#include "qp/mcast.h"

/* The core holds a QP once for each attachment, until we accept as many detachments. */
struct mcast_member {
	struct list_head node;
	struct skiff_qp *qp;
	unsigned int attachments;
	struct rcu_head rcu;
};

struct skiff_group {
	struct hlist_node node;
	union ib_gid gid;
	unsigned int member_count;
	struct list_head members;
	struct rcu_head rcu;
};

static u32 mcast_key(const union ib_gid *gid)
{
	return jhash(gid, sizeof(*gid), 0);
}

static struct skiff_group *mcast_find(struct skiff_device *dev, const union ib_gid *gid)
{
	struct skiff_group *group;

	hash_for_each_possible_rcu(dev->groups, group, node, mcast_key(gid),
				   lockdep_is_held(&dev->groups_lock))
		if (!memcmp(&group->gid, gid, sizeof(*gid)))
			return group;
	return NULL;
}

static struct mcast_member *mcast_find_member(struct skiff_group *group, const struct skiff_qp *qp)
{
	struct mcast_member *member;

	list_for_each_entry(member, &group->members, node)
		if (member->qp == qp)
			return member;
	return NULL;
}

static int mcast_check(const struct skiff_device *dev, enum skiff_limit limit, u32 count,
		       struct skiff_cause *why)
{
	u64 most = skiff_limit(dev, limit);

	return count < most ? 0 : skiff_refuse(why, -ENOMEM, TOO_MANY, limit, most);
}

static struct skiff_group *mcast_create(struct skiff_device *dev, const union ib_gid *gid)
{
	struct skiff_group *group __free(kfree) = kzalloc(sizeof(*group), GFP_KERNEL_ACCOUNT);
	int err;

	if (!group)
		return ERR_PTR(-ENOMEM);

	err = dev->port.ops->join(&dev->port, gid);
	if (err)
		return ERR_PTR(err);

	group->gid = *gid;
	INIT_LIST_HEAD(&group->members);
	hash_add_rcu(dev->groups, &group->node, mcast_key(gid));
	dev->group_count++;
	return_ptr(group);
}

/**
 * skiff_mcast_attach() - let a QP receive a group
 * @qp: a UD QP
 * @gid: the group
 * @why: set for a failure that the errno does not explain
 *
 * Context: process.
 * Return: 0, -ENOMEM past a limit, -EOPNOTSUPP on a link without groups, or what the link says.
 */
int skiff_mcast_attach(struct skiff_qp *qp, const union ib_gid *gid, struct skiff_cause *why)
{
	struct mcast_member *new __free(kfree) = kzalloc(sizeof(*new), GFP_KERNEL_ACCOUNT);
	struct skiff_device *dev = qp->dev;
	struct mcast_member *member;
	struct skiff_group *group;

	if (!dev->port.ops->join)
		return skiff_refuse(why, -EOPNOTSUPP, NO_MULTICAST);
	if (!new)
		return -ENOMEM;

	guard(mutex)(&dev->groups_lock);
	group = mcast_find(dev, gid);
	member = group ? mcast_find_member(group, qp) : NULL;
	if (!member) {
		if ((!group && mcast_check(dev, SKIFF_LIMIT_MCAST_GRP, dev->group_count, why)) ||
		    mcast_check(dev, SKIFF_LIMIT_MCAST_QP_ATTACH, group ? group->member_count : 0,
				why) ||
		    mcast_check(dev, SKIFF_LIMIT_TOTAL_MCAST_QP_ATTACH, dev->member_count, why))
			return -ENOMEM;

		group = group ?: mcast_create(dev, gid);
		if (IS_ERR(group))
			return PTR_ERR(group);

		member = no_free_ptr(new);
		member->qp = qp;
		list_add_tail_rcu(&member->node, &group->members);
		group->member_count++;
		dev->member_count++;
	}
	member->attachments++;
	return 0;
}

static void mcast_leave(struct skiff_group *group, struct mcast_member *member)
{
	struct skiff_device *dev = member->qp->dev;

	lockdep_assert_held(&dev->groups_lock);
	list_del_rcu(&member->node);
	kfree_rcu(member, rcu);
	dev->member_count--;
	if (--group->member_count)
		return;

	hash_del_rcu(&group->node);
	dev->group_count--;
	dev->port.ops->leave(&dev->port, &group->gid);
	kfree_rcu(group, rcu);
}

/**
 * skiff_mcast_detach() - undo skiff_mcast_attach()
 * @qp: a UD QP
 * @gid: the group
 *
 * Context: process.
 * Return: 0, or -EINVAL if it is not attached.
 */
int skiff_mcast_detach(struct skiff_qp *qp, const union ib_gid *gid)
{
	struct mcast_member *member;
	struct skiff_group *group;

	guard(mutex)(&qp->dev->groups_lock);
	group = mcast_find(qp->dev, gid);
	member = group ? mcast_find_member(group, qp) : NULL;
	if (!member)
		return -EINVAL;

	if (!--member->attachments)
		mcast_leave(group, member);
	return 0;
}

/**
 * skiff_mcast_detach_all() - take a QP out of every group
 * @qp: which is being destroyed. The core detaches it first; do not stake the kernel on that.
 *
 * Context: process.
 */
void skiff_mcast_detach_all(struct skiff_qp *qp)
{
	struct skiff_group *group;
	struct hlist_node *next;
	unsigned int bucket;

	guard(mutex)(&qp->dev->groups_lock);
	hash_for_each_safe(qp->dev->groups, bucket, next, group, node) {
		struct mcast_member *member = mcast_find_member(group, qp);

		if (member)
			mcast_leave(group, member);
	}
}

/**
 * skiff_mcast_receive() - a link's receive_multicast callback
 * @port: where the train came
 * @skb: consumed
 * @gid: its group
 *
 * Context: bottom halves off, under RCU.
 */
void skiff_mcast_receive(struct skiff_port *port, struct sk_buff *skb, const union ib_gid *gid)
{
	struct skiff_group *group = mcast_find(to_skiff_device(&port->ibdev), gid);
	struct mcast_member *member;

	if (!group)
		return skiff_train_drop(port, skb, SKIFF_RX_NO_QP);

	list_for_each_entry_rcu(member, &group->members, node) {
		struct sk_buff *copy = skb_clone(skb, GFP_ATOMIC | __GFP_NOWARN);

		if (copy)
			skiff_engine_deliver(member->qp, copy);
		else
			skiff_drop(port, SKIFF_RX_OVERFLOW, skiff_train_packets(skb));
	}
	consume_skb(skb);
}
