/* SPDX-License-Identifier: GPL-2.0 */
/* Memory to move, beside a model of what it should hold. */
#ifndef CONSUMER_MEMORY_H
#define CONSUMER_MEMORY_H

#include <kunit/test.h>
#include <linux/scatterlist.h>

/* An arena is contiguous, and aligned to its size. */
#define ARENA_SIZE	(256 * PAGE_SIZE)
#define MAX_PIECES	64

struct arena {
	u8 *bytes;
	u8 *model;
};

struct piece {
	u32 offset, length;
};

/* The server's data is in one piece, from its first byte. The client's is scattered. */
struct memory {
	struct kunit *test;
	struct arena client, server;
	struct scatterlist sg[MAX_PIECES];
	int pieces;
	u32 length;
};

enum direction { TO_SERVER, TO_CLIENT };

struct memory *memory_create(struct kunit *test);
void memory_scatter(struct memory *mem, const struct piece *pieces, int count);
void memory_scatter_pages(struct memory *mem, u32 page_size, u32 first_byte, u32 length);
void memory_refill(struct memory *mem);
void memory_expect_moved(struct memory *mem, enum direction direction, u32 from, u32 length);
void memory_expect_unchanged(struct memory *mem);

#endif
