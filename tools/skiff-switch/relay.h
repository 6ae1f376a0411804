/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_SWITCH_RELAY_H
#define SKIFF_SWITCH_RELAY_H

#include "switch.h"

void relay_packet(struct ib_switch *sw, struct port *in, struct mad_packet *packet, size_t len);
void relay_trap(struct ib_switch *sw);

#endif
