// SPDX-License-Identifier: GPL-2.0
/* The RPC transport, with each strategy. */

#include <linux/prandom.h>

#include "rpc.h"

#define COST_CALLS 50

static void call_and_compare(struct transport *xprt)
{
	for (enum direction direction = TO_SERVER; direction <= TO_CLIENT; direction++) {
		memory_refill(xprt->mem);
		rpc_call(xprt, direction);
		memory_expect_moved(xprt->mem, direction, 0, xprt->mem->length);
	}
}

static void odd_lengths(struct kunit *test)
{
	static const u32 lengths[] = { 1, 3, 1023, 1025, 4095, 4096, 4097, 65537, 200003 };
	struct transport *xprt = test->priv;

	for (int i = 0; i < ARRAY_SIZE(lengths); i++) {
		memory_scatter_pages(xprt->mem, PAGE_SIZE, i * 509 % PAGE_SIZE, lengths[i]);
		call_and_compare(xprt);
	}
}

static void segments_are_full(struct kunit *test)
{
	struct transport *xprt = test->priv;
	u32 pages = xprt->strategy->max_pages(xprt);

	memory_scatter_pages(xprt->mem, PAGE_SIZE, 0, pages * PAGE_SIZE);
	call_and_compare(xprt);
	KUNIT_EXPECT_EQ(test, xprt->sent.segment_count, 1);

	memory_scatter_pages(xprt->mem, PAGE_SIZE, 1, pages * PAGE_SIZE);
	call_and_compare(xprt);
	KUNIT_EXPECT_EQ(test, xprt->sent.segment_count, 2);
}

/* A head, pages and a tail, as an RPC message has. */
static void holes(struct kunit *test)
{
	static const struct piece pieces[] = {
		{ 100, 124 },
		{ 3 * PAGE_SIZE + 7, PAGE_SIZE - 7 }, { PAGE_SIZE, 2001 },
		{ 300, 3 },
	};
	struct transport *xprt = test->priv;

	memory_scatter(xprt->mem, pieces, ARRAY_SIZE(pieces));
	call_and_compare(xprt);
	KUNIT_EXPECT_EQ(test, xprt->sent.segment_count,
			xprt->strategy->max_pages(xprt) > 1 ? 3 : 4);
}

/* Each piece is within a page, and reaches each end of it three times in four. */
static void random_scatter_lists(struct kunit *test)
{
	struct transport *xprt = test->priv;
	struct piece pieces[MAX_PIECES];
	struct rnd_state random;

	prandom_seed_state(&random, 1);
	for (int round = 0; round < 20; round++) {
		int count = 1 + prandom_u32_state(&random) % MAX_PIECES;

		for (int i = 0; i < count; i++) {
			u32 head = prandom_u32_state(&random), tail = prandom_u32_state(&random);

			head = head >> 30 ? 0 : head % (PAGE_SIZE / 2);
			tail = tail >> 30 ? 0 : tail % (PAGE_SIZE / 2);
			pieces[i].offset = (i * 37 + round) % MAX_PIECES * PAGE_SIZE + head;
			pieces[i].length = PAGE_SIZE - head - tail;
		}
		memory_scatter(xprt->mem, pieces, count);
		xprt->remote_invalidation = round & 1;
		call_and_compare(xprt);
	}
}

/* The server comes back to the segments of a call that is over. */
static void expect_stale(struct transport *xprt, const struct call *call)
{
	if (!xprt->strategy->revokes)
		return;
	memory_refill(xprt->mem);
	KUNIT_EXPECT_EQ(xprt->mem->test, rpc_move(xprt, call, TO_CLIENT), IB_WC_REM_ACCESS_ERR);
	memory_expect_unchanged(xprt->mem);
	rpc_recover(xprt);
}

static void stale_keys(struct kunit *test)
{
	struct transport *xprt = test->priv;

	memory_scatter_pages(xprt->mem, PAGE_SIZE, 5, 9000);
	for (int remote = 0; remote < 2; remote++) {
		xprt->remote_invalidation = remote;
		call_and_compare(xprt);
		expect_stale(xprt, &xprt->received);
	}

	/* The same region, and the same memory, for the next call. */
	call_and_compare(xprt);
	rpc_map(xprt, TO_CLIENT);
	expect_stale(xprt, &xprt->received);
	call_and_compare(xprt);
}

static void flushed_registration(struct kunit *test)
{
	struct transport *xprt = test->priv;
	struct end *client = &xprt->conn.client;

	memory_scatter_pages(xprt->mem, PAGE_SIZE, 5, 100000);
	end_break(client);
	rpc_map(xprt, TO_CLIENT);
	KUNIT_EXPECT_EQ(test, end_send(client, end_sge(client, &xprt->sent, 8), 0),
			IB_WC_WR_FLUSH_ERR);

	/* Even before the reset, what was flushed has exposed nothing. */
	connection_renew(&xprt->conn);
	expect_stale(xprt, &xprt->sent);
	call_and_compare(xprt);
}

static void flushed_invalidation(struct kunit *test)
{
	struct transport *xprt = test->priv;
	struct end *client = &xprt->conn.client;

	memory_scatter_pages(xprt->mem, PAGE_SIZE, 5, 100000);
	rpc_map(xprt, TO_CLIENT);
	end_post_receive(&xprt->conn.server, &xprt->received, 8);
	KUNIT_ASSERT_EQ(test, end_send(client, end_sge(client, &xprt->sent, 8), 0), IB_WC_SUCCESS);
	end_break(client);
	KUNIT_EXPECT_EQ(test, rpc_unmap(xprt, 0),
			xprt->strategy->revokes ? IB_WC_WR_FLUSH_ERR : IB_WC_SUCCESS);

	rpc_recover(xprt);
	expect_stale(xprt, &xprt->sent);
	call_and_compare(xprt);
}

static void cost(struct kunit *test)
{
	struct transport *xprt = test->priv;

	for (u32 pages = 1; pages <= MAX_PIECES; pages *= 8) {
		u64 start, mapping;

		memory_scatter_pages(xprt->mem, PAGE_SIZE, 0, pages * PAGE_SIZE);
		start = ktime_get_ns();
		for (int i = 0; i < COST_CALLS; i++) {
			rpc_map(xprt, TO_CLIENT);
			KUNIT_ASSERT_EQ(test, rpc_unmap(xprt, 0), IB_WC_SUCCESS);
		}
		mapping = ktime_get_ns();
		for (int i = 0; i < COST_CALLS; i++)
			rpc_call(xprt, TO_CLIENT);
		kunit_info(test, "%s, %u pages in %u segments: map and unmap %llu ns, call %llu ns\n",
			   xprt->strategy->name, pages, xprt->sent.segment_count,
			   div_u64(mapping - start, COST_CALLS),
			   div_u64(ktime_get_ns() - mapping, COST_CALLS));
		memory_expect_moved(xprt->mem, TO_CLIENT, 0, xprt->mem->length);
	}
}

static int open_as_the_device_is(struct kunit *test)
{
	struct transport *xprt = rpc_open(test, client_device()->attrs.device_cap_flags);

	KUNIT_ASSERT_PTR_EQ(test, xprt->strategy, &fastreg_strategy);
	test->priv = xprt;
	return 0;
}

static int open_as_an_older_device(struct kunit *test)
{
	test->priv = rpc_open(test, client_device()->attrs.device_cap_flags &
				    ~(u64)IB_DEVICE_MEM_MGT_EXTENSIONS);
	return 0;
}

/* KUnit keeps results in the cases, so each suite needs an array of its own. */
#define RPC_CASES {					\
	KUNIT_CASE(odd_lengths),			\
	KUNIT_CASE(segments_are_full),			\
	KUNIT_CASE(holes),				\
	KUNIT_CASE_SLOW(random_scatter_lists),		\
	KUNIT_CASE(stale_keys),				\
	KUNIT_CASE(flushed_registration),		\
	KUNIT_CASE(flushed_invalidation),		\
	KUNIT_CASE_SLOW(cost),				\
	{}						\
}

static struct kunit_case fastreg_cases[] = RPC_CASES;
static struct kunit_case physical_cases[] = RPC_CASES;

static struct kunit_suite fastreg_suite = {
	.name = "skiff_consumer_rpc_fastreg",
	.suite_init = devices_find,
	.suite_exit = devices_release,
	.init = open_as_the_device_is,
	.test_cases = fastreg_cases,
};

static struct kunit_suite physical_suite = {
	.name = "skiff_consumer_rpc_physical",
	.suite_init = devices_find,
	.suite_exit = devices_release,
	.init = open_as_an_older_device,
	.test_cases = physical_cases,
};

kunit_test_suites(&fastreg_suite, &physical_suite);
