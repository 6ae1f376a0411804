// SPDX-License-Identifier: GPL-2.0
/* Each advertised limit can be reached, and one more is refused. */
#include <inttypes.h>
#include <stdio.h>
#include <sys/sysinfo.h>

#include "harness/harness.h"

#define LIMITS (&end_a->dev.orig_attr)

/* More than any ring takes for an entry with one SGE, after rounding up. */
#define SEND_ENTRY_BYTES	512
#define ENTRY_BYTES		128

static void need_memory(uint64_t bytes)
{
	struct sysinfo info;

	check_ok(sysinfo(&info));
	if ((uint64_t)info.totalram * info.mem_unit < bytes + 512 * MiB)
		skip("needs %llu MiB of memory", (unsigned long long)(bytes / MiB + 512));
}

static struct ibv_qp *create_qp(struct ibv_qp_cap cap)
{
	struct ibv_cq *cq = cq_new(end_a, 1);
	struct ibv_qp_init_attr init = {
		.qp_type = IBV_QPT_RC, .send_cq = cq, .recv_cq = cq, .cap = cap,
	};

	return ibv_create_qp(end_a->pd, &init);
}

static struct ibv_srq *create_srq(uint32_t max_wr, uint32_t max_sge)
{
	return ibv_create_srq(end_a->pd,
			      &(struct ibv_srq_init_attr){ .attr = { max_wr, max_sge } });
}

TEST_CASE(limits, one_more_is_refused, LOCAL)
{
	const struct ibv_qp_cap caps[] = {
		{ .max_send_wr = LIMITS->max_qp_wr + 1 },
		{ .max_recv_wr = LIMITS->max_qp_wr + 1 },
		{ .max_send_wr = 1, .max_send_sge = LIMITS->max_sge + 1 },
		{ .max_recv_wr = 1, .max_recv_sge = LIMITS->max_sge + 1 },
		{ .max_send_wr = 1, .max_inline_data = 1 * MiB },
		{ UINT32_MAX, UINT32_MAX, UINT32_MAX, UINT32_MAX, UINT32_MAX },
	};

	array_for_each(cap, caps) {
		trying("QP capabilities %td", cap - caps);
		check_refused(create_qp(*cap), EINVAL);
	}
	trying("CQs and SRQs");
	check_refused(ibv_create_cq(end_a->ctx, LIMITS->max_cqe + 1, NULL, NULL, 0), EINVAL);
	check_refused(ibv_create_cq(end_a->ctx, 0, NULL, NULL, 0), EINVAL);
	check_refused(ibv_create_cq(end_a->ctx, -1, NULL, NULL, 0), EINVAL);
	check_refused(create_srq(LIMITS->max_srq_wr + 1, 1), EINVAL);
	check_refused(create_srq(1, LIMITS->max_srq_sge + 1), EINVAL);
	check_refused(create_srq(0, 1), EINVAL);
}

TEST_CASE(limits, unsupported_qp_type, LOCAL)
{
	struct ibv_cq *cq = cq_new(end_a, 1);
	struct ibv_qp_init_attr init = {
		.qp_type = IBV_QPT_RAW_PACKET, .send_cq = cq, .recv_cq = cq, .cap = { 1, 1, 1, 1 },
	};

	check_refused(ibv_create_qp(end_a->pd, &init), EOPNOTSUPP);
}

TEST_CASE(limits, qp_without_queues, LOCAL)
{
	struct qp *target = qp_adopt(end_a, must(create_qp((struct ibv_qp_cap){})));
	struct qp *qp = qp_new(end_b, NULL);
	struct op op;

	qp_connect(qp, target);
	op = op_fresh(qp, IBV_WR_RDMA_READ, 9000);
	op_run(qp, &op);
}

TEST_CASE(limits, most_sges, LOCAL)
{
	struct ibv_srq *srq = must(create_srq(1, LIMITS->max_srq_sge));
	struct qp *qp = qp_new(end_b, &(struct qp_opts){ .sges = LIMITS->max_sge });
	struct buf *local = buf_new(end_b, PAGE), *remote = buf_new(end_a, PAGE);
	struct op op = op_empty();

	qp_connect(qp, qp_new(end_a, &(struct qp_opts){ .srq = srq }));
	for (int i = 0; i < LIMITS->max_sge; i++)
		spans_add(&op.local, local, 100 * i, LIMITS->max_srq_sge);
	for (int i = 0; i < LIMITS->max_srq_sge; i++)
		spans_add(&op.remote, remote, 100 * i, LIMITS->max_sge);
	op_run(qp, &op);

	op = op_make(IBV_WR_RDMA_READ, local, 0, remote, 0, LIMITS->max_sge_rd);
	op.local.n = 0;
	for (int i = 0; i < LIMITS->max_sge_rd; i++)
		spans_add(&op.local, local, 3 * i, 1);
	op_run(qp, &op);
}

/* No query gives this limit: programs find it by trying, and use what creation grants. */
TEST_CASE(limits, most_inline_data, LOCAL)
{
	uint32_t len = 64;
	struct qp *qp;
	struct op op;

	while (create_qp((struct ibv_qp_cap){ .max_send_wr = 1, .max_inline_data = len + 64 }))
		len += 64;
	check(len >= 512);
	qp = pair_open(&(struct qp_opts){ .max_inline = len, .sges = 1 });
	check(qp->cap.max_inline_data >= len);
	op = op_fresh(qp, IBV_WR_SEND, qp->cap.max_inline_data);
	op.flags |= IBV_SEND_INLINE;
	op.local.at[0].lkey = 0;
	op_run(qp, &op);
}

TEST_CASE(limits, most_reads_in_flight, 0)
{
	int n = 2 * LIMITS->max_qp_init_rd_atom;
	struct buf *local = buf_new(end_a, 8 * n), *remote = buf_new(end_b, 8 * n);
	struct qp *qp = pair_new(&(struct qp_opts){ .depth = n });
	struct op *ops = must(calloc(n, sizeof(*ops)));

	qp->attr.max_rd_atomic = LIMITS->max_qp_init_rd_atom;
	qp->peer->attr.max_dest_rd_atomic = end_b->dev.orig_attr.max_qp_rd_atom;
	qp_connect(qp, qp->peer);
	qp_move(qp, IBV_QPS_SQD);
	for (int i = 0; i < n; i++) {
		ops[i] = op_make(i % 3 ? IBV_WR_RDMA_READ : IBV_WR_ATOMIC_FETCH_AND_ADD, local,
				 8 * i, remote, 8 * i, 8);
		op_post(qp, &ops[i]);
	}
	qp_move(qp, IBV_QPS_RTS);
	for (int i = 0; i < n; i++)
		op_finish(qp, &ops[i]);
}

static void post_receives(struct qp *qp, uint64_t first_id, uint32_t n)
{
	struct ibv_recv_wr *bad, wr = { .wr_id = first_id };

	for (; n; n--, wr.wr_id++)
		check_eq(ibv_post_recv(qp->ibv, &wr, &bad), 0);
}

static void expect_flushed(struct ibv_cq *cq, uint64_t n)
{
	for (uint64_t id = 0; id < n; id++)
		expect_wc(cq, id, IBV_WC_WR_FLUSH_ERR);
	expect_no_wc(cq);
}

/* Flushed receives are the cheapest completions to make by the million. */
TEST_CASE(limits, deepest_cq_and_receive_queue, LOCAL | LARGE)
{
	const uint32_t entries = LIMITS->max_cqe, depth = LIMITS->max_qp_wr;
	struct ibv_qp_init_attr init = { .qp_type = IBV_QPT_RC, .cap.max_recv_wr = depth };
	struct ibv_cq *cq;
	struct qp *qp;

	check(entries >= 2000000);
	need_memory((uint64_t)(entries + depth) * ENTRY_BYTES);
	cq = cq_new(end_a, entries);
	init.send_cq = cq_new(end_a, 1);
	init.recv_cq = cq;
	qp = qp_adopt(end_a, must(ibv_create_qp(end_a->pd, &init)));
	qp_move(qp, IBV_QPS_INIT);
	post_receives(qp, 0, depth < entries ? depth : entries);
	qp_move(qp, IBV_QPS_ERR);
	for (struct ibv_recv_wr *bad, wr = { .wr_id = depth }; wr.wr_id < entries; wr.wr_id++)
		wait_until(!ibv_post_recv(qp->ibv, &wr, &bad));
	expect_flushed(cq, entries);
	expect_no_event(end_a);
}

TEST_CASE(limits, deepest_send_queue, LOCAL | LARGE)
{
	const uint32_t depth = LIMITS->max_qp_wr;
	struct ibv_qp_init_attr_ex init = {
		.qp_type = IBV_QPT_RC,
		.cap.max_send_wr = depth,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.pd = end_a->pd,
		.send_ops_flags = IBV_QP_EX_WITH_SEND,
	};
	struct qp *qp;

	need_memory((uint64_t)depth * (SEND_ENTRY_BYTES + ENTRY_BYTES));
	init.send_cq = cq_new(end_a, depth);
	init.recv_cq = init.send_cq;
	qp = qp_adopt(end_a, must(ibv_create_qp_ex(end_a->ctx, &init)));
	qp->ex = must(ibv_qp_to_qp_ex(qp->ibv));
	qp_connect(qp, qp_new(end_b, NULL));

	/* The peer has no receive, so nothing leaves the queue. */
	ibv_wr_start(qp->ex);
	for (qp->ex->wr_id = 0; qp->ex->wr_id < depth; qp->ex->wr_id++)
		ibv_wr_send(qp->ex);
	check_eq(ibv_wr_complete(qp->ex), 0);
	qp_move(qp, IBV_QPS_ERR);
	expect_flushed(init.send_cq, depth);
}

/* The bytes of this process's rings. */
static uint64_t ring_bytes(void)
{
	FILE *maps = must(fopen("/proc/self/maps", "r"));
	uint64_t start, end, total = 0;
	char line[512];

	while (fgets(line, sizeof(line), maps))
		if (strstr(line, "/uverbs") &&
		    sscanf(line, "%" SCNx64 "-%" SCNx64, &start, &end) == 2)
			total += end - start;
	fclose(maps);
	return total;
}

/* A ring has a power of two of slots, so a limit just above one would double it. */
TEST_CASE(limits, deepest_queue_fills_its_ring, LOCAL | LARGE)
{
	uint64_t slots = LIMITS->max_srq_wr + 1, small, large, before = ring_bytes();

	check_eq(LIMITS->max_qp_wr, LIMITS->max_srq_wr);
	need_memory(slots * ENTRY_BYTES);
	must(create_srq(slots / 4 - 1, 1));
	small = ring_bytes() - before;
	must(create_srq(LIMITS->max_srq_wr, 1));
	large = ring_bytes() - before - small;
	check(small && large <= 4 * small);
}

TEST_CASE(limits, deepest_srq, LOCAL | LARGE)
{
	struct ibv_recv_wr *bad, wr = {};
	struct ibv_srq *srq;
	struct qp *qp = qp_new(end_b, NULL);
	struct op op = op_empty();

	need_memory((uint64_t)LIMITS->max_srq_wr * ENTRY_BYTES);
	srq = must(create_srq(LIMITS->max_srq_wr, 1));
	for (; wr.wr_id < LIMITS->max_srq_wr; wr.wr_id++)
		check_eq(ibv_post_srq_recv(srq, &wr, &bad), 0);
	qp_connect(qp, qp_new(end_a, &(struct qp_opts){ .srq = srq }));
	for (op.id = 0; op.id < 3; op.id++) {
		op_post_send(qp, &op);
		op_finish(qp, &op);
	}
}

TEST_CASE(limits, most_windows, LOCAL | SLOW)
{
	int made = 0;

	need_memory(1ULL * KiB * LIMITS->max_mw);
	while (ibv_alloc_mw(end_a->pd, IBV_MW_TYPE_2))
		check(++made <= LIMITS->max_mw);
	check_eq(errno, ENOMEM);
	/* The kernel's own consumers, and the harness, have taken a few keys already. */
	check(made >= LIMITS->max_mw - 32);
	qp_exercise(pair_open(NULL));
}
