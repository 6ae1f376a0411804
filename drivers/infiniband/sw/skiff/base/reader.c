// SPDX-License-Identifier: GPL-2.0
#include "base/bulk.h"
#include "base/export.h"
#include "base/reader.h"

/* Move to the next piece that is not empty. Device memory ends the skb. */
bool skiff_reader_advance(struct skiff_reader *reader)
{
	do {
		const struct skb_shared_info *info = skb_shinfo(reader->skb);

		if (reader->next_frag < info->nr_frags) {
			const skb_frag_t *frag = &info->frags[reader->next_frag++];
			struct page *page = skb_frag_page(frag);

			if (unlikely(!page))
				return false;
			reader->at = page_address(page) + skb_frag_off(frag);
			reader->left = skb_frag_size(frag);
			continue;
		}

		if (!reader->next_skb || skb_has_frag_list(reader->next_skb))
			return false;
		reader->skb = reader->next_skb;
		reader->next_skb = reader->skb->next;
		reader->next_frag = 0;
		reader->at = reader->skb->data;
		reader->left = skb_headlen(reader->skb);
	} while (!reader->left);
	return true;
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_reader_advance);

bool __skiff_reader_peek(const struct skiff_reader *reader, void *to, u32 len)
{
	struct skiff_reader ahead = *reader;

	while (len > ahead.left) {
		memcpy(to, ahead.at, ahead.left);
		to += ahead.left;
		len -= ahead.left;
		if (!skiff_reader_advance(&ahead))
			return false;
	}
	memcpy(to, ahead.at, len);
	return true;
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(__skiff_reader_peek);

/* Copy the first @len bytes of pieces that hold at least as many. */
void skiff_kvec_gather(void *to, const struct kvec *from, u32 len)
{
	u32 done, step;

	for (done = 0; done < len; done += step, from++) {
		step = min_t(u32, len - done, from->iov_len);
		skiff_bulk_copy(to + done, from->iov_base, step);
	}
}
EXPORT_SYMBOL_IF_SKIFF_TESTS(skiff_kvec_gather);
