// SPDX-License-Identifier: GPL-2.0
#include <arpa/inet.h>
#include <err.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "util.h"

const char *name_in(const char *const *table, size_t count, uint64_t value)
{
	return value < count && table[value] ? table[value] : "unknown";
}

/* Make room for one more element in an array of @count that only this function has grown. */
void *grow(void *array, size_t count, size_t size)
{
	if (count & (count - 1))
		return array;
	array = reallocarray(array, count ? 2 * count : 1, size);
	if (!array)
		errx(1, "out of memory");
	return array;
}

struct words words(const char *format, ...)
{
	struct words result;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(result.text, sizeof(result.text), format, arguments);
	va_end(arguments);
	return result;
}

/* Of the file that the arguments name; empty if it cannot be read. */
struct words first_line(const char *format, ...)
{
	struct words line = {};
	char path[PATH_MAX];
	va_list arguments;
	FILE *file;

	va_start(arguments, format);
	vsnprintf(path, sizeof(path), format, arguments);
	va_end(arguments);
	file = fopen(path, "re");
	if (!file)
		return line;
	if (!fgets(line.text, sizeof(line.text), file))
		*line.text = '\0';
	fclose(file);
	*strchrnul(line.text, '\n') = '\0';
	return line;
}

struct words address_words(const struct in6_addr *address)
{
	struct words result;

	if (IN6_IS_ADDR_V4MAPPED(address))
		inet_ntop(AF_INET, &address->s6_addr32[3], result.text, sizeof(result.text));
	else
		inet_ntop(AF_INET6, address, result.text, sizeof(result.text));
	return result;
}

struct in6_addr mapped_address(struct in_addr address)
{
	return (struct in6_addr){ .s6_addr32 = { 0, 0, htonl(0xffff), address.s_addr } };
}

/* From the command line. */
struct in6_addr parse_address(const char *text)
{
	struct in6_addr ipv6;
	struct in_addr ipv4;

	if (inet_pton(AF_INET, text, &ipv4) == 1)
		return mapped_address(ipv4);
	if (inet_pton(AF_INET6, text, &ipv6) == 1)
		return ipv6;
	if (strchr(text, '%'))
		errx(2, "\"%s\": leave out the zone, which is always the port's own NIC", text);
	errx(2, "\"%s\" is not an IPv4 or IPv6 address", text);
}

uint64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000ULL + now.tv_nsec / 1000000;
}
