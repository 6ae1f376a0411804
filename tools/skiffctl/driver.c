// SPDX-License-Identifier: GPL-2.0
/* Finding the driver, and talking to its own netlink family. */
#include <err.h>
#include <errno.h>
#include <linux/genetlink.h>

#include <rdma/skiff_netlink.h>

#include "driver.h"
#include "netlink.h"

static struct mnl_socket *channel;
static uint16_t family;

static struct nlmsghdr *start(uint16_t type, uint8_t command)
{
	struct nlmsghdr *request = netlink_start(type, NLM_F_ACK);
	struct genlmsghdr *header = mnl_nlmsg_put_extra_header(request, sizeof(*header));

	header->cmd = command;
	header->version = SKIFF_GENL_VERSION;
	return request;
}

static int on_family(const struct nlmsghdr *answer, void *data __attribute__((__unused__)))
{
	const struct nlattr *attrs[CTRL_ATTR_FAMILY_ID + 1] = {};

	netlink_index(answer, GENL_HDRLEN, attrs, CTRL_ATTR_FAMILY_ID);
	family = netlink_number(attrs[CTRL_ATTR_FAMILY_ID]);
	return MNL_CB_OK;
}

/* Unlike /sys/module, the family also shows a driver that is built in. */
bool driver_is_loaded(void)
{
	struct nlmsghdr *request;

	if (channel)
		return family;
	channel = netlink_open(NETLINK_GENERIC);
	request = start(GENL_ID_CTRL, CTRL_CMD_GETFAMILY);
	mnl_attr_put_strz(request, CTRL_ATTR_FAMILY_NAME, SKIFF_GENL_NAME);
	errno = netlink_exchange(channel, request, on_family, NULL);
	if (errno && errno != ENOENT)
		err(1, "cannot find the driver");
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
	return start(family, command);
}

int driver_exchange(const struct nlmsghdr *request, mnl_cb_t on_answer, void *data)
{
	return netlink_exchange(channel, request, on_answer, data);
}
