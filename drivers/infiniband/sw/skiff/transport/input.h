/* SPDX-License-Identifier: GPL-2.0 */
/* From a received train to the half of the QP that each segment is for. */
#ifndef SKIFF_TRANSPORT_INPUT_H
#define SKIFF_TRANSPORT_INPUT_H

#include "link/whole.h"
#include "qp/qp.h"

bool skiff_input(struct skiff_turn *turn, struct sk_buff *skb);
bool skiff_input_is_ready(const struct skiff_qp *qp, const struct skiff_whole *whole);
bool skiff_input_whole(struct skiff_turn *turn, struct skiff_whole *whole);

#endif /* SKIFF_TRANSPORT_INPUT_H */
