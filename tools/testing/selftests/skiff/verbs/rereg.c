// SPDX-License-Identifier: GPL-2.0
/* Changing a region under its keys, and fetching its pages ahead of use. */
#include <sys/mman.h>

#include "harness/harness.h"

#define RW		(PROT_READ | PROT_WRITE)
#define ON_DEMAND	(ACCESS_ALL | IBV_ACCESS_ON_DEMAND)
#define ACCESS		IBV_REREG_MR_CHANGE_ACCESS
#define TRANSLATION	IBV_REREG_MR_CHANGE_TRANSLATION
#define LEN		(150 * PAGE)

static void *map(size_t len, int prot)
{
	void *mem = mmap(NULL, len, prot, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	check(mem != MAP_FAILED);
	madvise(mem, len, MADV_NOHUGEPAGE);
	return mem;
}

/* Zeros, with no pages behind them. */
static struct buf *absent_buf(struct end *end, unsigned int access)
{
	struct buf *buf = buf_wrap(map(LEN, RW), LEN, 0);

	check_ok(madvise(buf->mem, LEN, MADV_DONTNEED));
	memset(buf->model, 0, LEN);
	buf_register(buf, end->pd, access);
	return buf;
}

static void run_on(struct buf *remote, enum ibv_wr_opcode opcode, bool allowed)
{
	struct op op = op_make(opcode, buf_new(end_a, remote->len), 0, remote, 0, remote->len);

	(allowed ? op_run : op_run_denied)(pair_open(NULL), &op);
}

TEST_CASE(rereg, access, PROVIDER)
{
	struct buf *buf = buf_new(end_b, 9000);

	check_ok(ibv_rereg_mr(buf->mr, ACCESS, NULL, NULL, 0, IBV_ACCESS_REMOTE_READ));
	run_on(buf, IBV_WR_RDMA_READ, true);
	run_on(buf, IBV_WR_RDMA_WRITE, false);
	check_ok(ibv_rereg_mr(buf->mr, ACCESS, NULL, NULL, 0, ACCESS_ALL));
	run_on(buf, IBV_WR_RDMA_WRITE, true);
	check_eq(buf->mr->rkey, buf->rkey);
}

TEST_CASE(rereg, pd, PROVIDER)
{
	struct ibv_pd *first = must(ibv_alloc_pd(end_b->ctx));
	struct buf *buf = buf_new_access(first, 9000, ACCESS_ALL);

	run_on(buf, IBV_WR_RDMA_WRITE, false);
	check_ok(ibv_rereg_mr(buf->mr, IBV_REREG_MR_CHANGE_PD, end_b->pd, NULL, 0, 0));
	check_ok(ibv_dealloc_pd(first));
	run_on(buf, IBV_WR_RDMA_WRITE, true);
}

TEST_CASE(rereg, translation_and_kind, PROVIDER)
{
	static const unsigned int kinds[] = { ACCESS_ALL, ON_DEMAND, ON_DEMAND, ACCESS_ALL };
	struct buf *old = buf_new(end_b, 9000);

	array_for_each(access, kinds) {
		struct buf *new = buf_alloc(rnd_range(1, 20000), rnd() % PAGE);

		check_ok(ibv_rereg_mr(old->mr, TRANSLATION | ACCESS, NULL, new->mem, new->len,
				      *access));
		buf_use_mr(new, old->mr);
		check_eq(new->rkey, old->rkey);
		run_on(new, IBV_WR_RDMA_WRITE, true);
		run_on(old, IBV_WR_RDMA_WRITE, false);
		old = new;
	}
	buf_deregister(old);
	run_on(old, IBV_WR_RDMA_READ, false);
}

/* Memory that may only be read must not become writable through its key. */
TEST_CASE(rereg, failure_changes_nothing, PROVIDER)
{
	struct buf *buf = buf_wrap(map(PAGE, RW), PAGE, 0);

	check_ok(mprotect(buf->mem, PAGE, PROT_READ));
	buf_register(buf, end_b->pd, IBV_ACCESS_REMOTE_READ);
	check(ibv_rereg_mr(buf->mr, ACCESS, NULL, NULL, 0, ACCESS_ALL));
	check(ibv_rereg_mr(buf->mr, ACCESS, NULL, NULL, 0, IBV_ACCESS_REMOTE_WRITE));
	check(ibv_rereg_mr(buf->mr, TRANSLATION, NULL, map(PAGE, PROT_NONE), PAGE, 0));
	check(ibv_rereg_mr(buf->mr, TRANSLATION, NULL, buf->mem, SIZE_MAX, 0));
	run_on(buf, IBV_WR_RDMA_READ, true);
	run_on(buf, IBV_WR_RDMA_WRITE, false);
}

TEST_CASE(rereg, not_under_a_window, PROVIDER)
{
	struct buf *buf = buf_new_access(end_a->pd, 100, ACCESS_ALL | IBV_ACCESS_MW_BIND);
	struct ibv_mw *mw = must(ibv_alloc_mw(end_a->pd, IBV_MW_TYPE_1));
	struct ibv_mw_bind bind = {
		.send_flags = IBV_SEND_SIGNALED,
		.bind_info = { buf->mr, buf->iova, buf->len, IBV_ACCESS_REMOTE_WRITE },
	};
	struct qp *qp = pair_open(NULL);

	check_ok(ibv_bind_mw(qp->ibv, mw, &bind));
	expect_wc(qp->ibv->send_cq, 0, IBV_WC_SUCCESS);
	check(ibv_rereg_mr(buf->mr, ACCESS, NULL, NULL, 0, 0));
	check(ibv_rereg_mr(buf->mr, TRANSLATION, NULL, buf->mem, 1, 0));
	check_ok(ibv_dealloc_mw(mw));
	check_ok(ibv_rereg_mr(buf->mr, TRANSLATION, NULL, buf->mem, 1, 0));
}

static void move_back_and_forth(void *arg)
{
	struct buf **bufs = arg;

	for (int i = 0; i < 200; i++)
		check_ok(ibv_rereg_mr(bufs[0]->mr, TRANSLATION, NULL, bufs[i % 2]->mem, LEN, 0));
}

/* Faults for the old memory are under way as the key passes to the new. */
TEST_CASE(rereg, under_traffic, PROVIDER)
{
	struct buf *bufs[] = { absent_buf(end_b, ON_DEMAND), absent_buf(end_b, ON_DEMAND) };
	struct op op = op_make(IBV_WR_RDMA_WRITE, buf_new(end_a, LEN), 0, bufs[0], 0, LEN);
	pthread_t thread = thread_start(move_back_and_forth, bufs);
	struct qp *qp = pair_open(NULL);

	do {
		op_post(qp, &op);
		expect_wc_among(qp->ibv->send_cq, op.id,
				BIT(IBV_WC_SUCCESS) | BIT(IBV_WC_REM_ACCESS_ERR));
		qp_reconnect(qp);
	} while (pthread_tryjoin_np(thread, NULL));
	buf_deregister(bufs[0]);
	buf_accept(bufs[0], 0, LEN);
}

static int advise(struct ibv_pd *pd, const struct buf *buf, enum ibv_advise_mr_advice advice,
		  size_t off, uint32_t len)
{
	struct ibv_sge sge = { buf->iova + off, len, buf->lkey };

	return ibv_advise_mr(pd, advice, IBV_ADVISE_MR_FLAG_FLUSH, &sge, 1);
}

static uint64_t faults_of(struct buf *buf, enum ibv_wr_opcode opcode)
{
	uint64_t before;

	linger();
	before = end_counter(end_b, "page_faults");
	run_on(buf, opcode, true);
	linger();
	return end_counter(end_b, "page_faults") - before;
}

/* The kernel may take a page back at any time, so one clean try in a few is enough. */
static bool spares_faults(enum ibv_advise_mr_advice advice, enum ibv_wr_opcode opcode, bool touch)
{
	for (int tries = 0; tries < 3; tries++) {
		struct buf *buf = absent_buf(end_b, ON_DEMAND);

		if (touch)
			buf_randomize(buf, 0, LEN);
		check_eq(advise(end_b->pd, buf, advice, 1, LEN - 2), 0);
		if (!faults_of(buf, opcode))
			return true;
	}
	return false;
}

TEST_CASE(advice, spares_faults, PROVIDER)
{
	check(faults_of(absent_buf(end_b, ON_DEMAND), IBV_WR_RDMA_READ));
	check(spares_faults(IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, IBV_WR_RDMA_WRITE, false));
	check(spares_faults(IBV_ADVISE_MR_ADVICE_PREFETCH, IBV_WR_RDMA_READ, false));
	check(spares_faults(IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT, IBV_WR_RDMA_READ, true));
}

TEST_CASE(advice, no_fault_brings_nothing_in, PROVIDER)
{
	struct buf *buf = absent_buf(end_b, ON_DEMAND);
	unsigned char resident;

	check_eq(advise(end_b->pd, buf, IBV_ADVISE_MR_ADVICE_PREFETCH_NO_FAULT, 0, LEN), 0);
	check_ok(mincore(buf->mem, PAGE, &resident));
	check_eq(resident & 1, 0);
	run_on(buf, IBV_WR_RDMA_WRITE, true);
}

TEST_CASE(advice, refusals, PROVIDER)
{
	const enum ibv_advise_mr_advice read = IBV_ADVISE_MR_ADVICE_PREFETCH;
	struct buf *buf = absent_buf(end_b, IBV_ACCESS_ON_DEMAND);
	struct ibv_sge huge[] = { { 0, UINT32_MAX, buf->lkey }, { 0, 2, buf->lkey } };
	struct ibv_sge whole = { buf->iova, LEN, buf->lkey };
	struct ibv_pd *pd = end_b->pd;

	check_eq(advise(pd, buf, read, 1, LEN), EFAULT);
	check_eq(advise(pd, buf, read, -1, 2), EFAULT);
	check_eq(advise(pd, buf, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, 0, 1), EPERM);
	check_eq(advise(must(ibv_alloc_pd(end_b->ctx)), buf, read, 0, 1), EPERM);
	check_eq(advise(pd, buf, 77, 0, 1), EOPNOTSUPP);
	check_eq(advise(pd, buf_new(end_b, 8), read, 0, 1), ENOENT);
	check_eq(ibv_advise_mr(pd, read, 0, huge, 2), EINVAL);

	check_ok(munmap(buf->mem + PAGE, PAGE));
	check_eq(advise(pd, buf, read, 0, LEN), EFAULT);
	check_eq(ibv_advise_mr(pd, read, 0, &whole, 1), 0);
	buf_deregister(buf);
	check_eq(advise(pd, buf, read, 0, 1), ENOENT);
	buf_forget(buf);
}
