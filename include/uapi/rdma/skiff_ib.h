/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * InfiniBand in UDP: what skiff_ib ports and skiff-switch send each other.
 * Documentation/infiniband.rst describes the protocol. Reserved fields are sent
 * as zero and ignored, as are bytes beyond the end of a control message.
 */
#ifndef _UAPI_RDMA_SKIFF_IB_H
#define _UAPI_RDMA_SKIFF_IB_H

#include <linux/types.h>

#define SKIFF_IB_VERSION	1

/* Each is both the source port and the destination port of its owner. */
#define SKIFF_IB_HOST_PORT	14791
#define SKIFF_IB_SWITCH_PORT	14792

#define SKIFF_IB_MAX_PORTS	128	/* of a switch, besides its port 0 */
#define SKIFF_IB_GROUP_BITS	1024

/* How long a neighbour may stay silent, in seconds. Hellos are 1 s apart. */
#define SKIFF_IB_MIN_TIMEOUT		3
#define SKIFF_IB_DEFAULT_TIMEOUT	15
#define SKIFF_IB_MAX_TIMEOUT		3600

enum skiff_ib_type {
	SKIFF_IB_PACKET = 1,
	SKIFF_IB_CELL,
	SKIFF_IB_HELLO,
	SKIFF_IB_BYE,
	SKIFF_IB_MEMBER,
};

/* Every datagram opens with this. */
struct skiff_ib_header {
	__u8 version;
	__u8 type;
	__be16 reserved;
};

#define SKIFF_IB_LRH_VL		0xf0
#define SKIFF_IB_LRH_SL		0xf0
#define SKIFF_IB_LRH_LNH	0x03
#define SKIFF_IB_LNH_BTH	2
#define SKIFF_IB_LNH_GRH	3

/* InfiniBand's local route header. */
struct skiff_ib_lrh {
	__u8 vl_version;
	__u8 sl_lnh;
	__be16 dlid;
	__be16 words;		/* from here to the ICRC, both included */
	__be16 slid;
};

/* An InfiniBand packet. The rest of it follows, up to the ICRC: no VCRC. */
struct skiff_ib_packet {
	struct skiff_ib_header header;
	struct skiff_ib_lrh lrh;
};

/**
 * struct skiff_ib_cell - a slice of a train whose packets exceed the path's MTU
 * @header: type SKIFF_IB_CELL
 * @train: tells the sender's trains apart
 * @slid: the source LID of its packets
 * @train_len: bytes in the train, which is packets laid end to end
 * @packet_len: bytes in each packet but the last, which may be shorter
 * @offset: where in the train the bytes after this header belong
 */
struct skiff_ib_cell {
	struct skiff_ib_header header;
	__be32 train;
	__be16 slid;
	__be16 train_len;
	__be16 packet_len;
	__be16 offset;
};

/**
 * struct skiff_ib_endport - what a port tells the fabric about itself
 * @guid: its port GUID
 * @serial: changes whenever the rest does; zero stands for no port at all
 * @lid: its base LID
 * @lmc: its LID mask control
 * @state: its PortState
 * @groups: bit n % 8 of byte n / 8 asks for each multicast group whose GID has a
 *	    CRC-32 (Ethernet's) of n, modulo SKIFF_IB_GROUP_BITS
 */
struct skiff_ib_endport {
	__be64 guid;
	__be32 serial;
	__be16 lid;
	__u8 lmc;
	__u8 state;
	__u8 groups[SKIFF_IB_GROUP_BITS / 8];
};

/* From a switch: go back to Init, and take a new session. */
#define SKIFF_IB_HELLO_RETRAIN	0x01

/**
 * struct skiff_ib_hello - brings a cable up, and keeps it up
 * @header: type SKIFF_IB_HELLO
 * @flags: SKIFF_IB_HELLO_*
 * @port: the switch port of this cable, or zero while there is none
 * @timeout: from a host: how many seconds of silence take the cable down
 * @session: a random number of the sender's, never zero
 * @echo: the receiver's session, or zero if unknown
 * @neighbour_lid: from a host: the receiver's LID, for a switch that restarted
 * @sm_lid: from a host: the subnet manager's LID, likewise
 * @reserved: zero
 * @self: the sender
 * @serials: from a host: the serial that it knows on each switch port from 1 up
 */
struct skiff_ib_hello {
	struct skiff_ib_header header;
	__u8 flags;
	__u8 port;
	__be16 timeout;
	__be64 session;
	__be64 echo;
	__be16 neighbour_lid;
	__be16 sm_lid;
	__be32 reserved;
	struct skiff_ib_endport self;
	__be32 serials[SKIFF_IB_MAX_PORTS];
};

/* Why a cable is down. The values from UNPLUGGED to DUPLICATE travel in a bye. */
enum skiff_ib_reason {
	SKIFF_IB_REASON_NONE,
	SKIFF_IB_REASON_UNPLUGGED,	/* the neighbour disconnected */
	SKIFF_IB_REASON_DISABLED,	/* the neighbour's port is disabled */
	SKIFF_IB_REASON_FULL,		/* the switch has no free port */
	SKIFF_IB_REASON_DUPLICATE,	/* another port has this GUID */
	SKIFF_IB_REASON_SILENT = 128,
	SKIFF_IB_REASON_NO_CARRIER,
};

/* Takes a cable down, or refuses it. */
struct skiff_ib_bye {
	struct skiff_ib_header header;
	__u8 reason;
	__u8 reserved[3];
	__be64 echo;
};

/* From a switch: who is on one of its other ports. */
struct skiff_ib_member {
	struct skiff_ib_header header;
	__u8 port;
	__u8 reserved[3];
	__be64 echo;
	__u8 address[16];	/* IPv6, or IPv4-mapped */
	struct skiff_ib_endport endport;
};

#endif
