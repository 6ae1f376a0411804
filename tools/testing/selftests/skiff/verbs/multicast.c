// SPDX-License-Identifier: GPL-2.0
/* UD multicast, in the address family of the ends' GIDs. */
#include "harness/harness.h"

#define MULTICAST_QPN	0xffffff
#define MULTICAST_LID	0xc000

static const struct qp_opts ud_opts = { .type = IBV_QPT_UD };

static union ibv_gid group(unsigned int number)
{
	union ibv_gid gid;

	if (!end_is_roce(end_a))
		skip("on InfiniBand the subnet manager assigns the groups");
	if (!end_a->dev.orig_attr.max_mcast_grp)
		skip("the device has no multicast groups");
	inet_pton(AF_INET6, end_is_ipv4(end_a) ? "::ffff:239.77.0.0" : "ff05::77:0", &gid);
	gid.raw[14] = (number + 1) >> 8;
	gid.raw[15] = number + 1;
	return gid;
}

static struct qp *ready_qp(struct end *end)
{
	struct qp *qp = qp_new(end, &ud_opts);

	qp_bring_up(qp, IBV_QPS_RTS);
	return qp;
}

static struct qp *member(struct end *end, union ibv_gid gid)
{
	struct qp *qp = ready_qp(end);

	check_eq(ibv_attach_mcast(qp->ibv, &gid, MULTICAST_LID), 0);
	return qp;
}

static void aim(struct qp *qp, union ibv_gid gid)
{
	qp->attr.ah_attr = end_path(qp->end, qp->end);
	qp->attr.ah_attr.grh.dgid = gid;
	qp->attr.dest_qp_num = MULTICAST_QPN;
	qp->ah = must(ibv_create_ah(qp->ibv->pd, &qp->attr.ah_attr));
}

/* Sends one datagram, of which each of the @n members must get one copy. */
static void broadcast(struct qp *sender, struct qp **members, int n)
{
	size_t len = rnd_range(1, mtu_bytes(ends_mtu()));
	struct buf *local = buf_new(sender->end, len);
	struct op *ops = must(calloc(n, sizeof(*ops)));

	for (int i = 0; i < n; i++) {
		ops[i] = op_make(IBV_WR_SEND_WITH_IMM, local, 0, buf_new(members[i]->end, len), 0,
				 len);
		ops[i].imm = ops[0].imm;
		sender->peer = members[i];
		op_post_recv(sender, &ops[i]);
	}
	op_post_send(sender, ops);
	op_expect_send(sender, ops);
	for (int i = 0; i < n; i++) {
		sender->peer = members[i];
		op_expect_recv(sender, &ops[i]);
		op_apply(&ops[i]);
	}
	free(ops);
}

/* Gives @qp a receive that nothing may complete. */
static void set_trap(struct qp *qp)
{
	struct buf *bait = buf_new(qp->end, GRH_LEN + mtu_bytes(IBV_MTU_4096));
	struct ibv_sge sge = { bait->iova, bait->len, bait->lkey };
	struct ibv_recv_wr *bad, wr = { .sg_list = &sge, .num_sge = 1 };

	check_eq(ibv_post_recv(qp->ibv, &wr, &bad), 0);
}

/* A second copy of any datagram would take the receive that the next one expects. */
TEST_CASE(multicast, reaches_every_member_once, 0)
{
	union ibv_gid gid = group(0);
	struct qp *members[] = {
		member(end_a, gid), member(end_a, gid), member(end_b, gid), member(end_b, gid),
	};

	check_eq(ibv_attach_mcast(members[2]->ibv, &gid, MULTICAST_LID), 0);
	array_for_each(sender, members) {
		trying("member %td as the sender", sender - members);
		aim(*sender, gid);
		broadcast(*sender, members, ARRAY_SIZE(members));
	}
	array_for_each(qp, members)
		set_trap(*qp);
	linger();
	array_for_each(qp, members)
		expect_no_wc((*qp)->ibv->recv_cq);
}

TEST_CASE(multicast, grh_names_the_group, 0)
{
	union ibv_gid gid = group(0);
	struct qp *sender = ready_qp(end_a), *qp = member(end_b, gid);
	size_t len = end_is_ipv4(end_a) ? 4 : sizeof(gid);

	aim(sender, gid);
	broadcast(sender, &qp, 1);
	/* Both forms of the header end with the destination. */
	check(!memcmp((uint8_t *)qp->grh->addr + GRH_LEN - len, gid.raw + sizeof(gid) - len, len));
}

TEST_CASE(multicast, reaches_no_one_else, 0)
{
	union ibv_gid gid = group(0);
	struct qp *sender = ready_qp(end_a), *qp = member(end_b, gid);
	struct qp *left = member(end_b, gid), *other_qkey = member(end_b, gid);
	struct qp *others[] = { ready_qp(end_b), member(end_b, group(1)), left, other_qkey };

	check_eq(ibv_detach_mcast(left->ibv, &gid, MULTICAST_LID), 0);
	other_qkey->attr.qkey++;
	check_eq(ibv_modify_qp(other_qkey->ibv, &other_qkey->attr, IBV_QP_QKEY), 0);
	array_for_each(other, others)
		set_trap(*other);
	aim(sender, gid);
	broadcast(sender, &qp, 1);
	broadcast(sender, &qp, 1);
	array_for_each(other, others)
		expect_no_wc((*other)->ibv->recv_cq);
}

TEST_CASE(multicast, leave_and_join_again, 0)
{
	union ibv_gid gid = group(0);
	struct qp *sender = ready_qp(end_a);

	aim(sender, gid);
	for (int round = 0; round < 3; round++) {
		struct qp *qp = member(end_b, gid);

		broadcast(sender, &qp, 1);
		check_eq(ibv_destroy_qp(qp->ibv), EBUSY);
		check_eq(ibv_detach_mcast(qp->ibv, &gid, MULTICAST_LID), 0);
		check_eq(ibv_detach_mcast(qp->ibv, &gid, MULTICAST_LID), EINVAL);
		qp_destroy(qp);
	}
}

/* To the kernel's core these are two attachments, each of which holds the QP. */
TEST_CASE(multicast, attached_under_two_lids, 0)
{
	union ibv_gid gid = group(0);
	struct qp *sender = ready_qp(end_a), *qp = member(end_b, gid);

	aim(sender, gid);
	check_eq(ibv_attach_mcast(qp->ibv, &gid, MULTICAST_LID + 1), 0);
	check_eq(ibv_detach_mcast(qp->ibv, &gid, MULTICAST_LID), 0);
	broadcast(sender, &qp, 1);
	check_eq(ibv_detach_mcast(qp->ibv, &gid, MULTICAST_LID + 1), 0);
	qp_destroy(qp);
}

TEST_CASE(multicast, bad_attachments, LOCAL)
{
	union ibv_gid gid = group(0);

	check_eq(ibv_attach_mcast(pair_open(NULL)->ibv, &gid, MULTICAST_LID), EINVAL);
	check_eq(ibv_attach_mcast(ready_qp(end_a)->ibv, &end_b->gid.gid, MULTICAST_LID), EINVAL);
}

TEST_CASE(multicast, fullest_group, LARGE)
{
	int most = end_b->dev.orig_attr.max_mcast_qp_attach;
	struct qp **members = must(calloc(most, sizeof(*members)));
	struct qp *sender = ready_qp(end_a);
	union ibv_gid gid = group(0);

	for (int i = 0; i < most; i++)
		members[i] = member(end_b, gid);
	check_eq(ibv_attach_mcast(ready_qp(end_b)->ibv, &gid, MULTICAST_LID), ENOMEM);
	aim(sender, gid);
	broadcast(sender, members, most);
}

TEST_CASE(multicast, most_groups, LARGE)
{
	int most = end_b->dev.orig_attr.max_mcast_grp;
	struct qp *sender = ready_qp(end_a), *qp = ready_qp(end_b);
	union ibv_gid gid;

	for (int i = 0; i <= most; i++) {
		trying("group %d of %d", i, most);
		gid = group(i);
		check_eq(ibv_attach_mcast(qp->ibv, &gid, MULTICAST_LID), i < most ? 0 : ENOMEM);
	}
	aim(sender, group(0));
	broadcast(sender, &qp, 1);
	aim(sender, group(most - 1));
	broadcast(sender, &qp, 1);
}

TEST_CASE(multicast, refused_without_groups, 0)
{
	struct ibv_ah_attr path = end_path(end_a, end_a);

	if (end_a->dev.orig_attr.max_mcast_grp)
		skip("the device has multicast groups");
	inet_pton(AF_INET6, end_is_ipv4(end_a) ? "::ffff:239.77.0.1" : "ff05::77:1",
		  &path.grh.dgid);
	check_eq(ibv_attach_mcast(ready_qp(end_a)->ibv, &path.grh.dgid, MULTICAST_LID), EOPNOTSUPP);
	check(!ibv_create_ah(end_a->pd, &path));
	check_eq(errno, EOPNOTSUPP);
}
