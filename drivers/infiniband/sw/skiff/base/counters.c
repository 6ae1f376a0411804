// SPDX-License-Identifier: GPL-2.0
#include "base/counters.h"

#define CREATE_TRACE_POINTS
#include <trace/events/skiff.h>

#define COUNTER_NAME(id, text)	{ .name = #text },

const struct rdma_stat_desc skiff_counter_names[SKIFF_COUNTER_COUNT] = {
	SKIFF_COUNTERS(COUNTER_NAME)
};

u64 skiff_counters_read(const struct skiff_counters __percpu *counters, enum skiff_counter counter)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(per_cpu_ptr(counters, cpu)->value[counter]);
	return sum;
}

void skiff_counters_drop(const struct ib_device *ibdev, struct skiff_counters __percpu *counters,
			 enum skiff_counter reason, u32 packets)
{
	this_cpu_add(counters->value[reason], packets);
	trace_skiff_drop(ibdev, skiff_counter_names[reason].name, packets);
}
