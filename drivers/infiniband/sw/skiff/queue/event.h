/* SPDX-License-Identifier: GPL-2.0 */
/* Asynchronous events. A worker delivers them, so never from inside a verb. */
#ifndef SKIFF_QUEUE_EVENT_H
#define SKIFF_QUEUE_EVENT_H

#include <rdma/ib_verbs.h>

/* The events of one object. */
struct skiff_events {
	/* private: */
	struct work_struct work;
	unsigned long pending;	/* a bit for each type that is not yet delivered */
	struct ib_event event;	/* names the device and the object */
	void (*handler)(struct ib_event *event, void *context);	/* may be NULL */
	void *context;
};

void skiff_events_init(struct skiff_events *events, struct ib_event event,
		       void (*handler)(struct ib_event *, void *), void *context);
void skiff_events_raise(struct skiff_events *events, enum ib_event_type type);
void skiff_events_stop(struct skiff_events *events);

#endif /* SKIFF_QUEUE_EVENT_H */
