// SPDX-License-Identifier: GPL-2.0

#include <linux/mm.h>

#include "memory.h"

static void free_block(void *block)
{
	free_pages((unsigned long)block, get_order(ARENA_SIZE));
}

static u8 *alloc_block(struct kunit *test)
{
	gfp_t gfp = GFP_KERNEL | __GFP_COMP | __GFP_RETRY_MAYFAIL;
	void *block = (void *)__get_free_pages(gfp, get_order(ARENA_SIZE));

	KUNIT_ASSERT_NOT_NULL(test, block);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, free_block, block), 0);
	return block;
}

struct memory *memory_create(struct kunit *test)
{
	struct memory *mem = kunit_kzalloc(test, sizeof(*mem), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, mem);
	mem->test = test;
	mem->client = (struct arena){ alloc_block(test), alloc_block(test) };
	mem->server = (struct arena){ alloc_block(test), alloc_block(test) };
	memory_refill(mem);
	return mem;
}

/* No word is like any other that this module has written. */
static void arena_fill(struct arena *arena)
{
	u64 *bytes = (u64 *)arena->bytes, *model = (u64 *)arena->model;
	static u64 serial;

	for (int i = 0; i < ARENA_SIZE / sizeof(u64); i++) {
		bytes[i] = ++serial * GOLDEN_RATIO_64;
		model[i] = bytes[i];
	}
}

void memory_refill(struct memory *mem)
{
	arena_fill(&mem->client);
	arena_fill(&mem->server);
}

void memory_scatter(struct memory *mem, const struct piece *pieces, int count)
{
	KUNIT_ASSERT_LE(mem->test, count, MAX_PIECES);
	sg_init_table(mem->sg, count);
	mem->pieces = count;
	mem->length = 0;
	for (int i = 0; i < count; i++) {
		u8 *start = mem->client.bytes + pieces[i].offset;

		KUNIT_ASSERT_LE(mem->test, pieces[i].offset + pieces[i].length, ARENA_SIZE);
		sg_set_buf(&mem->sg[i], start, pieces[i].length);
		sg_dma_address(&mem->sg[i]) = (uintptr_t)start;
		sg_dma_len(&mem->sg[i]) = pieces[i].length;
		mem->length += pieces[i].length;
	}
}

/* Without a hole, but with each page below the one before it. */
void memory_scatter_pages(struct memory *mem, u32 page_size, u32 first_byte, u32 length)
{
	struct piece pieces[MAX_PIECES];
	int count;

	for (count = 0; length; count++) {
		KUNIT_ASSERT_LT(mem->test, count, MAX_PIECES);
		pieces[count].offset = ARENA_SIZE - (count + 1) * page_size + first_byte;
		pieces[count].length = min(length, page_size - first_byte);
		length -= pieces[count].length;
		first_byte = 0;
	}
	memory_scatter(mem, pieces, count);
}

/* The offset of the first word that is wrong, or -1. memcmp() goes byte by byte. */
static int arena_difference(const struct arena *arena)
{
	const u64 *bytes = (u64 *)arena->bytes, *model = (u64 *)arena->model;

	for (int i = 0; i < ARENA_SIZE / sizeof(u64); i++)
		if (bytes[i] != model[i])
			return i * sizeof(u64);
	return -1;
}

void memory_expect_unchanged(struct memory *mem)
{
	KUNIT_ASSERT_EQ(mem->test, arena_difference(&mem->client), -1);
	KUNIT_ASSERT_EQ(mem->test, arena_difference(&mem->server), -1);
}

/* That part of the client's scatter list has moved, and nothing else has changed. */
void memory_expect_moved(struct memory *mem, enum direction direction, u32 from, u32 length)
{
	u8 *server = mem->server.model;

	for (struct scatterlist *sg = mem->sg; length; sg++) {
		u32 skip = min(from, sg->length), part = min(length, sg->length - skip);
		u8 *client = mem->client.model + ((u8 *)sg_virt(sg) - mem->client.bytes) + skip;

		if (direction == TO_SERVER)
			memcpy(server, client, part);
		else
			memcpy(client, server, part);
		server += part;
		from -= skip;
		length -= part;
	}
	memory_expect_unchanged(mem);
}
