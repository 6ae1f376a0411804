/* SPDX-License-Identifier: GPL-2.0 */
/* The TCP link. */
#ifndef SKIFF_LINK_TCP_H
#define SKIFF_LINK_TCP_H

#include "link/link.h"

extern const struct skiff_link_ops skiff_tcp_ops;

int skiff_tcp_set_tls(struct skiff_port *port, bool tls);

#ifdef CONFIG_RDMA_SKIFF_TCP
int skiff_tcp_init(void);
void skiff_tcp_exit(void);
#else
static inline int skiff_tcp_init(void) { return 0; }
static inline void skiff_tcp_exit(void) { }
#endif

#endif /* SKIFF_LINK_TCP_H */
