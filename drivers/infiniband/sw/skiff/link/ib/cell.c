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

#include "base/scratch.h"
#include "link/flow.h"
#include "link/ib/port.h"

#define ASSEMBLY_TIMEOUT HZ

/* Copy the reader's next @len bytes to the end of an skb. */
static bool append(struct sk_buff *skb, struct skiff_reader *from, u32 len, gfp_t gfp)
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
static bool send_some(struct skiff_ib *ib, struct skiff_flow *flow,
		      const struct skiff_departure *train, struct skiff_reader *from,
		      struct skiff_ib_cell *cell, u32 offset, u32 end, u32 body)
{
	struct skiff_departure cells = {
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
		    !append(cells.skb, from, min(body, end - offset), train->gfp)) {
			kfree_skb(cells.skb);
			return false;
		}
	}
	skiff_count_add(ib->port, SKIFF_TX_CELLS, cells.packets);
	skiff_flow_send(ib->port, flow, &cells, true);
	return true;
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
	struct skiff_reader reader;
	u32 body, batch;

	if (room < 2 * sizeof(cell))
		return skiff_drop(ib->port, SKIFF_TX_TOO_BIG, train->packets);

	body = round_down(room - sizeof(cell), 8);
	batch = body * min(SKIFF_TRAIN_PACKETS, SKIFF_TRAIN_BYTES / room);
	skiff_reader_init(&reader, train->skb);
	for (u32 offset = 0; offset < len; offset += batch)
		if (!send_some(ib, flow, train, &reader, &cell, offset, min(len, offset + batch),
			       body))
			return skiff_drop(ib->port, SKIFF_TX_NO_MEMORY, train->packets);
}

static bool is_free(const struct skiff_ib_assembly *assembly)
{
	return !assembly->next.train_len;
}

static void release(struct skiff_ib_assembly *assembly)
{
	kfree_skb(assembly->skb);
	*assembly = (struct skiff_ib_assembly) {};
}

static void abandon(struct skiff_ib *ib, struct skiff_ib_assembly *assembly)
{
	if (is_free(assembly))
		return;
	skiff_drop(ib->port, SKIFF_RX_BROKEN_TRAINS, 1);
	release(assembly);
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

		if (!is_free(this) && this->next.train == cell->train &&
		    this->next.slid == cell->slid)
			return this;
		/* A first cell continues nothing, so there is no need to look further. */
		if (is_free(this) && !cell->offset)
			return this;
		if (!spare || (!is_free(spare) &&
			       (is_free(this) || time_before(this->began, spare->began))))
			spare = this;
	}
	abandon(ib, spare);
	return spare;
}

/* Could a datagram of @len bytes be this cell? */
static bool fits(const struct skiff_ib_cell *cell, u32 len)
{
	u32 train_len = be16_to_cpu(cell->train_len);

	return len > sizeof(*cell) &&
	       be16_to_cpu(cell->offset) + len - sizeof(*cell) <= train_len &&
	       train_len <= be16_to_cpu(cell->packet_len) * SKIFF_TRAIN_PACKETS;
}

/* Make the assembly expect this cell, or count why it cannot. */
static bool expect(struct skiff_ib *ib, struct skiff_ib_assembly *assembly,
		   const struct skiff_ib_cell *cell)
{
	if (is_free(assembly)) {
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

/* Take the body of the span's next cell, less the end of a packet whose start was lost. */
static void take_body(struct skiff_ib *ib, struct skiff_ib_assembly *assembly,
		      struct skiff_ib_span *span)
{
	u32 len = skiff_ib_span_len(span) - sizeof(assembly->next);
	u32 at = be16_to_cpu(assembly->next.offset), useless = 0;
	struct skiff_reader from;

	if (!assembly->skb)
		useless = min(len, roundup(at, be16_to_cpu(assembly->next.packet_len)) - at);
	assembly->next.offset = cpu_to_be16(at + len);
	skiff_ib_span_skip(span, sizeof(assembly->next) + useless);
	len = min(len - useless, span->end - span->offset);
	if (!len)
		return;

	from = span->reader;
	skiff_ib_span_skip(span, len);
	assembly->skb = assembly->skb ?: skiff_scratch_skb(0, SKIFF_GFP);
	if (!assembly->skb || !append(assembly->skb, &from, len, SKIFF_GFP)) {
		skiff_drop(ib->port, SKIFF_RX_OVERFLOW, 1);
		kfree_skb(assembly->skb);
		assembly->skb = NULL;
	}
}

static bool comes_next(const struct skiff_ib_assembly *assembly, struct skiff_ib_span *span)
{
	struct skiff_ib_cell cell;

	return fits(&assembly->next, skiff_ib_span_len(span)) &&
	       skiff_reader_peek(&span->reader, &cell, sizeof(cell)) &&
	       !memcmp(&cell, &assembly->next, sizeof(cell));
}

/* Take out the packets that are whole by now. */
static struct sk_buff *take_whole(struct skiff_ib_assembly *assembly)
{
	struct sk_buff *skb = assembly->skb;
	u32 rest;

	assembly->skb = NULL;
	if (assembly->next.offset == assembly->next.train_len) {
		release(assembly);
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
 * @span: which stands before it, and is left after the last
 *
 * Return: packets of @cell's packet_len that have become whole, or NULL.
 */
struct sk_buff *skiff_ib_cells_receive(struct skiff_ib *ib, const struct skiff_ib_cell *cell,
				       struct skiff_ib_span *span)
{
	struct skiff_ib_assembly *assembly;

	if (!fits(cell, skiff_ib_span_len(span))) {
		skiff_drop(ib->port, SKIFF_RX_MALFORMED, 1);
		skiff_ib_span_step(span);
		return NULL;
	}

	guard(spinlock)(&ib->cells.lock);
	assembly = find_assembly(ib, cell);
	if (!expect(ib, assembly, cell)) {
		skiff_ib_span_step(span);
		return NULL;
	}

	do {
		skiff_count(ib->port, SKIFF_RX_CELLS);
		take_body(ib, assembly, span);
	} while (comes_next(assembly, span));
	return take_whole(assembly);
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
