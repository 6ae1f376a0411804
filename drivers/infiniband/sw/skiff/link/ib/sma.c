// SPDX-License-Identifier: GPL-2.0
/* The subnet management agent: answers and obeys the subnet manager. */
#include <linux/bitfield.h>
#include <linux/unaligned.h>

#include "link/ib/agents.h"
#include "link/ib/port.h"

/* PortInfo packs most of its small fields two to a byte. */
#define HIGH			GENMASK(7, 4)
#define LOW			GENMASK(3, 0)
#define MKEY_PROTECTION		GENMASK(7, 6)
#define LMC			GENMASK(2, 0)
#define CLIENT_REREGISTER	BIT(7)
#define SUBNET_TIMEOUT		GENMASK(4, 0)

/* In PortInfo's modifier, it only says that the manager knows of extended speeds. */
#define EXTENDED_SPEEDS		BIT(31)
#define WIDTHS			(IB_WIDTH_1X | IB_WIDTH_4X)
#define SPEEDS			(IB_SPEED_SDR | IB_SPEED_DDR | IB_SPEED_QDR)
#define PKEYS_PER_BLOCK		(IB_SMP_DATA_SIZE / sizeof(__be16))

enum mkey_verdict {
	MKEY_ADMIT,
	MKEY_ADMIT_BUT_HIDE,
	MKEY_REFUSE,
};

/* A violation starts the lease. Unless the key's owner shows up, protection then lapses. */
static enum mkey_verdict check_mkey(struct skiff_ib_subnet *subnet, const struct ib_smp *smp)
{
	if (subnet->mkey_expires && time_after64(get_jiffies_64(), subnet->mkey_expires)) {
		subnet->mkey_expires = 0;
		subnet->mkey_protection = 0;
	}
	if (!subnet->mkey || smp->mkey == subnet->mkey) {
		subnet->mkey_expires = 0;
		return MKEY_ADMIT;
	}
	if (smp->method == IB_MGMT_METHOD_GET && subnet->mkey_protection < 2)
		return subnet->mkey_protection ? MKEY_ADMIT_BUT_HIDE : MKEY_ADMIT;
	if (!subnet->mkey_expires && subnet->mkey_lease)
		subnet->mkey_expires = get_jiffies_64() + subnet->mkey_lease * HZ;
	return MKEY_REFUSE;
}

static void get_node_info(struct skiff_ib *ib, struct ib_node_info *info)
{
	*info = (struct ib_node_info){
		.base_version = IB_MGMT_BASE_VERSION,
		.class_version = 1,
		.node_type = RDMA_NODE_IB_CA,
		.num_ports = 1,
		.sys_guid = ib->port->ibdev.attrs.sys_image_guid,
		.node_guid = ib->port->ibdev.node_guid,
		.port_guid = ib->port->ibdev.node_guid,
		.partition_cap = cpu_to_be16(SKIFF_MAX_PKEYS),
		.local_port_num = 1,
	};
	put_unaligned_be24(ib->port->ibdev.attrs.vendor_id, info->vendor_id);
}

static void get_port_info(struct skiff_ib *ib, struct ib_port_info *info, bool hide_mkey)
{
	const struct skiff_ib_subnet *subnet = &ib->subnet;
	struct ib_port_attr attr = {};

	skiff_ib_get_attr(ib, &attr);
	info->mkey = hide_mkey ? 0 : subnet->mkey;
	info->gid_prefix = subnet->gid_prefix;
	info->lid = cpu_to_be16(attr.lid);
	info->sm_lid = cpu_to_be16(attr.sm_lid);
	info->cap_mask = cpu_to_be32(attr.port_cap_flags);
	info->mkey_lease_period = cpu_to_be16(subnet->mkey_lease);
	info->local_port_num = 1;
	info->link_width_enabled = WIDTHS;
	info->link_width_supported = WIDTHS;
	info->link_width_active = attr.active_width;
	info->linkspeed_portstate = FIELD_PREP(HIGH, SPEEDS) | attr.state;
	info->portphysstate_linkdown = FIELD_PREP(HIGH, attr.phys_state) |
				       IB_PORT_PHYS_STATE_POLLING;
	info->mkeyprot_resv_lmc = FIELD_PREP(MKEY_PROTECTION, subnet->mkey_protection) | attr.lmc;
	info->linkspeedactive_enabled = FIELD_PREP(HIGH, attr.active_speed) | SPEEDS;
	info->neighbormtu_mastersmsl = FIELD_PREP(HIGH, attr.active_mtu) | attr.sm_sl;
	info->vlcap_inittype = FIELD_PREP(HIGH, attr.max_vl_num);
	info->inittypereply_mtucap = attr.max_mtu;
	info->operationalvl_pei_peo_fpi_fpo = FIELD_PREP(HIGH, attr.max_vl_num);
	info->mkey_violations = cpu_to_be16(skiff_ib_meter(ib, SKIFF_IB_MKEY_VIOLATIONS,
							   U16_MAX));
	info->pkey_violations = cpu_to_be16(attr.bad_pkey_cntr);
	info->qkey_violations = cpu_to_be16(attr.qkey_viol_cntr);
	info->guid_cap = attr.gid_tbl_len;
	info->clientrereg_resv_subnetto = attr.subnet_timeout;
	info->resv_resptimevalue = SKIFF_IB_RESP_TIME_VALUE;
	info->localphyerrors_overrunerrors = subnet->error_thresholds;
}

static bool port_info_is_valid(const struct skiff_ib *ib, const struct ib_port_info *info)
{
	unsigned int phys = FIELD_GET(HIGH, info->portphysstate_linkdown);
	unsigned int state = FIELD_GET(LOW, info->linkspeed_portstate);
	unsigned int mtu = FIELD_GET(HIGH, info->neighbormtu_mastersmsl);
	unsigned int now = ib->subnet.state;

	/* Only the cable leads to Init, and from there it is one step at a time. */
	if (state == IB_PORT_INIT || state > IB_PORT_ACTIVE ||
	    (state > IB_PORT_INIT && state != now && state != now + 1))
		return false;
	if (phys && phys != IB_PORT_PHYS_STATE_POLLING && phys != IB_PORT_PHYS_STATE_DISABLED)
		return false;
	return mtu >= IB_MTU_256 && mtu <= IB_MTU_4096 &&
	       (!info->lid || skiff_ib_is_unicast(be16_to_cpu(info->lid))) &&
	       (!info->sm_lid || skiff_ib_is_unicast(be16_to_cpu(info->sm_lid)));
}

static void set_addresses(struct skiff_ib *ib, const struct ib_port_info *info)
{
	u8 sm_sl = FIELD_GET(LOW, info->neighbormtu_mastersmsl);
	u8 lmc = FIELD_GET(LMC, info->mkeyprot_resv_lmc);
	struct skiff_ib_subnet *subnet = &ib->subnet;
	u16 sm_lid = be16_to_cpu(info->sm_lid);
	u16 lid = be16_to_cpu(info->lid);

	if (subnet->gid_prefix != info->gid_prefix) {
		WRITE_ONCE(subnet->gid_prefix, info->gid_prefix);
		skiff_ib_event(ib, IB_EVENT_GID_CHANGE);
	}
	if (subnet->lid != lid || subnet->lmc != lmc) {
		WRITE_ONCE(subnet->lid, lid);
		WRITE_ONCE(subnet->lmc, lmc);
		skiff_ib_event(ib, IB_EVENT_LID_CHANGE);
	}
	if (subnet->sm_lid != sm_lid || subnet->sm_sl != sm_sl) {
		subnet->sm_lid = sm_lid;
		subnet->sm_sl = sm_sl;
		skiff_ib_event(ib, IB_EVENT_SM_CHANGE);
	}
	if (info->clientrereg_resv_subnetto & CLIENT_REREGISTER)
		skiff_ib_event(ib, IB_EVENT_CLIENT_REREGISTER);
}

static void set_keys(struct skiff_ib *ib, const struct ib_port_info *info)
{
	struct skiff_ib_subnet *subnet = &ib->subnet;

	subnet->mkey = info->mkey;
	subnet->mkey_lease = be16_to_cpu(info->mkey_lease_period);
	subnet->mkey_protection = FIELD_GET(MKEY_PROTECTION, info->mkeyprot_resv_lmc);
	if (!info->mkey_violations)
		skiff_ib_meter_clear(ib, SKIFF_IB_MKEY_VIOLATIONS);
	if (!info->pkey_violations)
		skiff_ib_meter_clear(ib, SKIFF_IB_PKEY_VIOLATIONS);
	if (!info->qkey_violations)
		skiff_ib_meter_clear(ib, SKIFF_IB_QKEY_VIOLATIONS);
}

static void set_port_info(struct skiff_ib *ib, const struct ib_port_info *info)
{
	unsigned int phys = FIELD_GET(HIGH, info->portphysstate_linkdown);
	unsigned int state = FIELD_GET(LOW, info->linkspeed_portstate);
	struct skiff_ib_subnet *subnet = &ib->subnet;

	set_keys(ib, info);
	set_addresses(ib, info);
	subnet->neighbour_mtu = FIELD_GET(HIGH, info->neighbormtu_mastersmsl);
	subnet->subnet_timeout = FIELD_GET(SUBNET_TIMEOUT, info->clientrereg_resv_subnetto);
	subnet->error_thresholds = info->localphyerrors_overrunerrors;

	if (phys)
		ib->cable.disabled = phys == IB_PORT_PHYS_STATE_DISABLED;
	if (state == IB_PORT_DOWN || phys == IB_PORT_PHYS_STATE_POLLING)
		skiff_ib_cable_retrain(ib);
	else if (state != IB_PORT_NOP)
		skiff_ib_set_state(ib, state);
	/* Ahead of our answer, so that the fabric knows before the manager acts on it. */
	skiff_ib_cable_announce(ib);
}

static u16 serve_port_info(struct skiff_ib *ib, const struct ib_smp *in, struct ib_smp *out,
			   bool hide_mkey)
{
	u16 status = IB_MGMT_MAD_STATUS_SUCCESS;
	struct ib_port_info info;

	if ((be32_to_cpu(in->attr_mod) & ~EXTENDED_SPEEDS) > 1)
		return IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE;
	if (in->method == IB_MGMT_METHOD_SET) {
		memcpy(&info, in->data, sizeof(info));
		if (port_info_is_valid(ib, &info))
			set_port_info(ib, &info);
		else
			status = IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE;
	}
	memset(&info, 0, sizeof(info));
	get_port_info(ib, &info, hide_mkey);
	memcpy(out->data, &info, sizeof(info));
	return status;
}

static u16 serve_pkey_table(struct skiff_ib *ib, const struct ib_smp *in, struct ib_smp *out)
{
	u16 block = be32_to_cpu(in->attr_mod);
	bool changed = false;
	u16 *pkeys;

	if (block >= SKIFF_MAX_PKEYS / PKEYS_PER_BLOCK)
		return IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE;
	pkeys = &ib->port->pkeys[block * PKEYS_PER_BLOCK];

	for (unsigned int i = 0; i < PKEYS_PER_BLOCK; i++) {
		u16 pkey = be16_to_cpu(((const __be16 *)in->data)[i]);

		if (in->method == IB_MGMT_METHOD_SET && pkeys[i] != pkey) {
			WRITE_ONCE(pkeys[i], pkey);
			changed = true;
		}
		((__be16 *)out->data)[i] = cpu_to_be16(pkeys[i]);
	}
	if (changed)
		skiff_ib_event(ib, IB_EVENT_PKEY_CHANGE);
	return IB_MGMT_MAD_STATUS_SUCCESS;
}

static u16 serve(struct skiff_ib *ib, const struct ib_smp *in, struct ib_smp *out,
		 bool hide_mkey)
{
	u16 read_only = in->method == IB_MGMT_METHOD_GET ?
		IB_MGMT_MAD_STATUS_SUCCESS : IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB;

	if (in->class_version != 1)
		return IB_MGMT_MAD_STATUS_BAD_VERSION;

	switch (in->attr_id) {
	case IB_SMP_ATTR_NODE_DESC:
		memcpy(out->data, ib->port->ibdev.node_desc, IB_DEVICE_NODE_DESC_MAX);
		return read_only;
	case IB_SMP_ATTR_NODE_INFO:
		get_node_info(ib, (struct ib_node_info *)out->data);
		return read_only;
	case IB_SMP_ATTR_GUID_INFO:
		/* The specification has a Set ignore the first GUID, and we have no other. */
		if (in->attr_mod)
			return IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE;
		memcpy(out->data, &ib->port->ibdev.node_guid, sizeof(__be64));
		return IB_MGMT_MAD_STATUS_SUCCESS;
	case IB_SMP_ATTR_PORT_INFO:
		return serve_port_info(ib, in, out, hide_mkey);
	case IB_SMP_ATTR_PKEY_TABLE:
		return serve_pkey_table(ib, in, out);
	default:
		return IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB;
	}
}

int skiff_ib_sma(struct skiff_ib *ib, int flags, const struct ib_smp *in, struct ib_smp *out)
{
	enum mkey_verdict verdict = MKEY_ADMIT;

	/* Traps, responses and SMInfo are for a subnet manager on this port. */
	if (in->method != IB_MGMT_METHOD_GET && in->method != IB_MGMT_METHOD_SET)
		return IB_MAD_RESULT_SUCCESS;
	if (!(flags & IB_MAD_IGNORE_MKEY))
		verdict = check_mkey(&ib->subnet, in);
	if (verdict == MKEY_REFUSE) {
		skiff_drop(ib->port, SKIFF_RX_BAD_MKEY, 1);
		return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED;
	}
	if (in->attr_id == IB_SMP_ATTR_SM_INFO && (ib->subnet.capabilities & IB_PORT_SM))
		return IB_MAD_RESULT_SUCCESS;

	*out = *in;
	memset(out->data, 0, sizeof(out->data));
	out->method = IB_MGMT_METHOD_GET_RESP;
	out->status = cpu_to_be16(serve(ib, in, out, verdict == MKEY_ADMIT_BUT_HIDE));
	if (in->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE)
		out->status |= IB_SMP_DIRECTION;
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}
