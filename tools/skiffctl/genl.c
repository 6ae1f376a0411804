// SPDX-License-Identifier: GPL-2.0
/* Requests to the driver. Any failure ends the program with a message that names its cause. */
#include <err.h>
#include <errno.h>
#include <limits.h>
#include <linux/genetlink.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "genl.h"

#define DEVICE_NAME_MAX	63
#define ANSWER_SIZE	32768	/* the most that a dump puts in one datagram */

static struct mnl_socket *channel;
static char explanation[256];		/* the kernel's, of its last refusal */

static void index_range(const void *start, size_t len, const struct nlattr **table,
			unsigned int max)
{
	const struct nlattr *attr;

	mnl_attr_for_each_payload((void *)start, len)
		if (mnl_attr_get_type(attr) <= max)
			table[mnl_attr_get_type(attr)] = attr;
}

static void index_from(const struct nlmsghdr *answer, size_t offset, const struct nlattr **table,
		       unsigned int max)
{
	index_range(mnl_nlmsg_get_payload_offset(answer, offset),
		    mnl_nlmsg_get_payload_len(answer) - offset, table, max);
}

void genl_index(const struct nlmsghdr *answer, const struct nlattr **table, unsigned int max)
{
	index_from(answer, GENL_HDRLEN, table, max);
}

void genl_index_nest(const struct nlattr *nest, const struct nlattr **table, unsigned int max)
{
	index_range(mnl_attr_get_payload(nest), mnl_attr_get_payload_len(nest), table, max);
}

static int on_ack(const struct nlmsghdr *answer, void *data __attribute__((__unused__)))
{
	const struct nlmsgerr *ack = mnl_nlmsg_get_payload(answer);
	const struct nlattr *attrs[NLMSGERR_ATTR_MSG + 1] = {};

	index_from(answer, sizeof(*ack), attrs, NLMSGERR_ATTR_MSG);
	if (attrs[NLMSGERR_ATTR_MSG])
		snprintf(explanation, sizeof(explanation), "%s",
			 mnl_attr_get_str(attrs[NLMSGERR_ATTR_MSG]));
	errno = -ack->error;
	return ack->error ? MNL_CB_ERROR : MNL_CB_STOP;
}

/* Returns zero, or an errno. */
static int exchange(const struct nlmsghdr *request, mnl_cb_t on_answer, void *data)
{
	static char buffer[ANSWER_SIZE] __attribute__((__aligned__(NLMSG_ALIGNTO)));
	/* Types past the end of the table, such as a dump's end, get libmnl's handlers. */
	mnl_cb_t handlers[] = { [NLMSG_ERROR] = on_ack };
	int result;

	if (mnl_socket_sendto(channel, request, request->nlmsg_len) < 0)
		return errno;
	do {
		ssize_t len = mnl_socket_recvfrom(channel, buffer, sizeof(buffer));

		if (len < 0)
			return errno;
		result = mnl_cb_run2(buffer, len, 0, 0, on_answer, data, handlers,
				     MNL_ARRAY_SIZE(handlers));
	} while (result == MNL_CB_OK);
	return result == MNL_CB_ERROR ? errno : 0;
}

static struct nlmsghdr *start(uint16_t family, uint8_t command, uint16_t flags)
{
	static char buffer[256] __attribute__((__aligned__(NLMSG_ALIGNTO)));
	struct nlmsghdr *request = mnl_nlmsg_put_header(memset(buffer, 0, sizeof(buffer)));
	struct genlmsghdr *header = mnl_nlmsg_put_extra_header(request, sizeof(*header));

	request->nlmsg_type = family;
	request->nlmsg_flags = NLM_F_REQUEST | flags;
	header->cmd = command;
	header->version = SKIFF_GENL_VERSION;
	return request;
}

static int on_family(const struct nlmsghdr *answer, void *data)
{
	const struct nlattr *attrs[CTRL_ATTR_FAMILY_ID + 1] = {};

	genl_index(answer, attrs, CTRL_ATTR_FAMILY_ID);
	if (attrs[CTRL_ATTR_FAMILY_ID])
		*(uint16_t *)data = mnl_attr_get_u16(attrs[CTRL_ATTR_FAMILY_ID]);
	return MNL_CB_OK;
}

static uint16_t open_family(void)
{
	struct nlmsghdr *request = start(GENL_ID_CTRL, CTRL_CMD_GETFAMILY, NLM_F_ACK);
	uint16_t family = 0;
	int on = 1;

	channel = mnl_socket_open(NETLINK_GENERIC);
	if (!channel || mnl_socket_bind(channel, 0, MNL_SOCKET_AUTOPID) ||
	    mnl_socket_setsockopt(channel, NETLINK_EXT_ACK, &on, sizeof(on)) ||
	    mnl_socket_setsockopt(channel, NETLINK_CAP_ACK, &on, sizeof(on)))
		err(1, "cannot open a netlink socket");

	mnl_attr_put_strz(request, CTRL_ATTR_FAMILY_NAME, SKIFF_GENL_NAME);
	errno = exchange(request, on_family, &family);
	if (errno == ENOENT)
		errx(1, "the driver is not loaded: run \"modprobe rdma_skiff\"");
	if (errno)
		err(1, "cannot find the driver");
	return family;
}

/* Without a device, the request is for all of them. */
struct nlmsghdr *genl_start(enum skiff_command command, const char *device)
{
	struct nlmsghdr *request;

	if (device && (!*device || strlen(device) > DEVICE_NAME_MAX))
		errx(1, "a device's name has 1 to %d characters", DEVICE_NAME_MAX);
	request = start(open_family(), command, device ? NLM_F_ACK : NLM_F_DUMP);
	if (device)
		mnl_attr_put_strz(request, SKIFF_A_DEVICE, device);
	return request;
}

static bool is_rdma_device(const char *device)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/sys/class/infiniband/%s/node_guid", device);
	return !access(path, F_OK);
}

void genl_finish(struct nlmsghdr *request, const char *device, mnl_cb_t on_answer, void *data)
{
	int error = exchange(request, on_answer, data);

	if (!error)
		return;
	if (error == EPERM)
		errx(1, "changing a connection needs CAP_NET_ADMIN");
	if (error == ENODEV && device && is_rdma_device(device))
		errx(1, "%s: its link type is not skiff_ib", device);
	if (error == ENODEV && device)
		errx(1, "%s: no such RDMA device; \"rdma link\" lists them", device);
	errx(1, "%s: %s", device ?: "cannot list devices",
	     *explanation ? explanation : strerror(error));
}
