/* SPDX-License-Identifier: GPL-2.0 */
/* Each kind of object brings its own verbs. */
#ifndef SKIFF_VERBS_VERBS_H
#define SKIFF_VERBS_VERBS_H

#include <rdma/ib_verbs.h>
#include <rdma/uverbs_ioctl.h>
#include <uapi/rdma/skiff_verbs.h>

#include "qp/qp.h"

extern const struct ib_device_ops skiff_device_verbs;
extern const struct ib_device_ops skiff_ah_verbs;
extern const struct ib_device_ops skiff_memory_verbs;
extern const struct ib_device_ops skiff_modify_verbs;
extern const struct ib_device_ops skiff_qp_verbs;
extern const struct ib_device_ops skiff_queue_verbs;

/**
 * struct skiff_qp_handle - a QP as the core knows it
 * @ibqp: the core's part. The core frees it without a grace period, so @qp is allocated apart.
 * @qp: ours
 * @pause_lock: held by the one verb that pauses the QP. The data path and queries never take it.
 * @query_lock: held by a query, and while the QP's attributes change
 * @dying: under @query_lock. Some kernels let "rdma resource" ask during and after destroy_qp.
 */
struct skiff_qp_handle {
	struct ib_qp ibqp;
	struct skiff_qp *qp;
	struct mutex pause_lock; /* before the QP's ownership */
	spinlock_t query_lock; /* after it, and so with bottom halves off */
	bool dying;
};

static inline struct skiff_qp_handle *to_skiff_qp_handle(struct ib_qp *ibqp)
{
	return container_of(ibqp, struct skiff_qp_handle, ibqp);
}

static inline struct skiff_qp *to_skiff_qp(struct ib_qp *ibqp)
{
	return to_skiff_qp_handle(ibqp)->qp;
}

struct skiff_context {
	struct ib_ucontext ibcontext;
	u64 features;	/* enum skiff_feature */
};

static inline struct skiff_context *to_skiff_context(struct ib_ucontext *ibcontext)
{
	return container_of(ibcontext, struct skiff_context, ibcontext);
}

/* The calling process's context, or NULL for a kernel ULP. */
static inline struct ib_ucontext *skiff_caller(struct ib_udata *udata)
{
	if (!udata)
		return NULL;
	return &rdma_udata_to_drv_context(udata, struct skiff_context, ibcontext)->ibcontext;
}

/* The cookie of the calling process's network namespace, or 0 for a kernel ULP. */
static inline u64 skiff_caller_netns(struct ib_udata *udata)
{
	return udata ? current->nsproxy->net_ns->net_cookie : 0;
}

/* Has the caller's provider agreed on this? A kernel ULP has agreed on nothing. */
static inline bool skiff_caller_has(struct ib_udata *udata, enum skiff_feature feature)
{
	return udata && to_skiff_context(skiff_caller(udata))->features & feature;
}

/* Give a process the driver's part of a response. A kernel ULP gets none. */
static inline int skiff_respond(struct ib_udata *udata, const void *response, size_t size)
{
	if (!udata)
		return 0;
	return udata->outlen < size ? -EINVAL : ib_copy_to_udata(udata, (void *)response, size);
}

/**
 * struct skiff_verb - a call of a verb that can fail
 * @dev: its device
 * @qp: that it is for; or NULL
 * @id: which verb
 * @user: a process calls
 * @state: for modify_qp, what is asked for
 * @why: the reason if it fails; none if the errno says all
 */
struct skiff_verb {
	struct skiff_device *dev;
	const struct skiff_qp *qp;
	enum skiff_verb_id id;
	bool user;
	enum ib_qp_state state;
	struct skiff_cause why;
};

#define SKIFF_VERB(name, ibdev, udata) \
	{ .dev = to_skiff_device(ibdev), .id = SKIFF_VERB_##name, .user = (udata) }
#define SKIFF_QP_VERB(name, of)	{ .dev = (of)->dev, .qp = (of), .id = SKIFF_VERB_##name }

int skiff_verb_begin(struct skiff_verb *verb);
int skiff_verb_end(struct skiff_verb *verb, int err);
int skiff_verb_check_size(struct skiff_verb *verb, enum skiff_limit limit, u64 size);

/* With CONFIG_RDMA_SKIFF_IB. */
extern const struct ib_device_ops skiff_teardown_verbs;
int skiff_teardown_init(void);
void skiff_teardown_exit(void);

int skiff_put_access(struct sk_buff *msg, u32 access);
void skiff_verbs_install(struct ib_device *ibdev);
void skiff_qp_reset(struct skiff_qp *qp);
void skiff_qp_settle(struct skiff_qp *qp);

#endif /* SKIFF_VERBS_VERBS_H */
