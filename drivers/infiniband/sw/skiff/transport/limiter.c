// SPDX-License-Identifier: GPL-2.0
/*
 * A rate limit for packets that nothing acknowledges: READ responses, UC and UD.
 *
 * With no ACKs there is no window and no round trip, so this works as adapters' DCQCN does.
 * A CNP cuts the rate, which then rises with time and with the bytes sent. We have no line
 * rate to start from, so the limiter first only watches, and cuts from what it has measured.
 *
 * A requester that is not skiff asks for a long READ at once, and for all the rest again
 * after a loss. That cuts the rate too, by the share of the responses that were wasted.
 * A few responses that are asked for again do not: the requester has a window of its own,
 * or loses them at random.
 *
 * rxe asks again only after a time-out, so that each loss wastes all the rest of the READ.
 * Such a requester is late, and its losses have to be few. The queue is empty when it asks,
 * so the bytes that get through before the next loss tell the rate: see limiter_bottleneck().
 * The rate then rises no more often than a loss could be paid for.
 *
 * Nothing here locks or sleeps.
 */
#include <linux/math64.h>
#include <linux/minmax.h>
#include <linux/sizes.h>

#include "base/compat.h"
#include "transport/limiter.h"

#define MIN_RATE	125U		/* 1 Mbit/s */
#define WATCHING	SKIFF_LIMITER_WATCHING

/* The limit ends when nothing has cut it for so long; for a late requester, so many steps too. */
#define LIFE_NS		(2LL * NSEC_PER_SEC)
#define LIFE_STEPS	16
#define QUANTUM_NS	NSEC_PER_MSEC
#define MIN_CUT_GAP_NS	(2 * NSEC_PER_MSEC)

/* The rate rises by a sixteenth after these bytes, but within these times. */
#define STEP_BYTES	SZ_128K
#define MIN_STEP_NS	(4 * NSEC_PER_MSEC)
#define MAX_STEP_NS	(50 * NSEC_PER_MSEC)

#define MIN_LOST_PSNS	64
#define MAX_PAUSE_NS	(16 * NSEC_PER_MSEC)
#define LATE_NS		(8 * NSEC_PER_MSEC)

static void limiter_set(struct skiff_limiter *limiter, u32 rate, ktime_t now)
{
	*limiter = (struct skiff_limiter) {
		.rate = rate,
		.queue = limiter->queue,
		.waste = limiter->waste,
		.sent_at = now,
		.next_at = limiter->next_at,
		.cut_at = now,
		.step_at = now,
	};
}

/**
 * skiff_limiter_watch() - begin to measure, unless the limiter is on
 * @limiter: the state
 * @now: the time
 */
void skiff_limiter_watch(struct skiff_limiter *limiter, ktime_t now)
{
	if (!limiter->rate)
		limiter_set(limiter, WATCHING, now);
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_limiter_watch);

/**
 * skiff_limiter_quota() - how much may be sent in one go
 * @limiter: which is on
 * @now: the time
 *
 * Return: bytes, which one packet may exceed; 0 to wait for skiff_limiter_next_at().
 */
u32 skiff_limiter_quota(struct skiff_limiter *limiter, ktime_t now)
{
	if (ktime_before(now, limiter->next_at))
		return 0;
	return min_not_zero(limiter->rate, limiter->queue / 16);
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_limiter_quota);

static bool limiter_has_ended(const struct skiff_limiter *limiter, ktime_t now)
{
	return ktime_sub(now, limiter->cut_at) > LIFE_NS &&
	       (!limiter->waste || limiter->steps >= LIFE_STEPS ||
		ktime_sub(now, limiter->sent_at) > LIFE_NS);
}

static bool limiter_step_is_due(const struct skiff_limiter *limiter, ktime_t now)
{
	s64 since = ktime_sub(now, limiter->step_at);

	if (limiter->step_bytes >= max_t(u64, limiter->waste, STEP_BYTES))
		return since >= MIN_STEP_NS;
	return since >= (limiter->waste ? LIFE_NS : MAX_STEP_NS);
}

/**
 * skiff_limiter_sent() - count a segment
 * @limiter: which is on, and may be off afterwards
 * @bytes: its size, with SKIFF_LIMITER_OVERHEAD for each packet
 * @now: the time
 */
void skiff_limiter_sent(struct skiff_limiter *limiter, u32 bytes, ktime_t now)
{
	if (limiter_has_ended(limiter, now)) {
		*limiter = (struct skiff_limiter) {};
		return;
	}

	limiter->busy_ns += min(now, max(limiter->sent_at, limiter->next_at) + QUANTUM_NS) -
			    limiter->sent_at;
	limiter->sent_at = now;
	limiter->bytes += bytes;
	limiter->lost = 0;
	if (limiter->rate == WATCHING)
		return;

	limiter->next_at = max_t(s64, limiter->next_at, now - QUANTUM_NS) +
			   div_u64((u64)bytes * NSEC_PER_MSEC, limiter->rate);
	limiter->step_bytes += bytes;
	if (limiter_step_is_due(limiter, now)) {
		limiter->steps++;
		limiter->rate = min_t(u64, (u64)limiter->rate + limiter->rate / 16, WATCHING);
		limiter->step_bytes = 0;
		limiter->step_at = now;
	}
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_limiter_sent);

/* The rate at which packets have been sent lately. Those of one turn share its time. */
static u32 limiter_measured(const struct skiff_limiter *limiter)
{
	u64 busy_ns = max_t(u64, limiter->busy_ns, NSEC_PER_USEC);

	return min_t(u64, limiter->rate, div64_u64(limiter->bytes * NSEC_PER_MSEC, busy_ns));
}

/**
 * skiff_limiter_congested() - a CNP has come
 * @limiter: the state
 * @now: the time
 */
void skiff_limiter_congested(struct skiff_limiter *limiter, ktime_t now)
{
	skiff_limiter_watch(limiter, now);
	if (limiter->bytes && ktime_sub(now, limiter->cut_at) >= MIN_CUT_GAP_NS)
		limiter_set(limiter, max(limiter_measured(limiter) / 4 * 3, MIN_RATE), now);
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_limiter_congested);

/*
 * At @rate, a queue that drains at rate C overflows after queue / (1 - C / rate) bytes. The
 * fewest bytes that have ever @passed stand for the queue, which errs on the low side of C.
 */
static u32 limiter_bottleneck(const struct skiff_limiter *limiter, u32 rate, u64 passed)
{
	if (!limiter->queue || passed <= limiter->queue + limiter->queue / 16ULL)
		return rate / 2;
	return min(rate - (u32)div64_u64((u64)rate * limiter->queue, passed), rate / 8 * 7);
}

/**
 * skiff_limiter_lost() - responses that have been sent are asked for again
 * @limiter: the state
 * @asked: how many
 * @behind: how many have been sent from the first of those on
 * @mtu: the path MTU
 * @now: the time
 *
 * Return: true if the rate has been cut.
 */
bool skiff_limiter_lost(struct skiff_limiter *limiter, u32 asked, u32 behind, u32 mtu, ktime_t now)
{
	u64 size = mtu + SKIFF_LIMITER_OVERHEAD, lost = limiter->lost + asked * size;
	u64 sent = limiter->bytes, passed = sent - min(behind * size, sent);
	bool late = ktime_sub(now, limiter->sent_at) >= LATE_NS;
	u32 rate, cut, sixteenths;

	if (lost >= MIN_LOST_PSNS * size)
		skiff_limiter_watch(limiter, now);
	limiter->lost = lost;
	if (lost < MIN_LOST_PSNS * size || !sent || (lost < sent / 16 && !(late && limiter->waste)))
		return false;

	/* The first cut is from the CPU's speed. Later ones may include a time-out's worth. */
	rate = max(limiter_measured(limiter), MIN_RATE);
	sixteenths = div64_u64(16 * (sent - min(lost, sent)), sent);
	cut = rate / 16 * clamp(sixteenths, limiter->rate == WATCHING ? 2U : 8U, 12U);
	if (late) {
		if (limiter->waste)
			cut = limiter_bottleneck(limiter, rate, passed);
		limiter->queue = min_not_zero(limiter->queue, (u32)min_t(u64, passed, U32_MAX));
		limiter->waste = max(sent - passed, limiter->waste / 2);
	}
	limiter_set(limiter, max(cut, MIN_RATE), now);

	/* The queue is still full, and the loss of the first response would cost a time-out. */
	limiter->next_at = now + min_t(u64, div_u64(lost * NSEC_PER_MSEC / 2, rate), MAX_PAUSE_NS);
	return true;
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_limiter_lost);
