// SPDX-License-Identifier: GPL-2.0
/* Each fault of "skiffctl inject", and the state that it leaves. */
#include <stdio.h>

#include "skiffctl.h"

#define QPN(qp)		((qp)->ibv->qp_num)
#define DATAGRAMS	48

#define inject(end, ...)	skiffctl(end, "inject", __VA_ARGS__)

/* The case before may have left some. */
static void clear_rules(void)
{
	inject(end_a, "clear");
	inject(end_b, "clear");
}

static struct qp *fresh_pair(const struct qp_opts *opts)
{
	struct qp *qp = pair_new(opts);

	clear_rules();
	qp->attr.timeout = TIMEOUT_67MS;
	qp_connect(qp, qp->peer);
	return qp;
}

/* Of the oldest rule. */
static unsigned long hits(const struct end *end)
{
	return strtoul(must(strstr(inject(end, "list"), ": hit ")) + strlen(": hit "), NULL, 10);
}

/* Send numbered datagrams, and give the numbers that arrive, in that order. */
static int send_datagrams(struct qp *qp, uint8_t *arrived, int expected)
{
	struct op op = op_fresh(qp, IBV_WR_SEND_WITH_IMM, 8);

	for (int i = 0; i < DATAGRAMS; i++)
		op_post_recv(qp, &op);
	for (op.imm = 0; op.imm < DATAGRAMS / 2; op.imm++) {
		op_post_send(qp, &op);
		op_expect_send(qp, &op);
	}
	expected = expected ?: DATAGRAMS / 2 - hits(end_a);
	for (int i = 0; i < expected; i++)
		arrived[i] = next_wc(qp->peer->ibv->recv_cq).imm_data;
	linger();
	expect_no_wc(qp->peer->ibv->recv_cq);
	op_apply(&op);
	return expected;
}

/* A bit for each datagram that arrives. */
static uint64_t survivors(int seed)
{
	struct qp *qp = fresh_pair(&(struct qp_opts){ .type = IBV_QPT_UD });
	uint8_t arrived[DATAGRAMS];
	uint64_t set = 0;

	inject(end_a, "drop --percent 40 --seed %d --qp %u", seed, QPN(qp));
	for (int count = send_datagrams(qp, arrived, 0); count--;)
		set |= 1ULL << arrived[count];
	return set;
}

TEST_CASE(inject, same_seed_same_faults, 0)
{
	uint64_t set = survivors(7);

	check(set && set != (1 << DATAGRAMS / 2) - 1);
	check_eq(survivors(7), set);
	check(survivors(8) != set);
}

TEST_CASE(inject, duplicate, 0)
{
	struct qp *qp = fresh_pair(&(struct qp_opts){ .type = IBV_QPT_UD });
	uint8_t arrived[DATAGRAMS];

	inject(end_a, "duplicate --nth 3 --pid %d", getpid());
	send_datagrams(qp, arrived, DATAGRAMS / 2 + 1);
	check(!memcmp(arrived, (uint8_t[]){ 0, 1, 2, 2, 3 }, 5));
}

TEST_CASE(inject, delay, 0)
{
	struct qp *qp = fresh_pair(&(struct qp_opts){ .type = IBV_QPT_UD });
	uint8_t arrived[DATAGRAMS];

	inject(end_a, "delay --ms 60000 --nth 1 --process stress-test");
	inject(end_a, "delay --ms 20 --nth 1 --process stress-test");
	send_datagrams(qp, arrived, DATAGRAMS / 2 - 1);
	check(memchr(arrived, 1, DATAGRAMS / 2 - 1) && !memchr(arrived, 0, DATAGRAMS / 2 - 1));
}

/* The READ's response is duplicated while the WRITE is. */
TEST_CASE(inject, duplicates_keep_their_bytes, 0)
{
	struct qp *qp = fresh_pair(NULL);
	struct op ops[] = {
		op_fresh(qp, IBV_WR_RDMA_READ, 900), op_fresh(qp, IBV_WR_RDMA_WRITE, 900)
	};
	struct ibv_sge sges[2][SPANS_MAX];
	struct ibv_send_wr wrs[2], *bad;

	inject(end_a, "duplicate --qp %u", QPN(qp));
	inject(end_b, "duplicate --qp %u", QPN(qp->peer));
	for (int i = 0; i < 2; i++)
		op_to_wr(qp, &ops[i], &wrs[i], sges[i]);
	wrs[0].next = &wrs[1];
	check_ok(ibv_post_send(qp->ibv, wrs, &bad));
	array_for_each(op, ops)
		op_finish(qp, op);
	buf_check(ops[1].remote.at->buf);
}

TEST_CASE(inject, delayed_ack_outlasts_its_qp, 0)
{
	struct qp *qp = fresh_pair(NULL);
	struct op op = op_fresh(qp, IBV_WR_RDMA_WRITE, 8);

	inject(end_b, "delay --ms 60000 --opcode ack --qp %u", QPN(qp->peer));
	qp->attr.timeout = 0;
	qp_reconnect(qp);
	op_post(qp, &op);
	wait_until(hits(end_b));
	qp_move(qp->peer, IBV_QPS_RESET);
	op_finish(qp, &op);
}

/* The second packet of a train, or of what would be one record or one copy. */
TEST_CASE(inject, one_packet_of_a_message, 0)
{
	struct qp *qp = fresh_pair(NULL);
	struct op op = op_fresh(qp, IBV_WR_RDMA_WRITE, 8 * mtu_bytes(qp->attr.path_mtu));
	uint64_t naks = end_counter(end_b, "tx_sequence_naks");

	inject(end_a, "drop --nth 2 --opcode write");
	op_run(qp, &op);
	check_eq(hits(end_a), 1);
	wait_until(end_counter(end_b, "tx_sequence_naks") > naks);
	expect_why(end_a, "WRITE to * dropped: rule * of \"skiffctl inject\" says so");
}

TEST_CASE(inject, corrupt, 0)
{
	struct qp *qp = fresh_pair(NULL);
	struct op op = op_fresh(qp, IBV_WR_SEND, 20 * KiB);
	uint64_t bad = end_counter(end_b, "rx_bad_icrc");

	inject(end_a, "corrupt --count 2 --qp %u", QPN(qp));
	op_run(qp, &op);
	check_eq(hits(end_a), 2);
	/* A record has no ICRC. */
	if (!strstr(skiffctl(end_a, "set", "%s", ""), "tls"))
		wait_until(end_counter(end_b, "rx_bad_icrc") == bad + 2);
}

TEST_CASE(inject, reliable_qps_survive_them_all, 0)
{
	static const char *const faults[] = { "drop", "duplicate", "corrupt", "delay --ms 2" };
	struct qp *qp = fresh_pair(NULL);

	array_for_each(fault, faults) {
		inject(end_a, "%s --percent 3 --seed %td", *fault, fault - faults);
		inject(end_b, "%s --percent 3 --seed %td", *fault, 10 + fault - faults);
	}
	inject(end_b, "nak --code rnr --percent 5");
	inject(end_b, "nak --code sequence --percent 5");
	for (int i = scaled(60, 600); i; i--) {
		struct op op = op_fresh(qp, pick(rc_opcodes), rnd_range(1, 30 * KiB));

		op_run(qp, &op);
	}
	check(hits(end_a) > 0);
}

TEST_CASE(inject, filters, 0)
{
	struct qp *qp = fresh_pair(NULL);
	char peer[INET6_ADDRSTRLEN];

	inject(end_a, "drop --qp 5");
	inject(end_a, "drop --pid 1");
	inject(end_a, "drop --process other");
	inject(end_a, "drop --peer 192.0.2.1");
	inject(end_a, "drop --lid 999");
	qp_exercise(qp);

	inet_ntop(AF_INET6, end_b->gid.gid.raw, peer, sizeof(peer));
	if (end_is_roce(end_a))
		inject(end_a, "drop --count 1 --peer %s", peer);
	else
		inject(end_a, "drop --count 1 --lid %u", end_b->port.lid);
	qp_sync(qp);
	check(strstr(inject(end_a, "list"), ": hit 1 of "));
}

TEST_CASE(inject, naks, 0)
{
	static const struct {
		const char *code;
		enum ibv_wc_status status;
		enum ibv_event_type event;
	} naks[] = {
		{ "invalid", IBV_WC_REM_INV_REQ_ERR, IBV_EVENT_QP_REQ_ERR },
		{ "access", IBV_WC_REM_ACCESS_ERR, IBV_EVENT_QP_ACCESS_ERR },
		{ "operation", IBV_WC_REM_OP_ERR, IBV_EVENT_QP_FATAL },
	};
	struct qp *qp = fresh_pair(NULL);
	struct op op = op_fresh(qp, IBV_WR_RDMA_WRITE, 5000);

	array_for_each(nak, naks) {
		inject(end_b, "nak --code %s --count 1", nak->code);
		op_run_failing(qp, &op, nak->status);
		expect_event(end_b, nak->event, qp->peer->ibv);
		qp_reconnect(qp);
	}

	qp->attr.rnr_retry = 1;
	qp_reconnect(qp);
	inject(end_b, "nak --code rnr --opcode write");
	op_run_failing(qp, &op, IBV_WC_RNR_RETRY_EXC_ERR);
}

TEST_CASE(inject, completion, 0)
{
	struct qp *qp = fresh_pair(NULL), *ud = pair_open_type(IBV_QPT_UD);
	struct op op = op_fresh(qp, IBV_WR_RDMA_WRITE, 8);

	inject(end_a, "complete --status retry_exc_err --after 3");
	qp_exercise(ud);
	for (int i = 0; i < 5; i++)
		op_post(qp, &op);
	for (int i = 0; i < 3; i++)
		op_finish(qp, &op);
	expect_error(qp->ibv->send_cq, op.id, IBV_WC_RETRY_EXC_ERR, SKIFF_WHY_INJECTED);
	expect_error(qp->ibv->send_cq, op.id, IBV_WC_WR_FLUSH_ERR, SKIFF_WHY_FLUSHED);
	check_eq(qp_state(qp), IBV_QPS_ERR);
}

TEST_CASE(inject, qp_error, 0)
{
	struct qp *qp = fresh_pair(NULL), *other = pair_open(NULL);
	struct op op = op_empty();

	op_post_recv(qp->peer, &op);
	inject(end_a, "qp-error --qp %u", QPN(qp));
	expect_event(end_a, IBV_EVENT_QP_FATAL, qp->ibv);
	expect_wc(qp->ibv->recv_cq, op.id, IBV_WC_WR_FLUSH_ERR);
	qp_exercise(other);

	/* It acts once, unless it is tied to occasions. */
	qp_reconnect(qp);
	qp_exercise(qp);
	inject(end_a, "qp-error --nth 2");
	op_run(qp, &op);
	op_run_failing(qp, &op, IBV_WC_WR_FLUSH_ERR);
	expect_event(end_a, IBV_EVENT_QP_FATAL, qp->ibv);
}

/* Events of different objects come in any order. */
static void expect_events(struct end *end, unsigned int types)
{
	while (types)
		types &= ~BIT(next_event(end).event_type);
}

TEST_CASE(inject, cq_error, 0)
{
	struct qp *qp = fresh_pair(NULL);
	struct qp *sharer = qp_new(end_a, &(struct qp_opts){ .recv_cq = qp->ibv->send_cq });

	qp_connect(sharer, qp_new(end_b, NULL));
	inject(end_a, "cq-error --qp %u", QPN(qp));
	expect_events(end_a, BIT(IBV_EVENT_CQ_ERR) | BIT(IBV_EVENT_QP_FATAL));
	wait_until(qp_state(sharer) == IBV_QPS_ERR);
}

TEST_CASE(inject, srq_error, 0)
{
	struct ibv_srq_init_attr init = { .attr = { 4, 1 } };
	struct qp_opts opts = { .srq = must(ibv_create_srq(end_a->pd, &init)) };
	struct qp *plain = fresh_pair(NULL), *qp = qp_new(end_a, &opts);
	struct qp *sharer = qp_new(end_a, &opts);

	qp_connect(qp, qp_new(end_b, NULL));
	qp_connect(sharer, qp_new(end_b, NULL));
	inject(end_a, "srq-error --qp %u", QPN(qp));
	expect_events(end_a, BIT(IBV_EVENT_SRQ_ERR) | BIT(IBV_EVENT_QP_FATAL) |
			     BIT(IBV_EVENT_QP_LAST_WQE_REACHED));
	wait_until(qp_state(sharer) == IBV_QPS_ERR);
	qp_exercise(plain);
}

TEST_CASE(inject, verb, 0)
{
	struct qp *qp = fresh_pair(NULL);

	inject(end_a, "verb --name ibv_alloc_pd --errno EAGAIN --nth 2");
	must(ibv_alloc_pd(end_a->ctx));
	check_refused(ibv_alloc_pd(end_a->ctx), EAGAIN);
	must(ibv_alloc_pd(end_a->ctx));
	expect_why(end_a, "alloc_pd refused: rule * says so");

	inject(end_a, "verb --name modify_qp --errno EIO --qp %u", QPN(qp));
	check_eq(ibv_modify_qp(qp->ibv, &qp->attr, IBV_QP_MIN_RNR_TIMER), EIO);
	qp_move(qp, IBV_QPS_ERR);
}

TEST_CASE(inject, device_error, 0)
{
	struct qp *qp = fresh_pair(NULL);

	inject(end_a, "device-error");
	expect_events(end_a, BIT(IBV_EVENT_DEVICE_FATAL) | BIT(IBV_EVENT_QP_FATAL));
	check_refused(ibv_alloc_pd(end_a->ctx), EIO);
	inject(end_a, "clear");
	check_eq(qp_state(qp), IBV_QPS_ERR);
	qp_reconnect(qp);
	qp_exercise(qp);
}

static enum ibv_port_state port_state(struct end *end)
{
	check_ok(ibv_query_port(end->ctx, PORT, &end->port));
	return end->port.state;
}

TEST_CASE(inject, port_down, 0)
{
	struct qp *qp = fresh_pair(NULL);
	struct op op = op_fresh(qp, IBV_WR_RDMA_WRITE, 8);

	inject(end_a, "port-down");
	expect_events(end_a, BIT(IBV_EVENT_PORT_ERR));
	check_eq(port_state(end_a), IBV_PORT_DOWN);
	op_post(qp, &op);
	expect_error(qp->ibv->send_cq, op.id, IBV_WC_RETRY_EXC_ERR, SKIFF_WHY_PORT_DOWN);

	inject(end_a, "clear");
	/* On InfiniBand, the rest is for the subnet manager. */
	wait_until(port_state(end_a) != IBV_PORT_DOWN);
	if (!end_is_roce(end_a))
		return;
	expect_events(end_a, BIT(IBV_EVENT_PORT_ACTIVE));
	qp_reconnect(qp);
	qp_exercise(qp);
}
