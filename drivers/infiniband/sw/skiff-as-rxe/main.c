// SPDX-License-Identifier: GPL-2.0
/*
 * A module that has rxe's name and link type, and makes skiff devices.
 *
 * It must not link against rdma_skiff. "modprobe -r" also unloads a module's unused
 * dependencies, and links do not count as uses, so every skiff link would go with
 * this module. It takes its reference with symbol_get(), which depmod does not see.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/kmod.h>
#include <linux/module.h>
#include <rdma/rdma_netlink.h>
#include <rdma/skiff_as_rxe.h>

#if IS_BUILTIN(CONFIG_RDMA_RXE)
#error "rxe is built into this kernel, so no module can take its place"
#endif

static const struct skiff_as_rxe_ops *skiff;

static bool marker = true;
module_param_named(skiff_as_rxe, marker, bool, 0444);
MODULE_PARM_DESC(skiff_as_rxe, "has no effect; its presence tells this module from rxe");

static struct rdma_link_ops as_rxe_link_ops = {
	.type = "rxe",
};

static int __init as_rxe_init(void)
{
	/* This cannot wait for newlink, whose caller holds a lock that rdma_skiff's init takes. */
	skiff = try_then_request_module(symbol_get(skiff_as_rxe), "rdma_skiff");
	if (!skiff) {
		pr_err("this is skiff-as-rxe, and found no rdma_skiff module that supports it\n");
		return -ENOENT;
	}

	skiff->attach();
	as_rxe_link_ops.newlink = skiff->add_link;
	rdma_link_register(&as_rxe_link_ops);
	pr_info("this is skiff-as-rxe: links of type rxe are skiff devices\n");
	return 0;
}

static void __exit as_rxe_exit(void)
{
	/* This waits for any link that is being added. */
	rdma_link_unregister(&as_rxe_link_ops);
	skiff->remove_links();
	symbol_put(skiff_as_rxe);
}

module_init(as_rxe_init);
module_exit(as_rxe_exit);

MODULE_DESCRIPTION("skiff in place of rxe");
MODULE_LICENSE("GPL");
MODULE_ALIAS_RDMA_LINK("rxe");
/* For the tools that build an initramfs. modprobe neither loads nor unloads it. */
MODULE_WEAKDEP("rdma_skiff");
