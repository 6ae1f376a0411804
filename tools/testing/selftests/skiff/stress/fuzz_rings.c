// SPDX-License-Identifier: GPL-2.0
/*
 * A process that rewrites its rings while the kernel reads them: work requests
 * that are nearly right, indices and geometry. It may ruin its own QPs, and
 * nothing else. It never lets the provider look at a ring again.
 */
#include <netinet/in.h>	/* before the kernel's headers, which then defer to it */
#include <pthread.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_user_rxe.h>
#include <rdma/skiff_verbs.h>
#include <stdatomic.h>
#include <stdio.h>

#include "arena.h"

#define DEPTH	8
#define SGES	4

enum ring_kind { SEND_RING, RECEIVE_RING, COMPLETION_RING };

struct ring {
	struct rxe_queue_buf *shared;
	enum ring_kind kind;
	uint32_t mask, shift, ah_number;
	const struct arena *local, *remote;
	struct qp *qp;
};

static struct ring rings[16];
static int n_rings;
static atomic_bool fuzzing_is_over;

static bool is_known(const void *address)
{
	for (int i = 0; i < n_rings; i++)
		if (rings[i].shared == address)
			return true;
	return false;
}

/* The provider keeps its rings to itself, but they are all that it maps from the device. */
static void adopt_new_rings(struct ring like)
{
	FILE *maps = must(fopen("/proc/self/maps", "r"));
	int before = n_rings;
	char line[512];

	while (fgets(line, sizeof(line), maps)) {
		like.shared = (void *)strtoul(line, NULL, 16);
		if (!strstr(line, "/uverbs") || is_known(like.shared))
			continue;
		like.mask = like.shared->index_mask;
		like.shift = like.shared->log2_elem_size;
		if (like.kind != COMPLETION_RING)
			like.kind = 1U << like.shift > sizeof(struct rxe_send_wqe) ? SEND_RING :
										    RECEIVE_RING;
		check(n_rings < ARRAY_SIZE(rings));
		rings[n_rings++] = like;
	}
	fclose(maps);
	check(n_rings > before);
}

static struct qp *exposed_qp(struct end *end, enum ibv_qp_type type, bool shared_receives,
			     const struct arena *local, const struct arena *remote)
{
	struct ibv_srq_init_attr srq = { .attr = { .max_wr = DEPTH, .max_sge = SGES } };
	struct qp_opts opts = { .type = type, .depth = DEPTH, .sges = SGES };
	struct qp *qp;

	opts.send_cq = cq_new(end, 4096);
	opts.recv_cq = cq_new(end, 4096);
	adopt_new_rings((struct ring){ .kind = COMPLETION_RING });
	if (type == IBV_QPT_XRC_RECV) {
		struct ibv_xrcd *xrcd = xrcd_new(end);

		qp = xrc_target_new(end, xrcd);
		qp->srqn = xrc_srq_number(xrc_srq_new(xrcd, end->pd, opts.recv_cq, DEPTH));
	} else {
		opts.srq = shared_receives ? must(ibv_create_srq(end->pd, &srq)) : NULL;
		qp = qp_new(end, &opts);
	}
	adopt_new_rings((struct ring){ .local = local, .remote = remote, .qp = qp });
	return qp;
}

static void ring_doorbell(struct qp *qp)
{
	struct ib_uverbs_post_send_resp response;
	struct {
		struct ib_uverbs_cmd_hdr header;
		struct ib_uverbs_post_send body;
	} command = {
		{ IB_USER_VERBS_CMD_POST_SEND, sizeof(command) / 4, sizeof(response) / 4 },
		{ .response = (uintptr_t)&response, .qp_handle = qp->ibv->handle,
		  .wqe_size = sizeof(struct ibv_send_wr) },
	};

	check(write(qp->end->ctx->cmd_fd, &command, sizeof(command)) > 0 || errno == EINVAL);
}

static uint64_t rarely_nudge(uint64_t value)
{
	return one_in(100) ? nudge(value) : value;
}

static const struct buf *target(const struct arena *arena)
{
	return one_in(40) ? arena_pick(arena) : arena->open;
}

static void fill_list(const struct ring *ring, struct rxe_dma_info *dma, int sges, size_t len)
{
	dma->num_sge = rarely_nudge(sges);
	dma->length = rarely_nudge(sges * len);
	dma->resid = one_in(2) ? dma->length : rnd();
	dma->cur_sge = rnd();
	dma->sge_offset = rnd();
	for (int i = 0; i < sges; i++) {
		const struct buf *buf = target(ring->local);

		dma->sge[i] = (struct rxe_sge){
			rarely_nudge(buf->iova + (one_in(2) ? 0 : ARENA_LEN - len)),
			rarely_nudge(len), rarely_nudge(buf->lkey),
		};
	}
}

static uint32_t choose_opcode(enum ibv_qp_type type)
{
	enum ibv_wr_opcode opcode;

	if (one_in(20))
		return rnd() % 40;
	do
		opcode = pick(rc_opcodes);
	while (!opcode_allowed(opcode, type));
	return opcode;
}

static void fill_send(const struct ring *ring, struct rxe_send_wqe *wqe)
{
	bool ud = ring->qp->ibv->qp_type == IBV_QPT_UD;
	uint32_t opcode = choose_opcode(ring->qp->ibv->qp_type);
	bool atomic = opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
	const struct buf *buf = atomic ? ring->remote->counters : target(ring->remote);
	int sges = atomic ? 1 : rnd_range(0, SGES);
	size_t len = atomic ? 8 : rnd_range(1, ud ? 64 : 600);

	rnd_fill(wqe, offsetof(struct rxe_send_wqe, dma));
	((struct skiff_xrc_wr *)&wqe->wr)->remote_srqn = rarely_nudge(ring->qp->peer->srqn);
	wqe->wr.opcode = rarely_nudge(opcode);
	wqe->wr.send_flags = one_in(20) ? rnd() : IBV_SEND_SIGNALED;
	wqe->wr.ex.invalidate_rkey = arena_pick(one_in(2) ? ring->local : ring->remote)->rkey;
	if (ud) {
		wqe->wr.wr.ud.remote_qpn = rarely_nudge(ring->qp->attr.dest_qp_num);
		wqe->wr.wr.ud.remote_qkey = rarely_nudge(QKEY);
		wqe->wr.wr.ud.ah_num = rarely_nudge(ring->ah_number);
	} else {
		wqe->wr.wr.rdma.remote_addr =
			rarely_nudge(buf->iova + (one_in(2) ? 0 : ARENA_LEN - sges * len));
		if (atomic)
			wqe->wr.wr.atomic.rkey = rarely_nudge(buf->rkey);
		else
			wqe->wr.wr.rdma.rkey = rarely_nudge(buf->rkey);
	}
	fill_list(ring, &wqe->dma, sges, len);
}

static void *entry(const struct ring *ring, uint32_t index)
{
	return ring->shared->data + ((size_t)(index & ring->mask) << ring->shift);
}

static void fill(const struct ring *ring, uint32_t index)
{
	struct rxe_recv_wqe *receive = entry(ring, index);

	if (ring->kind == SEND_RING)
		fill_send(ring, entry(ring, index));
	else if (ring->kind == RECEIVE_RING)
		fill_list(ring, &receive->dma, one_in(10) ? rnd_range(0, SGES) : SGES, 600);
	else
		rnd_fill(entry(ring, index), 1U << ring->shift);
}

static void produce(const struct ring *ring)
{
	struct rxe_queue_buf *shared = ring->shared;
	uint32_t index = shared->producer_index;

	if (ring->kind == COMPLETION_RING) {
		shared->consumer_index = index;
		return;
	}
	for (int n = rnd_range(1, 3); n && (index + 1 - shared->consumer_index) & ring->mask; n--)
		fill(ring, index++);
	__atomic_store_n(&shared->producer_index, index & ring->mask, __ATOMIC_RELEASE);
	if (ring->kind == SEND_RING)
		ring_doorbell(ring->qp);
}

static void scribble(const struct ring *ring)
{
	struct rxe_queue_buf *shared = ring->shared;
	uint32_t *fields[] = {
		&shared->producer_index, &shared->consumer_index, &shared->index_mask,
		&shared->log2_elem_size,
	};
	uint32_t *field = pick(fields);

	if (one_in(20))
		*field = nudge(*field);
	else
		fill(ring, shared->consumer_index + rnd() % 3);
}

static void *keep_scribbling(void *seed)
{
	rnd_seed(*(uint64_t *)seed, "scribbler");
	while (!fuzzing_is_over) {
		for (int n = rnd_range(1, 20); n; n--)
			scribble(&rings[rnd() % n_rings]);
		usleep(rnd_range(1, 500));
	}
	return NULL;
}

/* The provider hides the number of an AH too, but has just written it into the first request. */
static void learn_ah_numbers(void)
{
	for (struct ring *ring = rings; ring < rings + n_rings; ring++) {
		const struct rxe_send_wqe *first = entry(ring, 0);

		if (ring->kind == SEND_RING)
			ring->ah_number = first->wr.wr.ud.ah_num;
	}
}

/* A packet of the last round may fail the QP again before it is ready to send. */
static void revive(struct qp *qp)
{
	int error;

	qp_move(qp, IBV_QPS_RESET);
	qp_bring_up(qp, IBV_QPS_RTR);
	qp->attr.qp_state = IBV_QPS_RTS;
	error = ibv_modify_qp(qp->ibv, &qp->attr, qp_required_mask(qp->ibv->qp_type, IBV_QPS_RTS));
	check(!error || qp_state(qp) == IBV_QPS_ERR);
}

static void fuzz(enum ibv_qp_type type, unsigned long rounds)
{
	enum ibv_qp_type peer_type = type == IBV_QPT_XRC_SEND ? IBV_QPT_XRC_RECV : type;
	struct arena a = arena_new(end_a), b = arena_new(end_b);
	struct qp *qp = exposed_qp(end_a, type, false, &a, &b);
	struct qp *peer = exposed_qp(end_b, peer_type, true, &b, &a);
	uint64_t seed = rnd(), sent;
	struct qp *bystander = pair_open(NULL);
	pthread_t scribbler;

	qp_connect(qp, peer);
	if (type == IBV_QPT_UD) {
		qp_sync(qp);
		qp_sync(peer);
		learn_ah_numbers();
	}
	sent = end_counter(end_a, "tx_packets");
	check_ok(pthread_create(&scribbler, NULL, keep_scribbling, &seed));
	for (unsigned long round = 0; round < rounds; round++) {
		trying("round %lu", round);
		for (int n = rnd_range(1, 40); n; n--)
			produce(&rings[rnd() % n_rings]);
		if (one_in(4))
			qp_move(one_in(2) ? qp : peer, IBV_QPS_ERR);
		revive(qp);
		revive(peer);
	}
	fuzzing_is_over = true;
	check_ok(pthread_join(scribbler, NULL));
	qp_destroy(qp);
	qp_destroy(peer);

	sent = end_counter(end_a, "tx_packets") - sent;
	note("the rings yielded %lu packets", (unsigned long)sent);
	check(sent);
	buf_accept(b.open, 0, ARENA_LEN);
	buf_accept(b.counters, 0, ARENA_LEN);
	arena_check(&a);
	qp_exercise(bystander);
}

TEST_CASE(rings, rc, 0)
{
	fuzz(IBV_QPT_RC, scaled(300, 1000));
}

TEST_CASE(rings, uc, 0)
{
	fuzz(IBV_QPT_UC, scaled(100, 300));
}

TEST_CASE(rings, ud, 0)
{
	fuzz(IBV_QPT_UD, scaled(100, 300));
}

TEST_CASE(rings, xrc, PROVIDER)
{
	fuzz(IBV_QPT_XRC_SEND, scaled(100, 300));
}
