/* SPDX-License-Identifier: GPL-2.0 */
/* TLS's handshake, which tlshd does for us. All of it is for the site's manager. */
#ifndef SKIFF_LINK_TCP_HANDSHAKE_H
#define SKIFF_LINK_TCP_HANDSHAKE_H

#include "link/tcp/site.h"

struct skiff_handshake {
	/* private: */
	struct skiff_site *site;
	bool server;
	struct completion done;		/* tlshd has answered */
	int error;			/* what it said */
};

struct file *skiff_handshake_file(struct socket *sock, const struct in6_addr *peer);
int skiff_handshake_begin(struct skiff_handshake *handshake, struct skiff_site *site,
			  struct socket *sock, bool server);
int skiff_handshake_poll(struct skiff_handshake *handshake, struct socket *sock);
void skiff_handshake_cancel(struct skiff_handshake *handshake, struct socket *sock);

#endif /* SKIFF_LINK_TCP_HANDSHAKE_H */
