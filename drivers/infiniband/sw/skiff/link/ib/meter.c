// SPDX-License-Identifier: GPL-2.0
/*
 * InfiniBand's counters, which can be cleared and stop at their largest value.
 * They are views of the port's own, which only ever count up.
 */
#include "link/ib/port.h"

static u64 meter_unicast(const struct skiff_port *port, enum skiff_counter all,
			 enum skiff_counter multicast)
{
	/* The two are not read at one instant. */
	s64 count = skiff_counters_read(port->counters, all) -
		    skiff_counters_read(port->counters, multicast);

	return max(count, 0);
}

/**
 * skiff_ib_meter_total() - one of InfiniBand's counters, as if it had never been cleared
 * @port: of either kind of link
 * @meter: which
 *
 * Context: any.
 * Return: the count since the port was made.
 */
u64 skiff_ib_meter_total(const struct skiff_port *port, enum skiff_ib_meter meter)
{
#define COUNT(name) skiff_counters_read(port->counters, SKIFF_##name)
	switch (meter) {
	case SKIFF_IB_LINK_DOWNED:
		return COUNT(LINK_DOWNS);
	case SKIFF_IB_RCV_ERRORS:
		return COUNT(RX_MALFORMED) + COUNT(RX_BAD_ICRC) + COUNT(RX_BROKEN_TRAINS);
	case SKIFF_IB_XMIT_DISCARDS:
		return COUNT(TX_NO_ROUTE) + COUNT(TX_UNKNOWN_LID) + COUNT(TX_PORT_DOWN) +
		       COUNT(TX_TOO_BIG) + COUNT(TX_DROPPED);
	case SKIFF_IB_XMIT_WORDS:
		return COUNT(TX_BYTES) / 4;
	case SKIFF_IB_RCV_WORDS:
		return COUNT(RX_BYTES) / 4;
	case SKIFF_IB_XMIT_PACKETS:
		return COUNT(TX_PACKETS);
	case SKIFF_IB_RCV_PACKETS:
		return COUNT(RX_PACKETS);
	case SKIFF_IB_XMIT_UNICAST:
		return meter_unicast(port, SKIFF_TX_PACKETS, SKIFF_TX_MULTICAST);
	case SKIFF_IB_RCV_UNICAST:
		return meter_unicast(port, SKIFF_RX_PACKETS, SKIFF_RX_MULTICAST);
	case SKIFF_IB_XMIT_MULTICAST:
		return COUNT(TX_MULTICAST);
	case SKIFF_IB_RCV_MULTICAST:
		return COUNT(RX_MULTICAST);
	case SKIFF_IB_MKEY_VIOLATIONS:
		return COUNT(RX_BAD_MKEY);
	case SKIFF_IB_RCV_CONSTRAINT:
	case SKIFF_IB_PKEY_VIOLATIONS:
		return COUNT(RX_BAD_PKEY);
	case SKIFF_IB_QKEY_VIOLATIONS:
		return COUNT(RX_BAD_QKEY);
	default:
		return 0;
	}
#undef COUNT
}

u64 skiff_ib_meter(struct skiff_ib *ib, enum skiff_ib_meter meter, u64 limit)
{
	/* Two counters are not read at one instant, so their difference can dip. */
	s64 count = skiff_ib_meter_total(ib->port, meter) - ib->cleared[meter];

	lockdep_assert_held(&ib->lock);
	return count < 0 ? 0 : min_t(u64, count, limit);
}

void skiff_ib_meter_clear(struct skiff_ib *ib, enum skiff_ib_meter meter)
{
	lockdep_assert_held(&ib->lock);
	ib->cleared[meter] = skiff_ib_meter_total(ib->port, meter);
}
