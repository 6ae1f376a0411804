/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFFCTL_GENL_H
#define SKIFFCTL_GENL_H

#include <libmnl/libmnl.h>

#include <rdma/skiff_netlink.h>

struct nlmsghdr *genl_start(enum skiff_command command, const char *device);
void genl_finish(struct nlmsghdr *request, const char *device, mnl_cb_t on_answer, void *data);
void genl_index(const struct nlmsghdr *answer, const struct nlattr **table, unsigned int max);
void genl_index_nest(const struct nlattr *nest, const struct nlattr **table, unsigned int max);

#endif
