/* SPDX-License-Identifier: GPL-2.0 */
/* Each kind of object brings its own verbs. */
#ifndef SKIFF_VERBS_VERBS_H
#define SKIFF_VERBS_VERBS_H

#include <rdma/ib_verbs.h>
#include <rdma/uverbs_ioctl.h>
#include <uapi/rdma/skiff_verbs.h>

extern const struct ib_device_ops skiff_device_verbs;
extern const struct ib_device_ops skiff_ah_verbs;
extern const struct ib_device_ops skiff_context_verbs;
extern const struct ib_device_ops skiff_cq_verbs;
extern const struct ib_device_ops skiff_memory_verbs;
extern const struct ib_device_ops skiff_modify_verbs;
extern const struct ib_device_ops skiff_post_verbs;
extern const struct ib_device_ops skiff_qp_verbs;
extern const struct ib_device_ops skiff_resource_verbs;
extern const struct ib_device_ops skiff_srq_verbs;

struct skiff_context {
	struct ib_ucontext ibcontext;
	u64 features;	/* enum skiff_feature */
};

static inline struct skiff_context *to_skiff_context(struct ib_ucontext *ibcontext)
{
	return container_of(ibcontext, struct skiff_context, ibcontext);
}

/* The calling process's context, or NULL for a kernel consumer. */
static inline struct ib_ucontext *skiff_caller(struct ib_udata *udata)
{
	if (!udata)
		return NULL;
	return &rdma_udata_to_drv_context(udata, struct skiff_context, ibcontext)->ibcontext;
}

/* The cookie of the calling process's network namespace, or 0 for a kernel consumer. */
static inline u64 skiff_caller_netns(struct ib_udata *udata)
{
	return udata ? current->nsproxy->net_ns->net_cookie : 0;
}

/* Has the caller's provider agreed on this? A kernel consumer has agreed on nothing. */
static inline bool skiff_caller_has(struct ib_udata *udata, enum skiff_feature feature)
{
	return udata && to_skiff_context(skiff_caller(udata))->features & feature;
}

/* Give a process the driver's part of a response. A kernel consumer gets none. */
static inline int skiff_respond(struct ib_udata *udata, const void *response, size_t size)
{
	if (!udata)
		return 0;
	return udata->outlen < size ? -EINVAL : ib_copy_to_udata(udata, (void *)response, size);
}

struct skiff_qp;

void skiff_verbs_install(struct ib_device *ibdev);
int skiff_context_describe(struct ib_device_attr *attr, struct ib_udata *udata);
void skiff_qp_reset(struct skiff_qp *qp);
void skiff_qp_settle(struct skiff_qp *qp);

#endif /* SKIFF_VERBS_VERBS_H */
