/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFFCTL_DEVICE_H
#define SKIFFCTL_DEVICE_H

#include <infiniband/verbs.h>
#include <net/if.h>

#include "interface.h"
#include "util.h"

#define DEVICE_NAME_SIZE	64
#define GID_TABLE_LEN		256

/* Numbers by the names that the driver gives them: a port's counters, or a QP's. */
struct figures {
	size_t count;
	struct figure {
		char name[32];
		uint64_t value;
	} *all;
};

struct qp {
	uint32_t number;
	enum ibv_qp_state state;
	const char *type;
	uint32_t pid;			/* zero for the kernel's */
	char module[DEVICE_NAME_SIZE];	/* empty for a process's */
	struct figures figures;
};

struct gid {
	unsigned int index;
	struct in6_addr address;
	const struct interface *interface;	/* after device_read_local_gids() */
};

struct device {
	uint32_t index;
	char name[DEVICE_NAME_SIZE];
	bool infiniband;
	bool tcp;
	enum ibv_port_state state;
	char nic[IF_NAMESIZE];
	bool nic_is_here;		/* in our network namespace; for skiff_ib, by name only */
	unsigned int mtu;		/* the active one; zero until doctor has opened it */
	struct figures counters;
	size_t qp_count;
	struct qp *qps;			/* by number; after device_read_qps() */
	size_t gid_count;
	struct gid *gids;		/* after device_read_gids() */
};

struct devices {
	size_t count;
	struct device *all;
};

struct devices devices_read(const char *name);
void devices_free(struct devices *devices);
void device_read_qps(struct device *device);
void device_read_gids(struct device *device);
void device_read_local_gids(struct device *device);
void device_refuse(const char *name, const char *wanted) __attribute__((__noreturn__));

const struct figure *figure_find(const struct figures *figures, const char *name);
uint64_t figure(const struct figures *figures, const char *name);
const struct qp *qp_find(const struct device *device, uint32_t number);
struct words qp_owner(const struct qp *qp);
const char *device_type(const struct device *device);
struct words device_file(const struct device *device, const char *file);

#endif
