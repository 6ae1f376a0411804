// SPDX-License-Identifier: GPL-2.0
/*
 * Keeping rdma_rxe loaded while we have devices.
 *
 * As it unloads, it unregisters every device with its driver ID, which is ours too.
 * So we hold a reference to it from our first device to our last, whichever module
 * was loaded first. We never load it.
 *
 * skiff-as-rxe has the same name, but removes only its own links, and is not pinned.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/module.h>
#include <linux/mutex.h>

#include "base/rxe_pin.h"

#define RXE_MODULE_NAME	"rdma_rxe"

/* Covers the three variables below. */
static DEFINE_MUTEX(rxe_pin_lock);
static unsigned int rxe_pin_devices;
static struct module *rxe_pin_module;
/* The latest rdma_rxe to load is skiff-as-rxe. This stays set while that unloads. */
static bool rxe_pin_exempt;

/* find_module() is not exported, but every module is our sibling in /sys/module. */
static struct kobject *rxe_pin_find(void)
{
#if defined(MODULE) && defined(CONFIG_SYSFS)
	return kset_find_obj(THIS_MODULE->mkobj.kobj.kset, RXE_MODULE_NAME);
#elif defined(CONFIG_SYSFS)
	return kset_find_obj(module_kset, RXE_MODULE_NAME);
#else
	return NULL;
#endif
}

/**
 * skiff_rxe_pin() - keep rdma_rxe from unloading, now or once it is loaded
 *
 * Context: process, before a device is registered.
 * Return: 0, or -EBUSY if it is unloading already, and might take the device along.
 */
int skiff_rxe_pin(void)
{
	struct kobject *kobj;
	struct module *rxe;
	int err = 0;

	guard(mutex)(&rxe_pin_lock);
	kobj = rxe_pin_module || rxe_pin_exempt ? NULL : rxe_pin_find();
	/* The kobject keeps the module's memory. A built-in rxe has no module. */
	rxe = kobj ? container_of(kobj, struct module_kobject, kobj)->mod : NULL;
	if (try_module_get(rxe)) {
		rxe_pin_module = rxe_pin_module ?: rxe;
		rxe_pin_devices++;
	} else {
		pr_err(RXE_MODULE_NAME " is unloading: add the link when it has gone\n");
		err = -EBUSY;
	}
	kobject_put(kobj);
	return err;
}

static void rxe_pin_drop(void)
{
	lockdep_assert_held(&rxe_pin_lock);
	module_put(rxe_pin_module);
	rxe_pin_module = NULL;
}

/**
 * skiff_rxe_unpin() - undo one skiff_rxe_pin()
 *
 * Context: process, after the device is unregistered.
 */
void skiff_rxe_unpin(void)
{
	guard(mutex)(&rxe_pin_lock);
	if (!--rxe_pin_devices)
		rxe_pin_drop();
}

/**
 * skiff_rxe_exempt() - let the rdma_rxe that is being loaded unload at any time
 *
 * Context: that module's init function.
 */
void skiff_rxe_exempt(void)
{
	guard(mutex)(&rxe_pin_lock);
	rxe_pin_exempt = true;
	rxe_pin_drop();
}

static int rxe_pin_event(struct notifier_block *block, unsigned long state, void *data)
{
	struct module *module = data;

	if (strcmp(module->name, RXE_MODULE_NAME))
		return NOTIFY_DONE;

	guard(mutex)(&rxe_pin_lock);
	if (state == MODULE_STATE_COMING)
		rxe_pin_exempt = false;

	/* It goes in spite of us if its init function fails, or by "rmmod -f". */
	if (state == MODULE_STATE_GOING)
		rxe_pin_drop();
	else if (rxe_pin_devices && !rxe_pin_module && !rxe_pin_exempt && try_module_get(module))
		rxe_pin_module = module;
	return NOTIFY_OK;
}

static struct notifier_block rxe_pin_notifier = {
	.notifier_call = rxe_pin_event,
};

int __init skiff_rxe_pin_init(void)
{
	return register_module_notifier(&rxe_pin_notifier);
}

void skiff_rxe_pin_exit(void)
{
	unregister_module_notifier(&rxe_pin_notifier);
}
