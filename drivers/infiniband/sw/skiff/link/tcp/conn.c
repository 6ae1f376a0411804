// SPDX-License-Identifier: GPL-2.0
/*
 * One TCP connection of a skiff_tcp port, with or without TLS.
 *
 * The site's manager polls a connection through TCP's handshake and TLS's, exchanges
 * greetings on it, and then starts it. From there on it carries records both ways.
 *
 * A plain connection never sleeps. Senders call TCP with the socket's spinlock held, and
 * @bh_work reads in the softirq that follows the stack's batch. If a process owns the socket,
 * @work waits for it and then leaves the rest to @bh_work. TLS needs process context, so there
 * @work does everything.
 *
 * conn_receive() only takes clones under the socket's lock. QPs place the payload after
 * that, and can answer on the same socket. Reading never stops for a QP's sake.
 *
 * Locks nest in this order: @send_lock, the socket's, the queue's. The socket's callbacks
 * only queue work. A connection always ends with a reset, so nothing of it is sent later.
 */
#include <linux/file.h>
#include <linux/sched/mm.h>
#include <net/tcp.h>

#include "base/compat.h"
#include "base/work.h"
#include "link/packet/skb.h"
#include "link/tcp/conn.h"
#include "link/tcp/handshake.h"
#include "link/tcp/record.h"

#define CONNECT_TIMEOUT		(5 * HZ)

/* A peer that acknowledges nothing, or stops reading, loses its connection. */
#define USER_TIMEOUT_MS		30000
#define KEEPALIVE_IDLE_S	60
#define KEEPALIVE_INTERVAL_S	10

/*
 * What TCP has not sent is ahead of every QP's next message, so it gets what it sends in
 * about 2 ms. The rest waits in the txq's line.
 */
#define UNSENT_RATE_SHIFT	9
#define MIN_UNSENT		SZ_16K
#define MAX_UNSENT		SZ_1M

/* For one run. What is received counts by its truesize: a TLS record of one byte has a page. */
#define RECEIVE_BUDGET		SZ_1M
#define TLS_SEND_BUDGET		SZ_512K
#define RECEIVE_PIECES		32

enum conn_state { CONNECTING, ACCEPTED, HANDSHAKING, OPEN };

struct conn_callbacks {
	void (*data_ready)(struct sock *sk);
	void (*write_space)(struct sock *sk);
	void (*state_change)(struct sock *sk);
	void (*error_report)(struct sock *sk);
};

/**
 * struct skiff_conn - a connection
 * @site: its near end
 * @sock: its socket, which has a file if tlshd is to get it
 * @peer: the address of its far end
 * @tls: it uses TLS
 * @hooked: the socket has our callbacks
 * @state: how far the manager has brought it
 * @saved: the callbacks that the socket had
 * @created_at: jiffies
 * @handshake: TLS's
 * @greeting: the first bytes that it has received
 * @greeting_len: how many have come
 * @error: set by the data path, for the manager to close it
 * @queue: what it sends; NULL until it is started
 * @used_at: jiffies when it last ran or sent
 * @bh_work: receives and sends, without TLS
 * @work: likewise with TLS; and else waits for the socket's owner
 * @send_lock: covers @closed; and without TLS, @train and @unsent
 * @closed: the socket is gone, or about to go
 * @train: the one that is being sent; or NULL
 * @unsent: the bytes of that which the socket has yet to take
 * @burst: how many bytes the socket may hold that it has not sent
 * @rcu: for freeing it
 * @deframer: for whichever work receives
 */
struct skiff_conn {
	struct skiff_site *site;
	struct socket *sock;
	struct in6_addr peer;
	bool tls;
	bool hooked;
	enum conn_state state;
	struct conn_callbacks saved;
	unsigned long created_at;
	struct skiff_handshake handshake;
	u8 greeting[SKIFF_CONN_MAX_GREETING];
	u8 greeting_len;
	int error;

	struct skiff_conn_queue *queue;
	unsigned long used_at;
	struct work_struct bh_work;
	struct work_struct work;
	spinlock_t send_lock; /* BH-safe */
	bool closed;
	struct sk_buff *train;
	u32 unsent;
	u32 burst;

	struct rcu_head rcu;
	struct skiff_deframer deframer;
};

/* The part of a cloned skb that the socket has given us. */
struct conn_skb_cb {
	u32 offset;
	u32 len;
};

static void conn_fail(struct skiff_conn *conn, int err)
{
	cmpxchg(&conn->error, 0, err);
	skiff_site_wake(conn->site);
}

static void conn_schedule(struct skiff_conn *conn)
{
	if (conn->tls)
		queue_work(skiff_link_wq, &conn->work);
	else
		queue_work(system_bh_wq, &conn->bh_work);
}

static bool conn_take_train(struct skiff_conn *conn)
{
	struct skiff_conn_queue *queue = conn->queue;

	if (skb_queue_empty_lockless(&queue->trains))
		return false;

	guard(spinlock_bh)(&queue->trains.lock);
	if (rcu_access_pointer(queue->conn) == conn)
		conn->train = __skb_dequeue(&queue->trains);
	if (!conn->train)
		return false;

	queue->taken += conn->train->len;
	WRITE_ONCE(conn->unsent, conn->train->len);
	return true;
}

/*
 * Only MSG_ZEROCOPY tells when TCP has let go of an MR's pages. TLS has encrypted them when
 * it returns, and our own pages are not used again while anything refers to them.
 */
static int conn_send_train(struct skiff_conn *conn)
{
	const struct skb_shared_info *info = skb_shinfo(conn->train);
	struct msghdr msg = { .msg_flags = MSG_DONTWAIT | MSG_NOSIGNAL };
	struct bio_vec pages[MAX_SKB_FRAGS] __uninitialized;

	for (unsigned int i = 0; i < info->nr_frags; i++)
		bvec_set_page(&pages[i], skb_frag_page(&info->frags[i]),
			      skb_frag_size(&info->frags[i]), skb_frag_off(&info->frags[i]));
	iov_iter_bvec(&msg.msg_iter, ITER_SOURCE, pages, info->nr_frags, conn->train->len);
	if (conn->unsent != conn->train->len)
		iov_iter_advance(&msg.msg_iter, conn->train->len - conn->unsent);
	if (conn->tls)
		return sock_sendmsg(conn->sock, &msg);

	msg.msg_ubuf = skb_zcopy(conn->train);
	msg.msg_flags |= msg.msg_ubuf ? MSG_ZEROCOPY : MSG_SPLICE_PAGES;
	if (!skb_queue_empty_lockless(&conn->queue->trains))
		msg.msg_flags |= MSG_MORE;
	return tcp_sendmsg_locked(conn->sock->sk, &msg, conn->unsent);
}

/* Send until the queue is empty or the socket is full. */
static void conn_send(struct skiff_conn *conn)
{
	struct sock *sk = conn->sock->sk;
	int budget = TLS_SEND_BUDGET;

	WRITE_ONCE(conn->burst,
		   clamp_t(unsigned long, READ_ONCE(sk->sk_pacing_rate) >> UNSENT_RATE_SHIFT,
			   MIN_UNSENT, MAX_UNSENT));
	WRITE_ONCE(tcp_sk(sk)->notsent_lowat, conn->burst);
	while (conn->train || conn_take_train(conn)) {
		int sent = conn_send_train(conn);

		if (unlikely(sent < 0))
			return sent == -EAGAIN ? (void)0 : conn_fail(conn, sent);

		WRITE_ONCE(conn->used_at, jiffies);
		WRITE_ONCE(conn->unsent, conn->unsent - sent);
		if (!conn->unsent) {
			consume_skb(conn->train);
			conn->train = NULL;
		}

		/* Other CPUs can fill the queue as fast as one encrypts. */
		budget -= sent;
		if (conn->tls && budget <= 0)
			return conn_schedule(conn);
	}
}

/**
 * skiff_conn_push() - send what is queued, now or soon
 * @conn: which may have been closed
 *
 * Context: bottom halves off, under RCU.
 */
void skiff_conn_push(struct skiff_conn *conn)
{
	struct sock *sk;

	if (conn->tls)
		return conn_schedule(conn);

	guard(spinlock)(&conn->send_lock);
	if (unlikely(conn->closed))
		return;

	sk = conn->sock->sk;
	bh_lock_sock(sk);
	if (likely(!sock_owned_by_user(sk)))
		conn_send(conn);
	else
		queue_work(skiff_link_wq, &conn->work);
	bh_unlock_sock(sk);
}

/**
 * skiff_conn_unacked() - how much that has left the queue has yet to reach the peer
 * @conn: which may have been closed
 *
 * Context: bottom halves off, under RCU.
 * Return: bytes, which include TLS's overhead.
 */
u32 skiff_conn_unacked(struct skiff_conn *conn)
{
	const struct tcp_sock *tp;

	guard(spinlock)(&conn->send_lock);
	if (conn->closed)
		return 0;

	tp = tcp_sk(conn->sock->sk);
	return READ_ONCE(conn->unsent) +
	       /* A stale snd_una only makes it too much. */
	       max_t(int, READ_ONCE(tp->write_seq) - data_race(tp->snd_una), 0);
}

/* About what a started connection sends in 2 ms. It may have been closed. */
u32 skiff_conn_burst(const struct skiff_conn *conn)
{
	return READ_ONCE(conn->burst);
}

static int conn_take_skb(read_descriptor_t *desc, struct sk_buff *skb, unsigned int offset,
			 size_t len)
{
	struct sk_buff *clone = skb_clone(skb, SKIFF_GFP | __GFP_MEMALLOC);

	if (unlikely(!clone)) {
		desc->count = 0;
		return 0;
	}

	*(struct conn_skb_cb *)clone->cb = (struct conn_skb_cb) { offset, len };
	__skb_queue_tail(desc->arg.data, clone);
	desc->count -= min_t(size_t, desc->count, skb->truesize);
	return len;
}

/* Under the socket's lock. */
static void conn_receive(struct skiff_conn *conn, struct sk_buff_head *skbs)
{
	read_descriptor_t desc = { .arg.data = skbs, .count = RECEIVE_BUDGET };
	int err = conn->sock->ops->read_sock(conn->sock->sk, &desc, conn_take_skb);

	if (unlikely(err < 0 && err != -EAGAIN))
		conn_fail(conn, err);
	else if (!desc.count)
		conn_schedule(conn);
}

static bool conn_deframe(struct skiff_conn *conn, const struct sk_buff_head *skbs)
{
	struct kvec pieces[RECEIVE_PIECES] __uninitialized;
	struct skiff_port *port = conn->site->port;
	struct skiff_reader reader;
	const struct sk_buff *skb;
	u32 count = 1, len = 0;

	skb_queue_walk(skbs, skb) {
		const struct conn_skb_cb *cb = (const struct conn_skb_cb *)skb->cb;

		skiff_reader_init(&reader, skb);
		if (unlikely(!skiff_reader_skip(&reader, cb->offset)))
			return false;
		for (u32 left = cb->len; left; left -= pieces[count++].iov_len) {
			if (count == RECEIVE_PIECES) {
				if (!skiff_deframe(&conn->deframer, port, pieces, len))
					return false;
				count = 1;
				len = 0;
			}
			if (unlikely(!reader.left && !skiff_reader_advance(&reader)))
				return false;
			pieces[count] = (struct kvec) { reader.at, min(reader.left, left) };
			len += pieces[count].iov_len;
			reader.left = 0;
		}
	}
	return skiff_deframe(&conn->deframer, port, pieces, len);
}

/* With bottom halves off. */
static void conn_deliver(struct skiff_conn *conn, struct sk_buff_head *skbs)
{
	struct skiff_port *port = conn->site->port;
	struct sk_buff *skb;

	if (skb_queue_empty(skbs))
		return;

	guard(rcu)();
	WRITE_ONCE(conn->used_at, jiffies);
	skiff_count(port, SKIFF_RX_TRAINS);
	if (READ_ONCE(conn->error) != -EPROTO && unlikely(!conn_deframe(conn, skbs))) {
		skiff_drop(port, SKIFF_RX_MALFORMED, 1);
		WRITE_ONCE(conn->error, -EPROTO);
		skiff_site_wake(conn->site);
	}
	while ((skb = __skb_dequeue(skbs)))
		consume_skb(skb);
	port->calls->end_batch();
}

static void conn_bh_work(struct work_struct *work)
{
	struct skiff_conn *conn = container_of(work, struct skiff_conn, bh_work);
	struct sock *sk = conn->sock->sk;
	struct sk_buff_head skbs;

	__skb_queue_head_init(&skbs);
	bh_lock_sock(sk);
	if (likely(!sock_owned_by_user(sk)))
		conn_receive(conn, &skbs);
	else
		queue_work(skiff_link_wq, &conn->work);
	bh_unlock_sock(sk);

	conn_deliver(conn, &skbs);
	if (READ_ONCE(conn->unsent) || !skb_queue_empty_lockless(&conn->queue->trains))
		skiff_conn_push(conn);
}

static void conn_work(struct work_struct *work)
{
	struct skiff_conn *conn = container_of(work, struct skiff_conn, work);
	unsigned int flags = memalloc_noio_save();
	struct sk_buff_head skbs;

	__skb_queue_head_init(&skbs);
	lock_sock(conn->sock->sk);
	if (conn->tls)
		conn_receive(conn, &skbs);
	release_sock(conn->sock->sk);

	if (conn->tls) {
		local_bh_disable();
		conn_deliver(conn, &skbs);
		local_bh_enable();
		conn_send(conn);
	} else {
		conn_schedule(conn);
	}
	memalloc_noio_restore(flags);
}

static void conn_data_ready(struct sock *sk)
{
	struct skiff_conn *conn;

	guard(rcu)();
	conn = rcu_dereference_sk_user_data(sk);
	if (unlikely(!conn))
		return;

	if (conn->tls)
		conn->saved.data_ready(sk);
	if (likely(conn->queue))
		conn_schedule(conn);
	else
		skiff_site_wake(conn->site);
}

static void conn_write_space(struct sock *sk)
{
	struct skiff_conn *conn;

	guard(rcu)();
	conn = rcu_dereference_sk_user_data(sk);
	if (unlikely(!conn))
		return;

	conn->saved.write_space(sk);
	if (conn->queue && sk_stream_is_writeable(sk))
		conn_schedule(conn);
}

static void conn_event(struct sock *sk)
{
	struct skiff_conn *conn;

	guard(rcu)();
	conn = rcu_dereference_sk_user_data(sk);
	if (conn)
		skiff_site_wake(conn->site);
}

/* tlshd gets the socket without our callbacks: TLS would keep them, and may outlast the module. */
static void conn_hook(struct skiff_conn *conn, bool hook)
{
	struct conn_callbacks ours = { conn_data_ready, conn_write_space, conn_event, conn_event };
	struct sock *sk = conn->sock->sk;

	if (hook == conn->hooked)
		return;

	lock_sock(sk);
	if (hook)
		conn->saved = (struct conn_callbacks) {
			sk->sk_data_ready, sk->sk_write_space, sk->sk_state_change,
			sk->sk_error_report
		};
	else
		ours = conn->saved;
	rcu_assign_sk_user_data(sk, hook ? conn : NULL);
	WRITE_ONCE(sk->sk_data_ready, ours.data_ready);
	WRITE_ONCE(sk->sk_write_space, ours.write_space);
	WRITE_ONCE(sk->sk_state_change, ours.state_change);
	WRITE_ONCE(sk->sk_error_report, ours.error_report);
	conn->hooked = hook;
	release_sock(sk);
}

static void conn_set_tos(struct socket *sock, int tos)
{
	if (sock->sk->sk_family == AF_INET)
		ip_sock_set_tos(sock->sk, tos);
	else
		sock->ops->setsockopt(sock, SOL_IPV6, IPV6_TCLASS, KERNEL_SOCKPTR(&tos),
				      sizeof(tos));
}

/* This releases the socket if it fails. */
static struct skiff_conn *conn_create(struct skiff_site *site, struct socket *sock,
				      const struct in6_addr *peer, enum conn_state state)
{
	struct skiff_conn *conn = kzalloc(sizeof(*conn), GFP_KERNEL);
	struct sock *sk = sock->sk;

	sock_no_linger(sk);
	if (!conn) {
		sock_release(sock);
		return ERR_PTR(-ENOMEM);
	}
	if (site->tls && IS_ERR(skiff_handshake_file(sock, peer))) {
		kfree(conn);
		return ERR_PTR(-ENOMEM);
	}

	conn->site = site;
	conn->sock = sock;
	conn->peer = *peer;
	conn->tls = site->tls;
	conn->state = state;
	conn->created_at = jiffies;
	INIT_WORK(&conn->bh_work, conn_bh_work);
	INIT_WORK(&conn->work, conn_work);
	spin_lock_init(&conn->send_lock);

	tcp_sock_set_nodelay(sk);
	tcp_sock_set_user_timeout(sk, USER_TIMEOUT_MS);
	tcp_sock_set_keepidle(sk, KEEPALIVE_IDLE_S);
	tcp_sock_set_keepintvl(sk, KEEPALIVE_INTERVAL_S);
	sock_set_keepalive(sk);
	conn_hook(conn, true);
	return conn;
}

/**
 * skiff_conn_connect() - begin to open a connection
 * @site: its near end
 * @dest: its far end
 * @tos: for its packets
 *
 * Context: the site's manager.
 * Return: the connection, or an ERR_PTR().
 */
struct skiff_conn *skiff_conn_connect(struct skiff_site *site, const struct in6_addr *dest, u8 tos)
{
	struct socket *sock = skiff_site_socket(site, dest, 0);
	struct skiff_conn *conn;
	int err;

	conn = IS_ERR(sock) ? ERR_CAST(sock) : conn_create(site, sock, dest, CONNECTING);
	if (IS_ERR(conn))
		return conn;

	conn_set_tos(sock, tos);
	err = skiff_site_connect(sock, dest);
	if (!err)
		return conn;

	skiff_conn_close(conn);
	return ERR_PTR(err);
}

/**
 * skiff_conn_accept() - take a connection that a peer has opened
 * @site: its near end
 * @listener: the site's
 *
 * Context: the site's manager.
 * Return: the connection, or an ERR_PTR(): -EAGAIN if there is none.
 */
struct skiff_conn *skiff_conn_accept(struct skiff_site *site, struct socket *listener)
{
	struct in6_addr peer;
	struct socket *sock = skiff_site_accept(site, listener, &peer);

	return IS_ERR(sock) ? ERR_CAST(sock) : conn_create(site, sock, &peer, ACCEPTED);
}

const struct in6_addr *skiff_conn_peer(const struct skiff_conn *conn)
{
	return &conn->peer;
}

/* The index of the interface through which an accepted connection came. */
int skiff_conn_ingress(const struct skiff_conn *conn)
{
	return READ_ONCE(conn->sock->sk->sk_rx_dst_ifindex);
}

/* For how many jiffies a started connection has carried nothing. */
unsigned long skiff_conn_idle(const struct skiff_conn *conn)
{
	return jiffies - READ_ONCE(conn->used_at);
}

static int conn_begin_handshake(struct skiff_conn *conn)
{
	int err;

	conn_hook(conn, false);
	err = skiff_handshake_begin(&conn->handshake, conn->site, conn->sock,
				    conn->state == ACCEPTED);
	if (err)
		return err;

	conn->state = HANDSHAKING;
	return -EAGAIN;
}

static int conn_end_handshake(struct skiff_conn *conn)
{
	int err = skiff_handshake_poll(&conn->handshake, conn->sock);

	if (err != -EAGAIN)
		conn->state = OPEN;
	if (!err)
		conn_hook(conn, true);
	return err;
}

/**
 * skiff_conn_poll() - take a connection through its handshakes, and see whether it stands
 * @conn: the connection
 *
 * Context: the site's manager.
 * Return: 0 if it is open, -EAGAIN if it is not yet, or why it has to be closed.
 */
int skiff_conn_poll(struct skiff_conn *conn)
{
	struct sock *sk = conn->sock->sk;
	int state, err = 0;

	if (conn->state == HANDSHAKING)
		err = conn_end_handshake(conn);
	err = err ?: READ_ONCE(conn->error) ?: -READ_ONCE(sk->sk_err);
	if (err == -EBADMSG || (conn->tls && (err == -EMSGSIZE || err == -EINVAL)))
		skiff_count(conn->site->port, SKIFF_TLS_BAD_RECORDS);
	if (err)
		return err;

	state = inet_sk_state_load(sk);
	if (state == TCP_SYN_SENT)
		return time_after(jiffies, conn->created_at + CONNECT_TIMEOUT) ? -ETIMEDOUT :
										 -EAGAIN;
	if (state != TCP_ESTABLISHED)
		return -ECONNRESET;
	if (conn->state != OPEN && conn->tls)
		return conn_begin_handshake(conn);

	conn->state = OPEN;
	return 0;
}

/**
 * skiff_conn_read() - read the first bytes of a connection, all or none
 * @conn: open, and not started
 * @to: where
 * @len: how many; up to SKIFF_CONN_MAX_GREETING, and the same in each call
 *
 * Context: the site's manager.
 * Return: 0, -EAGAIN if they have not all come, or another negative errno.
 */
int skiff_conn_read(struct skiff_conn *conn, void *to, size_t len)
{
	struct kvec rest = { conn->greeting + conn->greeting_len, len - conn->greeting_len };
	struct msghdr msg = {};
	int got;

	got = kernel_recvmsg(conn->sock, &msg, &rest, 1, rest.iov_len, MSG_DONTWAIT);
	if (got <= 0)
		return got ?: -ECONNRESET;

	conn->greeting_len += got;
	if (conn->greeting_len < len)
		return -EAGAIN;
	memcpy(to, conn->greeting, len);
	return 0;
}

/**
 * skiff_conn_write() - write a few bytes, for which a new socket has room
 * @conn: open, and not started
 * @from: the bytes
 * @len: how many
 *
 * Context: the site's manager.
 * Return: 0 or -EPIPE.
 */
int skiff_conn_write(struct skiff_conn *conn, const void *from, size_t len)
{
	struct msghdr msg = { .msg_flags = MSG_DONTWAIT | MSG_NOSIGNAL };
	struct kvec piece = { (void *)from, len };

	return kernel_sendmsg(conn->sock, &msg, &piece, 1, len) == len ? 0 : -EPIPE;
}

/**
 * skiff_conn_start() - let an open connection carry records
 * @conn: whose peer is known to speak for its address
 * @queue: what to send, once that names the connection. It outlasts the connection.
 * @tos: for its packets
 *
 * Context: the site's manager.
 */
void skiff_conn_start(struct skiff_conn *conn, struct skiff_conn_queue *queue, u8 tos)
{
	struct skiff_address from = conn->site->address;
	struct sock *sk = conn->sock->sk;

	from.dest = conn->peer;
	skiff_deframer_init(&conn->deframer, &from);
	conn_set_tos(conn->sock, tos);
	conn->used_at = jiffies;
	conn->burst = MIN_UNSENT;

	lock_sock(sk);
	sk->sk_allocation = SKIFF_GFP;
	sk->sk_use_task_frag = false;
	/* Swap and writeback wait for replies, which may come in skbs from the reserves. */
	sk_set_memalloc(sk);
	conn->queue = queue;
	release_sock(sk);
	conn_schedule(conn);
}

/**
 * skiff_conn_close() - reset a connection, and free it after a grace period
 * @conn: or NULL. When this returns, it delivers nothing more, and has let go of its trains.
 *
 * Context: the site's manager.
 */
void skiff_conn_close(struct skiff_conn *conn)
{
	struct sock *sk;

	if (!conn)
		return;

	sk = conn->sock->sk;
	scoped_guard(spinlock_bh, &conn->send_lock)
		conn->closed = true;
	disable_work_sync(&conn->work);
	disable_work_sync(&conn->bh_work);
	conn_hook(conn, false);
	if (conn->state == HANDSHAKING)
		skiff_handshake_cancel(&conn->handshake, conn->sock);

	/* tlshd may still have the file. */
	tcp_abort(sk, ECONNABORTED);
	if (conn->queue) {
		lock_sock(sk);
		sk_clear_memalloc(sk);
		release_sock(sk);
	}
	/* Not fput(): the socket has no reference to its namespace, which may be ending. */
	if (conn->tls)
		__fput_sync(conn->sock->file);
	else
		sock_release(conn->sock);
	kfree_skb(conn->train);
	kfree_rcu(conn, rcu);
}
