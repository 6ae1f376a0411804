// SPDX-License-Identifier: GPL-2.0
/* Finding the NIC that a line means. */
#include <linux/ethtool.h>
#include <linux/sockios.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>
#include <systemd/sd-device.h>
#include <unistd.h>

#include "nic.h"

/* How well an interface fits a line. */
enum fit { FIT_NONE, FIT_CURRENT, FIT_OWN };

/* Until udev is done, an interface may have the name that is meant for another. */
static bool is_settled(sd_device *nic)
{
	const char *value;

	return sd_device_get_is_initialized(nic) > 0 &&
	       sd_device_get_property_value(nic, "ID_RENAMING", &value) < 0 &&
	       sd_device_get_property_value(nic, "ID_PROCESSING", &value) < 0;
}

static bool has_permanent_address(const char *name, const char *mac)
{
	union {
		struct ethtool_perm_addr request;
		char room[sizeof(struct ethtool_perm_addr) + ETH_ALEN];
	} buffer = { .request = { .cmd = ETHTOOL_GPERMADDR, .size = ETH_ALEN } };
	struct ifreq ifr = { .ifr_data = buffer.room };
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), error;
	const __u8 *a = buffer.request.data;
	char text[MAC_SIZE];

	if (fd < 0)
		return false;
	snprintf(ifr.ifr_name, sizeof(ifr.ifr_name), "%s", name);
	error = ioctl(fd, SIOCETHTOOL, &ifr);
	close(fd);

	snprintf(text, sizeof(text), "%02x:%02x:%02x:%02x:%02x:%02x", a[0], a[1], a[2], a[3], a[4],
		 a[5]);
	return !error && !strcmp(text, mac);
}

static enum fit fit_of(const struct link *link, sd_device *nic, const char *name)
{
	const char *address, *type;

	if (*link->netdev)
		return strcmp(name, link->netdev) ? FIT_NONE : FIT_OWN;
	if (has_permanent_address(name, link->mac))
		return FIT_OWN;
	if (sd_device_get_sysattr_value(nic, "address", &address) < 0 || strcmp(address, link->mac))
		return FIT_NONE;

	/* VLANs, bridges and bonds have a type, and take the address of a NIC below them. */
	return sd_device_get_devtype(nic, &type) < 0 ? FIT_CURRENT : FIT_NONE;
}

/* sd-device spells a "!" in a name as "/", and the path does not. */
static const char *name_of(sd_device *nic)
{
	const char *path;

	return sd_device_get_syspath(nic, &path) < 0 ? "" : strrchr(path, '/') + 1;
}

static bool choose(const struct link *link, bool after_udev, sd_device_enumerator *all,
		   char name[IF_NAMESIZE], struct problem *problem)
{
	char rival[IF_NAMESIZE] = "";
	enum fit best = FIT_NONE;
	bool ready = false;

	for (sd_device *nic = sd_device_enumerator_get_device_first(all); nic;
	     nic = sd_device_enumerator_get_device_next(all)) {
		enum fit fit = fit_of(link, nic, name_of(nic));

		if (fit > best) {
			best = fit;
			ready = !after_udev || is_settled(nic);
			snprintf(name, IF_NAMESIZE, "%s", name_of(nic));
			*rival = '\0';
		} else if (fit == best && fit != FIT_NONE) {
			snprintf(rival, sizeof(rival), "%s", name_of(nic));
		}
	}

	if (*rival)
		return fail(problem, "both %s and %s have the address %s: use \"netdev\"", name,
			    rival, link->mac);
	if (!ready && *link->netdev)
		return fail(problem, "no NIC is called %s", link->netdev);
	if (!ready)
		return fail(problem, "no NIC has the address %s", link->mac);
	return true;
}

bool nic_find(const struct link *link, bool after_udev, char name[IF_NAMESIZE],
	      struct problem *problem)
{
	__attribute__((__cleanup__(sd_device_enumerator_unrefp))) sd_device_enumerator *all = NULL;

	if (sd_device_enumerator_new(&all) < 0 ||
	    sd_device_enumerator_add_match_subsystem(all, "net", true) < 0 ||
	    sd_device_enumerator_allow_uninitialized(all) < 0)
		return fail(problem, "cannot list the NICs");
	return choose(link, after_udev, all, name, problem);
}
