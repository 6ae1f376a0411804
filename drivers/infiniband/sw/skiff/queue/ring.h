/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A ring with one producer and one consumer, laid out as librxe expects.
 *
 * A process can write every byte of a ring that it has mapped. So the geometry
 * and our own indices are private, and only published in the shared header. The
 * other end's index is read once and masked: whatever it holds, it can only
 * make the ring look fuller or emptier.
 */
#ifndef SKIFF_QUEUE_RING_H
#define SKIFF_QUEUE_RING_H

#include <rdma/ib_verbs.h>
#include <rdma/rdma_user_rxe.h>

struct skiff_ring_map;

struct skiff_ring {
	/* private: queue/ */
	struct rxe_queue_buf *shared;	/* the header and the slots */
	struct skiff_ring_map *map;	/* how userspace finds them; NULL if it does not */
	u32 mask;			/* the number of slots less one: the capacity */
	u32 shift;			/* log2 of a slot's size */
	u32 head;			/* where we consume next; not masked */
	u32 tail;			/* where we produce next; not masked */
};

int skiff_ring_create(struct skiff_ring *ring, u32 capacity, u32 entry_size,
		      struct ib_ucontext *context);
void skiff_ring_destroy(struct skiff_ring *ring);
struct mminfo skiff_ring_mminfo(const struct skiff_ring *ring);
int skiff_ring_move(struct skiff_ring *to, const struct skiff_ring *from, u32 first, u32 count);
int skiff_ring_move_unlocked(struct skiff_ring *to, const struct skiff_ring *from, u32 first,
			     u32 count);
int skiff_ring_mmap(struct ib_ucontext *context, struct vm_area_struct *vma);
void skiff_ring_mmap_free(struct rdma_user_mmap_entry *entry);

static inline void *skiff_ring_slot(const struct skiff_ring *ring, u32 index)
{
	return ring->shared->data + ((size_t)(index & ring->mask) << ring->shift);
}

/* For the consumer: how many entries wait, from @head on. */
static inline u32 skiff_ring_ready(const struct skiff_ring *ring)
{
	/* Pairs with the producer's release: the entries are complete. */
	return (smp_load_acquire(&ring->shared->producer_index) - ring->head) & ring->mask;
}

static inline void skiff_ring_consume(struct skiff_ring *ring, u32 count)
{
	ring->head += count;
	/* Finish reading the entries before their slots are reused. */
	smp_store_release(&ring->shared->consumer_index, ring->head & ring->mask);
}

/* For the producer: how many entries before @tail are not yet consumed. */
static inline u32 skiff_ring_used(const struct skiff_ring *ring)
{
	/* Pairs with the consumer's release: the other slots are free. */
	return (ring->tail - smp_load_acquire(&ring->shared->consumer_index)) & ring->mask;
}

static inline bool skiff_ring_full(const struct skiff_ring *ring)
{
	return skiff_ring_used(ring) == ring->mask;
}

static inline void skiff_ring_produce(struct skiff_ring *ring, u32 count)
{
	ring->tail += count;
	/* Finish writing the entries before they show. */
	smp_store_release(&ring->shared->producer_index, ring->tail & ring->mask);
}

static_assert(sizeof(struct rxe_sge) == sizeof(struct ib_sge));

/* Returns the total length. Userspace may be rewriting @from, so the copies are added up. */
static inline u64 skiff_sges_copy(struct ib_sge *to, const void *from, u32 count)
{
	u64 length = 0;

	for (; count; count--, to++, from += sizeof(*to)) {
		memcpy(to, from, sizeof(*to));
		barrier();
		length += to->length;
	}
	return length;
}

#endif /* SKIFF_QUEUE_RING_H */
