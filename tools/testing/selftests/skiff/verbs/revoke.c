// SPDX-License-Identifier: GPL-2.0
/* Once a revocation has returned, no request reaches the memory, even one that is under way. */
#include <stdatomic.h>

#include "harness/harness.h"

#define LEN	(256 * KiB)
#define DEPTH	4
#define ROUNDS	3
#define SECRET	0xa5

enum revocation {
	DEREGISTER,
	DEREGISTER_ON_DEMAND,
	INVALIDATE_WINDOW,
	FREE_WINDOW,
	FAIL_QP,
	DESTROY_QP,
};

struct storm {
	struct qp *qp;
	struct op op;
	atomic_uint completed;
	enum ibv_wc_status ending;
};

/*
 * Keeps the send queue full until a request fails. If responses were being sent
 * again just then, flushed requests may come before the one that is to blame.
 */
static void rage(void *arg)
{
	struct storm *storm = arg;

	for (int i = 0; i < DEPTH; i++)
		op_post_send(storm->qp, &storm->op);
	while (!(storm->ending = next_wc(storm->qp->ibv->send_cq).status)) {
		storm->completed++;
		op_post_send(storm->qp, &storm->op);
	}
	for (int i = 1; i < DEPTH && storm->ending == IBV_WC_WR_FLUSH_ERR; i++)
		storm->ending = next_wc(storm->qp->ibv->send_cq).status;
}

static pthread_t storm_start(struct storm *storm)
{
	pthread_t thread = thread_start(rage, storm);

	wait_until(storm->completed);
	usleep(rnd() % 2000);
	return thread;
}

static void run_local(struct qp *qp, struct ibv_send_wr wr)
{
	struct ibv_send_wr *bad;

	wr.send_flags = IBV_SEND_SIGNALED;
	check_eq(ibv_post_send(qp->ibv, &wr, &bad), 0);
	expect_wc(qp->ibv->send_cq, 0, IBV_WC_SUCCESS);
}

static struct ibv_mw *open_window(struct qp *qp, struct buf *buf)
{
	struct ibv_mw *mw = must(ibv_alloc_mw(qp->ibv->pd, IBV_MW_TYPE_2));

	buf->rkey = ibv_inc_rkey(mw->rkey);
	run_local(qp, (struct ibv_send_wr){
		.opcode = IBV_WR_BIND_MW,
		.bind_mw = { mw, buf->rkey, { buf->mr, buf->iova, buf->len, ACCESS_REMOTE } },
	});
	return mw;
}

static void revoke_access(enum revocation how, struct qp *qp, struct buf *buf, struct ibv_mw *mw)
{
	switch (how) {
	case DEREGISTER:
	case DEREGISTER_ON_DEMAND:
		return buf_deregister(buf);
	case INVALIDATE_WINDOW:
		return run_local(qp, (struct ibv_send_wr){
			.opcode = IBV_WR_LOCAL_INV,
			.invalidate_rkey = buf->rkey,
		});
	case FREE_WINDOW:
		return check_ok(ibv_dealloc_mw(mw));
	case FAIL_QP:
		return qp_move(qp, IBV_QPS_ERR);
	case DESTROY_QP:
		return check_ok(ibv_destroy_qp(qp->ibv));
	}
}

/* The owner fills the memory with a secret, which must neither be overwritten nor be read. */
static void revoke_target(enum revocation how, enum ibv_wr_opcode opcode)
{
	unsigned int on_demand = how == DEREGISTER_ON_DEMAND ? IBV_ACCESS_ON_DEMAND : 0;
	struct buf *remote = buf_new_access(end_b->pd, LEN,
					    ACCESS_ALL | IBV_ACCESS_MW_BIND | on_demand);
	bool silent = how == FAIL_QP || how == DESTROY_QP;
	struct storm storm = { .qp = pair_open(NULL) };
	struct buf *local = buf_new(end_a, LEN);
	struct ibv_mw *mw = NULL;
	pthread_t thread;

	trying("%s", opcode_name(opcode));
	if (how == INVALIDATE_WINDOW || how == FREE_WINDOW)
		mw = open_window(storm.qp->peer, remote);
	memset(local->mem, 0, LEN);
	memset(local->model, 0, LEN);
	memset(remote->mem, 0, LEN);
	memset(remote->model, SECRET, LEN);
	storm.op = op_make(opcode, local, 0, remote, 0, LEN);
	storm.op.compare_add = 0;

	thread = storm_start(&storm);
	revoke_access(how, storm.qp->peer, remote, mw);
	memset(remote->mem, SECRET, LEN);
	if (silent) {
		linger();
		qp_move(storm.qp, IBV_QPS_ERR);
	}
	thread_join(thread);
	check_eq(storm.ending, silent ? IBV_WC_WR_FLUSH_ERR : IBV_WC_REM_ACCESS_ERR);
	bufs_check();
}

static void revoke_under_traffic(enum revocation how)
{
	for (int round = 0; round < ROUNDS; round++) {
		revoke_target(how, IBV_WR_RDMA_WRITE);
		revoke_target(how, IBV_WR_RDMA_READ);
	}
	revoke_target(how, IBV_WR_ATOMIC_FETCH_AND_ADD);
}

TEST_CASE(revoke, deregister, 0)
{
	revoke_under_traffic(DEREGISTER);
}

TEST_CASE(revoke, deregister_on_demand, 0)
{
	revoke_under_traffic(DEREGISTER_ON_DEMAND);
}

TEST_CASE(revoke, invalidate_window, 0)
{
	revoke_under_traffic(INVALIDATE_WINDOW);
}

TEST_CASE(revoke, free_window, 0)
{
	revoke_under_traffic(FREE_WINDOW);
}

TEST_CASE(revoke, fail_qp, 0)
{
	revoke_under_traffic(FAIL_QP);
}

TEST_CASE(revoke, destroy_qp, 0)
{
	revoke_under_traffic(DESTROY_QP);
}

/* The requester's own region goes, while READ responses are coming into it. */
TEST_CASE(revoke, deregister_read_sink, 0)
{
	for (int round = 0; round < ROUNDS; round++) {
		struct storm storm = { .qp = pair_open(NULL) };
		struct buf *local;
		pthread_t thread;

		storm.op = op_fresh(storm.qp, IBV_WR_RDMA_READ, LEN);
		local = storm.op.local.at[0].buf;
		thread = storm_start(&storm);
		buf_deregister(local);
		buf_randomize(local, 0, LEN);
		thread_join(thread);
		check_eq(storm.ending, IBV_WC_LOC_PROT_ERR);
	}
}

TEST_CASE(revoke, deregister_write_source, 0)
{
	for (int round = 0; round < ROUNDS; round++) {
		struct storm storm = { .qp = pair_open(NULL) };
		pthread_t thread;

		storm.op = op_fresh(storm.qp, IBV_WR_RDMA_WRITE, LEN);
		op_apply(&storm.op);
		thread = storm_start(&storm);
		buf_deregister(storm.op.local.at[0].buf);
		thread_join(thread);
		check_eq(storm.ending, IBV_WC_LOC_PROT_ERR);
	}
}

TEST_CASE(revoke, deregister_posted_receive, 0)
{
	struct qp *qp = pair_open(NULL);
	struct op op = op_fresh(qp, IBV_WR_SEND, 9000);

	op_post_recv(qp, &op);
	buf_deregister(op.remote.at[0].buf);
	op_post_send(qp, &op);
	expect_wc(qp->ibv->send_cq, op.id, IBV_WC_REM_OP_ERR);
	expect_wc(qp->peer->ibv->recv_cq, op.id, IBV_WC_LOC_PROT_ERR);
}
