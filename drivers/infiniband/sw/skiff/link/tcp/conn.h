/* SPDX-License-Identifier: GPL-2.0 */
/* One TCP connection of a skiff_tcp port, with or without TLS. */
#ifndef SKIFF_LINK_TCP_CONN_H
#define SKIFF_LINK_TCP_CONN_H

#include <linux/net.h>

#include "link/link.h"

#define SKIFF_TCP_PORT		4791
#define SKIFF_CONN_MAX_GREETING	40

struct skiff_conn;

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

/* Trains that wait for a connection. The list's lock, which is BH-safe, covers the rest. */
struct skiff_conn_queue {
	struct sk_buff_head trains;
	struct skiff_conn __rcu *conn;	/* the one that may take them; or NULL */
	u64 taken;			/* the bytes that have left the list */
};

void skiff_site_wake(struct skiff_site *site);
struct socket *skiff_site_listen(struct skiff_site *site);
void skiff_site_unlisten(struct socket *listener);

/* For the site's manager. */
struct skiff_conn *skiff_conn_connect(struct skiff_site *site, const struct in6_addr *dest, u8 tos);
struct skiff_conn *skiff_conn_accept(struct skiff_site *site, struct socket *listener);
const struct in6_addr *skiff_conn_peer(const struct skiff_conn *conn);
int skiff_conn_ingress(const struct skiff_conn *conn);
int skiff_conn_poll(struct skiff_conn *conn);
int skiff_conn_read(struct skiff_conn *conn, void *to, size_t len);
int skiff_conn_write(struct skiff_conn *conn, const void *from, size_t len);
void skiff_conn_start(struct skiff_conn *conn, struct skiff_conn_queue *queue, u8 tos);
unsigned long skiff_conn_idle(const struct skiff_conn *conn);
void skiff_conn_close(struct skiff_conn *conn);

/* For anyone who has found a started connection under RCU. */
void skiff_conn_push(struct skiff_conn *conn);
u32 skiff_conn_burst(const struct skiff_conn *conn);
u32 skiff_conn_unacked(struct skiff_conn *conn);

#endif /* SKIFF_LINK_TCP_CONN_H */
