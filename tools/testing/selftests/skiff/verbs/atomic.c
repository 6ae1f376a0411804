// SPDX-License-Identifier: GPL-2.0
/* Compare-and-swap and fetch-and-add. */
#include "harness/harness.h"

#define RACERS		4
#define RACE_OPS	256

static const uint64_t edges[] = {
	0, 1, UINT32_MAX, 1ULL << 32, INT64_MAX, UINT64_MAX, 0x0102030405060708,
};

TEST_CASE(atomic, fetch_and_add, BASIC)
{
	struct qp *qp = pair_open(NULL);
	struct op op = op_fresh(qp, IBV_WR_ATOMIC_FETCH_AND_ADD, 8);

	array_for_each(start, edges) {
		array_for_each(add, edges) {
			buf_store(op.remote.at[0].buf, 0, start, sizeof(*start));
			op.compare_add = *add;
			op_run(qp, &op);
		}
	}
}

TEST_CASE(atomic, compare_and_swap, BASIC)
{
	struct qp *qp = pair_open(NULL);
	struct op op = op_fresh(qp, IBV_WR_ATOMIC_CMP_AND_SWP, 8);

	array_for_each(start, edges) {
		array_for_each(compare, edges) {
			buf_store(op.remote.at[0].buf, 0, start, sizeof(*start));
			op.compare_add = *compare;
			op.swap = rnd();
			op_run(qp, &op);
		}
	}
}

/* Only the target has to be aligned. The result may lie anywhere, even across pages. */
TEST_CASE(atomic, placement, BASIC)
{
	struct buf *local = buf_new(end_a, 2 * PAGE), *remote = buf_new(end_b, 2 * PAGE);
	const size_t targets[] = { 0, PAGE - 8, PAGE, 2 * PAGE - 8 };
	const size_t results[] = { 0, 1, PAGE - 3, 2 * PAGE - 8 };
	struct qp *qp = pair_open(NULL);

	array_for_each(target, targets) {
		array_for_each(result, results) {
			struct op op = op_make(rnd() % 2 ? IBV_WR_ATOMIC_FETCH_AND_ADD :
							   IBV_WR_ATOMIC_CMP_AND_SWP,
					       local, *result, remote, *target, 8);

			op_run(qp, &op);
		}
	}
}

struct racer {
	struct qp *qp;
	struct buf *results, *counter;
	pthread_t thread;
};

static void race(void *arg)
{
	struct racer *racer = arg;

	for (int i = 0; i < RACE_OPS; i++) {
		struct op op = op_make(IBV_WR_ATOMIC_FETCH_AND_ADD, racer->results, 8 * i,
				       racer->counter, 0, 8);

		op.id = i;
		op.compare_add = 1;
		op_post(racer->qp, &op);
	}
	for (int i = 0; i < RACE_OPS; i++)
		expect_wc(racer->qp->ibv->send_cq, i, IBV_WC_SUCCESS);
}

/* If each increment is indivisible, each value of the counter is fetched just once. */
TEST_CASE(atomic, racing_qps, BASIC)
{
	const uint64_t zero = 0, total = RACERS * RACE_OPS;
	struct buf *counter = buf_new(end_b, 8);
	bool seen[RACERS * RACE_OPS] = {};
	struct racer racers[RACERS];

	buf_store(counter, 0, &zero, sizeof(zero));
	array_for_each(racer, racers) {
		racer->qp = pair_open(&(struct qp_opts){ .depth = RACE_OPS });
		racer->results = buf_new(end_a, 8 * RACE_OPS);
		racer->counter = counter;
	}
	array_for_each(racer, racers)
		racer->thread = thread_start(race, racer);
	array_for_each(racer, racers) {
		const uint64_t *fetched = (uint64_t *)racer->results->mem;

		thread_join(racer->thread);
		for (int i = 0; i < RACE_OPS; i++) {
			check(fetched[i] < total && !seen[fetched[i]]);
			check(!i || fetched[i] > fetched[i - 1]);
			seen[fetched[i]] = true;
		}
		buf_accept(racer->results, 0, racer->results->len);
	}
	memcpy(counter->model, &total, sizeof(total));
}

/* ibv_post_send() refuses this in the library; ibv_wr_*() leaves it to the responder. */
TEST_CASE(atomic, misaligned_target, 0)
{
	struct buf *local = buf_new(end_a, 8), *remote = buf_new(end_b, 16);
	struct qp_opts opts = { .send_ops = IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD };
	struct qp *qp = pair_open(&opts);
	struct op op = op_make(IBV_WR_ATOMIC_FETCH_AND_ADD, local, 0, remote, 4, 8);

	op_run_failing(qp, &op, IBV_WC_REM_INV_REQ_ERR);
	expect_event(end_b, IBV_EVENT_QP_REQ_ERR, qp->peer->ibv);
	wait_until(qp_state(qp->peer) == IBV_QPS_ERR);
}

TEST_CASE(atomic, short_result, 0)
{
	struct qp_opts opts = { .send_ops = IBV_QP_EX_WITH_ATOMIC_FETCH_AND_ADD };
	struct qp *qp = pair_open(&opts);
	struct op op = op_fresh(qp, IBV_WR_ATOMIC_FETCH_AND_ADD, 8);

	op.local.at[0].len = 4;
	op_run_failing(qp, &op, IBV_WC_LOC_LEN_ERR);
}
