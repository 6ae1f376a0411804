// SPDX-License-Identifier: GPL-2.0
/*
 * A lane: the trains for one destination, and the connection that they take.
 *
 * A lane that has trains and no connection calls its peer, again and again if it must. Trains
 * count against their txq until the socket has taken them, so a slow or stalled peer holds up
 * its own senders and no others.
 *
 * A connection that breaks takes its unacknowledged bytes with it, and the rest of the train
 * that it had begun. Nothing here sends those again: RC does, when skiff_lane_fate() lets it
 * probe. Trains that are still queued wait for the next connection.
 */
#include <crypto/utils.h>
#include <linux/random.h>
#include <net/inet_dscp.h>

#include "base/compat.h"
#include "link/tcp/lane.h"

#define MIN_BACKOFF		(HZ / 50)
#define MAX_BACKOFF		HZ

/* Long enough for every QP to ask for its fate. */
#define BROKEN_MEMORY		(2 * HZ)

/* A lane that has not had to call for this long no longer presumes that its peer is gone. */
#define FAILURE_MEMORY		SKIFF_STREAM_PATIENCE

/* Half of what errors and resets wait for an MR's pages. */
#define RECALL_GRACE		(SKIFF_ZEROCOPY_PATIENCE / 2)

/* For how long a lane is kept that has no connection; or, if lanes are scarce, one that is idle. */
#define UNUSED_LIFE		(60 * HZ)
#define CROWDED_LIFE		SKIFF_STREAM_PATIENCE

/* No txq bounds ACKs and NAKs. */
#define MAX_UNCHARGED_TRAINS	4096

/* What waits for a peer that has long been gone, in case it is back. */
#define MAX_DOWN_BYTES		SZ_16K

/**
 * skiff_greeting_read() - read and check the greeting on a connection
 * @site: its near end
 * @conn: not started
 * @greeting: the result
 *
 * Context: the site's manager.
 * Return: 0, -EAGAIN if it has yet to come, or why the connection has to be closed.
 */
int skiff_greeting_read(struct skiff_site *site, struct skiff_conn *conn,
			struct skiff_greeting *greeting)
{
	int err = skiff_conn_poll(conn) ?: skiff_conn_read(conn, greeting, sizeof(*greeting));

	if (err)
		return err;

	/* TLS protects the greeting and not the IP header, so an answer must be for the former. */
	if (greeting->magic == cpu_to_be32(SKIFF_GREETING_MAGIC) &&
	    greeting->version == SKIFF_GREETING_VERSION && greeting->type >= SKIFF_GREETING_OPEN &&
	    greeting->type <= SKIFF_GREETING_YES && greeting->lane < SKIFF_LANES &&
	    !(greeting->tos & ~INET_DSCP_MASK) &&
	    ipv6_addr_equal(&greeting->source, skiff_conn_peer(conn)))
		return 0;

	skiff_count(site->port, SKIFF_TCP_BAD_GREETINGS);
	return -EPROTO;
}

/**
 * skiff_greeting_answer() - say yes to a greeting
 * @site: the connection's near end
 * @conn: on which it came
 * @greeting: what came
 *
 * Context: the site's manager.
 * Return: 0 or a negative errno.
 */
int skiff_greeting_answer(struct skiff_site *site, struct skiff_conn *conn,
			  const struct skiff_greeting *greeting)
{
	struct skiff_greeting yes = *greeting;

	yes.type = SKIFF_GREETING_YES;
	yes.source = site->address.source;
	return skiff_conn_write(conn, &yes, sizeof(yes));
}

/**
 * skiff_call_begin() - open a connection, to send a greeting on it
 * @call: not under way
 * @site: its near end
 * @dest: its far end
 * @greeting: whose type, lane, TOS and nonce are sent
 *
 * Context: the site's manager.
 * Return: 0 or a negative errno.
 */
int skiff_call_begin(struct skiff_call *call, struct skiff_site *site, const struct in6_addr *dest,
		     const struct skiff_greeting *greeting)
{
	struct skiff_conn *conn = skiff_conn_connect(site, dest, greeting->tos);

	if (IS_ERR(conn))
		return PTR_ERR(conn);

	*call = (struct skiff_call) { conn, *greeting, false, jiffies + SKIFF_GREETING_TIMEOUT };
	call->greeting.magic = cpu_to_be32(SKIFF_GREETING_MAGIC);
	call->greeting.version = SKIFF_GREETING_VERSION;
	call->greeting.source = site->address.source;
	return 0;
}

/**
 * skiff_call_poll() - take a call as far as it can go now
 * @call: under way
 * @site: its near end
 *
 * Context: the site's manager.
 * Return: 0 once the peer has said yes, -EAGAIN until then, or why the call has failed.
 */
int skiff_call_poll(struct skiff_call *call, struct skiff_site *site)
{
	struct skiff_greeting answer;
	int err = 0;

	if (!call->sent) {
		err = skiff_conn_poll(call->conn) ?:
		      skiff_conn_write(call->conn, &call->greeting, sizeof(call->greeting));
		call->sent = !err;
	}
	err = err ?: skiff_greeting_read(site, call->conn, &answer);
	if (err == -EAGAIN && time_after(jiffies, call->deadline))
		return -ETIMEDOUT;
	if (err)
		return err;
	return answer.type == SKIFF_GREETING_YES &&
	       !memcmp(answer.nonce, call->greeting.nonce, sizeof(answer.nonce)) ? 0 : -EPROTO;
}

/* Hang up, if a call is under way. */
void skiff_call_end(struct skiff_call *call)
{
	skiff_conn_close(call->conn);
	call->conn = NULL;
}

/**
 * skiff_lane_create() - make a lane, which has no connection yet
 * @site: its near end
 * @key: the rest of its identity
 * @gfp: atomic
 *
 * Return: the lane, or NULL.
 */
struct skiff_lane *skiff_lane_create(struct skiff_site *site, const struct skiff_lane_key *key,
				     gfp_t gfp)
{
	struct skiff_lane *lane = kzalloc(sizeof(*lane), gfp);

	if (!lane)
		return NULL;

	lane->key = *key;
	lane->site = site;
	skb_queue_head_init(&lane->queue.trains);
	lane->moved_at = jiffies;
	lane->broken_at = jiffies - 2 * BROKEN_MEMORY;
	lane->call_at = jiffies;
	return lane;
}

/*
 * Nobody waits for a lane that is down, so that time-outs run. Nor does a sender of datagrams,
 * which has other destinations, wait for one whose peer does not answer.
 */
static bool lane_refuses(const struct skiff_lane *lane, const struct skiff_tx_desc *train)
{
	if (lane->down)
		return lane->queued - lane->queue.taken >= MAX_DOWN_BYTES;
	if (!train->txq)
		return skb_queue_len(&lane->queue.trains) >= MAX_UNCHARGED_TRAINS;
	return train->datagram && lane->failing && skiff_txq_would_fill(train->txq, train->skb);
}

/**
 * skiff_lane_send() - send a train as soon as there is a connection with room, or drop and count it
 * @lane: which may have been destroyed
 * @train: whose skb is consumed
 *
 * Return: where in the lane's stream it ends; 0 if it was dropped.
 */
u64 skiff_lane_send(struct skiff_lane *lane, const struct skiff_tx_desc *train)
{
	struct sk_buff *skb = train->skb;
	struct skiff_conn *conn;
	bool first;
	u64 offset;

	spin_lock(&lane->queue.trains.lock);
	if (unlikely(lane->failing) && jiffies - lane->failed_at > FAILURE_MEMORY &&
	    skb_queue_empty(&lane->queue.trains)) {
		lane->failing = false;
		lane->down = false;
	}
	if (unlikely(lane->dead || lane_refuses(lane, train))) {
		lane->broken_at = jiffies;
		spin_unlock(&lane->queue.trains.lock);
		skiff_drop(lane->site->port, SKIFF_TX_DROPPED, train->packets);
		kfree_skb_reason(skb, SKB_DROP_REASON_QDISC_DROP);
		return 0;
	}

	conn = rcu_dereference(lane->queue.conn);
	if (train->txq && conn)
		skiff_txq_dictate(train->txq, skiff_conn_burst(conn));
	if (train->txq && likely(!lane->down))
		skiff_txq_charge(train->txq, skb);
	*(u16 *)skb->cb = train->packets;
	if (lane->delivered == lane->queued)
		lane->moved_at = jiffies;
	lane->queued += skb->len;
	offset = lane->queued;
	first = skb_queue_empty(&lane->queue.trains);
	__skb_queue_tail(&lane->queue.trains, skb);
	spin_unlock(&lane->queue.trains.lock);

	/* Behind other trains, it is sent by whoever sends those. */
	if (first && likely(conn))
		skiff_conn_push(conn);
	else if (first)
		skiff_site_wake(lane->site);
	return offset;
}

/* How far the stream has arrived, or was lost. The send lock nests outside the queue's. */
static u64 lane_delivered(struct skiff_lane *lane)
{
	struct skiff_conn *conn = rcu_dereference(lane->queue.conn);
	u64 delivered;

	/* In this order, a race can only make it too little, but for a moment. */
	scoped_guard(spinlock, &lane->queue.trains.lock)
		delivered = lane->queue.taken;
	if (conn)
		delivered -= min_t(u64, delivered, skiff_conn_unacked(conn));

	guard(spinlock)(&lane->queue.trains.lock);
	if (delivered > lane->delivered) {
		lane->delivered = delivered;
		lane->moved_at = jiffies;
	}
	return lane->delivered;
}

/**
 * skiff_lane_fate() - what has become of a stream's bytes
 * @lane: which may have been destroyed
 * @offset: where they end
 *
 * Return: their fate.
 */
enum skiff_fate skiff_lane_fate(struct skiff_lane *lane, u64 offset)
{
	u64 delivered = lane_delivered(lane);

	guard(spinlock)(&lane->queue.trains.lock);
	if (lane->down || !offset || offset > lane->queued ||
	    jiffies - lane->broken_at < BROKEN_MEMORY)
		return SKIFF_MAYBE_LOST;
	if (offset <= delivered)
		return SKIFF_DELIVERED;
	return jiffies - lane->moved_at < SKIFF_STREAM_PATIENCE ? SKIFF_IN_TRANSIT :
								  SKIFF_MAYBE_LOST;
}

/**
 * skiff_lane_recall() - have the lane reset unless some of its stream arrives soon
 * @lane: which may have been destroyed
 * @offset: where that ends; 0 if it is not known
 */
void skiff_lane_recall(struct skiff_lane *lane, u64 offset)
{
	struct skiff_recall *recall;

	guard(spinlock)(&lane->queue.trains.lock);
	recall = &lane->recalls[!!lane->recalls[0].offset];
	if (!recall->offset)
		recall->deadline = jiffies + RECALL_GRACE;
	recall->offset = max(recall->offset, min_not_zero(offset, lane->queued));
	skiff_site_wake(lane->site);
}

/* Drop and count the trains that wait. */
static void lane_purge(struct skiff_lane *lane, enum skiff_counter reason)
{
	struct sk_buff_head trains;
	struct sk_buff *skb;

	__skb_queue_head_init(&trains);
	scoped_guard(spinlock_bh, &lane->queue.trains.lock) {
		skb_queue_splice_init(&lane->queue.trains, &trains);
		lane->queue.taken = lane->queued;
		lane->broken_at = jiffies;
	}
	while ((skb = __skb_dequeue(&trains))) {
		skiff_drop(lane->site->port, reason, *(u16 *)skb->cb);
		kfree_skb_reason(skb, SKB_DROP_REASON_QUEUE_PURGE);
	}
}

static struct skiff_conn *lane_conn(const struct skiff_lane *lane)
{
	return rcu_dereference_protected(lane->queue.conn, true);
}

/**
 * skiff_lane_reset() - end a lane's call and its connection
 * @lane: the lane
 *
 * Context: the site's manager.
 */
void skiff_lane_reset(struct skiff_lane *lane)
{
	struct skiff_conn *conn = lane_conn(lane);

	skiff_call_end(&lane->call);
	if (!conn)
		return;

	scoped_guard(spinlock_bh, &lane->queue.trains.lock) {
		RCU_INIT_POINTER(lane->queue.conn, NULL);
		lane->broken_at = jiffies;
		lane->moved_at = jiffies;
	}
	skiff_conn_close(conn);
	skiff_count(lane->site->port, SKIFF_TCP_RESETS);
}

/**
 * skiff_lane_adopt() - give a lane a connection, after silencing any that it has
 * @lane: the lane
 * @conn: which has exchanged its greetings
 *
 * Context: the site's manager.
 */
void skiff_lane_adopt(struct skiff_lane *lane, struct skiff_conn *conn)
{
	skiff_lane_reset(lane);
	skiff_count(lane->site->port, SKIFF_TCP_CONNECTIONS);
	skiff_conn_start(conn, &lane->queue, lane->key.tos);
	lane->backoff = 0;

	local_bh_disable();
	scoped_guard(spinlock, &lane->queue.trains.lock) {
		rcu_assign_pointer(lane->queue.conn, conn);
		lane->failing = false;
		lane->down = false;
	}
	skiff_conn_push(conn);
	local_bh_enable();
}

/* Is the question about the call that the lane is making? */
bool skiff_lane_has_called(const struct skiff_lane *lane, const struct skiff_greeting *question)
{
	return lane->call.conn && !crypto_memneq(lane->call.greeting.nonce, question->nonce,
						 sizeof(question->nonce));
}

/**
 * skiff_lane_prefers_own() - have both ends called at once, and does ours win?
 * @lane: the lane
 * @accepted_at: when the peer's call came
 *
 * Context: the site's manager.
 * Return: true if so. The lower address wins.
 */
bool skiff_lane_prefers_own(const struct skiff_lane *lane, ktime_t accepted_at)
{
	if (lane_conn(lane))
		return ktime_before(accepted_at, lane->called_at);
	return lane->call.conn && ipv6_addr_cmp(&lane->site->address.source, &lane->key.dest) < 0;
}

static void lane_call_failed(struct skiff_lane *lane)
{
	bool down;

	skiff_call_end(&lane->call);
	skiff_count(lane->site->port, SKIFF_TCP_CONNECT_ERRORS);
	lane->backoff = clamp_t(unsigned long, 2 * lane->backoff, MIN_BACKOFF, MAX_BACKOFF);
	lane->call_at = jiffies + lane->backoff;

	scoped_guard(spinlock_bh, &lane->queue.trains.lock) {
		lane->failing = true;
		lane->failed_at = jiffies;
		down = jiffies - lane->moved_at >= SKIFF_STREAM_PATIENCE;
		lane->down |= down;
	}
	if (down)
		lane_purge(lane, SKIFF_TX_NO_ROUTE);
}

static void lane_call(struct skiff_lane *lane)
{
	struct skiff_greeting open = {
		.type = SKIFF_GREETING_OPEN,
		.lane = lane->key.index,
		.tos = lane->key.tos,
	};
	struct skiff_conn *conn;
	int err = 0;

	if (!lane->call.conn) {
		if (skb_queue_empty_lockless(&lane->queue.trains) ||
		    time_before(jiffies, lane->call_at))
			return;
		get_random_bytes(open.nonce, sizeof(open.nonce));
		err = skiff_call_begin(&lane->call, lane->site, &lane->key.dest, &open);
	}

	err = err ?: skiff_call_poll(&lane->call, lane->site);
	if (err)
		return err == -EAGAIN ? (void)0 : lane_call_failed(lane);

	conn = lane->call.conn;
	lane->call.conn = NULL;
	lane->called_at = ktime_get();
	skiff_lane_adopt(lane, conn);
}

/* Returns true while a recall is pending. */
static bool lane_watch_recall(struct skiff_lane *lane, u64 delivered)
{
	struct skiff_recall *oldest = lane->recalls;

	scoped_guard(spinlock_bh, &lane->queue.trains.lock) {
		while (oldest->offset && oldest->offset <= delivered) {
			*oldest = lane->recalls[1];
			lane->recalls[1].offset = 0;
		}
		if (!oldest->offset || time_before(jiffies, oldest->deadline))
			return oldest->offset;
		memset(lane->recalls, 0, sizeof(lane->recalls));
	}
	skiff_lane_reset(lane);
	lane_purge(lane, SKIFF_TX_DROPPED);
	return false;
}

/* Returns true if the lane now takes no more trains. */
static bool lane_retire(struct skiff_lane *lane, bool crowded)
{
	const struct skiff_conn *conn = lane_conn(lane);

	if (conn && (!crowded || skiff_conn_idle(conn) < CROWDED_LIFE))
		return false;

	guard(spinlock_bh)(&lane->queue.trains.lock);
	lane->dead = lane->delivered == lane->queued && !lane->call.conn &&
		     (conn || jiffies - lane->moved_at >= (crowded ? CROWDED_LIFE : UNUSED_LIFE));
	return lane->dead;
}

/**
 * skiff_lane_manage() - see to a lane's connection
 * @lane: the lane
 * @crowded: its site is short of lanes
 * @wait: lowered to the jiffies after which this is due again, if no event comes first
 *
 * Context: the site's manager.
 * Return: false if the lane is to be destroyed.
 */
bool skiff_lane_manage(struct skiff_lane *lane, bool crowded, unsigned long *wait)
{
	u64 delivered;

	if (lane_conn(lane) && skiff_conn_poll(lane_conn(lane)))
		skiff_lane_reset(lane);

	local_bh_disable();
	scoped_guard(rcu)
		delivered = lane_delivered(lane);
	local_bh_enable();
	if (lane_watch_recall(lane, delivered))
		*wait = min(*wait, RECALL_GRACE / 8);

	if (!lane_conn(lane))
		lane_call(lane);
	if (lane->call.conn || crowded)
		*wait = min(*wait, HZ);
	if (!lane_conn(lane))
		*wait = min(*wait, UNUSED_LIFE);
	if (!lane_conn(lane) && !lane->call.conn && !skb_queue_empty_lockless(&lane->queue.trains))
		*wait = min_t(unsigned long, *wait, max_t(long, lane->call_at - jiffies, 0));
	return !lane_retire(lane, crowded);
}

/**
 * skiff_lane_destroy() - drop what a lane holds, and free it after a grace period
 * @lane: which is in no table
 *
 * Context: the site's manager.
 */
void skiff_lane_destroy(struct skiff_lane *lane)
{
	scoped_guard(spinlock_bh, &lane->queue.trains.lock)
		lane->dead = true;
	skiff_lane_reset(lane);
	lane_purge(lane, SKIFF_TX_NO_ROUTE);
	kfree_rcu(lane, rcu);
}
