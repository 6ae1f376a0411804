// SPDX-License-Identifier: GPL-2.0
/* Work queues with many requests in them: order, signalling, fences and capacity. */
#include "harness/harness.h"

#define SLOT 2056

static struct op *ops_new(int n)
{
	return must(calloc(n, sizeof(struct op)));
}

/* Posts all of @ops with one call. */
static void post_chain(struct qp *qp, const struct op *ops, int n)
{
	struct ibv_send_wr *bad, *wrs = must(calloc(n, sizeof(*wrs)));
	struct ibv_sge *sges = must(calloc(n, sizeof(*sges)));

	for (int i = 0; i < n; i++) {
		op_post_recv(qp, &ops[i]);
		op_to_wr(qp, &ops[i], &wrs[i], &sges[i]);
		wrs[i].next = i + 1 < n ? &wrs[i + 1] : NULL;
	}
	check_eq(ibv_post_send(qp->ibv, wrs, &bad), 0);
	free(wrs);
	free(sges);
}

static void deep_mix(struct qp *qp, int n, bool chained)
{
	struct buf *local = buf_new(end_a, n * SLOT), *remote = buf_new(end_b, n * SLOT);
	struct op *ops = ops_new(n);

	for (int i = 0; i < n; i++) {
		ops[i] = op_make(rc_opcodes[rnd() % ARRAY_SIZE(rc_opcodes)], local, i * SLOT,
				 remote, i * SLOT, rnd_range(0, SLOT));
		if (!chained)
			op_post(qp, &ops[i]);
	}
	if (chained)
		post_chain(qp, ops, n);
	for (int i = 0; i < n; i++) {
		trying("request %d, a %s", i, opcode_name(ops[i].opcode));
		op_finish(qp, &ops[i]);
	}
	expect_no_wc(qp->ibv->send_cq);
	expect_no_wc(qp->peer->ibv->recv_cq);
}

TEST_CASE(queue, deep_mix, BASIC)
{
	deep_mix(pair_open(&(struct qp_opts){ .depth = 500 }), 500, false);
}

TEST_CASE(queue, deep_chain_across_psn_wrap, BASIC)
{
	struct qp *qp = pair_new(&(struct qp_opts){ .depth = 500 });

	qp->attr.sq_psn = PSN_MASK - 200;
	qp_connect(qp, qp->peer);
	deep_mix(qp, 500, true);
}

/* The requester holds back what the responder has no room for. */
TEST_CASE(queue, one_read_at_a_time, BASIC)
{
	struct qp *qp = pair_new(&(struct qp_opts){ .depth = 100 });

	qp->attr.max_rd_atomic = 1;
	qp->peer->attr.max_dest_rd_atomic = 1;
	qp_connect(qp, qp->peer);
	deep_mix(qp, 100, true);
}

/* A completion frees its slot at once, and those of the unsignalled requests before it. */
TEST_CASE(queue, selective_signalling, BASIC)
{
	struct qp *qp = pair_open(&(struct qp_opts){ .depth = 15 });
	int n = qp->cap.max_send_wr;
	struct buf *local = buf_new(end_a, n * 64), *remote = buf_new(end_b, n * 64);
	struct op *ops = ops_new(n);

	for (int round = 0; round < 20; round++) {
		buf_randomize(local, 0, local->len);
		for (int i = 0; i < n; i++) {
			ops[i] = op_make(rc_opcodes[rnd() % ARRAY_SIZE(rc_opcodes)], local, i * 64,
					 remote, i * 64, 64);
			if (i < n - 1 && rnd() % 8)
				ops[i].flags = 0;
			op_post(qp, &ops[i]);
		}
		for (int i = 0; i < n; i++)
			op_finish(qp, &ops[i]);
		expect_no_wc(qp->ibv->send_cq);
		bufs_check();
	}
}

TEST_CASE(queue, signal_all, BASIC)
{
	struct qp *qp = pair_open(&(struct qp_opts){ .signal_all = true });

	array_for_each(opcode, rc_opcodes) {
		struct op op = op_fresh(qp, *opcode, 100);

		op.flags = 0;
		op_post(qp, &op);
		op.flags = IBV_SEND_SIGNALED;
		op_finish(qp, &op);
	}
}

/* The fenced WRITE sends what the READ brought, and overwrites what the READ read. */
TEST_CASE(queue, fence, BASIC)
{
	const size_t len = 200 * KiB;
	struct buf *local = buf_new(end_a, len), *remote = buf_new(end_b, len);
	struct qp *qp = pair_open(NULL);
	struct op ops[] = {
		op_make(IBV_WR_RDMA_READ, local, 0, remote, 0, len),
		op_make(IBV_WR_RDMA_WRITE, local, len - 5000, remote, len - 5001, 5000),
		op_make(IBV_WR_ATOMIC_FETCH_AND_ADD, local, 0, remote, 64, 8),
		op_make(IBV_WR_SEND, local, 0, remote, 128, 8),
	};

	ops[1].flags |= IBV_SEND_FENCE;
	ops[3].flags |= IBV_SEND_FENCE;
	post_chain(qp, ops, ARRAY_SIZE(ops));
	array_for_each(op, ops)
		op_finish(qp, op);
}

TEST_CASE(queue, read_sees_earlier_write, BASIC)
{
	const size_t len = 100 * KiB;
	struct buf *local = buf_new(end_a, 2 * len), *remote = buf_new(end_b, len);
	struct qp *qp = pair_open(NULL);
	struct op ops[] = {
		op_make(IBV_WR_RDMA_WRITE, local, 0, remote, 0, len),
		op_make(IBV_WR_RDMA_READ, local, len, remote, 0, len),
	};

	post_chain(qp, ops, ARRAY_SIZE(ops));
	array_for_each(op, ops)
		op_finish(qp, op);
}

TEST_CASE(queue, receive_follows_earlier_write, BASIC)
{
	struct qp *qp = pair_open(NULL);
	struct op ops[] = { op_fresh(qp, IBV_WR_RDMA_WRITE, 300 * KiB), op_empty() };

	post_chain(qp, ops, ARRAY_SIZE(ops));
	op_expect_recv(qp, &ops[1]);
	op_apply(&ops[0]);
	bufs_check();
}

/* Nobody asks for an acknowledgment, and the data must still go out. */
TEST_CASE(queue, lone_unsignalled_write, BASIC)
{
	struct qp *qp = pair_open(NULL);
	struct op op = op_fresh(qp, IBV_WR_RDMA_WRITE, 40);
	struct buf *remote = op.remote.at[0].buf;

	for (int i = 0; i < 20; i++) {
		buf_randomize(op.local.at[0].buf, 0, 40);
		op.flags = IBV_SEND_INLINE;
		op_post(qp, &op);
		op_apply(&op);
		wait_until(!memcmp(remote->mem, remote->model, remote->len));
	}
}

TEST_CASE(queue, full_queues_refuse, BASIC)
{
	struct qp *qp = pair_open(&(struct qp_opts){ .depth = 10 });
	struct ibv_recv_wr *bad_recv, recv = {};
	struct ibv_send_wr *bad_send, send;
	struct op op = op_empty();

	/* The peer has no receive, so nothing leaves the send queue. */
	for (unsigned int i = 0; i < qp->cap.max_send_wr; i++)
		op_post_send(qp, &op);
	op_to_wr(qp, &op, &send, NULL);
	check_eq(ibv_post_send(qp->ibv, &send, &bad_send), ENOMEM);
	check(bad_send == &send);

	for (unsigned int i = 0; i < qp->cap.max_recv_wr; i++)
		check_eq(ibv_post_recv(qp->ibv, &recv, &bad_recv), 0);
	check_eq(ibv_post_recv(qp->ibv, &recv, &bad_recv), ENOMEM);
	check(bad_recv == &recv);

	for (unsigned int i = 0; i < qp->cap.max_send_wr; i++) {
		op_post_recv(qp, &op);
		op_finish(qp, &op);
	}
	expect_no_wc(qp->ibv->send_cq);
}

#define POSTERS		3
#define POSTER_OPS	200

struct poster {
	struct qp *qp;
	struct op ops[POSTER_OPS];
	pthread_t thread;
};

static void post_all(void *arg)
{
	struct poster *poster = arg;

	array_for_each(op, poster->ops)
		op_post(poster->qp, op);
}

TEST_CASE(queue, threads_share_a_qp, 0)
{
	struct qp *qp = pair_open(&(struct qp_opts){ .depth = POSTERS * POSTER_OPS });
	static struct poster posters[POSTERS];
	int done[POSTERS] = {};

	array_for_each(poster, posters) {
		struct buf *local = buf_new(end_a, POSTER_OPS * SLOT);
		struct buf *remote = buf_new(end_b, POSTER_OPS * SLOT);

		poster->qp = qp;
		for (int i = 0; i < POSTER_OPS; i++) {
			poster->ops[i] = op_make(rnd() % 2 ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ,
						 local, i * SLOT, remote, i * SLOT, SLOT - i);
			poster->ops[i].id = (poster - posters) * POSTER_OPS + i;
			op_apply(&poster->ops[i]);
		}
	}
	array_for_each(poster, posters)
		poster->thread = thread_start(post_all, poster);
	for (int i = 0; i < POSTERS * POSTER_OPS; i++) {
		struct ibv_wc wc = next_wc(qp->ibv->send_cq);

		check_eq(wc.status, IBV_WC_SUCCESS);
		check(wc.wr_id < POSTERS * POSTER_OPS);
		check_eq(wc.wr_id % POSTER_OPS, done[wc.wr_id / POSTER_OPS]++);
	}
	array_for_each(poster, posters)
		thread_join(poster->thread);
}
