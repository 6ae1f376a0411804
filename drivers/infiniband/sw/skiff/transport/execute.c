// SPDX-License-Identifier: GPL-2.0
/*
 * Doing what a request packet asks.
 *
 * All but a key to invalidate is checked before a byte is placed, and the
 * responder's state moves only once the packet is done. So a packet that met a
 * missing page or no receive request can simply be executed again.
 */
#include "base/reader.h"
#include "mem/copy.h"
#include "transport/complete.h"
#include "transport/execute.h"
#include "transport/reply.h"
#include "wire/psn.h"

static enum skiff_outcome outcome_of(int err, enum skiff_outcome denied)
{
	if (likely(!err))
		return SKIFF_EXECUTED;
	if (err == -EAGAIN)
		return SKIFF_PAGE_MISSING;
	return err == -EINVAL ? SKIFF_INVALID_REQUEST : denied;
}

static struct skiff_span remote_span(const struct skiff_qp *qp, const struct ib_sge *sge,
				     u32 access)
{
	return (struct skiff_span) { .sge = sge, .count = 1, .access = access, .pd = qp->pd };
}

static struct ib_sge target_of(const struct skiff_header *header, u32 length)
{
	return (struct ib_sge) { .addr = header->iova, .length = length, .lkey = header->rkey };
}

static void report(struct skiff_qp *qp, const struct skiff_packet *packet, u32 length)
{
	struct ib_wc wc = {
		.opcode = packet->traits & SKIFF_WRITE ? IB_WC_RECV_RDMA_WITH_IMM : IB_WC_RECV,
		.byte_len = length,
		.src_qp = unlikely(qp->xrcd) ? qp->resp.srqn : qp->path.remote_qpn,
		.slid = qp->path.address.dlid,
		.sl = qp->path.address.sl,
	};

	if (packet->traits & SKIFF_IMMEDIATE) {
		wc.wc_flags = IB_WC_WITH_IMM;
		wc.ex.imm_data = cpu_to_be32(packet->header.immediate);
	} else if (packet->traits & SKIFF_IETH) {
		wc.wc_flags = IB_WC_WITH_INVALIDATE;
		wc.ex.invalidate_rkey = packet->header.immediate;
	}
	skiff_complete_receive(qp, &wc, packet->header.solicited);
}

static enum skiff_outcome execute_send(struct skiff_run *run, const struct skiff_packet *packet,
				       u32 offset)
{
	u32 len = packet->header.payload_len;
	struct skiff_qp *qp = run->qp;
	struct skiff_span span;
	int err;

	if (unlikely(!skiff_receive_take(qp)))
		return SKIFF_NOT_READY;
	if (unlikely(qp->resp.receive->malformed))
		return SKIFF_RECEIVE_MALFORMED;
	if (unlikely(len > qp->resp.receive->capacity - offset))
		return SKIFF_RECEIVE_TOO_SHORT;

	span = skiff_receive_span(qp);
	err = skiff_mem_write(&run->cursor, &span, offset, packet->payload, len);
	if (unlikely(err))
		return outcome_of(err, SKIFF_RECEIVE_DENIED);

	if (packet->traits & SKIFF_IETH &&
	    !skiff_mem_invalidate(&run->cursor, packet->header.immediate))
		return SKIFF_INVALIDATE_DENIED;
	if (packet->traits & SKIFF_LAST)
		report(qp, packet, offset + len);
	return SKIFF_EXECUTED;
}

/* Each packet checks the whole of the target. An empty one needs no key. */
static enum skiff_outcome execute_write(struct skiff_run *run, const struct skiff_packet *packet,
					u32 offset)
{
	struct skiff_qp *qp = run->qp;
	struct ib_sge *target = &qp->resp.target;
	struct skiff_span span = remote_span(qp, target, IB_ACCESS_REMOTE_WRITE);
	u32 left, len = packet->header.payload_len;
	int err;

	if (packet->traits & SKIFF_FIRST)
		*target = target_of(&packet->header, packet->header.length);
	left = target->length - offset;
	if (unlikely(target->length > SKIFF_MAX_MESSAGE ||
		     (packet->traits & SKIFF_LAST ? len != left : len >= left)))
		return SKIFF_INVALID_REQUEST;
	if (unlikely(!(qp->attr.access & IB_ACCESS_REMOTE_WRITE)))
		return SKIFF_ACCESS_DENIED;
	if (packet->traits & SKIFF_IMMEDIATE && !skiff_receive_take(qp))
		return SKIFF_NOT_READY;

	err = skiff_mem_write(&run->cursor, &span, offset, packet->payload, len);
	if (!(packet->traits & SKIFF_IMMEDIATE))
		return outcome_of(err, SKIFF_ACCESS_DENIED);

	if (!err)
		report(qp, packet, target->length);
	/* UC drops the message silently, and keeps the receive for the next. */
	return outcome_of(err, skiff_qp_is_reliable(qp) ? SKIFF_IMMEDIATE_DENIED :
							  SKIFF_ACCESS_DENIED);
}

/* Only a message's last packet may be short, and only its only one empty. */
static bool fits_message(const struct skiff_qp *qp, const struct skiff_packet *packet)
{
	u32 len = packet->header.payload_len, mtu = skiff_qp_mtu(qp);
	u32 kind = packet->traits & (SKIFF_SEND | SKIFF_WRITE);

	if (qp->resp.message != (packet->traits & SKIFF_FIRST ? 0 : kind))
		return false;
	if (!(packet->traits & SKIFF_LAST))
		return len == packet->count * mtu;
	return len <= mtu && (len || packet->traits & SKIFF_FIRST);
}

static enum skiff_outcome execute_message(struct skiff_run *run, const struct skiff_packet *packet)
{
	struct skiff_responder *resp = &run->qp->resp;
	u32 offset = packet->traits & SKIFF_FIRST ? 0 : resp->offset;
	enum skiff_outcome outcome;

	outcome = packet->traits & SKIFF_SEND ? execute_send(run, packet, offset) :
						execute_write(run, packet, offset);
	if (likely(outcome == SKIFF_EXECUTED)) {
		resp->offset = offset + packet->header.payload_len;
		resp->message = packet->traits & SKIFF_LAST ? 0 :
				packet->traits & (SKIFF_SEND | SKIFF_WRITE);
	}
	return outcome;
}

static enum skiff_outcome check_read(struct skiff_run *run, const struct skiff_header *header)
{
	struct ib_sge target = target_of(header, header->length);
	struct skiff_span span = remote_span(run->qp, &target, IB_ACCESS_REMOTE_READ);

	if (header->length > SKIFF_MAX_MESSAGE)
		return SKIFF_INVALID_REQUEST;
	if (!(run->qp->attr.access & IB_ACCESS_REMOTE_READ) ||
	    !skiff_mem_allows(&run->cursor, &span, 0, header->length))
		return SKIFF_ACCESS_DENIED;
	return SKIFF_EXECUTED;
}

static enum skiff_outcome execute_atomic(struct skiff_run *run, const struct skiff_packet *packet,
					 u64 *original)
{
	const struct skiff_header *header = &packet->header;
	bool stores = packet->traits & SKIFF_ATOMIC_WRITE;
	struct ib_sge target = target_of(header, sizeof(u64));
	struct skiff_span span = remote_span(run->qp, &target, stores ? IB_ACCESS_REMOTE_WRITE :
									IB_ACCESS_REMOTE_ATOMIC);
	enum skiff_atomic_op op = SKIFF_STORE;
	u64 operand = 0, compare = 0;

	if (!IS_ALIGNED(header->iova, sizeof(u64)) ||
	    (stores && (header->length != sizeof(u64) || header->payload_len != sizeof(u64))))
		return SKIFF_INVALID_REQUEST;
	if (!(run->qp->attr.access & span.access))
		return SKIFF_ACCESS_DENIED;

	if (stores) {
		skiff_kvec_gather(&operand, packet->payload, sizeof(operand));
	} else {
		op = skiff_operation(header) == IB_OPCODE_FETCH_ADD ? SKIFF_FETCH_ADD :
								      SKIFF_COMPARE_SWAP;
		operand = header->swap_add;
		compare = header->compare;
	}
	return outcome_of(skiff_mem_atomic(&run->cursor, &span, op, operand, compare, original),
			  SKIFF_ACCESS_DENIED);
}

/* No region is persistent, so only global visibility can be granted. */
static enum skiff_outcome execute_flush(struct skiff_run *run, const struct skiff_header *header)
{
	struct ib_sge target = target_of(header, header->length);
	struct skiff_span span = remote_span(run->qp, &target, IB_ACCESS_FLUSH_GLOBAL);

	if (!header->flush_type || header->flush_type & ~(IB_FLUSH_GLOBAL | IB_FLUSH_PERSISTENT) ||
	    header->flush_level > IB_FLUSH_MR)
		return SKIFF_INVALID_REQUEST;
	if (header->flush_type & IB_FLUSH_PERSISTENT ||
	    !skiff_mem_allows_key(&run->cursor, header->rkey, span.access, span.pd) ||
	    (header->flush_level == IB_FLUSH_RANGE &&
	     !skiff_mem_allows(&run->cursor, &span, 0, header->length)))
		return SKIFF_ACCESS_DENIED;

	/* We place data with a CPU, so this makes it visible to all the others. */
	smp_mb();
	return SKIFF_EXECUTED;
}

/* A request that has responses of its own. */
static enum skiff_outcome execute_fetch(struct skiff_run *run, const struct skiff_packet *packet)
{
	enum skiff_outcome outcome;
	u64 original = 0;

	if (!run->qp->resp.depth)
		return SKIFF_INVALID_REQUEST;

	if (packet->traits & SKIFF_READ)
		outcome = check_read(run, &packet->header);
	else if (packet->traits & SKIFF_FLUSH)
		outcome = execute_flush(run, &packet->header);
	else
		outcome = execute_atomic(run, packet, &original);

	if (outcome == SKIFF_EXECUTED)
		skiff_reply_queue(run->qp, packet, original);
	return outcome;
}

/* Execute the packet that is expected, and expect the next if that went well. */
enum skiff_outcome skiff_execute(struct skiff_run *run, const struct skiff_packet *packet)
{
	bool message = packet->traits & (SKIFF_SEND | SKIFF_WRITE);
	struct skiff_qp *qp = run->qp;
	enum skiff_outcome outcome;
	u32 psns = packet->count;

	if (unlikely(!fits_message(qp, packet)))
		return SKIFF_INVALID_REQUEST;

	outcome = message ? execute_message(run, packet) : execute_fetch(run, packet);
	if (unlikely(outcome != SKIFF_EXECUTED))
		return outcome;

	if (packet->traits & SKIFF_READ)
		psns = skiff_psn_count(packet->header.length, qp->attr.mtu_shift);
	qp->resp.psn += psns;
	qp->resp.fetched = message ? 0 : min(qp->resp.fetched + psns, SKIFF_PSN_MASK);
	if (packet->traits & SKIFF_LAST)
		qp->resp.msn++;
	return SKIFF_EXECUTED;
}
