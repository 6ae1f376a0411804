/* SPDX-License-Identifier: GPL-2.0 */
/* Like EXPORT_SYMBOL_IF_KUNIT(), but only when our own tests are built. */
#ifndef SKIFF_BASE_EXPORT_H
#define SKIFF_BASE_EXPORT_H

#include <linux/export.h>

#ifdef SKIFF_WITH_TESTS
#define SKIFF_EXPORT_FOR_TESTS(symbol)	EXPORT_SYMBOL_GPL(symbol)
#else
#define SKIFF_EXPORT_FOR_TESTS(symbol)	static_assert(sizeof(&(symbol)))
#endif

#endif /* SKIFF_BASE_EXPORT_H */
