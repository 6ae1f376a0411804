// SPDX-License-Identifier: GPL-2.0
/* What "rdma resource show qp -dd" adds to the core's account of a QP. Any user may ask. */
#include <net/netlink.h>
#include <rdma/restrack.h>
#include <uapi/rdma/rdma_netlink.h>

#include "obj/qp.h"
#include "verbs/verbs.h"
#include "wire/psn.h"

static bool put_traffic(struct sk_buff *msg, const struct skiff_traffic *traffic)
{
	return !rdma_nl_put_driver_u64(msg, "tx_packets", traffic->tx_packets) &&
	       !rdma_nl_put_driver_u64(msg, "tx_bytes", traffic->tx_bytes) &&
	       !rdma_nl_put_driver_u64(msg, "rx_packets", traffic->rx_packets) &&
	       !rdma_nl_put_driver_u64(msg, "rx_bytes", traffic->rx_bytes);
}

/* The core shows the next PSN to send, and the next that is expected. */
static bool put_requester(struct sk_buff *msg, const struct skiff_requester *req)
{
	u32 oldest = READ_ONCE(req->oldest);
	int in_flight = READ_ONCE(req->next) - oldest;

	return !rdma_nl_put_driver_u32(msg, "unacked_psn", oldest & SKIFF_PSN_MASK) &&
	       !rdma_nl_put_driver_u32(msg, "in_flight", clamp(in_flight, 0, SKIFF_MAX_WINDOW)) &&
	       !rdma_nl_put_driver_u32(msg, "window", req->congestion.window) &&
	       !rdma_nl_put_driver_u32(msg, "rtt_ns", req->congestion.rtt) &&
	       !rdma_nl_put_driver_u64(msg, "retransmits", req->retransmits);
}

static bool put_path(struct sk_buff *msg, const struct rdma_ah_attr *ah)
{
	return !(rdma_ah_get_ah_flags(ah) & IB_AH_GRH) ||
	       !rdma_nl_put_driver_u32(msg, "gid_index", rdma_ah_read_grh(ah)->sgid_index);
}

static int fill_res_qp_entry(struct sk_buff *msg, struct ib_qp *ibqp)
{
	struct skiff_qp_handle *handle = to_skiff_qp_handle(ibqp);
	struct skiff_qp *qp = handle->qp;
	struct nlattr *nest;
	bool fits;

	guard(spinlock_bh)(&handle->query_lock);
	if (handle->dying)
		return -EAGAIN;

	nest = nla_nest_start_noflag(msg, RDMA_NLDEV_ATTR_DRIVER);
	if (!nest)
		return -EMSGSIZE;

	fits = data_race(put_traffic(msg, &qp->traffic) && put_path(msg, &qp->attr.ah) &&
			 (!skiff_qp_is_reliable(qp) || put_requester(msg, &qp->req)));
	if (!fits) {
		nla_nest_cancel(msg, nest);
		return -EMSGSIZE;
	}
	nla_nest_end(msg, nest);
	return 0;
}

const struct ib_device_ops skiff_resource_verbs = {
	.fill_res_qp_entry = fill_res_qp_entry,
};
