// SPDX-License-Identifier: GPL-2.0
/* The performance management agent. It counts what the switch carries: management packets. */
#include <string.h>
#include <sys/param.h>

#include "agents.h"

static uint16_t port_counters(struct ib_switch *sw, bool set, uint8_t *data)
{
	struct port_counters counters;
	uint64_t *count;
	uint16_t clear;

	memcpy(&counters, data, sizeof(counters));
	clear = set ? be16toh(counters.select) : 0;
	if (counters.port > sw->port_count)
		return UMAD_STATUS_INVALID_ATTR_VALUE;
	count = sw->ports[counters.port].counters;
	for (int i = 0; i < COUNT_MAX; i++)
		if (clear & 1 << i)
			count[i] = 0;

	counters = (struct port_counters){
		.port = counters.port,
		.select = counters.select,
		.link_downed = MIN(count[COUNT_LINK_DOWNED], UINT8_MAX),
		.rcv_errors = htobe16(MIN(count[COUNT_RCV_ERRORS], UINT16_MAX)),
		.relay_errors = htobe16(MIN(count[COUNT_RELAY_ERRORS], UINT16_MAX)),
		.xmit_words = htobe32(MIN(count[COUNT_XMIT_WORDS], UINT32_MAX)),
		.rcv_words = htobe32(MIN(count[COUNT_RCV_WORDS], UINT32_MAX)),
		.xmit_packets = htobe32(MIN(count[COUNT_XMIT_PACKETS], UINT32_MAX)),
		.rcv_packets = htobe32(MIN(count[COUNT_RCV_PACKETS], UINT32_MAX)),
	};
	memcpy(data, &counters, sizeof(counters));
	return UMAD_STATUS_SUCCESS;
}

static uint16_t serve(struct ib_switch *sw, struct umad_dm_packet *mad)
{
	bool set = mad->mad_hdr.method == UMAD_METHOD_SET;
	struct umad_class_port_info info = {
		.base_ver = UMAD_BASE_VERSION,
		.class_ver = 1,
		.cap_mask2_resp_time = htobe32(RESPONSE_TIME),
	};

	if (mad->mad_hdr.mgmt_class != UMAD_CLASS_PERF_MGMT)
		return UMAD_STATUS_ATTR_NOT_SUPPORTED;
	if (mad->mad_hdr.class_version != 1)
		return UMAD_STATUS_BAD_VERSION;
	if (be16toh(mad->mad_hdr.attr_id) == PM_ATTR_PORT_COUNTERS)
		return port_counters(sw, set, mad->data);
	if (be16toh(mad->mad_hdr.attr_id) != UMAD_ATTR_CLASS_PORT_INFO || set)
		return UMAD_STATUS_ATTR_NOT_SUPPORTED;

	memcpy(mad->data, &info, sizeof(info));
	return UMAD_STATUS_SUCCESS;
}

bool pma_process(struct ib_switch *sw, struct umad_dm_packet *mad)
{
	if (mad->mad_hdr.method != UMAD_METHOD_GET && mad->mad_hdr.method != UMAD_METHOD_SET) {
		sw->drops[DROP_UNEXPECTED]++;
		return false;
	}
	mad->mad_hdr.status = htobe16(serve(sw, mad));
	mad->mad_hdr.method = UMAD_METHOD_GET_RESP;
	return true;
}
