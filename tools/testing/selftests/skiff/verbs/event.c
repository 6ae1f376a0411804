// SPDX-License-Identifier: GPL-2.0
/* Asynchronous events of connections and ports. Those of CQs, SRQs and errors are with them. */
#include <net/if.h>
#include <sys/ioctl.h>

#include "harness/harness.h"

TEST_CASE(event, first_packet_in_rtr, 0)
{
	static const enum ibv_qp_type types[] = { IBV_QPT_RC, IBV_QPT_UC };

	array_for_each(type, types) {
		struct qp *qp = pair_new(&(struct qp_opts){ .type = *type });

		for (int round = 0; round < 2; round++) {
			trying("%s, round %d", qp_type_name(*type), round);
			qp_bring_up(qp, IBV_QPS_RTS);
			qp_bring_up(qp->peer, IBV_QPS_RTR);
			expect_no_event(end_b);
			qp_exercise(qp);
			expect_event(end_b, IBV_EVENT_COMM_EST, qp->peer->ibv);
			expect_no_event(end_b);
			qp_move(qp, IBV_QPS_RESET);
			qp_move(qp->peer, IBV_QPS_RESET);
		}
	}
}

TEST_CASE(event, unread_event_goes_with_its_qp, LOCAL)
{
	struct qp *qp = pair_open(NULL);
	struct op op = op_fresh(qp, IBV_WR_RDMA_WRITE, 8);

	op.rkey ^= 1;
	op_run_failing(qp, &op, IBV_WC_REM_ACCESS_ERR);
	wait_readable(end_b->ctx->async_fd);
	qp_destroy(qp->peer);
	expect_no_event(end_b);
}

/* Returns a socket for configuring the end's NIC, whose name it puts in @request. */
static int nic_socket(struct end *end, struct ifreq *request)
{
	int fd;

	if (!end_is_roce(end) || !end_is_ipv4(end))
		skip("only an IPv4 address stays with a NIC that goes down");
	end_enter(end);
	must(if_indextoname(end->gid.ndev_ifindex, request->ifr_name));
	fd = socket(AF_INET, SOCK_DGRAM, 0);
	check(fd >= 0);
	return fd;
}

static void set_up(int fd, struct ifreq *request, bool up)
{
	check_ok(ioctl(fd, SIOCGIFFLAGS, request));
	request->ifr_flags = up ? request->ifr_flags | IFF_UP : request->ifr_flags & ~IFF_UP;
	check_ok(ioctl(fd, SIOCSIFFLAGS, request));
}

/* IPv6 addresses come and go with the NIC, so changes of the GID table may intervene. */
static void expect_port_event(struct end *end, enum ibv_event_type type)
{
	struct ibv_async_event event;

	do {
		event = next_event(end);
	} while (event.event_type != type && event.event_type == IBV_EVENT_GID_CHANGE);
	check_eq(event.event_type, type);
	check_eq(event.element.port_num, PORT);
	check_ok(ibv_query_port(end->ctx, PORT, &end->port));
}

/* A connection outlasts a short outage, and finishes what was posted during it. */
TEST_CASE(event, port_down_and_up, DISRUPTIVE)
{
	struct qp *qp = pair_new(NULL);
	struct op op = op_fresh(qp, IBV_WR_SEND, 20000);
	struct ifreq request;
	int fd = nic_socket(end_b, &request);

	/* 4 s for each of the 7 retries. */
	qp->attr.timeout = 20;
	qp_connect(qp, qp->peer);
	qp_exercise(qp);

	set_up(fd, &request, false);
	expect_port_event(end_b, IBV_EVENT_PORT_ERR);
	check_eq(end_b->port.state, IBV_PORT_DOWN);
	op_post(qp, &op);

	set_up(fd, &request, true);
	expect_port_event(end_b, IBV_EVENT_PORT_ACTIVE);
	check_eq(end_b->port.state, IBV_PORT_ACTIVE);
	op_finish(qp, &op);
}

TEST_CASE(event, new_address, DISRUPTIVE)
{
	struct sockaddr_in address = { .sin_family = AF_INET };
	struct ifreq request;
	int fd = nic_socket(end_b, &request);

	/* A label makes it a further address, from the range set aside for tests. */
	check(strlen(request.ifr_name) + 2 < IFNAMSIZ);
	strcat(request.ifr_name, ":1");
	inet_pton(AF_INET, "198.19.255.1", &address.sin_addr);
	memcpy(&request.ifr_addr, &address, sizeof(address));
	check_ok(ioctl(fd, SIOCSIFADDR, &request));
	expect_port_event(end_b, IBV_EVENT_GID_CHANGE);
	set_up(fd, &request, false);
}
