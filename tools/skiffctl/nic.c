// SPDX-License-Identifier: GPL-2.0
/* Questions about a NIC of this network namespace. One that cannot be answered gets a no. */
#include <err.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <linux/ethtool.h>
#include <linux/sockios.h>

#include "nic.h"

#define FEATURES_PER_BLOCK 32

static bool ask(const char *nic, unsigned long command, struct ifreq *request)
{
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	bool answered;

	snprintf(request->ifr_name, sizeof(request->ifr_name), "%s", nic);
	answered = !ioctl(fd, command, request);
	close(fd);
	return answered;
}

static bool ask_ethtool(const char *nic, void *command)
{
	return ask(nic, SIOCETHTOOL, &(struct ifreq){ .ifr_data = command });
}

bool nic_is_up(const char *nic)
{
	struct ifreq request;

	return ask(nic, SIOCGIFFLAGS, &request) && request.ifr_flags & IFF_UP;
}

bool nic_is_veth(const char *nic)
{
	struct ethtool_drvinfo info = { .cmd = ETHTOOL_GDRVINFO };

	return ask_ethtool(nic, &info) && !strcmp(info.driver, "veth");
}

static unsigned int count_features(const char *nic)
{
	union {
		struct ethtool_sset_info info;
		char room[sizeof(struct ethtool_sset_info) + sizeof(__u32)];
	} sets = { .info = { .cmd = ETHTOOL_GSSET_INFO, .sset_mask = 1 << ETH_SS_FEATURES } };

	return ask_ethtool(nic, &sets) && sets.info.sset_mask ? sets.info.data[0] : 0;
}

/* Could the NIC have this feature, by the kernel's name for it, and does it not? */
bool nic_leaves_off(const char *nic, const char *feature)
{
	unsigned int count = count_features(nic), blocks = count / FEATURES_PER_BLOCK + 1;
	struct ethtool_gfeatures *state = calloc(1, sizeof(*state) +
						    blocks * sizeof(*state->features));
	struct ethtool_gstrings *names = calloc(1, sizeof(*names) + count * ETH_GSTRING_LEN);
	bool off = false;

	if (!state || !names)
		errx(1, "out of memory");
	*state = (struct ethtool_gfeatures){ .cmd = ETHTOOL_GFEATURES, .size = blocks };
	*names = (struct ethtool_gstrings){
		.cmd = ETHTOOL_GSTRINGS, .string_set = ETH_SS_FEATURES, .len = count,
	};
	if (!count || !ask_ethtool(nic, names) || !ask_ethtool(nic, state))
		count = 0;

	for (unsigned int i = 0; i < count; i++) {
		struct ethtool_get_features_block *block = &state->features[i / FEATURES_PER_BLOCK];

		if (!strncmp((char *)names->data + i * ETH_GSTRING_LEN, feature, ETH_GSTRING_LEN))
			off = block->available & ~block->active & 1U << i % FEATURES_PER_BLOCK;
	}
	free(names);
	free(state);
	return off;
}
