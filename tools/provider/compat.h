/* SPDX-License-Identifier: GPL-2.0 */
/*
 * All that differs between the releases of rdma-core that we build for. Its
 * commands have gained parameters for which we have no use, and it raises the
 * number of its private ABI with each.
 */
#ifndef SKIFF_COMPAT_H
#define SKIFF_COMPAT_H

#include <infiniband/driver.h>

/* An array of capability descriptors. */
#if IBVERBS_PABI_VERSION >= 57
#define ibv_cmd_get_context(context, cmd, cmd_size, ...) \
	ibv_cmd_get_context(context, cmd, cmd_size, NULL, __VA_ARGS__)
#endif

/* Memory that the provider has allocated for the CQ. */
#if IBVERBS_PABI_VERSION >= 59
#define ibv_cmd_create_cq_ex(context, attr, ...) \
	ibv_cmd_create_cq_ex(context, attr, NULL, __VA_ARGS__)
#endif

/* The driver's own ioctl attributes. */
#if IBVERBS_PABI_VERSION >= 64
#define ibv_cmd_create_qp_ex2(...) ibv_cmd_create_qp_ex2(__VA_ARGS__, NULL)
#endif

#endif /* SKIFF_COMPAT_H */
