/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_LINKS_REPORT_H
#define SKIFF_LINKS_REPORT_H

#include <stdbool.h>

/* The exit status for wrong arguments, and for a file that cannot be read at all. */
#define EXIT_UNUSABLE	2

struct problem {
	char text[256];
};

bool fail(struct problem *problem, const char *format, ...)
	__attribute__((__format__(printf, 2, 3)));
void report(const char *path, unsigned int line, const char *format, ...)
	__attribute__((__format__(printf, 3, 4)));

#endif
