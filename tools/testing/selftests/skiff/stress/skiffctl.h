/* SPDX-License-Identifier: GPL-2.0 */
/* Running skiffctl for an end's device. */
#ifndef STRESS_SKIFFCTL_H
#define STRESS_SKIFFCTL_H

#include <rdma/skiff_diag.h>

#include "script.h"

/* Runs "skiffctl COMMAND DEVICE ARGUMENTS", which must succeed. Its output lasts until the next. */
[[gnu::format(printf, 3, 4)]]
const char *skiffctl(const struct end *end, const char *command, const char *fmt, ...);
/* Waits for a line of "skiffctl why" that is about this process, and ends with this pattern. */
[[gnu::format(printf, 2, 3)]] void expect_why(const struct end *end, const char *fmt, ...);
void expect_no_why(const struct end *end);
/* Waits for the next completion, which must be this error. */
struct ibv_wc expect_error(struct ibv_cq *cq, uint64_t wr_id, enum ibv_wc_status status,
			   enum skiff_reason reason);

#endif
