/* SPDX-License-Identifier: GPL-2.0 */
/* The module's workqueues, and what else its exit has to wait for. */
#ifndef SKIFF_BASE_WORK_H
#define SKIFF_BASE_WORK_H

#include <linux/workqueue.h>

/* Moves data, so storage may depend on it to free memory. It never sleeps. */
extern struct workqueue_struct *skiff_engine_wq;

/* Keeps cables and TCP connections up, and runs TLS. Storage depends on it too. It may sleep. */
extern struct workqueue_struct *skiff_link_wq;

/* The rest of what may sleep: asynchronous events, removing devices. */
extern struct workqueue_struct *skiff_slow_wq;

struct workqueue_struct *skiff_fault_wq(void);

void skiff_unload_delay(void);
void skiff_unload_allow(void);

int skiff_work_init(void);
void skiff_work_exit(void);

#endif /* SKIFF_BASE_WORK_H */
