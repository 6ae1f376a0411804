// SPDX-License-Identifier: GPL-2.0
#include <linux/nospec.h>
#include <rdma/ib_pack.h>

#include "base/limits.h"
#include "obj/send.h"
#include "obj/sge.h"

#define RC		BIT(IB_QPT_RC)
#define RELIABLE	(RC | BIT(IB_QPT_XRC_INI))
#define CONNECTED	(RELIABLE | BIT(IB_QPT_UC))
#define ALL		(CONNECTED | BIT(IB_QPT_UD) | BIT(IB_QPT_GSI) | BIT(IB_QPT_SMI))

#define MESSAGE(kind) {								\
	{ IB_OPCODE_##kind##_MIDDLE, IB_OPCODE_##kind##_LAST },			\
	{ IB_OPCODE_##kind##_FIRST, IB_OPCODE_##kind##_ONLY } }
#define MESSAGE_WITH(kind, what) {						\
	{ IB_OPCODE_##kind##_MIDDLE, IB_OPCODE_##kind##_LAST_WITH_##what },	\
	{ IB_OPCODE_##kind##_FIRST, IB_OPCODE_##kind##_ONLY_WITH_##what } }
#define REQUEST(name)	{ [true][true] = IB_OPCODE_##name }

#define READS		(SKIFF_OP_FETCHES | SKIFF_OP_SCATTERS)

static const struct skiff_op ops[] = {
	[IB_WR_SEND]		= { SKIFF_OP_GATHERS, ALL, IB_WC_SEND, MESSAGE(SEND) },
	[IB_WR_SEND_WITH_IMM]	= { SKIFF_OP_GATHERS, ALL, IB_WC_SEND,
				    MESSAGE_WITH(SEND, IMMEDIATE) },
	[IB_WR_SEND_WITH_INV]	= { SKIFF_OP_GATHERS, RELIABLE, IB_WC_SEND,
				    MESSAGE_WITH(SEND, INVALIDATE) },
	[IB_WR_RDMA_WRITE]	= { SKIFF_OP_GATHERS, CONNECTED, IB_WC_RDMA_WRITE,
				    MESSAGE(RDMA_WRITE) },
	[IB_WR_RDMA_WRITE_WITH_IMM] = { SKIFF_OP_GATHERS, CONNECTED, IB_WC_RDMA_WRITE,
				    MESSAGE_WITH(RDMA_WRITE, IMMEDIATE) },
	[IB_WR_RDMA_READ]	= { READS, RELIABLE, IB_WC_RDMA_READ, REQUEST(RDMA_READ_REQUEST) },
	[IB_WR_RDMA_READ_WITH_INV] = { READS | SKIFF_OP_KERNEL, RC, IB_WC_RDMA_READ,
				    REQUEST(RDMA_READ_REQUEST) },
	[IB_WR_ATOMIC_CMP_AND_SWP] = { READS | SKIFF_OP_ATOMIC, RELIABLE, IB_WC_COMP_SWAP,
				    REQUEST(COMPARE_SWAP) },
	[IB_WR_ATOMIC_FETCH_AND_ADD] = { READS | SKIFF_OP_ATOMIC, RELIABLE, IB_WC_FETCH_ADD,
				    REQUEST(FETCH_ADD) },
	[IB_WR_ATOMIC_WRITE]	= { SKIFF_OP_GATHERS | SKIFF_OP_FETCHES, RC, IB_WC_ATOMIC_WRITE,
				    REQUEST(ATOMIC_WRITE) },
	[IB_WR_FLUSH]		= { SKIFF_OP_FETCHES, RC, IB_WC_FLUSH, REQUEST(FLUSH) },
	[IB_WR_LOCAL_INV]	= { SKIFF_OP_LOCAL, CONNECTED, IB_WC_LOCAL_INV },
	[IB_WR_BIND_MW]		= { SKIFF_OP_LOCAL, CONNECTED, IB_WC_BIND_MW },
	[IB_WR_REG_MR]		= { SKIFF_OP_LOCAL | SKIFF_OP_KERNEL, CONNECTED, IB_WC_REG_MR },
};

/* Set what every request has. Returns false if this type of QP has no such opcode. */
bool skiff_send_begin(struct skiff_send *send, enum ib_qp_type type, u64 wr_id, u32 opcode,
		      u32 flags, __be32 immediate)
{
	bool known = opcode < ARRAY_SIZE(ops) && ops[opcode].qp_types & BIT(type);

	send->wr_id = wr_id;
	send->opcode = known ? array_index_nospec(opcode, ARRAY_SIZE(ops)) : IB_WR_SEND;
	send->op = &ops[send->opcode];
	send->flags = flags;
	send->status = IB_WC_SUCCESS;
	send->num_sge = 0;
	send->length = 0;

	/* A key to invalidate shares its place with immediate data, but is in host order. */
	if (opcode == IB_WR_SEND_WITH_INV || opcode == IB_WR_LOCAL_INV)
		send->immediate = (__force u32)immediate;
	else
		send->immediate = be32_to_cpu(immediate);
	return known;
}

/* The caller knows that the SGEs fit. */
enum ib_wc_status skiff_send_set_sges(struct skiff_send *send, const void *sge, u32 count)
{
	bool atomic = send->op->flags & SKIFF_OP_ATOMIC;
	u64 length = skiff_sges_copy(send->sge, sge, count);

	if (length > SKIFF_MAX_MESSAGE || (atomic && length < sizeof(u64)))
		return IB_WC_LOC_LEN_ERR;

	send->num_sge = count;
	send->length = atomic ? sizeof(u64) : length;
	return IB_WC_SUCCESS;
}

void skiff_send_set_atomic(struct skiff_send *send, u64 compare_add, u64 swap)
{
	bool swaps = send->opcode == IB_WR_ATOMIC_CMP_AND_SWP;

	send->remote.swap_add = swaps ? swap : compare_add;
	send->remote.compare = swaps ? compare_add : 0;
}
