/* SPDX-License-Identifier: GPL-2.0 */
/* Our end of a ring that the kernel has made. Its owner's lock serialises our side. */
#ifndef SKIFF_RING_H
#define SKIFF_RING_H

#include <infiniband/verbs.h>
#include <rdma/rdma_user_rxe.h>

struct ring {
	struct rxe_queue_buf *shared;	/* NULL if there is no ring */
	size_t size;
	uint32_t mask;
	uint32_t shift;
	uint32_t next;			/* where we produce or consume, not masked */
};

int ring_map(struct ring *ring, struct ibv_context *context, const struct mminfo *info);
void ring_unmap(struct ring *ring);

static inline void *ring_slot(const struct ring *ring, uint32_t index)
{
	return ring->shared->data + ((size_t)(index & ring->mask) << ring->shift);
}

/* For the producer: how many entries before @index the kernel has yet to free. */
static inline uint32_t ring_used(const struct ring *ring, uint32_t index)
{
	return (index - __atomic_load_n(&ring->shared->consumer_index, __ATOMIC_ACQUIRE)) &
	       ring->mask;
}

/* For the producer: the slot at @index, or NULL if the ring is full. */
static inline void *ring_free_slot(const struct ring *ring, uint32_t index)
{
	return ring_used(ring, index) == ring->mask ? NULL : ring_slot(ring, index);
}

static inline void ring_produce(struct ring *ring, uint32_t count)
{
	ring->next += count;
	__atomic_store_n(&ring->shared->producer_index, ring->next & ring->mask, __ATOMIC_RELEASE);
}

/* For the consumer: how many entries wait. */
static inline uint32_t ring_ready(const struct ring *ring)
{
	return (__atomic_load_n(&ring->shared->producer_index, __ATOMIC_ACQUIRE) - ring->next) &
	       ring->mask;
}

static inline void ring_consume(struct ring *ring, uint32_t count)
{
	ring->next += count;
	__atomic_store_n(&ring->shared->consumer_index, ring->next & ring->mask, __ATOMIC_RELEASE);
}

#endif /* SKIFF_RING_H */
