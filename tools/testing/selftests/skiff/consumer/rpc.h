/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An RPC transport in miniature. The client exposes its buffer as segments and
 * sends their list; the server reads or writes them, and replies. How memory is
 * exposed is a strategy, chosen once from the device's capabilities.
 */
#ifndef CONSUMER_RPC_H
#define CONSUMER_RPC_H

#include "connection.h"
#include "memory.h"

struct segment {
	u64 address;
	u32 rkey, length;
};

struct call {
	u32 segment_count;
	u32 invalidate;		/* a key that the reply may invalidate, or 0 */
	struct segment segments[MAX_PIECES];
};

struct transport {
	struct connection conn;
	const struct strategy *strategy;
	void *state;		/* the strategy's */
	struct memory *mem;
	bool remote_invalidation;
	struct call sent, received;
};

/**
 * struct strategy - a way to expose memory
 * @name: for reports
 * @pd_flags: what it needs of the PD
 * @revokes: a segment is out of reach once it has been unmapped
 * @open: allocate what @map needs
 * @max_pages: how many pages one segment takes
 * @map: expose the start of a scatter list as one segment; returns the entries used
 * @unmap: withdraw a segment, which the peer may have invalidated already
 * @reset: after a lost connection, withdraw every segment, whatever its state
 * @destroy: undo @open
 */
struct strategy {
	const char *name;
	unsigned int pd_flags;
	bool revokes;
	void (*open)(struct transport *xprt);
	u32 (*max_pages)(struct transport *xprt);
	int (*map)(struct transport *xprt, struct scatterlist *sg, int count,
		   enum direction direction, struct segment *segment);
	enum ib_wc_status (*unmap)(struct transport *xprt, const struct segment *segment,
				   bool invalidated);
	void (*reset)(struct transport *xprt);
	void (*destroy)(struct transport *xprt);
};

extern const struct strategy fastreg_strategy, physical_strategy;

struct transport *rpc_open(struct kunit *test, u64 capabilities);
void rpc_map(struct transport *xprt, enum direction direction);
enum ib_wc_status rpc_unmap(struct transport *xprt, u32 invalidated);
enum ib_wc_status rpc_move(struct transport *xprt, const struct call *call,
			   enum direction direction);
void rpc_call(struct transport *xprt, enum direction direction);
void rpc_recover(struct transport *xprt);

#endif
