// SPDX-License-Identifier: GPL-2.0
/* On-demand paging under traffic, while the pages are taken away again and again. */
#include <sched.h>
#include <stdatomic.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>

#include "odp.h"

#define CHURN_ROUNDS	40

/* Backed by a file, so that its contents survive its page tables. */
static struct buf *shared_odp_buf(struct end *end, enum kind kind, int *fd)
{
	struct buf *buf;
	void *mem;

	*fd = memfd_create("odp", 0);
	check_ok(ftruncate(*fd, LEN));
	mem = mmap(NULL, LEN, RW, MAP_SHARED, *fd, 0);
	check(mem != MAP_FAILED);
	buf = buf_wrap(mem, LEN, 0);
	register_on_demand(buf, end, kind);
	return buf;
}

/* A thread that keeps disturbing two buffers. */
struct churn {
	void (*disturb)(struct buf *buf, int fd);
	struct buf *bufs[2];
	int fds[2];
	atomic_uint rounds;
	atomic_bool stop;
};

static void churn_loop(void *arg)
{
	struct churn *churn = arg;

	while (!churn->stop) {
		int i = rnd() % 2;

		churn->disturb(churn->bufs[i], churn->fds[i]);
		churn->rounds++;
		usleep(rnd() % 1000);
	}
}

/* @disturb keeps the contents, so every operation must succeed with the right bytes. */
static void run_under_churn(void (*disturb)(struct buf *buf, int fd), bool shared)
{
	struct qp *qp = pair_open(NULL);

	array_for_each(kind, kinds) {
		struct churn churn = { .disturb = disturb };
		struct end *ends[] = { end_a, end_b };
		pthread_t thread;

		for (int i = 0; i < 2; i++)
			churn.bufs[i] = shared ? shared_odp_buf(ends[i], *kind, &churn.fds[i]) :
						 odp_buf(ends[i], *kind);
		thread = thread_start(churn_loop, &churn);
		for (int i = 0; i < CHURN_ROUNDS || churn.rounds < CHURN_ROUNDS; i++) {
			enum ibv_wr_opcode opcode = rc_opcodes[i % ARRAY_SIZE(rc_opcodes)];
			struct op op = op_make(opcode, churn.bufs[0], 1, churn.bufs[1], 8, LEN - 8);

			trying("%s with regions of kind %d", opcode_name(opcode), *kind);
			buf_randomize(churn.bufs[0], 0, LEN);
			op_run(qp, &op);
		}
		churn.stop = true;
		thread_join(thread);
	}
}

static void zap(struct buf *buf, int fd)
{
	check_ok(madvise(buf->mem, LEN, MADV_DONTNEED));
}

static void map_anew(struct buf *buf, int fd)
{
	check(mmap(buf->mem, LEN, RW, MAP_SHARED | MAP_FIXED, fd, 0) != MAP_FAILED);
}

static void fork_and_reap(struct buf *buf, int fd)
{
	pid_t child = fork();

	check(child >= 0);
	if (!child)
		_exit(0);
	check_eq(waitpid(child, NULL, 0), child);
}

static void page_out(struct buf *buf, int fd)
{
	check_ok(madvise(buf->mem, LEN, MADV_PAGEOUT));
}

TEST_CASE(odp, under_dontneed, 0)
{
	run_under_churn(zap, true);
}

TEST_CASE(odp, under_remapping, 0)
{
	run_under_churn(map_anew, true);
}

TEST_CASE(odp, under_fork, 0)
{
	run_under_churn(fork_and_reap, false);
}

static void need_swap(void)
{
	struct sysinfo info;

	check_ok(sysinfo(&info));
	if (!info.freeswap)
		skip("there is no swap space");
}

TEST_CASE(odp, under_reclaim, 0)
{
	need_swap();
	run_under_churn(page_out, false);
}

/* A new page reaches the LRU lists, and so reclaim, only when the CPU that took it is asked. */
static bool paged_out(struct buf *buf)
{
	cpu_set_t before, one;

	check_ok(sched_getaffinity(0, sizeof(before), &before));
	for (int cpu = 0; cpu < get_nprocs_conf(); cpu++) {
		CPU_ZERO(&one);
		CPU_SET(cpu, &one);
		if (!sched_setaffinity(0, sizeof(one), &one))
			page_out(buf, -1);
	}
	check_ok(sched_setaffinity(0, sizeof(before), &before));
	return !resident_pages(buf->mem, LEN);
}

/* A page that has a clean copy in swap is dropped, unless the WRITE marked it dirty. */
TEST_CASE(odp, written_pages_can_be_reclaimed, 0)
{
	struct buf *local = buf_new(end_a, LEN), *remote = odp_buf(end_b, EXPLICIT);
	struct op op = op_make(IBV_WR_RDMA_WRITE, local, 0, remote, 0, LEN);
	struct qp *qp = pair_open(NULL);

	need_swap();
	for (int round = 0; round < 3; round++) {
		buf_randomize(local, 0, LEN);
		op_post(qp, &op);
		op_finish(qp, &op);
		wait_until(paged_out(remote));
		buf_check(remote);
	}
}

static void unmap_briefly(struct buf *buf, int fd)
{
	/* Unlike munmap(), this leaves no hole for another mapping to fall into. */
	replace(buf->mem, LEN, PROT_NONE);
	usleep(rnd() % 200);
	map_anew(buf, fd);
}

/* Now an operation may fail, but one that succeeds has moved the right bytes. */
TEST_CASE(odp, under_munmap, 0)
{
	const unsigned int outcomes = BIT(IBV_WC_SUCCESS) | BIT(IBV_WC_REM_ACCESS_ERR) |
				      BIT(IBV_WC_LOC_PROT_ERR);
	struct churn churn = { .disturb = unmap_briefly };
	struct qp *qp = pair_open(NULL);
	uint8_t *sent = must(malloc(LEN)), *landed = must(malloc(LEN));
	pthread_t thread;

	churn.bufs[0] = shared_odp_buf(end_a, IMPLICIT, &churn.fds[0]);
	churn.bufs[1] = shared_odp_buf(end_b, EXPLICIT, &churn.fds[1]);
	thread = thread_start(churn_loop, &churn);
	for (int successes = 0; successes < CHURN_ROUNDS / 2;) {
		bool read = rnd() % 2;
		struct op op = op_make(read ? IBV_WR_RDMA_READ : IBV_WR_RDMA_WRITE, churn.bufs[0],
				       0, churn.bufs[1], 0, LEN);

		rnd_fill(sent, LEN);
		check_eq(pwrite(churn.fds[read], sent, LEN, 0), LEN);
		op_post(qp, &op);
		if (expect_wc_among(qp->ibv->send_cq, op.id, outcomes).status) {
			qp_reconnect(qp);
			continue;
		}
		check_eq(pread(churn.fds[!read], landed, LEN, 0), LEN);
		check(!memcmp(sent, landed, LEN));
		successes++;
	}
	churn.stop = true;
	thread_join(thread);
	array_for_each(buf, churn.bufs)
		buf_forget(*buf);
}
