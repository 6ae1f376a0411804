/* SPDX-License-Identifier: GPL-2.0 */
/* What the headers of Linux 7.3 use, and Debian's sparse does not know. */

#define __typeof_unqual__ __typeof__
/* MODULE_INFO() needs the length of a literal to be a constant. */
#define __builtin_strlen(literal) (sizeof(literal) - 1)
