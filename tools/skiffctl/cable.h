/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFFCTL_CABLE_H
#define SKIFFCTL_CABLE_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

#include <rdma/skiff_ib.h>
#include <rdma/skiff_netlink.h>

/* A skiff_ib port, as <rdma/skiff_netlink.h> describes it. What it leaves out is zero. */
struct cable {
	enum skiff_cable_state state;
	enum skiff_ib_reason reason;
	struct in6_addr address;
	uint32_t timeout;
	uint32_t switch_port;
	uint32_t members;
	uint32_t lid;
	uint32_t sm_lid;
	bool sa_valid;
	uint64_t sa[SKIFF_A_SA_MAX + 1];
};

bool cable_get(const char *device, struct cable *cable);
const char *cable_state_name(const struct cable *cable);
const char *cable_reason_name(const struct cable *cable);
void cable_connect(const char *device, const struct in6_addr *address, uint32_t timeout);
void cable_disconnect(const char *device);

#endif
