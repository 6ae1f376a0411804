// SPDX-License-Identifier: GPL-2.0
#include <linux/bitfield.h>
#include <linux/unaligned.h>

#include "base/compat.h"
#include "base/limits.h"
#include "wire/header.h"
#include "wire/psn.h"

#define AETH_SYNDROME	GENMASK(31, 24)
#define AETH_MSN	GENMASK(23, 0)
#define FETH_LEVEL	GENMASK(5, 4)
#define FETH_TYPE	GENMASK(3, 0)

#define SENDS		(SKIFF_SEND | SKIFF_PAYLOAD)
#define WRITES		(SKIFF_WRITE | SKIFF_PAYLOAD)
#define RESPONSE	(SKIFF_READ_RESPONSE | SKIFF_PAYLOAD)
#define ACK		(SKIFF_ACKNOWLEDGE | SKIFF_ONLY | SKIFF_AETH)

/* RC has every operation. */
static const u32 opcode_traits[SKIFF_OPERATION_MASK + 1] __initconst = {
	[IB_OPCODE_SEND_FIRST]			= SENDS | SKIFF_FIRST,
	[IB_OPCODE_SEND_MIDDLE]			= SENDS,
	[IB_OPCODE_SEND_LAST]			= SENDS | SKIFF_LAST,
	[IB_OPCODE_SEND_LAST_WITH_IMMEDIATE]	= SENDS | SKIFF_LAST | SKIFF_IMMEDIATE,
	[IB_OPCODE_SEND_LAST_WITH_INVALIDATE]	= SENDS | SKIFF_LAST | SKIFF_IETH,
	[IB_OPCODE_SEND_ONLY]			= SENDS | SKIFF_ONLY,
	[IB_OPCODE_SEND_ONLY_WITH_IMMEDIATE]	= SENDS | SKIFF_ONLY | SKIFF_IMMEDIATE,
	[IB_OPCODE_SEND_ONLY_WITH_INVALIDATE]	= SENDS | SKIFF_ONLY | SKIFF_IETH,
	[IB_OPCODE_RDMA_WRITE_FIRST]		= WRITES | SKIFF_FIRST | SKIFF_RETH,
	[IB_OPCODE_RDMA_WRITE_MIDDLE]		= WRITES,
	[IB_OPCODE_RDMA_WRITE_LAST]		= WRITES | SKIFF_LAST,
	[IB_OPCODE_RDMA_WRITE_LAST_WITH_IMMEDIATE] = WRITES | SKIFF_LAST | SKIFF_IMMEDIATE,
	[IB_OPCODE_RDMA_WRITE_ONLY]		= WRITES | SKIFF_ONLY | SKIFF_RETH,
	[IB_OPCODE_RDMA_WRITE_ONLY_WITH_IMMEDIATE] = WRITES | SKIFF_ONLY | SKIFF_RETH |
						  SKIFF_IMMEDIATE,
	[IB_OPCODE_RDMA_READ_REQUEST]		= SKIFF_READ | SKIFF_ONLY | SKIFF_RETH,
	[IB_OPCODE_RDMA_READ_RESPONSE_FIRST]	= RESPONSE | SKIFF_FIRST | SKIFF_AETH,
	[IB_OPCODE_RDMA_READ_RESPONSE_MIDDLE]	= RESPONSE,
	[IB_OPCODE_RDMA_READ_RESPONSE_LAST]	= RESPONSE | SKIFF_LAST | SKIFF_AETH,
	[IB_OPCODE_RDMA_READ_RESPONSE_ONLY]	= RESPONSE | SKIFF_ONLY | SKIFF_AETH,
	[IB_OPCODE_ACKNOWLEDGE]			= ACK,
	[IB_OPCODE_ATOMIC_ACKNOWLEDGE]		= ACK | SKIFF_ATOMIC_ACK_ETH,
	[IB_OPCODE_COMPARE_SWAP]		= SKIFF_ATOMIC | SKIFF_ONLY | SKIFF_ATOMIC_ETH,
	[IB_OPCODE_FETCH_ADD]			= SKIFF_ATOMIC | SKIFF_ONLY | SKIFF_ATOMIC_ETH,
	[IB_OPCODE_FLUSH]			= SKIFF_FLUSH | SKIFF_ONLY | SKIFF_FETH |
						  SKIFF_RETH,
	[IB_OPCODE_ATOMIC_WRITE]		= SKIFF_ATOMIC_WRITE | SKIFF_ONLY | SKIFF_RETH |
						  SKIFF_PAYLOAD,
};

struct opcode_header {
	u32 trait;
	u8 len;
};

static const struct opcode_header opcode_headers[] __initconst = {
	{ SKIFF_XRCETH, 4 },
	{ SKIFF_DETH, 8 },
	{ SKIFF_FETH, 4 },
	{ SKIFF_RETH, 16 },
	{ SKIFF_ATOMIC_ETH, 28 },
	{ SKIFF_AETH, 4 },
	{ SKIFF_ATOMIC_ACK_ETH, 8 },
	{ SKIFF_IMMEDIATE, 4 },
	{ SKIFF_IETH, 4 },
};

struct skiff_opcode skiff_opcodes[256] __ro_after_init;
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_opcodes);

/* The opcode of the same transport that has just these traits; @opcode if none has. */
static u8 __init opcode_with(u8 opcode, u32 traits)
{
	unsigned int op;

	/* READ responses have an AETH at either end. */
	if (!(traits & SKIFF_ONLY))
		traits &= ~SKIFF_AETH;
	for (op = 0; op < ARRAY_SIZE(opcode_traits); op++)
		if (opcode_traits[op] == (traits & ~SKIFF_XRCETH))
			return (opcode & SKIFF_TRANSPORT_MASK) | op;
	return opcode;
}

static void __init opcode_define(u8 opcode, u32 traits)
{
	unsigned int i, len = SKIFF_BTH_LEN;

	for (i = 0; i < ARRAY_SIZE(opcode_headers); i++)
		if (traits & opcode_headers[i].trait)
			len += opcode_headers[i].len;
	skiff_opcodes[opcode] = (struct skiff_opcode) {
		.traits = traits,
		.header_len = len,
		.without_first = opcode_with(opcode, traits & ~(SKIFF_FIRST | SKIFF_RETH)),
		.without_last = opcode_with(opcode,
					    traits & ~(SKIFF_LAST | SKIFF_IMMEDIATE | SKIFF_IETH)),
	};
}

void __init skiff_opcodes_init(void)
{
	unsigned int op;

	for (op = 0; op < ARRAY_SIZE(opcode_traits); op++) {
		u32 traits = opcode_traits[op];

		opcode_define(IB_OPCODE_RC | op, traits);
		if (traits & SKIFF_RESPONSE)
			opcode_define(SKIFF_OPCODE_XRC | op, traits);
		else if (traits & (SKIFF_SEND | SKIFF_WRITE | SKIFF_READ | SKIFF_ATOMIC))
			opcode_define(SKIFF_OPCODE_XRC | op, traits | SKIFF_XRCETH);
		if (!(traits & (SKIFF_SEND | SKIFF_WRITE)) || traits & SKIFF_IETH)
			continue;
		opcode_define(IB_OPCODE_UC | op, traits);
		if (traits & SKIFF_SEND && (traits & SKIFF_ONLY) == SKIFF_ONLY)
			opcode_define(IB_OPCODE_UD | op, traits | SKIFF_DETH);
	}

	/* Its 16 reserved bytes count as payload. */
	opcode_define(SKIFF_OPCODE_CNP, SKIFF_CNP | SKIFF_PAYLOAD);
}

static void header_put32(u8 **to, u32 value)
{
	put_unaligned_be32(value, *to);
	*to += sizeof(value);
}

static void header_put64(u8 **to, u64 value)
{
	put_unaligned_be64(value, *to);
	*to += sizeof(value);
}

static u32 header_get32(const u8 **from)
{
	*from += sizeof(u32);
	return get_unaligned_be32(*from - sizeof(u32));
}

static u64 header_get64(const u8 **from)
{
	*from += sizeof(u64);
	return get_unaligned_be64(*from - sizeof(u64));
}

/**
 * skiff_eth_write() - write the extended transport headers
 * @header: the fields
 * @traits: its opcode's
 * @to: just after the BTH
 *
 * Context: any.
 */
void skiff_eth_write(const struct skiff_header *header, u32 traits, u8 *to)
{
	if (traits & SKIFF_XRCETH)
		header_put32(&to, header->srqn & SKIFF_SRQN_MASK);
	if (traits & SKIFF_DETH) {
		header_put32(&to, header->qkey);
		header_put32(&to, header->source_qpn);
	}
	if (traits & SKIFF_FETH)
		header_put32(&to, FIELD_PREP(FETH_LEVEL, header->flush_level) |
				  FIELD_PREP(FETH_TYPE, header->flush_type));
	if (traits & (SKIFF_RETH | SKIFF_ATOMIC_ETH)) {
		header_put64(&to, header->iova);
		header_put32(&to, header->rkey);
	}
	if (traits & SKIFF_RETH)
		header_put32(&to, header->length);
	if (traits & SKIFF_ATOMIC_ETH) {
		header_put64(&to, header->swap_add);
		header_put64(&to, header->compare);
	}
	if (traits & SKIFF_AETH)
		header_put32(&to, FIELD_PREP(AETH_SYNDROME, header->syndrome) |
				  FIELD_PREP(AETH_MSN, header->msn));
	if (traits & SKIFF_ATOMIC_ACK_ETH)
		header_put64(&to, header->original);
	if (traits & (SKIFF_IMMEDIATE | SKIFF_IETH))
		header_put32(&to, header->immediate);
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_eth_write);

/**
 * skiff_eth_parse() - read the extended transport headers
 * @header: the result
 * @traits: its opcode's
 * @from: just after the BTH
 *
 * Context: any.
 */
void skiff_eth_parse(struct skiff_header *header, u32 traits, const u8 *from)
{
	u32 word;

	if (traits & SKIFF_XRCETH)
		header->srqn = header_get32(&from) & SKIFF_SRQN_MASK;
	if (traits & SKIFF_DETH) {
		header->qkey = header_get32(&from);
		header->source_qpn = header_get32(&from) & SKIFF_QPN_MASK;
	}
	if (traits & SKIFF_FETH) {
		word = header_get32(&from);
		header->flush_level = FIELD_GET(FETH_LEVEL, word);
		header->flush_type = FIELD_GET(FETH_TYPE, word);
	}
	if (traits & (SKIFF_RETH | SKIFF_ATOMIC_ETH)) {
		header->iova = header_get64(&from);
		header->rkey = header_get32(&from);
	}
	if (traits & SKIFF_RETH)
		header->length = header_get32(&from);
	if (traits & SKIFF_ATOMIC_ETH) {
		header->swap_add = header_get64(&from);
		header->compare = header_get64(&from);
	}
	if (traits & SKIFF_AETH) {
		word = header_get32(&from);
		header->syndrome = FIELD_GET(AETH_SYNDROME, word);
		header->msn = FIELD_GET(AETH_MSN, word);
	}
	if (traits & SKIFF_ATOMIC_ACK_ETH)
		header->original = header_get64(&from);
	if (traits & (SKIFF_IMMEDIATE | SKIFF_IETH))
		header->immediate = header_get32(&from);
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_eth_parse);

/**
 * skiff_rnr_delay_us() - decode an RNR NAK's timer (IBA 9.7.5.2.8)
 * @code: five bits
 *
 * Context: any.
 * Return: microseconds: 10, 20, 30, 40, 60, 80, 120 and so on, where 0 stands for code 32.
 */
u32 skiff_rnr_delay_us(u8 code)
{
	unsigned int step = code ?: 32;

	if (step == 1)
		return 10;
	return (step % 2 ? 30 : 20) << (step / 2 - 1);
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_rnr_delay_us);
