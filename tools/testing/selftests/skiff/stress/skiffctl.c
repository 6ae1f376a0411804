// SPDX-License-Identifier: GPL-2.0
#include <fnmatch.h>
#include <stdarg.h>
#include <stdio.h>

#include "skiffctl.h"

#define PROGRAM	"skiffctl"

const char *skiffctl(const struct end *end, const char *command, const char *fmt, ...)
{
	static char output[256 * KiB];
	char *arguments, *line;
	va_list args;
	FILE *pipe;

	va_start(args, fmt);
	check(vasprintf(&arguments, fmt, args) >= 0);
	va_end(args);
	check(asprintf(&line, "exec " PROGRAM " %s %s %s", command,
		       ibv_get_device_name(end->device), arguments) > 0);
	pipe = must(popen(line, "r"));
	output[fread(output, 1, sizeof(output) - 1, pipe)] = '\0';
	if (pclose(pipe))
		fail("%s has failed", line);
	free(line);
	free(arguments);
	return output;
}

/* The first line about this process whose message matches, or else the last about it. */
static bool find_line(const struct end *end, const char *message, char *line, size_t size)
{
	const char *text = skiffctl(end, "why", "%s", "");
	char ours[32], *pattern;
	bool found = false;

	snprintf(ours, sizeof(ours), "[%d]", getpid());
	check(asprintf(&pattern, "*%s", message) > 0);
	*line = '\0';
	for (const char *at = text; !found && (at = strstr(at, ours)); at++) {
		snprintf(line, size, "%.*s", (int)strcspn(at, "\n"), at);
		found = !fnmatch(pattern, line, 0);
	}
	free(pattern);
	return found;
}

void expect_why(const struct end *end, const char *fmt, ...)
{
	struct patience patience = {};
	char line[512], *message;
	va_list args;

	va_start(args, fmt);
	check(vasprintf(&message, fmt, args) > 0);
	va_end(args);
	while (!find_line(end, message, line, sizeof(line)))
		if (!keep_waiting(&patience))
			fail("no line ends with '%s'; the last is '%s'", message, line);
	free(message);
}

void expect_no_why(const struct end *end)
{
	char line[512];

	if (find_line(end, "", line, sizeof(line)))
		fail("there is a report: %s", line);
}

struct ibv_wc expect_error(struct ibv_cq *cq, uint64_t wr_id, enum ibv_wc_status status,
			   enum skiff_reason reason)
{
	struct ibv_wc wc = expect_wc(cq, wr_id, status);

	check_eq(wc.vendor_err, reason);
	return wc;
}
