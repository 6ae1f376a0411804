// SPDX-License-Identifier: GPL-2.0
#include "base/work.h"
#include "obj/event.h"

static void deliver(struct work_struct *work)
{
	struct skiff_events *events = container_of(work, struct skiff_events, work);
	unsigned long type, pending = xchg(&events->pending, 0);

	for_each_set_bit(type, &pending, BITS_PER_LONG) {
		struct ib_event event = events->event;

		event.event = type;
		events->handler(&event, events->context);
	}
}

void skiff_events_init(struct skiff_events *events, struct ib_event event,
		       void (*handler)(struct ib_event *, void *), void *context)
{
	INIT_WORK(&events->work, deliver);
	events->event = event;
	events->handler = handler;
	events->context = context;
}

void skiff_events_raise(struct skiff_events *events, enum ib_event_type type)
{
	if (!events->handler)
		return;

	set_bit(type, &events->pending);
	queue_work(skiff_slow_wq, &events->work);
}

/* No handler runs once this returns. */
void skiff_events_stop(struct skiff_events *events)
{
	disable_work_sync(&events->work);
}
