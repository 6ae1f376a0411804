// SPDX-License-Identifier: GPL-2.0
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/udp.h>

#include "packet.h"

#define ROCE_PORT	4791
#define SOURCE_PORT	0xf000
#define TRAIN_MAX	16
#define FRAME_MAX	2048
#define BTH_LEN		12
#define ICRC_LEN	4
#define CRC32_POLY	0xedb88320

enum {
	DETH = 1, FETH = 2, RETH = 4, ATOMIC_ETH = 8, AETH = 16, ATOMIC_ACK_ETH = 32, IMM = 64,
	XRCETH = 128,
};

static const uint8_t operation_headers[OPERATION_MASK + 1] = {
	[SEND_LAST_IMM] = IMM, [SEND_ONLY_IMM] = IMM, [SEND_LAST_INV] = IMM, [SEND_ONLY_INV] = IMM,
	[WRITE_FIRST] = RETH, [WRITE_LAST_IMM] = IMM, [WRITE_ONLY] = RETH,
	[WRITE_ONLY_IMM] = RETH | IMM, [READ_REQUEST] = RETH,
	[READ_FIRST] = AETH, [READ_LAST] = AETH, [READ_ONLY] = AETH, [ACKNOWLEDGE] = AETH,
	[ATOMIC_ACKNOWLEDGE] = AETH | ATOMIC_ACK_ETH,
	[COMPARE_SWAP] = ATOMIC_ETH, [FETCH_ADD] = ATOMIC_ETH,
	[FLUSH] = FETH | RETH, [ATOMIC_WRITE] = RETH,
};

static int out_fd, in_fd, train_fd;
static uint32_t crc_table[256];

static unsigned int headers_of(uint8_t opcode)
{
	uint8_t operation = opcode & OPERATION_MASK, transport = opcode & ~OPERATION_MASK;
	bool response = operation >= READ_FIRST && operation <= ATOMIC_ACKNOWLEDGE;

	return operation_headers[operation] | (transport == TRANSPORT_UD ? DETH : 0) |
	       (transport == TRANSPORT_XRC && !response ? XRCETH : 0);
}

struct packet packet_make(uint8_t opcode, uint32_t qpn, uint32_t psn, const uint8_t *payload,
			  size_t len)
{
	size_t pad = -len % 4;

	return (struct packet){
		.opcode = opcode,
		.flags = pad << BTH_PAD_SHIFT,
		.pkey = 0xffff,
		.qpn = qpn,
		.psn = psn & PSN_MASK,
		.syndrome = AETH_NO_CREDITS,
		.qkey = QKEY,
		.payload = payload,
		.len = len + pad,
	};
}

static void put(uint8_t **pos, uint64_t value, int bytes)
{
	while (bytes--)
		*(*pos)++ = value >> 8 * bytes;
}

static uint64_t get(uint8_t **pos, int bytes)
{
	uint64_t value = 0;

	while (bytes--)
		value = value << 8 | *(*pos)++;
	return value;
}

static size_t put_transport(uint8_t *start, const struct packet *packet)
{
	unsigned int headers = headers_of(packet->opcode);
	uint8_t *pos = start;

	put(&pos, packet->opcode, 1);
	put(&pos, packet->flags, 1);
	put(&pos, packet->pkey, 2);
	put(&pos, packet->qpn & PSN_MASK, 4);
	put(&pos, packet->ack_request << 7, 1);
	put(&pos, packet->psn, 3);
	if (headers & XRCETH)
		put(&pos, packet->srqn, 4);
	if (headers & DETH)
		put(&pos, (uint64_t)packet->qkey << 32 | FAKE_QPN, 8);
	if (headers & FETH)
		put(&pos, packet->immediate, 4);
	if (headers & (RETH | ATOMIC_ETH)) {
		put(&pos, packet->va, 8);
		put(&pos, packet->rkey, 4);
	}
	if (headers & RETH)
		put(&pos, packet->dma_len, 4);
	if (headers & AETH)
		put(&pos, (uint32_t)packet->syndrome << 24, 4);
	if (headers & (ATOMIC_ETH | ATOMIC_ACK_ETH))
		put(&pos, packet->swap_add, 8);
	if (headers & ATOMIC_ETH)
		put(&pos, packet->compare, 8);
	if (headers & IMM)
		put(&pos, packet->immediate, 4);
	pos = mempcpy(pos, packet->payload, packet->len);
	return (size_t)(pos - start) > packet->cut ? pos - start - packet->cut : 0;
}

static uint32_t crc_add(uint32_t crc, const uint8_t *data, size_t len)
{
	while (len--)
		crc = crc_table[(crc ^ *data++) & 0xff] ^ crc >> 8;
	return crc;
}

/* Over eight bytes of ones and the packet, with ones in all that a router may change. */
static uint32_t icrc(const uint8_t *frame, size_t ip_size, size_t len)
{
	uint8_t masked[8 + FRAME_MAX], *ip = masked + 8;

	memset(masked, 0xff, 8);
	memcpy(ip, frame, len);
	if (ip_size == sizeof(struct iphdr)) {
		ip[offsetof(struct iphdr, tos)] = 0xff;
		ip[offsetof(struct iphdr, ttl)] = 0xff;
		memset(ip + offsetof(struct iphdr, check), 0xff, 2);
	} else {
		ip[0] |= 0x0f;
		memset(ip + 1, 0xff, 3);
		ip[offsetof(struct ip6_hdr, ip6_hlim)] = 0xff;
	}
	memset(ip + ip_size + offsetof(struct udphdr, check), 0xff, 2);
	ip[ip_size + sizeof(struct udphdr) + 4] = 0xff;
	return ~crc_add(~0U, masked, 8 + len);
}

static void put_ip(void *frame, const union ibv_gid *source, size_t udp_len, uint16_t id)
{
	const union ibv_gid *target = &end_a->gid.gid;
	struct ip6_hdr *ip6 = frame;
	struct iphdr *ip = frame;

	if (end_is_ipv4(end_a)) {
		/* The kernel fills in the checksum. */
		*ip = (struct iphdr){
			.version = 4, .ihl = 5, .tot_len = htons(sizeof(*ip) + udp_len),
			.id = htons(id), .frag_off = htons(IP_DF), .ttl = HOP_LIMIT,
			.protocol = IPPROTO_UDP,
		};
		memcpy(&ip->saddr, source->raw + 12, 4);
		memcpy(&ip->daddr, target->raw + 12, 4);
	} else {
		*ip6 = (struct ip6_hdr){
			.ip6_flow = htonl(6 << 28), .ip6_plen = htons(udp_len),
			.ip6_nxt = IPPROTO_UDP, .ip6_hlim = HOP_LIMIT,
		};
		memcpy(&ip6->ip6_src, source, sizeof(*source));
		memcpy(&ip6->ip6_dst, target, sizeof(*target));
	}
}

static size_t ip_len(void)
{
	return end_is_ipv4(end_a) ? sizeof(struct iphdr) : sizeof(struct ip6_hdr);
}

static size_t put_frame(void *frame, const union ibv_gid *source, const struct packet *packet,
			uint16_t id)
{
	struct udphdr udp = { .source = htons(SOURCE_PORT), .dest = htons(ROCE_PORT) };
	size_t len = sizeof(udp) + put_transport(frame + ip_len() + sizeof(udp), packet);
	uint32_t crc;

	udp.len = htons(len + ICRC_LEN);
	memcpy(frame + ip_len(), &udp, sizeof(udp));
	put_ip(frame, source, len + ICRC_LEN, id);
	len += ip_len();
	crc = htole32(icrc(frame, ip_len(), len));
	memcpy(frame + len, &crc, ICRC_LEN);
	return len + ICRC_LEN;
}

static void send_from(const union ibv_gid *source, const struct packet *packet)
{
	struct sockaddr_storage target = end_address(end_a);
	uint64_t frame[FRAME_MAX / 8];
	/* The kernel would replace an ID of zero. */
	size_t len = put_frame(frame, source, packet, 1);

	check_eq(sendto(out_fd, frame, len, 0, (void *)&target, sizeof(target)), len);
}

/* The kernel chooses the IPv4 ID here, so the ICRC assumes the PSN, as skiff's own do. */
int wire_send_train(const struct packet *packets, int n)
{
	const size_t headers = ip_len() + sizeof(struct udphdr);
	static uint8_t train[TRAIN_MAX * FRAME_MAX];
	uint64_t frame[FRAME_MAX / 8];
	int count = 0, stride = 0;
	size_t total = 0;

	while (count < n && count < TRAIN_MAX && total == count * stride) {
		size_t len = put_frame(frame, &end_b->gid.gid, &packets[count], packets[count].psn);

		len -= headers;
		stride = stride ?: len;
		if (len > stride)
			break;
		memcpy(train + total, (uint8_t *)frame + headers, len);
		total += len;
		count++;
	}
	check_ok(setsockopt(train_fd, SOL_UDP, UDP_SEGMENT, &stride, sizeof(stride)));
	check_eq(send(train_fd, train, total, 0), total);
	return count;
}

static void open_train_socket(void)
{
	struct sockaddr_storage source = end_address(end_b), target = end_address(end_a);
	int dont_fragment = IP_PMTUDISC_DO;

	/* The port lies at the same place in both families. */
	((struct sockaddr_in *)&source)->sin_port = htons(SOURCE_PORT);
	((struct sockaddr_in *)&target)->sin_port = htons(ROCE_PORT);
	train_fd = socket(source.ss_family, SOCK_DGRAM, 0);
	check_ok(setsockopt(train_fd, SOL_IP, IP_MTU_DISCOVER, &dont_fragment, sizeof(int)));
	check_ok(bind(train_fd, (void *)&source, sizeof(source)));
	check_ok(connect(train_fd, (void *)&target, sizeof(target)));
}

void wire_send(const struct packet *packet)
{
	send_from(&end_b->gid.gid, packet);
}

void wire_send_as_stranger(const struct packet *packet)
{
	union ibv_gid stranger = end_b->gid.gid;

	stranger.raw[15]++;
	send_from(&stranger, packet);
}

void wire_open(void)
{
	int family = end_address(end_a).ss_family, room = 16 * MiB;

	for (uint32_t byte = 0; byte < ARRAY_SIZE(crc_table); byte++) {
		uint32_t crc = byte;

		for (int bit = 0; bit < 8; bit++)
			crc = crc >> 1 ^ (crc & 1 ? CRC32_POLY : 0);
		crc_table[byte] = crc;
	}
	end_enter(end_b);
	out_fd = socket(family, SOCK_RAW, IPPROTO_RAW);
	in_fd = socket(family, SOCK_RAW | SOCK_NONBLOCK, IPPROTO_UDP);
	check(out_fd >= 0 && in_fd >= 0);
	check_ok(setsockopt(in_fd, SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof(room)));
	open_train_socket();
}

bool wire_overhear(struct packet *packet)
{
	static uint8_t frame[FRAME_MAX];
	ssize_t len = recv(in_fd, frame, sizeof(frame), MSG_TRUNC);
	/* A raw IPv6 socket leaves the IP header out. */
	uint8_t *pos = frame + sizeof(struct udphdr) + end_is_ipv4(end_a) * sizeof(struct iphdr);
	unsigned int headers;

	if (len < 0) {
		check_eq(errno, EAGAIN);
		return false;
	}
	check(len <= FRAME_MAX && frame + len >= pos + BTH_LEN + ICRC_LEN);
	*packet = (struct packet){};
	packet->opcode = get(&pos, 1);
	packet->flags = get(&pos, 1);
	packet->pkey = get(&pos, 2);
	packet->qpn = get(&pos, 4);
	packet->ack_request = get(&pos, 1) >> 7;
	packet->psn = get(&pos, 3);

	headers = headers_of(packet->opcode);
	pos += (headers & DETH ? 8 : 0) + (headers & FETH ? 4 : 0) + (headers & RETH ? 16 : 0) +
	       (headers & ATOMIC_ETH ? 28 : 0) + (headers & XRCETH ? 4 : 0);
	if (headers & AETH)
		packet->syndrome = get(&pos, 4) >> 24;
	pos += (headers & ATOMIC_ACK_ETH ? 8 : 0) + (headers & IMM ? 4 : 0);
	check(frame + len >= pos + ICRC_LEN);
	packet->payload = pos;
	packet->len = frame + len - ICRC_LEN - pos;
	return true;
}
