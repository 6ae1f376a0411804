/* SPDX-License-Identifier: GPL-2.0 */
/* From a received train to the half of the QP that each segment is for. */
#ifndef SKIFF_TRANSPORT_INPUT_H
#define SKIFF_TRANSPORT_INPUT_H

#include "qp/qp.h"

bool skiff_input(struct skiff_turn *turn, struct sk_buff *skb);

#endif /* SKIFF_TRANSPORT_INPUT_H */
