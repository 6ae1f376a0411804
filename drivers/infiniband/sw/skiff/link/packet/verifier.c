// SPDX-License-Identifier: GPL-2.0
/*
 * From received trains to segments whose ICRCs are right.
 *
 * skiff_train_receive() splits a train by QP. The QP's owner then walks through its
 * part, perhaps much later. A train stays narrowed to what has not been dealt with,
 * so a walk that is given up can begin again.
 *
 * A packet is read where it lies, and twice: for the ICRC, and only then to place its
 * payload. The fragments may be the sender's own pages, so they are never written, and
 * each header field is read once.
 *
 * Most packets are in the middle of a message, and differ from the one before only by
 * their PSN. skiff_verifier_extend() joins those to a segment without parsing them.
 */
#include "base/bulk.h"
#include "link/packet/icrc.h"
#include "link/packet/verifier.h"

#define NO_QPN	U32_MAX

/* GRO keeps only the first packet's IPv4 ID. These are the ways to the others'. */
enum { ID_COUNTS_UP, ID_IS_PSN, ID_IS_CONSTANT, ID_RULES };

/* Make a train start @packets later. */
static void train_narrow(struct sk_buff *skb, u32 packets)
{
	struct skiff_skb_cb *cb = skiff_skb_cb(skb);

	cb->offset = min(cb->offset + packets * cb->stride, cb->end);
	cb->ip_id += packets;
}

/**
 * skiff_train_drop() - count what is left of a train, and free it
 * @port: where it came
 * @skb: the train
 * @reason: the counter
 *
 * Context: any.
 */
void skiff_train_drop(struct skiff_port *port, struct sk_buff *skb, enum skiff_counter reason)
{
	skiff_drop(port, reason, skiff_train_packets(skb));
	kfree_skb_reason(skb, reason == SKIFF_RX_OVERFLOW ? SKB_DROP_REASON_SOCKET_BACKLOG :
							    SKB_DROP_REASON_NO_SOCKET);
}

/* Move the reader on by @distance, and read the QP number there. */
static __always_inline u32 train_read_qpn(struct skiff_reader *reader, u32 distance)
{
	__be32 word;

	if (unlikely(!skiff_reader_skip(reader, distance) ||
		     !skiff_reader_peek(reader, &word, sizeof(word))))
		return NO_QPN;
	return be32_to_cpu(word) & SKIFF_QPN_MASK;
}

static void train_deliver(struct skiff_port *port, struct sk_buff *skb, u32 qpn)
{
	union ib_gid group;

	if (likely(qpn < SKIFF_MULTICAST_QPN))
		port->calls->receive(port, skb, qpn);
	else if (qpn == SKIFF_MULTICAST_QPN && port->ops->group(skb, &group))
		port->calls->receive_multicast(port, skb, &group);
	else
		skiff_train_drop(port, skb, qpn == NO_QPN ? SKIFF_RX_MALFORMED : SKIFF_RX_NO_QP);
}

/**
 * skiff_train_receive() - take a train to its QPs; GRO may have merged packets for several
 * @port: where it came
 * @skb: consumed. Its cb is filled in.
 *
 * Context: bottom halves off, under RCU.
 */
void skiff_train_receive(struct skiff_port *port, struct sk_buff *skb)
{
	const struct skiff_skb_cb *cb = skiff_skb_cb(skb);
	u32 qpn, same = 1, packets = skiff_train_packets(skb);
	struct skiff_reader reader;

	skiff_count(port, SKIFF_RX_TRAINS);
	skiff_count_add(port, SKIFF_RX_PACKETS, packets);
	skiff_count_add(port, SKIFF_RX_BYTES, skiff_train_bytes(skb));
	if (unlikely(cb->stride < cb->prefix_len + SKIFF_BTH_LEN))
		return skiff_train_drop(port, skb, SKIFF_RX_MALFORMED);

	skiff_reader_init(&reader, skb);
	qpn = train_read_qpn(&reader, cb->offset + cb->prefix_len + SKIFF_BTH_QPN_AT);
	for (; packets > 1 && qpn != NO_QPN; packets--, same++) {
		u32 next = train_read_qpn(&reader, cb->stride);
		struct sk_buff *front;

		if (likely(next == qpn))
			continue;

		front = skb_clone(skb, GFP_ATOMIC | __GFP_NOWARN);
		train_narrow(skb, same);
		if (front) {
			skiff_skb_cb(front)->end = cb->offset;
			train_deliver(port, front, qpn);
		} else {
			skiff_drop(port, SKIFF_RX_OVERFLOW, same);
		}
		qpn = next;
		same = 0;
	}
	train_deliver(port, skb, qpn);
}

/* The IPv4 ID of the @nth packet of what is left of the train, which has the verifier's BTH. */
static __always_inline u16 verifier_ip_id(const struct skiff_verifier *verifier, u8 rule, u32 nth)
{
	if (likely(rule == ID_COUNTS_UP))
		return skiff_skb_cb(verifier->skb)->ip_id + nth;
	if (likely(rule == ID_IS_PSN))
		return get_unaligned_be16(verifier->bth + SKIFF_BTH_LEN - sizeof(u16));
	return ntohs(ip_hdr(verifier->skb)->id);
}

static __always_inline bool verifier_icrc_fits(const struct skiff_verifier *verifier,
					       const struct kvec *pieces, u32 count, u16 ip_id)
{
	u32 crc = skiff_icrc_start(verifier->seed, ip_id, verifier->bth[SKIFF_BTH_FLAGS_AT]);

	for (u32 i = 0; i < count; i++)
		crc = skiff_icrc_update(crc, pieces[i].iov_base, pieces[i].iov_len);
	return crc == SKIFF_ICRC_RESIDUE;
}

static noinline bool verifier_try_other_ids(struct skiff_verifier *verifier,
					    const struct kvec *pieces, u32 count, u32 nth)
{
	u16 tried = verifier_ip_id(verifier, verifier->id_rule, nth);

	if (!skiff_skb_cb(verifier->skb)->covers_ip_id)
		return false;

	for (u8 rule = 0; rule < ID_RULES; rule++) {
		u16 id = verifier_ip_id(verifier, rule, nth);

		if (id != tried && verifier_icrc_fits(verifier, pieces, count, id)) {
			verifier->id_rule = rule;
			return true;
		}
	}
	return false;
}

/* Is the packet in these pieces right? It is the @nth of the train, and has this BTH. */
static __always_inline bool verifier_icrc_is_right(struct skiff_verifier *verifier,
						   const struct kvec *pieces, u32 count, u32 nth)
{
	u16 id = skiff_skb_cb(verifier->skb)->covers_ip_id ?
		 verifier_ip_id(verifier, verifier->id_rule, nth) : 0;

	return likely(verifier_icrc_fits(verifier, pieces, count, id)) ||
	       verifier_try_other_ids(verifier, pieces, count, nth);
}

/* Make a segment of the packet in the pieces. Returns false if it was dropped. */
static bool verifier_parse(struct skiff_verifier *verifier, u32 len)
{
	struct skiff_segment *seg = &verifier->segment;
	u8 copy[SKIFF_MAX_HEADERS] __uninitialized;
	struct kvec *piece = verifier->pieces;
	const u8 *head = piece->iov_base;
	u32 skip;

	if (unlikely(piece->iov_len < min(len, SKIFF_MAX_HEADERS))) {
		skiff_kvec_gather(copy, piece, min(len, SKIFF_MAX_HEADERS));
		head = copy;
	}
	if (unlikely(!skiff_header_parse(&seg->header, head, len))) {
		skiff_drop(verifier->port, SKIFF_RX_MALFORMED, 1);
		return false;
	}

	memcpy(verifier->bth, head, SKIFF_BTH_LEN);
	if (verifier->seed_len != len) {
		verifier->seed_len = len;
		verifier->seed = verifier->port->ops->seed(verifier->skb, len, verifier->path);
	}
	if (unlikely(!verifier_icrc_is_right(verifier, piece, verifier->count, 0))) {
		skiff_drop(verifier->port, SKIFF_RX_BAD_ICRC, 1);
		return false;
	}

	/* Step over the headers. The pieces always go on, as the packet has its ICRC. */
	for (skip = skiff_header_len(&seg->header); skip >= piece->iov_len; piece++)
		skip -= piece->iov_len;
	piece->iov_base += skip;
	piece->iov_len -= skip;
	seg->payload = piece;
	seg->psns = 1;
	return true;
}

/**
 * skiff_verifier_next() - have done with the last segment, and find the next
 * @verifier: a walk that has begun
 *
 * Packets that are malformed or corrupt are counted and passed over.
 *
 * Return: a segment of one packet, which the caller may change; NULL at the train's end.
 */
struct skiff_segment *skiff_verifier_next(struct skiff_verifier *verifier)
{
	struct skiff_skb_cb *cb = skiff_skb_cb(verifier->skb);
	u32 done = verifier->segment.psns;

	for (; train_narrow(verifier->skb, done), cb->offset != cb->end; done = 1) {
		int len = min_t(u32, cb->stride, cb->end - cb->offset) - cb->prefix_len;

		verifier->count = 0;
		if (likely(len > 0 && skiff_reader_skip(&verifier->reader, cb->prefix_len)))
			verifier->count = skiff_reader_take(&verifier->reader, len,
							    verifier->pieces,
							    SKIFF_VERIFIER_PIECES);
		if (unlikely(!verifier->count)) {
			skiff_drop(verifier->port, SKIFF_RX_MALFORMED,
				   skiff_train_packets(verifier->skb));
			cb->offset = cb->end;
			break;
		}
		if (likely(verifier_parse(verifier, len)))
			return &verifier->segment;
	}
	return NULL;
}

/**
 * skiff_verifier_first() - begin a walk through what is left of a train
 * @verifier: need not be initialised
 * @port: where it came
 * @path: the receiver's, if the link's from_peer() has matched the train to it; else NULL
 * @skb: the train, which stays the caller's
 *
 * Return: as skiff_verifier_next().
 */
struct skiff_segment *skiff_verifier_first(struct skiff_verifier *verifier, struct skiff_port *port,
					   struct skiff_path *path, struct sk_buff *skb)
{
	verifier->segment.psns = 0;
	verifier->port = port;
	verifier->path = path;
	verifier->skb = skb;
	verifier->seed_len = 0;
	verifier->id_rule = ID_COUNTS_UP;

	/* If this fails, so does the next read. */
	skiff_reader_init(&verifier->reader, skb);
	if (unlikely(!skiff_reader_skip(&verifier->reader, skiff_skb_cb(skb)->offset)))
		skiff_reader_end(&verifier->reader);
	return skiff_verifier_next(verifier);
}

/* Take the ICRC off the end of the pieces. */
static __always_inline void verifier_trim(struct skiff_verifier *verifier)
{
	struct kvec *last = &verifier->pieces[verifier->count - 1];
	u32 left;

	for (left = SKIFF_ICRC_LEN; unlikely(left >= last->iov_len); verifier->count--)
		left -= (last--)->iov_len;
	last->iov_len -= left;
}

/**
 * skiff_verifier_extend() - join the packets that follow to the segment, if they are alike
 * @verifier: whose segment is one middle packet of the path MTU, with no header but the BTH
 * @max_psns: how long the segment may become
 */
void skiff_verifier_extend(struct skiff_verifier *verifier, u32 max_psns)
{
	const struct skiff_skb_cb *cb = skiff_skb_cb(verifier->skb);
	struct skiff_segment *seg = &verifier->segment;

	max_psns = min(max_psns, (cb->end - cb->offset) / cb->stride);
	for (verifier_trim(verifier); seg->psns < max_psns; seg->psns++) {
		struct kvec *piece = verifier->pieces + verifier->count;
		struct skiff_reader reader = verifier->reader;
		u32 count;

		skiff_bth_next(verifier->bth);
		if (!skiff_reader_skip(&reader, cb->prefix_len))
			break;
		count = skiff_reader_take(&reader, verifier->seed_len, piece,
					  SKIFF_VERIFIER_PIECES - verifier->count);
		if (!count || piece->iov_len < SKIFF_BTH_LEN ||
		    !skiff_bth_equal(piece->iov_base, verifier->bth) ||
		    !verifier_icrc_is_right(verifier, piece, count, seg->psns))
			break;

		piece->iov_base += SKIFF_BTH_LEN;
		piece->iov_len -= SKIFF_BTH_LEN;
		verifier->reader = reader;
		verifier->count += count;
		verifier_trim(verifier);
	}
	seg->header.payload_len *= seg->psns;
}
