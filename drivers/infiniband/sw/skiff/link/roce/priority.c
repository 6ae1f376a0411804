// SPDX-License-Identifier: GPL-2.0
/*
 * The SL as an Ethernet priority.
 *
 * An adapter puts the SL's low three bits in the VLAN tag, and picks its transmit queue
 * by them. The stack does both by skb->priority, but a VLAN interface takes the tag's
 * priority only from its egress map, which is empty by default.
 *
 * rdma_cm derives the SL from the TOS through that same map, so its packets need no help.
 * Where the map would give another priority than the SL, the skb gets a priority that says
 * so, and a netfilter hook on the NIC corrects the tag. That hook costs every packet of
 * the NIC something, so it is registered only for the first address that needs it.
 */
#include <linux/if_vlan.h>
#include <net/route.h>

#include "link/roce/priority.h"

#define PCP_MASK	7
/* Plus the PCP. No qdisc has such a class, and those that go by the low four bits see the PCP. */
#define RETAG		(-16)

#ifdef CONFIG_NETFILTER_EGRESS
static unsigned int priority_hook(void *priv, struct sk_buff *skb,
				  const struct nf_hook_state *state)
{
	if ((skb->priority & ~PCP_MASK) == (u32)RETAG && skb_vlan_tag_present(skb)) {
		skb->priority &= PCP_MASK;
		skb->vlan_tci &= ~VLAN_PRIO_MASK;
		skb->vlan_tci |= skb->priority << VLAN_PRIO_SHIFT;
	}
	return NF_ACCEPT;
}

static int priority_register(struct skiff_priority *priority)
{
	priority->hook = (struct nf_hook_ops) {
		.hook = priority_hook,
		.dev = priority->nic->ndev,
		.pf = NFPROTO_NETDEV,
		.hooknum = NF_NETDEV_EGRESS,
		.priority = INT_MIN,
	};
	return nf_register_net_hook(priority->nic->net, &priority->hook);
}

static void priority_unregister(struct skiff_priority *priority)
{
	nf_unregister_net_hook(priority->nic->net, &priority->hook);
}
#else
static int priority_register(struct skiff_priority *priority) { return 0; }
static void priority_unregister(struct skiff_priority *priority) { }
#endif

/* The VLAN interface that tags an interface's packets, as the core finds it; or NULL. */
static struct net_device *priority_vlan(struct net_device *ndev)
{
	struct list_head *iter = &ndev->adj_list.lower;

	if (!is_vlan_dev(ndev))
		ndev = netdev_next_lower_dev_rcu(ndev, &iter);
	return ndev && is_vlan_dev(ndev) ? ndev : NULL;
}

static u8 priority_mapped(struct net_device *vlan, u32 skb_priority)
{
	return vlan_dev_get_egress_qos_mask(vlan, skb_priority) >> VLAN_PRIO_SHIFT;
}

/**
 * skiff_priority_choose() - the skb->priority for an address vector
 * @ndev: the interface of the source GID
 * @sl: the SL. With 0, the traffic class decides, as the TOS does for a socket.
 * @traffic_class: the traffic class
 *
 * Context: under RCU.
 * Return: the priority, to be sign-extended.
 */
s8 skiff_priority_choose(struct net_device *ndev, u8 sl, u8 traffic_class)
{
	u8 pcp = sl & PCP_MASK, by_tos = rt_tos2priority(traffic_class);
	struct net_device *vlan = priority_vlan(ndev);

	if (!pcp)
		return by_tos;
	/* On a NIC with traffic classes, rdma_cm's SL is the class that the TOS leads to. */
	if (!vlan)
		return netdev_get_num_tc(ndev) && netdev_get_prio_tc_map(ndev, by_tos) == pcp ?
		       by_tos : pcp;
	if (priority_mapped(vlan, by_tos) == pcp)
		return by_tos;
	if (priority_mapped(vlan, pcp) == pcp)
		return pcp;
	return RETAG + pcp;
}

/**
 * skiff_priority_prepare() - put the hook on the NIC, if packets of this priority need it
 * @priority: the port's
 * @chosen: from skiff_priority_choose()
 *
 * Context: process. RTNL may be held.
 * Return: 0, or a negative errno.
 */
int skiff_priority_prepare(struct skiff_priority *priority, s8 chosen)
{
	int err;

	if ((chosen & ~PCP_MASK) != RETAG)
		return 0;

	guard(mutex)(&priority->lock);
	if (priority->hooked || priority->stopped)
		return 0;

	err = priority_register(priority);
	priority->hooked = !err;
	return err;
}

/**
 * skiff_priority_init() - set up a port's hook, which is not registered yet
 * @priority: zeroed
 * @nic: the port's, which need not be attached yet
 *
 * Context: any.
 */
void skiff_priority_init(struct skiff_priority *priority, struct skiff_nic *nic)
{
	priority->nic = nic;
	mutex_init(&priority->lock);
}

/**
 * skiff_priority_stop() - take the hook off the NIC for good
 * @priority: of a port that is closing, or whose NIC is about to leave its namespace
 *
 * Context: process. RTNL may be held.
 */
void skiff_priority_stop(struct skiff_priority *priority)
{
	guard(mutex)(&priority->lock);
	if (priority->hooked)
		priority_unregister(priority);
	priority->hooked = false;
	priority->stopped = true;
}
