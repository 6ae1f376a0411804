// SPDX-License-Identifier: GPL-2.0
/*
 * What one operation costs, sender and receiver together.
 *
 * One process drives both ends: the client in the caller's network namespace,
 * the server at ADDRESS in NETNS (a path such as /run/netns/b). It keeps DEPTH
 * operations of SIZE bytes in flight, taking QPS queue pairs in turn, and checks
 * every buffer at the end. It prints nanoseconds per operation, then when the
 * measurement began and ended, as "perf report --time" takes them.
 *
 * In a one-CPU guest under "qemu -icount shift=0,sleep=off", a nanosecond is an
 * instruction.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <rdma/rdma_cma.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define MAX_QPS		16384
#define MAX_DEPTH	4096
#define MAX_SIZE	0x40000000
#define POLL_BATCH	64
#define WARM_UP_BYTES	(16 << 20)

#define MUST(ok) do { if (!(ok)) die(#ok); } while (0)

struct end {
	struct rdma_event_channel *channel;
	struct ibv_qp *qp[MAX_QPS];
	struct ibv_cq *cq;
	struct ibv_mr *mr;
	char *buffer;
};

static size_t size, depth, qps = 1;
static int client_ns, server_ns;
static struct addrinfo *address;
static struct end client, server;
static enum ibv_wr_opcode opcode;
static int client_fd, server_fd;

static _Noreturn void die(const char *what)
{
	perror(what);
	exit(1);
}

static _Noreturn void refuse(void)
{
	fputs("usage: cost write|read|send|tcp NETNS ADDRESS SIZE DEPTH COUNT\n"
	      "       cost write|read NETNS ADDRESS SIZE DEPTH COUNT QPS\n", stderr);
	exit(2);
}

static size_t number(const char *name, const char *text, size_t min, size_t max)
{
	char *rest;
	size_t value = strtoul(text, &rest, 10);

	if (*rest || value < min || value > max) {
		fprintf(stderr, "%s must be from %zu to %zu\n", name, min, max);
		refuse();
	}
	return value;
}

static double now(void)
{
	struct timespec t;

	clock_gettime(CLOCK_MONOTONIC, &t);
	return t.tv_sec * 1e9 + t.tv_nsec;
}

static struct rdma_cm_id *expect(struct end *end, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;

	MUST(!rdma_get_cm_event(end->channel, &event));
	if (event->event != type) {
		fprintf(stderr, "%s, not %s\n", rdma_event_str(event->event), rdma_event_str(type));
		exit(1);
	}
	id = event->id;
	rdma_ack_cm_event(event);
	return id;
}

static struct ibv_qp *create_qp(struct end *end, struct rdma_cm_id *id)
{
	int access = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ;
	struct ibv_qp_init_attr attr = {
		.qp_type = IBV_QPT_RC,
		.cap = {
			.max_send_wr = depth, .max_recv_wr = 2 * depth,
			.max_send_sge = 1, .max_recv_sge = 1,
		},
	};

	if (!end->cq)
		MUST(end->cq = ibv_create_cq(id->verbs, 4 * depth, NULL, NULL, 0));
	attr.send_cq = end->cq;
	attr.recv_cq = end->cq;
	MUST(!rdma_create_qp(id, NULL, &attr));
	if (!end->mr)
		MUST(end->mr = ibv_reg_mr(id->pd, end->buffer, size * depth, access));
	return id->qp;
}

static struct ibv_sge slot(struct end *end, size_t n)
{
	return (struct ibv_sge){ (uintptr_t)end->buffer + n % depth * size, size, end->mr->lkey };
}

static void post_receive(size_t n)
{
	struct ibv_sge sge = slot(&server, n);
	struct ibv_recv_wr *bad, wr = { .wr_id = n, .sg_list = &sge, .num_sge = 1 };

	MUST(!(errno = ibv_post_recv(server.qp[0], &wr, &bad)));
}

static void post_send(size_t n)
{
	struct ibv_sge sge = slot(&client, n);
	struct ibv_send_wr *bad, wr = {
		.sg_list = &sge, .num_sge = 1, .opcode = opcode, .send_flags = IBV_SEND_SIGNALED,
		.wr.rdma = { slot(&server, n).addr, server.mr->rkey },
	};

	MUST(!(errno = ibv_post_send(client.qp[n % qps], &wr, &bad)));
}

static void connect_qp(size_t index)
{
	struct rdma_conn_param param = {
		.responder_resources = 16, .initiator_depth = 16,
		.retry_count = 7, .rnr_retry_count = 7,
	};
	struct rdma_cm_id *id;

	MUST(!rdma_create_id(client.channel, &id, NULL, RDMA_PS_TCP));
	MUST(!rdma_resolve_addr(id, NULL, address->ai_addr, 5000));
	expect(&client, RDMA_CM_EVENT_ADDR_RESOLVED);
	MUST(!rdma_resolve_route(id, 5000));
	expect(&client, RDMA_CM_EVENT_ROUTE_RESOLVED);
	client.qp[index] = create_qp(&client, id);
	MUST(!rdma_connect(id, &param));

	id = expect(&server, RDMA_CM_EVENT_CONNECT_REQUEST);
	server.qp[index] = create_qp(&server, id);
	for (size_t n = 0; opcode == IBV_WR_SEND && n < 2 * depth; n++)
		post_receive(n);
	MUST(!setns(server_ns, CLONE_NEWNET));
	MUST(!rdma_accept(id, &param));
	MUST(!setns(client_ns, CLONE_NEWNET));
	expect(&client, RDMA_CM_EVENT_ESTABLISHED);
	expect(&server, RDMA_CM_EVENT_ESTABLISHED);
}

static void connect_rdma(void)
{
	struct rdma_cm_id *listener;

	MUST(!setns(server_ns, CLONE_NEWNET));
	MUST(server.channel = rdma_create_event_channel());
	MUST(!rdma_create_id(server.channel, &listener, NULL, RDMA_PS_TCP));
	MUST(!rdma_bind_addr(listener, address->ai_addr));
	MUST(!rdma_listen(listener, 1));

	MUST(!setns(client_ns, CLONE_NEWNET));
	MUST(client.channel = rdma_create_event_channel());
	for (size_t i = 0; i < qps; i++)
		connect_qp(i);
}

static int reap(struct end *end)
{
	struct ibv_wc wc[POLL_BATCH];
	int count = ibv_poll_cq(end->cq, POLL_BATCH, wc);

	MUST(count >= 0);
	for (int i = 0; i < count; i++) {
		if (wc[i].status) {
			fprintf(stderr, "%s\n", ibv_wc_status_str(wc[i].status));
			exit(1);
		}
		if (end == &server)
			post_receive(wc[i].wr_id);
	}
	return count;
}

static void run_rdma(size_t count)
{
	size_t posted = 0, done = 0, received = opcode == IBV_WR_SEND ? 0 : count;

	while (done < count || received < count) {
		size_t before = done + received;

		while (posted < count && posted - done < depth)
			post_send(posted++);
		if (received < count)
			received += reap(&server);
		done += reap(&client);
		if (done + received == before)
			sched_yield();
	}
}

static void connect_tcp(void)
{
	int listener, one = 1;

	MUST(!setns(server_ns, CLONE_NEWNET));
	MUST((listener = socket(address->ai_family, SOCK_STREAM, 0)) >= 0);
	setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &one, sizeof(one));
	MUST(!bind(listener, address->ai_addr, address->ai_addrlen) && !listen(listener, 1));
	MUST(!setns(client_ns, CLONE_NEWNET));
	MUST((client_fd = socket(address->ai_family, SOCK_STREAM, 0)) >= 0);
	MUST(!connect(client_fd, address->ai_addr, address->ai_addrlen));
	MUST((server_fd = accept(listener, NULL, NULL)) >= 0);
	setsockopt(client_fd, IPPROTO_TCP, TCP_NODELAY, &one, sizeof(one));
}

/* One send() and one recv() a message, at most DEPTH messages unread. */
static void run_tcp(size_t count)
{
	size_t total = count * size, window = depth * size, sent = 0, got = 0;

	while (got < total) {
		size_t before = got;
		ssize_t n;

		while (sent < total && sent - got < window &&
		       (n = send(client_fd, client.buffer + sent % window, size - sent % size,
				 MSG_DONTWAIT)) > 0)
			sent += n;
		while (got < sent &&
		       (n = recv(server_fd, server.buffer + got % window, size - got % size,
				 MSG_DONTWAIT)) > 0)
			got += n;
		if (got == before)
			sched_yield();
	}
}

static void fill(unsigned int seed)
{
	char *from = opcode == IBV_WR_RDMA_READ ? server.buffer : client.buffer;

	for (size_t i = 0; i < size * depth; i++) {
		seed = seed * 1103515245 + 12345;
		from[i] = seed >> 16;
	}
}

/* Whole rounds of the buffer, so that the receives stay in step, that touch every QP. */
static size_t warm_up_count(void)
{
	size_t rounds = 4 + 64 / depth, enough = 1 + WARM_UP_BYTES / (size * depth);

	return depth * ((rounds < enough ? rounds : enough) + qps / depth * (qps > 1));
}

int main(int argc, char **argv)
{
	struct addrinfo hints = { .ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM };
	void (*run)(size_t count) = run_rdma;
	double start, stop;
	size_t count;

	if (argc != 7 && argc != 8)
		refuse();
	if (!strcmp(argv[1], "write"))
		opcode = IBV_WR_RDMA_WRITE;
	else if (!strcmp(argv[1], "read"))
		opcode = IBV_WR_RDMA_READ;
	else if (!strcmp(argv[1], "send") && argc == 7)
		opcode = IBV_WR_SEND;
	else if (!strcmp(argv[1], "tcp") && argc == 7)
		run = run_tcp;
	else
		refuse();
	size = number("SIZE", argv[4], 1, MAX_SIZE);
	depth = number("DEPTH", argv[5], 1, MAX_DEPTH);
	count = number("COUNT", argv[6], depth, UINT32_MAX);
	if (argc == 8)
		qps = number("QPS", argv[7], 1, MAX_QPS);

	MUST((client_ns = open("/proc/self/ns/net", O_RDONLY)) >= 0);
	MUST((server_ns = open(argv[2], O_RDONLY)) >= 0);
	if (getaddrinfo(argv[3], "7471", &hints, &address))
		refuse();
	MUST(!(errno = posix_memalign((void **)&client.buffer, 4096, size * depth)));
	MUST(!(errno = posix_memalign((void **)&server.buffer, 4096, size * depth)));
	fill(1);
	if (run == run_tcp)
		connect_tcp();
	else
		connect_rdma();
	run(warm_up_count());

	fill(2);
	start = now();
	run(count);
	stop = now();
	if (memcmp(client.buffer, server.buffer, size * depth)) {
		fputs("the buffers differ\n", stderr);
		return 1;
	}
	printf("%.0f %.6f,%.6f\n", (stop - start) / count, start / 1e9, stop / 1e9);
	return 0;
}
