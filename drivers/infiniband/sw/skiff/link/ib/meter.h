/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_IB_METER_H
#define SKIFF_IB_METER_H

#include <linux/types.h>

struct skiff_ib;
struct skiff_port;

enum skiff_ib_meter {
	SKIFF_IB_LINK_DOWNED,
	SKIFF_IB_RCV_ERRORS,
	SKIFF_IB_XMIT_DISCARDS,
	SKIFF_IB_RCV_CONSTRAINT,
	SKIFF_IB_XMIT_WORDS,
	SKIFF_IB_RCV_WORDS,
	SKIFF_IB_XMIT_PACKETS,
	SKIFF_IB_RCV_PACKETS,
	SKIFF_IB_XMIT_UNICAST,
	SKIFF_IB_RCV_UNICAST,
	SKIFF_IB_XMIT_MULTICAST,
	SKIFF_IB_RCV_MULTICAST,
	SKIFF_IB_MKEY_VIOLATIONS,
	SKIFF_IB_PKEY_VIOLATIONS,
	SKIFF_IB_QKEY_VIOLATIONS,
	SKIFF_IB_METERS
};

u64 skiff_ib_meter_total(const struct skiff_port *port, enum skiff_ib_meter meter);
u64 skiff_ib_meter(struct skiff_ib *ib, enum skiff_ib_meter meter, u64 limit);
void skiff_ib_meter_clear(struct skiff_ib *ib, enum skiff_ib_meter meter);

#endif /* SKIFF_IB_METER_H */
