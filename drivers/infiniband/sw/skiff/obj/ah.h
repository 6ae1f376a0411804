/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_OBJ_AH_H
#define SKIFF_OBJ_AH_H

#include "link/link.h"

/*
 * What a process's work request finds by number. The process may destroy the
 * handle at any moment, so this outlives it by a grace period.
 */
struct skiff_ah_entry {
	struct skiff_address address;
	const struct ib_pd *pd;
	u32 number;
	struct rcu_head rcu;
};

struct skiff_ah {
	struct ib_ah ibah;
	struct skiff_address address;
	struct skiff_ah_entry *entry;
};

static inline struct skiff_ah *to_skiff_ah(struct ib_ah *ibah)
{
	return container_of(ibah, struct skiff_ah, ibah);
}

#endif /* SKIFF_OBJ_AH_H */
