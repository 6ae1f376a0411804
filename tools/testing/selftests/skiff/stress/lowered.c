// SPDX-License-Identifier: GPL-2.0
/* Limits that "skiffctl set" has lowered are reported, and hold. */
#include "skiffctl.h"

/* Lower a limit of end_a's, and see the device report it. */
#define LOWER(name, value) do {							\
	struct ibv_device_attr attr;						\
										\
	skiffctl(end_a, "set", #name " %d", value);				\
	check_ok(ibv_query_device(end_a->ctx, &attr));				\
	check_eq(attr.name, value);						\
} while (0)

/* Make objects until the device refuses. The kernel has a few of some kinds. */
#define EXHAUST(name, make) do {						\
	int count = 0;								\
										\
	LOWER(name, 20);							\
	while (make)								\
		check(++count <= 20);						\
	check(count >= 10);							\
	expect_why(end_a, "the device would have more than " #name " allows (20)");	\
	skiffctl(end_a, "set", #name " default");				\
} while (0)

static struct ibv_qp *try_qp(struct ibv_cq *cq, struct ibv_qp_cap cap)
{
	return ibv_create_qp(end_a->pd, &(struct ibv_qp_init_attr){
		.qp_type = IBV_QPT_UD, .send_cq = cq, .recv_cq = cq, .cap = cap
	});
}

static struct ibv_srq *try_srq(uint32_t max_wr, uint32_t max_sge)
{
	return ibv_create_srq(end_a->pd,
			      &(struct ibv_srq_init_attr){ .attr = { max_wr, max_sge } });
}

TEST_CASE(lowered, counts, 0)
{
	struct ibv_ah_attr path = end_path(end_a, end_b);
	struct ibv_cq *cq = cq_new(end_a, 1);
	static char byte;

	end_enter(end_a);
	EXHAUST(max_pd, ibv_alloc_pd(end_a->ctx));
	EXHAUST(max_cq, ibv_create_cq(end_a->ctx, 1, NULL, NULL, 0));
	EXHAUST(max_qp, try_qp(cq, (struct ibv_qp_cap){}));
	EXHAUST(max_srq, try_srq(1, 1));
	EXHAUST(max_mr, ibv_reg_mr(end_a->pd, &byte, 1, 0));
	EXHAUST(max_mw, ibv_alloc_mw(end_a->pd, IBV_MW_TYPE_1));
	EXHAUST(max_ah, ibv_create_ah(end_a->pd, &path));
}

TEST_CASE(lowered_rereg, takes_no_further_region, PROVIDER)
{
	static char bytes[2];
	struct ibv_mr *mr = must(ibv_reg_mr(end_a->pd, bytes, 1, 0));

	LOWER(max_mr, 1);
	check_ok(ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_TRANSLATION, NULL, bytes, 2, 0));
	check_refused(ibv_reg_mr(end_a->pd, bytes, 1, 0), ENOMEM);
	skiffctl(end_a, "set", "max_mr default");
}

TEST_CASE(lowered, multicast, 0)
{
	union ibv_gid group = { .raw = { 0xff, 0x0e, [15] = 1 } };
	struct ibv_cq *cq = cq_new(end_a, 1);
	struct ibv_qp *qp = must(try_qp(cq, (struct ibv_qp_cap){}));

	EXHAUST(max_mcast_qp_attach,
		!ibv_attach_mcast(must(try_qp(cq, (struct ibv_qp_cap){})), &group, 0));
	EXHAUST(max_mcast_grp, (group.raw[15]++, !ibv_attach_mcast(qp, &group, 0)));
	LOWER(max_total_mcast_qp_attach, 20);
	check_eq(ibv_attach_mcast(qp, &group, 0), ENOMEM);
	skiffctl(end_a, "set", "max_total_mcast_qp_attach default");
	check_ok(ibv_attach_mcast(qp, &group, 0));
}

static int try_rtr(struct qp *qp, uint8_t depth)
{
	qp->attr.qp_state = IBV_QPS_RTR;
	qp->attr.max_dest_rd_atomic = depth;
	return ibv_modify_qp(qp->ibv, &qp->attr, qp_required_mask(IBV_QPT_RC, IBV_QPS_RTR));
}

/* This leaves the limits lowered. */
TEST_CASE(lowered, sizes, 0)
{
	struct qp *qp = pair_new(NULL), *second = pair_new(NULL), *reader;
	struct buf *buf = buf_alloc(3 * PAGE, 0);
	struct ibv_cq *cq = cq_new(end_a, 1);
	struct op op;

	LOWER(max_sge_rd, 1);
	reader = pair_open(NULL);
	op = op_fresh(reader, IBV_WR_RDMA_READ, 8);
	spans_add(&op.local, op.local.at->buf, 0, 8);
	op_post(reader, &op);
	expect_error(reader->ibv->send_cq, op.id, IBV_WC_LOC_QP_OP_ERR, SKIFF_WHY_TOO_MANY_SGES);
	qp_destroy(reader);

	LOWER(max_qp_rd_atom, 4);
	LOWER(max_res_rd_atom, 6);
	LOWER(max_qp_init_rd_atom, 4);
	qp_move(qp, IBV_QPS_INIT);
	qp_move(second, IBV_QPS_INIT);
	end_enter(end_a);
	check_eq(try_rtr(qp, 5), EINVAL);
	check_eq(try_rtr(qp, 4), 0);
	check_eq(try_rtr(second, 4), ENOMEM);
	qp->attr.qp_state = IBV_QPS_RTS;
	check_eq(ibv_modify_qp(qp->ibv, &qp->attr, qp_required_mask(IBV_QPT_RC, IBV_QPS_RTS)),
		 EINVAL);
	qp_move(qp, IBV_QPS_RESET);
	check_eq(try_rtr(second, 4), 0);

	LOWER(max_qp_wr, 100);
	LOWER(max_sge, 2);
	LOWER(max_cqe, 100);
	LOWER(max_srq_wr, 100);
	LOWER(max_srq_sge, 2);
	LOWER(max_mr_size, (int)(2 * PAGE));
	skiffctl(end_a, "set", "max_inline_data 0");
	must(try_qp(cq, (struct ibv_qp_cap){ 100, 100, 2, 2, 0 }));
	check_refused(try_qp(cq, (struct ibv_qp_cap){ .max_recv_wr = 101 }), EINVAL);
	check_refused(try_qp(cq, (struct ibv_qp_cap){ .max_send_sge = 3 }), EINVAL);
	check_refused(try_qp(cq, (struct ibv_qp_cap){ .max_inline_data = 1 }), EINVAL);
	check_refused(ibv_create_cq(end_a->ctx, 101, NULL, NULL, 0), EINVAL);
	check_refused(try_srq(101, 1), EINVAL);
	check_refused(try_srq(1, 3), EINVAL);
	check_refused(ibv_reg_mr(end_a->pd, buf->mem, buf->len, 0), EINVAL);
	expect_why(end_a, "create_qp refused: 1 is more than max_inline_data (0)");
}
