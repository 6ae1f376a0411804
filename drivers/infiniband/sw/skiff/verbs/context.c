// SPDX-License-Identifier: GPL-2.0
/* A process's context, and what its provider may use beyond rxe's ABI. */
#include <linux/units.h>

#include "base/compat.h"
#include "base/ring.h"
#include "verbs/verbs.h"

#define FEATURES	(SKIFF_FEATURE_DOORBELL_THRESHOLD | SKIFF_FEATURE_TIMESTAMPS | \
			 SKIFF_FEATURE_XRC)

static int alloc_ucontext(struct ib_ucontext *ibcontext, struct ib_udata *udata)
{
	struct skiff_alloc_context_cmd command = {};
	struct skiff_alloc_context_resp response;
	size_t known = min(udata->inlen, sizeof(command));

	if (known && ib_copy_from_udata(&command, udata, known))
		return -EFAULT;
	if (command.magic != SKIFF_ABI_MAGIC)
		return 0;
	if (known < sizeof(command))
		return -EINVAL;
	if (command.reserved || !ib_is_udata_cleared(udata, known, udata->inlen - known))
		return -EOPNOTSUPP;

	response.features = command.features & FEATURES;
	to_skiff_context(ibcontext)->features = response.features;
	return skiff_respond(udata, &response, sizeof(response));
}

/* This lets a process import a context. It learns the features from query_device. */
static int query_ucontext(struct ib_ucontext *context, struct uverbs_attr_bundle *attrs)
{
	return 0;
}

/*
 * A context holds nothing of ours. Providing this as disassociate_ucontext lets
 * the core remove the device under a process, which keeps only dead rings.
 */
static void forget_ucontext(struct ib_ucontext *context)
{
}

/* Add what only some contexts can use to the device's attributes, if this one can. */
int skiff_context_describe(struct ib_device_attr *attr, struct ib_udata *udata)
{
	struct skiff_query_device_resp response;
	struct ib_ucontext *context;

	/* Only then is @udata known to be a process's. It names no object, and so no context. */
	if (!udata || !udata->outlen)
		return 0;
	context = ib_uverbs_get_ucontext(container_of(udata, struct uverbs_attr_bundle,
						      driver_udata));
	if (IS_ERR(context))
		return PTR_ERR(context);

	response.features = to_skiff_context(context)->features;
	if (response.features & SKIFF_FEATURE_TIMESTAMPS) {
		attr->timestamp_mask = U64_MAX;
		attr->hca_core_clock = NSEC_PER_SEC / HZ_PER_KHZ;
	}
	if (response.features & SKIFF_FEATURE_XRC) {
		attr->device_cap_flags |= IB_DEVICE_XRC;
		attr->odp_caps.per_transport_caps.xrc_odp_caps =
			attr->odp_caps.per_transport_caps.rc_odp_caps & ~SKIFF_ODP_SUPPORT_NEWER;
	}
	response.clock = ktime_get_ns();
	return response.features ? skiff_respond(udata, &response, sizeof(response)) : 0;
}

const struct ib_device_ops skiff_context_verbs = {
	.alloc_ucontext = alloc_ucontext,
	.dealloc_ucontext = forget_ucontext,
	.disassociate_ucontext = forget_ucontext,
	.mmap = skiff_ring_mmap,
	.mmap_free = skiff_ring_mmap_free,
	.query_ucontext = query_ucontext,

	INIT_RDMA_OBJ_SIZE(ib_ucontext, skiff_context, ibcontext),
};
