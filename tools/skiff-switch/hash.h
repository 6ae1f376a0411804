/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_SWITCH_HASH_H
#define SKIFF_SWITCH_HASH_H

#include <stddef.h>
#include <stdint.h>

/* Mixes well, but is no cryptographic hash. */
static inline uint64_t hash_bytes(uint64_t seed, const void *data, size_t len)
{
	const uint8_t *byte = data;
	uint64_t hash = seed;

	while (len--) {
		hash = (hash + *byte++ + 1) * 0x9e3779b97f4a7c15;
		hash ^= hash >> 29;
	}
	return hash + seed;
}

#endif
