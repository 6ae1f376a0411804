/* SPDX-License-Identifier: GPL-2.0 */
/* How the verbs and the link get a QP to work. */
#ifndef SKIFF_TRANSPORT_ENGINE_H
#define SKIFF_TRANSPORT_ENGINE_H

#include "obj/qp.h"

void skiff_engine_init(struct skiff_qp *qp);
void skiff_engine_kick(struct skiff_qp *qp);
void skiff_engine_doorbell(struct skiff_qp *qp);
void skiff_engine_hurry(struct skiff_qp *qp);
void skiff_engine_deliver(struct skiff_qp *qp, struct sk_buff *skb);
void skiff_engine_pause(struct skiff_qp *qp);
void skiff_engine_resume(struct skiff_qp *qp);
void skiff_engine_stop(struct skiff_qp *qp);

#endif /* SKIFF_TRANSPORT_ENGINE_H */
