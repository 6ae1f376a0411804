// SPDX-License-Identifier: GPL-2.0
/*
 * For the benchmark: the bytes that arrive in a given time. A fixed amount
 * would not do, as a transport that collapses might never finish it.
 */
#include "script.h"
#include "tcp.h"

#define MESSAGE		(64 * KiB)
#define DEPTH		16
/* As perftest sets it. */
#define TIMEOUT_67MS	14

static struct qp *qp;
static struct op op;
static int sender, receiver;

/* @step does what it can without waiting, and returns the bytes that arrived. */
static void measure(size_t (*step)(void))
{
	const double seconds = atof(must(getenv("GOODPUT_SECONDS")));
	const double start = now() + seconds / 4;
	uint64_t bytes = 0;

	while (now() < start + seconds) {
		size_t more;

		wait_until((more = step()) || now() >= start + seconds);
		if (now() >= start)
			bytes += more;
	}
	act("goodput %.0f", bytes / seconds);
}

static size_t rdma_step(void)
{
	static bool broken;
	struct ibv_wc wc;

	if (broken || ibv_poll_cq(qp->ibv->send_cq, 1, &wc) != 1)
		return 0;
	if (wc.status) {
		note("the connection broke: %s", ibv_wc_status_str(wc.status));
		broken = true;
		return 0;
	}
	op_expect_recv(qp, &op);
	op_post(qp, &op);
	return MESSAGE;
}

static void measure_rdma(enum ibv_wr_opcode opcode)
{
	qp = pair_new(NULL);
	qp->attr.timeout = TIMEOUT_67MS;
	qp_connect(qp, qp->peer);
	op = op_fresh(qp, opcode, MESSAGE);
	/* Every message is the same, so after the first the memory must stay as it is. */
	op_apply(&op);
	memcpy(op.local.at->buf->mem, op.local.at->buf->model, MESSAGE);
	memcpy(op.remote.at->buf->mem, op.remote.at->buf->model, MESSAGE);
	for (int i = 0; i < DEPTH; i++)
		op_post(qp, &op);
	measure(rdma_step);
}

TEST_CASE(goodput, write, 0)
{
	measure_rdma(IBV_WR_RDMA_WRITE);
}

TEST_CASE(goodput, send, 0)
{
	measure_rdma(IBV_WR_SEND);
}

TEST_CASE(goodput, read, 0)
{
	measure_rdma(IBV_WR_RDMA_READ);
}

static size_t socket_step(void)
{
	return tcp_step(sender, receiver);
}

TEST_CASE(goodput, tcp, 0)
{
	tcp_connect(&sender, &receiver);
	measure(socket_step);
}
