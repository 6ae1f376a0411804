// SPDX-License-Identifier: GPL-2.0
/* skiffctl: the command line. */
#include <err.h>
#include <getopt.h>
#include <limits.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cable.h"
#include "commands.h"
#include "device.h"
#include "reason.h"

#define MAX_INTERVAL	3600

static void usage(FILE *out)
{
	fprintf(out,
		"Usage: skiffctl show [DEVICE] [--json]\n"
		"       skiffctl top [DEVICE] [--interval SECONDS] [--count N] [--json]\n"
		"       skiffctl doctor [PEER] [--gid-index N] [--timeout SECONDS] [--json]\n"
		"       skiffctl why [DEVICE] [--follow] [--json]\n"
		"       skiffctl reasons\n"
		"       skiffctl set DEVICE [SETTING VALUE | --json]\n"
		"       skiffctl inject DEVICE FAULT [OPTION...] | list | clear\n"
		"       skiffctl connect DEVICE ADDRESS [--timeout SECONDS]\n"
		"       skiffctl disconnect DEVICE\n\n"
		"show        print a device's state and counters, or those of all\n"
		"top         print the rates of devices and their QPs, again and again\n"
		"doctor      say what keeps RDMA from working here, or to the IP address PEER\n"
		"why         print the latest refused verbs, failed requests and dropped packets\n"
		"reasons     list every reason for those, by its vendor_err\n"
		"set         list a device's settings, or change one\n"
		"inject      make a device fail: see \"skiffctl inject --help\"\n"
		"connect     cable a skiff_ib port to the peer or skiff-switch at an IP address\n"
		"disconnect  pull the cable\n\n"
		"  -i, --interval SECONDS  between two reports (default %d)\n"
		"  -c, --count N           end after so many reports\n"
		"  -g, --gid-index N       the GID index that your program uses to reach PEER\n"
		"  -t, --timeout SECONDS   %d to %d: how long to wait for PEER (default %d), or\n"
		"                          how long a cable's other end may be silent (default %d)\n"
		"  -f, --follow            wait for more\n"
		"  -j, --json              print JSON\n"
		"  -h, --help              print this text\n",
		TOP_INTERVAL, SKIFF_IB_MIN_TIMEOUT, SKIFF_IB_MAX_TIMEOUT, DOCTOR_TIMEOUT,
		SKIFF_IB_DEFAULT_TIMEOUT);
}

static long parse_number(const char *option, long least, long most, const char *unit)
{
	char *end;
	long number = strtol(optarg, &end, 10);

	if (*end || end == optarg || number < least || number > most)
		errx(2, "--%s takes %ld to %ld%s", option, least, most, unit);
	return number;
}

/* Leaves in @given the letter of each option that there was. */
static void parse_options(int argc, char **argv, struct options *options, char *given)
{
	static const struct option known[] = {
		{ "count", required_argument, NULL, 'c' },
		{ "follow", no_argument, NULL, 'f' },
		{ "gid-index", required_argument, NULL, 'g' },
		{ "help", no_argument, NULL, 'h' },
		{ "interval", required_argument, NULL, 'i' },
		{ "json", no_argument, NULL, 'j' },
		{ "timeout", required_argument, NULL, 't' },
		{}
	};
	int option;

	while ((option = getopt_long(argc, argv, "c:fg:hi:jt:", known, NULL)) != -1) {
		switch (option) {
		case 'c':
			options->count = parse_number("count", 1, INT_MAX, "");
			break;
		case 'f':
			options->follow = true;
			break;
		case 'g':
			options->gid_index = parse_number("gid-index", 0, GID_TABLE_LEN - 1, "");
			break;
		case 'i':
			options->interval = parse_number("interval", 1, MAX_INTERVAL, " seconds");
			break;
		case 'j':
			options->json = true;
			break;
		case 't':
			options->timeout = parse_number("timeout", SKIFF_IB_MIN_TIMEOUT,
							SKIFF_IB_MAX_TIMEOUT, " seconds");
			break;
		default:
			usage(option == 'h' ? stdout : stderr);
			exit(option == 'h' ? 0 : 2);
		}
		*strchrnul(given, option) = option;
	}
}

static bool only(const char *given, const char *allowed)
{
	return !given[strspn(given, allowed)];
}

static int run(int count, char **word, const struct options *options, const char *given)
{
	const char *command = count ? word[0] : "";

	if (!strcmp(command, "show") && count <= 2 && only(given, "j"))
		return show(word[1], options);
	if (!strcmp(command, "top") && count <= 2 && only(given, "cij"))
		return top(word[1], options);
	if (!strcmp(command, "doctor") && count <= 2 && only(given, count == 2 ? "gjt" : "j"))
		return doctor(word[1], options);
	if (!strcmp(command, "why") && count <= 2 && only(given, "fj"))
		return why(word[1], options);
	if (!strcmp(command, "reasons") && count == 1 && !*given) {
		reasons_list();
		return 0;
	}
	if (!strcmp(command, "set") && count == 2 && only(given, "j"))
		return set(word[1], NULL, NULL, options);
	if (!strcmp(command, "set") && count == 4 && !*given)
		return set(word[1], word[2], word[3], options);
	if (!strcmp(command, "connect") && count == 3 && only(given, "t")) {
		struct in6_addr address = parse_address(word[2]);

		cable_connect(word[1], &address, *given ? options->timeout : 0);
		return 0;
	}
	if (!strcmp(command, "disconnect") && count == 2 && !*given) {
		cable_disconnect(word[1]);
		return 0;
	}
	usage(stderr);
	return 2;
}

int main(int argc, char **argv)
{
	struct options options = { false, false, NOT_GIVEN, NOT_GIVEN, NOT_GIVEN, NOT_GIVEN };
	char given[8] = "";
	int status;

	/* JSON is UTF-8 whatever the user's locale. Without this one, more is escaped. */
	setlocale(LC_CTYPE, "C.UTF-8");
	if (argc > 1 && !strcmp(argv[1], "inject")) {
		status = inject(argc, argv);
	} else {
		parse_options(argc, argv, &options, given);
		status = run(argc - optind, argv + optind, &options, given);
	}
	if (fflush(stdout))
		err(1, "cannot write the output");
	return status;
}
