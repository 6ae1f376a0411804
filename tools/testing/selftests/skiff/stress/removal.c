// SPDX-License-Identifier: GPL-2.0
/* Things are taken away under traffic. removal.sh says what act_remove takes. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "stream.h"

/* With 7 retries, about 2 s of silence. */
#define TIMEOUT_268MS	16
#define DEPTH		16
#define MESSAGE		(32 * KiB)

/* What a peer needs to know of a QP that another process may own. */
struct card {
	uint32_t qpn, psn, rkey;
	uint64_t iova;
};

/* One end that keeps its send queue full of WRITEs and READs. */
struct talker {
	struct qp *qp;
	struct buf *buf;
	struct card peer;
	uint64_t posted, completed;
	enum ibv_wc_status status;
};

static struct card talker_init(struct talker *talker, struct end *end)
{
	*talker = (struct talker){ .qp = qp_new(end, NULL), .buf = buf_new(end, MESSAGE) };
	/* All messages are alike, so however much of one arrives, the memory stays as it is. */
	memset(talker->buf->mem, 0x5a, MESSAGE);
	buf_accept(talker->buf, 0, MESSAGE);
	return (struct card){ talker->qp->ibv->qp_num, talker->qp->attr.sq_psn,
			      talker->buf->rkey, talker->buf->iova };
}

static void talker_connect(struct talker *talker, struct card peer)
{
	struct qp *qp = talker->qp;

	talker->peer = peer;
	qp->attr.ah_attr = end_path(qp->end, qp->end == end_a ? end_b : end_a);
	qp->attr.dest_qp_num = peer.qpn;
	qp->attr.rq_psn = peer.psn;
	qp->attr.timeout = TIMEOUT_268MS;
	qp_bring_up(qp, IBV_QPS_RTS);
}

/* Returns false if the device refuses the doorbell. */
static bool talker_fill(struct talker *talker)
{
	while (!talker->status && talker->posted - talker->completed < DEPTH) {
		struct op op = op_make(one_in(2) ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ,
				       talker->buf, 0, talker->buf, 0, rnd_range(1, MESSAGE));
		struct ibv_send_wr wr, *bad;
		struct ibv_sge sge;

		op.id = talker->posted++;
		op.raddr = talker->peer.iova;
		op.rkey = talker->peer.rkey;
		op_to_wr(talker->qp, &op, &wr, &sge);
		if (ibv_post_send(talker->qp->ibv, &wr, &bad))
			return false;
	}
	return true;
}

static bool talker_reap(struct talker *talker)
{
	struct ibv_wc wc;

	if (ibv_poll_cq(talker->qp->ibv->send_cq, 1, &wc) != 1)
		return false;
	check_eq(wc.wr_id, talker->completed++);
	talker->status = status_after(talker->status, wc.status);
	return true;
}

static void talker_step(struct talker *talker)
{
	check(talker_fill(talker));
	wait_until(talker_reap(talker));
}

/* Every request completes, in order: some succeed, one fails, and the rest are flushed. */
static enum ibv_wc_status talk_to_the_end(struct talker *talker)
{
	while (!talker->status || talker->completed < talker->posted)
		talker_step(talker);
	return talker->status;
}

/* The kernel releases a process's objects one by one, and its region may go before its QP. */
static void outlive_peer(struct talker *talker)
{
	if (talk_to_the_end(talker) != IBV_WC_REM_ACCESS_ERR)
		check_eq(talker->status, IBV_WC_RETRY_EXC_ERR);
}

static void talk_a_while(struct talker *talker)
{
	for (int n = rnd_range(DEPTH, 3 * DEPTH); n; n--)
		talker_step(talker);
	check_eq(talker->status, IBV_WC_SUCCESS);
}

static void talkers_open(struct talker *a, struct talker *b)
{
	struct card card_a = talker_init(a, end_a), card_b = talker_init(b, end_b);

	talker_connect(a, card_b);
	talker_connect(b, card_a);
	talk_a_while(a);
	talk_a_while(b);
}

static void talk_during_removal(struct talker *a, struct talker *b)
{
	bool a_rings = true;

	act_start("remove");
	while (!act_is_done()) {
		a_rings = a_rings && talker_fill(a);
		check(talker_fill(b));
		if (talker_reap(a) + talker_reap(b) == 0)
			usleep(1000);
	}
}

static void expect_fatal(struct end *end)
{
	struct ibv_async_event event;

	do {
		wait_readable(end->ctx->async_fd);
		check_ok(ibv_get_async_event(end->ctx, &event));
		ibv_ack_async_event(&event);
	} while (event.event_type != IBV_EVENT_DEVICE_FATAL);
	check_refused(ibv_alloc_pd(end->ctx), EIO);
}

TEST_CASE(removal, one_device, 0)
{
	struct talker a, b;

	talkers_open(&a, &b);
	talk_during_removal(&a, &b);
	expect_fatal(end_a);
	outlive_peer(&b);
	qp_destroy(b.qp);
}

TEST_CASE(removal, both_devices, 0)
{
	struct talker a, b;

	talkers_open(&a, &b);
	check(talker_fill(&a) && talker_fill(&b));
	act("remove");
	expect_fatal(end_a);
	expect_fatal(end_b);
}

/* Both devices stay, and can no longer reach each other. */
TEST_CASE(removal, the_path, 0)
{
	struct talker a, b;

	talkers_open(&a, &b);
	talk_during_removal(&a, &b);
	check_eq(talk_to_the_end(&a), IBV_WC_RETRY_EXC_ERR);
	check_eq(talk_to_the_end(&b), IBV_WC_RETRY_EXC_ERR);
}

static struct card swap_cards(int fd, struct card card)
{
	check_eq(write(fd, &card, sizeof(card)), sizeof(card));
	check_eq(read(fd, &card, sizeof(card)), sizeof(card));
	return card;
}

static void talker_meet(struct talker *talker, struct end *end, int fd)
{
	talker_connect(talker, swap_cards(fd, talker_init(talker, end)));
	/* Once more, so that neither sends before the other listens. */
	swap_cards(fd, talker->peer);
}

TEST_CASE(removal, killed_process, 0)
{
	for (int round = scaled(1, 2); round; round--) {
		struct talker talker;
		int fds[2], status;
		pid_t victim;

		check_ok(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, fds));
		victim = fork();
		check(victim >= 0);
		if (!victim) {
			prctl(PR_SET_PDEATHSIG, SIGKILL);
			end_open(end_b);
			talker_meet(&talker, end_b, fds[1]);
			fail("the victim's connection broke: %d", talk_to_the_end(&talker));
		}
		talker_meet(&talker, end_a, fds[0]);
		talk_a_while(&talker);
		check(talker_fill(&talker));
		check_ok(kill(victim, SIGKILL));
		outlive_peer(&talker);
		check_eq(waitpid(victim, &status, 0), victim);
		check(WIFSIGNALED(status));
	}
}

/* The new connection has the old one's PSNs, and the old keys are still good. */
TEST_CASE(removal, old_packets, 0)
{
	struct qp *old = pair_open(NULL), *qp;
	struct op write = op_fresh(old, IBV_WR_RDMA_WRITE, 100);
	uint64_t strays = end_counter(end_b, "rx_no_qp");
	uint32_t psn = old->attr.sq_psn;

	act("hold");
	op_post(old, &write);
	act("expect_held");
	qp_destroy(old->peer);
	qp_destroy(old);

	qp = pair_new(NULL);
	qp->attr.sq_psn = psn;
	qp_connect(qp, qp->peer);
	act("release");
	wait_until(end_counter(end_b, "rx_no_qp") > strays);
	qp_exercise(qp);
}
