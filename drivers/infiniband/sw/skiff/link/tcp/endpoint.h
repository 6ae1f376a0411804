/* SPDX-License-Identifier: GPL-2.0 */
/* What a skiff_tcp port has for each of its GIDs: a listening socket, and lanes. */
#ifndef SKIFF_LINK_TCP_ENDPOINT_H
#define SKIFF_LINK_TCP_ENDPOINT_H

#include "link/roce/gid.h"
#include "link/tcp/lane.h"

struct skiff_endpoint;

extern const struct skiff_gid_ops skiff_endpoint_gid_ops;

struct skiff_lane *skiff_endpoint_find_lane(struct skiff_endpoint *endpoint,
					    const struct skiff_lane_key *key);
struct skiff_lane *skiff_endpoint_get_lane(struct skiff_endpoint *endpoint,
					   const struct skiff_lane_key *key, gfp_t gfp,
					   bool reserve);
void skiff_endpoints_review(void);

#endif /* SKIFF_LINK_TCP_ENDPOINT_H */
