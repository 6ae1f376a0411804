/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_TRANSPORT_DISPATCH_H
#define SKIFF_TRANSPORT_DISPATCH_H

#include "link/link.h"

void skiff_dispatch(struct skiff_port *port, struct sk_buff *skb);

#endif /* SKIFF_TRANSPORT_DISPATCH_H */
