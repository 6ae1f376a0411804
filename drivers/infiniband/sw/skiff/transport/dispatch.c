// SPDX-License-Identifier: GPL-2.0
/* Taking a received train to its QPs. GRO may have merged packets for several. */
#include "base/reader.h"
#include "obj/group.h"
#include "transport/dispatch.h"
#include "transport/engine.h"
#include "transport/rx.h"

#define NO_QPN	U32_MAX

static void discard(struct skiff_port *port, struct sk_buff *skb, enum skiff_counter reason)
{
	skiff_drop(port, reason, skiff_rx_packets(skb));
	kfree_skb_reason(skb, SKB_DROP_REASON_NO_SOCKET);
}

static struct sk_buff *clone(struct skiff_port *port, struct sk_buff *skb, u32 packets)
{
	struct sk_buff *copy = skb_clone(skb, GFP_ATOMIC | __GFP_NOWARN);

	if (!copy)
		skiff_drop(port, SKIFF_RX_OVERFLOW, packets);
	return copy;
}

static void deliver_to_group(struct skiff_device *dev, struct sk_buff *skb)
{
	struct skiff_group *group = NULL;
	struct skiff_member *member;
	union ib_gid gid;

	if (dev->port.ops->group(skb, &gid))
		group = skiff_group_find(dev, &gid);
	if (!group)
		return discard(&dev->port, skb, SKIFF_RX_NO_QP);

	list_for_each_entry_rcu(member, &group->members, node) {
		struct sk_buff *copy = clone(&dev->port, skb, skiff_rx_packets(skb));

		if (copy)
			skiff_engine_deliver(member->qp, copy);
	}
	consume_skb(skb);
}

static void deliver(struct skiff_device *dev, struct sk_buff *skb, u32 qpn)
{
	struct skiff_qp *qp;

	if (unlikely(qpn == NO_QPN))
		return discard(&dev->port, skb, SKIFF_RX_MALFORMED);
	if (unlikely(qpn == SKIFF_MULTICAST_QPN))
		return deliver_to_group(dev, skb);

	qp = skiff_pool_find(&dev->qps, qpn);
	if (unlikely(!qp))
		return discard(&dev->port, skb, SKIFF_RX_NO_QP);
	skiff_engine_deliver(qp, skb);
}

/* Move the reader on by @distance, and read the QP number there. */
static __always_inline u32 read_qpn(struct skiff_reader *reader, u32 distance)
{
	__be32 word;

	if (unlikely(!skiff_reader_skip(reader, distance) ||
		     !skiff_reader_peek(reader, &word, sizeof(word))))
		return NO_QPN;
	return be32_to_cpu(word) & SKIFF_QPN_MASK;
}

/* Send the train's first @packets on their way, and keep the rest. */
static void split(struct skiff_device *dev, struct sk_buff *skb, u32 packets, u32 qpn)
{
	struct sk_buff *front = clone(&dev->port, skb, packets);

	skiff_rx_narrow(skb, packets);
	if (front) {
		skiff_arrival(front)->end = skiff_arrival(skb)->offset;
		deliver(dev, front, qpn);
	}
}

void skiff_dispatch(struct skiff_port *port, struct sk_buff *skb)
{
	struct skiff_device *dev = to_skiff_device(&port->ibdev);
	const struct skiff_arrival *arrival = skiff_arrival(skb);
	u32 qpn, same = 1, packets = skiff_rx_packets(skb);
	struct skiff_reader reader;

	skiff_count(port, SKIFF_RX_TRAINS);
	skiff_count_add(port, SKIFF_RX_PACKETS, packets);
	skiff_count_add(port, SKIFF_RX_BYTES, arrival->end - arrival->offset);
	if (unlikely(arrival->stride < arrival->prefix_len + SKIFF_BTH_LEN))
		return discard(port, skb, SKIFF_RX_MALFORMED);

	skiff_reader_init(&reader, skb);
	qpn = read_qpn(&reader, arrival->offset + arrival->prefix_len + SKIFF_BTH_QPN_AT);
	for (; packets > 1 && qpn != NO_QPN; packets--, same++) {
		u32 next = read_qpn(&reader, arrival->stride);

		if (unlikely(next != qpn)) {
			split(dev, skb, same, qpn);
			qpn = next;
			same = 0;
		}
	}
	deliver(dev, skb, qpn);
}
