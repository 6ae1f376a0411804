// SPDX-License-Identifier: GPL-2.0
#include <stdarg.h>
#include <stdio.h>

#include "script.h"

static int script_fd(const char *name)
{
	const char *number = getenv(name);

	if (!number)
		fail("this case needs the script that belongs to it");
	return atoi(number);
}

static void request(const char *fmt, va_list args)
{
	int fd = script_fd("STRESS_REQUESTS");

	check(vdprintf(fd, fmt, args) > 0 && dprintf(fd, "\n") == 1);
}

static void await_answer(void)
{
	char answer;

	check_eq(read(script_fd("STRESS_ANSWERS"), &answer, 1), 1);
}

void act(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	request(fmt, args);
	va_end(args);
	await_answer();
}

void act_start(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	request(fmt, args);
	va_end(args);
}

bool act_is_done(void)
{
	if (!is_readable(script_fd("STRESS_ANSWERS")))
		return false;
	await_answer();
	return true;
}

bool soaking(void)
{
	return !strcmp(getenv("SOAK") ?: "0", "1");
}

unsigned long scaled(unsigned long brief, unsigned long soak)
{
	return soaking() ? soak * atol(getenv("LENGTH") ?: "1") : brief;
}
