/* SPDX-License-Identifier: GPL-2.0 */
/* What the QPs of one port share about one destination. It lives in that destination's txq. */
#ifndef SKIFF_LINK_PEER_H
#define SKIFF_LINK_PEER_H

#include <linux/ktime.h>
#include <linux/list.h>
#include <linux/spinlock.h>

/* The congestion window of a crowd of QPs: see transport/ensemble.c. */
struct skiff_ensemble {
	u32 cwnd;			/* in 1/SKIFF_CWND_ONE; 0 while there is no crowd */
	spinlock_t lock;		/* covers all; cwnd and srtt are also read without */
	u32 prior_cwnd;			/* before the cut at cut_at */
	u32 in_flight;			/* the sum of the members' charges */
	struct list_head waiters;
	u32 waiter_count;
	u32 min_rtt;			/* the least that a loser has seen, in nanoseconds */
	u32 srtt;			/* the members' round trip */
	s8 queued;			/* positive if most losses lately came with a longer one */
	u32 weight;			/* of the losses of tiny windows since epoch_at */
	ktime_t epoch_at;
	ktime_t cut_at;
	ktime_t next_at;		/* when a cwnd below one lets the next PSN go */
};

/**
 * struct skiff_peer - what has been learned of a destination
 * @go_backs: it has dropped the packets after a gap, so that many more NAKs get go-back-N
 * @whole_reads: it has ignored a duplicate READ that ended early, so that many more do not
 * @keeps: it has kept the packets after a gap
 * @partial_reads: it has answered a duplicate READ that ended early
 * @ensemble: what the path to it holds
 *
 * The first four are hints, which QPs race to change with WRITE_ONCE(), and only after a
 * loss. A further loss can give a false impression, which is why the first two wear off.
 */
struct skiff_peer {
	u8 go_backs;
	u8 whole_reads;
	bool keeps;
	bool partial_reads;
	struct skiff_ensemble ensemble;
};

/* @peer is zeroed. */
static inline void skiff_peer_init(struct skiff_peer *peer)
{
	spin_lock_init(&peer->ensemble.lock);
	INIT_LIST_HEAD(&peer->ensemble.waiters);
}

#endif /* SKIFF_LINK_PEER_H */
