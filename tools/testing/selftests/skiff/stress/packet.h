/* SPDX-License-Identifier: GPL-2.0 */
/*
 * RoCEv2 packets made by hand. They leave end_b's namespace through a raw
 * socket, with end_b's address, for end_a; what end_a sends back is overheard.
 */
#ifndef STRESS_PACKET_H
#define STRESS_PACKET_H

#include "script.h"

#define PAYLOAD_MAX	1200
/* No device hands this number out during a test, so answers to it go no further. */
#define FAKE_QPN	0xfffe00

/* An opcode is a transport plus an operation. */
enum { TRANSPORT_RC = 0x00, TRANSPORT_UC = 0x20, TRANSPORT_UD = 0x60, TRANSPORT_XRC = 0xa0 };
enum { OPCODE_CNP = 0x81 };

enum operation {
	SEND_FIRST, SEND_MIDDLE, SEND_LAST, SEND_LAST_IMM, SEND_ONLY, SEND_ONLY_IMM,
	WRITE_FIRST, WRITE_MIDDLE, WRITE_LAST, WRITE_LAST_IMM, WRITE_ONLY, WRITE_ONLY_IMM,
	READ_REQUEST, READ_FIRST, READ_MIDDLE, READ_LAST, READ_ONLY, ACKNOWLEDGE,
	ATOMIC_ACKNOWLEDGE, COMPARE_SWAP, FETCH_ADD,
	SEND_LAST_INV = 0x16, SEND_ONLY_INV, FLUSH = 0x1c, ATOMIC_WRITE,
	OPERATION_MASK = 0x1f,
};

#define BTH_PAD_SHIFT	4
#define BTH_PAD_MASK	0x30
#define AETH_NO_CREDITS	0x1f

/* Every field of every header. The opcode decides which of them are sent. */
struct packet {
	uint8_t opcode;
	uint8_t flags;			/* SE, M, PadCnt and TVer */
	uint16_t pkey;
	uint32_t qpn, psn;
	bool ack_request;
	uint64_t va;
	uint32_t rkey, dma_len;
	uint64_t swap_add, compare;
	uint8_t syndrome;
	uint32_t qkey, srqn;
	uint32_t immediate;		/* or the key to invalidate, or a FETH */
	const uint8_t *payload;
	size_t len;			/* with the padding */
	size_t cut;			/* bytes left off the end, before the ICRC */
};

/* With the default P_Key, and with @len bytes of @payload and their padding. */
struct packet packet_make(uint8_t opcode, uint32_t qpn, uint32_t psn, const uint8_t *payload,
			  size_t len);

void wire_open(void);
void wire_send(const struct packet *packet);
/* Sends as many of the first @n as can share one GSO train, and returns that number. */
int wire_send_train(const struct packet *packets, int n);
/* From the address that follows end_b's. */
void wire_send_as_stranger(const struct packet *packet);
/* Takes the next packet that end_a has sent, if any. Its payload lasts until the next call. */
bool wire_overhear(struct packet *packet);

#endif
