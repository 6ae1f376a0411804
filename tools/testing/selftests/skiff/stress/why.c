// SPDX-License-Identifier: GPL-2.0
/* Each mistake gets a line of "skiffctl why", and a vendor_err, of its own. */
#include <inttypes.h>

#include "skiffctl.h"

#define QPN(qp)		((qp)->ibv->qp_num)
#define TIMEOUT_17MS	12

static void run_failing(struct qp *qp, const struct op *op, enum ibv_wc_status status,
			enum skiff_reason reason)
{
	op_post(qp, op);
	expect_error(qp->ibv->send_cq, op->id, status, reason);
}

static void run_denied(struct qp *qp, const struct op *op)
{
	run_failing(qp, op, IBV_WC_REM_ACCESS_ERR, SKIFF_WHY_REMOTE_ACCESS);
}

/* Not yet connected, and soon tired of waiting. */
static struct qp *impatient_pair(void)
{
	struct qp *qp = pair_new(NULL);

	qp->attr.timeout = TIMEOUT_17MS;
	qp->attr.retry_cnt = 2;
	return qp;
}

static void bring_both_up(struct qp *qp)
{
	qp_bring_up(qp, IBV_QPS_RTS);
	qp_bring_up(qp->peer, IBV_QPS_RTS);
}

TEST_CASE(why, a_right_program_has_no_line, 0)
{
	qp_exercise(pair_open(NULL));
	expect_no_why(end_a);
	expect_no_why(end_b);
}

TEST_CASE(why, remote_access, 0)
{
	struct buf *local = buf_new(end_a, 64), *remote = buf_new(end_b, 4096);
	struct buf *foreign = buf_new_access(must(ibv_alloc_pd(end_b->ctx)), 64, ACCESS_ALL);
	struct buf *read_only = buf_new_access(end_b->pd, 64, IBV_ACCESS_REMOTE_READ);
	struct qp *qp = pair_open(NULL);
	struct op op = op_make(IBV_WR_RDMA_WRITE, local, 0, remote, 4090, 64);

	run_denied(qp, &op);
	expect_why(end_b,
		   "QP %u: WRITE from * refused: bytes 4090-4153 run past the end of region %#x (4096 bytes)",
		   QPN(qp->peer), remote->rkey);
	expect_why(end_a, "QP %u: WRITE (wr_id %" PRIu64 ") to * failed: the peer refused access*",
		   QPN(qp), op.id);

	qp_reconnect(qp);
	op.raddr = remote->iova - 8;
	run_denied(qp, &op);
	expect_why(end_b, "it begins 8 bytes before region %#x", remote->rkey);

	qp_reconnect(qp);
	op.raddr = 0;
	run_denied(qp, &op);
	expect_why(end_b, "far outside region %#x (4096 bytes)", remote->rkey);

	qp_reconnect(qp);
	op = op_make(IBV_WR_RDMA_READ, local, 0, remote, 0, 64);
	op.rkey ^= 1;
	run_denied(qp, &op);
	expect_why(end_b, "READ from * refused: no region or window has the key %#x", op.rkey);

	qp_reconnect(qp);
	op = op_make(IBV_WR_RDMA_WRITE, local, 0, foreign, 0, 64);
	run_denied(qp, &op);
	expect_why(end_b, "key %#x is of another PD than the QP's", op.rkey);

	qp_reconnect(qp);
	op = op_make(IBV_WR_RDMA_WRITE, local, 0, read_only, 0, 64);
	run_denied(qp, &op);
	expect_why(end_b, "key %#x does not allow IBV_ACCESS_REMOTE_WRITE", op.rkey);

	qp->peer->attr.qp_access_flags &= ~IBV_ACCESS_REMOTE_ATOMIC;
	qp_reconnect(qp);
	op = op_make(IBV_WR_ATOMIC_FETCH_AND_ADD, local, 0, remote, 0, 8);
	run_denied(qp, &op);
	expect_why(end_b, "qp_access_flags lack IBV_ACCESS_REMOTE_ATOMIC");
}

TEST_CASE(why, bad_lkey_and_flush, 0)
{
	struct qp *qp = pair_open(NULL);
	struct op op = op_fresh(qp, IBV_WR_RDMA_WRITE, 64), next = op_empty();

	op.local.at[0].lkey ^= 1;
	run_failing(qp, &op, IBV_WC_LOC_PROT_ERR, SKIFF_WHY_NO_KEY);
	run_failing(qp, &next, IBV_WC_WR_FLUSH_ERR, SKIFF_WHY_FLUSHED);
	expect_why(end_a, "QP %u: WRITE (wr_id %" PRIu64 ") to * failed: no region * key %#x",
		   QPN(qp), op.id, op.local.at[0].lkey);
}

TEST_CASE(why, receives, 0)
{
	struct qp *qp = pair_open(NULL);
	struct op op = op_fresh(qp, IBV_WR_SEND, 100);

	op.remote.at[0].len = 60;
	run_failing(qp, &op, IBV_WC_REM_INV_REQ_ERR, SKIFF_WHY_REMOTE_INVALID);
	expect_error(qp->peer->ibv->recv_cq, op.id, IBV_WC_LOC_LEN_ERR,
		     SKIFF_WHY_RECEIVE_TOO_SHORT);
	expect_why(end_b, "(receive's wr_id %" PRIu64 ") refused: it has 100 bytes*room for 60",
		   op.id);

	qp->attr.rnr_retry = 2;
	qp_reconnect(qp);
	op_post_send(qp, &op);
	expect_error(qp->ibv->send_cq, op.id, IBV_WC_RNR_RETRY_EXC_ERR, SKIFF_WHY_RNR_RETRIES);
	expect_why(end_b, "SEND from * refused: no receive is posted (* times)");
}

TEST_CASE(why, modify_qp, 0)
{
	int mask = qp_required_mask(IBV_QPT_RC, IBV_QPS_RTR);
	struct qp *qp = pair_new(NULL);

	qp->attr.qp_state = IBV_QPS_SQD;
	check_eq(ibv_modify_qp(qp->ibv, &qp->attr, IBV_QP_STATE), EINVAL);
	expect_why(end_a, "modify to SQD refused: a QP cannot go from RESET to SQD");

	qp_move(qp, IBV_QPS_INIT);
	qp->attr.qp_state = IBV_QPS_RTR;
	check_eq(ibv_modify_qp(qp->ibv, &qp->attr, mask & ~IBV_QP_MIN_RNR_TIMER), EINVAL);
	expect_why(end_a,
		   "QP %u: modify to RTR refused: IBV_QP_MIN_RNR_TIMER is missing from the mask",
		   QPN(qp));
	check_eq(ibv_modify_qp(qp->ibv, &qp->attr, mask | IBV_QP_TIMEOUT | IBV_QP_SQ_PSN), EINVAL);
	expect_why(end_a, "IBV_QP_TIMEOUT | IBV_QP_SQ_PSN is not allowed in * of type RC");
	qp->attr.min_rnr_timer = 32;
	check_eq(ibv_modify_qp(qp->ibv, &qp->attr, mask), EINVAL);
	expect_why(end_a, "IBV_QP_MIN_RNR_TIMER is 32, and must be from 0 to 31");
}

TEST_CASE(why, other_verbs, 0)
{
	check_refused(ibv_reg_mr(end_a->pd, (void *)PAGE, PAGE, 0), EFAULT);
	expect_why(end_a, "]: reg_mr refused: some of the %zu bytes are not mapped*", PAGE);
	check_refused(ibv_create_cq(end_a->ctx, INT32_MAX, NULL, NULL, 0), EINVAL);
	expect_why(end_a, "create_cq refused: 2147483647 is more than max_cqe (%d)",
		   end_a->dev.orig_attr.max_cqe);
}

TEST_CASE(why, path_mtu_differs, 0)
{
	struct qp *qp = pair_new(NULL);
	struct op op = op_fresh(qp, IBV_WR_RDMA_WRITE, 3000);

	qp->attr.path_mtu = IBV_MTU_1024;
	qp->peer->attr.path_mtu = IBV_MTU_512;
	bring_both_up(qp);
	run_failing(qp, &op, IBV_WC_REM_INV_REQ_ERR, SKIFF_WHY_REMOTE_INVALID);
	expect_why(end_b, "a packet has 1024 bytes, and this end's path MTU is 512");
}

TEST_CASE(why, psn_differs, 0)
{
	struct qp *qp = impatient_pair();
	struct op op = op_fresh(qp, IBV_WR_RDMA_WRITE, 8);

	qp->attr.sq_psn = 5000;
	qp->peer->attr.rq_psn = 100;
	bring_both_up(qp);
	run_failing(qp, &op, IBV_WC_RETRY_EXC_ERR, SKIFF_WHY_NEVER_ANSWERED);
	expect_why(end_b, "its PSN is 5000, and the QP still waits for its rq_psn, 100*");
	expect_why(end_a, "it is for PSN 100, and the QP began with its sq_psn, 5000*");
}

TEST_CASE(why, qp_number_differs, 0)
{
	struct qp *qp = impatient_pair();
	struct op op = op_fresh(qp, IBV_WR_RDMA_WRITE, 8);

	qp->attr.dest_qp_num = 7;
	bring_both_up(qp);
	run_failing(qp, &op, IBV_WC_RETRY_EXC_ERR, SKIFF_WHY_NEVER_ANSWERED);
	expect_why(end_a, "failed: QP 7 has never answered*");
	wait_until(strstr(skiffctl(end_b, "why", "%s", ""), "QP 7: packet from "));
}

TEST_CASE(why, peer_is_not_ready, 0)
{
	struct qp *qp = impatient_pair();
	struct op op = op_fresh(qp, IBV_WR_RDMA_WRITE, 8);

	qp_bring_up(qp, IBV_QPS_RTS);
	qp_bring_up(qp->peer, IBV_QPS_INIT);
	run_failing(qp, &op, IBV_WC_RETRY_EXC_ERR, SKIFF_WHY_NEVER_ANSWERED);
	expect_why(end_b, "QP %u: * dropped: the QP is in INIT, and receives only from RTR on*",
		   QPN(qp->peer));
}

TEST_CASE(why, peer_takes_no_reads, 0)
{
	struct qp *qp = pair_new(NULL);
	struct op op = op_fresh(qp, IBV_WR_RDMA_READ, 8);

	qp->peer->attr.max_dest_rd_atomic = 0;
	bring_both_up(qp);
	run_failing(qp, &op, IBV_WC_REM_INV_REQ_ERR, SKIFF_WHY_REMOTE_INVALID);
	expect_why(end_b, "READ from * refused: the QP's max_dest_rd_atomic is 0");
}

static int find_ipv6_gid(const struct end *end, union ibv_gid *gid)
{
	for (int index = 0; !ibv_query_gid(end->ctx, PORT, index, gid); index++)
		if (gid->raw[0] == 0x20)
			return index;
	skip("the device has no global IPv6 address");
}

TEST_CASE(why, gid_family_differs, 0)
{
	struct qp *qp = impatient_pair();
	struct op op = op_fresh(qp, IBV_WR_RDMA_WRITE, 8);
	struct ibv_global_route *grh = &qp->peer->attr.ah_attr.grh;

	grh->sgid_index = find_ipv6_gid(end_b, &grh->dgid);
	find_ipv6_gid(end_a, &grh->dgid);
	bring_both_up(qp);
	run_failing(qp, &op, IBV_WC_RETRY_EXC_ERR, SKIFF_WHY_NEVER_ANSWERED);
	expect_why(end_b, "from 198.* dropped: the QP is connected to 2001:db8:*other IP version*");
}

TEST_CASE(why, datagrams, 0)
{
	struct qp *qp = pair_open_type(IBV_QPT_UD);
	struct op op = op_fresh(qp, IBV_WR_SEND, 64);

	op.qkey = 5;
	op_post(qp, &op);
	op_expect_send(qp, &op);
	expect_why(end_b, "SEND from * dropped: its Q_Key is 0x5, and the QP's is %#x", QKEY);
}

/* For debugging.sh, which looks at what is left of it, and at its objects meanwhile. */
TEST_CASE(why_script, mistakes, 0)
{
	struct qp *qp = pair_open(NULL);
	struct buf *buf = buf_new_access(end_a->pd, 64, IBV_ACCESS_REMOTE_READ);

	act("look %u %u", QPN(qp), buf->rkey);
	for (int size = 1; size <= 200; size++)
		check_refused(ibv_create_cq(end_a->ctx, INT32_MAX - size, NULL, NULL, 0), EINVAL);
}
