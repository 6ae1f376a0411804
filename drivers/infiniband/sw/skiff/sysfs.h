/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_SYSFS_H
#define SKIFF_SYSFS_H

#include <linux/sysfs.h>

extern const struct attribute_group skiff_sysfs_group;

#endif /* SKIFF_SYSFS_H */
