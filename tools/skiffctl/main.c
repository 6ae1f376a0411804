// SPDX-License-Identifier: GPL-2.0
/* skiffctl: cables skiff_ib ports, and shows their state. */
#include <arpa/inet.h>
#include <err.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <rdma/skiff_ib.h>

#include "genl.h"
#include "show.h"

static void usage(FILE *out)
{
	fprintf(out,
		"Usage: skiffctl connect DEVICE ADDRESS [--timeout SECONDS]\n"
		"       skiffctl disconnect DEVICE\n"
		"       skiffctl show [DEVICE] [--json]\n\n"
		"connect     cable a skiff_ib port to the peer or skiff-switch at an IP address\n"
		"disconnect  pull the cable\n"
		"show        print a port's state, or that of all\n\n"
		"  -t, --timeout SECONDS  how long the neighbour may be silent before the port\n"
		"                         goes down: %d to %d (default %d)\n"
		"  -j, --json             print JSON\n"
		"  -h, --help             print this text\n",
		SKIFF_IB_MIN_TIMEOUT, SKIFF_IB_MAX_TIMEOUT, SKIFF_IB_DEFAULT_TIMEOUT);
}

static struct in6_addr parse_address(const char *text)
{
	struct in6_addr address = { .s6_addr32[2] = htonl(0xffff) };

	if (inet_pton(AF_INET, text, &address.s6_addr32[3]) == 1 ||
	    inet_pton(AF_INET6, text, &address) == 1)
		return address;
	if (strchr(text, '%'))
		errx(2, "\"%s\": leave out the zone, which is always the port's own NIC", text);
	errx(2, "\"%s\" is not an IPv4 or IPv6 address", text);
}

static uint32_t parse_timeout(const char *text)
{
	char *end;
	long seconds = strtol(text, &end, 10);

	if (*end || seconds < SKIFF_IB_MIN_TIMEOUT || seconds > SKIFF_IB_MAX_TIMEOUT)
		errx(2, "--timeout takes %d to %d seconds", SKIFF_IB_MIN_TIMEOUT,
		     SKIFF_IB_MAX_TIMEOUT);
	return seconds;
}

static void connect_port(const char *device, struct in6_addr address, uint32_t timeout)
{
	struct nlmsghdr *request = genl_start(SKIFF_CMD_CONNECT, device);

	mnl_attr_put(request, SKIFF_A_ADDRESS, sizeof(address), &address);
	if (timeout)
		mnl_attr_put_u32(request, SKIFF_A_TIMEOUT, timeout);
	genl_finish(request, device, NULL, NULL);
}

/* Returns false if the words and the options make up no command. */
static bool run(int count, char **words, uint32_t timeout, bool json)
{
	const char *command = count ? words[0] : "";

	if (!strcmp(command, "connect") && count == 3 && !json)
		connect_port(words[1], parse_address(words[2]), timeout);
	else if (!strcmp(command, "disconnect") && count == 2 && !json && !timeout)
		genl_finish(genl_start(SKIFF_CMD_DISCONNECT, words[1]), words[1], NULL, NULL);
	else if (!strcmp(command, "show") && count <= 2 && !timeout)
		show(words[1], json);
	else
		return false;
	return true;
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "timeout", required_argument, NULL, 't' },
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{}
	};
	uint32_t timeout = 0;
	bool json = false;
	int option;

	while ((option = getopt_long(argc, argv, "t:jh", options, NULL)) != -1) {
		switch (option) {
		case 't':
			timeout = parse_timeout(optarg);
			break;
		case 'j':
			json = true;
			break;
		case 'h':
			usage(stdout);
			return 0;
		default:
			usage(stderr);
			return 2;
		}
	}
	if (!run(argc - optind, argv + optind, timeout, json)) {
		usage(stderr);
		return 2;
	}
	if (fflush(stdout))
		err(1, "cannot write the output");
	return 0;
}
