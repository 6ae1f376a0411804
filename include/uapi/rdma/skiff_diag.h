/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * The names behind the numbers of skiff's reports, rules and limits. Entries are only ever
 * added, and a verb or a limit only at the end of its list.
 */
#ifndef _UAPI_RDMA_SKIFF_DIAG_H
#define _UAPI_RDMA_SKIFF_DIAG_H

#define SKIFF_REASON_VALUES	4

/*
 * Why something has failed: X(number, ID, text). The number is a completion's vendor_err.
 * Each {name} or {name:format} in the text takes the report's next value; a GID takes two.
 */
#define SKIFF_REASONS(X) \
	/* Verbs. */ \
	X(1, FAILED, "the kernel says \"{errno:errno}\"") \
	X(2, NO_MEMORY, "the kernel has no memory for it, or the cgroup is at its limit") \
	X(3, TOO_MANY, "the device would have more than {limit:limit} allows ({most})") \
	X(4, TOO_LARGE, "{asked} is more than {limit:limit} ({most})") \
	X(5, EMPTY_QUEUE, "a queue needs at least one entry") \
	X(6, NEEDS_PROVIDER, "that needs skiff's own provider") \
	X(7, FLAGS, "the flags {flags:x} are not supported") \
	X(8, QP_TYPE, "this port has no QPs of type {type:type}") \
	X(9, QP_OBJECTS, \
	  "a QP of type {type:type} cannot have these CQs, this SRQ or this domain") \
	X(10, TRANSITION, "a QP cannot go from {from:state} to {to:state}") \
	X(11, MASK_MISSING, "{mask:mask} is missing from the mask") \
	X(12, MASK_EXTRA, \
	  "{mask:mask} is not allowed in this transition of a QP of type {type:type}") \
	X(13, MASK_UNSUPPORTED, "{mask:mask} is not supported") \
	X(14, ATTRIBUTE, "{attribute:mask} is {value}, and must be from {least} to {most}") \
	X(15, DRAINING, "attributes cannot change until the send queue has drained") \
	X(16, NO_GRH, "this destination needs a GRH: set is_global, and choose a GID") \
	X(17, GID_FAMILIES, "one GID is an IPv4 address, and the other an IPv6 address") \
	X(18, NO_IPV6, "IPv6 is disabled") \
	X(19, GID_GONE, "the interface of GID {index} has gone") \
	X(20, GID_FOREIGN, "GID {index} belongs to another network namespace") \
	X(21, SL, "the SL is {sl}, and must be from 0 to 15") \
	X(22, NO_MULTICAST, "a skiff_tcp link has no multicast") \
	X(23, NOT_ATTACHED, "the QP is not attached to that group") \
	X(24, RANGE_WRAPS, "{length} bytes would run past the end of the address space") \
	X(25, MEMLOCK, "{length} more bytes cannot be pinned: see \"ulimit -l\" ({most} bytes)") \
	X(26, NOT_MAPPED, \
	  "some of the {length} bytes are not mapped, or do not allow that access") \
	X(27, WINDOW_BOUND, "a window is still bound to region {key:x}") \
	X(28, NO_PAGING, "this kernel has no on-demand paging") \
	X(29, OBJECT_TYPE, "the device has no such objects of type {type}") \
	X(30, NOT_ON_DEMAND, "no on-demand region has the key {key:x}") \
	X(31, ADVICE_DENIED, "region {key:x} is in another PD, or lacks IBV_ACCESS_LOCAL_WRITE") \
	X(32, ADVICE_RANGE, "the {length} bytes are not all within region {key:x}, and mapped") \
	X(33, ADVICE_TOO_LONG, "{length} bytes are more than one call may prefetch ({most})") \
	X(34, RESIZE_TOO_SMALL, \
	  "the queue holds more entries than the {asked} that are asked for") \
	X(35, SRQ_LIMIT, "srq_limit is {limit}, which is more than max_wr ({most})") \
	X(36, POST_STATE, "the QP is in {state:state}") \
	X(37, QUEUE_FULL, "the queue is full") \
	X(38, NO_QUEUE, "the QP has no such queue") \
	X(39, KERNEL_RESIZE, "only a process can resize a CQ") \
	X(40, EMPTY_REGION, "a region needs at least one byte") \
	X(41, TOO_MANY_PAGES, "{pages} pages are more than a fast region may have ({most})") \
	X(42, MAPPING, "it is no fast region, or the page size {size} or the offset is wrong") \
	X(43, STRICT_MTU, "the path MTU is {mtu}, and the port's active MTU is {active}") \
	/* Work requests. */ \
	X(100, FLUSHED, "an earlier error, or ibv_modify_qp(), has stopped the QP") \
	X(101, OPCODE, "a QP of type {type:type} cannot do {opcode:opcode}") \
	X(102, TOO_MANY_SGES, "it has {count} SGEs, and may have {most}") \
	X(103, MESSAGE_TOO_LONG, "{length} bytes are more than a message may have (2 GiB)") \
	X(104, ATOMIC_LENGTH, "an atomic takes 8 bytes, and not {length}") \
	X(105, ADDRESS_HANDLE, "its address handle is missing, destroyed, or in another PD") \
	X(106, INLINE_OPCODE, "only a SEND or a WRITE can have inline data") \
	X(107, INLINE_TOO_LONG, "{length} bytes are more than max_inline_data ({most})") \
	X(108, OPERANDS, "its P_Key index, header or MSS is out of range, or it lacks an SGE") \
	X(109, DATAGRAM_TOO_LONG, "{length} bytes are more than the port's MTU ({mtu})") \
	X(110, REMOTE_INVALID, "the peer found the request invalid: ask \"skiffctl why\" there") \
	X(111, REMOTE_ACCESS, "the peer refused access: ask \"skiffctl why\" there") \
	X(112, REMOTE_OPERATION, "the peer could not carry it out: ask \"skiffctl why\" there") \
	X(113, RNR_RETRIES, \
	  "the peer had no receive posted, and rnr_retry ({retries}) has run out") \
	X(114, WRONG_RESPONSE, "the response is of another kind than the request asks for") \
	X(115, RESPONSE_LENGTH, \
	  "a response has {length} bytes for {due}: is the peer's path MTU not {mtu}?") \
	X(116, NEVER_ANSWERED, \
	  "QP {peer_qp} has never answered: check its address, number, PSN and state") \
	X(117, STOPPED_ANSWERING, \
	  "QP {peer_qp} has stopped answering, and retry_cnt ({retries}) has run out") \
	X(118, NO_ROUTE, "there is no route to the peer") \
	X(119, ROUTE_MTU, \
	  "the path MTU is {mtu}, and the route takes only {room} bytes with headers") \
	X(120, NIC_STALLED, "the NIC, or the TCP connection, has stopped taking packets") \
	X(121, PORT_DOWN, "the port is down") \
	X(122, CQ_OVERRUN, "its CQ of {entries} entries is full, or has been") \
	/* Keys. */ \
	X(200, NO_KEY, "no region or window has the key {key:x}") \
	X(201, KEY_INVALID, "key {key:x} is invalidated, or not yet bound or registered") \
	X(202, WRONG_PD, "key {key:x} is of another PD than the QP's") \
	X(203, WINDOW_AS_LKEY, "key {key:x} is a window's, and a window has no lkey") \
	X(204, KEY_ACCESS, "key {key:x} does not allow {access:access}") \
	X(205, WINDOW_QP, "window {key:x} is bound to another QP") \
	X(206, PAST_END, \
	  "bytes {first}-{last} run past the end of region {key:x} ({length} bytes)") \
	X(207, BEFORE_START, "it begins {distance} bytes before region {key:x}") \
	X(208, FAR_OUTSIDE, "its address is far outside region {key:x} ({length} bytes)") \
	X(209, SGES_TOO_SHORT, "the SGEs end before the data does") \
	X(210, NO_PAGE, "region {key:x} has no memory there that allows this access") \
	X(211, MEMORY_ALIGNMENT, "the memory behind the address is not aligned to 8 bytes") \
	X(212, BIND_FLAGS, "a window of this type cannot be bound with the flags {flags:x}") \
	X(213, BIND_TWICE, "window {key:x} is of type 2, and has to be invalidated first") \
	X(214, BIND_EMPTY, "a window of type 2 cannot be bound to no bytes") \
	X(215, NOT_WRITABLE, \
	  "remote writes and atomics need IBV_ACCESS_LOCAL_WRITE on region {key:x}") \
	X(216, NOT_INVALIDATABLE, \
	  "key {key:x} is of neither a type 2 window nor a fast region of this PD") \
	X(217, REGISTERED_TWICE, \
	  "region {key:x} is still valid, and has to be invalidated first") \
	X(218, REGISTRATION_LENGTH, "{length} bytes are more than have been mapped ({mapped})") \
	/* Requests and responses that arrive. */ \
	X(300, NO_RECEIVE, "no receive is posted") \
	X(301, RECEIVE_TOO_SHORT, \
	  "it has {length} bytes or more, and the receive has room for {room}") \
	X(302, NO_ROOM_FOR_GRH, \
	  "the receive has {room} bytes, and needs 40 for the GRH before these {length}") \
	X(303, RECEIVE_SGES, "the receive has more SGEs than its queue allows") \
	X(304, QP_ACCESS, "the QP's qp_access_flags lack {access:access}") \
	X(305, WRITE_LENGTH, "its packets do not add up to the {length} bytes that it announced") \
	X(306, ATOMIC_ALIGNMENT, "its address is {offset} past a multiple of 8") \
	X(307, NO_RESOURCES, "the QP's max_dest_rd_atomic is 0") \
	X(308, FLUSH_TYPE, \
	  "the placement type {type:x} or the selectivity level {level} is unknown") \
	X(309, NOT_PERSISTENT, "no region is persistent") \
	X(310, OPCODE_SEQUENCE, "it begins a message within another, or continues none") \
	X(311, PATH_MTU, "a packet has {length} bytes, and this end's path MTU is {mtu}") \
	X(312, XRC_SRQ, "the QP's domain has no SRQ {srq}, or the message began in another") \
	X(313, FIRST_PSN, "its PSN is {psn}, and the QP still waits for its rq_psn, {expected}") \
	X(314, UNSENT_PSN, "it is for PSN {psn}, and the QP began with its sq_psn, {first}") \
	X(315, INCOMPLETE, "an earlier packet of its message is missing") \
	X(316, NOT_RECEIVING, "the QP is in {state:state}, and receives only from RTR on") \
	X(317, NO_QP, "the device has no such QP, or no QP is attached to the group") \
	X(318, WRONG_TRANSPORT, "it is not for a QP of type {type:type}") \
	X(319, PKEY, "its P_Key {pkey:x} does not match the QP's, at index {index}") \
	X(320, QKEY, "its Q_Key is {qkey:x}, and the QP's is {expected:x}") \
	X(321, WRONG_PEER, "the QP is connected to {peer:gid}") \
	X(322, WRONG_LID, "the QP is connected to LID {lid}") \
	X(323, WRONG_FAMILY, \
	  "the QP is connected to {peer:gid}, which is of the other IP version") \
	X(324, WRONG_GID, \
	  "it came to another GID or interface than the QP's, which is at index {index}") \
	X(325, WRONG_NAMESPACE, "it came to another network namespace than the QP's") \
	X(326, MAD, "it is no management datagram of a known size and version") \
	X(327, RESERVED_NAK, "the syndrome {syndrome:x} is reserved") \
	/* Packets that the link drops. */ \
	X(400, MALFORMED, "its headers or lengths are malformed") \
	X(401, ICRC, "its ICRC is wrong") \
	X(402, OVERFLOW, "there was no room or memory to hold it") \
	X(403, WRONG_INTERFACE, "it came through an interface that is not the link's") \
	X(404, TX_NO_MEMORY, "there was no memory to send it") \
	X(405, TX_TOO_BIG, "it is larger than the route's MTU") \
	X(406, TX_DROPPED, "the NIC's queue, a firewall or a TCP connection has refused it") \
	X(407, UNKNOWN_LID, "no port has its destination LID") \
	X(408, OTHER_LID, "it is for another LID or GID than the port's") \
	X(409, BROKEN_TRAIN, "one of its cells was lost, or came late") \
	X(410, VERSION, "it is of another version of the protocol") \
	X(411, STRANGER, "its sender is neither the port's neighbour nor a member of its fabric") \
	X(412, MKEY, "its M_Key is wrong") \
	/* Strict mode. */ \
	X(500, UNSIGNALLED, \
	  "{depth} requests in a row are unsignalled, so the send queue stays full") \
	X(501, UNPOLLED, "the send queue of {depth} is full, as no completion has been polled") \
	X(502, BUFFER_CHANGED, "its buffer has changed before its completion") \
	X(503, NO_FENCE, \
	  "it sends what the earlier request {wr_id} fetches, and lacks IBV_SEND_FENCE") \
	X(504, NO_INITIATOR_DEPTH, "the QP's max_rd_atomic is 0") \
	X(505, READ_DEPTH, "more are outstanding than the QP's max_dest_rd_atomic ({most})") \
	/* Fault injection. */ \
	X(600, INJECTED, "rule {rule} of \"skiffctl inject\" says so") \
	X(601, DEVICE_FAILED, "\"skiffctl inject\" has made the device fail") \
	X(602, QUEUE_FAILED, "its CQ or its SRQ has failed")

/* Rules can make those before DETACH_MCAST fail. */
#define SKIFF_VERBS(X) \
	X(OPEN_DEVICE, open_device) \
	X(ALLOC_PD, alloc_pd) \
	X(REG_MR, reg_mr) \
	X(REREG_MR, rereg_mr) \
	X(ADVISE_MR, advise_mr) \
	X(ALLOC_MR, alloc_mr) \
	X(ALLOC_MW, alloc_mw) \
	X(CREATE_CQ, create_cq) \
	X(RESIZE_CQ, resize_cq) \
	X(CREATE_SRQ, create_srq) \
	X(MODIFY_SRQ, modify_srq) \
	X(OPEN_XRCD, open_xrcd) \
	X(CREATE_AH, create_ah) \
	X(CREATE_QP, create_qp) \
	X(MODIFY_QP, modify_qp) \
	X(ATTACH_MCAST, attach_mcast) \
	X(DETACH_MCAST, detach_mcast) \
	X(DEREG_MR, dereg_mr) \
	X(MAP_MR_SG, map_mr_sg) \
	X(POST_SEND, post_send) \
	X(POST_RECV, post_recv) \
	X(POST_SRQ_RECV, post_srq_recv)

/* What an administrator can lower. Each is a file in the device's sysfs directory. */
#define SKIFF_LIMITS(X) \
	X(QP, max_qp) \
	X(QP_WR, max_qp_wr) \
	X(SGE, max_sge) \
	X(SGE_RD, max_sge_rd) \
	X(INLINE_DATA, max_inline_data) \
	X(CQ, max_cq) \
	X(CQE, max_cqe) \
	X(MR, max_mr) \
	X(MR_SIZE, max_mr_size) \
	X(PD, max_pd) \
	X(MW, max_mw) \
	X(AH, max_ah) \
	X(SRQ, max_srq) \
	X(SRQ_WR, max_srq_wr) \
	X(SRQ_SGE, max_srq_sge) \
	X(QP_RD_ATOM, max_qp_rd_atom) \
	X(QP_INIT_RD_ATOM, max_qp_init_rd_atom) \
	X(RES_RD_ATOM, max_res_rd_atom) \
	X(MCAST_GRP, max_mcast_grp) \
	X(MCAST_QP_ATTACH, max_mcast_qp_attach) \
	X(TOTAL_MCAST_QP_ATTACH, max_total_mcast_qp_attach)

#define SKIFF_REASON_ID(number, id, text)	SKIFF_WHY_##id = number,
#define SKIFF_VERB_ID(id, name)			SKIFF_VERB_##id,
#define SKIFF_LIMIT_ID(id, name)		SKIFF_LIMIT_##id,

enum skiff_reason {
	SKIFF_REASONS(SKIFF_REASON_ID)
};

enum skiff_verb_id {
	SKIFF_VERBS(SKIFF_VERB_ID)
	SKIFF_VERB_COUNT
};

enum skiff_limit {
	SKIFF_LIMITS(SKIFF_LIMIT_ID)
	SKIFF_LIMIT_COUNT
};

#define SKIFF_FALLIBLE_VERBS	SKIFF_VERB_DETACH_MCAST

#endif
