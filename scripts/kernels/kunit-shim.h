/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Lets the kernel's own lib/kunit run as a module on a kernel that was built
 * without CONFIG_KUNIT, as Debian's are. That option adds fields to
 * struct task_struct and struct module; this header stands in for them.
 */
#ifndef KUNIT_SHIM_H
#define KUNIT_SHIM_H

/* These must come first, to have the layout of the running kernel. */
#include <linux/module.h>
#include <linux/sched.h>
#include <linux/string.h>

#define CONFIG_KUNIT_MODULE 1
#define CONFIG_KUNIT_AUTORUN_ENABLED 1
#define CONFIG_KUNIT_DEFAULT_ENABLED 1
#define CONFIG_KUNIT_DEFAULT_FILTER ""
#define CONFIG_KUNIT_DEFAULT_FILTER_ACTION ""
#define CONFIG_KUNIT_DEFAULT_FILTER_GLOB ""
#define CONFIG_KUNIT_DEFAULT_TIMEOUT 300

/* A test's thread enters no file system, so this pointer of its task is free. */
#define kunit_test journal_info

struct kunit;

struct module_suites {
	struct module *owner;
	struct kunit_suite **kunit_suites, **kunit_init_suites;
	int num_kunit_suites, num_kunit_init_suites;
};

/*
 * The loader does not note where a module's suites are, but its symbol table
 * does: each kunit_test_suites() makes an array, and the arrays are adjacent.
 */
static inline struct module_suites *suites_of(struct module *mod)
{
	struct mod_kallsyms *symbols = rcu_dereference_raw(mod->kallsyms);
	static struct module_suites last;

	if (last.owner == mod && mod->state == MODULE_STATE_GOING)
		return &last;

	last = (struct module_suites){ .owner = mod };
	for (unsigned int i = 0; i < symbols->num_symtab; i++) {
		const Elf_Sym *symbol = &symbols->symtab[i];
		struct kunit_suite **array = (void *)symbol->st_value;

		if (!strstarts(symbols->strtab + symbol->st_name, "__UNIQUE_ID_array"))
			continue;
		if (!last.kunit_suites || array < last.kunit_suites)
			last.kunit_suites = array;
		last.num_kunit_suites += symbol->st_size / sizeof(*array);
	}
	return &last;
}

#endif
