// SPDX-License-Identifier: GPL-2.0
/* The device as a whole: what it can do, its counters, its PDs, and each process's context. */
#include <linux/module.h>
#include <linux/units.h>

#include "base/compat.h"
#include "verbs/verbs.h"

/* What the distributions' librxe binds to. */
#define USER_ABI_VERSION	2

/*
 * A locally administered OUI, so no vendor has it. Programs know rxe by 0 and 0xffffff,
 * and avoid features there that we have.
 */
#define VENDOR_ID		0x02736b

/* 134 ms: we are software, and may have to wait for a CPU. */
#define ACK_DELAY		15

struct skiff_pd {
	struct ib_pd ibpd;
};

#define FEATURES	(SKIFF_FEATURE_DOORBELL_THRESHOLD | SKIFF_FEATURE_TIMESTAMPS | \
			 SKIFF_FEATURE_XRC)

static int device_agree_features(struct ib_ucontext *ibcontext, struct ib_udata *udata)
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

static int skiff_alloc_ucontext(struct ib_ucontext *ibcontext, struct ib_udata *udata)
{
	struct skiff_verb verb = SKIFF_VERB(OPEN_DEVICE, ibcontext->device, udata);

	return skiff_verb_end(&verb,
			      skiff_verb_begin(&verb) ?: device_agree_features(ibcontext, udata));
}

/* This lets a process import a context. It learns the features from query_device. */
static int skiff_query_ucontext(struct ib_ucontext *context, struct uverbs_attr_bundle *attrs)
{
	return 0;
}

/*
 * A context holds nothing of ours. Providing this as disassociate_ucontext lets
 * the core remove the device under a process, which keeps only dead rings.
 */
static void skiff_forget_ucontext(struct ib_ucontext *context)
{
}

/* Add what only some contexts can use to the device's attributes, if this one can. */
static int device_describe_features(struct ib_device_attr *attr, struct ib_udata *udata)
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

static void device_describe_paging(struct ib_device_attr *attr)
{
	u32 datagram = IB_ODP_SUPPORT_SEND | IB_ODP_SUPPORT_RECV | IB_ODP_SUPPORT_SRQ_RECV;
	u32 unreliable = datagram | IB_ODP_SUPPORT_WRITE;

	attr->kernel_cap_flags |= IBK_ON_DEMAND_PAGING;
	attr->odp_caps.general_caps = IB_ODP_SUPPORT | IB_ODP_SUPPORT_IMPLICIT;
	attr->odp_caps.per_transport_caps.ud_odp_caps = datagram;
	attr->odp_caps.per_transport_caps.uc_odp_caps = unreliable;
	attr->odp_caps.per_transport_caps.rc_odp_caps = unreliable | IB_ODP_SUPPORT_READ |
							IB_ODP_SUPPORT_ATOMIC |
							SKIFF_ODP_SUPPORT_NEWER;
}

static int skiff_query_device(struct ib_device *ibdev, struct ib_device_attr *attr,
			      struct ib_udata *udata)
{
	if (udata && udata->inlen && !ib_is_udata_cleared(udata, 0, udata->inlen))
		return -EINVAL;

	*attr = (struct ib_device_attr) {
		.sys_image_guid = ibdev->node_guid,
		.vendor_id = VENDOR_ID,
		.device_cap_flags = IB_DEVICE_BAD_PKEY_CNTR | IB_DEVICE_BAD_QKEY_CNTR |
				    IB_DEVICE_PORT_ACTIVE_EVENT | IB_DEVICE_SYS_IMAGE_GUID |
				    IB_DEVICE_RC_RNR_NAK_GEN | IB_DEVICE_SRQ_RESIZE |
				    IB_DEVICE_MEM_MGT_EXTENSIONS | IB_DEVICE_MEM_WINDOW |
				    IB_DEVICE_MEM_WINDOW_TYPE_2B | IB_DEVICE_FLUSH_GLOBAL |
				    IB_DEVICE_ATOMIC_WRITE,
		.kernel_cap_flags = IBK_ALLOW_USER_UNREG,
		.atomic_cap = IB_ATOMIC_HCA,
		.local_ca_ack_delay = ACK_DELAY,
		.max_pkeys = to_skiff_port(ibdev)->pkey_count,
		.page_size_cap = SKIFF_FAST_PAGE_SIZES,
		.max_fast_reg_page_list_len = SKIFF_MAX_FAST_PAGES,
	};
	skiff_limits_describe(to_skiff_device(ibdev), attr);
	if (rdma_protocol_ib(ibdev, SKIFF_PORT_NUM)) {
		attr->device_cap_flags |= IB_DEVICE_UD_IP_CSUM;
		attr->kernel_cap_flags |= IBK_UD_TSO;
	}
	if (IS_ENABLED(CONFIG_INFINIBAND_ON_DEMAND_PAGING))
		device_describe_paging(attr);
	return device_describe_features(attr, udata);
}

/* There is no firmware. This is how libibverbs spells our fw_ver of 0. */
static void skiff_get_dev_fw_str(struct ib_device *ibdev, char *str)
{
	strscpy(str, "0.0.0", IB_FW_VERSION_NAME_MAX);
}

static int skiff_modify_device(struct ib_device *ibdev, int mask, struct ib_device_modify *modify)
{
	if (mask & ~IB_DEVICE_MODIFY_NODE_DESC)
		return -EOPNOTSUPP;

	if (mask)
		memcpy(ibdev->node_desc, modify->node_desc, sizeof(ibdev->node_desc));
	return 0;
}

static int skiff_query_pkey(struct ib_device *ibdev, u32 port_num, u16 index, u16 *pkey)
{
	const struct skiff_port *port = to_skiff_port(ibdev);

	if (index >= port->pkey_count)
		return -EINVAL;

	*pkey = READ_ONCE(port->pkeys[index]);
	return 0;
}

static struct rdma_hw_stats *skiff_alloc_port_stats(struct ib_device *ibdev, u32 port_num)
{
	/* They are cheap to read, so the core need not cache them. */
	return rdma_alloc_hw_stats_struct(skiff_counter_names, SKIFF_COUNTER_COUNT, 0);
}

static int skiff_get_stats(struct ib_device *ibdev, struct rdma_hw_stats *stats, u32 port_num,
			   int index)
{
	unsigned int i;

	for (i = 0; i < SKIFF_COUNTER_COUNT; i++)
		stats->value[i] = skiff_counters_read(to_skiff_port(ibdev)->counters, i);
	return SKIFF_COUNTER_COUNT;
}

static int skiff_alloc_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	struct skiff_verb verb = SKIFF_VERB(ALLOC_PD, pd->device, udata);

	return skiff_verb_end(&verb, skiff_verb_begin(&verb) ?:
				     skiff_quota_take(verb.dev, SKIFF_LIMIT_PD, 1));
}

static int skiff_dealloc_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	skiff_quota_return(to_skiff_device(pd->device), SKIFF_LIMIT_PD, 1);
	return 0;
}

const struct ib_device_ops skiff_device_verbs = {
	.owner = THIS_MODULE,
	.driver_id = RDMA_DRIVER_RXE,
	.uverbs_abi_ver = USER_ABI_VERSION,

	.alloc_hw_port_stats = skiff_alloc_port_stats,
	.alloc_pd = skiff_alloc_pd,
	.alloc_ucontext = skiff_alloc_ucontext,
	.dealloc_pd = skiff_dealloc_pd,
	.dealloc_ucontext = skiff_forget_ucontext,
	.disassociate_ucontext = skiff_forget_ucontext,
	.get_dev_fw_str = skiff_get_dev_fw_str,
	.get_hw_stats = skiff_get_stats,
	.mmap = skiff_ring_mmap,
	.mmap_free = skiff_ring_mmap_free,
	.modify_device = skiff_modify_device,
	.query_device = skiff_query_device,
	.query_pkey = skiff_query_pkey,
	.query_ucontext = skiff_query_ucontext,

	INIT_RDMA_OBJ_SIZE(ib_pd, skiff_pd, ibpd),
	INIT_RDMA_OBJ_SIZE(ib_ucontext, skiff_context, ibcontext),
};

/**
 * skiff_verbs_install() - give a device the verbs that all links share
 * @ibdev: not yet registered. Verbs that it already has stay.
 *
 * Context: process.
 */
void skiff_verbs_install(struct ib_device *ibdev)
{
	static const struct ib_device_ops * const tables[] = {
		&skiff_device_verbs, &skiff_ah_verbs, &skiff_memory_verbs, &skiff_modify_verbs,
		&skiff_qp_verbs, &skiff_queue_verbs,
	};
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(tables); i++)
		ib_set_device_ops(ibdev, tables[i]);

	ibdev->node_type = RDMA_NODE_IB_CA;
	ibdev->phys_port_cnt = 1;
	ibdev->num_comp_vectors = num_possible_cpus();
	ibdev->uverbs_cmd_mask |= BIT_ULL(IB_USER_VERBS_CMD_POST_SEND) |
				  BIT_ULL(IB_USER_VERBS_CMD_REQ_NOTIFY_CQ);
	strscpy(ibdev->node_desc, "skiff");
}
