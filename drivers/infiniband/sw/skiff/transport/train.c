// SPDX-License-Identifier: GPL-2.0
/*
 * Building packets, and sending them in trains.
 *
 * The cost of the network stack is per skb, so packets share one where they
 * can: while they have the same size and consecutive PSNs. The second rule is
 * for IPv4, whose ID the ICRC covers. Segmentation counts the ID up and GRO
 * forgets it, so we make it the PSN's low bits, which a receiver can try.
 *
 * A payload is copied, and the ICRC taken over the copy, unless it is large and
 * cannot change. Then its pages become fragments of the skb.
 */
#include <linux/moduleparam.h>
#include <linux/net.h>
#include <linux/unaligned.h>

#include "mem/copy.h"
#include "transport/scratch.h"
#include "transport/train.h"
#include "wire/icrc.h"

static unsigned int attach_min = 2048;
module_param(attach_min, uint, 0644);
MODULE_PARM_DESC(attach_min, "The smallest packet payload whose pages are sent without a copy");

/* A payload may straddle two pages. More SGEs than that are not worth fragments. */
#define MAX_ATTACHED	2

/* A packet: in one piece, or its headers, its attached pages and its end. */
struct parts {
	struct bio_vec part[MAX_ATTACHED + 2];
	u32 count;
	u32 size;
};

void __skiff_train_send(struct skiff_run *run)
{
	struct skiff_train *train = &run->train;
	struct skiff_port *port = run->port;

	skiff_cursor_release(&run->cursor);
	skiff_count(port, SKIFF_TX_TRAINS);
	skiff_count_add(port, SKIFF_TX_PACKETS, train->out.packets);
	skiff_count_add(port, SKIFF_TX_BYTES, train->out.skb->len);
	if (train->attached) {
		skb_shinfo(train->out.skb)->flags |= SKBFL_SHARED_FRAG;
		skiff_count_add(port, SKIFF_TX_ATTACHED_BYTES, train->attached);
	}

	port->ops->transmit(port, &run->qp->path, &train->out);
	train->out.skb = NULL;
	run->now = 0;
}

static bool continues(const struct sk_buff *skb, const struct bio_vec *part)
{
	const struct skb_shared_info *info = skb_shinfo(skb);
	const skb_frag_t *last;

	if (!info->nr_frags)
		return false;

	last = &info->frags[info->nr_frags - 1];
	return skb_frag_page(last) == part->bv_page &&
	       skb_frag_off(last) + skb_frag_size(last) == part->bv_offset;
}

static bool may_join(const struct skiff_train *train, u32 psn, const struct parts *parts)
{
	const struct sk_buff *skb = train->out.skb;

	return psn == train->next_psn && parts->size <= train->out.stride &&
	       parts->size <= train->room &&
	       skb_shinfo(skb)->nr_frags + parts->count - continues(skb, parts->part) <=
	       MAX_SKB_FRAGS;
}

static bool start_train(struct skiff_run *run, u32 psn, u32 stride)
{
	struct skiff_train *train = &run->train;
	struct skiff_port *port = run->port;
	struct sk_buff *skb = alloc_skb(port->headroom, GFP_ATOMIC | __GFP_NOWARN);

	if (unlikely(!skb))
		return false;

	skb_reserve(skb, port->headroom);
	train->out = (struct skiff_departure) { .skb = skb, .stride = stride, .ip_id = psn };
	train->room = clamp(READ_ONCE(port->train_bytes), stride,
			    READ_ONCE(port->train_packets) * stride);
	train->attached = 0;
	return true;
}

static bool join(struct skiff_run *run, u32 psn, const struct parts *parts)
{
	struct skiff_train *train = &run->train;
	const struct bio_vec *part;
	struct sk_buff *skb;

	if (train->out.skb && !may_join(train, psn, parts))
		__skiff_train_send(run);
	if (!train->out.skb && !start_train(run, psn, parts->size))
		return false;

	skb = train->out.skb;
	for (part = parts->part; part != parts->part + parts->count; part++) {
		unsigned int frags = skb_shinfo(skb)->nr_frags;

		if (continues(skb, part)) {
			skb_frag_size_add(&skb_shinfo(skb)->frags[frags - 1], part->bv_len);
		} else {
			get_page(part->bv_page);
			skb_fill_page_desc_noacc(skb, frags, part->bv_page, part->bv_offset,
						 part->bv_len);
		}
	}
	skb_len_add(skb, parts->size);

	train->out.packets++;
	train->next_psn = psn + 1;
	train->room = parts->size < train->out.stride ? 0 : train->room - parts->size;
	return true;
}

/* Write the link's prefix and the headers. Returns the CRC with which to start on the BTH. */
static u32 write_headers(struct skiff_run *run, const struct skiff_header *header, u32 size, u8 *to)
{
	const struct skiff_path *path = &run->qp->path;
	struct skiff_train *train = &run->train;
	u32 len = size - path->prefix_len;

	if (train->frame_len != len) {
		train->frame_len = len;
		train->seed = run->port->ops->frame(run->port, path, len, train->prefix);
	}
	if (path->prefix_len) {
		memcpy(to, train->prefix, path->prefix_len);
		to += path->prefix_len;
	}

	skiff_header_write(header, to);
	return skiff_icrc_start(train->seed, path->covers_ip_id ? header->psn : 0,
				to[SKIFF_BTH_FLAGS_AT]);
}

static int add_copied(struct skiff_run *run, const struct skiff_header *header,
		      const struct skiff_payload *payload, struct parts *parts)
{
	u32 prefix_len = run->qp->path.prefix_len, len = header->payload_len;
	u8 *start = skiff_scratch_get(parts->size, parts->part);
	u8 *body, *icrc;
	u32 crc;
	int err;

	if (unlikely(!start))
		return -ENOMEM;

	body = start + prefix_len + skiff_header_len(header);
	icrc = start + parts->size - SKIFF_ICRC_LEN;
	/* Zero the pad. What is not pad is written next. */
	put_unaligned(0, (u32 *)icrc - 1);
	if (len && payload->data) {
		memcpy(body, payload->data + payload->offset, len);
	} else if (len) {
		err = skiff_mem_read(&run->cursor, &payload->span, payload->offset, body, len);
		if (unlikely(err))
			return err;
	}

	crc = write_headers(run, header, parts->size, start);
	crc = skiff_icrc_update(crc, start + prefix_len, icrc - start - prefix_len);
	put_unaligned(skiff_icrc_finish(crc), (__le32 *)icrc);
	parts->count = 1;
	return join(run, header->psn, parts) ? 0 : -ENOMEM;
}

/*
 * Find the payload's pages, and return how many there are, 0 if it has to be
 * copied, or an error. They are held, as sending the previous train lets go of the region.
 */
static int hold_pages(struct skiff_run *run, const struct skiff_payload *payload, u32 len,
		      struct bio_vec *pages)
{
	u32 done, count;
	int err = 0;

	for (done = 0, count = 0; done < len && count < MAX_ATTACHED; count++) {
		struct bio_vec *piece = &pages[count];

		err = skiff_mem_find(&run->cursor, &payload->span, payload->offset + done,
				     len - done, piece);
		if (err || !run->cursor.region->ops->stable || PageHighMem(piece->bv_page) ||
		    !sendpage_ok(piece->bv_page))
			break;
		get_page(piece->bv_page);
		done += piece->bv_len;
	}
	if (done == len)
		return count;

	while (count--)
		put_page(pages[count].bv_page);
	return err;
}

/* The headers and the end lie together, so that the next packet's headers continue the end. */
static int add_attached(struct skiff_run *run, const struct skiff_header *header, u32 pages,
			struct parts *parts)
{
	u32 prefix_len = run->qp->path.prefix_len, pad = skiff_pad_len(header);
	struct bio_vec *head = parts->part, *end = head + 1 + pages, *page;
	u8 *start = skiff_scratch_get(parts->size - header->payload_len, head);
	u8 *trailer;
	u32 crc;

	if (unlikely(!start))
		return -ENOMEM;

	head->bv_len = prefix_len + skiff_header_len(header);
	bvec_set_page(end, head->bv_page, pad + SKIFF_ICRC_LEN, head->bv_offset + head->bv_len);
	trailer = start + head->bv_len;
	parts->count = pages + 2;

	crc = write_headers(run, header, parts->size, start);
	crc = skiff_icrc_update(crc, start + prefix_len, skiff_header_len(header));
	for (page = head + 1; page != end; page++)
		crc = skiff_icrc_update(crc, bvec_virt(page), page->bv_len);
	if (pad) {
		memset(trailer, 0, pad);
		crc = skiff_icrc_update(crc, trailer, pad);
	}
	put_unaligned(skiff_icrc_finish(crc), (__le32 *)(trailer + pad));

	if (!join(run, header->psn, parts))
		return -ENOMEM;
	run->train.attached += header->payload_len;
	return 0;
}

/**
 * skiff_train_add() - build a packet for the QP's path, and have it sent
 * @run: which sends the last train as it ends
 * @header: its headers, and the length of its payload
 * @payload: unused if that is 0
 *
 * A packet for which there is no memory counts as sent, and lost.
 *
 * Return: 0, or the error with which the payload could not be read.
 */
int skiff_train_add(struct skiff_run *run, const struct skiff_header *header,
		    const struct skiff_payload *payload)
{
	u32 len = header->payload_len;
	struct parts parts;
	int err, pages = 0;

	parts.size = run->qp->path.prefix_len + skiff_header_len(header) + ALIGN(len, 4) +
		     SKIFF_ICRC_LEN;
	if (len && len >= READ_ONCE(attach_min) && payload->unchanging)
		pages = hold_pages(run, payload, len, parts.part + 1);
	if (unlikely(pages < 0))
		return pages;

	skiff_scratch_lock();
	err = pages ? add_attached(run, header, pages, &parts) :
		      add_copied(run, header, payload, &parts);
	skiff_scratch_unlock();

	for (; pages; pages--)
		put_page(parts.part[pages].bv_page);
	skiff_spend(run, len);
	if (likely(err != -ENOMEM))
		return err;

	skiff_drop(run->port, SKIFF_TX_NO_MEMORY, 1);
	return 0;
}
