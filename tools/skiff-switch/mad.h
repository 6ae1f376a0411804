/* SPDX-License-Identifier: GPL-2.0 */
/* Management datagrams, as volume 1 of the InfiniBand specification lays them out. */
#ifndef SKIFF_SWITCH_MAD_H
#define SKIFF_SWITCH_MAD_H

#include <linux/types.h>
#include <rdma/skiff_ib.h>

#define LID_MULTICAST		0xc000
#define LID_PERMISSIVE		0xffff
#define PKEY_DEFAULT		0xffff
#define PKEY_FULL_MEMBER	0x8000
#define QKEY_GSI		0x80010000
#define OPCODE_UD_SEND		0x64
#define QPN_MASK		0xffffff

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

enum mad_class {
	CLASS_SM_LID_ROUTED	= 0x01,
	CLASS_PERFORMANCE	= 0x04,
	CLASS_SM_DIRECTED	= 0x81,
};

enum mad_method {
	METHOD_GET		= 0x01,
	METHOD_SET		= 0x02,
	METHOD_TRAP		= 0x05,
	METHOD_TRAP_REPRESS	= 0x07,
	METHOD_GET_RESPONSE	= 0x81,
};

enum mad_status {
	STATUS_OK		= 0x0000,
	STATUS_BAD_VERSION	= 0x0004,
	STATUS_UNSUPPORTED	= 0x000c,
	STATUS_BAD_VALUE	= 0x001c,
	STATUS_RETURNING	= 0x8000,	/* a directed route's D bit */
};

enum mad_attribute {
	ATTR_CLASS_PORT_INFO	= 0x01,
	ATTR_NOTICE		= 0x02,
	ATTR_NODE_DESCRIPTION	= 0x10,
	ATTR_NODE_INFO		= 0x11,
	ATTR_SWITCH_INFO	= 0x12,
	ATTR_GUID_INFO		= 0x14,
	ATTR_PORT_INFO		= 0x15,
	ATTR_PKEY_TABLE		= 0x16,
	ATTR_LINEAR_TABLE	= 0x19,
	ATTR_MULTICAST_TABLE	= 0x1b,
	ATTR_PORT_COUNTERS	= 0x12,		/* of the performance class */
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

struct class_port_info {
	__u8 base_version;
	__u8 class_version;
	__be16 capabilities;
	__be32 response_time;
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

#define MAD_BLOCK	64
#define MAD_MAX_HOPS	64

union mad_data {
	__u8 bytes[MAD_BLOCK];
	__be16 halves[MAD_BLOCK / 2];
	__be64 guid;
	struct node_info node;
	struct switch_info sw;
	struct port_info port;
	struct notice notice;
	struct class_port_info class;
	struct port_counters counters;
};

/* Subnet and performance management both put their data at byte 64. */
struct mad {
	__u8 base_version;
	__u8 class;
	__u8 class_version;
	__u8 method;
	__be16 status;
	__u8 hop;
	__u8 hop_count;
	__be64 tid;
	__be16 attribute;
	__be16 reserved;
	__be32 modifier;
	__be64 mkey;
	__be16 dr_slid;
	__be16 dr_dlid;
	__u8 reserved2[28];
	union mad_data data;
	__u8 initial_path[MAD_MAX_HOPS];
	__u8 return_path[MAD_MAX_HOPS];
};

_Static_assert(sizeof(struct mad) == 256, "a MAD has 256 bytes");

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
	struct mad mad;
	__le32 icrc;
};

#define MAD_PACKET_LEN (offsetof(struct mad_packet, icrc) + sizeof(__le32))

#endif
