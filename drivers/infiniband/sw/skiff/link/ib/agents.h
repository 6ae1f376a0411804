/* SPDX-License-Identifier: GPL-2.0 */
/* The subnet management agent and the performance management agent. */
#ifndef SKIFF_IB_AGENTS_H
#define SKIFF_IB_AGENTS_H

#include <rdma/ib_pma.h>
#include <rdma/ib_smi.h>

#define SKIFF_IB_RESP_TIME_VALUE 18	/* 4.096 us << 18 is a second */

struct skiff_ib;

/* Both run under the port's lock, and return IB_MAD_RESULT_* flags. */
int skiff_ib_sma(struct skiff_ib *ib, int flags, const struct ib_smp *in,
		 struct ib_smp *out);
int skiff_ib_pma(struct skiff_ib *ib, const struct ib_pma_mad *in, struct ib_pma_mad *out);

#endif
