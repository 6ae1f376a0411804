// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <fcntl.h>
#include <linux/tls.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "ends.h"

#define MAX_DEPTH	4096
#define MAX_SIZE	0x40000000

struct end client, server;
size_t size, depth;

static int client_ns, server_ns;
static struct addrinfo *address;

_Noreturn void die(const char *what)
{
	perror(what);
	exit(1);
}

uint64_t now(void)
{
	struct timespec t;

	clock_gettime(CLOCK_MONOTONIC, &t);
	return (uint64_t)t.tv_sec * SECOND + t.tv_nsec;
}

size_t parse_number(const char *name, const char *text, size_t min, size_t max)
{
	char *rest;
	size_t value = strtoul(text, &rest, 10);

	if (*rest || value < min || value > max) {
		fprintf(stderr, "%s must be from %zu to %zu\n", name, min, max);
		exit(2);
	}
	return value;
}

/* The arguments are NETNS ADDRESS SIZE DEPTH. */
void open_ends(char **arguments)
{
	struct addrinfo hints = { .ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM };

	size = parse_number("SIZE", arguments[2], 1, MAX_SIZE);
	depth = parse_number("DEPTH", arguments[3], 1, MAX_DEPTH);
	if (getaddrinfo(arguments[1], "7471", &hints, &address)) {
		fprintf(stderr, "%s is no IP address\n", arguments[1]);
		exit(2);
	}
	MUST((client_ns = open("/proc/self/ns/net", O_RDONLY)) >= 0);
	server_ns = open(arguments[0], O_RDONLY);
	if (server_ns < 0)
		die(arguments[0]);
	MUST(!(errno = posix_memalign((void **)&client.buffer, 4096, size * depth)));
	MUST(!(errno = posix_memalign((void **)&server.buffer, 4096, size * depth)));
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

void post_send(struct ibv_qp *qp, enum ibv_wr_opcode opcode, size_t n, size_t length)
{
	struct ibv_sge sge = slot(&client, n);
	struct ibv_send_wr *bad, wr = {
		.sg_list = &sge, .num_sge = 1, .opcode = opcode, .send_flags = IBV_SEND_SIGNALED,
		.wr.rdma = { slot(&server, n).addr, server.mr->rkey },
	};

	sge.length = length;
	MUST(!(errno = ibv_post_send(qp, &wr, &bad)));
}

static void connect_qp(size_t index, size_t receives)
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
	for (size_t n = 0; n < receives; n++)
		post_receive(n);
	MUST(!setns(server_ns, CLONE_NEWNET));
	MUST(!rdma_accept(id, &param));
	MUST(!setns(client_ns, CLONE_NEWNET));
	expect(&client, RDMA_CM_EVENT_ESTABLISHED);
	expect(&server, RDMA_CM_EVENT_ESTABLISHED);
}

void connect_rdma(size_t qps, size_t receives)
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
		connect_qp(i, receives);
}

/* The server posts each receive again. */
int reap(struct end *end, struct ibv_wc wc[POLL_BATCH])
{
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

void connect_tcp(void)
{
	int listener, one = 1;

	MUST(!setns(server_ns, CLONE_NEWNET));
	MUST((listener = socket(address->ai_family, SOCK_STREAM, 0)) >= 0);
	setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &one, sizeof(one));
	MUST(!bind(listener, address->ai_addr, address->ai_addrlen) && !listen(listener, 1));
	MUST(!setns(client_ns, CLONE_NEWNET));
	MUST((client.fd = socket(address->ai_family, SOCK_STREAM, 0)) >= 0);
	MUST(!connect(client.fd, address->ai_addr, address->ai_addrlen));
	MUST((server.fd = accept(listener, NULL, NULL)) >= 0);
	setsockopt(client.fd, IPPROTO_TCP, TCP_NODELAY, &one, sizeof(one));
}

/* The cipher that tlshd agrees on. A key of zeros costs what any other does. */
void start_tls(void)
{
	struct tls12_crypto_info_aes_gcm_256 key = {
		.info = { TLS_1_3_VERSION, TLS_CIPHER_AES_GCM_256 },
	};

	MUST(!setsockopt(client.fd, IPPROTO_TCP, TCP_ULP, "tls", sizeof("tls")));
	MUST(!setsockopt(server.fd, IPPROTO_TCP, TCP_ULP, "tls", sizeof("tls")));
	MUST(!setsockopt(client.fd, SOL_TLS, TLS_TX, &key, sizeof(key)));
	MUST(!setsockopt(server.fd, SOL_TLS, TLS_RX, &key, sizeof(key)));
}
