/* SPDX-License-Identifier: GPL-2.0 */
/* Who runs a QP, and how the verbs and the link get it to work. */
#ifndef SKIFF_QP_ENGINE_H
#define SKIFF_QP_ENGINE_H

#include "link/link.h"

struct skiff_qp;

struct skiff_engine {
	/* private: */
	atomic_t owner;			/* the ENGINE_* bits */
	struct sk_buff_head backlog;	/* trains that wait for the owner; has its own lock */
	u32 backlog_bytes;		/* their truesize; changed under that lock */
	struct sk_buff *stalled;	/* one that the owner has begun; comes before those */
	bool dead;			/* no more are accepted; under the backlog's lock */
	struct work_struct work;	/* runs the QP when nobody else can */
	struct work_struct bh_work;	/* runs it soon, from any context */
	struct work_struct fault_work;
};

void skiff_engine_init(struct skiff_qp *qp);
void skiff_engine_kick(struct skiff_qp *qp);
void skiff_engine_doorbell(struct skiff_qp *qp);
void skiff_engine_deliver(struct skiff_qp *qp, struct sk_buff *skb);
void skiff_engine_receive(struct skiff_port *port, struct sk_buff *skb, u32 qpn);
void skiff_engine_receive_whole(struct skiff_port *port, struct skiff_whole *whole);
void skiff_engine_end_batch(void);
void skiff_engine_pause(struct skiff_qp *qp);
void skiff_engine_send_delayed(struct skiff_qp *qp);
void skiff_engine_resume(struct skiff_qp *qp);
void skiff_engine_reset(struct skiff_qp *qp);
void skiff_engine_stop(struct skiff_qp *qp);

/* As skiff_engine_kick(), for a caller that may hold a NIC's locks. */
static inline void skiff_engine_kick_bh(struct skiff_engine *engine)
{
	queue_work(system_bh_wq, &engine->bh_work);
}

#endif /* SKIFF_QP_ENGINE_H */
