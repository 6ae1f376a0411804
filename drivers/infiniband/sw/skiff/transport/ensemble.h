/* SPDX-License-Identifier: GPL-2.0 */
/* One congestion window for a crowd of QPs. All of it is for the member's owner. */
#ifndef SKIFF_TRANSPORT_ENSEMBLE_H
#define SKIFF_TRANSPORT_ENSEMBLE_H

#include "link/peer.h"
#include "transport/rtt.h"

/* A QP's place in its peer's ensemble. */
struct skiff_member {
	/* private: */
	struct skiff_ensemble *ensemble;
	void (*wake)(struct skiff_member *member);
	bool active;		/* it may be in line, or have a charge */
	u32 acked;		/* PSNs that the ensemble has yet to hear of */
	u8 weight;		/* what its latest loss added to the ensemble's */
	ktime_t cut_at;		/* when that loss cut the shared window; 0 if it did not */

	/* Under the ensemble's lock. */
	struct list_head node;	/* in its line */
	u32 charge;		/* PSNs in flight, and the grant */
	u32 grant;		/* PSNs that it may send, as its turn has come */
	bool granted_before;	/* that grant was there when the last turn ended */
	bool postponed;		/* it keeps its grant for when pacing or the NIC allows */
	ktime_t lost_in;	/* the epoch in which it was last counted as a loser */
};

void skiff_member_join(struct skiff_member *member, struct skiff_ensemble *ensemble,
		       void (*wake)(struct skiff_member *member));
void skiff_member_leave(struct skiff_member *member);
u32 skiff_member_ask(struct skiff_member *member, u32 psns, ktime_t now, ktime_t *resume_at);
void skiff_member_postpone(struct skiff_member *member, u32 psns);
void skiff_member_settle(struct skiff_member *member, u32 in_flight, const struct skiff_rtt *rtt,
			 ktime_t now);
void skiff_member_loss(struct skiff_member *member, bool tiny, const struct skiff_rtt *rtt,
		       ktime_t now);
void skiff_member_undo(struct skiff_member *member);

/* If so, new PSNs need skiff_member_ask(). */
static inline bool skiff_member_is_in_crowd(const struct skiff_member *member)
{
	return READ_ONCE(member->ensemble->cwnd);
}

/* If so, each turn has to end with skiff_member_settle(). */
static inline bool skiff_member_is_active(const struct skiff_member *member)
{
	return member->active;
}

/* An active member sends too rarely to know the round trip. */
static inline u32 skiff_member_srtt(const struct skiff_member *member)
{
	return READ_ONCE(member->ensemble->srtt);
}

static inline void skiff_member_acked(struct skiff_member *member, u32 psns)
{
	member->acked += psns;
}

#endif /* SKIFF_TRANSPORT_ENSEMBLE_H */
