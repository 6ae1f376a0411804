// SPDX-License-Identifier: GPL-2.0
/* Records: what is framed comes out again, however the stream is cut, and noise does no harm. */
#include "base/bulk.h"
#include "link/tcp/record.h"
#include "tests/random.h"

#define MAX_MESSAGE	(3 * SZ_8K)
#define MAX_STREAM	(2 * SZ_64K)
#define MESSAGES	4
#define PIECES		8

/* A port whose link keeps what is sent, and whose QPs check what arrives. */
struct bench {
	struct skiff_port port;
	struct skiff_path path;
	struct skiff_deframer deframer;
	struct rnd_state random;
	u8 *payload, *stream, *placed;
	u32 stream_len;

	/* What has yet to arrive of the messages, and how much of the first one has. */
	struct skiff_segment sent[MESSAGES];
	u32 mtu, arrived, offset;
	bool wrong;
};

static void bench_transmit(struct skiff_port *port, struct skiff_path *path,
			   const struct skiff_tx_desc *train)
{
	struct bench *bench = container_of(port, struct bench, port);

	bench->wrong |= skb_copy_bits(train->skb, 0, bench->stream + bench->stream_len,
				      train->skb->len);
	bench->stream_len += train->skb->len;
	consume_skb(train->skb);
}

/* Reading all of the payload lets KASAN see a piece that is too short. */
static void bench_take_any(struct skiff_port *port, struct skiff_whole *whole)
{
	struct bench *bench = container_of(port, struct bench, port);
	u32 len = whole->seg.header.payload_len, traits = skiff_segment_traits(&whole->seg);

	bench->wrong |= len > bench->stream_len || !traits ||
			whole->seg.psns != skiff_psn_count(len, ilog2(whole->mtu)) ||
			(whole->seg.psns > 1 && traits & (SKIFF_DETH | SKIFF_ATOMIC_WRITE));
	if (len <= bench->stream_len)
		skiff_kvec_gather(bench->placed, whole->pieces, len);
	/* A QP may. */
	if (len)
		*whole->pieces = (struct kvec) {};
}

static void bench_take_next(struct skiff_port *port, struct skiff_whole *whole)
{
	struct bench *bench = container_of(port, struct bench, port);
	struct skiff_segment *rest = &bench->sent[bench->arrived % MESSAGES], due = *rest;
	const struct skiff_header *got = &whole->seg.header;
	u8 heads[2][SKIFF_MAX_HEADERS] = {};

	bench_take_any(port, whole);
	if (whole->seg.psns < due.psns)
		skiff_segment_truncate(&due, whole->seg.psns, bench->mtu);
	skiff_header_write(got, heads[0]);
	skiff_header_write(&due.header, heads[1]);
	bench->wrong |= memcmp(heads[0], heads[1], SKIFF_MAX_HEADERS) ||
			got->payload_len != due.header.payload_len ||
			whole->from->flow_label != bench->path.address.flow_label ||
			memcmp(bench->placed, bench->payload + bench->offset,
			       due.header.payload_len);

	if (due.psns < rest->psns) {
		skiff_segment_skip(rest, due.psns, bench->mtu);
		bench->offset += due.header.payload_len;
	} else {
		bench->arrived++;
		bench->offset = 0;
	}
}

static const struct skiff_link_ops bench_ops = { .transmit = bench_transmit };
static const struct skiff_link_calls exact_calls = { .receive_whole = bench_take_next };
static const struct skiff_link_calls any_calls = { .receive_whole = bench_take_any };

static struct skiff_segment random_message(struct bench *bench)
{
	struct skiff_segment seg;
	u32 traits, len = 0;

	prandom_bytes_state(&bench->random, &seg.header, sizeof(seg.header));
	seg.header.solicited = below(&bench->random, 2);
	seg.header.ack_request = below(&bench->random, 2);
	seg.header.qpn &= SKIFF_QPN_MASK;
	seg.header.source_qpn &= SKIFF_QPN_MASK;
	seg.header.srqn &= SKIFF_SRQN_MASK;
	do {
		seg.header.opcode = below(&bench->random, 256);
		traits = skiff_segment_traits(&seg);
	} while (!(traits & SKIFF_LAST));

	if (traits & (SKIFF_DETH | SKIFF_ATOMIC_WRITE))
		len = below(&bench->random, bench->mtu + 1);
	else if (traits & SKIFF_PAYLOAD)
		len = below(&bench->random, MAX_MESSAGE >> below(&bench->random, 14));
	seg.header.payload_len = len;
	seg.psns = skiff_psn_count(len, ilog2(bench->mtu));
	return seg;
}

/* Send a message in as many trains as it takes, each of a random length. */
static void bench_frame(struct bench *bench, struct skiff_segment rest)
{
	struct kvec pieces[MAX_MESSAGE / SZ_4K];
	struct skiff_framer framer;

	for (u32 offset = 0; !bench->wrong; ) {
		struct skiff_segment seg = rest;
		u32 psns;

		for (u32 i = 0; i < ARRAY_SIZE(pieces); i++)
			pieces[i] = (struct kvec) { bench->payload + offset + i * SZ_4K, SZ_4K };
		seg.payload = pieces;
		if (!skiff_framer_open(&framer, below(&bench->random, MAX_MESSAGE), NULL,
				       GFP_ATOMIC, false))
			return;
		psns = skiff_framer_fit(&framer, &seg, bench->mtu);
		if (psns < seg.psns)
			skiff_segment_truncate(&seg, psns, bench->mtu);
		bench->wrong |= !skiff_framer_add(&framer, &seg, bench->mtu, &bench->path.address,
						  NULL);
		skiff_framer_send(&framer, &bench->port, &bench->path);
		if (seg.psns == rest.psns)
			return;
		skiff_segment_skip(&rest, seg.psns, bench->mtu);
		offset += seg.psns * bench->mtu;
	}
}

static void bench_fill_stream(struct bench *bench)
{
	bench->mtu = 256 << below(&bench->random, 5);
	bench->path.address.flow_label = below(&bench->random, SZ_1M);
	bench->stream_len = 0;
	bench->arrived = 0;
	local_bh_disable();
	for (u32 i = 0; i < MESSAGES; i++) {
		bench->sent[i] = random_message(bench);
		bench_frame(bench, bench->sent[i]);
	}
	local_bh_enable();
}

/* Feed the stream in pieces of every size. Returns false if it was refused. */
static bool bench_deframe(struct bench *bench)
{
	u32 longest = SZ_16K >> below(&bench->random, 12), at = 0;

	skiff_deframer_init(&bench->deframer, &bench->path.address);
	while (at < bench->stream_len) {
		u32 count = 2 + below(&bench->random, PIECES - 1), start = at;
		struct kvec pieces[PIECES];

		for (u32 i = 1; i < count && at < bench->stream_len; at += pieces[i++].iov_len)
			pieces[i] = (struct kvec) {
				bench->stream + at,
				min(1 + below(&bench->random, longest), bench->stream_len - at)
			};
		if (!skiff_deframe(&bench->deframer, &bench->port, pieces, at - start))
			return false;
	}
	return true;
}

static void what_is_framed_arrives(struct kunit *test)
{
	struct bench *bench = test->priv;

	bench->port.calls = &exact_calls;
	for (int round = 0; round < ROUNDS / 2; round++) {
		bench_fill_stream(bench);
		KUNIT_ASSERT_TRUE(test, bench_deframe(bench));
		KUNIT_ASSERT_FALSE_MSG(test, bench->wrong, "round %d", round);
		KUNIT_ASSERT_EQ(test, bench->arrived, MESSAGES);
	}
}

static void noise_makes_only_valid_segments(struct kunit *test)
{
	struct bench *bench = test->priv;
	int refused = 0;

	bench->port.calls = &any_calls;
	for (int round = 0; round < ROUNDS; round++) {
		bench_fill_stream(bench);
		for (u32 flips = 1 + below(&bench->random, 3); flips; flips--)
			bench->stream[below(&bench->random, 2 * SKIFF_RECORD_PREFIX)] ^=
				BIT(below(&bench->random, 8));
		refused += !bench_deframe(bench);
		KUNIT_ASSERT_FALSE_MSG(test, bench->wrong, "round %d", round);
	}
	KUNIT_EXPECT_GT(test, refused, ROUNDS / 10);
	KUNIT_EXPECT_LT(test, refused, ROUNDS - ROUNDS / 10);
}

static int bench_init(struct kunit *test)
{
	struct bench *bench = kunit_kzalloc(test, sizeof(*bench), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, bench);
	test->priv = bench;
	bench->random = seeded();
	bench->port.ops = &bench_ops;
	bench->port.counters = alloc_percpu(struct skiff_counters);
	bench->payload = kunit_kmalloc(test, 2 * MAX_MESSAGE, GFP_KERNEL);
	bench->stream = kunit_kmalloc(test, MAX_STREAM, GFP_KERNEL);
	bench->placed = kunit_kmalloc(test, MAX_STREAM, GFP_KERNEL);
	if (!bench->port.counters || !bench->payload || !bench->stream || !bench->placed)
		return -ENOMEM;
	prandom_bytes_state(&bench->random, bench->payload, 2 * MAX_MESSAGE);
	return 0;
}

static void bench_exit(struct kunit *test)
{
	struct bench *bench = test->priv;

	if (bench)
		free_percpu(bench->port.counters);
}

static struct kunit_case cases[] = {
	KUNIT_CASE_SLOW(what_is_framed_arrives),
	KUNIT_CASE_SLOW(noise_makes_only_valid_segments),
	{}
};

static struct kunit_suite skiff_record = {
	.name = "skiff_record",
	.init = bench_init,
	.exit = bench_exit,
	.test_cases = cases,
};

kunit_test_suite(skiff_record);
