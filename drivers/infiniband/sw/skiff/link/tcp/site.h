/* SPDX-License-Identifier: GPL-2.0 */
/* The near end of a GID's TCP connections. */
#ifndef SKIFF_LINK_TCP_SITE_H
#define SKIFF_LINK_TCP_SITE_H

#include <linux/net.h>

#include "link/link.h"

#define SKIFF_TCP_PORT	4791

/**
 * struct skiff_site - the near end that all connections of one GID share
 * @port: the GID's
 * @net: its namespace, which outlasts the connections
 * @address: its address, namespace and interface, with no destination
 * @vrf: the index of its interface's VRF, or 0
 * @tls: connections have to use TLS
 * @data_ready: the callback that a new socket has
 * @error_report: likewise
 * @manager: the one context that makes, greets and closes them. It runs on each event.
 */
struct skiff_site {
	struct skiff_port *port;
	struct net *net;
	struct skiff_address address;
	int vrf;
	bool tls;
	void (*data_ready)(struct sock *sk);
	void (*error_report)(struct sock *sk);
	struct work_struct manager;
};

void skiff_site_wake(struct skiff_site *site);
struct socket *skiff_site_listen(struct skiff_site *site);
void skiff_site_unlisten(struct socket *listener);
struct socket *skiff_site_socket(struct skiff_site *site, const struct in6_addr *dest, u16 port);
int skiff_site_connect(struct socket *sock, const struct in6_addr *dest);
struct socket *skiff_site_accept(struct skiff_site *site, struct socket *listener,
				 struct in6_addr *peer);

#endif /* SKIFF_LINK_TCP_SITE_H */
