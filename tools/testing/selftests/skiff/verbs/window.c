// SPDX-License-Identifier: GPL-2.0
/* Memory windows, of types 1 and 2B. */
#include "harness/harness.h"

#define REGION_LEN	(8 * PAGE)
#define START		5000
#define LEN		10000

/* Hardware reports a failed invalidation under any of these. */
#define INVALIDATE_FAILED \
	(BIT(IBV_WC_MW_BIND_ERR) | BIT(IBV_WC_LOC_PROT_ERR) | BIT(IBV_WC_LOC_QP_OP_ERR))
#define REMOTE_INVALIDATE_FAILED \
	(BIT(IBV_WC_REM_ACCESS_ERR) | BIT(IBV_WC_REM_INV_REQ_ERR) | BIT(IBV_WC_REM_OP_ERR))

static const enum ibv_mw_type mw_types[] = { IBV_MW_TYPE_1, IBV_MW_TYPE_2 };

/* A window at end_b, onto a region that has no remote rights of its own. */
struct window {
	struct qp *qp;		/* the requester; its peer binds */
	struct buf *local, *region;
	struct ibv_mw *mw;
	struct ibv_mw_bind_info info;
};

static struct window window_on(struct qp *qp, enum ibv_mw_type type)
{
	struct window w = {
		.qp = qp,
		.local = buf_new(end_a, REGION_LEN),
		.region = buf_new_access(end_b->pd, REGION_LEN,
					 IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND),
		.mw = must(ibv_alloc_mw(end_b->pd, type)),
	};

	trying("a window of type %d", type);
	w.info = (struct ibv_mw_bind_info){
		w.region->mr, w.region->iova + START, LEN, ACCESS_REMOTE,
	};
	return w;
}

static struct window window_new(enum ibv_mw_type type)
{
	return window_on(pair_open(NULL), type);
}

static void post(struct qp *qp, struct ibv_send_wr *wr)
{
	struct ibv_send_wr *bad;

	check_eq(ibv_post_send(qp->ibv, wr, &bad), 0);
}

static void post_bind(struct window *w, unsigned int flags)
{
	struct ibv_mw_bind bind = { .send_flags = flags, .bind_info = w->info };
	struct ibv_send_wr wr = {
		.opcode = IBV_WR_BIND_MW,
		.send_flags = flags,
		.bind_mw = { w->mw, ibv_inc_rkey(w->mw->rkey), w->info },
	};

	if (w->mw->type == IBV_MW_TYPE_1) {
		check_eq(ibv_bind_mw(w->qp->peer->ibv, w->mw, &bind), 0);
	} else {
		post(w->qp->peer, &wr);
		w->mw->rkey = wr.bind_mw.rkey;
	}
}

static void bind_window(struct window *w)
{
	post_bind(w, IBV_SEND_SIGNALED);
	check_eq(expect_wc(w->qp->peer->ibv->send_cq, 0, IBV_WC_SUCCESS).opcode, IBV_WC_BIND_MW);
}

static struct window window_bound(enum ibv_mw_type type)
{
	struct window w = window_new(type);

	bind_window(&w);
	return w;
}

static void expect_bind_fails(struct window *w)
{
	post_bind(w, 0);
	expect_wc(w->qp->peer->ibv->send_cq, 0, IBV_WC_MW_BIND_ERR);
	check_eq(qp_state(w->qp->peer), IBV_QPS_ERR);
}

static struct ibv_wc invalidate(struct qp *qp, uint32_t rkey, unsigned int statuses)
{
	post(qp, &(struct ibv_send_wr){
		.opcode = IBV_WR_LOCAL_INV,
		.send_flags = IBV_SEND_SIGNALED,
		.invalidate_rkey = rkey,
	});
	return expect_wc_among(qp->ibv->send_cq, 0, statuses);
}

/* An operation at @off bytes into the window. */
static struct op through(struct window *w, enum ibv_wr_opcode opcode, ssize_t off, size_t len)
{
	size_t start = w->info.addr - w->region->iova;
	struct op op = op_make(opcode, w->local, 0, w->region, start + off, len);

	buf_randomize(w->local, 0, w->local->len);
	op.rkey = w->mw->rkey;
	if (w->info.mw_access_flags & IBV_ACCESS_ZERO_BASED)
		op.raddr = off;
	return op;
}

static void expect_open(struct window *w)
{
	array_for_each(opcode, rc_opcodes) {
		struct op op = through(w, *opcode, 0, w->info.length);

		if (!opcode_is_send(*opcode) && opcode_allowed(*opcode, w->qp->ibv->qp_type))
			op_run(w->qp, &op);
	}
}

static void expect_denied(struct window *w, enum ibv_wr_opcode opcode, ssize_t off, size_t len)
{
	struct op op = through(w, opcode, off, len);

	op_run_denied(w->qp, &op);
}

static void expect_closed(struct window *w)
{
	expect_denied(w, IBV_WR_RDMA_WRITE, 0, 1);
}

TEST_CASE(window, grants_access, BASIC)
{
	array_for_each(type, mw_types) {
		struct window w = window_bound(*type);

		expect_open(&w);
	}
}

TEST_CASE(window, on_uc, 0)
{
	array_for_each(type, mw_types) {
		struct window w = window_on(pair_open_type(IBV_QPT_UC), *type);

		bind_window(&w);
		expect_open(&w);
	}
}

TEST_CASE(window, grants_nothing_else, 0)
{
	array_for_each(type, mw_types) {
		struct window w = window_new(*type);

		expect_closed(&w);
		w = window_bound(*type);
		expect_denied(&w, IBV_WR_RDMA_WRITE, -1, 2);
		w = window_bound(*type);
		expect_denied(&w, IBV_WR_RDMA_WRITE, 1, LEN);
		w = window_bound(*type);
		expect_denied(&w, IBV_WR_RDMA_READ, LEN, 1);

		w = window_new(*type);
		w.info.mw_access_flags = IBV_ACCESS_REMOTE_READ;
		bind_window(&w);
		expect_closed(&w);
	}
}

TEST_CASE(window, key_is_no_local_key, LOCAL)
{
	struct window w = window_bound(IBV_MW_TYPE_1);
	struct op op = op_make(IBV_WR_RDMA_WRITE, w.region, START, w.local, 0, 8);

	op.local.at[0].lkey = w.mw->rkey;
	op_run_failing(w.qp->peer, &op, IBV_WC_LOC_PROT_ERR);
}

TEST_CASE(window, type1_rebinds, 0)
{
	struct window w = window_bound(IBV_MW_TYPE_1);
	struct buf *first = w.region;
	uint32_t stale = w.mw->rkey;

	w.region = buf_new_access(end_b->pd, LEN, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND);
	w.info = (struct ibv_mw_bind_info){ w.region->mr, w.region->iova + 8, 100, ACCESS_REMOTE };
	bind_window(&w);
	buf_deregister(first);
	expect_open(&w);
	w.mw->rkey = stale;
	expect_closed(&w);
}

TEST_CASE(window, type1_unbinds_with_length_zero, 0)
{
	struct window w = window_bound(IBV_MW_TYPE_1);

	w.info.length = 0;
	bind_window(&w);
	buf_deregister(w.region);
	expect_closed(&w);
}

TEST_CASE(window, type1_serves_its_whole_pd, 0)
{
	struct window w = window_bound(IBV_MW_TYPE_1);

	qp_destroy(w.qp->peer);
	w.qp = pair_open(NULL);
	expect_open(&w);

	w.qp = qp_new(end_a, NULL);
	qp_connect(w.qp, qp_new(end_b, &(struct qp_opts){ .pd = must(ibv_alloc_pd(end_b->ctx)) }));
	expect_closed(&w);
}

TEST_CASE(window, type2_serves_one_qp, 0)
{
	struct window w = window_bound(IBV_MW_TYPE_2);
	struct qp *own = w.qp;

	w.qp = pair_open(NULL);
	expect_closed(&w);
	w.qp = own;
	expect_open(&w);

	/* Type 2B lets the QP go first. No QP that comes after it inherits the window. */
	qp_destroy(own->peer);
	w.qp = pair_open(NULL);
	expect_closed(&w);
	check_ok(ibv_dealloc_mw(w.mw));
	buf_deregister(w.region);
}

TEST_CASE(window, zero_based, 0)
{
	struct window w = window_new(IBV_MW_TYPE_2);
	struct op op;

	w.info.mw_access_flags |= IBV_ACCESS_ZERO_BASED;
	bind_window(&w);
	expect_open(&w);
	op = through(&w, IBV_WR_RDMA_WRITE, LEN - 4097, 4097);
	op_run(w.qp, &op);
	expect_denied(&w, IBV_WR_RDMA_WRITE, LEN - 1, 2);
}

/* The offset is aligned, but the memory behind it is not, and lies across two pages. */
TEST_CASE(window, zero_based_misaligned_atomic, 0)
{
	struct window w = window_new(IBV_MW_TYPE_2);
	struct op op;

	w.info.addr = w.region->iova + PAGE - 4;
	w.info.mw_access_flags |= IBV_ACCESS_ZERO_BASED;
	bind_window(&w);
	op = through(&w, IBV_WR_ATOMIC_FETCH_AND_ADD, 0, 8);
	op_run_failing(w.qp, &op, IBV_WC_REM_INV_REQ_ERR);
}

/* More rounds than the key has variants. */
TEST_CASE(window, local_invalidation, 0)
{
	struct window w = window_new(IBV_MW_TYPE_2);

	for (int round = 0; round < 260; round++) {
		struct op op;

		w.info.addr++;
		bind_window(&w);
		op = op_make(IBV_WR_RDMA_WRITE, w.local, 0, w.region, START + round + 1, 16);
		op.rkey = w.mw->rkey;
		op_post(w.qp, &op);
		op_finish(w.qp, &op);
		check_eq(invalidate(w.qp->peer, w.mw->rkey, BIT(IBV_WC_SUCCESS)).opcode,
			 IBV_WC_LOCAL_INV);
	}
	expect_closed(&w);
}

static struct op send_with_invalidate(struct window *w, uint32_t rkey, size_t len)
{
	struct op op = op_fresh(w->qp, IBV_WR_SEND_WITH_INV, len);

	op.imm = rkey;
	return op;
}

TEST_CASE(window, remote_invalidation, 0)
{
	struct window w = window_new(IBV_MW_TYPE_2);
	static const size_t sizes[] = { 0, 100, 9000 };
	struct op op;

	array_for_each(len, sizes) {
		bind_window(&w);
		expect_open(&w);
		op = send_with_invalidate(&w, w.mw->rkey, *len);
		op_run(w.qp, &op);
	}
	op = through(&w, IBV_WR_RDMA_WRITE, 0, 1);
	op_run_failing(w.qp, &op, IBV_WC_REM_ACCESS_ERR);
}

/* A bind takes effect in its turn, so the SEND behind it may advertise the new key. */
TEST_CASE(window, bind_then_send, 0)
{
	array_for_each(type, mw_types) {
		struct window w = window_new(*type);

		post_bind(&w, 0);
		qp_sync(w.qp->peer);
		expect_open(&w);
	}
}

static void expect_remote_invalidate_fails(struct window *w, uint32_t rkey)
{
	struct op op = send_with_invalidate(w, rkey, 0);

	op_post(w->qp, &op);
	expect_wc_among(w->qp->ibv->send_cq, op.id, REMOTE_INVALIDATE_FAILED);
	check(next_wc(w->qp->peer->ibv->recv_cq).status != IBV_WC_SUCCESS);
}

TEST_CASE(window, bad_invalidations, 0)
{
	struct window one = window_bound(IBV_MW_TYPE_1), two = window_bound(IBV_MW_TYPE_2);
	struct buf *plain = buf_new(end_b, 8);
	const uint32_t keys[] = { one.mw->rkey, two.mw->rkey ^ 1, two.region->rkey, plain->rkey };
	struct op op = op_make(IBV_WR_RDMA_WRITE, one.local, 0, plain, 0, 8);
	struct window other = two;

	array_for_each(key, keys) {
		trying("key %td", key - keys);
		other.qp = pair_open(NULL);
		expect_remote_invalidate_fails(&other, *key);
		invalidate(pair_open(NULL)->peer, *key, INVALIDATE_FAILED);
	}
	trying("a type 2 window through another QP");
	other.qp = pair_open(NULL);
	expect_remote_invalidate_fails(&other, two.mw->rkey);

	expect_open(&one);
	expect_open(&two);
	op_run(one.qp, &op);
}

TEST_CASE(window, bad_binds, LOCAL)
{
	struct ibv_pd *other_pd = must(ibv_alloc_pd(end_b->ctx));
	const unsigned int bindable = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_MW_BIND;
	const struct {
		const char *name;
		struct ibv_pd *pd;
		unsigned int access;
		int64_t off;
		uint64_t len;
	} regions[] = {
		{ "a region that allows no windows", end_b->pd, ACCESS_ALL, 0, LEN },
		{ "a read-only region", end_b->pd, IBV_ACCESS_MW_BIND, 0, LEN },
		{ "a region of another PD", other_pd, bindable, 0, LEN },
		{ "a start before the region", end_b->pd, bindable, -1, LEN },
		{ "an end beyond the region", end_b->pd, bindable, 1, LEN },
		{ "a length that wraps", end_b->pd, bindable, 8, -4 },
	};

	array_for_each(type, mw_types) {
		array_for_each(bad, regions) {
			struct buf *region = buf_new_access(bad->pd, LEN, bad->access);
			struct window w = window_new(*type);

			/* ibv_bind_mw() refuses this one by itself. */
			if (*type == IBV_MW_TYPE_1 && bad->pd == other_pd)
				continue;
			trying("type %d with %s", *type, bad->name);
			w.info.mr = region->mr;
			w.info.addr = region->iova + bad->off;
			w.info.length = bad->len;
			expect_bind_fails(&w);
			buf_deregister(region);
		}
	}
}

TEST_CASE(window, of_another_pd, LOCAL)
{
	struct window w = window_new(IBV_MW_TYPE_2);

	w.mw = must(ibv_alloc_mw(must(ibv_alloc_pd(end_b->ctx)), IBV_MW_TYPE_2));
	expect_bind_fails(&w);
}

TEST_CASE(window, type2_binds_only_when_free, LOCAL)
{
	struct window w = window_bound(IBV_MW_TYPE_2);

	expect_bind_fails(&w);
}

TEST_CASE(window, holds_its_region, 0)
{
	array_for_each(type, mw_types) {
		struct window w = window_bound(*type);
		struct op op;

		check_eq(ibv_dereg_mr(w.region->mr), EBUSY);
		expect_open(&w);
		op = through(&w, IBV_WR_RDMA_WRITE, 0, 1);
		check_ok(ibv_dealloc_mw(w.mw));
		op_run_denied(w.qp, &op);
		buf_deregister(w.region);
	}
}

/* Closing the context has to take them apart in a workable order. */
TEST_CASE(window, still_bound_at_close, LOCAL)
{
	array_for_each(type, mw_types)
		window_bound(*type);
	check_ok(ibv_close_device(end_b->ctx));
}
