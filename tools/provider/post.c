// SPDX-License-Identifier: GPL-2.0
/* Posting lists of work requests, and the doorbell. */
#include <unistd.h>

#include "batch.h"

/* The kernel counts the bytes that it holds back only at a doorbell, so large ones ring. */
#define MAX_SILENT_BYTES	4096

/* A doorbell is POST_SEND with no requests. write() is the cheaper way, where it is allowed. */
static int ring_doorbell(struct ibv_qp *qp)
{
	struct context *context = to_context(qp->context);
	struct ib_uverbs_post_send_resp response;
	struct ibv_post_send command = {
		.hdr.command = IB_USER_VERBS_CMD_POST_SEND,
		.hdr.in_words = sizeof(command) / 4,
		.hdr.out_words = sizeof(response) / 4,
		.response = (uintptr_t)&response,
		.qp_handle = qp->handle,
		.wqe_size = sizeof(struct ib_uverbs_send_wr),
	};
	struct ibv_send_wr *unused;

	if (!context->needs_ioctl) {
		if (write(qp->context->cmd_fd, &command, sizeof(command)) >= 0)
			return 0;
		if (errno != EACCES)
			return errno;
		context->needs_ioctl = true;
	}
	return ibv_cmd_post_send(qp, NULL, &unused);
}

/* Has the kernel promised to come for what we have just produced? See struct skiff_send_ring. */
static bool kernel_will_look(const struct qp *qp)
{
	const struct ring *ring = &qp->sq.ring;
	const uint32_t *threshold = &((struct skiff_send_ring *)ring->shared)->doorbell_threshold;

	if (!__atomic_load_n(threshold, __ATOMIC_RELAXED) ||
	    !(to_context(qp->verbs.qp.context)->features & SKIFF_FEATURE_DOORBELL_THRESHOLD))
		return false;

	atomic_thread_fence(memory_order_seq_cst);
	return ring_used(ring, ring->next) < __atomic_load_n(threshold, __ATOMIC_RELAXED);
}

/* End a batch, with at most one doorbell. If that fails, none of the batch will be sent. */
int batch_post(struct qp *qp)
{
	struct send_queue *sq = &qp->sq;
	bool silent = true;

	if (sq->count) {
		ring_produce(&sq->ring, sq->count);
		silent = sq->bytes <= (uint64_t)sq->count * MAX_SILENT_BYTES &&
			 kernel_will_look(qp);
	}
	pthread_spin_unlock(&sq->lock);
	return silent ? 0 : ring_doorbell(&qp->verbs.qp);
}

static void add_request(struct qp *qp, const struct ibv_send_wr *wr)
{
	struct send_queue *sq = &qp->sq;
	struct rxe_send_wr *to = batch_add(sq, wr->wr_id, wr->opcode, wr->send_flags);

	if (!to)
		return;

	to->ex.imm_data = wr->imm_data;
	switch (wr->opcode) {
	case IBV_WR_BIND_MW:
		return set_bind(to, wr->bind_mw.mw, wr->bind_mw.rkey, &wr->bind_mw.bind_info);
	case IBV_WR_LOCAL_INV:
		return;
	case IBV_WR_FLUSH:
		/* Only ibv_wr_flush() can say what to flush. */
		return batch_fail(sq, EINVAL);
	case IBV_WR_ATOMIC_CMP_AND_SWP:
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		set_atomic(to, wr->wr.atomic.rkey, wr->wr.atomic.remote_addr,
			   wr->wr.atomic.compare_add, wr->wr.atomic.swap);
		break;
	default:
		set_remote(to, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
	}

	if (qp->verbs.qp.qp_type == IBV_QPT_UD)
		batch_set_ud(sq, wr->wr.ud.ah, wr->wr.ud.remote_qpn, wr->wr.ud.remote_qkey);
	else if (qp->verbs.qp.qp_type == IBV_QPT_XRC_SEND)
		batch_set_srqn(sq, wr->qp_type.xrc.remote_srqn);

	if (!(wr->send_flags & IBV_SEND_INLINE) || (uint32_t)wr->num_sge > sq->max_sge)
		return batch_set_sges(sq, wr->sg_list, (uint32_t)wr->num_sge);
	for (int i = 0; i < wr->num_sge; i++)
		batch_append_inline(sq, (void *)(uintptr_t)wr->sg_list[i].addr,
				    wr->sg_list[i].length);
}

static int post_send(struct ibv_qp *ibv, struct ibv_send_wr *first, struct ibv_send_wr **bad_wr)
{
	struct qp *qp = to_qp(ibv);
	struct ibv_send_wr *wr;
	int err, refused;

	if (!qp->sq.ring.shared) {
		*bad_wr = first;
		return EINVAL;
	}

	batch_start(&qp->sq);
	for (wr = first; wr; wr = wr->next) {
		add_request(qp, wr);
		if (qp->sq.error)
			break;
	}
	err = qp->sq.error;

	refused = batch_post(qp);
	if (refused || err)
		*bad_wr = refused ? first : wr;
	return refused ?: err;
}

/* For a window of type 1, whose next key we choose. */
static int bind_mw(struct ibv_qp *qp, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
	struct ibv_send_wr *bad_wr, wr = {
		.wr_id = bind->wr_id,
		.opcode = IBV_WR_BIND_MW,
		.send_flags = bind->send_flags,
		.bind_mw = { mw, ibv_inc_rkey(mw->rkey), bind->bind_info },
	};
	int err = post_send(qp, &wr, &bad_wr);

	if (!err)
		mw->rkey = wr.bind_mw.rkey;
	return err;
}

static int post_receive(struct receive_queue *rq, const struct ibv_recv_wr *wr)
{
	struct rxe_recv_wqe *entry = ring_free_slot(&rq->ring, rq->ring.next);

	if ((uint32_t)wr->num_sge > rq->max_sge)
		return EINVAL;
	if (!entry)
		return ENOMEM;

	entry->wr_id = wr->wr_id;
	entry->dma.num_sge = wr->num_sge;
	for (int i = 0; i < wr->num_sge; i++)
		memcpy(&entry->dma.sge[i], &wr->sg_list[i], sizeof(*wr->sg_list));
	ring_produce(&rq->ring, 1);
	return 0;
}

/* Receives have no doorbell: the kernel looks when it needs one. */
int post_receives(struct receive_queue *rq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	int err = 0;

	pthread_spin_lock(&rq->lock);
	for (; wr && !err; wr = wr->next) {
		err = post_receive(rq, wr);
		if (err)
			*bad_wr = wr;
	}
	pthread_spin_unlock(&rq->lock);
	return err;
}

static int post_recv(struct ibv_qp *ibv, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr)
{
	struct receive_queue *rq = &to_qp(ibv)->rq;

	if (!rq->ring.shared || ibv->state == IBV_QPS_RESET) {
		*bad_wr = wr;
		return EINVAL;
	}
	return post_receives(rq, wr, bad_wr);
}

const struct verbs_context_ops post_verbs = {
	.bind_mw = bind_mw,
	.post_recv = post_recv,
	.post_send = post_send,
};
