// SPDX-License-Identifier: GPL-2.0
/* rdma_cm connections come and go without end. */
#include <rdma/rdma_cma.h>

#include "script.h"

#define RESOLVE_MS (PATIENCE_S * 1000)

static struct rdma_cm_id *expect(struct rdma_event_channel *channel, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;

	wait_readable(channel->fd);
	check_ok(rdma_get_cm_event(channel, &event));
	if (event->event != type)
		fail("got %s (%d), expected %s", rdma_event_str(event->event), event->status,
		     rdma_event_str(type));
	id = event->id;
	rdma_ack_cm_event(event);
	return id;
}

/* rdma_cm opens the devices by itself, so each side has a PD and a buffer there. */
struct side {
	struct rdma_event_channel *channel;
	struct ibv_pd *pd;
	struct ibv_cq *cq;
	struct buf *buf;
};

static void add_qp(struct side *side, struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr init = { .qp_type = IBV_QPT_RC, .cap = { 2, 2, 1, 1 } };

	if (!side->pd) {
		side->pd = must(ibv_alloc_pd(id->verbs));
		side->cq = must(ibv_create_cq(id->verbs, 4, NULL, NULL, 0));
		side->buf = buf_new_access(side->pd, 100, ACCESS_ALL);
	}
	init.send_cq = side->cq;
	init.recv_cq = side->cq;
	check_ok(rdma_create_qp(id, side->pd, &init));
}

static void one_connection(struct side *client, struct side *server, struct sockaddr *address)
{
	struct rdma_cm_id *ids[2];
	struct qp qp = {}, peer = {};
	struct op op;

	check_ok(rdma_create_id(client->channel, &ids[0], NULL, RDMA_PS_TCP));
	check_ok(rdma_resolve_addr(ids[0], NULL, address, RESOLVE_MS));
	expect(client->channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	check_ok(rdma_resolve_route(ids[0], RESOLVE_MS));
	expect(client->channel, RDMA_CM_EVENT_ROUTE_RESOLVED);
	add_qp(client, ids[0]);
	check_ok(rdma_connect(ids[0], NULL));
	ids[1] = expect(server->channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	add_qp(server, ids[1]);
	check_ok(rdma_accept(ids[1], NULL));
	expect(client->channel, RDMA_CM_EVENT_ESTABLISHED);
	expect(server->channel, RDMA_CM_EVENT_ESTABLISHED);

	qp = (struct qp){ .ibv = ids[0]->qp, .peer = &peer };
	peer.ibv = ids[1]->qp;
	buf_randomize(client->buf, 0, client->buf->len);
	op = op_make(IBV_WR_SEND, client->buf, 0, server->buf, 0, client->buf->len);
	op_run(&qp, &op);

	check_ok(rdma_disconnect(ids[0]));
	expect(server->channel, RDMA_CM_EVENT_DISCONNECTED);
	check_ok(rdma_disconnect(ids[1]));
	expect(client->channel, RDMA_CM_EVENT_DISCONNECTED);
	array_for_each(id, ids) {
		rdma_destroy_qp(*id);
		check_ok(rdma_destroy_id(*id));
	}
}

static void connections(int rounds)
{
	struct sockaddr_storage address = end_address(end_b);
	struct side client = {}, server = {};
	struct rdma_cm_id *listener;

	end_enter(end_b);
	server.channel = must(rdma_create_event_channel());
	check_ok(rdma_create_id(server.channel, &listener, NULL, RDMA_PS_TCP));
	check_ok(rdma_bind_addr(listener, (struct sockaddr *)&address));
	check_ok(rdma_listen(listener, 1));
	end_enter(end_a);
	client.channel = must(rdma_create_event_channel());
	for (int round = 0; round < rounds; round++) {
		trying("connection %d", round);
		one_connection(&client, &server, rdma_get_local_addr(listener));
	}
}

TEST_CASE(connections, hundred, 0)
{
	connections(100);
}

TEST_CASE(connections, twenty_thousand, LARGE)
{
	connections(20000);
}
