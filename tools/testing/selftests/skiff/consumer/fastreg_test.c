// SPDX-License-Identifier: GPL-2.0
/* Fast registration itself: one region on the client, which the server reaches for. */

#include "connection.h"
#include "memory.h"

#define REGION_PAGES	8
#define READ_WRITE	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE)

struct fixture {
	struct kunit *test;
	struct connection conn;
	struct memory *mem;
	struct ib_mr *mr;
};

KUNIT_DEFINE_ACTION_WRAPPER(dereg_mr, ib_dereg_mr, struct ib_mr *);
KUNIT_DEFINE_ACTION_WRAPPER(dealloc_pd, ib_dealloc_pd, struct ib_pd *);

static void alloc_region(struct fixture *f, struct ib_pd *pd, u32 pages)
{
	f->mr = ib_alloc_mr(pd, IB_MR_TYPE_MEM_REG, pages);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(f->test, f->mr);
	KUNIT_ASSERT_EQ(f->test, kunit_add_action_or_reset(f->test, dereg_mr, f->mr), 0);
}

static int map(struct fixture *f, unsigned int page_size)
{
	return ib_map_mr_sg(f->mr, f->mem->sg, f->mem->pieces, NULL, page_size);
}

static enum ib_wc_status try_register(struct fixture *f, int access)
{
	struct ib_reg_wr wr = { .wr.opcode = IB_WR_REG_MR, .mr = f->mr, .access = access };

	ib_update_fast_reg_key(f->mr, ib_inc_rkey(f->mr->rkey));
	wr.key = f->mr->rkey;
	return end_run(&f->conn.client, &wr.wr);
}

static void must_register(struct fixture *f, int access)
{
	KUNIT_ASSERT_EQ(f->test, try_register(f, access), IB_WC_SUCCESS);
}

static void must_invalidate(struct fixture *f)
{
	KUNIT_ASSERT_EQ(f->test, end_invalidate(&f->conn.client, f->mr->rkey), IB_WC_SUCCESS);
}

static void expose(struct fixture *f, u32 page_size, u32 first_byte, u32 length)
{
	memory_scatter_pages(f->mem, page_size, first_byte, length);
	KUNIT_ASSERT_EQ(f->test, map(f, page_size), f->mem->pieces);
	KUNIT_ASSERT_EQ(f->test, f->mr->length, length);
	must_register(f, READ_WRITE);
}

static enum ib_wc_status reach(struct fixture *f, enum direction way, u64 iova, u32 rkey,
			       u32 length)
{
	struct end *server = &f->conn.server;

	memory_refill(f->mem);
	return end_rdma(server, way == TO_SERVER ? IB_WR_RDMA_READ : IB_WR_RDMA_WRITE,
			end_sge(server, f->mem->server.bytes, length), iova, rkey);
}

static void expect_allowed(struct fixture *f, enum direction way, u32 from, u32 length)
{
	KUNIT_ASSERT_EQ(f->test, reach(f, way, f->mr->iova + from, f->mr->rkey, length),
			IB_WC_SUCCESS);
	memory_expect_moved(f->mem, way, from, length);
}

static void expect_refused(struct fixture *f, enum direction way, u64 iova, u32 rkey,
			   u32 length)
{
	KUNIT_EXPECT_EQ(f->test, reach(f, way, iova, rkey, length), IB_WC_REM_ACCESS_ERR);
	memory_expect_unchanged(f->mem);
	connection_renew(&f->conn);
}

static void expect_open(struct fixture *f)
{
	expect_allowed(f, TO_SERVER, 0, f->mr->length);
	expect_allowed(f, TO_CLIENT, 0, f->mr->length);
}

static void expect_closed(struct fixture *f, u32 rkey)
{
	expect_refused(f, TO_SERVER, f->mr->iova, rkey, 1);
	expect_refused(f, TO_CLIENT, f->mr->iova, rkey, 1);
}

static void expect_exact_bounds(struct fixture *f)
{
	expect_open(f);
	expect_allowed(f, TO_CLIENT, f->mr->length - 1, 1);
	expect_refused(f, TO_CLIENT, f->mr->iova - 1, f->mr->rkey, 2);
	expect_refused(f, TO_CLIENT, f->mr->iova, f->mr->rkey, f->mr->length + 1);
	expect_refused(f, TO_SERVER, f->mr->iova + f->mr->length, f->mr->rkey, 1);
}

static void first_bytes_and_lengths(struct kunit *test)
{
	static const struct piece cases[] = {
		{ 0, 1 }, { 0, PAGE_SIZE }, { 1, PAGE_SIZE - 1 }, { 1, PAGE_SIZE },
		{ PAGE_SIZE - 1, 1 }, { PAGE_SIZE - 1, 2 }, { 2049, 3 * PAGE_SIZE + 5 },
		{ 0, REGION_PAGES * PAGE_SIZE },
	};
	struct fixture *f = test->priv;

	for (int i = 0; i < ARRAY_SIZE(cases); i++) {
		expose(f, PAGE_SIZE, cases[i].offset, cases[i].length);
		expect_exact_bounds(f);
		must_invalidate(f);
	}
}

/* Three pages where the arena has room for them, and otherwise a part of one. */
static void every_page_size(struct kunit *test)
{
	static const struct piece part = { 12345, 20001 };
	struct fixture *f = test->priv;
	u64 sizes = f->conn.client.device->attrs.page_size_cap;

	KUNIT_ASSERT_TRUE(test, sizes & PAGE_SIZE);
	/* ib_map_mr_sg() cannot name a larger one. */
	for (u32 size = 1; size; size <<= 1) {
		if (!(sizes & size))
			continue;
		if (size <= ARENA_SIZE / 4) {
			expose(f, size, size / 2 + 3, 2 * size + 1);
			expect_allowed(f, TO_CLIENT, size / 2 - 4, 2);
		} else {
			memory_scatter(f->mem, &part, 1);
			KUNIT_ASSERT_EQ_MSG(test, map(f, size), 1, "page size %#x", size);
			must_register(f, READ_WRITE);
		}
		expect_exact_bounds(f);
		must_invalidate(f);
	}
	KUNIT_EXPECT_LT(test, map(f, 3 * PAGE_SIZE), 0);
}

static void mapping_ends_at_a_hole(struct kunit *test)
{
	static const struct {
		struct piece pieces[3];
		int mapped;
		u32 length;
	} cases[] = {
		/* The second ends early; starts late; is continued by the third. */
		{ { { PAGE_SIZE - 9, 9 }, { 4 * PAGE_SIZE, 70 }, { 2 * PAGE_SIZE, 5 } }, 2, 79 },
		{ { { PAGE_SIZE - 9, 9 }, { 4 * PAGE_SIZE + 1, 70 }, { 0, 5 } }, 1, 9 },
		{ { { 3 * PAGE_SIZE - 9, 9 }, { 0, 70 }, { 70, PAGE_SIZE } }, 3, PAGE_SIZE + 79 },
	};
	struct fixture *f = test->priv;

	for (int i = 0; i < ARRAY_SIZE(cases); i++) {
		memory_scatter(f->mem, cases[i].pieces, 3);
		KUNIT_ASSERT_EQ(test, map(f, PAGE_SIZE), cases[i].mapped);
		KUNIT_ASSERT_EQ(test, f->mr->length, cases[i].length);
		must_register(f, READ_WRITE);
		expect_exact_bounds(f);
		must_invalidate(f);
	}
}

static void mapping_ends_when_the_region_is_full(struct kunit *test)
{
	static const struct piece piece = { 11, (REGION_PAGES + 2) * PAGE_SIZE };
	struct fixture *f = test->priv;
	unsigned int offset = 0;

	memory_scatter(f->mem, &piece, 1);
	KUNIT_ASSERT_EQ(test, ib_map_mr_sg(f->mr, f->mem->sg, 1, &offset, PAGE_SIZE), 0);
	/* The core may give the last page that fitted back, with the rest. */
	KUNIT_ASSERT_GE(test, offset, (REGION_PAGES - 1) * PAGE_SIZE - piece.offset);
	KUNIT_ASSERT_LE(test, offset, REGION_PAGES * PAGE_SIZE - piece.offset);
	KUNIT_ASSERT_EQ(test, f->mr->length, offset);
	must_register(f, READ_WRITE);
	expect_exact_bounds(f);
	must_invalidate(f);

	KUNIT_ASSERT_EQ(test, ib_map_mr_sg(f->mr, f->mem->sg, 1, &offset, PAGE_SIZE), 1);
	must_register(f, READ_WRITE);
	KUNIT_ASSERT_EQ(test, reach(f, TO_CLIENT, f->mr->iova, f->mr->rkey, f->mr->length),
			IB_WC_SUCCESS);
	memory_expect_moved(f->mem, TO_CLIENT, piece.length - f->mr->length, f->mr->length);
}

static void page_limit(struct kunit *test)
{
	struct fixture *f = test->priv;
	struct ib_pd *pd = f->conn.client.pd;
	u32 limit = pd->device->attrs.max_fast_reg_page_list_len;

	KUNIT_EXPECT_TRUE(test, IS_ERR(ib_alloc_mr(pd, IB_MR_TYPE_MEM_REG, limit + 1)));
	alloc_region(f, pd, limit);
	expose(f, PAGE_SIZE, 0, MAX_PIECES * PAGE_SIZE);
	expect_open(f);
}

/* NFS puts the call's ID in the upper half of the IOVA, after mapping. */
static void iova_of_the_consumers_choice(struct kunit *test)
{
	struct fixture *f = test->priv;
	u64 address;

	memory_scatter_pages(f->mem, PAGE_SIZE, 77, 9000);
	KUNIT_ASSERT_EQ(test, map(f, PAGE_SIZE), f->mem->pieces);
	address = f->mr->iova;
	f->mr->iova = 0x12345678ULL << 32 | lower_32_bits(address);
	must_register(f, READ_WRITE);
	expect_exact_bounds(f);
	expect_refused(f, TO_CLIENT, address, f->mr->rkey, 1);
}

static void key_changes(struct kunit *test)
{
	struct fixture *f = test->priv;
	u32 first;

	expose(f, PAGE_SIZE, 0, 100);
	first = f->mr->rkey;
	for (int i = 1; i <= 256; i++) {
		must_invalidate(f);
		must_register(f, READ_WRITE);
		if (i % 85 != 1)
			continue;
		expect_open(f);
		expect_closed(f, f->mr->rkey ^ 1);
	}
	KUNIT_EXPECT_EQ(test, f->mr->rkey, first);
}

static void access_rights(struct kunit *test)
{
	struct fixture *f = test->priv;

	expose(f, PAGE_SIZE, 0, 100);
	must_invalidate(f);
	must_register(f, IB_ACCESS_REMOTE_READ);
	expect_allowed(f, TO_SERVER, 0, 100);
	expect_refused(f, TO_CLIENT, f->mr->iova, f->mr->rkey, 100);
	must_invalidate(f);
	must_register(f, IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE);
	expect_allowed(f, TO_CLIENT, 0, 100);
	expect_refused(f, TO_SERVER, f->mr->iova, f->mr->rkey, 100);
}

static void states(struct kunit *test)
{
	struct fixture *f = test->priv;
	u64 iova;
	u32 key;

	/* Free: mapping opens nothing, and invalidating is harmless. */
	memory_scatter_pages(f->mem, PAGE_SIZE, 0, 100);
	KUNIT_ASSERT_EQ(test, map(f, PAGE_SIZE), 1);
	expect_closed(f, f->mr->rkey);
	must_invalidate(f);

	/* Valid: it cannot be registered again, nor invalidated with another key. */
	must_register(f, READ_WRITE);
	key = f->mr->rkey;
	KUNIT_EXPECT_NE(test, try_register(f, READ_WRITE), IB_WC_SUCCESS);
	connection_renew(&f->conn);
	expect_closed(f, f->mr->rkey);
	KUNIT_EXPECT_NE(test, end_invalidate(&f->conn.client, f->mr->rkey), IB_WC_SUCCESS);
	connection_renew(&f->conn);
	ib_update_fast_reg_key(f->mr, key);
	expect_open(f);

	/* Free again. */
	must_invalidate(f);
	expect_closed(f, key);

	/* Invalid, straight from valid. */
	must_register(f, READ_WRITE);
	iova = f->mr->iova;
	key = f->mr->rkey;
	kunit_release_action(test, dereg_mr, f->mr);
	expect_refused(f, TO_CLIENT, iova, key, 1);
}

static void another_pd(struct kunit *test)
{
	struct fixture *f = test->priv;
	struct ib_pd *pd = ib_alloc_pd(f->conn.client.device, 0);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, pd);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, dealloc_pd, pd), 0);
	alloc_region(f, pd, 1);
	memory_scatter_pages(f->mem, PAGE_SIZE, 0, 100);
	KUNIT_ASSERT_EQ(test, map(f, PAGE_SIZE), 1);
	KUNIT_EXPECT_NE(test, try_register(f, READ_WRITE), IB_WC_SUCCESS);
	connection_renew(&f->conn);
	expect_closed(f, f->mr->rkey);
}

/* The PD's own key is for local use, and for good. */
static void local_dma_key(struct kunit *test)
{
	struct fixture *f = test->priv;
	u32 key = f->conn.client.pd->local_dma_lkey;

	expect_refused(f, TO_CLIENT, (uintptr_t)f->mem->client.bytes, key, 1);
	expect_refused(f, TO_SERVER, (uintptr_t)f->mem->client.bytes, key, 1);
	KUNIT_EXPECT_NE(test, end_invalidate(&f->conn.client, key), IB_WC_SUCCESS);
}

static void send_with_invalidate(struct kunit *test)
{
	struct fixture *f = test->priv;
	struct end *client = &f->conn.client, *server = &f->conn.server;
	struct ib_sge message = end_sge(server, f->mem->server.bytes, 3001);
	struct ib_wc wc;

	expose(f, PAGE_SIZE, 9, message.length);
	end_post_receive(client, sg_virt(f->mem->sg), message.length);
	KUNIT_ASSERT_EQ(test, end_send(server, message, f->mr->rkey), IB_WC_SUCCESS);
	wc = end_wait(client, client->recv_cq);
	KUNIT_ASSERT_EQ(test, wc.status, IB_WC_SUCCESS);
	KUNIT_EXPECT_TRUE(test, wc.wc_flags & IB_WC_WITH_INVALIDATE);
	KUNIT_EXPECT_EQ(test, wc.ex.invalidate_rkey, f->mr->rkey);
	memory_expect_moved(f->mem, TO_CLIENT, 0, message.length);
	expect_closed(f, f->mr->rkey);

	/* A stale key invalidates nothing. */
	must_register(f, READ_WRITE);
	end_post_receive(client, sg_virt(f->mem->sg), message.length);
	KUNIT_EXPECT_NE(test, end_send(server, message, wc.ex.invalidate_rkey), IB_WC_SUCCESS);
	connection_renew(&f->conn);
	expect_open(f);
}

/* The client reads from the server, into its own region. */
static void read_with_invalidate(struct kunit *test)
{
	struct fixture *f = test->priv;
	struct end *client = &f->conn.client;
	struct ib_reg_wr source = { .wr.opcode = IB_WR_REG_MR, .access = IB_ACCESS_REMOTE_READ };
	struct scatterlist sg;
	struct ib_sge sink;

	expose(f, PAGE_SIZE, 9, 20001);
	sink = (struct ib_sge){ f->mr->iova, f->mr->length, f->mr->lkey };

	source.mr = ib_alloc_mr(f->conn.server.pd, IB_MR_TYPE_MEM_REG, REGION_PAGES);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, source.mr);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, dereg_mr, source.mr), 0);
	sg_init_one(&sg, f->mem->server.bytes, sink.length);
	KUNIT_ASSERT_EQ(test, ib_dma_map_sg(source.mr->device, &sg, 1, DMA_TO_DEVICE), 1);
	KUNIT_ASSERT_EQ(test, ib_map_mr_sg(source.mr, &sg, 1, NULL, PAGE_SIZE), 1);
	source.key = source.mr->rkey;
	KUNIT_ASSERT_EQ(test, end_run(&f->conn.server, &source.wr), IB_WC_SUCCESS);

	KUNIT_ASSERT_EQ(test, end_rdma(client, IB_WR_RDMA_READ_WITH_INV, sink, source.mr->iova,
				       source.key), IB_WC_SUCCESS);
	memory_expect_moved(f->mem, TO_CLIENT, 0, sink.length);

	memory_refill(f->mem);
	KUNIT_EXPECT_EQ(test, end_rdma(client, IB_WR_RDMA_READ, sink, source.mr->iova, source.key),
			IB_WC_LOC_PROT_ERR);
	memory_expect_unchanged(f->mem);
	connection_renew(&f->conn);
	expect_closed(f, f->mr->rkey);
	must_register(f, READ_WRITE);
	expect_open(f);
}

/* One post: register, send from the region under its new key, and invalidate. */
static void chained_with_a_send(struct kunit *test)
{
	struct fixture *f = test->priv;
	struct end *client = &f->conn.client, *server = &f->conn.server;
	struct ib_send_wr invalidate = {
		.opcode = IB_WR_LOCAL_INV,
		.send_flags = IB_SEND_SIGNALED | IB_SEND_FENCE,
	};
	struct ib_sge sge;
	struct ib_send_wr send = { .opcode = IB_WR_SEND, .sg_list = &sge, .num_sge = 1 };
	struct ib_reg_wr reg = { .wr = { .next = &send, .opcode = IB_WR_REG_MR }, .mr = f->mr };

	memory_scatter_pages(f->mem, PAGE_SIZE, 33, 30001);
	KUNIT_ASSERT_EQ(test, map(f, PAGE_SIZE), f->mem->pieces);
	ib_update_fast_reg_key(f->mr, ib_inc_rkey(f->mr->rkey));
	reg.key = f->mr->rkey;
	sge = (struct ib_sge){ f->mr->iova, f->mr->length, f->mr->lkey };
	send.next = &invalidate;
	invalidate.ex.invalidate_rkey = reg.key;

	end_post_receive(server, f->mem->server.bytes, sge.length);
	end_post(client, &reg.wr);
	KUNIT_ASSERT_EQ(test, end_wait(client, client->send_cq).status, IB_WC_SUCCESS);
	KUNIT_ASSERT_EQ(test, end_wait(server, server->recv_cq).status, IB_WC_SUCCESS);
	memory_expect_moved(f->mem, TO_SERVER, 0, sge.length);
	KUNIT_EXPECT_EQ(test, end_send(client, sge, 0), IB_WC_LOC_PROT_ERR);
}

static int fixture_init(struct kunit *test)
{
	struct fixture *f = kunit_kzalloc(test, sizeof(*f), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, f);
	f->test = test;
	f->mem = memory_create(test);
	connection_open(test, &f->conn, 0);
	alloc_region(f, f->conn.client.pd, REGION_PAGES);
	test->priv = f;
	return 0;
}

static struct kunit_case cases[] = {
	KUNIT_CASE_SLOW(first_bytes_and_lengths),
	KUNIT_CASE_SLOW(every_page_size),
	KUNIT_CASE(mapping_ends_at_a_hole),
	KUNIT_CASE(mapping_ends_when_the_region_is_full),
	KUNIT_CASE(page_limit),
	KUNIT_CASE(iova_of_the_consumers_choice),
	KUNIT_CASE(key_changes),
	KUNIT_CASE(access_rights),
	KUNIT_CASE(states),
	KUNIT_CASE(another_pd),
	KUNIT_CASE(local_dma_key),
	KUNIT_CASE(send_with_invalidate),
	KUNIT_CASE(read_with_invalidate),
	KUNIT_CASE(chained_with_a_send),
	{}
};

static struct kunit_suite suite = {
	.name = "skiff_consumer_fastreg",
	.suite_init = devices_find,
	.suite_exit = devices_release,
	.init = fixture_init,
	.test_cases = cases,
};

kunit_test_suite(suite);
