// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>

#include "harness.h"

struct ibv_xrcd *xrcd_open(struct ibv_context *ctx, int fd, int oflags)
{
	return ibv_open_xrcd(ctx, &(struct ibv_xrcd_init_attr){
		.comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
		.fd = fd,
		.oflags = oflags,
	});
}

struct ibv_xrcd *xrcd_new(struct end *end)
{
	return must(xrcd_open(end->ctx, -1, O_CREAT));
}

struct ibv_srq *xrc_srq_new(struct ibv_xrcd *xrcd, struct ibv_pd *pd, struct ibv_cq *cq,
			    unsigned int depth)
{
	struct ibv_srq_init_attr_ex init = {
		.attr = { .max_wr = depth, .max_sge = 4 },
		.comp_mask = IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD |
			     IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ,
		.srq_type = IBV_SRQT_XRC,
		.pd = pd,
		.xrcd = xrcd,
		.cq = cq,
	};

	return must(ibv_create_srq_ex(xrcd->context, &init));
}

uint32_t xrc_srq_number(struct ibv_srq *srq)
{
	uint32_t number;

	check_ok(ibv_get_srq_num(srq, &number));
	return number;
}

struct qp *xrc_target_new(struct end *end, struct ibv_xrcd *xrcd)
{
	struct ibv_qp_init_attr_ex init = {
		.qp_type = IBV_QPT_XRC_RECV,
		.comp_mask = IBV_QP_INIT_ATTR_XRCD,
		.xrcd = xrcd,
	};

	return qp_adopt(end, must(ibv_create_qp_ex(xrcd->context, &init)));
}
