/* SPDX-License-Identifier: GPL-2.0 */
/*
 * All that differs between the kernels we build for. Kbuild looks for each
 * feature in the headers, as version numbers say little about backports.
 */
#ifndef SKIFF_BASE_COMPAT_H
#define SKIFF_BASE_COMPAT_H

#include <linux/export.h>
#include <linux/hrtimer.h>
#include <linux/spinlock.h>
#include <linux/stringify.h>
#include <rdma/ib_umem.h>
#include <rdma/ib_verbs.h>

/* A build outside the kernel's tree does not read Kconfig. */
#ifdef CONFIG_PREEMPT_RT
#error "skiff does not support PREEMPT_RT: its data path relies on not being preempted"
#endif
#ifndef CONFIG_INFINIBAND_VIRT_DMA
#error "skiff needs the RDMA core, on a kernel without HIGHMEM"
#endif

#ifndef SKIFF_HAVE_HRTIMER_SETUP
static inline void hrtimer_setup(struct hrtimer *timer,
				 enum hrtimer_restart (*function)(struct hrtimer *),
				 clockid_t clock, enum hrtimer_mode mode)
{
	hrtimer_init(timer, clock, mode);
	timer->function = function;
}
#endif

#ifndef SKIFF_HAVE_SPINLOCK_BH_GUARD
DEFINE_LOCK_GUARD_1(spinlock_bh, spinlock_t, spin_lock_bh(_T->lock), spin_unlock_bh(_T->lock))
#endif

#ifndef SKIFF_HAVE_UMEM_GET_VA
#define ib_umem_get_va ib_umem_get
#endif

#ifndef SKIFF_HAVE_RESIZE_USER_CQ
#define resize_user_cq resize_cq
#define skiff_cqe_count_t int
#else
#define skiff_cqe_count_t unsigned int
#endif

#ifndef SKIFF_HAVE_ALLOC_DEVICE_WITH_NET
#define ib_alloc_device_with_net(type, member, net) ((void)(net), ib_alloc_device(type, member))
#endif

/* The last parameters of reg_user_mr, and whether they name a DMA handle. */
#ifdef SKIFF_HAVE_DMAH
#define SKIFF_REG_MR_TAIL	struct ib_dmah *dmah, struct ib_udata *udata
#define SKIFF_REG_MR_HAS_DMAH	(!!dmah)
#else
#define SKIFF_REG_MR_TAIL	struct ib_udata *udata
#define SKIFF_REG_MR_HAS_DMAH	false
#endif

#ifdef SKIFF_HAVE_ODP_FLUSH
#define SKIFF_ODP_SUPPORT_NEWER	(IB_ODP_SUPPORT_FLUSH | IB_ODP_SUPPORT_ATOMIC_WRITE)
#else
#define SKIFF_ODP_SUPPORT_NEWER	0
#endif

/* Older kernels offer the CPU's CRC instructions only through the crypto API. */
#ifdef SKIFF_HAVE_FAST_CRC32
#define SKIFF_CRC32_BY_SHASH	false
#else
#define SKIFF_CRC32_BY_SHASH	true
#endif

/* Like EXPORT_SYMBOL_IF_KUNIT(), but only when our own tests are built. */
#ifdef SKIFF_WITH_TESTS
#define EXPORT_SYMBOL_IF_SKIFF_TESTS(symbol)	EXPORT_SYMBOL_GPL(symbol)
#else
#define EXPORT_SYMBOL_IF_SKIFF_TESTS(symbol)	static_assert(sizeof(__stringify(symbol)))
#endif

#endif /* SKIFF_BASE_COMPAT_H */
