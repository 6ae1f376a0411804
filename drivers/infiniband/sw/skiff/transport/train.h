/* SPDX-License-Identifier: GPL-2.0 */
/* Building packets, and sending them in trains. */
#ifndef SKIFF_TRANSPORT_TRAIN_H
#define SKIFF_TRANSPORT_TRAIN_H

#include "transport/run.h"
#include "wire/header.h"

/**
 * struct skiff_payload - where a packet's payload comes from
 * @data: private memory; if NULL, @span
 * @span: a consumer's memory
 * @offset: into either
 * @unchanging: the owner of @span may not touch it before the completion
 */
struct skiff_payload {
	const void *data;
	struct skiff_span span;
	u32 offset;
	bool unchanging;
};

int skiff_train_add(struct skiff_run *run, struct skiff_header *header,
		    struct skiff_payload *payload, u32 count);
void skiff_train_add_control(struct skiff_run *run, const struct skiff_header *header,
			     const struct skiff_payload *payload);
void __skiff_train_send(struct skiff_run *run);

static inline void skiff_train_send(struct skiff_run *run)
{
	if (run->train.out.skb)
		__skiff_train_send(run);
}

/* The start of any header for a QP's peer. */
static inline struct skiff_header skiff_header_for(const struct skiff_run *run, u8 opcode, u32 psn)
{
	return (struct skiff_header) {
		.opcode = opcode,
		.pkey = READ_ONCE(run->port->pkeys[run->qp->attr.pkey_index]),
		.qpn = run->qp->path.remote_qpn,
		.psn = psn,
	};
}

#endif /* SKIFF_TRANSPORT_TRAIN_H */
