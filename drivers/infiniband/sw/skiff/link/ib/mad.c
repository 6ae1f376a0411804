// SPDX-License-Identifier: GPL-2.0
/*
 * The port's two agents, which run under its lock. The SMA (IBA 14.3) answers and obeys the
 * subnet manager. The PMA (IBA 16.1) has what perfquery and sysfs's counters directory read.
 */
#include <linux/bitfield.h>
#include <linux/unaligned.h>
#include <rdma/ib_pma.h>

#include "link/ib/port.h"

#define RESP_TIME_VALUE		18	/* 4.096 us << 18 is a second */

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

/* IBA 14.2.4: a violation starts the lease. Unless the key's owner shows up, protection lapses. */
static enum mkey_verdict sma_check_mkey(struct skiff_ib_subnet *subnet, const struct ib_smp *smp)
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

static void sma_get_node_info(struct skiff_ib *ib, struct ib_node_info *info)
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

static void sma_get_port_info(struct skiff_ib *ib, struct ib_port_info *info, bool hide_mkey)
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
	info->mkey_violations = cpu_to_be16(skiff_ib_counter(ib, SKIFF_PMA_MKEY_VIOLATIONS,
							     U16_MAX));
	info->pkey_violations = cpu_to_be16(attr.bad_pkey_cntr);
	info->qkey_violations = cpu_to_be16(attr.qkey_viol_cntr);
	info->guid_cap = attr.gid_tbl_len;
	info->clientrereg_resv_subnetto = attr.subnet_timeout;
	info->resv_resptimevalue = RESP_TIME_VALUE;
	info->localphyerrors_overrunerrors = subnet->error_thresholds;
}

static bool sma_port_info_is_valid(const struct skiff_ib *ib, const struct ib_port_info *info)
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

static void sma_set_addresses(struct skiff_ib *ib, const struct ib_port_info *info)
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

static void sma_set_keys(struct skiff_ib *ib, const struct ib_port_info *info)
{
	struct skiff_ib_subnet *subnet = &ib->subnet;

	subnet->mkey = info->mkey;
	subnet->mkey_lease = be16_to_cpu(info->mkey_lease_period);
	subnet->mkey_protection = FIELD_GET(MKEY_PROTECTION, info->mkeyprot_resv_lmc);
	if (!info->mkey_violations)
		skiff_ib_counter_clear(ib, SKIFF_PMA_MKEY_VIOLATIONS);
	if (!info->pkey_violations)
		skiff_ib_counter_clear(ib, SKIFF_PMA_PKEY_VIOLATIONS);
	if (!info->qkey_violations)
		skiff_ib_counter_clear(ib, SKIFF_PMA_QKEY_VIOLATIONS);
}

static void sma_set_port_info(struct skiff_ib *ib, const struct ib_port_info *info)
{
	unsigned int phys = FIELD_GET(HIGH, info->portphysstate_linkdown);
	unsigned int state = FIELD_GET(LOW, info->linkspeed_portstate);
	struct skiff_ib_subnet *subnet = &ib->subnet;

	sma_set_keys(ib, info);
	sma_set_addresses(ib, info);
	subnet->neighbour_mtu = FIELD_GET(HIGH, info->neighbormtu_mastersmsl);
	subnet->subnet_timeout = FIELD_GET(SUBNET_TIMEOUT, info->clientrereg_resv_subnetto);
	subnet->error_thresholds = info->localphyerrors_overrunerrors;

	if (phys)
		skiff_ib_cable_set_disabled(&ib->cable, phys == IB_PORT_PHYS_STATE_DISABLED);
	if (state == IB_PORT_DOWN || phys == IB_PORT_PHYS_STATE_POLLING)
		skiff_ib_cable_retrain(ib);
	else if (state != IB_PORT_NOP)
		skiff_ib_set_state(ib, state);
	/* Ahead of our answer, so that the fabric knows before the manager acts on it. */
	skiff_ib_cable_announce(ib);
}

static u16 sma_serve_port_info(struct skiff_ib *ib, const struct ib_smp *in, struct ib_smp *out,
			       bool hide_mkey)
{
	u16 status = IB_MGMT_MAD_STATUS_SUCCESS;
	struct ib_port_info info;

	if ((be32_to_cpu(in->attr_mod) & ~EXTENDED_SPEEDS) > 1)
		return IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE;
	if (in->method == IB_MGMT_METHOD_SET) {
		memcpy(&info, in->data, sizeof(info));
		if (sma_port_info_is_valid(ib, &info))
			sma_set_port_info(ib, &info);
		else
			status = IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE;
	}
	memset(&info, 0, sizeof(info));
	sma_get_port_info(ib, &info, hide_mkey);
	memcpy(out->data, &info, sizeof(info));
	return status;
}

static u16 sma_serve_pkey_table(struct skiff_ib *ib, const struct ib_smp *in, struct ib_smp *out)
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

static u16 sma_serve(struct skiff_ib *ib, const struct ib_smp *in, struct ib_smp *out,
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
		sma_get_node_info(ib, (struct ib_node_info *)out->data);
		return read_only;
	case IB_SMP_ATTR_GUID_INFO:
		/* The specification has a Set ignore the first GUID, and we have no other. */
		if (in->attr_mod)
			return IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE;
		memcpy(out->data, &ib->port->ibdev.node_guid, sizeof(__be64));
		return IB_MGMT_MAD_STATUS_SUCCESS;
	case IB_SMP_ATTR_PORT_INFO:
		return sma_serve_port_info(ib, in, out, hide_mkey);
	case IB_SMP_ATTR_PKEY_TABLE:
		return sma_serve_pkey_table(ib, in, out);
	default:
		return IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB;
	}
}

static int sma_process(struct skiff_ib *ib, int flags, const struct ib_smp *in, struct ib_smp *out)
{
	enum mkey_verdict verdict = MKEY_ADMIT;

	/* Traps, responses and SMInfo are for a subnet manager on this port. */
	if (in->method != IB_MGMT_METHOD_GET && in->method != IB_MGMT_METHOD_SET)
		return IB_MAD_RESULT_SUCCESS;
	if (!(flags & IB_MAD_IGNORE_MKEY))
		verdict = sma_check_mkey(&ib->subnet, in);
	if (verdict == MKEY_REFUSE) {
		skiff_drop(ib->port, SKIFF_RX_BAD_MKEY, 1);
		return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_CONSUMED;
	}
	if (in->attr_id == IB_SMP_ATTR_SM_INFO && (ib->subnet.capabilities & IB_PORT_SM))
		return IB_MAD_RESULT_SUCCESS;

	*out = *in;
	memset(out->data, 0, sizeof(out->data));
	out->method = IB_MGMT_METHOD_GET_RESP;
	out->status = cpu_to_be16(sma_serve(ib, in, out, verdict == MKEY_ADMIT_BUT_HIDE));
	if (in->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE)
		out->status |= IB_SMP_DIRECTION;
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

#define SEL_PORT_RCV_CONSTRAINT_ERRORS cpu_to_be16(0x0100)

/* Which bit of CounterSelect clears a counter, in PortCounters and in the extended kind. */
static const struct {
	__be16 basic;
	__be16 extended;
} pma_select_bits[SKIFF_PMA_COUNTERS] = {
	[SKIFF_PMA_LINK_DOWNED]		= { IB_PMA_SEL_LINK_DOWNED },
	[SKIFF_PMA_RCV_ERRORS]		= { IB_PMA_SEL_PORT_RCV_ERRORS },
	[SKIFF_PMA_XMIT_DISCARDS]	= { IB_PMA_SEL_PORT_XMIT_DISCARDS },
	[SKIFF_PMA_RCV_CONSTRAINT]	= { SEL_PORT_RCV_CONSTRAINT_ERRORS },
	[SKIFF_PMA_XMIT_WORDS]		= { IB_PMA_SEL_PORT_XMIT_DATA, IB_PMA_SELX_PORT_XMIT_DATA },
	[SKIFF_PMA_RCV_WORDS]		= { IB_PMA_SEL_PORT_RCV_DATA, IB_PMA_SELX_PORT_RCV_DATA },
	[SKIFF_PMA_XMIT_PACKETS]		= { IB_PMA_SEL_PORT_XMIT_PACKETS,
					    IB_PMA_SELX_PORT_XMIT_PACKETS },
	[SKIFF_PMA_RCV_PACKETS]		= { IB_PMA_SEL_PORT_RCV_PACKETS,
					    IB_PMA_SELX_PORT_RCV_PACKETS },
	[SKIFF_PMA_XMIT_UNICAST]		= { 0, IB_PMA_SELX_PORT_UNI_XMIT_PACKETS },
	[SKIFF_PMA_RCV_UNICAST]		= { 0, IB_PMA_SELX_PORT_UNI_RCV_PACKETS },
	[SKIFF_PMA_XMIT_MULTICAST]	= { 0, IB_PMA_SELX_PORT_MULTI_XMIT_PACKETS },
	[SKIFF_PMA_RCV_MULTICAST]	= { 0, IB_PMA_SELX_PORT_MULTI_RCV_PACKETS },
};

static __be16 pma_counter16(struct skiff_ib *ib, enum skiff_pma_counter counter)
{
	return cpu_to_be16(skiff_ib_counter(ib, counter, U16_MAX));
}

static __be32 pma_counter32(struct skiff_ib *ib, enum skiff_pma_counter counter)
{
	return cpu_to_be32(skiff_ib_counter(ib, counter, U32_MAX));
}

static __be64 pma_counter64(struct skiff_ib *ib, enum skiff_pma_counter counter)
{
	return cpu_to_be64(skiff_ib_counter(ib, counter, U64_MAX));
}

static void pma_get_basic(struct skiff_ib *ib, struct ib_pma_portcounters *out)
{
	out->link_downed_counter = skiff_ib_counter(ib, SKIFF_PMA_LINK_DOWNED, U8_MAX);
	out->port_rcv_errors = pma_counter16(ib, SKIFF_PMA_RCV_ERRORS);
	out->port_xmit_discards = pma_counter16(ib, SKIFF_PMA_XMIT_DISCARDS);
	out->port_rcv_constraint_errors = skiff_ib_counter(ib, SKIFF_PMA_RCV_CONSTRAINT, U8_MAX);
	out->port_xmit_data = pma_counter32(ib, SKIFF_PMA_XMIT_WORDS);
	out->port_rcv_data = pma_counter32(ib, SKIFF_PMA_RCV_WORDS);
	out->port_xmit_packets = pma_counter32(ib, SKIFF_PMA_XMIT_PACKETS);
	out->port_rcv_packets = pma_counter32(ib, SKIFF_PMA_RCV_PACKETS);
}

static void pma_get_extended(struct skiff_ib *ib, struct ib_pma_portcounters_ext *out)
{
	out->port_xmit_data = pma_counter64(ib, SKIFF_PMA_XMIT_WORDS);
	out->port_rcv_data = pma_counter64(ib, SKIFF_PMA_RCV_WORDS);
	out->port_xmit_packets = pma_counter64(ib, SKIFF_PMA_XMIT_PACKETS);
	out->port_rcv_packets = pma_counter64(ib, SKIFF_PMA_RCV_PACKETS);
	out->port_unicast_xmit_packets = pma_counter64(ib, SKIFF_PMA_XMIT_UNICAST);
	out->port_unicast_rcv_packets = pma_counter64(ib, SKIFF_PMA_RCV_UNICAST);
	out->port_multicast_xmit_packets = pma_counter64(ib, SKIFF_PMA_XMIT_MULTICAST);
	out->port_multicast_rcv_packets = pma_counter64(ib, SKIFF_PMA_RCV_MULTICAST);
}

static u16 pma_serve_counters(struct skiff_ib *ib, const struct ib_pma_mad *in, void *data)
{
	/* Both kinds begin alike. */
	const struct ib_pma_portcounters *request = (const void *)in->data;
	bool extended = in->mad_hdr.attr_id == IB_PMA_PORT_COUNTERS_EXT;
	__be16 clear = in->mad_hdr.method == IB_MGMT_METHOD_SET ? request->counter_select : 0;
	struct ib_pma_portcounters *answer = data;

	/* perfquery asks for port 0 unless it is told another. */
	if (request->port_select > 1)
		return IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE;
	for (int counter = 0; counter < SKIFF_PMA_COUNTERS; counter++)
		if (clear & (extended ? pma_select_bits[counter].extended :
					pma_select_bits[counter].basic))
			skiff_ib_counter_clear(ib, counter);

	answer->port_select = request->port_select;
	answer->counter_select = request->counter_select;
	if (extended)
		pma_get_extended(ib, data);
	else
		pma_get_basic(ib, data);
	return IB_MGMT_MAD_STATUS_SUCCESS;
}

static u16 pma_serve(struct skiff_ib *ib, const struct ib_pma_mad *in, void *data)
{
	const struct ib_mad_hdr *hdr = &in->mad_hdr;
	struct ib_class_port_info *info = data;

	if (hdr->class_version != 1)
		return IB_MGMT_MAD_STATUS_BAD_VERSION;
	if (hdr->attr_id == IB_PMA_PORT_COUNTERS || hdr->attr_id == IB_PMA_PORT_COUNTERS_EXT)
		return pma_serve_counters(ib, in, data);
	if (hdr->attr_id != IB_PMA_CLASS_PORT_INFO || hdr->method != IB_MGMT_METHOD_GET)
		return IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB;

	info->base_version = IB_MGMT_BASE_VERSION;
	info->class_version = 1;
	info->capability_mask = IB_PMA_CLASS_CAP_EXT_WIDTH;
	ib_set_cpi_resp_time(info, RESP_TIME_VALUE);
	return IB_MGMT_MAD_STATUS_SUCCESS;
}

static int pma_process(struct skiff_ib *ib, const struct ib_pma_mad *in, struct ib_pma_mad *out)
{
	if (in->mad_hdr.method != IB_MGMT_METHOD_GET && in->mad_hdr.method != IB_MGMT_METHOD_SET)
		return IB_MAD_RESULT_SUCCESS;

	*out = (struct ib_pma_mad){ .mad_hdr = in->mad_hdr };
	out->mad_hdr.method = IB_MGMT_METHOD_GET_RESP;
	out->mad_hdr.status = cpu_to_be16(pma_serve(ib, in, out->data));
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}

/**
 * skiff_ib_process_mad() - the device's process_mad
 * @ibdev: the device
 * @flags: IB_MAD_IGNORE_*
 * @port_num: its port
 * @wc: unused
 * @grh: unused
 * @in: the request
 * @out: the answer
 * @out_size: unused
 * @out_pkey_index: unused
 *
 * Context: process; takes the port's lock.
 * Return: IB_MAD_RESULT_* flags.
 */
int skiff_ib_process_mad(struct ib_device *ibdev, int flags, u32 port_num, const struct ib_wc *wc,
			 const struct ib_grh *grh, const struct ib_mad *in, struct ib_mad *out,
			 size_t *out_size, u16 *out_pkey_index)
{
	struct skiff_ib *ib = to_skiff_ib(ibdev);
	u8 class = in->mad_hdr.mgmt_class;

	if (class != IB_MGMT_CLASS_SUBN_LID_ROUTED && class != IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE &&
	    class != IB_MGMT_CLASS_PERF_MGMT)
		return IB_MAD_RESULT_SUCCESS;

	guard(mutex)(&ib->lock);
	if (class == IB_MGMT_CLASS_PERF_MGMT)
		return pma_process(ib, (const struct ib_pma_mad *)in, (struct ib_pma_mad *)out);
	return sma_process(ib, flags, (const struct ib_smp *)in, (struct ib_smp *)out);
}
