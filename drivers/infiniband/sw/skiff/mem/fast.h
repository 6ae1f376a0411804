/* SPDX-License-Identifier: GPL-2.0 */
/* Fast registration. */
#ifndef SKIFF_MEM_FAST_H
#define SKIFF_MEM_FAST_H

#include "mem/region.h"

/* Every power of two from 4 KiB to 1 GiB, whatever PAGE_SIZE is. */
#define SKIFF_FAST_PAGE_SIZES	GENMASK(30, 12)

struct ib_mr *skiff_fast_create(struct ib_pd *pd, enum ib_mr_type type, u32 max_pages);
int skiff_fast_map(struct ib_mr *ibmr, struct scatterlist *sg, int count, unsigned int *offset);
bool skiff_fast_register(struct skiff_qp *qp, const struct skiff_fast_reg *reg);
bool skiff_fast_invalidate(struct skiff_qp *qp, u32 key);

#endif /* SKIFF_MEM_FAST_H */
