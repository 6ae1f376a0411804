// SPDX-License-Identifier: GPL-2.0
#include <linux/bitfield.h>
#include <linux/unaligned.h>

#include "base/export.h"
#include "base/limits.h"
#include "wire/header.h"
#include "wire/icrc.h"
#include "wire/psn.h"

#define BTH0_OPCODE	GENMASK(31, 24)
#define BTH0_SOLICITED	BIT(23)
#define BTH0_MIGRATED	BIT(22)
#define BTH0_PAD	GENMASK(21, 20)
#define BTH0_VERSION	GENMASK(19, 16)
#define BTH0_PKEY	GENMASK(15, 0)
#define BTH1_BECN	BIT(30)
#define BTH2_ACK_REQ	BIT(31)
#define AETH_SYNDROME	GENMASK(31, 24)
#define AETH_MSN	GENMASK(23, 0)
#define FETH_LEVEL	GENMASK(5, 4)
#define FETH_TYPE	GENMASK(3, 0)

static void put32(u8 **to, u32 value)
{
	put_unaligned_be32(value, *to);
	*to += sizeof(value);
}

static void put64(u8 **to, u64 value)
{
	put_unaligned_be64(value, *to);
	*to += sizeof(value);
}

static u32 get32(const u8 **from)
{
	*from += sizeof(u32);
	return get_unaligned_be32(*from - sizeof(u32));
}

static u64 get64(const u8 **from)
{
	*from += sizeof(u64);
	return get_unaligned_be64(*from - sizeof(u64));
}

static void write_extended(const struct skiff_header *header, u32 traits, u8 *to)
{
	if (traits & SKIFF_XRCETH)
		put32(&to, header->srqn & SKIFF_SRQN_MASK);
	if (traits & SKIFF_DETH) {
		put32(&to, header->qkey);
		put32(&to, header->source_qpn);
	}
	if (traits & SKIFF_FETH)
		put32(&to, FIELD_PREP(FETH_LEVEL, header->flush_level) |
			   FIELD_PREP(FETH_TYPE, header->flush_type));
	if (traits & (SKIFF_RETH | SKIFF_ATOMIC_ETH)) {
		put64(&to, header->iova);
		put32(&to, header->rkey);
	}
	if (traits & SKIFF_RETH)
		put32(&to, header->length);
	if (traits & SKIFF_ATOMIC_ETH) {
		put64(&to, header->swap_add);
		put64(&to, header->compare);
	}
	if (traits & SKIFF_AETH)
		put32(&to, FIELD_PREP(AETH_SYNDROME, header->syndrome) |
			   FIELD_PREP(AETH_MSN, header->msn));
	if (traits & SKIFF_ATOMIC_ACK_ETH)
		put64(&to, header->original);
	if (traits & (SKIFF_IMMEDIATE | SKIFF_IETH))
		put32(&to, header->immediate);
}

/* Write skiff_header_len() bytes. With no alternate path, a QP is always migrated. */
void skiff_header_write(const struct skiff_header *header, u8 *to)
{
	u32 traits = skiff_traits(header);

	put32(&to, FIELD_PREP(BTH0_OPCODE, header->opcode) |
		   FIELD_PREP(BTH0_SOLICITED, header->solicited) |
		   FIELD_PREP(BTH0_MIGRATED, !(traits & SKIFF_CNP)) |
		   FIELD_PREP(BTH0_PAD, skiff_pad_len(header)) | header->pkey);
	put32(&to, FIELD_PREP(BTH1_BECN, !!(traits & SKIFF_CNP)) | header->qpn);
	put32(&to, FIELD_PREP(BTH2_ACK_REQ, header->ack_request) | (header->psn & SKIFF_PSN_MASK));
	if (skiff_header_len(header) > SKIFF_BTH_LEN)
		write_extended(header, traits, to);
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_header_write);

static void parse_extended(struct skiff_header *header, u32 traits, const u8 *from)
{
	u32 word;

	if (traits & SKIFF_XRCETH)
		header->srqn = get32(&from) & SKIFF_SRQN_MASK;
	if (traits & SKIFF_DETH) {
		header->qkey = get32(&from);
		header->source_qpn = get32(&from) & SKIFF_QPN_MASK;
	}
	if (traits & SKIFF_FETH) {
		word = get32(&from);
		header->flush_level = FIELD_GET(FETH_LEVEL, word);
		header->flush_type = FIELD_GET(FETH_TYPE, word);
	}
	if (traits & (SKIFF_RETH | SKIFF_ATOMIC_ETH)) {
		header->iova = get64(&from);
		header->rkey = get32(&from);
	}
	if (traits & SKIFF_RETH)
		header->length = get32(&from);
	if (traits & SKIFF_ATOMIC_ETH) {
		header->swap_add = get64(&from);
		header->compare = get64(&from);
	}
	if (traits & SKIFF_AETH) {
		word = get32(&from);
		header->syndrome = FIELD_GET(AETH_SYNDROME, word);
		header->msn = FIELD_GET(AETH_MSN, word);
	}
	if (traits & SKIFF_ATOMIC_ACK_ETH)
		header->original = get64(&from);
	if (traits & (SKIFF_IMMEDIATE | SKIFF_IETH))
		header->immediate = get32(&from);
}

/**
 * skiff_header_parse() - read and check the headers of a packet
 * @header: the result
 * @from: the packet's first SKIFF_MAX_HEADERS bytes, or all of a shorter one
 * @packet_len: from its BTH to the end of its ICRC
 *
 * Return: false for an unknown opcode or version, or lengths that do not add up.
 */
bool skiff_header_parse(struct skiff_header *header, const u8 *from, u32 packet_len)
{
	u32 word, traits, overhead;

	if (packet_len < SKIFF_BTH_LEN + SKIFF_ICRC_LEN || packet_len % 4)
		return false;

	word = get32(&from);
	header->opcode = FIELD_GET(BTH0_OPCODE, word);
	header->solicited = word & BTH0_SOLICITED;
	header->pkey = FIELD_GET(BTH0_PKEY, word);
	traits = skiff_traits(header);
	overhead = skiff_header_len(header) + FIELD_GET(BTH0_PAD, word) + SKIFF_ICRC_LEN;
	if (!traits || word & BTH0_VERSION || packet_len < overhead)
		return false;

	header->payload_len = packet_len - overhead;
	if (header->payload_len > (traits & SKIFF_PAYLOAD ? SKIFF_MAX_MTU : 0))
		return false;

	header->qpn = get32(&from) & SKIFF_QPN_MASK;
	word = get32(&from);
	header->ack_request = word & BTH2_ACK_REQ;
	header->psn = word & SKIFF_PSN_MASK;
	if (skiff_header_len(header) > SKIFF_BTH_LEN)
		parse_extended(header, traits, from);
	return true;
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_header_parse);

/* An RNR NAK's timer codes run 10, 20, 30, 40, 60, 80, 120 us and so on; 0 stands for 32. */
u32 skiff_rnr_delay_us(u8 code)
{
	unsigned int step = code ?: 32;

	if (step == 1)
		return 10;
	return (step % 2 ? 30 : 20) << (step / 2 - 1);
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_rnr_delay_us);
