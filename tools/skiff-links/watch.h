/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_LINKS_WATCH_H
#define SKIFF_LINKS_WATCH_H

#include "config.h"

void watch(const struct config *config);

#endif
