// SPDX-License-Identifier: GPL-2.0
/*
 * Carrying packets that are larger than the path's MTU.
 *
 * IP fragments would cost a trip through the stack each, and waste the end of
 * each packet's last frame. Instead a whole train is cut into cells that fill
 * their frames regardless of where packets end, and the cells are again a GSO
 * train. The receiver passes on each packet as soon as it is whole. It expects
 * cells in order: a lost or late one costs the packets that it overlaps.
 */
#include <linux/hash.h>

#include "link/flow.h"
#include "link/ib/port.h"

#define ASSEMBLY_TIMEOUT HZ

static struct sk_buff *alloc_paged(u32 headroom, u32 len)
{
	struct sk_buff *skb;
	int err;

	skb = alloc_skb_with_frags(headroom, len, PAGE_ALLOC_COSTLY_ORDER, &err,
				   GFP_ATOMIC | __GFP_NOWARN);
	if (!skb)
		return NULL;
	skb_reserve(skb, headroom);
	skb->len = len;
	skb->data_len = len;
	return skb;
}

/* @to is from alloc_paged(), and both ranges are within their skbs. */
static void copy_between(struct sk_buff *to, u32 to_offset, const struct sk_buff *from,
			 u32 from_offset, u32 len)
{
	for (const skb_frag_t *frag = skb_shinfo(to)->frags; len; frag++) {
		u32 part;

		if (to_offset >= skb_frag_size(frag)) {
			to_offset -= skb_frag_size(frag);
			continue;
		}
		part = min(len, skb_frag_size(frag) - to_offset);
		/* Fresh pages must not go out with what they held before. */
		if (skb_copy_bits(from, from_offset, skb_frag_address(frag) + to_offset, part))
			memset(skb_frag_address(frag) + to_offset, 0, part);
		from_offset += part;
		to_offset = 0;
		len -= part;
	}
}

/* Send the bytes from @offset to @end of @from, @body of them in each cell. */
static void send_some(struct skiff_ib *ib, struct skiff_flow *flow, const struct sk_buff *from,
		      struct skiff_ib_cell *cell, u32 offset, u32 end, u32 body)
{
	struct skiff_departure cells = {
		.stride = sizeof(*cell) + body,
		.packets = DIV_ROUND_UP(end - offset, body),
	};

	cells.skb = alloc_paged(SKIFF_FLOW_HEADROOM, end - offset + cells.packets * sizeof(*cell));
	if (!cells.skb)
		return skiff_drop(ib->port, SKIFF_TX_NO_MEMORY, cells.packets);

	for (u32 at = 0; offset < end; offset += body, at += cells.stride) {
		cell->offset = cpu_to_be16(offset);
		skb_store_bits(cells.skb, at, cell, sizeof(*cell));
		copy_between(cells.skb, at + sizeof(*cell), from, offset, min(body, end - offset));
	}
	skiff_count_add(ib->port, SKIFF_TX_CELLS, cells.packets);
	skiff_flow_send(ib->port, ib->nic.net, flow, &cells, true);
}

/* Send a train in datagrams of at most @room bytes. Its skb stays the caller's. */
void skiff_ib_cells_send(struct skiff_ib *ib, struct skiff_flow *flow,
			 const struct skiff_departure *train, __be16 slid, u32 room)
{
	u32 len = train->skb->len;
	struct skiff_ib_cell cell = {
		.header = SKIFF_IB_HEADER(CELL),
		.train = cpu_to_be32(atomic_inc_return(&ib->cells.next_train)),
		.slid = slid,
		.train_len = cpu_to_be16(len),
		.packet_len = cpu_to_be16(train->stride),
	};
	u32 body, batch;

	if (room < 2 * sizeof(cell))
		return skiff_drop(ib->port, SKIFF_TX_TOO_BIG, train->packets);

	body = round_down(room - sizeof(cell), 8);
	batch = body * min(SKIFF_TRAIN_PACKETS, SKIFF_TRAIN_BYTES / room);
	for (u32 offset = 0; offset < len; offset += batch)
		send_some(ib, flow, train->skb, &cell, offset, min(len, offset + batch), body);
}

static void abandon(struct skiff_ib *ib, struct skiff_ib_assembly *assembly)
{
	if (!assembly->skb)
		return;
	skiff_drop(ib->port, SKIFF_RX_BROKEN_TRAINS, 1);
	kfree_skb(assembly->skb);
	assembly->skb = NULL;
}

/* The cell's assembly, or else a free one, or else the oldest. */
static struct skiff_ib_assembly *find_assembly(struct skiff_ib *ib,
					       const struct skiff_ib_cell *cell)
{
	u32 hash = hash_32(be32_to_cpu(cell->train) ^ be16_to_cpu(cell->slid) << 16,
			   ilog2(SKIFF_IB_ASSEMBLIES));
	struct skiff_ib_assembly *spare = NULL;

	for (u32 i = 0; i < SKIFF_IB_ASSEMBLIES; i++) {
		struct skiff_ib_assembly *this = &ib->cells.assemblies[hash ^ i];

		if (this->skb && this->train == cell->train && this->slid == cell->slid)
			return this;
		/* A first cell continues nothing, so there is no need to look further. */
		if (!this->skb && !cell->offset)
			return this;
		if (!spare ||
		    (spare->skb && (!this->skb || time_before(this->began, spare->began))))
			spare = this;
	}
	abandon(ib, spare);
	return spare;
}

/* Hand out the packets that are whole by now, in a clone unless they are the last. */
static void pass_on(struct skiff_ib *ib, struct skiff_ib_assembly *assembly,
		    struct skiff_ib_span *done)
{
	bool last = assembly->filled == assembly->skb->len;
	u32 end = last ? assembly->filled : rounddown(assembly->filled, assembly->packet_len);

	if (end > assembly->start) {
		*done = (struct skiff_ib_span){
			.skb = last ? assembly->skb : skb_clone(assembly->skb, GFP_ATOMIC),
			.offset = assembly->start,
			.end = end,
			.stride = assembly->packet_len,
		};
		if (!done->skb)
			skiff_drop(ib->port, SKIFF_RX_OVERFLOW, 1);
		else if (!last) /* or a queue would charge each clone for the whole train */
			done->skb->truesize = SKB_TRUESIZE(end - assembly->start);
		assembly->start = end;
	} else if (last) {
		kfree_skb(assembly->skb);
	}
	if (last)
		assembly->skb = NULL;
}

/**
 * skiff_ib_cell_receive() - take in one cell from a member
 * @ib: the port
 * @cell: its header
 * @skb: which holds its body
 * @offset: where the body starts
 * @len: the body's length
 * @done: filled in if packets have become whole; NULL if the caller is about to
 *	bring the train's next cell, and would rather have them all together
 */
void skiff_ib_cell_receive(struct skiff_ib *ib, const struct skiff_ib_cell *cell,
			   const struct sk_buff *skb, u32 offset, u32 len,
			   struct skiff_ib_span *done)
{
	u32 packet_len = be16_to_cpu(cell->packet_len);
	u32 train_len = be16_to_cpu(cell->train_len);
	u32 at = be16_to_cpu(cell->offset);
	struct skiff_ib_assembly *assembly;

	if (!len || at + len > train_len || !packet_len ||
	    train_len > packet_len * SKIFF_TRAIN_PACKETS)
		return skiff_drop(ib->port, SKIFF_RX_MALFORMED, 1);
	skiff_count(ib->port, SKIFF_RX_CELLS);

	guard(spinlock)(&ib->cells.lock);
	assembly = find_assembly(ib, cell);
	if (!assembly->skb) {
		*assembly = (struct skiff_ib_assembly){
			.skb = alloc_paged(0, train_len),
			.train = cell->train,
			.slid = cell->slid,
			.packet_len = packet_len,
			.began = jiffies,
		};
		if (!assembly->skb)
			return skiff_drop(ib->port, SKIFF_RX_OVERFLOW, 1);
	}
	if (train_len != assembly->skb->len || packet_len != assembly->packet_len)
		return skiff_drop(ib->port, SKIFF_RX_MALFORMED, 1);
	if (at < assembly->filled)
		return skiff_drop(ib->port, SKIFF_RX_LATE_CELLS, 1);
	if (at > assembly->filled) {
		skiff_drop(ib->port, SKIFF_RX_BROKEN_TRAINS, 1);
		assembly->start = roundup(at, packet_len);
	}

	copy_between(assembly->skb, at, skb, offset, len);
	assembly->filled = at + len;
	if (done)
		pass_on(ib, assembly, done);
}

/* Give up on trains whose last cell was lost. */
void skiff_ib_cells_expire(struct skiff_ib *ib)
{
	guard(spinlock_bh)(&ib->cells.lock);
	for (int i = 0; i < SKIFF_IB_ASSEMBLIES; i++)
		if (time_after(jiffies, ib->cells.assemblies[i].began + ASSEMBLY_TIMEOUT))
			abandon(ib, &ib->cells.assemblies[i]);
}

void skiff_ib_cells_init(struct skiff_ib *ib)
{
	spin_lock_init(&ib->cells.lock);
	atomic_set(&ib->cells.next_train, get_random_u32());
}

void skiff_ib_cells_exit(struct skiff_ib *ib)
{
	for (int i = 0; i < SKIFF_IB_ASSEMBLIES; i++)
		kfree_skb(ib->cells.assemblies[i].skb);
}
