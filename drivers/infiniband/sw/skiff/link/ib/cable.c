// SPDX-License-Identifier: GPL-2.0
/*
 * The cable: finding the neighbour, and noticing when it has gone.
 *
 * Each end says hello once a second, with a random session of its own and an
 * echo of the other's. Only a message with the right echo changes anything, so
 * a link needs both directions, and old or blind messages do no harm. A hello
 * with a wrong echo is answered, which is how the sender learns the right one.
 *
 * A peer's new session means that it reset its link, so we follow. A switch's
 * means only that it was restarted: our hellos give it back what it knew.
 */
#include <linux/inetdevice.h>
#include <linux/random.h>
#include <net/addrconf.h>

#include "base/compat.h"
#include "base/work.h"
#include "link/ib/port.h"

#define HELLO_INTERVAL	HZ
/* A switch may tell of all its ports at once. */
#define INBOX_LIMIT	(2 * SKIFF_IB_REMOTES)

struct cable_message {
	struct list_head node;
	struct skiff_ib_hop from;
	union {
		struct skiff_ib_header header;
		struct skiff_ib_hello hello;
		struct skiff_ib_bye bye;
		struct skiff_ib_member member;
	};
};

static const struct skiff_ib_remote *cable_neighbour(const struct skiff_ib *ib)
{
	return skiff_ib_remote(ib, SKIFF_IB_NEIGHBOUR);
}

static bool cable_is_switch(const struct skiff_ib_hop *hop)
{
	return hop->udp_port == htons(SKIFF_IB_SWITCH_PORT);
}

static bool cable_is_connected(const struct skiff_ib *ib)
{
	return !ipv6_addr_any(&ib->cable.address);
}

static bool cable_may_be_up(const struct skiff_ib *ib)
{
	return cable_is_connected(ib) && !ib->cable.disabled && skiff_nic_is_up(&ib->nic);
}

/**
 * skiff_ib_cable_query() - describe the cable
 * @ib: the port
 * @info: the result
 *
 * Context: under the port's lock.
 */
void skiff_ib_cable_query(const struct skiff_ib *ib, struct skiff_ib_cable_info *info)
{
	const struct skiff_ib_cable *cable = &ib->cable;

	lockdep_assert_held(&ib->lock);
	*info = (struct skiff_ib_cable_info) {
		.state = cable->disabled ? SKIFF_CABLE_DISABLED : SKIFF_CABLE_POLLING,
		.address = cable->address,
		.timeout = cable->timeout,
		.reason = cable->reason,
		.switch_port = cable->switch_port,
	};
	if (cable_neighbour(ib))
		info->state = cable->switch_port ? SKIFF_CABLE_TO_SWITCH : SKIFF_CABLE_TO_PEER;
	else if (!cable_is_connected(ib))
		info->state = SKIFF_CABLE_DISCONNECTED;
}

/**
 * skiff_ib_choose_source() - choose the NIC's address from which to reach another
 * @ib: the port
 * @remote: the other address
 * @local: the result
 *
 * Context: process.
 * Return: 0, -EADDRNOTAVAIL or -EAFNOSUPPORT.
 */
int skiff_ib_choose_source(struct skiff_ib *ib, const struct in6_addr *remote,
			   struct in6_addr *local)
{
	if (ipv6_addr_v4mapped(remote)) {
		__be32 v4 = inet_select_addr(ib->nic.ndev, remote->s6_addr32[3], RT_SCOPE_LINK);

		ipv6_addr_set_v4mapped(v4, local);
		return v4 ? 0 : -EADDRNOTAVAIL;
	}
	if (!IS_ENABLED(CONFIG_IPV6) || !skiff_udp_has_ipv6(ib->udp))
		return -EAFNOSUPPORT;
	if (ipv6_dev_get_saddr(ib->nic.net, ib->nic.ndev, remote, 0, local) ||
	    !skiff_ib_is_host_address(local))
		return -EADDRNOTAVAIL;
	return 0;
}

static void cable_send(struct skiff_ib *ib, const struct skiff_ib_hop *to, const void *data,
		       u32 len)
{
	struct skiff_tx_desc message = { .stride = len, .packets = 1 };
	struct skiff_flow flow = {};

	message.skb = alloc_skb(SKIFF_FLOW_HEADROOM + len, GFP_NOIO | __GFP_MEMALLOC);
	if (!message.skb)
		return skiff_drop(ib->port, SKIFF_TX_NO_MEMORY, 1);
	skb_reserve(message.skb, SKIFF_FLOW_HEADROOM);
	skb_put_data(message.skb, data, len);

	skiff_ib_set_flow(ib, &flow, to);
	/* Ahead of data in any queue that knows the class, or a busy link would look silent. */
	flow.tos = IPTOS_PREC_INTERNETCONTROL | IPTOS_LOWDELAY;
	flow.priority = TC_PRIO_INTERACTIVE;
	local_bh_disable();
	rcu_read_lock();
	skiff_flow_send(ib->port, &flow, &message, true);
	rcu_read_unlock();
	local_bh_enable();
	skiff_route_release(&flow.route);
}

static void cable_send_hello(struct skiff_ib *ib, const struct skiff_ib_hop *to, __be64 echo)
{
	struct skiff_ib_hello hello = {
		.header = SKIFF_IB_HEADER(HELLO),
		.port = ib->cable.switch_port,
		.timeout = cpu_to_be16(ib->cable.timeout),
		.session = ib->cable.session,
		.echo = echo,
		.neighbour_lid = cable_neighbour(ib) ? cable_neighbour(ib)->endport.lid : 0,
		.sm_lid = cpu_to_be16(ib->subnet.sm_lid),
		.self = {
			.guid = ib->port->ibdev.node_guid,
			.serial = cpu_to_be32(ib->cable.serial),
			.lid = cpu_to_be16(ib->subnet.lid),
			.lmc = ib->subnet.lmc,
			.state = ib->subnet.state,
		},
	};

	memcpy(hello.self.groups, skiff_ib_fabric_groups(&ib->fabric), sizeof(hello.self.groups));
	for (unsigned int port_num = 1; port_num < SKIFF_IB_REMOTES; port_num++) {
		const struct skiff_ib_remote *remote = skiff_ib_remote(ib, port_num);

		hello.serials[port_num - 1] = remote ? remote->endport.serial : 0;
	}
	cable_send(ib, to, &hello, sizeof(hello));
}

/* Either kind of neighbour may be at the address. */
static void cable_poll(struct skiff_ib *ib)
{
	struct skiff_ib_hop to = { .remote = ib->cable.address };

	if (skiff_ib_choose_source(ib, &to.remote, &to.local)) {
		skiff_drop(ib->port, SKIFF_TX_NO_ROUTE, 1);
		return;
	}
	to.udp_port = htons(SKIFF_IB_SWITCH_PORT);
	cable_send_hello(ib, &to, 0);
	to.udp_port = htons(SKIFF_IB_HOST_PORT);
	cable_send_hello(ib, &to, 0);
}

/**
 * skiff_ib_cable_announce() - tell the neighbour that something in our hello has changed
 * @ib: the port
 *
 * Context: under the port's lock.
 */
void skiff_ib_cable_announce(struct skiff_ib *ib)
{
	lockdep_assert_held(&ib->lock);
	ib->cable.serial += 2;
	if (cable_neighbour(ib))
		cable_send_hello(ib, &cable_neighbour(ib)->hop, ib->cable.echo);
}

static void cable_new_session(struct skiff_ib *ib)
{
	ib->cable.session = cpu_to_be64(get_random_u64() | 1);
}

static void cable_drop_to(struct skiff_ib *ib, enum ib_port_state state)
{
	skiff_count(ib->port, SKIFF_LINK_DOWNS);
	skiff_ib_set_state(ib, state);
}

/**
 * skiff_ib_cable_retrain() - take the link down and straight up again, at both ends
 * @ib: the port
 *
 * Context: under the port's lock.
 */
void skiff_ib_cable_retrain(struct skiff_ib *ib)
{
	lockdep_assert_held(&ib->lock);
	if (!cable_neighbour(ib))
		return;
	cable_new_session(ib);
	cable_drop_to(ib, IB_PORT_INIT);
}

static void cable_go_down(struct skiff_ib *ib, enum skiff_ib_reason reason)
{
	ib->cable.reason = reason;
	if (!cable_neighbour(ib))
		return;
	cable_new_session(ib);
	cable_drop_to(ib, IB_PORT_DOWN);
	skiff_ib_fabric_clear(ib);
	ib->cable.switch_port = 0;
	skiff_ib_cable_announce(ib);
}

static void cable_hang_up(struct skiff_ib *ib, enum skiff_ib_reason reason)
{
	const struct skiff_ib_bye bye = {
		.header = SKIFF_IB_HEADER(BYE),
		.reason = reason,
		.echo = ib->cable.echo,
	};

	if (cable_neighbour(ib))
		cable_send(ib, &cable_neighbour(ib)->hop, &bye, sizeof(bye));
	cable_go_down(ib, SKIFF_IB_REASON_NONE);
}

/* Does this hello, which has the right echo, mean that the link that is up was reset? */
static bool cable_follow_reset(struct skiff_ib *ib, const struct skiff_ib_hello *hello,
			       u8 switch_port)
{
	if (!switch_port) {
		if (hello->session == ib->cable.echo)
			return false;
		cable_drop_to(ib, IB_PORT_INIT);
		return true;
	}

	if (switch_port != ib->cable.switch_port ||
	    hello->self.guid != cable_neighbour(ib)->endport.guid)
		cable_go_down(ib, SKIFF_IB_REASON_NONE);
	else if (hello->flags & SKIFF_IB_HELLO_RETRAIN)
		skiff_ib_cable_retrain(ib);
	else
		return false;
	return true;
}

static void cable_rx_hello(struct skiff_ib *ib, const struct skiff_ib_hop *from,
			   const struct skiff_ib_hello *hello)
{
	u8 switch_port = cable_is_switch(from) ? hello->port : 0;
	struct skiff_ib_cable *cable = &ib->cable;
	u32 timeout = be16_to_cpu(hello->timeout);
	bool changed;

	/* Our own comes back when the switch has our address. */
	if (hello->self.guid == ib->port->ibdev.node_guid) {
		if (hello->session != cable->session && !cable_neighbour(ib))
			cable->reason = SKIFF_IB_REASON_DUPLICATE;
		return;
	}
	if (hello->echo != cable->session || (cable_is_switch(from) && !switch_port))
		return cable_send_hello(ib, from, hello->session);

	changed = !cable_neighbour(ib) || cable_follow_reset(ib, hello, switch_port);
	skiff_ib_fabric_set(ib, SKIFF_IB_NEIGHBOUR, from, &hello->self);
	if (!cable_neighbour(ib))
		return;

	/* Between peers, the less patient one decides. */
	timeout = timeout >= SKIFF_IB_MIN_TIMEOUT ? min(timeout, cable->timeout) : cable->timeout;
	cable->expires = jiffies + timeout * HZ;
	cable->echo = hello->session;
	cable->switch_port = switch_port;
	if (changed) {
		skiff_ib_set_state(ib, IB_PORT_INIT);
		skiff_ib_cable_announce(ib);
	}
}

static void cable_rx_member(struct skiff_ib *ib, const struct skiff_ib_member *member)
{
	struct skiff_ib_hop hop = {
		.local = cable_neighbour(ib)->hop.local,
		.udp_port = htons(SKIFF_IB_HOST_PORT),
	};

	memcpy(&hop.remote, member->address, sizeof(hop.remote));
	if (!member->endport.serial ||
	    (skiff_ib_is_host_address(&hop.remote) &&
	     ipv6_addr_v4mapped(&hop.remote) == ipv6_addr_v4mapped(&hop.local)))
		skiff_ib_fabric_set(ib, member->port, &hop, &member->endport);
	else
		skiff_drop(ib->port, SKIFF_RX_MALFORMED, 1);
}

/* Returns false if the message does not belong to the cable as it is now. */
static bool cable_rx_message(struct skiff_ib *ib, const struct cable_message *message)
{
	struct skiff_ib_cable *cable = &ib->cable;

	if (!cable_may_be_up(ib) || !ipv6_addr_equal(&message->from.remote, &cable->address) ||
	    (cable_neighbour(ib) && !skiff_ib_is_at(cable_neighbour(ib), &message->from)))
		return false;

	if (message->header.type == SKIFF_IB_HELLO)
		cable_rx_hello(ib, &message->from, &message->hello);
	else if (message->header.type == SKIFF_IB_BYE && message->bye.echo == cable->session)
		cable_go_down(ib, message->bye.reason);
	else if (message->header.type == SKIFF_IB_MEMBER && cable->switch_port &&
		 message->member.echo == cable->session)
		cable_rx_member(ib, &message->member);
	else
		return false;
	return true;
}

static void cable_read_inbox(struct skiff_ib *ib)
{
	struct cable_message *message, *next;
	LIST_HEAD(messages);

	scoped_guard(spinlock_bh, &ib->cable.inbox_lock) {
		list_splice_init(&ib->cable.inbox, &messages);
		ib->cable.inbox_len = 0;
	}
	list_for_each_entry_safe(message, next, &messages, node) {
		if (!cable_rx_message(ib, message))
			skiff_drop(ib->port, SKIFF_RX_STALE_CONTROL, 1);
		kfree(message);
	}
}

static void cable_keep_alive(struct skiff_ib *ib)
{
	struct skiff_ib_cable *cable = &ib->cable;

	/* Here and not in the agent, whose answer must get out first. */
	if (cable->disabled)
		cable_hang_up(ib, SKIFF_IB_REASON_DISABLED);
	else if (cable_neighbour(ib) && time_after(jiffies, cable->expires))
		cable_go_down(ib, SKIFF_IB_REASON_SILENT);

	if (cable_neighbour(ib))
		cable_send_hello(ib, &cable_neighbour(ib)->hop, cable->echo);
	else if (cable_may_be_up(ib))
		cable_poll(ib);
	skiff_ib_cells_expire(ib);
}

static void cable_work(struct work_struct *work)
{
	struct skiff_ib *ib = container_of(work, struct skiff_ib, cable.work.work);
	struct skiff_ib_cable *cable = &ib->cable;
	unsigned long now = jiffies;

	guard(mutex)(&ib->lock);
	if (!skiff_nic_is_up(&ib->nic))
		cable_go_down(ib, SKIFF_IB_REASON_NO_CARRIER);
	else if (cable->reason == SKIFF_IB_REASON_NO_CARRIER)
		cable->reason = SKIFF_IB_REASON_NONE;
	cable_read_inbox(ib);
	if (!cable_is_connected(ib))
		return;

	if (time_after_eq(now, cable->hello_due)) {
		cable_keep_alive(ib);
		cable->hello_due = now + HELLO_INTERVAL;
	}
	queue_delayed_work(skiff_link_wq, &cable->work, cable->hello_due - now);
}

/**
 * skiff_ib_cable_kick() - have the cable's work look at the NIC and the inbox
 * @ib: the port
 *
 * Context: any.
 */
void skiff_ib_cable_kick(struct skiff_ib *ib)
{
	mod_delayed_work(skiff_link_wq, &ib->cable.work, 0);
}

static bool cable_message_is_valid(const struct cable_message *message, u32 len)
{
	const struct skiff_ib_member *member = &message->member;
	const struct skiff_ib_hello *hello = &message->hello;

	switch (message->header.type) {
	case SKIFF_IB_HELLO:
		return len >= sizeof(*hello) && hello->session && hello->self.serial &&
		       hello->port <= SKIFF_IB_MAX_PORTS && skiff_ib_endport_is_valid(&hello->self);
	case SKIFF_IB_BYE:
		return len >= sizeof(message->bye);
	case SKIFF_IB_MEMBER:
		return len >= sizeof(*member) && member->port &&
		       member->port <= SKIFF_IB_MAX_PORTS &&
		       skiff_ib_endport_is_valid(&member->endport);
	default:
		return false;
	}
}

/**
 * skiff_ib_cable_receive() - queue a control message for the cable's work
 * @ib: the port
 * @from: its sender
 * @skb: which stays the caller's
 * @offset: where the message is
 * @len: its length
 *
 * Context: bottom halves off.
 */
void skiff_ib_cable_receive(struct skiff_ib *ib, const struct skiff_ib_hop *from,
			    const struct sk_buff *skb, u32 offset, u32 len)
{
	struct cable_message *message __free(kfree) = NULL;
	struct skiff_ib_cable *cable = &ib->cable;

	guard(spinlock)(&cable->inbox_lock);
	if (!cable_is_connected(ib) || !ipv6_addr_equal(&from->remote, &cable->address))
		return skiff_drop(ib->port, SKIFF_RX_STRANGER, 1);

	if (cable->inbox_len < INBOX_LIMIT)
		message = kzalloc(sizeof(*message), GFP_ATOMIC | __GFP_MEMALLOC | __GFP_NOWARN);
	if (!message)
		return skiff_drop(ib->port, SKIFF_RX_OVERFLOW, 1);

	/* A hello is the longest. */
	len = min_t(u32, len, sizeof(message->hello));
	if (skb_copy_bits(skb, offset, &message->hello, len) ||
	    !cable_message_is_valid(message, len))
		return skiff_drop(ib->port, SKIFF_RX_MALFORMED, 1);

	message->from = *from;
	list_add_tail(&no_free_ptr(message)->node, &cable->inbox);
	cable->inbox_len++;
	skiff_ib_cable_kick(ib);
}

static void cable_set_address(struct skiff_ib *ib, const struct in6_addr *address)
{
	lockdep_assert_held(&ib->lock);
	if (ipv6_addr_equal(address, &ib->cable.address))
		return;
	cable_hang_up(ib, SKIFF_IB_REASON_UNPLUGGED);
	guard(spinlock_bh)(&ib->cable.inbox_lock);
	ib->cable.address = *address;
}

/**
 * skiff_ib_cable_connect() - plug the cable in, and enable it
 * @ib: the port
 * @address: the neighbour's. If it is the present one, the link stays up.
 * @timeout: seconds of silence that take the cable down
 *
 * Context: under the port's lock.
 */
void skiff_ib_cable_connect(struct skiff_ib *ib, const struct in6_addr *address, u32 timeout)
{
	cable_set_address(ib, address);
	ib->cable.disabled = false;
	ib->cable.timeout = timeout;
	ib->cable.expires = jiffies + timeout * HZ;
	ib->cable.hello_due = jiffies;
	skiff_ib_cable_kick(ib);
}

/**
 * skiff_ib_cable_disconnect() - unplug the cable
 * @ib: the port
 *
 * Context: under the port's lock.
 */
void skiff_ib_cable_disconnect(struct skiff_ib *ib)
{
	cable_set_address(ib, &(struct in6_addr){});
}

/**
 * skiff_ib_cable_init() - begin unplugged
 * @ib: whose cable is zeroed
 *
 * Context: any.
 */
void skiff_ib_cable_init(struct skiff_ib *ib)
{
	INIT_DELAYED_WORK(&ib->cable.work, cable_work);
	spin_lock_init(&ib->cable.inbox_lock);
	INIT_LIST_HEAD(&ib->cable.inbox);
	cable_new_session(ib);
	/* It is odd and goes up in twos, because a serial is never zero. */
	ib->cable.serial = get_random_u32() | 1;
}

/**
 * skiff_ib_cable_exit() - unplug the cable and stop its work
 * @ib: which no packet can find any more
 *
 * Context: sleeps, without the port's lock.
 */
void skiff_ib_cable_exit(struct skiff_ib *ib)
{
	disable_delayed_work_sync(&ib->cable.work);
	guard(mutex)(&ib->lock);
	skiff_ib_cable_disconnect(ib);
	cable_read_inbox(ib);
}
