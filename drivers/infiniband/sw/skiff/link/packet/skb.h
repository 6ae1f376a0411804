/* SPDX-License-Identifier: GPL-2.0 */
/* Building skbs, which needs bottom halves off, and reading them where they lie. */
#ifndef SKIFF_LINK_PACKET_SKB_H
#define SKIFF_LINK_PACKET_SKB_H

#include <linux/bvec.h>
#include <linux/skbuff.h>
#include <linux/uio.h>

/* Every @gfp below is this, with __GFP_MEMALLOC for a sender that may use the reserves. */
#define SKIFF_GFP	(GFP_ATOMIC | __GFP_NOWARN)

/* Of 32 KiB, allocated as needed: enough for what a turn sends on a stream. */
#define SKIFF_SCRATCH_PAGES	48

struct skiff_scratch {
	/* private: */
	struct page *pages[SKIFF_SCRATCH_PAGES];
	unsigned int index;	/* of the page that is being filled */
	u32 offset;
	u32 size;
};

DECLARE_PER_CPU(struct skiff_scratch, skiff_for_get);

struct sk_buff *skiff_scratch_skb(u32 headroom, gfp_t gfp);
bool skiff_scratch_next_page(struct skiff_scratch *scratch, u32 len, gfp_t gfp);
bool skiff_scratch_append(struct sk_buff *skb, const void *data, u32 len, gfp_t gfp);
void skiff_scratch_exit(void);

/*
 * Take contiguous room for @len bytes, and describe it in @piece; or return NULL. It is the
 * caller's until its next call, and after that for as long as it holds a reference to the page.
 */
static __always_inline void *skiff_scratch_get(u32 len, struct bio_vec *piece, gfp_t gfp)
{
	struct skiff_scratch *scratch = this_cpu_ptr(&skiff_for_get);

	lockdep_assert_in_softirq();
	if (unlikely(len > scratch->size - scratch->offset) &&
	    !skiff_scratch_next_page(scratch, len, gfp))
		return NULL;

	bvec_set_page(piece, scratch->pages[scratch->index], len, scratch->offset);
	scratch->offset += len;
	return bvec_virt(piece);
}

/*
 * Append memory to an skb that has a fragment to spare, as part of the last one if it continues
 * that. The caller adds to the skb's length.
 */
static __always_inline void skiff_skb_append_page(struct sk_buff *skb, struct page *page,
						  u32 offset, u32 len)
{
	struct skb_shared_info *info = skb_shinfo(skb);
	skb_frag_t *last = info->frags + info->nr_frags - 1;

	if (info->nr_frags && skb_frag_page(last) == page &&
	    skb_frag_off(last) + skb_frag_size(last) == offset) {
		skb_frag_size_add(last, len);
	} else {
		get_page(page);
		__skb_fill_page_desc_noacc(info, info->nr_frags++, page, offset, len);
	}
}

/**
 * struct skiff_reader - a place in an skb
 * @at: the next byte
 * @left: how many follow it in the same piece of memory
 * @skb: the skb that the piece belongs to: the first, or one of its frag_list
 * @next_skb: the one after that
 * @next_frag: the fragment of @skb that comes next
 */
struct skiff_reader {
	u8 *at;
	u32 left;
	const struct sk_buff *skb;
	const struct sk_buff *next_skb;
	unsigned int next_frag;
};

bool skiff_reader_advance(struct skiff_reader *reader);
bool __skiff_reader_peek(const struct skiff_reader *reader, void *to, u32 len);

static inline void skiff_reader_init(struct skiff_reader *reader, const struct sk_buff *skb)
{
	*reader = (struct skiff_reader) {
		.at = skb->data,
		.left = skb_headlen(skb),
		.skb = skb,
		.next_skb = skb_shinfo(skb)->frag_list,
	};
}

/* Make every further read fail. */
static inline void skiff_reader_end(struct skiff_reader *reader)
{
	reader->left = 0;
	reader->next_skb = NULL;
	reader->next_frag = UINT_MAX;
}

/* All of these return false, or 0, if the skb ends first or cannot be read. */
static inline bool skiff_reader_skip(struct skiff_reader *reader, u32 len)
{
	while (len > reader->left) {
		len -= reader->left;
		if (!skiff_reader_advance(reader))
			return false;
	}
	reader->at += len;
	reader->left -= len;
	return true;
}

/* Return the next @len bytes if they lie together; else NULL. */
static inline const u8 *skiff_reader_pull(struct skiff_reader *reader, u32 len)
{
	if ((!reader->left && !skiff_reader_advance(reader)) || reader->left < len)
		return NULL;

	reader->at += len;
	reader->left -= len;
	return reader->at - len;
}

/* Describe the next @len bytes in at most @max pieces, none empty, and return how many. */
static inline u32 skiff_reader_take(struct skiff_reader *reader, u32 len, struct kvec *vec, u32 max)
{
	u32 count, step;

	for (count = 0; len; count++, len -= step) {
		if (count == max || (!reader->left && !skiff_reader_advance(reader)))
			return 0;

		step = min(len, reader->left);
		vec[count] = (struct kvec) { .iov_base = reader->at, .iov_len = step };
		reader->at += step;
		reader->left -= step;
	}
	return count;
}

/* Copy the next @len bytes, and stay before them. */
static __always_inline bool skiff_reader_peek(struct skiff_reader *reader, void *to, u32 len)
{
	if (!reader->left && !skiff_reader_advance(reader))
		return false;
	if (reader->left < len)
		return __skiff_reader_peek(reader, to, len);

	memcpy(to, reader->at, len);
	return true;
}

#endif /* SKIFF_LINK_PACKET_SKB_H */
