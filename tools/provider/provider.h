/* SPDX-License-Identifier: GPL-2.0 */
/*
 * skiff's provider for libibverbs. As the verbs do, a function that returns an
 * int returns 0 or an errno value, and one that returns an object sets errno.
 */
#ifndef SKIFF_PROVIDER_H
#define SKIFF_PROVIDER_H

#include <stdlib.h>

#include <infiniband/driver.h>
#include <rdma/skiff_verbs.h>

#include "compat.h"
#include "ring.h"

/* The layout of a command or a response that has a part for the driver. */
#define WITH_DRIVER_PART(core_type, driver_type)	\
	struct {					\
		struct core_type core;			\
		struct driver_type driver;		\
	}

struct context {
	struct verbs_context verbs;
	uint64_t features;
	atomic_bool needs_ioctl;	/* the kernel refuses write() from this process */
};

struct ah {
	struct ibv_ah ibv;
	uint32_t number;
};

struct receive_queue {
	pthread_spinlock_t lock;
	struct ring ring;
	uint32_t max_sge;
};

/**
 * struct send_queue - a send queue, and the batch that is being posted to it
 * @lock: held from the start of a batch to its end
 * @ring: of struct rxe_send_wqe
 * @max_sge: fixed
 * @max_inline: fixed
 * @count: the requests of the batch, which the kernel cannot see yet
 * @bytes: their payload
 * @last: the latest of them; NULL if there is none, or after an error
 * @error: the first thing that went wrong
 */
struct send_queue {
	pthread_spinlock_t lock;
	struct ring ring;
	uint32_t max_sge;
	uint32_t max_inline;
	uint32_t count;
	uint64_t bytes;
	struct rxe_send_wqe *last;
	int error;
};

struct qp {
	struct verbs_qp verbs;
	struct send_queue sq;
	struct receive_queue rq;
};

static inline struct context *to_context(struct ibv_context *context)
{
	return container_of(context, struct context, verbs.context);
}

static inline struct qp *to_qp(struct ibv_qp *qp)
{
	return container_of(qp, struct qp, verbs.qp);
}

/* How the making of an object ends if it failed. */
static inline void *discard(void *object, int err)
{
	free(object);
	errno = err;
	return NULL;
}

/* How the destruction of an object ends. It lives on if the kernel refused. */
static inline int free_unless(int err, void *object)
{
	if (!err)
		free(object);
	return err;
}

/* Each kind of object brings its own verbs. */
extern const struct verbs_context_ops ah_verbs;
extern const struct verbs_context_ops cq_verbs;
extern const struct verbs_context_ops memory_verbs;
extern const struct verbs_context_ops post_verbs;
extern const struct verbs_context_ops qp_verbs;
extern const struct verbs_context_ops srq_verbs;
extern const struct verbs_context_ops xrcd_verbs;

void cq_forget_qp(struct ibv_cq *cq, uint32_t qp_num);
int post_receives(struct receive_queue *rq, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad_wr);
int builder_install(struct qp *qp, enum ibv_qp_type type, uint64_t operations);

#endif /* SKIFF_PROVIDER_H */
