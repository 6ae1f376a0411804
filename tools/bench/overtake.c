// SPDX-License-Identifier: GPL-2.0
/*
 * How long a small message takes, whatever else the CPU is doing.
 *
 * A real-time process sends COUNT WRITEs of SIZE bytes, each at a moment fixed in
 * advance. This prints the nanoseconds from that moment to the completion: the
 * mean, and the most. They include the wait for a driver to give up the CPU.
 */
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "ends.h"

/* A prime, so that the moments fall anywhere in another program's cycle. */
#define PAUSE_NS	1000003
#define NAP_US		10

static uint64_t send_at(uint64_t moment)
{
	struct timespec t = { .tv_sec = moment / SECOND, .tv_nsec = moment % SECOND };
	struct ibv_wc wc[POLL_BATCH];

	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &t, NULL);
	post_send(client.qp[0], IBV_WR_RDMA_WRITE, 0, size);
	while (!reap(&client, wc))
		usleep(NAP_US);
	return now() - moment;
}

int main(int argc, char **argv)
{
	uint64_t total = 0, most = 0;
	size_t count;

	if (argc != 6) {
		fputs("usage: overtake NETNS ADDRESS SIZE DEPTH COUNT\n", stderr);
		return 2;
	}
	count = parse_number("COUNT", argv[5], 1, UINT32_MAX);
	open_ends(argv + 1);
	connect_rdma(1, 0);
	MUST(!sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 }));
	send_at(now());
	for (size_t i = 0; i < count; i++) {
		uint64_t took = send_at(now() + PAUSE_NS + i * i);

		total += took;
		if (took > most)
			most = took;
	}
	printf("%.0f %.0f\n", (double)total / count, (double)most);
	return 0;
}
