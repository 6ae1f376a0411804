/* SPDX-License-Identifier: GPL-2.0 */
/* One end of the path under test: a device, a GID and a network namespace. */
#ifndef HARNESS_END_H
#define HARNESS_END_H

#include <infiniband/verbs.h>
#include <stdbool.h>
#include <sys/socket.h>

#define PORT		1
#define HOP_LIMIT	64

struct end {
	/* From the command line. */
	const char *gid_text;
	int netns_fd;
	struct ibv_device *device;

	/* Of the running case. Each end has its own context, also on one device. */
	struct ibv_context *ctx;
	struct ibv_pd *pd;
	struct ibv_device_attr_ex dev;
	struct ibv_port_attr port;
	struct ibv_gid_entry gid;
};

extern struct end *const end_a, *const end_b;

/* For the runner. */
void end_locate(struct end *end, const char *spec);
void end_open(struct end *end);

/* Moves the calling thread into the end's network namespace. */
void end_enter(const struct end *end);

bool end_is_roce(const struct end *end);
bool end_is_ipv4(const struct end *end);
/* The IP address that the end's GID stands for, with port 0. */
struct sockaddr_storage end_address(const struct end *end);
struct ibv_ah_attr end_path(const struct end *from, const struct end *to);
/* The largest path MTU that both ends can use. */
enum ibv_mtu ends_mtu(void);
/* Reads one of the port's hw_counters. The kernel caches them briefly. */
uint64_t end_counter(const struct end *end, const char *name);

static inline size_t mtu_bytes(enum ibv_mtu mtu)
{
	return 128UL << mtu;
}

/* Waits for the end's next asynchronous event, and acknowledges it. */
struct ibv_async_event next_event(struct end *end);
/* The same, but the event must be @type on @object. */
void expect_event(struct end *end, enum ibv_event_type type, const void *object);
void expect_no_event(struct end *end);

/* Waits for @fd to become readable. */
void wait_readable(int fd);
bool is_readable(int fd);

#endif
