/* SPDX-License-Identifier: GPL-2.0 */
/* The receiving side of XRC. These need skiff's own provider. */
#ifndef HARNESS_XRC_H
#define HARNESS_XRC_H

#include "qp.h"

/* Returns NULL if that is refused. */
struct ibv_xrcd *xrcd_open(struct ibv_context *ctx, int fd, int oflags);
/* One that no file names. */
struct ibv_xrcd *xrcd_new(struct end *end);
/* Its requests may have four SGEs. */
struct ibv_srq *xrc_srq_new(struct ibv_xrcd *xrcd, struct ibv_pd *pd, struct ibv_cq *cq,
			    unsigned int depth);
uint32_t xrc_srq_number(struct ibv_srq *srq);
/* In the reset state. */
struct qp *xrc_target_new(struct end *end, struct ibv_xrcd *xrcd);

#endif
