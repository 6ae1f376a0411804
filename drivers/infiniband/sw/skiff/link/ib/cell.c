// SPDX-License-Identifier: GPL-2.0
/*
 * Carrying packets that are larger than the path's MTU.
 *
 * IP fragments would cost a trip through the stack each, and waste the end of
 * each packet's last frame. Instead a whole train is cut into cells that fill
 * their frames regardless of where packets end, and the cells are again a GSO
 * train. After each run of cells, the receiver passes on the packets that are
 * whole. It expects cells in order: a lost or late one costs the packets that it
 * overlaps.
 */
#include <linux/hash.h>

#include "base/compat.h"
#include "link/ib/port.h"

#define ASSEMBLY_TIMEOUT HZ

/* Copy the reader's next @len bytes to the end of an skb. */
static bool cell_append(struct sk_buff *skb, struct skiff_reader *from, u32 len, gfp_t gfp)
{
	u32 step;

	for (; len; len -= step) {
		if (!from->left && !skiff_reader_advance(from))
			return false;
		step = min(len, from->left);
		if (!skiff_scratch_append(skb, skiff_reader_pull(from, step), step, gfp))
			return false;
	}
	return true;
}

/* Send a train's bytes from @offset, where @from stands, to @end: @body of them in each cell. */
static bool cell_send_batch(struct skiff_ib *ib, struct skiff_flow *flow,
			    const struct skiff_tx_desc *train, struct skiff_reader *from,
			    struct skiff_ib_cell *cell, u32 offset, u32 end, u32 body)
{
	struct skiff_tx_desc cells = {
		.skb = skiff_scratch_skb(SKIFF_FLOW_HEADROOM, train->gfp),
		.stride = sizeof(*cell) + body,
		.packets = DIV_ROUND_UP(end - offset, body),
		.txq = train->txq,
		.datagram = train->datagram,
	};

	for (; offset < end; offset += body) {
		cell->offset = cpu_to_be16(offset);
		if (!cells.skb ||
		    !skiff_scratch_append(cells.skb, cell, sizeof(*cell), train->gfp) ||
		    !cell_append(cells.skb, from, min(body, end - offset), train->gfp)) {
			kfree_skb(cells.skb);
			return false;
		}
	}
	skiff_count_add(ib->port, SKIFF_TX_CELLS, cells.packets);
	skiff_flow_send(ib->port, flow, &cells, true);
	return true;
}

/**
 * skiff_ib_cells_send() - send a train in cells
 * @ib: the port
 * @flow: which the caller has to itself
 * @train: whose skb stays the caller's
 * @slid: of its packets
 * @room: the longest UDP payload
 *
 * Context: bottom halves off, under RCU.
 */
void skiff_ib_cells_send(struct skiff_ib *ib, struct skiff_flow *flow,
			 const struct skiff_tx_desc *train, __be16 slid, u32 room)
{
	u32 len = train->skb->len;
	struct skiff_ib_cell cell = {
		.header = SKIFF_IB_HEADER(CELL),
		.train = cpu_to_be32(atomic_inc_return(&ib->cells.next_train)),
		.slid = slid,
		.train_len = cpu_to_be16(len),
		.packet_len = cpu_to_be16(train->stride),
	};
	struct skiff_reader reader;
	u32 body, batch;

	if (room < 2 * sizeof(cell))
		return skiff_drop(ib->port, SKIFF_TX_TOO_BIG, train->packets);

	body = round_down(room - sizeof(cell), 8);
	batch = body * min(SKIFF_TRAIN_PACKETS, SKIFF_TRAIN_BYTES / room);
	skiff_reader_init(&reader, train->skb);
	for (u32 offset = 0; offset < len; offset += batch)
		if (!cell_send_batch(ib, flow, train, &reader, &cell, offset,
				     min(len, offset + batch),
				     body))
			return skiff_drop(ib->port, SKIFF_TX_NO_MEMORY, train->packets);
}

static bool assembly_is_free(const struct skiff_ib_assembly *assembly)
{
	return !assembly->next.train_len;
}

static void assembly_release(struct skiff_ib_assembly *assembly)
{
	kfree_skb(assembly->skb);
	*assembly = (struct skiff_ib_assembly) {};
}

static void assembly_abandon(struct skiff_ib *ib, struct skiff_ib_assembly *assembly)
{
	if (assembly_is_free(assembly))
		return;
	skiff_drop(ib->port, SKIFF_RX_BROKEN_TRAINS, 1);
	assembly_release(assembly);
}

/* The cell's assembly, or else a free one, or else the bucket's oldest. */
static struct skiff_ib_assembly *assembly_find(struct skiff_ib *ib, struct skiff_ib_bucket *bucket,
					       const struct skiff_ib_cell *cell)
{
	struct skiff_ib_assembly *spare = NULL;

	lockdep_assert_held(&bucket->lock);
	for (u32 i = 0; i < SKIFF_IB_BUCKET_TRAINS; i++) {
		struct skiff_ib_assembly *this = &bucket->assemblies[i];

		if (!assembly_is_free(this) && this->next.train == cell->train &&
		    this->next.slid == cell->slid)
			return this;
		/* A first cell continues nothing, so there is no need to look further. */
		if (assembly_is_free(this) && !cell->offset)
			return this;
		if (!spare || (!assembly_is_free(spare) &&
			       (assembly_is_free(this) || time_before(this->began, spare->began))))
			spare = this;
	}
	assembly_abandon(ib, spare);
	return spare;
}

/* Could a datagram of @len bytes be this cell? */
static bool cell_fits(const struct skiff_ib_cell *cell, u32 len)
{
	u32 train_len = be16_to_cpu(cell->train_len);

	return len > sizeof(*cell) &&
	       be16_to_cpu(cell->offset) + len - sizeof(*cell) <= train_len &&
	       train_len <= be16_to_cpu(cell->packet_len) * SKIFF_TRAIN_PACKETS;
}

/* Make the assembly expect this cell, or count why it cannot. */
static bool assembly_expect(struct skiff_ib *ib, struct skiff_ib_assembly *assembly,
			    const struct skiff_ib_cell *cell)
{
	if (assembly_is_free(assembly)) {
		assembly->began = jiffies;
	} else if (cell->train_len != assembly->next.train_len ||
		   cell->packet_len != assembly->next.packet_len) {
		skiff_drop(ib->port, SKIFF_RX_MALFORMED, 1);
		return false;
	} else if (be16_to_cpu(cell->offset) < be16_to_cpu(assembly->next.offset)) {
		skiff_drop(ib->port, SKIFF_RX_LATE_CELLS, 1);
		return false;
	}

	if (cell->offset != assembly->next.offset) {
		skiff_drop(ib->port, SKIFF_RX_BROKEN_TRAINS, 1);
		kfree_skb(assembly->skb);
		assembly->skb = NULL;
	}
	assembly->next = *cell;
	return true;
}

/* Take the body of the next cell, less the end of a packet whose start was lost. */
static void assembly_add_cell(struct skiff_ib *ib, struct skiff_ib_assembly *assembly,
			      struct skiff_ib_iter *iter)
{
	u32 len = skiff_ib_iter_len(iter) - sizeof(assembly->next);
	u32 at = be16_to_cpu(assembly->next.offset), useless = 0;
	struct skiff_reader from;

	if (!assembly->skb)
		useless = min(len, roundup(at, be16_to_cpu(assembly->next.packet_len)) - at);
	assembly->next.offset = cpu_to_be16(at + len);
	skiff_ib_iter_skip(iter, sizeof(assembly->next) + useless);
	len = min(len - useless, iter->end - iter->offset);
	if (!len)
		return;

	from = iter->reader;
	skiff_ib_iter_skip(iter, len);
	assembly->skb = assembly->skb ?: skiff_scratch_skb(0, SKIFF_GFP);
	if (!assembly->skb || !cell_append(assembly->skb, &from, len, SKIFF_GFP)) {
		skiff_drop(ib->port, SKIFF_RX_OVERFLOW, 1);
		kfree_skb(assembly->skb);
		assembly->skb = NULL;
	}
}

static bool assembly_continues(const struct skiff_ib_assembly *assembly, struct skiff_ib_iter *iter)
{
	struct skiff_ib_cell cell;

	return cell_fits(&assembly->next, skiff_ib_iter_len(iter)) &&
	       skiff_reader_peek(&iter->reader, &cell, sizeof(cell)) &&
	       !memcmp(&cell, &assembly->next, sizeof(cell));
}

/* Take out the packets that are whole by now. */
static struct sk_buff *assembly_take_packets(struct skiff_ib_assembly *assembly)
{
	struct sk_buff *skb = assembly->skb;
	u32 rest;

	assembly->skb = NULL;
	if (assembly->next.offset == assembly->next.train_len) {
		assembly_release(assembly);
		return skb;
	}

	rest = skb ? skb->len % be16_to_cpu(assembly->next.packet_len) : 0;
	if (!rest)
		return skb;
	/* Without a second skb, they wait for the next run. */
	assembly->skb = rest < skb->len ? skiff_scratch_skb(0, SKIFF_GFP) : NULL;
	if (!assembly->skb) {
		assembly->skb = skb;
		return NULL;
	}

	skb_split(skb, assembly->skb, skb->len - rest);
	assembly->skb->truesize += rest;
	return skb;
}

/**
 * skiff_ib_cells_receive() - take in a cell from a member, and those that continue it
 * @ib: the port
 * @cell: the first one's header
 * @iter: which stands before it, and is left after the last
 *
 * Context: bottom halves off.
 * Return: packets of @cell's packet_len that have become whole, or NULL.
 */
struct sk_buff *skiff_ib_cells_receive(struct skiff_ib *ib, const struct skiff_ib_cell *cell,
				       struct skiff_ib_iter *iter)
{
	u32 hash = hash_32(be32_to_cpu(cell->train) ^ be16_to_cpu(cell->slid) << 16,
			   ilog2(SKIFF_IB_CELL_BUCKETS));
	struct skiff_ib_bucket *bucket = &ib->cells.buckets[hash];
	struct skiff_ib_assembly *assembly;

	if (!cell_fits(cell, skiff_ib_iter_len(iter))) {
		skiff_drop(ib->port, SKIFF_RX_MALFORMED, 1);
		skiff_ib_iter_step(iter);
		return NULL;
	}

	guard(spinlock)(&bucket->lock);
	assembly = assembly_find(ib, bucket, cell);
	if (!assembly_expect(ib, assembly, cell)) {
		skiff_ib_iter_step(iter);
		return NULL;
	}

	do {
		skiff_count(ib->port, SKIFF_RX_CELLS);
		assembly_add_cell(ib, assembly, iter);
	} while (assembly_continues(assembly, iter));
	return assembly_take_packets(assembly);
}

/**
 * skiff_ib_cells_expire() - give up on trains whose last cell was lost
 * @ib: the port
 *
 * Context: process.
 */
void skiff_ib_cells_expire(struct skiff_ib *ib)
{
	for (int i = 0; i < SKIFF_IB_CELL_BUCKETS; i++) {
		struct skiff_ib_bucket *bucket = &ib->cells.buckets[i];

		guard(spinlock_bh)(&bucket->lock);
		for (int j = 0; j < SKIFF_IB_BUCKET_TRAINS; j++)
			if (time_after(jiffies, bucket->assemblies[j].began + ASSEMBLY_TIMEOUT))
				assembly_abandon(ib, &bucket->assemblies[j]);
	}
}

/**
 * skiff_ib_cells_init() - set reassembly up
 * @ib: whose cells are zeroed
 *
 * Context: any.
 */
void skiff_ib_cells_init(struct skiff_ib *ib)
{
	for (int i = 0; i < SKIFF_IB_CELL_BUCKETS; i++)
		spin_lock_init(&ib->cells.buckets[i].lock);
	atomic_set(&ib->cells.next_train, get_random_u32());
}

/**
 * skiff_ib_cells_exit() - free what is half reassembled
 * @ib: which no packet can find any more
 *
 * Context: any.
 */
void skiff_ib_cells_exit(struct skiff_ib *ib)
{
	for (int i = 0; i < SKIFF_IB_CELL_BUCKETS; i++)
		for (int j = 0; j < SKIFF_IB_BUCKET_TRAINS; j++)
			kfree_skb(ib->cells.buckets[i].assemblies[j].skb);
}
