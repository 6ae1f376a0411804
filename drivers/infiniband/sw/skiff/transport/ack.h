/* SPDX-License-Identifier: GPL-2.0 */
/* The requester's side of responses. */
#ifndef SKIFF_TRANSPORT_ACK_H
#define SKIFF_TRANSPORT_ACK_H

#include "transport/rx.h"

/* The bit of the requester's placed responses that stands for a PSN. */
static inline unsigned int skiff_placed_bit(u32 psn)
{
	return psn % SKIFF_MAX_WINDOW;
}

void skiff_ack_advance(struct skiff_run *run);
int skiff_ack_receive(struct skiff_run *run, struct skiff_packet *packet);

#endif /* SKIFF_TRANSPORT_ACK_H */
