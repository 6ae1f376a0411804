// SPDX-License-Identifier: GPL-2.0
/* Asking the kernel, one request at a time, and reading its answers. */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include <linux/genetlink.h>

#include "netlink.h"

#define ANSWER_SIZE	32768	/* the most that a dump puts in one datagram */

static char explanation[256];	/* the kernel's, of its last refusal */

static void index_range(const void *start, size_t len, const struct nlattr **table,
			unsigned int max)
{
	const struct nlattr *attr;

	mnl_attr_for_each_payload((void *)start, len)
		if (mnl_attr_get_type(attr) <= max)
			table[mnl_attr_get_type(attr)] = attr;
}

/* The attributes begin @offset bytes into the payload. */
void netlink_index(const struct nlmsghdr *answer, size_t offset, const struct nlattr **table,
		   unsigned int max)
{
	index_range(mnl_nlmsg_get_payload_offset(answer, offset),
		    mnl_nlmsg_get_payload_len(answer) - offset, table, max);
}

void netlink_index_nest(const struct nlattr *nest, const struct nlattr **table, unsigned int max)
{
	index_range(mnl_attr_get_payload(nest), mnl_attr_get_payload_len(nest), table, max);
}

/* An attribute of any width; zero if it is missing. */
uint64_t netlink_number(const struct nlattr *attr)
{
	switch (attr ? mnl_attr_get_payload_len(attr) : 0) {
	case sizeof(uint8_t):
		return mnl_attr_get_u8(attr);
	case sizeof(uint16_t):
		return mnl_attr_get_u16(attr);
	case sizeof(uint32_t):
		return mnl_attr_get_u32(attr);
	case sizeof(uint64_t):
		return mnl_attr_get_u64(attr);
	default:
		return 0;
	}
}

const char *netlink_text(const struct nlattr *attr)
{
	return attr ? mnl_attr_get_str(attr) : "";
}

/* Fill @size bytes with an attribute's, or with zeros where it has none. */
void netlink_bytes(void *to, size_t size, const struct nlattr *attr)
{
	size_t len = attr ? mnl_attr_get_payload_len(attr) : 0;

	memset(to, 0, size);
	if (len)
		memcpy(to, mnl_attr_get_payload(attr), len < size ? len : size);
}

struct mnl_socket *netlink_open(int bus)
{
	struct mnl_socket *channel = mnl_socket_open(bus);
	int on = 1;

	if (!channel || mnl_socket_bind(channel, 0, MNL_SOCKET_AUTOPID) ||
	    mnl_socket_setsockopt(channel, NETLINK_EXT_ACK, &on, sizeof(on)) ||
	    mnl_socket_setsockopt(channel, NETLINK_CAP_ACK, &on, sizeof(on)))
		err(1, "cannot open a netlink socket");
	return channel;
}

/* The request lasts until the next is started. */
struct nlmsghdr *netlink_start(uint16_t type, uint16_t flags)
{
	static char buffer[512] __attribute__((__aligned__(NLMSG_ALIGNTO)));
	struct nlmsghdr *request = mnl_nlmsg_put_header(memset(buffer, 0, sizeof(buffer)));

	request->nlmsg_type = type;
	request->nlmsg_flags = NLM_F_REQUEST | flags;
	return request;
}

struct nlmsghdr *netlink_start_generic(uint16_t family, uint8_t command, uint8_t version)
{
	struct nlmsghdr *request = netlink_start(family, NLM_F_ACK);
	struct genlmsghdr *header = mnl_nlmsg_put_extra_header(request, sizeof(*header));

	header->cmd = command;
	header->version = version;
	return request;
}

static int on_ack(const struct nlmsghdr *answer, void *data __attribute__((__unused__)))
{
	const struct nlmsgerr *ack = mnl_nlmsg_get_payload(answer);
	const struct nlattr *attrs[NLMSGERR_ATTR_MSG + 1] = {};

	netlink_index(answer, sizeof(*ack), attrs, NLMSGERR_ATTR_MSG);
	snprintf(explanation, sizeof(explanation), "%s", netlink_text(attrs[NLMSGERR_ATTR_MSG]));
	errno = -ack->error;
	return ack->error ? MNL_CB_ERROR : MNL_CB_STOP;
}

/* Returns zero, or an errno. @on_answer must start no exchange of its own. */
int netlink_exchange(struct mnl_socket *channel, const struct nlmsghdr *request,
		     mnl_cb_t on_answer, void *data)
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

/* Why the last exchange failed, in the kernel's words if it had any. */
const char *netlink_explain(int error)
{
	return *explanation ? explanation : strerror(error);
}

static int netlink_on_family(const struct nlmsghdr *answer, void *data)
{
	const struct nlattr *attrs[CTRL_ATTR_FAMILY_ID + 1] = {};

	netlink_index(answer, GENL_HDRLEN, attrs, CTRL_ATTR_FAMILY_ID);
	*(uint16_t *)data = netlink_number(attrs[CTRL_ATTR_FAMILY_ID]);
	return MNL_CB_OK;
}

/* The number of a generic netlink family, or zero if the kernel has none of that name. */
uint16_t netlink_family(struct mnl_socket *channel, const char *name)
{
	struct nlmsghdr *request = netlink_start_generic(GENL_ID_CTRL, CTRL_CMD_GETFAMILY, 1);
	uint16_t family = 0;

	mnl_attr_put_strz(request, CTRL_ATTR_FAMILY_NAME, name);
	errno = netlink_exchange(channel, request, netlink_on_family, &family);
	if (errno && errno != ENOENT)
		err(1, "cannot look for the netlink family %s", name);
	return family;
}
