/* SPDX-License-Identifier: GPL-2.0 */
/* The responder of a connected QP: putting requests in order. */
#ifndef SKIFF_TRANSPORT_RESPONDER_H
#define SKIFF_TRANSPORT_RESPONDER_H

#include "transport/rx.h"

int skiff_responder_receive(struct skiff_run *run, struct skiff_packet *packet);
int skiff_responder_next(struct skiff_run *run, const struct skiff_packet *packet);

#endif /* SKIFF_TRANSPORT_RESPONDER_H */
