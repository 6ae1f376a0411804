// SPDX-License-Identifier: GPL-2.0
/* What the device, its port and its QPs say about themselves, and how objects hold each other. */
#include <net/if.h>
#include <sys/ioctl.h>

#include "harness/harness.h"

/* IPv6, UDP, BTH, RETH, immediate data and ICRC: the most that a full packet adds. */
#define ROCE_HEADERS (40 + 8 + 12 + 16 + 4 + 4)

TEST_CASE(query, device, LOCAL)
{
	const unsigned int tested = IBV_DEVICE_RC_RNR_NAK_GEN | IBV_DEVICE_SRQ_RESIZE |
				    IBV_DEVICE_MEM_WINDOW | IBV_DEVICE_MEM_WINDOW_TYPE_2B |
				    IBV_DEVICE_MEM_MGT_EXTENSIONS;
	const unsigned int absent = IBV_DEVICE_AUTO_PATH_MIG | IBV_DEVICE_RESIZE_MAX_WR |
				    IBV_DEVICE_MEM_WINDOW_TYPE_2A | IBV_DEVICE_RAW_MULTI;
	const struct ibv_device_attr *dev = &end_a->dev.orig_attr;

	check_eq(dev->device_cap_flags & (tested | absent), tested);
	check(dev->node_guid);
	check_eq(dev->node_guid, ibv_get_device_guid(end_a->device));
	check_eq(dev->phys_port_cnt, 1);
	check(dev->atomic_cap != IBV_ATOMIC_NONE);
	check(dev->page_size_cap & PAGE);
	check(dev->max_mr_size > 4 * GiB);
	check(dev->max_res_rd_atom >= dev->max_qp_rd_atom);
	check(dev->max_total_mcast_qp_attach >= dev->max_mcast_grp);
	check(dev->max_pkeys >= end_a->port.pkey_tbl_len);
	check(dev->max_qp > 0 && dev->max_cq > 0 && dev->max_pd > 0 && dev->max_ah > 0);
	check(dev->max_mr > 0 && dev->max_mw > 0 && dev->max_srq > 0);
}

static size_t nic_mtu(struct end *end)
{
	struct ifreq request;

	end_enter(end);
	must(if_indextoname(end->gid.ndev_ifindex, request.ifr_name));
	check_ok(ioctl(socket(AF_INET, SOCK_DGRAM, 0), SIOCGIFMTU, &request));
	return request.ifr_mtu;
}

TEST_CASE(query, port, LOCAL)
{
	const struct ibv_port_attr *port = &end_a->port;
	struct ibv_port_attr other;
	__be16 pkey;

	check_eq(port->max_mtu, IBV_MTU_4096);
	check(port->max_msg_sz >= 1 * GiB && port->max_msg_sz <= 2 * GiB);
	check(port->port_cap_flags & IBV_PORT_CM_SUP);
	check(port->active_speed && port->active_width);
	check_ok(ibv_query_pkey(end_a->ctx, PORT, 0, &pkey));
	check_eq(pkey, 0xffff);
	check(ibv_query_pkey(end_a->ctx, PORT, port->pkey_tbl_len, &pkey));
	check_eq(ibv_query_port(end_a->ctx, PORT + 1, &other), EINVAL);
	if (!end_is_roce(end_a))
		return;
	check_eq(end_a->gid.gid_type, IBV_GID_TYPE_ROCE_V2);
	check(mtu_bytes(port->active_mtu) + ROCE_HEADERS <= nic_mtu(end_a));
}

static void check_path(const struct ibv_ah_attr *got, const struct ibv_ah_attr *set)
{
	check_eq(got->port_num, set->port_num);
	check_eq(got->is_global, set->is_global);
	check_eq(got->sl, set->sl);
	if (!set->is_global)
		return check_eq(got->dlid, set->dlid);
	check(!memcmp(&got->grh.dgid, &set->grh.dgid, sizeof(set->grh.dgid)));
	check_eq(got->grh.sgid_index, set->grh.sgid_index);
	check_eq(got->grh.traffic_class, set->grh.traffic_class);
	check_eq(got->grh.flow_label, set->grh.flow_label);
}

TEST_CASE(query, qp, LOCAL)
{
	struct qp *qp = pair_new(&(struct qp_opts){ .depth = 21, .sges = 3, .signal_all = true });
	struct ibv_qp_attr got, *set = &qp->attr;
	struct ibv_qp_init_attr init;
	struct op op;

	check(qp->cap.max_send_wr >= 21 && qp->cap.max_recv_wr >= 21);
	check(qp->cap.max_send_sge >= 3 && qp->cap.max_recv_sge >= 3);
	check_ok(ibv_query_qp(qp->ibv, &got, IBV_QP_CAP, &init));
	check(!memcmp(&got.cap, &qp->cap, sizeof(got.cap)));
	check(!memcmp(&init.cap, &qp->cap, sizeof(init.cap)));
	check(init.sq_sig_all);

	set->path_mtu = IBV_MTU_512;
	set->qp_access_flags = IBV_ACCESS_REMOTE_READ;
	set->max_rd_atomic = 2;
	set->max_dest_rd_atomic = 4;
	set->min_rnr_timer = 9;
	set->timeout = 19;
	set->retry_cnt = 6;
	set->rnr_retry = 5;
	set->ah_attr.grh.traffic_class = 0x20;
	set->ah_attr.grh.flow_label = 0x12345;
	qp->peer->attr.path_mtu = IBV_MTU_512;
	qp_bring_up(qp, IBV_QPS_RTS);
	qp_bring_up(qp->peer, IBV_QPS_RTS);

	got = qp_query(qp);
	check_eq(got.qp_state, IBV_QPS_RTS);
	check_eq(got.cur_qp_state, IBV_QPS_RTS);
	check_eq(got.port_num, PORT);
	check_eq(got.pkey_index, 0);
	check_eq(got.path_mtu, set->path_mtu);
	check_eq(got.qp_access_flags, set->qp_access_flags);
	check_eq(got.dest_qp_num, set->dest_qp_num);
	check_eq(got.sq_psn, set->sq_psn);
	check_eq(got.rq_psn, set->rq_psn);
	check_eq(got.max_rd_atomic, set->max_rd_atomic);
	check_eq(got.max_dest_rd_atomic, set->max_dest_rd_atomic);
	check_eq(got.min_rnr_timer, set->min_rnr_timer);
	check_eq(got.timeout, set->timeout);
	check_eq(got.retry_cnt, set->retry_cnt);
	check_eq(got.rnr_retry, set->rnr_retry);
	check_path(&got.ah_attr, &set->ah_attr);

	op = op_fresh(qp, IBV_WR_SEND, 3 * 512);
	op_run(qp, &op);
	check_eq(qp_query(qp).sq_psn, (set->sq_psn + 3) & PSN_MASK);
	check_eq(qp_query(qp->peer).rq_psn, (set->sq_psn + 3) & PSN_MASK);
}

/* Packets of a dead connection may still be about. */
TEST_CASE(query, qp_numbers_are_not_reused_soon, LOCAL)
{
	struct ibv_cq *cq = cq_new(end_a, 1);
	struct qp_opts opts = { .depth = 1, .send_cq = cq, .recv_cq = cq };
	uint32_t numbers[100];

	array_for_each(number, numbers) {
		struct qp *qp = qp_new(end_a, &opts);

		*number = qp->ibv->qp_num;
		check(*number > 1 && *number < 0xffffff);
		for (uint32_t *earlier = numbers; earlier < number; earlier++)
			check(*earlier != *number);
		qp_destroy(qp);
	}
}

TEST_CASE(query, objects_in_use_stay, LOCAL)
{
	struct ibv_ah_attr path = end_path(end_a, end_b);
	struct ibv_pd *pd = end_a->pd;
	struct ibv_cq *cq = cq_new(end_a, 1);
	struct qp *qp = qp_new(end_a, &(struct qp_opts){ .send_cq = cq, .recv_cq = cq });
	struct ibv_ah *ah;
	struct ibv_mw *mw;
	struct buf *buf;

	check_eq(ibv_destroy_cq(cq), EBUSY);
	check_eq(ibv_dealloc_pd(pd), EBUSY);
	qp_destroy(qp);
	check_eq(ibv_destroy_cq(cq), 0);

	buf = buf_new(end_a, 8);
	check_eq(ibv_dealloc_pd(pd), EBUSY);
	buf_deregister(buf);

	ah = must(ibv_create_ah(pd, &path));
	check_eq(ibv_dealloc_pd(pd), EBUSY);
	check_eq(ibv_destroy_ah(ah), 0);

	mw = must(ibv_alloc_mw(pd, IBV_MW_TYPE_1));
	check_eq(ibv_dealloc_pd(pd), EBUSY);
	check_eq(ibv_dealloc_mw(mw), 0);
	check_eq(ibv_dealloc_pd(pd), 0);
}
