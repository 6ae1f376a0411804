/* SPDX-License-Identifier: GPL-2.0 */
/* A port's counters. Their enum and their names come from this one list. */
#ifndef SKIFF_DIAG_COUNTERS_H
#define SKIFF_DIAG_COUNTERS_H

#include <linux/percpu.h>
#include <rdma/ib_verbs.h>

#define SKIFF_COUNTERS(X)				\
	X(TX_PACKETS,		tx_packets)		\
	X(TX_BYTES,		tx_bytes)		\
	X(TX_TRAINS,		tx_trains)		\
	X(TX_ATTACHED_BYTES,	tx_attached_bytes)	\
	X(TX_NO_MEMORY,		tx_no_memory)		\
	X(TX_NO_ROUTE,		tx_no_route)		\
	X(TX_TOO_BIG,		tx_too_big)		\
	X(TX_DROPPED,		tx_dropped)		\
	X(TX_SEQUENCE_NAKS,	tx_sequence_naks)	\
	X(TX_RNR_NAKS,		tx_rnr_naks)		\
	X(TX_ERROR_NAKS,	tx_error_naks)		\
	X(TX_CNPS,		tx_cnps)		\
	X(RX_PACKETS,		rx_packets)		\
	X(RX_BYTES,		rx_bytes)		\
	X(RX_TRAINS,		rx_trains)		\
	X(RX_MALFORMED,		rx_malformed)		\
	X(RX_BAD_ICRC,		rx_bad_icrc)		\
	X(RX_NO_QP,		rx_no_qp)		\
	X(RX_WRONG_STATE,	rx_wrong_state)		\
	X(RX_WRONG_TRANSPORT,	rx_wrong_transport)	\
	X(RX_WRONG_PEER,	rx_wrong_peer)		\
	X(RX_WRONG_INTERFACE,	rx_wrong_interface)	\
	X(RX_BAD_PKEY,		rx_bad_pkey)		\
	X(RX_BAD_QKEY,		rx_bad_qkey)		\
	X(RX_OVERFLOW,		rx_overflow)		\
	X(RX_NO_RECEIVE,	rx_no_receive)		\
	X(RX_BAD_REQUEST,	rx_bad_request)		\
	X(RX_BAD_ACCESS,	rx_bad_access)		\
	X(RX_BAD_RESPONSE,	rx_bad_response)	\
	X(RX_STALE_RESPONSE,	rx_stale_response)	\
	X(RX_DUPLICATE,		rx_duplicate)		\
	X(RX_OUT_OF_SEQUENCE,	rx_out_of_sequence)	\
	X(RX_KEPT_EARLY,	rx_kept_early)		\
	X(RX_SEQUENCE_NAKS,	rx_sequence_naks)	\
	X(RX_RNR_NAKS,		rx_rnr_naks)		\
	X(RX_ERROR_NAKS,	rx_error_naks)		\
	X(RX_CE_MARKS,		rx_ce_marks)		\
	X(RX_CNPS,		rx_cnps)		\
	X(RETRANSMITS,		retransmits)		\
	X(PROBES,		probes)			\
	X(TIMEOUTS,		timeouts)		\
	X(PAGE_FAULTS,		page_faults)		\
	X(CQ_OVERRUNS,		cq_overruns)		\
	X(LINK_DOWNS,		link_downs)		\
	X(TX_MULTICAST,		tx_multicast)		\
	X(TX_CELLS,		tx_cells)		\
	X(TX_PORT_DOWN,		tx_port_down)		\
	X(TX_UNKNOWN_LID,	tx_unknown_lid)		\
	X(RX_MULTICAST,		rx_multicast)		\
	X(RX_CELLS,		rx_cells)		\
	X(RX_LATE_CELLS,	rx_late_cells)		\
	X(RX_BROKEN_TRAINS,	rx_broken_trains)	\
	X(RX_BAD_VERSION,	rx_bad_version)		\
	X(RX_STRANGER,		rx_stranger)		\
	X(RX_NOT_MEMBER,	rx_not_member)		\
	X(RX_PORT_DOWN,		rx_port_down)		\
	X(RX_WRONG_LID,		rx_wrong_lid)		\
	X(RX_STALE_CONTROL,	rx_stale_control)	\
	X(RX_BAD_MKEY,		rx_bad_mkey)		\
	X(QP_ERRORS,		qp_errors)		\
	X(RX_COPIED_BYTES,	rx_copied_bytes)	\
	X(TCP_CONNECTIONS,	tcp_connections)	\
	X(TCP_RESETS,		tcp_resets)		\
	X(TCP_CONNECT_ERRORS,	tcp_connect_errors)	\
	X(TCP_REFUSALS,		tcp_refusals)		\
	X(TCP_BAD_GREETINGS,	tcp_bad_greetings)	\
	X(TCP_UNPROVEN,		tcp_unproven)		\
	X(TLS_NO_DAEMON,	tls_no_daemon)		\
	X(TLS_HANDSHAKE_ERRORS,	tls_handshake_errors)	\
	X(TLS_NO_CERTIFICATE,	tls_no_certificate)	\
	X(TLS_BAD_RECORDS,	tls_bad_records)

#define SKIFF_COUNTER_ID(id, name)	SKIFF_##id,

enum skiff_counter {
	SKIFF_COUNTERS(SKIFF_COUNTER_ID)
	SKIFF_COUNTER_COUNT
};

/* The port counters of IBA 16.1.3.5 and 14.2.5.6, which are sums of those above. */
enum skiff_pma_counter {
	SKIFF_PMA_LINK_DOWNED,
	SKIFF_PMA_RCV_ERRORS,
	SKIFF_PMA_XMIT_DISCARDS,
	SKIFF_PMA_RCV_CONSTRAINT,
	SKIFF_PMA_XMIT_WORDS,
	SKIFF_PMA_RCV_WORDS,
	SKIFF_PMA_XMIT_PACKETS,
	SKIFF_PMA_RCV_PACKETS,
	SKIFF_PMA_XMIT_UNICAST,
	SKIFF_PMA_RCV_UNICAST,
	SKIFF_PMA_XMIT_MULTICAST,
	SKIFF_PMA_RCV_MULTICAST,
	SKIFF_PMA_MKEY_VIOLATIONS,
	SKIFF_PMA_PKEY_VIOLATIONS,
	SKIFF_PMA_QKEY_VIOLATIONS,
	SKIFF_PMA_COUNTERS
};

struct skiff_counters {
	u64 value[SKIFF_COUNTER_COUNT];
};

extern const struct rdma_stat_desc skiff_counter_names[SKIFF_COUNTER_COUNT];

u64 skiff_counters_read(const struct skiff_counters __percpu *counters, enum skiff_counter counter);
u64 skiff_counters_read_pma(const struct skiff_counters __percpu *counters,
			    enum skiff_pma_counter counter);
void skiff_counters_drop(const struct ib_device *ibdev, struct skiff_counters __percpu *counters,
			 enum skiff_counter reason, u32 packets);

#endif /* SKIFF_DIAG_COUNTERS_H */
