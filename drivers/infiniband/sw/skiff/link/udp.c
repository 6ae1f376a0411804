// SPDX-License-Identifier: GPL-2.0
/*
 * Receiving on a UDP port.
 *
 * The stack splits a train up again before it reaches a tunnel socket's
 * encap_rcv. A plain socket with GRO on gets it whole, so we use those, and
 * empty each from sk_data_ready in the softirq that filled it. There is one
 * socket per CPU in a SO_REUSEPORT group, so that CPUs share no queue.
 *
 * A large datagram that comes alone is likely to have others behind it. It stays
 * in the queue until the stack is through with its batch, to be merged with them.
 * While nothing comes of that, only one in a few waits.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/mutex.h>
#include <net/ipv6.h>
#include <net/udp.h>

#include "link/link.h"
#include "link/merge.h"
#include "link/udp.h"

#define MAX_SOCKETS	64

/* The smallest datagram that waits for others: a full packet at an MTU of 1500. */
#define MIN_WAITING	1024

/* After so many waits in vain in a row, so many are skipped. */
#define MAX_IN_VAIN	4
#define SKIPPED_WAITS	15

enum { IPV4, IPV6, FAMILIES };

struct listener {
	struct socket *sock;
	struct skiff_udp *udp;
	struct work_struct batch_done;
	/* Hints, which CPUs may race to change. */
	u8 in_vain;
	u8 skips;
};

struct skiff_udp {
	struct list_head node;
	struct net *net;
	u16 port;
	unsigned int users;
	skiff_udp_receive_t *receive;
	struct listener listeners[FAMILIES][MAX_SOCKETS];
};

/* Covers the list and each entry's users. */
static DEFINE_MUTEX(skiff_udp_lock);
static LIST_HEAD(skiff_udps);

static void pass_up(const struct skiff_udp *udp, struct sk_buff *skb)
{
	if (skb)
		udp->receive(udp->net, skb,
			     skb->protocol == htons(ETH_P_IP) ? skb->skb_iif : IP6CB(skb)->iif);
}

static void drain(const struct skiff_udp *udp, struct sock *sk)
{
	struct skiff_merge train = {};
	struct sk_buff *skb;
	int err;

	do {
		skb = skb_recv_udp(sk, MSG_DONTWAIT, &err);
		if (!skb)
			break;

		skb->dev = NULL;
		if (train.skb && skiff_merge_add(&train, skb))
			continue;
		pass_up(udp, train.skb);
		train = (struct skiff_merge) { .skb = skb, .last = skb };
	} while (!skb_queue_empty_lockless(&udp_sk(sk)->reader_queue));
	pass_up(udp, train.skb);
}

static void batch_done(struct work_struct *work)
{
	struct listener *listener = container_of(work, struct listener, batch_done);
	u8 in_vain = READ_ONCE(listener->in_vain);
	struct sock *sk = listener->sock->sk;

	if (skb_queue_len_lockless(&sk->sk_receive_queue) != 1)
		WRITE_ONCE(listener->in_vain, 0);
	else if (in_vain < MAX_IN_VAIN)
		WRITE_ONCE(listener->in_vain, in_vain + 1);
	else
		WRITE_ONCE(listener->skips, SKIPPED_WAITS);

	guard(rcu)();
	drain(listener->udp, sk);
}

static bool ends_with_a_large_one(struct sk_buff_head *queue)
{
	const struct sk_buff *skb;

	guard(spinlock)(&queue->lock);
	skb = skb_peek_tail(queue);
	return skb && skb->len >= MIN_WAITING && !skb_is_gso(skb);
}

/* Called once for each skb that is queued. */
static void data_ready(struct sock *sk)
{
	struct listener *listener = sk->sk_user_data;
	u8 skips = READ_ONCE(listener->skips);

	smp_mb(); /* Work that is still pending will find the skb, on whichever CPU it runs. */
	if (work_pending(&listener->batch_done)) {
		if (skb_queue_len_lockless(&sk->sk_receive_queue) < SKIFF_TRAIN_PACKETS)
			return;
	} else if (skips) {
		WRITE_ONCE(listener->skips, skips - 1);
	} else if (ends_with_a_large_one(&sk->sk_receive_queue)) {
		queue_work(system_bh_wq, &listener->batch_done);
		return;
	}
	drain(listener->udp, sk);
}

/* Drop what no port is there to count. It shows as UdpNoPorts. */
void skiff_udp_refuse(struct net *net, struct sk_buff *skb)
{
	SNMP_INC_STATS(net->mib.udp_statistics, UDP_MIB_NOPORTS);
	kfree_skb_reason(skb, SKB_DROP_REASON_NO_SOCKET);
}

static int set_option(struct socket *sock, int level, int name, int value)
{
	if (level == SOL_SOCKET)
		return sock_setsockopt(sock, level, name, KERNEL_SOCKPTR(&value), sizeof(value));
	return sock->ops->setsockopt(sock, level, name, KERNEL_SOCKPTR(&value), sizeof(value));
}

static int configure(struct socket *sock, unsigned int cpu)
{
	bool ipv6 = sock->sk->sk_family == AF_INET6;
	int err;

	/* The queue holds one train's worth at a time, whatever that weighs. */
	sock_set_rcvbuf(sock->sk, SZ_16M);

	err = set_option(sock, SOL_UDP, UDP_GRO, 1);
	/* With net.core.busy_read, an empty queue would have drain() poll the NIC. */
	if (IS_ENABLED(CONFIG_NET_RX_BUSY_POLL))
		err = err ?: set_option(sock, SOL_SOCKET, SO_BUSY_POLL, 0);
	if (ipv6) {
		err = err ?: set_option(sock, SOL_IPV6, IPV6_V6ONLY, 1);
		err = err ?: set_option(sock, SOL_UDP, UDP_NO_CHECK6_RX, 1);
	}
	if (err || nr_cpu_ids == 1)
		return err;

	/* Multicast goes to every socket that wants it: let only one. */
	err = ipv6 ? set_option(sock, SOL_IPV6, IPV6_MULTICAST_ALL, !cpu) :
		     set_option(sock, SOL_IP, IP_MULTICAST_ALL, !cpu);
	err = err ?: set_option(sock, SOL_SOCKET, SO_REUSEPORT, cpu > 0);
	return err ?: set_option(sock, SOL_SOCKET, SO_INCOMING_CPU, cpu);
}

static int open_socket(struct skiff_udp *udp, int family, unsigned int cpu)
{
	struct sockaddr_in6 any6 = { .sin6_family = AF_INET6, .sin6_port = htons(udp->port) };
	struct sockaddr_in any4 = { .sin_family = AF_INET, .sin_port = htons(udp->port) };
	struct listener *listener = &udp->listeners[family][cpu];
	struct socket *sock;
	int err;

	err = sock_create_kern(udp->net, family == IPV6 ? AF_INET6 : AF_INET, SOCK_DGRAM,
			       IPPROTO_UDP, &sock);
	if (err)
		return err;

	listener->sock = sock;
	listener->udp = udp;
	INIT_WORK(&listener->batch_done, batch_done);
	sock->sk->sk_user_data = listener;
	sock->sk->sk_data_ready = data_ready;
	err = configure(sock, cpu);
	if (err)
		return err;

	if (family == IPV6)
		err = kernel_bind(sock, (void *)&any6, sizeof(any6));
	else
		err = kernel_bind(sock, (void *)&any4, sizeof(any4));
	if (err || nr_cpu_ids == 1)
		return err;

	/* The first socket binds alone, or it could join some program's group. */
	return set_option(sock, SOL_SOCKET, SO_REUSEPORT, 1);
}

static int open_family(struct skiff_udp *udp, int family)
{
	unsigned int cpu;
	int err = 0;

	for (cpu = 0; cpu < min_t(unsigned int, nr_cpu_ids, MAX_SOCKETS) && !err; cpu++)
		err = open_socket(udp, family, cpu);
	return err;
}

static void close_sockets(struct skiff_udp *udp)
{
	unsigned int family, cpu;

	for (family = 0; family < FAMILIES; family++) {
		for (cpu = 0; cpu < MAX_SOCKETS && udp->listeners[family][cpu].sock; cpu++) {
			disable_work_sync(&udp->listeners[family][cpu].batch_done);
			sock_release(udp->listeners[family][cpu].sock);
		}
	}

	/* Wait for data_ready(). */
	synchronize_net();
}

static void report_holder(struct net *net, u16 port)
{
	struct udp_hslot *slot = udp_hashslot(net->ipv4.udp_table, net, port);
	const void *tunnel;
	struct sock *sk;

	spin_lock_bh(&slot->lock);
	sk_for_each(sk, &slot->head) {
		if (!net_eq(sock_net(sk), net) || sk->sk_num != port)
			continue;
		tunnel = READ_ONCE(udp_sk(sk)->encap_rcv);
		if (tunnel)
			pr_err("UDP port %u is held by %ps\n", port, tunnel);
		else
			pr_err("UDP port %u is held by a program: ss -ulpn names it\n", port);
		break;
	}
	spin_unlock_bh(&slot->lock);
}

static struct skiff_udp *open_port(struct net *net, u16 port, skiff_udp_receive_t *receive)
{
	struct skiff_udp *udp = kzalloc(sizeof(*udp), GFP_KERNEL);
	int err;

	if (!udp)
		return ERR_PTR(-ENOMEM);

	udp->net = net;
	udp->port = port;
	udp->receive = receive;
	udp->users = 1;
	err = open_family(udp, IPV4) ?: open_family(udp, IPV6);
	/* A host without IPv6 makes do with IPv4. */
	if (err && err != -EAFNOSUPPORT) {
		close_sockets(udp);
		kfree(udp);
		if (err == -EADDRINUSE)
			report_holder(net, port);
		return ERR_PTR(err);
	}

	list_add(&udp->node, &skiff_udps);
	return udp;
}

/* The first user of a port in a namespace binds it, and the last releases it. */
struct skiff_udp *skiff_udp_get(struct net *net, u16 port, skiff_udp_receive_t *receive)
{
	struct skiff_udp *udp;

	guard(mutex)(&skiff_udp_lock);
	list_for_each_entry(udp, &skiff_udps, node) {
		if (net_eq(udp->net, net) && udp->port == port) {
			udp->users++;
			return udp;
		}
	}
	return open_port(net, port, receive);
}

void skiff_udp_put(struct skiff_udp *udp)
{
	guard(mutex)(&skiff_udp_lock);
	if (--udp->users)
		return;

	list_del(&udp->node);
	close_sockets(udp);
	kfree(udp);
}

/* No IPv6 flow may be used unless this is true. */
bool skiff_udp_has_ipv6(const struct skiff_udp *udp)
{
	return udp->listeners[IPV6][0].sock;
}
