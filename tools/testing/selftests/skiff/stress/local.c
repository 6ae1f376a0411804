// SPDX-License-Identifier: GPL-2.0
/* Two QPs of one device, which copy from region to region. loopback.sh makes both ends the same. */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "stream.h"

/* A pair in one PD, so that one region can serve both. */
static struct qp *pair_in_one_pd(void)
{
	struct qp *qp = qp_new(end_a, NULL);

	qp_connect(qp, qp_new(end_a, NULL));
	return qp;
}

TEST_CASE(local, one_copy, 0)
{
	uint64_t copied = end_counter(end_a, "rx_copied_bytes");
	struct qp *qp = pair_open(NULL);

	array_for_each(opcode, transfer_opcodes) {
		struct op op = op_fresh(qp, *opcode, 300 * KiB + 1);

		op_run(qp, &op);
	}
	linger();
	/* A timer may have had the other QP for a moment. */
	check(end_counter(end_a, "rx_copied_bytes") - copied < 300 * KiB);
}

/* As with packets: each is read before it is placed, but a later one may find its bytes changed. */
TEST_CASE(local, overlapping_ranges, 0)
{
	static const enum ibv_wr_opcode opcodes[] = {
		IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ, IBV_WR_SEND,
	};
	struct buf *buf = buf_new(end_a, 80 * KiB);
	struct qp *qp = pair_in_one_pd();

	for (int round = 0; round < 300; round++) {
		bool upwards = one_in(2);
		size_t len = rnd_range(1, upwards ? mtu_bytes(qp->attr.path_mtu) : 20 * KiB);
		size_t from = rnd_range(len, 2 * len + PAGE), shift = rnd_range(0, len - 1);
		size_t to = upwards ? from + shift : from - shift;
		enum ibv_wr_opcode opcode = pick(opcodes);
		struct op op = opcode == IBV_WR_RDMA_READ ?
			       op_make(opcode, buf, to, buf, from, len) :
			       op_make(opcode, buf, from, buf, to, len);

		trying("%s of %zu bytes from %zu to %zu", opcode_name(opcode), len, from, to);
		buf_randomize(buf, from, len);
		op_post(qp, &op);
		op_expect_send(qp, &op);
		op_expect_recv(qp, &op);
		memmove(buf->model + to, buf->model + from, len);
		buf_check(buf);
	}
}

static atomic_bool crossing_is_over;

struct crossing {
	struct qp *qp;
	struct op op;
	pthread_t thread;
};

static void *keep_crossing(void *arg)
{
	struct crossing *crossing = arg;
	struct ibv_sge sges[SPANS_MAX];
	struct ibv_send_wr wr, *bad;

	op_to_wr(crossing->qp, &crossing->op, &wr, sges);
	while (!crossing_is_over) {
		check_ok(ibv_post_send(crossing->qp->ibv, &wr, &bad));
		expect_wc(crossing->qp->ibv->send_cq, wr.wr_id, IBV_WC_SUCCESS);
	}
	return NULL;
}

/* Two threads copy between two regions in opposite directions, while both are write-locked. */
TEST_CASE(local, crossed_copies, 0)
{
	const unsigned int access = ACCESS_ALL | IBV_ACCESS_ON_DEMAND;
	const size_t half = 64 * KiB;
	struct crossing crossings[2];
	struct buf *bufs[2];

	if (!(end_a->dev.odp_caps.general_caps & IBV_ODP_SUPPORT))
		skip("the device has no on-demand paging");
	for (int i = 0; i < 2; i++)
		bufs[i] = buf_new_access(end_a->pd, 2 * half, access);
	for (int i = 0; i < 2; i++) {
		crossings[i].qp = pair_in_one_pd();
		crossings[i].op = op_make(IBV_WR_RDMA_WRITE, bufs[i], 0, bufs[!i], half, half);
		check_ok(pthread_create(&crossings[i].thread, NULL, keep_crossing, &crossings[i]));
	}

	/* A change of protection makes the MMU notifier take the region's lock for writing. */
	for (int round = scaled(300, 3000); round; round--) {
		struct buf *buf = bufs[round % 2];

		check_ok(mprotect(buf->mem, PAGE, PROT_READ));
		check_ok(mprotect(buf->mem, PAGE, PROT_READ | PROT_WRITE));
	}
	crossing_is_over = true;
	array_for_each(crossing, crossings) {
		check_ok(pthread_join(crossing->thread, NULL));
		op_apply(&crossing->op);
	}
}
