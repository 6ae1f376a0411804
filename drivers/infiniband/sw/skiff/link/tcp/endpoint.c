// SPDX-License-Identifier: GPL-2.0
/*
 * What a skiff_tcp port has for each of its GIDs: a listening socket, and lanes.
 *
 * endpoint_manage() is the site's manager. It never waits for the network, and one run sees
 * to all that has happened since the last. So only the table of lanes needs a lock.
 *
 * A connection that we accept proves little. Any program on the peer's host can open one, and
 * tlshd checks no client's name. Yet it will be sent all that is meant for that address. So a
 * visitor that wants a lane is called back: we connect to its address, which TLS does check,
 * and ask the port there whether the visitor's nonce is its own. Only a yes lets it in.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/jhash.h>
#include <linux/sched/mm.h>
#include <net/l3mdev.h>

#include "base/compat.h"
#include "link/packet/skb.h"
#include "link/roce/roce.h"
#include "link/tcp/endpoint.h"

/* For each GID. A container's get a sixteenth of the first two. */
#define MAX_LANES		4096
#define MAX_VISITORS		256
#define MAX_VISITORS_OF_PEER	16
#define CONTAINER_SHARE		16

#define ACCEPT_BUDGET		64

/**
 * struct endpoint_visitor - an accepted connection that has no lane
 * @node: in its endpoint's list, oldest first
 * @conn: NULL once a lane has it
 * @accepted_at: when it came
 * @greeting: zeroed until that has come
 * @call: our call back
 */
struct endpoint_visitor {
	struct list_head node;
	struct skiff_conn *conn;
	ktime_t accepted_at;
	struct skiff_greeting greeting;
	struct skiff_call call;
};

/**
 * struct skiff_endpoint - the sockets of one GID
 * @site: what its connections share
 * @timer: wakes the manager
 * @ndev: the GID's interface
 * @share: what its limits are divided by
 * @listener: the socket; NULL or an ERR_PTR() if there is none
 * @visitors: the manager's, as are the next two
 * @visitor_count: their number
 * @lanes: those that the manager has seen
 * @lock: covers changes to @table, and the fields from there to @dead
 * @table: all lanes; read under RCU
 * @new_lanes: those that are not yet in @lanes
 * @lane_count: how many there are in all
 * @dead: no more are made
 * @seed: of the hash, as peers choose the addresses
 * @node: in the list of all
 * @rcu: for freeing it
 */
struct skiff_endpoint {
	struct skiff_site site;
	struct timer_list timer;
	struct net_device *ndev;
	unsigned int share;
	struct socket *listener;
	struct list_head visitors;
	unsigned int visitor_count;
	struct list_head lanes;

	spinlock_t lock; /* BH-safe */
	DECLARE_HASHTABLE(table, 7);
	struct list_head new_lanes;
	unsigned int lane_count;
	bool dead;

	u32 seed;
	struct list_head node;
	struct rcu_head rcu;
};

/* Covers the list. Nests inside RTNL and the GID tables' lock. */
static DEFINE_MUTEX(skiff_endpoints_lock);
static LIST_HEAD(skiff_endpoints);

static u32 endpoint_hash(const struct skiff_endpoint *endpoint, const struct skiff_lane_key *key)
{
	return __ipv6_addr_jhash(&key->dest, endpoint->seed + key->index + (key->tos << 8));
}

/**
 * skiff_endpoint_find_lane() - look a lane up
 * @endpoint: which may have been closed
 * @key: the lane's
 *
 * Context: under RCU.
 * Return: the lane, or NULL.
 */
struct skiff_lane *skiff_endpoint_find_lane(struct skiff_endpoint *endpoint,
					    const struct skiff_lane_key *key)
{
	struct skiff_lane *lane;

	hash_for_each_possible_rcu(endpoint->table, lane, node, endpoint_hash(endpoint, key))
		if (ipv6_addr_equal(&lane->key.dest, &key->dest) && lane->key.index == key->index &&
		    lane->key.tos == key->tos)
			return lane;
	return NULL;
}

/**
 * skiff_endpoint_get_lane() - find or make a lane
 * @endpoint: which may have been closed
 * @key: the lane's
 * @gfp: atomic
 * @reserve: it is for the kernel or for a proven peer, who may have the last quarter of the lanes
 *
 * Context: under RCU.
 * Return: the lane; NULL past the limit, or for want of memory.
 */
struct skiff_lane *skiff_endpoint_get_lane(struct skiff_endpoint *endpoint,
					   const struct skiff_lane_key *key, gfp_t gfp,
					   bool reserve)
{
	struct skiff_lane *lane = skiff_endpoint_find_lane(endpoint, key);

	if (likely(lane))
		return lane;

	guard(spinlock_bh)(&endpoint->lock);
	lane = skiff_endpoint_find_lane(endpoint, key);
	if (lane || endpoint->dead ||
	    endpoint->lane_count >= MAX_LANES / endpoint->share / 4 * (reserve ? 4 : 3))
		return lane;

	lane = skiff_lane_create(&endpoint->site, key, gfp);
	if (lane) {
		hash_add_rcu(endpoint->table, &lane->node, endpoint_hash(endpoint, key));
		list_add_tail(&lane->sibling, &endpoint->new_lanes);
		endpoint->lane_count++;
	}
	return lane;
}

static void endpoint_remove_lane(struct skiff_endpoint *endpoint, struct skiff_lane *lane)
{
	scoped_guard(spinlock_bh, &endpoint->lock) {
		hash_del_rcu(&lane->node);
		endpoint->lane_count--;
	}
	list_del(&lane->sibling);
	skiff_lane_destroy(lane);
}

/* Returns true if lanes are scarce. */
static bool endpoint_gather_lanes(struct skiff_endpoint *endpoint)
{
	guard(spinlock_bh)(&endpoint->lock);
	list_splice_tail_init(&endpoint->new_lanes, &endpoint->lanes);
	return endpoint->lane_count > MAX_LANES / endpoint->share / 2;
}

static void endpoint_dismiss(struct skiff_endpoint *endpoint, struct endpoint_visitor *visitor)
{
	skiff_call_end(&visitor->call);
	skiff_conn_close(visitor->conn);
	list_del(&visitor->node);
	endpoint->visitor_count--;
	kfree(visitor);
}

static bool endpoint_admits(struct skiff_endpoint *endpoint, const struct skiff_conn *conn)
{
	struct skiff_site *site = &endpoint->site;
	struct endpoint_visitor *visitor, *oldest = NULL;
	unsigned int of_peer = 0;

	scoped_guard(rcu) {
		if (!skiff_nic_accepts(endpoint->ndev, &site->address.source,
				       skiff_conn_ingress(conn))) {
			skiff_drop(site->port, SKIFF_RX_WRONG_INTERFACE, 1);
			return false;
		}
	}

	/* An honest peer is through in a moment, so it is the oldest visitor that makes room. */
	list_for_each_entry(visitor, &endpoint->visitors, node)
		if (ipv6_addr_equal(skiff_conn_peer(visitor->conn), skiff_conn_peer(conn)) &&
		    !of_peer++)
			oldest = visitor;
	if (of_peer < MAX_VISITORS_OF_PEER) {
		if (endpoint->visitor_count < MAX_VISITORS / endpoint->share)
			return true;
		oldest = list_first_entry(&endpoint->visitors, struct endpoint_visitor, node);
	}
	skiff_count(site->port, SKIFF_TCP_REFUSALS);
	endpoint_dismiss(endpoint, oldest);
	return true;
}

/* Returns false if more connections may be waiting. */
static bool endpoint_accept(struct skiff_endpoint *endpoint)
{
	for (int budget = ACCEPT_BUDGET; budget; budget--) {
		struct skiff_conn *conn = skiff_conn_accept(&endpoint->site, endpoint->listener);
		struct endpoint_visitor *visitor = NULL;

		if (IS_ERR(conn))
			return PTR_ERR(conn) == -EAGAIN;

		if (endpoint_admits(endpoint, conn))
			visitor = kzalloc(sizeof(*visitor), GFP_KERNEL);
		if (!visitor) {
			skiff_conn_close(conn);
			continue;
		}
		visitor->conn = conn;
		visitor->accepted_at = ktime_get();
		list_add_tail(&visitor->node, &endpoint->visitors);
		endpoint->visitor_count++;
	}
	return false;
}

static struct skiff_lane_key endpoint_key_of(const struct skiff_greeting *greeting)
{
	return (struct skiff_lane_key) { greeting->source, greeting->lane, greeting->tos };
}

/* Only the manager removes lanes, so it may keep one that it has found. */
static int endpoint_answer(struct skiff_endpoint *endpoint, struct endpoint_visitor *visitor)
{
	struct skiff_lane_key key = endpoint_key_of(&visitor->greeting);
	struct skiff_lane *lane;

	scoped_guard(rcu)
		lane = skiff_endpoint_find_lane(endpoint, &key);
	if (!lane || !skiff_lane_has_called(lane, &visitor->greeting))
		return -EPERM;
	return skiff_greeting_answer(&endpoint->site, visitor->conn, &visitor->greeting);
}

static int endpoint_call_back(struct skiff_endpoint *endpoint, struct endpoint_visitor *visitor)
{
	struct skiff_greeting question = visitor->greeting;

	question.type = SKIFF_GREETING_ASK;
	return skiff_call_begin(&visitor->call, &endpoint->site, &question.source, &question);
}

static void endpoint_let_in(struct skiff_endpoint *endpoint, struct endpoint_visitor *visitor)
{
	struct skiff_lane_key key = endpoint_key_of(&visitor->greeting);
	struct skiff_site *site = &endpoint->site;
	struct skiff_lane *lane;

	/* The far end of a connection to ourselves has a lane of its own, which sends nothing. */
	if (ipv6_addr_equal(&key.dest, &site->address.source))
		key.index += SKIFF_LANES;
	scoped_guard(rcu)
		lane = skiff_endpoint_get_lane(endpoint, &key, SKIFF_GFP, true);
	if (!lane)
		return skiff_count(site->port, SKIFF_TCP_REFUSALS);
	if (skiff_lane_prefers_own(lane, visitor->accepted_at) ||
	    skiff_greeting_answer(site, visitor->conn, &visitor->greeting))
		return;

	skiff_lane_adopt(lane, visitor->conn);
	visitor->conn = NULL;
}

/* Returns false when the visit is over. One who has had an answer to a question hangs up. */
static bool endpoint_host(struct skiff_endpoint *endpoint, struct endpoint_visitor *visitor)
{
	struct skiff_site *site = &endpoint->site;
	struct skiff_greeting greeting;
	int err;

	if (ktime_to_ns(ktime_sub(ktime_get(), visitor->accepted_at)) >
	    jiffies_to_nsecs(SKIFF_GREETING_TIMEOUT)) {
		skiff_count(site->port, SKIFF_TCP_REFUSALS);
		return false;
	}

	if (visitor->greeting.type) {
		err = skiff_conn_poll(visitor->conn);
	} else {
		err = skiff_greeting_read(site, visitor->conn, &greeting);
		if (err)
			return err == -EAGAIN;

		visitor->greeting = greeting;
		if (greeting.type == SKIFF_GREETING_OPEN)
			err = endpoint_call_back(endpoint, visitor);
		else
			err = greeting.type == SKIFF_GREETING_ASK ?
			      endpoint_answer(endpoint, visitor) : -EPROTO;
	}
	if (err || !skiff_call_is_under_way(&visitor->call))
		return !err;

	err = skiff_call_poll(&visitor->call, site);
	if (!err)
		endpoint_let_in(endpoint, visitor);
	else if (err != -EAGAIN)
		skiff_count(site->port, SKIFF_TCP_UNPROVEN);
	return err == -EAGAIN;
}

static void endpoint_close_listener(struct skiff_endpoint *endpoint)
{
	if (!IS_ERR_OR_NULL(endpoint->listener))
		skiff_site_unlisten(endpoint->listener);
	endpoint->listener = NULL;
}

static void endpoint_close_sockets(struct skiff_endpoint *endpoint)
{
	struct endpoint_visitor *visitor, *next;
	struct skiff_lane *lane;

	endpoint_close_listener(endpoint);
	list_for_each_entry_safe(visitor, next, &endpoint->visitors, node)
		endpoint_dismiss(endpoint, visitor);
	endpoint_gather_lanes(endpoint);
	list_for_each_entry(lane, &endpoint->lanes, sibling)
		skiff_lane_reset(lane);
}

/* No socket outlasts a change of the VRF, or of whether TLS is on. */
static void endpoint_follow_settings(struct skiff_endpoint *endpoint)
{
	struct skiff_site *site = &endpoint->site;
	bool tls = READ_ONCE(site->port->tls);
	int vrf = l3mdev_master_ifindex(endpoint->ndev);

	if (tls != site->tls || vrf != site->vrf)
		endpoint_close_sockets(endpoint);
	site->tls = tls;
	site->vrf = vrf;
	/* An administrator can abort any socket. */
	if (!IS_ERR_OR_NULL(endpoint->listener) &&
	    inet_sk_state_load(endpoint->listener->sk) != TCP_LISTEN)
		endpoint_close_listener(endpoint);
	if (IS_ERR_OR_NULL(endpoint->listener))
		endpoint->listener = skiff_site_listen(site);
}

static void endpoint_manage(struct work_struct *work)
{
	struct skiff_endpoint *endpoint = container_of(work, typeof(*endpoint), site.manager);
	unsigned int flags = memalloc_noio_save();
	struct endpoint_visitor *visitor, *next_visitor;
	unsigned long wait = MAX_JIFFY_OFFSET;
	struct skiff_lane *lane, *next_lane;
	bool crowded;

	endpoint_follow_settings(endpoint);
	if (!IS_ERR(endpoint->listener) && !endpoint_accept(endpoint))
		wait = 1;
	else if (IS_ERR(endpoint->listener) && PTR_ERR(endpoint->listener) != -EAFNOSUPPORT)
		wait = HZ;

	list_for_each_entry_safe(visitor, next_visitor, &endpoint->visitors, node)
		if (!endpoint_host(endpoint, visitor))
			endpoint_dismiss(endpoint, visitor);
	if (endpoint->visitor_count)
		wait = min(wait, HZ);

	crowded = endpoint_gather_lanes(endpoint);
	list_for_each_entry_safe(lane, next_lane, &endpoint->lanes, sibling) {
		if (!skiff_lane_manage(lane, crowded, &wait))
			endpoint_remove_lane(endpoint, lane);
		cond_resched();
	}

	if (wait != MAX_JIFFY_OFFSET)
		mod_timer(&endpoint->timer, jiffies + wait);
	memalloc_noio_restore(flags);
}

static void endpoint_timer(struct timer_list *timer)
{
	skiff_site_wake(&container_of(timer, struct skiff_endpoint, timer)->site);
}

static void endpoint_run_manager(struct skiff_endpoint *endpoint)
{
	skiff_site_wake(&endpoint->site);
	flush_work(&endpoint->site.manager);
}

/**
 * skiff_endpoints_review() - have all endpoints follow their VRFs and their ports' settings
 *
 * Context: sleeps; RTNL may be held. On return, no socket is left that does not.
 */
void skiff_endpoints_review(void)
{
	struct skiff_endpoint *endpoint;

	guard(mutex)(&skiff_endpoints_lock);
	list_for_each_entry(endpoint, &skiff_endpoints, node)
		endpoint_run_manager(endpoint);
}

static void endpoint_close(void *sockets)
{
	struct skiff_endpoint *endpoint = sockets;
	struct skiff_lane *lane, *next;
	unsigned int flags;

	scoped_guard(mutex, &skiff_endpoints_lock)
		list_del(&endpoint->node);
	scoped_guard(spinlock_bh, &endpoint->lock)
		endpoint->dead = true;
	disable_work_sync(&endpoint->site.manager);
	timer_shutdown_sync(&endpoint->timer);

	flags = memalloc_noio_save();
	endpoint_close_sockets(endpoint);
	list_for_each_entry_safe(lane, next, &endpoint->lanes, sibling)
		endpoint_remove_lane(endpoint, lane);
	memalloc_noio_restore(flags);
	kfree_rcu(endpoint, rcu);
}

/* The core gives a port a default GID even if IPv6 is off. */
static void *endpoint_open(const struct skiff_gid *gid)
{
	struct skiff_endpoint *endpoint = kzalloc(sizeof(*endpoint), GFP_KERNEL);
	const struct skiff_roce *roce = gid->port->link;
	int err;

	if (!endpoint)
		return ERR_PTR(-ENOMEM);

	endpoint->site.port = gid->port;
	endpoint->site.net = gid->net;
	endpoint->site.address = (struct skiff_address) {
		.source = gid->address,
		.netns = gid->netns,
		.ifindex = gid->ifindex,
		.global = true,
	};
	INIT_WORK(&endpoint->site.manager, endpoint_manage);
	timer_setup(&endpoint->timer, endpoint_timer, 0);
	endpoint->ndev = gid->ndev;
	endpoint->share = net_eq(gid->net, roce->nic.net) ? 1 : CONTAINER_SHARE;
	INIT_LIST_HEAD(&endpoint->visitors);
	INIT_LIST_HEAD(&endpoint->lanes);
	spin_lock_init(&endpoint->lock);
	INIT_LIST_HEAD(&endpoint->new_lanes);
	endpoint->seed = get_random_u32();
	scoped_guard(mutex, &skiff_endpoints_lock)
		list_add(&endpoint->node, &skiff_endpoints);

	endpoint_run_manager(endpoint);
	/* The manager may be trying again already. Either result will do. */
	err = PTR_ERR_OR_ZERO(data_race(endpoint->listener));
	if (!err || err == -EAFNOSUPPORT)
		return endpoint;

	if (err == -EADDRINUSE)
		pr_err_ratelimited("TCP port %u of %pI6c is held by a program: ss -tlpn names it\n",
				   SKIFF_TCP_PORT, &gid->address);
	endpoint_close(endpoint);
	return ERR_PTR(err);
}

const struct skiff_gid_ops skiff_endpoint_gid_ops = {
	.open = endpoint_open,
	.close = endpoint_close,
};
