/* SPDX-License-Identifier: GPL-2.0 */
/* Copying payloads. */
#ifndef SKIFF_BASE_BULK_H
#define SKIFF_BASE_BULK_H

#include <linux/instrumented.h>
#include <linux/minmax.h>
#include <linux/string.h>
#include <linux/uio.h>

/* Below this, starting a string instruction costs more than it saves. */
#define SKIFF_BULK_MIN	512

#ifdef CONFIG_X86_64
#include <asm/cpufeature.h>

/*
 * On a CPU without FSRM, memcpy() is a loop of eight-byte moves, tuned for short
 * lengths. copy_page() and copy_to_user() use the string instruction there.
 */
static __always_inline void skiff_bulk_copy(void *to, const void *from, size_t len)
{
	size_t skew = -(unsigned long)to % sizeof(u64), words;

	if (len < SKIFF_BULK_MIN || cpu_feature_enabled(X86_FEATURE_FSRM) ||
	    !cpu_feature_enabled(X86_FEATURE_REP_GOOD)) {
		memcpy(to, from, len);
		return;
	}

	instrument_read(from, len);
	instrument_write(to, len);
	/* The two ends overlap the middle, whose stores are aligned. */
	memcpy(to, from, sizeof(u64));
	memcpy(to + len - sizeof(u64), from + len - sizeof(u64), sizeof(u64));
	to += skew;
	from += skew;
	words = (len - skew) / sizeof(u64);
	asm volatile("rep movsq" : "+D" (to), "+S" (from), "+c" (words) : : "memory");
}
#else
#define skiff_bulk_copy memcpy
#endif

/* Copy the first @len bytes of pieces that hold at least as many. */
static inline void skiff_kvec_gather(void *to, const struct kvec *from, u32 len)
{
	u32 done, step;

	for (done = 0; done < len; done += step, from++) {
		step = min_t(u32, len - done, from->iov_len);
		skiff_bulk_copy(to + done, from->iov_base, step);
	}
}

#endif /* SKIFF_BASE_BULK_H */
