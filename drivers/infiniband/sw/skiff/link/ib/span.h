/* SPDX-License-Identifier: GPL-2.0 */
/* Walking through the datagrams of a received skb. */
#ifndef SKIFF_IB_SPAN_H
#define SKIFF_IB_SPAN_H

#include "base/reader.h"

/**
 * struct skiff_ib_span - the datagrams that are left of an skb
 * @skb: which is the walker's to free
 * @reader: stands at @offset
 * @offset: where the next one starts
 * @end: where the last one ends
 * @stride: the length of each but the last
 */
struct skiff_ib_span {
	struct sk_buff *skb;
	struct skiff_reader reader;
	u32 offset;
	u32 end;
	u32 stride;
};

static inline void skiff_ib_span_init(struct skiff_ib_span *span, struct sk_buff *skb, u32 stride)
{
	span->skb = skb;
	skiff_reader_init(&span->reader, skb);
	span->offset = 0;
	span->end = skb->len;
	span->stride = stride;
}

/* The length of the next datagram; 0 after the last. */
static inline u32 skiff_ib_span_len(const struct skiff_ib_span *span)
{
	return min(span->stride, span->end - span->offset);
}

/* Memory that cannot be read ends the span. */
static inline void skiff_ib_span_skip(struct skiff_ib_span *span, u32 len)
{
	span->offset = skiff_reader_skip(&span->reader, len) ? span->offset + len : span->end;
}

static inline void skiff_ib_span_step(struct skiff_ib_span *span)
{
	skiff_ib_span_skip(span, skiff_ib_span_len(span));
}

#endif /* SKIFF_IB_SPAN_H */
