// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <sched.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>

#include "harness.h"

#define YIELD_ROUNDS	20
#define NAP_US		200
#define LINGER_US	30000

unsigned long patience_s = PATIENCE_S;

static __thread char attempt[200];
static __thread uint64_t rnd_state;

void note(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	fputs("# ", stdout);
	vprintf(fmt, args);
	putchar('\n');
	va_end(args);
}

void trying(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	vsnprintf(attempt, sizeof(attempt), fmt, args);
	va_end(args);
}

void skip(const char *fmt, ...)
{
	va_list args;

	va_start(args, fmt);
	vsnprintf(skip_reason, SKIP_REASON_MAX, fmt, args);
	va_end(args);
	exit(EXIT_SKIP);
}

void fail_at(const char *file, int line, const char *fmt, ...)
{
	char text[400];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	note("%s:%d: %s", file, line, text);
	if (*attempt)
		note("while trying %s", attempt);
	exit(EXIT_FAILURE);
}

void check_eq_at(const char *file, int line, const char *text, uint64_t got, uint64_t want)
{
	if (got != want)
		fail_at(file, line,
			"%s is %" PRId64 " (%#" PRIx64 "), expected %" PRId64 " (%#" PRIx64 ")",
			text, got, got, want, want);
}

double now(void)
{
	struct timespec ts;

	clock_gettime(CLOCK_MONOTONIC, &ts);
	return ts.tv_sec + ts.tv_nsec / 1e9;
}

bool keep_waiting(struct patience *patience)
{
	if (patience->rounds++ < YIELD_ROUNDS) {
		sched_yield();
		return true;
	}
	if (!patience->deadline)
		patience->deadline = now() + patience_s;
	else if (now() > patience->deadline)
		return false;
	usleep(NAP_US);
	return true;
}

void linger(void)
{
	usleep(LINGER_US);
}

struct launch {
	void (*run)(void *arg);
	void *arg;
	uint64_t seed;
};

static void *thread_main(void *arg)
{
	struct launch *launch = arg;

	rnd_state = launch->seed;
	launch->run(launch->arg);
	free(launch);
	return NULL;
}

pthread_t thread_start(void (*run)(void *), void *arg)
{
	struct launch *launch = must(malloc(sizeof(*launch)));
	pthread_t thread;

	*launch = (struct launch){ run, arg, rnd() };
	check_eq(pthread_create(&thread, NULL, thread_main, launch), 0);
	return thread;
}

void thread_join(pthread_t thread)
{
	check_eq(pthread_join(thread, NULL), 0);
}

void rnd_seed(uint64_t seed, const char *name)
{
	rnd_state = seed;
	while (*name)
		rnd_state = rnd() + *name++;
}

/* SplitMix64: every state is good, and it is cheap under emulation. */
uint64_t rnd(void)
{
	uint64_t x = rnd_state += 0x9e3779b97f4a7c15;

	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
	x = (x ^ x >> 27) * 0x94d049bb133111eb;
	return x ^ x >> 31;
}

uint64_t rnd_range(uint64_t min, uint64_t max)
{
	return min + rnd() % (max - min + 1);
}

void rnd_fill(void *mem, size_t len)
{
	uint8_t *pos = mem;
	uint64_t word;

	for (; len >= sizeof(word); len -= sizeof(word), pos += sizeof(word)) {
		word = rnd();
		memcpy(pos, &word, sizeof(word));
	}
	word = rnd();
	memcpy(pos, &word, len);
}
