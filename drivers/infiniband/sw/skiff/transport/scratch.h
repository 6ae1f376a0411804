/* SPDX-License-Identifier: GPL-2.0 */
/* The pages in which packets are built. */
#ifndef SKIFF_TRANSPORT_SCRATCH_H
#define SKIFF_TRANSPORT_SCRATCH_H

#include <linux/bvec.h>

void skiff_scratch_lock(void);
void skiff_scratch_unlock(void);
void *skiff_scratch_get(u32 len, u32 *count, struct bio_vec *piece);
void skiff_scratch_exit(void);

#endif /* SKIFF_TRANSPORT_SCRATCH_H */
