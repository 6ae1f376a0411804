// SPDX-License-Identifier: GPL-2.0
/* The way to one RoCE peer: the route, the GID, firewalls and the path's MTU. */
#include <errno.h>
#include <string.h>

#include "commands.h"
#include "doctor.h"

/* What a full packet has around its payload at most: BTH, RETH, immediate data and ICRC. */
#define ROCE_HEADERS	36
#define UDP_HEADER	8

/* Our end of the route to the peer. */
struct way {
	const struct peer *peer;
	const struct device *device;
	const struct gid *gid;
};

static bool find_way(struct way *way, const struct devices *devices)
{
	const char *name = way->peer->name;
	struct in6_addr source;
	unsigned int mtu;

	errno = probe_route(way->peer, &source, &mtu);
	if (errno) {
		found_problem("route", words("cannot send to %s: %m", name),
			      words("give the NIC an address in that network, or add a route"));
		return false;
	}
	for (size_t i = 0; i < devices->count; i++) {
		way->device = &devices->all[i];
		for (size_t j = 0; j < way->device->gid_count; j++) {
			way->gid = &way->device->gids[j];
			if (IN6_ARE_ADDR_EQUAL(&way->gid->address, &source))
				return true;
		}
	}
	found_problem("route", words("%s is reached from %s, which no RoCE link has", name,
				     address_words(&source).text),
		      words("rdma link add NAME type skiff netdev NIC  # the NIC of that address"));
	return false;
}

static const char *kind_of(const struct in6_addr *address)
{
	if (IN6_IS_ADDR_V4MAPPED(address))
		return "IPv4";
	return IN6_IS_ADDR_LINKLOCAL(address) ? "link-local" : "IPv6";
}

static void check_gid(const struct way *way, long index)
{
	const struct device *device = way->device;
	const struct gid *chosen = NULL, *right = way->gid;
	struct words fix = words("use GID index %u", right->index);

	for (size_t i = 0; i < device->gid_count; i++)
		if (device->gids[i].index == index)
			chosen = &device->gids[i];

	if (index == NOT_GIVEN || chosen == right)
		found_ok("gid-index", words("%s reaches %s from GID index %u, %s", device->name,
					    way->peer->name, right->index,
					    address_words(&right->address).text));
	else if (!chosen)
		found_problem("gid-index", words("%s has no GID at index %ld", device->name, index),
			      fix);
	else if (strcmp(kind_of(&chosen->address), kind_of(&right->address)))
		found_problem("gid-index",
			      words("GID index %ld of %s is %s, and %s is %s", index, device->name,
				    kind_of(&chosen->address), way->peer->name,
				    kind_of(&right->address)), fix);
	else
		found_warning("gid-index",
			      words("GID index %ld of %s is %s, but the route to %s is from %s",
				    index, device->name, address_words(&chosen->address).text,
				    way->peer->name, address_words(&right->address).text), fix);
}

static void blame_firewall(struct words cause)
{
	found_problem("firewall", cause,
		      words("let the port through at both ends; in nftables: udp dport %d accept",
			    ROCE_PORT));
}

/* No RoCE answer came. What becomes of a plain datagram to the same port says why. */
static void explain_silence(const struct peer *peer, bool resolved)
{
	int error = probe_udp(peer, ROCE_PORT, 1);

	if (error == EPERM)
		blame_firewall(words("this host's firewall lets nothing out to UDP port %d",
				     ROCE_PORT));
	else if (error == ECONNREFUSED)
		found_problem("peer", words("%s refuses UDP port %d", peer->name, ROCE_PORT),
			      words("add a link there, or have its firewall accept the port"));
	else if (!resolved || error == EHOSTUNREACH)
		found_problem("peer", words("%s cannot be reached", peer->name),
			      words("check the address, the host, and what firewalls reject"));
	else
		blame_firewall(words("%s is silent: UDP port %d is dropped here, there or between",
				     peer->name, ROCE_PORT));
}

static bool check_answer(const struct peer *peer)
{
	int error = probe_rdma(peer);

	if (!error)
		found_ok("firewall", words("%s answers RoCE", peer->name));
	else if (error == ENODEV)
		found_warning("firewall", words("not checked, as rdma_cm cannot be used here"),
			      words("modprobe rdma_ucm  # for /dev/infiniband/rdma_cm"));
	else
		explain_silence(peer, error != EHOSTUNREACH);
	return !error || error == ENODEV;
}

/* A router says that a packet is too long. A switch, or the peer's NIC, just drops it. */
static void check_mtu(const struct way *way)
{
	const struct device *device = way->device;
	const struct peer *peer = way->peer;
	unsigned int mtu, len = device->mtu + ROCE_HEADERS;
	unsigned int needed = len + UDP_HEADER + (peer->address.any.sa_family == AF_INET ? 20 : 40);
	int error = probe_udp(peer, DISCARD_PORT, len);
	struct in6_addr source;

	if (error == ECONNREFUSED)
		found_ok("path-mtu", words("packets of %u bytes reach %s", needed, peer->name));
	else if (error == EMSGSIZE && !probe_route(peer, &source, &mtu))
		found_problem("path-mtu",
			      words("the path to %s takes %u bytes, and %s sends %u", peer->name,
				    mtu, device->name, needed),
			      words("ip link set %s mtu %u  # or raise the path's",
				    quoted(device->nic).text, mtu));
	else if (error == ETIMEDOUT && probe_udp(peer, DISCARD_PORT, 1) == ECONNREFUSED)
		found_problem("path-mtu",
			      words("short packets reach %s, but the %u bytes that %s sends do not",
				    peer->name, needed, device->name),
			      words("give %s, the peer's NIC and all switches between the same MTU",
				    device->nic));
	else
		found_warning("path-mtu",
			      words("not checked, as %s ignores UDP port %d", peer->name,
				    DISCARD_PORT),
			      words("ping -M do -s %u %s", len, quoted(peer->name).text));
}

void check_peer(const struct peer *peer, const struct devices *devices, long gid_index)
{
	struct way way = { .peer = peer };

	if (!find_way(&way, devices))
		return;
	check_gid(&way, gid_index);
	/* What is wrong here has been told, and would only look like a firewall. */
	if (way.device->mtu && way.device->state == IBV_PORT_ACTIVE && check_answer(peer))
		check_mtu(&way);
}
