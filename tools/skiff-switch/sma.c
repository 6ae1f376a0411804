// SPDX-License-Identifier: GPL-2.0
/*
 * The subnet management agent: what makes a subnet manager see a switch.
 *
 * The linear table routes management packets. The multicast table is only
 * kept to be read back, since hosts tell each other which groups they want.
 */
#include <stdio.h>
#include <string.h>

#include "agents.h"
#include "cable.h"

#define NODE_SWITCH		2
#define CAP_TRAP		0x0008
#define CAP_SYSTEM_GUID		0x0800
#define WIDTH_4X		2
#define WIDTHS_TO_4X		3
#define SPEED_QDR		4
#define SPEEDS_TO_QDR		7
#define MTU_4096		5
#define ONE_VL			1
#define PROTECT_SHIFT		6
#define NOTICE_GENERIC_URGENT	0x81
#define LIFETIME_MASK		0xf8

struct request {
	struct ib_switch *sw;
	const struct port *in;
	bool set;
	bool hide_mkey;
	uint32_t modifier;
	union smp_data value;		/* what a Set brought */
	union smp_data answer;		/* starts out zero */
};

void sma_init(struct ib_switch *sw)
{
	sw->info.linear_cap = htobe16(LID_MULTICAST);
	sw->info.multicast_cap = htobe16(MULTICAST_LIDS);
	sw->pkeys[0] = htobe16(PKEY_DEFAULT);
	memset(sw->linear, NO_PORT, sizeof(sw->linear));

	for (unsigned int i = 0; i <= SKIFF_IB_MAX_PORTS; i++) {
		sw->ports[i].number = i;
		sw->ports[i].state = i ? PORT_DOWN : PORT_ACTIVE;
		sw->ports[i].info = (struct port_info){
			.width_enabled = WIDTHS_TO_4X,
			.width_supported = WIDTHS_TO_4X,
			.width_active = WIDTH_4X,
			.speed_enabled = SPEED_QDR << 4 | SPEEDS_TO_QDR,
			.mtu_smsl = MTU_4096 << 4,
			.vlcap_init = ONE_VL << 4,
			.init_mtucap = MTU_4096,
			.vls_enforcement = ONE_VL << 4,
		};
	}
	sw->ports[0].info.gid_prefix = htobe64(0xfe80ULL << 48);
	sw->ports[0].info.capabilities = htobe32(CAP_TRAP | CAP_SYSTEM_GUID);
	sw->ports[0].info.guid_cap = 1;
	sw->ports[0].info.response_time = RESPONSE_TIME;
}

static uint16_t node_description(struct request *req)
{
	snprintf((char *)req->answer.bytes, UMAD_LEN_SMP_DATA, "skiff-switch");
	return req->set ? UMAD_STATUS_ATTR_NOT_SUPPORTED : UMAD_STATUS_SUCCESS;
}

static uint16_t node_info(struct request *req)
{
	req->answer.node = (struct node_info){
		.base_version = UMAD_BASE_VERSION,
		.class_version = 1,
		.node_type = NODE_SWITCH,
		.num_ports = req->sw->port_count,
		.system_guid = req->sw->guid,
		.node_guid = req->sw->guid,
		.port_guid = req->sw->guid,
		.partition_cap = htobe16(PKEYS),
		.local_port = req->in->number,
	};
	return req->set ? UMAD_STATUS_ATTR_NOT_SUPPORTED : UMAD_STATUS_SUCCESS;
}

/* The one GUID is read-only, so a Set changes nothing. */
static uint16_t guid_info(struct request *req)
{
	if (req->modifier)
		return UMAD_STATUS_INVALID_ATTR_VALUE;
	req->answer.guid = req->sw->guid;
	return UMAD_STATUS_SUCCESS;
}

static uint16_t switch_info(struct request *req)
{
	const struct switch_info *new = &req->value.sw;
	struct switch_info *info = &req->sw->info;
	bool valid = !req->set || be16toh(new->linear_top) < LID_MULTICAST;

	if (req->set && valid) {
		/* Writing a one clears the bit. */
		uint8_t changed = info->lifetime_change & ~new->lifetime_change & STATE_CHANGED;

		info->linear_top = new->linear_top;
		info->lifetime_change = (new->lifetime_change & LIFETIME_MASK) | changed;
	}
	req->answer.sw = *info;
	return valid ? UMAD_STATUS_SUCCESS : UMAD_STATUS_INVALID_ATTR_VALUE;
}

static bool set_own_port(struct ib_switch *sw, const struct port_info *new)
{
	struct port_info *info = &sw->ports[0].info;
	__be16 old_lid = info->lid;

	if (be16toh(new->lid) >= LID_MULTICAST || be16toh(new->sm_lid) >= LID_MULTICAST)
		return false;
	info->mkey = new->mkey;
	info->mkey_lease = new->mkey_lease;
	info->protect_lmc = new->protect_lmc >> PROTECT_SHIFT << PROTECT_SHIFT;
	if (!new->mkey_violations)
		info->mkey_violations = 0;
	info->gid_prefix = new->gid_prefix;
	info->lid = new->lid;
	info->sm_lid = new->sm_lid;
	info->mtu_smsl = MTU_4096 << 4 | (new->mtu_smsl & 0xf);
	info->subnet_timeout = new->subnet_timeout & 0x1f;
	if (info->lid != old_lid)
		cable_announce_switch(sw);
	return true;
}

static bool set_outer_port(struct ib_switch *sw, struct port *port, const struct port_info *new)
{
	enum port_state state = new->speeds_state & 0xf;
	enum phys_state phys = new->phys_default >> 4;
	unsigned int mtu = new->mtu_smsl >> 4;

	if (state == PORT_INIT || state > PORT_ACTIVE ||
	    (state > PORT_INIT && state != port->state && state != port->state + 1))
		return false;
	if (phys == PHYS_SLEEP || phys > PHYS_DISABLED || !mtu || mtu > MTU_4096)
		return false;

	port->info.mtu_smsl = mtu << 4;
	port->info.stall_life = new->stall_life;
	port->info.error_thresholds = new->error_thresholds;
	if (phys != PHYS_NO_CHANGE)
		port->disabled = phys == PHYS_DISABLED;
	if (state == PORT_DOWN || phys == PHYS_POLLING)
		cable_retrain(sw, port);
	else if (state != PORT_NO_CHANGE)
		port->state = state;
	return true;
}

static uint16_t port_info(struct request *req)
{
	/* The top bit only says that the manager knows of extended speeds. */
	uint32_t number = req->modifier & 0x7fffffff;
	struct port_info *info = &req->answer.port;
	enum phys_state phys = PHYS_LINK_UP;
	bool valid = true;
	struct port *port;

	if (number > req->sw->port_count)
		return UMAD_STATUS_INVALID_ATTR_VALUE;
	port = &req->sw->ports[number];
	if (req->set)
		valid = number ? set_outer_port(req->sw, port, &req->value.port) :
				 set_own_port(req->sw, &req->value.port);

	if (port->state == PORT_DOWN)
		phys = port->disabled ? PHYS_DISABLED : PHYS_POLLING;
	*info = port->info;
	info->local_port = req->in->number;
	info->speeds_state = SPEEDS_TO_QDR << 4 | port->state;
	info->phys_default = phys << 4 | PHYS_POLLING;
	if (req->hide_mkey)
		info->mkey = 0;
	return valid ? UMAD_STATUS_SUCCESS : UMAD_STATUS_INVALID_ATTR_VALUE;
}

static uint16_t table_block(struct request *req, void *table, size_t size, size_t block)
{
	uint8_t *bytes = table;

	if (block >= size / UMAD_LEN_SMP_DATA)
		return UMAD_STATUS_INVALID_ATTR_VALUE;
	if (req->set)
		memcpy(bytes + block * UMAD_LEN_SMP_DATA, &req->value, UMAD_LEN_SMP_DATA);
	memcpy(&req->answer, bytes + block * UMAD_LEN_SMP_DATA, UMAD_LEN_SMP_DATA);
	return UMAD_STATUS_SUCCESS;
}

static uint16_t multicast_table(struct request *req)
{
	struct ib_switch *sw = req->sw;
	unsigned int position = req->modifier >> 28;

	if (position > sw->port_count / 16)
		return UMAD_STATUS_INVALID_ATTR_VALUE;
	return table_block(req, sw->multicast[position], sizeof(sw->multicast[0]),
			   req->modifier & 0x1ff);
}

static uint16_t serve(struct request *req, uint16_t attribute)
{
	struct ib_switch *sw = req->sw;

	switch (attribute) {
	case UMAD_SM_ATTR_NODE_DESC:
		return node_description(req);
	case UMAD_SM_ATTR_NODE_INFO:
		return node_info(req);
	case UMAD_SM_ATTR_SWITCH_INFO:
		return switch_info(req);
	case UMAD_SM_ATTR_GUID_INFO:
		return guid_info(req);
	case UMAD_SM_ATTR_PORT_INFO:
		return port_info(req);
	case UMAD_SM_ATTR_PKEY_TABLE:
		return table_block(req, sw->pkeys, sizeof(sw->pkeys), req->modifier);
	case UMAD_SM_ATTR_LINEAR_FT:
		return table_block(req, sw->linear, sizeof(sw->linear), req->modifier);
	case UMAD_SM_ATTR_MCAST_FT:
		return multicast_table(req);
	default:
		return UMAD_STATUS_ATTR_NOT_SUPPORTED;
	}
}

/* A violation starts the lease. Unless the key's owner shows up, protection then lapses. */
static bool mkey_admits(struct request *req, const struct umad_smp *smp)
{
	struct ib_switch *sw = req->sw;
	struct port_info *info = &sw->ports[0].info;
	unsigned int protection;

	if (sw->mkey_expires && sw->now >= sw->mkey_expires) {
		sw->mkey_expires = 0;
		info->protect_lmc = 0;
	}
	if (!info->mkey || smp->mkey == info->mkey) {
		sw->mkey_expires = 0;
		return true;
	}
	protection = info->protect_lmc >> PROTECT_SHIFT;
	if (smp->method == UMAD_METHOD_GET && protection < 2) {
		req->hide_mkey = protection == 1;
		return true;
	}
	if (be16toh(info->mkey_violations) < UINT16_MAX)
		info->mkey_violations = htobe16(be16toh(info->mkey_violations) + 1);
	if (!sw->mkey_expires && info->mkey_lease)
		sw->mkey_expires = sw->now + be16toh(info->mkey_lease) * 1000;
	sw->drops[DROP_BAD_MKEY]++;
	return false;
}

bool sma_process(struct ib_switch *sw, const struct port *in, struct umad_smp *smp)
{
	struct request req = {
		.sw = sw,
		.in = in,
		.set = smp->method == UMAD_METHOD_SET,
		.modifier = be32toh(smp->attr_mod),
	};

	if (!mkey_admits(&req, smp))
		return false;
	if (smp->method == UMAD_METHOD_TRAP_REPRESS) {
		/* Managers use the upper half of a transaction ID for themselves. */
		if ((uint32_t)be64toh(smp->tid) == sw->trap_tid)
			sw->trap_pending = false;
		return false;
	}
	if (smp->method != UMAD_METHOD_GET && smp->method != UMAD_METHOD_SET) {
		sw->drops[DROP_UNEXPECTED]++;
		return false;
	}

	memcpy(&req.value, smp->data, sizeof(smp->data));
	smp->method = UMAD_METHOD_GET_RESP;
	smp->status = htobe16(smp->class_version == 1 ? serve(&req, be16toh(smp->attr_id)) :
							UMAD_STATUS_BAD_VERSION);
	memcpy(smp->data, &req.answer, sizeof(smp->data));
	return true;
}

void sma_make_trap(const struct ib_switch *sw, struct umad_smp *smp)
{
	struct notice notice = {
		.generic_type = NOTICE_GENERIC_URGENT,
		.producer = { 0, 0, NODE_SWITCH },
		.trap = htobe16(UMAD_SM_LINK_STATE_CHANGED_TRAP),
		.issuer_lid = switch_lid(sw),
		.lid = switch_lid(sw),
	};

	*smp = (struct umad_smp){
		.base_version = UMAD_BASE_VERSION,
		.mgmt_class = UMAD_CLASS_SUBN_LID_ROUTED,
		.class_version = 1,
		.method = UMAD_METHOD_TRAP,
		.tid = htobe64(sw->trap_tid),
		.attr_id = htobe16(UMAD_ATTR_NOTICE),
	};
	memcpy(smp->data, &notice, sizeof(notice));
}
