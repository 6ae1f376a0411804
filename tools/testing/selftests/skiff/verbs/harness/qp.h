/* SPDX-License-Identifier: GPL-2.0 */
/* Queue pairs, their connection, and their completions. */
#ifndef HARNESS_QP_H
#define HARNESS_QP_H

#include "end.h"

#define QKEY		0x1badcafe
#define GRH_LEN		40
#define PSN_MASK	0xffffff
#define RETRY_FOREVER	7

/* A field left zero gets the default that its comment names. */
struct qp_opts {
	enum ibv_qp_type type;		/* RC */
	unsigned int depth;		/* 64, of each queue */
	unsigned int sges;		/* 4 */
	unsigned int max_inline;	/* 64 */
	bool signal_all;
	uint64_t send_ops;		/* if set, op_post() goes through ibv_wr_*() */
	struct ibv_pd *pd;		/* the end's */
	struct ibv_cq *send_cq;		/* one of its own */
	struct ibv_cq *recv_cq;		/* one of its own */
	struct ibv_srq *srq;
};

struct qp {
	struct end *end;
	struct qp *peer;
	struct ibv_qp *ibv;
	struct ibv_qp_ex *ex;
	struct ibv_qp_cap cap;
	/* What qp_move() sets. A case may change it before connecting. */
	struct ibv_qp_attr attr;

	/* UD only: the way to the peer, and where op_post() has GRHs land. */
	struct ibv_ah *ah;
	struct ibv_mr *grh;

	/* XRC targets only: the SRQ that the peer names. */
	uint32_t srqn;
};

struct ibv_cq *cq_new(struct end *end, int entries);

/* In the reset state. @opts may be NULL. */
struct qp *qp_new(struct end *end, const struct qp_opts *opts);
/* Takes over a QP that something else, such as rdma_cm, has made. */
struct qp *qp_adopt(struct end *end, struct ibv_qp *ibv);
/* Destroys the QP, but not its CQs. */
void qp_destroy(struct qp *qp);

/* Makes each the other's peer, and fills in their attributes, but moves neither. */
void qp_introduce(struct qp *qp, struct qp *peer);
/* The attributes that a QP of this type needs on its way from reset to @state. */
int qp_required_mask(enum ibv_qp_type type, enum ibv_qp_state state);
/* Makes one transition, with the required attributes. */
void qp_move(struct qp *qp, enum ibv_qp_state state);
/* Goes from the reset state up to @state, which is INIT, RTR or RTS. */
void qp_bring_up(struct qp *qp, enum ibv_qp_state state);
/* Introduces both, and brings them up to RTS. */
void qp_connect(struct qp *qp, struct qp *peer);
/* Resets the QP and its peer, and connects them again with new PSNs. */
void qp_reconnect(struct qp *qp);

/* A QP at end_a, whose peer is at end_b. Both are still in the reset state. */
struct qp *pair_new(const struct qp_opts *opts);
/* The same, connected. */
struct qp *pair_open(const struct qp_opts *opts);
struct qp *pair_open_type(enum ibv_qp_type type);

struct ibv_qp_attr qp_query(struct qp *qp);
enum ibv_qp_state qp_state(struct qp *qp);
const char *qp_type_name(enum ibv_qp_type type);

/* Waits for the next completion, whatever it is. */
struct ibv_wc next_wc(struct ibv_cq *cq);
/* Waits for the next completion, which must be this one. */
struct ibv_wc expect_wc(struct ibv_cq *cq, uint64_t wr_id, enum ibv_wc_status status);
/* Where the specification or the adapters allow several: @statuses has the BIT() of each. */
struct ibv_wc expect_wc_among(struct ibv_cq *cq, uint64_t wr_id, unsigned int statuses);
void expect_no_wc(struct ibv_cq *cq);

#endif
