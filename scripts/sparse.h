/* SPDX-License-Identifier: GPL-2.0 */
/* What the headers of Linux 7.3 use, and Debian's sparse does not know. */

#define __typeof_unqual__ __typeof__
/* MODULE_INFO() needs the length of a literal to be a constant. */
#define __builtin_strlen(literal) (sizeof(literal) - 1)

#include <linux/kconfig.h>
#include <linux/compiler_types.h>

/* get_unaligned() and others write to this type, so const must go: a comma drops it. */
#ifdef USE_TYPEOF_UNQUAL
#undef __unqual_scalar_typeof
#define __unqual_scalar_typeof(x) __typeof__(((void)0, (x)))
#endif
