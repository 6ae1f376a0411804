/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An operation between two buffers: the work request, the receive that it
 * consumes, and what both should do to memory and report in their completions.
 */
#ifndef HARNESS_OP_H
#define HARNESS_OP_H

#include "buf.h"
#include "qp.h"

#define SPANS_MAX 32

struct span {
	struct buf *buf;
	size_t off, len;
	uint32_t lkey;
};

struct spans {
	int n;
	struct span at[SPANS_MAX];
};

/* op_make() fills everything in. A case may then change any of it. */
struct op {
	enum ibv_wr_opcode opcode;
	unsigned int flags;
	uint64_t id;			/* of the send and of the receive */
	struct spans local;
	struct spans remote;		/* a SEND's receive, or the one target */
	uint64_t raddr;
	uint32_t rkey;
	uint32_t imm;			/* or the key to invalidate */
	uint64_t compare_add, swap;
	uint32_t qkey;
};

/* The operations that move any number of bytes, and those that also take in atomics. */
extern const enum ibv_wr_opcode transfer_opcodes[5], rc_opcodes[7];

const char *opcode_name(enum ibv_wr_opcode opcode);
bool opcode_is_send(enum ibv_wr_opcode opcode);
bool opcode_is_atomic(enum ibv_wr_opcode opcode);
/* READ and the atomics, whose data comes back to the requester. */
bool opcode_fetches(enum ibv_wr_opcode opcode);
bool opcode_needs_recv(enum ibv_wr_opcode opcode);
bool opcode_allowed(enum ibv_wr_opcode opcode, enum ibv_qp_type type);

void spans_add(struct spans *spans, struct buf *buf, size_t off, size_t len);
size_t spans_len(const struct spans *spans);

/*
 * A signalled operation. An atomic's length is always 8, and a compare-and-swap
 * matches what the target's model holds now.
 */
struct op op_make(enum ibv_wr_opcode opcode, struct buf *local, size_t local_off,
		  struct buf *remote, size_t remote_off, size_t len);
/* The same, between two new buffers of just that size in the PDs of @qp and its peer. */
struct op op_fresh(struct qp *qp, enum ibv_wr_opcode opcode, size_t len);

/* Fills in a work request, for a case that posts it by itself. */
void op_to_wr(struct qp *qp, const struct op *op, struct ibv_send_wr *wr, struct ibv_sge *sges);
/* Builds the request between the caller's ibv_wr_start() and ibv_wr_complete(). */
void op_build(struct qp *qp, const struct op *op);

/* @qp is the requester in all of these. Those about the receive do nothing if none is needed. */
void op_post_recv(struct qp *qp, const struct op *op);
void op_post_send(struct qp *qp, const struct op *op);
void op_post(struct qp *qp, const struct op *op);
void op_expect_send(struct qp *qp, const struct op *op);
struct ibv_wc op_expect_recv(struct qp *qp, const struct op *op);
/* Makes the operation's changes in the models. */
void op_apply(const struct op *op);
/* Expects both completions, the requester's only if signalled, and applies. */
void op_finish(struct qp *qp, const struct op *op);
/* Posts and finishes, and then checks the buffers that took part. */
void op_run(struct qp *qp, const struct op *op);
/* Posts, and expects the request to complete with the error @status. */
void op_run_failing(struct qp *qp, const struct op *op, enum ibv_wc_status status);
/* Expects the responder to refuse access and to say so, and both QPs to fail. */
void op_run_denied(struct qp *qp, const struct op *op);

/* A signalled SEND of no bytes. */
struct op op_empty(void);
/* An empty SEND, there and completed. Whatever was posted before it has then arrived. */
void qp_sync(struct qp *qp);
/* Shows that the QP works, with each operation that its type has. */
void qp_exercise(struct qp *qp);

#endif
