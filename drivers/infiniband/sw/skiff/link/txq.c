// SPDX-License-Identifier: GPL-2.0
/*
 * Transmit back-pressure, after TCP small queues.
 *
 * An skb counts against its destination's txq from skiff_txq_charge() until the
 * qdisc or the NIC frees it. The count is a struct sock's sk_wmem_alloc, because
 * sock_wfree() is the one destructor that the stack hands on to the segments of a
 * UDP GSO skb. That sock has no address and no file, and is in no table. There is
 * a txq for each destination, so that one whose class is shaped, or whose neighbour
 * does not answer, holds up no other. Past SKIFF_MAX_TXQS, destinations share one with
 * the others of their namespace only, since a container can keep its skbs for ever.
 *
 * A sender that finds the txq at its limit joins a line. When half of the limit has
 * drained, txq_serve() gives the waiters a quantum each, in order, until it is full
 * again. Nobody passes the line, unless the txq is nearly empty: then the CPU is the
 * bottleneck, and senders must not wait for the one that serves them.
 *
 * The limit is what the NIC sends in TARGET_DELAY_NS, which is below CoDel's target
 * and above the usual moderation of interrupts. The rate is measured while a full txq
 * drains, less the longest pause. So other traffic ahead of ours in a FIFO does not
 * count, and cannot squeeze the limit to nothing.
 *
 * A FIFO gives each sender a share by what it keeps there, and a TCP socket keeps two
 * TSO skbs however slow the NIC is. So the limit also rises to match what others sent in
 * that pause, up to CONTENDED_LIMIT for all txqs together. That may cost a drop, and so
 * is only for reliable QPs.
 *
 * A stream takes trains in bursts, which say nothing of its rate. It sets the limit itself.
 */
#include <net/inet_sock.h>
#include <net/ipv6.h>

#include "base/work.h"
#include "link/link.h"

#define TARGET_DELAY_NS		(2 * NSEC_PER_MSEC)
#define INITIAL_LIMIT		SZ_64K
#define CONTENDED_LIMIT		SZ_256K

/* One round of the line sends no more limits than this, however long the line is. */
#define ROUND_LIMITS		16
#define WAITERS_PER_RUN		16

/* For how long a txq keeps trains short after a wait, and is kept after its last use. */
#define MEMORY			HZ

/* How a full txq has drained so far. */
struct txq_sample {
	ktime_t freed_at;	/* when it filled, or last lost an skb; 0 if it has not filled */
	u32 queued;		/* what it held then */
	u32 bytes;		/* that have left, but for pause_bytes */
	u64 ns;			/* how long they took */
	u32 pause_bytes;	/* the skb that took longest */
	u64 pause_ns;
};

/**
 * struct skiff_txq - what is queued below us for one destination
 * @inet: owns the skbs. IPv6 looks at any owner's inet_sock.
 * @limit: in bytes of truesize
 * @dictated: the link sets that
 * @moved_at: jiffies when an skb was last freed, or the txq ceased to be empty
 * @waited_at: jiffies when a sender last had to wait
 * @lock: covers the fields from here to @sample
 * @waiters: the line
 * @waiter_count: its length
 * @unreliable_at: jiffies when a UC or UD QP last had to wait
 * @sample: since it was last served
 * @work: serves the line; holds the sock while it is pending
 * @node: in the port's table, which holds the sock
 * @key: the destination
 * @peer: what the transport has learned of it
 * @users: paths that lead here; -1 once it is out of the table
 */
struct skiff_txq {
	struct inet_sock inet;
	u32 limit;
	bool dictated;
	unsigned long moved_at;
	unsigned long waited_at;

	spinlock_t lock; /* irq-safe: an skb is freed in any context */
	struct list_head waiters;
	u32 waiter_count;
	unsigned long unreliable_at;
	struct txq_sample sample;

	struct work_struct work;
	struct hlist_node node;
	struct skiff_address key;
	struct skiff_peer peer;
	atomic_t users;
};

/* It has no owner: skbs in a qdisc delay the module's exit, but must not forbid it. */
static struct proto txq_proto = {
	.name = "skiff",
	.obj_size = sizeof(struct skiff_txq),
};

/* How many txqs have a line. */
static atomic_t txq_lines;

static u32 txq_queued(const struct skiff_txq *txq)
{
	return sk_wmem_alloc_get(&txq->inet.sk);
}

static bool txq_is_half_empty(const struct skiff_txq *txq)
{
	return txq_queued(txq) <= READ_ONCE(txq->limit) / 2;
}

static void txq_set_limit(struct skiff_txq *txq, u64 limit)
{
	WRITE_ONCE(txq->limit, clamp_t(u64, limit, SKIFF_MIN_TXQ_BYTES, SKIFF_MAX_TXQ_BYTES));
}

static void txq_count_waiters(struct skiff_txq *txq, int change)
{
	lockdep_assert_held(&txq->lock);
	if (!txq->waiter_count || !(txq->waiter_count + change))
		atomic_add(change, &txq_lines);
	WRITE_ONCE(txq->waiter_count, txq->waiter_count + change);
}

static void txq_sample_begin(struct skiff_txq *txq)
{
	txq->sample = (struct txq_sample) { .freed_at = ktime_get(), .queued = txq_queued(txq) };
}

static void txq_sample_freed(struct txq_sample *sample, u32 queued)
{
	u32 bytes = max_t(int, sample->queued - queued, 0);
	ktime_t now = ktime_get();
	u64 ns = ktime_sub(now, sample->freed_at);

	if (ns > sample->pause_ns) {
		swap(ns, sample->pause_ns);
		swap(bytes, sample->pause_bytes);
	}
	sample->ns += ns;
	sample->bytes += bytes;
	sample->freed_at = now;
	sample->queued = queued;
}

static void txq_schedule(struct skiff_txq *txq)
{
	struct sock *sk = &txq->inet.sk;

	if (refcount_inc_not_zero(&sk->sk_refcnt) && !queue_work(system_bh_wq, &txq->work))
		sock_put(sk);
}

/* Called by sock_wfree(), which still holds one byte of the skb's charge. */
static void txq_write_space(struct sock *sk)
{
	struct skiff_txq *txq = container_of(sk, struct skiff_txq, inet.sk);

	WRITE_ONCE(txq->moved_at, jiffies);
	smp_mb__after_atomic(); /* pairs with skiff_txq_wait() */
	if (likely(!READ_ONCE(txq->waiter_count)))
		return;

	scoped_guard(spinlock_irqsave, &txq->lock) {
		if (txq->sample.freed_at)
			txq_sample_freed(&txq->sample, txq_queued(txq) - 1);
	}
	if (txq_is_half_empty(txq))
		txq_schedule(txq);
}

/* A txq that ran dry, or lost half in one skb, was too short to be measured. */
static void txq_adapt(struct skiff_txq *txq)
{
	const struct txq_sample *sample = &txq->sample;
	u64 limit, others = 0, ns = sample->ns ?: 1;

	lockdep_assert_held(&txq->lock);
	if (!txq_queued(txq) || !sample->bytes)
		return txq_set_limit(txq, 2 * txq->limit);

	limit = div64_u64((u64)sample->bytes * TARGET_DELAY_NS, ns);
	if (jiffies - txq->unreliable_at > MEMORY)
		others = min_t(u64, div64_u64(2 * sample->pause_ns * sample->bytes, ns),
			       CONTENDED_LIMIT / max(atomic_read(&txq_lines), 1));
	txq_set_limit(txq, clamp_t(u64, max(limit, others), txq->limit / 2, 2 * txq->limit));
}

/* Give the first waiter its quantum and take it out of the line, if there is room. */
static struct skiff_txq_waiter *txq_next_waiter(struct skiff_txq *txq)
{
	struct skiff_txq_waiter *waiter;

	guard(spinlock_irqsave)(&txq->lock);
	if (txq->sample.pause_ns && !READ_ONCE(txq->dictated) && txq_is_half_empty(txq))
		txq_adapt(txq);
	txq->sample = (struct txq_sample) {};
	if (!txq->waiter_count)
		return NULL;
	if (txq_queued(txq) >= txq->limit) {
		txq_sample_begin(txq);
		return NULL;
	}

	waiter = list_first_entry(&txq->waiters, struct skiff_txq_waiter, node);
	list_del_init(&waiter->node);
	/* Pairs with skiff_txq_take_quantum(). */
	smp_store_release(&waiter->quantum,
			  clamp(ROUND_LIMITS * txq->limit / txq->waiter_count, 1, txq->limit / 2));
	txq_count_waiters(txq, -1);
	return waiter;
}

static void txq_serve(struct work_struct *work)
{
	struct skiff_txq *txq = container_of(work, struct skiff_txq, work);
	struct skiff_txq_waiter *waiter;
	unsigned int served = 0;

	guard(rcu)();
	while ((waiter = txq_next_waiter(txq))) {
		waiter->wake(waiter);
		if (++served == WAITERS_PER_RUN) {
			txq_schedule(txq);
			break;
		}
	}
	sock_put(&txq->inet.sk);
}

/**
 * skiff_txq_is_open() - may a sender that has no quantum start a train?
 * @txq: its path's
 *
 * Context: any.
 * Return: false if it has to call skiff_txq_wait().
 */
bool skiff_txq_is_open(const struct skiff_txq *txq)
{
	u32 limit = READ_ONCE(txq->limit);

	return txq_queued(txq) < (READ_ONCE(txq->waiter_count) ? limit / 4 : limit);
}

/**
 * skiff_txq_overdraw() - admit a packet of a sender that must never wait
 * @txq: its path's, which is not open
 *
 * QP 1 serves all destinations and namespaces, so one slow txq would stall them all.
 *
 * Context: any.
 * Return: 1, as the length of a train of one packet; or -ENOBUFS to drop it.
 */
int skiff_txq_overdraw(const struct skiff_txq *txq)
{
	return txq_queued(txq) < READ_ONCE(txq->limit) + SKIFF_TXQ_OVERDRAFT ? 1 : -ENOBUFS;
}

/**
 * skiff_txq_max_train() - how long a train may be
 * @txq: its path's
 *
 * Context: any.
 * Return: a number of bytes, which a train of one packet may exceed.
 */
u32 skiff_txq_max_train(const struct skiff_txq *txq)
{
	if (likely(jiffies - READ_ONCE(txq->waited_at) > MEMORY))
		return INT_MAX;
	return READ_ONCE(txq->limit) / 4;
}

/**
 * skiff_txq_stalled_for() - for how long the NIC has taken nothing from a txq
 * @txq: a path's
 *
 * Context: any.
 * Return: jiffies; 0 if the txq is empty.
 */
unsigned long skiff_txq_stalled_for(const struct skiff_txq *txq)
{
	if (!txq_queued(txq))
		return 0;

	smp_rmb(); /* pairs with skiff_txq_charge() */
	return max_t(long, jiffies - READ_ONCE(txq->moved_at), 0);
}

/**
 * skiff_txq_wait() - join the line
 * @txq: which is not open
 * @waiter: in no line, with no quantum
 * @reliable: what it sends is sent again if a qdisc drops it
 *
 * Context: any.
 */
void skiff_txq_wait(struct skiff_txq *txq, struct skiff_txq_waiter *waiter, bool reliable)
{
	scoped_guard(spinlock_irqsave, &txq->lock) {
		if (!txq->waiter_count)
			txq->sample = (struct txq_sample) {};
		if (!txq->sample.freed_at && txq_queued(txq) >= txq->limit)
			txq_sample_begin(txq);
		if (!reliable)
			txq->unreliable_at = jiffies;
		list_add_tail(&waiter->node, &txq->waiters);
		txq_count_waiters(txq, 1);
		WRITE_ONCE(txq->waited_at, jiffies);
	}

	/* Either txq_write_space() sees the waiter, or we see the room that it reports. */
	smp_mb();
	if (txq_is_half_empty(txq))
		txq_schedule(txq);
}

/**
 * skiff_txq_leave() - give up a place in the line, or the quantum that it has earned
 * @txq: the one that was waited for
 * @waiter: passed to skiff_txq_wait() before
 *
 * Context: any.
 */
void skiff_txq_leave(struct skiff_txq *txq, struct skiff_txq_waiter *waiter)
{
	guard(spinlock_irqsave)(&txq->lock);
	if (!waiter->quantum) {
		list_del_init(&waiter->node);
		txq_count_waiters(txq, -1);
	}
	waiter->quantum = 0;
}

/**
 * skiff_txq_would_fill() - would senders have to wait behind this skb?
 * @txq: a path's
 * @skb: not yet charged
 *
 * Context: any.
 * Return: true if so.
 */
bool skiff_txq_would_fill(const struct skiff_txq *txq, const struct sk_buff *skb)
{
	return txq_queued(txq) + skb->truesize >= READ_ONCE(txq->limit);
}

/**
 * skiff_txq_charge() - count an skb until it is freed or orphaned
 * @txq: a path's
 * @skb: complete, and about to be sent
 *
 * Context: any.
 */
void skiff_txq_charge(struct skiff_txq *txq, struct sk_buff *skb)
{
	if (!txq_queued(txq)) {
		WRITE_ONCE(txq->moved_at, jiffies);
		smp_wmb(); /* pairs with skiff_txq_stalled_for() */
	}
	skb_set_owner_w(skb, &txq->inet.sk);
}

/**
 * skiff_txq_dropped() - a qdisc had no room for a train, so it holds less than the limit
 * @txq: a path's
 *
 * Context: any.
 */
void skiff_txq_dropped(struct skiff_txq *txq)
{
	guard(spinlock_irqsave)(&txq->lock);
	txq_set_limit(txq, txq->limit / 2);
}

/**
 * skiff_txq_dictate() - set the limit, which then no longer adapts
 * @txq: a path's
 * @limit: in bytes
 *
 * Context: any.
 */
void skiff_txq_dictate(struct skiff_txq *txq, u32 limit)
{
	if (READ_ONCE(txq->dictated) && READ_ONCE(txq->limit) == limit)
		return;

	WRITE_ONCE(txq->dictated, true);
	txq_set_limit(txq, limit);
}

/* The stack counts the drop as the NIC's. */
static __maybe_unused struct sk_buff *txq_validate_xmit(struct sock *sk, struct net_device *ndev,
							struct sk_buff *skb)
{
	const struct ubuf_info *ubuf = skb_zcopy(skb);

	if (!ubuf || !container_of(ubuf->ops, struct skiff_ubuf_ops, ops)->is_stale(ubuf))
		return skb;

	kfree_skb(skb);
	return NULL;
}

static void txq_destruct(struct sock *sk)
{
	skiff_unload_allow();
}

/* Context: bottom halves off, which also keeps the sock out of the current task's cgroup. */
static struct skiff_txq *txq_create(void)
{
	struct sock *sk = sk_alloc(&init_net, PF_INET, GFP_ATOMIC | __GFP_NOWARN, &txq_proto, true);
	struct skiff_txq *txq;

	if (!sk)
		return NULL;

	skiff_unload_delay();
	sock_init_data(NULL, sk);
	sock_set_flag(sk, SOCK_RCU_FREE);
	sk->sk_write_space = txq_write_space;
	sk->sk_destruct = txq_destruct;
#ifdef CONFIG_SOCK_VALIDATE_XMIT /* which a build outside the kernel's tree cannot select */
	sk->sk_validate_xmit_skb = txq_validate_xmit;
#endif

	txq = container_of(sk, struct skiff_txq, inet.sk);
	txq->limit = INITIAL_LIMIT;
	txq->moved_at = jiffies;
	txq->waited_at = jiffies - 2 * MEMORY;
	txq->unreliable_at = txq->waited_at;
	spin_lock_init(&txq->lock);
	INIT_LIST_HEAD(&txq->waiters);
	INIT_WORK(&txq->work, txq_serve);
	skiff_peer_init(&txq->peer);
	return txq;
}

/* The key of the txq that a namespace's further destinations share. No other has a hop limit. */
static struct skiff_address txq_overflow_key(u64 netns)
{
	return (struct skiff_address) { .netns = netns, .hop_limit = 1 };
}

static void txq_count(struct skiff_txq_table *table, const struct skiff_address *key, int change)
{
	if (!key->hop_limit)
		table->count[key->netns == table->home] += change;
}

static void txq_remove(struct skiff_txq_table *table, struct skiff_txq *txq)
{
	hash_del_rcu(&txq->node);
	txq_count(table, &txq->key, -1);
	sock_put(&txq->inet.sk);
}

static struct skiff_txq *txq_find(struct skiff_txq_table *table, const struct skiff_address *key,
				  u32 hash)
{
	struct skiff_txq *txq;

	hash_for_each_possible_rcu(table->buckets, txq, node, hash)
		if (!memcmp(&txq->key, key, sizeof(*key)) &&
		    atomic_inc_unless_negative(&txq->users))
			return txq;
	return NULL;
}

/* A UD QP leaves a txq with each change of destination, so an unused one stays for a while. */
static struct skiff_txq *txq_insert(struct skiff_txq_table *table, const struct skiff_address *key,
				    u32 hash)
{
	struct hlist_node *next;
	struct skiff_txq *txq;

	lockdep_assert_held(&table->lock);
	txq = txq_find(table, key, hash);
	if (txq)
		return txq;

	hash_for_each_possible_safe(table->buckets, txq, next, node, hash)
		if (!txq_queued(txq) && jiffies - READ_ONCE(txq->moved_at) > MEMORY &&
		    !atomic_cmpxchg(&txq->users, 0, -1))
			txq_remove(table, txq);

	if (!key->hop_limit && table->count[key->netns == table->home] >= SKIFF_MAX_TXQS)
		return NULL;
	txq = txq_create();
	if (!txq)
		return NULL;

	txq->key = *key;
	atomic_set(&txq->users, 1);
	hash_add_rcu(table->buckets, &txq->node, hash);
	txq_count(table, key, 1);
	return txq;
}

static noinline struct skiff_txq *txq_get_slow(struct skiff_txq_table *table,
					       const struct skiff_address *key, u32 hash)
{
	struct skiff_address overflow = txq_overflow_key(key->netns);
	struct skiff_txq *txq;

	guard(spinlock)(&table->lock);
	txq = txq_insert(table, key, hash) ?: txq_insert(table, &overflow, key->netns);
	if (txq)
		return txq;

	atomic_inc(&table->shared->users);
	return table->shared;
}

/**
 * skiff_txq_get() - find or make the txq for a destination
 * @table: the port's
 * @address: the destination
 *
 * Context: bottom halves off, under RCU.
 * Return: a txq for skiff_txq_put(); never NULL.
 */
struct skiff_txq *skiff_txq_get(struct skiff_txq_table *table, const struct skiff_address *address)
{
	struct skiff_address key = *address;
	u32 hash;

	key.flow_label = 0;
	key.hop_limit = 0;
	hash = __ipv6_addr_jhash(&key.dest, table->seed ^ key.dlid);
	return txq_find(table, &key, hash) ?: txq_get_slow(table, &key, hash);
}

/**
 * skiff_txq_peer() - what is known of a txq's destination
 * @txq: a path's
 *
 * Context: any.
 * Return: the peer, which lasts until skiff_txq_put().
 */
struct skiff_peer *skiff_txq_peer(struct skiff_txq *txq)
{
	return &txq->peer;
}

/**
 * skiff_txq_paths() - how many paths lead to a txq's destination
 * @txq: a path's
 *
 * Context: any.
 * Return: their number, which includes the caller's.
 */
u32 skiff_txq_paths(const struct skiff_txq *txq)
{
	return atomic_read(&txq->users);
}

/**
 * skiff_txq_put() - undo skiff_txq_get()
 * @txq: for which the caller does not wait
 *
 * Context: any.
 */
void skiff_txq_put(struct skiff_txq *txq)
{
	atomic_dec_return_release(&txq->users);
}

/**
 * skiff_txq_table_init() - make an empty table
 * @table: a new port's
 *
 * Context: process.
 * Return: 0 or -ENOMEM.
 */
int skiff_txq_table_init(struct skiff_txq_table *table)
{
	hash_init(table->buckets);
	spin_lock_init(&table->lock);
	table->seed = get_random_u32();

	local_bh_disable();
	table->shared = txq_create();
	local_bh_enable();
	return table->shared ? 0 : -ENOMEM;
}

/**
 * skiff_txq_table_destroy() - let go of all txqs; each lives on until its last skb is freed
 * @table: of a port that has no path left
 *
 * Context: any.
 */
void skiff_txq_table_destroy(struct skiff_txq_table *table)
{
	struct hlist_node *next;
	struct skiff_txq *txq;
	unsigned int bucket;

	hash_for_each_safe(table->buckets, bucket, next, txq, node)
		txq_remove(table, txq);
	sock_put(&table->shared->inet.sk);
}
