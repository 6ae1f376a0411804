/* SPDX-License-Identifier: GPL-2.0 */
/* A send work request, as the transport keeps it: private, and checked. */
#ifndef SKIFF_OBJ_SEND_H
#define SKIFF_OBJ_SEND_H

#include <linux/nospec.h>

#include "link/link.h"
#include "obj/sge.h"

/* What an operation does. */
#define SKIFF_OP_GATHERS	BIT(0)	/* sends a payload */
#define SKIFF_OP_FETCHES	BIT(1)	/* awaits responses, and counts against max_rd_atomic */
#define SKIFF_OP_SCATTERS	BIT(2)	/* places what they carry */
#define SKIFF_OP_LOCAL		BIT(3)	/* sends nothing */
#define SKIFF_OP_ATOMIC		BIT(4)
#define SKIFF_OP_KERNEL		BIT(5)	/* not for processes */

/**
 * struct skiff_op - the rules for one work request opcode
 * @flags: the bits above
 * @qp_types: a bit for each type of QP that has it
 * @wc_opcode: for its completion
 * @wire: the operation of a packet, by whether it is the first and the last
 */
struct skiff_op {
	u8 flags;
	u16 qp_types;
	u8 wc_opcode;
	u8 wire[2][2];
};

#define SKIFF_SEND_OPCODES	(IB_WR_REG_MR + 1)

extern const struct skiff_op skiff_ops[SKIFF_SEND_OPCODES];

struct skiff_bind {
	u64 iova;
	u64 length;
	u32 region_key;
	u32 window_key;
	u32 new_key;
	u32 access;
};

struct skiff_fast_reg {
	u64 iova;
	u64 length;
	u32 old_key;
	u32 new_key;
	u32 access;
};

/**
 * struct skiff_send - a send work request
 * @wr_id: the consumer's
 * @op: the rules for @opcode
 * @opcode: an enum ib_wr_opcode
 * @flags: enum ib_send_flags
 * @status: the error with which it will complete when its turn comes, or 0
 * @num_sge: the length of @sge
 * @length: of the message
 * @immediate: immediate data in host order, or a key to invalidate
 * @first_psn: its first PSN, once it has started
 * @end_psn: the PSN after its last
 * @srqn: for XRC
 * @remote: for RDMA and atomics
 * @ud: for a datagram
 * @bind: for BIND_MW
 * @reg: for REG_MR
 * @sge: its memory
 * @data: its payload instead, with IB_SEND_INLINE
 */
struct skiff_send {
	u64 wr_id;
	const struct skiff_op *op;
	u8 opcode;
	u8 flags;
	u8 status;
	u8 num_sge;
	u32 length;
	u32 immediate;
	u32 first_psn;
	u32 end_psn;
	u32 srqn;
	union {
		struct {
			u64 iova;
			u64 swap_add;
			u64 compare;
			u32 rkey;
			u8 flush_type;
			u8 flush_level;
		} remote;
		struct {
			struct skiff_address address;
			u32 qpn;
			u32 qkey;
			u16 pkey_index;
		} ud;
		struct skiff_bind bind;
		struct skiff_fast_reg reg;
	};
	union {
		DECLARE_FLEX_ARRAY(struct ib_sge, sge);
		DECLARE_FLEX_ARRAY(u8, data);
	};
};

/* Set what every request has. Returns false if this type of QP has no such opcode. */
static inline bool skiff_send_begin(struct skiff_send *send, enum ib_qp_type type, u64 wr_id,
				    u32 opcode, u32 flags, __be32 immediate)
{
	bool known = opcode < SKIFF_SEND_OPCODES && skiff_ops[opcode].qp_types & BIT(type);

	send->wr_id = wr_id;
	send->opcode = known ? array_index_nospec(opcode, SKIFF_SEND_OPCODES) : IB_WR_SEND;
	send->op = &skiff_ops[send->opcode];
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
static inline enum ib_wc_status skiff_send_set_sges(struct skiff_send *send, const void *sge,
						    u32 count)
{
	bool atomic = send->op->flags & SKIFF_OP_ATOMIC;
	u64 length = skiff_sges_copy(send->sge, sge, count);

	if (length > SKIFF_MAX_MESSAGE || (atomic && length < sizeof(u64)))
		return IB_WC_LOC_LEN_ERR;

	send->num_sge = count;
	send->length = atomic ? sizeof(u64) : length;
	return IB_WC_SUCCESS;
}

void skiff_send_set_atomic(struct skiff_send *send, u64 compare_add, u64 swap);

#endif /* SKIFF_OBJ_SEND_H */
