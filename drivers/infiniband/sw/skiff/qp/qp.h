/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A queue pair: its identity, attributes and state, and the parts that it embeds.
 *
 * One context at a time owns a QP (qp/engine.c), with bottom halves off and under RCU.
 * Unless a part says otherwise, only the owner touches it; lockdep_assert_held(qp)
 * checks that.
 */
#ifndef SKIFF_QP_QP_H
#define SKIFF_QP_QP_H

#include "qp/doorbell.h"
#include "qp/engine.h"
#include "qp/timer.h"
#include "queue/rq.h"
#include "queue/sq.h"
#include "transport/inject.h"
#include "transport/output.h"
#include "transport/requester.h"
#include "transport/responder.h"
#include "transport/strict.h"
#include "transport/zerocopy.h"

/* What modify_qp sets, other than the path and the PSNs. */
struct skiff_qp_attr {
	u32 access;
	u32 qkey;
	u16 pkey_index;
	u8 mtu_shift;
	u8 min_rnr_timer;
	u8 max_dest_rd_atomic;
	u8 rd_resources;	/* its first value, which counts against max_res_rd_atom */
	bool notify_drained;
	struct skiff_recovery_attr recovery;
	struct rdma_ah_attr ah;
};

/* What a QP has sent, and what was let in for it, counted as its port counts. */
struct skiff_qp_stats {
	u64 tx_packets;
	u64 tx_bytes;
	u64 rx_packets;
	u64 rx_bytes;
};

/**
 * struct skiff_qp - a queue pair
 * @state: written by the owner, and also read by those who post or query
 * @type: fixed, as are the fields down to @cap
 * @transport: the top bits of its opcodes
 * @reliable: it is RC or XRC
 * @kernel: a kernel ULP has made it
 * @signal_all: every send has a completion
 * @qpn: its number
 * @serial: its identity, which unlike its number never recurs
 * @netns: the cookie of the network namespace that made it; 0 for the kernel
 * @gfp: for its packets. A kernel ULP may be freeing memory, so it has the reserves.
 * @dev: its device
 * @ibqp: the core's part, which is freed before this
 * @xrcd: the domain of an XRC target, else NULL
 * @send_cq: NULL for an XRC target
 * @sink: its PD, and where it receives. An XRC target has none of that, and an XRC
 *	initiator only the PD.
 * @strict: NULL unless it is in strict mode
 * @creator: who may read its reports
 * @cap: its capacities
 * @attr: changed only by modify_qp, and under the handle's query_lock
 * @path: to its peer, or to where its latest datagram went
 * @stats: since it was created
 * @recv: the receive in use; NULL for an XRC initiator
 * @engine: its ownership and backlog
 * @timer: its deadlines
 * @sq: its send queue
 * @rq: its receive queue; zeroed if it has none of its own
 * @doorbell: the batching of doorbells
 * @requester: the sending half of the protocol
 * @responder: the receiving half
 * @output: its way to the link
 * @zerocopy: its trains that carry an MR's pages
 * @fault: the page fault that it waits for
 * @inject: the faults that rules have brought it
 * @events: its asynchronous events
 * @dep_map: stands for its ownership
 */
struct skiff_qp {
	enum ib_qp_state state;
	enum ib_qp_type type;
	u8 transport;
	bool reliable;
	bool kernel;
	bool signal_all;
	u32 qpn;
	u64 serial;
	u64 netns;
	gfp_t gfp;
	struct skiff_device *dev;
	struct ib_qp *ibqp;
	const struct ib_xrcd *xrcd;
	struct skiff_cq *send_cq;
	struct skiff_sink sink;
	struct skiff_strict *strict;
	struct skiff_creator creator;
	struct ib_qp_cap cap;

	struct skiff_qp_attr attr;
	struct skiff_path path;
	struct skiff_qp_stats stats;
	struct skiff_recv_wqe *recv;

	struct skiff_engine engine;
	struct skiff_timer timer;
	struct skiff_sq sq;
	struct skiff_rq rq;
	struct skiff_doorbell doorbell;
	struct skiff_requester requester;
	struct skiff_responder responder;
	struct skiff_output output;
	struct skiff_zerocopy zerocopy;
	struct skiff_fault fault;
	struct skiff_inject inject;
	struct skiff_events events;
	struct lockdep_map dep_map;

	/* private: */
	atomic_t held_bytes;	/* memory held for its peer */
	refcount_t refs;	/* keep only this struct, not its queues or its device */
	struct rcu_head rcu;
};

/*
 * The work that one turn may do in each of its stages: receiving, responding and
 * requesting. A packet costs its payload and SKIFF_PACKET_COST. What a doorbell
 * holds back must fit, or each batch would end by waking the worker.
 */
#define SKIFF_BUDGET		(336 * SZ_1K)
#define SKIFF_PACKET_COST	256

/*
 * A stream's payload counts for less. It has no CRC and is seldom copied, while each batch
 * costs TCP's ACK and ours, and a trip through the worker.
 */
#define SKIFF_STREAM_DISCOUNT	4

/**
 * struct skiff_turn - what a QP's owner carries with it
 * @qp: which it owns
 * @port: the QP's
 * @now: see skiff_now()
 * @budget: what the current stage has left
 * @unfinished: a stage ran out of budget
 * @cursor: the memory in use
 * @tx: the packets to send
 * @why: the reason for whatever was refused last
 */
struct skiff_turn {
	struct skiff_qp *qp;
	struct skiff_port *port;
	ktime_t now;
	int budget;
	bool unfinished;
	struct skiff_cursor cursor;
	struct skiff_output_turn tx;
	struct skiff_cause why;
};

/* For skiff_qp_fail(), where a completion tells the ULP. */
#define SKIFF_NO_EVENT	(-1)

int skiff_qp_module_init(void);
void skiff_qp_module_exit(void);
struct skiff_qp *skiff_qp_alloc(void);
void skiff_qp_put(struct skiff_qp *qp);
void skiff_qp_set_state(struct skiff_qp *qp, enum ib_qp_state state);
void skiff_qp_fail(struct skiff_qp *qp, int event);
void skiff_qp_fail_recv(struct skiff_qp *qp, const struct skiff_sink *sink,
			enum ib_wc_status status, enum skiff_reason reason);
void skiff_qp_overrun(struct skiff_qp *qp, const struct skiff_cq *cq);
bool skiff_qp_charge(struct skiff_qp *qp, u32 bytes, bool lasting);
void skiff_qp_uncharge(struct skiff_qp *qp, u32 bytes);

/* qp/report.c */
void skiff_report_request(struct skiff_qp *qp, const struct skiff_send_wqe *wqe,
			  enum skiff_diag_event event, const struct skiff_cause *cause);
void skiff_report_packet(struct skiff_qp *qp, enum skiff_diag_event event,
			 const struct skiff_header *header, const struct skiff_address *peer,
			 const struct skiff_cause *cause);
void skiff_report_qp(struct skiff_qp *qp, enum skiff_diag_event event,
		     const struct skiff_cause *cause);

/* As skiff_drop(), for packets on which the QP reports by itself. */
static inline void skiff_qp_drop(struct skiff_qp *qp, enum skiff_counter counter, u32 packets)
{
	skiff_counters_drop(&qp->dev->port.ibdev, qp->dev->port.counters, counter, packets);
}

void skiff_qp_drop_unsent(struct skiff_qp *qp, enum skiff_counter counter,
			  const struct skiff_header *header, const struct skiff_cause *cause);

/* For what can outlast destroy_qp: a page fault, or an skb. */
static inline void skiff_qp_get(struct skiff_qp *qp)
{
	refcount_inc(&qp->refs);
}

static inline bool skiff_qp_is_datagram(const struct skiff_qp *qp)
{
	return qp->transport == IB_OPCODE_UD;
}

static inline bool skiff_qp_is_receiving(const struct skiff_qp *qp)
{
	return BIT(qp->state) & (BIT(IB_QPS_RTR) | BIT(IB_QPS_RTS) | BIT(IB_QPS_SQD) |
				 BIT(IB_QPS_SQE));
}

static inline bool skiff_qp_is_sending(const struct skiff_qp *qp)
{
	return qp->state == IB_QPS_RTS || qp->state == IB_QPS_SQD;
}

static inline u32 skiff_qp_mtu(const struct skiff_qp *qp)
{
	return 1U << qp->attr.mtu_shift;
}

/* This is inline so that the caller's fields go straight to the CQE, and @wc is never built. */
static __always_inline void skiff_qp_complete(struct skiff_qp *qp, struct skiff_cq *cq,
					      struct ib_wc *wc, bool solicited)
{
	wc->qp = qp->ibqp;
	wc->port_num = SKIFF_PORT_NUM;
	/* ibv_poll_cq(3) leaves these undefined. Make sends and receives look like each other. */
	if (unlikely(wc->status) && qp->strict && !qp->kernel) {
		wc->opcode = wc->opcode & IB_WC_RECV ? IB_WC_SEND : IB_WC_RECV;
		wc->byte_len = 0;
	}
	if (unlikely(!skiff_cq_push(cq, wc, solicited)))
		skiff_qp_overrun(qp, cq);
}

/* Complete the receive that the QP has taken. */
static __always_inline void skiff_qp_complete_recv(struct skiff_qp *qp,
						   const struct skiff_sink *sink, struct ib_wc *wc,
						   bool solicited)
{
	qp->recv->taken = false;
	wc->wr_id = qp->recv->wr_id;
	skiff_qp_complete(qp, sink->cq, wc, solicited);
}

/* Set the BTH of a packet for the QP's peer, with no flags and no payload. */
static inline void skiff_qp_header(const struct skiff_qp *qp, struct skiff_header *header,
				   u8 opcode, u32 psn)
{
	header->opcode = opcode;
	header->solicited = false;
	header->ack_request = false;
	header->pkey = READ_ONCE(qp->dev->port.pkeys[qp->attr.pkey_index]);
	header->qpn = qp->path.remote_qpn;
	header->psn = psn;
	header->payload_len = 0;
}

/* The time, read at most once for each train that is sent. */
static inline ktime_t skiff_now(struct skiff_turn *turn)
{
	if (!turn->now)
		turn->now = ktime_get();
	return turn->now;
}

static inline void skiff_turn_set_timer(struct skiff_turn *turn, enum skiff_deadline which,
					u64 delay_ns)
{
	skiff_timer_set(&turn->qp->timer, which, ktime_add_ns(skiff_now(turn), delay_ns));
}

/* Ask before each piece of work. After a no, a worker will take another turn. */
static inline bool skiff_has_budget(struct skiff_turn *turn)
{
	if (likely(turn->budget > 0))
		return true;
	turn->unfinished = true;
	return false;
}

static inline void skiff_spend(struct skiff_turn *turn, u32 packets, u32 bytes)
{
	turn->budget -= packets * SKIFF_PACKET_COST + bytes;
}

/* After each train: a turn cannot be preempted, so the stage ends if a task wants the CPU. */
static inline void skiff_check_resched(struct skiff_turn *turn)
{
	if (unlikely(need_resched()))
		turn->budget = 0;
}

/* As skiff_output(), past the rules for faults, and past the limiter if it is to be @limited. */
static __always_inline int skiff_send(struct skiff_turn *turn, struct skiff_segment *seg,
				      const struct skiff_payload *payload, bool limited)
{
	if (skiff_rules_have(&turn->port->rules, SKIFF_OUTPUT_ACTIONS))
		return skiff_inject_output(turn, seg, payload, limited);
	return unlikely(limited) ? skiff_output_limited(turn, seg, payload) :
				   skiff_output(turn, seg, payload);
}

/* As skiff_output_control(), past the rules for faults. */
static __always_inline void skiff_send_control(struct skiff_turn *turn, struct skiff_segment *seg)
{
	if (skiff_rules_have(&turn->port->rules, SKIFF_OUTPUT_ACTIONS))
		skiff_inject_control(turn, seg);
	else
		skiff_output_control(turn, seg);
}

#endif /* SKIFF_QP_QP_H */
