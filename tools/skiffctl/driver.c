// SPDX-License-Identifier: GPL-2.0
/* Finding the driver, and talking to its own netlink family. */
#include <err.h>

#include <rdma/skiff_netlink.h>

#include "driver.h"
#include "netlink.h"

static struct mnl_socket *channel;
static uint16_t family;

/* Unlike /sys/module, the family also shows a driver that is built in. */
bool driver_is_loaded(void)
{
	if (!channel) {
		channel = netlink_open(NETLINK_GENERIC);
		family = netlink_family(channel, SKIFF_GENL_NAME);
	}
	return family;
}

void need_driver(void)
{
	if (!driver_is_loaded())
		errx(1, "the driver is not loaded: run \"modprobe rdma_skiff\"");
}

struct nlmsghdr *driver_start(uint8_t command)
{
	need_driver();
	return netlink_start_generic(family, command, SKIFF_GENL_VERSION);
}

int driver_exchange(const struct nlmsghdr *request, mnl_cb_t on_answer, void *data)
{
	return netlink_exchange(channel, request, on_answer, data);
}
