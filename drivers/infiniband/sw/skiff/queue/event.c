// SPDX-License-Identifier: GPL-2.0
#include "base/work.h"
#include "queue/event.h"

static void events_deliver(struct work_struct *work)
{
	struct skiff_events *events = container_of(work, struct skiff_events, work);
	unsigned long type, pending = xchg(&events->pending, 0);

	for_each_set_bit(type, &pending, BITS_PER_LONG) {
		struct ib_event event = events->event;

		event.event = type;
		events->handler(&event, events->context);
	}
}

/**
 * skiff_events_init() - set up an object's asynchronous events
 * @events: zeroed
 * @event: names the device and the object
 * @handler: the ULP's, or NULL
 * @context: its argument
 *
 * Context: any.
 */
void skiff_events_init(struct skiff_events *events, struct ib_event event,
		       void (*handler)(struct ib_event *, void *), void *context)
{
	INIT_WORK(&events->work, events_deliver);
	events->event = event;
	events->handler = handler;
	events->context = context;
}

/**
 * skiff_events_raise() - have a worker tell the ULP
 * @events: the object's
 * @type: what happened
 *
 * Context: any.
 */
void skiff_events_raise(struct skiff_events *events, enum ib_event_type type)
{
	if (!events->handler)
		return;

	set_bit(type, &events->pending);
	queue_work(skiff_slow_wq, &events->work);
}

/**
 * skiff_events_stop() - no handler runs once this returns
 * @events: the object's
 *
 * Context: process.
 */
void skiff_events_stop(struct skiff_events *events)
{
	disable_work_sync(&events->work);
}
