/* SPDX-License-Identifier: GPL-2.0 */
/* What a skiff_ib port knows of its subnet administrator. */
#ifndef _RDMA_SKIFF_SA_H
#define _RDMA_SKIFF_SA_H

#include <linux/types.h>

struct ib_device;

/**
 * struct skiff_sa_info - the subnet administrator's ClassPortInfo
 * @age_ms: time since the answer arrived
 * @cap_mask2: CapabilityMask2
 * @cap_mask: CapabilityMask
 * @base_version: BaseVersion
 * @class_version: ClassVersion
 * @resp_time_value: it answers within 4.096 microseconds times two to this power
 */
struct skiff_sa_info {
	u64 age_ms;
	u32 cap_mask2;
	u16 cap_mask;
	u8 base_version;
	u8 class_version;
	u8 resp_time_value;
};

int skiff_sa_get_info(const struct ib_device *ibdev, u32 port, struct skiff_sa_info *info);
bool skiff_sa_supports_sendonly_fullmember(const struct ib_device *ibdev, u32 port);

#endif
