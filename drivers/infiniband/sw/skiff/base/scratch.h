/* SPDX-License-Identifier: GPL-2.0 */
/* The memory in which packets are built. All of this needs bottom halves off. */
#ifndef SKIFF_BASE_SCRATCH_H
#define SKIFF_BASE_SCRATCH_H

#include <linux/bvec.h>
#include <linux/skbuff.h>

/* Every @gfp below is this, with __GFP_MEMALLOC for a sender that may use the reserves. */
#define SKIFF_GFP	(GFP_ATOMIC | __GFP_NOWARN)

struct sk_buff *skiff_scratch_skb(u32 headroom, gfp_t gfp);
void *skiff_scratch_get(u32 len, u32 count, struct bio_vec *piece, gfp_t gfp);
bool skiff_scratch_append(struct sk_buff *skb, const void *data, u32 len, gfp_t gfp);
void skiff_scratch_exit(void);

#endif /* SKIFF_BASE_SCRATCH_H */
