/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFFCTL_SHOW_H
#define SKIFFCTL_SHOW_H

#include <stdbool.h>

void show(const char *device, bool json);

#endif
