/* SPDX-License-Identifier: GPL-2.0 */
/* The sysfs files that a device has on every kind of link. */
#ifndef SKIFF_LINK_SYSFS_H
#define SKIFF_LINK_SYSFS_H

#include <linux/device.h>

extern struct device_attribute skiff_attr_parent, skiff_attr_hca_type, skiff_attr_loopback;
extern struct dev_ext_attribute skiff_attr_board_id, skiff_attr_abi;

#endif /* SKIFF_LINK_SYSFS_H */
