/* SPDX-License-Identifier: GPL-2.0 */
/* A QP's way to its link. All of it is for the QP's owner, unless it says otherwise. */
#ifndef SKIFF_TRANSPORT_OUTPUT_H
#define SKIFF_TRANSPORT_OUTPUT_H

#include "link/packet/builder.h"
#include "link/tcp/record.h"
#include "mem/access.h"
#include "transport/limiter.h"

struct skiff_qp;
struct skiff_turn;

struct skiff_output {
	/* private: */
	bool connected;			/* the QP's path is in use */
	bool throttled;			/* waiter is in line, or has a quantum */
	struct skiff_txq_waiter waiter;
	struct skiff_limiter limiter;	/* for READ responses, UC and UD */
};

/* What lasts only for a turn. */
struct skiff_output_turn {
	/* private: */
	struct ubuf_info *ubuf;		/* tracks the open train's attached pages; or NULL */
	int quantum;			/* what the txq has let each stage send */
	int credit;			/* what the current stage has left of that */
	bool blocked;			/* the current stage has to wait for the txq */
	bool local;			/* the path has been found to lead to its own port */
	struct skiff_address back;	/* if so, how the other QP sees it */
	struct skiff_builder builder;
	struct skiff_framer framer;	/* in its place, on a stream */
};

/**
 * struct skiff_payload - where a segment's payload comes from
 * @data: private memory; if NULL, @sgl
 * @sgl: a ULP's memory
 * @offset: into either
 * @zerocopy: it is the first transmission of the latest WQE to start, whose ULP may not
 *	touch it before the completion
 */
struct skiff_payload {
	const void *data;
	struct skiff_sgl sgl;
	u32 offset;
	bool zerocopy;
};

int skiff_output_module_init(void);
void skiff_output_module_exit(void);
void skiff_output_connect(struct skiff_qp *qp, const struct skiff_address *address, u32 remote_qpn);
void skiff_output_reset(struct skiff_qp *qp);
void skiff_output_begin(struct skiff_turn *turn);
void skiff_output_redirect(struct skiff_turn *turn, const struct skiff_address *address,
			   u32 remote_qpn);
u8 *skiff_output_gather(struct skiff_turn *turn, const struct skiff_payload *payload, u32 len,
			u32 headroom);
int skiff_output(struct skiff_turn *turn, struct skiff_segment *seg,
		 const struct skiff_payload *payload);
int skiff_output_limited(struct skiff_turn *turn, struct skiff_segment *seg,
			 const struct skiff_payload *payload);
void skiff_output_control(struct skiff_turn *turn, struct skiff_segment *seg);
void skiff_output_corrupt(struct skiff_turn *turn, struct skiff_segment *seg);
void skiff_output_flush(struct skiff_turn *turn);
u64 skiff_output_stalled_ns(const struct skiff_qp *qp);

/* For how long an unreliable QP waits for a NIC that takes nothing. Then it drops packets. */
#define SKIFF_UNRELIABLE_PATIENCE_NS	(2 * NSEC_PER_SEC)

static inline void skiff_output_init(struct skiff_output *output,
				     void (*wake)(struct skiff_txq_waiter *waiter))
{
	output->waiter.wake = wake;
}

static inline struct skiff_output *skiff_output_of_waiter(struct skiff_txq_waiter *waiter)
{
	return container_of(waiter, struct skiff_output, waiter);
}

static inline struct skiff_limiter *skiff_output_limiter(struct skiff_output *output)
{
	return &output->limiter;
}

static inline bool skiff_output_is_limited(const struct skiff_output *output)
{
	return skiff_limiter_is_on(&output->limiter);
}

/* From anywhere. */
static inline bool skiff_output_is_throttled(const struct skiff_output *output)
{
	return READ_ONCE(output->throttled);
}

/* Requests get the quantum anew, so that they and responses cannot starve each other. */
static inline void skiff_output_begin_requests(struct skiff_output_turn *tx)
{
	tx->credit = max(tx->credit, tx->quantum);
	tx->quantum = 0;
	tx->blocked = false;
}

/* Is there a train for skiff_output_flush() to send? */
static inline bool skiff_output_is_open(const struct skiff_output_turn *tx)
{
	return skiff_builder_is_open(&tx->builder) || skiff_framer_is_open(&tx->framer);
}

/* Has a request had to wait since then? */
static inline bool skiff_output_is_blocked(const struct skiff_output_turn *tx)
{
	return tx->blocked;
}

#endif /* SKIFF_TRANSPORT_OUTPUT_H */
