// SPDX-License-Identifier: GPL-2.0
/* The way to one RoCE peer: the route, the GID, firewalls and the path's MTU. */
#include <errno.h>
#include <string.h>

#include "commands.h"
#include "doctor.h"

/* What a full packet has around its payload at most: BTH, RETH, immediate data and ICRC. */
#define ROCE_HEADERS	36
#define UDP_HEADER	8

/* Our end of the route to the peer, whose source is the GID. */
struct way {
	struct peer peer;
	const struct device *device;
	const struct gid *gid;
};

static const char *kind_of(const struct in6_addr *address)
{
	if (IN6_IS_ADDR_V4MAPPED(address))
		return "IPv4";
	return IN6_IS_ADDR_LINKLOCAL(address) ? "link-local" : "IPv6";
}

static const char *kind_of_peer(const struct peer *peer)
{
	if (peer->address.any.sa_family == AF_INET)
		return "IPv4";
	return kind_of(&peer->address.ipv6.sin6_addr);
}

/*
 * Take the way from this GID, if it has one. A NIC's packets need a route through that
 * NIC, and a dummy's take any route of its VRF.
 */
static bool way_from(struct way *way, const struct device *device, const struct gid *gid)
{
	const struct interface *interface = gid->interface;
	struct peer peer = way->peer;
	struct in6_addr source;
	unsigned int mtu;

	if (strcmp(kind_of(&gid->address), kind_of_peer(&peer)) ||
	    (IN6_IS_ADDR_LINKLOCAL(&gid->address) &&
	     peer.address.ipv6.sin6_scope_id != interface->index))
		return false;
	peer_set_source(&peer, &gid->address, interface->dummy ? interface->vrf : interface->index);
	if (probe_route(&peer, &source, &mtu) || !(interface->dummy || probe_route_through(&peer)))
		return false;
	*way = (struct way){ peer, device, gid };
	return true;
}

/*
 * Prefer the @source that ping would use. If no link has that, a program can still bind
 * to one: in a VRF, on a dummy, or on the second NIC of a subnet.
 */
static bool way_find(struct way *way, const struct devices *devices, const struct in6_addr *source)
{
	struct way other = *way;

	for (size_t i = 0; i < devices->count; i++) {
		const struct device *device = &devices->all[i];

		for (size_t j = 0; j < device->gid_count; j++) {
			const struct gid *gid = &device->gids[j];

			if (IN6_ARE_ADDR_EQUAL(&gid->address, source)) {
				peer_set_source(&way->peer, source, 0);
				way->device = device;
				way->gid = gid;
				return true;
			}
			if (!other.gid)
				way_from(&other, device, gid);
		}
	}
	*way = other;
	return way->gid;
}

/* Has this host a route to the peer, for ping or for a link? Sends nothing. */
bool peer_is_routed(const struct peer *peer, const struct devices *devices)
{
	struct in6_addr source;
	unsigned int mtu;

	return !probe_route(peer, &source, &mtu) ||
	       way_find(&(struct way){ .peer = *peer }, devices, &in6addr_any);
}

static bool check_route(struct way *way, const struct devices *devices)
{
	struct in6_addr source = in6addr_any;
	const struct interface *holder;
	unsigned int mtu;
	int error = probe_route(&way->peer, &source, &mtu);

	if (way_find(way, devices, &source))
		return true;
	if (error) {
		found_problem("route",
			      words("cannot send to %s: %s", way->peer.name, strerror(error)),
			      words("give the NIC an address in that network, or add a route"));
		return false;
	}
	holder = interface_holding(&source, NULL);
	found_problem("link",
		      words("%s is reached from %s, and %s has no RoCE link", way->peer.name,
			    address_words(&source).text, holder ? holder->name : "that"),
		      words("rdma link add NAME type skiff netdev NIC  # the NIC of that address"));
	return false;
}

/* The further checks start from the user's GID, if the peer can be reached from that. */
static void check_gid(struct way *way, long index)
{
	const struct device *device = way->device;
	const struct gid *chosen = NULL, *right = way->gid;
	struct words fix = words("use GID index %u", right->index);
	const char *name = way->peer.name;

	for (size_t i = 0; i < device->gid_count; i++)
		if (device->gids[i].index == index)
			chosen = &device->gids[i];

	if (index == NOT_GIVEN || chosen == right || (chosen && way_from(way, device, chosen)))
		found_ok("gid-index", words("%s reaches %s from GID index %u, %s", device->name,
					    name, way->gid->index,
					    address_words(&way->gid->address).text));
	else if (!chosen)
		found_problem("gid-index", words("%s has no GID at index %ld for this namespace",
						 device->name, index), fix);
	else if (strcmp(kind_of(&chosen->address), kind_of(&right->address)))
		found_problem("gid-index",
			      words("GID index %ld of %s is %s, and %s is %s", index, device->name,
				    kind_of(&chosen->address), name, kind_of(&right->address)),
			      fix);
	else
		found_warning("gid-index",
			      words("GID index %ld of %s is %s, but the route to %s is from %s",
				    index, device->name, address_words(&chosen->address).text,
				    name, address_words(&right->address).text), fix);
}

static void blame_firewall(struct words cause)
{
	found_problem("firewall", cause,
		      words("let the port through at both ends; in nftables: udp dport %d accept",
			    ROCE_PORT));
}

static bool sends_checksums(const struct device *device)
{
	return *device_file(device, "udp_checksum").text != '0';
}

static struct words set_checksums(const struct device *device, bool on)
{
	return words("echo %d >/sys/class/infiniband/%s/udp_checksum", on,
		     quoted(device->name).text);
}

/* The link's own question went unanswered. Is it answered in the other form? */
static bool blame_checksum(const struct way *way)
{
	bool on = sends_checksums(way->device);

	if (probe_checksum(&way->peer, way->device->name, !on))
		return false;
	found_problem("udp-checksum", words("%s answers only packets %s a UDP checksum",
					    way->peer.name, on ? "without" : "with"),
		      set_checksums(way->device, !on));
	return true;
}

/* The link's own question was answered. */
static void check_checksum(const struct way *way)
{
	const struct device *device = way->device;
	const char *name = way->peer.name;
	int error = sends_checksums(device) ? 0 : probe_checksum(&way->peer, device->name, true);

	if (!error)
		found_ok("udp-checksum", words("%s accepts packets with a UDP checksum", name));
	else if (error == ETIMEDOUT)
		found_ok("udp-checksum",
			 words("%s ignores packets with a UDP checksum, so keep udp_checksum at 0",
			       name));
	else if (error == EBUSY)
		found_warning("udp-checksum",
			      words("not checked, as packets were lost or QP 1 is busy"),
			      words("try again"));
	else
		found_warning("udp-checksum", words("not checked, as QP 1 is hidden from here"),
			      words("run this in the host's PID namespace"));
}

/* No RoCE answer came. What becomes of a plain datagram to the same port says why. */
static void explain_silence(const struct way *way, bool resolved)
{
	const struct peer *peer = &way->peer;
	int error = probe_udp(peer, ROCE_PORT, 1);

	if (error == EPERM)
		blame_firewall(words("this host's firewall lets nothing out to UDP port %d",
				     ROCE_PORT));
	else if (error == EACCES)
		blame_firewall(words("a firewall at %s, or on the way, rejects UDP port %d",
				     peer->name, ROCE_PORT));
	else if (error == ECONNREFUSED)
		found_problem("peer", words("%s refuses UDP port %d", peer->name, ROCE_PORT),
			      words("add a link there, or have its firewall accept the port"));
	else if (!resolved || error == EHOSTUNREACH)
		found_problem("peer", words("%s cannot be reached", peer->name),
			      words("check the address, the host, and what firewalls reject"));
	else if (!blame_checksum(way))
		blame_firewall(words("%s is silent: UDP port %d is dropped here, there or between",
				     peer->name, ROCE_PORT));
}

static bool check_answer(const struct way *way)
{
	const struct peer *peer = &way->peer;
	int error = probe_rdma(peer);

	if (!error) {
		found_ok("firewall", words("%s answers RoCE", peer->name));
		check_checksum(way);
		return true;
	}
	if (error == ENODEV)
		found_warning("firewall", words("not checked, as rdma_cm cannot be used here"),
			      words("modprobe rdma_ucm  # for /dev/infiniband/rdma_cm"));
	else
		explain_silence(way, error != EHOSTUNREACH);
	return error == ENODEV;
}

/* A router says that a packet is too long. A switch, or the peer's NIC, just drops it. */
static void check_mtu(const struct way *way)
{
	const struct device *device = way->device;
	const struct peer *peer = &way->peer;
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
	struct way way = { .peer = *peer };

	if (!check_route(&way, devices))
		return;
	check_gid(&way, gid_index);
	/* What is wrong here has been told, and would only look like a firewall. */
	if (!way.device->mtu || way.device->state != IBV_PORT_ACTIVE)
		return;
	if (way.device->tcp)
		check_tcp_peer(way.device, &way.peer);
	else if (check_answer(&way))
		check_mtu(&way);
}
