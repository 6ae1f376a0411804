// SPDX-License-Identifier: GPL-2.0
/* Completion timestamps, and the clock that they come from. */
#include <time.h>

#include "harness/harness.h"

#define NS_PER_S	1000000000ULL

struct times {
	uint64_t device, wall;
};

static struct times times_now(void)
{
	struct ibv_values_ex values = { .comp_mask = IBV_VALUES_MASK_RAW_CLOCK };
	struct timespec wall;

	check_ok(ibv_query_rt_values_ex(end_a->ctx, &values));
	check_eq(values.comp_mask, IBV_VALUES_MASK_RAW_CLOCK);
	clock_gettime(CLOCK_REALTIME, &wall);
	return (struct times){ values.raw_clock.tv_sec * NS_PER_S + values.raw_clock.tv_nsec,
			       wall.tv_sec * NS_PER_S + wall.tv_nsec };
}

static struct ibv_cq_ex *timed_cq(struct end *end)
{
	struct ibv_cq_init_attr_ex init = {
		.cqe = 4,
		.wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP |
			    IBV_WC_EX_WITH_COMPLETION_TIMESTAMP_WALLCLOCK,
	};

	return must(ibv_create_cq_ex(end->ctx, &init));
}

static struct times next_times(struct ibv_cq_ex *cq, uint64_t wr_id)
{
	struct times times;

	wait_until(!ibv_start_poll(cq, &(struct ibv_poll_cq_attr){}));
	check_eq(cq->wr_id, wr_id);
	times = (struct times){ ibv_wc_read_completion_ts(cq),
				ibv_wc_read_completion_wallclock_ns(cq) };
	ibv_end_poll(cq);
	return times;
}

static void check_order(struct times first, struct times second)
{
	check(first.device <= second.device);
	check(first.wall <= second.wall);
}

/* Both ends are on one machine, and so have one clock. */
TEST_CASE(timestamp, when_it_completed, PROVIDER)
{
	struct ibv_cq_ex *sends = timed_cq(end_a), *receives = timed_cq(end_b);
	struct qp *qp = qp_new(end_a, &(struct qp_opts){ .send_cq = ibv_cq_ex_to_cq(sends) });

	check_eq(end_a->dev.hca_core_clock, NS_PER_S / 1000);
	check_eq(end_a->dev.completion_timestamp_mask, UINT64_MAX);
	qp_connect(qp, qp_new(end_b, &(struct qp_opts){ .recv_cq = ibv_cq_ex_to_cq(receives) }));
	for (int round = 0; round < 20; round++) {
		struct times sent, received, before = times_now();
		struct op op = op_empty();

		op_post(qp, &op);
		sent = next_times(sends, op.id);
		/* The receive waits in its CQ, and keeps its times through a resize. */
		if (round == 10)
			check_ok(ibv_resize_cq(ibv_cq_ex_to_cq(receives), 100));
		received = next_times(receives, op.id);
		check_order(before, received);
		check_order(received, sent);
		check_order(sent, times_now());
	}
}

/* A reset takes out one QP's completions, and leaves the others in order and with their times. */
TEST_CASE(timestamp, kept_when_another_qp_is_reset, PROVIDER)
{
	struct ibv_cq_ex *cq = timed_cq(end_a);
	struct qp_opts opts = { .send_cq = ibv_cq_ex_to_cq(cq) };
	struct qp *qps[] = { qp_new(end_a, &opts), qp_new(end_a, &opts) };
	struct times between, before = times_now();
	struct op ops[4];

	array_for_each(qp, qps) {
		qp_move(*qp, IBV_QPS_INIT);
		qp_move(*qp, IBV_QPS_ERR);
	}
	for (int i = 0; i < ARRAY_SIZE(ops); i++) {
		ops[i] = op_empty();
		op_post_send(qps[i % 2], &ops[i]);
		/* This waits for the flush. */
		qp_query(qps[i % 2]);
		if (i == 1)
			between = times_now();
	}
	qp_move(qps[1], IBV_QPS_RESET);
	check_order(before, next_times(cq, ops[0].id));
	check_order(between, next_times(cq, ops[2].id));
	expect_no_wc(opts.send_cq);
}
