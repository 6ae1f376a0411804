// SPDX-License-Identifier: GPL-2.0
/* An on-demand fault on a frozen file system, which stalls.sh has mounted and thaws. */
#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "script.h"

#define LEN		(4 * PAGE)
#define MAX_FAULTS	64	/* of one user */

static struct buf *frozen_buf(void)
{
	int fd = open(must(getenv("FROZEN_FILE")), O_RDWR | O_CREAT | O_TRUNC, 0600);
	struct buf *buf;
	uint8_t *mem;

	check(fd >= 0);
	check_ok(ftruncate(fd, LEN));
	mem = mmap(NULL, LEN, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	check(mem != MAP_FAILED);
	buf = buf_wrap(mem, LEN, 0);
	buf_register(buf, end_b->pd, ACCESS_ALL | IBV_ACCESS_ON_DEMAND);
	return buf;
}

/* The fault holds this process's mmap_lock, so until the thaw it must map nothing. */
TEST_CASE(frozen, fault, 0)
{
	struct qp *qp = pair_open(NULL);
	struct buf *buf = frozen_buf();
	struct op op = op_make(IBV_WR_RDMA_WRITE, buf_new(end_a, LEN), 0, buf, 0, LEN);

	act("freeze");
	op_post(qp, &op);
	act("remove_and_thaw");
	buf_forget(buf);
}

/* Nothing holds a UC sender back, so its packets pile up behind the fault. */
TEST_CASE(frozen, backlog, 0)
{
	struct qp *qp = pair_open(&(struct qp_opts){ .type = IBV_QPT_UC });
	struct buf *buf = frozen_buf();
	struct op op = op_make(IBV_WR_RDMA_WRITE, buf_new(end_a, LEN), 0, buf, 0, LEN);
	uint64_t sent = end_counter(end_b, "tx_cnps"), received = end_counter(end_a, "rx_cnps");

	act("freeze");
	for (size_t bytes = 0; bytes < 3 * MiB; bytes += LEN) {
		op_post(qp, &op);
		op_expect_send(qp, &op);
	}
	act("thaw");
	wait_until(end_counter(end_b, "tx_cnps") > sent);
	wait_until(end_counter(end_a, "rx_cnps") > received);
	buf_forget(buf);
}

struct registration {
	struct buf *buf;
	uid_t user;
};

static void *register_in_thread(void *argument)
{
	const struct registration *wanted = argument;

	/* Unlike the C library's call, this changes only one thread. */
	check_ok(syscall(SYS_setreuid, wanted->user, -1));
	buf_register(wanted->buf, end_b->pd, ACCESS_ALL | IBV_ACCESS_ON_DEMAND);
	return NULL;
}

/* A thread that has changed its credentials can no longer post, so another one registers. */
static void register_as(uid_t user, struct buf *buf)
{
	struct registration wanted = { buf, user };
	pthread_t thread;

	check_eq(pthread_create(&thread, NULL, register_in_thread, &wanted), 0);
	check_eq(pthread_join(thread, NULL), 0);
}

/* A region's faults are those of the real UID that registered it. */
TEST_CASE(frozen, other_user, 0)
{
	struct buf *source = buf_new(end_a, LEN), *plain = buf_alloc(LEN, 0);
	struct buf *frozen = frozen_buf();
	uint64_t faults = end_counter(end_b, "page_faults");
	struct qp *qps[MAX_FAULTS + 1];
	struct op stuck, other;

	buf_deregister(frozen);
	register_as(1000, frozen);
	register_as(1251, plain);
	stuck = op_make(IBV_WR_RDMA_WRITE, source, 0, frozen, 0, 1);
	other = op_make(IBV_WR_RDMA_WRITE, source, 0, plain, 0, LEN);
	for (int i = 0; i <= MAX_FAULTS; i++)
		qps[i] = pair_open(&(struct qp_opts){ .type = i ? IBV_QPT_UC : IBV_QPT_RC });

	act("freeze");
	for (int i = 1; i <= MAX_FAULTS; i++) {
		op_post(qps[i], &stuck);
		op_expect_send(qps[i], &stuck);
	}
	wait_until(end_counter(end_b, "page_faults") >= faults + MAX_FAULTS);
	op_run(qps[0], &other);
	act("thaw");
	buf_forget(frozen);
}

TEST_CASE(frozen, prefetch, 0)
{
	struct buf *buf = frozen_buf();
	struct ibv_sge sge = { .addr = buf->iova, .length = LEN, .lkey = buf->lkey };

	act("freeze");
	act_start("remove_and_thaw");
	check_eq(ibv_advise_mr(end_b->pd, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE,
			       IBV_ADVISE_MR_FLAG_FLUSH, &sge, 1), EIO);
	wait_until(act_is_done());
}
