// SPDX-License-Identifier: GPL-2.0
/*
 * The TCP link: a RoCE port to software, whose segments travel as records in TCP.
 *
 * Each GID has an endpoint, and each endpoint a few lanes to each peer. A path holds neither.
 * It finds its lane anew for each train, so addresses and connections may come and go under it.
 */
#include <linux/hash.h>
#include <net/inet_dscp.h>
#include <rdma/ib_addr.h>

#include "link/roce/roce.h"
#include "link/tcp/endpoint.h"
#include "link/tcp/tcp.h"

/* Both ends choose the same lane for a pair of QPs, so that ACKs go where their data came. */
static struct skiff_lane_key tcp_link_key(const struct skiff_path *path)
{
	return (struct skiff_lane_key) {
		.dest = path->address.dest,
		.index = hash_32(path->local_qpn + path->remote_qpn, ilog2(SKIFF_LANES)),
		.tos = path->address.traffic_class & INET_DSCP_MASK,
	};
}

static struct skiff_endpoint *tcp_link_endpoint(struct skiff_port *port,
						const struct skiff_path *path)
{
	const struct skiff_gid *gid = skiff_gid_of_source(port, &path->address);

	return gid ? gid->sockets : NULL;
}

static struct skiff_lane *tcp_link_find_lane(struct skiff_port *port, const struct skiff_path *path)
{
	struct skiff_endpoint *endpoint = tcp_link_endpoint(port, path);
	struct skiff_lane_key key = tcp_link_key(path);

	return endpoint ? skiff_endpoint_find_lane(endpoint, &key) : NULL;
}

static void tcp_link_transmit(struct skiff_port *port, struct skiff_path *path,
			      const struct skiff_tx_desc *train)
{
	struct skiff_endpoint *endpoint = tcp_link_endpoint(port, path);
	struct skiff_lane_key key = tcp_link_key(path);
	bool kernel = train->gfp & __GFP_MEMALLOC;
	struct skiff_lane *lane = NULL;

	if (likely(endpoint))
		lane = skiff_endpoint_get_lane(endpoint, &key, train->gfp, kernel);
	if (likely(lane)) {
		path->stream_offset = skiff_lane_send(lane, train);
		return;
	}

	path->stream_offset = 0;
	skiff_drop(port, endpoint ? SKIFF_TX_DROPPED : SKIFF_TX_NO_ROUTE, train->packets);
	kfree_skb_reason(train->skb, SKB_DROP_REASON_NO_SOCKET);
}

static enum skiff_fate tcp_link_fate(struct skiff_port *port, const struct skiff_path *path,
				     u64 offset)
{
	struct skiff_lane *lane = tcp_link_find_lane(port, path);

	return lane ? skiff_lane_fate(lane, offset) : SKIFF_MAYBE_LOST;
}

static void tcp_link_recall(struct skiff_port *port, const struct skiff_path *path)
{
	struct skiff_lane *lane = tcp_link_find_lane(port, path);

	if (lane)
		skiff_lane_recall(lane, path->stream_offset);
}

static void tcp_link_forget(struct skiff_port *port, struct skiff_path *path)
{
	path->stream_offset = 0;
}

static int tcp_link_resolve(struct skiff_port *port, const struct rdma_ah_attr *attr, u64 netns,
			    struct skiff_address *address, struct skiff_cause *why)
{
	int err = skiff_roce_resolve(port, attr, netns, address, why);

	if (!err && rdma_is_multicast_addr(&address->dest))
		return skiff_refuse(why, -EOPNOTSUPP, NO_MULTICAST);
	return err;
}

/**
 * skiff_tcp_set_tls() - turn TLS on or off, which ends the port's connections
 * @port: a TCP link's
 * @tls: which
 *
 * Context: process.
 * Return: 0, or -EOPNOTSUPP if the kernel cannot ask for handshakes.
 */
int skiff_tcp_set_tls(struct skiff_port *port, bool tls)
{
	if (tls && !IS_ENABLED(CONFIG_NET_HANDSHAKE))
		return -EOPNOTSUPP;

	WRITE_ONCE(port->tls, tls);
	skiff_endpoints_review();
	return 0;
}

static int tcp_link_open(struct skiff_port *port, struct net_device *ndev)
{
	struct skiff_roce *roce;
	int err;

	if (port->tls && !IS_ENABLED(CONFIG_NET_HANDSHAKE))
		return -EOPNOTSUPP;

	err = skiff_roce_attach(port, ndev);
	if (err)
		return err;

	roce = port->link;
	err = skiff_gid_table_open(&roce->gids, &roce->nic, &skiff_endpoint_gid_ops);
	if (err)
		skiff_roce_detach(roce);
	return err;
}

static struct lock_class_key groups_class;

const struct skiff_link_ops skiff_tcp_ops = {
	.name = "skiff_tcp",
	.stream = true,
	.device_ops = &skiff_roce_device_ops,
	.open = tcp_link_open,
	.close = skiff_roce_close,
	.resolve = tcp_link_resolve,
	.groups_class = &groups_class,
	.connect = tcp_link_forget,
	.disconnect = tcp_link_forget,
	.reverse = skiff_roce_reverse,
	.fate = tcp_link_fate,
	.recall = tcp_link_recall,
	.transmit = tcp_link_transmit,
	.serves = skiff_roce_serves,
	.describe_whole = skiff_roce_describe_whole,
};

static int tcp_link_event(struct notifier_block *block, unsigned long event, void *info)
{
	const struct netdev_notifier_changeupper_info *change = info;

	if (event == NETDEV_CHANGEUPPER && netif_is_l3_master(change->upper_dev))
		skiff_endpoints_review();
	return NOTIFY_DONE;
}

static struct notifier_block tcp_link_notifier = {
	.notifier_call = tcp_link_event,
};

int __init skiff_tcp_init(void)
{
	return register_netdevice_notifier(&tcp_link_notifier);
}

void skiff_tcp_exit(void)
{
	unregister_netdevice_notifier(&tcp_link_notifier);
}
