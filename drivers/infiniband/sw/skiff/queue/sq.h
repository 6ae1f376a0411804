/* SPDX-License-Identifier: GPL-2.0 */
/* A send queue, and its WQEs as the transport keeps them: private, and checked. */
#ifndef SKIFF_QUEUE_SQ_H
#define SKIFF_QUEUE_SQ_H

#include <uapi/rdma/skiff_verbs.h>

#include "mem/access.h"
#include "queue/ring.h"

/* What an operation does. */
#define SKIFF_OP_GATHERS	BIT(0)	/* sends a payload */
#define SKIFF_OP_RD_ATOMIC	BIT(1)	/* awaits responses, and counts against max_rd_atomic */
#define SKIFF_OP_SCATTERS	BIT(2)	/* places what they carry */
#define SKIFF_OP_LOCAL		BIT(3)	/* sends nothing */
#define SKIFF_OP_ATOMIC		BIT(4)
#define SKIFF_OP_KERNEL		BIT(5)	/* not for userspace */

/**
 * struct skiff_op - the rules for one work request opcode
 * @flags: the bits above
 * @qp_types: a bit for each type of QP that has it
 * @wc_opcode: for its completion
 * @wire: the BTH's operation, for a message of one packet
 */
struct skiff_op {
	u8 flags;
	u16 qp_types;
	u8 wc_opcode;
	u8 wire;
};

/* What a WQE of userspace finds by number. It outlives its AH by a grace period. */
struct skiff_ah_entry {
	struct skiff_address address;
	const struct ib_pd *pd;
	u32 number;
	struct rcu_head rcu;
};

struct skiff_ah {
	struct ib_ah ibah;
	struct skiff_address address;
	struct skiff_ah_entry *entry;
};

static inline struct skiff_ah *to_skiff_ah(struct ib_ah *ibah)
{
	return container_of(ibah, struct skiff_ah, ibah);
}

/**
 * struct skiff_send_wqe - a send work request
 * @wr_id: the ULP's
 * @op: the rules for @opcode
 * @opcode: an enum ib_wr_opcode
 * @flags: enum ib_send_flags
 * @status: the error with which it will complete when its turn comes, or 0
 * @num_sge: the length of @sge
 * @length: of the message
 * @immediate: immediate data in host order, or a key to invalidate
 * @first_psn: its first PSN, once it has started
 * @end_psn: the PSN after its last
 * @srqn: for XRC
 * @remote: for RDMA and atomics
 * @ud: for a datagram
 * @bind: for BIND_MW
 * @reg: for REG_MR
 * @cause: in the place of those, the reason for a @status other than a flush
 * @sge: its memory
 * @data: its payload instead, with IB_SEND_INLINE
 */
struct skiff_send_wqe {
	u64 wr_id;
	const struct skiff_op *op;
	u8 opcode;
	u8 flags;
	u8 status;
	u8 num_sge;
	u32 length;
	u32 immediate;
	u32 first_psn;
	u32 end_psn;
	u32 srqn;
	union {
		struct {
			u64 iova;
			u64 swap_add;
			u64 compare;
			u32 rkey;
			u8 flush_type;
			u8 flush_level;
		} remote;
		struct {
			struct skiff_address address;
			u32 qpn;
			u32 qkey;
			u16 pkey_index;
			u16 mss;	/* this and the rest are for a large send */
			u16 header_len;
			const void *header;
		} ud;
		struct skiff_bind_wr bind;
		struct skiff_reg_wr reg;
		struct skiff_cause cause;
	};
	union {
		DECLARE_FLEX_ARRAY(struct ib_sge, sge);
		DECLARE_FLEX_ARRAY(u8, data);
	};
};

/*
 * A WQE passes four indices, which are not masked. The QP's owner moves them, except
 * that kernel ULPs move tail.
 */
struct skiff_sq {
	/* private: */
	struct skiff_ring ring;	/* what userspace posts to; unused for kernel ULPs */
	void *wqes;		/* kernel ULPs post here; userspace's are copied here */
	u32 mask;
	u32 stride;
	u32 max_sge;
	u32 max_sge_rd;
	u32 max_inline;
	u32 done;		/* the oldest that has not completed */
	u32 head;		/* the oldest that the protocol has not finished */
	u32 started;		/* the oldest that has no PSNs yet */
	u32 tail;		/* the first free place */
	bool has_threshold;	/* the provider heeds the ring's doorbell threshold */
	bool excused;		/* that is not 0 */
	spinlock_t lock;	/* serialises kernel ULPs that post, and a reset */
};

int skiff_sq_init(struct skiff_sq *sq, struct ib_qp_cap *cap, u32 max_sge_rd,
		  struct ib_ucontext *context, bool has_threshold, struct mminfo *mminfo);
void skiff_sq_destroy(struct skiff_sq *sq);
int skiff_sq_post(struct skiff_sq *sq, const struct ib_qp *ibqp, const enum ib_qp_state *state,
		  const struct ib_send_wr **wr, struct skiff_cause *why);
u32 skiff_sq_fetch(struct skiff_sq *sq, const struct ib_qp *ibqp);
void skiff_sq_reset(struct skiff_sq *sq);

static inline bool skiff_sq_is_user(const struct skiff_sq *sq)
{
	return sq->ring.map;
}

/* For a kernel ULP's queue, from anywhere. */
static inline bool skiff_sq_is_empty(const struct skiff_sq *sq)
{
	return READ_ONCE(sq->done) == READ_ONCE(sq->tail);
}

/* The rest is for the QP's owner. */
static inline struct skiff_send_wqe *skiff_sq_at(const struct skiff_sq *sq, u32 index)
{
	return sq->wqes + (size_t)(index & sq->mask) * sq->stride;
}

static inline u32 skiff_sq_done(const struct skiff_sq *sq)
{
	return sq->done;
}

static inline u32 skiff_sq_head(const struct skiff_sq *sq)
{
	return sq->head;
}

static inline u32 skiff_sq_started(const struct skiff_sq *sq)
{
	return sq->started;
}

static inline void skiff_sq_start(struct skiff_sq *sq)
{
	sq->started++;
}

/* The protocol has finished the WQE at the head, whether or not that had started. */
static inline void skiff_sq_finish(struct skiff_sq *sq, enum ib_wc_status status)
{
	skiff_sq_at(sq, sq->head)->status = status;
	if (sq->started == sq->head)
		sq->started++;
	sq->head++;
}

/* Free the oldest WQE's place. That must show before its completion does. */
static inline void skiff_sq_pop(struct skiff_sq *sq)
{
	smp_store_release(&sq->done, sq->done + 1); /* pairs with skiff_sq_post() */
	if (sq->ring.map)
		skiff_ring_consume(&sq->ring, 1);
}

static inline u32 *skiff_sq_threshold(const struct skiff_sq *sq)
{
	return &((struct skiff_send_ring *)sq->ring.shared)->doorbell_threshold;
}

/*
 * Let userspace post without a doorbell until its ring holds @threshold WQEs. The
 * owner must know that the requester will look at the queue again.
 */
static inline void skiff_sq_excuse_doorbells(struct skiff_sq *sq, u32 threshold)
{
	if (sq->has_threshold) {
		WRITE_ONCE(*skiff_sq_threshold(sq), threshold);
		sq->excused = true;
	}
}

/* End that. The next fetch finds every WQE for which no doorbell will come. */
static inline void skiff_sq_need_doorbells(struct skiff_sq *sq)
{
	if (sq->excused) {
		smp_store_mb(*skiff_sq_threshold(sq), 0); /* pairs with the provider's barrier */
		sq->excused = false;
	}
}

#endif /* SKIFF_QUEUE_SQ_H */
