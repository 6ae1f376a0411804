/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFFCTL_NETLINK_H
#define SKIFFCTL_NETLINK_H

#include <libmnl/libmnl.h>

struct mnl_socket *netlink_open(int bus);
struct nlmsghdr *netlink_start(uint16_t type, uint16_t flags);
int netlink_exchange(struct mnl_socket *channel, const struct nlmsghdr *request,
		     mnl_cb_t on_answer, void *data);
const char *netlink_explain(int error);

void netlink_index(const struct nlmsghdr *answer, size_t offset, const struct nlattr **table,
		   unsigned int max);
void netlink_index_nest(const struct nlattr *nest, const struct nlattr **table, unsigned int max);
uint64_t netlink_number(const struct nlattr *attr);
const char *netlink_text(const struct nlattr *attr);

#endif
