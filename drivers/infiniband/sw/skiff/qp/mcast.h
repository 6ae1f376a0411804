/* SPDX-License-Identifier: GPL-2.0 */
/* Multicast groups. */
#ifndef SKIFF_QP_MCAST_H
#define SKIFF_QP_MCAST_H

#include "qp/qp.h"

int skiff_mcast_attach(struct skiff_qp *qp, const union ib_gid *gid, struct skiff_cause *why);
int skiff_mcast_detach(struct skiff_qp *qp, const union ib_gid *gid);
void skiff_mcast_detach_all(struct skiff_qp *qp);
void skiff_mcast_receive(struct skiff_port *port, struct sk_buff *skb, const union ib_gid *gid);

#endif /* SKIFF_QP_MCAST_H */
