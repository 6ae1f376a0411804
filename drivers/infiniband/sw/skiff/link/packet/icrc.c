// SPDX-License-Identifier: GPL-2.0
#include <crypto/hash.h>
#include <linux/crc32poly.h>
#include <linux/udp.h>
#include <linux/unaligned.h>

#include "base/compat.h"
#include "link/packet/icrc.h"

struct skiff_icrc_tables skiff_icrc_tables __ro_after_init;
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_icrc_tables);
static struct crypto_shash *crc32_shash __ro_after_init;

/**
 * skiff_icrc_by_shash() - crc32_le() by the crypto API, for kernels where only that is accelerated
 * @crc: so far
 * @data: what follows
 * @len: its length
 *
 * Context: any.
 * Return: the new CRC.
 */
u32 skiff_icrc_by_shash(u32 crc, const void *data, u32 len)
{
	/* Far smaller than SHASH_DESC_ON_STACK(), which would be zeroed on each call. */
	u8 space[sizeof(struct shash_desc) + sizeof(u32)] __aligned(ARCH_SLAB_MINALIGN);
	struct shash_desc *desc = (struct shash_desc *)space;
	u32 *state = shash_desc_ctx(desc);

	desc->tfm = crc32_shash;
	*state = crc;
	if (unlikely(crypto_shash_update(desc, data, len)))
		return crc32_le(crc, data, len);
	return *state;
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_icrc_by_shash);

/**
 * skiff_icrc_seed_ipv4() - mask the IPv4 and UDP headers (IBA A17.3.3), and take their CRC
 * @headers: changed in place
 *
 * Context: any.
 * Return: the CRC up to the BTH, for ID 0.
 */
u32 skiff_icrc_seed_ipv4(void *headers)
{
	struct iphdr *ip = headers;
	struct udphdr *udp = headers + sizeof(*ip);

	ip->tos = 0xff;
	ip->id = 0;
	ip->ttl = 0xff;
	ip->check = (__force __sum16)0xffff;
	udp->check = (__force __sum16)0xffff;
	return crc32_le(SKIFF_ICRC_AFTER_LRH, headers, sizeof(*ip) + sizeof(*udp));
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_icrc_seed_ipv4);

/**
 * skiff_icrc_seed_ipv6() - as skiff_icrc_seed_ipv4(), for IPv6
 * @headers: changed in place
 *
 * Context: any.
 * Return: the CRC up to the BTH.
 */
u32 skiff_icrc_seed_ipv6(void *headers)
{
	struct ipv6hdr *ip = headers;
	struct udphdr *udp = headers + sizeof(*ip);

	ip->priority = 0xf;
	memset(ip->flow_lbl, 0xff, sizeof(ip->flow_lbl));
	ip->hop_limit = 0xff;
	udp->check = (__force __sum16)0xffff;
	return crc32_le(SKIFF_ICRC_AFTER_LRH, headers, sizeof(*ip) + sizeof(*udp));
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_icrc_seed_ipv6);

/* What one byte of the IPv4 header adds to the CRC by the end of the UDP header. */
static u32 __init icrc_ipv4_byte_effect(unsigned int offset, u8 value)
{
	u8 headers[sizeof(struct iphdr) + sizeof(struct udphdr)] = {};

	headers[offset] = value;
	return crc32_le(0, headers, sizeof(headers));
}

/* The CRC of IP and UDP headers that hold nothing but the lengths for a payload of @len. */
static u32 __init icrc_of_lengths(bool ipv4, u32 len)
{
	u8 headers[sizeof(struct ipv6hdr) + sizeof(struct udphdr)] = {};
	u32 ip_len = ipv4 ? sizeof(struct iphdr) : sizeof(struct ipv6hdr);

	len += sizeof(struct udphdr);
	put_unaligned_be16(len, headers + ip_len + offsetof(struct udphdr, len));
	if (ipv4)
		put_unaligned_be16(ip_len + len, headers + offsetof(struct iphdr, tot_len));
	else
		put_unaligned_be16(len, headers + offsetof(struct ipv6hdr, payload_len));
	return crc32_le(0, headers, ip_len + sizeof(struct udphdr));
}

/* The CRC that turns into @crc over four zero bytes. */
static u32 __init icrc_four_bytes_earlier(u32 crc)
{
	unsigned int bit;

	for (bit = 0; bit < 32; bit++)
		crc = crc & BIT(31) ? (crc ^ CRC32_POLY_LE) << 1 | 1 : crc << 1;
	return crc;
}

int __init skiff_icrc_init(void)
{
	struct skiff_icrc_tables *tables = &skiff_icrc_tables;
	unsigned int byte, ipv4, len;

	for (byte = 0; byte < 256; byte++) {
		tables->id_high[byte] = icrc_ipv4_byte_effect(offsetof(struct iphdr, id), byte);
		tables->id_low[byte] = icrc_ipv4_byte_effect(offsetof(struct iphdr, id) + 1, byte);
		tables->bth_flags[byte] = icrc_four_bytes_earlier(byte ^ 0xff);
	}

	for (ipv4 = 0; ipv4 < 2; ipv4++)
		for (len = 0; len <= SKIFF_ICRC_MAX_LEN; len += 4)
			tables->length[ipv4][len / 4] = icrc_of_lengths(ipv4, len) ^
							icrc_of_lengths(ipv4, 0);

	if (!SKIFF_CRC32_BY_SHASH)
		return 0;

	crc32_shash = crypto_alloc_shash("crc32", 0, 0);
	if (IS_ERR(crc32_shash))
		return PTR_ERR(crc32_shash);
	if (crypto_shash_descsize(crc32_shash) != sizeof(u32)) {
		crypto_free_shash(crc32_shash);
		return -EOPNOTSUPP;
	}
	return 0;
}

void skiff_icrc_exit(void)
{
	if (SKIFF_CRC32_BY_SHASH)
		crypto_free_shash(crc32_shash);
}
