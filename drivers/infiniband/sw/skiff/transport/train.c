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
 * cannot change. Then its pages become fragments of the skb, for as long as that
 * leaves enough of them to fill the train with copies. transport/zerocopy.c follows
 * them from there.
 */
#include <linux/moduleparam.h>
#include <linux/net.h>
#include <linux/unaligned.h>

#include "base/scratch.h"
#include "mem/copy.h"
#include "transport/throttle.h"
#include "transport/train.h"
#include "transport/yield.h"
#include "transport/zerocopy.h"
#include "wire/icrc.h"

static unsigned int attach_min = 4096;
module_param(attach_min, uint, 0644);
MODULE_PARM_DESC(attach_min, "The smallest packet payload whose pages are sent without a copy");

/* A payload may straddle two pages. More SGEs than that are not worth fragments. */
#define MAX_ATTACHED	2

/* The fragments that copies need to fill a train. */
#define KEPT_FOR_COPIES	2

/* How many packets are copied in one go. */
#define MAX_BATCH	16U

void __skiff_train_send(struct skiff_run *run)
{
	struct skiff_train *train = &run->train;
	struct skiff_port *port = run->port;

	skiff_cursor_release(&run->cursor);
	skiff_count(port, SKIFF_TX_TRAINS);
	skiff_count_add(port, SKIFF_TX_PACKETS, train->out.packets);
	skiff_count_add(port, SKIFF_TX_BYTES, train->out.skb->len);
	run->qp->traffic.tx_packets += train->out.packets;
	run->qp->traffic.tx_bytes += train->out.skb->len;
	if (train->attached)
		skiff_count_add(port, SKIFF_TX_ATTACHED_BYTES, train->attached);
	if (unlikely(run->credit > 0))
		run->credit -= train->out.skb->truesize;

	skiff_yield_after(run, train->out.skb->len);
	port->ops->transmit(port, &run->qp->path, &train->out);
	train->out.skb = NULL;
	run->now = 0;
}

static __always_inline bool continues(const skb_frag_t *frag, const struct bio_vec *part)
{
	return skb_frag_page(frag) == part->bv_page &&
	       skb_frag_off(frag) + skb_frag_size(frag) == part->bv_offset;
}

static u32 train_capacity(const struct skiff_port *port, u32 stride)
{
	return clamp(READ_ONCE(port->train_bytes), stride, READ_ONCE(port->train_packets) * stride);
}

/* The bytes that the open train has left for packets of this size, from this PSN on. */
static u32 train_room(const struct skiff_train *train, u32 psn, u32 size)
{
	if (!train->out.skb || psn != train->next_psn || size > train->out.stride ||
	    size > train->room)
		return 0;
	return size == train->out.stride ? train->room : size;
}

/* Send the open train, and settle how long the next may be. Fails as skiff_throttle_admit(). */
static int train_admit(struct skiff_run *run, u32 size)
{
	int bytes;

	skiff_train_send(run);
	bytes = skiff_throttle_admit(run);
	if (unlikely(bytes < 0))
		return bytes;

	run->train.room = clamp_t(u32, bytes, size, train_capacity(run->port, size));
	run->train.out.txq = run->qp->path.txq;
	return 0;
}

/* Start the train that was admitted, or go on with one that has run out of fragments. */
static bool start_train(struct skiff_run *run, u32 psn, u32 size)
{
	struct skiff_train *train = &run->train;

	if (unlikely(train->out.skb)) {
		__skiff_train_send(run);
		train->room = min(train->room, train_capacity(run->port, size));
	}

	train->out.skb = skiff_scratch_skb(run->port->headroom, run->qp->gfp);
	train->out.stride = size;
	train->out.packets = 0;
	train->out.ip_id = psn;
	train->out.datagram = skiff_qp_is_datagram(run->qp);
	train->out.gfp = run->qp->gfp;
	train->attached = 0;
	return train->out.skb;
}

/*
 * Add @packets of @size bytes each, for which there is room. They are in @parts pieces
 * of memory: copies in one; or the headers, the pages and the end of one packet.
 */
static __always_inline bool join(struct skiff_run *run, u32 psn, u32 size, u32 packets,
				 const struct bio_vec *part, u32 parts)
{
	const struct bio_vec *end = part + parts;
	struct skiff_train *train = &run->train;
	struct skb_shared_info *info;
	u32 bytes = packets * size;
	bool fits = false;

	if (train->out.skb) {
		skb_frag_t *last;
		bool merges;

		info = skb_shinfo(train->out.skb);
		last = &info->frags[info->nr_frags - 1];
		merges = continues(last, part);
		fits = info->nr_frags + parts - merges <= MAX_SKB_FRAGS;
		if (fits && merges)
			skb_frag_size_add(last, part++->bv_len);
	}
	if (!fits) {
		if (!start_train(run, psn, size))
			return false;
		info = skb_shinfo(train->out.skb);
	}

	for (; part != end; part++) {
		get_page(part->bv_page);
		__skb_fill_page_desc_noacc(info, info->nr_frags++, part->bv_page, part->bv_offset,
					   part->bv_len);
	}
	skb_len_add(train->out.skb, bytes);

	train->out.packets += packets;
	train->next_psn = psn + packets;
	train->room = size < train->out.stride ? 0 : train->room - bytes;
	return true;
}

/* Write the link's prefix and the headers. */
static __always_inline void write_headers(struct skiff_run *run, const struct skiff_header *header,
					  u32 size, u8 *to)
{
	const struct skiff_path *path = &run->qp->path;
	struct skiff_train *train = &run->train;
	u32 len = size - path->prefix_len;

	if (train->frame_len != len) {
		train->frame_len = len;
		train->seed = run->port->ops->frame(run->port, path, len, train->prefix);
	}
	if (path->prefix_len)
		memcpy(to, train->prefix, path->prefix_len);
	skiff_header_write(header, to + path->prefix_len);
}

/* The CRC over the first @len bytes from the BTH on, of a packet that has its headers. */
static __always_inline u32 begin_crc(const struct skiff_run *run, const u8 *bth, u32 psn, u32 len)
{
	u32 crc = skiff_icrc_start(run->train.seed, run->qp->path.covers_ip_id ? psn : 0,
				   bth[SKIFF_BTH_FLAGS_AT]);

	return skiff_icrc_update(crc, bth, len);
}

static __always_inline int copy_payloads(struct skiff_run *run, const struct skiff_payload *payload,
					 u32 len, u32 size, u32 packets, u8 *to)
{
	struct kvec bodies[MAX_BATCH] __uninitialized;
	u32 i;

	for (i = 0; i < packets; i++, to += size) {
		bodies[i] = (struct kvec) { .iov_base = to, .iov_len = len };
		if (payload->data)
			memcpy(to, payload->data + payload->offset + i * len, len);
	}
	if (payload->data)
		return 0;
	return skiff_mem_read(&run->cursor, &payload->span, payload->offset, bodies, i * len);
}

static __always_inline u32 packet_size(const struct skiff_run *run,
				       const struct skiff_header *header)
{
	return run->qp->path.prefix_len + skiff_header_len(header) +
	       ALIGN(header->payload_len, 4) + SKIFF_ICRC_LEN;
}

/* Add up to @packets, and return how many. Where that is a constant 1, the loops fold away. */
static __always_inline int add_copied(struct skiff_run *run, const struct skiff_header *header,
				      const struct skiff_payload *payload, u32 packets)
{
	u32 i, size = packet_size(run, header), prefix_len = run->qp->path.prefix_len;
	u32 covered = size - prefix_len - SKIFF_ICRC_LEN;
	struct bio_vec room __uninitialized;
	u8 *start, *bth;
	int err;

	if (packets > 1)
		packets = min3(packets, MAX_BATCH, (train_room(&run->train, header->psn, size) ?:
						    run->train.room) / size);
	start = skiff_scratch_get(size, packets, &room, run->qp->gfp);
	if (unlikely(!start))
		return -ENOMEM;
	if (packets > 1)
		packets = room.bv_len / size;

	/* Zero the pad. What is not pad is written next. */
	bth = start + prefix_len;
	put_unaligned(0, (u32 *)(bth + covered) - 1);
	write_headers(run, header, size, start);
	if (header->payload_len) {
		err = copy_payloads(run, payload, header->payload_len, size, packets,
				    bth + skiff_header_len(header));
		if (unlikely(err))
			return err;
	}

	for (i = 0; i < packets; i++, bth += size) {
		if (i && prefix_len)
			memcpy(bth - prefix_len, start, prefix_len);
		if (i)
			skiff_bth_write_next(bth, bth - size);
		put_unaligned(skiff_icrc_finish(begin_crc(run, bth, header->psn + i, covered)),
			      (__le32 *)(bth + covered));
	}
	return join(run, header->psn, size, packets, &room, 1) ? packets : -ENOMEM;
}

/*
 * Find the payload's pages, and return how many there are, 0 if it has to be copied,
 * or an error. They are all in the region that the cursor then holds.
 */
static int find_pages(struct skiff_run *run, const struct skiff_payload *payload, u32 len,
		      struct bio_vec *pages)
{
	const struct skiff_region *region = NULL;
	u32 done, count;

	for (done = 0, count = 0; done < len && count < MAX_ATTACHED; count++) {
		struct bio_vec *piece = &pages[count];
		int err = skiff_mem_find(&run->cursor, &payload->span, payload->offset + done,
					 len - done, piece);

		if (unlikely(err))
			return err;
		region = region ?: run->cursor.region;
		if (region != run->cursor.region || !region->ops->stable ||
		    !sendpage_ok(piece->bv_page))
			return 0;
		done += piece->bv_len;
	}
	return done == len && skiff_zerocopy_accepts(run->train.out.skb, region) ? count : 0;
}

/*
 * Add one packet, whose @pages follow @head. The headers and the end lie together,
 * so that the next packet's headers continue the end.
 */
static int add_attached(struct skiff_run *run, const struct skiff_header *header,
			struct bio_vec *head, u32 pages)
{
	u32 prefix_len = run->qp->path.prefix_len, pad = skiff_pad_len(header);
	struct bio_vec *end = head + 1 + pages, *page;
	u32 crc, size = packet_size(run, header);
	u8 *start, *trailer;

	start = skiff_scratch_get(size - header->payload_len, 1, head, run->qp->gfp);
	if (unlikely(!start))
		return -ENOMEM;

	head->bv_len = prefix_len + skiff_header_len(header);
	bvec_set_page(end, head->bv_page, pad + SKIFF_ICRC_LEN, head->bv_offset + head->bv_len);
	trailer = start + head->bv_len;

	write_headers(run, header, size, start);
	crc = begin_crc(run, start + prefix_len, header->psn, skiff_header_len(header));
	for (page = head + 1; page != end; page++)
		crc = skiff_icrc_update(crc, bvec_virt(page), page->bv_len);
	if (pad) {
		memset(trailer, 0, pad);
		crc = skiff_icrc_update(crc, trailer, pad);
	}
	put_unaligned(skiff_icrc_finish(crc), (__le32 *)(trailer + pad));

	if (!join(run, header->psn, size, 1, head, pages + 2))
		return -ENOMEM;
	skiff_zerocopy_attach(run->qp, run->train.out.skb, run->cursor.region);
	run->train.attached += header->payload_len;
	return 1;
}

/*
 * A second trip through the stack costs more than the copies that it would save. This
 * also means that an attached packet never ends the open train, which would release
 * the cursor.
 */
static bool has_spare_fragments(const struct sk_buff *skb)
{
	static_assert(KEPT_FOR_COPIES >= MAX_ATTACHED);
	return !skb || skb_shinfo(skb)->nr_frags + 2 <= MAX_SKB_FRAGS - KEPT_FOR_COPIES;
}

/* Make sure that a packet can be added: to the open train, or to one that is admitted. */
static __always_inline int train_reserve(struct skiff_run *run, const struct skiff_header *header)
{
	u32 size = packet_size(run, header);

	return train_room(&run->train, header->psn, size) ? 0 : train_admit(run, size);
}

static __always_inline bool may_attach(const struct skiff_header *header,
				       const struct skiff_payload *payload)
{
	return header->payload_len && header->payload_len >= READ_ONCE(attach_min) &&
	       payload->unchanging;
}

/* Add at least one packet, and return how many. */
static int add_some(struct skiff_run *run, const struct skiff_header *header,
		    const struct skiff_payload *payload, u32 count)
{
	struct bio_vec parts[MAX_ATTACHED + 2] __uninitialized;
	int pages = train_reserve(run, header);

	if (!pages && may_attach(header, payload) && has_spare_fragments(run->train.out.skb) &&
	    skiff_zerocopy_is_ready(run))
		pages = find_pages(run, payload, header->payload_len, parts + 1);
	if (pages > 0)
		return add_attached(run, header, parts, pages);
	return pages ?: add_copied(run, header, payload, count);
}

/* Take the result of adding packets, and pay for them. */
static __always_inline int charge(struct skiff_run *run, const struct skiff_header *header,
				  int added)
{
	if (unlikely(added == -ENOMEM || added == -ENOBUFS)) {
		skiff_drop(run->port, added == -ENOMEM ? SKIFF_TX_NO_MEMORY : SKIFF_TX_DROPPED, 1);
		added = 1;
	}
	if (likely(added > 0))
		skiff_spend(run, added, header->payload_len);
	return added;
}

static noinline int add_many(struct skiff_run *run, struct skiff_header *header,
			     struct skiff_payload *payload, u32 count)
{
	u32 total;
	int added;

	for (total = 0; total < count; total += added) {
		added = charge(run, header, add_some(run, header, payload, count - total));
		if (unlikely(added < 0))
			return total ?: added;

		header->psn += added;
		payload->offset += added * header->payload_len;
	}
	return total;
}

/**
 * skiff_train_add() - build packets for the QP's path, and have them sent
 * @run: which sends the last train as it ends
 * @header: the first one's headers and payload length; its PSN may be advanced
 * @payload: its offset may be advanced. May be NULL if there is no payload.
 * @count: how many. More than one must be the middle packets of one message.
 *
 * A packet for which there is no memory counts as sent, and lost.
 *
 * Context: the QP's owner.
 * Return: how many were added. If none, -EAGAIN for a missing page, -EBUSY if the QP
 * has to wait for the NIC, or -EFAULT if the payload may not be read.
 */
int skiff_train_add(struct skiff_run *run, struct skiff_header *header,
		    struct skiff_payload *payload, u32 count)
{
	if (count > 1 || may_attach(header, payload))
		return add_many(run, header, payload, count);
	return charge(run, header,
		      train_reserve(run, header) ?: add_copied(run, header, payload, 1));
}

/**
 * skiff_train_add_control() - send an ACK, a NAK or a CNP, which are never throttled
 * @run: which sends it as it ends
 * @header: its headers and payload length
 * @payload: private data, or NULL if there is no payload
 *
 * Context: the QP's owner.
 */
void skiff_train_add_control(struct skiff_run *run, const struct skiff_header *header,
			     const struct skiff_payload *payload)
{
	skiff_train_send(run);
	run->train.room = packet_size(run, header);
	run->train.out.txq = NULL;
	charge(run, header, add_copied(run, header, payload, 1));
}
