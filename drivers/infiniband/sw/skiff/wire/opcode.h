/* SPDX-License-Identifier: GPL-2.0 */
/* An opcode is a transport in its top three bits, and an operation in the rest. */
#ifndef SKIFF_WIRE_OPCODE_H
#define SKIFF_WIRE_OPCODE_H

#include <linux/bits.h>
#include <linux/types.h>
#include <rdma/ib_pack.h>

#define SKIFF_TRANSPORT_MASK	0xe0
#define SKIFF_OPERATION_MASK	0x1f
#define SKIFF_OPCODE_CNP	0x81
#define SKIFF_OPCODE_XRC	0xa0

/* What a packet is. */
#define SKIFF_SEND		BIT(0)
#define SKIFF_WRITE		BIT(1)
#define SKIFF_READ		BIT(2)
#define SKIFF_ATOMIC		BIT(3)
#define SKIFF_ATOMIC_WRITE	BIT(4)
#define SKIFF_FLUSH		BIT(5)
#define SKIFF_READ_RESPONSE	BIT(6)
#define SKIFF_ACKNOWLEDGE	BIT(7)
#define SKIFF_CNP		BIT(8)
#define SKIFF_RESPONSE		(SKIFF_READ_RESPONSE | SKIFF_ACKNOWLEDGE)

/* Where it stands in its message. */
#define SKIFF_FIRST		BIT(9)
#define SKIFF_LAST		BIT(10)
#define SKIFF_ONLY		(SKIFF_FIRST | SKIFF_LAST)

/* What follows its BTH, in this order. */
#define SKIFF_XRCETH		BIT(11)
#define SKIFF_DETH		BIT(12)
#define SKIFF_FETH		BIT(13)
#define SKIFF_RETH		BIT(14)
#define SKIFF_ATOMIC_ETH	BIT(15)
#define SKIFF_AETH		BIT(16)
#define SKIFF_ATOMIC_ACK_ETH	BIT(17)
#define SKIFF_IMMEDIATE		BIT(18)
#define SKIFF_IETH		BIT(19)
#define SKIFF_PAYLOAD		BIT(20)

#define SKIFF_BTH_LEN		12
#define SKIFF_MAX_HEADERS	44

/**
 * struct skiff_opcode - what an opcode implies
 * @traits: the bits above; 0 for an opcode that we do not know
 * @header_len: the BTH and the headers that follow it
 */
struct skiff_opcode {
	u32 traits : 24;
	u32 header_len : 8;
};

extern struct skiff_opcode skiff_opcodes[256];

void skiff_opcodes_init(void);

#endif /* SKIFF_WIRE_OPCODE_H */
