/* SPDX-License-Identifier: GPL-2.0 */
/* What rdma_skiff offers to skiff-as-rxe, our own module named rdma_rxe. */
#ifndef _RDMA_SKIFF_AS_RXE_H
#define _RDMA_SKIFF_AS_RXE_H

struct net_device;

/**
 * struct skiff_as_rxe_ops - operations for process context, all of which sleep
 * @attach: declare that the rdma_rxe being loaded is ours, so that it is not pinned
 * @add_link: add a RoCE link, as &rdma_link_ops.newlink does
 * @remove_links: remove every link that @add_link made, and wait until they are gone
 *
 * symbol_get() checks no symbol version, so a change here must rename skiff_as_rxe.
 */
struct skiff_as_rxe_ops {
	void (*attach)(void);
	int (*add_link)(const char *name, struct net_device *ndev);
	void (*remove_links)(void);
};

extern const struct skiff_as_rxe_ops skiff_as_rxe;

#endif /* _RDMA_SKIFF_AS_RXE_H */
