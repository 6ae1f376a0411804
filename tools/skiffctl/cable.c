// SPDX-License-Identifier: GPL-2.0
/* Cabling skiff_ib ports. A refusal ends the program. */
#include <err.h>
#include <errno.h>
#include <linux/genetlink.h>
#include <string.h>

#include "cable.h"
#include "device.h"
#include "driver.h"
#include "netlink.h"
#include "print.h"
#include "util.h"

static struct nlmsghdr *start_for(const char *device, uint8_t command)
{
	struct nlmsghdr *request;

	if (!*device || strlen(device) >= DEVICE_NAME_SIZE)
		errx(1, "a device's name has 1 to %d characters", DEVICE_NAME_SIZE - 1);
	request = driver_start(command);
	mnl_attr_put_strz(request, SKIFF_A_DEVICE, device);
	return request;
}

static int on_cable(const struct nlmsghdr *answer, void *data)
{
	const struct nlattr *attrs[SKIFF_A_MAX + 1] = {}, *sa[SKIFF_A_SA_MAX + 1] = {};
	struct cable *cable = data;

	netlink_index(answer, GENL_HDRLEN, attrs, SKIFF_A_MAX);
	*cable = (struct cable){
		.state = netlink_number(attrs[SKIFF_A_CABLE]),
		.reason = netlink_number(attrs[SKIFF_A_REASON]),
		.timeout = netlink_number(attrs[SKIFF_A_TIMEOUT]),
		.switch_port = netlink_number(attrs[SKIFF_A_SWITCH_PORT]),
		.members = netlink_number(attrs[SKIFF_A_MEMBERS]),
		.lid = netlink_number(attrs[SKIFF_A_LID]),
		.sm_lid = netlink_number(attrs[SKIFF_A_SM_LID]),
		.sa_valid = attrs[SKIFF_A_SA],
	};
	netlink_bytes(&cable->address, sizeof(cable->address), attrs[SKIFF_A_ADDRESS]);
	if (attrs[SKIFF_A_SA])
		netlink_index_nest(attrs[SKIFF_A_SA], sa, SKIFF_A_SA_MAX);
	for (int i = 0; i <= SKIFF_A_SA_MAX; i++)
		cable->sa[i] = netlink_number(sa[i]);
	return MNL_CB_OK;
}

/* Returns false if the device has gone. */
bool cable_get(const char *device, struct cable *cable)
{
	struct nlmsghdr *request = start_for(device, SKIFF_CMD_GET);

	return !driver_exchange(request, on_cable, cable);
}

const char *cable_state_name(const struct cable *cable)
{
	static const char *const names[] = {
		[SKIFF_CABLE_DISCONNECTED]	= "disconnected",
		[SKIFF_CABLE_POLLING]		= "polling",
		[SKIFF_CABLE_DISABLED]		= "disabled",
		[SKIFF_CABLE_TO_PEER]		= "peer",
		[SKIFF_CABLE_TO_SWITCH]		= "switch",
	};

	return NAME(names, cable->state);
}

const char *cable_reason_name(const struct cable *cable)
{
	static const char *const names[] = {
		[SKIFF_IB_REASON_NONE]		= "no answer yet",
		[SKIFF_IB_REASON_UNPLUGGED]	= "the neighbour disconnected",
		[SKIFF_IB_REASON_DISABLED]	= "the neighbour's port is disabled",
		[SKIFF_IB_REASON_FULL]		= "the switch has no free port",
		[SKIFF_IB_REASON_DUPLICATE]	= "another port has this GUID",
		[SKIFF_IB_REASON_SILENT]	= "the neighbour fell silent",
		[SKIFF_IB_REASON_NO_CARRIER]	= "the NIC is down",
	};

	return NAME(names, cable->reason);
}

static void change(const struct nlmsghdr *request, const char *device)
{
	int error = driver_exchange(request, NULL, NULL);

	if (error == EPERM)
		errx(1, "changing a connection needs CAP_NET_ADMIN");
	if (error == ENODEV)
		device_refuse(device, "skiff_ib");
	if (error)
		errx(1, "%s: %s", escaped(device).text, netlink_explain(error));
}

/* A @timeout of zero asks for the driver's default. */
void cable_connect(const char *device, const struct in6_addr *address, uint32_t timeout)
{
	struct nlmsghdr *request = start_for(device, SKIFF_CMD_CONNECT);

	mnl_attr_put(request, SKIFF_A_ADDRESS, sizeof(*address), address);
	if (timeout)
		mnl_attr_put_u32(request, SKIFF_A_TIMEOUT, timeout);
	change(request, device);
}

void cable_disconnect(const char *device)
{
	change(start_for(device, SKIFF_CMD_DISCONNECT), device);
}
