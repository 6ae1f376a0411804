/* SPDX-License-Identifier: GPL-2.0 */
/* An MR's pages that are sent as skb fragments, until the network stack releases them. */
#ifndef SKIFF_TRANSPORT_ZEROCOPY_H
#define SKIFF_TRANSPORT_ZEROCOPY_H

#include <linux/skbuff.h>

#include "base/limits.h"

struct skiff_mr;
struct skiff_qp;

struct skiff_zerocopy_train {
	/* private: */
	struct ubuf_info ubuf;		/* counts the skbs that hold the pages */
	struct skiff_qp *qp;		/* held until the last of those has let go */
	struct skiff_mr *mr;		/* likewise, and NULL from then on */
	u32 wqe;			/* the index of the first WQE whose pages they are */
	bool copied;			/* the stack has copied them */
	bool abandoned;			/* the QP has since failed or been reset */
	unsigned long sent_at;		/* jiffies */
};

struct skiff_zerocopy {
	/* private: */
	u32 head;			/* the oldest train that completions wait for; not masked */
	u32 tail;
	bool waiting;			/* a completion waits, so a release must run the QP */
	bool recalled;			/* the latest train has been recalled */
	bool wanted_back;		/* a deregistration asks the owner for a recall */
	unsigned long paused_until;	/* jiffies before which payloads are copied; or 0 */
	struct skiff_zerocopy_train trains[SKIFF_MAX_ZEROCOPY_TRAINS];
};

struct ubuf_info *skiff_zerocopy_begin(struct skiff_qp *qp, struct skiff_mr *mr);
bool __skiff_zerocopy_holds(struct skiff_zerocopy *zerocopy, u32 wqe);
void skiff_zerocopy_pause(struct skiff_zerocopy *zerocopy);
long skiff_zerocopy_patience(struct skiff_zerocopy *zerocopy);
void skiff_zerocopy_recall(struct skiff_qp *qp);
bool skiff_zerocopy_want_back(struct skiff_zerocopy *zerocopy, const struct skiff_mr *mr);
void skiff_zerocopy_wait(struct skiff_zerocopy *zerocopy);

/* The rest is for the QP's owner. */
static inline const struct skiff_mr *skiff_zerocopy_mr(const struct ubuf_info *ubuf)
{
	return container_of(ubuf, struct skiff_zerocopy_train, ubuf)->mr;
}

/* Must the completion of this WQE wait? If so, the QP is run when that may have changed. */
static inline bool skiff_zerocopy_holds(struct skiff_zerocopy *zerocopy, u32 wqe)
{
	return zerocopy->head != zerocopy->tail && __skiff_zerocopy_holds(zerocopy, wqe);
}

static inline bool skiff_zerocopy_is_waiting(const struct skiff_zerocopy *zerocopy)
{
	return zerocopy->waiting;
}

/* If a deregistration had asked for the pages, skiff_zerocopy_recall() is due. */
static inline bool skiff_zerocopy_test_and_clear_wanted(struct skiff_zerocopy *zerocopy)
{
	if (likely(!READ_ONCE(zerocopy->wanted_back)))
		return false;

	WRITE_ONCE(zerocopy->wanted_back, false);
	return true;
}

/* No completion is waiting any more. */
static inline void skiff_zerocopy_idle(struct skiff_zerocopy *zerocopy)
{
	WRITE_ONCE(zerocopy->waiting, false);
}

/* No completion is to wait for the trains that have been sent so far. */
static inline void skiff_zerocopy_reset(struct skiff_zerocopy *zerocopy)
{
	zerocopy->head = zerocopy->tail;
}

#endif /* SKIFF_TRANSPORT_ZEROCOPY_H */
