/* SPDX-License-Identifier: GPL-2.0 */
/* Asynchronous events. A worker delivers them, so never from inside a verb. */
#ifndef SKIFF_OBJ_EVENT_H
#define SKIFF_OBJ_EVENT_H

#include <rdma/ib_verbs.h>

/**
 * struct skiff_events - the events of one object
 * @work: delivers them
 * @pending: a bit for each type that is not yet delivered
 * @event: names the device and the object
 * @handler: the consumer's; may be NULL
 * @context: its argument
 */
struct skiff_events {
	struct work_struct work;
	unsigned long pending;
	struct ib_event event;
	void (*handler)(struct ib_event *event, void *context);
	void *context;
};

void skiff_events_init(struct skiff_events *events, struct ib_event event,
		       void (*handler)(struct ib_event *, void *), void *context);
void skiff_events_raise(struct skiff_events *events, enum ib_event_type type);
void skiff_events_stop(struct skiff_events *events);

#endif /* SKIFF_OBJ_EVENT_H */
