/* SPDX-License-Identifier: GPL-2.0 */
/* What a reliable responder sends. All of it is for the QP's owner, unless it says otherwise. */
#ifndef SKIFF_TRANSPORT_RESPONSE_H
#define SKIFF_TRANSPORT_RESPONSE_H

#include "wire/segment.h"

struct skiff_qp;
struct skiff_response_slot;
struct skiff_turn;

/* The responder's resources (IBA 9.4.4). The indices are not masked. */
struct skiff_responses {
	/* private: */
	struct skiff_response_slot *slots;
	u32 depth;		/* 0 or a power of two */
	u32 head;		/* the oldest response that is not wholly sent */
	u32 tail;
	u32 result_tail;	/* the next result of an atomic to overwrite */
	u32 sent_psn;		/* the PSN after the response that was sent last */
};

struct skiff_response_slot *skiff_responses_alloc(u8 max_dest_rd_atomic);
void skiff_responses_init(struct skiff_responses *responses, struct skiff_response_slot **slots,
			  u8 max_dest_rd_atomic);
void skiff_responses_reset(struct skiff_responses *responses);
void skiff_responses_queue(struct skiff_responses *responses, const struct skiff_header *request,
			   u64 original);
void skiff_responses_replay(struct skiff_turn *turn, struct skiff_responses *responses,
			    const struct skiff_header *request);
u32 skiff_responses_outstanding(const struct skiff_responses *responses);
bool skiff_responses_send(struct skiff_turn *turn, struct skiff_responses *responses, u32 msn);
void skiff_send_ack(struct skiff_turn *turn, u8 syndrome, u32 psn, u32 msn);

/* This changes only in modify_qp. */
static inline u32 skiff_responses_depth(const struct skiff_responses *responses)
{
	return responses->depth;
}

static inline bool skiff_responses_are_empty(const struct skiff_responses *responses)
{
	return responses->head == responses->tail;
}

static inline bool skiff_responses_are_full(const struct skiff_responses *responses)
{
	return responses->tail - responses->head == responses->depth;
}

#endif /* SKIFF_TRANSPORT_RESPONSE_H */
