/* SPDX-License-Identifier: GPL-2.0 */
/* Moving bytes in and out of a span. Each call fails as skiff_mem_find() does. */
#ifndef SKIFF_MEM_COPY_H
#define SKIFF_MEM_COPY_H

#include "mem/access.h"

enum skiff_atomic_op {
	SKIFF_COMPARE_SWAP,
	SKIFF_FETCH_ADD,
	SKIFF_STORE,
};

int skiff_mem_read(struct skiff_cursor *cursor, const struct skiff_span *span, u32 offset,
		   const struct kvec *to, u32 len);
int skiff_mem_write(struct skiff_cursor *cursor, const struct skiff_span *span, u32 offset,
		    const struct kvec *from, u32 len);
int skiff_mem_atomic(struct skiff_cursor *cursor, const struct skiff_span *span,
		     enum skiff_atomic_op op, u64 operand, u64 compare, u64 *original);

#endif /* SKIFF_MEM_COPY_H */
