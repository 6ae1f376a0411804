/* SPDX-License-Identifier: GPL-2.0 */
/* Memory windows, of types 1 and 2B. */
#ifndef SKIFF_MEM_WINDOW_H
#define SKIFF_MEM_WINDOW_H

#include "mem/region.h"

/* The core frees this as soon as dealloc_mw returns, so the window is allocated apart. */
struct skiff_window_handle {
	struct ib_mw ibmw;
	struct skiff_window *window;
};

int skiff_window_create(struct ib_mw *ibmw, struct ib_udata *udata);
int skiff_window_destroy(struct ib_mw *ibmw);
bool skiff_window_bind(struct skiff_qp *qp, const struct skiff_bind *bind);
bool skiff_window_invalidate(struct skiff_qp *qp, u32 key);

#endif /* SKIFF_MEM_WINDOW_H */
