/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A queue pair.
 *
 * One context at a time owns a QP (transport/engine.c). Unless a field says
 * otherwise, only the owner touches it. PSNs are widened to 32 bits.
 */
#ifndef SKIFF_OBJ_QP_H
#define SKIFF_OBJ_QP_H

#include <linux/hrtimer.h>
#include <rdma/ib_pack.h>

#include "base/limits.h"
#include "obj/cq.h"
#include "obj/device.h"
#include "obj/rq.h"
#include "obj/sq.h"

/* The PSNs of one READ, atomic or FLUSH request that is not fully answered. */
struct skiff_fetch {
	u32 first;
	u32 end;
};

enum skiff_repair_cause {
	SKIFF_REPAIR_NONE,
	SKIFF_REPAIR_NAK,	/* the responder named a hole */
	SKIFF_REPAIR_RESPONSE,	/* responses are missing */
	SKIFF_REPAIR_PROBE,	/* silence */
	SKIFF_REPAIR_RNR,
	SKIFF_REPAIR_GO_BACK,	/* everything after a point is lost */
};

/**
 * struct skiff_repair - the packets that are being sent again
 * @cause: why
 * @first: where the range began
 * @psn: the next one to send
 * @end: where it ends
 * @index: a request at or before the one that holds @psn
 * @horizon: the next new PSN at the time that it began
 * @named: the hole that the latest sequence NAK named
 * @named_valid: that hole has yet to be dealt with
 * @go_backs: how many more NAKs to answer by going back, as the peer seems to
 *	discard early packets
 */
struct skiff_repair {
	enum skiff_repair_cause cause;
	u32 first;
	u32 psn;
	u32 end;
	u32 index;
	u32 horizon;
	u32 named;
	bool named_valid;
	u8 go_backs;
};

/**
 * struct skiff_congestion - the window, and the round trip
 * @window: how many PSNs may be outstanding
 * @threshold: below this the window doubles each round trip
 * @credit: acknowledged packets that have not yet raised the window
 * @recover: losses before this PSN have been answered with a cut
 * @holes: the missing responses for which it was last cut; 0 once one has come after all
 * @next_hole: the one to overwrite next
 * @limited: the window held something back since it last grew
 * @timing: a packet is being timed
 * @backoff: how often the probe interval has doubled
 * @timed_psn: the packet that is being timed
 * @timed_at: when it was sent
 * @probed_at: when the latest probe was sent
 * @rtt: the smoothed round trip in ns; 0 before the first sample
 * @rtt_deviation: its mean deviation
 */
struct skiff_congestion {
	u32 window;
	u32 threshold;
	u32 credit;
	u32 recover;
	u32 holes[8];
	u8 next_hole;
	bool limited;
	bool timing;
	u8 backoff;
	u32 timed_psn;
	ktime_t timed_at;
	ktime_t probed_at;
	u32 rtt;
	u32 rtt_deviation;
};

/**
 * struct skiff_requester - the sending half
 * @oldest: the first PSN that is not done with
 * @executed: the responder has executed all before this. It is past @oldest
 *	only while responses are missing.
 * @next: the first PSN that was never sent
 * @end: the PSN after the last request that has started
 * @asked: the PSN after the latest packet that asked for an answer
 * @retries: time-outs left
 * @rnr_retries: RNR NAKs left
 * @rnr_streak: RNR NAKs since the last progress
 * @rnr_wait: nothing is sent until the RNR timer expires
 * @draining: in SQD, with requests still under way
 * @fetch_head: the oldest of @fetches, not masked
 * @fetch_tail: the first free one
 * @fetch_mask: their number less one
 * @fetches: a ring of the requests that await responses
 * @repair: retransmission
 * @congestion: the window
 * @placed: responses after @oldest that are in place, by PSN
 * @retransmits: a statistic
 */
struct skiff_requester {
	u32 oldest;
	u32 executed;
	u32 next;
	u32 end;
	u32 asked;
	u8 retries;
	u8 rnr_retries;
	u8 rnr_streak;
	bool rnr_wait;
	bool draining;
	u32 fetch_head;
	u32 fetch_tail;
	u32 fetch_mask;
	struct skiff_fetch *fetches;
	struct skiff_repair repair;
	struct skiff_congestion congestion;
	DECLARE_BITMAP(placed, SKIFF_MAX_WINDOW);
	u64 retransmits;
};

/* What is left to send of the answer to a READ, an atomic or a FLUSH. */
struct skiff_reply {
	union {
		u64 iova;
		u64 original;
	};
	u32 psn;
	u32 rkey;
	u32 length;
	u32 srqn;
	bool atomic;
	bool started;
	bool duplicate;
};

/* The result of an atomic, kept so that a duplicate is answered and not executed. */
struct skiff_result {
	u64 original;
	u32 psn;
	bool valid;
};

/**
 * struct skiff_responder - the receiving half
 * @psn: the PSN that is expected
 * @fetched: how many PSNs just before @psn belong to requests that have responses
 *	of their own; it stops at SKIFF_PSN_MASK
 * @msn: messages completed
 * @message: SKIFF_SEND or SKIFF_WRITE in the middle of one, else 0
 * @offset: how much of it has been placed
 * @srqn: the XRC SRQ that it, and @receive, belong to
 * @target: the memory of a WRITE
 * @receive: the receive request in use, if @has_receive
 * @has_receive: see @receive
 * @established: a packet has arrived
 * @ack_due: an acknowledgment is to be sent
 * @syndrome: which, if @ack_due
 * @hole_named: a NAK has named @psn
 * @not_ready: an RNR NAK has named @psn
 * @reminders: how often the latest ACK has been repeated unasked
 * @ahead_at: @psn, when the requester was last seen to be behind it
 * @reply_head: the oldest of @replies, not masked
 * @reply_tail: the first free one
 * @result_tail: the next of @results to overwrite
 * @depth: the length of @replies and of @results: 0 or a power of two
 * @replies: a ring of answers to send, in PSN order
 * @results: the latest atomics
 * @early: packets after a hole, in PSN order
 * @quiet_until: no CNP is sent before this
 */
struct skiff_responder {
	u32 psn;
	u32 fetched;
	u32 msn;
	u32 message;
	u32 offset;
	u32 srqn;
	struct ib_sge target;
	struct skiff_receive *receive;
	bool has_receive;
	bool established;
	bool ack_due;
	u8 syndrome;
	bool hole_named;
	bool not_ready;
	u8 reminders;
	u32 ahead_at;
	u32 reply_head;
	u32 reply_tail;
	u32 result_tail;
	u32 depth;
	struct skiff_reply *replies;
	struct skiff_result *results;
	struct list_head early;
	ktime_t quiet_until;
};

/* Deadlines are named after what they wait for. */
enum skiff_deadline {
	SKIFF_WAIT_RNR,		/* the responder to post a receive */
	SKIFF_WAIT_ACK,		/* progress, for the QP's time-out */
	SKIFF_WAIT_PROBE,	/* progress, for a round trip or two */
	SKIFF_WAIT_DOORBELLS,	/* more requests, to share a train */
	SKIFF_WAIT_HOLE,	/* the packet that early ones wait for */
	SKIFF_WAIT_REQUESTER,	/* a requester that has gone back, to catch up */
	SKIFF_WAIT_RECEIVES,	/* receives that a process posts to a QP in error */
	SKIFF_WAIT_NIC,		/* the NIC to take anything, while requests are throttled */
	SKIFF_WAIT_PAGES,	/* the stack to release the pages of finished requests */
	SKIFF_WAIT_CPU,		/* the worker, after giving way */
	SKIFF_DEADLINES
};

/**
 * struct skiff_timer - one timer for all of a QP's deadlines
 * @hrtimer: runs the engine
 * @fired: set by the timer, cleared by the owner
 * @rare: it had not been needed for a long time when it was set
 * @armed_at: when that was
 * @expires: when it is set for; 0 if it is not
 * @frozen_at: since when the waits for the peer stand still; 0 if they run
 * @deadlines: 0 where there is none
 */
struct skiff_timer {
	struct hrtimer hrtimer;
	bool fired;
	bool rare;
	ktime_t armed_at;
	ktime_t expires;
	ktime_t frozen_at;
	ktime_t deadlines[SKIFF_DEADLINES];
};

/**
 * struct skiff_doorbell - what decides whether a doorbell waits for others
 * @batch: the most requests that are held back: @half or @whole
 * @half: of the queue, but no more than a train
 * @whole: likewise
 * @alone: batches in a row that began with nothing in flight; counts up to 0 while
 *	whole ones are barred
 * @penalty: for how many batches they were last barred
 * @seen: the requests before this one are counted in @bytes
 * @bytes: the payload that is held back
 * @streak: doorbells in a row that did not wait for anything
 * @patience: how long a streak must be before we hold one back
 * @holding: requests are being held back
 * @bursting: those that were held back last filled a batch
 * @signalled: the latest request to complete was signalled
 */
struct skiff_doorbell {
	u16 batch;
	u16 half;
	u16 whole;
	s16 alone;
	u16 penalty;
	u32 seen;
	u32 bytes;
	u16 streak;
	u16 patience;
	bool holding;
	bool bursting;
	bool signalled;
};

enum skiff_fault_state {
	SKIFF_FAULT_NONE,
	SKIFF_FAULT_WANTED,	/* set by the owner, who queues the worker next */
	SKIFF_FAULT_RUNNING,	/* the worker has the struct to itself */
	SKIFF_FAULT_FAILED,
};

/* Pages of an on-demand region that a QP waits for. */
struct skiff_fault {
	enum skiff_fault_state state;
	bool write;
	u32 key;
	u32 length;
	u64 position;
	struct skiff_odp *odp;
};

/**
 * struct skiff_zerocopy_train - a train that has region pages as fragments
 * @ubuf: counts the skbs that hold them
 * @qp: held until the last of those has let go
 * @region: likewise, and NULL from then on
 * @wqe: the index of the first request whose pages they are
 * @copied: the stack has copied them
 * @sent_at: jiffies
 */
struct skiff_zerocopy_train {
	struct ubuf_info ubuf;
	struct skiff_qp *qp;
	struct skiff_region *region;
	u32 wqe;
	bool copied;
	unsigned long sent_at;
};

/**
 * struct skiff_zerocopy - the region pages that a QP has lent to the network stack
 * @head: the oldest of @trains that completions wait for, not masked
 * @tail: the next one to use
 * @waiting: a completion waits, so a release must queue @work
 * @interval: how long it waits before the next reminder to the NIC, in ms
 * @paused_until: jiffies before which payloads are copied; 0 for no pause
 * @work: runs the QP in a softirq
 * @trains: a ring
 */
struct skiff_zerocopy {
	u32 head;
	u32 tail;
	bool waiting;
	u16 interval;
	unsigned long paused_until;
	struct work_struct work;
	struct skiff_zerocopy_train trains[SKIFF_MAX_ZEROCOPY_TRAINS];
};

/* What a QP has sent, and what was let in for it, counted as its port counts. */
struct skiff_traffic {
	u64 tx_packets;
	u64 tx_bytes;
	u64 rx_packets;
	u64 rx_bytes;
};

/* The attributes that modify_qp sets, other than the path and the PSNs. */
struct skiff_qp_attr {
	u32 access;
	u32 qkey;
	u16 pkey_index;
	u8 mtu_shift;
	u8 timeout;
	u8 retry_count;
	u8 rnr_retry;
	u8 min_rnr_timer;
	u8 max_rd_atomic;
	u8 max_dest_rd_atomic;
	bool notify_drained;
	struct rdma_ah_attr ah;
};

/**
 * struct skiff_qp - a queue pair
 * @owner: who runs it; atomic
 * @state: written by the owner, and also read by those who post
 * @type: fixed, as are the fields down to @signal_all
 * @transport: the top bits of its opcodes
 * @reliable: that is RC or XRC
 * @qpn: its number
 * @serial: its identity
 * @netns: the cookie of the network namespace that made it; 0 for the kernel
 * @dev: its device
 * @ibqp: the core's part, which is freed a grace period before this
 * @xrcd: the domain of an XRC target, else NULL. Such a QP has no @send_cq, and
 *	has @pd, @recv_cq and @srq only while it borrows them (obj/xrc.c).
 * @pd: against which keys are checked
 * @send_cq: for sends
 * @recv_cq: for receives; NULL if it is an XRC initiator
 * @srq: NULL if it uses @rq
 * @cap: its capacities
 * @gfp: for its packets. A kernel consumer may be freeing memory, so it has the reserves.
 * @signal_all: every send has a completion
 * @connected: @path is in use
 * @throttled: @waiter is in the line for the path's txq, or has a quantum from it
 * @bulk_turns: for how many more turns it counts as moving bulk
 * @flush_interval: how long to wait for late receives next, in ms
 * @attr: its attributes
 * @path: to its peer, or to where its latest datagram went
 * @waiter: its place in the line for the NIC
 * @sq: its send queue
 * @rq: its receive queue
 * @req: its requester
 * @resp: its responder
 * @doorbell: the batching of doorbells
 * @timer: its deadlines
 * @fault: the page fault that it waits for
 * @traffic: since it was created
 * @zerocopy: its trains that carry region pages
 * @backlog: trains that wait for the owner; has its own lock
 * @stalled: a train that the owner has begun, and which comes before those
 * @dead: no more trains are accepted; under the backlog's lock
 * @held_bytes: memory held for its peer; atomic
 * @work: runs the engine when nobody else can
 * @fault_work: serves @fault
 * @pause_lock: held by a verb that changes the QP; taken before it becomes the owner
 * @events: its asynchronous events
 * @refs: its consumer's, and one for each thing that can outlast destroy_qp. They keep
 *	only this struct, not its queues or its device.
 * @rcu: for freeing it
 */
struct skiff_qp {
	atomic_t owner;
	enum ib_qp_state state;

	enum ib_qp_type type;
	u8 transport;
	bool reliable;
	u32 qpn;
	u64 serial;
	u64 netns;
	struct skiff_device *dev;
	struct ib_qp *ibqp;
	const struct ib_xrcd *xrcd;
	const struct ib_pd *pd;
	struct skiff_cq *send_cq;
	struct skiff_cq *recv_cq;
	struct skiff_srq *srq;
	struct ib_qp_cap cap;
	gfp_t gfp;
	bool signal_all;

	bool connected;
	bool throttled;
	u8 bulk_turns;
	u16 flush_interval;
	struct skiff_qp_attr attr;
	struct skiff_path path;
	struct skiff_txq_waiter waiter;
	struct skiff_sq sq;
	struct skiff_rq rq;
	struct skiff_requester req;
	struct skiff_responder resp;
	struct skiff_doorbell doorbell;
	struct skiff_timer timer;
	struct skiff_fault fault;
	struct skiff_traffic traffic;
	struct skiff_zerocopy zerocopy;

	struct sk_buff_head backlog;
	struct sk_buff *stalled;
	bool dead;
	atomic_t held_bytes;

	struct work_struct work;
	struct work_struct fault_work;
	struct mutex pause_lock; /* the data path and queries never take it */
	struct skiff_events events;
	refcount_t refs;
	struct rcu_head rcu;
};

/*
 * The core frees this without a grace period, so the QP is allocated apart.
 *
 * A query never owns the QP: anyone may list QPs, and be preempted. It holds
 * @query_lock, under which the QP's attributes change, and reads the counters of
 * the protocol as they run. Some kernels let "rdma resource" ask during and after
 * destroy_qp, so it gives up if @dying is set.
 */
struct skiff_qp_handle {
	struct ib_qp ibqp;
	struct skiff_qp *qp;
	spinlock_t query_lock; /* with bottom halves off, as the QP's owner may wait for it */
	bool dying;
};

static inline struct skiff_qp_handle *to_skiff_qp_handle(struct ib_qp *ibqp)
{
	return container_of(ibqp, struct skiff_qp_handle, ibqp);
}

static inline struct skiff_qp *to_skiff_qp(struct ib_qp *ibqp)
{
	return to_skiff_qp_handle(ibqp)->qp;
}

static inline bool skiff_qp_is_reliable(const struct skiff_qp *qp)
{
	return qp->reliable;
}

static inline bool skiff_qp_is_datagram(const struct skiff_qp *qp)
{
	return qp->transport == IB_OPCODE_UD;
}

static inline u32 skiff_qp_mtu(const struct skiff_qp *qp)
{
	return 1U << qp->attr.mtu_shift;
}

static inline void skiff_qp_get(struct skiff_qp *qp)
{
	refcount_inc(&qp->refs);
}

void skiff_qp_put(struct skiff_qp *qp);
void skiff_qp_set_state(struct skiff_qp *qp, enum ib_qp_state state);
void skiff_qp_connect(struct skiff_qp *qp, const struct skiff_address *address, u32 remote_qpn);
void skiff_qp_disconnect(struct skiff_qp *qp);
bool skiff_qp_charge(struct skiff_qp *qp, u32 bytes, bool lasting);
void skiff_qp_uncharge(struct skiff_qp *qp, u32 bytes);

#endif /* SKIFF_OBJ_QP_H */
