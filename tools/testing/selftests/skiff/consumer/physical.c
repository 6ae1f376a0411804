// SPDX-License-Identifier: GPL-2.0
/*
 * The all-physical strategy: one key opens all of memory to the peer. Nothing is
 * registered, so nothing can be withdrawn, and each piece is a segment.
 */
#include "rpc.h"

static void physical_nothing(struct transport *xprt)
{
}

static u32 physical_max_pages(struct transport *xprt)
{
	return 1;
}

static int physical_map(struct transport *xprt, struct scatterlist *sg, int count,
			enum direction direction, struct segment *segment)
{
	segment->address = sg_dma_address(sg);
	segment->length = sg_dma_len(sg);
	segment->rkey = xprt->conn.client.pd->unsafe_global_rkey;
	return 1;
}

static enum ib_wc_status physical_unmap(struct transport *xprt, const struct segment *segment,
					bool invalidated)
{
	return IB_WC_SUCCESS;
}

const struct strategy physical_strategy = {
	.name = "all-physical",
	.pd_flags = IB_PD_UNSAFE_GLOBAL_RKEY,
	.open = physical_nothing,
	.max_pages = physical_max_pages,
	.map = physical_map,
	.unmap = physical_unmap,
	.reset = physical_nothing,
	.destroy = physical_nothing,
};
