// SPDX-License-Identifier: GPL-2.0
/*
 * The congestion window and the round-trip time.
 *
 * cwnd behaves as TCP's does, so that the two can share a link: slow start and
 * congestion avoidance as in RFC 5681, and CUBIC's cut to 0.7 (RFC 9438), once for
 * each window (RFC 6582). The round trip is estimated as in RFC 6298.
 *
 * transport/recovery.c is the only caller. Nothing here locks or sleeps.
 */
#include <linux/math.h>
#include <linux/minmax.h>

#include "base/compat.h"
#include "transport/congestion.h"
#include "wire/psn.h"

#define INITIAL_CWND_BYTES	SZ_128K
#define MAX_INITIAL_CWND	128U

/* A late response also costs those of later READs, so reordering must still limit cwnd. */
#define MAX_UNDONE_CWND		48U

#define INITIAL_PTO_NS		(20 * NSEC_PER_MSEC)
#define MAX_PTO_NS		NSEC_PER_SEC
#define MAX_BACKOFF		15

/* Until a QP has lost something, silence more likely means that a CPU is busy. */
#define MIN_PTO_NS		(50 * NSEC_PER_USEC)
#define MIN_PTO_LOSSLESS_NS	NSEC_PER_MSEC

/**
 * skiff_cc_init() - begin in slow start
 * @cc: the state
 * @psn: the first one to be sent
 * @mtu_shift: log2 of the path MTU
 */
void skiff_cc_init(struct skiff_cc *cc, u32 psn, u32 mtu_shift)
{
	*cc = (struct skiff_cc) {
		.cwnd = min_t(u32, INITIAL_CWND_BYTES >> mtu_shift, MAX_INITIAL_CWND),
		.ssthresh = SKIFF_MAX_CWND,
		.high_seq = psn,
	};
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_cc_init);

static void cc_sample_rtt(struct skiff_cc *cc, u32 rtt)
{
	cc->timing = false;
	cc->backoff = 0;
	if (!cc->srtt) {
		cc->srtt = rtt;
		cc->rttvar = rtt / 2;
		return;
	}

	cc->rttvar += abs_diff(rtt, cc->srtt) / 4 - cc->rttvar / 4;
	cc->srtt += rtt / 8 - cc->srtt / 8;
}

static u64 cc_base_pto(const struct skiff_cc *cc)
{
	if (!cc->srtt)
		return INITIAL_PTO_NS;
	return max_t(u64, 2ULL * cc->srtt + 2ULL * cc->rttvar,
		     skiff_cc_is_lossless(cc) ? MIN_PTO_LOSSLESS_NS : MIN_PTO_NS);
}

/**
 * skiff_cc_acked() - snd_una has advanced
 * @cc: the state
 * @snd_una: its new value
 * @psns: by how much
 * @app_limited: all that has been posted has been sent
 * @now: the time
 */
void skiff_cc_acked(struct skiff_cc *cc, u32 snd_una, u32 psns, bool app_limited, ktime_t now)
{
	/* Keep it within reach of the comparison, however long nothing is lost. */
	cc->high_seq = skiff_psn_max(cc->high_seq, snd_una);
	if (cc->cwnd_limited && cc->high_seq == snd_una) {
		if (cc->cwnd < cc->ssthresh) {
			cc->cwnd = min(cc->cwnd + psns, cc->ssthresh);
		} else if (cc->cwnd_cnt + psns < cc->cwnd) {
			cc->cwnd_cnt += psns;
		} else {
			cc->cwnd_cnt = 0;
			cc->cwnd = min(cc->cwnd + 1, SKIFF_MAX_CWND);
		}
	}

	/* Unless a probe is answered in time, the round trip may have grown: wait for a sample. */
	if (unlikely(cc->backoff) && ktime_sub(now, cc->probed_at) < cc_base_pto(cc))
		cc->backoff = 0;

	if (cc->timing && skiff_psn_before(cc->timed_psn, snd_una)) {
		cc_sample_rtt(cc, clamp_t(s64, ktime_sub(now, cc->timed_at), 1, MAX_PTO_NS));
		if (app_limited)
			cc->cwnd_limited = false;
	}
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_cc_acked);

/**
 * skiff_cc_cut() - reduce cwnd, even if this window has had its cut
 * @cc: the state
 * @snd_nxt: where the window ends
 */
void skiff_cc_cut(struct skiff_cc *cc, u32 snd_nxt)
{
	cc->cwnd = max(cc->cwnd * 7 / 10, SKIFF_MIN_CWND);
	cc->ssthresh = cc->cwnd;
	cc->cwnd_cnt = 0;
	cc->high_seq = snd_nxt;
}

/**
 * skiff_cc_loss() - a packet was lost, or marked
 * @cc: the state
 * @snd_una: where the window begins
 * @snd_nxt: where it ends
 *
 * Return: true if cwnd was cut; false if this window has had its cut.
 */
bool skiff_cc_loss(struct skiff_cc *cc, u32 snd_una, u32 snd_nxt)
{
	if (skiff_psn_before(snd_una, cc->high_seq))
		return false;

	skiff_cc_cut(cc, snd_nxt);
	return true;
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_cc_loss);

/**
 * skiff_cc_response_missing() - a loss that skiff_cc_undo() may yet prove to be reordering
 * @cc: the state
 * @snd_una: the response's PSN
 * @snd_nxt: where the window ends
 */
void skiff_cc_response_missing(struct skiff_cc *cc, u32 snd_una, u32 snd_nxt)
{
	if (skiff_cc_loss(cc, snd_una, snd_nxt))
		cc->undo_psns[cc->undo_next++ % ARRAY_SIZE(cc->undo_psns)] = snd_una;
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_cc_response_missing);

/**
 * skiff_cc_undo() - a response has come twice, so take back any cut for its loss
 * @cc: the state
 * @psn: the response's
 */
void skiff_cc_undo(struct skiff_cc *cc, u32 psn)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(cc->undo_psns) && psn; i++) {
		if (cc->undo_psns[i] != psn)
			continue;

		cc->undo_psns[i] = 0;
		cc->cwnd = max(cc->cwnd, min(DIV_ROUND_UP(cc->cwnd * 10, 7), MAX_UNDONE_CWND));
		cc->ssthresh = max(cc->ssthresh, cc->cwnd);
	}
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_cc_undo);

/**
 * skiff_cc_timeout() - the QP's time-out has expired, so slow start begins again
 * @cc: the state
 * @snd_una: where the window begins
 * @snd_nxt: where it ends
 */
void skiff_cc_timeout(struct skiff_cc *cc, u32 snd_una, u32 snd_nxt)
{
	skiff_cc_loss(cc, snd_una, snd_nxt);
	cc->cwnd = SKIFF_MIN_CWND;
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_cc_timeout);

/**
 * skiff_cc_probed() - a probe is sent, which doubles the wait for the next
 * @cc: the state
 * @now: the time
 */
void skiff_cc_probed(struct skiff_cc *cc, ktime_t now)
{
	cc->backoff = min(cc->backoff + 1, MAX_BACKOFF);
	cc->probed_at = now;
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_cc_probed);

/**
 * skiff_cc_pto() - the probe time-out (RFC 8985)
 * @cc: the state
 *
 * Return: for how many nanoseconds silence is normal.
 */
u64 skiff_cc_pto(const struct skiff_cc *cc)
{
	return min_t(u64, cc_base_pto(cc) << cc->backoff, MAX_PTO_NS);
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_cc_pto);
