// SPDX-License-Identifier: GPL-2.0
/* Connections that rdma_cm makes, which also take the kernel's GSI QP over the wire. */
#include <rdma/rdma_cma.h>

#include "harness/harness.h"

#define RESOLVE_MS		(patience_s * 1000)
#define PRIVATE_LEN		56
#define REJECT_NO_LISTENER	8
#define REJECT_BY_CONSUMER	28

/* What outlasts the acknowledgment of an event. */
struct cm_event {
	struct rdma_cm_id *id;
	int status;
	struct rdma_ud_param ud;
	uint8_t private_data[PRIVATE_LEN];
};

static struct cm_event expect_cm(struct rdma_cm_id *id, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;
	struct cm_event copy;

	wait_readable(id->channel->fd);
	check_ok(rdma_get_cm_event(id->channel, &event));
	if (event->event != type)
		fail("got %s with status %d, expected %s", rdma_event_str(event->event),
		     event->status, rdma_event_str(type));
	copy = (struct cm_event){ event->id, event->status, event->param.ud };
	if (event->param.conn.private_data_len >= PRIVATE_LEN)
		memcpy(copy.private_data, event->param.conn.private_data, PRIVATE_LEN);
	check_ok(rdma_ack_cm_event(event));
	return copy;
}

static struct rdma_cm_id *id_new(struct end *end, enum rdma_port_space space)
{
	struct rdma_cm_id *id;

	if (!end_is_roce(end))
		skip("on InfiniBand a GID is not an IP address");
	end_enter(end);
	check_ok(rdma_create_id(must(rdma_create_event_channel()), &id, NULL, space));
	return id;
}

static struct rdma_cm_id *bound_id(struct end *end, enum rdma_port_space space)
{
	struct sockaddr_storage address = end_address(end);
	struct rdma_cm_id *id = id_new(end, space);

	check_ok(rdma_bind_addr(id, (struct sockaddr *)&address));
	return id;
}

static struct rdma_cm_id *listen_at_b(enum rdma_port_space space)
{
	struct rdma_cm_id *id = bound_id(end_b, space);

	check_ok(rdma_listen(id, 8));
	return id;
}

static struct rdma_cm_id *route_to(struct rdma_cm_id *server)
{
	struct sockaddr_storage from = end_address(end_a), to = server->route.addr.src_storage;
	struct rdma_cm_id *id = id_new(end_a, server->ps);

	if (to.ss_family == AF_INET6)
		((struct sockaddr_in6 *)&to)->sin6_scope_id =
			((struct sockaddr_in6 *)&from)->sin6_scope_id;
	check_ok(rdma_resolve_addr(id, (struct sockaddr *)&from, (struct sockaddr *)&to,
				   RESOLVE_MS));
	expect_cm(id, RDMA_CM_EVENT_ADDR_RESOLVED);
	check_ok(rdma_resolve_route(id, RESOLVE_MS));
	expect_cm(id, RDMA_CM_EVENT_ROUTE_RESOLVED);
	return id;
}

/* librdmacm has a context of its own, so the QP gets a copy of the end that uses it. */
static struct qp *qp_for(struct rdma_cm_id *id, const struct end *model)
{
	struct ibv_qp_init_attr init = { .qp_type = id->qp_type, .cap = { 16, 16, 4, 4 } };
	struct end *end = must(malloc(sizeof(*end)));
	struct qp *qp;

	*end = *model;
	end->ctx = id->verbs;
	end->pd = must(ibv_alloc_pd(end->ctx));
	init.send_cq = cq_new(end, 32);
	init.recv_cq = cq_new(end, 32);
	check_ok(rdma_create_qp(id, end->pd, &init));
	qp = qp_adopt(end, id->qp);
	qp->attr.qkey = RDMA_UDP_QKEY;
	return qp;
}

static struct rdma_conn_param params(uint8_t *private_data)
{
	rnd_fill(private_data, PRIVATE_LEN);
	return (struct rdma_conn_param){
		.private_data = private_data,
		.private_data_len = PRIVATE_LEN,
		.responder_resources = 4,
		.initiator_depth = 4,
		.retry_count = 7,
		.rnr_retry_count = RETRY_FOREVER,
	};
}

struct connection {
	struct rdma_cm_id *client, *server;
	struct qp *qp;
	struct cm_event established;
};

static struct connection request(struct rdma_cm_id *listener)
{
	struct connection conn = { .client = route_to(listener) };
	uint8_t hello[PRIVATE_LEN];
	struct rdma_conn_param param = params(hello);
	struct cm_event event;

	conn.qp = qp_for(conn.client, end_a);
	check_ok(rdma_connect(conn.client, &param));
	event = expect_cm(listener, RDMA_CM_EVENT_CONNECT_REQUEST);
	check(!memcmp(event.private_data, hello, PRIVATE_LEN));
	conn.server = event.id;
	return conn;
}

static struct connection establish(struct rdma_cm_id *listener)
{
	struct connection conn = request(listener);
	uint8_t welcome[PRIVATE_LEN];
	struct rdma_conn_param param = params(welcome);

	conn.qp->peer = qp_for(conn.server, end_b);
	conn.qp->peer->peer = conn.qp;
	param.qp_num = conn.server->qp->qp_num;
	check_ok(rdma_accept(conn.server, &param));
	conn.established = expect_cm(conn.client, RDMA_CM_EVENT_ESTABLISHED);
	check(!memcmp(conn.established.private_data, welcome, PRIVATE_LEN));
	if (listener->ps == RDMA_PS_TCP)
		expect_cm(conn.server, RDMA_CM_EVENT_ESTABLISHED);
	return conn;
}

TEST_CASE(cm, connect_and_disconnect, BASIC)
{
	struct rdma_cm_id *listener = listen_at_b(RDMA_PS_TCP);

	for (int round = 0; round < 4; round++) {
		struct connection conn = establish(listener);
		struct rdma_cm_id *first = round % 2 ? conn.client : conn.server;
		struct rdma_cm_id *second = round % 2 ? conn.server : conn.client;
		struct op pending = op_empty();

		qp_exercise(conn.qp);
		qp_exercise(conn.qp->peer);
		op_post_recv(conn.qp, &pending);

		check_ok(rdma_disconnect(first));
		expect_cm(second, RDMA_CM_EVENT_DISCONNECTED);
		check_ok(rdma_disconnect(second));
		expect_cm(first, RDMA_CM_EVENT_DISCONNECTED);
		expect_wc(conn.server->qp->recv_cq, pending.id, IBV_WC_WR_FLUSH_ERR);
		rdma_destroy_qp(first);
		rdma_destroy_qp(second);
		check_ok(rdma_destroy_id(first));
		check_ok(rdma_destroy_id(second));
	}
}

TEST_CASE(cm, reject, BASIC)
{
	struct connection conn = request(listen_at_b(RDMA_PS_TCP));
	uint8_t reason[PRIVATE_LEN];
	struct cm_event event;

	rnd_fill(reason, sizeof(reason));
	check_ok(rdma_reject(conn.server, reason, sizeof(reason)));
	event = expect_cm(conn.client, RDMA_CM_EVENT_REJECTED);
	check_eq(event.status, REJECT_BY_CONSUMER);
	check(!memcmp(event.private_data, reason, sizeof(reason)));
}

TEST_CASE(cm, nobody_listens, BASIC)
{
	struct rdma_cm_id *client = route_to(bound_id(end_b, RDMA_PS_TCP));

	qp_for(client, end_a);
	check_ok(rdma_connect(client, NULL));
	check_eq(expect_cm(client, RDMA_CM_EVENT_REJECTED).status, REJECT_NO_LISTENER);
}

TEST_CASE(cm, datagram_service, BASIC)
{
	struct connection conn = establish(listen_at_b(RDMA_PS_UDP));
	struct rdma_ud_param *service = &conn.established.ud;
	struct qp *qp = conn.qp;

	check_eq(service->qp_num, qp->peer->ibv->qp_num);
	check_eq(service->qkey, RDMA_UDP_QKEY);
	qp->attr.ah_attr = service->ah_attr;
	qp->attr.dest_qp_num = service->qp_num;
	qp->ah = must(ibv_create_ah(qp->ibv->pd, &service->ah_attr));
	qp_exercise(qp);
}

static struct qp *join(struct end *end)
{
	struct sockaddr_storage address = end_address(end);
	struct rdma_cm_id *id = bound_id(end, RDMA_PS_UDP);
	struct qp *qp = qp_for(id, end);
	struct rdma_ud_param group;

	if (!end->dev.orig_attr.max_mcast_grp)
		skip("the device has no multicast groups");
	if (!end_is_ipv4(end))
		skip("the kernel's rdma_cm joins no IPv6 group on RoCEv2");
	inet_pton(AF_INET, "239.77.1.1", &((struct sockaddr_in *)&address)->sin_addr);
	check_ok(rdma_join_multicast(id, (struct sockaddr *)&address, NULL));
	group = expect_cm(id, RDMA_CM_EVENT_MULTICAST_JOIN).ud;
	qp->attr.ah_attr = group.ah_attr;
	qp->attr.dest_qp_num = group.qp_num;
	qp->attr.qkey = group.qkey;
	qp->ah = must(ibv_create_ah(qp->ibv->pd, &group.ah_attr));
	return qp;
}

TEST_CASE(cm, multicast, 0)
{
	struct qp *qp = join(end_a);

	qp->peer = join(end_b);
	qp_exercise(qp);
}
