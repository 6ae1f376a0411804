// SPDX-License-Identifier: GPL-2.0
/* On-demand paging: a region follows its process's mappings, whatever happens to them. */
#include <sys/syscall.h>

#include "odp.h"

#define ANONYMOUS	(MAP_PRIVATE | MAP_ANONYMOUS)
#define ON_DEMAND	(ACCESS_ALL | IBV_ACCESS_ON_DEMAND)

const enum kind kinds[] = { EXPLICIT, IMPLICIT };

void register_on_demand(struct buf *buf, struct end *end, enum kind kind)
{
	check(end->dev.odp_caps.general_caps & IBV_ODP_SUPPORT);
	check(end->dev.odp_caps.general_caps & IBV_ODP_SUPPORT_IMPLICIT);
	if (kind == EXPLICIT)
		buf_register(buf, end->pd, ON_DEMAND);
	else
		buf_use_mr(buf, must(ibv_reg_mr(end->pd, NULL, SIZE_MAX, ON_DEMAND)));
}

struct buf *odp_buf(struct end *end, enum kind kind)
{
	struct buf *buf = buf_alloc(LEN, 0);

	register_on_demand(buf, end, kind);
	return buf;
}

size_t resident_pages(void *mem, size_t len)
{
	unsigned char *pages = must(malloc(len / PAGE));
	size_t n = 0;

	check_ok(mincore(mem, len, pages));
	for (size_t i = 0; i < len / PAGE; i++)
		n += pages[i] & 1;
	free(pages);
	return n;
}

static void discard(struct buf *buf, size_t off, size_t len)
{
	check_ok(madvise(buf->mem + off, len, MADV_DONTNEED));
	memset(buf->model + off, 0, len);
}

/* New contents, with about half of the pages absent. */
static void riddle(struct buf *buf)
{
	buf_randomize(buf, 0, buf->len);
	for (size_t off = 0; off < buf->len; off += PAGE)
		if (!off || rnd() % 2)
			discard(buf, off, PAGE);
}

void replace(void *mem, size_t len, int prot)
{
	check(mmap(mem, len, prot, ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED);
}

static uint32_t support_bit(enum ibv_wr_opcode opcode)
{
	if (opcode_is_send(opcode))
		return IBV_ODP_SUPPORT_SEND | IBV_ODP_SUPPORT_RECV;
	if (opcode_is_atomic(opcode))
		return IBV_ODP_SUPPORT_ATOMIC;
	return opcode_fetches(opcode) ? IBV_ODP_SUPPORT_READ : IBV_ODP_SUPPORT_WRITE;
}

static void fault_in_every_operation(enum ibv_qp_type type, uint32_t caps)
{
	size_t len = type == IBV_QPT_UD ? mtu_bytes(ends_mtu()) : LEN - 2 * PAGE;
	struct qp *qp = pair_open_type(type);

	array_for_each(kind, kinds) {
		struct buf *local = odp_buf(end_a, *kind), *remote = odp_buf(end_b, *kind);

		array_for_each(opcode, rc_opcodes) {
			struct op op;

			if (!opcode_allowed(*opcode, type))
				continue;
			trying("%s with regions of kind %d", opcode_name(*opcode), *kind);
			check_eq(caps & support_bit(*opcode), support_bit(*opcode));
			riddle(local);
			riddle(remote);
			buf_randomize(local, PAGE, PAGE);
			op = op_make(*opcode, local, PAGE - 3, remote, PAGE - 8, len);
			op_run(qp, &op);
		}
	}
}

TEST_CASE(odp, rc, 0)
{
	fault_in_every_operation(IBV_QPT_RC, end_a->dev.odp_caps.per_transport_caps.rc_odp_caps);
}

TEST_CASE(odp, uc, 0)
{
	fault_in_every_operation(IBV_QPT_UC, end_a->dev.odp_caps.per_transport_caps.uc_odp_caps);
}

TEST_CASE(odp, ud, 0)
{
	fault_in_every_operation(IBV_QPT_UD, end_a->dev.odp_caps.per_transport_caps.ud_odp_caps);
}

TEST_CASE(odp, shared_receive_queue, 0)
{
	struct ibv_srq_init_attr init = { .attr = { .max_wr = 4, .max_sge = 1 } };
	struct qp_opts opts = { .srq = must(ibv_create_srq(end_b->pd, &init)) };
	struct buf *local = buf_new(end_a, LEN), *remote = odp_buf(end_b, EXPLICIT);
	struct op op = op_make(IBV_WR_SEND, local, 0, remote, 0, LEN);
	struct qp *qp = qp_new(end_a, NULL);

	check(end_b->dev.odp_caps.per_transport_caps.rc_odp_caps & IBV_ODP_SUPPORT_SRQ_RECV);
	qp_connect(qp, qp_new(end_b, &opts));
	riddle(remote);
	op_run(qp, &op);
}

TEST_CASE(odp, atomic_write_and_flush, 0)
{
	struct qp_opts opts = { .send_ops = IBV_QP_EX_WITH_ATOMIC_WRITE | IBV_QP_EX_WITH_FLUSH };
	struct buf *remote = buf_alloc(LEN, 0);
	struct qp *qp = pair_new(&opts);
	uint64_t value = rnd();

	qp->peer->attr.qp_access_flags |= IBV_ACCESS_FLUSH_GLOBAL;
	qp_connect(qp, qp->peer);
	buf_register(remote, end_b->pd, ON_DEMAND | IBV_ACCESS_FLUSH_GLOBAL);
	discard(remote, 0, LEN);

	ibv_wr_start(qp->ex);
	qp->ex->wr_id = 1;
	qp->ex->wr_flags = IBV_SEND_SIGNALED;
	ibv_wr_atomic_write(qp->ex, remote->rkey, remote->iova + PAGE, &value);
	qp->ex->wr_id = 2;
	ibv_wr_flush(qp->ex, remote->rkey, remote->iova, LEN, IBV_FLUSH_GLOBAL, IBV_FLUSH_RANGE);
	check_eq(ibv_wr_complete(qp->ex), 0);
	expect_wc(qp->ibv->send_cq, 1, IBV_WC_SUCCESS);
	expect_wc(qp->ibv->send_cq, 2, IBV_WC_SUCCESS);
	memcpy(remote->model + PAGE, &value, sizeof(value));
}

/* Faults at both ends, in the midst of a full queue, reorder and repeat nothing. */
TEST_CASE(odp, deep_queue, 0)
{
	struct qp *qp = pair_open(NULL);
	struct op ops[28];

	array_for_each(op, ops) {
		struct buf *local = odp_buf(end_a, EXPLICIT), *remote = odp_buf(end_b, EXPLICIT);

		riddle(local);
		riddle(remote);
		*op = op_make(rc_opcodes[rnd() % ARRAY_SIZE(rc_opcodes)], local, 1, remote, 8,
			      rnd_range(1, LEN - 8));
	}
	array_for_each(op, ops)
		op_post(qp, op);
	array_for_each(op, ops)
		op_finish(qp, op);
}

TEST_CASE(odp, touches_only_what_is_used, LOCAL)
{
	const size_t len = 1 * GiB, far = len - 64 * MiB;
	uint8_t *mem = mmap(NULL, len, RW, ANONYMOUS | MAP_NORESERVE, -1, 0);
	struct buf *local = buf_new(end_a, LEN), *remote;
	struct ibv_mr *mr;
	struct op op;

	check(mem != MAP_FAILED);
	mr = must(ibv_reg_mr(end_b->pd, mem, len, ON_DEMAND));
	check_eq(resident_pages(mem, len), 0);

	remote = buf_wrap(mem + far, LEN, 0);
	buf_use_mr(remote, mr);
	discard(remote, 0, LEN);
	op = op_make(IBV_WR_RDMA_WRITE, local, 0, remote, 0, LEN);
	op_run(pair_open(NULL), &op);
	check(resident_pages(mem, len) * PAGE <= 4 * MiB);
}

TEST_CASE(odp, iova, 0)
{
	struct buf *local = buf_new(end_a, LEN), *remote = buf_alloc(LEN, 24);
	struct qp *qp = pair_open(NULL);

	buf_register_iova(remote, end_b->pd, ON_DEMAND, 24);
	array_for_each(opcode, rc_opcodes) {
		struct op op = op_make(*opcode, local, 0, remote, 0, LEN);

		buf_randomize(local, 0, LEN);
		op_run(qp, &op);
	}
}

TEST_CASE(odp, follows_a_new_mapping, 0)
{
	struct qp *qp = pair_open(NULL);

	array_for_each(kind, kinds) {
		struct buf *local = odp_buf(end_a, *kind), *remote = odp_buf(end_b, *kind);

		array_for_each(opcode, rc_opcodes) {
			struct op op;

			trying("%s with regions of kind %d", opcode_name(*opcode), *kind);
			replace(local->mem, LEN, RW);
			replace(remote->mem, LEN, RW);
			buf_randomize(local, 0, LEN);
			buf_randomize(remote, 0, LEN);
			op = op_make(*opcode, local, 0, remote, 0, LEN);
			op_run(qp, &op);
		}
	}
}

/* A page that was only read is the zero page, which all of the machine shares. */
TEST_CASE(odp, write_after_read, 0)
{
	struct buf *local = buf_new(end_a, 2 * LEN), *remote = odp_buf(end_b, EXPLICIT);
	struct op read = op_make(IBV_WR_RDMA_READ, local, 0, remote, 0, LEN);
	struct op write = op_make(IBV_WR_RDMA_WRITE, local, LEN, remote, 0, LEN / 2);
	struct qp *qp = pair_open(NULL);

	discard(remote, 0, LEN);
	op_run(qp, &read);
	op_run(qp, &write);
}

/* Runs the operation while all is well, and again after the first page of one side is lost. */
static void lose_a_page(enum kind kind, enum ibv_wr_opcode opcode, bool at_remote, int prot)
{
	struct buf *local = odp_buf(end_a, kind), *remote = odp_buf(end_b, kind);
	struct op op = op_make(opcode, local, 0, remote, 0, PAGE);
	struct buf *victim = at_remote ? remote : local;
	enum ibv_wc_status status = IBV_WC_LOC_PROT_ERR;
	struct qp *qp = pair_open(NULL);

	trying("%s, kind %d, protection %d at the %s", opcode_name(opcode), kind, prot,
	       at_remote ? "responder" : "requester");
	op_run(qp, &op);
	buf_randomize(local, 0, LEN);
	if (prot == PROT_NONE)
		check_ok(munmap(victim->mem, PAGE));
	else
		check_ok(mprotect(victim->mem, PAGE, prot));

	if (at_remote)
		status = opcode_is_send(opcode) ? IBV_WC_REM_OP_ERR : IBV_WC_REM_ACCESS_ERR;
	op_run_failing(qp, &op, status);
	if (prot == PROT_NONE) {
		replace(victim->mem, PAGE, RW);
		memset(victim->model, 0, PAGE);
	}
}

TEST_CASE(odp, unmapped, 0)
{
	array_for_each(kind, kinds) {
		lose_a_page(*kind, IBV_WR_SEND, false, PROT_NONE);
		lose_a_page(*kind, IBV_WR_SEND, true, PROT_NONE);
		lose_a_page(*kind, IBV_WR_RDMA_WRITE, true, PROT_NONE);
		lose_a_page(*kind, IBV_WR_RDMA_READ, false, PROT_NONE);
		lose_a_page(*kind, IBV_WR_RDMA_READ, true, PROT_NONE);
		lose_a_page(*kind, IBV_WR_ATOMIC_FETCH_AND_ADD, true, PROT_NONE);
	}
}

TEST_CASE(odp, write_protected, 0)
{
	array_for_each(kind, kinds) {
		lose_a_page(*kind, IBV_WR_SEND, true, PROT_READ);
		lose_a_page(*kind, IBV_WR_RDMA_WRITE, true, PROT_READ);
		lose_a_page(*kind, IBV_WR_RDMA_READ, false, PROT_READ);
		lose_a_page(*kind, IBV_WR_ATOMIC_FETCH_AND_ADD, true, PROT_READ);
	}
}

TEST_CASE(odp, implicit_region_ends_with_the_process, 0)
{
	static const uint64_t addresses[] = { 0, 1ULL << 62, 0xffff888000001000, -4096ULL };
	struct buf *local = buf_new(end_a, 8), *remote = odp_buf(end_b, IMPLICIT);

	array_for_each(address, addresses) {
		struct op op = op_make(IBV_WR_RDMA_READ, local, 0, remote, 0, 8);

		trying("address %#llx", (unsigned long long)*address);
		op.raddr = *address;
		op_run_denied(pair_open(NULL), &op);
	}
}

/* The kernel itself has no mapping of these pages, and pinning refuses them. */
TEST_CASE(odp, secret_memory, LOCAL)
{
	static const enum ibv_wr_opcode opcodes[] = { IBV_WR_RDMA_READ, IBV_WR_RDMA_WRITE };
	int fd = syscall(SYS_memfd_secret, 0);
	struct buf *remote, *local = buf_new(end_a, PAGE);
	void *mem;

	if (fd < 0)
		skip("this kernel has no secret memory");
	check_ok(ftruncate(fd, PAGE));
	mem = mmap(NULL, PAGE, RW, MAP_SHARED, fd, 0);
	check(mem != MAP_FAILED);
	remote = buf_wrap(mem, PAGE, 0);
	register_on_demand(remote, end_b, EXPLICIT);
	array_for_each(opcode, opcodes) {
		struct op op = op_make(*opcode, local, 0, remote, 0, PAGE);

		op_run_denied(pair_open(NULL), &op);
	}
}

/* After a fork the pages are shared until written, and a WRITE has to count as a write. */
TEST_CASE(odp, fork_keeps_the_child_apart, 0)
{
	struct buf *local = buf_new(end_a, LEN);
	struct qp *qp = pair_open(NULL);

	array_for_each(kind, kinds) {
		struct buf *remote = odp_buf(end_b, *kind);
		struct op op = op_make(IBV_WR_RDMA_WRITE, local, 0, remote, 0, LEN);
		struct buf_child child;

		op_run(qp, &op);
		child = buf_fork(remote);
		buf_randomize(local, 0, LEN);
		op_run(qp, &op);
		buf_rejoin(child);
	}
}
