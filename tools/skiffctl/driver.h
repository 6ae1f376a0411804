/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFFCTL_DRIVER_H
#define SKIFFCTL_DRIVER_H

#include <libmnl/libmnl.h>
#include <stdbool.h>

bool driver_is_loaded(void);
void need_driver(void);
struct nlmsghdr *driver_start(uint8_t command);
struct nlmsghdr *diag_start(uint8_t command, uint16_t flags);
int driver_exchange(const struct nlmsghdr *request, mnl_cb_t on_answer, void *data);

#endif
