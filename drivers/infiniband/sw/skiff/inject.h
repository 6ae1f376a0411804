/* SPDX-License-Identifier: GPL-2.0 */
/* Fault injection, as it concerns a whole device. */
#ifndef SKIFF_INJECT_H
#define SKIFF_INJECT_H

#include "device.h"

void skiff_inject_init(struct skiff_device *dev);
void skiff_inject_exit(struct skiff_device *dev);
int skiff_inject_add(struct skiff_device *dev, struct skiff_rule *rule);
void skiff_inject_clear(struct skiff_device *dev);

#endif /* SKIFF_INJECT_H */
