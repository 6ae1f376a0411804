// SPDX-License-Identifier: GPL-2.0
/* The near end of a GID's TCP connections: making, connecting and accepting their sockets. */
#include <net/tcp.h>

#include "base/work.h"
#include "link/tcp/site.h"

#define BACKLOG	256

union site_sockaddr {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/**
 * skiff_site_wake() - have the manager run
 * @site: which may have been stopped, if it was found under RCU
 *
 * Context: any.
 */
void skiff_site_wake(struct skiff_site *site)
{
	queue_work(skiff_link_wq, &site->manager);
}

static int site_sockaddr(union site_sockaddr *to, const struct in6_addr *address, u16 port)
{
	if (ipv6_addr_v4mapped(address)) {
		to->v4 = (struct sockaddr_in) { AF_INET, htons(port), { address->s6_addr32[3] } };
		return sizeof(to->v4);
	}
	to->v6 = (struct sockaddr_in6) {
		.sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = *address
	};
	return sizeof(to->v6);
}

static bool site_is_link_local(const struct in6_addr *address)
{
	return ipv6_addr_type(address) & IPV6_ADDR_LINKLOCAL;
}

/**
 * skiff_site_socket() - make a socket that is bound to a site's address
 * @site: the site
 * @dest: where it is to lead
 * @port: its own, or 0 for any
 *
 * Context: the site's manager.
 * Return: the socket, or an ERR_PTR().
 */
struct socket *skiff_site_socket(struct skiff_site *site, const struct in6_addr *dest, u16 port)
{
	bool on_link = site_is_link_local(&site->address.source) || site_is_link_local(dest);
	union site_sockaddr local;
	int len = site_sockaddr(&local, &site->address.source, port), err;
	struct socket *sock;

	err = sock_create_kern(site->net, local.any.sa_family, SOCK_STREAM, IPPROTO_TCP, &sock);
	if (err)
		return ERR_PTR(err);

	/* A GID comes before its address is usable, and the default GID may never be one. */
	if (port) {
		ip_sock_set_freebind(sock->sk);
		sock_set_reuseaddr(sock->sk);
	}
	inet_set_bit(BIND_ADDRESS_NO_PORT, sock->sk);
	err = sock_bindtoindex(sock->sk, on_link ? site->address.ifindex : site->vrf, true) ?:
	      kernel_bind(sock, (void *)&local, len);
	if (!err)
		return sock;

	sock_release(sock);
	return ERR_PTR(err);
}

/* Sockets that wait to be accepted have this callback too, and no user data. */
static void site_listener_ready(struct sock *sk)
{
	struct skiff_site *site;

	guard(rcu)();
	site = rcu_dereference_sk_user_data(sk);
	if (site)
		skiff_site_wake(site);
}

/**
 * skiff_site_listen() - open a site's listening socket
 * @site: whose manager it wakes
 *
 * Context: the site's manager. A socket belongs to its creator's cgroup, and a worker has none.
 * Return: the socket, or an ERR_PTR().
 */
struct socket *skiff_site_listen(struct skiff_site *site)
{
	struct socket *sock = skiff_site_socket(site, &site->address.source, SKIFF_TCP_PORT);
	int err;

	if (IS_ERR(sock))
		return sock;

	__rcu_assign_sk_user_data_with_flags(sock->sk, site, SK_USER_DATA_NOCOPY);
	site->data_ready = sock->sk->sk_data_ready;
	site->error_report = sock->sk->sk_error_report;
	sock->sk->sk_data_ready = site_listener_ready;
	sock->sk->sk_error_report = site_listener_ready;
	err = kernel_listen(sock, BACKLOG);
	if (!err)
		return sock;

	sock_release(sock);
	return ERR_PTR(err);
}

/**
 * skiff_site_unlisten() - undo skiff_site_listen()
 * @listener: the socket. Its site must last for a grace period more.
 *
 * Context: process.
 */
void skiff_site_unlisten(struct socket *listener)
{
	rcu_assign_sk_user_data(listener->sk, NULL);
	sock_release(listener);
}

/**
 * skiff_site_connect() - begin TCP's handshake with a peer's port
 * @sock: from skiff_site_socket()
 * @dest: as passed there
 *
 * Context: the site's manager.
 * Return: 0 or a negative errno.
 */
int skiff_site_connect(struct socket *sock, const struct in6_addr *dest)
{
	union site_sockaddr remote;
	int len = site_sockaddr(&remote, dest, SKIFF_TCP_PORT);
	int err = kernel_connect(sock, (void *)&remote, len, O_NONBLOCK);

	return err == -EINPROGRESS ? 0 : err;
}

/**
 * skiff_site_accept() - take a socket that a peer has connected
 * @site: its near end
 * @listener: the site's
 * @peer: set to its far end
 *
 * Context: the site's manager.
 * Return: the socket, or an ERR_PTR(): -EAGAIN if there is none.
 */
struct socket *skiff_site_accept(struct skiff_site *site, struct socket *listener,
				 struct in6_addr *peer)
{
	struct socket *sock;
	int err = kernel_accept(listener, &sock, O_NONBLOCK);

	if (err)
		return ERR_PTR(err);

	WRITE_ONCE(sock->sk->sk_data_ready, site->data_ready);
	WRITE_ONCE(sock->sk->sk_error_report, site->error_report);
	ipv6_addr_set_v4mapped(sock->sk->sk_daddr, peer);
#if IS_ENABLED(CONFIG_IPV6)
	if (sock->sk->sk_family == AF_INET6)
		*peer = sock->sk->sk_v6_daddr;
#endif
	return sock;
}
