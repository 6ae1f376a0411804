// SPDX-License-Identifier: GPL-2.0
/* The verbs that differ on an InfiniBand port. */
#include <uapi/rdma/skiff_verbs.h>

#include "link/ib/agents.h"
#include "link/ib/port.h"
#include "sa/cache.h"

/* What the software above a port can truthfully say of itself. */
#define SETTABLE_CAPABILITIES	(IB_PORT_SM | IB_PORT_SM_DISABLED | IB_PORT_CM_SUP |	\
				 IB_PORT_SNMP_TUNNEL_SUP | IB_PORT_DEVICE_MGMT_SUP |	\
				 IB_PORT_VENDOR_CLASS_SUP | IB_PORT_BOOT_MGMT_SUP)

static struct skiff_ib *to_ib(struct ib_device *ibdev)
{
	return to_skiff_port(ibdev)->link;
}

static int query_port(struct ib_device *ibdev, u32 port_num, struct ib_port_attr *attr)
{
	struct skiff_ib *ib = to_ib(ibdev);

	guard(mutex)(&ib->lock);
	skiff_ib_get_attr(ib, attr);
	return 0;
}

static int modify_port(struct ib_device *ibdev, u32 port_num, int mask,
		       struct ib_port_modify *change)
{
	struct skiff_ib *ib = to_ib(ibdev);

	if (mask & ~IB_PORT_RESET_QKEY_CNTR ||
	    (change->set_port_cap_mask | change->clr_port_cap_mask) & ~SETTABLE_CAPABILITIES)
		return -EOPNOTSUPP;

	guard(mutex)(&ib->lock);
	ib->subnet.capabilities |= change->set_port_cap_mask;
	ib->subnet.capabilities &= ~change->clr_port_cap_mask;
	if (mask & IB_PORT_RESET_QKEY_CNTR)
		skiff_ib_meter_clear(ib, SKIFF_IB_QKEY_VIOLATIONS);
	return 0;
}

static int query_gid(struct ib_device *ibdev, u32 port_num, int index, union ib_gid *gid)
{
	if (index)
		return -EINVAL;
	gid->global.subnet_prefix = READ_ONCE(to_ib(ibdev)->subnet.gid_prefix);
	gid->global.interface_id = ibdev->node_guid;
	return 0;
}

static int get_port_immutable(struct ib_device *ibdev, u32 port_num,
			      struct ib_port_immutable *immutable)
{
	immutable->core_cap_flags = RDMA_CORE_PORT_IBA_IB;
	immutable->gid_tbl_len = 1;
	immutable->pkey_tbl_len = SKIFF_MAX_PKEYS;
	immutable->max_mad_size = IB_MGMT_MAD_SIZE;
	return 0;
}

static int process_mad(struct ib_device *ibdev, int flags, u32 port_num, const struct ib_wc *wc,
		       const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *out,
		       size_t *out_size, u16 *out_pkey_index)
{
	struct skiff_ib *ib = to_ib(ibdev);
	u8 class = in->mad_hdr.mgmt_class;

	if (class != IB_MGMT_CLASS_SUBN_LID_ROUTED && class != IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE &&
	    class != IB_MGMT_CLASS_PERF_MGMT)
		return IB_MAD_RESULT_SUCCESS;

	guard(mutex)(&ib->lock);
	if (class == IB_MGMT_CLASS_PERF_MGMT)
		return skiff_ib_pma(ib, (const struct ib_pma_mad *)in, (struct ib_pma_mad *)out);
	return skiff_ib_sma(ib, flags, (const struct ib_smp *)in, (struct ib_smp *)out);
}

static ssize_t parent_show(struct device *device, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", to_ib(rdma_device_to_ibdev(device))->nic.ndev->name);
}
static DEVICE_ATTR_RO(parent);
static DEVICE_STRING_ATTR_RO(hca_type, 0444, "skiff_ib");
static DEVICE_STRING_ATTR_RO(board_id, 0444, "skiff");
static DEVICE_STRING_ATTR_RO(skiff_abi, 0444, __stringify(SKIFF_ABI_VERSION));

static struct attribute *device_attrs[] = {
	&dev_attr_parent.attr,
	&dev_attr_hca_type.attr.attr,
	&dev_attr_board_id.attr.attr,
	&dev_attr_skiff_abi.attr.attr,
	NULL
};

static const struct attribute_group device_group = {
	.attrs = device_attrs,
};

static const struct attribute_group *port_groups[] = {
	&skiff_sa_port_group,
	NULL
};

const struct ib_device_ops skiff_ib_device_ops = {
	.device_group = &device_group,
	.port_groups = port_groups,
	.get_port_immutable = get_port_immutable,
	.modify_port = modify_port,
	.process_mad = process_mad,
	.query_gid = query_gid,
	.query_port = query_port,
};
