/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFFCTL_UTIL_H
#define SKIFFCTL_UTIL_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array)		(sizeof(array) / sizeof(*(array)))
#define NAME(table, value)	name_in(table, COUNT_OF(table), value)
#define PRINTF_LIKE(at)		__attribute__((__format__(__printf__, at, (at) + 1)))

/* A short text, which a function can return and its caller need not free. */
struct words {
	char text[512];
};

const char *name_in(const char *const *table, size_t count, uint64_t value);
void *grow(void *array, size_t count, size_t size);
struct words words(const char *format, ...) PRINTF_LIKE(1);
struct words first_line(const char *format, ...) PRINTF_LIKE(1);
struct words address_words(const struct in6_addr *address);
struct in6_addr mapped_address(struct in_addr address);
struct in6_addr parse_address(const char *text);
uint64_t now_ms(void);

#endif
