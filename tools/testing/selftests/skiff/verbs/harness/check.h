/* SPDX-License-Identifier: GPL-2.0 */
/* What a case needs apart from RDMA: checks, waiting and seeded randomness. */
#ifndef HARNESS_CHECK_H
#define HARNESS_CHECK_H

#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdnoreturn.h>

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))
#define BIT(n)			(1U << (n))
#define KiB			1024UL
#define MiB			(1024 * KiB)
#define GiB			(1024ULL * MiB)

/* Points @pos at each element of @array. */
#define array_for_each(pos, array) \
	for (typeof(&(array)[0]) pos = (array); pos < (array) + ARRAY_SIZE(array); pos++)

/* Prints a KTAP diagnostic. */
[[gnu::format(printf, 1, 2)]]
void note(const char *fmt, ...);
/* Says what the case is about to try, for the report of a later failure. */
[[gnu::format(printf, 1, 2)]]
void trying(const char *fmt, ...);
[[gnu::format(printf, 1, 2)]]
noreturn void skip(const char *fmt, ...);
[[gnu::format(printf, 3, 4)]]
noreturn void fail_at(const char *file, int line, const char *fmt, ...);
void check_eq_at(const char *file, int line, const char *text, uint64_t got, uint64_t want);

#define fail(...)		fail_at(__FILE__, __LINE__, __VA_ARGS__)
#define check(cond)		((cond) ? (void)0 : fail("not true: %s", #cond))
#define check_eq(got, want)	check_eq_at(__FILE__, __LINE__, #got, got, want)

/* For a call that returns 0 on success. */
#define check_ok(call)		((call) ? fail("%s: %m", #call) : (void)0)

/* For a call that returns an object: yields it. */
#define must(call)		((call) ?: (fail("%s: %m", #call), NULL))

/* For a call that should return no object, and set errno to @error. */
#define check_refused(call, error)						\
	((call) ? fail("%s succeeded", #call) :					\
		  check_eq_at(__FILE__, __LINE__, "errno of " #call, errno, error))

/* Seconds, from a clock that only goes forward. */
double now(void);

/* How long a wait may take. An emulator on a busy host can stand still for seconds. */
#define PATIENCE_S 60
extern unsigned long patience_s;

struct patience {
	double deadline;
	unsigned int rounds;
};

/* Gives the CPU away for a moment. Returns false once patience_s have passed. */
bool keep_waiting(struct patience *patience);

#define wait_until(cond)							\
	do {									\
		struct patience patience = {};					\
										\
		while (!(cond))							\
			if (!keep_waiting(&patience))				\
				fail("never became true: %s", #cond);		\
	} while (0)

/*
 * Leaves time for something that must not happen. On a slow machine that can
 * hide a fault, but cannot fail a case.
 */
void linger(void);

/* A thread with a random sequence of its own. Only one thread may make buffers. */
pthread_t thread_start(void (*run)(void *), void *arg);
void thread_join(pthread_t thread);

/* The sequence depends only on the seed and on the name of the case. */
void rnd_seed(uint64_t seed, const char *name);
uint64_t rnd(void);
/* From @min to @max, both included. */
uint64_t rnd_range(uint64_t min, uint64_t max);
void rnd_fill(void *mem, size_t len);

#endif
