/* SPDX-License-Identifier: GPL-2.0 */
/* Packets of a reliable QP that arrive after a hole. */
#ifndef SKIFF_TRANSPORT_REORDER_H
#define SKIFF_TRANSPORT_REORDER_H

#include "transport/rx.h"

void skiff_reorder_keep(struct skiff_run *run, const struct skiff_packet *packet);
int skiff_reorder_drain(struct skiff_run *run);
void skiff_reorder_discard(struct skiff_qp *qp);

#endif /* SKIFF_TRANSPORT_REORDER_H */
