/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFFCTL_DEVLINK_H
#define SKIFFCTL_DEVLINK_H

#include <linux/devlink.h>

#include "interface.h"

bool devlink_roce_is_on(const struct bus_address *device, enum devlink_param_cmode *mode);

#endif
