/* SPDX-License-Identifier: GPL-2.0 */
/* The latest failures of a device, and the reasons for them. */
#ifndef SKIFF_DIAG_WHY_H
#define SKIFF_DIAG_WHY_H

#include <linux/in6.h>
#include <linux/sched.h>
#include <uapi/rdma/skiff_diag.h>
#include <uapi/rdma/skiff_diag_netlink.h>

#include "diag/counters.h"

#define SKIFF_WHY_USERS		64
#define SKIFF_WHY_REPORTS	60
#define SKIFF_NO_QPN		U32_MAX
#define SKIFF_NO_OPERATION	U8_MAX

/* A rule that was broken, and the values that broke it. Those are never payload or addresses. */
struct skiff_cause {
	u16 reason;	/* enum skiff_reason; 0 for none */
	u64 values[SKIFF_REASON_VALUES];
};

#define SKIFF_CAUSE(id, ...)	((struct skiff_cause) { SKIFF_WHY_##id, { __VA_ARGS__ } })

/* Note in *@why the reason for failing, and yield @result. */
#define skiff_refuse(why, result, id, ...)	({ *(why) = SKIFF_CAUSE(id, __VA_ARGS__); result; })

enum skiff_creator_kind { SKIFF_BY_NOBODY, SKIFF_BY_KERNEL, SKIFF_BY_PROCESS };

/* Who has made an object, as plain data that outlasts them. */
struct skiff_creator {
	enum skiff_creator_kind kind;
	kuid_t uid;
	pid_t pid;		/* in the initial PID namespace */
	pid_t own_pid;		/* in its own */
	u32 pid_ns;		/* which has this inode number */
	char name[TASK_COMM_LEN];
};

/**
 * struct skiff_report - one line of "skiffctl why"
 * @cause: the reason
 * @creator: of the object, and so who may read this
 * @serial: set by skiff_why_add(), as are the next two
 * @time_ns: by CLOCK_REALTIME
 * @count: how often it has happened. The other fields are of the latest time.
 * @wr_id: if @has_wr_id
 * @peer: its address; zero if there is none
 * @qpn: or SKIFF_NO_QPN
 * @lid: the peer's; or 0
 * @event: what has happened, as enum skiff_diag_event
 * @operation: to what, as @event says; or SKIFF_NO_OPERATION
 * @state: that modify_qp was asked for
 * @has_wr_id: a kernel ULP's is an address, and never shown
 */
struct skiff_report {
	struct skiff_cause cause;
	struct skiff_creator creator;
	u64 serial;
	u64 time_ns;
	u64 count;
	u64 wr_id;
	struct in6_addr peer;
	u32 qpn;
	u16 lid;
	u8 event;
	u8 operation;
	u8 state;
	bool has_wr_id;
};

/* Zeroed, it is empty. */
struct skiff_why {
	/* private: */
	struct skiff_why_log *logs[SKIFF_WHY_USERS];	/* filled in order, and never emptied */
	atomic64_t serial;
};

void skiff_creator_current(struct skiff_creator *creator);
void skiff_creator_kernel(struct skiff_creator *creator, const char *name);
void skiff_why_add(struct skiff_why *why, const struct ib_device *ibdev,
		   struct skiff_report *report);
void skiff_why_add_drop(struct skiff_why *why, const struct ib_device *ibdev,
			enum skiff_counter counter);
bool skiff_why_next(struct skiff_why *why, unsigned long *position, struct skiff_report *report);
void skiff_why_destroy(struct skiff_why *why);

#endif /* SKIFF_DIAG_WHY_H */
