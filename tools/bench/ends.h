/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Both ends of a connection in one process: the client in the caller's network
 * namespace, and the server in another. Each has a buffer of "depth" slots of
 * "size" bytes. Any failure ends the program.
 */
#ifndef ENDS_H
#define ENDS_H

#include <rdma/rdma_cma.h>

#define MAX_QPS		16384
#define POLL_BATCH	64
#define SECOND		1000000000

#define MUST(ok) do { if (!(ok)) die(#ok); } while (0)

struct end {
	struct rdma_event_channel *channel;
	struct ibv_qp *qp[MAX_QPS];
	struct ibv_cq *cq;
	struct ibv_mr *mr;
	char *buffer;
	int fd;
};

extern struct end client, server;
extern size_t size, depth;

_Noreturn void die(const char *what);
/* In nanoseconds. */
uint64_t now(void);
size_t parse_number(const char *name, const char *text, size_t min, size_t max);

void open_ends(char **arguments);
void connect_rdma(size_t qps, size_t receives);
void connect_tcp(void);
void start_tls(void);

void post_send(struct ibv_qp *qp, enum ibv_wr_opcode opcode, size_t n, size_t length);
int reap(struct end *end, struct ibv_wc wc[POLL_BATCH]);

#endif
