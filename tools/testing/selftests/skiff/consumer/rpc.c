// SPDX-License-Identifier: GPL-2.0

#include "rpc.h"

static void rpc_close(void *context)
{
	struct transport *xprt = context;

	xprt->strategy->destroy(xprt);
}

struct transport *rpc_open(struct kunit *test, u64 capabilities)
{
	struct transport *xprt = kunit_kzalloc(test, sizeof(*xprt), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, xprt);
	xprt->strategy = capabilities & IB_DEVICE_MEM_MGT_EXTENSIONS ? &fastreg_strategy :
								       &physical_strategy;
	xprt->mem = memory_create(test);
	connection_open(test, &xprt->conn, xprt->strategy->pd_flags);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, rpc_close, xprt), 0);
	xprt->strategy->open(xprt);
	return xprt;
}

/* Expose the client's scatter list, and describe it in xprt->sent. */
void rpc_map(struct transport *xprt, enum direction direction)
{
	struct memory *mem = xprt->mem;
	struct call *call = &xprt->sent;

	call->segment_count = 0;
	for (int done = 0; done < mem->pieces;)
		done += xprt->strategy->map(xprt, mem->sg + done, mem->pieces - done, direction,
					    &call->segments[call->segment_count++]);

	call->invalidate = 0;
	if (xprt->remote_invalidation && xprt->strategy->revokes)
		call->invalidate = call->segments[0].rkey;
}

enum ib_wc_status rpc_unmap(struct transport *xprt, u32 invalidated)
{
	enum ib_wc_status status = IB_WC_SUCCESS;

	for (u32 i = 0; i < xprt->sent.segment_count && !status; i++) {
		const struct segment *segment = &xprt->sent.segments[i];

		status = xprt->strategy->unmap(xprt, segment, segment->rkey == invalidated);
	}
	return status;
}

/* The server's part: read or write each segment of a call. */
enum ib_wc_status rpc_move(struct transport *xprt, const struct call *call,
			   enum direction direction)
{
	enum ib_wr_opcode opcode = direction == TO_SERVER ? IB_WR_RDMA_READ : IB_WR_RDMA_WRITE;
	enum ib_wc_status status = IB_WC_SUCCESS;
	struct end *server = &xprt->conn.server;
	u8 *data = xprt->mem->server.bytes;

	for (u32 i = 0; i < call->segment_count && !status; i++) {
		const struct segment *segment = &call->segments[i];

		status = end_rdma(server, opcode, end_sge(server, data, segment->length),
				  segment->address, segment->rkey);
		data += segment->length;
	}
	return status;
}

/* Send the call or the reply, and return the key that it invalidated, or 0. */
static u32 deliver(struct end *from, struct end *to, struct call *message, struct call *copy,
		   u32 invalidate)
{
	struct ib_wc wc;

	end_post_receive(to, copy, sizeof(*copy));
	KUNIT_ASSERT_EQ(from->test, IB_WC_SUCCESS,
			end_send(from, end_sge(from, message, sizeof(*message)), invalidate));
	wc = end_wait(to, to->recv_cq);
	KUNIT_ASSERT_EQ(to->test, wc.status, IB_WC_SUCCESS);
	KUNIT_ASSERT_EQ(to->test, wc.byte_len, sizeof(*message));
	return wc.wc_flags & IB_WC_WITH_INVALIDATE ? wc.ex.invalidate_rkey : 0;
}

void rpc_call(struct transport *xprt, enum direction direction)
{
	struct end *client = &xprt->conn.client, *server = &xprt->conn.server;
	struct kunit *test = client->test;
	u32 invalidated;

	rpc_map(xprt, direction);
	deliver(client, server, &xprt->sent, &xprt->received, 0);
	KUNIT_ASSERT_EQ(test, rpc_move(xprt, &xprt->received, direction), IB_WC_SUCCESS);
	invalidated = deliver(server, client, &xprt->received, &xprt->sent,
			      xprt->received.invalidate);
	KUNIT_ASSERT_EQ(test, invalidated, xprt->sent.invalidate);
	KUNIT_ASSERT_EQ(test, rpc_unmap(xprt, invalidated), IB_WC_SUCCESS);
}

void rpc_recover(struct transport *xprt)
{
	connection_renew(&xprt->conn);
	xprt->strategy->reset(xprt);
}
