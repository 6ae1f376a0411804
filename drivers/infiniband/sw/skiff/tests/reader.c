// SPDX-License-Identifier: GPL-2.0
/* Reading skbs of every shape that GRO and the drivers make. */
#include "base/bulk.h"
#include "link/packet/skb.h"
#include "tests/random.h"

#define MAX_PIECE	40
#define MAX_FRAGS	4
#define MAX_SKBS	4
#define MAX_PIECES	(MAX_SKBS * (MAX_FRAGS + 1))

/* An skb whose pieces, any of which may be empty, hold random bytes. */
static struct sk_buff *draw_skb(struct kunit *test, struct rnd_state *state, struct page *page)
{
	struct sk_buff *skb = alloc_skb(MAX_PIECE, GFP_KERNEL);
	u32 i, len = below(state, MAX_PIECE), frags = below(state, MAX_FRAGS + 1);

	KUNIT_ASSERT_NOT_NULL(test, skb);
	prandom_bytes_state(state, skb_put(skb, len), len);
	for (i = 0; i < frags; i++) {
		len = below(state, MAX_PIECE);
		get_page(page);
		skb_add_rx_frag(skb, i, page, below(state, PAGE_SIZE - MAX_PIECE), len, len);
	}
	return skb;
}

static struct sk_buff *draw_train(struct kunit *test, struct rnd_state *state, struct page *page)
{
	struct sk_buff *skb = draw_skb(test, state, page), **link = &skb_shinfo(skb)->frag_list;
	u32 more;

	for (more = below(state, MAX_SKBS); more; more--, link = &(*link)->next) {
		*link = draw_skb(test, state, page);
		skb_len_add(skb, (*link)->len);
	}
	return skb;
}

static void check_train(struct kunit *test, struct rnd_state *state, const struct sk_buff *skb)
{
	u8 got[2 * MAX_PIECE], peeked[2 * MAX_PIECE], expected[2 * MAX_PIECE];
	struct kvec pieces[MAX_PIECES];
	struct skiff_reader reader;
	u32 at, skip, len;
	bool read;

	skiff_reader_init(&reader, skb);
	for (at = 0; ; at += skip + len) {
		skip = below(state, MAX_PIECE);
		len = 1 + below(state, sizeof(got));
		read = skiff_reader_skip(&reader, skip) && skiff_reader_peek(&reader, peeked, len);
		KUNIT_EXPECT_EQ(test, read, at + skip + len <= skb->len);
		KUNIT_EXPECT_EQ(test, read, !!skiff_reader_take(&reader, len, pieces, MAX_PIECES) &&
				at + skip <= skb->len);
		if (!read)
			return;

		skiff_kvec_gather(got, pieces, len);
		KUNIT_EXPECT_EQ(test, skb_copy_bits(skb, at + skip, expected, len), 0);
		KUNIT_EXPECT_MEMEQ(test, got, expected, len);
		KUNIT_EXPECT_MEMEQ(test, peeked, expected, len);
	}
}

static void reads_what_the_stack_would_copy(struct kunit *test)
{
	struct page *page = alloc_page(GFP_KERNEL);
	struct rnd_state state = seeded();
	int round;

	KUNIT_ASSERT_NOT_NULL(test, page);
	prandom_bytes_state(&state, page_address(page), PAGE_SIZE);
	for (round = 0; round < ROUNDS; round++) {
		struct sk_buff *skb = draw_train(test, &state, page);

		check_train(test, &state, skb);
		consume_skb(skb);
	}
	put_page(page);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(reads_what_the_stack_would_copy),
	{}
};

static struct kunit_suite skiff_reader = { .name = "skiff_reader", .test_cases = cases };
kunit_test_suite(skiff_reader);
