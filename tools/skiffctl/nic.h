/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFFCTL_NIC_H
#define SKIFFCTL_NIC_H

#include <stdbool.h>

bool nic_is_up(const char *nic);
bool nic_is_veth(const char *nic);
bool nic_leaves_off(const char *nic, const char *feature);

#endif
