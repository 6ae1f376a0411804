/* SPDX-License-Identifier: GPL-2.0 */
/* A lane: the trains for one destination, and the connection that they take. */
#ifndef SKIFF_LINK_TCP_LANE_H
#define SKIFF_LINK_TCP_LANE_H

#include "link/tcp/conn.h"

/* For each pair of addresses and each DSCP. */
#define SKIFF_LANES		4

/* From when a connection is made until its peer is known. */
#define SKIFF_GREETING_TIMEOUT	(20 * HZ)

#define SKIFF_GREETING_MAGIC	0x736b6966	/* "skif" */
#define SKIFF_GREETING_VERSION	1

enum skiff_greeting_type {
	SKIFF_GREETING_OPEN = 1,	/* this connection is for that lane */
	SKIFF_GREETING_ASK,		/* did you send me an OPEN with this nonce? */
	SKIFF_GREETING_YES,		/* the answer to either; there is no other but a reset */
};

/* The first bytes in each direction of a connection. @source is its sender's address. */
struct skiff_greeting {
	__be32 magic;
	u8 version;
	u8 type;
	u8 lane;
	u8 tos;
	struct in6_addr source;
	u8 nonce[16];
};

static_assert(sizeof(struct skiff_greeting) <= SKIFF_CONN_MAX_GREETING);

/* What tells a site's lanes apart. */
struct skiff_lane_key {
	struct in6_addr dest;
	u16 index;
	u16 tos;
};

/* A connection of ours that sends one greeting, and waits for a yes. */
struct skiff_call {
	/* private: */
	struct skiff_conn *conn;	/* NULL if no call is under way */
	struct skiff_greeting greeting;
	bool sent;
	unsigned long deadline;
};

/* The bytes up to @offset have to be gone by @deadline. Zeroed, it asks for nothing. */
struct skiff_recall {
	u64 offset;
	unsigned long deadline;
};

struct skiff_lane {
	struct skiff_lane_key key;
	struct hlist_node node;		/* in its endpoint's table */
	struct list_head sibling;	/* in one of its endpoint's lists */

	/* private: */
	struct skiff_site *site;
	struct skiff_conn_queue queue;	/* whose lock covers the fields down to recalls */
	u64 queued;			/* the bytes that have ever joined the queue */
	u64 delivered;			/* the bytes that were last seen to have arrived */
	unsigned long moved_at;		/* jiffies when that rose, or began to lag */
	unsigned long broken_at;	/* jiffies when bytes may last have been lost */
	unsigned long failed_at;	/* jiffies when a call last failed */
	bool failing;			/* the latest call has failed */
	bool down;			/* calls have failed for SKIFF_STREAM_PATIENCE */
	bool dead;			/* it takes no more trains */
	struct skiff_recall recalls[2];	/* the oldest, and all that have come since */

	/* The manager's. */
	struct skiff_call call;
	unsigned long call_at;		/* jiffies before which there is no further call */
	unsigned long backoff;
	ktime_t called_at;		/* when a call of ours last became the connection */
	struct rcu_head rcu;
};

/* For the site's manager. */
int skiff_greeting_read(struct skiff_site *site, struct skiff_conn *conn,
			struct skiff_greeting *greeting);
int skiff_greeting_answer(struct skiff_site *site, struct skiff_conn *conn,
			  const struct skiff_greeting *greeting);
int skiff_call_begin(struct skiff_call *call, struct skiff_site *site, const struct in6_addr *dest,
		     const struct skiff_greeting *greeting);
int skiff_call_poll(struct skiff_call *call, struct skiff_site *site);
void skiff_call_end(struct skiff_call *call);

bool skiff_lane_has_called(const struct skiff_lane *lane, const struct skiff_greeting *question);
bool skiff_lane_prefers_own(const struct skiff_lane *lane, ktime_t accepted_at);
void skiff_lane_adopt(struct skiff_lane *lane, struct skiff_conn *conn);
void skiff_lane_reset(struct skiff_lane *lane);
bool skiff_lane_manage(struct skiff_lane *lane, bool crowded, unsigned long *wait);
void skiff_lane_destroy(struct skiff_lane *lane);

/* With bottom halves off, under RCU. */
struct skiff_lane *skiff_lane_create(struct skiff_site *site, const struct skiff_lane_key *key,
				     gfp_t gfp);
u64 skiff_lane_send(struct skiff_lane *lane, const struct skiff_tx_desc *train);
enum skiff_fate skiff_lane_fate(struct skiff_lane *lane, u64 offset);
void skiff_lane_recall(struct skiff_lane *lane, u64 offset);

static inline bool skiff_call_is_under_way(const struct skiff_call *call)
{
	return call->conn;
}

#endif /* SKIFF_LINK_TCP_LANE_H */
