// SPDX-License-Identifier: GPL-2.0
/* Messages about a line of the file. */
#include <stdarg.h>
#include <stdio.h>

#include "report.h"

/* Returns false, for its caller to return. */
bool fail(struct problem *problem, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(problem->text, sizeof(problem->text), format, args);
	va_end(args);
	return false;
}

/* Escapes keep a quoted word from driving the terminal, and show what an editor hides. */
void report(const char *path, unsigned int line, const char *format, ...)
{
	char text[2 * sizeof(struct problem)];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);

	fprintf(stderr, "%s:%u: ", path, line);
	for (const unsigned char *c = (const unsigned char *)text; *c; c++)
		fprintf(stderr, *c < ' ' || *c > '~' ? "\\x%02x" : "%c", *c);
	fputc('\n', stderr);
}
