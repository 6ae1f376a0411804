// SPDX-License-Identifier: GPL-2.0
/* Chooses the cases, runs each in a child under a time limit, and prints KTAP. */
#include <err.h>
#include <fnmatch.h>
#include <getopt.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "harness.h"

#define EXIT_USAGE	2
#define EXCLUDES_MAX	64
#define KILL_GRACE_S	10

static const char usage[] =
	"usage: %s -a END [-b END] [OPTION...] [CASE...]\n"
	"  END is DEVICE[,gid=INDEX|ADDRESS][,netns=NAME]. Without -b, both ends are -a.\n"
	"  CASE is a name, a topic or a shell pattern; the default is every case.\n"
	"  -k KIND     only cases of this kind: basic, local, large, slow, disruptive or provider\n"
	"              (the last three run only with -k: disruptive cases change the NIC)\n"
	"  -K KIND     no cases of this kind\n"
	"  -x CASE     leave these cases out\n"
	"  -s SEED     seed of the random data and operations (1)\n"
	"  -r ROUNDS   run the cases this many times, with a new seed each time (1)\n"
	"  -t SECONDS  time limit of one case (300)\n"
	"  -w SECONDS  time limit of one wait for a completion or an event (60)\n"
	"  -v          print how long each case took\n"
	"  -l          list the chosen cases, and run nothing\n";

static struct {
	const char *end_a, *end_b;
	char **patterns;
	int n_patterns;
	char *excludes[EXCLUDES_MAX];
	int n_excludes;
	unsigned int with, without;
	unsigned long seed, rounds, limit_s;
	bool verbose, list;
} opt = { .seed = 1, .rounds = 1, .limit_s = 300 };

static struct test_case *cases, **cases_tail = &cases;

char *skip_reason;

void case_register(struct test_case *test)
{
	*cases_tail = test;
	cases_tail = &test->next;
}

static bool name_matches(const char *name, const char *pattern)
{
	size_t len = strlen(pattern);

	return !fnmatch(pattern, name, 0) || (!strncmp(name, pattern, len) && name[len] == '.');
}

static bool name_matches_any(const char *name, char **patterns, int n)
{
	for (int i = 0; i < n; i++)
		if (name_matches(name, patterns[i]))
			return true;
	return false;
}

static bool is_chosen(const struct test_case *test)
{
	if ((test->flags & opt.with) != opt.with || (test->flags & opt.without))
		return false;
	if (test->flags & (DISRUPTIVE | SLOW | PROVIDER) & ~opt.with)
		return false;
	if (name_matches_any(test->name, opt.excludes, opt.n_excludes))
		return false;
	return !opt.n_patterns || name_matches_any(test->name, opt.patterns, opt.n_patterns);
}

/* A misspelt name must not pass for a green run. */
static void require_known(char **patterns, int n)
{
	for (int i = 0; i < n; i++) {
		struct test_case *test = cases;

		while (test && !name_matches(test->name, patterns[i]))
			test = test->next;
		if (!test)
			errx(EXIT_USAGE, "no case matches '%s'; -l lists them", patterns[i]);
	}
}

static unsigned int parse_kind(const char *text)
{
	if (!strcmp(text, "basic"))
		return BASIC;
	if (!strcmp(text, "local"))
		return LOCAL;
	if (!strcmp(text, "large"))
		return LARGE;
	if (!strcmp(text, "disruptive"))
		return DISRUPTIVE;
	if (!strcmp(text, "slow"))
		return SLOW;
	if (!strcmp(text, "provider"))
		return PROVIDER;
	errx(EXIT_USAGE, "'%s' is not basic, local, large, slow, disruptive or provider", text);
}

static unsigned long parse_number(const char *text, unsigned long min, unsigned long max)
{
	char *rest;
	unsigned long value = strtoul(text, &rest, 0);

	if (rest == text || *rest || value < min || value > max)
		errx(EXIT_USAGE, "'%s' is not a number from %lu to %lu", text, min, max);
	return value;
}

static void parse_options(int argc, char **argv)
{
	int c;

	while ((c = getopt(argc, argv, "a:b:k:K:x:s:r:t:w:vlh")) != -1) {
		switch (c) {
		case 'a':
			opt.end_a = optarg;
			break;
		case 'b':
			opt.end_b = optarg;
			break;
		case 'k':
			opt.with |= parse_kind(optarg);
			break;
		case 'K':
			opt.without |= parse_kind(optarg);
			break;
		case 'x':
			if (opt.n_excludes == EXCLUDES_MAX)
				errx(EXIT_USAGE, "-x may be given %d times", EXCLUDES_MAX);
			opt.excludes[opt.n_excludes++] = optarg;
			break;
		case 's':
			opt.seed = parse_number(optarg, 0, UINT32_MAX);
			break;
		case 'r':
			opt.rounds = parse_number(optarg, 1, 1000000);
			break;
		case 't':
			opt.limit_s = parse_number(optarg, 1, 7 * 24 * 3600);
			break;
		case 'w':
			patience_s = parse_number(optarg, 1, 24 * 3600);
			break;
		case 'v':
			opt.verbose = true;
			break;
		case 'l':
			opt.list = true;
			break;
		default:
			fprintf(c == 'h' ? stdout : stderr, usage, argv[0]);
			exit(c == 'h' ? EXIT_SUCCESS : EXIT_USAGE);
		}
	}
	opt.patterns = argv + optind;
	opt.n_patterns = argc - optind;
	require_known(opt.patterns, opt.n_patterns);
	require_known(opt.excludes, opt.n_excludes);
	if (!opt.end_a && !opt.list)
		errx(EXIT_USAGE, "name a device with -a; -h shows how");
}

static void run_in_child(const struct test_case *test, unsigned long seed)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	rnd_seed(seed, test->name);
	end_open(end_a);
	end_open(end_b);
	test->run();
	trying("the check of all memory at the end");
	bufs_check();
	exit(EXIT_SUCCESS);
}

static bool exits_within(int pidfd, unsigned long seconds)
{
	struct pollfd fd = { .fd = pidfd, .events = POLLIN };

	return poll(&fd, 1, seconds * 1000) == 1;
}

/* Returns the child's exit status, or EXIT_FAILURE if it crashed or hung. */
static int wait_for_case(pid_t pid)
{
	int pidfd = syscall(SYS_pidfd_open, pid, 0);
	int result = EXIT_FAILURE;
	int status;

	if (pidfd < 0)
		err(EXIT_FAILURE, "pidfd_open");
	if (!exits_within(pidfd, opt.limit_s)) {
		note("still running after %lu s", opt.limit_s);
		kill(pid, SIGKILL);
		if (exits_within(pidfd, KILL_GRACE_S))
			waitpid(pid, NULL, 0);
		else
			note("process %d is stuck in the kernel", pid);
	} else if (waitpid(pid, &status, 0) != pid) {
		err(EXIT_FAILURE, "waitpid");
	} else if (WIFSIGNALED(status)) {
		note("killed by a signal: %s", strsignal(WTERMSIG(status)));
	} else {
		result = WEXITSTATUS(status);
	}
	close(pidfd);
	return result;
}

static bool run_case(const struct test_case *test, unsigned long number, unsigned long seed)
{
	double start = now();
	pid_t pid = fork();
	int result;

	if (pid < 0)
		err(EXIT_FAILURE, "fork");
	if (!pid)
		run_in_child(test, seed);
	result = wait_for_case(pid);
	if (opt.verbose)
		note("%s took %.2f s", test->name, now() - start);

	if (result == EXIT_SUCCESS) {
		printf("ok %lu %s\n", number, test->name);
	} else if (result == EXIT_SKIP) {
		printf("ok %lu %s # SKIP %s\n", number, test->name, skip_reason);
	} else {
		note("the seed was %lu", seed);
		printf("not ok %lu %s\n", number, test->name);
		return false;
	}
	return true;
}

int main(int argc, char **argv)
{
	unsigned long chosen = 0, number = 0;
	struct test_case *test;
	bool passed = true;

	setvbuf(stdout, NULL, _IOLBF, 0);
	parse_options(argc, argv);
	for (test = cases; test; test = test->next) {
		chosen += is_chosen(test);
		if (opt.list && is_chosen(test))
			puts(test->name);
	}
	if (opt.list)
		return EXIT_SUCCESS;
	if (!chosen) {
		puts("KTAP version 1\n1..0 # SKIP these options leave no case to run");
		return EXIT_SKIP;
	}

	skip_reason = mmap(NULL, SKIP_REASON_MAX, PROT_READ | PROT_WRITE,
			   MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (skip_reason == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");
	end_locate(end_a, opt.end_a);
	end_locate(end_b, opt.end_b ?: opt.end_a);

	printf("KTAP version 1\n1..%lu\n", chosen * opt.rounds);
	for (unsigned long round = 0; round < opt.rounds; round++)
		for (test = cases; test; test = test->next)
			if (is_chosen(test))
				passed &= run_case(test, ++number, opt.seed + round);
	return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
