// SPDX-License-Identifier: GPL-2.0
#include <rdma/rdma_user_rxe.h>

#include "verbs/verbs.h"

/* A process names a handle by number, in its send ring. */
static int ah_publish(struct skiff_ah *ah, struct ib_udata *udata)
{
	struct skiff_ah_entry *entry __free(kfree) = kzalloc(sizeof(*entry), GFP_KERNEL_ACCOUNT);
	struct skiff_pool *pool = &to_skiff_device(ah->ibah.device)->ahs;
	struct rxe_create_ah_resp response = {};
	int err;

	if (!entry)
		return -ENOMEM;

	err = skiff_pool_reserve(pool, &response.ah_num);
	if (err)
		return err;

	err = skiff_respond(udata, &response, sizeof(response));
	if (err) {
		skiff_pool_remove(pool, response.ah_num);
		return err;
	}

	entry->address = ah->address;
	entry->pd = ah->ibah.pd;
	entry->number = response.ah_num;
	ah->entry = no_free_ptr(entry);
	skiff_pool_publish(pool, response.ah_num, ah->entry);
	return 0;
}

static int skiff_create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *init,
			   struct ib_udata *udata)
{
	struct skiff_verb verb = SKIFF_VERB(CREATE_AH, ibah->device, udata);
	struct skiff_port *port = to_skiff_port(ibah->device);
	struct skiff_ah *ah = to_skiff_ah(ibah);
	int err;

	err = skiff_verb_begin(&verb) ?:
	      port->ops->resolve(port, init->ah_attr, skiff_caller_netns(udata), &ah->address,
				 &verb.why);
	if (!err && port->ops->prepare && init->flags & RDMA_CREATE_AH_SLEEPABLE)
		err = port->ops->prepare(port, &ah->address);
	if (err || !udata)
		return skiff_verb_end(&verb, err);

	err = skiff_quota_take(verb.dev, SKIFF_LIMIT_AH, 1);
	if (!err) {
		err = ah_publish(ah, udata);
		if (err)
			skiff_quota_return(verb.dev, SKIFF_LIMIT_AH, 1);
	}
	return skiff_verb_end(&verb, err);
}

static int skiff_query_ah(struct ib_ah *ibah, struct rdma_ah_attr *attr)
{
	const struct skiff_address *address = &to_skiff_ah(ibah)->address;

	*attr = (struct rdma_ah_attr) { .type = ibah->type };
	rdma_ah_set_port_num(attr, SKIFF_PORT_NUM);
	rdma_ah_set_sl(attr, address->sl);
	rdma_ah_set_dlid(attr, address->dlid);
	rdma_ah_set_path_bits(attr, address->path_bits);
	if (address->global) {
		rdma_ah_set_grh(attr, NULL, address->flow_label,
				ibah->sgid_attr ? ibah->sgid_attr->index : 0, address->hop_limit,
				address->traffic_class);
		rdma_ah_set_dgid_raw(attr, (void *)&address->dest);
	}
	return 0;
}

static int skiff_destroy_ah(struct ib_ah *ibah, u32 flags)
{
	struct skiff_ah_entry *entry = to_skiff_ah(ibah)->entry;

	if (entry) {
		skiff_pool_remove(&to_skiff_device(ibah->device)->ahs, entry->number);
		skiff_quota_return(to_skiff_device(ibah->device), SKIFF_LIMIT_AH, 1);
		kfree_rcu(entry, rcu);
	}
	return 0;
}

const struct ib_device_ops skiff_ah_verbs = {
	.create_ah = skiff_create_ah,
	.create_user_ah = skiff_create_ah,
	.destroy_ah = skiff_destroy_ah,
	.query_ah = skiff_query_ah,

	INIT_RDMA_OBJ_SIZE(ib_ah, skiff_ah, ibah),
};
