// SPDX-License-Identifier: GPL-2.0
/*
 * What a reliable responder sends.
 *
 * Replies wait in a queue until the trains at hand have been executed, so that
 * they leave in trains too. One acknowledgment then covers everything. It comes
 * last: to a requester, one that passes a READ's responses says they were lost.
 */
#include <trace/events/skiff.h>

#include "obj/xrc.h"
#include "transport/complete.h"
#include "transport/reply.h"
#include "transport/timer.h"
#include "transport/train.h"
#include "wire/psn.h"

#define REMINDER_NS	(10 * NSEC_PER_MSEC)	/* and four times as long for each further one */
#define MAX_REMINDERS	4

static struct skiff_reply *reply_at(const struct skiff_responder *resp, u32 index)
{
	return &resp->replies[index & (resp->depth - 1)];
}

static bool is_full(const struct skiff_responder *resp)
{
	return resp->reply_tail - resp->reply_head == resp->depth;
}

/* An ATOMIC_WRITE or a FLUSH is answered as an empty READ is. */
static struct skiff_reply *append(struct skiff_responder *resp, const struct skiff_packet *packet,
				  u64 original)
{
	struct skiff_reply *reply = reply_at(resp, resp->reply_tail++);

	*reply = (struct skiff_reply) { .psn = packet->header.psn };
	if (packet->traits & SKIFF_ATOMIC) {
		reply->atomic = true;
		reply->original = original;
	} else if (packet->traits & SKIFF_READ) {
		reply->iova = packet->header.iova;
		reply->rkey = packet->header.rkey;
		reply->length = packet->header.length;
		if (packet->traits & SKIFF_XRCETH)
			reply->srqn = packet->header.srqn;
	}
	return reply;
}

/* Answer a request that has just been executed. skiff_reply_make_way() has made room. */
void skiff_reply_queue(struct skiff_qp *qp, const struct skiff_packet *packet, u64 original)
{
	struct skiff_responder *resp = &qp->resp;

	append(resp, packet, original);
	if (packet->traits & SKIFF_ATOMIC)
		resp->results[resp->result_tail++ & (resp->depth - 1)] = (struct skiff_result) {
			.original = original,
			.psn = packet->header.psn,
			.valid = true,
		};
}

static const struct skiff_result *find_result(const struct skiff_responder *resp, u32 psn)
{
	u32 i;

	for (i = 0; i < resp->depth; i++)
		if (resp->results[i].valid && resp->results[i].psn == psn)
			return &resp->results[i];
	return NULL;
}

static u32 end_of(const struct skiff_qp *qp, u32 psn, u32 length)
{
	return psn + skiff_psn_count(length, qp->attr.mtu_shift);
}

/* Answer a duplicate. A READ is executed again, with every check; nothing else is. */
void skiff_reply_again(struct skiff_qp *qp, const struct skiff_packet *packet)
{
	const struct skiff_header *header = &packet->header;
	struct skiff_responder *resp = &qp->resp;
	const struct skiff_result *result = NULL;
	bool duplicate = true;

	if (packet->traits & SKIFF_ATOMIC) {
		result = find_result(resp, header->psn);
		if (!result)
			return;
	} else if (packet->traits & SKIFF_READ) {
		if (!(qp->attr.access & IB_ACCESS_REMOTE_READ) ||
		    header->length > SKIFF_MAX_MESSAGE ||
		    skiff_psn_before(resp->psn, end_of(qp, header->psn, header->length)))
			return;
	}

	/* The requester has gone back, and will ask again for whatever follows. */
	while (resp->reply_tail != resp->reply_head) {
		const struct skiff_reply *last = reply_at(resp, resp->reply_tail - 1);

		if (!skiff_psn_before(header->psn, end_of(qp, last->psn, last->length)))
			break;
		/* It takes the place of a request that was never answered, so it is not late. */
		if (last->psn == header->psn)
			duplicate = last->duplicate;
		resp->reply_tail--;
	}

	if (!is_full(resp))
		append(resp, packet, result ? result->original : 0)->duplicate = duplicate;
}

/*
 * We have executed packets that the requester may be about to send again. rxe does
 * not complete a request for an ACK that comes that early, yet stops retrying. If
 * the next ACK or its cause is lost, only one that is sent unasked gets it going.
 */
void skiff_reply_ahead(struct skiff_run *run)
{
	struct skiff_responder *resp = &run->qp->resp;

	resp->ahead_at = resp->psn;
	resp->reminders = 0;
	skiff_timer_set(run, SKIFF_WAIT_REQUESTER, REMINDER_NS);
}

/* Repeat the ACK of a SEND or WRITE, if its end is still the last that we have heard of. */
void skiff_reply_remind(struct skiff_run *run)
{
	struct skiff_responder *resp = &run->qp->resp;

	if (resp->psn != resp->ahead_at || resp->fetched || resp->message ||
	    resp->hole_named || resp->not_ready)
		return;

	skiff_reply_schedule(run->qp, SKIFF_ACK);
	if (++resp->reminders < MAX_REMINDERS)
		skiff_timer_set(run, SKIFF_WAIT_REQUESTER, REMINDER_NS << 2 * resp->reminders);
}

static struct skiff_header response_header(const struct skiff_run *run, u8 opcode, u32 psn,
					   u8 syndrome)
{
	struct skiff_header header = skiff_header_for(run, run->qp->transport | opcode, psn);

	header.syndrome = syndrome;
	header.msn = run->qp->resp.msn;
	return header;
}

static void acknowledge(struct skiff_run *run, u8 syndrome, u32 psn)
{
	struct skiff_header header = response_header(run, IB_OPCODE_RC_ACKNOWLEDGE, psn, syndrome);
	enum skiff_counter counter = SKIFF_TX_ERROR_NAKS;

	skiff_train_add_control(run, &header, NULL);
	if (likely(syndrome == SKIFF_ACK))
		return;

	if (syndrome == SKIFF_NAK_SEQUENCE)
		counter = SKIFF_TX_SEQUENCE_NAKS;
	else if ((syndrome & SKIFF_SYNDROME_KIND) == SKIFF_KIND_RNR)
		counter = SKIFF_TX_RNR_NAKS;
	skiff_count(run->port, counter);
	trace_skiff_nak(run->qp->ibqp, skiff_counter_names[counter].name, psn);
}

/* Send a reply's next packets. Its owner may change the memory, so it is always copied. */
static int send_packets(struct skiff_run *run, struct skiff_reply *reply)
{
	static const u8 opcodes[2][2] = {
		{ IB_OPCODE_RC_RDMA_READ_RESPONSE_MIDDLE, IB_OPCODE_RC_RDMA_READ_RESPONSE_LAST },
		{ IB_OPCODE_RC_RDMA_READ_RESPONSE_FIRST, IB_OPCODE_RC_RDMA_READ_RESPONSE_ONLY },
	};
	struct skiff_qp *qp = run->qp;
	u32 len = min(reply->length, skiff_qp_mtu(qp));
	u8 opcode = reply->atomic ? IB_OPCODE_RC_ATOMIC_ACKNOWLEDGE :
				    opcodes[!reply->started][len == reply->length];
	struct skiff_header header = response_header(run, opcode, reply->psn, SKIFF_ACK);
	struct ib_sge rest = { .addr = reply->iova, .length = reply->length, .lkey = reply->rkey };
	struct skiff_payload payload = {
		.span = { .sge = &rest, .count = 1, .access = IB_ACCESS_REMOTE_READ,
			  .pd = unlikely(qp->xrcd) ? skiff_xrc_pd(qp, reply->srqn) : qp->pd },
	};
	int count = 1;

	if (opcode == IB_OPCODE_RC_RDMA_READ_RESPONSE_MIDDLE)
		count = min((reply->length - 1) >> qp->attr.mtu_shift, SKIFF_TRAIN_PACKETS);
	header.original = reply->original;
	header.payload_len = len;
	count = skiff_train_add(run, &header, &payload, count);
	if (unlikely(count < 0))
		return count;

	reply->started = true;
	reply->psn += count;
	reply->iova += count * len;
	reply->length -= count * len;
	if (!reply->length)
		qp->resp.reply_head++;
	return 0;
}

/* The key has gone since the READ was accepted. A duplicate may just be late, and harmless. */
static void refuse(struct skiff_run *run, const struct skiff_reply *reply)
{
	struct skiff_responder *resp = &run->qp->resp;

	skiff_drop(run->port, SKIFF_RX_BAD_ACCESS, 1);
	acknowledge(run, SKIFF_NAK_ACCESS, reply->psn);
	resp->reply_head++;
	if (!reply->duplicate)
		skiff_qp_fail(run->qp, IB_EVENT_QP_ACCESS_ERR);
}

/* Returns true if the queue is now empty. */
static bool send_queued(struct skiff_run *run)
{
	struct skiff_qp *qp = run->qp;
	struct skiff_responder *resp = &qp->resp;

	while (resp->reply_head != resp->reply_tail) {
		struct skiff_reply *reply = reply_at(resp, resp->reply_head);
		int err;

		if (unlikely(qp->state == IB_QPS_ERR)) {
			resp->reply_head++;
			continue;
		}
		if (skiff_awaits_page(qp) || !skiff_has_budget(run))
			return false;

		err = send_packets(run, reply);
		if (unlikely(err == -EFAULT))
			refuse(run, reply);
		else if (unlikely(err))
			return false;
	}
	return true;
}

/* READs may queue up. Anything else could change the memory that they have yet to read. */
bool __skiff_reply_make_way(struct skiff_run *run, u32 traits)
{
	return (traits & SKIFF_READ && !is_full(&run->qp->resp)) || send_queued(run);
}

/* Refuse the expected packet for good. All before it has been answered. */
void skiff_reply_fatal(struct skiff_run *run, u8 syndrome)
{
	run->qp->resp.ack_due = false;
	acknowledge(run, syndrome, run->qp->resp.psn);
}

/*
 * An ACK names the latest SEND or WRITE. Given one with the PSN of a READ or an
 * atomic whose response was lost, rxe would complete that without its data.
 */
static u32 psn_to_name(const struct skiff_responder *resp)
{
	return resp->syndrome == SKIFF_ACK ? resp->psn - resp->fetched - 1 : resp->psn;
}

void __skiff_reply_send(struct skiff_run *run)
{
	struct skiff_responder *resp = &run->qp->resp;

	if (!send_queued(run) || !resp->ack_due)
		return;

	resp->ack_due = false;
	if (run->qp->state != IB_QPS_ERR)
		acknowledge(run, resp->syndrome, psn_to_name(resp));
}
