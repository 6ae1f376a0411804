// SPDX-License-Identifier: GPL-2.0
/* Finding the driver, and talking to its own netlink families. */
#include <err.h>

#include <rdma/skiff_diag_netlink.h>
#include <rdma/skiff_netlink.h>

#include "driver.h"
#include "netlink.h"

static struct mnl_socket *channel;
static uint16_t cable_family, diag_family;

/* Unlike /sys/module, a family also shows a driver that is built in. */
bool driver_is_loaded(void)
{
	if (!channel) {
		channel = netlink_open(NETLINK_GENERIC);
		cable_family = netlink_family(channel, SKIFF_GENL_NAME);
		diag_family = netlink_family(channel, SKIFF_DIAG_FAMILY_NAME);
	}
	return cable_family || diag_family;
}

void need_driver(void)
{
	if (!driver_is_loaded())
		errx(1, "the driver is not loaded: run \"modprobe rdma_skiff\"");
}

struct nlmsghdr *driver_start(uint8_t command)
{
	need_driver();
	if (!cable_family)
		errx(1, "the driver was built without skiff_ib links");
	return netlink_start_generic(cable_family, command, SKIFF_GENL_VERSION);
}

/* @flags is NLM_F_ACK or NLM_F_DUMP. */
struct nlmsghdr *diag_start(uint8_t command, uint16_t flags)
{
	struct nlmsghdr *request;

	need_driver();
	if (!diag_family)
		errx(1, "the driver that is loaded is older than skiffctl: load it again");
	request = netlink_start_generic(diag_family, command, SKIFF_DIAG_FAMILY_VERSION);
	request->nlmsg_flags = NLM_F_REQUEST | flags;
	return request;
}

int driver_exchange(const struct nlmsghdr *request, mnl_cb_t on_answer, void *data)
{
	return netlink_exchange(channel, request, on_answer, data);
}
