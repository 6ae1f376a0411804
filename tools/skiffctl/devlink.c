// SPDX-License-Identifier: GPL-2.0
/* What devlink says of a NIC's own RoCE engine. */
#include <linux/genetlink.h>

#include "devlink.h"
#include "netlink.h"

#define LAST_ATTR	DEVLINK_ATTR_PARAM_VALUE_CMODE

/* The parameter has a value for each mode in which it can be set. True is a flag. */
static int devlink_on_param(const struct nlmsghdr *answer, void *data)
{
	const struct nlattr *attrs[LAST_ATTR + 1] = {}, *value;
	int *mode = data;

	netlink_index(answer, GENL_HDRLEN, attrs, LAST_ATTR);
	if (attrs[DEVLINK_ATTR_PARAM])
		netlink_index_nest(attrs[DEVLINK_ATTR_PARAM], attrs, LAST_ATTR);
	if (!attrs[DEVLINK_ATTR_PARAM_VALUES_LIST])
		return MNL_CB_OK;
	mnl_attr_for_each_nested(value, attrs[DEVLINK_ATTR_PARAM_VALUES_LIST]) {
		const struct nlattr *parts[LAST_ATTR + 1] = {};

		netlink_index_nest(value, parts, LAST_ATTR);
		if (parts[DEVLINK_ATTR_PARAM_VALUE_DATA] && *mode < 0)
			*mode = netlink_number(parts[DEVLINK_ATTR_PARAM_VALUE_CMODE]);
	}
	return MNL_CB_OK;
}

/* Has the device the parameter enable_roce, and is that true? If so, @mode is how to set it. */
bool devlink_roce_is_on(const struct bus_address *device, enum devlink_param_cmode *mode)
{
	struct mnl_socket *channel = netlink_open(NETLINK_GENERIC);
	uint16_t family = netlink_family(channel, DEVLINK_GENL_NAME);
	struct nlmsghdr *request;
	int found = -1;

	if (family) {
		request = netlink_start_generic(family, DEVLINK_CMD_PARAM_GET,
						DEVLINK_GENL_VERSION);
		mnl_attr_put_strz(request, DEVLINK_ATTR_BUS_NAME, device->bus);
		mnl_attr_put_strz(request, DEVLINK_ATTR_DEV_NAME, device->name);
		mnl_attr_put_strz(request, DEVLINK_ATTR_PARAM_NAME, "enable_roce");
		netlink_exchange(channel, request, devlink_on_param, &found);
	}
	mnl_socket_close(channel);
	*mode = found;
	return found >= 0;
}
