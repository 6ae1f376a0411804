// SPDX-License-Identifier: GPL-2.0

#include <linux/module.h>
#include <rdma/ib_cache.h>

#include "connection.h"

#define QUEUE_DEPTH	128
#define PATIENCE	(120 * HZ)

enum { CLIENT, SERVER, ENDS };

static char *names[ENDS];
module_param_array_named(devices, names, charp, NULL, 0);
MODULE_PARM_DESC(devices, "the client's RoCE device and the server's");

static int gid_indices[ENDS];
module_param_array_named(gids, gid_indices, int, NULL, 0);
MODULE_PARM_DESC(gids, "the GID index of each");

static struct ib_device *devices[ENDS];

/* The reference makes a device's removal wait for the suite. */
static int device_added(struct ib_device *device)
{
	for (int i = 0; i < ENDS; i++) {
		if (names[i] && !strcmp(names[i], dev_name(&device->dev)) &&
		    ib_uses_virt_dma(device) && ib_device_try_get(device))
			devices[i] = device;
	}
	return 0;
}

static struct ib_client finder = {
	.name = KBUILD_MODNAME,
	.add = device_added,
};

int devices_find(struct kunit_suite *suite)
{
	int err = ib_register_client(&finder);

	if (err)
		return err;
	ib_unregister_client(&finder);
	if (devices[CLIENT] && devices[SERVER])
		return 0;
	devices_release(suite);
	return -ENODEV;
}

void devices_release(struct kunit_suite *suite)
{
	for (int i = 0; i < ENDS; i++) {
		if (devices[i])
			ib_device_put(devices[i]);
		devices[i] = NULL;
	}
}

struct ib_device *client_device(void)
{
	return devices[CLIENT];
}

static void completion_arrived(struct ib_cq *cq, void *context)
{
	struct end *end = context;

	wake_up(&end->wait);
}

static struct ib_cq *create_cq(struct end *end)
{
	struct ib_cq_init_attr attr = { .cqe = QUEUE_DEPTH };
	struct ib_cq *cq = ib_create_cq(end->device, completion_arrived, NULL, end, &attr);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(end->test, cq);
	return cq;
}

static void create_queues(struct end *end)
{
	struct ib_qp_init_attr init = {
		.cap = { QUEUE_DEPTH, QUEUE_DEPTH, 1, 1 },
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
	};
	struct ib_qp *qp;

	end->send_cq = create_cq(end);
	end->recv_cq = create_cq(end);
	init.send_cq = end->send_cq;
	init.recv_cq = end->recv_cq;
	qp = ib_create_qp(end->pd, &init);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(end->test, qp);
	end->qp = qp;
}

static void destroy_queues(struct end *end)
{
	if (end->qp)
		KUNIT_EXPECT_EQ(end->test, ib_destroy_qp(end->qp), 0);
	if (end->send_cq)
		ib_destroy_cq(end->send_cq);
	if (end->recv_cq)
		ib_destroy_cq(end->recv_cq);
	end->qp = NULL;
	end->send_cq = NULL;
	end->recv_cq = NULL;
}

static void move_qp(struct end *end, struct ib_qp_attr *attr, enum ib_qp_state state, int mask)
{
	attr->qp_state = state;
	KUNIT_ASSERT_EQ(end->test, ib_modify_qp(end->qp, attr, IB_QP_STATE | mask), 0);
}

static void connect_qp(struct end *end, struct end *peer)
{
	struct ib_qp_attr attr = {
		.port_num = 1,
		.qp_access_flags = IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE |
				   IB_ACCESS_REMOTE_ATOMIC,
		.path_mtu = IB_MTU_1024,
		.dest_qp_num = peer->qp->qp_num,
		.max_rd_atomic = 4,
		.max_dest_rd_atomic = 4,
		.min_rnr_timer = IB_RNR_TIMER_000_64,
		.timeout = 19,
		.retry_cnt = 7,
		.ah_attr.type = RDMA_AH_ATTR_TYPE_ROCE,
	};
	union ib_gid gid;

	KUNIT_ASSERT_EQ(end->test, rdma_query_gid(peer->device, 1, peer->gid_index, &gid), 0);
	rdma_ah_set_port_num(&attr.ah_attr, 1);
	rdma_ah_set_grh(&attr.ah_attr, &gid, 0, end->gid_index, 64, 0);

	move_qp(end, &attr, IB_QPS_INIT, IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_ACCESS_FLAGS);
	move_qp(end, &attr, IB_QPS_RTR, IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN |
		IB_QP_RQ_PSN | IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER);
	move_qp(end, &attr, IB_QPS_RTS, IB_QP_SQ_PSN | IB_QP_TIMEOUT | IB_QP_RETRY_CNT |
		IB_QP_RNR_RETRY | IB_QP_MAX_QP_RD_ATOMIC);
}

/* New queues in the same PDs, as after a lost connection. */
void connection_renew(struct connection *conn)
{
	destroy_queues(&conn->client);
	destroy_queues(&conn->server);
	create_queues(&conn->client);
	create_queues(&conn->server);
	connect_qp(&conn->client, &conn->server);
	connect_qp(&conn->server, &conn->client);
}

static void end_close(void *context)
{
	struct end *end = context;

	destroy_queues(end);
	ib_dealloc_pd(end->pd);
}

static void end_open(struct kunit *test, struct end *end, int which, unsigned int pd_flags)
{
	end->test = test;
	end->device = devices[which];
	end->gid_index = gid_indices[which];
	init_waitqueue_head(&end->wait);
	end->pd = ib_alloc_pd(end->device, pd_flags);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, end->pd);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, end_close, end), 0);
}

void connection_open(struct kunit *test, struct connection *conn, unsigned int client_pd_flags)
{
	end_open(test, &conn->client, CLIENT, client_pd_flags);
	end_open(test, &conn->server, SERVER, 0);
	connection_renew(conn);
}

void end_break(struct end *end)
{
	struct ib_qp_attr attr = {};

	move_qp(end, &attr, IB_QPS_ERR, 0);
}

void end_post(struct end *end, const struct ib_send_wr *wr)
{
	KUNIT_ASSERT_EQ(end->test, ib_post_send(end->qp, wr, NULL), 0);
}

void end_post_receive(struct end *end, void *buffer, u32 length)
{
	struct ib_sge sge = end_sge(end, buffer, length);
	struct ib_recv_wr wr = { .sg_list = &sge, .num_sge = 1 };

	KUNIT_ASSERT_EQ(end->test, ib_post_recv(end->qp, &wr, NULL), 0);
}

static bool poll_one(struct ib_cq *cq, struct ib_wc *wc)
{
	if (ib_poll_cq(cq, 1, wc) == 1)
		return true;
	ib_req_notify_cq(cq, IB_CQ_NEXT_COMP);
	return ib_poll_cq(cq, 1, wc) == 1;
}

struct ib_wc end_wait(struct end *end, struct ib_cq *cq)
{
	struct ib_wc wc;
	long left = wait_event_idle_timeout(end->wait, poll_one(cq, &wc), PATIENCE);

	KUNIT_ASSERT_GT_MSG(end->test, left, 0, "no completion");
	return wc;
}

/* The status is that of an earlier, unsignalled request if that one failed. */
enum ib_wc_status end_run(struct end *end, struct ib_send_wr *wr)
{
	wr->send_flags |= IB_SEND_SIGNALED;
	end_post(end, wr);
	return end_wait(end, end->send_cq).status;
}

enum ib_wc_status end_rdma(struct end *end, enum ib_wr_opcode opcode, struct ib_sge local,
			   u64 remote, u32 rkey)
{
	struct ib_rdma_wr wr = {
		.wr = { .opcode = opcode, .sg_list = &local, .num_sge = 1 },
		.remote_addr = remote,
		.rkey = rkey,
	};

	return end_run(end, &wr.wr);
}

enum ib_wc_status end_send(struct end *end, struct ib_sge local, u32 invalidate_rkey)
{
	struct ib_send_wr wr = {
		.opcode = invalidate_rkey ? IB_WR_SEND_WITH_INV : IB_WR_SEND,
		.sg_list = &local,
		.num_sge = 1,
		.ex.invalidate_rkey = invalidate_rkey,
	};

	return end_run(end, &wr);
}

enum ib_wc_status end_invalidate(struct end *end, u32 key)
{
	struct ib_send_wr wr = { .opcode = IB_WR_LOCAL_INV, .ex.invalidate_rkey = key };

	return end_run(end, &wr);
}

MODULE_DESCRIPTION("Registers and moves memory over skiff as an RPC transport does");
MODULE_LICENSE("GPL");
