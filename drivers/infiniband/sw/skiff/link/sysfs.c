// SPDX-License-Identifier: GPL-2.0
#include <uapi/rdma/skiff_verbs.h>

#include "link/link.h"
#include "link/sysfs.h"

/* By the value of loopback_wire. */
static const char *const loopback_names[] = { "direct", "wire" };

static struct skiff_port *sysfs_port(struct device *device)
{
	return to_skiff_port(rdma_device_to_ibdev(device));
}

/* The NIC's name, where tools that were written for rxe look for it. */
static ssize_t parent_show(struct device *device, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", sysfs_port(device)->ndev->name);
}

static ssize_t hca_type_show(struct device *device, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", sysfs_port(device)->ops->name);
}

static ssize_t loopback_show(struct device *device, struct device_attribute *attr, char *buf)
{
	bool wire = READ_ONCE(sysfs_port(device)->loopback_wire);

	return sysfs_emit(buf, "%s\n", loopback_names[wire]);
}

static ssize_t loopback_store(struct device *device, struct device_attribute *attr,
			      const char *buf, size_t len)
{
	int wire = sysfs_match_string(loopback_names, buf);

	if (wire < 0)
		return wire;

	WRITE_ONCE(sysfs_port(device)->loopback_wire, wire);
	return len;
}

struct device_attribute skiff_attr_parent = __ATTR_RO(parent);
struct device_attribute skiff_attr_hca_type = __ATTR_RO(hca_type);
struct device_attribute skiff_attr_loopback = __ATTR_RW(loopback);
struct dev_ext_attribute skiff_attr_board_id = {
	__ATTR(board_id, 0444, device_show_string, NULL), "skiff"
};

struct dev_ext_attribute skiff_attr_abi = {
	__ATTR(skiff_abi, 0444, device_show_string, NULL), __stringify(SKIFF_ABI_VERSION)
};
