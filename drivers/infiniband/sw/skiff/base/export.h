/* SPDX-License-Identifier: GPL-2.0 */
/* Like EXPORT_SYMBOL_IF_KUNIT(), but only when our own tests are built. */
#ifndef SKIFF_BASE_EXPORT_H
#define SKIFF_BASE_EXPORT_H

#include <linux/build_bug.h>
#include <linux/export.h>
#include <linux/stringify.h>

#ifdef SKIFF_WITH_TESTS
#define EXPORT_SYMBOL_IF_SKIFF_TESTS(symbol)	EXPORT_SYMBOL_GPL(symbol)
#else
#define EXPORT_SYMBOL_IF_SKIFF_TESTS(symbol)	static_assert(sizeof(__stringify(symbol)))
#endif

#endif /* SKIFF_BASE_EXPORT_H */
