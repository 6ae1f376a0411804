// SPDX-License-Identifier: GPL-2.0
/*
 * A QP's way to its link: admitting trains, and finding each segment's pages.
 *
 * Each train of requests or responses is admitted by the path's txq (link/txq.c) before
 * it is built. If the txq is not open, the QP joins its line and sends nothing more until
 * it is woken with a quantum. ACKs, NAKs and CNPs are not throttled.
 *
 * The pages of a segment are valid while the turn's cursor holds their MR's lock. That
 * is never held across a transmit, nor while waiting for another MR's. So a segment ends
 * where its key does, and a packet that has bytes of two keys is gathered first.
 *
 * A segment leaves in one of three ways: as packets, as a record of a stream, or whole to
 * a QP of the same port. That last way has no train and no txq, and the other QP copies
 * straight from the sender's MR.
 */
#include "base/bulk.h"
#include "link/whole.h"
#include "qp/qp.h"

/* A train's worth of small pages, and a few SGE boundaries. */
#define MAX_PIECES	20

struct output_bounce {
	u8 bytes[SKIFF_MAX_MTU] __aligned(sizeof(long));
};

/* Turns cannot be preempted, and a QP that is borrowed for these bytes sends no payload. */
static struct output_bounce __percpu *output_bounce;

int __init skiff_output_module_init(void)
{
	output_bounce = alloc_percpu(struct output_bounce);
	return output_bounce ? 0 : -ENOMEM;
}

void skiff_output_module_exit(void)
{
	free_percpu(output_bounce);
}

/**
 * skiff_output_reset() - release the QP's path, and its place in the line for the NIC
 * @qp: with no open train
 *
 * Context: the QP's owner.
 */
void skiff_output_reset(struct skiff_qp *qp)
{
	struct skiff_output *output = &qp->output;
	struct skiff_port *port = &qp->dev->port;

	lockdep_assert_held(qp);
	if (!output->connected)
		return;

	if (output->throttled)
		skiff_txq_leave(qp->path.txq, &output->waiter);
	WRITE_ONCE(output->throttled, false);
	skiff_zerocopy_recall(qp);
	skiff_txq_put(qp->path.txq);
	port->ops->disconnect(port, &qp->path);
	qp->path.remote_qpn = 0;
	output->connected = false;
}

/**
 * skiff_output_connect() - set the QP's path
 * @qp: with no open train
 * @address: the destination
 * @remote_qpn: the QP there
 *
 * Context: the QP's owner.
 */
void skiff_output_connect(struct skiff_qp *qp, const struct skiff_address *address, u32 remote_qpn)
{
	struct skiff_port *port = &qp->dev->port;
	struct skiff_address back;

	skiff_output_reset(qp);
	qp->path.address = *address;
	qp->path.local_qpn = qp->qpn;
	qp->path.remote_qpn = remote_qpn;
	qp->path.txq = skiff_txq_get(&port->txqs, address);
	port->ops->connect(port, &qp->path);
	qp->path.local = port->ops->reverse(port, &qp->path, &back);
	qp->output.connected = true;
}

/**
 * skiff_output_begin() - prepare a turn for sending
 * @turn: whose QP and port are set
 */
void skiff_output_begin(struct skiff_turn *turn)
{
	struct skiff_qp *qp = turn->qp;

	turn->tx.ubuf = NULL;
	turn->tx.quantum = 0;
	turn->tx.credit = 0;
	turn->tx.local = false;
	skiff_builder_init(&turn->tx.builder, turn->port, &qp->path, qp->gfp,
			   skiff_qp_is_datagram(qp));
	skiff_framer_init(&turn->tx.framer);
}

/**
 * skiff_output_flush() - send the open train, if there is one
 * @turn: whose cursor is then released
 *
 * Context: the QP's owner.
 */
void skiff_output_flush(struct skiff_turn *turn)
{
	struct skiff_output_turn *tx = &turn->tx;
	struct skiff_train_size size;

	if (!skiff_output_is_open(tx))
		return;

	skiff_cursor_release(&turn->cursor);
	net_zcopy_put(tx->ubuf);
	tx->ubuf = NULL;
	if (skiff_port_is_stream(turn->port))
		size = skiff_framer_send(&tx->framer, turn->port, &turn->qp->path);
	else
		size = skiff_builder_send(&tx->builder);

	turn->qp->stats.tx_packets += size.packets;
	turn->qp->stats.tx_bytes += size.bytes;
	if (unlikely(tx->credit > 0))
		tx->credit -= size.truesize;
	turn->now = 0;
	skiff_check_resched(turn);
}

/**
 * skiff_output_redirect() - aim a UD QP at the destination of its next datagram
 * @turn: the turn
 * @address: the destination
 * @remote_qpn: the QP there
 *
 * Context: the QP's owner.
 */
void skiff_output_redirect(struct skiff_turn *turn, const struct skiff_address *address,
			   u32 remote_qpn)
{
	struct skiff_qp *qp = turn->qp;

	if (qp->output.connected && qp->path.remote_qpn == remote_qpn &&
	    !memcmp(&qp->path.address, address, sizeof(*address)))
		return;

	skiff_output_flush(turn);
	turn->tx.credit = 0;
	turn->tx.local = false;
	skiff_output_connect(qp, address, remote_qpn);
}

/**
 * skiff_output_stalled_ns() - for how long the NIC has taken nothing for the QP's destination
 * @qp: which has a path
 *
 * Context: the QP's owner.
 * Return: nanoseconds.
 */
u64 skiff_output_stalled_ns(const struct skiff_qp *qp)
{
	return jiffies_to_nsecs(skiff_txq_stalled_for(qp->path.txq));
}

/* Returns how many bytes the next train may have, -EBUSY to wait, or -ENOBUFS to drop. */
static int output_admit(struct skiff_turn *turn)
{
	struct skiff_output_turn *tx = &turn->tx;
	struct skiff_qp *qp = turn->qp;
	struct skiff_output *output = &qp->output;
	struct skiff_txq *txq = qp->path.txq;

	if (unlikely(output->throttled) && tx->credit <= 0) {
		tx->credit = skiff_txq_take_quantum(&output->waiter);
		tx->quantum = tx->credit;
		WRITE_ONCE(output->throttled, !tx->credit);
	}
	if (tx->credit > 0)
		return min_t(u32, tx->credit, skiff_txq_max_train(txq));

	if (likely(!output->throttled)) {
		if (likely(skiff_txq_is_open(txq)))
			return skiff_txq_max_train(txq);
		if (qp->type == IB_QPT_GSI)
			return skiff_txq_overdraw(txq);
		WRITE_ONCE(output->throttled, true);
		skiff_txq_wait(txq, &output->waiter, qp->reliable);
	}
	if (!qp->reliable && skiff_output_stalled_ns(qp) >= SKIFF_UNRELIABLE_PATIENCE_NS)
		return -ENOBUFS;

	tx->blocked = true;
	return -EBUSY;
}

/**
 * skiff_output_gather() - copy one packet's payload together, from all its keys and pieces
 * @turn: the turn
 * @payload: where it is
 * @len: its length
 * @headroom: what to leave in front of it. The two are no more than SKIFF_MAX_MTU.
 *
 * Context: the QP's owner.
 * Return: this CPU's buffer, which lasts until the packet is sent; or an ERR_PTR().
 */
u8 *skiff_output_gather(struct skiff_turn *turn, const struct skiff_payload *payload, u32 len,
			u32 headroom)
{
	u8 *bounce = this_cpu_ptr(output_bounce)->bytes;
	struct kvec piece;
	int done, step;

	if (payload->data) {
		memcpy(bounce + headroom, payload->data + payload->offset, len);
		return bounce;
	}

	for (done = 0; done < len; done += step) {
		step = skiff_mem_map(&turn->cursor, &payload->sgl, payload->offset + done,
				     len - done, &piece, 1);
		if (step < 0)
			return ERR_PTR(step);

		/* As with DMA, the ULP may be changing the bytes. */
		kcsan_disable_current();
		skiff_bulk_copy(bounce + headroom + done, piece.iov_base, step);
		kcsan_enable_current();
	}
	return bounce;
}

/*
 * Find the segment's payload, which may shorten the segment. If @ubuf is not NULL, it is set
 * if the payload may be attached.
 */
static __always_inline int output_map(struct skiff_turn *turn, struct skiff_segment *seg,
				      const struct skiff_payload *payload, struct kvec *pieces,
				      struct ubuf_info **ubuf)
{
	u32 len = seg->header.payload_len, mtu = skiff_qp_mtu(turn->qp);
	struct skiff_mr *mr;
	int mapped;

	seg->payload = pieces;
	if (!len)
		return 0;
	if (payload->data) {
		pieces->iov_base = (void *)payload->data + payload->offset;
		pieces->iov_len = len;
		return 0;
	}

	mapped = skiff_mem_map(&turn->cursor, &payload->sgl, payload->offset, len, pieces,
			       MAX_PIECES);
	if (unlikely(mapped < 0))
		return mapped;
	if (unlikely(mapped < len)) {
		if (seg->psns > 1)
			skiff_segment_truncate(seg, max(mapped / mtu, 1), mtu);
		if (mapped < seg->header.payload_len) {
			pieces->iov_len = seg->header.payload_len;
			pieces->iov_base = skiff_output_gather(turn, payload, pieces->iov_len, 0);
			return PTR_ERR_OR_ZERO(pieces->iov_base);
		}
	}

	if (ubuf && payload->zerocopy) {
		mr = skiff_cursor_stable_mr(&turn->cursor);
		if (mr && !turn->tx.ubuf)
			turn->tx.ubuf = skiff_zerocopy_begin(turn->qp, mr);
		if (turn->tx.ubuf && skiff_zerocopy_mr(turn->tx.ubuf) == mr)
			*ubuf = turn->tx.ubuf;
	}
	return 0;
}

/* Count a packet that could not be sent as if it had been. */
static noinline int output_drop(struct skiff_turn *turn, int err)
{
	struct skiff_qp *qp = turn->qp;

	if (err == -ENOBUFS)
		skiff_qp_drop_unsent(qp, SKIFF_TX_DROPPED, NULL, &SKIFF_CAUSE(NIC_STALLED));
	else if (err == -ENETDOWN)
		skiff_qp_drop_unsent(qp, SKIFF_TX_PORT_DOWN, NULL, &SKIFF_CAUSE(PORT_DOWN));
	else
		skiff_qp_drop_unsent(qp, SKIFF_TX_NO_MEMORY, NULL, &SKIFF_CAUSE(TX_NO_MEMORY));
	skiff_spend(turn, 1, 0);
	return 1;
}

/* As skiff_output(), but returns 0 if the destination is not, or no longer, this port. */
static noinline int output_local(struct skiff_turn *turn, const struct skiff_segment *seg,
				 const struct skiff_payload *payload)
{
	struct kvec pieces[MAX_PIECES] __uninitialized;
	struct skiff_whole whole __uninitialized;
	struct skiff_output_turn *tx = &turn->tx;
	struct skiff_port *port = turn->port;
	struct skiff_qp *qp = turn->qp;
	u32 psns, bytes;
	int err;

	if (!tx->local) {
		if (READ_ONCE(port->loopback_wire) ||
		    !port->ops->reverse(port, &qp->path, &tx->back))
			return 0;
		skiff_output_flush(turn);
		tx->local = true;
	}

	whole.seg = *seg;
	err = output_map(turn, &whole.seg, payload, pieces, NULL);
	if (unlikely(err))
		return err;

	whole.pieces = pieces;
	whole.mtu = skiff_qp_mtu(qp);
	whole.from = &tx->back;
	whole.source = seg->header.payload_len && !payload->data ? &turn->cursor : NULL;
	if (!whole.source)
		skiff_cursor_release(&turn->cursor);

	psns = whole.seg.psns;
	bytes = skiff_segment_bytes(&whole.seg);
	qp->stats.tx_packets += psns;
	qp->stats.tx_bytes += bytes;
	skiff_count(port, SKIFF_TX_TRAINS);
	skiff_count(port, SKIFF_RX_TRAINS);
	skiff_count_add(port, SKIFF_TX_PACKETS, psns);
	skiff_count_add(port, SKIFF_TX_BYTES, bytes);
	skiff_spend(turn, psns, whole.seg.header.payload_len);
	skiff_whole_receive(port, &whole);
	skiff_check_resched(turn);
	return psns;
}

/* As skiff_output(). What is not @throttled passes the txq by. */
static noinline int output_record(struct skiff_turn *turn, struct skiff_segment *seg,
				  const struct skiff_payload *payload, bool throttled)
{
	struct skiff_framer *framer = &turn->tx.framer;
	struct kvec pieces[MAX_PIECES] __uninitialized;
	struct skiff_qp *qp = turn->qp;
	struct ubuf_info *ubuf = NULL;
	u32 mtu = skiff_qp_mtu(qp), psns = 0;
	int err = 0;

	if (skiff_framer_is_open(framer))
		psns = skiff_framer_fit(framer, seg, mtu);
	if (!psns) {
		skiff_output_flush(turn);
		err = throttled ? output_admit(turn) : 1;
		if (unlikely(err == -EBUSY))
			return err;
		if (unlikely(err < 0 ||
			     !skiff_framer_open(framer, err, throttled ? qp->path.txq : NULL,
						qp->gfp, skiff_qp_is_datagram(qp))))
			return output_drop(turn, err);
		psns = skiff_framer_fit(framer, seg, mtu);
	}

	if (psns < seg->psns)
		skiff_segment_truncate(seg, psns, mtu);
	err = output_map(turn, seg, payload, pieces,
			 skiff_framer_would_attach(seg->header.payload_len) ? &ubuf : NULL);
	if (unlikely(err))
		return err;
	if (unlikely(!skiff_framer_add(framer, seg, mtu, &qp->path.address, ubuf)))
		return output_drop(turn, -ENOMEM);

	skiff_spend(turn, 1, seg->header.payload_len / SKIFF_STREAM_DISCOUNT);
	return seg->psns;
}

/**
 * skiff_output() - send the front of a segment: as much as the link takes in one go
 * @turn: which sends the last train as it ends
 * @seg: without its payload. It is changed.
 * @payload: where that is
 *
 * A packet that has to be dropped, for want of memory or because the NIC of an unreliable
 * QP has stopped, counts as sent.
 *
 * Context: the QP's owner.
 * Return: the PSNs sent, which are at least one; -EAGAIN for a missing page; -EBUSY if the
 * QP will be run again when it may send; or -EFAULT if the payload may not be read.
 */
int skiff_output(struct skiff_turn *turn, struct skiff_segment *seg,
		 const struct skiff_payload *payload)
{
	struct skiff_builder *builder = &turn->tx.builder;
	struct kvec pieces[MAX_PIECES] __uninitialized;
	u32 mtu = skiff_qp_mtu(turn->qp), psns = 0;
	struct ubuf_info *ubuf = NULL;
	int err = 0;

	lockdep_assert_held(turn->qp);
	if (turn->qp->path.local) {
		if (unlikely(turn->qp->strict) && READ_ONCE(turn->port->down))
			return output_drop(turn, -ENETDOWN);
		err = output_local(turn, seg, payload);
		if (err)
			return err;
	}
	if (skiff_port_is_stream(turn->port))
		return output_record(turn, seg, payload, true);

	if (skiff_builder_is_open(builder))
		psns = skiff_builder_fit(builder, seg, mtu);
	if (!psns) {
		skiff_output_flush(turn);
		err = output_admit(turn);
		if (unlikely(err == -EBUSY))
			return err;
		if (likely(err > 0))
			psns = skiff_builder_open(builder, seg, mtu, err, turn->qp->path.txq);
	}

	if (likely(psns)) {
		if (psns < seg->psns)
			skiff_segment_truncate(seg, psns, mtu);
		err = output_map(turn, seg, payload, pieces,
				 skiff_builder_would_attach(min(seg->header.payload_len, mtu)) ?
				 &ubuf : NULL);
		if (unlikely(err))
			return err;
		psns = skiff_builder_add(builder, seg, ubuf);
	}
	if (unlikely(!psns))
		return output_drop(turn, err);

	/* The builder has left the length of one packet's payload. */
	skiff_spend(turn, psns, psns * seg->header.payload_len);
	return psns;
}

/**
 * skiff_output_limited() - as skiff_output(), for when the limiter is on
 * @turn: the turn
 * @seg: which no ACK will cover
 * @payload: where its payload is
 *
 * Context: the QP's owner.
 * Return: as skiff_output().
 */
int skiff_output_limited(struct skiff_turn *turn, struct skiff_segment *seg,
			 const struct skiff_payload *payload)
{
	struct skiff_qp *qp = turn->qp;
	struct skiff_limiter *limiter = &qp->output.limiter;
	u32 psns, quota = skiff_limiter_quota(limiter, skiff_now(turn));
	int sent;

	if (!quota) {
		skiff_timer_set(&qp->timer, SKIFF_TIMER_LIMITER, skiff_limiter_next_at(limiter));
		return -EBUSY;
	}

	psns = quota >> qp->attr.mtu_shift ?: 1;
	if (psns < seg->psns)
		skiff_segment_truncate(seg, psns, skiff_qp_mtu(qp));
	sent = skiff_output(turn, seg, payload);
	if (sent > 0)
		skiff_limiter_sent(limiter, sent * (min(seg->header.payload_len, skiff_qp_mtu(qp)) +
						    SKIFF_LIMITER_OVERHEAD), skiff_now(turn));
	return sent;
}

/**
 * skiff_output_control() - send an ACK, a NAK or a CNP, which are never throttled
 * @turn: which sends it as it ends
 * @seg: one packet, with its payload in one piece
 *
 * Context: the QP's owner.
 */
void skiff_output_control(struct skiff_turn *turn, struct skiff_segment *seg)
{
	struct skiff_builder *builder = &turn->tx.builder;

	lockdep_assert_held(turn->qp);
	if (turn->qp->path.local || skiff_port_is_stream(turn->port)) {
		struct skiff_payload payload = {
			.data = seg->header.payload_len ? seg->payload->iov_base : NULL,
		};

		if (turn->qp->path.local && output_local(turn, seg, &payload))
			return;
		if (skiff_port_is_stream(turn->port))
			return (void)output_record(turn, seg, &payload, false);
	}

	skiff_output_flush(turn);
	if (unlikely(!skiff_builder_open(builder, seg, 0, 0, NULL) ||
		     !skiff_builder_add(builder, seg, NULL)))
		skiff_drop(turn->port, SKIFF_TX_NO_MEMORY, 1);
	skiff_spend(turn, 1, 0);
}

/**
 * skiff_output_corrupt() - as skiff_output_control(), for a packet that is to be damaged
 * @turn: the turn
 * @seg: one packet, with its payload in one piece
 *
 * A whole segment has no ICRC. It is dropped here as its receiver would have dropped it.
 *
 * Context: the QP's owner.
 */
void skiff_output_corrupt(struct skiff_turn *turn, struct skiff_segment *seg)
{
	if (turn->qp->path.local && !READ_ONCE(turn->port->loopback_wire))
		return skiff_drop(turn->port, SKIFF_RX_BAD_ICRC, 1);
	if (skiff_port_is_stream(turn->port))
		return;

	skiff_output_control(turn, seg);
	if (skiff_builder_is_open(&turn->tx.builder))
		skiff_builder_corrupt(&turn->tx.builder);
}
