/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * What skiff adds to the ABI of rdma_user_rxe.h, for a provider that asks.
 *
 * A provider asks for features as it allocates its context, and gets those that
 * the kernel knows. A context that did not ask sees rxe's ABI and nothing else.
 */
#ifndef _UAPI_RDMA_SKIFF_VERBS_H
#define _UAPI_RDMA_SKIFF_VERBS_H

#include <linux/types.h>
#include <rdma/ib_user_verbs.h>

/* A device speaks this ABI if this file of its sysfs directory holds this number. */
#define SKIFF_ABI_FILE		"skiff_abi"
#define SKIFF_ABI_VERSION	1

/* Tells our request from any that rxe's provider may come to make. */
#define SKIFF_ABI_MAGIC		0x736b6966

enum skiff_feature {
	/* Send rings have a doorbell_threshold. */
	SKIFF_FEATURE_DOORBELL_THRESHOLD	= 1 << 0,
	/* CQs take IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION, and then hold skiff_timed_wc. */
	SKIFF_FEATURE_TIMESTAMPS		= 1 << 1,
	/* XRC objects can be made, and send requests begin with skiff_xrc_wr. */
	SKIFF_FEATURE_XRC			= 1 << 2,
};

/* Unknown features are not granted. @reserved, and any bytes that follow, must be 0. */
struct skiff_alloc_context_cmd {
	__u32 magic;
	__u32 reserved;
	__aligned_u64 features;
};

struct skiff_alloc_context_resp {
	__aligned_u64 features;
};

/**
 * struct skiff_query_device_resp - written only for a context that has features
 * @features: those of the context, for a process that has imported it
 * @clock: the device's clock, which counts nanoseconds
 */
struct skiff_query_device_resp {
	__aligned_u64 features;
	__aligned_u64 clock;
};

/**
 * struct skiff_send_ring - lies over the start of a send ring's rxe_queue_buf
 * @rxe: up to its consumer_index
 * @doorbell_threshold: written by the kernel, which never reads it
 *
 * The threshold is not 0 while the kernel is bound to look at the ring again. A
 * process stores producer_index, passes a full barrier, and loads the threshold.
 * If the ring holds fewer requests than that, no doorbell is needed. The kernel
 * stores 0, passes a full barrier, and loads producer_index.
 */
struct skiff_send_ring {
	__u32 rxe[65];
	__u32 doorbell_threshold;
};

/* Lies over the start of an rxe_send_wr. The low 24 bits of @remote_srqn count. */
struct skiff_xrc_wr {
	__aligned_u64 wr_id;
	__u32 remote_srqn;
	__u32 opcode;
};

/**
 * struct skiff_timed_wc - a completion, and when it entered its CQ
 * @wc: as in any CQ
 * @timestamp: by the device's clock
 * @wallclock: by CLOCK_REALTIME, in nanoseconds
 */
struct skiff_timed_wc {
	struct ib_uverbs_wc wc;
	__aligned_u64 timestamp;
	__aligned_u64 wallclock;
};

#endif /* _UAPI_RDMA_SKIFF_VERBS_H */
