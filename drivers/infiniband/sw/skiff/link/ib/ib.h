/* SPDX-License-Identifier: GPL-2.0 */
/* The InfiniBand link, which exists with CONFIG_RDMA_SKIFF_IB. */
#ifndef SKIFF_LINK_IB_H
#define SKIFF_LINK_IB_H

#include "link/link.h"

extern const struct skiff_link_ops skiff_ib_ops;

int skiff_ib_init(void);
void skiff_ib_exit(void);

#endif /* SKIFF_LINK_IB_H */
