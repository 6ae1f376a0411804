/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFFCTL_PROBE_H
#define SKIFFCTL_PROBE_H

#include <netinet/in.h>

#include "util.h"

/* Nothing should listen here, so the host answers that nothing does. */
#define DISCARD_PORT	9

union socket_address {
	struct sockaddr any;
	struct sockaddr_in ipv4;
	struct sockaddr_in6 ipv6;
};

struct in6_addr ip_of(const union socket_address *address);

struct peer {
	const char *name;
	union socket_address address;
	unsigned int patience;	/* seconds */
	/* Where the probes come from. While this is zero, the kernel chooses, as for ping. */
	union socket_address source;
	unsigned int bound_index;	/* the interface or VRF that they are bound to, or zero */
};

struct peer peer_parse(const char *text, unsigned int patience);

void peer_set_source(struct peer *peer, const struct in6_addr *source, unsigned int bound_index);

int probe_socket(const struct peer *peer);
int probe_tcp(const struct peer *peer, uint16_t port);
bool probe_route_through(const struct peer *peer);

/* These return an errno, or zero where they say so. */
int probe_route(const struct peer *peer, struct in6_addr *source, unsigned int *mtu);
int probe_udp(const struct peer *peer, uint16_t port, size_t len);
int probe_rdma(const struct peer *peer);
int probe_checksum(const struct peer *peer, const char *device, bool checksum);

#endif
