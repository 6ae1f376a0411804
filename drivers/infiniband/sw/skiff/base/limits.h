/* SPDX-License-Identifier: GPL-2.0 */
/* Every limit that a ULP or a peer can meet. */
#ifndef SKIFF_BASE_LIMITS_H
#define SKIFF_BASE_LIMITS_H

#include <linux/sizes.h>

/* A device has one port. */
#define SKIFF_PORT_NUM		1

/* Objects in one device. */
#define SKIFF_MAX_OBJECTS	SZ_1M
#define SKIFF_MAX_GROUPS	8192
#define SKIFF_MAX_GROUP_QPS	256
/* A RoCE port's groups, times the VLANs, bridges and bonds on which it joins them. */
#define SKIFF_MAX_UPPER_JOINS	16384

/* Queues. A ring has a power of two of slots, and one stays empty. */
#define SKIFF_MAX_WR		(SZ_1M - 1)
#define SKIFF_MAX_CQE		(SZ_4M - 1)
#define SKIFF_MAX_SGE		32
#define SKIFF_MAX_INLINE	768
#define SKIFF_MAX_RD_ATOMIC	128

/* Messages and MRs. */
#define SKIFF_MAX_MESSAGE	0x80000000U
#define SKIFF_MAX_MTU		4096
#define SKIFF_MAX_FAST_PAGES	65536
#define SKIFF_MAX_PREFETCH	SZ_4G

/* Page faults that run at once in one queue. Each user has one, and late ones share the last. */
#define SKIFF_MAX_FAULTS	64
#define SKIFF_FAULT_QUEUES	256

/* Unacknowledged PSNs of one QP, and so how far ahead a responder keeps early packets. */
#define SKIFF_MAX_CWND	16384

/* Destinations that have a txq of their own, and what each may keep queued for the NIC. */
#define SKIFF_MAX_TXQS		4096
#define SKIFF_MIN_TXQ_BYTES	SZ_4K
#define SKIFF_MAX_TXQ_BYTES	SZ_8M
/* What QP 1, which never waits, may queue beyond that. */
#define SKIFF_TXQ_OVERDRAFT	SZ_2M

/* Trains of one QP that carry an MR's pages at one time. Further ones are copies. */
#define SKIFF_MAX_ZEROCOPY_TRAINS	16

/* For how long errors and deregistration wait for such a train, from when it was sent. */
#define SKIFF_ZEROCOPY_PATIENCE		(2 * HZ)

/* Memory held for peers: trains that wait for a busy QP, and out-of-order packets. */
#define SKIFF_QP_HELD_BYTES	SZ_8M
#define SKIFF_DEVICE_HELD_BYTES	SZ_64M

/* On a stream, the unacknowledged payload of one QP. Its peer can hold all of that. */
#define SKIFF_STREAM_WINDOW	(SKIFF_QP_HELD_BYTES / 2)

/* For how long a stream may stand still, or fail to connect, before QPs count it as lost. */
#define SKIFF_STREAM_PATIENCE	(5 * HZ)

#endif /* SKIFF_BASE_LIMITS_H */
