// SPDX-License-Identifier: GPL-2.0
/* Posting without a system call, and never in vain. */
#include <stdio.h>

#include "harness/harness.h"

#define DEPTH	64

/* A doorbell is a write(), and nothing else here is. */
static unsigned long doorbells(void)
{
	FILE *file = fopen("/proc/self/io", "r");
	unsigned long count;

	if (!file)
		skip("this kernel does not count system calls");
	check_eq(fscanf(file, "rchar: %*u wchar: %*u syscr: %*u syscw: %lu", &count), 1);
	fclose(file);
	return count;
}

TEST_CASE(doorbell, one_for_a_batch, PROVIDER)
{
	struct qp *qp = pair_open(&(struct qp_opts){ .send_ops = IBV_QP_EX_WITH_RDMA_WRITE });
	unsigned long before = doorbells();
	struct op ops[20];

	ibv_wr_start(qp->ex);
	array_for_each(op, ops) {
		*op = op_fresh(qp, IBV_WR_RDMA_WRITE, 64);
		op_build(qp, op);
	}
	check_ok(ibv_wr_complete(qp->ex));
	check_eq(doorbells() - before, 1);
	array_for_each(op, ops)
		op_finish(qp, op);
}

/* The first request stays in the queue, so the kernel has to come back whatever follows. */
static struct qp *post_to_a_stopped_queue(struct op *ops, int count)
{
	struct qp *qp = pair_open(NULL);
	unsigned long before;

	qp_move(qp, IBV_QPS_SQD);
	before = doorbells();
	for (int i = 0; i < count; i++) {
		ops[i] = op_fresh(qp, IBV_WR_RDMA_WRITE, 64);
		op_post(qp, &ops[i]);
	}
	check_eq(doorbells() - before, 1);
	return qp;
}

TEST_CASE(doorbell, none_while_requests_wait, PROVIDER)
{
	struct op ops[20];
	struct qp *qp = post_to_a_stopped_queue(ops, ARRAY_SIZE(ops));

	qp_move(qp, IBV_QPS_RTS);
	array_for_each(op, ops)
		op_finish(qp, op);
	qp_exercise(qp);
}

TEST_CASE(doorbell, needed_again_after_an_error_or_a_reset, PROVIDER)
{
	struct op ops[5];
	struct qp *qp = post_to_a_stopped_queue(ops, ARRAY_SIZE(ops));
	struct ibv_send_wr *bad, wr = { .opcode = IBV_WR_SEND };

	qp_move(qp, IBV_QPS_ERR);
	array_for_each(op, ops)
		expect_wc(qp->ibv->send_cq, op->id, IBV_WC_WR_FLUSH_ERR);
	op_run_failing(qp, ops, IBV_WC_WR_FLUSH_ERR);

	qp = post_to_a_stopped_queue(ops, ARRAY_SIZE(ops));
	qp_move(qp, IBV_QPS_RESET);
	check_eq(ibv_post_send(qp->ibv, &wr, &bad), EINVAL);
	qp_reconnect(qp);
	qp_exercise(qp);
}

/*
 * Bursts that end at any moment of the kernel's wait for more. UC has no timers
 * or acknowledgments that would find a forgotten request. A run of full bursts
 * makes the kernel wait for a whole queue, which the next then fails to fill.
 */
TEST_CASE(doorbell, no_burst_is_forgotten, PROVIDER)
{
	static const enum ibv_qp_type types[] = { IBV_QPT_RC, IBV_QPT_UC };

	array_for_each(type, types) {
		struct qp *qp = pair_open_type(*type);
		struct op op = op_fresh(qp, IBV_WR_RDMA_WRITE, 8);

		/* The target then looks the same whenever the last WRITE arrives. */
		buf_store(op.remote.at[0].buf, 0, op.local.at[0].buf->mem, 8);
		for (int round = 0; round < 300; round++) {
			bool full = round % 16 < 6;
			int count = full ? DEPTH : rnd_range(1, DEPTH);

			for (int i = 0; i < count; i++) {
				for (volatile int pause = full ? 0 : rnd() % 500; pause; pause--)
					;
				op_post_send(qp, &op);
			}
			while (count--)
				op_expect_send(qp, &op);
		}
	}
}

TEST_CASE(doorbell, burst_that_fails_is_flushed, PROVIDER)
{
	struct qp *qp = pair_open(NULL);
	struct op good = op_fresh(qp, IBV_WR_RDMA_WRITE, 8), bad = good;

	op_run(qp, &good);
	bad.rkey ^= 1;
	for (int round = 0; round < 30; round++) {
		int culprit = rnd() % DEPTH;

		for (int i = 0; i < DEPTH; i++)
			op_post_send(qp, i == culprit ? &bad : &good);
		for (int i = 0; i < DEPTH; i++)
			expect_wc(qp->ibv->send_cq, good.id, i < culprit ? IBV_WC_SUCCESS :
				  i == culprit ? IBV_WC_REM_ACCESS_ERR : IBV_WC_WR_FLUSH_ERR);
		qp_reconnect(qp);
	}
}
