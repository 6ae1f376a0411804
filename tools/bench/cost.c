// SPDX-License-Identifier: GPL-2.0
/*
 * What one operation costs, sender and receiver together.
 *
 * One process drives both ends: the client in the caller's network namespace,
 * the server at ADDRESS in NETNS (a path such as /run/netns/b). It keeps DEPTH
 * operations of SIZE bytes in flight, taking QPS queue pairs in turn for BURST
 * operations each, and checks every buffer at the end. It prints nanoseconds per
 * operation, then when the measurement began and ended, as "perf report --time"
 * takes them.
 *
 * In a one-CPU guest under "qemu -icount shift=0,sleep=off", a nanosecond is an
 * instruction.
 */
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ends.h"

#define WARM_UP_BYTES	(16 << 20)

static enum ibv_wr_opcode opcode;
static size_t qps = 1, burst = 1;

static _Noreturn void refuse(void)
{
	fputs("usage: cost write|read|send|tcp|tls NETNS ADDRESS SIZE DEPTH COUNT\n"
	      "       cost write|read NETNS ADDRESS SIZE DEPTH COUNT QPS BURST\n", stderr);
	exit(2);
}

static void run_rdma(size_t count)
{
	size_t posted = 0, done = 0, received = opcode == IBV_WR_SEND ? 0 : count;
	struct ibv_wc wc[POLL_BATCH];

	while (done < count || received < count) {
		size_t before = done + received;

		for (; posted < count && posted - done < depth; posted++)
			post_send(client.qp[posted / burst % qps], opcode, posted, size);
		if (received < count)
			received += reap(&server, wc);
		done += reap(&client, wc);
		if (done + received == before)
			sched_yield();
	}
}

/* One send() and one recv() a message, at most DEPTH messages unread. */
static void run_tcp(size_t count)
{
	size_t total = count * size, window = depth * size, sent = 0, got = 0;

	while (got < total) {
		size_t before = got;
		ssize_t n;

		while (sent < total && sent - got < window &&
		       (n = send(client.fd, client.buffer + sent % window, size - sent % size,
				 MSG_DONTWAIT)) > 0)
			sent += n;
		while (got < sent &&
		       (n = recv(server.fd, server.buffer + got % window, size - got % size,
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

	return depth * ((rounds < enough ? rounds : enough) + qps * burst / depth * (qps > 1));
}

int main(int argc, char **argv)
{
	void (*run)(size_t count) = run_rdma;
	uint64_t start, stop;
	size_t count;

	if (argc != 7 && argc != 9)
		refuse();
	if (!strcmp(argv[1], "write"))
		opcode = IBV_WR_RDMA_WRITE;
	else if (!strcmp(argv[1], "read"))
		opcode = IBV_WR_RDMA_READ;
	else if (!strcmp(argv[1], "send") && argc == 7)
		opcode = IBV_WR_SEND;
	else if ((!strcmp(argv[1], "tcp") || !strcmp(argv[1], "tls")) && argc == 7)
		run = run_tcp;
	else
		refuse();
	open_ends(argv + 2);
	count = parse_number("COUNT", argv[6], depth, UINT32_MAX);
	if (argc == 9) {
		qps = parse_number("QPS", argv[7], 1, MAX_QPS);
		burst = parse_number("BURST", argv[8], 1, depth);
	}

	fill(1);
	if (run == run_tcp)
		connect_tcp();
	else
		connect_rdma(qps, opcode == IBV_WR_SEND ? 2 * depth : 0);
	if (!strcmp(argv[1], "tls"))
		start_tls();
	run(warm_up_count());

	fill(2);
	start = now();
	run(count);
	stop = now();
	if (memcmp(client.buffer, server.buffer, size * depth)) {
		fputs("the buffers differ\n", stderr);
		return 1;
	}
	printf("%.0f %.6f,%.6f\n", (double)(stop - start) / count, start / 1e9, stop / 1e9);
	return 0;
}
