// SPDX-License-Identifier: GPL-2.0
/* Many QPs, large messages and long waits cost what they should, and are charged. */
#include <limits.h>
#include <stdio.h>
#include <sys/mman.h>

#include "script.h"

#define SLOT		64
#define BATCH		100
#define RNR_TIMER_10MS	20

/* The number that follows @key at the start of a line. */
static long long read_figure(const char *path, const char *key)
{
	FILE *file = must(fopen(path, "r"));
	char line[200];

	while (must(fgets(line, sizeof(line), file)))
		if (!strncmp(line, key, strlen(key)))
			break;
	fclose(file);
	return atoll(line + strlen(key));
}

/* The script gives each case a cgroup of its own. */
static long long charged(const char *key)
{
	const char *cgroup = getenv("STRESS_CGROUP");
	char path[PATH_MAX];

	if (!cgroup)
		skip("there is no cgroup with a memory controller");
	snprintf(path, sizeof(path), "%s/memory.stat", cgroup);
	return read_figure(path, key);
}

static long long slab_and_percpu(void)
{
	return KiB * (read_figure("/proc/meminfo", "SUnreclaim:") +
		      read_figure("/proc/meminfo", "Percpu:"));
}

static void move_data(struct qp **qps, int n, struct buf *local, struct buf *remote)
{
	struct op ops[BATCH];

	for (int first = 0; first < n; first += BATCH) {
		for (int i = 0; i < BATCH; i++) {
			size_t off = (size_t)(first + i) * SLOT;

			ops[i] = op_make(pick(transfer_opcodes), local, off, remote, off, SLOT);
			op_post(qps[first + i], &ops[i]);
		}
		/* The QPs share their CQs, so the order is open. */
		for (int i = 0; i < BATCH; i++) {
			check_eq(next_wc(qps[0]->ibv->send_cq).status, IBV_WC_SUCCESS);
			if (opcode_needs_recv(ops[i].opcode))
				check_eq(next_wc(qps[0]->peer->ibv->recv_cq).status,
					 IBV_WC_SUCCESS);
			op_apply(&ops[i]);
		}
	}
	bufs_check();
}

static void many_qps(int n)
{
	struct buf *local = buf_new(end_a, n * SLOT), *remote = buf_new(end_b, n * SLOT);
	struct ibv_cq *cq_a = cq_new(end_a, BATCH), *cq_b = cq_new(end_b, BATCH);
	struct qp_opts a = { .depth = 2, .sges = 1, .send_cq = cq_a, .recv_cq = cq_a };
	struct qp_opts b = { .depth = 2, .sges = 1, .send_cq = cq_b, .recv_cq = cq_b };
	struct qp **qps = must(calloc(n, sizeof(*qps)));
	long long each = -slab_and_percpu();
	double took = -now();

	for (int i = 0; i < n; i++) {
		qps[i] = qp_new(end_a, &a);
		qp_connect(qps[i], qp_new(end_b, &b));
	}
	move_data(qps, n, local, remote);
	move_data(qps, n, local, remote);
	took += now();

	act("expect_idle");
	each = (each + slab_and_percpu()) / (2 * n);

	took -= now();
	for (int i = 0; i < n; i++) {
		qp_destroy(qps[i]->peer);
		qp_destroy(qps[i]);
	}
	took += now();
	note("%d connections: %.0f us each, and %lld bytes for a QP besides its rings", n,
	     1e6 * took / n, each);
	/* The checkers add their own records to every object. */
	if (access("/sys/kernel/debug/kmemleak", F_OK) && access("/proc/lockdep", F_OK))
		check(each < 8 * (long long)KiB);
}

TEST_CASE(scale, thousand_qps, 0)
{
	many_qps(1000);
}

TEST_CASE(scale, ten_thousand_qps, LARGE)
{
	many_qps(10000);
}

TEST_CASE(scale, every_pd, LARGE)
{
	const int limit = end_a->dev.orig_attr.max_pd;
	struct ibv_pd *pd, *last = NULL;
	int count = 0;

	for (; (pd = ibv_alloc_pd(end_a->ctx)); last = pd)
		check(++count <= limit);
	check_eq(errno, ENOMEM);
	/* The kernel's own consumers have a few. */
	check(count > limit - 16);
	check_ok(ibv_dealloc_pd(last));
	must(ibv_alloc_pd(end_a->ctx));
}

/* Only an upper bound, which a slow machine keeps all the more easily. */
TEST_CASE(scale, endless_rnr, 0)
{
	const uint64_t naks = 50, before = end_counter(end_b, "tx_rnr_naks");
	struct qp *qp = pair_new(NULL);
	double start = now();
	struct op op;

	qp->peer->attr.min_rnr_timer = RNR_TIMER_10MS;
	qp_connect(qp, qp->peer);
	op = op_fresh(qp, IBV_WR_SEND, 64 * KiB);
	op_post_send(qp, &op);
	wait_until(end_counter(end_b, "tx_rnr_naks") > before + naks);
	check(now() - start >= naks * 0.010 / 2);
	op_post_recv(qp, &op);
	op_finish(qp, &op);
}

/* One file of @period bytes, over and over: the length without the memory. */
static uint8_t *repeating(const void *data, size_t period, size_t len)
{
	uint8_t *mem = mmap(NULL, len, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	int fd = memfd_create("source", 0);

	check(mem != MAP_FAILED);
	check_eq(write(fd, data, period), period);
	for (size_t off = 0; off < len; off += period)
		check(mmap(mem + off, len - off < period ? len - off : period, PROT_READ,
			   MAP_SHARED | MAP_FIXED, fd, 0) != MAP_FAILED);
	return mem;
}

TEST_CASE(scale, gibibyte_message, LARGE)
{
	/* A prime number of pages, so that no slip by a power of two goes unseen. */
	const size_t period = 1021 * PAGE, len = GiB;
	struct buf from = { .len = len }, to = { .len = len };
	uint8_t *pattern = must(malloc(period));
	struct qp *qp = pair_open(NULL);
	struct ibv_wc wc;
	struct op op;

	rnd_fill(pattern, period);
	from.mem = repeating(pattern, period, len);
	to.mem = must(malloc(len));
	buf_register(&from, end_a->pd, 0);
	buf_register(&to, end_b->pd, ACCESS_ALL);
	op = op_make(IBV_WR_SEND, &from, 0, &to, 0, len);
	op_post(qp, &op);
	/* This takes longer than the harness waits; the case's time limit applies. */
	while (!ibv_poll_cq(qp->ibv->send_cq, 1, &wc))
		usleep(10000);
	check_eq(wc.status, IBV_WC_SUCCESS);
	op_expect_recv(qp, &op);
	check(!memcmp(to.mem, from.mem, len));
}

/* A cgroup's figures lag behind by a few batches of pages, so these are all large. */
TEST_CASE(charging, rings, 0)
{
	const int entries = 16000;
	struct ibv_srq_init_attr srq = { .attr = { .max_wr = entries, .max_sge = 16 } };
	struct qp_opts opts = { .depth = entries, .sges = 16 };
	long long before = charged("kernel ");

	opts.send_cq = cq_new(end_a, 8 * entries);
	opts.recv_cq = opts.send_cq;
	wait_until(charged("kernel ") - before >= 8 * entries * sizeof(struct ibv_wc));

	before = charged("kernel ");
	qp_new(end_a, &opts);
	wait_until(charged("kernel ") - before >= 2 * entries * 16 * sizeof(struct ibv_sge));

	before = charged("kernel ");
	must(ibv_create_srq(end_a->pd, &srq));
	wait_until(charged("kernel ") - before >= entries * 16 * sizeof(struct ibv_sge));
}

TEST_CASE(charging, page_tables_of_regions, 0)
{
	const size_t len = 16 * MiB, regions = 64;
	void *mem = must(memset(must(malloc(len)), 1, len));
	long long before = charged("kernel ");

	for (size_t i = 0; i < regions; i++)
		must(ibv_reg_mr(end_a->pd, mem, len, ACCESS_ALL));
	wait_until(charged("kernel ") - before >= regions * len / PAGE * sizeof(void *) * 3 / 4);
}
