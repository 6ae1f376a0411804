/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_SWITCH_UDP_H
#define SKIFF_SWITCH_UDP_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The way to a host. IPv4 addresses are held in their IPv6-mapped form. */
struct route {
	struct in6_addr remote;
	struct in6_addr local;
	uint32_t scope;
	uint16_t port;
};

int udp_listen(const char *address, struct in6_addr *bound);
ssize_t udp_receive(int fd, struct route *from, void *data, size_t size);
bool udp_send(int fd, const struct route *to, const void *data, size_t len);
bool route_same_host(const struct route *a, const struct route *b);
const char *route_name(const struct route *route, char name[INET6_ADDRSTRLEN]);

#endif
