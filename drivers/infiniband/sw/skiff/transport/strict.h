/* SPDX-License-Identifier: GPL-2.0 */
/* Strict mode. All of it is for the owner of a QP that has it, unless it says otherwise. */
#ifndef SKIFF_TRANSPORT_STRICT_H
#define SKIFF_TRANSPORT_STRICT_H

#include "mem/access.h"
#include "wire/segment.h"

struct skiff_qp;
struct skiff_send_wqe;
struct skiff_strict;
struct skiff_turn;

struct skiff_strict *skiff_strict_alloc(u32 depth);
void skiff_strict_reset(struct skiff_qp *qp);
void skiff_strict_end_turn(struct skiff_turn *turn);
bool skiff_strict_is_jammed(const struct skiff_strict *strict);

void skiff_strict_inspect(struct skiff_turn *turn, u32 tail);
bool skiff_strict_may_start(struct skiff_turn *turn, struct skiff_send_wqe *wqe);
void skiff_strict_finish(struct skiff_turn *turn, u32 index);
void skiff_strict_complete(struct skiff_qp *qp, u32 index);

bool skiff_strict_holds_responses(struct skiff_turn *turn);
void skiff_strict_responded(struct skiff_strict *strict);
int skiff_strict_write_last(struct skiff_turn *turn, const struct skiff_sgl *sgl, u32 offset,
			    const struct skiff_segment *seg);

#endif /* SKIFF_TRANSPORT_STRICT_H */
