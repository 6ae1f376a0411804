// SPDX-License-Identifier: GPL-2.0
/*
 * A peer that nearly keeps to the protocol. Each round connects a QP to it
 * afresh, makes up a conversation that would be right, spoils it here and
 * there, and sends it with correct ICRCs.
 */
#include "arena.h"
#include "packet.h"

#define MTU		256UL
#define MESSAGE_MAX	(7 * MTU)
#define PACKETS_MAX	64
#define REQUESTS_MAX	4
#define RECEIVES_MAX	6

static struct arena arena;
static struct packet packets[PACKETS_MAX];
static int n_packets;

/* For an XRC target: its domain, the CQ of its SRQs, and an SRQ that it must not reach. */
static struct {
	struct ibv_xrcd *domain;
	struct ibv_cq *cq;
	uint32_t foreign_srqn;
} xrc;

static struct {
	unsigned long sent, overheard, succeeded, failed;
} total;

struct round {
	struct qp *qp;
	uint8_t transport;
	uint32_t request_psn, response_psn;
	int sends, receives;
	struct ibv_srq *srq;
};

static struct packet *add(struct round *round, enum operation operation, uint32_t *psn, size_t len)
{
	struct packet *packet = &packets[n_packets++];

	check(n_packets <= PACKETS_MAX);
	*packet = packet_make(round->transport | operation, round->qp->ibv->qp_num, (*psn)++,
			      public_bytes() + rnd() % MTU, len);
	packet->ack_request = one_in(2);
	packet->srqn = round->qp->srqn;
	return packet;
}

static size_t packets_for(size_t len)
{
	return len ? (len + MTU - 1) / MTU : 1;
}

/* Returns the first packet. In each family of opcodes, "middle" follows "first". */
static struct packet *add_message(struct round *round, uint32_t *psn, size_t len,
				  enum operation first, enum operation last, enum operation only)
{
	struct packet *head;

	if (len <= MTU)
		return add(round, only, psn, len);
	head = add(round, first, psn, MTU);
	for (len -= MTU; len > MTU; len -= MTU)
		add(round, first + 1, psn, MTU);
	add(round, last, psn, len);
	return head;
}

/* Ranges at a region's edges are one nudge away from leaving it. */
static uint64_t place(const struct buf *buf, size_t len)
{
	return buf->iova + (one_in(3) ? 0 : one_in(2) ? buf->len - len : rnd() % (buf->len - len));
}

static void aim(struct packet *packet, const struct buf *buf, size_t len)
{
	if (one_in(12))
		buf = arena_pick(&arena);
	packet->va = place(buf, len);
	packet->rkey = buf->rkey;
	packet->dma_len = len;
}

static void add_request(struct round *round)
{
	size_t len = rnd_range(0, round->transport == TRANSPORT_UD ? MTU : MESSAGE_MAX);
	uint32_t *psn = &round->request_psn;
	bool imm = one_in(3);
	struct packet *packet;

	switch (rnd() % (round->transport == TRANSPORT_UD ? 2 :
			 round->transport == TRANSPORT_UC ? 5 : 12)) {
	case 0 ... 1:
		add_message(round, psn, len, SEND_FIRST, SEND_LAST + imm, SEND_ONLY + imm);
		break;
	case 2 ... 4:
		packet = add_message(round, psn, len, WRITE_FIRST, WRITE_LAST + imm,
				     WRITE_ONLY + imm);
		aim(packet, arena.open, len);
		break;
	case 5 ... 7:
		aim(add(round, READ_REQUEST, psn, 0), imm ? arena.open : arena.read_only, len);
		*psn += packets_for(len) - 1;
		break;
	case 8 ... 9:
		packet = add(round, imm ? COMPARE_SWAP : FETCH_ADD, psn, 0);
		aim(packet, arena.counters, 8);
		packet->va &= ~7ULL;
		packet->swap_add = rnd();
		break;
	case 10:
		packet = add(round, imm ? FLUSH : ATOMIC_WRITE, psn, imm ? 0 : 8);
		aim(packet, arena.open, 8);
		packet->va &= ~7ULL;
		packet->immediate = rnd() % 64;
		break;
	default:
		add_message(round, psn, len, SEND_FIRST, SEND_LAST_INV, SEND_ONLY_INV);
		packets[n_packets - 1].immediate = arena_pick(&arena)->rkey;
	}
}

static void post_receive(struct round *round)
{
	size_t len = one_in(4) ? rnd_range(1, MESSAGE_MAX) : MESSAGE_MAX;
	struct ibv_sge sges[] = {
		{ place(arena.counters, GRH_LEN), GRH_LEN, arena.counters->lkey },
		{ place(arena.open, len), len, arena.open->lkey },
	};
	/* A datagram's GRH is not public, so it lands apart. */
	bool grh = round->transport == TRANSPORT_UD;
	struct ibv_recv_wr *bad, wr = {
		.wr_id = round->receives++, .sg_list = sges + !grh, .num_sge = 1 + grh,
	};

	check_ok(round->srq ? ibv_post_srq_recv(round->srq, &wr, &bad) :
			      ibv_post_recv(round->qp->ibv, &wr, &bad));
}

/* The QP makes a request, and the conversation gets the response to it. */
static void add_response(struct round *round)
{
	enum ibv_wr_opcode opcode = pick(rc_opcodes);
	struct buf *buf = opcode_is_atomic(opcode) ? arena.counters : arena.open;
	size_t len = opcode_is_atomic(opcode) ? 8 : rnd_range(0, MESSAGE_MAX);
	struct op op = op_make(opcode, buf, place(buf, len) - buf->iova, buf, 0, len);
	uint32_t *psn = &round->response_psn;

	op.id = round->sends++;
	op_post_send(round->qp, &op);
	if (opcode == IBV_WR_RDMA_READ) {
		add_message(round, psn, len, READ_FIRST, READ_LAST, READ_ONLY);
	} else {
		*psn += packets_for(len) - 1;
		add(round, opcode_is_atomic(opcode) ? ATOMIC_ACKNOWLEDGE : ACKNOWLEDGE, psn, 0);
	}
}

static void spoil(struct packet *packet)
{
	static const uint8_t syndromes[] = { 0, 0x21, 0x2e, 0x60, 0x60, 0x61, 0x62, 0x63, 0x64 };
	struct packet *other = &packets[rnd() % n_packets], copy = *packet;

	switch (rnd() % 17) {
	case 0:
		packet->opcode ^= rnd() & OPERATION_MASK;
		break;
	case 1:
		packet->opcode = one_in(2) ? OPCODE_CNP : rnd();
		break;
	case 2:
		packet->flags ^= 1 << rnd() % 8;
		break;
	case 3:
		packet->psn = nudge(packet->psn) & PSN_MASK;
		break;
	case 4 ... 5:
		packet->va = nudge(packet->va);
		break;
	case 6:
		packet->rkey = one_in(2) ? arena_pick(&arena)->rkey : nudge(packet->rkey);
		break;
	case 7 ... 8:
		packet->dma_len = nudge(packet->dma_len);
		break;
	case 9:
		packet->len = one_in(2) ? rnd_range(0, PAYLOAD_MAX / 4) * 4 :
					  nudge(packet->len) % PAYLOAD_MAX;
		break;
	case 10:
		packet->cut = rnd_range(1, packet->len + 40);
		break;
	case 11:
		packet->syndrome = one_in(4) ? rnd() : pick(syndromes);
		break;
	case 12:
		if (one_in(3))
			packet->pkey ^= 1 << rnd() % 16;
		else if (one_in(2))
			packet->qkey = nudge(packet->qkey);
		else
			packet->qpn = one_in(2) ? rnd() % 2 : nudge(packet->qpn);
		break;
	case 13:
		packet->srqn = one_in(2) ? xrc.foreign_srqn : nudge(packet->srqn);
		if (packet->srqn == xrc.foreign_srqn)
			packet->rkey = arena.foreign->rkey;
		break;
	case 14:
		*packet = *other;
		break;
	default:
		*packet = *other;
		*other = copy;
	}
}

static void overhear(void)
{
	struct packet packet;

	while (wire_overhear(&packet)) {
		size_t pad = (packet.flags & BTH_PAD_MASK) >> BTH_PAD_SHIFT;

		total.overheard++;
		if (packet.qpn != FAKE_QPN || packet.opcode == OPCODE_CNP)
			continue;
		check(packet.len >= pad && packet.len <= MTU && packet.len % 4 == 0);
		if (!all_public(packet.payload, packet.len - pad))
			fail("opcode %#x carried bytes that nobody granted", packet.opcode);
		check(!memcmp(packet.payload + packet.len - pad, "\0\0\0", pad));
	}
}

static void note_completion(const struct ibv_wc *wc, int id)
{
	check_eq(wc->wr_id, id);
	total.succeeded += wc->status == IBV_WC_SUCCESS;
	total.failed += wc->status != IBV_WC_SUCCESS && wc->status != IBV_WC_WR_FLUSH_ERR;
}

static void expect_completions(struct ibv_cq *cq, int count)
{
	for (int id = 0; id < count; id++) {
		struct ibv_wc wc = next_wc(cq);

		note_completion(&wc, id);
	}
	expect_no_wc(cq);
}

/* An SRQ's requests are not flushed: those that no packet took go with it. */
static void retire_srq(struct round *round)
{
	struct ibv_wc wc;

	for (int id = 0; ibv_poll_cq(xrc.cq, 1, &wc); id++) {
		check(id < round->receives);
		note_completion(&wc, id);
	}
	check_ok(ibv_destroy_srq(round->srq));
}

static void drop_events(void)
{
	struct ibv_async_event event;

	while (is_readable(end_a->ctx->async_fd)) {
		check_ok(ibv_get_async_event(end_a->ctx, &event));
		ibv_ack_async_event(&event);
	}
}

static uint32_t any_psn(void)
{
	return (one_in(4) ? -rnd_range(0, 10) : rnd()) & PSN_MASK;
}

static struct round begin_round(struct qp *qp, uint8_t transport)
{
	struct round round = { qp, transport, any_psn(), any_psn() };

	qp->attr.ah_attr = end_path(end_a, end_b);
	qp->attr.dest_qp_num = FAKE_QPN;
	qp->attr.path_mtu = IBV_MTU_256;
	qp->attr.rq_psn = round.request_psn;
	qp->attr.sq_psn = round.response_psn;
	qp->attr.max_dest_rd_atomic = rnd_range(1, REQUESTS_MAX);
	qp->attr.rnr_retry = rnd_range(0, RETRY_FOREVER);
	if (qp->ibv->qp_type == IBV_QPT_XRC_RECV) {
		round.srq = xrc_srq_new(xrc.domain, end_a->pd, xrc.cq, RECEIVES_MAX);
		qp->srqn = xrc_srq_number(round.srq);
	}
	qp_bring_up(qp, IBV_QPS_RTS);
	n_packets = 0;
	return round;
}

static void end_round(struct round *round)
{
	qp_move(round->qp, IBV_QPS_ERR);
	if (round->srq)
		retire_srq(round);
	else
		expect_completions(round->qp->ibv->send_cq, round->sends);
	if (round->transport != TRANSPORT_XRC)
		expect_completions(round->qp->ibv->recv_cq, round->receives);
	qp_move(round->qp, IBV_QPS_RESET);
	overhear();
	drop_events();
	arena_check(&arena);
}

static void fuzz_round(struct qp *qp, uint8_t transport)
{
	bool initiator = qp->ibv->qp_type == IBV_QPT_XRC_SEND;
	bool asks = initiator || transport == TRANSPORT_RC;
	struct round round = begin_round(qp, transport);

	for (int n = initiator ? 0 : rnd_range(0, RECEIVES_MAX); n; n--)
		post_receive(&round);
	for (int n = rnd_range(1, 8); n; n--) {
		if (asks && round.sends < REQUESTS_MAX && one_in(2))
			add_response(&round);
		else
			add_request(&round);
	}
	for (int n = rnd_range(0, 4); n; n--)
		spoil(&packets[rnd() % n_packets]);

	for (int i = 0; i < n_packets;) {
		if (one_in(2))
			i += wire_send_train(&packets[i], n_packets - i);
		else
			wire_send(&packets[i++]);
	}
	/* Duplicates that differ from what was executed must be checked like new requests. */
	for (int n = rnd_range(0, 6); n; n--) {
		struct packet packet = packets[rnd() % n_packets];

		if (one_in(2))
			spoil(&packet);
		wire_send(&packet);
		total.sent++;
	}
	total.sent += n_packets;
	/* Now and then, let the timers and the worker have their turn. */
	if (one_in(8))
		usleep(rnd_range(1, 5000));
	end_round(&round);
}

static struct qp *victim(enum ibv_qp_type type)
{
	struct qp *qp;

	if (type == IBV_QPT_XRC_RECV) {
		struct ibv_pd *foreign = arena.foreign->mr->pd;

		xrc.domain = xrcd_new(end_a);
		xrc.cq = cq_new(end_a, RECEIVES_MAX);
		xrc.foreign_srqn = xrc_srq_number(xrc_srq_new(xrcd_new(end_a), foreign, xrc.cq, 1));
		return xrc_target_new(end_a, xrc.domain);
	}

	qp = qp_new(end_a, &(struct qp_opts){ .type = type });
	/* An XRC request names its peer's SRQ, and any number will do. */
	qp->peer = qp;
	return qp;
}

static void fuzz(enum ibv_qp_type type, uint8_t transport, unsigned long rounds)
{
	uint64_t refused = end_counter(end_a, "rx_bad_request");
	struct qp *qp;

	arena = arena_new(end_a);
	qp = victim(type);
	wire_open();
	for (unsigned long round = 0; round < rounds; round++) {
		trying("round %lu", round);
		fuzz_round(qp, transport);
	}
	/* A datagram that is too long fails no receive, and is only counted. */
	if (type == IBV_QPT_UD)
		total.failed += end_counter(end_a, "rx_bad_request") - refused;
	note("%lu packets in, %lu out; %lu requests succeeded, %lu failed", total.sent,
	     total.overheard, total.succeeded, total.failed);
	/* Otherwise the packets never got past the first checks. */
	check(total.succeeded && total.failed);
	qp_exercise(pair_open(NULL));
}

TEST_CASE(packets, rc, 0)
{
	fuzz(IBV_QPT_RC, TRANSPORT_RC, scaled(400, 2000));
}

TEST_CASE(packets, uc, 0)
{
	fuzz(IBV_QPT_UC, TRANSPORT_UC, scaled(200, 500));
}

TEST_CASE(packets, ud, 0)
{
	fuzz(IBV_QPT_UD, TRANSPORT_UD, scaled(200, 500));
}

TEST_CASE(packets, xrc_target, PROVIDER)
{
	fuzz(IBV_QPT_XRC_RECV, TRANSPORT_XRC, scaled(200, 1000));
}

TEST_CASE(packets, xrc_initiator, PROVIDER)
{
	fuzz(IBV_QPT_XRC_SEND, TRANSPORT_XRC, scaled(200, 500));
}

/* The same packet twice: the stranger's changes nothing, and the peer's lands. */
TEST_CASE(packets, from_a_stranger, 0)
{
	uint64_t before = end_counter(end_a, "rx_wrong_peer");
	struct round round = begin_round(qp_new(end_a, NULL), TRANSPORT_RC);
	struct packet *write = add(&round, WRITE_ONLY, &round.request_psn, 100);
	struct buf *buf = buf_new(end_a, 100);

	write->va = buf->iova;
	write->rkey = buf->rkey;
	write->dma_len = buf->len;
	wire_open();
	wire_send_as_stranger(write);
	wait_until(end_counter(end_a, "rx_wrong_peer") == before + 1);
	buf_check(buf);

	wire_send(write);
	memcpy(buf->model, write->payload, buf->len);
	wait_until(!memcmp(buf->mem, buf->model, buf->len));

	/* The fuzzer's other way of sending must be understood too. */
	write->psn = round.request_psn & PSN_MASK;
	write->payload += buf->len;
	check_eq(wire_send_train(write, 1), 1);
	memcpy(buf->model, write->payload, buf->len);
	wait_until(!memcmp(buf->mem, buf->model, buf->len));
}
