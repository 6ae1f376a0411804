// SPDX-License-Identifier: GPL-2.0
/* What a program needs of this host: the UDP port, locked memory, a device node and a provider. */
#include <errno.h>
#include <glob.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "doctor.h"

#define MIB		(1024 * 1024)
/* Distributions allow 8 MiB, which perftest exceeds at its larger sizes. */
#define ENOUGH_LOCKED	(64 * MIB)

/* The inode of a socket that is bound to RoCE's port, or zero. */
static unsigned long find_socket(const char *table)
{
	FILE *file = fopen(table, "re");
	unsigned long inode, found = 0;
	unsigned int port;
	char line[256];

	if (!file)
		return 0;
	while (!found && fgets(line, sizeof(line), file))
		if (sscanf(line, "%*d: %*[0-9A-F]:%x %*s %*s %*s %*s %*s %*s %*s %lu", &port,
			   &inode) == 2 && port == ROCE_PORT)
			found = inode;
	fclose(file);
	return found;
}

/* A process that has the socket open, if we may see one; or zero. */
static long find_process(unsigned long inode)
{
	struct words wanted = words("socket:[%lu]", inode);
	glob_t files;
	long pid = 0;

	if (glob("/proc/[0-9]*/fd/*", GLOB_NOSORT, NULL, &files))
		return 0;
	for (size_t i = 0; i < files.gl_pathc && !pid; i++) {
		char target[64] = "";

		if (readlink(files.gl_pathv[i], target, sizeof(target) - 1) > 0 &&
		    !strcmp(target, wanted.text))
			pid = atol(files.gl_pathv[i] + strlen("/proc/"));
	}
	globfree(&files);
	return pid;
}

/*
 * rxe holds the port while it has links or, in older kernels, while it is loaded.
 * It cannot be unloaded while skiff has links, in whatever namespace.
 */
static struct words how_to_stop_rxe(void)
{
	struct words deletions = {}, ours = {};
	glob_t parents = {};

	glob("/sys/class/infiniband/*/parent", 0, NULL, &parents);
	for (size_t i = 0; i < parents.gl_pathc; i++) {
		const char *directory = dirname(parents.gl_pathv[i]);
		struct words name = quoted(strrchr(directory, '/') + 1);

		if (!access(words("%s/skiff_abi", directory).text, F_OK))
			ours = name;
		/* Leave room for the end, so that no command is cut short. */
		else if (strlen(deletions.text) + strlen(name.text) < sizeof(deletions.text) - 100)
			deletions = words("%srdma link delete %s; ", deletions.text, name.text);
	}
	globfree(&parents);

	if (!*ours.text)
		return words("%smodprobe -r rdma_rxe", deletions.text);
	if (*deletions.text)
		return words("%s # then run doctor again", deletions.text);
	return words("delete skiff's links, such as %s, which keep rxe loaded; then %s", ours.text,
		     "modprobe -r rdma_rxe");
}

/* skiff-as-rxe has the same name, but holds no port. */
static bool rxe_is_loaded(void)
{
	return !access("/sys/module/rdma_rxe", F_OK) &&
	       access("/sys/module/rdma_rxe/parameters/skiff_as_rxe", F_OK);
}

/* For a namespace without a RoCE link, where any holder keeps one from being added. */
void check_udp_port(void)
{
	unsigned long inode = find_socket("/proc/net/udp") ?: find_socket("/proc/net/udp6");
	long pid = inode ? find_process(inode) : 0;

	if (!inode)
		found_ok("udp-port", words("UDP port %d is free", ROCE_PORT));
	else if (pid)
		found_problem("udp-port",
			      words("UDP port %d is held by %s, process %ld", ROCE_PORT,
				    first_line("/proc/%ld/comm", pid).text, pid),
			      words("stop that program"));
	else if (rxe_is_loaded())
		found_problem("udp-port", words("UDP port %d is held by rxe", ROCE_PORT),
			      how_to_stop_rxe());
	else
		found_problem("udp-port",
			      words("UDP port %d is held by the kernel or another user", ROCE_PORT),
			      words("ss -ulpn sport = :%d  # as root, names it", ROCE_PORT));
}

void check_memlock(void)
{
	struct rlimit limit;

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (limit.rlim_cur == RLIM_INFINITY)
		found_ok("memlock", words("a process may register any amount of memory"));
	else if (limit.rlim_cur >= ENOUGH_LOCKED)
		found_ok("memlock", words("a process may register %llu MiB",
					  (unsigned long long)limit.rlim_cur / MIB));
	else
		found_warning("memlock",
			      words("without CAP_IPC_LOCK a process may register only %llu KiB",
				    (unsigned long long)limit.rlim_cur / 1024),
			      words("raise memlock in limits.conf, or a service's LimitMEMLOCK"));
}

/* The path that the device's node should have; empty if the kernel offers none. */
static struct words find_node(const struct device *device)
{
	struct words path = {};
	glob_t nodes;

	if (glob("/sys/class/infiniband_verbs/uverbs*", 0, NULL, &nodes))
		return path;
	for (size_t i = 0; i < nodes.gl_pathc; i++)
		if (!strcmp(first_line("%s/ibdev", nodes.gl_pathv[i]).text, device->name))
			path = words("/dev/infiniband/%s", basename(nodes.gl_pathv[i]));
	globfree(&nodes);
	return path;
}

static bool check_node(const struct device *device)
{
	struct words node = find_node(device);

	if (!*node.text)
		found_problem("device-node", words("%s is not offered to programs", device->name),
			      words("modprobe ib_uverbs"));
	else if (access(node.text, R_OK | W_OK))
		found_problem("device-node",
			      words("%s needs %s: %s", device->name, node.text, strerror(errno)),
			      words("install rdma-core's udev rules, or pass the node in"));
	else
		return true;
	return false;
}

/* libibverbs lists only the devices for which it has found a provider. */
void check_provider(struct device *device)
{
	struct ibv_context *context = NULL;
	struct ibv_device **list, **entry;
	struct ibv_port_attr port;

	if (!check_node(device))
		return;
	list = ibv_get_device_list(NULL);
	for (entry = list; entry && *entry; entry++)
		if (!strcmp(ibv_get_device_name(*entry), device->name))
			break;

	if (entry && *entry)
		context = ibv_open_device(*entry);
	if (context && !ibv_query_port(context, 1, &port)) {
		device->mtu = 128 << port.active_mtu;
		found_ok("provider", words("libibverbs opens %s", device->name));
		check_inline_data(device, context);
	} else if (entry && *entry) {
		found_problem("device-node", words("cannot open %s: %m", device->name),
			      words("allow it in the device cgroup and the security policy"));
	} else {
		found_problem("provider", words("libibverbs has no provider for %s", device->name),
			      words("apt install ibverbs-providers  # or: dnf install libibverbs"));
	}
	if (context)
		ibv_close_device(context);
	if (list)
		ibv_free_device_list(list);
}
