// SPDX-License-Identifier: GPL-2.0
/* XRC domains. */
#include "provider.h"

static struct ibv_xrcd *open_xrcd(struct ibv_context *context, struct ibv_xrcd_init_attr *attr)
{
	struct verbs_xrcd *xrcd = calloc(1, sizeof(*xrcd));
	struct ib_uverbs_open_xrcd_resp response;
	struct ibv_open_xrcd command;
	int err;

	if (!xrcd)
		return NULL;

	err = ibv_cmd_open_xrcd(context, xrcd, sizeof(*xrcd), attr, &command, sizeof(command),
				&response, sizeof(response));
	return err ? discard(xrcd, err) : &xrcd->xrcd;
}

static int close_xrcd(struct ibv_xrcd *ibv)
{
	struct verbs_xrcd *xrcd = container_of(ibv, struct verbs_xrcd, xrcd);

	return free_unless(ibv_cmd_close_xrcd(xrcd), xrcd);
}

const struct verbs_context_ops xrcd_verbs = {
	.close_xrcd = close_xrcd,
	.open_xrcd = open_xrcd,
};
