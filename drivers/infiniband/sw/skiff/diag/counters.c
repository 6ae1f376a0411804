// SPDX-License-Identifier: GPL-2.0
#include "diag/counters.h"

#define CREATE_TRACE_POINTS
#include "diag/trace.h"

#define COUNTER_NAME(id, text)	{ .name = #text },

const struct rdma_stat_desc skiff_counter_names[SKIFF_COUNTER_COUNT] = {
	SKIFF_COUNTERS(COUNTER_NAME)
};

/**
 * skiff_counters_read() - sum a counter over all CPUs
 * @counters: a port's
 * @counter: which
 *
 * Context: any.
 * Return: the count since the port was made.
 */
u64 skiff_counters_read(const struct skiff_counters __percpu *counters, enum skiff_counter counter)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(per_cpu_ptr(counters, cpu)->value[counter]);
	return sum;
}

/**
 * skiff_counters_drop() - count and trace packets that go no further
 * @ibdev: the device
 * @counters: its port's
 * @reason: the counter
 * @packets: how many
 *
 * Context: any.
 */
void skiff_counters_drop(const struct ib_device *ibdev, struct skiff_counters __percpu *counters,
			 enum skiff_counter reason, u32 packets)
{
	this_cpu_add(counters->value[reason], packets);
	trace_skiff_drop(ibdev, reason, packets);
}

static u64 counters_unicast(const struct skiff_counters __percpu *counters,
			    enum skiff_counter all, enum skiff_counter multicast)
{
	/* The two are not read at one instant. */
	s64 count = skiff_counters_read(counters, all) -
		    skiff_counters_read(counters, multicast);

	return max(count, 0);
}

/**
 * skiff_counters_read_pma() - one of InfiniBand's port counters, as if never cleared
 * @counters: a port's, on either kind of link
 * @counter: which
 *
 * Context: any.
 * Return: the count since the port was made.
 */
u64 skiff_counters_read_pma(const struct skiff_counters __percpu *counters,
			    enum skiff_pma_counter counter)
{
#define COUNT(name) skiff_counters_read(counters, SKIFF_##name)
	switch (counter) {
	case SKIFF_PMA_LINK_DOWNED:
		return COUNT(LINK_DOWNS);
	case SKIFF_PMA_RCV_ERRORS:
		return COUNT(RX_MALFORMED) + COUNT(RX_BAD_ICRC) + COUNT(RX_BROKEN_TRAINS);
	case SKIFF_PMA_XMIT_DISCARDS:
		return COUNT(TX_NO_ROUTE) + COUNT(TX_UNKNOWN_LID) + COUNT(TX_PORT_DOWN) +
		       COUNT(TX_TOO_BIG) + COUNT(TX_DROPPED);
	case SKIFF_PMA_XMIT_WORDS:
		return COUNT(TX_BYTES) / 4;
	case SKIFF_PMA_RCV_WORDS:
		return COUNT(RX_BYTES) / 4;
	case SKIFF_PMA_XMIT_PACKETS:
		return COUNT(TX_PACKETS);
	case SKIFF_PMA_RCV_PACKETS:
		return COUNT(RX_PACKETS);
	case SKIFF_PMA_XMIT_UNICAST:
		return counters_unicast(counters, SKIFF_TX_PACKETS, SKIFF_TX_MULTICAST);
	case SKIFF_PMA_RCV_UNICAST:
		return counters_unicast(counters, SKIFF_RX_PACKETS, SKIFF_RX_MULTICAST);
	case SKIFF_PMA_XMIT_MULTICAST:
		return COUNT(TX_MULTICAST);
	case SKIFF_PMA_RCV_MULTICAST:
		return COUNT(RX_MULTICAST);
	case SKIFF_PMA_MKEY_VIOLATIONS:
		return COUNT(RX_BAD_MKEY);
	case SKIFF_PMA_RCV_CONSTRAINT:
	case SKIFF_PMA_PKEY_VIOLATIONS:
		return COUNT(RX_BAD_PKEY);
	case SKIFF_PMA_QKEY_VIOLATIONS:
		return COUNT(RX_BAD_QKEY);
	default:
		return 0;
	}
#undef COUNT
}
