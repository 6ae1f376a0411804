// SPDX-License-Identifier: GPL-2.0
/* Unreliable connections deliver a message whole or not at all, and carry on. */
#include "harness/harness.h"

TEST_CASE(uc, sizes, BASIC)
{
	const size_t mtu = mtu_bytes(ends_mtu());
	const size_t sizes[] = { 0, 1, 63, mtu - 1, mtu, mtu + 1, 3 * mtu, 70 * KiB + 1 };
	struct buf *local = buf_new(end_a, 72 * KiB), *remote = buf_new(end_b, 72 * KiB);
	struct qp *qp = pair_new(&(struct qp_opts){ .type = IBV_QPT_UC });

	qp->attr.sq_psn = PSN_MASK - 20;
	qp_connect(qp, qp->peer);
	array_for_each(opcode, transfer_opcodes) {
		if (!opcode_allowed(*opcode, IBV_QPT_UC))
			continue;
		array_for_each(len, sizes) {
			struct op op = op_make(*opcode, local, rnd() % 8, remote, rnd() % 8, *len);

			trying("%s of %zu bytes", opcode_name(*opcode), *len);
			buf_randomize(local, 0, *len);
			op_run(qp, &op);
		}
	}
	qp_exercise(qp->peer);
}

TEST_CASE(uc, burst, BASIC)
{
	struct qp *qp = pair_open_type(IBV_QPT_UC);
	struct op ops[30];

	array_for_each(op, ops) {
		*op = op_fresh(qp, transfer_opcodes[rnd() % 4], rnd_range(0, 3000));
		op_post(qp, op);
	}
	array_for_each(op, ops)
		op_finish(qp, op);
	qp_sync(qp);
}

/* The first packet of a message sets the expected PSN, whatever was lost before it. */
TEST_CASE(uc, resynchronises, BASIC)
{
	struct qp *qp = pair_new(&(struct qp_opts){ .type = IBV_QPT_UC });

	qp->attr.sq_psn = (qp->attr.sq_psn + 1000) & PSN_MASK;
	qp_bring_up(qp, IBV_QPS_RTS);
	qp_bring_up(qp->peer, IBV_QPS_RTS);
	qp_exercise(qp);
}

TEST_CASE(uc, no_receive_drops_the_message, 0)
{
	struct qp *qp = pair_open_type(IBV_QPT_UC);
	struct op lost = op_fresh(qp, IBV_WR_SEND, 9000);
	struct op marker = op_fresh(qp, IBV_WR_RDMA_WRITE, 8);
	struct buf *mark = marker.remote.at[0].buf;

	op_post_send(qp, &lost);
	op_expect_send(qp, &lost);
	op_post(qp, &marker);
	op_finish(qp, &marker);
	wait_until(!memcmp(mark->mem, mark->model, mark->len));
	qp_exercise(qp);
}

TEST_CASE(uc, bad_rkey_drops_the_message, 0)
{
	static const enum ibv_wr_opcode writes[] = {
		IBV_WR_RDMA_WRITE, IBV_WR_RDMA_WRITE_WITH_IMM,
	};
	struct qp *qp = pair_open_type(IBV_QPT_UC);

	array_for_each(opcode, writes) {
		struct op lost = op_fresh(qp, *opcode, 9000), next = op_fresh(qp, IBV_WR_SEND, 10);

		trying("%s", opcode_name(*opcode));
		lost.rkey ^= 1;
		op_post_recv(qp, &next);
		op_post_send(qp, &lost);
		op_post_send(qp, &next);
		op_expect_send(qp, &lost);
		op_finish(qp, &next);
	}
	check_eq(qp_state(qp->peer), IBV_QPS_RTS);
}

TEST_CASE(uc, receive_too_short, 0)
{
	struct qp *qp = pair_open_type(IBV_QPT_UC);
	struct op op = op_fresh(qp, IBV_WR_SEND, 100);

	op.remote.at[0].len--;
	op_post(qp, &op);
	op_expect_send(qp, &op);
	expect_wc(qp->peer->ibv->recv_cq, op.id, IBV_WC_LOC_LEN_ERR);
}
