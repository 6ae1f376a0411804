// SPDX-License-Identifier: GPL-2.0
/* Address handles. A send request names one by the number that the kernel gives it. */
#include "provider.h"

static struct ibv_ah *create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	WITH_DRIVER_PART(ib_uverbs_create_ah_resp, rxe_create_ah_resp) response = {};
	struct ah *ah = calloc(1, sizeof(*ah));
	int err;

	if (!ah)
		return NULL;

	err = ibv_cmd_create_ah(pd, &ah->ibv, attr, &response.core, sizeof(response));
	ah->number = response.driver.ah_num;
	return err ? discard(ah, err) : &ah->ibv;
}

static int destroy_ah(struct ibv_ah *ah)
{
	return free_unless(ibv_cmd_destroy_ah(ah), container_of(ah, struct ah, ibv));
}

const struct verbs_context_ops ah_verbs = {
	.create_ah = create_ah,
	.destroy_ah = destroy_ah,
};
