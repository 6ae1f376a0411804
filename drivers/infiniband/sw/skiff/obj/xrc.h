/* SPDX-License-Identifier: GPL-2.0 */
/* XRC SRQs, as the packets that name them find them. */
#ifndef SKIFF_OBJ_XRC_H
#define SKIFF_OBJ_XRC_H

#include "obj/qp.h"

int skiff_xrc_publish(struct skiff_srq *srq);
void skiff_xrc_withdraw(struct skiff_srq *srq);

/* For the owner of a target QP, under RCU. */
bool skiff_xrc_borrow(struct skiff_qp *qp, u32 srqn);
void skiff_xrc_return(struct skiff_qp *qp);
const struct ib_pd *skiff_xrc_pd(const struct skiff_qp *qp, u32 srqn);

#endif /* SKIFF_OBJ_XRC_H */
