/* SPDX-License-Identifier: GPL-2.0 */
/* The transport headers of a packet, between their wire form and a struct (IBA 9.2, 9.3). */
#ifndef SKIFF_WIRE_HEADER_H
#define SKIFF_WIRE_HEADER_H

#include <linux/bitfield.h>
#include <linux/unaligned.h>
#include <rdma/ib_pack.h>

#include "base/limits.h"
#include "wire/psn.h"

/* An opcode is a transport in its top three bits, and an operation in the rest. */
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
#define SKIFF_ICRC_LEN		4
#define SKIFF_MAX_HEADERS	44

/**
 * struct skiff_opcode - what an opcode implies
 * @traits: the bits above; 0 for an opcode that we do not know
 * @header_len: the BTH and the headers that follow it
 * @without_first: the opcode of what is left of such a segment without its first packets
 * @without_last: likewise, without its last
 */
struct skiff_opcode {
	u32 traits;
	u8 header_len;
	u8 without_first;
	u8 without_last;
};

extern struct skiff_opcode skiff_opcodes[256];

void skiff_opcodes_init(void);

#define SKIFF_QPN_MASK		0xffffffU
#define SKIFF_MULTICAST_QPN	0xffffffU
#define SKIFF_SRQN_MASK		0xffffffU
#define SKIFF_BTH_FLAGS_AT	4
#define SKIFF_BTH_QPN_AT	4
#define SKIFF_BTH_PSN_AT	8
#define SKIFF_CNP_PAYLOAD	16

/* The fields of the BTH's three words. */
#define SKIFF_BTH0_OPCODE	GENMASK(31, 24)
#define SKIFF_BTH0_SOLICITED	BIT(23)
#define SKIFF_BTH0_MIGRATED	BIT(22)
#define SKIFF_BTH0_PAD		GENMASK(21, 20)
#define SKIFF_BTH0_VERSION	GENMASK(19, 16)
#define SKIFF_BTH0_PKEY		GENMASK(15, 0)
#define SKIFF_BTH1_BECN		BIT(30)
#define SKIFF_BTH2_ACK_REQ	BIT(31)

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

/* Make a BTH into that of the next middle packet, which asks for no ACK. */
static inline void skiff_bth_next(u8 *bth)
{
	u32 psn = get_unaligned_be32(bth + SKIFF_BTH_PSN_AT) + 1;

	put_unaligned_be32(psn & SKIFF_PSN_MASK, bth + SKIFF_BTH_PSN_AT);
}

static inline bool skiff_bth_equal(const void *a, const void *b)
{
	return get_unaligned((u64 *)a) == get_unaligned((u64 *)b) &&
	       get_unaligned((u32 *)a + 2) == get_unaligned((u32 *)b + 2);
}

void skiff_eth_write(const struct skiff_header *header, u32 traits, u8 *to);
void skiff_eth_parse(struct skiff_header *header, u32 traits, const u8 *from);
u32 skiff_rnr_delay_us(u8 code);

/* Is it a kind of syndrome, or a NAK code, that RC does not have (IBA 9.7.5.2)? */
static inline bool skiff_syndrome_is_reserved(u8 syndrome)
{
	return syndrome > SKIFF_NAK_OPERATION ||
	       (syndrome > (SKIFF_KIND_RNR | SKIFF_SYNDROME_CODE) && syndrome < SKIFF_NAK_SEQUENCE);
}

/* An ACK's credit codes run 0, 1, 2, 3, 4, 6, 8, 12 and so on (IBA 9.7.7.2). */
static inline u32 skiff_credits(u8 code)
{
	return code < 2 ? code : (code % 2 ? 3 : 2) << (code / 2 - 1);
}

/**
 * skiff_header_write() - write a packet's headers
 * @header: the fields. With no alternate path, a QP is always migrated.
 * @to: room for skiff_header_len() bytes
 */
static __always_inline void skiff_header_write(const struct skiff_header *header, u8 *to)
{
	u32 traits = skiff_traits(header);
	bool cnp = traits & SKIFF_CNP;

	put_unaligned_be32(FIELD_PREP(SKIFF_BTH0_OPCODE, header->opcode) |
			   FIELD_PREP(SKIFF_BTH0_SOLICITED, header->solicited) |
			   FIELD_PREP(SKIFF_BTH0_MIGRATED, !cnp) |
			   FIELD_PREP(SKIFF_BTH0_PAD, skiff_pad_len(header)) | header->pkey, to);
	put_unaligned_be32(FIELD_PREP(SKIFF_BTH1_BECN, cnp) | header->qpn, to + SKIFF_BTH_QPN_AT);
	put_unaligned_be32(FIELD_PREP(SKIFF_BTH2_ACK_REQ, header->ack_request) |
			   (header->psn & SKIFF_PSN_MASK), to + SKIFF_BTH_PSN_AT);
	if (skiff_header_len(header) > SKIFF_BTH_LEN)
		skiff_eth_write(header, traits, to + SKIFF_BTH_LEN);
}

/**
 * skiff_header_parse() - read and check the headers of a packet
 * @header: the result
 * @from: the packet's first SKIFF_MAX_HEADERS bytes, or all of a shorter one
 * @packet_len: from its BTH to the end of its ICRC
 *
 * Return: false for an unknown opcode or version, or lengths that do not add up.
 */
static __always_inline bool skiff_header_parse(struct skiff_header *header, const u8 *from,
					       u32 packet_len)
{
	u32 word, traits, overhead;

	if (packet_len < SKIFF_BTH_LEN + SKIFF_ICRC_LEN || packet_len % 4)
		return false;

	word = get_unaligned_be32(from);
	header->opcode = FIELD_GET(SKIFF_BTH0_OPCODE, word);
	header->solicited = word & SKIFF_BTH0_SOLICITED;
	header->pkey = FIELD_GET(SKIFF_BTH0_PKEY, word);
	traits = skiff_traits(header);
	overhead = skiff_header_len(header) + FIELD_GET(SKIFF_BTH0_PAD, word) + SKIFF_ICRC_LEN;
	if (!traits || word & SKIFF_BTH0_VERSION || packet_len < overhead)
		return false;

	header->payload_len = packet_len - overhead;
	if (header->payload_len > (traits & SKIFF_PAYLOAD ? SKIFF_MAX_MTU : 0))
		return false;

	header->qpn = get_unaligned_be32(from + SKIFF_BTH_QPN_AT) & SKIFF_QPN_MASK;
	word = get_unaligned_be32(from + SKIFF_BTH_PSN_AT);
	header->ack_request = word & SKIFF_BTH2_ACK_REQ;
	header->psn = word & SKIFF_PSN_MASK;
	if (skiff_header_len(header) > SKIFF_BTH_LEN)
		skiff_eth_parse(header, traits, from + SKIFF_BTH_LEN);
	return true;
}

#endif /* SKIFF_WIRE_HEADER_H */
