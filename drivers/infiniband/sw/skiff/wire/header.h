/* SPDX-License-Identifier: GPL-2.0 */
/* The transport headers of a packet, between their wire form and a struct. */
#ifndef SKIFF_WIRE_HEADER_H
#define SKIFF_WIRE_HEADER_H

#include <linux/unaligned.h>

#include "wire/opcode.h"
#include "wire/psn.h"

#define SKIFF_QPN_MASK		0xffffffU
#define SKIFF_SRQN_MASK		0xffffffU
#define SKIFF_BTH_FLAGS_AT	4
#define SKIFF_BTH_QPN_AT	4
#define SKIFF_BTH_PSN_AT	8
#define SKIFF_CNP_PAYLOAD	16

/* The AETH's syndrome: a kind in the top three bits, and a code in the rest. */
#define SKIFF_SYNDROME_KIND	0xe0
#define SKIFF_SYNDROME_CODE	0x1f
#define SKIFF_KIND_ACK		0x00
#define SKIFF_KIND_RNR		0x20
#define SKIFF_ACK		0x1f	/* with no credit count */
#define SKIFF_NAK_SEQUENCE	0x60
#define SKIFF_NAK_INVALID	0x61
#define SKIFF_NAK_ACCESS	0x62
#define SKIFF_NAK_OPERATION	0x63

/* The fields that its opcode does not call for are neither read nor written. */
struct skiff_header {
	u8 opcode;
	bool solicited;
	bool ack_request;
	u8 syndrome;		/* AETH */
	u16 pkey;
	u8 flush_type;		/* FETH */
	u8 flush_level;		/* FETH */
	u32 qpn;
	u32 psn;
	u32 payload_len;
	u32 msn;		/* AETH */
	u32 qkey;		/* DETH */
	u32 source_qpn;		/* DETH */
	u32 rkey;		/* RETH, AtomicETH */
	u32 length;		/* RETH */
	u64 iova;		/* RETH, AtomicETH */
	u64 swap_add;		/* AtomicETH */
	u64 compare;		/* AtomicETH */
	u64 original;		/* AtomicAckETH */
	u32 immediate;		/* ImmDt or IETH */
	u32 srqn;		/* XRCETH */
};

static inline u32 skiff_traits(const struct skiff_header *header)
{
	return skiff_opcodes[header->opcode].traits;
}

/* The opcode less its transport, which is also RC's opcode for the same. */
static inline u8 skiff_operation(const struct skiff_header *header)
{
	return header->opcode & SKIFF_OPERATION_MASK;
}

static inline u32 skiff_header_len(const struct skiff_header *header)
{
	return skiff_opcodes[header->opcode].header_len;
}

static inline u32 skiff_pad_len(const struct skiff_header *header)
{
	return -header->payload_len & 3;
}

/* Write the BTH that follows @previous in the middle of a message; in place, if need be. */
static inline void skiff_bth_write_next(u8 *to, const u8 *previous)
{
	u32 psn = get_unaligned_be32(previous + SKIFF_BTH_PSN_AT) + 1;

	put_unaligned_be64(get_unaligned_be64(previous), to);
	put_unaligned_be32(psn & SKIFF_PSN_MASK, to + SKIFF_BTH_PSN_AT);
}

void skiff_header_write(const struct skiff_header *header, u8 *to);
bool skiff_header_parse(struct skiff_header *header, const u8 *from, u32 packet_len);
u32 skiff_rnr_delay_us(u8 code);

#endif /* SKIFF_WIRE_HEADER_H */
