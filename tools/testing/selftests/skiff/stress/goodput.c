// SPDX-License-Identifier: GPL-2.0
/*
 * For the benchmark: the bytes that arrive in a given time. A fixed amount
 * would not do, as a transport that collapses might never finish it.
 *
 * GOODPUT_SECONDS is that time, after a quarter as long to start. GOODPUT_KIB,
 * GOODPUT_DEPTH and GOODPUT_QPS shape the traffic. On a slow path, GOODPUT_NAP_US
 * spares an emulator the polling.
 */
#include "script.h"
#include "tcp.h"

static struct qp **qps;
static struct op *ops;
static struct ibv_cq *cq;
static size_t message, count;
static int sender, receiver;
static uint64_t tcp_bytes;

static size_t setting(const char *name, size_t otherwise)
{
	return getenv(name) ? strtoul(getenv(name), NULL, 10) : otherwise;
}

/* @step does what it can without waiting, and returns the bytes that arrived. */
static uint64_t measure(size_t (*step)(void))
{
	const double seconds = atof(must(getenv("GOODPUT_SECONDS")));
	const double start = now() + seconds / 4;
	const size_t nap_us = setting("GOODPUT_NAP_US", 0);
	uint64_t bytes = 0, all = 0;

	while (now() < start + seconds) {
		size_t more = step();

		if (!more && nap_us)
			usleep(nap_us);
		else if (!more)
			wait_until((more = step()) || now() >= start + seconds);
		all += more;
		if (now() >= start)
			bytes += more;
		else
			tcp_bytes = 0;
	}
	act("goodput %.0f %llu", bytes / seconds, (unsigned long long)all);
	return bytes;
}

static size_t rdma_step(void)
{
	static bool broken;
	struct ibv_wc wc;
	size_t i = 0;

	if (broken || ibv_poll_cq(cq, 1, &wc) != 1)
		return 0;
	if (wc.status) {
		note("the connection broke: %s", ibv_wc_status_str(wc.status));
		broken = true;
		return 0;
	}
	while (qps[i]->ibv->qp_num != wc.qp_num)
		i++;
	op_expect_recv(qps[i], &ops[i]);
	op_post(qps[i], &ops[i]);
	return message;
}

static void start_rdma(enum ibv_wr_opcode opcode)
{
	const size_t depth = setting("GOODPUT_DEPTH", 16);

	message = setting("GOODPUT_KIB", 64) * KiB;
	count = setting("GOODPUT_QPS", 1);
	qps = must(calloc(count, sizeof(*qps)));
	ops = must(calloc(count, sizeof(*ops)));
	cq = cq_new(end_a, count * depth);
	for (size_t i = 0; i < count; i++) {
		struct op *op = &ops[i];

		qps[i] = qp_new(end_a, &(struct qp_opts){ .send_cq = cq });
		qps[i]->attr.timeout = TIMEOUT_67MS;
		qp_connect(qps[i], qp_new(end_b, NULL));
		*op = op_fresh(qps[i], opcode, message);
		/* Every message is the same, so after the first the memory must stay as it is. */
		op_apply(op);
		memcpy(op->local.at->buf->mem, op->local.at->buf->model, message);
		memcpy(op->remote.at->buf->mem, op->remote.at->buf->model, message);
	}
	for (size_t i = 0; i < count * depth; i++)
		op_post(qps[i % count], &ops[i % count]);
}

TEST_CASE(goodput, write, 0)
{
	start_rdma(IBV_WR_RDMA_WRITE);
	measure(rdma_step);
}

TEST_CASE(goodput, send, 0)
{
	start_rdma(IBV_WR_SEND);
	measure(rdma_step);
}

TEST_CASE(goodput, read, 0)
{
	start_rdma(IBV_WR_RDMA_READ);
	measure(rdma_step);
}

/* One message on a new connection, whatever time that takes. */
TEST_CASE(goodput, first_read, 0)
{
	double start;

	start_rdma(IBV_WR_RDMA_READ);
	start = now();
	wait_until(rdma_step());
	act("goodput %.0f %zu", message / (now() - start), message);
}

static size_t socket_step(void)
{
	size_t bytes = tcp_step(sender, receiver);

	tcp_bytes += bytes;
	return bytes;
}

TEST_CASE(goodput, tcp, 0)
{
	tcp_connect(&sender, &receiver);
	measure(socket_step);
}

static size_t both_step(void)
{
	return rdma_step() + socket_step();
}

TEST_CASE(goodput, beside_tcp, 0)
{
	uint64_t bytes;

	tcp_connect(&sender, &receiver);
	start_rdma(IBV_WR_RDMA_WRITE);
	bytes = measure(both_step);
	act("tcp_share %.0f", 100.0 * tcp_bytes / bytes);
}
