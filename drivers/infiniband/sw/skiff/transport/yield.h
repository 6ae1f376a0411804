/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_TRANSPORT_YIELD_H
#define SKIFF_TRANSPORT_YIELD_H

#include <linux/sched/rt.h>

#include "transport/timer.h"

/* A shorter train costs less than the handover to a worker. */
#define SKIFF_BULK_TRAIN	SZ_16K

/* For how many turns one long train marks its QP. */
#define SKIFF_BULK_TURNS	8

/* When a real-time process was last found on this CPU, in jiffies. */
DECLARE_PER_CPU(unsigned long, skiff_real_time_seen);

void skiff_yield_if_wanted(struct skiff_run *run);
void __skiff_yield_end(struct skiff_run *run);

/* A real-time kernel thread may be the NIC's own, and there to do this work. */
static inline bool skiff_in_real_time(void)
{
	return rt_or_dl_task(current) && !(current->flags & PF_KTHREAD);
}

/* Before an owner's first turn. */
static inline void skiff_yield_begin(struct skiff_run *run)
{
	if (unlikely(skiff_in_real_time()))
		this_cpu_write(skiff_real_time_seen, jiffies);
	if (run->qp->bulk_turns)
		skiff_yield_if_wanted(run);
}

/* After a train of @bytes has been built or received. */
static inline void skiff_yield_after(struct skiff_run *run, u32 bytes)
{
	if (bytes > SKIFF_BULK_TRAIN) {
		run->qp->bulk_turns = SKIFF_BULK_TURNS;
		skiff_yield_if_wanted(run);
	}
}

/* After each turn. */
static inline void skiff_yield_end(struct skiff_run *run)
{
	if (run->qp->bulk_turns)
		__skiff_yield_end(run);
}

#endif /* SKIFF_TRANSPORT_YIELD_H */
