// SPDX-License-Identifier: GPL-2.0
/* skiffctl doctor: which checks are made, and how their findings are told. */
#include <stdio.h>
#include <string.h>

#include "commands.h"
#include "doctor.h"
#include "driver.h"
#include "print.h"

#define PLAIN "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"

static bool as_json;
static bool any_problem;

static void tell(const char *status, const char *check, const char *finding, const char *fix)
{
	if (as_json) {
		print_open(NULL);
		print_text("check", check);
		print_text("status", status);
		print_text("finding", finding);
		if (fix)
			print_text("fix", fix);
		print_close();
		return;
	}
	printf("%-8s %-15s", status, check);
	print_escaped(finding);
	if (fix) {
		printf("\n%-8s %-15s", "", "fix:");
		print_escaped(fix);
	}
	putchar('\n');
	/* The next check may wait for the network. */
	fflush(stdout);
}

void found_ok(const char *check, struct words what)
{
	tell("ok", check, what.text, NULL);
}

void found_warning(const char *check, struct words cause, struct words fix)
{
	tell("warning", check, cause.text, fix.text);
}

void found_problem(const char *check, struct words cause, struct words fix)
{
	tell("problem", check, cause.text, fix.text);
	any_problem = true;
}

/* A name as one word of a fix, which will be pasted into a shell. */
struct words quoted(const char *name)
{
	struct words result = words("'");
	char *end = result.text + 1;

	if (!name[strspn(name, PLAIN)])
		return words("%s", name);
	for (size_t i = 0; name[i] && i < DEVICE_NAME_SIZE; i++)
		end = name[i] == '\'' ? stpcpy(end, "'\"'\"'") : mempcpy(end, name + i, 1);
	strcpy(end, "'");
	return result;
}

/*
 * A RoCE link whose NIC is in another namespace is ours to use, and to judge, only
 * if it has an address of this one.
 */
static void check_devices(const struct peer *peer, long gid_index)
{
	struct devices devices = devices_read(NULL);
	bool any = false, roce = false, routed;

	for (size_t i = 0; i < devices.count; i++)
		if (!devices.all[i].infiniband)
			device_read_local_gids(&devices.all[i]);
	routed = peer && peer_is_routed(peer, &devices);

	for (size_t i = 0; i < devices.count; i++) {
		struct device *device = &devices.all[i];

		if (!device->infiniband && !device->nic_is_here && !device->gid_count)
			continue;
		any = true;
		roce |= !device->infiniband;
		check_provider(device);
		check_link(device, routed);
	}
	if (!roce && (!any || peer))
		check_udp_port();
	if (!any)
		found_problem("link", words("no NIC in this network namespace has a skiff link"),
			      words("rdma link add skiff0 type skiff netdev NIC"));
	else if (peer)
		check_peer(peer, &devices, gid_index);
	devices_free(&devices);
}

int doctor(const char *address, const struct options *options)
{
	struct peer peer;

	if (address)
		peer = peer_parse(address, options->timeout == NOT_GIVEN ? DOCTOR_TIMEOUT :
									   options->timeout);
	as_json = options->json;
	print_begin(as_json);
	if (driver_is_loaded()) {
		found_ok("module", words("rdma_skiff is loaded"));
		check_devices(address ? &peer : NULL, options->gid_index);
	} else {
		found_problem("module", words("rdma_skiff is not loaded"),
			      words("modprobe rdma_skiff  # if there is none: %s",
				    "install skiff-dkms and this kernel's headers"));
		check_udp_port();
	}
	check_memlock();
	print_end();
	return any_problem;
}
