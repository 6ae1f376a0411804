// SPDX-License-Identifier: GPL-2.0
/*
 * Random operations on several connections, while random faults come and go,
 * and random objects are taken away. The streams hold the model: whatever
 * completes was exact, a connection breaks only when the case breaks it, and
 * then every request is accounted for.
 */
#include "stream.h"

#define CONNECTIONS	6
#define MAX_LEN		(24 * KiB)

static struct stream *streams[CONNECTIONS];

static struct stream *connect_at_random(void)
{
	struct end *const ends[] = { end_a, end_b };
	struct qp *qp = qp_new(pick(ends), NULL);
	struct qp *peer = qp_new(one_in(6) ? qp->end : ends[qp->end == end_a], NULL);
	struct stream *stream;

	qp->attr.path_mtu = rnd_range(IBV_MTU_256, ends_mtu());
	peer->attr.path_mtu = qp->attr.path_mtu;
	qp->attr.max_rd_atomic = rnd_range(1, qp->attr.max_rd_atomic);
	peer->attr.max_dest_rd_atomic = qp->attr.max_rd_atomic;
	if (one_in(3))
		qp->attr.sq_psn = PSN_MASK - rnd_range(0, 200);
	qp_connect(qp, peer);
	stream = stream_new(qp, MAX_LEN);
	stream->depth = rnd_range(1, STREAM_DEPTH);
	return stream;
}

static void destroy_with_cqs(struct qp *qp)
{
	struct ibv_cq *send_cq = qp->ibv->send_cq, *recv_cq = qp->ibv->recv_cq;

	qp_destroy(qp);
	check_ok(ibv_destroy_cq(send_cq));
	check_ok(ibv_destroy_cq(recv_cq));
}

static void change_network(struct stream **stream)
{
	static const char *const faults[] = {
		"", "loss 1%", "loss 5%", "corrupt 2%", "duplicate 5%", "delay 2ms reorder 90%",
		"delay 1ms 1ms loss 2% duplicate 2%", "rate 50mbit limit 20",
	};

	(void)stream;
	act("netem %s", pick(faults));
}

static void destroy(struct stream **stream)
{
	struct qp *qps[] = { (*stream)->qp, (*stream)->qp->peer };
	int first = one_in(2);

	destroy_with_cqs(qps[first]);
	destroy_with_cqs(qps[!first]);
	stream_excuse(*stream);
	stream_free(*stream);
	*stream = connect_at_random();
}

static void force_error(struct stream **stream)
{
	qp_move((*stream)->qp, IBV_QPS_ERR);
	check_eq(stream_run_to_failure(*stream), IBV_WC_WR_FLUSH_ERR);
	stream_recover(*stream);
}

/* Whichever request first needs the region fails, and nothing reaches it again. */
static void withdraw(struct stream *stream, struct buf *buf)
{
	struct ibv_pd *pd = buf->mr->pd;

	buf_deregister(buf);
	stream_run_to_failure(stream);
	stream_recover(stream);
	buf_register(buf, pd, ACCESS_ALL);
}

static void withdraw_local_region(struct stream **stream)
{
	withdraw(*stream, (*stream)->local);
}

static void withdraw_remote_region(struct stream **stream)
{
	withdraw(*stream, (*stream)->remote);
}

static void pause_sending(struct stream **stream)
{
	struct qp *qp = (*stream)->qp;

	qp_move(qp, IBV_QPS_SQD);
	wait_until(!qp_query(qp).sq_draining);
	qp_move(qp, IBV_QPS_RTS);
}

static void resize_cq(struct stream **stream)
{
	check_ok(ibv_resize_cq((*stream)->qp->ibv->send_cq, rnd_range(STREAM_DEPTH, 1000)));
}

static void drain(struct stream **stream)
{
	stream_drain(*stream);
}

#define EVENT(name) { #name, name }

struct event {
	const char *name;
	void (*run)(struct stream **stream);
};

static const struct event events[] = {
	EVENT(change_network), EVENT(destroy), EVENT(force_error), EVENT(withdraw_local_region),
	EVENT(withdraw_remote_region), EVENT(pause_sending), EVENT(resize_cq), EVENT(drain),
};

TEST_CASE(mix, against_the_model, 0)
{
	for (int i = 0; i < CONNECTIONS; i++)
		streams[i] = connect_at_random();
	for (int step = 0; step < scaled(40, 120); step++) {
		struct stream **stream = streams + rnd() % CONNECTIONS;
		const struct event event = pick(events);

		streams_run(streams, CONNECTIONS, rnd_range(1, 30));
		trying("step %d, %s", step, event.name);
		stream_fill(*stream);
		event.run(stream);
	}
	array_for_each(stream, streams)
		stream_drain(*stream);
}
