// SPDX-License-Identifier: GPL-2.0
/*
 * The one way from a key to memory.
 *
 * mem_find() gives the memory at one place of an SG list, a page at a time, and asks
 * skiff_rights_allow() for each SGE. It never faults: it notes a missing page and fails
 * with -EAGAIN, and the caller tries again when a worker has fetched that. An access
 * that is not allowed fails with -EFAULT, and leaves its reason with the cursor.
 */
#include <linux/highmem.h>

#include "base/bulk.h"
#include "mem/access.h"

/* Readers wait for writers, so two copies in opposite directions could deadlock if they waited. */
static __always_inline bool mem_lock(struct skiff_cursor *cursor, struct skiff_rwlock *lock)
{
	if (likely(!cursor->source)) {
		skiff_read_lock(lock);
		return true;
	}
	cursor->contended = !skiff_read_trylock(lock);
	return !cursor->contended;
}

/* Lock whatever has the key's index, in any state. */
static bool mem_hold(struct skiff_cursor *cursor, u32 key)
{
	skiff_cursor_release(cursor);
	if (key & SKIFF_KEY_MW) {
		cursor->mw = skiff_mw_find(cursor->dev, key);
		if (!cursor->mw || !mem_lock(cursor, &cursor->mw->lock))
			return false;
		cursor->mr = cursor->mw->mr;
		if (cursor->mr && !mem_lock(cursor, &cursor->mr->lock)) {
			skiff_read_unlock(&cursor->mw->lock);
			return false;
		}
		cursor->rights = &cursor->mw->rights;
	} else {
		cursor->mw = NULL;
		if (!cursor->mr || !skiff_mr_had_key(cursor->mr, key))
			cursor->mr = skiff_mr_find(cursor->dev, key);
		if (!cursor->mr || !mem_lock(cursor, &cursor->mr->lock))
			return false;
		cursor->rights = &cursor->mr->rights;
	}

	cursor->piece.bv_len = 0;
	cursor->position = 0;
	return true;
}

static noinline __cold void mem_explain(struct skiff_cursor *cursor, const struct skiff_sgl *sgl,
					const struct ib_sge *sge, u32 length)
{
	*cursor->why = skiff_rights_explain(cursor->rights, sge->lkey, sgl->pd, cursor->qp_serial,
					    sgl->access, sge->addr, length);
}

/* The access ends @reach bytes after the start of the SGE, or with it. */
static __always_inline bool mem_check(struct skiff_cursor *cursor, const struct skiff_sgl *sgl,
				      const struct ib_sge *sge, u64 reach)
{
	u32 length = sgl->receive ? min_t(u64, reach, sge->length) : sge->length;

	if (likely(((cursor->rights && cursor->rights->key == sge->lkey) ||
		    mem_hold(cursor, sge->lkey)) &&
		   skiff_rights_allow(cursor->rights, sge->lkey, sgl->pd, cursor->qp_serial,
				      sgl->access, sge->addr, length)))
		return true;

	mem_explain(cursor, sgl, sge, length);
	return false;
}

/**
 * skiff_mem_allows_sge() - check an SG list of one entry, and its key even if it is empty
 * @cursor: the caller's
 * @sgl: the list
 *
 * Return: true if the access is allowed.
 */
bool skiff_mem_allows_sge(struct skiff_cursor *cursor, const struct skiff_sgl *sgl)
{
	return mem_check(cursor, sgl, sgl->sge, sgl->sge->length);
}

/**
 * skiff_mem_allows() - check each SGE that has any of a range
 * @cursor: the caller's
 * @sgl: the list
 * @offset: where in it the range starts
 * @len: its length. An empty range needs no key.
 *
 * Return: true if the access is allowed.
 */
bool skiff_mem_allows(struct skiff_cursor *cursor, const struct skiff_sgl *sgl, u32 offset, u32 len)
{
	u64 start = 0, end = (u64)offset + len;
	const struct ib_sge *sge = sgl->sge;

	if (likely(sgl->count == 1 && len && end <= sge->length))
		return mem_check(cursor, sgl, sge, end);

	for (; len && start < end; start += sge++->length) {
		if (sge == sgl->sge + sgl->count)
			return skiff_refuse(cursor->why, false, SGES_TOO_SHORT);
		if (sge->length && start + sge->length > offset &&
		    !mem_check(cursor, sgl, sge, end - start))
			return false;
	}
	return true;
}

/* The SGE that has the byte at *@offset, which is made an offset into that; or NULL. */
static __always_inline const struct ib_sge *mem_sge_at(const struct skiff_sgl *sgl, u32 *offset)
{
	const struct ib_sge *sge;

	for (sge = sgl->sge; sge != sgl->sge + sgl->count; *offset -= sge++->length)
		if (*offset < sge->length)
			return sge;
	return NULL;
}

/* Make the cursor's piece start at @position. A fault would ask for @length bytes. */
static __always_inline int mem_seek(struct skiff_cursor *cursor, u64 position, u32 length,
				    bool write)
{
	const struct skiff_rights *rights = cursor->rights;
	int err = skiff_mr_find_page(cursor->mr, position, write, &cursor->piece);

	if (likely(!err)) {
		cursor->position = position;
		cursor->writable = write;
	} else if (err == -EAGAIN) {
		/* A receive's SGE may ask for more than there is. */
		length = min_t(u64, length, rights->length - (position - rights->origin));
		err = skiff_fault_request(cursor->fault, cursor->mr, position, length, write);
	}
	if (unlikely(err == -EFAULT))
		*cursor->why = SKIFF_CAUSE(NO_PAGE, rights->key);
	return err;
}

/* Find from one byte to @len, within a page. They stay accessible while the key is held. */
static __always_inline int mem_find(struct skiff_cursor *cursor, const struct skiff_sgl *sgl,
				    const struct ib_sge *sge, u32 offset, u32 len,
				    struct bio_vec *piece)
{
	bool write = sgl->access & SKIFF_ACCESS_WRITES;
	u64 position, skip;
	int err;

	if (unlikely(!sge))
		return skiff_refuse(cursor->why, -EFAULT, SGES_TOO_SHORT);
	if (unlikely(!mem_check(cursor, sgl, sge, (u64)offset + len)))
		return skiff_cursor_error(cursor);

	position = skiff_rights_position(cursor->rights, sge->addr) + offset;
	skip = position - cursor->position;
	if (skip >= cursor->piece.bv_len || write > cursor->writable) {
		err = mem_seek(cursor, position, sge->length - offset, write);
		if (unlikely(err))
			return err;
		skip = 0;
	}

	bvec_set_page(piece, cursor->piece.bv_page,
		      min3(len, sge->length - offset, cursor->piece.bv_len - (u32)skip),
		      cursor->piece.bv_offset + skip);
	return 0;
}

/* Go on from a piece that ended with its page, in an SGE that has @sge_left bytes more. */
static __always_inline int mem_find_next(struct skiff_cursor *cursor, bool write, u32 sge_left,
					 u32 len, struct bio_vec *piece)
{
	int err = mem_seek(cursor, cursor->position + cursor->piece.bv_len, sge_left, write);

	*piece = cursor->piece;
	piece->bv_len = min3(len, sge_left, piece->bv_len);
	return err;
}

/**
 * skiff_mem_map() - find memory to read, as far as one key goes
 * @cursor: keeps the memory accessible until it is next used or released
 * @sgl: the list
 * @offset: where in it to start
 * @len: how much is wanted; not 0
 * @pieces: the result, each within a page
 * @max_pieces: how many there may be
 *
 * Return: the bytes found, which are at least one; -EAGAIN; or -EFAULT.
 */
int skiff_mem_map(struct skiff_cursor *cursor, const struct skiff_sgl *sgl, u32 offset, u32 len,
		  struct kvec *pieces, u32 max_pieces)
{
	struct bio_vec piece;
	u32 done, sge_left = 0;

	for (done = 0; done < len && max_pieces--; done += piece.bv_len) {
		int err;

		if (sge_left) {
			err = mem_find_next(cursor, false, sge_left, len - done, &piece);
		} else {
			u32 at = offset + done;
			const struct ib_sge *sge = mem_sge_at(sgl, &at);

			if (done && sge && sge->lkey != cursor->rights->key)
				break;
			err = mem_find(cursor, sgl, sge, at, len - done, &piece);
			sge_left = err ? 0 : sge->length - at;
		}
		if (unlikely(err))
			return err;
		sge_left -= piece.bv_len;
		*pieces++ = (struct kvec) { bvec_virt(&piece), piece.bv_len };
	}
	return done;
}

/*
 * Programs wait for a message by polling its last bytes, as adapters write in
 * order. memcpy() does not promise to, so those bytes go separately.
 */
static __always_inline void mem_place(void *to, const void *from, u32 len)
{
	if (len >= sizeof(u64)) {
		len -= sizeof(u64);
		skiff_bulk_copy(to, from, len);
		smp_wmb(); /* the last bytes after the others */
		memcpy(to + len, from + len, sizeof(u64));
	} else {
		memcpy(to, from, len);
	}
	smp_wmb(); /* and before the next piece */
}

/*
 * Two ranges overlap if one begins within the other. @to follows @done bytes of a range, so
 * this finds an overlap before any byte of the source has been overwritten.
 */
static bool mem_overlaps(struct bio_vec *to, u32 done, const struct kvec *from, u32 len)
{
	unsigned long start = (unsigned long)bvec_virt(to);

	if ((unsigned long)from->iov_base - start < to->bv_len)
		return true;
	for (u32 seen = 0; !done && seen < len; seen += from++->iov_len)
		if (start - (unsigned long)from->iov_base < from->iov_len)
			return true;
	return false;
}

/**
 * skiff_mem_write() - place bytes; none, if any SGE that they reach is bad
 * @cursor: the caller's
 * @sgl: where
 * @offset: into that
 * @from: pieces that hold at least @len bytes
 * @len: how many
 *
 * Return: 0, -EAGAIN or -EFAULT.
 */
int skiff_mem_write(struct skiff_cursor *cursor, const struct skiff_sgl *sgl, u32 offset,
		    const struct kvec *from, u32 len)
{
	const struct kvec *first = from;
	struct bio_vec piece;
	u32 done, used = 0, sge_left = 0;

	if (sgl->count > 1 && !skiff_mem_allows(cursor, sgl, offset, len))
		return skiff_cursor_error(cursor);

	for (done = 0; done < len; done += piece.bv_len) {
		u32 step, at = offset + done;
		void *memory;
		int err;

		if (sge_left) {
			err = mem_find_next(cursor, true, sge_left, len - done, &piece);
		} else {
			const struct ib_sge *sge = mem_sge_at(sgl, &at);

			err = mem_find(cursor, sgl, sge, at, len - done, &piece);
			sge_left = err ? 0 : sge->length - at;
		}
		if (unlikely(err))
			return err;
		sge_left -= piece.bv_len;
		if (cursor->source && mem_overlaps(&piece, done, first, len))
			return -EAGAIN;

		/* As with DMA, it is for an MR's users to keep out of each other's way. */
		kcsan_disable_current();
		memory = bvec_kmap_local(&piece);
		for (at = 0; at < piece.bv_len; at += step, used += step) {
			if (used == from->iov_len) {
				from++;
				used = 0;
			}
			step = min_t(u32, piece.bv_len - at, from->iov_len - used);
			mem_place(memory + at, from->iov_base + used, step);
		}
		kunmap_local(memory);
		flush_dcache_page(piece.bv_page);
		kcsan_enable_current();
	}
	return 0;
}

/**
 * skiff_mem_atomic() - change eight bytes atomically
 * @cursor: the caller's
 * @sgl: one SGE, of those bytes
 * @op: how
 * @operand: what to store or add
 * @compare: for SKIFF_COMPARE_SWAP
 * @original: set to what they held
 *
 * Return: 0, -EAGAIN, -EFAULT, or -EINVAL if the memory behind the IOVA is not aligned.
 */
int skiff_mem_atomic(struct skiff_cursor *cursor, const struct skiff_sgl *sgl,
		     enum skiff_atomic_op op, u64 operand, u64 compare, u64 *original)
{
	struct bio_vec piece;
	atomic64_t *word;
	int err;

	err = mem_find(cursor, sgl, sgl->sge, 0, sizeof(u64), &piece);
	if (err)
		return err;
	if (piece.bv_len != sizeof(u64) || !IS_ALIGNED(piece.bv_offset, sizeof(u64)))
		return skiff_refuse(cursor->why, -EINVAL, MEMORY_ALIGNMENT);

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

/**
 * skiff_mem_invalidate() - execute a local or remote invalidation
 * @cursor: the caller's, which is released
 * @pd: in whose name
 * @key: a fast MR's or a type 2 MW's
 *
 * Return: true once no request reaches memory through the key; false if that is not allowed.
 */
bool skiff_mem_invalidate(struct skiff_cursor *cursor, const struct ib_pd *pd, u32 key)
{
	skiff_cursor_release(cursor);
	if (cursor->source)
		skiff_cursor_release(cursor->source);
	return key & SKIFF_KEY_MW ? skiff_mw_invalidate(pd, cursor->qp_serial, key, cursor->why) :
				    skiff_fast_invalidate(pd, key, cursor->why);
}
