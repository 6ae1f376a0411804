// SPDX-License-Identifier: GPL-2.0
#include "base/limits.h"
#include "link/packet/icrc.h"
#include "tests/random.h"
#include "wire/header.h"

/* Laid out field by field from the specification's figures of the BTH, RETH and ImmDt. */
static const u8 write_with_immediate[] = {
	0x0b, 0xf0, 0xff, 0xff, 0x00, 0x12, 0x34, 0x56, 0x80, 0xab, 0xcd, 0xef,
	0x01, 0x02, 0x03, 0x04, 0x05, 0x06, 0x07, 0x08, 0xa1, 0xa2, 0xa3, 0xa4,
	0x00, 0x00, 0x00, 0x05, 0xb1, 0xb2, 0xb3, 0xb4,
};

#define KNOWN_LEN	(sizeof(write_with_immediate) + 8 + SKIFF_ICRC_LEN)

static void known_packet(struct kunit *test)
{
	u8 bytes[SKIFF_MAX_HEADERS] = {}, written[SKIFF_MAX_HEADERS];
	struct skiff_header header;

	memcpy(bytes, write_with_immediate, sizeof(write_with_immediate));
	KUNIT_ASSERT_TRUE(test, skiff_header_parse(&header, bytes, KNOWN_LEN));
	KUNIT_EXPECT_EQ(test, header.opcode, IB_OPCODE_RC_RDMA_WRITE_ONLY_WITH_IMMEDIATE);
	KUNIT_EXPECT_TRUE(test, header.solicited);
	KUNIT_EXPECT_TRUE(test, header.ack_request);
	KUNIT_EXPECT_EQ(test, header.pkey, 0xffff);
	KUNIT_EXPECT_EQ(test, header.qpn, 0x123456);
	KUNIT_EXPECT_EQ(test, header.psn, 0xabcdef);
	KUNIT_EXPECT_EQ(test, header.iova, 0x0102030405060708);
	KUNIT_EXPECT_EQ(test, header.rkey, 0xa1a2a3a4);
	KUNIT_EXPECT_EQ(test, header.length, 5);
	KUNIT_EXPECT_EQ(test, header.payload_len, 5);
	KUNIT_EXPECT_EQ(test, header.immediate, 0xb1b2b3b4);

	skiff_header_write(&header, written);
	KUNIT_EXPECT_MEMEQ(test, written, write_with_immediate, sizeof(write_with_immediate));
}

static void header_lengths(struct kunit *test)
{
	static const u8 lengths[][2] = {
		{ IB_OPCODE_RC_SEND_MIDDLE, 12 }, { IB_OPCODE_RC_SEND_ONLY_WITH_INVALIDATE, 16 },
		{ IB_OPCODE_RC_RDMA_WRITE_FIRST, 28 }, { IB_OPCODE_RC_RDMA_READ_REQUEST, 28 },
		{ IB_OPCODE_RC_RDMA_READ_RESPONSE_MIDDLE, 12 }, { IB_OPCODE_RC_ACKNOWLEDGE, 16 },
		{ IB_OPCODE_RC_ATOMIC_ACKNOWLEDGE, 24 }, { IB_OPCODE_RC_FETCH_ADD, 40 },
		{ IB_OPCODE_RC_FLUSH, 32 }, { IB_OPCODE_UC_RDMA_WRITE_LAST_WITH_IMMEDIATE, 16 },
		{ IB_OPCODE_UD_SEND_ONLY, 20 }, { IB_OPCODE_UD_SEND_ONLY_WITH_IMMEDIATE, 24 },
		/* XRC: a middle SEND, a READ, its only response, and FETCH_ADD. */
		{ 0xa1, 16 }, { 0xac, 32 }, { 0xb0, 16 }, { 0xb4, 44 },
	};
	static const u8 unassigned[] = { 0x15, 0x18, 0x1f, 0x2c, 0x31, 0x36, 0x44, 0x60, 0xff };
	int i;

	for (i = 0; i < ARRAY_SIZE(lengths); i++)
		KUNIT_EXPECT_EQ(test, (u8)skiff_opcodes[lengths[i][0]].header_len, lengths[i][1]);
	for (i = 0; i < ARRAY_SIZE(unassigned); i++)
		KUNIT_EXPECT_EQ(test, (u32)skiff_opcodes[unassigned[i]].traits, 0);
}

static void bad_packets_are_refused(struct kunit *test)
{
	u8 bytes[SKIFF_MAX_HEADERS] = {};
	struct skiff_header header;
	u32 len;

	memcpy(bytes, write_with_immediate, sizeof(write_with_immediate));
	for (len = 0; len < KNOWN_LEN - 4; len++)
		KUNIT_EXPECT_FALSE(test, skiff_header_parse(&header, bytes, len));
	KUNIT_EXPECT_FALSE(test, skiff_header_parse(&header, bytes, KNOWN_LEN + 1));
	KUNIT_EXPECT_FALSE(test, skiff_header_parse(&header, bytes, KNOWN_LEN + SKIFF_MAX_MTU));

	bytes[1] |= 1;
	KUNIT_EXPECT_FALSE_MSG(test, skiff_header_parse(&header, bytes, KNOWN_LEN), "version 1");

	bytes[0] = IB_OPCODE_RC_RDMA_READ_REQUEST;
	bytes[1] = 0;
	KUNIT_EXPECT_TRUE(test, skiff_header_parse(&header, bytes, 32));
	KUNIT_EXPECT_FALSE_MSG(test, skiff_header_parse(&header, bytes, 36), "a READ with payload");
}

/* Whatever parses has lengths that add up, and says the same when it is written and read again. */
static void random_bytes(struct kunit *test)
{
	struct rnd_state state = seeded();
	int round, parsed = 0;

	for (round = 0; round < 20 * ROUNDS; round++) {
		u32 len = 4 * below(&state, round % 2 ? 16 : 1100);
		u8 bytes[SKIFF_MAX_HEADERS], written[SKIFF_MAX_HEADERS] = {};
		struct skiff_header first, second;

		memset(&first, 0, sizeof(first));
		memset(&second, 0, sizeof(second));
		prandom_bytes_state(&state, bytes, sizeof(bytes));
		bytes[1] &= 0xf0;
		if (!skiff_header_parse(&first, bytes, len))
			continue;

		parsed++;
		KUNIT_ASSERT_LE(test, first.payload_len, SKIFF_MAX_MTU);
		KUNIT_ASSERT_EQ(test, len, skiff_header_len(&first) + first.payload_len +
					   skiff_pad_len(&first) + SKIFF_ICRC_LEN);
		skiff_header_write(&first, written);
		KUNIT_ASSERT_TRUE(test, skiff_header_parse(&second, written, len));
		KUNIT_ASSERT_MEMEQ(test, &first, &second, sizeof(first));
	}
	KUNIT_EXPECT_GT(test, parsed, ROUNDS);
}

static void rnr_timer_codes(struct kunit *test)
{
	static const u32 delays[][2] = {
		{ 1, 10 }, { 2, 20 }, { 3, 30 }, { 5, 60 }, { 12, 640 }, { 13, 960 },
		{ 20, 10240 }, { 31, 491520 }, { 0, 655360 },
	};
	int i;

	for (i = 0; i < ARRAY_SIZE(delays); i++)
		KUNIT_EXPECT_EQ(test, skiff_rnr_delay_us(delays[i][0]), delays[i][1]);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(known_packet),
	KUNIT_CASE(header_lengths),
	KUNIT_CASE(bad_packets_are_refused),
	KUNIT_CASE(random_bytes),
	KUNIT_CASE(rnr_timer_codes),
	{}
};

static struct kunit_suite skiff_header = { .name = "skiff_header", .test_cases = cases };
kunit_test_suite(skiff_header);
