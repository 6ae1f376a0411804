// SPDX-License-Identifier: GPL-2.0
/*
 * The configuration file, which skiff.conf(5) defines.
 *
 * Each line stands alone, so a wrong one costs only its own link. The format
 * grows by new statements and new keywords, and whatever it accepts today it has
 * to accept for ever: when in doubt, refuse.
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rdma/skiff_ib.h>

#include "config.h"
#include "report.h"

#define BLANKS		" \t"
#define DIGITS		"0123456789"
#define LETTERS		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
#define BYTE_ORDER_MARK	"\xef\xbb\xbf"
#define STRING(x)	#x
#define NUMBER(x)	STRING(x)

const char *const type_names[TYPES] = {
	[TYPE_SKIFF] = "skiff", [TYPE_SKIFF_IB] = "skiff_ib", [TYPE_SKIFF_TCP] = "skiff_tcp",
};

#define LIMIT_NAME(id, name)	#name,

const char *const limit_names[SKIFF_LIMIT_COUNT] = { SKIFF_LIMITS(LIMIT_NAME) };

static bool consists_of(const char *text, const char *set)
{
	return !text[strspn(text, set)];
}

static bool set_type(struct link *link, const char *value)
{
	for (link->type = 0; link->type < TYPES; link->type++)
		if (!strcasecmp(value, type_names[link->type]))
			return true;
	return false;
}

#define NOT_IN_NIC_NAME	"/:%\"',;=*?\\#"

static bool set_netdev(struct link *link, const char *value)
{
	if (strlen(value) >= sizeof(link->netdev) || strpbrk(value, NOT_IN_NIC_NAME))
		return false;
	for (const unsigned char *c = (const unsigned char *)value; *c; c++)
		if (*c <= ' ' || *c > '~')
			return false;
	strcpy(link->netdev, value);
	return true;
}

static bool set_mac(struct link *link, const char *value)
{
	if (strlen(value) != MAC_SIZE - 1)
		return false;
	for (size_t i = 0; value[i]; i++) {
		if (!strchr(i % 3 == 2 ? ":-" : DIGITS "abcdefABCDEF", value[i]))
			return false;
		link->mac[i] = i % 3 == 2 ? ':' : value[i] | 0x20;
	}
	return true;
}

static bool set_flag(bool *flag, const char *value)
{
	static const char *const words[] = { "off", "on", "no", "yes", "false", "true", "0", "1" };

	for (size_t i = 0; i < sizeof(words) / sizeof(*words); i++) {
		if (!strcasecmp(value, words[i])) {
			*flag = i % 2;
			return true;
		}
	}
	return false;
}

static bool set_udp_checksum(struct link *link, const char *value)
{
	return set_flag(&link->udp_checksum, value);
}

static bool set_tls(struct link *link, const char *value)
{
	link->tls_given = true;
	return set_flag(&link->tls, value);
}

static bool set_strict(struct link *link, const char *value)
{
	link->strict_given = true;
	return set_flag(&link->strict, value);
}

static bool set_loopback(struct link *link, const char *value)
{
	link->loopback_given = true;
	link->loopback_wire = !strcasecmp(value, "wire");
	return link->loopback_wire || !strcasecmp(value, "direct");
}

static bool set_connect(struct link *link, const char *value)
{
	int family = strchr(value, ':') ? AF_INET6 : AF_INET;
	struct in6_addr address;

	return inet_pton(family, value, &address) == 1 &&
	       inet_ntop(family, &address, link->connect, sizeof(link->connect));
}

static bool set_timeout(struct link *link, const char *value)
{
	unsigned long seconds = strtoul(value, NULL, 10);

	link->timeout = seconds;
	return consists_of(value, DIGITS) && seconds >= SKIFF_IB_MIN_TIMEOUT &&
	       seconds <= SKIFF_IB_MAX_TIMEOUT;
}

enum keyword { TYPE, NETDEV, MAC, UDP_CHECKSUM, TLS, LOOPBACK, STRICT, CONNECT, TIMEOUT, KEYWORDS };

static const struct {
	const char *name;
	bool (*set)(struct link *link, const char *value);
	enum link_type only_for;	/* or TYPES, for all */
	const char *takes;
} keywords[KEYWORDS] = {
	[TYPE] = { "type", set_type, TYPES, "skiff, skiff_ib or skiff_tcp" },
	[NETDEV] = { "netdev", set_netdev, TYPES,
		     "a NIC's name of up to 15 ASCII characters, with none of " NOT_IN_NIC_NAME },
	[MAC] = { "mac", set_mac, TYPES, "an address such as 52:54:00:12:34:56" },
	[UDP_CHECKSUM] = { "udp_checksum", set_udp_checksum, TYPE_SKIFF, "on or off" },
	[TLS] = { "tls", set_tls, TYPE_SKIFF_TCP, "on or off" },
	[LOOPBACK] = { "loopback", set_loopback, TYPES, "direct or wire" },
	[STRICT] = { "strict", set_strict, TYPES, "on or off" },
	[CONNECT] = { "connect", set_connect, TYPE_SKIFF_IB,
		      "an IPv4 or IPv6 address, with no port, zone or prefix length" },
	[TIMEOUT] = { "timeout", set_timeout, TYPE_SKIFF_IB,
		      NUMBER(SKIFF_IB_MIN_TIMEOUT) " to " NUMBER(SKIFF_IB_MAX_TIMEOUT) " seconds" },
};

/* Returns NULL at the end of the line, or where a comment begins. */
static char *next_word(char **rest)
{
	char *word = *rest + strspn(*rest, BLANKS);

	if (!*word || *word == '#')
		return NULL;

	*rest = word + strcspn(word, BLANKS);
	if (**rest)
		*(*rest)++ = '\0';
	return word;
}

static bool parse_name(struct link *link, const char *name, struct problem *problem)
{
	if (!name)
		return fail(problem, "\"link\" needs a name for the device");
	if (strlen(name) >= NAME_SIZE || !consists_of(name, LETTERS DIGITS "_.-") ||
	    !strchr(LETTERS, *name))
		return fail(problem,
			    "a name is a letter, then up to %d letters, digits or \"_.-\", not \"%s\"",
			    NAME_SIZE - 2, name);
	strcpy(link->name, name);
	return true;
}

/* Whether the number is in range is for the driver to say. */
static bool parse_limit(struct link *link, enum skiff_limit limit, const char *value,
			struct problem *problem)
{
	unsigned long long number;

	if (*link->limits[limit])
		return fail(problem, "\"%s\" is given twice", limit_names[limit]);
	if (!value)
		return fail(problem, "\"%s\" needs a number", limit_names[limit]);

	errno = 0;
	number = strtoull(value, NULL, 10);
	if (errno || !consists_of(value, DIGITS))
		return fail(problem, "\"%s\" takes a number of digits alone, not \"%s\"",
			    limit_names[limit], value);
	snprintf(link->limits[limit], LIMIT_SIZE, "%llu", number);
	return true;
}

static bool parse_keywords(struct link *link, char *rest, bool *given, struct problem *problem)
{
	const char *word, *value;

	while ((word = next_word(&rest))) {
		enum skiff_limit limit = 0;
		enum keyword key = 0;

		while (limit < SKIFF_LIMIT_COUNT && strcasecmp(word, limit_names[limit]))
			limit++;
		if (limit < SKIFF_LIMIT_COUNT) {
			if (!parse_limit(link, limit, next_word(&rest), problem))
				return false;
			continue;
		}

		while (key < KEYWORDS && strcasecmp(word, keywords[key].name))
			key++;
		if (key == KEYWORDS)
			return fail(problem, "unknown keyword \"%s\" for the link \"%s\"%s", word,
				    link->name,
				    strchr(word, '=') ? ": a blank goes before a value" : "");
		if (given[key])
			return fail(problem, "\"%s\" is given twice", keywords[key].name);

		value = next_word(&rest);
		if (!value)
			return fail(problem, "\"%s\" needs %s", keywords[key].name,
				    keywords[key].takes);
		if (!keywords[key].set(link, value))
			return fail(problem, "\"%s\" takes %s, not \"%s\"", keywords[key].name,
				    keywords[key].takes, value);
		given[key] = true;
	}
	return true;
}

static bool check_keywords(const struct link *link, const bool *given, struct problem *problem)
{
	if (given[NETDEV] == given[MAC])
		return fail(problem, "choose the NIC with either \"netdev\" or \"mac\"");
	for (enum keyword key = 0; key < KEYWORDS; key++) {
		enum link_type type = keywords[key].only_for;

		if (given[key] && type != TYPES && type != link->type)
			return fail(problem, "\"%s\" is only for \"type %s\"", keywords[key].name,
				    type_names[type]);
	}
	if (given[TIMEOUT] && !given[CONNECT])
		return fail(problem, "\"timeout\" needs \"connect\"");
	return true;
}

static bool add_link(struct config *config, const struct link *link, struct problem *problem)
{
	for (const struct link *old = config->links; old < config->links + config->count; old++) {
		/* The other two types would both want the NIC's addresses for GIDs. */
		bool rivals = (old->type == TYPE_SKIFF_IB) == (link->type == TYPE_SKIFF_IB);

		if (!strcmp(old->name, link->name))
			return fail(problem, "line %u has the name \"%s\" already", old->line,
				    link->name);
		if (rivals && !strcmp(old->netdev, link->netdev) && !strcmp(old->mac, link->mac))
			return fail(problem, "line %u gives this NIC a %s link already", old->line,
				    type_names[old->type]);
	}
	if (config->count == MAX_FILE_LINKS)
		return fail(problem, "the limit is %d links", MAX_FILE_LINKS);
	config->links[config->count++] = *link;
	return true;
}

static bool parse_line(struct config *config, unsigned int number, char *rest, size_t len,
		       struct problem *problem)
{
	struct link link = { .line = number, .type = TYPE_SKIFF, .udp_checksum = true };
	bool given[KEYWORDS] = {};
	const char *statement;

	if (strlen(rest) < len)
		return fail(problem, "there is a NUL byte: save the file as UTF-8");
	/* On any line, since files get joined. */
	if (!strncmp(rest, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)))
		rest += strlen(BYTE_ORDER_MARK);

	statement = next_word(&rest);
	if (!statement)
		return true;
	if (strcasecmp(statement, "link"))
		return fail(problem, "unknown statement \"%s\": a line begins with \"link\"",
			    statement);

	return parse_name(&link, next_word(&rest), problem) &&
	       parse_keywords(&link, rest, given, problem) &&
	       check_keywords(&link, given, problem) && add_link(config, &link, problem);
}

/* Returns the text's length. There is room for a terminator after it. */
static size_t load(const char *path, char text[MAX_FILE_BYTES + 1])
{
	FILE *file = fopen(path, "re");
	size_t len;

	if (!file)
		err(EXIT_UNUSABLE, "%s", path);
	len = fread(text, 1, MAX_FILE_BYTES + 1, file);
	if (ferror(file))
		err(EXIT_UNUSABLE, "%s", path);
	fclose(file);

	if (len > MAX_FILE_BYTES)
		errx(EXIT_UNUSABLE, "%s: the limit is %d bytes", path, MAX_FILE_BYTES);
	if (!memcmp(text, "\xff\xfe", 2) || !memcmp(text, "\xfe\xff", 2))
		errx(EXIT_UNUSABLE, "%s: this is UTF-16: save it as UTF-8", path);
	return len;
}

/* Reports and counts each wrong line. Ends the program if the file is of no use at all. */
void config_read(struct config *config, const char *path)
{
	static char text[MAX_FILE_BYTES + 1];
	char *line = text, *stop = text + load(path, text);

	config->path = path;
	for (unsigned int number = 1; line < stop; number++) {
		struct problem problem;
		char *end = line, *next;

		while (end < stop && *end != '\n' && *end != '\r')
			end++;
		next = end + (end < stop && !strncmp(end, "\r\n", 2) ? 2 : 1);
		*end = '\0';

		if (!parse_line(config, number, line, end - line, &problem)) {
			report(path, number, "%s", problem.text);
			config->errors++;
		}
		line = next;
	}
	if (!config->count && !config->errors)
		warnx("%s lists no links", path);
}

/* What this prints reads back as the same links. */
void config_print(const struct config *config)
{
	for (unsigned int i = 0; i < config->count; i++) {
		const struct link *link = &config->links[i];

		printf("link %s type %s", link->name, type_names[link->type]);
		if (*link->netdev)
			printf(" netdev %s", link->netdev);
		else
			printf(" mac %s", link->mac);
		if (link->type == TYPE_SKIFF)
			printf(" udp_checksum %s", link->udp_checksum ? "on" : "off");
		if (link->type == TYPE_SKIFF_TCP)
			printf(" tls %s", link->tls ? "on" : "off");
		if (link->loopback_wire)
			printf(" loopback wire");
		if (link->strict)
			printf(" strict on");
		for (enum skiff_limit limit = 0; limit < SKIFF_LIMIT_COUNT; limit++)
			if (*link->limits[limit])
				printf(" %s %s", limit_names[limit], link->limits[limit]);
		if (*link->connect)
			printf(" connect %s timeout %u", link->connect,
			       link->timeout ?: SKIFF_IB_DEFAULT_TIMEOUT);
		printf("\n");
	}
}
