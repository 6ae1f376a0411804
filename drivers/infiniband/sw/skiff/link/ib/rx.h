/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_IB_RX_H
#define SKIFF_IB_RX_H

#include "link/ib/port.h"

void skiff_ib_receive(struct net *net, struct sk_buff *skb, int ifindex);
bool skiff_ib_serves(struct skiff_port *port, const struct sk_buff *skb, u64 netns);
void skiff_ib_receive_own(struct skiff_ib *ib, struct sk_buff *skb, u32 stride);

#endif /* SKIFF_IB_RX_H */
