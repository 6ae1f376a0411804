/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Writing a batch of send requests, for both ways to post.
 *
 * Only what could not be written is refused here. The kernel checks everything
 * else, and reports it in a completion. After an error the batch takes no more.
 */
#ifndef SKIFF_BATCH_H
#define SKIFF_BATCH_H

#include "provider.h"

#define MAX_SRQN	0xffffff

int batch_post(struct qp *qp);

static inline void batch_start(struct send_queue *sq)
{
	pthread_spin_lock(&sq->lock);
	sq->count = 0;
	sq->bytes = 0;
	sq->last = NULL;
	sq->error = 0;
}

static inline void batch_abort(struct send_queue *sq)
{
	pthread_spin_unlock(&sq->lock);
}

/* Takes the latest request back, if it has been begun. */
static inline void batch_fail(struct send_queue *sq, int err)
{
	sq->count -= !!sq->last;
	sq->last = NULL;
	sq->error = sq->error ?: err;
}

/* Begin a request that has no payload yet. Returns NULL if the batch has failed. */
static inline struct rxe_send_wr *batch_add(struct send_queue *sq, uint64_t wr_id,
					    enum ibv_wr_opcode opcode, unsigned int flags)
{
	struct rxe_send_wqe *entry = ring_free_slot(&sq->ring, sq->ring.next + sq->count);

	sq->last = sq->error ? NULL : entry;
	if (!sq->last) {
		batch_fail(sq, ENOMEM);
		return NULL;
	}

	sq->count++;
	entry->wr.wr_id = wr_id;
	entry->wr.opcode = opcode;
	entry->wr.send_flags = flags & ~IBV_SEND_INLINE;
	entry->dma.num_sge = 0;
	entry->dma.length = 0;
	return &entry->wr;
}

static inline void batch_set_sges(struct send_queue *sq, const struct ibv_sge *sge, size_t count)
{
	if (!sq->last || count > sq->max_sge)
		return batch_fail(sq, EINVAL);

	sq->last->dma.num_sge = count;
	for (size_t i = 0; i < count; i++) {
		memcpy(&sq->last->dma.sge[i], &sge[i], sizeof(*sge));
		sq->bytes += sge[i].length;
	}
}

static inline void batch_append_inline(struct send_queue *sq, const void *data, size_t length)
{
	struct rxe_send_wqe *entry = sq->last;

	if (!entry || length > sq->max_inline - entry->dma.length)
		return batch_fail(sq, EINVAL);

	if (length)
		memcpy(entry->dma.inline_data + entry->dma.length, data, length);
	entry->dma.length += length;
	entry->wr.send_flags |= IBV_SEND_INLINE;
	sq->bytes += length;
}

static inline void batch_set_ud(struct send_queue *sq, struct ibv_ah *ah, uint32_t qpn,
				uint32_t qkey)
{
	if (!sq->last || !ah)
		return batch_fail(sq, EINVAL);

	sq->last->wr.wr.ud.ah_num = container_of(ah, struct ah, ibv)->number;
	sq->last->wr.wr.ud.remote_qpn = qpn;
	sq->last->wr.wr.ud.remote_qkey = qkey;
}

static inline void batch_set_srqn(struct send_queue *sq, uint32_t srqn)
{
	if (!sq->last || srqn > MAX_SRQN)
		return batch_fail(sq, EINVAL);

	((struct skiff_xrc_wr *)&sq->last->wr)->remote_srqn = srqn;
}

static inline void set_remote(struct rxe_send_wr *wr, uint32_t rkey, uint64_t address)
{
	wr->wr.rdma.remote_addr = address;
	wr->wr.rdma.rkey = rkey;
}

static inline void set_atomic(struct rxe_send_wr *wr, uint32_t rkey, uint64_t address,
			      uint64_t compare_add, uint64_t swap)
{
	wr->wr.atomic.remote_addr = address;
	wr->wr.atomic.rkey = rkey;
	wr->wr.atomic.compare_add = compare_add;
	wr->wr.atomic.swap = swap;
}

static inline void set_bind(struct rxe_send_wr *wr, const struct ibv_mw *mw, uint32_t rkey,
			    const struct ibv_mw_bind_info *info)
{
	wr->wr.mw.addr = info->addr;
	wr->wr.mw.length = info->length;
	wr->wr.mw.mr_lkey = info->mr ? info->mr->lkey : 0;
	wr->wr.mw.mw_rkey = mw->rkey;
	wr->wr.mw.rkey = rkey;
	wr->wr.mw.access = info->mw_access_flags;
}

#endif /* SKIFF_BATCH_H */
