// SPDX-License-Identifier: GPL-2.0
#include <linux/highmem.h>

#include "base/bulk.h"
#include "mem/copy.h"

/*
 * Programs wait for a message by polling its last bytes, as adapters write in
 * order. memcpy() does not promise to, so those bytes go separately.
 */
static __always_inline void place(void *to, const void *from, u32 len)
{
	if (len >= sizeof(u64)) {
		len -= sizeof(u64);
		skiff_bulk_copy(to, from, len);
		smp_wmb(); /* see above */
		memcpy(to + len, from + len, sizeof(u64));
	} else {
		memcpy(to, from, len);
	}
	smp_wmb(); /* and before the next piece */
}

/* As with DMA, it is for a region's users to keep out of each other's way. */
static __always_inline void *map(struct bio_vec *piece)
{
	kcsan_disable_current();
	return bvec_kmap_local(piece);
}

static __always_inline void unmap(const struct bio_vec *piece, void *memory, bool written)
{
	kunmap_local(memory);
	if (written)
		flush_dcache_page(piece->bv_page);
	kcsan_enable_current();
}

static __always_inline void move(void *memory, void *buffer, u32 len, bool to_span)
{
	if (to_span)
		place(memory, buffer, len);
	else
		skiff_bulk_copy(buffer, memory, len);
}

/* Each page is found and mapped once, however many of the buffers share it. */
static __always_inline int copy(struct skiff_cursor *cursor, const struct skiff_span *span,
				u32 offset, const struct kvec *buffer, u32 len, bool to_span)
{
	u32 done, at, step, used = 0;
	struct bio_vec piece;

	for (done = 0; done < len; done += piece.bv_len) {
		int err = skiff_mem_find(cursor, span, offset + done, len - done, &piece);
		void *memory;

		if (unlikely(err))
			return err;

		memory = map(&piece);
		for (at = 0; at < piece.bv_len; at += step, used += step) {
			if (used == buffer->iov_len) {
				buffer++;
				used = 0;
			}
			step = min_t(u32, piece.bv_len - at, buffer->iov_len - used);
			move(memory + at, buffer->iov_base + used, step, to_span);
		}
		unmap(&piece, memory, to_span);
	}
	return 0;
}

/* The same without a search or a loop, if none is needed. Else it returns false. */
static __always_inline bool copy_at_hand(const struct skiff_cursor *cursor,
					 const struct skiff_span *span, u32 offset,
					 const struct kvec *buffer, u32 len, bool to_span)
{
	struct bio_vec piece;
	void *memory;

	if (!len || len >= SKIFF_BULK_MIN || len > buffer->iov_len ||
	    !skiff_mem_at_hand(cursor, span, offset, len, &piece))
		return false;

	memory = map(&piece);
	move(memory, buffer->iov_base, len, to_span);
	unmap(&piece, memory, to_span);
	return true;
}

static noinline int read_pieces(struct skiff_cursor *cursor, const struct skiff_span *span,
				u32 offset, const struct kvec *to, u32 len)
{
	return copy(cursor, span, offset, to, len, false);
}

/* Fill the first @len bytes of @to. */
int skiff_mem_read(struct skiff_cursor *cursor, const struct skiff_span *span, u32 offset,
		   const struct kvec *to, u32 len)
{
	if (copy_at_hand(cursor, span, offset, to, len, false))
		return 0;
	return read_pieces(cursor, span, offset, to, len);
}

static noinline int write_pieces(struct skiff_cursor *cursor, const struct skiff_span *span,
				 u32 offset, const struct kvec *from, u32 len)
{
	if (span->count > 1 && !__skiff_mem_allows(cursor, span, offset, len))
		return -EFAULT;
	return copy(cursor, span, offset, from, len, true);
}

/* Place the first @len bytes of @from. If any SGE that they reach is bad, place none. */
int skiff_mem_write(struct skiff_cursor *cursor, const struct skiff_span *span, u32 offset,
		    const struct kvec *from, u32 len)
{
	if (copy_at_hand(cursor, span, offset, from, len, true))
		return 0;
	return write_pieces(cursor, span, offset, from, len);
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
