// SPDX-License-Identifier: GPL-2.0
/* Running the programs that an administrator would, with no shell between. */
#include <errno.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "command.h"

/* Returns zero, or an errno. */
static int start_and_wait(const char *const *words, int output, int *status)
{
	posix_spawn_file_actions_t actions;
	pid_t child;
	int error;

	error = posix_spawn_file_actions_init(&actions);
	if (error)
		return error;

	error = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO) ?:
		posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO) ?:
		posix_spawnp(&child, words[0], &actions, NULL, (char *const *)words, environ);
	posix_spawn_file_actions_destroy(&actions);
	if (!error && waitpid(child, status, 0) < 0)
		error = errno;
	return error;
}

/* If the program fails, the problem is the first line that it printed. */
bool command_run(const char *const *words, struct problem *problem)
{
	int output = memfd_create("output", MFD_CLOEXEC), status = 0, error;
	char said[sizeof(problem->text)] = "";

	if (output < 0)
		return fail(problem, "cannot run %s: %m", words[0]);

	error = start_and_wait(words, output, &status);
	if (pread(output, said, sizeof(said) - 1, 0) > 0)
		said[strcspn(said, "\n")] = '\0';
	close(output);

	if (error)
		return fail(problem, "cannot run %s: %s", words[0], strerror(error));
	if (!status)
		return true;
	if (!strncmp(said, words[0], strlen(words[0])))
		return fail(problem, "%s", said);
	return fail(problem, "%s: %s", words[0], *said ? said : "failed");
}
