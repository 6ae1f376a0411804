// SPDX-License-Identifier: GPL-2.0
/* The cache's files, in ports/1/sa_class_port_info. */
#include <rdma/ib_sysfs.h>
#include <rdma/ib_verbs.h>

#include "sa/cache.h"

static ssize_t valid_show(struct ib_device *ibdev, u32 port, struct ib_port_attribute *attr,
			  char *buf)
{
	struct skiff_sa_info info;

	return sysfs_emit(buf, "%d\n", !skiff_sa_get_info(ibdev, port, &info));
}
static IB_PORT_ATTR_RO(valid);

static ssize_t queries_show(struct ib_device *ibdev, u32 port, struct ib_port_attribute *attr,
			    char *buf)
{
	return sysfs_emit(buf, "%u\n", skiff_sa_query_count(ibdev));
}
static IB_PORT_ATTR_RO(queries);

static ssize_t send_only_full_member_joins_show(struct ib_device *ibdev, u32 port,
						struct ib_port_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%d\n", skiff_sa_supports_sendonly_fullmember(ibdev, port));
}
static IB_PORT_ATTR_RO(send_only_full_member_joins);

#define SA_FIELD(name, format)							\
static ssize_t name##_show(struct ib_device *ibdev, u32 port,			\
			   struct ib_port_attribute *attr, char *buf)		\
{										\
	struct skiff_sa_info info;						\
										\
	return skiff_sa_get_info(ibdev, port, &info) ? -ENODATA :		\
		sysfs_emit(buf, format "\n", info.name);			\
}										\
static IB_PORT_ATTR_RO(name)

SA_FIELD(age_ms, "%llu");
SA_FIELD(base_version, "%u");
SA_FIELD(class_version, "%u");
SA_FIELD(cap_mask, "0x%04x");
SA_FIELD(cap_mask2, "0x%04x");
SA_FIELD(resp_time_value, "%u");

static struct attribute *sa_attrs[] = {
	&ib_port_attr_valid.attr,
	&ib_port_attr_queries.attr,
	&ib_port_attr_send_only_full_member_joins.attr,
	&ib_port_attr_age_ms.attr,
	&ib_port_attr_base_version.attr,
	&ib_port_attr_class_version.attr,
	&ib_port_attr_cap_mask.attr,
	&ib_port_attr_cap_mask2.attr,
	&ib_port_attr_resp_time_value.attr,
	NULL
};

const struct attribute_group skiff_sa_port_group = {
	.name = "sa_class_port_info",
	.attrs = sa_attrs,
};
