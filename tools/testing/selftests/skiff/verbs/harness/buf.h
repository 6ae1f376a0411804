/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Memory that knows what it should hold.
 *
 * A buffer is a region of random bytes between two unregistered guards, with a
 * private copy of all three: the model. Whoever expects a change makes it in
 * the model too. Every buffer is compared with its model when the case ends,
 * so a case need do nothing to assert that memory stayed as it was.
 */
#ifndef HARNESS_BUF_H
#define HARNESS_BUF_H

#include "end.h"

#define ACCESS_REMOTE \
	(IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC)
#define ACCESS_ALL (IBV_ACCESS_LOCAL_WRITE | ACCESS_REMOTE)

#define PAGE ((size_t)sysconf(_SC_PAGESIZE))

struct buf {
	uint8_t *mem;
	uint8_t *model;
	size_t len;
	size_t guard;

	/* How work requests name mem[0]. */
	struct ibv_mr *mr;
	uint64_t iova;
	uint32_t lkey, rkey;

	struct buf *next;
};

/* Registered in the end's PD with ACCESS_ALL, and page-aligned. */
struct buf *buf_new(struct end *end, size_t len);
struct buf *buf_new_access(struct ibv_pd *pd, size_t len, unsigned int access);

/* Not yet registered. It starts @offset bytes into a page. */
struct buf *buf_alloc(size_t len, size_t offset);
/* Not yet registered, in the caller's memory, which has @guard bytes on each side. */
struct buf *buf_wrap(void *mem, size_t len, size_t guard);
void buf_register(struct buf *buf, struct ibv_pd *pd, unsigned int access);
void buf_register_iova(struct buf *buf, struct ibv_pd *pd, unsigned int access, uint64_t iova);
/* Names the buffer through a region that covers it, and whose IOVAs are addresses. */
void buf_use_mr(struct buf *buf, struct ibv_mr *mr);
/* Keeps the keys, which are now stale. */
void buf_deregister(struct buf *buf);
/* Stops checking the buffer. */
void buf_forget(struct buf *buf);

/* Change memory and model alike. */
void buf_randomize(struct buf *buf, size_t off, size_t len);
void buf_store(struct buf *buf, size_t off, const void *data, size_t len);
/* Takes the memory as it is, where the specification leaves it undefined. */
void buf_accept(struct buf *buf, size_t off, size_t len);

/* A forked child that checks its own copy of a buffer when it is rejoined. */
struct buf_child {
	pid_t pid;
	int gate;
};

struct buf_child buf_fork(const struct buf *buf);
void buf_rejoin(struct buf_child child);

void buf_check(const struct buf *buf);
void bufs_check(void);

#endif
