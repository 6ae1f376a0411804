// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>

#include "stream.h"

#define WORD		sizeof(uint64_t)
#define MAX_SKEW	64

static size_t word_offset(const struct stream *stream)
{
	return STREAM_DEPTH * stream->slot_size;
}

struct stream *stream_new(struct qp *qp, size_t max_len)
{
	struct stream *stream = must(malloc(sizeof(*stream)));

	*stream = (struct stream){
		.opcodes = rc_opcodes,
		.n_opcodes = ARRAY_SIZE(rc_opcodes),
		.max_len = max_len,
		.depth = STREAM_DEPTH,
		.qp = qp,
		.slot_size = (max_len / WORD + 1) * WORD + MAX_SKEW,
	};
	stream->local = buf_new(qp->end, word_offset(stream));
	stream->remote = buf_new(qp->peer->end, word_offset(stream) + WORD);
	return stream;
}

struct stream *stream_of(struct qp *qp, enum ibv_wr_opcode opcode, size_t len)
{
	struct stream *stream = stream_new(qp, len);

	while (*stream->opcodes != opcode)
		stream->opcodes++;
	stream->n_opcodes = 1;
	stream->min_len = len;
	return stream;
}

void stream_free(struct stream *stream)
{
	struct buf *bufs[] = { stream->local, stream->remote };

	array_for_each(buf, bufs) {
		buf_check(*buf);
		buf_deregister(*buf);
		buf_forget(*buf);
	}
	free(stream);
}

static struct op *op_at(struct stream *stream, uint64_t number)
{
	return &stream->ops[number % STREAM_DEPTH];
}

/* As many small messages as large ones. */
static size_t choose_len(const struct stream *stream)
{
	size_t range = stream->max_len - stream->min_len;

	return stream->min_len + rnd_range(0, one_in(2) ? range : range >> rnd_range(1, 12));
}

static struct op choose_op(struct stream *stream)
{
	enum ibv_wr_opcode opcode = stream->opcodes[rnd() % stream->n_opcodes];
	size_t slot = stream->posted % STREAM_DEPTH * stream->slot_size;
	size_t local = slot + rnd() % MAX_SKEW, remote = slot + rnd() % MAX_SKEW;
	size_t len = choose_len(stream);

	if (opcode_is_atomic(opcode))
		return op_make(opcode, stream->local, slot, stream->remote, word_offset(stream), 0);
	if (opcode_fetches(opcode))
		buf_randomize(stream->remote, remote, len);
	else
		buf_randomize(stream->local, local, len);
	return op_make(opcode, stream->local, local, stream->remote, remote, len);
}

void stream_fill(struct stream *stream)
{
	while (!stream->status && stream->posted - stream->completed < stream->depth) {
		struct op *op = op_at(stream, stream->posted);

		*op = choose_op(stream);
		op->id = stream->posted++;
		op_post(stream->qp, op);
	}
}

static void check_span(const struct op *op, const struct spans *spans)
{
	const struct span *span = spans->at;

	if (!spans->n ||
	    !memcmp(span->buf->mem + span->off, span->buf->model + span->off, span->len))
		return;
	trying("request %" PRIu64 ", a %s of %zu bytes at %zu", op->id, opcode_name(op->opcode),
	       span->len, span->off);
	buf_check(span->buf);
	fail("the data was not there when the request completed");
}

bool stream_reap(struct stream *stream)
{
	uint64_t before = stream->completed;
	struct ibv_wc wc;

	while (!stream->status && ibv_poll_cq(stream->qp->ibv->send_cq, 1, &wc) == 1) {
		struct op *op = op_at(stream, stream->completed);

		check(stream->completed < stream->posted);
		check_eq(wc.wr_id, op->id);
		stream->status = wc.status;
		if (wc.status)
			return true;
		op_expect_recv(stream->qp, op);
		op_apply(op);
		check_span(op, opcode_fetches(op->opcode) ? &op->local : &op->remote);
		stream->bytes += spans_len(&op->local);
		stream->completed++;
	}
	return stream->completed != before;
}

static void check_alive(struct stream *stream)
{
	if (stream->status)
		fail("request %" PRIu64 ", a %s, completed with '%s'", stream->completed,
		     opcode_name(op_at(stream, stream->completed)->opcode),
		     ibv_wc_status_str(stream->status));
}

static uint64_t streams_step(struct stream **streams, int n)
{
	uint64_t done = 0;

	for (int i = 0; i < n; i++) {
		uint64_t before = streams[i]->completed;

		stream_fill(streams[i]);
		stream_reap(streams[i]);
		check_alive(streams[i]);
		done += streams[i]->completed - before;
	}
	return done;
}

void streams_run(struct stream **streams, int n, uint64_t count)
{
	for (uint64_t done = 0, more; done < count; done += more)
		wait_until((more = streams_step(streams, n)));
}

void stream_drain(struct stream *stream)
{
	while (stream->completed < stream->posted) {
		wait_until(stream_reap(stream));
		check_alive(stream);
	}
	buf_check(stream->local);
	buf_check(stream->remote);
}

void stream_run(struct stream *stream, uint64_t count)
{
	streams_run(&stream, 1, count);
	stream_drain(stream);
}

/* A READ that still waits for its data is flushed ahead of the request that is to blame. */
enum ibv_wc_status status_after(enum ibv_wc_status so_far, enum ibv_wc_status next)
{
	if (!so_far)
		return next;
	if (next == IBV_WC_WR_FLUSH_ERR)
		return so_far;
	check(next != IBV_WC_SUCCESS);
	check_eq(so_far, IBV_WC_WR_FLUSH_ERR);
	return next;
}

enum ibv_wc_status stream_run_to_failure(struct stream *stream)
{
	while (!stream->status) {
		stream_fill(stream);
		wait_until(stream_reap(stream));
	}
	for (uint64_t id = stream->completed + 1; id < stream->posted; id++) {
		struct ibv_wc wc = next_wc(stream->qp->ibv->send_cq);

		check_eq(wc.wr_id, id);
		stream->status = status_after(stream->status, wc.status);
	}
	expect_no_wc(stream->qp->ibv->send_cq);
	return stream->status;
}

void stream_excuse(struct stream *stream)
{
	for (uint64_t id = stream->completed; id < stream->posted; id++) {
		struct op *op = op_at(stream, id);

		if (!op->local.n)
			continue;
		if (opcode_fetches(op->opcode))
			buf_accept(stream->local, op->local.at->off, op->local.at->len);
		if (op->opcode != IBV_WR_RDMA_READ)
			buf_accept(stream->remote, op->remote.at->off, op->remote.at->len);
	}
}

void stream_recover(struct stream *stream)
{
	struct qp *peer = stream->qp->peer;

	qp_move(peer, IBV_QPS_ERR);
	/* A request that failed may have been received all the same. */
	for (uint64_t id = stream->completed; id < stream->posted; id++)
		if (opcode_needs_recv(op_at(stream, id)->opcode))
			check_eq(next_wc(peer->ibv->recv_cq).wr_id, id);
	expect_no_wc(peer->ibv->recv_cq);
	qp_reconnect(stream->qp);
	stream_excuse(stream);
	stream->completed = stream->posted;
	stream->status = IBV_WC_SUCCESS;
}
