/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_LINKS_APPLY_H
#define SKIFF_LINKS_APPLY_H

#include "config.h"

bool apply_all(const struct config *config, bool after_udev);

#endif
