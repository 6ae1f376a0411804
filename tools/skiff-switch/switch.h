/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_SWITCH_H
#define SKIFF_SWITCH_H

#include <endian.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "mad.h"
#include "udp.h"

#define MULTICAST_LIDS	4096
#define PKEYS		64
#define NO_PORT		0xff

enum drop {
	DROP_MALFORMED,
	DROP_BAD_VERSION,
	DROP_BAD_ICRC,
	DROP_BAD_MKEY,
	DROP_BAD_PKEY,
	DROP_STRANGER,
	DROP_REFUSED,
	DROP_NO_ROUTE,
	DROP_UNEXPECTED,
	DROP_SEND_FAILED,
	DROP_COUNT
};

/* In the order of PortCounters' select bits, which the values are. */
enum port_counter {
	COUNT_LINK_DOWNED	= 2,
	COUNT_RCV_ERRORS	= 3,
	COUNT_RELAY_ERRORS	= 5,
	COUNT_XMIT_WORDS	= 12,
	COUNT_RCV_WORDS,
	COUNT_XMIT_PACKETS,
	COUNT_RCV_PACKETS,
	COUNT_MAX
};

struct port {
	uint8_t number;
	enum port_state state;		/* PORT_DOWN while nothing is plugged in */
	bool disabled;
	bool retrain;			/* the host has yet to take a new session */
	struct route route;
	__be64 session;			/* the host's */
	struct skiff_ib_endport host;	/* its GUID stays, to keep the port for it */
	int64_t expires;
	struct port_info info;		/* what the subnet manager has set */
	uint64_t counters[COUNT_MAX];
};

/* Times are in milliseconds since the switch started. */
struct ib_switch {
	int socket;
	int64_t now;
	__be64 guid;
	uint64_t secret;
	uint32_t serial;		/* of port 0, as the hosts know it */
	unsigned int port_count;
	struct port ports[SKIFF_IB_MAX_PORTS + 1];

	struct switch_info info;
	bool trap_pending;
	int64_t trap_due;
	uint32_t trap_tid;
	int64_t mkey_expires;		/* or zero, while the lease is not running */
	__be16 pkeys[PKEYS];
	uint8_t linear[LID_MULTICAST];
	__be16 multicast[SKIFF_IB_MAX_PORTS / 16 + 1][MULTICAST_LIDS];

	uint64_t drops[DROP_COUNT];
};

static inline __be16 switch_lid(const struct ib_switch *sw)
{
	return sw->ports[0].info.lid;
}

static inline void switch_send(struct ib_switch *sw, const struct route *route,
			       const void *data, size_t len)
{
	if (!udp_send(sw->socket, route, data, len))
		sw->drops[DROP_SEND_FAILED]++;
}

#endif
