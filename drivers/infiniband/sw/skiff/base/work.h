/* SPDX-License-Identifier: GPL-2.0 */
/* The module's workqueues. */
#ifndef SKIFF_BASE_WORK_H
#define SKIFF_BASE_WORK_H

#include <linux/workqueue.h>

/* Moves data, so storage may depend on it to free memory. It never sleeps. */
extern struct workqueue_struct *skiff_engine_wq;

/* For what may sleep: page faults, asynchronous events, removing devices. */
extern struct workqueue_struct *skiff_slow_wq;

int skiff_work_init(void);
void skiff_work_exit(void);

#endif /* SKIFF_BASE_WORK_H */
