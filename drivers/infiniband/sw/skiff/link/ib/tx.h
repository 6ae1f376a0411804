/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_IB_TX_H
#define SKIFF_IB_TX_H

#include "link/ib/port.h"

void skiff_ib_tx_init(struct skiff_ib *ib);
void skiff_ib_tx_exit(struct skiff_ib *ib);
int skiff_ib_choose_source(struct skiff_ib *ib, const struct in6_addr *remote,
			   struct in6_addr *local);
void skiff_ib_send_control(struct skiff_ib *ib, const struct skiff_ib_hop *to, const void *data,
			   u32 len);

/* For struct skiff_link_ops. */
void skiff_ib_connect(struct skiff_port *port, struct skiff_path *path);
void skiff_ib_disconnect(struct skiff_port *port, struct skiff_path *path);
void skiff_ib_transmit(struct skiff_port *port, struct skiff_path *path,
		       const struct skiff_departure *train);

#endif /* SKIFF_IB_TX_H */
