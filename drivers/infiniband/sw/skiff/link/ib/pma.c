// SPDX-License-Identifier: GPL-2.0
/* The performance management agent: what perfquery and sysfs's counters directory read. */
#include "link/ib/agents.h"
#include "link/ib/port.h"

#define SEL_PORT_RCV_CONSTRAINT_ERRORS cpu_to_be16(0x0100)

/* Which bit of CounterSelect clears a meter, in PortCounters and in the extended kind. */
static const struct {
	__be16 basic;
	__be16 extended;
} select_bits[SKIFF_IB_METERS] = {
	[SKIFF_IB_LINK_DOWNED]		= { IB_PMA_SEL_LINK_DOWNED },
	[SKIFF_IB_RCV_ERRORS]		= { IB_PMA_SEL_PORT_RCV_ERRORS },
	[SKIFF_IB_XMIT_DISCARDS]	= { IB_PMA_SEL_PORT_XMIT_DISCARDS },
	[SKIFF_IB_RCV_CONSTRAINT]	= { SEL_PORT_RCV_CONSTRAINT_ERRORS },
	[SKIFF_IB_XMIT_WORDS]		= { IB_PMA_SEL_PORT_XMIT_DATA, IB_PMA_SELX_PORT_XMIT_DATA },
	[SKIFF_IB_RCV_WORDS]		= { IB_PMA_SEL_PORT_RCV_DATA, IB_PMA_SELX_PORT_RCV_DATA },
	[SKIFF_IB_XMIT_PACKETS]		= { IB_PMA_SEL_PORT_XMIT_PACKETS,
					    IB_PMA_SELX_PORT_XMIT_PACKETS },
	[SKIFF_IB_RCV_PACKETS]		= { IB_PMA_SEL_PORT_RCV_PACKETS,
					    IB_PMA_SELX_PORT_RCV_PACKETS },
	[SKIFF_IB_XMIT_UNICAST]		= { 0, IB_PMA_SELX_PORT_UNI_XMIT_PACKETS },
	[SKIFF_IB_RCV_UNICAST]		= { 0, IB_PMA_SELX_PORT_UNI_RCV_PACKETS },
	[SKIFF_IB_XMIT_MULTICAST]	= { 0, IB_PMA_SELX_PORT_MULTI_XMIT_PACKETS },
	[SKIFF_IB_RCV_MULTICAST]	= { 0, IB_PMA_SELX_PORT_MULTI_RCV_PACKETS },
};

static __be16 meter16(struct skiff_ib *ib, enum skiff_ib_meter meter)
{
	return cpu_to_be16(skiff_ib_meter(ib, meter, U16_MAX));
}

static __be32 meter32(struct skiff_ib *ib, enum skiff_ib_meter meter)
{
	return cpu_to_be32(skiff_ib_meter(ib, meter, U32_MAX));
}

static __be64 meter64(struct skiff_ib *ib, enum skiff_ib_meter meter)
{
	return cpu_to_be64(skiff_ib_meter(ib, meter, U64_MAX));
}

static void get_basic(struct skiff_ib *ib, struct ib_pma_portcounters *out)
{
	out->link_downed_counter = skiff_ib_meter(ib, SKIFF_IB_LINK_DOWNED, U8_MAX);
	out->port_rcv_errors = meter16(ib, SKIFF_IB_RCV_ERRORS);
	out->port_xmit_discards = meter16(ib, SKIFF_IB_XMIT_DISCARDS);
	out->port_rcv_constraint_errors = skiff_ib_meter(ib, SKIFF_IB_RCV_CONSTRAINT, U8_MAX);
	out->port_xmit_data = meter32(ib, SKIFF_IB_XMIT_WORDS);
	out->port_rcv_data = meter32(ib, SKIFF_IB_RCV_WORDS);
	out->port_xmit_packets = meter32(ib, SKIFF_IB_XMIT_PACKETS);
	out->port_rcv_packets = meter32(ib, SKIFF_IB_RCV_PACKETS);
}

static void get_extended(struct skiff_ib *ib, struct ib_pma_portcounters_ext *out)
{
	out->port_xmit_data = meter64(ib, SKIFF_IB_XMIT_WORDS);
	out->port_rcv_data = meter64(ib, SKIFF_IB_RCV_WORDS);
	out->port_xmit_packets = meter64(ib, SKIFF_IB_XMIT_PACKETS);
	out->port_rcv_packets = meter64(ib, SKIFF_IB_RCV_PACKETS);
	out->port_unicast_xmit_packets = meter64(ib, SKIFF_IB_XMIT_UNICAST);
	out->port_unicast_rcv_packets = meter64(ib, SKIFF_IB_RCV_UNICAST);
	out->port_multicast_xmit_packets = meter64(ib, SKIFF_IB_XMIT_MULTICAST);
	out->port_multicast_rcv_packets = meter64(ib, SKIFF_IB_RCV_MULTICAST);
}

static u16 serve_counters(struct skiff_ib *ib, const struct ib_pma_mad *in, void *data)
{
	/* Both kinds begin alike. */
	const struct ib_pma_portcounters *request = (const void *)in->data;
	bool extended = in->mad_hdr.attr_id == IB_PMA_PORT_COUNTERS_EXT;
	__be16 clear = in->mad_hdr.method == IB_MGMT_METHOD_SET ? request->counter_select : 0;
	struct ib_pma_portcounters *answer = data;

	/* perfquery asks for port 0 unless it is told another. */
	if (request->port_select > 1)
		return IB_MGMT_MAD_STATUS_INVALID_ATTRIB_VALUE;
	for (int meter = 0; meter < SKIFF_IB_METERS; meter++)
		if (clear & (extended ? select_bits[meter].extended : select_bits[meter].basic))
			skiff_ib_meter_clear(ib, meter);

	answer->port_select = request->port_select;
	answer->counter_select = request->counter_select;
	if (extended)
		get_extended(ib, data);
	else
		get_basic(ib, data);
	return IB_MGMT_MAD_STATUS_SUCCESS;
}

static u16 serve(struct skiff_ib *ib, const struct ib_pma_mad *in, void *data)
{
	const struct ib_mad_hdr *hdr = &in->mad_hdr;
	struct ib_class_port_info *info = data;

	if (hdr->class_version != 1)
		return IB_MGMT_MAD_STATUS_BAD_VERSION;
	if (hdr->attr_id == IB_PMA_PORT_COUNTERS || hdr->attr_id == IB_PMA_PORT_COUNTERS_EXT)
		return serve_counters(ib, in, data);
	if (hdr->attr_id != IB_PMA_CLASS_PORT_INFO || hdr->method != IB_MGMT_METHOD_GET)
		return IB_MGMT_MAD_STATUS_UNSUPPORTED_METHOD_ATTRIB;

	info->base_version = IB_MGMT_BASE_VERSION;
	info->class_version = 1;
	info->capability_mask = IB_PMA_CLASS_CAP_EXT_WIDTH;
	ib_set_cpi_resp_time(info, SKIFF_IB_RESP_TIME_VALUE);
	return IB_MGMT_MAD_STATUS_SUCCESS;
}

int skiff_ib_pma(struct skiff_ib *ib, const struct ib_pma_mad *in, struct ib_pma_mad *out)
{
	if (in->mad_hdr.method != IB_MGMT_METHOD_GET && in->mad_hdr.method != IB_MGMT_METHOD_SET)
		return IB_MAD_RESULT_SUCCESS;

	*out = (struct ib_pma_mad){ .mad_hdr = in->mad_hdr };
	out->mad_hdr.method = IB_MGMT_METHOD_GET_RESP;
	out->mad_hdr.status = cpu_to_be16(serve(ib, in, out->data));
	return IB_MAD_RESULT_SUCCESS | IB_MAD_RESULT_REPLY;
}
