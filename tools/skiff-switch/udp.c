// SPDX-License-Identifier: GPL-2.0
/*
 * The switch's socket. A host takes answers only from the address that it
 * called, so each route remembers which of our addresses that was.
 */
#include <arpa/inet.h>
#include <err.h>
#include <netdb.h>
#include <string.h>
#include <sys/socket.h>

#include <rdma/skiff_ib.h>

#include "udp.h"

/* Room for a hello from every port, and for a subnet manager's sweep. */
#define RECEIVE_BUFFER (1 << 20)

union address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

union control {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(struct in6_pktinfo))];
};

static struct in6_addr map_ipv4(struct in_addr address)
{
	return (struct in6_addr){ .s6_addr32 = { 0, 0, htonl(0xffff), address.s_addr } };
}

static struct in6_addr address_of(const union address *address)
{
	return address->any.sa_family == AF_INET ? map_ipv4(address->v4.sin_addr) :
						   address->v6.sin6_addr;
}

static void set_option(int fd, int level, int option, int value)
{
	if (setsockopt(fd, level, option, &value, sizeof(value)))
		err(1, "cannot set up the socket");
}

/* Returns the socket, or ends the program with a message. */
int udp_listen(const char *text, struct in6_addr *bound)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_DGRAM };
	union address address;
	struct addrinfo *found;
	int fd;

	/* By itself, getaddrinfo() takes a lone 0 for every address. */
	if (getaddrinfo(text, NULL, &hints, &found) ||
	    (found->ai_family == AF_INET && !inet_pton(AF_INET, text, &address.v4.sin_addr)))
		errx(2, "\"%s\" is not an IPv4 or IPv6 address", text);
	memcpy(&address, found->ai_addr, found->ai_addrlen);

	fd = socket(found->ai_family, SOCK_DGRAM | SOCK_NONBLOCK, 0);
	if (fd < 0)
		err(1, "cannot listen on %s", text);
	set_option(fd, SOL_SOCKET, SO_RCVBUF, RECEIVE_BUFFER);
	if (found->ai_family == AF_INET) {
		address.v4.sin_port = htons(SKIFF_IB_SWITCH_PORT);
		set_option(fd, IPPROTO_IP, IP_PKTINFO, 1);
	} else {
		address.v6.sin6_port = htons(SKIFF_IB_SWITCH_PORT);
		set_option(fd, IPPROTO_IPV6, IPV6_RECVPKTINFO, 1);
		/* Hosts send to each other directly, so a fabric has one family. */
		set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 1);
	}
	if (bind(fd, &address.any, found->ai_addrlen))
		err(1, "cannot listen on %s, UDP port %d", text, SKIFF_IB_SWITCH_PORT);
	freeaddrinfo(found);
	*bound = address_of(&address);
	return fd;
}

/* Returns how many bytes were stored, or -1 when nothing waits. */
ssize_t udp_receive(int fd, struct route *from, void *data, size_t size)
{
	struct iovec iov = { data, size };
	union control control = {};
	union address address;
	struct msghdr msg = {
		.msg_name = &address, .msg_namelen = sizeof(address),
		.msg_iov = &iov, .msg_iovlen = 1,
		.msg_control = &control, .msg_controllen = sizeof(control),
	};
	void *info = CMSG_DATA(&control.header);
	ssize_t len = recvmsg(fd, &msg, 0);

	if (len < 0)
		return -1;
	*from = (struct route){ .remote = address_of(&address) };
	if (address.any.sa_family == AF_INET) {
		from->port = ntohs(address.v4.sin_port);
		from->local = map_ipv4(((struct in_pktinfo *)info)->ipi_spec_dst);
	} else {
		from->port = ntohs(address.v6.sin6_port);
		from->scope = address.v6.sin6_scope_id;
		from->local = ((struct in6_pktinfo *)info)->ipi6_addr;
	}
	return len;
}

static void *add_control(struct msghdr *msg, int level, int type, size_t len)
{
	struct cmsghdr *header = msg->msg_control;

	header->cmsg_level = level;
	header->cmsg_type = type;
	header->cmsg_len = CMSG_LEN(len);
	msg->msg_controllen = CMSG_SPACE(len);
	return CMSG_DATA(header);
}

bool udp_send(int fd, const struct route *to, const void *data, size_t len)
{
	struct iovec iov = { (void *)data, len };
	union control control = {};
	union address address = {};
	struct msghdr msg = {
		.msg_name = &address, .msg_namelen = sizeof(address),
		.msg_iov = &iov, .msg_iovlen = 1,
		.msg_control = &control,
	};

	if (IN6_IS_ADDR_V4MAPPED(&to->remote)) {
		struct in_pktinfo *info = add_control(&msg, IPPROTO_IP, IP_PKTINFO, sizeof(*info));

		info->ipi_spec_dst.s_addr = to->local.s6_addr32[3];
		address.v4.sin_family = AF_INET;
		address.v4.sin_port = htons(to->port);
		address.v4.sin_addr.s_addr = to->remote.s6_addr32[3];
	} else {
		struct in6_pktinfo *info = add_control(&msg, IPPROTO_IPV6, IPV6_PKTINFO,
						       sizeof(*info));

		info->ipi6_addr = to->local;
		info->ipi6_ifindex = to->scope;
		address.v6.sin6_family = AF_INET6;
		address.v6.sin6_port = htons(to->port);
		address.v6.sin6_addr = to->remote;
		address.v6.sin6_scope_id = to->scope;
	}
	return sendmsg(fd, &msg, 0) >= 0;
}

bool route_same_host(const struct route *a, const struct route *b)
{
	return IN6_ARE_ADDR_EQUAL(&a->remote, &b->remote) && a->scope == b->scope;
}

const char *route_name(const struct route *route, char name[INET6_ADDRSTRLEN])
{
	if (IN6_IS_ADDR_V4MAPPED(&route->remote))
		return inet_ntop(AF_INET, &route->remote.s6_addr32[3], name, INET6_ADDRSTRLEN);
	return inet_ntop(AF_INET6, &route->remote, name, INET6_ADDRSTRLEN);
}
