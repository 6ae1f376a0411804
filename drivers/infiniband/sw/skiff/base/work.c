// SPDX-License-Identifier: GPL-2.0
#include <linux/cred.h>
#include <linux/mutex.h>
#include <linux/rcupdate.h>
#include <linux/user_namespace.h>
#include <linux/wait_bit.h>

#include "base/limits.h"
#include "base/work.h"

struct workqueue_struct *skiff_engine_wq;
struct workqueue_struct *skiff_link_wq;
struct workqueue_struct *skiff_slow_wq;

/* Filled from the start, as users first register on-demand MRs. */
static struct skiff_fault_queue {
	kuid_t user;
	struct workqueue_struct *wq;
} skiff_fault_queues[SKIFF_FAULT_QUEUES];
static DEFINE_MUTEX(skiff_fault_queues_lock);

static atomic_t skiff_unload_delays;

/**
 * skiff_fault_wq() - find or make the workqueue for the current user's page faults
 *
 * A fault takes as long as whatever backs the memory likes, so one user's must not be
 * able to take the workers of all. A user namespace has many UIDs, and counts as its owner.
 *
 * Context: process.
 * Return: a workqueue that lasts as long as the module, or NULL.
 */
struct workqueue_struct *skiff_fault_wq(void)
{
	struct skiff_fault_queue *queue = skiff_fault_queues;
	kuid_t user = current_uid();

	for (const struct user_namespace *ns = current_user_ns(); ns->parent; ns = ns->parent)
		user = ns->owner;

	guard(mutex)(&skiff_fault_queues_lock);
	while (queue->wq && !uid_eq(queue->user, user) &&
	       queue < &skiff_fault_queues[SKIFF_FAULT_QUEUES - 1])
		queue++;
	if (!queue->wq) {
		queue->user = user;
		queue->wq = alloc_workqueue("skiff_fault/%u", WQ_UNBOUND, SKIFF_MAX_FAULTS,
					    from_kuid(&init_user_ns, user));
	}
	return queue->wq;
}

/**
 * skiff_unload_delay() - make the module's exit wait for an object
 *
 * This is for objects about which the network stack may call us after their device
 * has gone. A module reference would fail rmmod whenever there is traffic.
 *
 * Context: any.
 */
void skiff_unload_delay(void)
{
	atomic_inc(&skiff_unload_delays);
}

/**
 * skiff_unload_allow() - undo skiff_unload_delay()
 *
 * Context: under RCU or in an RCU callback, which keeps the caller's code in place.
 */
void skiff_unload_allow(void)
{
	if (atomic_dec_and_test(&skiff_unload_delays))
		wake_up_var(&skiff_unload_delays);
}

int __init skiff_work_init(void)
{
	skiff_engine_wq = alloc_workqueue("skiff", WQ_MEM_RECLAIM | WQ_UNBOUND | WQ_HIGHPRI, 0);
	skiff_link_wq = alloc_workqueue("skiff_link", WQ_MEM_RECLAIM | WQ_UNBOUND | WQ_HIGHPRI, 0);
	skiff_slow_wq = alloc_workqueue("skiff_slow", WQ_UNBOUND, 0);
	if (skiff_engine_wq && skiff_link_wq && skiff_slow_wq)
		return 0;

	skiff_work_exit();
	return -ENOMEM;
}

/**
 * skiff_work_exit() - wait until the stack has freed our last skb, and destroy the workqueues
 *
 * Context: module exit, after the last device has gone.
 */
void skiff_work_exit(void)
{
	wait_var_event(&skiff_unload_delays, !atomic_read(&skiff_unload_delays));
	synchronize_rcu();
	/* The last caller may have been preempted on its way out of our code. */
	synchronize_rcu_tasks();

	if (skiff_slow_wq)
		destroy_workqueue(skiff_slow_wq);
	for (unsigned int i = 0; i < SKIFF_FAULT_QUEUES; i++)
		if (skiff_fault_queues[i].wq)
			destroy_workqueue(skiff_fault_queues[i].wq);
	if (skiff_link_wq)
		destroy_workqueue(skiff_link_wq);
	if (skiff_engine_wq)
		destroy_workqueue(skiff_engine_wq);
}
