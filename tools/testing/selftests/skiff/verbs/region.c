// SPDX-License-Identifier: GPL-2.0
/* Pinned memory regions: their addresses, their sizes and their pages. */
#include <sys/mman.h>

#include "harness/harness.h"

#define RW		(PROT_READ | PROT_WRITE)
#define ANONYMOUS	(MAP_PRIVATE | MAP_ANONYMOUS)
#define HUGE_PAGE	(2 * MiB)

/* Every operation, over all of @buf at end_b, first as its target and then as its source. */
static void use_whole(struct qp *qp, struct buf *buf)
{
	struct buf *other = buf_new(end_a, buf->len);
	size_t aligned = -buf->iova % 8;

	array_for_each(opcode, rc_opcodes) {
		bool atomic = opcode_is_atomic(*opcode);
		struct op op;

		if (atomic && buf->len < aligned + 8)
			continue;
		buf_randomize(other, 0, other->len);
		op = op_make(*opcode, other, 0, buf, atomic ? aligned : 0, buf->len);
		op_run(qp, &op);
		buf_randomize(other, 0, other->len);
		op = op_make(*opcode, buf, 0, other, 0, buf->len);
		op_run(qp->peer, &op);
	}
}

TEST_CASE(region, odd_starts_and_lengths, BASIC)
{
	const size_t offsets[] = { 1, PAGE - 1 }, sizes[] = { 1, 2, PAGE, 2 * PAGE + 1 };
	struct qp *qp = pair_open(NULL);

	array_for_each(offset, offsets) {
		array_for_each(len, sizes) {
			struct buf *buf = buf_alloc(*len, *offset);

			trying("%zu bytes at offset %zu", *len, *offset);
			buf_register(buf, end_b->pd, ACCESS_ALL);
			use_whole(qp, buf);
		}
	}
}

/* The kernel's core wants the IOVA and the address to agree within a page. */
TEST_CASE(region, iova, BASIC)
{
	const uint64_t iovas[] = { 0, 24, (1ULL << 32) - PAGE, 1ULL << 63, -4 * PAGE + 9 };
	struct qp *qp = pair_open(NULL);

	array_for_each(iova, iovas) {
		struct buf *buf = buf_alloc(3 * PAGE, *iova % PAGE);

		trying("IOVA %#llx", (unsigned long long)*iova);
		buf_register_iova(buf, end_b->pd, ACCESS_ALL, *iova);
		use_whole(qp, buf);
	}
}

TEST_CASE(region, iova_hides_the_address, 0)
{
	struct buf *local = buf_new(end_a, 8), *remote = buf_alloc(PAGE, 0);
	struct op op;

	buf_register_iova(remote, end_b->pd, ACCESS_ALL, 0);
	op = op_make(IBV_WR_RDMA_WRITE, local, 0, remote, 0, 8);
	op.raddr = (uintptr_t)remote->mem;
	op_run_denied(pair_open(NULL), &op);
}

TEST_CASE(region, bad_registrations, LOCAL)
{
	uint8_t *mem = mmap(NULL, 3 * PAGE, RW, ANONYMOUS, -1, 0);
	struct ibv_pd *pd = end_a->pd;

	check(mem != MAP_FAILED);
	check_refused(ibv_reg_mr(pd, mem, PAGE, IBV_ACCESS_REMOTE_WRITE), EINVAL);
	check_refused(ibv_reg_mr(pd, mem, PAGE, IBV_ACCESS_REMOTE_ATOMIC), EINVAL);
	check_refused(ibv_reg_mr(pd, mem, PAGE, 1 << 19), EINVAL);
	check_refused(ibv_reg_mr(pd, mem, SIZE_MAX - PAGE, ACCESS_ALL), EINVAL);
	check_refused(ibv_reg_mr_iova2(pd, mem, 2 * PAGE, -PAGE, ACCESS_ALL), EINVAL);

	check_ok(mprotect(mem + PAGE, PAGE, PROT_READ));
	check_refused(ibv_reg_mr(pd, mem, 3 * PAGE, ACCESS_ALL), EFAULT);
	check_ok(ibv_dereg_mr(must(ibv_reg_mr(pd, mem, 3 * PAGE, IBV_ACCESS_REMOTE_READ))));
	check_ok(munmap(mem + PAGE, PAGE));
	check_refused(ibv_reg_mr(pd, mem, 3 * PAGE, 0), EFAULT);

	/* An optional flag may be ignored, but not refused. */
	check_ok(ibv_dereg_mr(must(ibv_reg_mr(pd, mem, PAGE, IBV_ACCESS_RELAXED_ORDERING))));
	check_ok(ibv_dealloc_pd(pd));
}

TEST_CASE(region, stale_key_stays_stale, 0)
{
	struct qp *qp = pair_open(NULL);
	struct op op = op_fresh(qp, IBV_WR_RDMA_WRITE, 100);
	struct buf *remote = op.remote.at[0].buf;

	for (int i = 0; i < 300; i++) {
		buf_deregister(remote);
		buf_register(remote, end_b->pd, ACCESS_ALL);
		check(remote->rkey != op.rkey);
	}
	op_run_denied(qp, &op);
}

/* A region holds pages, not addresses. */
TEST_CASE(region, outlives_its_mapping, BASIC)
{
	struct buf *local = buf_new(end_a, 4 * PAGE), *remote = buf_new(end_b, 2 * PAGE);
	struct op write = op_make(IBV_WR_RDMA_WRITE, local, 0, remote, 0, 2 * PAGE);
	struct op read = op_make(IBV_WR_RDMA_READ, local, 2 * PAGE, remote, 0, 2 * PAGE);
	struct qp *qp = pair_open(NULL);

	check(mmap(remote->mem, 2 * PAGE, RW, ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED);
	op_post(qp, &write);
	op_post(qp, &read);
	op_finish(qp, &write);
	op_finish(qp, &read);
	memset(remote->model, 0, remote->len);
}

TEST_CASE(region, stays_with_the_parent_after_fork, LOCAL)
{
	struct buf *buf = buf_new(end_b, 4 * PAGE);
	struct qp *qp = pair_open(NULL);
	struct buf_child child = buf_fork(buf);

	buf_randomize(buf, 0, buf->len);
	use_whole(qp, buf);
	buf_rejoin(child);
}

TEST_CASE(region, shared_file_pages, 0)
{
	int fd = memfd_create("region", 0);
	struct buf *buf;
	uint8_t *mem;

	check_ok(ftruncate(fd, 10 * PAGE));
	mem = mmap(NULL, 10 * PAGE, RW, MAP_SHARED, fd, 0);
	check(mem != MAP_FAILED);
	buf = buf_wrap(mem + 100, 10 * PAGE - 200, 100);
	buf_register(buf, end_b->pd, ACCESS_ALL);
	use_whole(pair_open(NULL), buf);
}

static int huge_file(size_t len)
{
	/* The flag takes the logarithm of the page size, in mmap()'s encoding. */
	int fd = memfd_create("huge", MFD_HUGETLB | __builtin_ctzl(HUGE_PAGE) << MAP_HUGE_SHIFT);
	void *mem = MAP_FAILED;

	if (fd >= 0 && !ftruncate(fd, len))
		mem = mmap(NULL, len, RW, MAP_SHARED, fd, 0);
	if (mem == MAP_FAILED)
		skip("fewer than %zu huge pages of 2 MiB are free", len / HUGE_PAGE);
	return fd;
}

/* Across the border of two huge pages, and aligned to neither size. */
static void use_huge(uint8_t *mem)
{
	struct buf *buf = buf_wrap(mem + HUGE_PAGE - 100 * KiB + 3, 300 * KiB, 64 * KiB);

	buf_register(buf, end_b->pd, ACCESS_ALL);
	use_whole(pair_open(NULL), buf);
}

TEST_CASE(region, huge_pages, LARGE)
{
	void *mem = mmap(NULL, 2 * HUGE_PAGE, RW, MAP_SHARED, huge_file(2 * HUGE_PAGE), 0);

	check(mem != MAP_FAILED);
	use_huge(mem);
}

TEST_CASE(region, transparent_huge_pages, LARGE)
{
	void *mem = must(aligned_alloc(HUGE_PAGE, 2 * HUGE_PAGE));

	if (madvise(mem, 2 * HUGE_PAGE, MADV_HUGEPAGE))
		skip("this kernel has no transparent huge pages");
	use_huge(mem);
}

/* More memory than the machine may have: one huge page, mapped over and over. */
static uint8_t *map_repeatedly(uint64_t len)
{
	int fd = huge_file(HUGE_PAGE);
	uint8_t *mem;

	if (sizeof(mem) < sizeof(len))
		skip("the address space is too small");
	mem = mmap(NULL, len + HUGE_PAGE, PROT_NONE, ANONYMOUS | MAP_NORESERVE, -1, 0);
	check(mem != MAP_FAILED);
	mem += -(uintptr_t)mem % HUGE_PAGE;
	for (uint64_t off = 0; off < len; off += HUGE_PAGE)
		check(mmap(mem + off, HUGE_PAGE, RW, MAP_SHARED | MAP_FIXED, fd, 0) != MAP_FAILED);
	return mem;
}

/* Gives a part of such memory pages of its own, where a wrong offset shows. */
static void make_distinct(uint8_t *mem, size_t len)
{
	check(mmap(mem, len, RW, ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED);
}

TEST_CASE(region, several_gigabytes, LARGE)
{
	const uint64_t len = 4 * GiB + 8 * HUGE_PAGE;
	const uint64_t borders[] = { HUGE_PAGE, 2 * GiB, 4 * GiB, len - HUGE_PAGE };
	struct buf *probes[ARRAY_SIZE(borders)];
	uint8_t *mem = map_repeatedly(len);
	struct qp *qp = pair_open(NULL);
	struct ibv_mr *mr;

	buf_wrap(mem + 4 * HUGE_PAGE, HUGE_PAGE, 0);
	for (int i = 0; i < ARRAY_SIZE(borders); i++) {
		make_distinct(mem + borders[i] - HUGE_PAGE, 2 * HUGE_PAGE);
		probes[i] = buf_wrap(mem + borders[i] - 10001, 20002, 64 * KiB);
	}

	mr = must(ibv_reg_mr(end_b->pd, mem, len, ACCESS_ALL));
	array_for_each(probe, probes) {
		trying("offset %#tx", (*probe)->mem - mem);
		buf_use_mr(*probe, mr);
		use_whole(qp, *probe);
	}
	check_ok(ibv_dereg_mr(mr));
}

/* A region that is all the same huge page, but for its first and its last. */
struct vast {
	struct buf whole;
	struct buf *parts[3];
};

static void vast_init(struct vast *vast, struct end *end, size_t len)
{
	uint8_t *mem = map_repeatedly(len), *last = mem + len - HUGE_PAGE;

	make_distinct(mem, HUGE_PAGE);
	make_distinct(last, HUGE_PAGE);
	*vast = (struct vast){
		.whole.mem = mem,
		.parts = { buf_wrap(mem, HUGE_PAGE, 0), buf_wrap(mem + HUGE_PAGE, HUGE_PAGE, 0),
			   buf_wrap(last, HUGE_PAGE, 0) },
	};
	buf_use_mr(&vast->whole, must(ibv_reg_mr(end->pd, mem, len, ACCESS_ALL)));
}

TEST_CASE(region, longest_message, SLOW)
{
	static const enum ibv_wr_opcode opcodes[] = {
		IBV_WR_SEND, IBV_WR_RDMA_WRITE_WITH_IMM, IBV_WR_RDMA_READ,
	};
	const size_t len = end_a->port.max_msg_sz;
	struct qp *qp = pair_open(NULL);
	struct vast local, remote;

	patience_s *= 10;
	vast_init(&local, end_a, len);
	vast_init(&remote, end_b, len);
	array_for_each(opcode, opcodes) {
		struct op op = op_make(*opcode, &local.whole, 0, &remote.whole, 0, len);

		trying("%s", opcode_name(*opcode));
		array_for_each(part, local.parts)
			buf_randomize(*part, 0, HUGE_PAGE);
		op_post(qp, &op);
		op_expect_send(qp, &op);
		op_expect_recv(qp, &op);
		for (int i = 0; i < ARRAY_SIZE(local.parts); i++) {
			op = op_make(*opcode, local.parts[i], 0, remote.parts[i], 0, HUGE_PAGE);
			op_apply(&op);
		}
		bufs_check();
	}
}
