/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_SWITCH_CABLE_H
#define SKIFF_SWITCH_CABLE_H

#include "switch.h"

struct port *cable_find(struct ib_switch *sw, const struct route *from);
void cable_hello(struct ib_switch *sw, const struct route *from,
		 const struct skiff_ib_hello *hello);
void cable_bye(struct ib_switch *sw, const struct route *from, const struct skiff_ib_bye *bye);
void cable_retrain(struct ib_switch *sw, struct port *port);
void cable_announce_switch(struct ib_switch *sw);
void cable_tick(struct ib_switch *sw);

#endif
