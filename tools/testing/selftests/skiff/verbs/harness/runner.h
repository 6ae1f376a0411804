/* SPDX-License-Identifier: GPL-2.0 */
#ifndef HARNESS_RUNNER_H
#define HARNESS_RUNNER_H

/* The exit status of a skipped test, as in every kselftest. */
#define EXIT_SKIP 4

enum case_flags {
	/* Quick, and passes with rxe at either end. */
	BASIC = 1 << 0,
	/* Sends nothing to another device, so one topology tells all. */
	LOCAL = 1 << 1,
	/* Needs much time or memory. */
	LARGE = 1 << 2,
	/* Reconfigures the NIC, and so runs only when asked for by kind. */
	DISRUPTIVE = 1 << 3,
	/* Takes minutes in an emulator, and likewise has to be asked for. */
	SLOW = 1 << 4,
	/* Needs skiff's own provider, and likewise. */
	PROVIDER = 1 << 5,
};

struct test_case {
	const char *name;
	void (*run)(void);
	unsigned int flags;
	struct test_case *next;
};

void case_register(struct test_case *test);

/* Defines the case "topic.name". Its body follows, like a function's. */
#define TEST_CASE(topic, name, flags)						\
	static void topic##_##name##_run(void);					\
	static void __attribute__((constructor)) topic##_##name##_add(void)	\
	{									\
		static struct test_case test = {				\
			#topic "." #name, topic##_##name##_run, flags		\
		};								\
										\
		case_register(&test);						\
	}									\
	static void topic##_##name##_run(void)

/* Where a case that skips leaves its reason for the runner. */
#define SKIP_REASON_MAX 200
extern char *skip_reason;

#endif
