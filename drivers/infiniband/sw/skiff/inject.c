// SPDX-License-Identifier: GPL-2.0
/*
 * Fault injection, as it concerns a whole device.
 *
 * diag/rules.c says which occasions are hit, and transport/inject.c acts on one QP. A fault
 * that reaches further only sets a flag there, and inject_spread() does the rest: it takes the
 * port down or up, reports the device's failure, and gives every QP a turn in which to notice.
 */
#include "inject.h"
#include "link/nic.h"
#include "qp/qp.h"

/* Covers changes to the rules of all devices. */
static DEFINE_MUTEX(inject_lock);

static void inject_spread(struct work_struct *work)
{
	struct skiff_device *dev = container_of(work, struct skiff_device, spread_work);
	bool failed = READ_ONCE(dev->failed);
	struct skiff_qp *qp;

	skiff_nic_review(&dev->port);
	if (failed && !dev->failure_reported)
		dev->port.calls->event(&dev->port, IB_EVENT_DEVICE_FATAL);
	dev->failure_reported = failed;

	for (unsigned long qpn = 0; ; qpn++) {
		scoped_guard(rcu) {
			qp = skiff_pool_next(&dev->qps, &qpn);
			if (!qp)
				return;
			skiff_engine_kick(qp);
		}
		cond_resched();
	}
}

static void inject_spread_now(struct skiff_device *dev)
{
	skiff_device_spread_fault(dev);
	flush_work(&dev->spread_work);
}

/**
 * skiff_inject_add() - put a rule into force
 * @dev: registered
 * @rule: from kmalloc(), and checked. It is the device's unless this fails.
 *
 * Context: process; takes RTNL.
 * Return: 0 or -ENOSPC.
 */
int skiff_inject_add(struct skiff_device *dev, struct skiff_rule *rule)
{
	int err;

	guard(mutex)(&inject_lock);
	err = skiff_rules_add(&dev->port.rules, rule);
	if (err || !skiff_rule_acts_at_once(rule))
		return err;

	if (BIT(rule->action) & SKIFF_DEVICE_ACTIONS) {
		atomic64_inc(&rule->occasions);
		atomic64_inc(&rule->hits);
		skiff_device_inject(dev, rule->action);
	}
	inject_spread_now(dev);
	return 0;
}

/**
 * skiff_inject_clear() - remove every rule, and bring the port and the device back
 * @dev: registered. Its QPs, CQs and SRQs that have failed stay so.
 *
 * Context: process; takes RTNL.
 */
void skiff_inject_clear(struct skiff_device *dev)
{
	guard(mutex)(&inject_lock);
	skiff_rules_clear(&dev->port.rules);
	synchronize_rcu_expedited();
	flush_work(&dev->spread_work);
	WRITE_ONCE(dev->failed, false);
	WRITE_ONCE(dev->port.unplugged, false);
	inject_spread_now(dev);
}

/**
 * skiff_inject_init() - give a device no rules
 * @dev: zeroed
 *
 * Context: any.
 */
void skiff_inject_init(struct skiff_device *dev)
{
	skiff_rules_init(&dev->port.rules);
	INIT_WORK(&dev->spread_work, inject_spread);
}

/**
 * skiff_inject_exit() - undo skiff_inject_init()
 * @dev: unregistered, and with its link still open
 *
 * Context: process, without RTNL.
 */
void skiff_inject_exit(struct skiff_device *dev)
{
	disable_work_sync(&dev->spread_work);
	skiff_rules_clear(&dev->port.rules);
}
