// SPDX-License-Identifier: GPL-2.0
/* Reliable connections move exactly the bytes asked for, whatever their shape. */
#include "harness/harness.h"

#define INLINE_LEN 256

static void transfer(struct qp *qp, enum ibv_wr_opcode opcode, struct buf *local,
		     size_t local_off, struct buf *remote, size_t remote_off, size_t len)
{
	struct op op = op_make(opcode, local, local_off, remote, remote_off, len);

	trying("%s of %zu bytes at offsets %zu and %zu, path MTU %zu", opcode_name(opcode), len,
	       local_off, remote_off, mtu_bytes(qp->attr.path_mtu));
	buf_randomize(local, local_off, len);
	op_run(qp, &op);
}

TEST_CASE(rc, both_directions, BASIC)
{
	struct qp *qp = pair_open(NULL);

	qp_exercise(qp);
	qp_exercise(qp->peer);
	expect_no_wc(qp->ibv->send_cq);
	expect_no_wc(qp->ibv->recv_cq);
	expect_no_event(end_a);
	expect_no_event(end_b);
}

TEST_CASE(rc, small_sizes, BASIC)
{
	static const size_t sizes[] = { 0, 1, 2, 3, 4, 5, 7, 8, 9, 63, 64, 65, 255, 256, 257 };
	struct buf *local = buf_new(end_a, 512), *remote = buf_new(end_b, 512);
	struct qp *qp = pair_open(NULL);

	array_for_each(opcode, transfer_opcodes)
		array_for_each(len, sizes)
			transfer(qp, *opcode, local, 0, remote, 0, *len);
}

TEST_CASE(rc, sizes_around_each_mtu, BASIC)
{
	struct buf *local = buf_new(end_a, 16 * KiB), *remote = buf_new(end_b, 16 * KiB);
	struct qp *qp = pair_new(NULL);

	for (enum ibv_mtu mtu = IBV_MTU_256; mtu <= ends_mtu(); mtu++) {
		qp->attr.path_mtu = mtu;
		qp->peer->attr.path_mtu = mtu;
		qp_reconnect(qp);
		array_for_each(opcode, transfer_opcodes)
			for (size_t packets = 1; packets <= 3; packets++)
				for (int extra = -1; extra <= 1; extra++)
					transfer(qp, *opcode, local, 0, remote, 0,
						 packets * mtu_bytes(mtu) + extra);
	}
}

/* A sender that batches packets has its edges near 64 KiB, and near 64 and 128 packets. */
TEST_CASE(rc, sizes_around_batches, 0)
{
	static const size_t counts[] = { 8, 14, 15, 16, 17, 31, 62, 63, 64, 65, 127, 128, 129 };
	const enum ibv_mtu mtus[] = { IBV_MTU_256, ends_mtu() };
	size_t size = 130 * mtu_bytes(ends_mtu());
	struct buf *local = buf_new(end_a, size), *remote = buf_new(end_b, size);
	struct qp *qp = pair_new(NULL);

	array_for_each(mtu, mtus) {
		qp->attr.path_mtu = *mtu;
		qp->peer->attr.path_mtu = *mtu;
		qp_reconnect(qp);
		array_for_each(opcode, transfer_opcodes)
			array_for_each(packets, counts)
				transfer(qp, *opcode, local, rnd_range(0, 1), remote, 0,
					 *packets * mtu_bytes(*mtu) + rnd_range(0, 2) - 1);
	}
}

TEST_CASE(rc, megabytes, BASIC)
{
	const size_t len = 3 * MiB + 4099;
	struct buf *local = buf_new(end_a, len + 1), *remote = buf_new(end_b, len + 7);
	struct qp *qp = pair_open(NULL);

	transfer(qp, IBV_WR_SEND, local, 1, remote, 7, len);
	transfer(qp, IBV_WR_RDMA_WRITE, local, 0, remote, 0, len);
	transfer(qp, IBV_WR_RDMA_READ, local, 1, remote, 2, len);
}

TEST_CASE(rc, alignments, BASIC)
{
	const size_t offsets[] = { 0, 1, 6, PAGE - 1 }, sizes[] = { 2, 3 * PAGE, 5 * PAGE + 1 };
	struct buf *local = buf_new(end_a, 7 * PAGE), *remote = buf_new(end_b, 7 * PAGE);
	const enum ibv_wr_opcode opcodes[] = { IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ };
	struct qp *qp = pair_open(NULL);

	array_for_each(opcode, opcodes)
		array_for_each(local_off, offsets)
			array_for_each(remote_off, offsets)
				array_for_each(len, sizes)
					transfer(qp, *opcode, local, *local_off, remote,
						 *remote_off, *len);
}

/* Cuts @len bytes into @n spans of random sizes, in falling slots of two regions. */
static void scatter(struct spans *spans, struct buf *bufs[2], int n, size_t len)
{
	size_t slot = bufs[0]->len / SPANS_MAX;

	spans->n = 0;
	while (n--) {
		size_t most = len - n < slot ? len - n : slot;
		size_t least = len > n * slot ? len - n * slot : 1;
		size_t piece = rnd() % 4 ? rnd_range(least, most) : least;

		spans_add(spans, bufs[rnd() % 2], n * slot + rnd_range(0, slot - piece), piece);
		len -= piece;
	}
}

TEST_CASE(rc, sge_lists, BASIC)
{
	const size_t slot = 5000, size = SPANS_MAX * slot;
	struct buf *local[] = { buf_new(end_a, size), buf_new(end_a, size) };
	struct buf *remote[] = { buf_new(end_b, size), buf_new(end_b, size) };
	struct qp *qp = pair_open(&(struct qp_opts){ .sges = SPANS_MAX });
	static const int counts[] = { 2, 3, 17, 18, SPANS_MAX };

	array_for_each(opcode, transfer_opcodes) {
		array_for_each(n, counts) {
			size_t len = rnd_range(SPANS_MAX, *n * slot);
			struct op op = op_make(*opcode, local[0], 0, remote[0], 3, len);

			trying("%s of %zu bytes in %d SGEs", opcode_name(*opcode), len, *n);
			scatter(&op.local, local, *n, len);
			if (opcode_is_send(*opcode))
				scatter(&op.remote, remote, rnd_range(*n, SPANS_MAX), len);
			op_run(qp, &op);
		}
	}
}

TEST_CASE(rc, empty_sges_are_skipped, 0)
{
	struct buf *local = buf_new(end_a, 8 * KiB), *remote = buf_new(end_b, 8 * KiB);
	struct qp *qp = pair_open(&(struct qp_opts){ .sges = 8 });

	array_for_each(opcode, transfer_opcodes) {
		struct op op = op_make(*opcode, local, 0, remote, 0, 5000);

		trying("%s", opcode_name(*opcode));
		buf_randomize(local, 0, local->len);
		op.local.n = 0;
		spans_add(&op.local, local, 0, 0);
		spans_add(&op.local, local, 10, 1024);
		spans_add(&op.local, local, 7, 0);
		spans_add(&op.local, local, 2000, 5000 - 1024);
		spans_add(&op.local, local, 9, 0);
		if (opcode_is_send(*opcode))
			op.remote = (struct spans){ 2, { { remote, 0, 0, remote->lkey },
							 op.remote.at[0] } };
		op_run(qp, &op);
	}
}

TEST_CASE(rc, receive_larger_than_message, BASIC)
{
	struct buf *local = buf_new(end_a, 8 * KiB), *remote = buf_new(end_b, 32 * KiB);
	struct qp *qp = pair_open(NULL);
	static const size_t sizes[] = { 0, 1, 1023, 5001 };

	array_for_each(len, sizes) {
		struct op op = op_make(IBV_WR_SEND, local, *len % 7, remote, 0, *len);

		op.remote.n = 0;
		spans_add(&op.remote, remote, 16 * KiB, 4 * KiB);
		spans_add(&op.remote, remote, 1, 8 * KiB);
		op_run(qp, &op);
	}
}

/* Inline data needs no key, and its memory is free again when the post returns. */
TEST_CASE(rc, inline_data, BASIC)
{
	struct qp *qp = pair_open(&(struct qp_opts){ .max_inline = INLINE_LEN });
	struct buf *local = buf_alloc(2 * INLINE_LEN, 0), *remote = buf_new(end_b, INLINE_LEN);
	static const size_t sizes[] = { 0, 1, 15, 16, 17, 64, INLINE_LEN - 1, INLINE_LEN };

	local->iova = (uintptr_t)local->mem;
	array_for_each(opcode, transfer_opcodes) {
		if (opcode_fetches(*opcode))
			continue;
		array_for_each(len, sizes) {
			struct op op = op_make(*opcode, local, INLINE_LEN, remote, 0, *len);

			trying("an inline %s of %zu bytes", opcode_name(*opcode), *len);
			op.flags |= IBV_SEND_INLINE;
			if (*len > 1) {
				op.local.at[0].len -= *len / 2;
				spans_add(&op.local, local, 1, *len / 2);
			}
			op_post_send(qp, &op);
			op_apply(&op);
			buf_randomize(local, 0, local->len);
			op_post_recv(qp, &op);
			op_expect_send(qp, &op);
			op_expect_recv(qp, &op);
			buf_check(remote);
		}
	}
}

/* The specification has the responder check neither key nor address when no byte moves. */
TEST_CASE(rc, empty_rdma_needs_no_key, BASIC)
{
	struct qp *qp = pair_open(NULL);

	array_for_each(opcode, transfer_opcodes) {
		struct op op = op_fresh(qp, *opcode, 0);

		trying("%s", opcode_name(*opcode));
		op.rkey = 0;
		op.raddr = 0;
		op_run(qp, &op);
	}
}

TEST_CASE(rc, psn_wraps_inside_a_message, BASIC)
{
	size_t len = 40 * mtu_bytes(ends_mtu());
	struct buf *local = buf_new(end_a, len), *remote = buf_new(end_b, len);
	static const uint32_t before_wrap[] = { 1, 2, 20, 40 };

	array_for_each(opcode, transfer_opcodes) {
		array_for_each(distance, before_wrap) {
			struct qp *qp = pair_new(NULL);

			qp->attr.sq_psn = PSN_MASK + 1 - *distance;
			qp_connect(qp, qp->peer);
			transfer(qp, *opcode, local, 0, remote, 0, len);
			transfer(qp, *opcode, local, 0, remote, 0, 1);
			check_eq(qp_query(qp).sq_psn, 41 - *distance);
		}
	}
}

TEST_CASE(rc, connected_to_itself, LOCAL)
{
	struct qp *qp = qp_new(end_a, NULL);

	qp_connect(qp, qp);
	qp_exercise(qp);
}
