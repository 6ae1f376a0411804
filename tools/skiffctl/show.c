// SPDX-License-Identifier: GPL-2.0
/* skiffctl show: each device's port, its addresses or its cable, and its counters. */
#include "cable.h"
#include "commands.h"
#include "device.h"
#include "driver.h"
#include "print.h"

/* In CapabilityMask2 of the subnet administrator's ClassPortInfo. */
#define SA_SEND_ONLY_FULL_MEMBER (1 << 12)

static void show_sa(const uint64_t *sa)
{
	uint32_t time_value = sa[SKIFF_A_SA_RESP_TIME_VALUE] & 0x1f;

	print_number("age_ms", sa[SKIFF_A_SA_AGE_MS]);
	print_number("base_version", sa[SKIFF_A_SA_BASE_VERSION]);
	print_number("class_version", sa[SKIFF_A_SA_CLASS_VERSION]);
	print_mask("cap_mask", sa[SKIFF_A_SA_CAP_MASK]);
	print_mask("cap_mask2", sa[SKIFF_A_SA_CAP_MASK2]);
	print_number("resp_time_value", time_value);
	print_number("resp_time_us", (4096ULL << time_value) / 1000);
	print_flag("send_only_full_member_joins",
		   sa[SKIFF_A_SA_CAP_MASK2] & SA_SEND_ONLY_FULL_MEMBER);
}

static void show_infiniband(const struct device *device)
{
	struct cable cable;

	if (!cable_get(device->name, &cable))
		return;
	print_text("cable", cable_state_name(&cable));
	if (cable.state == SKIFF_CABLE_POLLING)
		print_text("reason", cable_reason_name(&cable));
	if (cable.state != SKIFF_CABLE_DISCONNECTED) {
		print_text("address", address_words(&cable.address).text);
		print_number("timeout_s", cable.timeout);
	}
	if (cable.switch_port)
		print_number("switch_port", cable.switch_port);
	print_number("members", cable.members);
	print_number("lid", cable.lid);
	print_number("sm_lid", cable.sm_lid);
	print_open("sa_class_port_info");
	print_flag("valid", cable.sa_valid);
	if (cable.sa_valid)
		show_sa(cable.sa);
	print_close();
}

static void show_roce(struct device *device)
{
	const char *flag = device->tcp ? "tls" : "udp_checksum";

	print_flag(flag, *device_file(device, flag).text != '0');
	device_read_gids(device);
	print_open("gids");
	for (size_t i = 0; i < device->gid_count; i++)
		print_text(words("%u", device->gids[i].index).text,
			   address_words(&device->gids[i].address).text);
	print_close();
}

static void show_counters(const struct figures *counters, bool zeros)
{
	print_open("counters");
	for (size_t i = 0; i < counters->count; i++)
		if (counters->all[i].value || zeros)
			print_number(counters->all[i].name, counters->all[i].value);
	print_close();
}

int show(const char *name, const struct options *options)
{
	static const char *const states[] = { NULL, "Down", "Init", "Armed", "Active" };
	struct devices devices;

	need_driver();
	devices = devices_read(name);
	print_begin(options->json);
	for (size_t i = 0; i < devices.count; i++) {
		struct device *device = &devices.all[i];

		print_open(NULL);
		print_text("device", device->name);
		print_text("type", device_type(device));
		print_text("nic", device->nic);
		print_text("state", NAME(states, device->state));
		if (device->infiniband)
			show_infiniband(device);
		else
			show_roce(device);
		show_counters(&device->counters, options->json);
		print_close();
	}
	print_end();
	devices_free(&devices);
	return 0;
}
