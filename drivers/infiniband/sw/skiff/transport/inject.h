/* SPDX-License-Identifier: GPL-2.0 */
/* Injecting faults into one QP. All of it is for the QP's owner. */
#ifndef SKIFF_TRANSPORT_INJECT_H
#define SKIFF_TRANSPORT_INJECT_H

#include "diag/rules.h"
#include "wire/segment.h"

struct skiff_payload;
struct skiff_qp;
struct skiff_send_wqe;
struct skiff_turn;

/* The actions that need each packet to pass through skiff_inject_output(). */
#define SKIFF_OUTPUT_ACTIONS	(SKIFF_PACKET_ACTIONS | SKIFF_ACTS(PORT_DOWN))
/* Those that skiff_inject_request() may take. */
#define SKIFF_REQUEST_ACTIONS	(SKIFF_ACTS(COMPLETE) | SKIFF_QP_ACTIONS | SKIFF_DEVICE_ACTIONS)

/* The verdict on a packet that has had to wait, and must not count as a second occasion. */
struct skiff_memo {
	/* private: */
	struct skiff_verdict verdict;
	u32 psn;
	u8 opcode;
	bool valid;
};

struct skiff_inject {
	/* private: */
	struct list_head delayed;	/* copies of packets, by the time when they are due */
	struct skiff_memo sending;
	struct skiff_memo receiving;
	u32 seen_rule;			/* the ID of the latest that the QP has looked at */
};

static inline void skiff_inject_init_qp(struct skiff_inject *inject, u32 last_rule)
{
	INIT_LIST_HEAD(&inject->delayed);
	inject->seen_rule = last_rule;
}

/* The request that skiff_inject_nak() was asked about will not be offered again. */
static inline void skiff_inject_received(struct skiff_inject *inject)
{
	inject->receiving.valid = false;
}

void skiff_inject_reset(struct skiff_qp *qp);
void skiff_inject_turn(struct skiff_turn *turn);
bool skiff_inject_end_delays(struct skiff_qp *qp);
void skiff_inject_send_delayed(struct skiff_turn *turn);
bool skiff_inject_request(struct skiff_turn *turn, struct skiff_send_wqe *wqe);
struct skiff_verdict skiff_inject_nak(struct skiff_qp *qp, const struct skiff_header *header);
int skiff_inject_output(struct skiff_turn *turn, struct skiff_segment *seg,
			const struct skiff_payload *payload, bool limited);
void skiff_inject_control(struct skiff_turn *turn, struct skiff_segment *seg);

#endif /* SKIFF_TRANSPORT_INJECT_H */
