// SPDX-License-Identifier: GPL-2.0
/* Prints nested keys and values, as indented text or as a JSON array of objects. */
#include <inttypes.h>
#include <stdio.h>

#include "print.h"

static bool as_json;
static bool first;	/* nothing is in the innermost object yet */
static int depth;

void print_begin(bool json)
{
	as_json = json;
	first = true;
	if (as_json)
		putchar('[');
}

void print_end(void)
{
	if (as_json)
		puts("]");
}

static void print_key(const char *key)
{
	if (as_json)
		printf("%s\"%s\":", first ? "" : ",", key);
	else
		printf("%*s%s:", 2 * (depth - 1), "", key);
	first = false;
}

/* An object at the top has no key. */
void print_open(const char *key)
{
	if (key)
		print_key(key);
	else if (!first)
		putchar(as_json ? ',' : '\n');
	if (as_json || key)
		putchar(as_json ? '{' : '\n');
	first = true;
	depth++;
}

void print_close(void)
{
	if (as_json)
		putchar('}');
	first = false;
	depth--;
}

static void print_literal(const char *key, const char *value)
{
	print_key(key);
	printf(as_json ? "%s" : " %s\n", value);
}

/* A name may hold anything, and must neither end its string nor steer a terminal. */
void print_text(const char *key, const char *text)
{
	print_key(key);
	putchar(as_json ? '"' : ' ');
	for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
		if (*c < ' ' || *c == 0x7f || *c == '\\' || (as_json && *c == '"'))
			printf(as_json ? "\\u%04x" : "\\x%02x", *c);
		else
			putchar(*c);
	}
	putchar(as_json ? '"' : '\n');
}

void print_number(const char *key, uint64_t number)
{
	char value[24];

	snprintf(value, sizeof(value), "%" PRIu64, number);
	print_literal(key, value);
}

void print_mask(const char *key, uint32_t mask)
{
	char value[16];

	snprintf(value, sizeof(value), as_json ? "%" PRIu32 : "0x%04" PRIx32, mask);
	print_literal(key, value);
}

void print_flag(const char *key, bool flag)
{
	if (as_json)
		print_literal(key, flag ? "true" : "false");
	else
		print_literal(key, flag ? "yes" : "no");
}
