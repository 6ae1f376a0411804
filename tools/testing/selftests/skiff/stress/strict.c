// SPDX-License-Identifier: GPL-2.0
/*
 * Strict mode, which debugging.sh turns on. Where a mistake shows only if the program is faster
 * than the device, it is repeated until it does.
 */
#include "skiffctl.h"

#define DEPTH	31

static struct qp *small_pair(void)
{
	struct qp *qp = pair_open(&(struct qp_opts){ .depth = DEPTH });

	check_eq(qp->cap.max_send_wr, DEPTH);
	return qp;
}

static int try_post(struct qp *qp, const struct op *op)
{
	struct ibv_sge sges[SPANS_MAX];
	struct ibv_send_wr wr, *bad;

	op_to_wr(qp, op, &wr, sges);
	return ibv_post_send(qp->ibv, &wr, &bad);
}

/* How many posts pass before one fails, which leaves each time to be carried out. */
static int count_posts(struct qp *qp, const struct op *op)
{
	int count = 0, error;

	for (; count < 500 && !(error = try_post(qp, op)); count++)
		usleep(2000);
	check_eq(error, ENOMEM);
	wait_until(!memcmp(op->local.at->buf->mem, op->remote.at->buf->mem, op->local.at->len));
	op_apply(op);
	return count;
}

TEST_CASE(strict, a_right_program_has_no_line, 0)
{
	struct qp *qp = small_pair();
	struct op op = op_fresh(qp, IBV_WR_RDMA_WRITE, 64);
	struct ibv_qp_init_attr receive_only = {
		.qp_type = IBV_QPT_RC, .send_cq = qp->ibv->send_cq, .recv_cq = qp->ibv->recv_cq,
	};

	qp_exercise(qp);
	for (int i = 1; i <= 10 * DEPTH; i++) {
		op.flags = i % DEPTH ? 0 : IBV_SEND_SIGNALED;
		op_post(qp, &op);
		if (op.flags)
			op_finish(qp, &op);
	}
	check_ok(ibv_destroy_qp(must(ibv_create_qp(end_a->pd, &receive_only))));
	expect_no_why(end_a);
	expect_no_why(end_b);
}

TEST_CASE(strict, posts_within_an_extended_poll_pass, 0)
{
	struct ibv_cq_ex *cq = must(ibv_create_cq_ex(end_a->ctx,
						     &(struct ibv_cq_init_attr_ex){ .cqe = 256 }));
	struct qp *qp = qp_new(end_a, &(struct qp_opts){ .depth = DEPTH,
							 .send_cq = ibv_cq_ex_to_cq(cq) });
	int posted = 0, done = 0;
	struct op op;

	qp_connect(qp, qp_new(end_b, NULL));
	op = op_fresh(qp, IBV_WR_RDMA_WRITE, 8);
	for (; posted < DEPTH; posted++)
		op_post(qp, &op);
	while (done < 6 * DEPTH) {
		wait_until(!ibv_start_poll(cq, &(struct ibv_poll_cq_attr){}));
		do {
			check_eq(cq->status, IBV_WC_SUCCESS);
			done++;
			if (posted++ < 6 * DEPTH)
				op_post(qp, &op);
		} while (!ibv_next_poll(cq));
		ibv_end_poll(cq);
	}
	op_apply(&op);
}

TEST_CASE(strict, unsignalled_requests_fill_the_queue, 0)
{
	struct qp *qp = small_pair();
	struct op op = op_fresh(qp, IBV_WR_RDMA_WRITE, 8);

	op.flags = 0;
	check(count_posts(qp, &op) <= 2 * DEPTH);
	expect_why(end_a, "31 requests in a row are unsignalled, so the send queue stays full");
}

TEST_CASE(strict, unpolled_requests_fill_the_queue, 0)
{
	struct qp *qp = small_pair();
	struct op op = op_fresh(qp, IBV_WR_RDMA_WRITE, 8);
	int count = count_posts(qp, &op);

	check(count <= 2 * DEPTH);
	if (count > DEPTH)
		expect_why(end_a, "the send queue of 31 is full, as no completion has been polled");
	while (count--)
		op_expect_send(qp, &op);
	op_run(qp, &op);
}

static bool changed_buffer_is_sent(struct qp *qp, const struct op *op)
{
	struct buf *local = op->local.at->buf, *remote = op->remote.at->buf;

	op_post(qp, op);
	buf_randomize(local, 0, local->len);
	op_expect_send(qp, op);
	buf_accept(remote, 0, remote->len);
	return !memcmp(local->mem, remote->mem, local->len);
}

TEST_CASE(strict, buffer_changes_before_its_completion, 0)
{
	struct qp *qp = pair_open(NULL);
	struct op op = op_fresh(qp, IBV_WR_RDMA_WRITE, 64);

	wait_until(changed_buffer_is_sent(qp, &op));
	expect_why(end_a, "may fail on an adapter: its buffer has changed before its completion*");

	op.flags |= IBV_SEND_INLINE;
	check(!changed_buffer_is_sent(qp, &op));
}

/* READ into a buffer, and WRITE that on. Returns true if the new bytes have gone. */
static bool forwards(struct qp *qp, struct buf *from, struct buf *via, struct buf *to, int fence)
{
	struct op read = op_make(IBV_WR_RDMA_READ, via, 0, from, 0, 64);
	struct op write = op_make(IBV_WR_RDMA_WRITE, via, 0, to, 0, 64);

	buf_randomize(from, 0, 64);
	write.flags |= fence;
	op_post(qp, &read);
	op_post(qp, &write);
	op_finish(qp, &read);
	op_expect_send(qp, &write);
	buf_accept(to, 0, 64);
	return !memcmp(from->mem, to->mem, 64);
}

TEST_CASE(strict, what_a_read_fetches_needs_a_fence, 0)
{
	struct buf *from = buf_new(end_b, 64), *via = buf_new(end_a, 64), *to = buf_new(end_b, 64);
	struct qp *qp = pair_open(NULL);

	for (int i = 0; i < 20; i++)
		check(forwards(qp, from, via, to, IBV_SEND_FENCE));
	expect_no_why(end_a);
	wait_until(!forwards(qp, from, via, to, 0));
	expect_why(end_a, "it sends what the earlier request * fetches, and lacks IBV_SEND_FENCE*");
}

TEST_CASE(strict, read_without_max_rd_atomic, 0)
{
	struct qp *qp = pair_new(NULL);
	struct op op = op_fresh(qp, IBV_WR_RDMA_READ, 8);
	struct ibv_wc wc;

	qp->attr.max_rd_atomic = 0;
	qp_connect(qp, qp->peer);
	op_post(qp, &op);
	wc = expect_error(qp->ibv->send_cq, op.id, IBV_WC_LOC_QP_OP_ERR,
			  SKIFF_WHY_NO_INITIATOR_DEPTH);
	check(wc.opcode != IBV_WC_RDMA_READ);
}

static bool reads_pass(struct qp *qp, const struct op *op, int count)
{
	bool passed = true;

	for (int i = 0; i < count; i++)
		op_post(qp, op);
	for (int i = 0; i < count; i++)
		passed &= next_wc(qp->ibv->send_cq).status == IBV_WC_SUCCESS;
	op_apply(op);
	return passed;
}

TEST_CASE(strict, more_reads_than_the_peer_takes, 0)
{
	struct qp *qp = pair_new(NULL);
	struct op op = op_fresh(qp, IBV_WR_RDMA_READ, 3000);

	qp->attr.max_rd_atomic = 3;
	qp->peer->attr.max_dest_rd_atomic = 3;
	qp_connect(qp, qp->peer);
	check(reads_pass(qp, &op, 40));

	qp->attr.max_rd_atomic = 4;
	qp_reconnect(qp);
	check(reads_pass(qp, &op, 1));
	wait_until(!reads_pass(qp, &op, 8));
	expect_why(end_b, "more are outstanding than the QP's max_dest_rd_atomic (3)");
}

/* Watch for the last byte of a WRITE. Returns true if the first has come by then. */
static bool arrives_in_order(struct qp *qp, const struct op *op)
{
	struct buf *local = op->local.at->buf, *remote = op->remote.at->buf;
	const volatile uint8_t *target = remote->mem;
	uint8_t first = target[0] + 1, last = target[remote->len - 1] + 1;
	double deadline = now() + patience_s;
	bool in_order;

	buf_store(local, 0, &first, 1);
	buf_store(local, local->len - 1, &last, 1);
	op_post(qp, op);
	while (target[remote->len - 1] != last)
		check(now() < deadline);
	__sync_synchronize();
	in_order = target[0] == first;
	op_finish(qp, op);
	buf_check(remote);
	return in_order;
}

TEST_CASE(strict, relaxed_ordering_reorders_bytes, 0)
{
	struct qp *qp = pair_open(NULL);
	struct buf *relaxed = buf_new_access(end_b->pd, 250,
					     ACCESS_ALL | IBV_ACCESS_RELAXED_ORDERING);
	struct op op = op_fresh(qp, IBV_WR_RDMA_WRITE, 250);

	for (int i = 0; i < 20; i++)
		check(arrives_in_order(qp, &op));
	op = op_make(IBV_WR_RDMA_WRITE, op.local.at->buf, 0, relaxed, 0, 250);
	wait_until(!arrives_in_order(qp, &op));

	/* Whatever the order, every byte arrives. */
	relaxed = buf_new_access(end_b->pd, 20 * KiB, ACCESS_ALL | IBV_ACCESS_RELAXED_ORDERING);
	op.local.at->buf = buf_new(end_a, 20 * KiB);
	for (int i = 0; i < 50; i++) {
		size_t len = rnd_range(1, 10 * KiB);

		op = op_make(IBV_WR_RDMA_WRITE, op.local.at->buf, rnd_range(0, len), relaxed,
			     rnd_range(0, len), len);
		op_run(qp, &op);
	}
}

TEST_CASE(strict, datagram_needs_room_for_the_grh, 0)
{
	struct qp *qp = pair_open_type(IBV_QPT_UD);
	struct op op = op_fresh(qp, IBV_WR_SEND, 64);

	qp->peer->grh = NULL;
	op_post(qp, &op);
	expect_error(qp->peer->ibv->recv_cq, op.id, IBV_WC_LOC_LEN_ERR, SKIFF_WHY_NO_ROOM_FOR_GRH);
	expect_why(end_b, "the receive has 64 bytes, and needs 40 for the GRH before these 64");
}

TEST_CASE(strict_script, path_mtu_above_the_ports, 0)
{
	struct qp *qp = pair_new(NULL);

	check_eq(end_a->port.active_mtu, IBV_MTU_1024);
	qp_move(qp, IBV_QPS_INIT);
	qp->attr.path_mtu = IBV_MTU_4096;
	qp->attr.qp_state = IBV_QPS_RTR;
	check_eq(ibv_modify_qp(qp->ibv, &qp->attr, qp_required_mask(IBV_QPT_RC, IBV_QPS_RTR)),
		 EINVAL);
	expect_why(end_a, "the path MTU is 4096, and the port's active MTU is 1024");
}

TEST_CASE(strict_script, port_is_down, 0)
{
	struct qp *qp = qp_new(end_a, NULL);
	struct op op;

	qp->attr.timeout = TIMEOUT_67MS;
	qp->attr.retry_cnt = 1;
	qp_connect(qp, qp_new(end_a, NULL));
	op = op_fresh(qp, IBV_WR_RDMA_WRITE, 8);
	act("pull_cable");
	op_post(qp, &op);
	expect_error(qp->ibv->send_cq, op.id, IBV_WC_RETRY_EXC_ERR, SKIFF_WHY_PORT_DOWN);
}
