// SPDX-License-Identifier: GPL-2.0
/*
 * Does the provider add up the lengths in ibv_wr_set_inline_data_list()? A librxe
 * that does not sends an empty message and reports success, and the kernel cannot
 * tell. Distributions backport the fix, so a version says nothing.
 *
 * The missing sum also lets through a list that is too long for the QP, if each of
 * its buffers fits. That shows on a QP in the error state, which takes requests and
 * sends nothing, so the check needs neither an address nor an active port.
 */
#include <errno.h>
#include <string.h>

#include "doctor.h"

#define INLINE_WANTED	64
#define INLINE_MOST	4096

/* Post a list of two buffers, with @length bytes in all. */
static int inline_post(struct ibv_qp *qp, size_t length)
{
	static char zeros[INLINE_MOST];
	struct ibv_data_buf list[] = { { zeros, length - 1 }, { zeros, 1 } };
	struct ibv_qp_ex *ex = ibv_qp_to_qp_ex(qp);

	ibv_wr_start(ex);
	ex->wr_flags = IBV_SEND_INLINE;
	ibv_wr_send(ex);
	ibv_wr_set_inline_data_list(ex, COUNT_OF(list), list);
	return ibv_wr_complete(ex);
}

/* Returns an errno, or else zero and the verdict. */
static int inline_try(struct ibv_pd *pd, struct ibv_cq *cq, bool *faulty)
{
	/* The byte too many may spill into the next slot, so there has to be one. */
	struct ibv_qp_init_attr_ex init = {
		.send_cq = cq,
		.recv_cq = cq,
		.cap = { .max_send_wr = 4, .max_send_sge = 1, .max_inline_data = INLINE_WANTED },
		.qp_type = IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = pd,
		.send_ops_flags = IBV_QP_EX_WITH_SEND,
	};
	struct ibv_qp *qp = ibv_create_qp_ex(pd->context, &init);
	size_t most = init.cap.max_inline_data;
	int error;

	if (!qp)
		return errno;
	error = most > INLINE_MOST ? EMSGSIZE : 0;
	error = error ?: ibv_modify_qp(qp, &(struct ibv_qp_attr){ .qp_state = IBV_QPS_INIT,
								  .port_num = 1 },
				       IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT |
				       IBV_QP_ACCESS_FLAGS);
	error = error ?: ibv_modify_qp(qp, &(struct ibv_qp_attr){ .qp_state = IBV_QPS_ERR },
				       IBV_QP_STATE);
	/* A refusal means something only if a list that fits is taken. */
	error = error ?: inline_post(qp, most);
	*faulty = !error && !inline_post(qp, most + 1);
	ibv_destroy_qp(qp);
	return error;
}

void check_inline_data(const struct device *device, struct ibv_context *context)
{
	struct ibv_pd *pd = ibv_alloc_pd(context);
	struct ibv_cq *cq = pd ? ibv_create_cq(context, 4, NULL, NULL, 0) : NULL;
	bool faulty = false;
	int error = cq ? inline_try(pd, cq, &faulty) : errno;

	if (error)
		found_warning("inline-data",
			      words("not checked, as no QP can be used on %s: %s", device->name,
				    strerror(error)),
			      words("rdma resource show  # is the device, or a cgroup, full?"));
	else if (faulty)
		found_warning("inline-data",
			      words("on %s, ibv_wr_set_inline_data_list() %s", device->name,
				    "sends 0 bytes and reports success"),
			      words("install skiff-provider, or rdma-core 64 or later"));
	else
		found_ok("inline-data", words("on %s, ibv_wr_set_inline_data_list() %s",
					      device->name, "counts all its buffers"));
	if (cq)
		ibv_destroy_cq(cq);
	if (pd)
		ibv_dealloc_pd(pd);
}
