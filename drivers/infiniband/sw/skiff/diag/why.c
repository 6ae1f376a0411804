// SPDX-License-Identifier: GPL-2.0
/*
 * The latest failures of a device, and the reasons for them.
 *
 * Each user has a log, so that nobody's flood pushes out another's reports. Kernel ULPs have
 * one more, and so have the packets that no QP wanted. A repeat overwrites the report that it
 * repeats, so a flood takes one place. Reports are added from any context, hard interrupts
 * too, and each log has a lock of its own.
 */
#include <linux/cred.h>
#include <linux/pid_namespace.h>

#include "base/compat.h"
#include "diag/trace.h"
#include "diag/why.h"

struct skiff_why_log {
	spinlock_t lock;	/* covers the rest; the next two are also read as hints */
	u64 user;		/* see why_user() */
	u64 serial;		/* of its latest report */
	struct skiff_report reports[SKIFF_WHY_REPORTS];	/* a count of 0 marks a free one */
};

/**
 * skiff_creator_current() - name the calling process
 * @creator: the result
 *
 * Context: process.
 */
void skiff_creator_current(struct skiff_creator *creator)
{
	struct pid_namespace *ns = task_active_pid_ns(current);

	*creator = (struct skiff_creator) {
		.kind = SKIFF_BY_PROCESS,
		.uid = current_uid(),
		.pid = task_tgid_nr(current),
		.own_pid = task_tgid_vnr(current),
		.pid_ns = ns ? ns->ns.inum : 0,
	};
	get_task_comm(creator->name, current->group_leader);
}

/**
 * skiff_creator_kernel() - name a kernel ULP
 * @creator: the result
 * @name: its module's; NULL if that is not known
 *
 * Context: any.
 */
void skiff_creator_kernel(struct skiff_creator *creator, const char *name)
{
	*creator = (struct skiff_creator) { .kind = SKIFF_BY_KERNEL };
	strscpy(creator->name, name ?: "kernel");
}

static u64 why_user(const struct skiff_creator *creator)
{
	return (u64)creator->kind << 32 | __kuid_val(creator->uid);
}

/* The user's log; or else a new one; or else the one that has been silent longest. */
static struct skiff_why_log *why_find_log(struct skiff_why *why, u64 user)
{
	struct skiff_why_log *log, *stalest = NULL;

	for (unsigned int i = 0; i < SKIFF_WHY_USERS; i++) {
		log = smp_load_acquire(&why->logs[i]); /* pairs with the cmpxchg() below */
		if (!log) {
			struct skiff_why_log *new;

			new = kzalloc(sizeof(*new), GFP_ATOMIC | __GFP_NOWARN | __GFP_NOMEMALLOC);
			if (!new)
				return NULL;
			spin_lock_init(&new->lock);
			new->user = user;
			log = cmpxchg(&why->logs[i], NULL, new);
			if (!log)
				return new;
			kfree(new);
		}
		if (READ_ONCE(log->user) == user)
			return log;
		if (!stalest || READ_ONCE(log->serial) < READ_ONCE(stalest->serial))
			stalest = log;
	}
	return stalest;
}

/* A peer chooses the values in its packets, so only a program's own tell two reports apart. */
static bool why_repeats(const struct skiff_report *a, const struct skiff_report *b)
{
	return a->cause.reason == b->cause.reason && a->qpn == b->qpn && a->event == b->event &&
	       a->creator.pid == b->creator.pid &&
	       (a->event >= SKIFF_EVENT_REFUSED ||
		(a->operation == b->operation &&
		 !memcmp(a->cause.values, b->cause.values, sizeof(a->cause.values))));
}

/**
 * skiff_why_add() - trace a report, and keep it
 * @why: the device's
 * @ibdev: the device
 * @report: which gets its serial, time and count
 *
 * Context: any.
 */
void skiff_why_add(struct skiff_why *why, const struct ib_device *ibdev,
		   struct skiff_report *report)
{
	u64 user = why_user(&report->creator);
	struct skiff_why_log *log = why_find_log(why, user);
	struct skiff_report *place;

	trace_skiff_why(ibdev, report);
	if (!log)
		return;

	guard(spinlock_irqsave)(&log->lock);
	if (log->user != user) {
		memset(log->reports, 0, sizeof(log->reports));
		WRITE_ONCE(log->user, user);
	}

	report->count = 1;
	place = log->reports;
	for (struct skiff_report *old = place; old < log->reports + SKIFF_WHY_REPORTS; old++) {
		if (!old->count || why_repeats(old, report)) {
			report->count += old->count;
			place = old;
			break;
		}
		if (old->serial < place->serial)
			place = old;
	}
	report->serial = atomic64_inc_return(&why->serial);
	report->time_ns = ktime_get_real_ns();
	*place = *report;
	WRITE_ONCE(log->serial, report->serial);
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_why_add);

/**
 * skiff_why_add_drop() - report packets that no QP answers for
 * @why: the device's
 * @ibdev: the device
 * @counter: the one that has risen. Duplicates and gaps are part of recovery, and not reported.
 *
 * Context: any.
 */
void skiff_why_add_drop(struct skiff_why *why, const struct ib_device *ibdev,
			enum skiff_counter counter)
{
	static const struct {
		u8 event;
		u16 reason;
	} drops[SKIFF_COUNTER_COUNT] = {
		[SKIFF_TX_NO_MEMORY] = { SKIFF_EVENT_UNSENT, SKIFF_WHY_TX_NO_MEMORY },
		[SKIFF_TX_NO_ROUTE] = { SKIFF_EVENT_UNSENT, SKIFF_WHY_NO_ROUTE },
		[SKIFF_TX_TOO_BIG] = { SKIFF_EVENT_UNSENT, SKIFF_WHY_TX_TOO_BIG },
		[SKIFF_TX_DROPPED] = { SKIFF_EVENT_UNSENT, SKIFF_WHY_TX_DROPPED },
		[SKIFF_TX_PORT_DOWN] = { SKIFF_EVENT_UNSENT, SKIFF_WHY_PORT_DOWN },
		[SKIFF_TX_UNKNOWN_LID] = { SKIFF_EVENT_UNSENT, SKIFF_WHY_UNKNOWN_LID },
		[SKIFF_RX_MALFORMED] = { SKIFF_EVENT_DROPPED, SKIFF_WHY_MALFORMED },
		[SKIFF_RX_BAD_ICRC] = { SKIFF_EVENT_DROPPED, SKIFF_WHY_ICRC },
		[SKIFF_RX_NO_QP] = { SKIFF_EVENT_DROPPED, SKIFF_WHY_NO_QP },
		[SKIFF_RX_WRONG_INTERFACE] = { SKIFF_EVENT_DROPPED, SKIFF_WHY_WRONG_INTERFACE },
		[SKIFF_RX_OVERFLOW] = { SKIFF_EVENT_DROPPED, SKIFF_WHY_OVERFLOW },
		[SKIFF_RX_LATE_CELLS] = { SKIFF_EVENT_DROPPED, SKIFF_WHY_BROKEN_TRAIN },
		[SKIFF_RX_BROKEN_TRAINS] = { SKIFF_EVENT_DROPPED, SKIFF_WHY_BROKEN_TRAIN },
		[SKIFF_RX_BAD_VERSION] = { SKIFF_EVENT_DROPPED, SKIFF_WHY_VERSION },
		[SKIFF_RX_STRANGER] = { SKIFF_EVENT_DROPPED, SKIFF_WHY_STRANGER },
		[SKIFF_RX_NOT_MEMBER] = { SKIFF_EVENT_DROPPED, SKIFF_WHY_STRANGER },
		[SKIFF_RX_PORT_DOWN] = { SKIFF_EVENT_DROPPED, SKIFF_WHY_PORT_DOWN },
		[SKIFF_RX_WRONG_LID] = { SKIFF_EVENT_DROPPED, SKIFF_WHY_OTHER_LID },
		[SKIFF_RX_BAD_MKEY] = { SKIFF_EVENT_DROPPED, SKIFF_WHY_MKEY },
	};

	if (drops[counter].reason)
		skiff_why_add(why, ibdev, &(struct skiff_report) {
			.cause.reason = drops[counter].reason,
			.qpn = SKIFF_NO_QPN,
			.event = drops[counter].event,
			.operation = SKIFF_NO_OPERATION,
		});
}

/**
 * skiff_why_next() - copy the first report from a position on, in no order of time
 * @why: the device's
 * @position: 0 at first; set to the report's
 * @report: the result
 *
 * Context: any.
 * Return: false if there is none.
 */
bool skiff_why_next(struct skiff_why *why, unsigned long *position, struct skiff_report *report)
{
	for (; *position < SKIFF_WHY_USERS * SKIFF_WHY_REPORTS; ++*position) {
		unsigned int user = *position / SKIFF_WHY_REPORTS;
		/* Pairs with why_find_log(). */
		struct skiff_why_log *log = smp_load_acquire(&why->logs[user]);

		if (!log)
			break;

		guard(spinlock_irqsave)(&log->lock);
		*report = log->reports[*position % SKIFF_WHY_REPORTS];
		if (report->count)
			return true;
	}
	return false;
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_why_next);

/**
 * skiff_why_destroy() - free all reports
 * @why: which nobody uses any more
 *
 * Context: any.
 */
void skiff_why_destroy(struct skiff_why *why)
{
	for (unsigned int i = 0; i < SKIFF_WHY_USERS; i++)
		kfree(why->logs[i]);
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_why_destroy);
