/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An RC connection between the two devices that the module's parameters name.
 * Whatever cannot be set up ends the test case, which releases the rest.
 */
#ifndef CONSUMER_CONNECTION_H
#define CONSUMER_CONNECTION_H

#include <kunit/test.h>
#include <rdma/ib_verbs.h>

struct end {
	struct kunit *test;
	struct ib_device *device;
	int gid_index;
	struct ib_pd *pd;
	struct ib_cq *send_cq, *recv_cq;
	struct ib_qp *qp;
	wait_queue_head_t wait;
};

struct connection {
	struct end client, server;
};

int devices_find(struct kunit_suite *suite);
void devices_release(struct kunit_suite *suite);
struct ib_device *client_device(void);

void connection_open(struct kunit *test, struct connection *conn, unsigned int client_pd_flags);
void connection_renew(struct connection *conn);

void end_break(struct end *end);
void end_post(struct end *end, const struct ib_send_wr *wr);
void end_post_receive(struct end *end, void *buffer, u32 length);
struct ib_wc end_wait(struct end *end, struct ib_cq *cq);
enum ib_wc_status end_run(struct end *end, struct ib_send_wr *wr);
enum ib_wc_status end_rdma(struct end *end, enum ib_wr_opcode opcode, struct ib_sge local,
			   u64 remote, u32 rkey);
enum ib_wc_status end_send(struct end *end, struct ib_sge local, u32 invalidate_rkey);
enum ib_wc_status end_invalidate(struct end *end, u32 key);

/* The devices under test do no DMA: a buffer's bus address is its kernel address. */
static inline struct ib_sge end_sge(struct end *end, void *buffer, u32 length)
{
	return (struct ib_sge){ (uintptr_t)buffer, length, end->pd->local_dma_lkey };
}

#endif
