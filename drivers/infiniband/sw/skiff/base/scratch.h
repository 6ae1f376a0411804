/* SPDX-License-Identifier: GPL-2.0 */
/* The memory in which packets are built. All of this needs bottom halves off. */
#ifndef SKIFF_BASE_SCRATCH_H
#define SKIFF_BASE_SCRATCH_H

#include <linux/bvec.h>
#include <linux/skbuff.h>

struct sk_buff *skiff_scratch_skb(u32 headroom);
void *skiff_scratch_get(u32 len, u32 count, struct bio_vec *piece);
bool skiff_scratch_append(struct sk_buff *skb, const void *data, u32 len);
void skiff_scratch_exit(void);

#endif /* SKIFF_BASE_SCRATCH_H */
