// SPDX-License-Identifier: GPL-2.0
/*
 * A seeded mix of operations, in both directions of several connections at
 * once, against the model of one request after another.
 *
 * The targets of a flow overlap at random, so any reordering shows. A request
 * is fenced just where the specification would otherwise let it overtake.
 */
#include "harness/harness.h"

#define CONNECTIONS	2
#define BURST_MAX	24
#define BURSTS		12
#define SLOT		(32 * KiB)
#define ARENA		(3 * SLOT)
#define SGES		4
#define INLINE_LEN	128

/* One direction of a connection. */
struct flow {
	struct qp *qp;
	struct buf *slots;	/* at the requester, one for each request of a burst */
	struct buf *arena;	/* at the responder */
	struct op ops[BURST_MAX];
	int n;
	bool reading;		/* a READ since the last fence */
};

static size_t random_length(const struct qp *qp)
{
	size_t mtu = mtu_bytes(qp->attr.path_mtu);

	switch (rnd() % 4) {
	case 0:
		return rnd_range(0, INLINE_LEN);
	case 1:
		return rnd_range(1, 4) * mtu + rnd_range(0, 2) - 1;
	case 2:
		return rnd_range(0, 2 * mtu);
	default:
		return rnd_range(0, SLOT);
	}
}

/* Cuts the one span into several, which take its parts from last to first. */
static void shuffle(struct spans *spans)
{
	struct span *rest = spans->at;

	for (int cuts = rnd() % SGES; spans->n && cuts && rest->len > 1; cuts--) {
		size_t len = rnd_range(1, rest->len - 1);

		spans_add(spans, rest->buf, rest->off, len);
		rest->off += len;
		rest->len -= len;
	}
}

static void post_random(struct flow *flow)
{
	enum ibv_wr_opcode opcode = rc_opcodes[rnd() % ARRAY_SIZE(rc_opcodes)];
	bool atomic = opcode_is_atomic(opcode), fetches = opcode_fetches(opcode);
	size_t len = atomic ? 8 : random_length(flow->qp);
	size_t target = rnd_range(0, ARENA - len) & (atomic ? ~7UL : ~0UL);
	/* Now and then, pass on what an earlier request of the burst may be fetching. */
	bool forwards = !fetches && flow->n && !(rnd() % 8);
	size_t slot = forwards ? rnd() % flow->n : flow->n;
	struct op *op = &flow->ops[flow->n++];

	*op = op_make(opcode, flow->slots, slot * SLOT + rnd_range(0, SLOT - len), flow->arena,
		      target, len);
	if (!atomic)
		shuffle(&op->local);
	if (opcode_is_send(opcode))
		shuffle(&op->remote);
	if (opcode == IBV_WR_ATOMIC_CMP_AND_SWP && rnd() % 2)
		op->compare_add ^= 1ULL << rnd() % 64;
	if (rnd() % 2)
		op->flags &= ~IBV_SEND_SIGNALED;
	if (!fetches && !forwards && len <= INLINE_LEN && rnd() % 2)
		op->flags |= IBV_SEND_INLINE;
	if (forwards || (flow->reading && opcode != IBV_WR_RDMA_READ)) {
		op->flags |= IBV_SEND_FENCE;
		flow->reading = false;
	}
	flow->reading |= opcode == IBV_WR_RDMA_READ;

	op_post(flow->qp, op);
	op_apply(op);
}

static void finish_burst(struct flow *flow)
{
	struct op last = op_empty();

	op_post(flow->qp, &last);
	for (struct op *op = flow->ops; op < flow->ops + flow->n; op++) {
		if (op->flags & IBV_SEND_SIGNALED)
			op_expect_send(flow->qp, op);
		op_expect_recv(flow->qp, op);
	}
	op_finish(flow->qp, &last);
	buf_check(flow->slots);
	buf_check(flow->arena);
	flow->n = 0;
	flow->reading = false;
}

static void open_flow(struct flow *flow, struct qp *qp)
{
	flow->qp = qp;
	flow->slots = buf_new(qp->end, BURST_MAX * SLOT);
	flow->arena = buf_new(qp->peer->end, ARENA);
}

static struct qp *random_connection(void)
{
	struct qp *qp = pair_new(&(struct qp_opts){ .sges = SGES, .max_inline = INLINE_LEN });
	struct qp *both[] = { qp, qp->peer };
	enum ibv_mtu mtu = rnd_range(IBV_MTU_256, ends_mtu());

	array_for_each(side, both) {
		(*side)->attr.path_mtu = mtu;
		(*side)->attr.sq_psn = PSN_MASK - rnd() % 500;
		(*side)->attr.max_rd_atomic = 1 << rnd() % 5;
	}
	qp_connect(qp, qp->peer);
	return qp;
}

TEST_CASE(random, mix, BASIC)
{
	static struct flow flows[2 * CONNECTIONS];

	for (int i = 0; i < CONNECTIONS; i++) {
		struct qp *qp = random_connection();

		open_flow(&flows[2 * i], qp);
		open_flow(&flows[2 * i + 1], qp->peer);
	}
	for (int burst = 0; burst < BURSTS; burst++) {
		trying("burst %d", burst);
		for (int i = 0; i < ARRAY_SIZE(flows) * BURST_MAX; i++) {
			struct flow *flow = &flows[rnd() % ARRAY_SIZE(flows)];

			if (flow->n < BURST_MAX)
				post_random(flow);
		}
		array_for_each(flow, flows)
			finish_burst(flow);
	}
	expect_no_event(end_a);
	expect_no_event(end_b);
}
