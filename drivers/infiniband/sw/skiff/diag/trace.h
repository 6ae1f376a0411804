/* SPDX-License-Identifier: GPL-2.0 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM skiff

#if !defined(SKIFF_DIAG_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define SKIFF_DIAG_TRACE_H

#include <linux/tracepoint.h>

#include "diag/why.h"
#include "qp/timer.h"
#include "transport/recovery.h"

#define SKIFF_RTX_CAUSES(X)						\
	X(RTX_NAK, nak) X(RTX_RESPONSE, response) X(RTX_PROBE, probe)	\
	X(RTX_RNR, rnr) X(RTX_GO_BACK, go-back)

#define SKIFF_TIMERS(X)								\
	X(TIMER_RECOVERY, recovery) X(TIMER_NIC, nic) X(TIMER_ZEROCOPY, zerocopy)	\
	X(TIMER_DOORBELL, doorbell) X(TIMER_GAP, gap) X(TIMER_DUP_ACK, dup-ack)	\
	X(TIMER_FLUSH, flush) X(TIMER_LIMITER, limiter) X(TIMER_ACK, ack)	\
	X(TIMER_STRICT, strict) X(TIMER_DELAY, delay)

#define SKIFF_QP_STATES(X)	X(RESET) X(INIT) X(RTR) X(RTS) X(SQD) X(SQE) X(ERR)

#define SKIFF_DEFINE_ENUM(id, name)	TRACE_DEFINE_ENUM(SKIFF_##id);
#define SKIFF_DEFINE_STATE(id)		TRACE_DEFINE_ENUM(IB_QPS_##id);
#define SKIFF_SYMBOL(id, name)		{ SKIFF_##id, #name },
#define SKIFF_FLAG(id, name)		{ 1UL << SKIFF_##id, #name },
#define SKIFF_STATE_SYMBOL(id)		{ IB_QPS_##id, #id },
#define SKIFF_REASON_SYMBOL(number, id, text)	{ number, #id },

SKIFF_COUNTERS(SKIFF_DEFINE_ENUM)
SKIFF_RTX_CAUSES(SKIFF_DEFINE_ENUM)
SKIFF_TIMERS(SKIFF_DEFINE_ENUM)
SKIFF_QP_STATES(SKIFF_DEFINE_STATE)

/* Packets went no further. The reason is the counter that rose. */
TRACE_EVENT(skiff_drop,
	TP_PROTO(const struct ib_device *ibdev, enum skiff_counter reason, u32 packets),
	TP_ARGS(ibdev, reason, packets),
	TP_STRUCT__entry(__string(device, ibdev->name)
			 __field(u32, reason)
			 __field(u32, packets)),
	TP_fast_assign(__assign_str(device);
		       __entry->reason = reason;
		       __entry->packets = packets;),
	TP_printk("%s %s packets=%u", __get_str(device),
		  __print_symbolic(__entry->reason, SKIFF_COUNTERS(SKIFF_SYMBOL) { -1, "" }),
		  __entry->packets)
);

/* Something has failed, as "skiffctl why" tells. The values are for the reason's text. */
TRACE_EVENT(skiff_why,
	TP_PROTO(const struct ib_device *ibdev, const struct skiff_report *report),
	TP_ARGS(ibdev, report),
	TP_STRUCT__entry(__string(device, ibdev->name)
			 __field(int, qpn)
			 __field(u32, reason)
			 __array(u64, values, SKIFF_REASON_VALUES)),
	TP_fast_assign(__assign_str(device);
		       __entry->qpn = report->qpn;
		       __entry->reason = report->cause.reason;
		       memcpy(__entry->values, report->cause.values, sizeof(__entry->values));),
	TP_printk("%s qpn=%d %s %s", __get_str(device), __entry->qpn,
		  __print_symbolic(__entry->reason, SKIFF_REASONS(SKIFF_REASON_SYMBOL) { -1, "" }),
		  __print_array(__entry->values, SKIFF_REASON_VALUES, sizeof(u64)))
);

DECLARE_EVENT_CLASS(skiff_psn_class,
	TP_PROTO(const struct ib_qp *ibqp, u32 what, u32 psn),
	TP_ARGS(ibqp, what, psn),
	TP_STRUCT__entry(__string(device, ibqp->device->name)
			 __field(u32, qpn)
			 __field(u32, what)
			 __field(u32, psn)),
	TP_fast_assign(__assign_str(device);
		       __entry->qpn = ibqp->qp_num;
		       __entry->what = what;
		       __entry->psn = psn & SKIFF_PSN_MASK;),
	TP_printk("%s qpn=%u %s psn=%u", __get_str(device), __entry->qpn,
		  __print_symbolic(__entry->what, SKIFF_COUNTERS(SKIFF_SYMBOL) { -1, "" }),
		  __entry->psn)
);

/* A NAK was sent or received. @what is its enum skiff_counter. */
DEFINE_EVENT(skiff_psn_class, skiff_nak,
	TP_PROTO(const struct ib_qp *ibqp, u32 what, u32 psn),
	TP_ARGS(ibqp, what, psn)
);

/* The requester began to retransmit. @what is an enum skiff_rtx_cause. */
DEFINE_EVENT_PRINT(skiff_psn_class, skiff_retry,
	TP_PROTO(const struct ib_qp *ibqp, u32 what, u32 psn),
	TP_ARGS(ibqp, what, psn),
	TP_printk("%s qpn=%u %s psn=%u", __get_str(device), __entry->qpn,
		  __print_symbolic(__entry->what, SKIFF_RTX_CAUSES(SKIFF_SYMBOL) { -1, "" }),
		  __entry->psn)
);

/* The QP entered the enum ib_qp_state @what. The PSN is its snd_una. */
DEFINE_EVENT_PRINT(skiff_psn_class, skiff_state,
	TP_PROTO(const struct ib_qp *ibqp, u32 what, u32 psn),
	TP_ARGS(ibqp, what, psn),
	TP_printk("%s qpn=%u %s psn=%u", __get_str(device), __entry->qpn,
		  __print_symbolic(__entry->what, SKIFF_QP_STATES(SKIFF_STATE_SYMBOL) { -1, "" }),
		  __entry->psn)
);

/* cwnd has changed, or there was a loss or a probe that may have changed it. */
TRACE_EVENT(skiff_cwnd,
	TP_PROTO(const struct ib_qp *ibqp, const struct skiff_recovery *rec),
	TP_ARGS(ibqp, rec),
	TP_STRUCT__entry(__string(device, ibqp->device->name)
			 __field(u32, qpn)
			 __field(u32, cwnd)
			 __field(u32, ssthresh)
			 __field(u32, srtt_ns)),
	TP_fast_assign(__assign_str(device);
		       __entry->qpn = ibqp->qp_num;
		       __entry->cwnd = skiff_cc_cwnd(skiff_recovery_cc(rec));
		       __entry->ssthresh = skiff_cc_ssthresh(skiff_recovery_cc(rec));
		       __entry->srtt_ns = skiff_rtt_srtt(skiff_recovery_rtt(rec));),
	TP_printk("%s qpn=%u cwnd=%u ssthresh=%u srtt_ns=%u", __get_str(device), __entry->qpn,
		  __entry->cwnd, __entry->ssthresh, __entry->srtt_ns)
);

/* Deadlines have come. @due has a bit for each enum skiff_deadline. */
TRACE_EVENT(skiff_timer,
	TP_PROTO(const struct ib_qp *ibqp, unsigned long due),
	TP_ARGS(ibqp, due),
	TP_STRUCT__entry(__string(device, ibqp->device->name)
			 __field(u32, qpn)
			 __field(unsigned long, due)),
	TP_fast_assign(__assign_str(device);
		       __entry->qpn = ibqp->qp_num;
		       __entry->due = due;),
	TP_printk("%s qpn=%u %s", __get_str(device), __entry->qpn,
		  __print_flags(__entry->due, ",", SKIFF_TIMERS(SKIFF_FLAG) { -1, "" }))
);

/* A doorbell rang with @wqes not yet started, and they were sent or @held. */
TRACE_EVENT(skiff_doorbell,
	TP_PROTO(const struct ib_qp *ibqp, u32 wqes, bool held),
	TP_ARGS(ibqp, wqes, held),
	TP_STRUCT__entry(__string(device, ibqp->device->name)
			 __field(u32, qpn)
			 __field(u32, wqes)
			 __field(bool, held)),
	TP_fast_assign(__assign_str(device);
		       __entry->qpn = ibqp->qp_num;
		       __entry->wqes = wqes;
		       __entry->held = held;),
	TP_printk("%s qpn=%u wqes=%u held=%u", __get_str(device), __entry->qpn, __entry->wqes,
		  __entry->held)
);

#endif /* SKIFF_DIAG_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH diag
#undef TRACE_INCLUDE_FILE
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
