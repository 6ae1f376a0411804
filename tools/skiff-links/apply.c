// SPDX-License-Identifier: GPL-2.0
/*
 * Making the file's links. A device is added whenever it is missing, but gets its
 * settings only once, so that what an administrator changes later stays. Nothing
 * is ever deleted: a file system may be mounted over it.
 */
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "apply.h"
#include "command.h"
#include "nic.h"
#include "tlshd.h"

static struct progress {
	bool done;
	struct problem last;	/* so that a lasting one is reported once */
} progress[MAX_FILE_LINKS];

static int open_attribute(const struct link *link, const char *attribute, int mode)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/sys/class/infiniband/%s/%s", link->name, attribute);
	return open(path, mode | O_CLOEXEC);
}

static bool has_attribute(const struct link *link, const char *attribute)
{
	int fd = open_attribute(link, attribute, O_PATH);

	return fd >= 0 && !close(fd);
}

static bool attribute_is(const struct link *link, const char *attribute, const char *wanted)
{
	int fd = open_attribute(link, attribute, O_RDONLY);
	char value[64] = "";

	if (fd < 0)
		return false;
	if (read(fd, value, sizeof(value) - 1) > 0)
		value[strcspn(value, "\n")] = '\0';
	close(fd);
	return !strcmp(value, wanted);
}

/* rxe's devices have a parent and are Ethernet too. */
static bool has_type(const struct link *link)
{
	if (link->type == TYPE_SKIFF_IB)
		return attribute_is(link, "ports/1/link_layer", "InfiniBand");
	return has_attribute(link, link->type == TYPE_SKIFF ? "udp_checksum" : "tls");
}

static bool add(const struct link *link, const char *nic, struct problem *problem)
{
	/* This type is a skiff_tcp link that does not speak plain text even for a moment. */
	const char *type = link->tls ? "skiff_tls" : type_names[link->type];

	/* The kernel would load the module itself, but not say why it cannot. */
	if (access("/sys/module/rdma_skiff", F_OK) && !RUN(problem, "modprobe", "rdma_skiff"))
		return false;
	return RUN(problem, "rdma", "--", "link", "add", link->name, "type", type, "netdev", nic);
}

static bool set_attribute(const struct link *link, const char *attribute, const char *value,
			  struct problem *problem)
{
	int fd = open_attribute(link, attribute, O_WRONLY);
	bool done = fd >= 0 && write(fd, value, strlen(value)) > 0;

	if (!done)
		fail(problem, "cannot set %s: %m", attribute);
	if (fd >= 0)
		close(fd);
	return done;
}

static bool connect_port(const struct link *link, struct problem *problem)
{
	char timeout[sizeof("--timeout=4294967295")];

	snprintf(timeout, sizeof(timeout), "--timeout=%u", link->timeout);
	return !*link->connect || RUN(problem, "skiffctl", "connect", link->name, link->connect,
				      link->timeout ? timeout : NULL);
}

static bool bring_up(const struct link *link, bool after_udev, char nic[IF_NAMESIZE],
		     struct problem *problem)
{
	const char *no_authority;

	if (!nic_find(link, after_udev, nic, problem))
		return false;
	no_authority = link->tls ? tlshd_lacks_authority() : NULL;
	if (no_authority)
		return fail(problem, "%s", no_authority);
	if (!has_attribute(link, ".") && !add(link, nic, problem))
		return false;
	if (!has_type(link) || !attribute_is(link, "parent", nic))
		return fail(problem, "the device of this name is not a %s link on %s",
			    type_names[link->type], nic);
	if (link->loopback_given &&
	    !set_attribute(link, "loopback", link->loopback_wire ? "wire" : "direct", problem))
		return false;
	if (link->strict_given && !set_attribute(link, "strict", link->strict ? "1" : "0", problem))
		return false;
	for (enum skiff_limit limit = 0; limit < SKIFF_LIMIT_COUNT; limit++)
		if (*link->limits[limit] &&
		    !set_attribute(link, limit_names[limit], link->limits[limit], problem))
			return false;

	switch (link->type) {
	case TYPE_SKIFF:
		return set_attribute(link, "udp_checksum", link->udp_checksum ? "1" : "0", problem);
	case TYPE_SKIFF_TCP:
		/* A line that is silent about TLS never turns it off. */
		return !link->tls_given ||
		       set_attribute(link, "tls", link->tls ? "1" : "0", problem);
	default:
		return connect_port(link, problem);
	}
}

/* Returns whether every link is up. */
bool apply_all(const struct config *config, bool after_udev)
{
	bool all = true;

	for (unsigned int i = 0; i < config->count; i++) {
		const struct link *link = &config->links[i];
		struct progress *state = &progress[i];
		struct problem problem = {};
		char nic[IF_NAMESIZE];

		if (state->done && has_attribute(link, "."))
			continue;

		state->done = bring_up(link, after_udev, nic, &problem);
		if (state->done)
			report(config->path, link->line, "%s is set up on %s", link->name, nic);
		else if (strcmp(problem.text, state->last.text))
			report(config->path, link->line, "%s: %s", link->name, problem.text);
		state->last = problem;
		all &= state->done;
	}
	return all;
}
