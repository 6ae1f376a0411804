/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_TRANSPORT_DATAGRAM_H
#define SKIFF_TRANSPORT_DATAGRAM_H

#include "transport/rx.h"

int skiff_datagram_receive(struct skiff_run *run, const struct skiff_packet *packet,
			   const struct sk_buff *skb, u32 len, u16 pkey_index);

#endif /* SKIFF_TRANSPORT_DATAGRAM_H */
