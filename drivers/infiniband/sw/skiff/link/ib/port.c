// SPDX-License-Identifier: GPL-2.0
/* An InfiniBand port's state in its subnet, and the table in which packets and netlink find it. */
#include <linux/hashtable.h>
#include <linux/inetdevice.h>
#include <net/addrconf.h>

#include "link/ib/port.h"

/* The lock is for writers. Readers use RCU. */
static DEFINE_SPINLOCK(table_lock);
static DEFINE_HASHTABLE(table, 6);

static u32 table_key(const struct net *net, int ifindex)
{
	return net_hash_mix(net) ^ ifindex;
}

/**
 * skiff_ib_table_add() - let packets and netlink find a port
 * @ib: which is ready for both
 *
 * Context: process.
 */
void skiff_ib_table_add(struct skiff_ib *ib)
{
	guard(spinlock)(&table_lock);
	hash_add_rcu(table, &ib->node, table_key(ib->nic.net, ib->ifindex));
}

/**
 * skiff_ib_table_remove() - undo skiff_ib_table_add()
 * @ib: the port
 *
 * Context: sleeps until no packet is left that found the port.
 */
void skiff_ib_table_remove(struct skiff_ib *ib)
{
	scoped_guard(spinlock, &table_lock)
		hash_del_rcu(&ib->node);
	synchronize_net();
}

static struct skiff_ib *table_find_nic(const struct net *net, int ifindex)
{
	struct skiff_ib *ib;

	hash_for_each_possible_rcu(table, ib, node, table_key(net, ifindex))
		if (ib->ifindex == ifindex && net_eq(ib->nic.net, net))
			return ib;
	return NULL;
}

static bool table_has_address(const struct skiff_ib *ib, const struct in6_addr *address)
{
	const struct in_ifaddr *ifa;
	struct in_device *ipv4;

	if (!ipv6_addr_v4mapped(address))
		return IS_ENABLED(CONFIG_IPV6) &&
		       ipv6_chk_addr(ib->nic.net, address, ib->nic.ndev, 1);

	ipv4 = __in_dev_get_rcu(ib->nic.ndev);
	if (!ipv4)
		return false;
	in_dev_for_each_ifa_rcu(ifa, ipv4)
		if (ifa->ifa_local == address->s6_addr32[3])
			return true;
	return false;
}

/**
 * skiff_ib_by_address() - find the port that a packet is for
 * @net: where it came in
 * @address: its destination, v4-mapped if IPv4
 * @ifindex: the ingress interface
 *
 * Context: under RCU.
 * Return: the port whose NIC has the address, or else that of the ingress interface, or NULL.
 */
struct skiff_ib *skiff_ib_by_address(const struct net *net, const struct in6_addr *address,
				     int ifindex)
{
	struct skiff_ib *ib, *found = table_find_nic(net, ifindex);
	unsigned int bucket;

	if (likely(found && table_has_address(found, address)))
		return found;

	hash_for_each_rcu(table, bucket, ib, node) {
		if (!net_eq(ib->nic.net, net) || !table_has_address(ib, address))
			continue;
		/* VRFs may each have this address. */
		if (skiff_nic_accepts(ib->nic.ndev, address, ifindex))
			return ib;
		found = ib;
	}
	return found;
}

/**
 * skiff_ib_get_next() - walk through the registered devices that a namespace can see
 * @net: the namespace
 * @index: the lowest device index that is wanted
 *
 * Context: process.
 * Return: the port with the lowest such index, or NULL. It stays registered until
 * skiff_ib_put().
 */
struct skiff_ib *skiff_ib_get_next(const struct net *net, u32 index)
{
	struct skiff_ib *ib, *best = NULL;
	unsigned int bucket;

	guard(rcu)();
	hash_for_each_rcu(table, bucket, ib, node) {
		struct ib_device *ibdev = &ib->port->ibdev;

		if (!ib_device_try_get(ibdev))
			continue;
		if (ibdev->index >= index && (!best || ibdev->index < best->port->ibdev.index) &&
		    rdma_dev_access_netns(ibdev, net)) {
			if (best)
				skiff_ib_put(best);
			best = ib;
		} else {
			skiff_ib_put(ib);
		}
	}
	return best;
}

/**
 * skiff_ib_subnet_init() - begin as a port that no subnet manager has seen
 * @subnet: zeroed
 *
 * Context: any.
 */
void skiff_ib_subnet_init(struct skiff_ib_subnet *subnet)
{
	subnet->state = IB_PORT_DOWN;
	subnet->gid_prefix = cpu_to_be64(0xfe80ULL << 48);
	subnet->capabilities = IB_PORT_SYS_IMAGE_GUID_SUP | IB_PORT_CLIENT_REG_SUP;
	subnet->neighbour_mtu = IB_MTU_4096;
}

/**
 * skiff_ib_set_state() - change PortState, and tell ULPs if it is or was Active
 * @ib: the port
 * @state: the new state
 *
 * Context: under the port's lock.
 */
void skiff_ib_set_state(struct skiff_ib *ib, enum ib_port_state state)
{
	enum ib_port_state old = ib->subnet.state;

	lockdep_assert_held(&ib->lock);
	if (state == old)
		return;
	WRITE_ONCE(ib->subnet.state, state);
	if (state == IB_PORT_ACTIVE)
		skiff_ib_event(ib, IB_EVENT_PORT_ACTIVE);
	else if (old == IB_PORT_ACTIVE)
		skiff_ib_event(ib, IB_EVENT_PORT_ERR);
}

static u8 port_phys_state(const struct skiff_ib *ib)
{
	if (ib->subnet.state != IB_PORT_DOWN)
		return IB_PORT_PHYS_STATE_LINK_UP;
	return skiff_ib_cable_is_disabled(&ib->cable) ? IB_PORT_PHYS_STATE_DISABLED :
							IB_PORT_PHYS_STATE_POLLING;
}

/**
 * skiff_ib_get_attr() - describe the port
 * @ib: the port
 * @attr: zeroed
 *
 * The width and the speed are nominal: high enough for the rates that groups ask for.
 *
 * Context: under the port's lock.
 */
void skiff_ib_get_attr(struct skiff_ib *ib, struct ib_port_attr *attr)
{
	const struct skiff_ib_subnet *subnet = &ib->subnet;

	lockdep_assert_held(&ib->lock);
	attr->state = subnet->state;
	attr->phys_state = port_phys_state(ib);
	attr->max_mtu = IB_MTU_4096;
	attr->active_mtu = subnet->neighbour_mtu;
	attr->active_width = IB_WIDTH_4X;
	attr->active_speed = IB_SPEED_QDR;
	attr->max_msg_sz = SKIFF_MAX_MESSAGE;
	attr->max_vl_num = 1;
	attr->gid_tbl_len = 1;
	attr->pkey_tbl_len = SKIFF_MAX_PKEYS;
	attr->port_cap_flags = subnet->capabilities;
	attr->subnet_prefix = be64_to_cpu(subnet->gid_prefix);
	attr->lid = subnet->lid;
	attr->lmc = subnet->lmc;
	attr->sm_lid = subnet->sm_lid;
	attr->sm_sl = subnet->sm_sl;
	attr->subnet_timeout = subnet->subnet_timeout;
	attr->bad_pkey_cntr = skiff_ib_counter(ib, SKIFF_PMA_PKEY_VIOLATIONS, U16_MAX);
	attr->qkey_viol_cntr = skiff_ib_counter(ib, SKIFF_PMA_QKEY_VIOLATIONS, U16_MAX);
}

/**
 * skiff_ib_counter() - read a PMA counter
 * @ib: the port
 * @counter: which
 * @limit: the value at which it stops
 *
 * Context: under the port's lock.
 * Return: the count since it was last cleared.
 */
u64 skiff_ib_counter(struct skiff_ib *ib, enum skiff_pma_counter counter, u64 limit)
{
	/* Two counters are not read at one instant, so their difference can dip. */
	s64 count = skiff_counters_read_pma(ib->port->counters, counter) - ib->cleared[counter];

	lockdep_assert_held(&ib->lock);
	return count < 0 ? 0 : min_t(u64, count, limit);
}

/**
 * skiff_ib_counter_clear() - clear a PMA counter, but not the port's own that it is made of
 * @ib: the port
 * @counter: which
 *
 * Context: under the port's lock.
 */
void skiff_ib_counter_clear(struct skiff_ib *ib, enum skiff_pma_counter counter)
{
	lockdep_assert_held(&ib->lock);
	ib->cleared[counter] = skiff_counters_read_pma(ib->port->counters, counter);
}
