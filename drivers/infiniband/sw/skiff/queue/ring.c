// SPDX-License-Identifier: GPL-2.0
#include <linux/mm.h>
#include <linux/vmalloc.h>

#include "base/compat.h"
#include "queue/ring.h"

/* Owns a user ring's memory, which lasts while an mmap() call is using it. */
struct skiff_ring_map {
	struct rdma_user_mmap_entry entry;
	void *memory;
};

static size_t ring_size(const struct skiff_ring *ring)
{
	return sizeof(*ring->shared) + (((size_t)ring->mask + 1) << ring->shift);
}

static int ring_share(struct skiff_ring *ring, struct ib_ucontext *context)
{
	struct skiff_ring_map *map = kzalloc(sizeof(*map), GFP_KERNEL_ACCOUNT);
	size_t size = PAGE_ALIGN(ring_size(ring));
	int err = -ENOMEM;

	if (!map)
		return err;

	/* Not vmalloc_user(), which no cgroup is charged for. */
	map->memory = __vmalloc(size, GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN);
	if (map->memory)
		err = rdma_user_mmap_entry_insert(context, &map->entry, size);
	if (err) {
		skiff_ring_mmap_free(&map->entry);
		return err;
	}

	ring->map = map;
	ring->shared = map->memory;
	return 0;
}

/**
 * skiff_ring_create() - make a ring
 * @ring: the result
 * @capacity: the least number of entries
 * @entry_size: in bytes
 * @context: the process that is to map it; NULL for none
 *
 * Context: process.
 * Return: 0 or a negative errno.
 */
int skiff_ring_create(struct skiff_ring *ring, u32 capacity, u32 entry_size,
		      struct ib_ucontext *context)
{
	int err;

	*ring = (struct skiff_ring) {
		.mask = roundup_pow_of_two(capacity + 1) - 1,
		.shift = order_base_2(entry_size),
	};
	/* Userspace is told the size in 32 bits. */
	if (((u64)ring->mask + 1) << ring->shift > SZ_2G)
		return -EINVAL;

	if (context) {
		err = ring_share(ring, context);
		if (err)
			return err;
	} else {
		ring->shared = kvzalloc(ring_size(ring), GFP_KERNEL | __GFP_NOWARN);
		if (!ring->shared)
			return -ENOMEM;
	}

	ring->shared->log2_elem_size = ring->shift;
	ring->shared->index_mask = ring->mask;
	return 0;
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_ring_create);

/**
 * skiff_ring_destroy() - free a ring; a process keeps the pages that it has mapped
 * @ring: which may be zeroed
 *
 * Context: process.
 */
void skiff_ring_destroy(struct skiff_ring *ring)
{
	if (ring->map)
		rdma_user_mmap_entry_remove(&ring->map->entry);
	else
		kvfree(ring->shared);
	*ring = (struct skiff_ring) {};
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_ring_destroy);

/**
 * skiff_ring_mminfo() - where userspace may map a ring
 * @ring: the ring
 *
 * Context: any.
 * Return: its offset and size; zeros for a kernel ULP's.
 */
struct mminfo skiff_ring_mminfo(const struct skiff_ring *ring)
{
	if (!ring->map)
		return (struct mminfo) {};

	return (struct mminfo) {
		.offset = rdma_user_mmap_get_offset(&ring->map->entry),
		.size = PAGE_ALIGN(ring_size(ring)),
	};
}

/**
 * skiff_ring_move() - append entries of an old ring to a new one
 * @to: which nobody else sees yet
 * @from: with the same slot size
 * @first: the index in @from
 * @count: how many
 *
 * Context: under the old ring's lock.
 * Return: 0, or -EINVAL if they do not fit.
 */
int skiff_ring_move(struct skiff_ring *to, const struct skiff_ring *from, u32 first, u32 count)
{
	u32 i;

	if (count > to->mask - (to->tail - to->head))
		return -EINVAL;

	for (i = 0; i < count; i++)
		memcpy(skiff_ring_slot(to, to->tail + i), skiff_ring_slot(from, first + i),
		       BIT(to->shift));
	skiff_ring_produce(to, count);
	return 0;
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_ring_move);

/**
 * skiff_ring_move_unlocked() - as skiff_ring_move(), for up to a whole ring
 * @to: which nobody else sees yet
 * @from: with the same slot size
 * @first: the index in @from
 * @count: how many
 *
 * An entry that is consumed meanwhile may be copied torn, and the caller must drop that copy.
 *
 * Context: process.
 * Return: 0, or -EINVAL if they do not fit.
 */
int skiff_ring_move_unlocked(struct skiff_ring *to, const struct skiff_ring *from, u32 first,
			     u32 count)
{
	u32 done, step;
	int err = 0;

	for (done = 0; done < count && !err; done += step) {
		step = min_t(u32, count - done, SZ_64K >> to->shift);
		/* The caller drops whatever was consumed, and so could be rewritten. */
		err = data_race(skiff_ring_move(to, from, first + done, step));
		cond_resched();
	}
	return err;
}

/* The mmap verb. */
int skiff_ring_mmap(struct ib_ucontext *context, struct vm_area_struct *vma)
{
	struct rdma_user_mmap_entry *entry = rdma_user_mmap_entry_get(context, vma);
	struct skiff_ring_map *map;
	unsigned long offset;
	int err = 0;

	if (!entry)
		return -EINVAL;

	map = container_of(entry, struct skiff_ring_map, entry);
	vm_flags_set(vma, VM_DONTEXPAND | VM_DONTDUMP);
	for (offset = 0; offset < vma->vm_end - vma->vm_start && !err; offset += PAGE_SIZE)
		err = vm_insert_page(vma, vma->vm_start + offset,
				     vmalloc_to_page(map->memory + offset));

	rdma_user_mmap_entry_put(entry);
	return err;
}

/* The mmap_free verb. */
void skiff_ring_mmap_free(struct rdma_user_mmap_entry *entry)
{
	struct skiff_ring_map *map = container_of(entry, struct skiff_ring_map, entry);

	vfree(map->memory);
	kfree(map);
}
