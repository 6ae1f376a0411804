// SPDX-License-Identifier: GPL-2.0
/*
 * probe_rdma()'s question, with or without a UDP checksum, whatever the link's setting.
 *
 * Only root can change that, and not for one QP. So the packets come from a UDP socket.
 * The answers go to the link's QP 1, where they match no request, but are counted.
 */
#include <endian.h>
#include <errno.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>
#include <rdma/rdma_cma.h>
#include <unistd.h>

#include "doctor.h"

/* So many that other connections are unlikely to bring QP 1 just this number of packets. */
#define QUESTIONS	7
#define POLL_MS		100

#define UD_SEND_ONLY	0x64
#define QP1_QKEY	0x80010000
#define CM_CLASS	7
#define CM_VERSION	2
#define METHOD_SEND	3
#define SIDR_REQ	0x17

/* The BTH, the DETH, a MAD that holds a SIDR_REQ, and the ICRC. */
struct question {
	uint8_t opcode, flags;
	uint16_t pkey;
	uint32_t dest_qp, psn;
	uint32_t qkey, source_qp;
	uint8_t base_version, class, class_version, method;
	uint16_t status, class_specific;
	uint64_t transaction;
	uint16_t attribute, reserved;
	uint32_t modifier;
	uint32_t request;
	uint16_t request_pkey, request_reserved;
	uint64_t service;
	uint8_t private_data[216];
	uint32_t icrc;
} __attribute__((__packed__));

static uint32_t crc32(uint32_t crc, const void *data, size_t len)
{
	for (const uint8_t *byte = data; len--; byte++) {
		crc ^= *byte;
		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? 0xedb88320 : 0);
	}
	return crc;
}

/* The fields that a router may change count as ones. With DF and no connect(), the ID is 0. */
static uint32_t question_icrc(struct question question, const union socket_address *from,
			      const union socket_address *to)
{
	struct udphdr udp = {
		.source = from->ipv4.sin_port,
		.dest = to->ipv4.sin_port,
		.len = htons(sizeof(udp) + sizeof(question)),
		.check = 0xffff,
	};
	struct iphdr ipv4 = {
		.version = 4, .ihl = 5, .tos = 0xff, .ttl = 0xff, .check = 0xffff,
		.tot_len = htons(sizeof(ipv4) + ntohs(udp.len)),
		.frag_off = htons(IP_DF),
		.protocol = IPPROTO_UDP,
		.saddr = from->ipv4.sin_addr.s_addr,
		.daddr = to->ipv4.sin_addr.s_addr,
	};
	struct ip6_hdr ipv6 = {
		.ip6_flow = htonl(0x6fffffff), .ip6_hlim = 0xff,
		.ip6_plen = udp.len,
		.ip6_nxt = IPPROTO_UDP,
		.ip6_src = from->ipv6.sin6_addr,
		.ip6_dst = to->ipv6.sin6_addr,
	};
	uint64_t lrh = UINT64_MAX;
	uint32_t crc = crc32(UINT32_MAX, &lrh, sizeof(lrh));

	crc = to->any.sa_family == AF_INET ? crc32(crc, &ipv4, sizeof(ipv4)) :
					     crc32(crc, &ipv6, sizeof(ipv6));
	crc = crc32(crc, &udp, sizeof(udp));
	question.dest_qp |= htonl(0xff000000);
	return htole32(~crc32(crc, &question, offsetof(struct question, icrc)));
}

static bool send_questions(const struct peer *peer, bool checksum)
{
	union socket_address from = {}, to = peer->address;
	bool ipv4 = to.any.sa_family == AF_INET, sent;
	int fd = probe_socket(peer), omit = !checksum;
	socklen_t len = sizeof(from);
	struct question question = {
		.opcode = UD_SEND_ONLY, .pkey = 0xffff, .dest_qp = htonl(1),
		.qkey = htonl(QP1_QKEY), .source_qp = htonl(1),
		.base_version = 1, .class = CM_CLASS, .class_version = CM_VERSION,
		.method = METHOD_SEND, .attribute = htons(SIDR_REQ),
		.request_pkey = 0xffff,
		.service = htobe64((uint64_t)RDMA_PS_UDP << 16 | DISCARD_PORT),
	};

	if (fd < 0)
		return false;
	to.ipv4.sin_port = htons(ROCE_PORT);
	sent = !getsockname(fd, &from.any, &len) &&
	       !setsockopt(fd, ipv4 ? SOL_SOCKET : IPPROTO_UDP,
			   ipv4 ? SO_NO_CHECK : UDP_NO_CHECK6_TX, &omit, sizeof(omit));
	for (uint32_t i = 0; i < QUESTIONS && sent; i++) {
		question.request = htonl((uint32_t)getpid() * QUESTIONS + i);
		question.transaction = question.request;
		question.icrc = question_icrc(question, &from, &to);
		/* A virtual NIC owns up to its drops, which a wire would not. */
		sent = sendto(fd, &question, sizeof(question), 0, &to.any, sizeof(to)) >= 0 ||
		       errno == ENOBUFS;
	}
	close(fd);
	return sent;
}

/* What QP 1 has received, or -1. The kernel shows that QP only in the initial PID namespace. */
static int64_t answers_so_far(const char *name)
{
	struct devices devices = devices_read(name);
	const struct qp *qp;
	int64_t packets;

	device_read_qps(devices.all);
	qp = qp_find(devices.all, 1);
	packets = qp ? (int64_t)figure(&qp->figures, "rx_packets") : -1;
	devices_free(&devices);
	return packets;
}

/*
 * Zero if the peer answers each question, and ETIMEDOUT if it answers none. EBUSY if
 * losses or other traffic leave that open, and ENODEV if we cannot ask or count.
 * The peer's source must have been set, to a GID of the device.
 */
int probe_checksum(const struct peer *peer, const char *device, bool checksum)
{
	uint64_t end = now_ms() + 1000 * peer->patience;
	int64_t before = answers_so_far(device), answers = 0, earlier;

	if (before < 0 || !send_questions(peer, checksum))
		return ENODEV;
	do {
		usleep(1000 * POLL_MS);
		earlier = answers;
		answers = answers_so_far(device) - before;
	} while (earlier < QUESTIONS && now_ms() < end);

	if (!answers)
		return ETIMEDOUT;
	return answers == QUESTIONS ? 0 : EBUSY;
}
