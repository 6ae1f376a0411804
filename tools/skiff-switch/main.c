// SPDX-License-Identifier: GPL-2.0
/* skiff-switch: joins skiff_ib ports into one InfiniBand subnet. */
#include <err.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/random.h>
#include <sys/signalfd.h>
#include <time.h>
#include <unistd.h>

#include "agents.h"
#include "cable.h"
#include "hash.h"
#include "relay.h"

#define DEFAULT_PORTS	64
#define TICK_MS		200
#define BATCH		1024	/* datagrams between two looks at the clock and the signals */

static void usage(FILE *out)
{
	fprintf(out,
		"Usage: skiff-switch --listen ADDRESS [--ports N]\n"
		"Join the skiff_ib ports that connect to ADDRESS into one InfiniBand subnet.\n\n"
		"  -l, --listen ADDRESS  an IPv4 or IPv6 address of this host, or 0.0.0.0 or ::\n"
		"  -p, --ports N         how many hosts may connect: 1 to %d (default %d)\n"
		"  -h, --help            print this text\n\n"
		"It uses UDP port %d, and prints its drop counters on SIGUSR1 and when it ends.\n",
		SKIFF_IB_MAX_PORTS, DEFAULT_PORTS, SKIFF_IB_SWITCH_PORT);
}

/* Returns the address to listen on. */
static const char *parse_options(struct ib_switch *sw, int argc, char **argv)
{
	static const struct option options[] = {
		{ "listen", required_argument, NULL, 'l' },
		{ "ports", required_argument, NULL, 'p' },
		{ "help", no_argument, NULL, 'h' },
		{}
	};
	const char *address = NULL;
	long ports = DEFAULT_PORTS;
	char *end;
	int option;

	while ((option = getopt_long(argc, argv, "l:p:h", options, NULL)) != -1) {
		switch (option) {
		case 'l':
			address = optarg;
			break;
		case 'p':
			ports = strtol(optarg, &end, 10);
			if (*end || ports < 1 || ports > SKIFF_IB_MAX_PORTS)
				errx(2, "--ports takes a number from 1 to %d", SKIFF_IB_MAX_PORTS);
			break;
		case 'h':
			usage(stdout);
			exit(0);
		default:
			usage(stderr);
			exit(2);
		}
	}
	if (!address || optind < argc) {
		usage(stderr);
		exit(2);
	}
	sw->port_count = ports;
	return address;
}

static void receive(struct ib_switch *sw, const struct route *from, void *data, size_t len)
{
	const struct skiff_ib_header *header = data;
	struct port *in = cable_find(sw, from);

	if (from->port != SKIFF_IB_HOST_PORT)
		sw->drops[DROP_STRANGER]++;
	else if (len < sizeof(*header))
		sw->drops[DROP_MALFORMED]++;
	else if (header->version != SKIFF_IB_VERSION)
		sw->drops[DROP_BAD_VERSION]++;
	else if (header->type == SKIFF_IB_HELLO && len >= sizeof(struct skiff_ib_hello))
		cable_hello(sw, from, data);
	else if (header->type == SKIFF_IB_BYE && len >= sizeof(struct skiff_ib_bye))
		cable_bye(sw, from, data);
	else if (header->type != SKIFF_IB_PACKET)
		sw->drops[DROP_MALFORMED]++;
	else if (!in)
		sw->drops[DROP_STRANGER]++;
	else
		relay_packet(sw, in, data, len);
}

static void receive_batch(struct ib_switch *sw)
{
	union {
		struct skiff_ib_hello hello;
		struct mad_packet packet;
	} buffer;
	struct route from;

	for (int i = 0; i < BATCH; i++) {
		ssize_t len = udp_receive(sw->socket, &from, &buffer, sizeof(buffer));

		if (len < 0)
			break;
		receive(sw, &from, &buffer, len);
	}
}

static void print_drops(const struct ib_switch *sw)
{
	static const char *const names[DROP_COUNT] = {
		[DROP_MALFORMED] = "malformed",
		[DROP_BAD_VERSION] = "bad_version",
		[DROP_BAD_ICRC] = "bad_icrc",
		[DROP_BAD_MKEY] = "bad_mkey",
		[DROP_BAD_PKEY] = "bad_pkey",
		[DROP_STRANGER] = "stranger",
		[DROP_REFUSED] = "refused",
		[DROP_NO_ROUTE] = "no_route",
		[DROP_UNEXPECTED] = "unexpected",
		[DROP_SEND_FAILED] = "send_failed",
	};

	printf("dropped:");
	for (int i = 0; i < DROP_COUNT; i++)
		printf(" %s %" PRIu64, names[i], sw->drops[i]);
	printf("\n");
}

static int64_t clock_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

static int catch_signals(void)
{
	sigset_t signals;
	int fd;

	/* The fabric must not depend on whoever reads the log. */
	signal(SIGPIPE, SIG_IGN);
	sigemptyset(&signals);
	sigaddset(&signals, SIGINT);
	sigaddset(&signals, SIGTERM);
	sigaddset(&signals, SIGUSR1);
	sigprocmask(SIG_BLOCK, &signals, NULL);
	fd = signalfd(-1, &signals, SFD_NONBLOCK);
	if (fd < 0)
		err(1, "cannot catch signals");
	return fd;
}

/* Ends without a bye to the hosts, so that they ride out a restart. */
static void run(struct ib_switch *sw, int signals)
{
	struct pollfd fds[] = { { sw->socket, POLLIN, 0 }, { signals, POLLIN, 0 } };
	int64_t start = clock_ms();
	struct signalfd_siginfo info;

	for (;;) {
		if (poll(fds, 2, TICK_MS) < 0 && errno != EINTR)
			err(1, "poll");
		sw->now = clock_ms() - start;
		receive_batch(sw);
		cable_tick(sw);
		relay_trap(sw);
		if (fds[1].revents && read(signals, &info, sizeof(info)) > 0) {
			print_drops(sw);
			if (info.ssi_signo != SIGUSR1)
				return;
		}
	}
}

int main(int argc, char **argv)
{
	static struct ib_switch sw;
	const char *address = parse_options(&sw, argc, argv);
	int signals = catch_signals();
	struct in6_addr bound;

	setlinebuf(stdout);
	sw.socket = udp_listen(address, &bound);
	if (getrandom(&sw.secret, sizeof(sw.secret), 0) < 0 ||
	    getrandom(&sw.serial, sizeof(sw.serial), 0) < 0)
		err(1, "cannot get random numbers");
	/* Odd, and it goes up in twos, because a serial is never zero. */
	sw.serial |= 1;
	/* A locally administered GUID, which is the same after a restart. */
	sw.guid = htobe64(0x02ULL << 56 | hash_bytes(0, &bound, sizeof(bound)) >> 8);
	sma_init(&sw);

	printf("listening on %s, UDP port %d, with %u ports and GUID 0x%016" PRIx64 "\n",
	       address, SKIFF_IB_SWITCH_PORT, sw.port_count, be64toh(sw.guid));
	run(&sw, signals);
	return 0;
}
