/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFFCTL_INTERFACE_H
#define SKIFFCTL_INTERFACE_H

#include <net/if.h>

#include "util.h"

/* A device's name on its bus, which is also its devlink handle: pci/0000:03:00.0. */
struct bus_address {
	char bus[32];
	char name[64];
};

/* Other interfaces are named by index, or by zero if there is none in this namespace. */
struct interface {
	unsigned int index;
	char name[IF_NAMESIZE];
	bool dummy;			/* it only holds addresses, as lo and a VRF do too */
	unsigned int vrf;
	unsigned int master;		/* the bond or bridge that it is a port of */
	unsigned int lower;		/* what a VLAN or macvlan sits on */
	struct bus_address parent;	/* empty for a virtual one */
};

struct interfaces {
	size_t count;
	struct interface *all;
};

const struct interfaces *interfaces(void);
const struct interface *interface_named(const char *name);
const struct interface *interface_holding(const struct in6_addr *address, const char *name);
bool interface_carries(const struct interface *nic, const struct interface *upper);

#endif
