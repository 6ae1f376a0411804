/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFFCTL_NETLINK_H
#define SKIFFCTL_NETLINK_H

#include <libmnl/libmnl.h>
#include <stdio.h>

/* Copy an attribute's text into an array. */
#define NETLINK_COPY(to, attr)	snprintf(to, sizeof(to), "%s", netlink_text(attr))

struct mnl_socket *netlink_open(int bus);
struct nlmsghdr *netlink_start(uint16_t type, uint16_t flags);
struct nlmsghdr *netlink_start_generic(uint16_t family, uint8_t command, uint8_t version);
int netlink_exchange(struct mnl_socket *channel, const struct nlmsghdr *request,
		     mnl_cb_t on_answer, void *data);
const char *netlink_explain(int error);
uint16_t netlink_family(struct mnl_socket *channel, const char *name);

void netlink_index(const struct nlmsghdr *answer, size_t offset, const struct nlattr **table,
		   unsigned int max);
void netlink_index_nest(const struct nlattr *nest, const struct nlattr **table, unsigned int max);
void netlink_bytes(void *to, size_t size, const struct nlattr *attr);
uint64_t netlink_number(const struct nlattr *attr);
const char *netlink_text(const struct nlattr *attr);

#endif
