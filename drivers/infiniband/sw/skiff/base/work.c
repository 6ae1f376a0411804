// SPDX-License-Identifier: GPL-2.0
#include "base/work.h"

struct workqueue_struct *skiff_engine_wq;
struct workqueue_struct *skiff_slow_wq;

int __init skiff_work_init(void)
{
	skiff_engine_wq = alloc_workqueue("skiff", WQ_MEM_RECLAIM | WQ_UNBOUND | WQ_HIGHPRI, 0);
	if (!skiff_engine_wq)
		return -ENOMEM;

	skiff_slow_wq = alloc_workqueue("skiff_slow", WQ_UNBOUND, 0);
	if (!skiff_slow_wq) {
		destroy_workqueue(skiff_engine_wq);
		return -ENOMEM;
	}
	return 0;
}

void skiff_work_exit(void)
{
	destroy_workqueue(skiff_slow_wq);
	destroy_workqueue(skiff_engine_wq);
}
