// SPDX-License-Identifier: GPL-2.0
/*
 * The fast registration strategy: a segment is a region from a pool, registered
 * under a new key by a request that goes ahead of the call on the send queue.
 */
#include "rpc.h"

/* Small, so that calls need several segments. */
#define SEGMENT_PAGES 16

struct region {
	struct ib_mr *mr;
	bool in_use;
};

static struct region *regions(struct transport *xprt)
{
	return xprt->state;
}

static u32 fastreg_max_pages(struct transport *xprt)
{
	return min_t(u32, xprt->conn.client.device->attrs.max_fast_reg_page_list_len,
		     SEGMENT_PAGES);
}

static void region_alloc(struct transport *xprt, struct region *region)
{
	struct end *end = &xprt->conn.client;
	struct ib_mr *mr = ib_alloc_mr(end->pd, IB_MR_TYPE_MEM_REG, fastreg_max_pages(xprt));

	KUNIT_ASSERT_NOT_ERR_OR_NULL(end->test, mr);
	region->mr = mr;
}

static void region_free(struct transport *xprt, struct region *region)
{
	if (region->mr)
		KUNIT_EXPECT_EQ(xprt->conn.client.test, ib_dereg_mr(region->mr), 0);
	*region = (struct region){};
}

static void fastreg_open(struct transport *xprt)
{
	xprt->state = kcalloc(MAX_PIECES, sizeof(struct region), GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(xprt->conn.client.test, xprt->state);
	for (int i = 0; i < MAX_PIECES; i++)
		region_alloc(xprt, &regions(xprt)[i]);
}

static void fastreg_destroy(struct transport *xprt)
{
	for (int i = 0; xprt->state && i < MAX_PIECES; i++)
		region_free(xprt, &regions(xprt)[i]);
	kfree(xprt->state);
}

static int fastreg_map(struct transport *xprt, struct scatterlist *sg, int count,
		       enum direction direction, struct segment *segment)
{
	struct end *end = &xprt->conn.client;
	struct region *region = regions(xprt);
	struct ib_reg_wr wr = { .wr.opcode = IB_WR_REG_MR };
	int used;

	/* There are as many regions as a call has pieces. */
	while (region->in_use)
		region++;
	region->in_use = true;

	used = ib_map_mr_sg(region->mr, sg, count, NULL, PAGE_SIZE);
	KUNIT_ASSERT_GT(end->test, used, 0);
	ib_update_fast_reg_key(region->mr, ib_inc_rkey(region->mr->rkey));

	wr.mr = region->mr;
	wr.key = region->mr->rkey;
	wr.access = direction == TO_SERVER ? IB_ACCESS_REMOTE_READ :
					     IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE;
	end_post(end, &wr.wr);

	*segment = (struct segment){ region->mr->iova, wr.key, region->mr->length };
	return used;
}

static enum ib_wc_status fastreg_unmap(struct transport *xprt, const struct segment *segment,
				       bool invalidated)
{
	enum ib_wc_status status = IB_WC_SUCCESS;
	struct region *region = regions(xprt);

	while (region->mr->rkey != segment->rkey)
		region++;
	if (!invalidated)
		status = end_invalidate(&xprt->conn.client, segment->rkey);
	region->in_use = status != IB_WC_SUCCESS;
	return status;
}

/* A flush leaves it unknown whether a region is valid, and under which key. */
static void fastreg_reset(struct transport *xprt)
{
	for (int i = 0; i < MAX_PIECES; i++) {
		struct region *region = &regions(xprt)[i];

		if (!region->in_use)
			continue;
		region_free(xprt, region);
		region_alloc(xprt, region);
	}
}

const struct strategy fastreg_strategy = {
	.name = "fast registration",
	.revokes = true,
	.open = fastreg_open,
	.max_pages = fastreg_max_pages,
	.map = fastreg_map,
	.unmap = fastreg_unmap,
	.reset = fastreg_reset,
	.destroy = fastreg_destroy,
};
