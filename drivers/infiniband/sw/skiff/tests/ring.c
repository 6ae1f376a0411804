// SPDX-License-Identifier: GPL-2.0
#include "queue/ring.h"
#include "tests/random.h"

KUNIT_DEFINE_ACTION_WRAPPER(destroy_ring, skiff_ring_destroy, struct skiff_ring *);

static struct skiff_ring *make_ring(struct kunit *test, u32 capacity, u32 entry_size)
{
	struct skiff_ring *ring = kunit_kzalloc(test, sizeof(*ring), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, ring);
	KUNIT_ASSERT_EQ(test, skiff_ring_create(ring, capacity, entry_size, NULL), 0);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, destroy_ring, ring), 0);
	return ring;
}

static void push(struct skiff_ring *ring, u32 value)
{
	*(u32 *)skiff_ring_slot(ring, ring->tail) = value;
	skiff_ring_produce(ring, 1);
}

static u32 pop(struct skiff_ring *ring)
{
	u32 value = *(u32 *)skiff_ring_slot(ring, ring->head);

	skiff_ring_consume(ring, 1);
	return value;
}

static void geometry(struct kunit *test)
{
	struct skiff_ring *ring = make_ring(test, 8, 48), too_large;

	KUNIT_EXPECT_EQ(test, ring->shared->index_mask, 15);
	KUNIT_EXPECT_EQ(test, ring->shared->log2_elem_size, 6);
	KUNIT_EXPECT_EQ(test, make_ring(test, 7, 64)->mask, 7);
	KUNIT_EXPECT_TRUE(test, skiff_ring_full(make_ring(test, 0, 64)));
	KUNIT_EXPECT_EQ(test, skiff_ring_create(&too_large, SZ_4M, SZ_1K, NULL), -EINVAL);
}

static void first_in_first_out_across_the_wrap(struct kunit *test)
{
	struct skiff_ring *ring = make_ring(test, 7, sizeof(u32));
	struct rnd_state state = seeded();
	u32 pushed = 0, popped = 0;
	int round;

	skiff_ring_produce(ring, U32_MAX - 100);
	skiff_ring_consume(ring, U32_MAX - 100);
	for (round = 0; round < ROUNDS; round++) {
		KUNIT_ASSERT_EQ(test, skiff_ring_ready(ring), pushed - popped);
		KUNIT_ASSERT_EQ(test, skiff_ring_used(ring), pushed - popped);
		KUNIT_ASSERT_EQ(test, skiff_ring_full(ring), pushed - popped == 7);
		if (below(&state, 2) && !skiff_ring_full(ring))
			push(ring, pushed++);
		else if (skiff_ring_ready(ring))
			KUNIT_ASSERT_EQ(test, pop(ring), popped++);
	}
	KUNIT_EXPECT_GT(test, popped, 100);
}

static void a_hostile_header_reaches_nothing(struct kunit *test)
{
	struct skiff_ring *ring = make_ring(test, 7, 64);
	struct rnd_state state = seeded();
	u8 *data = ring->shared->data;
	int round;

	for (round = 0; round < ROUNDS; round++) {
		u8 *slot;

		prandom_bytes_state(&state, ring->shared, sizeof(*ring->shared));
		KUNIT_ASSERT_LE(test, skiff_ring_ready(ring), 7);
		KUNIT_ASSERT_LE(test, skiff_ring_used(ring), 7);
		skiff_ring_consume(ring, skiff_ring_ready(ring));
		slot = skiff_ring_slot(ring, ring->head);
		KUNIT_ASSERT_TRUE(test, slot >= data && slot <= data + 7 * 64);
	}
}

static void moving_keeps_the_order(struct kunit *test)
{
	struct skiff_ring *from = make_ring(test, 7, 4), *to = make_ring(test, 3, 4);
	u32 value;

	skiff_ring_produce(from, 6);
	skiff_ring_consume(from, 6);
	for (value = 0; value < 4; value++)
		push(from, value);

	KUNIT_EXPECT_EQ(test, skiff_ring_move(to, from, from->head, 4), -EINVAL);
	KUNIT_ASSERT_EQ(test, skiff_ring_move(to, from, from->head, 2), 0);
	KUNIT_EXPECT_EQ(test, skiff_ring_move(to, from, from->head + 2, 2), -EINVAL);
	KUNIT_ASSERT_EQ(test, skiff_ring_move(to, from, from->head + 2, 1), 0);
	for (value = 0; value < 3; value++)
		KUNIT_EXPECT_EQ(test, pop(to), value);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(geometry),
	KUNIT_CASE(first_in_first_out_across_the_wrap),
	KUNIT_CASE(a_hostile_header_reaches_nothing),
	KUNIT_CASE(moving_keeps_the_order),
	{}
};

static struct kunit_suite skiff_ring = { .name = "skiff_ring", .test_cases = cases };
kunit_test_suite(skiff_ring);
