// SPDX-License-Identifier: GPL-2.0
/* The interfaces of this network namespace: their addresses, and how they are stacked. */
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include <linux/rtnetlink.h>

#include "interface.h"
#include "netlink.h"

/* As deep as the kernel stacks interfaces: MAX_NEST_DEV. */
#define DEEPEST_STACK	8

static struct addresses {
	size_t count;
	struct address {
		struct in6_addr address;
		unsigned int index;
	} *all;
} addresses;

static int interface_on_link(const struct nlmsghdr *answer, void *data)
{
	const struct nlattr *attrs[IFLA_MAX + 1] = {}, *info[IFLA_INFO_MAX + 1] = {};
	const struct ifinfomsg *header = mnl_nlmsg_get_payload(answer);
	struct interface interface = { .index = header->ifi_index };
	struct interfaces *list = data;
	const char *kind;

	netlink_index(answer, sizeof(*header), attrs, IFLA_MAX);
	if (attrs[IFLA_LINKINFO])
		netlink_index_nest(attrs[IFLA_LINKINFO], info, IFLA_INFO_MAX);
	kind = netlink_text(info[IFLA_INFO_KIND]);

	NETLINK_COPY(interface.name, attrs[IFLA_IFNAME]);
	NETLINK_COPY(interface.parent.bus, attrs[IFLA_PARENT_DEV_BUS_NAME]);
	NETLINK_COPY(interface.parent.name, attrs[IFLA_PARENT_DEV_NAME]);
	interface.dummy = !strcmp(kind, "dummy") || !strcmp(kind, "vrf") ||
			  header->ifi_flags & IFF_LOOPBACK;
	if (!strcmp(kind, "vrf"))
		interface.vrf = interface.index;
	else if (!strcmp(netlink_text(info[IFLA_INFO_SLAVE_KIND]), "vrf"))
		interface.vrf = netlink_number(attrs[IFLA_MASTER]);
	else
		interface.master = netlink_number(attrs[IFLA_MASTER]);
	/* A veth's IFLA_LINK is its peer. */
	if (!attrs[IFLA_LINK_NETNSID] && strcmp(kind, "veth"))
		interface.lower = netlink_number(attrs[IFLA_LINK]);

	list->all = grow(list->all, list->count, sizeof(interface));
	list->all[list->count++] = interface;
	return MNL_CB_OK;
}

static int interface_on_address(const struct nlmsghdr *answer, void *data)
{
	const struct ifaddrmsg *header = mnl_nlmsg_get_payload(answer);
	struct address entry = { .index = header->ifa_index };
	const struct nlattr *attrs[IFA_LOCAL + 1] = {}, *ours;
	struct addresses *list = data;

	netlink_index(answer, sizeof(*header), attrs, IFA_LOCAL);
	/* Where there are both, IFA_ADDRESS is the other end of a point-to-point link. */
	ours = attrs[IFA_LOCAL] ?: attrs[IFA_ADDRESS];
	if (ours && header->ifa_family == AF_INET)
		entry.address = mapped_address((struct in_addr){ mnl_attr_get_u32(ours) });
	else if (ours && header->ifa_family == AF_INET6)
		memcpy(&entry.address, mnl_attr_get_payload(ours), sizeof(entry.address));
	else
		return MNL_CB_OK;

	list->all = grow(list->all, list->count, sizeof(entry));
	list->all[list->count++] = entry;
	return MNL_CB_OK;
}

static void interface_dump(uint16_t type, size_t header_size, mnl_cb_t on_answer, void *data)
{
	struct mnl_socket *channel = netlink_open(NETLINK_ROUTE);
	struct nlmsghdr *request = netlink_start(type, NLM_F_DUMP);

	mnl_nlmsg_put_extra_header(request, header_size);
	errno = netlink_exchange(channel, request, on_answer, data);
	/* EINTR: they changed meanwhile, and may have changed again by the time we look. */
	if (errno && errno != EINTR)
		err(1, "cannot list the network interfaces");
	mnl_socket_close(channel);
}

/* As they were at the first call. */
const struct interfaces *interfaces(void)
{
	static struct interfaces list;

	if (!list.count) {
		interface_dump(RTM_GETLINK, sizeof(struct ifinfomsg), interface_on_link, &list);
		interface_dump(RTM_GETADDR, sizeof(struct ifaddrmsg), interface_on_address,
			       &addresses);
	}
	return &list;
}

static const struct interface *interface_at(unsigned int index)
{
	const struct interfaces *list = interfaces();

	for (size_t i = 0; i < list->count; i++)
		if (list->all[i].index == index)
			return &list->all[i];
	return NULL;
}

/* NULL if there is none. */
const struct interface *interface_named(const char *name)
{
	return interface_at(if_nametoindex(name));
}

/* One that has this address, and this name unless that is NULL; or NULL. */
const struct interface *interface_holding(const struct in6_addr *address, const char *name)
{
	interfaces();
	for (size_t i = 0; i < addresses.count; i++) {
		const struct interface *holder;

		if (!IN6_ARE_ADDR_EQUAL(&addresses.all[i].address, address))
			continue;
		holder = interface_at(addresses.all[i].index);
		if (holder && (!name || !strcmp(holder->name, name)))
			return holder;
	}
	return NULL;
}

static bool interface_is_below(const struct interface *nic, const struct interface *upper,
			       unsigned int depth)
{
	const struct interfaces *list = interfaces();

	if (nic == upper)
		return true;
	for (size_t i = 0; depth && i < list->count; i++) {
		const struct interface *next = &list->all[i];

		if ((next->index == nic->master || next->lower == nic->index) &&
		    interface_is_below(next, upper, depth - 1))
			return true;
	}
	return false;
}

/* Is @upper the NIC itself, or stacked on it? */
bool interface_carries(const struct interface *nic, const struct interface *upper)
{
	return interface_is_below(nic, upper, DEEPEST_STACK);
}
