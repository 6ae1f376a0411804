// SPDX-License-Identifier: GPL-2.0
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sched.h>
#include <stdio.h>

#include "harness.h"

static struct end ends[2];
static int home_netns_fd = -1;

struct end *const end_a = &ends[0], *const end_b = &ends[1];

static int open_netns(const char *name)
{
	char path[PATH_MAX] = "/proc/self/ns/net";
	int fd;

	if (name)
		snprintf(path, sizeof(path), "/run/netns/%s", name);
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		err(EXIT_FAILURE, "%s", path);
	return fd;
}

/* Only a run that names a namespace needs the privilege to change it. */
static void enter_netns(int fd)
{
	if (home_netns_fd >= 0 && setns(fd >= 0 ? fd : home_netns_fd, CLONE_NEWNET))
		err(EXIT_FAILURE, "setns");
}

void end_enter(const struct end *end)
{
	enter_netns(end->netns_fd);
}

/* The list is never freed: it keeps the device alive for every case. */
static struct ibv_device *find_device(const char *name)
{
	struct ibv_device **list = ibv_get_device_list(NULL);

	for (; list && *list; list++)
		if (!strcmp(ibv_get_device_name(*list), name))
			return *list;
	errx(EXIT_FAILURE, "no RDMA device '%s'; 'rdma link' lists them", name);
}

void end_locate(struct end *end, const char *spec)
{
	char *rest = must(strdup(spec));
	const char *name = strsep(&rest, ",");
	const char *field;

	end->gid_text = "0";
	end->netns_fd = -1;
	while ((field = strsep(&rest, ","))) {
		if (!strncmp(field, "gid=", 4))
			end->gid_text = field + 4;
		else if (!strncmp(field, "netns=", 6))
			end->netns_fd = open_netns(field + 6);
		else
			errx(EXIT_FAILURE, "'%s' in '%s' is neither gid= nor netns=", field, spec);
	}
	if (end->netns_fd >= 0 && home_netns_fd < 0)
		home_netns_fd = open_netns(NULL);
	end_enter(end);
	end->device = find_device(name);
	enter_netns(-1);
}

static bool parse_gid(const char *text, union ibv_gid *gid)
{
	*gid = (union ibv_gid){ .raw = { [10] = 0xff, [11] = 0xff } };
	return inet_pton(AF_INET, text, gid->raw + 12) == 1 || inet_pton(AF_INET6, text, gid) == 1;
}

static bool find_gid(struct end *end)
{
	union ibv_gid want;
	unsigned long index;
	char *rest;

	if (parse_gid(end->gid_text, &want)) {
		for (int i = 0; i < end->port.gid_tbl_len; i++)
			if (!ibv_query_gid_ex(end->ctx, PORT, i, &end->gid, 0) &&
			    end->gid.gid_type != IBV_GID_TYPE_ROCE_V1 &&
			    !memcmp(&end->gid.gid, &want, sizeof(want)))
				return true;
		return false;
	}
	index = strtoul(end->gid_text, &rest, 10);
	if (rest == end->gid_text || *rest)
		fail("gid=%s is neither an index nor an address", end->gid_text);
	return !ibv_query_gid_ex(end->ctx, PORT, index, &end->gid, 0);
}

static bool port_is_active(struct end *end)
{
	check_ok(ibv_query_port(end->ctx, PORT, &end->port));
	return end->port.state == IBV_PORT_ACTIVE;
}

void end_open(struct end *end)
{
	trying("to open %s with GID %s", ibv_get_device_name(end->device), end->gid_text);
	end_enter(end);
	end->ctx = must(ibv_open_device(end->device));
	end->pd = must(ibv_alloc_pd(end->ctx));
	check_ok(ibv_query_device_ex(end->ctx, NULL, &end->dev));
	/* The kernel brings a new port up, and fills its GID table, in the background. */
	wait_until(port_is_active(end));
	wait_until(find_gid(end));
	enter_netns(-1);
	trying("%s", "");
}

bool end_is_roce(const struct end *end)
{
	return end->port.link_layer == IBV_LINK_LAYER_ETHERNET;
}

bool end_is_ipv4(const struct end *end)
{
	return IN6_IS_ADDR_V4MAPPED((const struct in6_addr *)&end->gid.gid);
}

struct sockaddr_storage end_address(const struct end *end)
{
	union {
		struct sockaddr_storage any;
		struct sockaddr_in in;
		struct sockaddr_in6 in6;
	} addr = {};

	if (end_is_ipv4(end)) {
		addr.in.sin_family = AF_INET;
		memcpy(&addr.in.sin_addr, end->gid.gid.raw + 12, sizeof(addr.in.sin_addr));
	} else {
		addr.in6.sin6_family = AF_INET6;
		memcpy(&addr.in6.sin6_addr, &end->gid.gid, sizeof(addr.in6.sin6_addr));
		if (IN6_IS_ADDR_LINKLOCAL(&addr.in6.sin6_addr))
			addr.in6.sin6_scope_id = end->gid.ndev_ifindex;
	}
	return addr.any;
}

struct ibv_ah_attr end_path(const struct end *from, const struct end *to)
{
	return (struct ibv_ah_attr){
		.port_num = PORT,
		.dlid = to->port.lid,
		.is_global = end_is_roce(from),
		.grh.dgid = to->gid.gid,
		.grh.sgid_index = from->gid.gid_index,
		.grh.hop_limit = HOP_LIMIT,
	};
}

enum ibv_mtu ends_mtu(void)
{
	enum ibv_mtu a = end_a->port.active_mtu, b = end_b->port.active_mtu;

	return a < b ? a : b;
}

uint64_t end_counter(const struct end *end, const char *name)
{
	char path[PATH_MAX], text[32];
	FILE *file;

	snprintf(path, sizeof(path), "%s/ports/%d/hw_counters/%s", end->device->ibdev_path,
		 PORT, name);
	file = fopen(path, "r");
	if (!file || !fgets(text, sizeof(text), file))
		fail("%s: %m", path);
	fclose(file);
	return strtoull(text, NULL, 10);
}

static bool readable_within(int fd, int ms)
{
	struct pollfd pollfd = { .fd = fd, .events = POLLIN };

	return poll(&pollfd, 1, ms) == 1;
}

void wait_readable(int fd)
{
	if (!readable_within(fd, patience_s * 1000))
		fail("no event came");
}

bool is_readable(int fd)
{
	return readable_within(fd, 0);
}

struct ibv_async_event next_event(struct end *end)
{
	struct ibv_async_event event;

	wait_readable(end->ctx->async_fd);
	check_ok(ibv_get_async_event(end->ctx, &event));
	ibv_ack_async_event(&event);
	return event;
}

void expect_event(struct end *end, enum ibv_event_type type, const void *object)
{
	struct ibv_async_event event;

	if (!readable_within(end->ctx->async_fd, patience_s * 1000))
		fail("the event '%s' never came", ibv_event_type_str(type));
	event = next_event(end);
	if (event.event_type != type)
		fail("got the event '%s', expected '%s'", ibv_event_type_str(event.event_type),
		     ibv_event_type_str(type));
	/* The QP, CQ and SRQ pointers share their place in the union. */
	if (object && (void *)event.element.qp != object)
		fail("the event '%s' names the wrong object", ibv_event_type_str(type));
}

void expect_no_event(struct end *end)
{
	if (is_readable(end->ctx->async_fd))
		fail("got the event '%s'", ibv_event_type_str(next_event(end).event_type));
}
