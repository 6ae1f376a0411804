/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The invariant CRC (IBA 7.8.1, A17.3.3).
 *
 * It is a CRC32 over the whole packet, with the fields that a router may change
 * set to ones. Each call to the CRC routine has a fixed cost, and a masked copy
 * of every packet's headers would need a call of its own. But a CRC is linear:
 * what a changed byte does to it can be looked up and added in. So the part up
 * to the BTH is computed once for a flow, skiff_icrc_resize() and
 * skiff_icrc_start() adjust it for each packet, and the packet's own bytes go
 * through the CRC just as they lie.
 */
#ifndef SKIFF_LINK_PACKET_ICRC_H
#define SKIFF_LINK_PACKET_ICRC_H

#include <linux/crc32.h>
#include <linux/ip.h>
#include <linux/ipv6.h>

#include "base/compat.h"
#include "base/limits.h"
#include "wire/header.h"

/* From the BTH to the end of the ICRC. */
#define SKIFF_ICRC_MAX_LEN	(SKIFF_MAX_HEADERS + SKIFF_MAX_MTU + SKIFF_ICRC_LEN)

/* The CRC after the eight bytes of ones that stand for a masked LRH. */
#define SKIFF_ICRC_AFTER_LRH	0xdebb20e3

/* The CRC after any packet and its correct ICRC. */
#define SKIFF_ICRC_RESIDUE	0xdebb20e3

struct skiff_icrc_tables {
	u32 id_high[256];
	u32 id_low[256];
	u32 bth_flags[256];
	u32 length[2][SKIFF_ICRC_MAX_LEN / 4 + 1];
};

extern struct skiff_icrc_tables skiff_icrc_tables;

int skiff_icrc_init(void);
void skiff_icrc_exit(void);
u32 skiff_icrc_seed_ipv4(void *headers);
u32 skiff_icrc_seed_ipv6(void *headers);
u32 skiff_icrc_by_shash(u32 crc, const void *data, u32 len);

/* From the seed of an empty datagram to that of one of @len bytes, a multiple of four. */
static inline u32 skiff_icrc_resize(u32 seed, bool ipv4, u32 len)
{
	return seed ^ skiff_icrc_tables.length[ipv4][len / 4];
}

/**
 * skiff_icrc_start() - the value with which to start on a packet's BTH
 * @seed: the CRC of what comes before, for IPv4 ID 0
 * @ip_id: the real ID; 0 if the ICRC covers none
 * @bth_flags: the BTH's fifth byte, which is masked
 *
 * Return: the CRC to pass to skiff_icrc_update().
 */
static inline u32 skiff_icrc_start(u32 seed, u16 ip_id, u8 bth_flags)
{
	return seed ^ skiff_icrc_tables.id_high[ip_id >> 8] ^
	       skiff_icrc_tables.id_low[ip_id & 0xff] ^ skiff_icrc_tables.bth_flags[bth_flags];
}

static inline u32 skiff_icrc_update(u32 crc, const void *data, u32 len)
{
	/* The crypto drivers pass anything shorter on to crc32_le(). */
	if (SKIFF_CRC32_BY_SHASH && len >= 80)
		return skiff_icrc_by_shash(crc, data, len);
	return crc32_le(crc, data, len);
}

/* The four bytes to put on the wire. */
static inline __le32 skiff_icrc_finish(u32 crc)
{
	return cpu_to_le32(~crc);
}

#endif /* SKIFF_LINK_PACKET_ICRC_H */
