// SPDX-License-Identifier: GPL-2.0
/*
 * Each allocation that a verb makes fails in its turn. The verb then reports an
 * error and leaves nothing behind, or copes; what it returns always works.
 */
#include <fcntl.h>
#include <stdio.h>

#include "stream.h"

static int fail_nth_fd;
static unsigned int nth;
static bool struck;

/* From here to disarm(), the nth allocation fails. */
static void arm(void)
{
	char text[16];
	int len = snprintf(text, sizeof(text), "%u", nth);

	check_eq(write(fail_nth_fd, text, len), len);
}

static void disarm(void)
{
	char left[16];

	check(pread(fail_nth_fd, left, sizeof(left), 0) > 0);
	check_eq(write(fail_nth_fd, "0", 1), 1);
	struck = left[0] == '0';
}

#define armed(call) ({ typeof(call) result_ = (arm(), (call)); disarm(); result_; })

/* @attempt returns whether its verb succeeded. */
static void fail_each_allocation(bool (*attempt)(struct qp *qp))
{
	struct qp *qp = pair_open(NULL);
	unsigned int refusals = 0;
	bool succeeded;

	fail_nth_fd = open("/proc/thread-self/fail-nth", O_RDWR);
	check(fail_nth_fd >= 0);
	do {
		trying("to fail allocation %u", ++nth);
		succeeded = attempt(qp);
		refusals += !succeeded;
	} while (struck);
	check(succeeded);
	check(refusals);
	qp_exercise(qp);
}

#define NO_MEMORY_CASE(name)					\
	static bool name(struct qp *qp);			\
	TEST_CASE(no_memory, name, 0)				\
	{							\
		fail_each_allocation(name);			\
	}							\
	static bool name([[maybe_unused]] struct qp *qp)

NO_MEMORY_CASE(create_cq)
{
	struct ibv_cq *cq = armed(ibv_create_cq(end_a->ctx, 200, NULL, NULL, 0));

	if (cq)
		check_ok(ibv_destroy_cq(cq));
	return cq;
}

NO_MEMORY_CASE(create_qp)
{
	struct ibv_qp_init_attr init = {
		.qp_type = IBV_QPT_RC, .cap = { 16, 16, 2, 2 },
		.send_cq = qp->ibv->send_cq, .recv_cq = qp->ibv->recv_cq,
	};
	struct ibv_qp *ibv = armed(ibv_create_qp(end_a->pd, &init));
	struct qp *made;

	if (!ibv)
		return false;
	made = qp_adopt(end_a, ibv);
	qp_connect(made, made);
	qp_sync(made);
	qp_destroy(made);
	return true;
}

NO_MEMORY_CASE(connect_qp)
{
	struct qp *made = pair_new(NULL);
	int mask = qp_required_mask(IBV_QPT_RC, IBV_QPS_RTR), error;

	qp_move(made, IBV_QPS_INIT);
	made->attr.qp_state = IBV_QPS_RTR;
	error = armed(ibv_modify_qp(made->ibv, &made->attr, mask));
	if (error) {
		check_eq(qp_state(made), IBV_QPS_INIT);
		qp_move(made, IBV_QPS_RTR);
	}
	qp_move(made, IBV_QPS_RTS);
	qp_bring_up(made->peer, IBV_QPS_RTS);
	qp_exercise(made);
	return !error;
}

NO_MEMORY_CASE(create_srq)
{
	struct ibv_srq_init_attr init = { .attr = { .max_wr = 100, .max_sge = 2 } };
	struct ibv_srq *srq = armed(ibv_create_srq(end_a->pd, &init));

	if (srq)
		check_ok(ibv_destroy_srq(srq));
	return srq;
}

/* These two are not used again: the provider cannot go on once its own mmap() has failed. */
NO_MEMORY_CASE(resize_cq)
{
	struct ibv_cq *cq = cq_new(end_a, 10);
	int error = armed(ibv_resize_cq(cq, 200));

	return !error;
}

NO_MEMORY_CASE(resize_srq)
{
	struct ibv_srq_init_attr init = { .attr = { .max_wr = 10, .max_sge = 2 } };
	struct ibv_srq *srq = must(ibv_create_srq(end_a->pd, &init));
	struct ibv_srq_attr larger = { .max_wr = 100 };

	return !armed(ibv_modify_srq(srq, &larger, IBV_SRQ_MAX_WR));
}

static bool register_and_use(struct qp *qp, unsigned int access)
{
	struct buf *buf = buf_alloc(70 * PAGE, 100);
	struct ibv_mr *mr = armed(ibv_reg_mr(end_a->pd, buf->mem, buf->len, access));
	struct op op;

	if (!mr)
		return false;
	buf_use_mr(buf, mr);
	op = op_make(IBV_WR_RDMA_READ, buf, 0, buf_new(end_b, buf->len), 0, buf->len);
	op_run(qp, &op);
	buf_deregister(buf);
	return true;
}

NO_MEMORY_CASE(register_region)
{
	return register_and_use(qp, ACCESS_ALL);
}

NO_MEMORY_CASE(register_on_demand)
{
	return register_and_use(qp, ACCESS_ALL | IBV_ACCESS_ON_DEMAND);
}

NO_MEMORY_CASE(allocate_window)
{
	struct ibv_mw *mw = armed(ibv_alloc_mw(end_a->pd, IBV_MW_TYPE_2));

	if (mw)
		check_ok(ibv_dealloc_mw(mw));
	return mw;
}

NO_MEMORY_CASE(create_ah)
{
	struct ibv_ah *ah = armed(ibv_create_ah(end_a->pd, &qp->attr.ah_attr));

	if (ah)
		check_ok(ibv_destroy_ah(ah));
	return ah;
}

NO_MEMORY_CASE(join_group)
{
	const union ibv_gid group = { .raw = { [10] = 0xff, 0xff, 239, 1, 2, 3 } };
	struct qp *member = qp_new(end_a, &(struct qp_opts){ .type = IBV_QPT_UD });
	int error = armed(ibv_attach_mcast(member->ibv, &group, 0));

	if (!error)
		check_ok(ibv_detach_mcast(member->ibv, &group, 0));
	qp_destroy(member);
	return !error;
}

/* The script has allocations that cannot wait fail at random, packets among them. */
TEST_CASE(no_memory, under_traffic, 0)
{
	struct stream *stream = stream_new(pair_open(NULL), 64 * KiB);

	act("starve 3");
	stream_run(stream, scaled(300, 1000));
	act("starve 0");
}
