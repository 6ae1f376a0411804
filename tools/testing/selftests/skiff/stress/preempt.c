// SPDX-License-Identifier: GPL-2.0
/*
 * A thread of the lowest priority calls a verb on a QP over and over, and a real-time
 * thread on the same CPU preempts it to use that QP. The request has to complete
 * without the first thread running again.
 */
#include <sched.h>
#include <stdatomic.h>

#include "script.h"

#define ROUNDS	200

struct bystander {
	struct qp *qp;
	void (*verb)(struct qp *qp);
	atomic_ulong calls;
	atomic_bool stop;
};

static void stand_by(void *arg)
{
	struct bystander *bystander = arg;

	check_ok(sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){}));
	for (; !bystander->stop; bystander->calls++)
		bystander->verb(bystander->qp);
}

static void preempt(void (*verb)(struct qp *qp))
{
	struct qp *qp = pair_open(NULL);
	struct bystander bystander = { .qp = qp->peer, .verb = verb };
	struct op op = op_fresh(qp, IBV_WR_RDMA_WRITE, 8);
	int needed = 0;
	const struct sched_param priority = { .sched_priority = 1 };
	pthread_t thread;
	cpu_set_t cpu;

	CPU_ZERO(&cpu);
	CPU_SET(sched_getcpu(), &cpu);
	check_ok(sched_setaffinity(0, sizeof(cpu), &cpu));
	thread = thread_start(stand_by, &bystander);
	if (sched_setscheduler(0, SCHED_FIFO, &priority))
		skip("real-time scheduling is not allowed here");

	for (int round = 0; round < ROUNDS; round++) {
		unsigned long calls = bystander.calls;
		struct ibv_wc wc;

		while (bystander.calls == calls)
			usleep(rnd_range(500, 1500));
		calls = bystander.calls;
		op_post(qp, &op);
		/* The scheduler gives the other thread a moment after about a second of this. */
		while (ibv_poll_cq(qp->ibv->send_cq, 1, &wc) != 1)
			;
		check_eq(wc.status, IBV_WC_SUCCESS);
		needed += bystander.calls != calls;
		/* Such a moment may also come by chance. */
		check(needed <= 3);
	}
	op_apply(&op);
	bystander.stop = true;
	thread_join(thread);
}

static void query(struct qp *qp)
{
	qp_query(qp);
}

static void modify(struct qp *qp)
{
	check_ok(ibv_modify_qp(qp->ibv, &qp->attr, IBV_QP_MIN_RNR_TIMER));
}

TEST_CASE(preempt, query, 0)
{
	preempt(query);
}

TEST_CASE(preempt, modify, 0)
{
	preempt(modify);
}
