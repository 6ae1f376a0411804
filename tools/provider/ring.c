// SPDX-License-Identifier: GPL-2.0
#include <sys/mman.h>

#include "ring.h"

/* Map a new ring in place of the old one, which stays if that fails. Size 0 is no ring. */
int ring_map(struct ring *ring, struct ibv_context *context, const struct mminfo *info)
{
	struct rxe_queue_buf *shared;

	if (!info->size)
		return 0;

	shared = mmap(NULL, info->size, PROT_READ | PROT_WRITE, MAP_SHARED, context->cmd_fd,
		      info->offset);
	if (shared == MAP_FAILED)
		return errno;

	ring_unmap(ring);
	*ring = (struct ring) {
		.shared = shared,
		.size = info->size,
		.mask = shared->index_mask,
		.shift = shared->log2_elem_size,
	};
	return 0;
}

void ring_unmap(struct ring *ring)
{
	if (ring->shared)
		munmap(ring->shared, ring->size);
}
