// SPDX-License-Identifier: GPL-2.0
/* A device's files in sysfs: what it is, and its settings. */
#include <uapi/rdma/skiff_verbs.h>

#include "device.h"
#include "link/roce/roce.h"
#include "link/tcp/tcp.h"
#include "sysfs.h"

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

static ssize_t udp_checksum_show(struct device *device, struct device_attribute *attr, char *buf)
{
	const struct skiff_roce *roce = sysfs_port(device)->link;

	return sysfs_emit(buf, "%d\n", READ_ONCE(roce->checksum));
}

static ssize_t udp_checksum_store(struct device *device, struct device_attribute *attr,
				  const char *buf, size_t len)
{
	bool checksum;

	if (kstrtobool(buf, &checksum))
		return -EINVAL;

	skiff_roce_set_checksum(sysfs_port(device), checksum);
	return len;
}

static ssize_t tls_show(struct device *device, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%d\n", READ_ONCE(sysfs_port(device)->tls));
}

static ssize_t tls_store(struct device *device, struct device_attribute *attr, const char *buf,
			 size_t len)
{
	bool tls;

	if (!IS_ENABLED(CONFIG_RDMA_SKIFF_TCP) || kstrtobool(buf, &tls))
		return -EINVAL;
	return skiff_tcp_set_tls(sysfs_port(device), tls) ?: len;
}

static struct skiff_device *sysfs_device(struct device *device)
{
	return to_skiff_device(rdma_device_to_ibdev(device));
}

static ssize_t strict_show(struct device *device, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%d\n", READ_ONCE(sysfs_device(device)->strict));
}

static ssize_t strict_store(struct device *device, struct device_attribute *attr, const char *buf,
			    size_t len)
{
	bool strict;

	if (kstrtobool(buf, &strict))
		return -EINVAL;

	WRITE_ONCE(sysfs_device(device)->strict, strict);
	return len;
}

static struct device_attribute limit_attrs[SKIFF_LIMIT_COUNT];

static ssize_t limit_show(struct device *device, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%llu\n", skiff_limit(sysfs_device(device), attr - limit_attrs));
}

static ssize_t limit_store(struct device *device, struct device_attribute *attr, const char *buf,
			   size_t len)
{
	struct skiff_device *dev = sysfs_device(device);
	enum skiff_limit limit = attr - limit_attrs;
	u64 value = skiff_limit_default(dev, limit);

	if (!sysfs_streq(buf, "default") && kstrtou64(buf, 10, &value))
		return -EINVAL;
	return skiff_limit_set(dev, limit, value) ?: len;
}

#define LIMIT_ATTR(id, name)	__ATTR(name, 0644, limit_show, limit_store),
#define LIMIT_ENTRY(id, name)	&limit_attrs[SKIFF_LIMIT_##id].attr,

static struct device_attribute limit_attrs[SKIFF_LIMIT_COUNT] = { SKIFF_LIMITS(LIMIT_ATTR) };
static DEVICE_ATTR_RO(parent);
static DEVICE_ATTR_RO(hca_type);
static DEVICE_STRING_ATTR_RO(board_id, 0444, "skiff");
static DEVICE_STRING_ATTR_RO(skiff_abi, 0444, __stringify(SKIFF_ABI_VERSION));
static DEVICE_ATTR_RW(loopback);
static DEVICE_ATTR_RW(udp_checksum);
static DEVICE_ATTR_RW(tls);
static DEVICE_ATTR_RW(strict);

static struct attribute *sysfs_attrs[] = {
	&dev_attr_parent.attr,
	&dev_attr_hca_type.attr,
	&dev_attr_board_id.attr.attr,
	&dev_attr_skiff_abi.attr.attr,
	&dev_attr_loopback.attr,
	&dev_attr_udp_checksum.attr,
	&dev_attr_tls.attr,
	&dev_attr_strict.attr,
	SKIFF_LIMITS(LIMIT_ENTRY)
	NULL
};

static umode_t sysfs_mode(struct kobject *kobj, struct attribute *attr, int index)
{
	const struct skiff_port *port = sysfs_port(kobj_to_dev(kobj));

	if ((attr == &dev_attr_udp_checksum.attr && port->ops != &skiff_roce_ops) ||
	    (attr == &dev_attr_tls.attr && !skiff_port_is_stream(port)))
		return 0;
	return attr->mode;
}

const struct attribute_group skiff_sysfs_group = {
	.attrs = sysfs_attrs,
	.is_visible = sysfs_mode,
};
