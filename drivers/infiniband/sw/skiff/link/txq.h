/* SPDX-License-Identifier: GPL-2.0 */
/* Transmit back-pressure: a bound on the bytes that wait below us for one destination. */
#ifndef SKIFF_LINK_TXQ_H
#define SKIFF_LINK_TXQ_H

#include <linux/hashtable.h>
#include <linux/skbuff.h>

#include "link/peer.h"

struct skiff_address;
struct skiff_txq;

/* A port's queues, by destination. */
struct skiff_txq_table {
	u64 home;			/* the netns in addresses of the link's own namespace */
	/* private: */
	DECLARE_HASHTABLE(buckets, 8);	/* read under RCU */
	spinlock_t lock;		/* covers changes to buckets, and counts; BH-safe */
	unsigned int count[2];		/* of destinations: the containers', and @home's */
	u32 seed;			/* of the hash, as peers choose the addresses */
	struct skiff_txq *shared;	/* serves the destinations for which there is no memory */
};

/**
 * struct skiff_txq_waiter - a sender's place in the line for a queue
 * @node: in that line; under the queue's lock
 * @quantum: the bytes that it may send, set when its turn has come
 * @wake: called then, with bottom halves off and under RCU. It may still be
 *	called after skiff_txq_leave(), so the waiter must be freed through RCU.
 */
struct skiff_txq_waiter {
	struct list_head node;
	u32 quantum;
	void (*wake)(struct skiff_txq_waiter *waiter);
};

/**
 * struct skiff_ubuf_ops - what the ubuf_info of a train with attached pages must have
 * @ops: the stack's part
 * @is_stale: might the pages have other contents by the time that the NIC reads them? Asked
 *	as the train leaves a qdisc, with bottom halves off; if so it is dropped.
 */
struct skiff_ubuf_ops {
	struct ubuf_info_ops ops;
	bool (*is_stale)(const struct ubuf_info *ubuf);
};

/* Returns 0 while the waiter is still in line. Else it is out of it, and may join again. */
static inline u32 skiff_txq_take_quantum(struct skiff_txq_waiter *waiter)
{
	u32 quantum = smp_load_acquire(&waiter->quantum); /* pairs with txq_next_waiter() */

	if (quantum)
		waiter->quantum = 0;
	return quantum;
}

int skiff_txq_table_init(struct skiff_txq_table *table);
void skiff_txq_table_destroy(struct skiff_txq_table *table);
struct skiff_txq *skiff_txq_get(struct skiff_txq_table *table, const struct skiff_address *address);
struct skiff_peer *skiff_txq_peer(struct skiff_txq *txq);
u32 skiff_txq_paths(const struct skiff_txq *txq);
void skiff_txq_put(struct skiff_txq *txq);

/* For senders. */
bool skiff_txq_is_open(const struct skiff_txq *txq);
int skiff_txq_overdraw(const struct skiff_txq *txq);
u32 skiff_txq_max_train(const struct skiff_txq *txq);
unsigned long skiff_txq_stalled_for(const struct skiff_txq *txq);
void skiff_txq_wait(struct skiff_txq *txq, struct skiff_txq_waiter *waiter, bool reliable);
void skiff_txq_leave(struct skiff_txq *txq, struct skiff_txq_waiter *waiter);

/* For links. */
bool skiff_txq_would_fill(const struct skiff_txq *txq, const struct sk_buff *skb);
void skiff_txq_charge(struct skiff_txq *txq, struct sk_buff *skb);
void skiff_txq_dropped(struct skiff_txq *txq);
void skiff_txq_dictate(struct skiff_txq *txq, u32 limit);

#endif /* SKIFF_LINK_TXQ_H */
