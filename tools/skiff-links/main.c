// SPDX-License-Identifier: GPL-2.0
/* skiff-links: makes the links that a file lists. */
#include <err.h>
#include <stdio.h>
#include <string.h>

#include "apply.h"
#include "report.h"
#include "watch.h"

#define DEFAULT_FILE	"/etc/skiff.conf"

static void usage(FILE *out)
{
	fprintf(out,
		"Usage: skiff-links check|apply|watch [FILE]\n"
		"Make the RDMA links that FILE lists (default %s).\n\n"
		"check  print the links as they are understood, and change nothing\n"
		"apply  make the links once\n"
		"watch  make them, and again whenever their NICs appear\n\n"
		"A line of FILE is one of these; see skiff.conf(5).\n"
		"  link NAME netdev NIC|mac MAC [udp_checksum on|off]\n"
		"  link NAME netdev NIC|mac MAC type skiff_tcp [tls on|off]\n"
		"  link NAME netdev NIC|mac MAC type skiff_ib [connect ADDRESS [timeout SECONDS]]\n"
		"Each may also have: loopback direct|wire\n",
		DEFAULT_FILE);
}

static int do_check(const struct config *config)
{
	config_print(config);
	if (fflush(stdout))
		err(1, "cannot write the output");
	return config->errors > 0;
}

static int do_apply(const struct config *config)
{
	return !apply_all(config, false) || config->errors;
}

static int do_watch(const struct config *config)
{
	watch(config);
	return 0;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		int (*run)(const struct config *config);
	} commands[] = { { "check", do_check }, { "apply", do_apply }, { "watch", do_watch } };
	static struct config config;

	setlinebuf(stderr);
	for (int i = 1; i < argc; i++) {
		if (!strcmp(argv[i], "-h") || !strcmp(argv[i], "--help")) {
			usage(stdout);
			return 0;
		}
	}

	for (size_t i = 0; i < sizeof(commands) / sizeof(*commands); i++) {
		if ((argc == 2 || argc == 3) && !strcmp(argv[1], commands[i].name)) {
			config_read(&config, argv[2] ?: DEFAULT_FILE);
			return commands[i].run(&config);
		}
	}
	usage(stderr);
	return EXIT_UNUSABLE;
}
