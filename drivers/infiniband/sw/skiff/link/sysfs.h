/* SPDX-License-Identifier: GPL-2.0 */
/* The sysfs files that a device has on every kind of link. */
#ifndef SKIFF_LINK_SYSFS_H
#define SKIFF_LINK_SYSFS_H

#include <linux/device.h>

extern struct device_attribute skiff_attr_parent, skiff_attr_hca_type, skiff_attr_loopback;
extern struct dev_ext_attribute skiff_attr_board_id, skiff_attr_abi;

/* For the list of a link's device_group. The core takes only one group. */
#define SKIFF_DEVICE_ATTRS								\
	&skiff_attr_parent.attr, &skiff_attr_hca_type.attr, &skiff_attr_loopback.attr,	\
	&skiff_attr_board_id.attr.attr, &skiff_attr_abi.attr.attr

#endif /* SKIFF_LINK_SYSFS_H */
