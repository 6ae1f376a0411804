/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_IB_CABLE_H
#define SKIFF_IB_CABLE_H

#include <linux/workqueue.h>
#include <uapi/rdma/skiff_netlink.h>

#include "link/ib/fabric.h"

/**
 * struct skiff_ib_cable - a port's connection to its neighbour
 * @work: reads the inbox, says hello and notices silence
 * @inbox_lock: covers @inbox and @inbox_len
 * @inbox: control messages that came from @address
 * @inbox_len: how many
 * @address: the neighbour's; zero when disconnected. Written under both locks.
 * @timeout: seconds of silence that take the cable down
 * @disabled: subnet management keeps the cable down
 * @reason: why it is down
 * @switch_port: which one it is plugged into; zero if none
 * @session: ours. A new one tells the neighbour that the link was reset.
 * @echo: the neighbour's session, while the cable is up
 * @serial: of what we last said about ourselves
 * @hello_due: jiffies
 * @expires: jiffies, while the cable is up
 *
 * The cable is up while the fabric has someone in the neighbour's seat.
 */
struct skiff_ib_cable {
	struct delayed_work work;
	spinlock_t inbox_lock; /* see above */
	struct list_head inbox;
	unsigned int inbox_len;

	struct in6_addr address;
	u32 timeout;
	bool disabled;
	enum skiff_ib_reason reason;
	u8 switch_port;
	__be64 session;
	__be64 echo;
	u32 serial;
	unsigned long hello_due;
	unsigned long expires;
};

void skiff_ib_cable_init(struct skiff_ib *ib);
void skiff_ib_cable_exit(struct skiff_ib *ib);
void skiff_ib_cable_kick(struct skiff_ib *ib);
void skiff_ib_cable_receive(struct skiff_ib *ib, const struct skiff_ib_hop *from,
			    const struct sk_buff *skb, u32 offset, u32 len);

/* These need the port's lock. */
enum skiff_cable_state skiff_ib_cable_state(const struct skiff_ib *ib);
void skiff_ib_cable_connect(struct skiff_ib *ib, const struct in6_addr *address, u32 timeout);
void skiff_ib_cable_disconnect(struct skiff_ib *ib);
void skiff_ib_cable_announce(struct skiff_ib *ib);
void skiff_ib_cable_retrain(struct skiff_ib *ib);

#endif /* SKIFF_IB_CABLE_H */
