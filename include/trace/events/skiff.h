/* SPDX-License-Identifier: GPL-2.0 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM skiff

#if !defined(_TRACE_SKIFF_H) || defined(TRACE_HEADER_MULTI_READ)
#define _TRACE_SKIFF_H

#include <linux/tracepoint.h>
#include <rdma/ib_verbs.h>

/* Packets went no further. The reason is the name of the counter that rose. */
TRACE_EVENT(skiff_drop,
	TP_PROTO(const struct ib_device *ibdev, const char *reason, u32 packets),
	TP_ARGS(ibdev, reason, packets),
	TP_STRUCT__entry(__string(device, ibdev->name)
			 __string(reason, reason)
			 __field(u32, packets)),
	TP_fast_assign(__assign_str(device);
		       __assign_str(reason);
		       __entry->packets = packets;),
	TP_printk("%s %s packets=%u", __get_str(device), __get_str(reason), __entry->packets)
);

DECLARE_EVENT_CLASS(skiff_qp_class,
	TP_PROTO(const struct ib_qp *ibqp, const char *what, u32 psn),
	TP_ARGS(ibqp, what, psn),
	TP_STRUCT__entry(__string(device, ibqp->device->name)
			 __string(what, what)
			 __field(u32, qpn)
			 __field(u32, psn)),
	TP_fast_assign(__assign_str(device);
		       __assign_str(what);
		       __entry->qpn = ibqp->qp_num;
		       __entry->psn = psn & 0xffffff;),
	TP_printk("%s qpn=%u %s psn=%u", __get_str(device), __entry->qpn, __get_str(what),
		  __entry->psn)
);

/* A NAK was sent or received, named as its counter is. */
DEFINE_EVENT(skiff_qp_class, skiff_nak,
	TP_PROTO(const struct ib_qp *ibqp, const char *what, u32 psn),
	TP_ARGS(ibqp, what, psn)
);

/* The requester began to send packets again, and why. */
DEFINE_EVENT(skiff_qp_class, skiff_retry,
	TP_PROTO(const struct ib_qp *ibqp, const char *what, u32 psn),
	TP_ARGS(ibqp, what, psn)
);

/* The QP entered a state. The PSN is its oldest unacknowledged one. */
DEFINE_EVENT(skiff_qp_class, skiff_state,
	TP_PROTO(const struct ib_qp *ibqp, const char *what, u32 psn),
	TP_ARGS(ibqp, what, psn)
);

#endif /* _TRACE_SKIFF_H */

#include <trace/define_trace.h>
