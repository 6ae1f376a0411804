// SPDX-License-Identifier: GPL-2.0
#include <linux/highmem.h>

#include "mem/copy.h"

int skiff_mem_read(struct skiff_cursor *cursor, const struct skiff_span *span, u32 offset,
		   void *to, u32 len)
{
	struct bio_vec piece;
	u32 done;

	for (done = 0; done < len; done += piece.bv_len) {
		int err = skiff_mem_find(cursor, span, offset + done, len - done, &piece);

		if (unlikely(err))
			return err;
		memcpy_from_bvec(to + done, &piece);
	}
	return 0;
}

/*
 * Programs wait for a message by polling its last bytes, as adapters write in
 * order. memcpy() does not promise to, so those bytes go separately.
 */
static void place(const struct bio_vec *piece, const void *from)
{
	void *to = bvec_kmap_local((struct bio_vec *)piece);
	u32 len = piece->bv_len;

	if (len >= sizeof(u64)) {
		len -= sizeof(u64);
		memcpy(to, from, len);
		smp_wmb(); /* see above */
		memcpy(to + len, from + len, sizeof(u64));
	} else {
		memcpy(to, from, len);
	}
	smp_wmb(); /* and before the next piece */
	kunmap_local(to);
	flush_dcache_page(piece->bv_page);
}

/* Place the first @len bytes of @from. If any SGE that they reach is bad, place none. */
int skiff_mem_write(struct skiff_cursor *cursor, const struct skiff_span *span, u32 offset,
		    const struct kvec *from, u32 len)
{
	u32 done, taken = 0;
	struct bio_vec piece;

	if (span->count > 1 && !skiff_mem_allows(cursor, span, offset, len))
		return -EFAULT;

	for (done = 0; done < len; done += piece.bv_len, taken += piece.bv_len) {
		int err;

		if (taken == from->iov_len) {
			from++;
			taken = 0;
		}
		err = skiff_mem_find(cursor, span, offset + done,
				     min_t(u32, len - done, from->iov_len - taken), &piece);
		if (unlikely(err))
			return err;
		place(&piece, from->iov_base + taken);
	}
	return 0;
}

/* Also returns -EINVAL, if the memory behind the IOVA is not aligned. */
int skiff_mem_atomic(struct skiff_cursor *cursor, const struct skiff_span *span,
		     enum skiff_atomic_op op, u64 operand, u64 compare, u64 *original)
{
	struct bio_vec piece;
	atomic64_t *word;
	int err;

	err = skiff_mem_find(cursor, span, 0, sizeof(u64), &piece);
	if (err)
		return err;
	if (piece.bv_len != sizeof(u64) || !IS_ALIGNED(piece.bv_offset, sizeof(u64)))
		return -EINVAL;

	word = bvec_kmap_local(&piece);
	if (op == SKIFF_COMPARE_SWAP)
		*original = atomic64_cmpxchg(word, compare, operand);
	else if (op == SKIFF_FETCH_ADD)
		*original = atomic64_fetch_add(operand, word);
	else
		*original = atomic64_xchg(word, operand);
	kunmap_local(word);
	flush_dcache_page(piece.bv_page);
	return 0;
}
