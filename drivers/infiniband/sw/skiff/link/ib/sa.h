/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_IB_SA_H
#define SKIFF_IB_SA_H

#include <linux/sysfs.h>
#include <rdma/skiff_sa.h>

extern const struct attribute_group skiff_sa_port_group;

int skiff_sa_init(void);
void skiff_sa_exit(void);

#endif
