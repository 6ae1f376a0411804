// SPDX-License-Identifier: GPL-2.0
/*
 * What the RDMA core says of skiff's devices. Counters come by netlink, as sysfs
 * has them only in the initial namespace. A device may go at any moment, and is
 * then left out, or left with nothing in it.
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <rdma/rdma_netlink.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device.h"
#include "netlink.h"
#include "print.h"

#define LAST_ATTR	(RDMA_NLDEV_ATTR_MAX - 1)
#define PORT		1

static int ask(enum rdma_nldev_command command, uint16_t flags, const struct device *device,
	       mnl_cb_t on_answer, void *data)
{
	struct nlmsghdr *request = netlink_start(RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command), flags);
	static struct mnl_socket *channel;

	channel = channel ?: netlink_open(NETLINK_RDMA);
	if (device)
		mnl_attr_put_u32(request, RDMA_NLDEV_ATTR_DEV_INDEX, device->index);
	/* A QP has no port until it leaves RESET, so a dump must not name one. */
	if (flags != NLM_F_DUMP)
		mnl_attr_put_u32(request, RDMA_NLDEV_ATTR_PORT_INDEX, PORT);
	return netlink_exchange(channel, request, on_answer, data);
}

const struct figure *figure_find(const struct figures *figures, const char *name)
{
	for (size_t i = 0; i < figures->count; i++)
		if (!strcmp(figures->all[i].name, name))
			return &figures->all[i];
	return NULL;
}

/* Zero if there is none of that name. */
uint64_t figure(const struct figures *figures, const char *name)
{
	const struct figure *found = figure_find(figures, name);

	return found ? found->value : 0;
}

static void add_figure(struct figures *figures, const struct nlattr *name,
		       const struct nlattr *value)
{
	figures->all = grow(figures->all, figures->count, sizeof(*figures->all));
	NETLINK_COPY(figures->all[figures->count].name, name);
	figures->all[figures->count++].value = netlink_number(value);
}

static int on_device(const struct nlmsghdr *answer, void *data)
{
	const struct nlattr *attrs[LAST_ATTR + 1] = {};
	struct devices *devices = data;
	struct device device = {};

	netlink_index(answer, 0, attrs, LAST_ATTR);
	device.index = netlink_number(attrs[RDMA_NLDEV_ATTR_DEV_INDEX]);
	device.infiniband = !strcmp(netlink_text(attrs[RDMA_NLDEV_ATTR_DEV_PROTOCOL]), "ib");
	NETLINK_COPY(device.name, attrs[RDMA_NLDEV_ATTR_DEV_NAME]);
	devices->all = grow(devices->all, devices->count, sizeof(device));
	devices->all[devices->count++] = device;
	return MNL_CB_OK;
}

static int on_counters(const struct nlmsghdr *answer, void *data)
{
	const struct nlattr *attrs[LAST_ATTR + 1] = {}, *entry;

	netlink_index(answer, 0, attrs, LAST_ATTR);
	if (!attrs[RDMA_NLDEV_ATTR_STAT_HWCOUNTERS])
		return MNL_CB_OK;
	mnl_attr_for_each_nested(entry, attrs[RDMA_NLDEV_ATTR_STAT_HWCOUNTERS]) {
		const struct nlattr *parts[LAST_ATTR + 1] = {};

		netlink_index_nest(entry, parts, LAST_ATTR);
		add_figure(data, parts[RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME],
			   parts[RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE]);
	}
	return MNL_CB_OK;
}

static int on_port(const struct nlmsghdr *answer, void *data)
{
	const struct nlattr *attrs[LAST_ATTR + 1] = {};
	struct device *device = data;

	netlink_index(answer, 0, attrs, LAST_ATTR);
	device->state = netlink_number(attrs[RDMA_NLDEV_ATTR_PORT_STATE]);
	device->nic_is_here = attrs[RDMA_NLDEV_ATTR_NDEV_NAME];
	NETLINK_COPY(device->nic, attrs[RDMA_NLDEV_ATTR_NDEV_NAME]);
	return MNL_CB_OK;
}

struct words device_file(const struct device *device, const char *file)
{
	return first_line("/sys/class/infiniband/%s/%s", device->name, file);
}

const char *device_type(const struct device *device)
{
	return device->infiniband ? "skiff_ib" : device->tcp ? "skiff_tcp" : "skiff";
}

/* Returns false unless it is ours. Its driver ID is rxe's, but its counters give it away. */
static bool read_device(struct device *device)
{
	if (ask(RDMA_NLDEV_CMD_STAT_GET, NLM_F_ACK, device, on_counters, &device->counters) ||
	    !figure_find(&device->counters, "tx_trains") ||
	    ask(RDMA_NLDEV_CMD_PORT_GET, NLM_F_ACK, device, on_port, device))
		return false;
	device->tcp = !strcmp(device_file(device, "hca_type").text, "skiff_tcp");
	if (!device->nic_is_here) {
		snprintf(device->nic, sizeof(device->nic), "%.*s", IF_NAMESIZE - 1,
			 device_file(device, "parent").text);
		device->nic_is_here = device->infiniband && if_nametoindex(device->nic);
	}
	return true;
}

static struct devices list_all(void)
{
	struct devices devices = {};

	errno = ask(RDMA_NLDEV_CMD_GET, NLM_F_DUMP, NULL, on_device, &devices);
	if (errno)
		err(1, "cannot list the RDMA devices");
	return devices;
}

/* End the program, as no device of the @wanted link types has this name. */
void device_refuse(const char *name, const char *wanted)
{
	struct devices devices = list_all();

	for (size_t i = 0; i < devices.count; i++)
		if (!strcmp(devices.all[i].name, name))
			errx(1, "%s: its link type is not %s", escaped(name).text, wanted);
	errx(1, "%s: no such RDMA device; \"rdma link\" lists them", escaped(name).text);
}

/* The one that has this name, which must exist, or else all. */
struct devices devices_read(const char *name)
{
	struct devices devices = list_all();
	size_t kept = 0;

	for (size_t i = 0; i < devices.count; i++) {
		struct device device = devices.all[i];

		if ((!name || !strcmp(name, device.name)) && read_device(&device))
			devices.all[kept++] = device;
		else
			free(device.counters.all);
	}
	if (name && !kept)
		device_refuse(name, "skiff, skiff_ib or skiff_tcp");
	devices.count = kept;
	return devices;
}

void devices_free(struct devices *devices)
{
	for (struct device *device = devices->all; devices->count; devices->count--, device++) {
		for (size_t i = 0; i < device->qp_count; i++)
			free(device->qps[i].figures.all);
		free(device->counters.all);
		free(device->qps);
		free(device->gids);
	}
	free(devices->all);
}

/* The driver's attributes are a flat list, in which each name is followed by its value. */
static void add_driver_figures(struct figures *figures, const struct nlattr *nest)
{
	const struct nlattr *attr, *name = NULL;

	mnl_attr_for_each_nested(attr, nest) {
		uint16_t type = mnl_attr_get_type(attr);

		if (type == RDMA_NLDEV_ATTR_DRIVER_STRING)
			name = attr;
		else if (type == RDMA_NLDEV_ATTR_DRIVER_U32 || type == RDMA_NLDEV_ATTR_DRIVER_U64)
			add_figure(figures, name, attr);
	}
}

static void add_qp(struct device *device, const struct nlattr *entry)
{
	/* As the kernel numbers them. */
	static const char *const types[] = { "SMI", "GSI", "RC", "UC", "UD", [9] = "XRC_INI",
					     "XRC_TGT" };
	const struct nlattr *attrs[LAST_ATTR + 1] = {};
	struct qp qp = {};

	netlink_index_nest(entry, attrs, LAST_ATTR);
	qp.number = netlink_number(attrs[RDMA_NLDEV_ATTR_RES_LQPN]);
	qp.state = netlink_number(attrs[RDMA_NLDEV_ATTR_RES_STATE]);
	qp.type = NAME(types, netlink_number(attrs[RDMA_NLDEV_ATTR_RES_TYPE]));
	qp.pid = netlink_number(attrs[RDMA_NLDEV_ATTR_RES_PID]);
	NETLINK_COPY(qp.module, attrs[RDMA_NLDEV_ATTR_RES_KERN_NAME]);
	if (attrs[RDMA_NLDEV_ATTR_DRIVER])
		add_driver_figures(&qp.figures, attrs[RDMA_NLDEV_ATTR_DRIVER]);
	device->qps = grow(device->qps, device->qp_count, sizeof(qp));
	device->qps[device->qp_count++] = qp;
}

static int on_qps(const struct nlmsghdr *answer, void *data)
{
	const struct nlattr *attrs[RDMA_NLDEV_ATTR_RES_QP + 1] = {}, *entry;

	netlink_index(answer, 0, attrs, RDMA_NLDEV_ATTR_RES_QP);
	if (!attrs[RDMA_NLDEV_ATTR_RES_QP])
		return MNL_CB_OK;
	mnl_attr_for_each_nested(entry, attrs[RDMA_NLDEV_ATTR_RES_QP])
		add_qp(data, entry);
	return MNL_CB_OK;
}

static int by_number(const void *a, const void *b)
{
	return (int)((const struct qp *)a)->number - (int)((const struct qp *)b)->number;
}

void device_read_qps(struct device *device)
{
	ask(RDMA_NLDEV_CMD_RES_QP_GET, NLM_F_DUMP, device, on_qps, device);
	if (device->qps)
		qsort(device->qps, device->qp_count, sizeof(*device->qps), by_number);
}

const struct qp *qp_find(const struct device *device, uint32_t number)
{
	struct qp key = { .number = number };

	return device->qps ? bsearch(&key, device->qps, device->qp_count, sizeof(key), by_number) :
			     NULL;
}

/* A process's name, or a module's in brackets. Empty for another PID namespace's. */
struct words qp_owner(const struct qp *qp)
{
	return *qp->module ? words("[%s]", qp->module) : first_line("/proc/%u/comm", qp->pid);
}

void device_read_gids(struct device *device)
{
	for (struct gid gid = {}; gid.index < GID_TABLE_LEN; gid.index++) {
		struct words line = device_file(device, words("ports/1/gids/%u", gid.index).text);

		if (inet_pton(AF_INET6, line.text, &gid.address) != 1 ||
		    IN6_IS_ADDR_UNSPECIFIED(&gid.address))
			continue;
		device->gids = grow(device->gids, device->gid_count, sizeof(gid));
		device->gids[device->gid_count++] = gid;
	}
}

/*
 * Keep only the GIDs that programs in this network namespace can use: a table also
 * has those of containers whose interfaces sit on the NIC.
 */
void device_read_local_gids(struct device *device)
{
	size_t kept = 0;

	device_read_gids(device);
	for (size_t i = 0; i < device->gid_count; i++) {
		struct gid gid = device->gids[i];
		struct words name = device_file(device, words("ports/1/gid_attrs/ndevs/%u",
							      gid.index).text);

		gid.interface = interface_holding(&gid.address, name.text);
		/* The core makes one from the MAC, whether or not the NIC has that address. */
		if (!gid.interface && device->nic_is_here && !gid.index)
			gid.interface = interface_named(device->nic);
		if (gid.interface)
			device->gids[kept++] = gid;
	}
	device->gid_count = kept;
}
