// SPDX-License-Identifier: GPL-2.0
/*
 * TLS's handshake, which tlshd does for us.
 *
 * tlshd checks that a server's certificate is for the name that we give, which is its address.
 * It checks no client's name, and lets one in that shows no certificate. So we refuse such a
 * client here, and link/tcp/endpoint.c calls the others back.
 */
#include <linux/seq_buf.h>
#include <net/tcp.h>
#include <net/tls.h>
/* This one needs the socket types declared. */
#include <net/handshake.h>

#include "link/tcp/handshake.h"

#define TIMEOUT_MS	20000

/**
 * skiff_handshake_file() - give a socket the file by which tlshd gets it
 * @sock: released if this fails
 * @peer: its far end
 *
 * The file has the name that the peer's certificate must have, which a handshake that is
 * cancelled may still read. tlshd sends it as the SNI, where GnuTLS refuses a colon. So an IPv6
 * address goes by its name in the reverse DNS, as in RFC 8738.
 *
 * Return: the file, or an ERR_PTR().
 */
struct file *skiff_handshake_file(struct socket *sock, const struct in6_addr *peer)
{
	char name[4 * sizeof(*peer) + sizeof("ip6.arpa")];
	struct seq_buf text;

	seq_buf_init(&text, name, sizeof(name));
	if (ipv6_addr_v4mapped(peer)) {
		seq_buf_printf(&text, "%pI4", &peer->s6_addr32[3]);
	} else {
		for (int i = sizeof(*peer) - 1; i >= 0; i--)
			seq_buf_printf(&text, "%x.%x.", peer->s6_addr[i] & 0xf,
				       peer->s6_addr[i] >> 4);
		seq_buf_printf(&text, "ip6.arpa");
	}

	/*
	 * The manager closes the file, and RTNL's holder may wait for the manager. Packet sockets
	 * take RTNL inside this lock as they close, but TCP's never do.
	 */
	lockdep_set_subclass(&SOCK_INODE(sock)->i_rwsem, SINGLE_DEPTH_NESTING);
	return sock_alloc_file(sock, 0, seq_buf_str(&text));
}

static void handshake_done(void *data, int status, key_serial_t peer)
{
	struct skiff_handshake *handshake = data;
	struct skiff_site *site = handshake->site;

	if (status)
		handshake->error = -EACCES;
	else if (handshake->server && peer == TLS_NO_PEERID)
		handshake->error = -ENOKEY;

	guard(rcu)();
	complete_all(&handshake->done);
	skiff_site_wake(site);
}

/**
 * skiff_handshake_begin() - hand a socket to tlshd
 * @handshake: the result
 * @site: whose manager is woken at the end
 * @sock: connected, with a file and with the callbacks that it was made with
 * @server: the peer has opened it
 *
 * Return: 0, or a negative errno other than -EAGAIN.
 */
int skiff_handshake_begin(struct skiff_handshake *handshake, struct skiff_site *site,
			  struct socket *sock, bool server)
{
	struct tls_handshake_args args = {
		.ta_sock = sock,
		.ta_done = handshake_done,
		.ta_data = handshake,
		.ta_peername = sock->file->f_path.dentry->d_name.name,
		.ta_timeout_ms = TIMEOUT_MS,
	};
	int err;

	if (!IS_ENABLED(CONFIG_NET_HANDSHAKE))
		return -EOPNOTSUPP;

	*handshake = (struct skiff_handshake) { .site = site, .server = server };
	init_completion(&handshake->done);
	err = server ? tls_server_hello_x509(&args, GFP_KERNEL) :
		       tls_client_hello_x509(&args, GFP_KERNEL);
	if (err)
		skiff_count(site->port,
			    err == -ESRCH ? SKIFF_TLS_NO_DAEMON : SKIFF_TLS_HANDSHAKE_ERRORS);
	return err == -EAGAIN ? -EBUSY : err;
}

/* A daemon that reports success without having set keys must not get us to speak plain text. */
static bool handshake_has_set_keys(const struct sock *sk)
{
	const struct tcp_ulp_ops *ulp = inet_csk(sk)->icsk_ulp_ops;

	return ulp && !strcmp(ulp->name, "tls") && tls_get_ctx(sk)->tx_conf != TLS_BASE &&
	       tls_get_ctx(sk)->rx_conf != TLS_BASE;
}

/**
 * skiff_handshake_poll() - see how a handshake has ended
 * @handshake: which has begun
 * @sock: its socket
 *
 * Return: 0 if the socket is now encrypted, -EAGAIN if tlshd is still at work, or why it failed.
 */
int skiff_handshake_poll(struct skiff_handshake *handshake, struct socket *sock)
{
	int err;

	if (!completion_done(&handshake->done))
		return -EAGAIN;

	err = handshake->error ?: handshake_has_set_keys(sock->sk) ? 0 : -EACCES;
	if (err)
		skiff_count(handshake->site->port,
			    err == -ENOKEY ? SKIFF_TLS_NO_CERTIFICATE : SKIFF_TLS_HANDSHAKE_ERRORS);
	return err;
}

/**
 * skiff_handshake_cancel() - give a handshake up
 * @handshake: which has begun. It may be freed after a grace period.
 * @sock: its socket
 */
void skiff_handshake_cancel(struct skiff_handshake *handshake, struct socket *sock)
{
	if (IS_ENABLED(CONFIG_NET_HANDSHAKE) && !tls_handshake_cancel(sock->sk))
		wait_for_completion(&handshake->done);
}
