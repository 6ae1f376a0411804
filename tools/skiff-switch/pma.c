// SPDX-License-Identifier: GPL-2.0
/* The performance management agent. It counts what the switch carries: management packets. */
#include <string.h>
#include <sys/param.h>

#include "agents.h"

static enum mad_status port_counters(struct ib_switch *sw, bool set, struct port_counters *data)
{
	uint16_t clear = set ? be16toh(data->select) : 0;
	uint64_t *count;

	if (data->port > sw->port_count)
		return STATUS_BAD_VALUE;
	count = sw->ports[data->port].counters;
	for (int i = 0; i < COUNT_MAX; i++)
		if (clear & 1 << i)
			count[i] = 0;

	*data = (struct port_counters){
		.port = data->port,
		.select = data->select,
		.link_downed = MIN(count[COUNT_LINK_DOWNED], UINT8_MAX),
		.rcv_errors = htobe16(MIN(count[COUNT_RCV_ERRORS], UINT16_MAX)),
		.relay_errors = htobe16(MIN(count[COUNT_RELAY_ERRORS], UINT16_MAX)),
		.xmit_words = htobe32(MIN(count[COUNT_XMIT_WORDS], UINT32_MAX)),
		.rcv_words = htobe32(MIN(count[COUNT_RCV_WORDS], UINT32_MAX)),
		.xmit_packets = htobe32(MIN(count[COUNT_XMIT_PACKETS], UINT32_MAX)),
		.rcv_packets = htobe32(MIN(count[COUNT_RCV_PACKETS], UINT32_MAX)),
	};
	return STATUS_OK;
}

static enum mad_status serve(struct ib_switch *sw, struct mad *mad)
{
	bool set = mad->method == METHOD_SET;

	if (mad->class != CLASS_PERFORMANCE)
		return STATUS_UNSUPPORTED;
	if (mad->class_version != 1)
		return STATUS_BAD_VERSION;
	if (be16toh(mad->attribute) == ATTR_PORT_COUNTERS)
		return port_counters(sw, set, &mad->data.counters);
	if (be16toh(mad->attribute) != ATTR_CLASS_PORT_INFO || set)
		return STATUS_UNSUPPORTED;

	memset(&mad->data, 0, sizeof(mad->data));
	mad->data.class.base_version = 1;
	mad->data.class.class_version = 1;
	mad->data.class.response_time = htobe32(RESPONSE_TIME);
	return STATUS_OK;
}

bool pma_process(struct ib_switch *sw, struct mad *mad)
{
	if (mad->method != METHOD_GET && mad->method != METHOD_SET) {
		sw->drops[DROP_UNEXPECTED]++;
		return false;
	}
	mad->status = htobe16(serve(sw, mad));
	mad->method = METHOD_GET_RESPONSE;
	return true;
}
