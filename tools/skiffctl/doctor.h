/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SKIFFCTL_DOCTOR_H
#define SKIFFCTL_DOCTOR_H

#include "device.h"
#include "probe.h"

#define ROCE_PORT	4791

/*
 * What a check found. Its name is promised to those who read the JSON, and its
 * words are not. A warning is for what works, but slowly or not for all programs.
 */
void found_ok(const char *check, struct words what);
void found_warning(const char *check, struct words cause, struct words fix);
void found_problem(const char *check, struct words cause, struct words fix);
struct words quoted(const char *name);

void check_udp_port(void);
void check_memlock(void);
void check_provider(struct device *device);
void check_inline_data(const struct device *device, struct ibv_context *context);
void check_link(const struct device *device, bool routed);
void check_tcp(const struct device *device);
void check_tcp_peer(const struct device *device, const struct peer *peer);
bool peer_is_routed(const struct peer *peer, const struct devices *devices);
void check_peer(const struct peer *peer, const struct devices *devices, long gid_index);

#endif
