// SPDX-License-Identifier: GPL-2.0
/*
 * How much a reliable requester may have in flight, and how long an answer takes.
 *
 * The window behaves as TCP's does, so that the two share a link: it doubles
 * each round trip at first, then grows by a packet, and a loss or a CNP takes
 * three tenths off, once for each window. The round trip is estimated as in
 * RFC 6298.
 */
#include "transport/congestion.h"
#include "transport/train.h"
#include "wire/psn.h"

#define MIN_WINDOW		4U
#define FIRST_WINDOW_BYTES	SZ_128K
#define FIRST_WINDOW		128U

/* A hole costs the responses of later READs too, so reordering still limits the window. */
#define MAX_UNDONE		48U

#define FIRST_PROBE_NS		(20 * NSEC_PER_MSEC)
#define MAX_PROBE_NS		NSEC_PER_SEC
#define MAX_BACKOFF		15

/* Until a QP has lost something, silence more likely means that a CPU is busy. */
#define MIN_PROBE_NS		(50 * NSEC_PER_USEC)
#define MIN_PROBE_LOSSLESS_NS	NSEC_PER_MSEC

#define CNP_INTERVAL_NS		(50 * NSEC_PER_USEC)

void skiff_congestion_start(struct skiff_qp *qp)
{
	qp->req.congestion = (struct skiff_congestion) {
		.window = min_t(u32, FIRST_WINDOW_BYTES >> qp->attr.mtu_shift, FIRST_WINDOW),
		.threshold = SKIFF_MAX_WINDOW,
		.recover = qp->req.oldest,
	};
}

static void sample(struct skiff_congestion *congestion, u32 rtt)
{
	congestion->timing = false;
	congestion->backoff = 0;
	if (!congestion->rtt) {
		congestion->rtt = rtt;
		congestion->rtt_deviation = rtt / 2;
		return;
	}

	congestion->rtt_deviation += abs_diff(rtt, congestion->rtt) / 4 -
				     congestion->rtt_deviation / 4;
	congestion->rtt += rtt / 8 - congestion->rtt / 8;
}

/* How long an answer may take before it is overdue. */
static u64 answer_time(const struct skiff_congestion *congestion)
{
	bool lossless = skiff_congestion_is_lossless(congestion);

	if (!congestion->rtt)
		return FIRST_PROBE_NS;
	return max_t(u64, 2ULL * congestion->rtt + 2ULL * congestion->rtt_deviation,
		     lossless ? MIN_PROBE_LOSSLESS_NS : MIN_PROBE_NS);
}

static void grow(struct skiff_congestion *congestion, u32 packets)
{
	if (congestion->window < congestion->threshold) {
		congestion->window = min(congestion->window + packets, congestion->threshold);
		return;
	}

	congestion->credit += packets;
	if (congestion->credit >= congestion->window) {
		congestion->credit = 0;
		congestion->window = min(congestion->window + 1, SKIFF_MAX_WINDOW);
	}
}

void skiff_congestion_acked(struct skiff_run *run, u32 packets)
{
	struct skiff_requester *req = &run->qp->req;
	struct skiff_congestion *congestion = &req->congestion;

	/* Keep it within reach of the comparison, however long nothing is lost. */
	congestion->recover = skiff_psn_max(congestion->recover, req->oldest);
	if (congestion->limited && congestion->recover == req->oldest)
		grow(congestion, packets);

	/* Unless a probe is answered in time, the round trip may have grown: wait for a sample. */
	if (unlikely(congestion->backoff) &&
	    ktime_sub(skiff_now(run), congestion->probed_at) < answer_time(congestion))
		congestion->backoff = 0;

	if (congestion->timing && skiff_psn_before(congestion->timed_psn, req->oldest)) {
		sample(congestion, clamp_t(s64, ktime_sub(skiff_now(run), congestion->timed_at), 1,
					   MAX_PROBE_NS));
		/* A window that nothing presses against has proved nothing. */
		if (req->next == req->end)
			congestion->limited = false;
	}
}

void skiff_congestion_cut(struct skiff_qp *qp)
{
	struct skiff_congestion *congestion = &qp->req.congestion;

	congestion->window = max(congestion->window * 7 / 10, MIN_WINDOW);
	congestion->threshold = congestion->window;
	congestion->credit = 0;
	congestion->recover = qp->req.next;
}

void skiff_congestion_loss(struct skiff_qp *qp)
{
	if (!skiff_psn_before(qp->req.oldest, qp->req.congestion.recover))
		skiff_congestion_cut(qp);
}

/* The oldest response is missing. It may only be late. */
void skiff_congestion_hole(struct skiff_qp *qp)
{
	struct skiff_congestion *congestion = &qp->req.congestion;

	if (skiff_psn_before(qp->req.oldest, congestion->recover))
		return;

	congestion->holes[congestion->next_hole++ % ARRAY_SIZE(congestion->holes)] = qp->req.oldest;
	skiff_congestion_cut(qp);
}

/* A response has come a second time. If the window was cut for its loss, take that back. */
void skiff_congestion_late(struct skiff_qp *qp, u32 psn)
{
	struct skiff_congestion *congestion = &qp->req.congestion;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(congestion->holes) && psn; i++) {
		if (congestion->holes[i] != psn)
			continue;

		congestion->holes[i] = 0;
		congestion->window = max(congestion->window,
					 min(DIV_ROUND_UP(congestion->window * 10, 7), MAX_UNDONE));
		congestion->threshold = max(congestion->threshold, congestion->window);
	}
}

/* After a time-out, nothing is known about the path. */
void skiff_congestion_collapse(struct skiff_qp *qp)
{
	skiff_congestion_loss(qp);
	qp->req.congestion.window = MIN_WINDOW;
}

/* A CNP has come. Unreliable QPs have no window to cut. */
void skiff_congestion_notified(struct skiff_run *run)
{
	struct skiff_qp *qp = run->qp;

	skiff_count(run->port, SKIFF_RX_CNPS);
	if (skiff_qp_is_reliable(qp) && qp->state == IB_QPS_RTS)
		skiff_congestion_loss(qp);
}

/* A packet from the peer bears a router's mark. */
void skiff_congestion_marked(struct skiff_run *run)
{
	static const u8 reserved[SKIFF_CNP_PAYLOAD];
	struct skiff_header header = skiff_header_for(run, SKIFF_OPCODE_CNP, 0);
	struct skiff_payload payload = { .data = reserved };
	struct skiff_qp *qp = run->qp;

	skiff_count(run->port, SKIFF_RX_CE_MARKS);
	if (ktime_before(skiff_now(run), qp->resp.quiet_until))
		return;

	/* If these are responses to our READs, it is our window that drives them. */
	if (qp->req.fetch_head != qp->req.fetch_tail)
		skiff_congestion_loss(qp);

	qp->resp.quiet_until = ktime_add_ns(skiff_now(run), CNP_INTERVAL_NS);
	header.payload_len = sizeof(reserved);
	skiff_train_add_control(run, &header, &payload);
	skiff_count(run->port, SKIFF_TX_CNPS);
}

void skiff_congestion_back_off(struct skiff_run *run)
{
	struct skiff_congestion *congestion = &run->qp->req.congestion;

	congestion->backoff = min(congestion->backoff + 1, MAX_BACKOFF);
	congestion->probed_at = skiff_now(run);
}

u64 skiff_congestion_probe_delay(const struct skiff_qp *qp)
{
	const struct skiff_congestion *congestion = &qp->req.congestion;

	return min_t(u64, answer_time(congestion) << congestion->backoff, MAX_PROBE_NS);
}
