// SPDX-License-Identifier: GPL-2.0
/*
 * How long a busy QP holds up a small message on another.
 *
 * One QP keeps DEPTH WRITEs of SIZE bytes in flight. A second, on the same CQ,
 * sends COUNT small WRITEs one at a time. This prints how many of the large ones
 * complete between the posting of a small one and its completion: the mean, and
 * the most. Unlike a time, the order in a CQ does not depend on when this
 * process is scheduled. Last comes the mean number that were in flight at the
 * posting: if that is none, there was nothing to overtake.
 */
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <unistd.h>

#include "ends.h"

#define SMALL	64
#define NAP_US	200

static size_t posted, completed, in_flight;

/* Take what the CQ holds. If the small message is there, note its place. */
static bool drain(size_t *place)
{
	struct ibv_wc wc[POLL_BATCH];
	bool found = false;
	int count;

	while ((count = reap(&client, wc))) {
		for (int i = 0; i < count; i++) {
			if (wc[i].qp_num == client.qp[0]->qp_num) {
				completed++;
			} else {
				*place = completed;
				found = true;
			}
		}
	}
	return found;
}

static size_t send_small(void)
{
	size_t before, place;

	while (posted - completed < depth)
		post_send(client.qp[0], IBV_WR_RDMA_WRITE, posted++, size);
	usleep(NAP_US);
	drain(&place);
	before = completed;
	in_flight += posted - completed;
	post_send(client.qp[1], IBV_WR_RDMA_WRITE, 0, SMALL);
	while (!drain(&place))
		usleep(NAP_US);
	return place - before;
}

int main(int argc, char **argv)
{
	size_t count, total = 0, most = 0;

	if (argc != 6) {
		fputs("usage: overtake NETNS ADDRESS SIZE DEPTH COUNT\n", stderr);
		return 2;
	}
	parse_number("SIZE", argv[3], SMALL, UINT32_MAX);
	count = parse_number("COUNT", argv[5], 1, UINT32_MAX);
	open_ends(argv + 1);
	connect_rdma(2, 0);
	/* Or else a driver's worker would finish the bulk before this process ran again. */
	MUST(!sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ .sched_priority = 1 }));
	for (size_t i = 0; i < count; i++) {
		size_t ahead = send_small();

		total += ahead;
		if (ahead > most)
			most = ahead;
	}
	printf("%.2f %zu %.1f\n", (double)total / count, most, (double)in_flight / count);
	return 0;
}
