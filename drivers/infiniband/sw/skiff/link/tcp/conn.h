/* SPDX-License-Identifier: GPL-2.0 */
/* One TCP connection of a skiff_tcp port, with or without TLS. */
#ifndef SKIFF_LINK_TCP_CONN_H
#define SKIFF_LINK_TCP_CONN_H

#include "link/tcp/site.h"

#define SKIFF_CONN_MAX_GREETING	40

struct skiff_conn;

/* Trains that wait for a connection. The list's lock, which is BH-safe, covers the rest. */
struct skiff_conn_queue {
	struct sk_buff_head trains;
	struct skiff_conn __rcu *conn;	/* the one that may take them; or NULL */
	u64 taken;			/* the bytes that have left the list */
};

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
