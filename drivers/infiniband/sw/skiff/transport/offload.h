/* SPDX-License-Identifier: GPL-2.0 */
/* Checksum and large-send offload for IPoIB's datagrams. */
#ifndef SKIFF_TRANSPORT_OFFLOAD_H
#define SKIFF_TRANSPORT_OFFLOAD_H

#include "qp/qp.h"

static inline bool skiff_offload_is_wanted(const struct skiff_send_wqe *wqe)
{
	return wqe->flags & IB_SEND_IP_CSUM || wqe->opcode == IB_WR_LSO;
}

int skiff_offload(struct skiff_turn *turn, const struct skiff_send_wqe *wqe, u32 index,
		  struct skiff_payload *payload);

#endif /* SKIFF_TRANSPORT_OFFLOAD_H */
