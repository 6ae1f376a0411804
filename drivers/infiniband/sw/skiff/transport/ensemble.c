// SPDX-License-Identifier: GPL-2.0
/*
 * One congestion window for a crowd of QPs, as in the Congestion Manager (RFC 3124).
 *
 * Hosts have thousands of QPs where they have tens of connections, and a packet from each
 * can be more than a path holds. So when the QPs of one peer lose packets although their
 * windows are tiny, all of that peer's begin to share a window, besides having their own.
 * A QP that finds it full joins a line, and is woken with a grant. The window ends once
 * there has been no loss for a while. Until it begins, QPs only read one word of it.
 *
 * A QP's charge is what it had in flight when its last turn ended, and what it has asked
 * for since. One that is probing, waiting out an RNR NAK or long overdue reports nothing in
 * flight, so no QP can keep the others waiting for more than a few round trips.
 *
 * The window grows as one TCP flow's does. That would keep a small one at a loss
 * rate of a quarter, as where many hosts share a queue. So it grows by no more than 1/n of
 * itself for each PSN, which with a cut to 0.7 settles at a loss rate of about 2.8/n. Losses
 * that come with no sign of a queue may be random, and get a smaller n. Where even a packet
 * from each host is too much, the window falls below one, and is paced out as in Swift.
 */
#include <linux/hash.h>
#include <linux/math64.h>
#include <linux/minmax.h>

#include "base/compat.h"
#include "transport/congestion.h"
#include "transport/ensemble.h"

#define ONE		SKIFF_CWND_ONE
#define INITIAL_CWND	(4 * ONE)
#define MIN_CWND	(ONE / 16)	/* for each QP, up to one PSN */
#define ALPHA		(3 * ONE / 4)

/* The values of n. */
#define QUEUED_STEP	128
#define FRACTION_STEP	48
#define RANDOM_STEP	20

/* TCP's shortest retransmission time-out. */
#define MAX_INTERVAL_NS	(200 * NSEC_PER_MSEC)

/* A crowd begins when losses weigh this much. With no sign of a queue, a QP's weigh 1 in all. */
#define CROWD_WEIGHT	16
#define QUEUED_WEIGHT	6

#define MAX_VOTES	8
#define EPOCH_NS	NSEC_PER_SEC
#define LIFE_NS		(4LL * NSEC_PER_SEC)

/**
 * skiff_member_join() - tie a QP to its peer's ensemble
 * @member: zeroed, or it has left
 * @ensemble: which must last until it leaves
 * @wake: has the QP run soon. It is called under the ensemble's lock.
 */
void skiff_member_join(struct skiff_member *member, struct skiff_ensemble *ensemble,
		       void (*wake)(struct skiff_member *member))
{
	*member = (struct skiff_member) { .ensemble = ensemble, .wake = wake };
	INIT_LIST_HEAD(&member->node);
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_member_join);

static u32 ensemble_psns(const struct skiff_ensemble *ensemble)
{
	return ensemble->cwnd / ONE ?: 1;
}

static int ensemble_room(const struct skiff_ensemble *ensemble)
{
	return ensemble->cwnd ? ensemble_psns(ensemble) - ensemble->in_flight : INT_MAX;
}

/* A window of 1/n sends a packet in n round trips, give or take half. */
static u64 ensemble_interval(const struct skiff_ensemble *ensemble, ktime_t now)
{
	u64 interval = min_t(u64, div_u64((u64)ensemble->srtt * ONE, ensemble->cwnd),
			     MAX_INTERVAL_NS);

	return interval / 2 + (interval >> 8) * hash_64(now, 8);
}

static void member_set_charge(struct skiff_member *member, u32 charge)
{
	lockdep_assert_held(&member->ensemble->lock);
	member->ensemble->in_flight += charge - member->charge;
	member->charge = charge;
}

static void member_leave_line(struct skiff_member *member)
{
	member->ensemble->waiter_count -= !list_empty(&member->node);
	list_del_init(&member->node);
}

/* Hand out the room that there is, in shares that let the whole line send in a round trip. */
static void ensemble_serve(struct skiff_ensemble *ensemble)
{
	while (ensemble->waiter_count && ensemble_room(ensemble) > 0) {
		struct skiff_member *member = list_first_entry(&ensemble->waiters,
							       struct skiff_member, node);

		member->grant = clamp_t(u32, ensemble_psns(ensemble) / ensemble->waiter_count, 1,
					ensemble_room(ensemble));
		member_set_charge(member, member->charge + member->grant);
		member_leave_line(member);
		member->wake(member);
	}
}

/**
 * skiff_member_leave() - undo skiff_member_join(), if that was done
 * @member: which is not woken after this
 *
 * Context: bottom halves off.
 */
void skiff_member_leave(struct skiff_member *member)
{
	if (!member->active)
		return;

	guard(spinlock)(&member->ensemble->lock);
	member_leave_line(member);
	member_set_charge(member, 0);
	ensemble_serve(member->ensemble);
	member->active = false;
}

/**
 * skiff_member_ask() - ask to send new PSNs
 * @member: which is in a crowd
 * @psns: how many its own window allows; not 0
 * @now: the time
 * @resume_at: set if it has to ask again at that time
 *
 * Context: bottom halves off.
 * Return: how many of those it may send; 0 to wait for @resume_at, or to be woken.
 */
u32 skiff_member_ask(struct skiff_member *member, u32 psns, ktime_t now, ktime_t *resume_at)
{
	struct skiff_ensemble *ensemble = member->ensemble;

	guard(spinlock)(&ensemble->lock);
	if (!member->active)
		member->acked = 0;
	member->active = true;

	if (!member->grant && !ensemble->waiter_count && ensemble_room(ensemble) > 0) {
		member->grant = min_t(u32, psns, ensemble_room(ensemble));
		member_set_charge(member, member->charge + member->grant);
	}
	if (!member->grant) {
		if (list_empty(&member->node)) {
			list_add_tail(&member->node, &ensemble->waiters);
			ensemble->waiter_count++;
		}
		return 0;
	}

	if (ktime_before(now, ensemble->next_at)) {
		*resume_at = ensemble->next_at;
		member->postponed = true;
		return 0;
	}
	if (ensemble->cwnd && ensemble->cwnd < ONE)
		ensemble->next_at = now + ensemble_interval(ensemble, now);
	psns = min(psns, member->grant);
	member->grant -= psns;
	return psns;
}

/**
 * skiff_member_postpone() - keep a grant while waiting for the NIC
 * @member: which is active
 * @psns: as skiff_member_ask() returned
 *
 * Else its turn in one line would always come while it is at the back of the other.
 *
 * Context: bottom halves off.
 */
void skiff_member_postpone(struct skiff_member *member, u32 psns)
{
	guard(spinlock)(&member->ensemble->lock);
	member->grant += psns;
	member->postponed = true;
	member->ensemble->next_at = 0;
}

static u32 ensemble_increase(const struct skiff_ensemble *ensemble, u32 acked)
{
	u32 n = ensemble->cwnd < ONE ? FRACTION_STEP : QUEUED_STEP;
	u32 step = ensemble->cwnd / (ensemble->queued > 0 ? n : RANDOM_STEP);

	return min(acked, ensemble_psns(ensemble)) * min(step, ALPHA / ensemble_psns(ensemble));
}

/**
 * skiff_member_settle() - end a turn, and pass on the room that it has made
 * @member: which is active
 * @in_flight: the PSNs that it takes to be on their way
 * @rtt: its round trip
 * @now: the time
 *
 * Context: bottom halves off.
 */
void skiff_member_settle(struct skiff_member *member, u32 in_flight, const struct skiff_rtt *rtt,
			 ktime_t now)
{
	struct skiff_ensemble *ensemble = member->ensemble;
	u32 cwnd, sample;

	guard(spinlock)(&ensemble->lock);
	/* One QP whose responder is slow says little of the path. */
	sample = min_t(u64, skiff_rtt_latest(rtt), 4ULL * ensemble->srtt);
	if (member->acked && sample)
		WRITE_ONCE(ensemble->srtt, ensemble->srtt + sample / 8 - ensemble->srtt / 8);

	cwnd = ensemble->cwnd;
	if (ktime_sub(now, ensemble->cut_at) > LIFE_NS)
		cwnd = 0;
	if (cwnd && (ensemble->waiter_count || ensemble_room(ensemble) <= 0 || cwnd < ONE))
		cwnd = min(cwnd + ensemble_increase(ensemble, member->acked), SKIFF_MAX_CWND * ONE);
	WRITE_ONCE(ensemble->cwnd, cwnd);

	/* A grant that could be used, and is not by the end of the next turn, goes back. */
	if (member->postponed) {
		member->postponed = false;
		member->granted_before = false;
	} else if (member->grant && !member->granted_before) {
		member->granted_before = true;
		member->wake(member);
	} else {
		member->granted_before = false;
		member->grant = 0;
	}
	member->acked = 0;
	member_set_charge(member, (cwnd ? in_flight : 0) + member->grant);
	ensemble_serve(ensemble);
	member->active = member->charge || !list_empty(&member->node);
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_member_settle);

static bool member_is_alone(const struct skiff_member *member)
{
	return member->ensemble->in_flight == member->charge &&
	       member->ensemble->waiter_count == !list_empty(&member->node);
}

static void member_cut(struct skiff_member *member, u32 cwnd, ktime_t now)
{
	struct skiff_ensemble *ensemble = member->ensemble;

	ensemble->prior_cwnd = ensemble->cwnd;
	WRITE_ONCE(ensemble->cwnd, cwnd);
	ensemble->cut_at = now;
	member->cut_at = now;
}

/**
 * skiff_member_loss() - a QP has lost a packet
 * @member: the QP's
 * @tiny: its own window can shrink little further
 * @rtt: its round trip
 * @now: the time
 *
 * Context: bottom halves off.
 */
void skiff_member_loss(struct skiff_member *member, bool tiny, const struct skiff_rtt *rtt,
		       ktime_t now)
{
	struct skiff_ensemble *ensemble = member->ensemble;
	u32 srtt = skiff_rtt_srtt(rtt), floor;
	bool queued;

	member->weight = 0;
	member->cut_at = 0;
	if (!tiny && !skiff_member_is_in_crowd(member))
		return;

	guard(spinlock)(&ensemble->lock);
	if (!ensemble->cwnd &&
	    (!ensemble->weight || ktime_sub(now, ensemble->epoch_at) > EPOCH_NS)) {
		ensemble->epoch_at = now;
		ensemble->weight = 0;
		ensemble->min_rtt = 0;
		ensemble->queued = 0;
	}
	ensemble->min_rtt = min_not_zero(ensemble->min_rtt, skiff_rtt_min(rtt));
	if (skiff_rtt_min(rtt))
		ensemble->queued = clamp(ensemble->queued +
					 (skiff_rtt_shows_queue(srtt, ensemble->min_rtt) ? 1 : -1),
					 -MAX_VOTES, MAX_VOTES);

	/* A long round trip may have had a queue in it all along. */
	queued = ensemble->queued > 0 || srtt >= SKIFF_LONG_RTT_NS;
	if (ensemble->cwnd) {
		/* Tiny windows learn of a loss late, from a probe. */
		if (ktime_sub(now, ensemble->cut_at) < 2LL * max(srtt, ensemble->srtt) ||
		    (!queued && member_is_alone(member)))
			return;
		floor = MIN_CWND * min(ensemble->waiter_count + 1, ONE / MIN_CWND);
		member_cut(member, max(ensemble->cwnd / 10 * 7, floor), now);
		return;
	}

	member->weight = queued ? QUEUED_WEIGHT : member->lost_in != ensemble->epoch_at;
	ensemble->weight += member->weight;
	member->lost_in = ensemble->epoch_at;
	if (ensemble->weight >= CROWD_WEIGHT) {
		WRITE_ONCE(ensemble->srtt, srtt ?: SKIFF_LONG_RTT_NS);
		member_cut(member, INITIAL_CWND, now);
	}
}

/**
 * skiff_member_undo() - the QP's latest loss was a late packet, as when a CPU is busy
 * @member: the QP's
 *
 * Context: bottom halves off.
 */
void skiff_member_undo(struct skiff_member *member)
{
	struct skiff_ensemble *ensemble = member->ensemble;

	if (!member->weight && !member->cut_at)
		return;

	guard(spinlock)(&ensemble->lock);
	if (member->lost_in == ensemble->epoch_at)
		ensemble->weight -= min_t(u32, ensemble->weight, member->weight);
	if (member->cut_at == ensemble->cut_at && ensemble->cwnd) {
		WRITE_ONCE(ensemble->cwnd, ensemble->prior_cwnd);
		ensemble_serve(ensemble);
	}
	member->weight = 0;
	member->cut_at = 0;
}
