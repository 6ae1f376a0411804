/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_IB_NETLINK_H
#define SKIFF_IB_NETLINK_H

int skiff_ib_netlink_init(void);
void skiff_ib_netlink_exit(void);

#endif /* SKIFF_IB_NETLINK_H */
