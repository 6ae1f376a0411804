/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_SA_CACHE_H
#define SKIFF_SA_CACHE_H

#include <linux/sysfs.h>
#include <rdma/skiff_sa.h>

extern const struct attribute_group skiff_sa_port_group;

int skiff_sa_init(void);
void skiff_sa_exit(void);
u32 skiff_sa_query_count(const struct ib_device *ibdev);

#endif
