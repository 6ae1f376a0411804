// SPDX-License-Identifier: GPL-2.0
/* The ICRC's short cuts, against the definition: mask a copy, and go bit by bit. */
#include <linux/unaligned.h>

#include "link/packet/icrc.h"
#include "tests/random.h"
#include "wire/header.h"

#define LRH_LEN		8
#define UDP_LEN		8
#define MAX_BODY	4200

struct packet {
	bool ipv4;
	u32 outer_len;
	u32 body_len;
	u8 bytes[sizeof(struct ipv6hdr) + UDP_LEN + MAX_BODY + SKIFF_ICRC_LEN] __aligned(4);
};

static u8 mask_at(const struct packet *packet, u32 at)
{
	u32 bth = packet->outer_len;

	/* The UDP checksum, and the BTH's congestion bits. */
	if (at == bth - 2 || at == bth - 1 || at == bth + 4)
		return 0xff;
	/* The type of service, the time to live and the header checksum. */
	if (packet->ipv4)
		return at == 1 || at == 8 || at == 10 || at == 11 ? 0xff : 0;
	/* The traffic class, the flow label and the hop limit. */
	return at == 0 ? 0x0f : at <= 3 || at == 7 ? 0xff : 0;
}

static u32 add_byte(u32 crc, u8 byte)
{
	int bit;

	crc ^= byte;
	for (bit = 0; bit < 8; bit++)
		crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
	return crc;
}

static u32 by_definition(const struct packet *packet)
{
	u32 at, crc = U32_MAX;

	for (at = 0; at < LRH_LEN; at++)
		crc = add_byte(crc, 0xff);
	for (at = 0; at < packet->outer_len + packet->body_len; at++)
		crc = add_byte(crc, packet->bytes[at] | mask_at(packet, at));
	return ~crc;
}

/* As the driver goes about it, over @len bytes from the BTH on, in two pieces. */
static u32 by_short_cut(const struct packet *packet, u32 len, u32 cut)
{
	u8 outer[sizeof(struct ipv6hdr) + UDP_LEN] __aligned(4);
	const u8 *body = packet->bytes + packet->outer_len;
	u32 crc;

	memcpy(outer, packet->bytes, packet->outer_len);
	crc = packet->ipv4 ? skiff_icrc_seed_ipv4(outer) : skiff_icrc_seed_ipv6(outer);
	crc = skiff_icrc_start(crc, packet->ipv4 ? get_unaligned_be16(packet->bytes + 4) : 0,
			       body[SKIFF_BTH_FLAGS_AT]);
	return skiff_icrc_update(skiff_icrc_update(crc, body, cut), body + cut, len - cut);
}

static void draw(struct packet *packet, struct rnd_state *state)
{
	packet->ipv4 = below(state, 2);
	packet->outer_len = packet->ipv4 ? sizeof(struct iphdr) : sizeof(struct ipv6hdr);
	packet->outer_len += UDP_LEN;
	packet->body_len = SKIFF_BTH_LEN + below(state, below(state, 8) ? 200 : MAX_BODY - 11);
	prandom_bytes_state(state, packet->bytes, packet->outer_len + packet->body_len);
	put_unaligned_le32(by_definition(packet),
			   packet->bytes + packet->outer_len + packet->body_len);
}

static void agrees_with_the_definition(struct kunit *test)
{
	struct packet *packet = kunit_kzalloc(test, sizeof(*packet), GFP_KERNEL);
	struct rnd_state state = seeded();
	int round;

	KUNIT_ASSERT_NOT_NULL(test, packet);
	for (round = 0; round < ROUNDS / 4; round++) {
		__le32 icrc;

		draw(packet, &state);
		icrc = skiff_icrc_finish(by_short_cut(packet, packet->body_len,
						      below(&state, packet->body_len)));
		KUNIT_ASSERT_EQ(test, le32_to_cpu(icrc), by_definition(packet));
	}
}

static void only_masked_bits_may_change(struct kunit *test)
{
	struct packet *packet = kunit_kzalloc(test, sizeof(*packet), GFP_KERNEL);
	struct rnd_state state = seeded();
	int round;

	KUNIT_ASSERT_NOT_NULL(test, packet);
	for (round = 0; round < ROUNDS / 2; round++) {
		u32 len, at, bit = BIT(below(&state, 8));

		draw(packet, &state);
		len = packet->body_len + SKIFF_ICRC_LEN;
		at = below(&state, packet->outer_len + (round % 2 ? SKIFF_BTH_LEN : len));
		KUNIT_ASSERT_EQ(test, by_short_cut(packet, len, 0), SKIFF_ICRC_RESIDUE);

		packet->bytes[at] ^= bit;
		KUNIT_ASSERT_EQ(test, by_short_cut(packet, len, 0) == SKIFF_ICRC_RESIDUE,
				!!(mask_at(packet, at) & bit));
	}
}

static u32 seed_for(const struct packet *packet, u32 len)
{
	u8 outer[sizeof(struct ipv6hdr) + UDP_LEN] __aligned(4);

	memcpy(outer, packet->bytes, packet->outer_len);
	put_unaligned_be16(UDP_LEN + len, outer + packet->outer_len - 4);
	if (!packet->ipv4) {
		put_unaligned_be16(UDP_LEN + len, outer + 4);
		return skiff_icrc_seed_ipv6(outer);
	}
	put_unaligned_be16(packet->outer_len + len, outer + 2);
	return skiff_icrc_seed_ipv4(outer);
}

static void a_seed_takes_any_length(struct kunit *test)
{
	struct packet *packet = kunit_kzalloc(test, sizeof(*packet), GFP_KERNEL);
	struct rnd_state state = seeded();
	u32 len;

	KUNIT_ASSERT_NOT_NULL(test, packet);
	for (len = 0; len <= SKIFF_ICRC_MAX_LEN; len += 4) {
		draw(packet, &state);
		KUNIT_ASSERT_EQ(test, skiff_icrc_resize(seed_for(packet, 0), packet->ipv4, len),
				seed_for(packet, len));
	}
}

static struct kunit_case cases[] = {
	KUNIT_CASE(a_seed_takes_any_length),
	KUNIT_CASE(agrees_with_the_definition),
	KUNIT_CASE(only_masked_bits_may_change),
	{}
};

static struct kunit_suite skiff_icrc = { .name = "skiff_icrc", .test_cases = cases };
kunit_test_suite(skiff_icrc);
