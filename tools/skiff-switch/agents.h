/* SPDX-License-Identifier: GPL-2.0 */
/* The switch's subnet management agent and performance management agent. */
#ifndef SKIFF_SWITCH_AGENTS_H
#define SKIFF_SWITCH_AGENTS_H

#include "switch.h"

#define RESPONSE_TIME 18	/* 4.096 us << 18 is a second */

void sma_init(struct ib_switch *sw);
void sma_make_trap(const struct ib_switch *sw, struct umad_smp *smp);

/* These turn a request into its answer, or return false if it has none. */
bool sma_process(struct ib_switch *sw, const struct port *in, struct umad_smp *smp);
bool pma_process(struct ib_switch *sw, struct umad_dm_packet *mad);

#endif
