// SPDX-License-Identifier: GPL-2.0
/* skiffctl show: each port's cable, and what it knows of the subnet administrator. */
#include <arpa/inet.h>

#include <rdma/skiff_ib.h>

#include "genl.h"
#include "print.h"
#include "show.h"

/* In CapabilityMask2 of the subnet administrator's ClassPortInfo. */
#define SA_SEND_ONLY_FULL_MEMBER (1 << 12)

#define NAME(table, value) name_in(table, MNL_ARRAY_SIZE(table), value)

static const char *const cables[] = {
	[SKIFF_CABLE_DISCONNECTED]	= "disconnected",
	[SKIFF_CABLE_POLLING]		= "polling",
	[SKIFF_CABLE_DISABLED]		= "disabled",
	[SKIFF_CABLE_TO_PEER]		= "peer",
	[SKIFF_CABLE_TO_SWITCH]		= "switch",
};

static const char *const reasons[] = {
	[SKIFF_IB_REASON_NONE]		= "no answer yet",
	[SKIFF_IB_REASON_UNPLUGGED]	= "the neighbour disconnected",
	[SKIFF_IB_REASON_DISABLED]	= "the neighbour's port is disabled",
	[SKIFF_IB_REASON_FULL]		= "the switch has no free port",
	[SKIFF_IB_REASON_DUPLICATE]	= "another port has this GUID",
	[SKIFF_IB_REASON_SILENT]	= "the neighbour fell silent",
	[SKIFF_IB_REASON_NO_CARRIER]	= "the NIC is down",
};

static const char *const states[] = { NULL, "Down", "Init", "Armed", "Active" };

static const char *name_in(const char *const *table, size_t count, uint64_t value)
{
	return value < count && table[value] ? table[value] : "unknown";
}

static uint64_t number(const struct nlattr *attr)
{
	if (!attr)
		return 0;
	return mnl_attr_get_payload_len(attr) == sizeof(uint64_t) ? mnl_attr_get_u64(attr) :
								    mnl_attr_get_u32(attr);
}

static void show_address(const struct in6_addr *address)
{
	char text[INET6_ADDRSTRLEN];

	if (IN6_IS_ADDR_V4MAPPED(address))
		inet_ntop(AF_INET, &address->s6_addr32[3], text, sizeof(text));
	else
		inet_ntop(AF_INET6, address, text, sizeof(text));
	print_text("address", text);
}

static void show_sa(const struct nlattr *nest)
{
	const struct nlattr *attrs[SKIFF_A_SA_MAX + 1] = {};
	uint32_t mask2, time_value;

	print_flag("valid", nest);
	if (!nest)
		return;
	genl_index_nest(nest, attrs, SKIFF_A_SA_MAX);
	mask2 = number(attrs[SKIFF_A_SA_CAP_MASK2]);
	time_value = number(attrs[SKIFF_A_SA_RESP_TIME_VALUE]) & 0x1f;

	print_number("age_ms", number(attrs[SKIFF_A_SA_AGE_MS]));
	print_number("base_version", number(attrs[SKIFF_A_SA_BASE_VERSION]));
	print_number("class_version", number(attrs[SKIFF_A_SA_CLASS_VERSION]));
	print_mask("cap_mask", number(attrs[SKIFF_A_SA_CAP_MASK]));
	print_mask("cap_mask2", mask2);
	print_number("resp_time_value", time_value);
	print_number("resp_time_us", (4096ULL << time_value) / 1000);
	print_flag("send_only_full_member_joins", mask2 & SA_SEND_ONLY_FULL_MEMBER);
}

static int show_device(const struct nlmsghdr *answer, void *data __attribute__((__unused__)))
{
	const struct nlattr *attrs[SKIFF_A_MAX + 1] = {};

	genl_index(answer, attrs, SKIFF_A_MAX);
	if (!attrs[SKIFF_A_DEVICE])
		return MNL_CB_OK;

	print_open(NULL);
	print_text("device", mnl_attr_get_str(attrs[SKIFF_A_DEVICE]));
	print_text("state", NAME(states, number(attrs[SKIFF_A_PORT_STATE])));
	print_text("cable", NAME(cables, number(attrs[SKIFF_A_CABLE])));
	if (attrs[SKIFF_A_REASON])
		print_text("reason", NAME(reasons, number(attrs[SKIFF_A_REASON])));
	if (attrs[SKIFF_A_ADDRESS]) {
		show_address(mnl_attr_get_payload(attrs[SKIFF_A_ADDRESS]));
		print_number("timeout_s", number(attrs[SKIFF_A_TIMEOUT]));
	}
	if (attrs[SKIFF_A_SWITCH_PORT])
		print_number("switch_port", number(attrs[SKIFF_A_SWITCH_PORT]));
	print_number("members", number(attrs[SKIFF_A_MEMBERS]));
	print_number("lid", number(attrs[SKIFF_A_LID]));
	print_number("sm_lid", number(attrs[SKIFF_A_SM_LID]));
	print_open("sa_class_port_info");
	show_sa(attrs[SKIFF_A_SA]);
	print_close();
	print_close();
	return MNL_CB_OK;
}

void show(const char *device, bool json)
{
	struct nlmsghdr *request = genl_start(SKIFF_CMD_GET, device);

	print_begin(json);
	genl_finish(request, device, show_device, NULL);
	print_end();
}
