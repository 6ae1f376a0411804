// SPDX-License-Identifier: GPL-2.0
/* Prints nested keys and values, as indented text or as a JSON array of objects. */
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "print.h"

#define LAST_CHARACTER	0x10ffff
#define REPLACEMENT	0xfffd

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

/* An object at the top or in a list has no key. */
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

/* A list of objects, for JSON alone. */
void print_open_list(const char *key)
{
	print_key(key);
	putchar('[');
	first = true;
}

void print_close_list(void)
{
	putchar(']');
	first = false;
}

static void print_literal(const char *key, const char *value)
{
	print_key(key);
	printf(as_json ? "%s" : " %s\n", value);
}

/*
 * A name may hold any bytes, and must neither end its string nor steer a terminal.
 * JSON cannot carry what is not UTF-8, and gets the replacement character.
 */
static void escape(FILE *out, const char *text, bool json)
{
	for (size_t len; *text; text += len) {
		mbstate_t state = {};
		wchar_t c;
		bool valid;

		len = mbrtowc(&c, text, strnlen(text, MB_LEN_MAX), &state);
		valid = len <= MB_LEN_MAX && c <= LAST_CHARACTER;
		len = valid ? len : 1;
		if (valid && iswprint(c) && c != '\\' && !(json && c == '"'))
			fwrite(text, 1, len, out);
		else if (!json)
			for (size_t i = 0; i < len; i++)
				fprintf(out, "\\x%02x", (unsigned char)text[i]);
		else if (valid && c > 0xffff)
			fwrite(text, 1, len, out);
		else
			fprintf(out, "\\u%04x", valid ? (unsigned int)c : REPLACEMENT);
	}
}

/* For output of another shape than keys and values. */
void print_escaped(const char *text)
{
	escape(stdout, text, false);
}

/* For a message. */
struct words escaped(const char *text)
{
	struct words result = {};
	FILE *out = fmemopen(result.text, sizeof(result.text) - 1, "w");

	if (out) {
		escape(out, text, false);
		fclose(out);
	}
	return result;
}

void print_text(const char *key, const char *text)
{
	print_key(key);
	putchar(as_json ? '"' : ' ');
	escape(stdout, text, as_json);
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
