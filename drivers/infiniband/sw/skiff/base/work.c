// SPDX-License-Identifier: GPL-2.0
#include "base/work.h"

struct workqueue_struct *skiff_engine_wq;
struct workqueue_struct *skiff_fault_wq;
struct workqueue_struct *skiff_slow_wq;

int __init skiff_work_init(void)
{
	skiff_engine_wq = alloc_workqueue("skiff", WQ_MEM_RECLAIM | WQ_UNBOUND | WQ_HIGHPRI, 0);
	skiff_fault_wq = alloc_workqueue("skiff_fault", WQ_UNBOUND, 0);
	skiff_slow_wq = alloc_workqueue("skiff_slow", WQ_UNBOUND, 0);
	if (skiff_engine_wq && skiff_fault_wq && skiff_slow_wq)
		return 0;

	skiff_work_exit();
	return -ENOMEM;
}

void skiff_work_exit(void)
{
	if (skiff_slow_wq)
		destroy_workqueue(skiff_slow_wq);
	if (skiff_fault_wq)
		destroy_workqueue(skiff_fault_wq);
	if (skiff_engine_wq)
		destroy_workqueue(skiff_engine_wq);
}
