// SPDX-License-Identifier: GPL-2.0
/*
 * Receiving on a UDP port.
 *
 * The stack splits a train up again before it reaches a tunnel socket's
 * encap_rcv. A plain socket with GRO on gets it whole, so we use those, and
 * empty each from sk_data_ready in the softirq that filled it. There is one
 * socket per CPU in a SO_REUSEPORT group, so that CPUs seldom share a queue.
 * They do for multicast and beyond MAX_SOCKETS, so udp_drain() lets in one at a time.
 *
 * A large datagram that comes alone is likely to have others behind it. It stays
 * in the queue until the stack is through with its batch, to be merged with them.
 *
 * Packets from an interface in a VRF match only sockets that are bound to that
 * VRF. So a namespace has one group of unbound sockets, which holds the port, and
 * one more for each VRF in which a user's interface is.
 *
 * GIDs come and go on one ordered workqueue for the whole machine, as fast as any
 * container changes its addresses. So their calls are lazy: they never wait for a
 * grace period, and a group's last user, or its failure to bind, lingers until
 * skiff_udp_flush(). That runs within LINGER, and as a link or a namespace goes.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/mutex.h>
#include <net/ip.h>
#include <net/ipv6.h>
#include <net/l3mdev.h>
#include <net/udp.h>

#include "link/link.h"
#include "link/packet/merge.h"
#include "link/packet/udp.h"

#define MAX_SOCKETS	64
#define LINGER		HZ

/* The smallest datagram that waits for others: a full packet at an MTU of 1500. */
#define MIN_WAITING	1024

enum { IPV4, IPV6, FAMILIES };

/* @drainers counts the CPUs that have entered udp_drain() since the first of them did. */
struct udp_listener {
	struct socket *sock;
	struct sock *sk;
	struct udp_group *group;
	struct work_struct batch_done;
	atomic_t drainers;
};

/* The sockets of one port in one namespace, bound to the VRF whose ifindex is @vrf, or to none. */
struct udp_group {
	struct list_head node;
	struct net *net;
	int vrf;
	u16 port;
	unsigned int users;
	skiff_udp_receive_t *receive;
	struct work_struct open_work;
	int open_error;
	struct udp_listener listeners[FAMILIES][MAX_SOCKETS];
};

/* One user. @in_vrf is NULL unless its interface is in a VRF. */
struct skiff_udp {
	struct list_head node;
	int ifindex;
	bool lingering;
	struct udp_group *unbound;
	struct udp_group *in_vrf;
};

/* Covers both lists, each group's users and each user's @in_vrf. Nests inside RTNL. */
static DEFINE_MUTEX(skiff_udp_lock);
static LIST_HEAD(skiff_udp_groups);
static LIST_HEAD(skiff_udp_users);

/* Held for all of skiff_udp_flush(), outside skiff_udp_lock. */
static DEFINE_MUTEX(skiff_udp_flush_lock);

static void udp_flush_work(struct work_struct *work)
{
	skiff_udp_flush();
}

static DECLARE_DELAYED_WORK(skiff_udp_flush_work, udp_flush_work);

static int udp_ingress_ifindex(struct sk_buff *skb)
{
	if (skb->protocol != htons(ETH_P_IP))
		return IP6CB(skb)->iif;
	/* A VRF puts its own index in skb_iif. */
	if (unlikely(ipv4_l3mdev_skb(IPCB(skb)->flags)))
		return PKTINFO_SKB_CB(skb)->ipi_ifindex;
	return skb->skb_iif;
}

static void udp_pass_up(const struct udp_group *group, struct sk_buff *skb)
{
	if (skb)
		group->receive(group->net, skb, skb->skb_iif);
}

static void udp_drain(struct udp_listener *listener, struct sock *sk)
{
	const struct udp_group *group = listener->group;
	struct skiff_merge train = {};
	struct sk_buff *skb;
	int err;

	/* A second CPU could pass a flow's next packet up while the first still holds this one. */
	if (unlikely(atomic_fetch_inc(&listener->drainers)))
		return;

	do {
		skb = skb_recv_udp(sk, MSG_DONTWAIT, &err);
		if (!skb)
			break;

		skb->dev = NULL;
		skb->skb_iif = udp_ingress_ifindex(skb);
		if (train.skb && skiff_merge_add(&train, skb))
			continue;
		udp_pass_up(group, train.skb);
		train = (struct skiff_merge) { .skb = skb, .last = skb };
	} while (!skb_queue_empty_lockless(&udp_sk(sk)->reader_queue));
	udp_pass_up(group, train.skb);

	/* Not a loop, which other CPUs could keep going for ever. */
	if (unlikely(atomic_xchg(&listener->drainers, 0) > 1))
		queue_work(system_bh_wq, &listener->batch_done);
}

static void udp_batch_done(struct work_struct *work)
{
	struct udp_listener *listener = container_of(work, struct udp_listener, batch_done);

	guard(rcu)();
	udp_drain(listener, listener->sk);
}

static bool udp_tail_is_large(struct sk_buff_head *queue)
{
	const struct sk_buff *skb;

	guard(spinlock)(&queue->lock);
	skb = skb_peek_tail(queue);
	return skb && skb->len >= MIN_WAITING && !skb_is_gso(skb);
}

/* Called once for each skb that is queued. */
static void udp_data_ready(struct sock *sk)
{
	struct udp_listener *listener = sk->sk_user_data;

	smp_mb(); /* Work that is still pending will find the skb, on whichever CPU it runs. */
	if (work_pending(&listener->batch_done)) {
		if (skb_queue_len_lockless(&sk->sk_receive_queue) < SKIFF_TRAIN_PACKETS)
			return;
	} else if (udp_tail_is_large(&sk->sk_receive_queue)) {
		queue_work(system_bh_wq, &listener->batch_done);
		return;
	}
	udp_drain(listener, sk);
}

/**
 * skiff_udp_refuse() - drop what no port is there to count, as UdpNoPorts
 * @net: the sockets' namespace
 * @skb: consumed
 *
 * Context: bottom halves off.
 */
void skiff_udp_refuse(struct net *net, struct sk_buff *skb)
{
	SNMP_INC_STATS(net->mib.udp_statistics, UDP_MIB_NOPORTS);
	kfree_skb_reason(skb, SKB_DROP_REASON_NO_SOCKET);
}

/**
 * skiff_udp_refuse_interface() - drop and count what skiff_nic_accepts() has refused
 * @port: the one that it was addressed to
 * @skb: as the sockets pass it on; consumed
 *
 * Context: bottom halves off.
 */
void skiff_udp_refuse_interface(struct skiff_port *port, struct sk_buff *skb)
{
	skiff_drop(port, SKIFF_RX_WRONG_INTERFACE,
		   skb->len ? DIV_ROUND_UP(skb->len, skiff_udp_stride(skb)) : 1);
	kfree_skb_reason(skb, SKB_DROP_REASON_IP_RPFILTER);
}

static int udp_set_option(struct socket *sock, int level, int name, int value)
{
	if (level == SOL_SOCKET)
		return sock_setsockopt(sock, level, name, KERNEL_SOCKPTR(&value), sizeof(value));
	return sock->ops->setsockopt(sock, level, name, KERNEL_SOCKPTR(&value), sizeof(value));
}

static int udp_configure(struct socket *sock, unsigned int cpu)
{
	bool ipv6 = sock->sk->sk_family == AF_INET6;
	int err;

	/* The queue holds one train's worth at a time, whatever that weighs. */
	sock_set_rcvbuf(sock->sk, SZ_16M);

	err = udp_set_option(sock, SOL_UDP, UDP_GRO, 1);
	/* With net.core.busy_read, an empty queue would have udp_drain() poll the NIC. */
	if (IS_ENABLED(CONFIG_NET_RX_BUSY_POLL))
		err = err ?: udp_set_option(sock, SOL_SOCKET, SO_BUSY_POLL, 0);
	if (ipv6) {
		err = err ?: udp_set_option(sock, SOL_IPV6, IPV6_V6ONLY, 1);
		err = err ?: udp_set_option(sock, SOL_UDP, UDP_NO_CHECK6_RX, 1);
	} else if (IS_ENABLED(CONFIG_NET_L3_MASTER_DEV)) {
		/* For udp_ingress_ifindex(). Unbound ones need it with udp_l3mdev_accept. */
		err = err ?: udp_set_option(sock, SOL_IP, IP_PKTINFO, 1);
	}
	if (err || nr_cpu_ids == 1)
		return err;

	/* Multicast goes to every socket that wants it: let only one. */
	err = ipv6 ? udp_set_option(sock, SOL_IPV6, IPV6_MULTICAST_ALL, !cpu) :
		     udp_set_option(sock, SOL_IP, IP_MULTICAST_ALL, !cpu);
	return err ?: udp_set_option(sock, SOL_SOCKET, SO_INCOMING_CPU, cpu);
}

static int udp_open_socket(struct udp_group *group, int family, unsigned int cpu)
{
	struct sockaddr_in6 any6 = { .sin6_family = AF_INET6, .sin6_port = htons(group->port) };
	struct sockaddr_in any4 = { .sin_family = AF_INET, .sin_port = htons(group->port) };
	struct udp_listener *listener = &group->listeners[family][cpu];
	struct socket *sock;
	int err;

	err = sock_create_kern(group->net, family == IPV6 ? AF_INET6 : AF_INET, SOCK_DGRAM,
			       IPPROTO_UDP, &sock);
	if (err)
		return err;

	listener->sock = sock;
	listener->sk = sock->sk;
	listener->group = group;
	INIT_WORK(&listener->batch_done, udp_batch_done);
	sock->sk->sk_user_data = listener;
	sock->sk->sk_data_ready = udp_data_ready;
	/* Swap and writeback wait for replies, which may come in skbs from the reserves. */
	sk_set_memalloc(sock->sk);
	err = udp_configure(sock, cpu) ?: sock_bindtoindex(sock->sk, group->vrf, true);
	/* A namespace's first socket binds alone, or it could join some program's group. */
	err = err ?: udp_set_option(sock, SOL_SOCKET, SO_REUSEPORT, cpu || group->vrf);
	if (err)
		return err;

	if (family == IPV6)
		err = kernel_bind(sock, (void *)&any6, sizeof(any6));
	else
		err = kernel_bind(sock, (void *)&any4, sizeof(any4));
	if (err || nr_cpu_ids == 1)
		return err;
	return udp_set_option(sock, SOL_SOCKET, SO_REUSEPORT, 1);
}

/*
 * A socket belongs for life to the cgroup of the task that creates it, whose BPF
 * programs filter what it receives. A worker is in the root cgroup.
 */
static void udp_open_work(struct work_struct *work)
{
	struct udp_group *group = container_of(work, struct udp_group, open_work);
	unsigned int sockets = min_t(unsigned int, nr_cpu_ids, MAX_SOCKETS);
	int err = 0;

	for (int family = IPV4; family <= (ipv6_mod_enabled() ? IPV6 : IPV4); family++)
		for (unsigned int cpu = 0; cpu < sockets && !err; cpu++)
			err = udp_open_socket(group, family, cpu);
	group->open_error = err;
}

/* This frees the port. udp_free_groups() does the rest. */
static void udp_close_sockets(struct udp_group *group)
{
	struct udp_listener *listener;
	unsigned int family, cpu;

	for (family = 0; family < FAMILIES; family++) {
		for (cpu = 0; cpu < MAX_SOCKETS && group->listeners[family][cpu].sock; cpu++) {
			listener = &group->listeners[family][cpu];
			disable_work_sync(&listener->batch_done);
			sock_hold(listener->sk);
			sock_release(listener->sock);
		}
	}
}

static void udp_free_groups(struct list_head *closed)
{
	struct udp_group *group, *next;
	struct udp_listener *listeners;
	unsigned int family, cpu;

	if (list_empty(closed))
		return;

	/* Wait for udp_data_ready(). Nor does sk_clear_memalloc() lock the receive path out. */
	synchronize_net();
	list_for_each_entry_safe(group, next, closed, node) {
		for (family = 0; family < FAMILIES; family++) {
			listeners = group->listeners[family];
			for (cpu = 0; cpu < MAX_SOCKETS && listeners[cpu].sk; cpu++) {
				sk_clear_memalloc(listeners[cpu].sk);
				sock_put(listeners[cpu].sk);
			}
		}
		kvfree(group);
	}
}

static void udp_report_holder(struct net *net, u16 port)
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

/* The first user of a group binds its sockets, and the last releases them. */
static struct udp_group *udp_group_get(struct net *net, int vrf, u16 port,
				       skiff_udp_receive_t *receive)
{
	struct udp_group *group;
	int err;

	lockdep_assert_held(&skiff_udp_lock);
	list_for_each_entry(group, &skiff_udp_groups, node) {
		if (net_eq(group->net, net) && group->vrf == vrf && group->port == port) {
			if (group->open_error)
				return ERR_PTR(group->open_error);
			group->users++;
			return group;
		}
	}

	group = kvzalloc(sizeof(*group), GFP_KERNEL);
	if (!group)
		return ERR_PTR(-ENOMEM);

	group->net = net;
	group->vrf = vrf;
	group->port = port;
	group->receive = receive;
	group->users = 1;
	INIT_WORK(&group->open_work, udp_open_work);
	queue_work(system_long_wq, &group->open_work);
	flush_work(&group->open_work);
	list_add(&group->node, &skiff_udp_groups);
	err = group->open_error;
	if (!err)
		return group;

	udp_close_sockets(group);
	if (err == -EADDRINUSE)
		udp_report_holder(net, port);
	queue_delayed_work(system_long_wq, &skiff_udp_flush_work, LINGER);
	return ERR_PTR(err);
}

static void udp_group_put(struct udp_group *group, struct list_head *closed)
{
	lockdep_assert_held(&skiff_udp_lock);
	if (!group || --group->users)
		return;

	udp_close_sockets(group);
	list_move(&group->node, closed);
}

/* The caller puts the group that @udp had before. */
static int udp_follow_vrf(struct skiff_udp *udp)
{
	const struct udp_group *unbound = udp->unbound;
	int vrf = l3mdev_master_ifindex_by_index(unbound->net, udp->ifindex);
	struct udp_group *group = NULL;

	if (vrf) {
		/* A lone socket has done without, as it makes each lookup dearer. */
		for (int family = IPV4; family < FAMILIES; family++)
			if (unbound->listeners[family]->sk)
				sock_set_reuseport(unbound->listeners[family]->sk);
		group = udp_group_get(unbound->net, vrf, unbound->port, unbound->receive);
	}
	udp->in_vrf = IS_ERR(group) ? NULL : group;
	return PTR_ERR_OR_ZERO(group);
}

static void udp_release(struct skiff_udp *udp, struct list_head *closed)
{
	list_del(&udp->node);
	udp_group_put(udp->in_vrf, closed);
	udp_group_put(udp->unbound, closed);
	kfree(udp);
}

static void udp_release_or_linger(struct skiff_udp *udp)
{
	lockdep_assert_held(&skiff_udp_lock);
	udp->lingering = (udp->in_vrf ?: udp->unbound)->users == 1;
	if (udp->lingering)
		queue_delayed_work(system_long_wq, &skiff_udp_flush_work, LINGER);
	else
		udp_release(udp, NULL);
}

/**
 * skiff_udp_flush() - close the sockets that linger, and forget the failures to bind
 *
 * A namespace must not go before this has followed its last lazy call.
 *
 * Context: sleeps.
 */
void skiff_udp_flush(void)
{
	struct udp_group *group, *next_group;
	struct skiff_udp *udp, *next_udp;
	LIST_HEAD(closed);

	guard(mutex)(&skiff_udp_flush_lock);
	mutex_lock(&skiff_udp_lock);
	list_for_each_entry_safe(udp, next_udp, &skiff_udp_users, node)
		if (udp->lingering)
			udp_release(udp, &closed);
	list_for_each_entry_safe(group, next_group, &skiff_udp_groups, node)
		if (group->open_error)
			list_move(&group->node, &closed);
	mutex_unlock(&skiff_udp_lock);
	udp_free_groups(&closed);
}

/**
 * skiff_udp_get_lazy() - skiff_udp_get(), except that a recent failure is not tried again
 * @net: the interface's namespace
 * @ifindex: the interface
 * @port: the UDP port
 * @receive: the same for all users of @port
 *
 * Context: sleeps; RTNL may be held.
 * Return: a handle, or an ERR_PTR().
 */
struct skiff_udp *skiff_udp_get_lazy(struct net *net, int ifindex, u16 port,
				     skiff_udp_receive_t *receive)
{
	struct skiff_udp *udp __free(kfree) = kzalloc(sizeof(*udp), GFP_KERNEL);
	int err;

	if (!udp)
		return ERR_PTR(-ENOMEM);

	guard(mutex)(&skiff_udp_lock);
	udp->ifindex = ifindex;
	udp->unbound = udp_group_get(net, 0, port, receive);
	if (IS_ERR(udp->unbound))
		return ERR_CAST(udp->unbound);

	list_add(&udp->node, &skiff_udp_users);
	err = udp_follow_vrf(udp);
	if (err) {
		udp_release_or_linger(no_free_ptr(udp));
		return ERR_PTR(err);
	}
	return_ptr(udp);
}

/**
 * skiff_udp_put_lazy() - skiff_udp_put(), except that the sockets may stay open for a second
 * @udp: the handle
 *
 * Context: sleeps; RTNL may be held.
 */
void skiff_udp_put_lazy(struct skiff_udp *udp)
{
	guard(mutex)(&skiff_udp_lock);
	udp_release_or_linger(udp);
}

/**
 * skiff_udp_get() - receive what comes to a UDP port through an interface
 * @net: the interface's namespace, which the caller keeps until skiff_udp_put()
 * @ifindex: the interface, which is followed into and out of VRFs
 * @port: the UDP port
 * @receive: the same for all users of @port. It gets the packets of other interfaces too.
 *
 * Context: sleeps; RTNL may be held.
 * Return: a handle, or an ERR_PTR().
 */
struct skiff_udp *skiff_udp_get(struct net *net, int ifindex, u16 port,
				skiff_udp_receive_t *receive)
{
	struct skiff_udp *udp;

	skiff_udp_flush();
	udp = skiff_udp_get_lazy(net, ifindex, port, receive);
	if (IS_ERR(udp))
		skiff_udp_flush();
	return udp;
}

/**
 * skiff_udp_put() - undo skiff_udp_get(), and close all sockets that have no user
 * @udp: the handle, which is freed
 *
 * Context: sleeps; RTNL may be held.
 */
void skiff_udp_put(struct skiff_udp *udp)
{
	skiff_udp_put_lazy(udp);
	skiff_udp_flush();
}

/**
 * skiff_udp_vrf_changed() - follow an interface that has joined or left a VRF
 * @ndev: any interface
 *
 * Context: sleeps, under RTNL.
 */
void skiff_udp_vrf_changed(struct net_device *ndev)
{
	struct udp_group *old;
	struct skiff_udp *udp;
	LIST_HEAD(closed);
	int err;

	mutex_lock(&skiff_udp_lock);
	list_for_each_entry(udp, &skiff_udp_users, node) {
		if (udp->ifindex != ndev->ifindex || !net_eq(udp->unbound->net, dev_net(ndev)))
			continue;
		old = udp->in_vrf;
		err = udp_follow_vrf(udp);
		udp_group_put(old, &closed);
		if (err)
			netdev_err(ndev, "skiff cannot open UDP port %u in this VRF: %pe\n",
				   udp->unbound->port, ERR_PTR(err));
	}
	mutex_unlock(&skiff_udp_lock);
	udp_free_groups(&closed);
}

/**
 * skiff_udp_has_ipv6() - may IPv6 flows be used?
 * @udp: the handle
 *
 * Context: any.
 * Return: true if IPv6 was enabled when the sockets were opened.
 */
bool skiff_udp_has_ipv6(const struct skiff_udp *udp)
{
	return udp->unbound->listeners[IPV6][0].sock;
}

void skiff_udp_exit(void)
{
	cancel_delayed_work_sync(&skiff_udp_flush_work);
}
