// SPDX-License-Identifier: GPL-2.0
/*
 * A kernel consumer may be freeing memory, so it must be able to send when only the
 * reserves are left. This suite comes first, while the driver has no pages in hand.
 */

#include <linux/cpu.h>
#include <linux/mm.h>
#include <linux/skbuff.h>

#include "connection.h"
#include "memory.h"

#define MAX_RAM		(8ULL * SZ_1G)
#define SPARE_PAGES	(SZ_64M >> PAGE_SHIFT)

static void online(void *cpu)
{
	add_cpu((unsigned long)cpu);
}

/* A task that ran while the memory is gone would call the OOM killer. */
static void offline_other_cpus(struct kunit *test)
{
	unsigned long cpu;

	for_each_online_cpu(cpu) {
		if (cpu == cpumask_first(cpu_online_mask))
			continue;
		if (remove_cpu(cpu))
			kunit_skip(test, "CPU %lu cannot be taken offline", cpu);
		KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, online, (void *)cpu), 0);
	}
}

/* Take all that @gfp may have, large blocks first, until fewer than @spare are available. */
static void hog_pages(struct list_head *pages, gfp_t gfp, long spare)
{
	struct page *page;

	for (int order = MAX_PAGE_ORDER; order >= 0; order--) {
		while (si_mem_available() >= spare &&
		       (page = alloc_pages(gfp | __GFP_COMP | __GFP_NOWARN, order))) {
			list_add(&page->lru, pages);
			if (!in_softirq())
				cond_resched();
		}
	}
}

/* Use up the page from which this CPU cuts the heads of skbs. Each holds the one before. */
static void *hog_fragments(void)
{
	void **fragment, *last = NULL;

	while ((fragment = napi_alloc_frag(SMP_CACHE_BYTES))) {
		*fragment = last;
		last = fragment;
	}
	return last;
}

static void release(struct list_head *pages, void **fragment)
{
	struct page *page, *next;

	while (fragment) {
		void *before = *fragment;

		skb_free_frag(fragment);
		fragment = before;
	}
	list_for_each_entry_safe(page, next, pages, lru) {
		list_del(&page->lru);
		put_page(page);
	}
}

/* consumer.sh checks that the packet was not dropped and then sent again. */
static void sends_when_atomic_allocations_fail(struct kunit *test)
{
	struct connection *conn = kunit_kzalloc(test, sizeof(*conn), GFP_KERNEL);
	struct memory *mem = memory_create(test);
	struct ib_send_wr wr = { .opcode = IB_WR_SEND, .send_flags = IB_SEND_SIGNALED };
	struct ib_sge sge;
	LIST_HEAD(pages);
	void *fragments;
	int err;

	if (totalram_pages() > MAX_RAM >> PAGE_SHIFT)
		kunit_skip(test, "this machine has too much memory to take");

	KUNIT_ASSERT_NOT_NULL(test, conn);
	offline_other_cpus(test);
	connection_open(test, conn, 0);
	end_post_receive(&conn->server, mem->server.bytes, SZ_1K);
	sge = end_sge(&conn->client, mem->client.bytes, SZ_1K);
	wr.sg_list = &sge;
	wr.num_sge = 1;

	/*
	 * Most of it while other tasks can run, without waking kswapd, which would give
	 * memory back meanwhile. The rest while none can.
	 */
	hog_pages(&pages, 0, SPARE_PAGES);
	local_bh_disable();
	hog_pages(&pages, GFP_ATOMIC, 0);
	fragments = hog_fragments();
	err = ib_post_send(conn->client.qp, &wr, NULL);
	release(&pages, fragments);
	local_bh_enable();

	KUNIT_ASSERT_EQ(test, err, 0);
	KUNIT_EXPECT_EQ(test, end_wait(&conn->client, conn->client.send_cq).status, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, end_wait(&conn->server, conn->server.recv_cq).status, IB_WC_SUCCESS);
	KUNIT_EXPECT_MEMEQ(test, mem->server.bytes, mem->client.bytes, SZ_1K);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_SLOW(sends_when_atomic_allocations_fail),
	{}
};

static struct kunit_suite suite = {
	.name = "skiff_consumer_reserves",
	.suite_init = devices_find,
	.suite_exit = devices_release,
	.test_cases = cases,
};

kunit_test_suite(suite);
