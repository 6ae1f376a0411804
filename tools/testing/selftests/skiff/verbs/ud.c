// SPDX-License-Identifier: GPL-2.0
/* Unreliable datagrams: address handles, the GRH and Q_Keys. */
#include <netinet/ip.h>

#include "harness/harness.h"

#define IB_NEXT_HEADER	0x1b
/* UDP, BTH, DETH and ICRC. */
#define ROCE_OVERHEAD	(8 + 12 + 8 + 4)

static struct qp *ud_pair(void)
{
	return pair_open_type(IBV_QPT_UD);
}

TEST_CASE(ud, sizes, BASIC)
{
	const size_t mtu = mtu_bytes(ends_mtu());
	const size_t sizes[] = { 0, 1, 2, 3, 4, 63, 64, 255, 257, mtu - 1, mtu };
	struct buf *local = buf_new(end_a, mtu + 3), *remote = buf_new(end_b, mtu + 3);
	struct qp *qp = ud_pair();

	array_for_each(len, sizes) {
		for (int i = 0; i < 4; i++) {
			struct op op = op_make(i & 1 ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND, local, i,
					       remote, 3 - i, *len);

			trying("%s of %zu bytes", opcode_name(op.opcode), *len);
			if (i & 2 && *len <= qp->cap.max_inline_data)
				op.flags |= IBV_SEND_INLINE;
			buf_randomize(local, 0, local->len);
			op_run(qp, &op);
		}
	}
	qp_exercise(qp->peer);
}

TEST_CASE(ud, sge_lists, BASIC)
{
	struct buf *local = buf_new(end_a, 2 * PAGE), *remote = buf_new(end_b, 2 * PAGE);
	struct qp *qp = pair_open(&(struct qp_opts){ .type = IBV_QPT_UD, .sges = 18 });
	struct op op = op_empty();

	for (int i = 18; i > 0; i--)
		spans_add(&op.local, local, 400 * i, i);
	spans_add(&op.remote, remote, PAGE - 7, 100);
	spans_add(&op.remote, remote, 1, 100);
	op_run(qp, &op);
}

/* Sends @len bytes into one SGE, as most programs receive them, and returns its GRH. */
static struct ibv_grh *receive_with_grh(struct qp *qp, size_t len, struct ibv_wc *wc)
{
	struct buf *local = buf_new(qp->end, len), *remote = buf_new(qp->peer->end, GRH_LEN + len);
	struct op op = op_make(IBV_WR_SEND, local, 0, remote, GRH_LEN, len);
	struct ibv_sge sge = { remote->iova, remote->len, remote->lkey };
	struct ibv_recv_wr *bad, wr = { .wr_id = op.id, .sg_list = &sge, .num_sge = 1 };

	check_eq(ibv_post_recv(qp->peer->ibv, &wr, &bad), 0);
	op_post_send(qp, &op);
	op_expect_send(qp, &op);
	*wc = op_expect_recv(qp, &op);
	op_apply(&op);
	buf_accept(remote, 0, GRH_LEN);
	return (struct ibv_grh *)remote->mem;
}

static uint16_t ones_complement_sum(const void *data, size_t len)
{
	const uint16_t *word = data;
	uint32_t sum = 0;

	for (; len; len -= 2)
		sum += *word++;
	return sum % 0xffff;
}

/* RoCEv2 puts an IPv4 header in the last 20 bytes, and libibverbs trusts its checksum. */
static void check_ipv4_grh(const struct ibv_grh *grh, const struct ibv_global_route *route,
			   size_t len)
{
	const struct iphdr *ip = (const struct iphdr *)(grh + 1) - 1;

	check_eq(ip->version, 4);
	check_eq(ip->ihl, 5);
	check_eq(ip->tos & ~IPTOS_ECN_MASK, route->traffic_class);
	check_eq(ntohs(ip->tot_len), sizeof(*ip) + ROCE_OVERHEAD + len);
	check_eq(ip->ttl, route->hop_limit);
	check_eq(ip->protocol, IPPROTO_UDP);
	check(!memcmp(&ip->saddr, end_a->gid.gid.raw + 12, 4));
	check(!memcmp(&ip->daddr, end_b->gid.gid.raw + 12, 4));
	check_eq(ones_complement_sum(ip, sizeof(*ip)), 0);
}

static void check_ipv6_grh(const struct ibv_grh *grh, const struct ibv_global_route *route,
			   size_t len)
{
	uint32_t first = ntohl(grh->version_tclass_flow);
	bool roce = end_is_roce(end_a);

	check_eq(first >> 28, 6);
	check_eq(first >> 20 & 0xff & ~IPTOS_ECN_MASK, route->traffic_class);
	check_eq(first & 0xfffff, route->flow_label);
	check_eq(ntohs(grh->paylen), ROCE_OVERHEAD + len - (roce ? 0 : 8));
	check_eq(grh->next_hdr, roce ? IPPROTO_UDP : IB_NEXT_HEADER);
	check_eq(grh->hop_limit, route->hop_limit);
	check(!memcmp(&grh->sgid, &end_a->gid.gid, sizeof(grh->sgid)));
	check(!memcmp(&grh->dgid, &end_b->gid.gid, sizeof(grh->dgid)));
}

TEST_CASE(ud, grh, 0)
{
	struct qp *qp = ud_pair();
	struct ibv_ah_attr *path = &qp->attr.ah_attr;
	struct ibv_grh *grh;
	struct ibv_wc wc;

	path->is_global = 1;
	path->grh.traffic_class = 0x68;
	path->grh.flow_label = 0xabcde;
	/* The hop limit stays at the default: on RoCE the core replaces it with the route's. */
	qp->ah = must(ibv_create_ah(end_a->pd, path));

	grh = receive_with_grh(qp, 100, &wc);
	if (end_is_ipv4(end_a))
		check_ipv4_grh(grh, &path->grh, 100);
	else
		check_ipv6_grh(grh, &path->grh, 100);
	check_eq(wc.pkey_index, 0);
}

TEST_CASE(ud, reply_to_the_sender, BASIC)
{
	struct qp *qp = ud_pair();
	struct ibv_wc wc;
	struct ibv_grh *grh = receive_with_grh(qp, 33, &wc);

	qp->peer->ah = must(ibv_create_ah_from_wc(end_b->pd, &wc, grh, PORT));
	qp->peer->attr.dest_qp_num = wc.src_qp;
	qp_exercise(qp->peer);
}

/* A datagram that is dropped completes at its sender, and leaves the receive to the next. */
static void expect_dropped(struct qp *qp, uint32_t qpn, uint32_t qkey)
{
	struct op lost = op_fresh(qp, IBV_WR_SEND, 50), next = op_fresh(qp, IBV_WR_SEND, 60);

	op_post_recv(qp, &next);
	lost.qkey = qkey;
	qp->attr.dest_qp_num = qpn;
	op_post_send(qp, &lost);
	op_expect_send(qp, &lost);

	next.qkey = qp->peer->attr.qkey;
	qp->attr.dest_qp_num = qp->peer->ibv->qp_num;
	op_post_send(qp, &next);
	op_finish(qp, &next);
}

static uint32_t qkey_violations(struct end *end)
{
	struct ibv_port_attr port;

	check_ok(ibv_query_port(end->ctx, PORT, &port));
	return port.qkey_viol_cntr;
}

TEST_CASE(ud, wrong_qkey_is_dropped, BASIC)
{
	uint32_t before = qkey_violations(end_b);
	struct qp *qp = ud_pair();

	expect_dropped(qp, qp->peer->ibv->qp_num, QKEY ^ 1);
	wait_until(qkey_violations(end_b) == before + 1);
}

TEST_CASE(ud, wrong_qp_is_dropped, BASIC)
{
	struct qp *qp = ud_pair(), *rc = pair_open(NULL);
	struct op op = op_fresh(rc, IBV_WR_SEND, 60);

	expect_dropped(qp, 0xfffffe, QKEY);
	op_post_recv(rc, &op);
	expect_dropped(qp, rc->peer->ibv->qp_num, QKEY);
	op_post_send(rc, &op);
	op_finish(rc, &op);
}

/* A Q_Key with its top bit set stands for the QP's own. */
TEST_CASE(ud, controlled_qkey, 0)
{
	struct qp *qp = ud_pair();
	struct op op = op_fresh(qp, IBV_WR_SEND, 10);

	op.qkey = 0x80001234;
	op_run(qp, &op);
}

TEST_CASE(ud, qkey_changes_in_rts, BASIC)
{
	struct qp *qp = ud_pair();

	qp->peer->attr.qkey = QKEY + 1;
	check_eq(ibv_modify_qp(qp->peer->ibv, &qp->peer->attr, IBV_QP_QKEY), 0);
	check_eq(qp_query(qp->peer).qkey, QKEY + 1);
	expect_dropped(qp, qp->peer->ibv->qp_num, QKEY);
}

TEST_CASE(ud, no_receive_is_harmless, 0)
{
	struct qp *qp = ud_pair();
	struct op op = op_fresh(qp, IBV_WR_SEND, 10);

	op_post_send(qp, &op);
	op_expect_send(qp, &op);
	qp_exercise(qp->peer);
	check_eq(qp_state(qp->peer), IBV_QPS_RTS);
	expect_no_wc(qp->peer->ibv->recv_cq);
	expect_no_event(end_b);
}

TEST_CASE(ud, longer_than_mtu, LOCAL)
{
	struct qp *qp = ud_pair();
	struct op op = op_fresh(qp, IBV_WR_SEND, mtu_bytes(end_a->port.active_mtu) + 1);

	op_run_failing(qp, &op, IBV_WC_LOC_LEN_ERR);
	check_eq(qp_state(qp), IBV_QPS_SQE);
}

/* The datagram is dropped, and the next one finds the same receive. */
TEST_CASE(ud, datagram_too_long, 0)
{
	uint64_t dropped = end_counter(end_b, "rx_bad_request");
	struct qp *qp = ud_pair();
	struct op fits = op_fresh(qp, IBV_WR_SEND, 100), too_long = op_fresh(qp, IBV_WR_SEND, 101);

	op_post_recv(qp, &fits);
	op_post_send(qp, &too_long);
	op_expect_send(qp, &too_long);
	wait_until(end_counter(end_b, "rx_bad_request") == dropped + 1);
	op_post_send(qp, &fits);
	op_finish(qp, &fits);
	check_eq(qp_state(qp->peer), IBV_QPS_RTS);
}

TEST_CASE(ud, receive_with_bad_key, 0)
{
	struct qp *qp = ud_pair();
	struct op op = op_fresh(qp, IBV_WR_SEND, 100);

	op.remote.at[0].lkey ^= 1;
	op_post(qp, &op);
	op_expect_send(qp, &op);
	expect_wc(qp->peer->ibv->recv_cq, op.id, IBV_WC_LOC_PROT_ERR);
}

TEST_CASE(ud, ah_of_another_pd, LOCAL)
{
	struct qp *qp = ud_pair();
	struct op op = op_fresh(qp, IBV_WR_SEND, 100);

	qp->ah = must(ibv_create_ah(must(ibv_alloc_pd(end_a->ctx)), &qp->attr.ah_attr));
	op_run_failing(qp, &op, IBV_WC_LOC_QP_OP_ERR);
}

TEST_CASE(ud, bad_address_handles, LOCAL)
{
	const struct ibv_ah_attr good = end_path(end_a, end_b);
	struct ibv_ah_attr path = good;

	path.port_num = end_a->dev.orig_attr.phys_port_cnt + 1;
	check_refused(ibv_create_ah(end_a->pd, &path), EINVAL);
	path = good;
	path.is_global = 1;
	path.grh.sgid_index = 255;
	check(!ibv_create_ah(end_a->pd, &path));
	if (end_is_roce(end_a)) {
		path = good;
		path.is_global = 0;
		check_refused(ibv_create_ah(end_a->pd, &path), EINVAL);
	}
}

/* One chain of equal datagrams, whose destination changes: none may follow its neighbour. */
TEST_CASE(ud, chain_to_several_destinations, 0)
{
	const struct qp_opts opts = { .type = IBV_QPT_UD };
	struct qp *targets[] = { qp_new(end_b, &opts), qp_new(end_b, &opts), qp_new(end_a, &opts) };
	struct ibv_ah *ahs[ARRAY_SIZE(targets)];
	struct qp *qp = qp_new(end_a, &opts), *chosen[40];
	struct ibv_send_wr wrs[ARRAY_SIZE(chosen)], *bad;
	struct ibv_sge sges[ARRAY_SIZE(chosen)];
	struct op ops[ARRAY_SIZE(chosen)];

	qp_bring_up(qp, IBV_QPS_RTS);
	for (int i = 0; i < ARRAY_SIZE(targets); i++) {
		struct ibv_ah_attr path = end_path(end_a, targets[i]->end);

		qp_bring_up(targets[i], IBV_QPS_RTR);
		ahs[i] = must(ibv_create_ah(end_a->pd, &path));
		qp->attr.ah_attr = path;
	}
	for (int i = 0; i < ARRAY_SIZE(chosen); i++) {
		int target = rnd() % ARRAY_SIZE(targets);

		chosen[i] = targets[target];
		qp->peer = chosen[i];
		qp->ah = ahs[target];
		qp->attr.dest_qp_num = qp->peer->ibv->qp_num;
		ops[i] = op_fresh(qp, IBV_WR_SEND, 200);
		op_post_recv(qp, &ops[i]);
		op_to_wr(qp, &ops[i], &wrs[i], &sges[i]);
		wrs[i].next = i + 1 < ARRAY_SIZE(chosen) ? &wrs[i + 1] : NULL;
	}
	check_eq(ibv_post_send(qp->ibv, wrs, &bad), 0);
	for (int i = 0; i < ARRAY_SIZE(chosen); i++) {
		qp->peer = chosen[i];
		op_finish(qp, &ops[i]);
	}
}
