// SPDX-License-Identifier: GPL-2.0
/*
 * All that doctor sends, with probe_checksum.c. It goes to the one address that the
 * user has named, and needs no privilege here and no program there.
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <netinet/ip_icmp.h>
#include <poll.h>
#include <rdma/rdma_cma.h>
#include <string.h>
#include <unistd.h>

#include <linux/errqueue.h>
#include <linux/rtnetlink.h>

#include "netlink.h"
#include "probe.h"

#define LONGEST_PROBE	8192

struct in6_addr ip_of(const union socket_address *address)
{
	return address->any.sa_family == AF_INET ? mapped_address(address->ipv4.sin_addr) :
						   address->ipv6.sin6_addr;
}

static bool is_one_host(const union socket_address *address)
{
	const struct in6_addr *ipv6 = &address->ipv6.sin6_addr;
	in_addr_t ipv4 = ntohl(address->ipv4.sin_addr.s_addr);

	if (address->any.sa_family == AF_INET)
		return ipv4 != INADDR_ANY && ipv4 != INADDR_BROADCAST && !IN_MULTICAST(ipv4);
	return !IN6_IS_ADDR_UNSPECIFIED(ipv6) && !IN6_IS_ADDR_MULTICAST(ipv6) &&
	       !IN6_IS_ADDR_V4MAPPED(ipv6);
}

/* A host's name will not do: looking it up would send to someone else. */
struct peer peer_parse(const char *text, unsigned int patience)
{
	struct addrinfo *found, hints = { .ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_DGRAM };
	struct peer peer = { .name = text, .patience = patience };

	/* getaddrinfo() would read 192.0.2 as 192.0.0.2, and 010 as 8. */
	if (getaddrinfo(text, NULL, &hints, &found) ||
	    (found->ai_family == AF_INET && !inet_pton(AF_INET, text, &peer.address.ipv4.sin_addr)))
		errx(2, "\"%s\" is not an IPv4 or IPv6 address", text);
	memcpy(&peer.address, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	if (!is_one_host(&peer.address))
		errx(2, "\"%s\" is not the plain address of one host", text);
	if (peer.address.any.sa_family == AF_INET6 && !peer.address.ipv6.sin6_scope_id &&
	    IN6_IS_ADDR_LINKLOCAL(&peer.address.ipv6.sin6_addr))
		errx(2, "a link-local address needs its NIC: %s%%NIC", text);
	return peer;
}

static bool is_ipv4(const struct peer *peer)
{
	return peer->address.any.sa_family == AF_INET;
}

/* @source is of the peer's family. If it is link-local, the peer's zone is its own too. */
void peer_set_source(struct peer *peer, const struct in6_addr *source, unsigned int bound_index)
{
	peer->source = peer->address;
	if (is_ipv4(peer))
		peer->source.ipv4.sin_addr.s_addr = source->s6_addr32[3];
	else
		peer->source.ipv6.sin6_addr = *source;
	peer->bound_index = bound_index;
}

static bool probe_bind(int fd, const struct peer *peer)
{
	/* Under "ip vrf exec" a socket is bound already, and only root may change that. */
	if (peer->bound_index &&
	    setsockopt(fd, SOL_SOCKET, SO_BINDTOIFINDEX, &peer->bound_index, sizeof(int)) &&
	    errno != EPERM)
		return false;
	return !peer->source.any.sa_family || !bind(fd, &peer->source.any, sizeof(peer->source));
}

static union socket_address with_port(const struct peer *peer, uint16_t port)
{
	union socket_address address = peer->address;

	/* Both kinds have it in the same place. */
	address.ipv4.sin_port = htons(port);
	return address;
}

static int close_failed(int fd)
{
	int error = errno;

	close(fd);
	errno = error;
	return -1;
}

/* Like RoCE's, its datagrams are never fragmented. Returns a bound socket, or -1 and errno. */
int probe_socket(const struct peer *peer)
{
	int fd = socket(peer->address.any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	int level = is_ipv4(peer) ? IPPROTO_IP : IPPROTO_IPV6, whole = IP_PMTUDISC_DO, on = 1;

	if (fd < 0)
		return fd;
	/* Without RECVERR, the kernel keeps "unreachable" to itself. */
	if (!setsockopt(fd, level, is_ipv4(peer) ? IP_MTU_DISCOVER : IPV6_MTU_DISCOVER, &whole,
			sizeof(whole)) &&
	    !setsockopt(fd, level, is_ipv4(peer) ? IP_RECVERR : IPV6_RECVERR, &on, sizeof(on)) &&
	    probe_bind(fd, peer))
		return fd;
	return close_failed(fd);
}

static int open_socket(const struct peer *peer, uint16_t port)
{
	union socket_address address = with_port(peer, port);
	int fd = probe_socket(peer);

	return fd < 0 || !connect(fd, &address.any, sizeof(address)) ? fd : close_failed(fd);
}

/* Returns a connected socket, or -1 and errno. */
int probe_tcp(const struct peer *peer, uint16_t port)
{
	int fd = socket(peer->address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	union socket_address address = with_port(peer, port);
	unsigned int patience_ms = 1000 * peer->patience;

	if (fd < 0)
		return fd;
	if (!setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &patience_ms, sizeof(patience_ms)) &&
	    probe_bind(fd, peer) && !connect(fd, &address.any, sizeof(address)))
		return fd;
	return close_failed(fd);
}

/* Zero if there is a route, whose source address and MTU are then set. Sends nothing. */
int probe_route(const struct peer *peer, struct in6_addr *source, unsigned int *mtu)
{
	int error = 0, fd = open_socket(peer, DISCARD_PORT);
	union socket_address local;
	socklen_t len = sizeof(local), mtu_len = sizeof(*mtu);

	if (fd < 0)
		return errno;
	if (getsockname(fd, &local.any, &len) ||
	    getsockopt(fd, is_ipv4(peer) ? IPPROTO_IP : IPPROTO_IPV6,
		       is_ipv4(peer) ? IP_MTU : IPV6_MTU, mtu, &mtu_len))
		error = errno;
	else
		*source = ip_of(&local);
	close(fd);
	return error;
}

static int probe_on_route(const struct nlmsghdr *answer, void *data)
{
	const struct nlattr *attrs[RTA_OIF + 1] = {};

	netlink_index(answer, sizeof(struct rtmsg), attrs, RTA_OIF);
	*(unsigned int *)data = netlink_number(attrs[RTA_OIF]);
	return MNL_CB_OK;
}

/*
 * Is there a route from the source through the bound interface? A socket cannot tell:
 * without one, IPv4 takes the peer for a neighbour, and IPv6 may use another interface.
 */
bool probe_route_through(const struct peer *peer)
{
	struct in6_addr to = ip_of(&peer->address), from = ip_of(&peer->source);
	struct mnl_socket *channel = netlink_open(NETLINK_ROUTE);
	struct nlmsghdr *request = netlink_start(RTM_GETROUTE, NLM_F_ACK);
	struct rtmsg *header = mnl_nlmsg_put_extra_header(request, sizeof(*header));
	size_t size = is_ipv4(peer) ? sizeof(struct in_addr) : sizeof(to);
	unsigned int index = 0;
	int error;

	header->rtm_family = peer->address.any.sa_family;
	header->rtm_dst_len = 8 * size;
	header->rtm_src_len = 8 * size;
	header->rtm_flags = is_ipv4(peer) ? RTM_F_FIB_MATCH : 0;
	mnl_attr_put(request, RTA_DST, size, to.s6_addr + sizeof(to) - size);
	mnl_attr_put(request, RTA_SRC, size, from.s6_addr + sizeof(from) - size);
	mnl_attr_put_u32(request, RTA_OIF, peer->bound_index);
	error = netlink_exchange(channel, request, probe_on_route, &index);
	mnl_socket_close(channel);
	return !error && (is_ipv4(peer) || index == peer->bound_index);
}

static bool wait_readable(int fd, int ms)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, ms) > 0;
}

/* IPv6 reports "administratively prohibited" as EACCES, and IPv4 as if no host were there. */
static int probe_take_error(int fd)
{
	union {
		struct cmsghdr header;
		char room[CMSG_SPACE(sizeof(struct sock_extended_err) +
				     sizeof(struct sockaddr_in6))];
	} control;
	struct msghdr message = { .msg_control = &control, .msg_controllen = sizeof(control) };
	struct sock_extended_err report;

	if (recvmsg(fd, &message, MSG_ERRQUEUE) < 0 || !CMSG_FIRSTHDR(&message))
		return 0;
	memcpy(&report, CMSG_DATA(&control.header), sizeof(report));
	if (report.ee_origin == SO_EE_ORIGIN_ICMP && report.ee_type == ICMP_DEST_UNREACH &&
	    (report.ee_code == ICMP_NET_ANO || report.ee_code == ICMP_HOST_ANO ||
	     report.ee_code == ICMP_PKT_FILTERED))
		return EACCES;
	return report.ee_errno;
}

/*
 * Send @len zeros until an error comes back: once a second, which is as often as
 * hosts will send one. ECONNREFUSED shows that they arrived; silence is ETIMEDOUT.
 */
int probe_udp(const struct peer *peer, uint16_t port, size_t len)
{
	static const char zeros[LONGEST_PROBE];
	int error = 0, fd = open_socket(peer, port);

	if (fd < 0)
		return errno;
	for (unsigned int tries = 0; tries < peer->patience && !error; tries++) {
		/* A virtual NIC owns up to its drops, which a wire would not. */
		if (send(fd, zeros, len, 0) < 0 && errno != ENOBUFS)
			error = errno;
		else if (wait_readable(fd, 1000))
			error = probe_take_error(fd);
	}
	close(fd);
	return error ?: ETIMEDOUT;
}

/* The status of the next event: a negative errno, or else zero or the peer's own reason. */
static int next_status(struct rdma_event_channel *channel, int ms)
{
	struct rdma_cm_event *event;
	int status;

	if (!wait_readable(channel->fd, ms))
		return -ETIMEDOUT;
	if (rdma_get_cm_event(channel, &event))
		return -errno;
	status = event->status;
	rdma_ack_cm_event(event);
	return status;
}

/* The core can miss a quick neighbour's answer, and then sits out its time: keep that short. */
static int resolve(struct rdma_cm_id *id, const struct peer *peer)
{
	union socket_address address = with_port(peer, DISCARD_PORT), source = peer->source;
	int status = -ETIMEDOUT;

	for (unsigned int tries = 0; tries < peer->patience && status == -ETIMEDOUT; tries++)
		status = rdma_resolve_addr(id, &source.any, &address.any, 1000) ? -errno :
			 next_status(id->channel, -1);
	return status;
}

static int look_up_service(struct rdma_cm_id *id, const struct peer *peer)
{
	int status = resolve(id, peer), ms = 1000 * peer->patience;
	struct rdma_conn_param param = {};

	if (!status)
		status = rdma_resolve_route(id, ms) ? -errno : next_status(id->channel, ms);
	if (status)
		return -EHOSTUNREACH;
	return rdma_connect(id, &param) ? -errno : next_status(id->channel, ms);
}

/*
 * Ask the peer's connection manager for a datagram service that it does not have.
 * Zero if it says so, as RoCE then works both ways. ENODEV if we cannot ask.
 * The peer's source must have been set.
 */
int probe_rdma(const struct peer *peer)
{
	struct rdma_event_channel *channel = NULL;
	struct rdma_cm_id *id;
	int status = -ENODEV;

	/* The library would wait some seconds for a node that is missing. */
	if (!access("/dev/infiniband/rdma_cm", F_OK))
		channel = rdma_create_event_channel();
	if (!channel)
		return -status;
	if (!rdma_create_id(channel, &id, NULL, RDMA_PS_UDP)) {
		status = look_up_service(id, peer);
		rdma_destroy_id(id);
	}
	rdma_destroy_event_channel(channel);
	return status < 0 ? -status : 0;
}
