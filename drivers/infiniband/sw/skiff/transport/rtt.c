// SPDX-License-Identifier: GPL-2.0
/*
 * The round-trip time, as in RFC 6298.
 *
 * RC has no timestamps, so a few PSNs of each window are timed. By Karn's algorithm, a
 * retransmission voids them, and the probe time-out stays backed off until a packet has
 * been answered that was sent only once.
 *
 * transport/recovery.c is the only caller. Nothing here locks or sleeps.
 */
#include <linux/math.h>
#include <linux/minmax.h>

#include "base/compat.h"
#include "transport/rtt.h"

#define INITIAL_PTO_NS		(20 * NSEC_PER_MSEC)
#define MAX_RTT_NS		(2 * NSEC_PER_SEC)

/* Until a QP has lost something, silence more likely means that a CPU is busy. */
#define MIN_PTO_NS		(50 * NSEC_PER_USEC)
#define MIN_PTO_LOSSLESS_NS	NSEC_PER_MSEC

/* A route may change, so the least round trip is forgotten. TCP keeps its own as long. */
#define MIN_RTT_LIFE_NS		(300LL * NSEC_PER_SEC)

/**
 * skiff_rtt_guess() - set the estimate, until there is a certain sample
 * @rtt: which has had none
 * @ns: a likely round trip
 */
void skiff_rtt_guess(struct skiff_rtt *rtt, s64 ns)
{
	rtt->srtt = clamp_t(s64, ns, 1, MAX_RTT_NS);
	rtt->rttvar = rtt->srtt / 2;
	rtt->backoff = 0;
}

/**
 * skiff_rtt_sample() - measure by the latest timed PSN that has been answered
 * @rtt: for which skiff_rtt_has_sample() is true
 * @snd_una: as passed there
 * @certain: false if a probe may have drawn the answer. That makes it a mere guess.
 * @now: the time
 */
void skiff_rtt_sample(struct skiff_rtt *rtt, u32 snd_una, bool certain, ktime_t now)
{
	ktime_t sent;
	u32 sample;

	do {
		sent = rtt->timed_at[rtt->head++ % SKIFF_RTT_TIMED];
	} while (skiff_rtt_has_sample(rtt, snd_una));
	sample = clamp_t(s64, ktime_sub(now, sent), 1, MAX_RTT_NS);
	rtt->backoff = 0;

	if (likely(rtt->min)) {
		rtt->rttvar += abs_diff(sample, rtt->srtt) / 4 - rtt->rttvar / 4;
		rtt->srtt += sample / 8 - rtt->srtt / 8;
	} else {
		skiff_rtt_guess(rtt, sample);
		if (!certain)
			return;
	}

	rtt->latest = sample;
	if (sample < rtt->min || !rtt->min || ktime_sub(now, rtt->min_at) > MIN_RTT_LIFE_NS) {
		rtt->min = sample;
		rtt->min_at = now;
	}
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_rtt_sample);

/**
 * skiff_rtt_pto() - the probe time-out (RFC 8985)
 * @rtt: the state
 * @lossless: the QP has never lost a packet
 *
 * Return: for how many nanoseconds silence is normal.
 */
u64 skiff_rtt_pto(const struct skiff_rtt *rtt, bool lossless)
{
	u64 pto = max_t(u64, 2ULL * rtt->srtt + 2ULL * rtt->rttvar,
			lossless ? MIN_PTO_LOSSLESS_NS : MIN_PTO_NS);

	if (unlikely(!rtt->srtt))
		pto = INITIAL_PTO_NS;
	if (unlikely(rtt->backoff))
		pto = max_t(u64, pto, min_t(u64, pto << rtt->backoff, MAX_RTT_NS));
	return pto;
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_rtt_pto);
