/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_LINKS_CONFIG_H
#define SKIFF_LINKS_CONFIG_H

#include <net/ethernet.h>
#include <net/if.h>
#include <netinet/in.h>
#include <stdbool.h>

#include <rdma/skiff_diag.h>

#define MAX_FILE_BYTES	65536
#define MAX_FILE_LINKS	256
#define NAME_SIZE	64
#define LIMIT_SIZE	sizeof("18446744073709551615")
#define MAC_SIZE	sizeof("00:00:00:00:00:00")

enum link_type { TYPE_SKIFF, TYPE_SKIFF_IB, TYPE_SKIFF_TCP, TYPES };

/* One line of the file. A string that is empty, or a number that is 0, was not given. */
struct link {
	unsigned int line;
	char name[NAME_SIZE];
	enum link_type type;
	char netdev[IF_NAMESIZE];
	char mac[MAC_SIZE];		/* as sysfs spells it */
	bool udp_checksum;
	bool tls, tls_given;
	bool loopback_wire, loopback_given;
	bool strict, strict_given;
	char limits[SKIFF_LIMIT_COUNT][LIMIT_SIZE];
	char connect[INET6_ADDRSTRLEN];
	unsigned int timeout;
};

struct config {
	const char *path;
	unsigned int errors;		/* lines that were reported and left out */
	unsigned int count;
	struct link links[MAX_FILE_LINKS];
};

extern const char *const type_names[TYPES], *const limit_names[SKIFF_LIMIT_COUNT];

void config_read(struct config *config, const char *path);
void config_print(const struct config *config);

#endif
