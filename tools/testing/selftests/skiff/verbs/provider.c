// SPDX-License-Identifier: GPL-2.0
/* Where our provider does as an adapter's does, and librxe does not. */
#include "harness/harness.h"

#define ROUNDS 3

/* doctor.sh also runs this with librxe, to learn whether that has the fault. */
TEST_CASE(provider, inline_data_list, PROVIDER)
{
	struct qp *qp = pair_open(&(struct qp_opts){ .send_ops = IBV_QP_EX_WITH_SEND });
	struct op op = op_fresh(qp, IBV_WR_SEND, 60);
	uint8_t *data = op.local.at[0].buf->mem;
	struct ibv_data_buf list[] = { { data, 3 }, { data + 3, 0 }, { data + 3, 57 } };

	op_post_recv(qp, &op);
	ibv_wr_start(qp->ex);
	qp->ex->wr_id = op.id;
	qp->ex->wr_flags = op.flags;
	ibv_wr_send(qp->ex);
	ibv_wr_set_inline_data_list(qp->ex, ARRAY_SIZE(list), list);
	check_ok(ibv_wr_complete(qp->ex));
	op_finish(qp, &op);
}

/* Two QPs share their CQs. Each queue of each completes the IDs 0 to ROUNDS - 1, in turns. */
static void complete_in_turns(struct qp *qps[2], struct ibv_cq *send_cq, struct ibv_cq *recv_cq)
{
	for (int i = 0; i < 2; i++) {
		qps[i] = qp_new(end_a, &(struct qp_opts){ .send_cq = send_cq, .recv_cq = recv_cq });
		qp_connect(qps[i], qp_new(end_b, NULL));
	}
	for (int i = 0; i < 2 * ROUNDS; i++) {
		struct qp *qp = qps[i % 2];
		struct op op = op_empty();

		op.id = i / 2;
		/* The peer's send completes after our receive. */
		op_post(qp->peer, &op);
		op_expect_send(qp->peer, &op);
		op_post(qp, &op);
		op_expect_recv(qp, &op);
	}
	/* Whatever has not been acknowledged yet is flushed. */
	for (int i = 0; i < 2; i++) {
		qp_move(qps[i], IBV_QPS_ERR);
		qp_query(qps[i]);
	}
}

static void expect_only(struct ibv_cq *cq, const struct qp *qp)
{
	for (int id = 0; id < ROUNDS; id++) {
		struct ibv_wc wc = next_wc(cq);

		check_eq(wc.qp_num, qp->ibv->qp_num);
		check_eq(wc.wr_id, id);
	}
	expect_no_wc(cq);
}

TEST_CASE(provider, destroy_takes_completions, PROVIDER)
{
	struct ibv_cq *sends = cq_new(end_a, 2 * ROUNDS), *receives = cq_new(end_a, 2 * ROUNDS);
	struct qp *qps[2];

	/* The rings wrap, and would overflow if the slots were not free again. */
	for (int i = 0; i < 6; i++) {
		complete_in_turns(qps, sends, receives);
		qp_destroy(qps[i % 2]);
		expect_only(sends, qps[!(i % 2)]);
		expect_only(receives, qps[!(i % 2)]);
	}
}

TEST_CASE(provider, destroy_while_polling, PROVIDER)
{
	struct ibv_cq_init_attr_ex init = { .cqe = 2 * ROUNDS, .wc_flags = IBV_WC_EX_WITH_QP_NUM };
	struct ibv_cq_ex *receives = must(ibv_create_cq_ex(end_a->ctx, &init));
	struct qp *qps[2];

	complete_in_turns(qps, cq_new(end_a, 2 * ROUNDS), ibv_cq_ex_to_cq(receives));
	check_ok(ibv_start_poll(receives, &(struct ibv_poll_cq_attr){}));
	check_eq(ibv_wc_read_qp_num(receives), qps[0]->ibv->qp_num);
	qp_destroy(qps[0]);
	for (int id = 0; id < ROUNDS; id++) {
		check_ok(ibv_next_poll(receives));
		check_eq(ibv_wc_read_qp_num(receives), qps[1]->ibv->qp_num);
		check_eq(receives->wr_id, id);
	}
	check_eq(ibv_next_poll(receives), ENOENT);
	ibv_end_poll(receives);
}

TEST_CASE(provider, refused_destroy_keeps_completions, PROVIDER)
{
	union ibv_gid group = { .raw = { [10] = 0xff, 0xff, 239, 1, 2, 3 } };
	struct qp *qp = pair_open_type(IBV_QPT_UD);
	struct op op = op_empty();

	op_post(qp, &op);
	op_expect_recv(qp, &op);
	check_ok(ibv_attach_mcast(qp->ibv, &group, 0));
	check_eq(ibv_destroy_qp(qp->ibv), EBUSY);
	op_expect_send(qp, &op);
}
