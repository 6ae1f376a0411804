/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_NETLINK_H
#define SKIFF_NETLINK_H

#include <net/genetlink.h>

extern struct genl_family skiff_diag_family;

#endif /* SKIFF_NETLINK_H */
