// SPDX-License-Identifier: GPL-2.0
/*
 * Which host is plugged into which port, and telling the hosts about each other.
 *
 * All of it is soft state. Each hello describes its sender in full and lists
 * what the sender knows of the others, so the answer can repair any loss, and a
 * switch that has just started rebuilds the fabric as it was from one round.
 */
#include <stdio.h>
#include <string.h>

#include "cable.h"
#include "hash.h"

#define HEADER(t) { .version = SKIFF_IB_VERSION, .type = SKIFF_IB_##t }

/* For how long the hosts of an earlier run have first call on their ports. */
#define RETURN_MS 2500

#define for_each_port(sw, p) \
	for (struct port *(p) = &(sw)->ports[1]; (p) <= &(sw)->ports[(sw)->port_count]; (p)++)

struct port *cable_find(struct ib_switch *sw, const struct route *from)
{
	for_each_port(sw, port)
		if (port->state != PORT_DOWN && route_same_host(&port->route, from))
			return port;
	return NULL;
}

/* Derived, not stored: a caller takes up nothing until it shows that it hears us. */
static __be64 our_session(const struct ib_switch *sw, const struct route *route)
{
	return htobe64(hash_bytes(sw->secret, &route->remote, sizeof(route->remote)) | 1);
}

static void send_hello(struct ib_switch *sw, const struct route *to, __be64 echo,
		       const struct port *port)
{
	const struct skiff_ib_hello hello = {
		.header = HEADER(HELLO),
		.flags = port && port->retrain ? SKIFF_IB_HELLO_RETRAIN : 0,
		.port = port ? port->number : 0,
		.session = our_session(sw, to),
		.echo = echo,
		.self = {
			.guid = sw->guid,
			.serial = htobe32(sw->serial),
			.lid = switch_lid(sw),
			.state = PORT_ACTIVE,
		},
	};

	switch_send(sw, to, &hello, sizeof(hello));
}

static void send_bye(struct ib_switch *sw, const struct route *to, __be64 echo,
		     enum skiff_ib_reason reason)
{
	const struct skiff_ib_bye bye = { .header = HEADER(BYE), .reason = reason, .echo = echo };

	switch_send(sw, to, &bye, sizeof(bye));
}

static void send_member(struct ib_switch *sw, const struct port *to, const struct port *about)
{
	struct skiff_ib_member member = {
		.header = HEADER(MEMBER),
		.port = about->number,
		.echo = to->session,
	};

	if (about->state != PORT_DOWN) {
		memcpy(member.address, &about->route.remote, sizeof(member.address));
		member.endport = about->host;
	}
	switch_send(sw, &to->route, &member, sizeof(member));
}

static void announce_host(struct ib_switch *sw, const struct port *about)
{
	for_each_port(sw, port)
		if (port->state != PORT_DOWN && port != about)
			send_member(sw, port, about);
}

/* The switch's own LID has changed. */
void cable_announce_switch(struct ib_switch *sw)
{
	sw->serial += 2;
	for_each_port(sw, port)
		if (port->state != PORT_DOWN)
			send_hello(sw, &port->route, port->session, port);
}

static void set_state(struct ib_switch *sw, struct port *port, enum port_state state,
		      const char *what)
{
	char name[INET6_ADDRSTRLEN];

	printf("port %u: %s %s\n", port->number, route_name(&port->route, name), what);
	if (port->state != PORT_DOWN)
		port->counters[COUNT_LINK_DOWNED]++;
	port->state = state;
	sw->info.lifetime_change |= STATE_CHANGED;
	sw->trap_pending = true;
	sw->trap_tid++;
}

static void unplug(struct ib_switch *sw, struct port *port, const char *why)
{
	set_state(sw, port, PORT_DOWN, why);
	port->host.serial = 0;
	announce_host(sw, port);
}

/* Takes the link down and lets it come up again, as the subnet manager may ask. */
void cable_retrain(struct ib_switch *sw, struct port *port)
{
	if (port->state == PORT_DOWN)
		return;
	set_state(sw, port, PORT_INIT, "was reset");
	port->retrain = true;
}

static bool is_free(const struct port *port)
{
	return port->state == PORT_DOWN && !port->disabled;
}

/* The port that the host had before, or else one that no other host may want back. */
static struct port *choose_port(struct ib_switch *sw, const struct skiff_ib_hello *hello)
{
	struct port *vacated = NULL;

	for_each_port(sw, port)
		if (port->host.guid == hello->self.guid)
			return port;
	if (hello->port && hello->port <= sw->port_count && is_free(&sw->ports[hello->port]))
		return &sw->ports[hello->port];
	for_each_port(sw, port) {
		if (!is_free(port))
			continue;
		if (!port->host.guid)
			return port;
		vacated = port;
	}
	return vacated;
}

/* The host's link stayed up while we were away, so pick up where it is. */
static void resume(struct ib_switch *sw, struct port *port, const struct skiff_ib_hello *hello)
{
	struct port_info *own = &sw->ports[0].info;

	set_state(sw, port, hello->self.state, "is back");
	if (!own->lid && hello->neighbour_lid && be16toh(hello->neighbour_lid) < LID_MULTICAST) {
		own->lid = hello->neighbour_lid;
		own->sm_lid = hello->sm_lid;
		sw->serial += 2;
	}
}

static struct port *plug(struct ib_switch *sw, const struct route *from,
			 const struct skiff_ib_hello *hello)
{
	struct port *port = choose_port(sw, hello);

	if (!port || !is_free(port)) {
		send_bye(sw, from, hello->session,
			 !port ? SKIFF_IB_REASON_FULL :
			 port->disabled ? SKIFF_IB_REASON_DISABLED : SKIFF_IB_REASON_DUPLICATE);
		sw->drops[DROP_REFUSED]++;
		return NULL;
	}
	port->route = *from;
	port->session = hello->session;
	port->retrain = false;
	if (hello->port == port->number && hello->self.state > PORT_INIT)
		resume(sw, port, hello);
	else
		set_state(sw, port, PORT_INIT, "plugged in");
	return port;
}

/* Sends the host whatever it has wrong about the other ports. */
static void correct(struct ib_switch *sw, const struct port *to, const struct skiff_ib_hello *hello)
{
	bool settled = sw->now > be16toh(hello->timeout) * 1000;

	for (unsigned int i = 1; i <= SKIFF_IB_MAX_PORTS; i++) {
		const struct port *about = &sw->ports[i];

		/* A host that has not been heard since we started may yet be there. */
		if (about != to && hello->serials[i - 1] != about->host.serial &&
		    (about->host.guid || settled))
			send_member(sw, to, about);
	}
}

static bool is_valid(const struct skiff_ib_hello *hello)
{
	const struct skiff_ib_endport *host = &hello->self;
	unsigned int timeout = be16toh(hello->timeout);

	return hello->session && host->guid && host->serial &&
	       timeout >= SKIFF_IB_MIN_TIMEOUT && timeout <= SKIFF_IB_MAX_TIMEOUT &&
	       host->state >= PORT_DOWN && host->state <= PORT_ACTIVE &&
	       host->lmc <= 7 && be16toh(host->lid) < LID_MULTICAST;
}

void cable_hello(struct ib_switch *sw, const struct route *from,
		 const struct skiff_ib_hello *hello)
{
	struct port *port = cable_find(sw, from);

	if (!is_valid(hello)) {
		sw->drops[DROP_MALFORMED]++;
		return;
	}
	if (hello->echo != our_session(sw, from)) {
		send_hello(sw, from, hello->session, NULL);
		return;
	}

	if (port && port->host.guid != hello->self.guid) {
		unplug(sw, port, "was replaced");
		port = NULL;
	}
	if (!port) {
		if (!hello->port && sw->now < RETURN_MS)
			return;
		port = plug(sw, from, hello);
		if (!port)
			return;
	} else if (port->session != hello->session) {
		if (!port->retrain)
			set_state(sw, port, PORT_INIT, "reset its link");
		port->route = *from;
		port->session = hello->session;
		port->retrain = false;
	}

	port->expires = sw->now + be16toh(hello->timeout) * 1000;
	send_hello(sw, from, hello->session, port);
	if (port->host.serial != hello->self.serial) {
		port->host = hello->self;
		announce_host(sw, port);
	}
	correct(sw, port, hello);
}

void cable_bye(struct ib_switch *sw, const struct route *from, const struct skiff_ib_bye *bye)
{
	struct port *port = cable_find(sw, from);

	if (port && bye->echo == our_session(sw, from))
		unplug(sw, port, "unplugged");
	else
		sw->drops[DROP_STRANGER]++;
}

/* Acts here, and not at once, so that the answer to the manager's request still gets out. */
void cable_tick(struct ib_switch *sw)
{
	for_each_port(sw, port) {
		if (port->state == PORT_DOWN)
			continue;
		if (port->disabled) {
			send_bye(sw, &port->route, port->session, SKIFF_IB_REASON_DISABLED);
			unplug(sw, port, "was disabled");
		} else if (sw->now >= port->expires) {
			unplug(sw, port, "fell silent");
		} else if (port->retrain) {
			send_hello(sw, &port->route, port->session, port);
		}
	}
}
