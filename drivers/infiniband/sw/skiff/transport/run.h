/* SPDX-License-Identifier: GPL-2.0 */
/* What the owner of a QP carries with it, and what ends its turn. */
#ifndef SKIFF_TRANSPORT_RUN_H
#define SKIFF_TRANSPORT_RUN_H

#include <linux/ktime.h>

#include "mem/access.h"

/*
 * The work that one turn may do in each of its stages: receiving, replying and
 * requesting. A packet costs its payload and SKIFF_PACKET_COST. What a doorbell
 * holds back must fit, or each batch would end by waking the worker.
 */
#define SKIFF_BUDGET		(336 * SZ_1K)
#define SKIFF_PACKET_COST	256

/**
 * struct skiff_train - the train that is being built
 * @out: what there is of it; its skb is NULL before the first packet
 * @next_psn: the only PSN that may join it
 * @room: the bytes that may join it
 * @attached: the payload that is in region pages
 * @frame_len: the packet length that @seed and @prefix are for; 0 for none
 * @seed: from the link
 * @prefix: likewise
 */
struct skiff_train {
	struct skiff_departure out;
	u32 next_psn;
	u32 room;
	u32 attached;
	u32 frame_len;
	u32 seed;
	u8 prefix[SKIFF_MAX_PREFIX];
};

/**
 * struct skiff_run - one turn at a QP
 * @qp: which it owns
 * @port: the QP's
 * @now: see skiff_now()
 * @watched_at: the value of @now for which progress last renewed the deadlines
 * @stage_budget: what each stage starts with; 0 once the QP has given way
 * @budget: what the current stage has left
 * @quantum: what the txq has let each stage send in this turn
 * @credit: what the current stage has left of that
 * @throttled: the current stage has to wait for the txq
 * @unfinished: a stage ran out of budget
 * @urgent: the QP may not give way
 * @cursor: the memory in use
 * @train: the packets to send
 */
struct skiff_run {
	struct skiff_qp *qp;
	struct skiff_port *port;
	ktime_t now;
	ktime_t watched_at;
	int stage_budget;
	int budget;
	int quantum;
	int credit;
	bool throttled;
	bool unfinished;
	bool urgent;
	struct skiff_cursor cursor;
	struct skiff_train train;
};

/* This runs for each train, so it sets only what is read before it is written. */
static inline void skiff_run_init(struct skiff_run *run, struct skiff_qp *qp)
{
	run->qp = qp;
	run->port = &qp->dev->port;
	run->now = 0;
	run->watched_at = 0;
	run->stage_budget = SKIFF_BUDGET;
	run->budget = SKIFF_BUDGET;
	run->quantum = 0;
	run->credit = 0;
	run->unfinished = false;
	run->urgent = false;
	run->cursor.qp = qp;
	run->cursor.grant = NULL;
	run->train.out.skb = NULL;
	run->train.frame_len = 0;
}

/* The time, read at most once for each train that is sent. */
static inline ktime_t skiff_now(struct skiff_run *run)
{
	if (!run->now)
		run->now = ktime_get();
	return run->now;
}

/* Ask before each packet. After a no, a worker will take another turn. */
static inline bool skiff_has_budget(struct skiff_run *run)
{
	if (likely(run->budget > 0))
		return true;
	run->unfinished = true;
	return false;
}

static inline void skiff_spend(struct skiff_run *run, u32 packets, u32 payload_each)
{
	run->budget -= packets * (SKIFF_PACKET_COST + payload_each);
}

/* The QP touches no memory while it waits for a page. */
static inline bool skiff_awaits_page(const struct skiff_qp *qp)
{
	/* Pairs with the fault worker's release. */
	enum skiff_fault_state state = smp_load_acquire(&qp->fault.state);

	return state == SKIFF_FAULT_WANTED || state == SKIFF_FAULT_RUNNING;
}

#endif /* SKIFF_TRANSPORT_RUN_H */
