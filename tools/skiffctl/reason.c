// SPDX-License-Identifier: GPL-2.0
/* The words for the numbers in the driver's reports. */
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "print.h"
#include "reason.h"

#define REASON(number, id, text)	{ number, #id, text },
#define ENTRY_NAME(id, name)		#name,

static const struct reason {
	uint32_t number;
	const char *id;
	const char *text;
} reasons[] = { SKIFF_REASONS(REASON) };

const char *const verb_names[] = { SKIFF_VERBS(ENTRY_NAME) };
const char *const limit_names[] = { SKIFF_LIMITS(ENTRY_NAME) };

/* All of these go by the kernel's numbers. */
static const char *const qp_types[] = { "SMI", "GSI", "RC", "UC", "UD", [8] = "RAW_PACKET",
					"XRC_SEND", "XRC_RECV", [255] = "DRIVER" };

static const char *const mask_bits[] = {
	"STATE", "CUR_STATE", "EN_SQD_ASYNC_NOTIFY", "ACCESS_FLAGS", "PKEY_INDEX", "PORT", "QKEY",
	"AV", "PATH_MTU", "TIMEOUT", "RETRY_CNT", "RNR_RETRY", "RQ_PSN", "MAX_QP_RD_ATOMIC",
	"ALT_PATH", "MIN_RNR_TIMER", "SQ_PSN", "MAX_DEST_RD_ATOMIC", "PATH_MIG_STATE", "CAP",
	"DEST_QPN", [25] = "RATE_LIMIT",
};

static const char *const access_bits[] = {
	"LOCAL_WRITE", "REMOTE_WRITE", "REMOTE_READ", "REMOTE_ATOMIC", "MW_BIND", "ZERO_BASED",
	"ON_DEMAND", "HUGETLB", "FLUSH_GLOBAL", "FLUSH_PERSISTENT",
};

const char *state_name(uint64_t state)
{
	static const char *const names[] = { "RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR" };

	return NAME(names, state);
}

const char *request_name(uint64_t opcode)
{
	static const char *const names[] = {
		"WRITE", "WRITE_WITH_IMM", "SEND", "SEND_WITH_IMM", "READ", "CMP_AND_SWP",
		"FETCH_AND_ADD", "LOCAL_INV", "BIND_MW", "SEND_WITH_INV", "TSO", "READ_WITH_INV",
		[14] = "FLUSH", "ATOMIC_WRITE", [32] = "REG_MR",
	};

	return NAME(names, opcode);
}

/* By a BTH's opcode. */
const char *packet_name(uint64_t opcode)
{
	static const char *const names[] = {
		[0 ... 5] = "SEND", [6 ... 11] = "WRITE", "READ", [13 ... 16] = "READ response",
		"ACK", "atomic response", "CMP_AND_SWP", "FETCH_AND_ADD", [22 ... 23] = "SEND",
		[28] = "FLUSH", "ATOMIC_WRITE",
	};

	return opcode == 0x81 ? "CNP" : NAME(names, opcode % 32);
}

static struct words bit_names(const char *prefix, const char *const *names, size_t count,
			      uint64_t bits)
{
	struct words all = {};

	for (unsigned int bit = 0; bit < 64; bit++) {
		const char *bar = *all.text ? " | " : "";

		if (!(bits >> bit & 1))
			continue;
		all = bit < count && names[bit] ?
		      words("%s%s%s%s", all.text, bar, prefix, names[bit]) :
		      words("%s%s%#llx", all.text, bar, 1ULL << bit);
	}
	return all;
}

/* One {name:format} of a reason's text. */
struct field {
	char name[32];
	struct words text;
	bool is_number;
	uint64_t number;
};

static struct words format_value(const char *format, const uint64_t *value)
{
	struct in6_addr gid;

	if (!strcmp(format, "x"))
		return words("%#" PRIx64, *value);
	if (!strcmp(format, "state"))
		return words("%s", state_name(*value));
	if (!strcmp(format, "type"))
		return words("%s", NAME(qp_types, *value));
	if (!strcmp(format, "opcode"))
		return words("%s (opcode %" PRIu64 ")", request_name(*value), *value);
	if (!strcmp(format, "limit"))
		return words("%s", NAME(limit_names, *value));
	if (!strcmp(format, "errno"))
		return words("%s", strerror(*value));
	if (!strcmp(format, "mask"))
		return bit_names("IBV_QP_", mask_bits, COUNT_OF(mask_bits), *value);
	if (!strcmp(format, "access"))
		return bit_names("IBV_ACCESS_", access_bits, COUNT_OF(access_bits), *value);
	if (strcmp(format, "gid"))
		return words("%" PRIu64, *value);

	memcpy(&gid, value, sizeof(gid));
	return address_words(&gid);
}

/* Read the field at *@at, and move both that and *@values past it. */
static struct field take_field(const char **at, const uint64_t **values)
{
	struct field field = { .number = **values };
	char format[16] = "";

	if (sscanf(*at, "{%31[a-z_]:%15[a-z]", field.name, format) < 1)
		*field.name = '\0';
	field.text = format_value(format, *values);
	field.is_number = !*format || !strcmp(format, "x");
	*values += strcmp(format, "gid") ? 1 : 2;
	*at = strchr(*at, '}') + 1;
	return field;
}

/* The driver may be newer than we are. */
static const struct reason *reason_find(uint32_t number)
{
	static const struct reason unknown = {
		0, "UNKNOWN", "a reason that is newer than skiffctl, with {a} {b} {c} {d}"
	};

	for (size_t i = 0; i < COUNT_OF(reasons); i++)
		if (reasons[i].number == number)
			return &reasons[i];
	return &unknown;
}

struct words reason_name(uint32_t reason)
{
	struct words name = words("%s", reason_find(reason)->id);

	for (char *c = name.text; *c; c++)
		*c = tolower(*c);
	return name;
}

/* With no @values, each field is shown as its name in capitals. */
struct words reason_text(uint32_t reason, const uint64_t *values)
{
	static const uint64_t zeros[SKIFF_REASON_VALUES];
	const char *brace, *at = reason_find(reason)->text;
	const uint64_t *next = values ?: zeros;
	struct words text = {};

	while ((brace = strchr(at, '{'))) {
		struct field field;

		text = words("%s%.*s", text.text, (int)(brace - at), at);
		at = brace;
		field = take_field(&at, &next);
		for (char *c = field.name; *c; c++)
			*c = toupper(*c);
		text = words("%s%s", text.text, values ? field.text.text : field.name);
	}
	return words("%s%s", text.text, at);
}

void reason_print_values(uint32_t reason, const uint64_t *values)
{
	for (const char *at = reason_find(reason)->text; (at = strchr(at, '{'));) {
		struct field field = take_field(&at, &values);

		if (field.is_number)
			print_number(field.name, field.number);
		else
			print_text(field.name, field.text.text);
	}
}

void reasons_list(void)
{
	for (const struct reason *reason = reasons; reason < reasons + COUNT_OF(reasons); reason++)
		printf("%3u %-19s %s\n", reason->number, reason_name(reason->number).text,
		       reason_text(reason->number, NULL).text);
}
