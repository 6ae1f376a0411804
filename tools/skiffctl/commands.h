/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFFCTL_COMMANDS_H
#define SKIFFCTL_COMMANDS_H

#include <stdbool.h>

#define TOP_INTERVAL	1	/* seconds */
#define DOCTOR_TIMEOUT	3	/* seconds */
#define NOT_GIVEN	(-1)

/* The command line's. Each number may be NOT_GIVEN. */
struct options {
	bool json;
	bool follow;
	long timeout;
	long interval;
	long count;
	long gid_index;
};

/* Each takes its one optional word, or NULL, and returns the exit status. */
int show(const char *device, const struct options *options);
int top(const char *device, const struct options *options);
int doctor(const char *peer, const struct options *options);
int why(const char *device, const struct options *options);

int inject(int argc, char **argv);
int set(const char *device, const char *name, const char *word, const struct options *options);

#endif
