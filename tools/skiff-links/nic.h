/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFF_LINKS_NIC_H
#define SKIFF_LINKS_NIC_H

#include "config.h"
#include "report.h"

bool nic_find(const struct link *link, bool after_udev, char name[IF_NAMESIZE],
	      struct problem *problem);

#endif
