/* SPDX-License-Identifier: GPL-2.0 */
/* Letting back-to-back doorbells share a train. All of it is for the QP's owner. */
#ifndef SKIFF_QP_DOORBELL_H
#define SKIFF_QP_DOORBELL_H

#include <linux/types.h>

struct skiff_qp;
struct skiff_turn;

struct skiff_doorbell {
	/* private: */
	u16 batch;	/* the most WQEs that are held */
	u16 streak;	/* doorbells in a row for which the ULP did not wait */
	u16 min_streak;	/* how many of those make a stream */
	bool holding;
	bool streaming;	/* the last hold filled its batch */
	bool signalled;	/* the latest WQE to complete was signalled */
	u32 seen;	/* the SQ's tail at the latest doorbell */
	u32 bytes;	/* the payload that is held */
};

void skiff_doorbell_init(struct skiff_doorbell *doorbell, u32 depth);
bool skiff_doorbell_hold(struct skiff_turn *turn);
void skiff_doorbell_release(struct skiff_qp *qp, u32 tail);

static inline bool skiff_doorbell_is_holding(const struct skiff_doorbell *doorbell)
{
	return doorbell->holding;
}

static inline void skiff_doorbell_reset(struct skiff_doorbell *doorbell)
{
	doorbell->holding = false;
}

static inline void skiff_doorbell_completed(struct skiff_doorbell *doorbell, bool signalled)
{
	doorbell->signalled = signalled;
}

/* The peer has sent a message: the next doorbell may be the answer that it waits for. */
static inline void skiff_doorbell_interrupt(struct skiff_doorbell *doorbell)
{
	doorbell->streak = 0;
}

#endif /* SKIFF_QP_DOORBELL_H */
