/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What libibumad does not define of management datagrams, as volume 1 of the
 * InfiniBand specification lays them out.
 */
#ifndef SKIFF_SWITCH_MAD_H
#define SKIFF_SWITCH_MAD_H

#include <infiniband/umad_sm.h>
#include <infiniband/umad_types.h>
#include <linux/types.h>
#include <rdma/skiff_ib.h>

#define LID_MULTICAST		0xc000
#define LID_PERMISSIVE		0xffff
#define PKEY_DEFAULT		0xffff
#define PKEY_FULL_MEMBER	0x8000
#define OPCODE_UD_SEND		0x64
#define QPN_MASK		0xffffff
#define PM_ATTR_PORT_COUNTERS	0x0012

enum port_state {
	PORT_NO_CHANGE,
	PORT_DOWN,
	PORT_INIT,
	PORT_ARMED,
	PORT_ACTIVE,
};

enum phys_state {
	PHYS_NO_CHANGE,
	PHYS_SLEEP,
	PHYS_POLLING,
	PHYS_DISABLED,
	PHYS_TRAINING,
	PHYS_LINK_UP,
};

struct node_info {
	__u8 base_version;
	__u8 class_version;
	__u8 node_type;
	__u8 num_ports;
	__be64 system_guid;
	__be64 node_guid;
	__be64 port_guid;
	__be16 partition_cap;
	__be16 device_id;
	__be32 revision;
	__u8 local_port;
	__u8 vendor_id[3];
} __attribute__((__packed__));

#define STATE_CHANGED	0x04

struct switch_info {
	__be16 linear_cap;
	__be16 random_cap;
	__be16 multicast_cap;
	__be16 linear_top;
	__u8 default_ports[3];
	__u8 lifetime_change;		/* 5 bits, then STATE_CHANGED */
};

/* A name of two parts is two fields of four bits, unless it says otherwise. */
struct port_info {
	__be64 mkey;
	__be64 gid_prefix;
	__be16 lid;
	__be16 sm_lid;
	__be32 capabilities;
	__be16 diag_code;
	__be16 mkey_lease;
	__u8 local_port;
	__u8 width_enabled;
	__u8 width_supported;
	__u8 width_active;
	__u8 speeds_state;
	__u8 phys_default;
	__u8 protect_lmc;		/* 2 bits, 3 reserved, 3 */
	__u8 speed_enabled;
	__u8 mtu_smsl;
	__u8 vlcap_init;
	__u8 vl_limits[3];
	__u8 init_mtucap;
	__u8 stall_life;
	__u8 vls_enforcement;
	__be16 mkey_violations;
	__be16 key_violations[2];
	__u8 guid_cap;
	__u8 subnet_timeout;		/* the low 5 bits */
	__u8 response_time;
	__u8 error_thresholds;
};

struct notice {
	__u8 generic_type;
	__u8 producer[3];
	__be16 trap;
	__be16 issuer_lid;
	__be16 toggle_count;
	__be16 lid;
};

struct port_counters {
	__u8 reserved;
	__u8 port;
	__be16 select;
	__be16 symbol_errors;
	__u8 link_recoveries;
	__u8 link_downed;
	__be16 rcv_errors;
	__be16 remote_errors;
	__be16 relay_errors;
	__u8 other_errors[10];
	__be32 xmit_words;
	__be32 rcv_words;
	__be32 xmit_packets;
	__be32 rcv_packets;
};

union smp_data {
	__u8 bytes[UMAD_LEN_SMP_DATA];
	__be64 guid;
	struct node_info node;
	struct switch_info sw;
	struct port_info port;
};

/* A performance management packet has the layout of a device management one. */
union mad {
	struct umad_hdr hdr;
	struct umad_smp smp;
	struct umad_dm_packet pm;
};

_Static_assert(sizeof(union mad) == 256, "a MAD has 256 bytes");

/* A whole datagram that carries a MAD. The structure's tail padding is not sent. */
struct mad_packet {
	struct skiff_ib_packet link;
	__u8 opcode;
	__u8 flags;
	__be16 pkey;
	__be32 dest_qp;
	__be32 psn;
	__be32 qkey;
	__be32 src_qp;
	union mad mad;
	__le32 icrc;
};

#define MAD_PACKET_LEN (offsetof(struct mad_packet, icrc) + sizeof(__le32))

#endif
