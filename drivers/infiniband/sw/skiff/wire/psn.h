/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Packet sequence numbers have 24 bits on the wire. We count in 32, so that
 * plain subtraction works, and widen each PSN as it arrives.
 */
#ifndef SKIFF_WIRE_PSN_H
#define SKIFF_WIRE_PSN_H

#include <linux/bitops.h>

#define SKIFF_PSN_MASK	0xffffffU

/* The PSN nearest to @near whose low 24 bits are @wire. */
static inline u32 skiff_psn_widen(u32 wire, u32 near)
{
	return near + sign_extend32(wire - near, 23);
}

static inline bool skiff_psn_before(u32 a, u32 b)
{
	return (s32)(a - b) < 0;
}

static inline u32 skiff_psn_min(u32 a, u32 b)
{
	return skiff_psn_before(a, b) ? a : b;
}

static inline u32 skiff_psn_max(u32 a, u32 b)
{
	return skiff_psn_before(a, b) ? b : a;
}

/* How many PSNs a message takes. An empty one takes one too. */
static inline u32 skiff_psn_count(u32 length, u32 mtu_shift)
{
	return length ? ((length - 1) >> mtu_shift) + 1 : 1;
}

#endif /* SKIFF_WIRE_PSN_H */
