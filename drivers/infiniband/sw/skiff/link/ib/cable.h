/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_IB_CABLE_H
#define SKIFF_IB_CABLE_H

#include <linux/workqueue.h>
#include <uapi/rdma/skiff_netlink.h>

#include "link/ib/fabric.h"

/*
 * A port's connection to its neighbour, under the port's lock. It is up while the fabric
 * has a remote port at SKIFF_IB_NEIGHBOUR.
 */
struct skiff_ib_cable {
	/* private: */
	struct delayed_work work;	/* reads the inbox, says hello and notices silence */
	spinlock_t inbox_lock;		/* covers inbox and inbox_len */
	struct list_head inbox;		/* control messages that came from address */
	unsigned int inbox_len;

	struct in6_addr address;	/* the neighbour's, or zero; written under both locks */
	u32 timeout;			/* seconds of silence that take the cable down */
	bool disabled;			/* subnet management keeps it down */
	enum skiff_ib_reason reason;	/* why it is down */
	u8 switch_port;			/* 0 if the neighbour is no switch */
	__be64 session;			/* a new one tells the neighbour that the link was reset */
	__be64 echo;			/* the neighbour's session, while the cable is up */
	u32 serial;			/* of what we last said about ourselves */
	unsigned long hello_due;	/* jiffies */
	unsigned long expires;		/* jiffies, while the cable is up */
};

/* What netlink reports. */
struct skiff_ib_cable_info {
	enum skiff_cable_state state;
	struct in6_addr address;
	u32 timeout;
	enum skiff_ib_reason reason;
	u8 switch_port;
};

int skiff_ib_choose_source(struct skiff_ib *ib, const struct in6_addr *remote,
			   struct in6_addr *local);
void skiff_ib_cable_init(struct skiff_ib *ib);
void skiff_ib_cable_exit(struct skiff_ib *ib);
void skiff_ib_cable_kick(struct skiff_ib *ib);
void skiff_ib_cable_receive(struct skiff_ib *ib, const struct skiff_ib_hop *from,
			    const struct sk_buff *skb, u32 offset, u32 len);

/* These need the port's lock. */
void skiff_ib_cable_query(const struct skiff_ib *ib, struct skiff_ib_cable_info *info);
void skiff_ib_cable_connect(struct skiff_ib *ib, const struct in6_addr *address, u32 timeout);
void skiff_ib_cable_disconnect(struct skiff_ib *ib);
void skiff_ib_cable_announce(struct skiff_ib *ib);
void skiff_ib_cable_retrain(struct skiff_ib *ib);

static inline bool skiff_ib_cable_is_disabled(const struct skiff_ib_cable *cable)
{
	return cable->disabled;
}

/* The next hello's work acts on this, so that the agent's answer gets out first. */
static inline void skiff_ib_cable_set_disabled(struct skiff_ib_cable *cable, bool disabled)
{
	cable->disabled = disabled;
}

#endif /* SKIFF_IB_CABLE_H */
