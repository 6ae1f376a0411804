/* SPDX-License-Identifier: GPL-2.0 */
/* Taking a list of SGEs from a consumer. */
#ifndef SKIFF_OBJ_SGE_H
#define SKIFF_OBJ_SGE_H

#include <rdma/ib_verbs.h>
#include <rdma/rdma_user_rxe.h>

static_assert(sizeof(struct rxe_sge) == sizeof(struct ib_sge));

/* Returns the total length. A process may be rewriting @from, so the copies are added up. */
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

#endif /* SKIFF_OBJ_SGE_H */
