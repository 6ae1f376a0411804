// SPDX-License-Identifier: GPL-2.0
/* An on-demand fault on a frozen file system, which stalls.sh has mounted and thaws. */
#include <fcntl.h>
#include <sys/mman.h>

#include "script.h"

#define LEN	(4 * PAGE)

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
